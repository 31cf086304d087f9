"""Fits of many samples at once, each by Newton's method from one common point.

Nearly all reach their maximum at once. The rest get further runs, each meant for one way of missing it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from infogeo.estimation.change_point_scan import scanned_samples
from infogeo.estimation.change_points import ChangePoints
from infogeo.estimation.closed_form import closed_maxima
from infogeo.estimation.continuation import correlation, for_ridge, is_concave, local_maxima, whitened
from infogeo.estimation.newton import Iterates, Options, Status
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Derivatives, Objective
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.model.structure import is_smooth, jumps

_CLOSE_BY = 30  # standard errors
_NARROW = 30  # times as long as wide
_SAME_HEIGHT = 1e-3  # above the gain and the rounding error that are left at a maximum


@dataclass(frozen=True, eq=False)
class Fits:
    """The fits of a batch of samples, with one row for each."""

    estimates: np.ndarray  # NaN where there is no maximum
    interior: np.ndarray  # a verified maximum
    boundary: np.ndarray  # a limit toward an edge of the parameter space
    scores: np.ndarray  # the gradient at the common start, in the objective's basis, if `scored`


class _Retry(NamedTuple):
    objective: Objective
    starts: np.ndarray
    samples: np.ndarray
    options: Options
    worst: Status = Status.LEVELS_OFF  # of the statuses that are taken
    slack: float = 0.0  # how far below a supposed limit a maximum may be, and still replace it


def _retries(
    model: Model, objective: Objective, origin: np.ndarray, options: Options, best: Iterates
) -> Iterator[_Retry]:
    """Yield further runs, for the samples that still need them as `best` is brought up to date."""
    points, statuses, basis = best.points, best.statuses, objective.whitening.basis

    def steps_away(samples: np.ndarray) -> np.ndarray:
        return (np.abs(points[:, samples] - origin) / options.longest_steps[:, None]).max(axis=0)

    def errors_away(samples: np.ndarray) -> np.ndarray:
        return np.linalg.norm(np.linalg.solve(basis, points[:, samples] - origin), axis=0)

    # Straight steps gain little along a narrow, curved ridge, such as that of a Weibull's rate and shape.
    if is_smooth(base_of(model)) and correlation(basis) > _NARROW:
        longest = np.maximum(options.longest_steps, np.linalg.norm(basis, axis=1))
        along = replace(options, longest_steps=longest, corrections=4, iterations=60, whitened=False)
        yield _Retry(
            for_ridge(objective), origin, np.flatnonzero(statuses), along, Status.MAXIMUM, _SAME_HEIGHT
        )

    if not is_concave(model):
        # A long step can pass over a local maximum, and the start itself may be a removable singularity.
        cautious = replace(options, radius=0.3, iterations=150)
        failed = np.flatnonzero(statuses > Status.LEVELS_OFF)
        yield _Retry(objective, origin + 0.01 * basis.sum(axis=1)[:, None], failed, cautious)

        # A valley may part the start from the maximum: go back the other way, as far as the support allows.
        failed = np.flatnonzero(statuses == Status.NO_MAXIMUM)
        if len(failed):
            back = (origin - points[:, failed]) / errors_away(failed)
            starts = origin + 0 * back
            for distance in (0.7, 1.5, 3):
                trial = origin + distance * back
                starts = np.where(np.isfinite(objective.evaluate(trial, failed, False).value), trial, starts)
            yield _Retry(objective, starts, failed, replace(options, radius=1, iterations=30))

        # What levels off close by may be a very flat maximum, or an inflection with the maximum beyond it.
        near = np.flatnonzero(statuses == Status.LEVELS_OFF)
        near = near[(steps_away(near) < 1) & (errors_away(near) < _CLOSE_BY)]
        ends, on_line = points[:, near], np.isinf(options.longest_steps)[:, None]
        brief = replace(options, level=1e-9, iterations=40)
        for beyond, others in ((0, ends), (0.2, ends), (1, origin)):
            starts = np.where(on_line, ends + beyond * (ends - origin), others)
            yield _Retry(objective, starts, near, brief, Status.MAXIMUM)

    # Without its outlier a resample can have another scale altogether, for which the basis is no use.
    far = np.flatnonzero((statuses == Status.NO_MAXIMUM) | (statuses == Status.IMPRECISE))
    far = far[steps_away(far) > 3]
    unwhitened = objective.with_whitening(basis=np.eye(len(origin)))
    yield _Retry(
        unwhitened, points[:, far], far, replace(options, whitened=False, iterations=30), Status.MAXIMUM
    )


def _between_rows(
    objective: Objective, changes: ChangePoints, options: Options, best: Iterates
) -> Iterator[_Retry]:
    """Yield a run from a scan's places, for change points that move the likelihood within a gap."""
    if not all(each.stepwise for each in changes.each):
        near = replace(options, radius=1, smoothing=0.003 / objective.size, whitened=False)
        yield _Retry(objective, best.points, np.arange(len(best.values)), near, Status.MAXIMUM)


