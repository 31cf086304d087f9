"""Symbolic derivatives of any order, each taken once."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations_with_replacement

import sympy as sp
from sympy.core.function import ArgumentIndexError

from infogeo.model.special.classes import lowergamma, uppergamma

Index = tuple[int, ...]


def partials(expression: sp.Expr, symbols: Sequence[sp.Symbol], order: int) -> dict[Index, sp.Expr]:
    """Return the derivatives through this order, the expression first. Each index is in ascending order."""
    found: dict[Index, sp.Expr] = {(): expression}
    for rank in range(1, order + 1):
        for index in combinations_with_replacement(range(len(symbols)), rank):
            found[index] = derivative(found[index[:-1]], symbols[index[-1]])
    return found


@lru_cache(maxsize=2**14)
def derivative(node: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """Return what sympy's `diff` does, without the checks at each node that take most of its time."""
    if not node.args or not node.has(symbol):
        return sp.S.One if node == symbol else sp.S.Zero
    by_chain_rule = type(node)._eval_derivative is sp.Function._eval_derivative
    if not (node.is_Add or node.is_Mul or node.is_Pow or by_chain_rule):
        return node.diff(symbol)
    parts = node.args
    slopes = {
        i: slope for i, part in enumerate(parts) if (slope := derivative(part, symbol)) is not sp.S.Zero
    }
    if node.is_Add:
        return sp.Add(*slopes.values())
    if node.is_Mul:
        return sp.Add(*(sp.Mul(*parts[:i], slope, *parts[i + 1 :]) for i, slope in slopes.items()))
    if node.is_Pow:
        in_exponent = slopes[1] * sp.log(node.base) if 1 in slopes else sp.S.Zero
        return node * (in_exponent + slopes.get(0, sp.S.Zero) * node.exp / node.base)
    return sp.Add(*(_partial(node, i + 1) * slope for i, slope in slopes.items()))


def _partial(call: sp.Function, place: int) -> sp.Expr:
    try:
        return call.fdiff(place)
    except ArgumentIndexError:
        return sp.Function.fdiff(call, place)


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
