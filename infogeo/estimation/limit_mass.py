"""The mass that a confidence distribution has at a limit of the model (Schweder and Hjort).

It is the one-sided p-value of the score test of the limit: the chance that a sample from the best member
there presses less hard against the limit than the data do. The score is very skewed, so its law is simulated.
Where that test fails, the prior has an atom there, of its own mass over a standard error. Where it is not
regular, it gives no more than that atom, or than the posterior's density at the limit bears out.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from infogeo.errors import PrecisionError
from infogeo.estimation.boundaries import Boundary, boundaries, level_directions, thin_slice
from infogeo.estimation.continuation import local_maxima, whitened
from infogeo.estimation.importance import REPLICATES, Sampler, adapt
from infogeo.estimation.newton import Iterates, Options, Status
from infogeo.estimation.profile import Differenced, Restriction
from infogeo.estimation.proposal import standard_proposal
from infogeo.estimation.recording import recorder
from infogeo.estimation.simulation import simulator
from infogeo.estimation.standardisation import Standardisation
from infogeo.estimation.surrogate import Function
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective, Whitening
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model

_FEWEST_SAMPLES, _MOST_SAMPLES, _VALUES = 400, 2000, 60_000  # between those counts, so many values in all
_EXACT_ROWS, _MOST_ROWS = 200, 4000  # a simulated sample is cut to the first, unless most rows are censored
# A limit at which a row's count differs from its own in under this share of samples makes it certain, as
# separation does. Samples then tie with the data, and the test says nothing.
_CERTAIN = 0.05
# At a regular limit, the test's density per standard error is the posterior's, to within this factor. Where
# it is higher, the score does not measure the distance to the limit.
_MOST_DENSITY = 2
_PLAINLY_LEVEL = 1.45  # a fall in log-likelihood along a tail of the first draws, below which more are made
_PILOT = 4096  # draws, from which the limits of the model and their slices are found
_LEAST_MASS = 0.005  # at a limit: less moves no bound or level by its Monte Carlo error
_FURTHER_IN = 0.12  # of the posterior, beyond a second slice for the test
_UNADAPTED = 0.05  # the efficiency that is assumed of a proposal from the pilot's draws alone
_STEP, _MOST_FALL = 4, 4.0  # widths of a slice, and the fall in log-likelihood over two such steps
_STIFFNESS = 25  # of the penalty that holds a fit at the limit, against the slice's own


class Limit(NamedTuple):
    """A limit of the model that has a mass of its own."""

    boundary: Boundary
    sampler: Sampler
    odds: np.ndarray  # against the interior, in each replicate
    path: np.ndarray  # as columns, the best members ever nearer to it, as far as they could be fitted


def _held(objective: Objective, boundary: Boundary) -> Objective:
    """Add a penalty, under which a maximum lies beyond the slice's place by a fixed multiple of the score."""
    direction = boundary.direction
    along = Differenced(direction.__matmul__, direction[None], direction[:, None])
    return replace(objective, penalties=(Restriction(along, boundary.place, _STIFFNESS / boundary.width**2),))


