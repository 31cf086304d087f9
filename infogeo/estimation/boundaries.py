"""The limits of a model that the data come near, such as the normal law among Student's.

Such a limit is only a few standard errors from the data. A posterior that merely stops there spreads over the
other members the mass that would lie beyond, and its probabilities are wrong by a factor of up to a hundred.
So a thin slice of members stands for the limit, and `limit_mass` says how much it weighs.
"""

from typing import NamedTuple

import numpy as np

from infogeo.estimation.importance import quantile_places
from infogeo.estimation.shifts import shifts
from infogeo.likelihood.build import Likelihood
from infogeo.model.structure import hard_boundaries

# The tail probabilities at which members are taken: twelve far out, and then twelve further in.
_TAILS = np.geomspace([0.001, 0.04], [0.0025, 0.1], 12).T.ravel()
_LEVEL = 1.9  # the fall in log-likelihood from a tail's 5-25% to its last 2%, which is 2.4 with no limit
_SLOWING = 1.5  # the fall in log(distance per unit of a coordinate) along a tail: 4 at a limit, else about 0
_SHORT = 0.2  # standard errors along a tail, which is 1.5 with no limit; overflow may end it before it slows
_SLICE = 0.015  # the members that have this much of the posterior beyond them stand for the limit
_ROWS = 2000


class Boundary(NamedTuple):
    """A limit toward which one coordinate grows or falls, and the slice of members that stand for it."""

    direction: np.ndarray
    place: float  # of the slice, along the direction
    width: float
    bend: float  # the growth of the width per unit of the coordinate, where its tail falls as a power
    tail: float  # the posterior's own mass beyond the place

    def log_slice(self, points: np.ndarray) -> np.ndarray:
        steps = self.bend * (self.direction @ points - self.place) / self.width
        return -((np.log1p(np.maximum(steps, -1)) / self.bend) ** 2) / 2


def level_directions(points: np.ndarray, weights: np.ndarray, heights: np.ndarray) -> list[np.ndarray]:
    """Return the directions in which the log-likelihoods of weighted draws, their `heights`, level off."""
    order = np.argsort(points, axis=1)
    order = np.vstack([order[:, ::-1], order])
    own, weighted = weights[order], (weights * np.where(weights > 0, heights, 0))[order]
    tails = np.cumsum(own, axis=1) - own
    far, near = (
        np.vecdot(weighted, chosen) / np.vecdot(own, chosen)
        for chosen in (tails < 0.02, (tails > 0.05) & (tails < 0.25))
    )
    return list(np.vstack([np.eye(len(points)), -np.eye(len(points))])[near - far < _LEVEL])


def _approach(
    likelihood: Likelihood, centre: np.ndarray, direction: np.ndarray, members: np.ndarray
) -> tuple[float, float]:
    """Return how a coordinate slows from the inner half of these members to the outer, and its way there."""
    seen = likelihood.distinct.thinned(_ROWS)
    scores = likelihood.row_evaluator(seen, centre, np.eye(len(centre)))(members)[1]
    scores = np.nan_to_num(scores, posinf=0, neginf=0) * np.sqrt(seen.weights)[:, None]
    # A coordinate's information, with the others free, is what their scores leave unexplained of its own.
    lengths = np.linalg.qr(scores[..., np.argsort(np.abs(direction))]).R[:, -1, -1]
    outer, inner = np.log(np.median(np.abs(lengths).reshape(2, -1), axis=1))
    way = np.ptp((direction @ members).reshape(2, -1).mean(axis=1)) * np.exp((outer + inner) / 2)
    return inner - outer, way * np.sqrt(likelihood.size / seen.weights.sum())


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
    likelihood: Likelihood, centre: np.ndarray, points: np.ndarray, weights: np.ndarray, heights: np.ndarray
) -> list[Boundary]:
    """Return the limits that draws of the posterior come near."""
    found: list[tuple[Boundary, np.ndarray]] = []
    directions, shifting = level_directions(points, weights, heights), shifts(likelihood, centre).exact
    approaches = {
        place: _approach(
            likelihood, centre, each, points[:, quantile_places(-each @ points, weights, _TAILS)]
        )
        for place, each in enumerate(directions)
    }
    # A slice in a location or a scale would select on that as well, so a shape leads if it can.
    for place in sorted(
        approaches, key=lambda place: (shifting @ directions[place] != 0, -approaches[place][0])
    ):
        direction, (slowing, way) = directions[place], approaches[place]
        along = direction @ points
        outer = along > along[quantile_places(-along, weights, np.array(0.2))]
        # Several coordinates can lead to one limit, as a shape and a scale that grow together do.
        new = all(weights @ (outer & other) < 0.5 * (weights @ outer) for _, other in found)
        # A way is also short against an end of the support, and where most members are near another limit.
        short = way < _SHORT and not found and not hard_boundaries(likelihood.base)
        if new and (short or slowing > _SLOWING) and not (found and shifting @ direction):
            found.append((thin_slice(direction, along, weights), outer))
    return [each for each, _ in found]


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
    return int(np.sign(first)) if second / first > 0.7 and abs(first + second) > high[1] - low[1] else 0
