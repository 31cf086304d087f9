"""The search for a sample's maximum of the likelihood: many starts, a polish, and a test of the result."""

from dataclasses import dataclass, replace

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.errors import FitError, PrecisionError
from infogeo.estimation.continuation import WIDEST_SMOOTHING, correlation, is_concave, local_maxima, whitened
from infogeo.estimation.diagnosis import explain, unidentified_parameters
from infogeo.estimation.newton import NOISE_PER_ROW, Iterates, Options, Status, newton, spacing_error
from infogeo.estimation.starts import starts
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.model.structure import hard_boundaries, is_smooth, kinks
from infogeo.results import by_fields, freeze

_QUADRATIC_TOLERANCE = 2e-3  # the largest misfit in doubles
_QUIET_PER_ROW = 1e-7  # with more rounding error than this, the work is done in extended precision
_LARGEST_SHORTFALL = (
    1.5  # further below a limit than this, a local maximum often fits worse than the truth would
)
_ROWS_FOR_STARTS = 200
_ROWS_FOR_SEARCH = 2000
_MOST_EXTENDED_ROWS = 5000


class NoStartError(FitError):
    """The likelihood was zero at every point that was tried."""


@dataclass(frozen=True)
class Maximum:
    """A point in the coordinates, and a basis in which the observed information there is the identity."""

    point: np.ndarray
    basis: np.ndarray
    extended: bool = False  # whether doubles are too coarse for the derivatives there
    interior_point: np.ndarray | None = (
        None  # for a maximum on the support's edge, the point where the basis holds
    )
    shortfall: float = 0.0  # how much higher the likelihood levels off elsewhere

    def __post_init__(self) -> None:
        freeze(self)

    __reduce__ = by_fields

    @property
    def origin(self) -> np.ndarray:
        """Where the ascents of resamples begin."""
        return self.point if self.interior_point is None else self.interior_point


def _maximise_from(likelihood: Likelihood, points: np.ndarray, radius: float = np.inf) -> Iterates:
    """Climb from each point: briefly, and then at length from those that may yet beat the best maximum."""
    model = likelihood.model
    objective = likelihood.objective(points[:, 0])
    options = Options(
        unconstrained(model).longest_steps, iterations=18 if is_smooth(base_of(model)) else 100, radius=radius
    )
    found = local_maxima(model, objective, points, np.zeros(points.shape[1], dtype=int), options)
    for reframe in (False, True) if is_smooth(base_of(model)) else ():
        reached = found.statuses == Status.MAXIMUM
        ahead = np.flatnonzero(~reached & (found.values > found.values[reached].max(initial=-np.inf) + 1e-6))
        if not len(ahead):
            break
        lead = found.points[:, ahead[found.values[ahead].argmax()]]
        if likelihood.depends_on_point:
            objective = likelihood.objective(lead)
        whitening = whitened(objective, lead) if reframe else objective
        longer = replace(options, iterations=150, corrections=4 * reframe)
        more = local_maxima(model, whitening, found.points[:, ahead], 0 * ahead, longer)
        # A second ascent from where the likelihood has already levelled off learns nothing new.
        new = (more.values > found.values[ahead] + 1e-4) | (found.statuses[ahead] != Status.LEVELS_OFF)
        new &= np.isfinite(more.values)
        for old, further in zip(found, more, strict=True):
            old[..., ahead[new]] = further[..., new]
    return found


def _distinct(model: Model, iterates: Iterates, status: Status) -> np.ndarray:
    """Return the places of the ascents with this verdict, the highest first, one for each height."""
    places = np.flatnonzero((iterates.statuses == status) & np.isfinite(iterates.values))
    places = places[np.argsort(-iterates.values[places], kind="stable")]
    keys = np.argsort(
        [{"line": 2, "between": 0}.get(kind, 1) for kind in unconstrained(model).kinds[::-1]], kind="stable"
    )
    heights = np.cumsum(np.diff(iterates.values[places], prepend=np.inf) < -1e-4)
    # Equal maxima, such as a mixture's relabellings, are told apart in a way that no unit changes.
    order = np.lexsort([*iterates.points[::-1, places][keys], heights])
    return places[order][np.diff(heights, prepend=0) > 0]


