"""An expression in x, read as a chain of invertible steps from x outward.

exp(-(x - μ)/s) is a Möbius map and then an exponential. Read backward, a chain solves an equation;
read forward, each of its prefixes is a change of variable worth trying.
"""

from dataclasses import dataclass
from functools import lru_cache

import sympy as sp

W = sp.Dummy("w", real=True)
_INVERSES = {
    sp.exp: sp.log,
    sp.log: sp.exp,
    sp.sinh: sp.asinh,
    sp.asinh: sp.sinh,
    sp.atan: sp.tan,
    sp.tanh: sp.atanh,
    sp.atanh: sp.tanh,
    sp.acos: sp.cos,
    sp.asin: sp.sin,
}


@dataclass(frozen=True)
class Step:
    """A map of W and its inverse. It is monotone on each side of `turn`; an even one forgets W's sign."""

    forward: sp.Expr
    inverse: sp.Expr
    turn: sp.Expr | None = None
    even: bool = False


Chain = tuple[Step, ...]


def mobius(a: sp.Expr, b: sp.Expr, c: sp.Expr = sp.S.Zero, d: sp.Expr = sp.S.One) -> Step:
    if c == 0:
        return Step((a * W + b) / d, (d * W - b) / a)
    return Step((a * W + b) / (c * W + d), (d * W - b) / (a - c * W), turn=-sp.S.One * d / c)


def power(exponent: sp.Expr) -> Step:
    if exponent == -1:
        return mobius(sp.S.Zero, sp.S.One, sp.S.One, sp.S.Zero)
    inverse = sp.Pow(W, 1 / exponent, evaluate=False)
    return Step(W**exponent, inverse, sp.S.Zero if exponent.is_Integer else None, bool(exponent.is_Integer))


def _rational_in(expression: sp.Expr, x: sp.Symbol) -> set[sp.Expr]:
    """Return the parts in x of which the expression is a rational function."""
    if not expression.has(x):
        return set()
    if expression.is_Add or expression.is_Mul:
        return set().union(*(_rational_in(part, x) for part in expression.args))
    if expression.is_Pow and expression.exp.is_Integer and abs(expression.exp) <= 4:
        return _rational_in(expression.base, x)
    return {expression}


@lru_cache(maxsize=4096)
def chain(expression: sp.Expr, x: sp.Symbol) -> Chain | None:
    """Return the steps that lead from x to the expression, or None if it cannot be undone."""
    if expression == x:
        return ()
    moving = [part for part in expression.args if part.has(x)]
    last: Chain
    if len(moving) != 1:
        return _rational_chain(expression, x) if expression.is_Add or expression.is_Mul else None
    if expression.is_Add:
        last = (mobius(sp.S.One, expression - moving[0]),)
    elif expression.is_Mul:
        last = (mobius(expression.as_independent(x, as_Add=False)[0], sp.S.Zero),)
    elif expression.is_Pow and moving[0] == expression.base:
        last = (power(expression.exp),)
    elif expression.is_Pow:
        last = (mobius(sp.log(expression.base), sp.S.Zero), Step(sp.exp(W), sp.log(W)))
    elif isinstance(expression, sp.Abs):
        last = (Step(sp.Abs(W), W, sp.S.Zero, even=True),)
    elif expression.func in _INVERSES:
        last = (Step(expression.func(W), _INVERSES[expression.func](W)),)
    else:
        return None
    inner = chain(moving[0], x)
    return None if inner is None else inner + last


def _rational_chain(expression: sp.Expr, x: sp.Symbol) -> Chain | None:
    """Where x occurs more than once: a Möbius map of one part, or a quadratic whose square is completed."""
    parts = _rational_in(expression, x)
    if len(parts) != 1 or expression in parts or (inner := chain(part := parts.pop(), x)) is None:
        return None
    sides = expression.xreplace({part: W}).as_numer_denom()
    series = [
        [side.diff(W, n).xreplace({W: sp.S.Zero}) / sp.factorial(n) for n in range(3)] for side in sides
    ]
    if any(side.diff(W, 3) != 0 for side in sides) or series[1][2] != 0:
        return None
    (b, a, square), (d, c, _) = series
    if square == 0:
        return (*inner, mobius(a, b, c, d)) if a != 0 or c != 0 else None
    if c != 0:
        return None
    shift, rest = sp.factor(a / (2 * square)), sp.factor(b - a**2 / (4 * square))
    return (*inner, mobius(sp.S.One, shift), power(sp.Integer(2)), mobius(square / d, rest / d))


def zeros(expression: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return every x at which the expression may change sign, as far as they can be solved for."""
    if expression.is_Mul:
        return [zero for factor in expression.args if factor.has(x) for zero in zeros(factor, x)]
    if (steps := chain(expression, x)) is None:
        return []
    values = [sp.S.Zero]
    for step in reversed(steps):
        values = [step.inverse.xreplace({W: value}) for value in values]
        values += [-value for value in values if step.even] + ([] if step.turn is None else [step.turn])
        values = [v for v in dict.fromkeys(values) if not v.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I)]
    return values
