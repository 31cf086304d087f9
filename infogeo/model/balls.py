"""Expressions evaluated in ball arithmetic.

A ball is a number with a bound on its own error, at any precision and with no overflow, so
cancellation shows as a wide ball and never as a wrong number. Values may be NumPy arrays of balls.
"""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import cache, partial, reduce
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, ctx, fmpq

from infogeo.errors import UnsupportedError
from infogeo.model.functions import BY_CLASS
from infogeo.model.special.classes import SUBCLASSES


def _step(z: arb, *_: arb) -> arb:
    return (z.sgn() + 1) / 2


def _rational(number: sp.Rational) -> arb:
    return arb(number.p if number.q == 1 else fmpq(number.p, number.q))


def _whole_power(base: Any, exponent: int) -> Any:
    # Arb's general power is undefined on a ball around zero, even for a whole exponent.
    if exponent < 0:
        return _whole_power(1 / base, -exponent)
    if exponent < 2:
        return base if exponent else base * 0 + 1
    half = _whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


_OPERATIONS: dict[Any, Callable[..., Any]] = {
    **{kind: function.ball for kind, function in BY_CLASS.items() if function.ball},
    **{theirs: BY_CLASS[ours].ball for theirs, ours in SUBCLASSES.items()},  # type: ignore[misc]
    sp.Heaviside: _step,
    sp.DiracDelta: lambda z, *_: arb("nan") if z.contains(0) else arb(0),
    sp.Lt: operator.lt,
    sp.Le: operator.le,
    sp.Gt: operator.gt,
    sp.Ge: operator.ge,
    sp.Eq: operator.eq,
    sp.Ne: lambda a, b: not a == b,  # noqa: SIM201 (balls that overlap are neither equal nor unequal)
    sp.And: lambda *truths: all(truths),
    sp.Or: lambda *truths: any(truths),
    sp.Not: operator.not_,
    sp.ITE: lambda test, yes, no: yes if test else no,
}
_CONSTANTS: dict[Any, Callable[[], Any]] = {
    sp.pi: arb.pi,
    sp.E: arb.const_e,
    sp.EulerGamma: arb.const_euler,
    sp.Catalan: arb.const_catalan,
    sp.oo: arb.pos_inf,
    -sp.oo: arb.neg_inf,
    sp.zoo: arb.nan,
    sp.nan: arb.nan,
    sp.I: arb.nan,
    sp.true: lambda: True,
    sp.false: lambda: False,
}


@cache
def _operation(kind: type) -> Callable[..., Any] | None:
    """Return the function on balls of a class's arguments, unless it takes other treatment."""
    if issubclass(kind, sp.Min | sp.Max) or hasattr(kind, "ball"):
        return None
    return next((_OPERATIONS[base] for base in kind.__mro__ if base in _OPERATIONS), None)


def elementwise(function: Callable[..., Any], *arguments: Any) -> Any:
    if np.ndarray in map(type, arguments):
        return np.frompyfunc(function, len(arguments), 1)(*arguments)
    return function(*arguments)


def _first_that_holds(*pieces: Any) -> arb:
    return next((value for value, holds in zip(pieces[::2], pieces[1::2], strict=True) if holds), arb(0))


def _derivative(node: sp.Derivative, symbols: list[sp.Symbol], *point: arb) -> arb:
    """Differentiate by central differences, at a precision that leaves the present one's digits."""
    (symbol, order), *others = node.variable_count
    inner, bits = sp.Derivative(node.expr, *others) if others else node.expr, ctx.prec
    at = {name: value.mid() for name, value in zip(symbols, point, strict=True)}
    with ctx.workprec(bits * (int(order) + 3) // 2 + 64):
        step, total = arb(2) ** (-bits // 2 - 16), arb(0)
        for j in range(order + 1):
            near = at | {symbol: (at[symbol] + step * (2 * j - int(order)) / 2).mid()}
            total += evaluate([inner], near)[0] * (-1) ** int(order - j) * math.comb(order, j)
    return total / step ** int(order) * arb(1, arb(2) ** -bits)


def evaluate(
    expressions: Iterable[sp.Basic], values: Mapping[sp.Basic, Any], calls: dict[sp.Basic, Any] | None = None
) -> list[Any]:
    """Return the expressions' values at FLINT's current precision. `values` may cover any subexpression.

    Functions' values are kept in `calls`, for later expressions at the same values and precision.
    """
    known = {**(calls or {}), **values}
    on_arrays = np.ndarray in map(type, values.values())

    def value(node: sp.Basic) -> Any:
        if node.is_Rational:
            return _rational(node)
        if (found := known.get(node)) is None:
            found = known[node] = compute(node)
            if calls is not None and node.is_Function:
                calls[node] = found
        return found

    def compute(node: Any) -> Any:
        if node.is_Add or node.is_Mul:
            parts = list(map(value, node.args))
            if on_arrays:  # single balls first, so that arrays are passed over as few times as can be
                parts.sort(key=lambda part: getattr(part, "size", 0))
            return reduce(operator.add if node.is_Add else operator.mul, parts)
        if node.is_Pow:
            if node.exp.is_Integer:
                return _whole_power(value(node.base), node.exp.p)
            return elementwise(operator.pow, value(node.base), value(node.exp))
        if operation := _operation(node.__class__):
            return elementwise(operation, *map(value, node.args))
        if isinstance(node, sp.Piecewise):
            return elementwise(
                _first_that_holds, *(value(part) for piece in node.args for part in piece.args)
            )
        if isinstance(node, sp.Min | sp.Max):
            return reduce(lambda a, b: elementwise(_OPERATIONS[node.func], a, b), map(value, node.args))
        if isinstance(node, sp.Subs):
            return evaluate(
                [node.expr], {**values, **dict(zip(node.variables, map(value, node.point), strict=True))}
            )[0]
        if isinstance(node, sp.Derivative):
            symbols = list(node.free_symbols)
            return elementwise(partial(_derivative, node, symbols), *map(value, symbols))
        if hasattr(node, "ball"):  # a named integral
            return elementwise(node.ball, *map(value, node.args))
        if node in _CONSTANTS:
            return _CONSTANTS[node]()
        raise UnsupportedError(f"there is no method to evaluate {node}.")

    with np.errstate(all="ignore") if on_arrays else nullcontext():
        return [value(expression) for expression in expressions]


def balls(point: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Basic, arb]:
    """Return exact values as balls."""
    return {s: _rational(v) if v.is_Rational else evaluate([v], {})[0] for s, v in point.items()}
