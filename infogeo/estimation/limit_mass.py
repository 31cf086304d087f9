"""The mass that a confidence distribution has at a limit of the model (Schweder and Hjort).

It is the one-sided p-value of the score test of the limit: the chance that a sample from the best member
there presses less hard against the limit than the data do. The score is very skewed, so its law is simulated.
Where that test fails, the prior has an atom there, of its own mass over a standard error. Where it is not
regular, it gives no more than that atom, or than the posterior's density at the limit bears out.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from infogeo.errors import PrecisionError
from infogeo.estimation.boundaries import PATH_MEMBERS, Boundary
from infogeo.estimation.continuation import local_maxima, whitened
from infogeo.estimation.importance import REPLICATES
from infogeo.estimation.newton import Iterates, Options, Status
from infogeo.estimation.profile import Differenced, Restriction
from infogeo.estimation.recording import recorder
from infogeo.estimation.simulation import simulator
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
_MOST_IN_SLICE = 3  # the density against its whole tail's: more is from draws that overflow has stopped
_STEP, _MOST_FALL = 4, 4.0  # widths of a slice, and the fall in log-likelihood over two such steps
_STEADY, _LEAST_STEADY_FALL = 0.9, 0.7  # a second fall, against the first and by itself, that shows no limit
_STIFFNESS = 25  # of the penalty that holds a fit at the limit, against the slice's own


def _held(objective: Objective, boundary: Boundary) -> Objective:
    """Add a penalty, under which a maximum lies beyond the slice's place by a fixed multiple of the score."""
    direction = boundary.direction
    along = Differenced(direction.__matmul__, direction[None], direction[:, None])
    return replace(objective, penalties=(Restriction(along, boundary.place, _STIFFNESS / boundary.width**2),))


def _normal_scores(values: np.ndarray) -> np.ndarray:
    return ndtri((np.argsort(np.argsort(values)) + 0.5) / values.shape[-1])


def _studentised(scores: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Divide out how the size of a score grows with the other estimates' moves from the simulated member.

    The moves count by their normal scores, since in some forms of a model they are very skewed.
    """
    normal = _normal_scores(np.column_stack([np.zeros(len(moves)), moves]))
    moves = normal[:, 1:] - normal[:, :1]
    design = np.column_stack([np.ones(len(scores)), moves.T])
    sizes = np.log(np.abs(scores) + 0.05 * np.median(np.abs(scores)))
    return scores / np.exp(moves.T @ np.linalg.lstsq(design, sizes)[0][1:])


def _fitted(likelihood: Likelihood, boundary: Boundary, start: np.ndarray) -> tuple[Objective, Iterates]:
    objective = whitened(_held(likelihood.objective(start), boundary), start)
    options = Options(unconstrained(likelihood.model).longest_steps, iterations=40, corrections=1)
    return objective, local_maxima(
        likelihood.model, objective, start[:, None], np.zeros(1, dtype=int), options
    )


def path_to_limit(likelihood: Likelihood, boundary: Boundary, start: np.ndarray) -> np.ndarray | None:
    """Return the best members in the slice and at two steps beyond, or None if the likelihood falls away."""
    path, heights = [start], list[float]()
    for steps in range(PATH_MEMBERS):
        further = boundary._replace(place=boundary.place + steps * _STEP * boundary.width)
        points, values, statuses = _fitted(likelihood, further, path[-1])[1]
        if statuses[0] > Status.LEVELS_OFF:
            break
        path, heights = [*path, points[:, 0]], [*heights, values[0]]
    falls = -np.diff(heights)
    steady = len(falls) == 2 and falls[1] > max(_STEADY * falls[0], _LEAST_STEADY_FALL)
    return None if steady or falls.sum() > _MOST_FALL else np.transpose(path)[:, 1:]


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


def limit_odds(likelihood: Likelihood, boundary: Boundary, start: np.ndarray) -> np.ndarray | None:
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
    normal = scores.std() * _normal_scores(scores)
    below = share * scores + (1 - share) * normal < share * (boundary.direction @ best[0] - boundary.place)
    found = np.array(
        [each.sum() / (len(each) + 1 / REPLICATES) for each in np.array_split(below, REPLICATES)]
    )
    odds = np.maximum(found - boundary.tail, 0) / (1 - found)
    # One width of the slice holds about the mass of the tail beyond it.
    density = boundary.tail / (scores.std() / share * _STIFFNESS / boundary.width)
    density = min(density, _MOST_IN_SLICE * boundary.density)
    return odds / max(odds.mean() / max(_most_odds(found.mean(), density), boundary.height), 1)
