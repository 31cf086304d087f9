"""The path with ÿ + Γ(ẏ, ẏ) = 0 between two points, by Chebyshev collocation and Newton's method.

The far end is moved out from the near one in steps, each solution starting the next. A path is returned only
when the equation also holds between the collocation points, measured in the metric.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

# From m × n points to the metric and the Christoffel symbols [c, a, b], with the points along the last axis.
Field = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_FIRST_DEGREE, _LAST_DEGREE = 12, 384
_ON_THE_WAY, _AT_THE_END = 1e-2, 2e-6  # the acceleration left, relative to the speed and its square
_NEWTON_STEPS, _SMALLEST_STRIDE, _MOST_STRIDES = 12, 1e-9, 120
_DIFFERENCE = 1e-4  # in the metric's own units: large beside the noise of quadrature


@lru_cache(maxsize=16)
def _grid(degree: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return times in [0, 1], and the matrices that take values there to a series and to derivatives."""
    nodes = chebyshev.chebpts2(degree + 1)
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, degree))
    return (
        (nodes + 1) / 2,
        to_series,
        2 * chebyshev.chebvander(nodes, degree - 1) @ chebyshev.chebder(to_series),
    )


def _times(degree: int) -> np.ndarray:
    return _grid(degree)[0]


@dataclass(frozen=True)
class Path:
    """Values at Chebyshev's points, m × (degree + 1), measured from `start`."""

    start: np.ndarray
    offsets: np.ndarray

    @property
    def degree(self) -> int:
        return self.offsets.shape[1] - 1

    def at(self, t: np.ndarray, derivative: int = 0) -> np.ndarray:
        series = chebyshev.chebder(_grid(self.degree)[1] @ self.offsets.T, derivative, scl=2)
        found = chebyshev.chebval(2 * t - 1, series)
        if derivative:
            return found
        return self.start[:, None] + np.select([t == 0, t == 1], [0, self.offsets[:, -1:]], found)

    def refined(self) -> "Path":
        return Path(self.start, Path(0 * self.start, self.offsets).at(_times(2 * self.degree)))


def _norms(metric: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("abn,an,bn->n", metric, vectors, vectors))


def _bend(symbols: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    return np.einsum("cabn,an,bn->cn", symbols, velocity, velocity)


def measured(field: Field, path: Path) -> tuple[float, float]:
    """Return the path's length, and the largest acceleration between its points, relative to its speed."""
    nodes, weights = np.polynomial.legendre.leggauss(path.degree + 3)
    place, velocity, acceleration = (path.at((nodes + 1) / 2, order) for order in range(3))
    metric, symbols = field(place)
    speed = _norms(metric, velocity)
    left = _norms(metric, acceleration + _bend(symbols, velocity)) / (speed + speed**2)
    return float(weights @ speed / 2), float(left.max())


def _linearised(field: Field, path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the residual at the inner points, its Jacobian, and the metric there."""
    slope, inner, m = _grid(path.degree)[2], slice(1, -1), len(path.start)
    place, velocity = path.start[:, None] + path.offsets[:, inner], path.offsets @ slope.T
    metric, symbols = field(place)
    bend, count = _bend(symbols, velocity[:, inner]), place.shape[1]
    steps = _DIFFERENCE / np.sqrt(np.diagonal(metric).T)
    moved = field(np.hstack([place + np.eye(m)[:, [d]] * steps[d] for d in range(m)]))[1]
    changes = (_bend(moved, np.tile(velocity[:, inner], m)).reshape(m, m, count) - bend[:, None]) / steps
    jacobian = (
        np.einsum("cd,nk->cndk", np.eye(m), (slope @ slope)[inner, inner])
        + np.einsum(
            "cdn,nk->cndk", 2 * np.einsum("cdbn,bn->cdn", symbols, velocity[:, inner]), slope[inner, inner]
        )
        + np.einsum("cdn,nk->cndk", changes, np.eye(count))
    )
    return (velocity @ slope.T)[:, inner] + bend, jacobian.reshape(m * count, -1), metric


def _newton(field: Field, path: Path, tolerance: float) -> Path | None:
    last = np.inf
    for _ in range(_NEWTON_STEPS):
        residual, jacobian, metric = _linearised(field, path)
        if not (np.isfinite(jacobian).all() and np.isfinite(residual).all()):
            return None
        step = np.linalg.solve(jacobian, -residual.ravel()).reshape(residual.shape)
        size, reach = _norms(metric, step).max(), _norms(metric, path.offsets[:, 1:-1]).max()
        if not size < min(last, 2 + reach / 2):
            return None
        path, last = Path(path.start, path.offsets + np.pad(step, ((0, 0), (1, 1)))), size
        if size < tolerance * min(reach, 1):
            return path
    return None


def _solved(field: Field, guess: Path, tolerance: float) -> Path | None:
    path = _newton(field, guess, tolerance)
    while path and not measured(field, path)[1] < tolerance:
        path = _newton(field, path.refined(), tolerance) if path.degree < _LAST_DEGREE else None
    return path


def geodesic(field: Field, start: np.ndarray, end: np.ndarray) -> Path | None:
    """Return a verified geodesic, or None. The caller silences NumPy's warnings."""
    path, reached, stride = Path(start, np.zeros((len(start), _FIRST_DEGREE + 1))), 0.0, 1.0
    for _ in range(_MOST_STRIDES):
        target = min(reached + stride, 1)
        # The path so far is stretched along the chord, in proportion to its own progress there.
        chord = end - start
        along = chord @ path.offsets / (chord @ chord * reached) if reached else _times(path.degree)
        guess = Path(start, path.offsets + np.outer(chord * (target - reached), along))
        if found := _solved(field, guess, _ON_THE_WAY):
            path, reached, stride = found, target, 2 * stride
            if reached == 1:
                return _solved(field, path, _AT_THE_END)
        elif (stride := (target - reached) / 3) < _SMALLEST_STRIDE + 1e-3 * min(reached, 1 - reached):
            break
    return None


def is_shortest_nearby(field: Field, path: Path) -> bool:
    """Tell whether a Levi-Civita geodesic has no conjugate point: Jacobi's operator is then definite."""
    return len(path.start) == 1 or bool(np.linalg.eigvals(_linearised(field, path)[1]).real.max() < 0)