def _studentised(scores: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Divide out how the size of a score grows with the other estimates' moves from the simulated member."""
    design = np.column_stack([np.ones(len(scores)), moves.T])
    sizes = np.log(np.abs(scores) + 0.05 * np.median(np.abs(scores)))
    return scores / np.exp(moves.T @ np.linalg.lstsq(design, sizes)[0][1:])


def _fitted(likelihood: Likelihood, boundary: Boundary, start: np.ndarray) -> tuple[Objective, Iterates]:
    objective = whitened(_held(likelihood.objective(start), boundary), start)
    options = Options(unconstrained(likelihood.model).longest_steps, iterations=40, corrections=1)
    return objective, local_maxima(
        likelihood.model, objective, start[:, None], np.zeros(1, dtype=int), options
    )


def _path(likelihood: Likelihood, boundary: Boundary, start: np.ndarray) -> np.ndarray | None:
    """Return the best members in the slice and at two steps beyond, or None if the likelihood falls away."""
    path, heights = [start], list[float]()
    for steps in range(3):
        further = boundary._replace(place=boundary.place + steps * _STEP * boundary.width)
        points, values, statuses = _fitted(likelihood, further, path[-1])[1]
        if statuses[0] > Status.LEVELS_OFF:
            break
        path, heights = [*path, points[:, 0]], [*heights, values[0]]
    return None if heights and heights[0] - heights[-1] > _MOST_FALL else np.transpose(path)[:, 1:]


def _best_member(
    likelihood: Likelihood, boundary: Boundary, start: np.ndarray
) -> tuple[np.ndarray, Whitening] | None:
    model, (objective, (points, _, statuses)) = likelihood.model, _fitted(likelihood, boundary, start)
    if statuses[0] != Status.MAXIMUM:
        return None
    if model.discrete:
        exact = likelihood.distinct.take(~likelihood.distinct.censored)
        if np.any(likelihood.by_row(exact, points[:, 0]) > -_CERTAIN / likelihood.size):
            return None
    return points[:, 0], whitened(objective, points[:, 0]).whitening


def _simulated_scores(
    model: Model, rows: Observations, boundary: Boundary, member: np.ndarray, whitening: Whitening
) -> np.ndarray:
    """Return the scores of samples that are recorded as these rows were, or none if most have no fit."""
    coordinates, rng = unconstrained(model), np.random.default_rng(0)
    count = int(np.clip(_VALUES / rows.size, _FEWEST_SAMPLES, _MOST_SAMPLES))
    try:
        samples = simulator(model, coordinates.to_parameters(member), rows)(count, rng, False)
    except PrecisionError:  # doubles cannot resolve so extreme a member
        return np.empty(0)
    objective = _held(Likelihood(model, recorder(model, rows)(samples, rng)).objective(member), boundary)
    options = Options(coordinates.longest_steps, iterations=40)
    points, _, statuses = local_maxima(
        model, replace(objective, whitening=whitening), member[:, None], np.arange(count), options
    )
    if (fitted := statuses == Status.MAXIMUM).mean() < 0.5:
        return np.empty(0)
    moves = (points[:, fitted] - member[:, None])[boundary.direction == 0]
    return _studentised(boundary.direction @ points[:, fitted] - boundary.place, moves)


def _most_odds(p: float, density: float) -> float:
    """Return the greatest odds that a posterior with this density per standard error at the limit bears out.

    They are those of a normal law, cut where its density is a multiple of that. The multiple falls as the
    density that the test's p-value implies exceeds it, so that no small change in the data switches rules.
    """
    z = np.linspace(-5, 5, 101)
    densities = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / ndtr(-z)
    allowed = (_MOST_DENSITY * density) ** 2 / np.interp(ndtri(p), z, densities)
    return float(np.interp(allowed, densities, ndtr(z) / ndtr(-z)))


def _odds(likelihood: Likelihood, boundary: Boundary, start: np.ndarray) -> np.ndarray | None:
    """Return independent replicates of the limit's odds, or None with no test. `start` is in the slice."""
    if not (best := _best_member(likelihood, boundary, start)):
        return None
    seen = likelihood.observations
    size = int(min(seen.size, _EXACT_ROWS * seen.size / max(seen.weights @ ~seen.censored, 1), _MOST_ROWS))
    rows = seen.random_subset(size, np.random.default_rng(1))
    scores = _simulated_scores(likelihood.model, rows, boundary, *best)
    if not len(scores) or not 0 < scores.std() < np.inf:
        return None
    # With more rows, a score grows as their square root, and its departure from normality shrinks as fast.
    share = np.sqrt(size / seen.size)
    normal = scores.std() * ndtri((np.argsort(np.argsort(scores)) + 0.5) / len(scores))
    below = share * scores + (1 - share) * normal < share * (boundary.direction @ best[0] - boundary.place)
    found = np.array(
        [each.sum() / (len(each) + 1 / REPLICATES) for each in np.array_split(below, REPLICATES)]
    )
    odds = np.maximum(found - boundary.tail, 0) / (1 - found)
    # One width of the slice holds about the mass of the tail beyond it.
    density = boundary.tail / (scores.std() / share * _STIFFNESS / boundary.width)
    return odds / max(odds.mean() / max(_most_odds(found.mean(), density), boundary.height), 1)


def limits(
    likelihood: Likelihood,
    standardisation: Standardisation,
    interior: Sampler,
    heights: Function,
    remote: Function,
    given: Callable[[int], Function],
) -> list[Limit]:
    """Return each limit of the model that the data come near, with a sampler for its members.

    They follow the log-density that is `given` the coordinate which leads there. The whole model's prior
    would favour some of them, by how fast that coordinate moves them.
    """
    at, (y, weights) = standardisation.at, interior.pilot
    if likelihood.distinct.rows <= len(y):
        return []
    if not standardisation.ridge and not level_directions(at(y), weights, heights(y), _PLAINLY_LEVEL):
        return []
    wide = replace(interior, proposal=interior.proposal.widened(0.6))
    y, weights, _ = wide.draws(_PILOT, np.random.default_rng(0), _PILOT, False)

    def sliced(log_density: Function, boundary: Boundary, y: np.ndarray) -> np.ndarray:
        return np.fmax(log_density(y) + boundary.log_slice(at(y)), -np.inf)  # not NaN, on overflow

    def nearest(boundary: Boundary) -> np.ndarray:
        return points[:, np.argmax(np.where(weights > 0, fitness + 9 * boundary.log_slice(points), -np.inf))]

    found, fitness, points = [], heights(y), at(y)
    for each in boundaries(
        likelihood, standardisation.limits, points, weights, fitness, bool(standardisation.ridge)
    ):
        # Near a limit, a coordinate that stays finite can slow as well.
        if (path := _path(likelihood, each, nearest(each))) is None:
            continue
        # Where members so near the limit are too extreme to be fitted, those further in give the same mass.
        if (odds := _odds(likelihood, each, nearest(each))) is None:
            inner = thin_slice(each.direction, each.direction @ points, weights, _FURTHER_IN)
            odds = _odds(likelihood, inner._replace(height=each.height), nearest(inner))
        odds = np.full(REPLICATES, each.height) if odds is None else odds
        if odds.mean() < _LEAST_MASS:
            continue
        proposal, own = standard_proposal(len(y)), softmax(np.log(weights) + each.log_slice(points))
        for _ in range(4):
            proposal = proposal.refitted(y, own)
        within = partial(sliced, given(int(np.abs(each.direction).argmax())), each)
        sampler = adapt(within, interior.emphasis, proposal, remote)
        sampler = sampler or Sampler(within, interior.emphasis, proposal, _UNADAPTED, (y, own))
        found.append(Limit(each, sampler, odds, path))
    return found
