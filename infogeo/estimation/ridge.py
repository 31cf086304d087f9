"""A change of one coordinate that straightens a posterior's thin, curved ridge.

The data fix the probability below their middle value far better than any one parameter. So a rate inside a
power, or a location on the way to a limit of the model, must follow the other coordinates along an
exponential curve, which no mixture of Student laws can. It is measured instead from where it keeps that
probability, in units of the ridge's width there.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from infogeo.estimation.shifts import shifts, typical_rows
from infogeo.estimation.support_limits import SupportLimits, Threshold
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained

_WIDEST = 1.5  # a first standard deviation in a logarithmic coordinate, however flat the likelihood is
_THIN = 2.0  # along a ridge, some bounded parameter's error is so many times that with the others known
_CHECKED, _REACH = 256, 30  # points, out to so many standard errors
_PLAUSIBLE = 8  # below the centre's log-likelihood
_GAIN = 1.15  # the curve has so many times as many plausible points as the plane, at least
_TOLERANCE = 0.01  # of a root, in widths of the ridge


def _widths(basis: np.ndarray) -> np.ndarray:
    """Return each coordinate's standard error with the others known."""
    return 1 / np.linalg.norm(np.linalg.inv(basis), axis=0)


def narrowed(basis: np.ndarray, logarithmic: np.ndarray) -> np.ndarray:
    """Return a whitening basis under which these coordinates have moderate standard errors."""
    weak = basis[logarithmic] / _WIDEST
    values, vectors = np.linalg.eigh(np.eye(len(basis)) + weak.T @ weak)
    return basis @ (vectors / np.sqrt(np.maximum(values, 1)) @ vectors.T)


class _Balance(NamedTuple):
    """The log-odds of the values above the middle row, less those at the centre, at points as columns."""

    excess: Callable[[np.ndarray], np.ndarray]
    gradient: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Ridge:
    """The curve on which the excess is 0, with its gradient `slopes` at the centre."""

    coordinate: int
    balance: _Balance
    centre: np.ndarray
    slopes: np.ndarray
    basis: np.ndarray
    threshold: Threshold | None
    _last: list[np.ndarray] = field(default_factory=list)  # a sampler asks for the same points several times

    @cached_property
    def _width(self) -> float:
        return float(_widths(self.basis)[self.coordinate])

    def _onto_curve(self, feet: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coordinate on the curve, and the width there over the centre's. Elsewhere it stays."""
        from scipy.optimize.elementwise import bracket_root, find_root

        own, slope = self.coordinate, self.slopes[self.coordinate]
        unit = np.eye(len(feet))[:, [own]] * self._width

        def excess(steps: np.ndarray, places: np.ndarray) -> np.ndarray:
            found = self.balance.excess(feet[:, places.ravel()] + unit * steps.ravel()) / (
                slope * self._width
            )
            return np.arcsinh(found.clip(-1e5, 1e5)).reshape(steps.shape)

        places = (np.arange(feet.shape[1]),)
        bracket = bracket_root(excess, -2.0, 2.0, factor=4, args=places, maxiter=8).bracket
        roots = find_root(excess, bracket, args=places, tolerances={"fatol": _TOLERANCE}, maxiter=40)
        curve = feet + unit * np.where(roots.success, roots.x, 0)
        stretch = slope / self.balance.gradient(curve)[own]
        return curve[own], np.where(roots.success & (stretch > 0) & (stretch < np.inf), stretch, 1)

    def offsets(self, points: np.ndarray) -> np.ndarray:
        """Return the coordinate's distance from the plane that touches the curve at the centre."""
        return self.slopes @ (points - self.centre[:, None]) / self.slopes[self.coordinate]

    def bent(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the points that lie to the curve as these do to the plane, and the map's log-determinant."""
        if not self._last or not np.array_equal(self._last[0], points):
            offsets, moved, log_slope = self.offsets(points), points.copy(), np.zeros(1)
            moved[self.coordinate] -= offsets
            if self.threshold:
                moved[self.threshold.coordinate], log_slope = self.threshold.logarithmic(points)
            curve, stretch = self._onto_curve(moved)
            moved[self.coordinate] = curve + offsets * stretch
            self._last[:] = points, moved, log_slope + np.log(stretch)
        return self._last[1], self._last[2]


def _two_sides(five: Observations, closed: bool) -> Observations:
    """Return all below the middle value and all above it, or the quartiles if those take quadrature."""
    if not closed:
        return five.take([1, 3])
    rows = five.take([2, 2])
    (low, high), x = rows.window[:, 0], rows.values[0]
    return replace(rows, limits=np.array([[low, x], [x, high]]))


def _balance(likelihood: Likelihood, rows: Observations, centre: np.ndarray) -> _Balance:
    plain = likelihood.row_evaluator(rows, centre)
    with_gradient = likelihood.row_evaluator(rows, centre, np.eye(len(centre)))
    odds = np.diff(plain(centre[:, None])[0]).item()
    return _Balance(
        lambda points: np.diff(plain(points)[0])[:, 0] - odds,
        lambda points: np.diff(with_gradient(points)[1], axis=1)[:, 0].T,
    )


def curved_ridge(
    objective: Objective,
    likelihood: Likelihood,
    centre: np.ndarray,
    basis: np.ndarray,
    limits: SupportLimits | None,
) -> Ridge | None:
    """Return the ridge that the likelihood follows furthest, if that is further than a straight one."""
    model, m = likelihood.model, len(centre)
    bounded = np.isfinite(unconstrained(model).longest_steps)
    if not np.any((np.linalg.norm(basis, axis=1) > _THIN * _widths(basis))[bounded]):
        return None
    top = objective.evaluate(centre[:, None], derivatives=False).value

    def plausible(points: np.ndarray) -> int:
        return int(np.sum(objective.evaluate(points, derivatives=False).value > top - _PLAUSIBLE))

    # With two coordinates, a ridge that is straight for three standard errors needs no more.
    axis = basis @ np.linalg.svd(basis).Vh[0]
    if m == 2 and plausible(centre[:, None] + np.outer(axis, [-3, 3])) == 2:
        return None
    # The end of a moving support is a candidate of its own. Beside another, it is measured logarithmically.
    five, threshold = typical_rows(likelihood.distinct), limits and limits.threshold(centre)
    shifting = shifts(likelihood, centre).nearest
    ends = [own for own in shifting if limits and own == limits.coordinate]
    others = [own for own in shifting if own not in ends and (threshold or not limits)][:1]
    if not ends + others:
        return None
    bounded[others] = False  # a rate's logarithm may well have a standard error of 100
    basis, balance = (
        narrowed(basis, bounded),
        _balance(likelihood, _two_sides(five, likelihood.closed), centre),
    )
    slopes = balance.gradient(centre[:, None])[:, 0]
    steps = np.random.default_rng(0).standard_normal((m, _CHECKED)) * np.geomspace(1, _REACH, _CHECKED)
    across = slopes @ basis / np.linalg.norm(slopes @ basis)
    plane = centre[:, None] + basis @ (steps - np.outer(across, across @ steps))
    ridges = [
        Ridge(own, balance, centre, slopes, basis, None if own in ends else threshold)
        for own in others + ends
    ]
    counts = [plausible(each.bent(plane)[0]) for each in ridges]
    return ridges[np.argmax(counts)] if max(counts) > _GAIN * plausible(plane) else None