def _misfit(objective: Objective, point: np.ndarray) -> float:
    """Return the relative gap between the likelihood's fall on all sides and what its Hessian foretells."""
    local = objective.evaluate(point[:, None])
    basis = objective.whitening.basis
    drop = max(1e-8, 1e4 * local.noise[0], 1e7 * spacing_error(local, point[:, None], basis)[0])
    moves = np.sqrt(2 * min(drop, 0.1)) * np.hstack([basis, -basis])
    trials = point[:, None] + moves
    steps = np.linalg.solve(basis, trials - point[:, None])  # as they were rounded
    foretold = -np.einsum("at,ab,bt->t", steps, local.hessian[..., 0], steps) / 2
    falls = local.value - objective.evaluate(trials, derivatives=False).value + local.gradient[:, 0] @ steps
    if not (np.all(falls > 0) and np.all(foretold > 0)):
        return np.inf
    return float(np.abs((falls / foretold).reshape(2, -1).mean(axis=0) - 1).max())


@np.errstate(all="ignore")
def doubles_suffice(likelihood: Likelihood, maximum: Maximum) -> bool:
    """Tell whether doubles serve around a maximum, if not at a removable singularity right on it."""
    if not maximum.extended:
        return True
    aside = maximum.point[:, None] + np.outer(maximum.basis.sum(axis=1), [0.003, 0.004, 0.005])
    rough, fine = (
        likelihood.objective(maximum.point, e).with_whitening(basis=maximum.basis).evaluate(aside)
        for e in (False, True)
    )
    quiet = _QUIET_PER_ROW * likelihood.size
    alike = np.allclose(rough.hessian, fine.hessian, rtol=_QUADRATIC_TOLERANCE, atol=_QUADRATIC_TOLERANCE)
    return bool(alike and max(np.ptp(rough.value - fine.value), *rough.noise) < quiet)


def _polish(likelihood: Likelihood, point: np.ndarray, extended: bool) -> tuple[Maximum, float, float]:
    """Return the maximum near a point, its misfit, and the rounding error for each row."""
    model = likelihood.model
    objective = likelihood.objective(point, extended)
    if likelihood.depends_on_point and not is_smooth(base_of(model)):
        options = Options(unconstrained(model).longest_steps, iterations=100)
        again = local_maxima(model, objective, point[:, None], np.zeros(1, dtype=int), options)
        point = again.points[:, 0] if again.statuses[0] == Status.MAXIMUM else point
    if hard_boundaries(base_of(model)):
        options = Options(unconstrained(model).longest_steps, iterations=200)
        interior_point = newton(
            objective.with_whitening(smoothing_width=WIDEST_SMOOTHING),
            point[:, None],
            np.zeros(1, dtype=int),
            options,
        ).points[:, 0]
        return (
            Maximum(
                point, whitened(objective, interior_point).whitening.basis, interior_point=interior_point
            ),
            0.0,
            0.0,
        )
    objective = whitened(objective, point)
    if kinks(base_of(model)):
        return Maximum(point, objective.whitening.basis), 0.0, 0.0
    options = Options(unconstrained(model).longest_steps, tolerance=1e-12, level=1e-10, iterations=60)
    iterates = newton(objective, point[:, None], np.zeros(1, dtype=int), options)
    point = iterates.points[:, 0]
    if likelihood.depends_on_point:
        objective = replace(likelihood.objective(point, extended), whitening=objective.whitening)
    objective = whitened(objective, point)
    misfit = _misfit(objective, point) if iterates.statuses[0] == Status.MAXIMUM else np.inf
    noise = objective.evaluate(point[:, None], derivatives=False).noise[0] / likelihood.size
    return Maximum(point, objective.whitening.basis, extended), misfit, noise


def _verified(likelihood: Likelihood, point: np.ndarray, status: int) -> Maximum | None:
    found, misfit, noise = _polish(likelihood, point, False)
    if misfit < _QUADRATIC_TOLERANCE and noise < _QUIET_PER_ROW:
        return found
    affordable = likelihood.separable or likelihood.distinct.rows <= _MOST_EXTENDED_ROWS
    if status != Status.LEVELS_OFF and affordable and likelihood.separated:
        found, misfit, noise = _polish(likelihood, point, True)
    if misfit < 0.05 and noise < NOISE_PER_ROW:
        return found
    if status == Status.IMPRECISE and not affordable:
        raise PrecisionError(
            "rounding error swamps the likelihood, as when the data are nearly constant or it has no "
            f"maximum, and extended precision is limited to {_MOST_EXTENDED_ROWS:,} distinct rows. "
            "Shift the data, or use fewer."
        )
    return None


