"""The limits of a model that the data come near, such as the normal law among Student's.

Such a limit is only a few standard errors from the data. A posterior that merely stops there spreads over the
other members the mass that would lie beyond, and its probabilities are wrong by a factor of up to a hundred.
So a thin slice of members stands for the limit, and `limit_mass` says how much it weighs.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from infogeo.estimation.importance import quantile_places
from infogeo.estimation.prior import fiducial_rows, scaled_rows
from infogeo.estimation.shifts import shifts
from infogeo.estimation.support_limits import SupportLimits
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.structure import hard_boundaries

_TAILS = np.geomspace(0.001, 0.1, 24)  # the tail probabilities at which members are taken
_PLAIN_WAY = 1.8  # standard errors between those ends, with no limit
_LEVEL = 1.9  # the fall in log-likelihood from a tail's 5-25% to its last 2%, which is 2.4 with no limit
_SLOWING = 1.0  # the fall in log(distance per unit of a coordinate) along a tail: 4 at a limit, else about 0
_SOME_SLOWING = 0.4  # a lesser one, which shows a limit if the likelihood stays level on the whole path to it
_NEARLY_LEVEL, _PLAIN_SLOWING = 2.6, 2.0  # a greater fall, which shows a limit with this greater slowing
_SHORT = 0.15  # a way that shows a limit, where overflow ends the tail before it slows
_SLICE = 0.015  # the members that have this much of the posterior beyond them stand for the limit
_ROWS = 2000
PATH_MEMBERS = 3  # that are fitted on the way to a limit
STEADY_STEPS = 0.7  # the least ratio of a quantity's successive steps on its way to infinity


class Boundary(NamedTuple):
    """A limit toward which one coordinate grows or falls, and the slice of members that stand for it."""

    direction: np.ndarray
    place: float  # of the slice, along the direction
    width: float
    bend: float  # the growth of the width per unit of the coordinate, where its tail falls as a power
    tail: float  # the posterior's own mass beyond the place
    height: float = 0.0  # the posterior's density per standard error, at a continuous shape's limit
    density: float = np.inf  # the same over all of its tail, of any limit, with nothing taken off

    def log_slice(self, points: np.ndarray) -> np.ndarray:
        steps = self.bend * (self.direction @ points - self.place) / self.width
        return -((np.log1p(np.maximum(steps, -1)) / self.bend) ** 2) / 2


def level_directions(
    points: np.ndarray, weights: np.ndarray, heights: np.ndarray, most: float = _LEVEL
) -> list[np.ndarray]:
    """Return the directions in which the log-likelihoods of weighted draws, their `heights`, level off.

    Either their means or their highest values may show it, since one heavy draw can spoil a mean.
    """
    order = np.argsort(points, axis=1)
    order = np.vstack([order[:, ::-1], order])
    own, sorted_heights = weights[order], np.where(weights > 0, heights, 0)[order]
    tails = np.cumsum(own, axis=1) - own
    far, near = (
        np.array(
            [
                np.vecdot(own * sorted_heights, chosen) / np.vecdot(own, chosen),
                sorted_heights.max(axis=1, where=chosen & (own > 0), initial=-np.inf),
            ]
        )
        for chosen in (tails < 0.02, (tails > 0.05) & (tails < 0.25))
    )
    return list(np.vstack([np.eye(len(points)), -np.eye(len(points))])[(near - far < most).any(axis=0)])


def _moves(likelihood: Likelihood, centre: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return how members change with each coordinate, by row and about in standard errors.

    A distribution function converges even where the scores do not, as toward the half-normal law. The k-th
    shape that it can change in has a standard error of about 1/(kπ√N), but only for exact, continuous rows.
    """
    seen, basis = likelihood.distinct.thinned(_ROWS), np.eye(len(centre))
    if likelihood.model.discrete or likelihood.base.atoms or not seen.complete:
        scores, weights = likelihood.row_evaluator(seen, centre, basis), seen.weights / seen.weights.mean()
        log_weights = np.log(weights * likelihood.size / seen.rows)
        return partial(scaled_rows, lambda members: (log_weights, scores(members)[1]))
    rows = fiducial_rows(likelihood, centre, basis)[0]
    return lambda members: scaled_rows(rows, members) * np.pi * len(likelihood.base.parameters)


def _approach(moves: np.ndarray, direction: np.ndarray, along: np.ndarray) -> tuple[float, float]:
    """Return how a coordinate slows from the innermost members to the outermost, and the way between them."""
    # With the others free, a coordinate does what their moves leave unexplained of its own.
    lengths = np.abs(np.linalg.qr(moves[..., np.argsort(np.abs(direction))]).R[:, -1, -1])
    outer, *_, inner = np.log(np.median(lengths.reshape(4, -1), axis=1))
    return inner - outer, np.sqrt(lengths[1:] * lengths[:-1]) @ -np.diff(along)