def _first_run(
    model: Model,
    objective: Objective,
    origin: np.ndarray,
    samples: np.ndarray,
    options: Options,
    first: Derivatives | None,
) -> Iterates:
    """Return the maxima by their formula, if there is one, and by Newton's method where it does not serve."""
    if (points := closed_maxima(model, objective, origin[:, 0], len(samples))) is None:
        return local_maxima(model, objective, origin, samples, options, first)
    best = Iterates(points, np.full(len(samples), np.nan), np.full(len(samples), Status.MAXIMUM.value))
    if len(left := np.flatnonzero(np.isnan(points[0]))):
        for old, found in zip(best, local_maxima(model, objective, origin, left, options), strict=True):
            old[..., left] = found
    return best


@np.errstate(all="ignore")
def fit_batch(
    model: Model,
    objective: Objective,
    start: np.ndarray,
    count: int,
    scored: bool = False,
    changes: ChangePoints | None = None,
) -> Fits:
    """Fit the samples of an objective whose basis about whitens it at `start`.

    Newton's method does not move a jump past a row, so the data's `changes` say where else it may lie.
    """
    coordinates, samples, origin = unconstrained(model), np.arange(count), start[:, None]
    options = Options(coordinates.longest_steps, farthest=16, whitened=True)
    first = objective.evaluate(origin, samples) if scored else None
    if changes and jumps(base_of(model)):
        best = scanned_samples(objective, changes, start, count)
        retries = _between_rows(objective, changes, options, best)
    else:
        best = _first_run(model, objective, origin, samples, options, first)
        retries = _retries(model, objective, origin, options, best) if best.statuses.any() else iter(())
    for retry in retries:
        if len(chosen := retry.samples):
            new = local_maxima(model, retry.objective, retry.starts, chosen, retry.options)
            higher = (best.statuses[chosen] > Status.LEVELS_OFF) | (
                new.values > best.values[chosen] - retry.slack
            )
            better = higher & (new.statuses <= retry.worst)
            for old, found in zip(best, new, strict=True):
                old[..., chosen[better]] = found[..., better]
    estimates = coordinates.to_parameters(best.points).T
    estimates[best.statuses > Status.LEVELS_OFF] = np.nan
    scores = first.gradient.T if first else np.empty((count, 0))
    return Fits(estimates, best.statuses == Status.MAXIMUM, best.statuses == Status.LEVELS_OFF, scores)


def fit_samples(model: Model, columns: Mapping[str, np.ndarray], start: Sequence[float]) -> Fits:
    """Fit separate data sets, from parameter values near their estimates. The data are not checked."""
    point = unconstrained(model).from_parameters(np.asarray(start, dtype=float))
    columns = {s.name: np.asarray(columns[s.name], dtype=float) for s in model.column_symbols}
    count = max(len(column) for column in columns.values() if column.ndim == 2)
    objective = Likelihood(model, Observations(columns)).objective(point)
    if not np.isfinite(objective.evaluate(point[:, None], np.arange(1)).hessian).all():
        point = np.where(point == 0, 1e-4, point)  # a removable singularity
    return fit_batch(model, whitened(objective, point, np.arange(min(count, 500))), point, count)
