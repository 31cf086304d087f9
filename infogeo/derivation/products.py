"""Means of many products of a few random variables. Only the few are converted, or evaluated at the nodes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from infogeo.expectation.checked import Checked, Formula
from infogeo.expectation.numerical.adaptive import Quadrature
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.expectation.symbolic.exact import Exact
from infogeo.expectation.table import Table
from infogeo.model import Model
from infogeo.model.probes import Point
from infogeo.theory.jets import Indices

_BATCH = 32  # products at a time, each batch with a fresh allowance of work and one array of values


def _multiplied(values: np.ndarray, products: Sequence[Indices]) -> np.ndarray:
    """The last of the values is 1."""

    @cache
    def product(index: Indices) -> np.ndarray:
        return product(index[:-1]) * values[index[-1]] if index else values[-1]

    return np.array([product(index) for index in products])


def _batches(products: Sequence[Indices]) -> list[Sequence[Indices]]:
    return [products[first : first + _BATCH] for first in range(0, len(products), _BATCH)]


def _with_sizes(
    quadrature: Quadrature, factors: Sequence[sp.Expr], products: Sequence[Indices], what: str
) -> np.ndarray:
    """Return the products' means, above those of their absolute values."""

    def integrate(batch: Sequence[Indices]) -> np.ndarray:
        means = quadrature.mean(lambda at: (_multiplied(at([*factors, sp.S.One]), batch), at(sp.S.One)), what)
        return doubles([means, quadrature.last_size])

    return np.hstack([integrate(batch) for batch in _batches(products)])


def by_quadrature(
    quadrature: Quadrature, factors: Sequence[sp.Expr], products: Sequence[Indices], what: str
) -> np.ndarray:
    """Return the mean of each product, given as its factors' places, at a point. Rounding noise is 0."""
    means, sizes = _with_sizes(quadrature, factors, products, what)
    return np.where(np.abs(means) < 10.0 ** -(quadrature.digits + 3) * sizes, 0.0, means)


def exactly(
    model: Model, table: Table | None, factors: Sequence[sp.Expr], products: Sequence[Indices], what: str
) -> Formula:
    """Return the same means as formulas, checked against quadrature."""

    def derive(engine: Exact) -> tuple[np.ndarray, set[sp.Expr]]:
        def integrate(batch: Sequence[Indices]) -> tuple[np.ndarray, set[sp.Expr]]:
            return engine.means(lambda convert: _multiplied(convert([*factors, sp.S.One]), batch))

        means, needs = zip(*map(integrate, _batches(products)), strict=True)
        return np.array([mean.expr() for mean in np.concatenate(means)], dtype=object), set().union(*needs)

    def measure(point: Point, digits: int) -> tuple[Any, Any]:
        means, sizes = _with_sizes(Quadrature(model, point, digits, table), factors, products, what)
        return means, sizes

    return Checked(model, factors, table, multiplied=True).formula(derive, measure, what)
