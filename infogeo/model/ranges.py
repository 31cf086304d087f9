"""A range that holds all of an expression's values, by interval arithmetic. It may be wider than they are."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import sympy as sp

from infogeo.model.functions import BY_CLASS

Range = tuple[float, float]

LINE: Range = (-np.inf, np.inf)
# The functions that are monotone over a domain, or have one turning point there.
_DOMAINS: dict[type, Range] = {
    **dict.fromkeys((sp.exp, sp.sinh, sp.tanh, sp.atan, sp.asinh, sp.erf, sp.erfc, sp.erfi, sp.sign), LINE),
    **dict.fromkeys((sp.asin, sp.acos, sp.atanh, sp.erfinv), (-1, 1)),
    **dict.fromkeys((sp.Abs, sp.cosh), LINE),
    sp.log: (0, np.inf),
    sp.acosh: (1, np.inf),
}
_REDUCTIONS: dict[type, np.ufunc] = {sp.Add: np.add, sp.Min: np.minimum, sp.Max: np.maximum}


def _hull(values: list[float]) -> Range:
    return LINE if np.isnan(values).any() else (float(min(values)), float(max(values)))


def _product(one: Range, other: Range) -> Range:
    return _hull([a * b if a and b else 0 for a in one for b in other])


def _with_zero(low: float, high: float) -> np.ndarray:
    """Return the ends, and zero from both sides if it lies between them."""
    return np.array([low or 0.0, high or -0.0, *[0.0, -0.0] * bool(low < 0 < high)])


def _power(base: Range, exponent: sp.Expr, exponents: Range) -> Range:
    if not exponent.is_Integer:
        if base[0] < 0 and not exponent.is_number:
            return LINE
        base = max(base[0], 0), max(base[1], 0)
    return _hull([*np.power.outer(_with_zero(*base), exponents).ravel()])


def _enclosure(node: sp.Expr, known: Mapping[sp.Expr, Range], refined: bool) -> Range:
    if node in known:
        return known[node]
    if node.is_number:
        return _hull([float(node) if node.is_extended_real else np.nan])
    if isinstance(node, sp.Piecewise):
        return _hull([end for value, _ in node.args for end in _enclosure(value, known, refined)])
    if not (node.is_Add or node.is_Mul or node.is_Pow or node.func in (sp.Min, sp.Max, *_DOMAINS)):
        return (-1, 1) if node.func in (sp.sin, sp.cos) else (0, np.inf) if node.is_nonnegative else LINE
    parts = [_enclosure(each, known, refined) for each in node.args]
    if node.is_Pow:
        return _power(parts[0], node.exp, parts[1])
    if node.is_Mul:
        found = reduce(_product, parts)
        return _as_share(node, known, found) if refined else found
    if node.func in _DOMAINS:
        function = BY_CLASS[node.func].double
        assert function
        return _hull([*function(_with_zero(*np.clip(parts[0], *_DOMAINS[node.func])))])
    return _hull([*_REDUCTIONS[node.func].reduce(parts)])


def _as_share(quotient: sp.Expr, known: Mapping[sp.Expr, Range], found: Range) -> Range:
    """Narrow the range of c·a/(a + b), in which a occurs twice, by that of c - c·b/(a + b)."""
    factor, share = quotient.as_coeff_Mul()
    above, below = sp.fraction(share)
    if not below.is_Add:
        return found
    low, high = _enclosure(factor - factor * (sp.expand_mul(below - above) / below), known, False)
    return max(found[0], low), min(found[1], high)


@np.errstate(all="ignore")
def enclosure(expression: sp.Expr, known: Mapping[sp.Expr, Range]) -> Range:
    """Return it from the ranges of the symbols, and of any other parts that are `known`."""
    low, high = _enclosure(expression, known, True)
    return low + 0.0, high + 0.0
