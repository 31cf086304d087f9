"""The search for a sample's maximum of the likelihood: Newton's method from many starts, and a choice.

Most likelihoods have one maximum, which the first few starts find. The search widens only on a sign of more.
"""

from dataclasses import replace

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.errors import FitError
from infogeo.estimation.change_point_scan import profile_peaks
from infogeo.estimation.change_points import change_points
from infogeo.estimation.continuation import (
    correlation,
    for_ridge,
    is_concave,
    local_maxima,
    whitened,
    widths_below,
)
from infogeo.estimation.diagnosis import explain, unidentified_parameters
from infogeo.estimation.members import check_mass
from infogeo.estimation.newton import Iterates, Options, Status, newton
from infogeo.estimation.ranking import distinct, ranked, still_rising
from infogeo.estimation.scan import other_peaks
from infogeo.estimation.starts import starts, uncensored
from infogeo.estimation.verification import Maximum, plain_maximum, verified
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.structure import is_mixture, is_smooth, kinks, moving_conditions

# Further below a limit than this, a local maximum often fits worse than the truth would.
_LARGEST_SHORTFALL = 1.5
_ROWS_FOR_STARTS = 200
_ROWS_FOR_SEARCH = 2000
_MORE_STARTS = 48
_MOST_SCANS, _MOST_CONTINUED = 4, 6  # rounds, and the points of each that are followed to a sharp kink


class NoStartError(FitError):
    """The likelihood was zero at every point that was tried."""


def _joined(*runs: Iterates) -> Iterates:
    return Iterates(*[np.concatenate(parts, axis=-1) for parts in zip(*runs, strict=True)])


def _maximise_from(likelihood: Likelihood, points: np.ndarray, **settings: float) -> Iterates:
    """Iterate from each point: briefly, and then at length from those that may yet beat the best maximum."""
    model, smooth = likelihood.model, is_smooth(likelihood.base)
    objective = likelihood.objective(points[:, 0])
    brief = 18 if smooth and not is_mixture(likelihood.base) else 50 if smooth else 100
    options = Options(unconstrained(model).longest_steps, iterations=brief, **settings)  # type: ignore[arg-type]
    found = local_maxima(model, objective, points, np.zeros(points.shape[1], dtype=int), options)
    for on_ridge in (False, True) if smooth else ():
        reached = found.statuses == Status.MAXIMUM
        ahead = np.flatnonzero(~reached & (found.values > found.values[reached].max(initial=-np.inf) + 1e-6))
        if not len(ahead):
            break
        lead = found.points[:, ahead[found.values[ahead].argmax()]]
        if likelihood.depends_on_point:
            objective = likelihood.objective(lead)
        longer = replace(options, iterations=150, corrections=4 * on_ridge)
        own = for_ridge(whitened(objective, lead)) if on_ridge else objective
        more = local_maxima(model, own, found.points[:, ahead], 0 * ahead, longer)
        # A second run from where the likelihood has already levelled off learns nothing new.
        new = (more.values > found.values[ahead] + 1e-4) | (found.statuses[ahead] != Status.LEVELS_OFF)
        new &= np.isfinite(more.values)
        for old, further in zip(found, more, strict=True):
            old[..., ahead[new]] = further[..., new]
    ended = np.flatnonzero(found.statuses <= Status.LEVELS_OFF)
    if smooth and len(ended) and (found.statuses[ended].any() or np.ptp(found.values[ended]) > 1):
        found.statuses[ended[still_rising(model, objective, found.points[:, ended])]] = Status.NO_MAXIMUM
    return found


def _has_several_maxima(iterates: Iterates) -> bool:
    heights = iterates.values[iterates.statuses == Status.MAXIMUM]
    return len(heights) > 1 and np.ptp(heights) > 1e-3


