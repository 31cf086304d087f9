"""The search for a sample's maximum of the likelihood: many starts, a polish, and a test of the result."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from infogeo.arguments.scalars import read_only
from infogeo.compiler.blas_threads import one_thread
from infogeo.errors import FitError, PrecisionError
from infogeo.estimation.continuation import SOFTEST, climb, correlation, has_one_summit, is_smooth, whitened
from infogeo.estimation.diagnosis import explain, tangled
from infogeo.estimation.newton import NOISE_PER_ROW, Ascent, Rules, Verdict, ascend, graininess
from infogeo.estimation.starts import starts
from infogeo.likelihood.objective import Likelihood
from infogeo.likelihood.observations import Sample
from infogeo.likelihood.smoothing import soften
from infogeo.likelihood.unconstrained import coordinates
from infogeo.model import Model

_SNUG = 2e-3  # the largest misfit in doubles
_QUIET_PER_ROW = 1e-7  # with more rounding error than this, the work is done in extended precision
_DECISIVE = 1.5  # further below a limit than this, a local maximum often fits worse than the truth would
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
    inland: np.ndarray | None = None  # for a maximum on the support's edge, the point where the basis holds
    shortfall: float = 0.0  # how much higher the likelihood levels off elsewhere

    def __post_init__(self) -> None:
        self.__dict__.update(point=read_only(self.point), basis=read_only(self.basis))

    def __reduce__(self) -> tuple[type, tuple]:
        return Maximum, astuple(self)

    @property
    def origin(self) -> np.ndarray:
        """Where the ascents of resamples begin."""
        return self.point if self.inland is None else self.inland


def _climb_all(sample: Sample, points: np.ndarray, radius: float = np.inf) -> Ascent:
    """Climb from each point: briefly, and then at length from those that may yet beat the best maximum."""
    model = sample.model
    likelihood = sample.likelihood(points[:, 0])
    rules = Rules(coordinates(model).longest_steps, iterations=18 if is_smooth(model) else 100, radius=radius)
    found = climb(model, likelihood, points, np.zeros(points.shape[1], dtype=int), rules)
    for reframe in (False, True) if is_smooth(model) else ():
        reached = found.verdicts == Verdict.MAXIMUM
        ahead = np.flatnonzero(~reached & (found.values > found.values[reached].max(initial=-np.inf) + 1e-6))
        if not len(ahead):
            break
        lead = found.points[:, ahead[found.values[ahead].argmax()]]
        if sample.needs_quadrature:
            likelihood = sample.likelihood(lead)
        frame = whitened(likelihood, lead) if reframe else likelihood
        longer = replace(rules, iterations=150, corrections=4 * reframe)
        more = climb(model, frame, found.points[:, ahead], 0 * ahead, longer)
        # A second ascent from where the likelihood has already levelled off learns nothing new.
        new = (more.values > found.values[ahead] + 1e-4) | (found.verdicts[ahead] != Verdict.LEVELS_OFF)
        new &= np.isfinite(more.values)
        for old, further in zip(found, more, strict=True):
            old[..., ahead[new]] = further[..., new]
    return found


def _distinct(model: Model, ascent: Ascent, verdict: Verdict) -> np.ndarray:
    """Return the places of the ascents with this verdict, the highest first, one for each height."""
    places = np.flatnonzero((ascent.verdicts == verdict) & np.isfinite(ascent.values))
    places = places[np.argsort(-ascent.values[places], kind="stable")]
    keys = np.argsort(
        [{"line": 2, "between": 0}.get(kind, 1) for kind in coordinates(model).kinds[::-1]], kind="stable"
    )
    heights = np.cumsum(np.diff(ascent.values[places], prepend=np.inf) < -1e-4)
    # Equal maxima, such as a mixture's relabellings, are told apart in a way that no unit changes.
    order = np.lexsort([*ascent.points[::-1, places][keys], heights])
    return places[order][np.diff(heights, prepend=0) > 0]


def _misfit(likelihood: Likelihood, point: np.ndarray) -> float:
    """Return the relative gap between the likelihood's fall on all sides and what its Hessian foretells."""
    jet = likelihood.jet(point[:, None])
    basis = likelihood.frame.basis
    drop = max(1e-8, 1e4 * jet.noise[0], 1e7 * graininess(jet, point[:, None], basis)[0])
    moves = np.sqrt(2 * min(drop, 0.1)) * np.hstack([basis, -basis])
    trials = point[:, None] + moves
    steps = np.linalg.solve(basis, trials - point[:, None])  # as they were rounded
    foretold = -np.einsum("at,ab,bt->t", steps, jet.hessian[..., 0], steps) / 2
    falls = jet.value - likelihood.jet(trials, derivatives=False).value + jet.gradient[:, 0] @ steps
    if not (np.all(falls > 0) and np.all(foretold > 0)):
        return np.inf
    return float(np.abs((falls / foretold).reshape(2, -1).mean(axis=0) - 1).max())


