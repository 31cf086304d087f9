"""The fits of the two bootstraps.

Where the likelihood levels off toward an edge of the parameter space, the limit that Newton's method reaches
is kept. A resample with no maximum of either kind is drawn again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from infogeo.arguments.scalars import whole_number
from infogeo.compiler.blas_threads import one_thread
from infogeo.compiler.log_density import log_density
from infogeo.errors import FitError, LimitError, PrecisionError, UnsupportedError
from infogeo.estimation import resample_counts
from infogeo.estimation.batch import fit_batch
from infogeo.estimation.change_points import change_points
from infogeo.estimation.continuation import WIDEST_SMOOTHING
from infogeo.estimation.fit import Fit
from infogeo.estimation.simulation import Simulator, simulator
from infogeo.estimation.verification import doubles_suffice
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective, Whitening
from infogeo.likelihood.observations import Observations
from infogeo.results import by_fields, freeze

MAX_RESAMPLES = 10_000_000
_WORKING_BYTES = 30_000_000
_MOST_ESTIMATES = 100_000_000
_SIMULATED_VALUES = 1_000_000  # in one block
_FEWEST_TO_JUDGE = 200
_MOST_EXTENDED_VALUES = 2_000_000
_MOST_SIMULATED_VALUES = 10**11


@dataclass(frozen=True, eq=False, repr=False)
class Resamples:
    """A bootstrap's fits, with one row for each resample."""

    estimates: np.ndarray
    scores: np.ndarray  # each one's total at the full-data estimate, in the parameters, if `scored`
    boundary: np.ndarray
    redrawn: int

    def __post_init__(self) -> None:
        freeze(self)

    __reduce__ = by_fields

    def joined(self, other: "Resamples") -> "Resamples":
        arrays = (
            np.concatenate([getattr(self, n), getattr(other, n)]) for n in ("estimates", "scores", "boundary")
        )
        return Resamples(next(arrays), next(arrays), next(arrays), self.redrawn + other.redrawn)

    @property
    def at_boundary(self) -> int:
        return int(self.boundary.sum())

    def __repr__(self) -> str:
        count = len(self.estimates)
        return f"{count:,} resamples, {self.at_boundary:,} at the boundary, {self.redrawn:,} redrawn"