def _widened(likelihood: Likelihood, iterates: Iterates) -> Iterates:
    """Add more iterates where there may be many maxima: from new starts, and from peaks along each axis."""
    base, several = likelihood.base, _has_several_maxima(iterates)
    if is_mixture(base) or (several and is_smooth(base) and len(base.parameters) > 1):
        points = starts(likelihood.thinned(_ROWS_FOR_STARTS), _MORE_STARTS, seed=2)
        if points.size:
            iterates = _joined(iterates, _maximise_from(likelihood, points, radius=3))
    lone = len(base.parameters) == 1 and not is_concave(base)  # which has few starts, and a cheap scan
    return _scanned(likelihood, iterates) if kinks(base) or several or lone else iterates


def _most_promising(likelihood: Likelihood, points: np.ndarray, width: float) -> np.ndarray:
    """Return the few highest points that are reached at one smoothing width, to be followed to the rest."""
    objective = likelihood.objective(points[:, 0]).with_whitening(smoothing_width=widths_below(width)[0])
    options = Options(unconstrained(likelihood.model).longest_steps, iterations=40, radius=1)
    found = newton(objective, points, np.zeros(points.shape[1], dtype=int), options)
    found.statuses[:] = Status.MAXIMUM
    return found.points[:, distinct(likelihood.model, found, Status.MAXIMUM)[:_MOST_CONTINUED]]


def _scanned(likelihood: Likelihood, iterates: Iterates) -> Iterates:
    """Add the iterates from other peaks along the axes through the highest points, until none is higher."""
    height, width = (
        -np.inf,
        0.3 / likelihood.distinct.rows,
    )  # a kink is smoothed over less than the rows' gaps
    if changes := change_points(likelihood):
        heights = np.where(iterates.statuses <= Status.LEVELS_OFF, iterates.values, -np.inf)
        if (peaks := profile_peaks(likelihood, changes, iterates.points[:, heights.argmax()])).points.size:
            followed = _maximise_from(likelihood, peaks.points, radius=1, smoothing=width / 100)
            iterates = _joined(iterates, followed, *[peaks] * all(each.stepwise for each in changes.each))
    for _ in range(_MOST_SCANS):
        ended = iterates._replace(
            statuses=np.where(iterates.statuses == Status.LEVELS_OFF, 0, iterates.statuses)
        )
        best = distinct(likelihood.model, ended, Status.MAXIMUM)[:2]
        if not len(best) or not iterates.values[best[0]] > height + 1e-4:
            break
        height = iterates.values[best[0]]
        points = np.hstack([other_peaks(likelihood, point) for point in iterates.points.T[best]])
        if kinks(likelihood.base) and points.shape[1] > _MOST_CONTINUED:
            points = _most_promising(likelihood, points, width)
        if points.size:
            iterates = _joined(iterates, _maximise_from(likelihood, points, radius=1, smoothing=width))
    return iterates


def _choose(likelihood: Likelihood, iterates: Iterates) -> Maximum | None:
    """Return the best verified maximum, unless the likelihood levels off decisively higher."""
    plateau = iterates.values[iterates.statuses == Status.LEVELS_OFF].max(initial=-np.inf)
    # Where kinks make a local maximum of many a row, being one is no merit.
    base = likelihood.base
    spurious = (
        kinks(base) and not is_mixture(base) and (moving_conditions(base) or _has_several_maxima(iterates))
    )
    maxima, limits, imprecise = (
        places[iterates.values[places] > plateau - (1e-3 if spurious else _LARGEST_SHORTFALL)]
        for status in (Status.MAXIMUM, Status.LEVELS_OFF, Status.IMPRECISE)
        for places in [distinct(likelihood.model, iterates, status)]
    )
    # A very flat maximum passes for a limit until it is refined.
    highest = np.flatnonzero(iterates.values == plateau)[: min(len(limits), 1)]
    doubtful = [*highest, *limits[1:3], *imprecise[:1]] if is_smooth(base) else []
    order = ranked(likelihood, iterates, maxima)
    for rank, place in enumerate((*order[:3], *doubtful)):
        if found := verified(likelihood, iterates.points[:, place], iterates.statuses[place]):
            # Along a direction that changes nothing, rounding error can pass for curvature.
            correlated = correlation(found.basis) > 1e4
            points = np.column_stack([found.point, iterates.points[:, np.isfinite(iterates.values)]])
            if correlated and unidentified_parameters(likelihood, points, found.point, at_limit=False):
                return None
            height = iterates.values[place]
            rest = iterates.values[order[rank + 1 :]].max(initial=height)
            return replace(found, shortfall=max(0.0, plateau - height), passed_over=rest - height)
    return None