@np.errstate(all="ignore")
def doubles_suffice(sample: Sample, maximum: Maximum) -> bool:
    """Tell whether doubles serve around a maximum, if not at a removable singularity right on it."""
    if not maximum.extended:
        return True
    aside = maximum.point[:, None] + np.outer(maximum.basis.sum(axis=1), [0.003, 0.004, 0.005])
    rough, fine = (
        sample.likelihood(maximum.point, e).framed(basis=maximum.basis).jet(aside) for e in (False, True)
    )
    quiet = _QUIET_PER_ROW * sample.size
    alike = np.allclose(rough.hessian, fine.hessian, rtol=_SNUG, atol=_SNUG)
    return bool(alike and max(np.ptp(rough.value - fine.value), *rough.noise) < quiet)


def _polish(sample: Sample, point: np.ndarray, extended: bool) -> tuple[Maximum, float, float]:
    """Return the maximum near a point, its misfit, and the rounding error for each row."""
    model = sample.model
    likelihood = sample.likelihood(point, extended)
    if soften(model).edges:
        rules = Rules(coordinates(model).longest_steps, iterations=200)
        inland = ascend(
            likelihood.framed(softness=SOFTEST), point[:, None], np.zeros(1, dtype=int), rules
        ).points[:, 0]
        return Maximum(point, whitened(likelihood, inland).frame.basis, inland=inland), 0.0, 0.0
    likelihood = whitened(likelihood, point)
    if soften(model).kinks:
        return Maximum(point, likelihood.frame.basis), 0.0, 0.0
    rules = Rules(coordinates(model).longest_steps, tolerance=1e-12, level=1e-10, iterations=60)
    ascent = ascend(likelihood, point[:, None], np.zeros(1, dtype=int), rules)
    point = ascent.points[:, 0]
    if sample.needs_quadrature:
        likelihood = replace(sample.likelihood(point, extended), frame=likelihood.frame)
    likelihood = whitened(likelihood, point)
    misfit = _misfit(likelihood, point) if ascent.verdicts[0] == Verdict.MAXIMUM else np.inf
    noise = likelihood.jet(point[:, None], derivatives=False).noise[0] / sample.size
    return Maximum(point, likelihood.frame.basis, extended), misfit, noise


def _verified(sample: Sample, point: np.ndarray, verdict: int) -> Maximum | None:
    found, misfit, noise = _polish(sample, point, False)
    if misfit < _SNUG and noise < _QUIET_PER_ROW:
        return found
    affordable = sample.separable or sample.distinct[0].size <= _MOST_EXTENDED_ROWS
    if verdict != Verdict.LEVELS_OFF and affordable and not sample.needs_quadrature:
        found, misfit, noise = _polish(sample, point, True)
    if misfit < 0.05 and noise < NOISE_PER_ROW:
        return found
    if verdict == Verdict.IMPRECISE and not affordable:
        raise PrecisionError(
            "rounding error swamps the likelihood, as when the data are nearly constant or it has no "
            f"maximum, and extended precision is limited to {_MOST_EXTENDED_ROWS:,} distinct rows. "
            "Shift the data, or use fewer."
        )
    return None


