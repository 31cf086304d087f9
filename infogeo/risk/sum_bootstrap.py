"""Plain resamples of counts whose sum is sufficient, at a cost that does not depend on how many there are.

A resample then matters only through its sum, whose law is a convolution. How many of T independent resamples
have each sum is one multinomial draw, and each sum is fitted once. The result has the bootstrap's own law.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from infogeo.compiler.log_density import log_density
from infogeo.estimation.batch import fit_samples
from infogeo.model import Model
from infogeo.model.sufficient_statistics import separate

_MOST_VALUES, _MOST_SUMS = 256, 2**14
_NEGLIGIBLE = 1e-14  # a probability; the Fourier transform's rounding is just below it


class Bags(NamedTuple):
    """The estimates of all the sums that occur, and their shares of each sample's resamples."""

    members: np.ndarray
    shares: np.ndarray


@lru_cache(maxsize=64)
def sum_is_sufficient(model: Model) -> bool:
    if not model.discrete or len(model.variables) > 1 or model.covariates or model.support.free_symbols:
        return False
    parts = separate(model)
    return parts is not None and all(
        each.diff(*model.variable_symbols).is_number for each in parts.statistics
    )


def bag(
    model: Model,
    method: str,
    samples: np.ndarray,
    estimates: np.ndarray,
    resamples: int,
    rng: np.random.Generator,
) -> Bags | None:
    """Return the bootstraps of samples × rows, or None where the sums are too many or one has no fit."""
    (name,), size = model.variables, samples.shape[1]
    if np.ptp(samples) > _MOST_VALUES:
        return None
    values = np.arange(samples.min() - _MOST_VALUES, samples.max() + _MOST_VALUES)
    if method == "parametric":
        masses = np.exp(log_density(model)({name: values}, list(estimates.T[..., None])))
    else:
        masses = (
            np.array([np.bincount(row, minlength=len(values)) for row in (samples - values[0]).astype(int)])
            / size
        )
    likely = np.flatnonzero(masses.max(axis=0) > _NEGLIGIBLE)
    masses, least = masses[:, likely[0] : likely[-1] + 1], values[likely[0]]
    length = size * (masses.shape[1] - 1) + 1
    if length > _MOST_SUMS or np.abs(masses.sum(axis=1) - 1).max() > 1e-12:
        return None
    padded = 1 << length.bit_length()
    sum_masses = np.fft.irfft(np.fft.rfft(masses, padded) ** size, padded)[:, :length]
    sum_masses[sum_masses < _NEGLIGIBLE] = 0
    counts = rng.multinomial(resamples, sum_masses / sum_masses.sum(axis=1, keepdims=True))
    sums = np.flatnonzero(counts.any(axis=0))
    spread_evenly = least + (sums[:, None] + np.arange(size)) // size
    members = fit_samples(model, {name: spread_evenly}, list(np.median(estimates, axis=0))).estimates
    return Bags(members, counts[:, sums] / resamples) if np.isfinite(members).all() else None