def _simpler(likelihood: Likelihood) -> Likelihood:
    """Return a likelihood that is quick to evaluate far from its maximum."""
    return uncensored(likelihood, _ROWS_FOR_SEARCH) if likelihood.needs_quadrature else likelihood


def _searches_directly(likelihood: Likelihood) -> bool:
    return not likelihood.needs_quadrature and likelihood.distinct.rows <= _ROWS_FOR_SEARCH


def starting_points(likelihood: Likelihood, count: int, seed: int) -> np.ndarray:
    """Return starts as columns. For a costly likelihood they are the maxima of a cheaper one."""
    simpler = _simpler(likelihood)
    points = starts(simpler.thinned(_ROWS_FOR_STARTS), count, seed)
    if not points.size or _searches_directly(likelihood):
        return points
    simpler = simpler.thinned(_ROWS_FOR_SEARCH * 4**seed)
    rough = _maximise_from(simpler, points)
    rough = rough if seed else _widened(simpler, rough)
    ends = rough.points[:, ranked(simpler, rough, distinct(likelihood.model, rough, Status.MAXIMUM))[:4]]
    return ends if ends.size and not seed else np.hstack([ends, points[:, :3]])


def _search(likelihood: Likelihood) -> Maximum:
    model, m = likelihood.model, len(likelihood.model.parameters)
    few = m > 12 or (is_concave(model) and likelihood.observations.complete)
    count, origins, runs = 4 if few else 8 + 4 * m, [], []
    for seed, radius in enumerate([np.inf, 1.0]):
        if (points := starting_points(likelihood, count, seed)).size:
            if points.shape[1] == 1 and (found := plain_maximum(likelihood, points[:, 0])):
                return found
            origins.append(points)
            runs.append(_maximise_from(likelihood, points, radius=radius))
            if not seed and _searches_directly(likelihood):
                runs = [_widened(likelihood, runs[0])]
            elif kinks(likelihood.base):
                runs[-1] = _scanned(likelihood, runs[-1])
            if found := _choose(likelihood, _joined(*runs)):
                return found
        # Where most of many starts reach one limit, few more are needed to confirm it.
        agreed = np.sum(runs[0].values > runs[0].values.max() - 1e-2) if runs else 0
        count = _MORE_STARTS // 4 if agreed > max(12, count / 2) else _MORE_STARTS
    if origins:  # a density whose mass is wrong at the data's scale often has no maximum either
        for point in origins[0].T[:: -(-origins[0].shape[1] // 3)]:
            check_mass(likelihood, point)
    if not runs or not np.isfinite((iterates := _joined(*runs)).values).any():
        raise NoStartError(
            "no parameter values were found at which all the data are possible. Check the model's support "
            "against the data, or give start=."
        )
    raise explain(likelihood, origins[0], iterates)


@one_thread()
@np.errstate(all="ignore")
def maximise(likelihood: Likelihood, start: np.ndarray | None = None) -> Maximum:
    """Return the maximum to which `start` leads or, failing that, the best that a search can verify.

    `start` is NaN where it is left to the search. The density's mass must be 1 at the maximum.
    """
    found = None
    if start is not None:
        whole = np.isfinite(start).all()
        points = (
            start[:, None]
            if whole
            else starts(_simpler(likelihood).thinned(_ROWS_FOR_STARTS), 4, given=start)
        )
        found = _choose(likelihood, _maximise_from(likelihood, points, radius=3)) if points.size else None
    found = found or _search(likelihood)
    check_mass(likelihood, found.point)
    return found
