"""Means of many products of a few random variables. Only the few are converted, or evaluated at the nodes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from infogeo.expectation.checked import Checked, Formula
from infogeo.expectation.exact import Exact
from infogeo.expectation.numbers import doubles
from infogeo.expectation.quadrature import Quadrature, Table
from infogeo.model import Model
from infogeo.model.probes import Point
from infogeo.theory.jets import Indices


def _multiplied(values: np.ndarray, products: Sequence[Indices]) -> np.ndarray:
    """The last of the values is 1."""

    @cache
    def product(index: Indices) -> np.ndarray:
        return product(index[:-1]) * values[index[-1]] if index else values[-1]

    return np.array([product(index) for index in products])


def by_quadrature(
    quadrature: Quadrature, factors: Sequence[sp.Expr], products: Sequence[Indices], what: str
) -> Any:
    """Return the mean of each product, given as its factors' places, at a point. Rounding noise is 0."""
    means = quadrature.mean(lambda at: (_multiplied(at([*factors, sp.S.One]), products), at(sp.S.One)), what)
    means = doubles(means)
    return np.where(
        np.abs(means) < 10.0 ** -(quadrature.digits + 3) * doubles(quadrature.last_size), 0.0, means
    )


def exactly(
    model: Model, table: Table | None, factors: Sequence[sp.Expr], products: Sequence[Indices], what: str
) -> Formula:
    """Return the same means as formulas, checked against quadrature."""

    def derive(engine: Exact) -> tuple[np.ndarray, set[sp.Expr]]:
        means, needs = engine.means(lambda convert: _multiplied(convert([*factors, sp.S.One]), products))
        return np.array([mean.expr() for mean in means], dtype=object), needs

    def measure(point: Point, digits: int) -> tuple[Any, Any]:
        quadrature = Quadrature(model, point, digits, table)
        return by_quadrature(quadrature, factors, products, what), doubles(quadrature.last_size)

    return Checked(model, factors, table).formula(derive, measure, what)