def _choose(sample: Sample, ascent: Ascent) -> Maximum | None:
    """Return the highest verified maximum, unless the likelihood levels off decisively higher."""
    plateau = ascent.values[ascent.verdicts == Verdict.LEVELS_OFF].max(initial=-np.inf)
    maxima, limits, imprecise = (
        [
            place
            for place in _distinct(sample.model, ascent, verdict)
            if ascent.values[place] > plateau - _DECISIVE
        ]
        for verdict in (Verdict.MAXIMUM, Verdict.LEVELS_OFF, Verdict.IMPRECISE)
    )
    # A very flat maximum passes for a limit until it is polished.
    highest = np.flatnonzero(ascent.values == plateau)[: min(len(limits), 1)]
    doubtful = [*highest, *limits[1:3], *imprecise[:1]] if is_smooth(sample.model) else []
    for place in (*maxima[:3], *doubtful):
        if found := _verified(sample, ascent.points[:, place], ascent.verdicts[place]):
            # Along a direction that changes nothing, rounding error can pass for curvature.
            correlated = correlation(found.basis) > 1e4
            points = np.column_stack([found.point, ascent.points[:, np.isfinite(ascent.values)]])
            if correlated and tangled(sample, points, found.point, levelled=False):
                return None
            return replace(found, shortfall=max(0.0, plateau - ascent.values[place]))
    return None


def _simpler(sample: Sample) -> Sample:
    """Return a sample that needs no quadrature, for that needs a rough estimate first."""
    return (
        replace(sample.take(np.r_[np.flatnonzero(~sample.censored), sample.at_risk()]), censored=None)
        if sample.censored is not None and sample.needs_quadrature
        else sample
    )


def _starting_points(sample: Sample, count: int, seed: int) -> np.ndarray:
    simpler = _simpler(sample)
    points = starts(simpler.thinned(_ROWS_FOR_STARTS), count, seed)
    if points.size and (sample.needs_quadrature or sample.distinct[0].size > _ROWS_FOR_SEARCH):
        rough = _climb_all(simpler.thinned(_ROWS_FOR_SEARCH * 4**seed), points)
        ends = rough.points[:, _distinct(sample.model, rough, Verdict.MAXIMUM)[:3]]
        return ends if ends.size and not seed else np.hstack([ends, points[:, :3]])
    return points


@one_thread()
@np.errstate(all="ignore")
def maximise(sample: Sample, start: np.ndarray | None = None) -> Maximum:
    """Return the maximum to which `start` leads or, failing that, the highest that a search can verify."""
    if start is not None:  # NaN where it is left to the search
        points = (
            start[:, None]
            if np.isfinite(start).all()
            else starts(_simpler(sample).thinned(_ROWS_FOR_STARTS), 4, given=start)
        )
        if points.size and (found := _choose(sample, _climb_all(sample, points, radius=3))):
            return found
    m, flat = len(sample.model.parameters), has_one_summit(sample.model) and sample.censored is None
    origins, ascents = [], []
    for seed, (count, radius) in enumerate([(4 if flat or m > 12 else 8 + 4 * m, np.inf), (48, 1.0)]):
        points = _starting_points(sample, count, seed)
        if points.size:
            origins.append(points)
            ascents.append(_climb_all(sample, points, radius))
            everything = Ascent(*[np.concatenate(parts, axis=-1) for parts in zip(*ascents, strict=True)])
            if found := _choose(sample, everything):
                return found
    if not ascents or not np.isfinite(everything.values).any():
        raise NoStartError(
            "no parameter values were found at which all the data are possible. Check the model's support "
            "against the data, or give start=."
        )
    raise explain(sample, origins[0], everything)