def _choose(likelihood: Likelihood, iterates: Iterates) -> Maximum | None:
    """Return the highest verified maximum, unless the likelihood levels off decisively higher."""
    plateau = iterates.values[iterates.statuses == Status.LEVELS_OFF].max(initial=-np.inf)
    maxima, limits, imprecise = (
        [
            place
            for place in _distinct(likelihood.model, iterates, status)
            if iterates.values[place] > plateau - _LARGEST_SHORTFALL
        ]
        for status in (Status.MAXIMUM, Status.LEVELS_OFF, Status.IMPRECISE)
    )
    # A very flat maximum passes for a limit until it is polished.
    highest = np.flatnonzero(iterates.values == plateau)[: min(len(limits), 1)]
    doubtful = [*highest, *limits[1:3], *imprecise[:1]] if is_smooth(likelihood.base) else []
    for place in (*maxima[:3], *doubtful):
        if found := _verified(likelihood, iterates.points[:, place], iterates.statuses[place]):
            # Along a direction that changes nothing, rounding error can pass for curvature.
            correlated = correlation(found.basis) > 1e4
            points = np.column_stack([found.point, iterates.points[:, np.isfinite(iterates.values)]])
            if correlated and unidentified_parameters(likelihood, points, found.point, levelled=False):
                return None
            return replace(found, shortfall=max(0.0, plateau - iterates.values[place]))
    return None


def _simpler(likelihood: Likelihood) -> Likelihood:
    """Return a likelihood that is quick to evaluate far from its maximum: each row at its typical value."""
    if not likelihood.needs_quadrature:
        return likelihood
    seen = likelihood.observations
    if seen.limits is not None:
        seen = seen.take(np.isfinite(seen.limits).any(axis=0))
    return Likelihood(likelihood.model, Observations(seen.columns, counts=seen.counts))


def starting_points(likelihood: Likelihood, count: int, seed: int) -> np.ndarray:
    simpler = _simpler(likelihood)
    points = starts(simpler.thinned(_ROWS_FOR_STARTS), count, seed)
    if points.size and (likelihood.needs_quadrature or likelihood.distinct.rows > _ROWS_FOR_SEARCH):
        rough = _maximise_from(simpler.thinned(_ROWS_FOR_SEARCH * 4**seed), points)
        ends = rough.points[:, _distinct(likelihood.model, rough, Status.MAXIMUM)[:3]]
        return ends if ends.size and not seed else np.hstack([ends, points[:, :3]])
    return points


@one_thread()
@np.errstate(all="ignore")
def maximise(likelihood: Likelihood, start: np.ndarray | None = None) -> Maximum:
    """Return the maximum to which `start` leads or, failing that, the highest that a search can verify."""
    if start is not None:  # NaN where it is left to the search
        points = (
            start[:, None]
            if np.isfinite(start).all()
            else starts(_simpler(likelihood).thinned(_ROWS_FOR_STARTS), 4, given=start)
        )
        if points.size and (found := _choose(likelihood, _maximise_from(likelihood, points, radius=3))):
            return found
    m, flat = (
        len(likelihood.model.parameters),
        is_concave(likelihood.model) and likelihood.observations.complete,
    )
    origins, runs_so_far = [], []
    for seed, (count, radius) in enumerate([(4 if flat or m > 12 else 8 + 4 * m, np.inf), (48, 1.0)]):
        points = starting_points(likelihood, count, seed)
        if points.size:
            origins.append(points)
            runs_so_far.append(_maximise_from(likelihood, points, radius))
            everything = Iterates(
                *[np.concatenate(parts, axis=-1) for parts in zip(*runs_so_far, strict=True)]
            )
            if found := _choose(likelihood, everything):
                return found
    if not runs_so_far or not np.isfinite(everything.values).any():
        raise NoStartError(
            "no parameter values were found at which all the data are possible. Check the model's support "
            "against the data, or give start=."
        )
    raise explain(likelihood, origins[0], everything)
