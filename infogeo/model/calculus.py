"""Symbolic derivatives of any order, each taken once."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations_with_replacement

import sympy as sp

from infogeo.model.special.classes import lowergamma, uppergamma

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


def smooth(expression: sp.Expr) -> sp.Expr:
    """Return the expression in a form whose derivatives can be evaluated."""
    return in_pieces(expression).replace(sp.lowergamma, lowergamma).replace(sp.uppergamma, uppergamma)


def in_pieces(expression: sp.Expr) -> sp.Expr:
    """Write |z| and its kin piece by piece: sympy differentiates them as functions of a complex z."""
    return (
        expression.replace(sp.Abs, lambda z: sp.Piecewise((z, z >= 0), (-z, True)))
        .replace(sp.sign, lambda z: sp.Piecewise((1, z >= 0), (-1, True)))
        .replace(lambda e: isinstance(e, sp.Min | sp.Max), lambda e: e.rewrite(sp.Piecewise))
    )