@one_thread()
def _resample(
    fit: Fit, total: int, block: int, draw: Callable[[int, bool], Objective], scored: bool
) -> Resamples:
    """Fit `total` resamples. `draw(count, fresh)` gives their likelihoods: fresh, or replacements."""
    m = len(fit.estimate)
    to_parameters = np.linalg.inv(fit.root) if scored else np.empty((0, 0))
    estimates, scores = np.empty((total, m)), np.empty((total, len(to_parameters)))
    boundary = np.zeros(total, dtype=bool)
    kept, redrawn, changes = 0, 0, change_points(fit.likelihood)
    # Freeing one large block makes the C allocator keep the working arrays' memory between steps. Without
    # it, a study of many small samples takes a sixth longer.
    np.empty(_WORKING_BYTES, dtype=np.uint8)
    blocks = -(-total // block)
    for first, last in pairwise(total * place // blocks for place in range(blocks + 1)):
        places, fresh = np.arange(first, last), True
        while len(places):
            # Replacements come with spares, which saves many small rounds.
            count = (
                len(places) if fresh else min(block, int(len(places) * (1 + 1.5 * redrawn / (kept + 1))) + 3)
            )
            fits = fit_batch(fit.model, draw(count, fresh), fit.maximum.origin, count, scored, changes)
            good = np.flatnonzero(fits.interior | fits.boundary)[: len(places)]
            if fresh and len(good) == count:
                estimates[first:last], boundary[first:last] = fits.estimates, fits.boundary
                scores[first:last], kept = fits.scores @ to_parameters, kept + count
                break
            filled = places[good] if fresh else places[: len(good)]
            estimates[filled], boundary[filled] = fits.estimates[good], fits.boundary[good]
            scores[filled] = fits.scores[good] @ to_parameters
            redrawn += (good[-1] + 1 if len(good) == len(places) else count) - len(good)
            kept += len(good)
            places, fresh = np.delete(places, good) if fresh else places[len(good) :], False
            mostly_redrawn = redrawn - kept > 5 * np.sqrt(redrawn + kept) + 20
            if mostly_redrawn or redrawn > max(total, _FEWEST_TO_JUDGE // 2):
                raise FitError(
                    f"no maximum of the likelihood was found for {redrawn / (redrawn + kept):.0%} of the "
                    f"resamples. Past one half, the rest no longer stand for the data: {fit.size} rows are "
                    "too few, or too alike, to resample under this model. Use the plug-in or an expansion, "
                    "or a model with fewer parameters."
                )
    return Resamples(estimates, scores, boundary, int(redrawn))


def most_resamples(parameters: int) -> int:
    return min(MAX_RESAMPLES, _MOST_ESTIMATES // parameters)


def _checked(fit: Fit, resamples: Any) -> int:
    return whole_number(resamples, "resamples", 1, most_resamples(len(fit.estimate)))


def _extended(fit: Fit, values: int) -> bool:
    """Tell whether the resamples need extended precision, in which this many values would be worked out."""
    if doubles_suffice(fit.likelihood, fit.maximum):
        return False
    if values > _MOST_EXTENDED_VALUES:
        raise PrecisionError(
            "these data are so nearly constant that their resamples need extended precision, which is "
            f"limited to {_MOST_EXTENDED_VALUES:,} values in all. "
            "Use fewer resamples, or subtract an offset from the data."
        )
    return True


def nonparametric(
    fit: Fit, resamples: int, sampling: str = "balanced", rng: Any = None, *, scored: bool = True
) -> Resamples:
    """Return the fits of resamples of the rows, each row with its covariates and its censoring."""
    total, generator = _checked(fit, resamples), np.random.default_rng(rng)
    frequencies, objective = fit.likelihood.distinct.weights.astype(int), fit.objective
    if fit.maximum.extended and not _extended(
        fit, total * (1 if fit.likelihood.separable else len(frequencies))
    ):
        objective = replace(fit.likelihood.objective(fit.maximum.point), whitening=objective.whitening)

    def draw(count: int, fresh: bool) -> Objective:
        scheme = resample_counts.balanced if fresh and sampling == "balanced" else resample_counts.plain
        return objective.weighted(scheme(frequencies, count, generator))

    return _resample(fit, total, resample_counts.block_size(frequencies, len(fit.estimate)), draw, scored)


def _likely_values(fit: Fit) -> tuple[Likelihood, np.ndarray] | None:
    """Return the values that hold all of the fitted mass and their probabilities, if they are few."""
    if (
        not fit.model.discrete
        or len(fit.observations.columns) > 1
        or fit.maximum.extended
        or not fit.observations.complete
    ):
        return None
    ((name, column),) = fit.observations.columns.items()
    most = max(64, min(fit.size // 2, 4000))
    values = column[0] + np.arange(-most, most + 1)
    masses = np.exp(log_density(fit.model)({name: values}, list(fit.estimate)))
    order = np.argsort(-masses, kind="stable")[: np.count_nonzero(masses > 1e-16)]
    if len(order) > most or abs(masses.sum() - 1) > 1e-12:
        return None
    return Likelihood(fit.model, Observations({name: values[order]})), masses[order] / masses[order].sum()


def parametric(
    fit: Fit,
    resamples: int,
    sampling: str = "balanced",
    rng: Any = None,
    *,
    scored: bool = True,
    source: Simulator | None = None,
) -> Resamples:
    """Return the fits of samples drawn from the fitted model, at the data's own covariates.

    `source` is the fit's simulator, if that is at hand.
    """
    total, generator, model = _checked(fit, resamples), np.random.default_rng(rng), fit.model
    if fit.observations.limits is not None:
        raise UnsupportedError(
            "the parametric bootstrap would have to simulate the censoring, and the data do not say how "
            "it came about. Use the nonparametric bootstrap."
        )
    whitening = Whitening(fit.maximum.basis, WIDEST_SMOOTHING)
    if sampling == "plain" and (likely := _likely_values(fit)):  # a sample is then just a count of each value
        values, masses = likely
        table = replace(values.objective(fit.maximum.point), whitening=whitening)
        block = min(8000, _SIMULATED_VALUES // len(masses))
        return _resample(
            fit,
            total,
            block,
            lambda count, _: table.weighted(generator.multinomial(fit.size, masses, count) * 1.0),
            scored,
        )
    if fit.size * total > _MOST_SIMULATED_VALUES:
        raise LimitError(
            f"the parametric bootstrap may simulate at most {_MOST_SIMULATED_VALUES:,} values, and these "
            f"{fit.size:,} observations need {fit.size * total:,}. Use the nonparametric bootstrap."
        )
    extended = _extended(fit, total * fit.size)
    simulate = source or simulator(model, fit.estimate, fit.observations)

    def draw(count: int, fresh: bool) -> Objective:
        samples = simulate(count, generator, fresh and sampling == "balanced")
        return replace(Likelihood(model, samples).objective(fit.maximum.point, extended), whitening=whitening)

    width = 1 + len(model.covariates)
    return _resample(
        fit, total, int(np.clip(_SIMULATED_VALUES * 4 // (fit.size * (3 + width)), 1, 8000)), draw, scored
    )
