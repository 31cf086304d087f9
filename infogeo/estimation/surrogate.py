"""A polynomial that stands in for a costly smooth function, where a check shows that it can.

At large N a log-likelihood is nearly quadratic across its posterior. A log-prior is nearly linear there, and
for location and scale it is exactly so.
"""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from math import comb

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]  # of whitened points as columns

_MOST_TERMS = 150
_TOLERANCE = 0.01  # on the root mean square error, times √m: weights that far off move no quantile visibly
_EXACT = 1e-5  # a linear function that fits as well as this holds beyond the points that it was fitted to


def _bases(m: int) -> Iterator[list[tuple[int, ...]]]:
    """Yield ever longer lists of monomials, each as the coordinates that it multiplies."""
    found: list[tuple[int, ...]] = [(), *[(a,) for a in range(m)]]
    yield found
    if comb(m + 2, 2) > _MOST_TERMS:
        yield found + [(a, a) for a in range(m)]
    for degree in range(2, 5):
        if comb(m + degree, degree) <= _MOST_TERMS:
            found = found + list(combinations_with_replacement(range(m), degree))
            yield found


def _monomials(basis: list[tuple[int, ...]], z: np.ndarray) -> np.ndarray:
    values = {(): np.ones(z.shape[1])}
    for index in basis[1:]:
        values[index] = values[index[:-1]] * z[index[-1]]  # type: ignore[index]
    return np.array(list(values.values()))


def surrogate(function: Function, m: int, possible: Function | None = None) -> Function:
    """Return the function, or one that is a polynomial within the ball that holds a standard normal's mass.

    It is fitted only where `possible` is finite, and may be asked only there.
    """
    rng, radius = np.random.default_rng(0), np.sqrt(m) + 4
    points, values = np.empty((m, 0)), np.empty(0)
    for basis in _bases(m):
        if (more := 2 * len(basis) + 16 - len(values)) > 0:
            new = rng.standard_normal((m, more))
            new *= radius * np.sqrt(rng.uniform(0.05, 1, more)) / np.linalg.norm(new, axis=0)
            new = new[:, np.isfinite(possible(new))] if possible else new
            points, values = np.hstack([points, new]), np.r_[values, function(new)]
        if not np.isfinite(values).all() or len(values) < 1.3 * len(basis) + 6:
            break
        table = _monomials(basis, points / radius).T
        coefficients = np.linalg.lstsq(table, values)[0]
        error = np.sqrt(((table @ coefficients - values) ** 2).sum() / (len(values) - len(basis)))
        if error < _TOLERANCE * np.sqrt(m):
            return _within(
                function,
                basis,
                coefficients,
                radius,
                error < _EXACT and len(basis) == m + 1 and np.abs(coefficients[1:]).max() > 1e4 * error,
            )
    return function


def _within(
    function: Function,
    basis: list[tuple[int, ...]],
    coefficients: np.ndarray,
    radius: float,
    everywhere: bool,
) -> Function:
    def evaluate(z: np.ndarray) -> np.ndarray:
        found = coefficients @ _monomials(basis, z / radius)
        if not everywhere and (outside := np.vecdot(z.T, z.T) > radius**2).any():
            found[outside] = function(z[:, outside])
        return found

    return evaluate
