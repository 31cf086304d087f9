"""Fits of many samples at once: the two bootstraps, and the separate data sets of a simulation.

Each sample is climbed from one common point. Where the likelihood levels off toward an edge of the parameter space,
the limit that the ascent reaches is kept. A resample with no maximum of either kind is drawn again.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from infogeo.errors import ArgumentError, FitError, LimitError, UnsupportedError
from infogeo.model import Model
from infogeo.numeric.climbing import SOFTEST, climb, has_one_summit, whitened
from infogeo.numeric.coordinates import coordinates
from infogeo.numeric.kinks import soften
from infogeo.numeric.likelihood import Frame, Likelihood, formula
from infogeo.numeric.newton import Rules, Verdict
from infogeo.numeric.search.maximum import doubles_suffice
from infogeo.numeric.search.sample import read_only
from infogeo.prediction import counts
from infogeo.prediction.fitting import Fit

MAX_RESAMPLES = 10_000_000
_MOST_ESTIMATES = 100_000_000
_SIMULATED_VALUES = 1_000_000  # in one block
_FEWEST_TO_JUDGE = 200
_WORKING_BYTES = 30_000_000


@dataclass(frozen=True, eq=False)
class Fits:
    """The fits of a batch of samples, with one row for each."""

    estimates: np.ndarray  # NaN where there is no maximum
    interior: np.ndarray  # a verified maximum
    boundary: np.ndarray  # a limit toward an edge of the parameter space
    scores: np.ndarray  # the gradient at the common start, in the frame's coordinates


@dataclass(frozen=True, eq=False, repr=False)
class Resamples:
    """A bootstrap's fits, with one row for each resample."""

    estimates: np.ndarray
    scores: np.ndarray  # each resample's total score at the full-data estimate, in the parameters
    boundary: np.ndarray
    redrawn: int

    def __post_init__(self) -> None:
        self.__dict__.update(
            {name: read_only(getattr(self, name)) for name in ("estimates", "scores", "boundary")}
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Resamples, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def at_boundary(self) -> int:
        return int(self.boundary.sum())

    def __repr__(self) -> str:
        return f"{len(self.estimates):,} resamples, {self.at_boundary:,} at the boundary, {self.redrawn:,} redrawn"


@np.errstate(all="ignore")
def fit_batch(model: Model, likelihood: Likelihood, start: np.ndarray, count: int) -> Fits:
    """Fit the samples of a likelihood whose frame is about white at `start`."""
    chart, samples = coordinates(model), np.arange(count)
    rules = Rules(chart.longest_steps, farthest=16, whitened=True)
    first = likelihood.jet(start[:, None], samples)
    points, _, verdicts = climb(model, likelihood, start[:, None], samples, rules, first)
    failed = np.flatnonzero(verdicts > Verdict.LEVELS_OFF)
    if len(failed) and not has_one_summit(model):
        # A long step can pass over a local maximum, and the start itself may be a removable singularity.
        aside = start + 0.01 * likelihood.frame.basis.sum(axis=1)
        again = climb(model, likelihood, aside[:, None], failed, replace(rules, radius=0.3, iterations=150))
        points[:, failed], verdicts[failed] = again.points, again.verdicts
    estimates = chart.to_parameters(points).T
    estimates[verdicts > Verdict.LEVELS_OFF] = np.nan
    return Fits(estimates, verdicts == Verdict.MAXIMUM, verdicts == Verdict.LEVELS_OFF, first.gradient.T)


def _separate_likelihood(
    model: Model, columns: Mapping[str, np.ndarray], near: np.ndarray, extended: bool = False
) -> Likelihood:
    part = formula(model, soften(model), columns, near, extended)
    return Likelihood(((part, slice(None)),), Frame(np.eye(len(near))), part.weights.size)


def fit_samples(model: Model, columns: Mapping[str, np.ndarray], start: Sequence[float]) -> Fits:
    """Fit separate data sets, from parameter values near their estimates. The data are not checked.

    A column is (data sets, rows), or (rows,) if all share it.
    """
    point = coordinates(model).from_parameters(np.asarray(start, dtype=float))
    columns = {name: np.asarray(column, dtype=float) for name, column in columns.items()}
    count = max(len(column) for column in columns.values() if column.ndim == 2)
    likelihood = _separate_likelihood(model, columns, point)
    if not np.isfinite(likelihood.jet(point[:, None], np.arange(1)).hessian).all():
        point = np.where(point == 0, 1e-4, point)  # a removable singularity
    return fit_batch(model, whitened(likelihood, point, np.arange(min(count, 500))), point, count)


def _resample(fit: Fit, total: int, block: int, draw: Callable[[int, bool], Likelihood]) -> Resamples:
    """Fit `total` resamples. `draw(count, fresh)` gives their likelihoods; those not fresh are replacements."""
    m = len(fit.estimate)
    estimates, scores, boundary = np.empty((total, m)), np.empty((total, m)), np.zeros(total, dtype=bool)
    to_parameters = np.linalg.inv(fit.root)
    kept = redrawn = 0
    # Freeing one large block teaches the C allocator to keep the working arrays' memory between steps.
    np.empty(_WORKING_BYTES, dtype=np.uint8)
    ends = np.linspace(0, total, -(-total // block) + 1).astype(int)
    for first, last in pairwise(ends):
        places, fresh = np.arange(first, last), True
        while len(places):
            # Replacements come with spares, which saves many small rounds.
            count = (
                len(places) if fresh else min(block, int(len(places) * (1 + 1.5 * redrawn / (kept + 1))) + 3)
            )
            fits = fit_batch(fit.model, draw(count, fresh), fit.maximum.origin, count)
            good = np.flatnonzero(fits.interior | fits.boundary)[: len(places)]
            filled = places[good] if fresh else places[: len(good)]
            estimates[filled], boundary[filled] = fits.estimates[good], fits.boundary[good]
            scores[filled] = fits.scores[good] @ to_parameters
            redrawn += (good[-1] + 1 if len(good) == len(places) else count) - len(good)
            kept += len(good)
            places, fresh = np.delete(places, good) if fresh else places[len(good) :], False
            if (
                redrawn > max(total, _FEWEST_TO_JUDGE // 2)
                or redrawn - kept > 5 * np.sqrt(redrawn + kept) + 20
            ):
                raise FitError(
                    f"{redrawn / (redrawn + kept):.0%} of the resamples have no maximum of the likelihood. Past one "
                    f"half, the rest no longer stand for the data: {fit.size} rows are too few, or too alike, to "
                    "resample under this model. Use the plug-in or an expansion, or a model with fewer parameters."
                )
    return Resamples(estimates, scores, boundary, int(redrawn))


def _checked(fit: Fit, resamples: Any, sampling: str) -> int:
    if sampling not in ("balanced", "plain"):
        raise ArgumentError(f"sampling must be 'balanced' or 'plain', not {sampling!r}.")
    whole = isinstance(resamples, Integral) or (isinstance(resamples, float) and resamples.is_integer())
    if not whole or isinstance(resamples, bool) or resamples < 1:
        raise ArgumentError(f"resamples must be a whole number of at least 1, not {resamples!r}.")
    if resamples > (most := min(MAX_RESAMPLES, _MOST_ESTIMATES // len(fit.estimate))):
        raise LimitError(f"this model may have at most {most:,} resamples, not {resamples:,}.")
    return int(resamples)


def nonparametric(fit: Fit, resamples: int, sampling: str = "balanced", rng: Any = None) -> Resamples:
    """Return the fits of resamples of the rows, each row with its covariates and its censoring."""
    total, generator = _checked(fit, resamples, sampling), np.random.default_rng(rng)
    frequencies = fit.sample.distinct[1].astype(int)
    likelihood = fit.likelihood
    if fit.maximum.extended and doubles_suffice(fit.sample, fit.maximum):
        likelihood = replace(fit.sample.likelihood(fit.maximum.point), frame=likelihood.frame)

    def draw(count: int, fresh: bool) -> Likelihood:
        deal = counts.balanced if fresh and sampling == "balanced" else counts.plain
        return likelihood.weighted(deal(frequencies, count, generator))

    return _resample(fit, total, counts.block_size(frequencies, len(fit.estimate)), draw)


def parametric(fit: Fit, resamples: int, sampling: str = "balanced", rng: Any = None) -> Resamples:
    """Return the fits of samples drawn from the fitted model, at the data's own covariates."""
    from infogeo.numeric.sampling import sampler

    total, generator, model = _checked(fit, resamples, sampling), np.random.default_rng(rng), fit.model
    if fit.sample.censored is not None:
        raise UnsupportedError(
            "the parametric bootstrap would have to simulate the censoring, and the data do not say how it came "
            "about. Use the nonparametric bootstrap."
        )
    given = {name: column for name, column in fit.sample.columns.items() if name not in model.variables}
    simulate, extended = (
        sampler(model, list(fit.estimate), given or None),
        not doubles_suffice(fit.sample, fit.maximum),
    )

    def draw(count: int, fresh: bool) -> Likelihood:
        drawn = simulate((count, fit.size), generator, balanced=fresh and sampling == "balanced")
        columns = {name: np.asarray(column, dtype=float) for name, column in drawn.items()} | given
        likelihood = _separate_likelihood(model, columns, fit.maximum.point, extended)
        return likelihood.framed(basis=fit.maximum.basis, softness=SOFTEST)

    return _resample(
        fit, total, int(np.clip(_SIMULATED_VALUES // (fit.size * len(fit.estimate)), 1, 8000)), draw
    )
