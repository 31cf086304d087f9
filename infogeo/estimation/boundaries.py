"""The posterior's mass at a limit of the model, such as the normal law among Student's.

Such a limit is only a few standard errors from the data. A posterior that merely stops there spreads over the
other members the mass that would lie beyond, and its probabilities are wrong by a factor of up to a hundred.
A confidence distribution puts that mass on the limit itself (Schweder and Hjort). It is found by taking the
distance to the limit, in standard errors, to be a normal variable that has been truncated at 0.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import exprel, ndtr, ndtri

from infogeo.likelihood.build import Likelihood

_TAILS = np.geomspace(0.001, 0.25, 72).reshape(6, -1)  # the probabilities at which members are taken
_LEVEL = 1.4  # the fall in log-likelihood from a tail's 5-25% to its last 2%, which is 2.4 with no limit
_SLOWING = 1.5  # the fall in log(distance per unit of a coordinate) along a tail: 4 at a limit, else about 0
_MASSES = ndtr(np.linspace(-2, 1, 65))  # less is negligible; one error past the limit, the law is a guess
_SLICE = 0.06  # members so many standard errors from the limit stand for it
_ROWS = 2000


class Boundary(NamedTuple):
    """A limit toward which one coordinate grows or falls, and the slice of members that stand for it."""

    mass: float
    direction: np.ndarray
    place: float  # of the slice, along the direction
    width: float

    def log_slice(self, points: np.ndarray) -> np.ndarray:
        return -(((self.direction @ points - self.place) / self.width) ** 2) / 2


def _highest(values: np.ndarray, weights: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """Return the places of the values that are exceeded with these probabilities."""
    order = np.argsort(-values)
    return order[np.searchsorted(np.cumsum(weights[order]) / weights.sum(), tails)]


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


def _distances(
    likelihood: Likelihood, centre: np.ndarray, direction: np.ndarray, members: np.ndarray
) -> np.ndarray | None:
    """Return each group of members' distance from the outermost, in standard errors, if they converge."""
    groups = len(_TAILS)
    seen = likelihood.distinct.thinned(_ROWS)
    scores = likelihood.row_evaluator(seen, centre, np.eye(len(centre)))(members)[1]
    scores = (
        np.nan_to_num(scores, posinf=0, neginf=0)
        * np.sqrt(seen.weights * likelihood.size / seen.weights.sum())[:, None]
    )
    # A coordinate's information, with the others free, is what their scores leave unexplained of its own.
    lengths = np.linalg.qr(scores[..., np.argsort(np.abs(direction))]).R[:, -1, -1]
    speeds = np.log(np.median(np.abs(lengths).reshape(groups, -1), axis=1))
    if not speeds[4] - speeds[0] > _SLOWING:
        return None
    steps = -np.diff((direction @ members).reshape(groups, -1).mean(axis=1))
    return np.r_[0, np.cumsum(steps * np.exp(speeds[:-1]) * exprel(np.diff(speeds)))]


def boundaries(
    likelihood: Likelihood, centre: np.ndarray, points: np.ndarray, weights: np.ndarray, heights: np.ndarray
) -> list[Boundary]:
    """Return the limits that have a mass of their own, from draws of the posterior without it."""
    tails, found = np.exp(np.log(_TAILS).mean(axis=1)), []
    for direction in level_directions(points, weights, heights):
        along = direction @ points
        chosen = _highest(along, weights, _TAILS)
        if (distances := _distances(likelihood, centre, direction, points[:, chosen.ravel()])) is None:
            continue
        spans = np.diff(ndtri(_MASSES + np.outer(tails[[0, -1]], 1 - _MASSES)), axis=0)[0]
        # The scores of a few rows are a rough measure, so the fall in likelihood bounds the mass too.
        most = 0.8 * np.exp(heights[chosen[0]].mean() - weights @ heights)
        mass = np.minimum(np.interp(-distances[-1], -spans, _MASSES), most)
        if mass > _MASSES[0]:
            tail = np.interp(_SLICE, distances, tails)
            inner, outer = along[_highest(along, weights, tail * np.array([1, 0.25]))]
            boundary = Boundary(float(mass), direction, inner, (outer - inner) / 1.5)
            found.append((boundary, along > along[chosen[4, 0]]))
    kept: list[tuple[Boundary, np.ndarray]] = []
    for boundary, far in sorted(found, key=lambda each: -each[0].mass):
        # Several coordinates can lead to one limit, as a shape and a scale that grow together do.
        if all(weights @ (far & other) < 0.5 * (weights @ far) for _, other in kept):
            kept.append((boundary, far))
    scale = min(1, _MASSES[-1] / sum(each.mass for each, _ in kept)) if kept else 1
    return [each._replace(mass=each.mass * scale) for each, _ in kept]


def divergence(along: np.ndarray, weights: np.ndarray, values: np.ndarray) -> int:
    """Return 1 or -1 if values in a slice go to plus or minus infinity toward its limit, and otherwise 0."""
    thirds = np.searchsorted(along[_highest(along, weights, np.array([2, 1]) / 3)], along)
    high, middle, low = np.transpose(
        [
            values[own][_highest(values[own], weights[own], np.array([0.25, 0.5, 0.75]))]
            for own in (thirds == np.arange(3)[:, None])
        ]
    )
    # On the way to a finite value, the second step is two fifths of the first.
    first, second = np.diff(middle)
    return int(np.sign(first)) if second / first > 0.7 and abs(first + second) > high[1] - low[1] else 0
