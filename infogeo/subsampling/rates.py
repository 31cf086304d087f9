"""The rate τ_n at which a statistic converges: given, or estimated from how its spread falls with m.

The estimate regresses the log spread on log m (Bertail, Politis and Romano, 1999). Too high a rate makes an
interval too short, so noise is not allowed to lift it past 1/2, or past 1, which are the usual ones.
"""

import math
from numbers import Real
from typing import Any

import numpy as np

from infogeo.errors import ArgumentError, DataError
from infogeo.subsampling import draws

# Slopes in this range count as 1, and lower ones as 1/2 at most. They vary by about 0.1.
_LINEAR = (0.74, 1.3)
# A slope counts as 1/2 within its noise of that, and as itself past twice its noise. The noise is the first
# of these over √m, and at least the second. Runs of a series give a noisier slope, and short ones a lower.
_NOISE, _LEAST_NOISE, _NOISE_OF_RUNS = 1.15, 0.11, 0.14
# A spread that falls more slowly than the first at every size does not converge. The second is the slowest
# rate used: below it, a slope is mostly noise.
_STALLED, _SLOWEST = 0.1, 0.2


def known_rate(rate: Any, m: int, n: int) -> tuple[float, float]:
    """Return τ_m and τ_n."""
    if not callable(rate) and (not isinstance(rate, Real) or not 0 < float(rate) <= 20):
        raise ArgumentError(
            f'rate must be an exponent in (0, 20], a function of n or "estimate", not {rate!r}.'
        )
    try:
        small, large = (float(rate(size) if callable(rate) else size ** float(rate)) for size in (m, n))
    except Exception as error:
        raise ArgumentError(f"rate must turn a sample size into a number: {error!r}") from error
    if not (0 < small < large < math.inf or (m == n and 0 < large < math.inf)):
        raise ArgumentError(
            f"rate must be positive and grow with n, but it is {small} at {m} and {large} at {n}."
        )
    return small, large


def spread(values: np.ndarray) -> np.ndarray:
    """Return a sum of ranges between quantiles along the last axis, which needs no moments."""
    ordered = np.sort(values)
    ranges = [draws.quantile(ordered, 1 - tail) - draws.quantile(ordered, tail) for tail in (0.02, 0.05, 0.1)]
    return np.sum(ranges, axis=0)


def slopes(spreads: dict[int, np.ndarray]) -> np.ndarray:
    """Return the rates between consecutive sizes, then between the first and last. Ties give NaN."""
    sizes = sorted(spreads)
    logs = [np.log(np.where(spreads[size] > 0, spreads[size], np.nan)) for size in sizes]
    pairs = [*((k, k + 1) for k in range(len(sizes) - 1)), (0, -1)]
    return np.array([(logs[a] - logs[b]) / math.log(sizes[b] / sizes[a]) for a, b in pairs])


def noise(m: int, blocks: bool) -> float:
    """Return how far below 1/2 the slope of a statistic with that rate may fall."""
    return _NOISE_OF_RUNS if blocks else max(_NOISE / math.sqrt(m), _LEAST_NOISE)


def estimated_rate(
    spreads: dict[int, np.ndarray], tied: np.ndarray, n: int, blocks: bool, allowance: float
) -> np.ndarray:
    """Return the exponent of each value: 1/2 if the slope is within `allowance` of that, or ties hide it."""
    if len(spreads) < 2:
        return np.full(tied.shape, 0.5)
    found = np.where(tied, 0.5, np.nan_to_num(slopes(spreads), nan=0.5))
    if (found.max(axis=0) < _STALLED - (0 if blocks else 2 / math.sqrt(n))).any():
        raise DataError(
            "the statistic's spread does not shrink as subsamples grow, so it converges to nothing, as a sum "
            "or the mean of a random walk does not. Give rate as an exponent, if it does converge."
        )
    # The slope between the two largest sizes is the least biased and the noisiest.
    lowest, overall = found.min(axis=0), 0.6 * found[0] + 0.4 * found[1]
    slow = np.clip(np.maximum(overall, 2 * (overall + allowance) - 0.5), _SLOWEST, 0.5)
    return np.where(lowest < _LINEAR[0], slow, np.maximum(1, lowest / _LINEAR[1]))
