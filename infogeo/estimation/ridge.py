"""A shear that straightens a posterior's thin, curved ridge.

The data fix the probability below their middle value far better than any one parameter. Toward a limit of the
model, as the generalised gamma's lognormal, a location must then follow the other coordinates along an
exponential curve, which no mixture of Student laws can. So it is measured from where it keeps that
probability.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained

_THIN = 2.0  # along a ridge, some bounded parameter's error is so many times that with the others known
_CHECKED, _REACH = 256, 30  # points, out to so many standard errors
_PLAUSIBLE = 8  # below the centre's log-likelihood
_GAIN = 1.15  # the curve has so many times as many plausible points as the plane, at least
_TOLERANCE = 0.01  # of a root, in the coordinate's spread about the curve


@dataclass(frozen=True)
class Ridge:
    """The curve on which `excess` is 0, and the plane that touches it: `normal`·(φ - `centre`) = 0."""

    coordinate: int
    excess: Callable[[np.ndarray], np.ndarray]
    centre: np.ndarray
    normal: np.ndarray  # 1 in the coordinate
    width: float
    _last: list[np.ndarray] = field(default_factory=list)  # a sampler asks for the same points several times

    def onto_plane(self, points: np.ndarray) -> np.ndarray:
        return points - np.outer(
            np.eye(len(points))[self.coordinate], self.normal @ (points - self.centre[:, None])
        )

    def moves(self, points: np.ndarray) -> np.ndarray:
        """Return the coordinate's way from the plane to the curve, or 0 where that does not pass."""
        from scipy.optimize.elementwise import bracket_root, find_root

        if self._last and np.array_equal(self._last[0], points):
            return self._last[1]
        unit, feet = np.eye(len(points))[:, [self.coordinate]] * self.width, self.onto_plane(points)

        def excess(steps: np.ndarray, places: np.ndarray) -> np.ndarray:
            found = self.excess(feet[:, places.ravel()] + unit * steps.ravel())
            return np.arcsinh(found.clip(-1e4, 1e4)).reshape(steps.shape)

        places = (np.arange(points.shape[1]),)
        bracket = bracket_root(excess, -2.0, 2.0, factor=4, args=places, maxiter=8).bracket
        roots = find_root(excess, bracket, args=places, tolerances={"xatol": _TOLERANCE})
        self._last[:] = points, np.where(roots.success, roots.x * self.width, 0)
        return self._last[1]


def _two_sides(five: Observations, closed: bool) -> Observations:
    """Return all below the middle row and all above it, or the quartiles if those take quadrature."""
    rows = five.take([2, 2])
    if not closed:
        return replace(rows, columns={**rows.columns, next(iter(rows.columns)): five.values[[1, 3]]})
    (low, high), x = rows.window[:, 0], rows.values[0]
    return replace(rows, limits=np.array([[low, x], [x, high]]))


def _location(likelihood: Likelihood, rows: Observations, centre: np.ndarray) -> int | None:
    """Return a coordinate that shifts the variable, or else one that shifts its logarithm."""
    name, x = next(iter(rows.columns)), rows.values
    step, units = np.ptp(x) / 8, np.vstack([np.eye(len(centre)), -np.eye(len(centre))]).T
    before = likelihood.row_evaluator(rows, centre)(centre[:, None])[0]
    for moved, shift, stretch in ((x + step, step, 0), (x * np.exp(0.1), 0.1, 0.1)):
        evaluate = likelihood.row_evaluator(replace(rows, columns={**rows.columns, name: moved}), centre)
        change = evaluate(centre[:, None] + shift * units)[0] + stretch - before
        if len(found := np.flatnonzero(np.abs(change).max(axis=1) < 1e-7)):
            return int(found[0]) % len(centre)
    return None


def curved_ridge(
    objective: Objective, likelihood: Likelihood, centre: np.ndarray, basis: np.ndarray
) -> Ridge | None:
    """Return the ridge through the centre, if the likelihood follows it further than a straight one."""
    model, m = likelihood.model, len(centre)
    if len(model.variables) > 1 or model.discrete or m < 3:
        return None
    widths = 1 / np.linalg.norm(np.linalg.inv(basis), axis=0)  # of each coordinate, with the others known
    bounded = np.isfinite(unconstrained(model).longest_steps)
    if not np.any((np.linalg.norm(basis, axis=1) > _THIN * widths)[bounded]):
        return None
    seen = likelihood.distinct.take(~likelihood.distinct.censored)
    if seen.rows < 5:
        return None
    five = replace(seen.take(seen.spread(5, np.argsort(seen.values))), counts=None)
    if (coordinate := _location(likelihood, replace(five, truncation=None), centre)) is None:
        return None
    rows = _two_sides(five, likelihood.closed)
    at_centre = likelihood.row_evaluator(rows, centre, np.eye(m))(centre[:, None])
    (odds,), (slopes,) = (np.diff(each[0], axis=0) for each in at_centre)
    evaluate = likelihood.row_evaluator(rows, centre)

    def excess(points: np.ndarray) -> np.ndarray:
        return np.diff(evaluate(points)[0])[:, 0] - odds

    ridge = Ridge(coordinate, excess, centre, slopes / slopes[coordinate], widths[coordinate])
    steps = np.random.default_rng(0).standard_normal((m, _CHECKED)) * np.geomspace(1, _REACH, _CHECKED)
    plane = ridge.onto_plane(centre[:, None] + basis @ steps)
    curve = plane + np.outer(np.eye(m)[coordinate], ridge.moves(plane))
    heights = objective.evaluate(np.column_stack([centre, plane, curve]), derivatives=False).value
    on_plane, on_curve = (heights[1:] > heights[0] - _PLAUSIBLE).reshape(2, -1).sum(axis=1)
    return ridge if on_curve > _GAIN * on_plane else None
