"""The values of expressions as a function of the symbols falls to zero, however that function is written."""

from collections.abc import Mapping, Sequence
from typing import Any

import flint
import sympy as sp
from flint import arb

from infogeo.model.balls import balls, evaluate

_BITS = 1200
_EXPONENTS = (-60, -400)  # of 2, in the two distances from the zero
_MOST_STEPS = 100


def _solved(
    function: sp.Expr, level: arb, values: dict[Any, Any], symbol: sp.Symbol
) -> dict[Any, Any] | None:
    """Return the values with one changed so that the function has this level, by the secant method."""

    def residual(place: arb) -> arb:
        return (evaluate([function], values | {symbol: place})[0] - level).mid()

    old = values[symbol].mid()
    new, before = (old + (abs(old) + arb(2) ** -40) / 1024).mid(), residual(old)
    for _ in range(_MOST_STEPS):
        if not (now := residual(new)).is_finite():  # the step left the function's domain
            new = ((old + new) / 2).mid()
        elif abs(now) < abs(level) * arb(2) ** -30:
            return values | {symbol: new}
        elif now == before:
            break
        else:
            old, before, new = new, now, (new - now * (new - old) / (now - before)).mid()
    return None


def approach(
    function: sp.Expr,
    side: int,
    expressions: Sequence[sp.Expr],
    point: Mapping[sp.Symbol, sp.Expr],
    symbols: Sequence[sp.Symbol],
) -> list[tuple[arb, arb]] | None:
    """Return each expression near a zero of the function and far nearer, on the side where it has this sign.

    Of the symbols, the first that can reach the zero is moved from the point. If none can, return None.
    """
    with flint.ctx.workprec(_BITS):
        for symbol in filter(function.has, symbols):
            values, found = balls(point), []
            for exponent in _EXPONENTS:
                if (moved := _solved(function, side * arb(2) ** exponent, values, symbol)) is None:
                    break
                found.append(evaluate(expressions, moved))
            else:
                return list(zip(*found, strict=True))
    return None


def alike(first: arb, second: arb) -> bool:
    """Tell whether two values of an approach are those of one finite limit."""
    return bool(abs(first - second) < 1e-4 * (1 + abs(first)))
