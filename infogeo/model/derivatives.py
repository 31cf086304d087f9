"""Symbolic derivatives of any order, each taken once; and those of a log-density, away from its kinks."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from infogeo.model import Model
from infogeo.model.atoms import piece_by_piece
from infogeo.model.logarithm import logarithm, signs

Index = tuple[int, ...]


def partials(expression: sp.Expr, symbols: Sequence[sp.Symbol], order: int) -> dict[Index, sp.Expr]:
    """Return the derivatives through this order, the expression first. Each index is in ascending order."""
    found: dict[Index, sp.Expr] = {(): expression}
    for rank in range(1, order + 1):
        for index in combinations_with_replacement(range(len(symbols)), rank):
            found[index] = _derivative(found[index[:-1]], symbols[index[-1]])
    return found


@lru_cache(maxsize=2**14)
def _derivative(expression: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    return expression.diff(symbol) if expression.has(symbol) else sp.S.Zero


def _with_plain_derivative(function: Any) -> type:
    """Return the incomplete gamma function with its derivative in the order kept, not made Meijer's G."""

    def fdiff(self: sp.Function, argindex: int = 2) -> sp.Expr:
        return (sp.Function if argindex == 1 else function).fdiff(self, argindex)

    return type(function.__name__, (function,), {"fdiff": fdiff, "__module__": __name__})


lowergamma, uppergamma = map(_with_plain_derivative, (sp.lowergamma, sp.uppergamma))


def smooth(expression: sp.Expr) -> sp.Expr:
    """Write |z| and its kin piece by piece: sympy differentiates them as functions of a complex z."""
    return (
        expression.replace(sp.Abs, lambda z: sp.Piecewise((z, z >= 0), (-z, True)))
        .replace(sp.lowergamma, lowergamma)
        .replace(sp.uppergamma, uppergamma)
        .replace(sp.sign, lambda z: sp.Piecewise((1, z >= 0), (-1, True)))
        .replace(lambda e: isinstance(e, sp.Min | sp.Max), lambda e: e.rewrite(sp.Piecewise))
    )


def _finite_at_zero(term: sp.Expr, counts: list[sp.Symbol]) -> sp.Expr:
    """Return a product in which x^b·log x is 0 at x = 0, where a count has mass."""
    powers = [factor.as_base_exp() for factor in term.args]
    for base, exponent in powers:
        if (
            base.has(*counts)
            and not base.is_positive
            and not exponent.is_number
            and any(b == sp.log(base) for b, _ in powers)
        ):
            return sp.Piecewise((0, sp.Eq(base, 0)), (term, True))
    return term


def log_derivatives(model: Model, order: int) -> dict[Index, sp.Expr]:
    """Return the log-likelihood's partials, as functions of the outcome. At an atom it is log(mass)."""
    logarithms = [model.log_density, *(logarithm(mass, signs(model)) for mass in model.atoms.values())]
    found, *at_atoms = (partials(smooth(each), model.parameter_symbols, order) for each in logarithms)
    x = model.variable_symbols[0]
    return {
        index: piece_by_piece(x, value, [each[index] for each in at_atoms]) for index, value in found.items()
    }


@lru_cache(maxsize=256)
def derivatives(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return l_a and l_ab as arrays of expressions."""
    m, found = len(model.parameters), log_derivatives(model, 2)
    score, hessian = np.array([found[a,] for a in range(m)], dtype=object), np.empty((m, m), dtype=object)
    for a, b in combinations_with_replacement(range(m), 2):
        hessian[a, b] = hessian[b, a] = found[a, b]
    if counts := [model.symbols[name] for name, domain in model.variables.items() if domain.integer]:
        mended = np.vectorize(
            lambda entry: entry.replace(lambda node: node.is_Mul, lambda node: _finite_at_zero(node, counts)),
            [object],
        )
        return mended(score), mended(hessian)
    return score, hessian