def thin_slice(
    direction: np.ndarray, along: np.ndarray, weights: np.ndarray, tail: float = _SLICE
) -> Boundary:
    body, edge, inner, outer, last = along[
        quantile_places(-along, weights, np.minimum(tail * 4.0 ** np.arange(2, -3, -1), 0.8))
    ]
    # In the logarithm of the distance from a suitable origin, the middle three are two widths apart.
    bend = np.log(np.clip((outer - inner) / (inner - edge), 1.01, 100)) / 2
    width = max((outer - inner) * bend / np.expm1(2 * bend), (edge - body) / 2)
    # Where overflow ends the tail, a slice against that end would select on the other coordinates.
    if stopped := last - inner < width:
        width /= 3
    place = last - 3 * width if stopped else inner
    return Boundary(direction, place, width, bend, weights @ (along > place) / weights.sum())


def boundaries(
    likelihood: Likelihood,
    ends: SupportLimits | None,
    points: np.ndarray,
    weights: np.ndarray,
    heights: np.ndarray,
    curved: bool,
    path_to: Callable[[Boundary], np.ndarray | None],
) -> list[tuple[Boundary, np.ndarray]]:
    """Return the limits that draws of the posterior come near, each with the path to it.

    A `curved` posterior is searched further.
    """
    level = level_directions(points, weights, heights)
    if not (directions := level_directions(points, weights, heights, _NEARLY_LEVEL) if curved else level):
        return []
    found: list[tuple[Boundary, np.ndarray]] = []
    outers: list[np.ndarray] = []
    centre, approaches = points[:, quantile_places(heights, weights, 0.6)], []
    moves, shifting = _moves(likelihood, centre), shifts(likelihood, centre).exact
    can_overflow = (
        unconstrained(likelihood.model).logarithmic & ~shifting & (not hard_boundaries(likelihood.base))
    )
    if ends:
        can_overflow[ends.coordinate] = False
    for direction in directions:
        members = points[:, quantile_places(-direction @ points, weights, _TAILS)]
        slowing, way = _approach(moves(members), direction, direction @ members)
        if slowing > _PLAIN_SLOWING or any(direction @ each > 0 for each in level):
            approaches.append((direction, slowing, way))
    # A slice in a location or a scale would select on that as well, so a shape leads if it can. The limit
    # with most members near it, whose way is short, comes before any other.
    approaches.sort(key=lambda each: (shifting @ each[0] != 0, each[2] >= _SHORT, -each[1]))
    for direction, slowing, way in approaches:
        along = direction @ points
        outer = along > along[quantile_places(-along, weights, np.array(0.2))]
        # Several coordinates can lead to one limit, as a shape and a scale that grow together do.
        new = all(weights @ (outer & other) < 0.5 * (weights @ outer) for other in outers)
        # A way is also short against an end of the support, and where most members are near another limit.
        short = way < _SHORT and not found and can_overflow @ direction != 0
        if not new or not (short or slowing > _SOME_SLOWING) or (found and shifting @ direction):
            continue
        # Near a limit, a coordinate that stays finite can slow as well.
        if (path := path_to(boundary := thin_slice(direction, along, weights))) is None:
            continue
        # The slowing is measured on a few draws, so the path settles a doubtful one.
        if (plain := slowing > _SLOWING or path.shape[1] == PATH_MEMBERS) or short:
            height = np.ptp(_TAILS) * max(1 / way - 1 / _PLAIN_WAY, 0)
            height *= plain and not (shifting @ direction or likelihood.model.discrete)
            found.append((boundary._replace(height=height, density=np.ptp(_TAILS) / way), path))
            outers.append(outer)
    return found


def divergence(along: np.ndarray, weights: np.ndarray, values: np.ndarray) -> int:
    """Return 1 or -1 if values in a slice go to plus or minus infinity toward its limit, and otherwise 0."""
    thirds = np.searchsorted(along[quantile_places(-along, weights, np.array([2, 1]) / 3)], along)
    high, middle, low = np.transpose(
        [
            values[own][quantile_places(-values[own], weights[own], np.array([0.25, 0.5, 0.75]))]
            for own in (thirds == np.arange(3)[:, None])
        ]
    )
    # On the way to a finite value, the second step is two fifths of the first.
    first, second = np.diff(middle)
    return (
        int(np.sign(first)) if second / first > STEADY_STEPS and abs(first + second) > high[1] - low[1] else 0
    )
