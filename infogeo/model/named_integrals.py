"""An integral or a sum with no closed form, as a named function of the symbols in it.

Z(ω) = ∫ k(x; ω) dx is a sympy function, and so are log Z and each derivative of log Z. The range is cut at
the integrand's kinks and each piece is mapped onto the line, so that no limit moves with ω and the
derivatives can be taken under the integral.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, ClassVar

import flint
import mpmath
import numpy as np
import sympy as sp
from flint import arb

from infogeo.model.arithmetic import substitute
from infogeo.model.axes import Axis, switches
from infogeo.model.balls import elementwise, evaluate
from infogeo.model.calculus import Index, partials, smooth
from infogeo.model.integrals.cumulants import Piece, T, log_partials
from infogeo.model.integrals.nodes import Arithmetic

_LEAST_BITS, _MOST_BITS = 32, 320  # of accuracy, which is half the working precision


@dataclass(frozen=True)
class NamedIntegral:
    name: str
    symbols: tuple[sp.Symbol, ...]
    pieces: tuple[Piece, ...]
    definition: sp.Expr


class IntegralCall(sp.Function):
    """The integral itself if `index` is None. Otherwise, that derivative of its logarithm."""

    integral: ClassVar[NamedIntegral]
    index: ClassVar[Index | None]

    def logarithm(self) -> sp.Expr:
        return _call(self.integral, (), self.args) if self.index is None else sp.log(self)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        slope = _function(self.integral, tuple(sorted((*(self.index or ()), argindex - 1))))(*self.args)
        return slope * self if self.index is None else slope

    def seams(self) -> list[sp.Expr]:
        """Return what is 0 where a piece of the range vanishes, taking its share of a derivative with it."""
        own = dict(zip(self.integral.symbols, self.args, strict=True))
        found = switches(*(piece.logarithm for piece in self.integral.pieces))
        return [u.xreplace(own) for u in found if not u.has(T, sp.Min, sp.Max, sp.oo, -sp.oo)]

    def ball(self, *arguments: arb) -> arb:
        bits = min(max(flint.ctx.prec // 2, _LEAST_BITS), _MOST_BITS)
        value = in_balls(self.integral, self.index or (), arguments, bits)
        return value.exp() if self.index is None else value

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        with flint.ctx.workprec(2 * prec + 20), mpmath.workprec(prec):
            points = [sp.Rational(argument.evalf(prec // 3 + 10)) for argument in self.args]
            value = self.ball(*evaluate(points, {}))
            return sp.Float(mpmath.mpf(value), precision=prec) if value.is_finite() else sp.nan

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        head = "".join(rf"\partial_{{{printer._print(self.integral.symbols[i])}}} " for i in self.index or ())
        name = self.integral.name[0] + (f"_{{{rest}}}" if (rest := self.integral.name[1:]) else "")
        arguments = rf"\left({', '.join(map(printer._print, self.args))}\right)" if self.args else ""
        call = f"{name}{arguments}" if self.index is None else rf"{head}\log {name}{arguments}"
        return call if exp is None else rf"\left({call}\right)^{{{exp}}}"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _call, (self.integral, self.index, self.args)


def _call(integral: NamedIntegral, index: Index | None, arguments: Sequence[sp.Expr]) -> sp.Expr:
    return _function(integral, index)(*arguments)


@cache
def _function(integral: NamedIntegral, index: Index | None) -> type[IntegralCall]:
    members = {"integral": integral, "index": index}
    if index is None:
        return type(integral.name, (IntegralCall,), members | {"is_positive": True})
    name = "_".join([f"log{integral.name}", *(integral.symbols[i].name for i in index)])
    return type(name, (IntegralCall,), members | {"is_real": True})


def _rough(value: arb) -> float:
    middle = float(value.mid())
    return middle if float(value.rad()) < 1e-3 * (1 + abs(middle)) or value.is_exact() else np.nan


def in_balls(integral: NamedIntegral, index: Index, arguments: Sequence[arb], bits: int) -> arb:
    """Return a derivative of the integral's logarithm, to about this many bits."""
    if not all(argument.is_finite() for argument in arguments):
        return arb.nan()
    key = tuple((z.mid().man_exp(), z.rad().man_exp()) for z in arguments)
    value = _partials(integral, key, max(len(index), 2) if index else 0, bits)[index]
    return value + arb(0, 2.0**-bits) * (abs(value) if index else 1)


@lru_cache(maxsize=4096)
def _partials(integral: NamedIntegral, key: tuple[Any, ...], order: int, bits: int) -> dict[Index, arb]:
    numbers = Arithmetic(
        lambda doubles: np.asarray(elementwise(arb, np.asarray(doubles, dtype=float)), dtype=object),
        lambda values: np.asarray(elementwise(_rough, values), dtype=float),
        lambda values: elementwise(lambda z: z.erfc().log(), values),
        bits,
    )

    def values(formula: sp.Expr, through: int, arrays: Sequence[Any]) -> list[Any]:
        expressions = partials(smooth(formula) if through else formula, integral.symbols, through).values()
        return evaluate(expressions, dict(zip((T, *integral.symbols), arrays, strict=True)))

    with flint.ctx.workprec(2 * bits + 32), np.errstate(all="ignore"):
        arguments = [np.array([arb(middle, radius)], dtype=object) for middle, radius in key]
        found = log_partials(integral.pieces, arguments, order, values, numbers)
    return {index: value[0] for index, value in found.items()}


def _ends(axis: Axis) -> list[sp.Expr]:
    """Return the ends of the range with the cuts between them, in order whatever the symbols' values."""
    low, high = axis.domain.low, axis.domain.high
    cuts = [sp.Min(sp.Max(cut, low), high) for cut in axis.cuts]
    for last in reversed(range(len(cuts))):
        for i in range(last):
            cuts[i : i + 2] = sp.Min(*cuts[i : i + 2]), sp.Max(*cuts[i : i + 2])
    return list(dict.fromkeys([low, *cuts, high]))


def _on_the_line(logarithm: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    if low.is_infinite and high.is_infinite:
        return logarithm.xreplace({x: T})
    if low.is_infinite or high.is_infinite:
        return logarithm.xreplace({x: high - sp.exp(T) if low.is_infinite else low + sp.exp(T)}) + T
    # Measured from the end at which it vanishes, a factor such as 1 - x keeps its digits there.
    span, rising, falling = high - low, 1 / (1 + sp.exp(-T)), 1 / (1 + sp.exp(T))
    vanishing = {
        part: -slope * span * falling
        for part in logarithm.atoms(sp.Add)
        if part.is_polynomial(x) and (slope := part.diff(x)) != 0 and not slope.has(x)
        if sp.expand(part.xreplace({x: high})) == 0
    }
    jacobian = sp.log(span) - sp.log(1 + sp.exp(T)) - sp.log(1 + sp.exp(-T))
    return logarithm.xreplace(vanishing | {x: low + span * rising}) + jacobian


def named_integral(
    name: str, integrand: sp.Expr, logarithm: sp.Expr, axis: Axis, order: Sequence[sp.Symbol]
) -> sp.Expr:
    """Return the call that stands for the integral or sum along the axis. Its arguments are in this order."""
    x, low, high = axis.symbol, axis.domain.low, axis.domain.high
    if not axis.domain.integer:
        pieces = [
            Piece(sp.Piecewise((_on_the_line(logarithm, x, start, stop), start < stop), (-sp.oo, True)))
            for start, stop in pairwise(_ends(axis))
        ]
    elif not low.is_infinite:
        terms = logarithm.xreplace({x: low + T})
        if logarithm.xreplace({x: low}).has(sp.nan, sp.zoo):  # as x·log x is at 0
            first = substitute(integrand, {x: low})
            terms = sp.Piecewise(
                (sp.log(first) if first != 0 else -sp.oo, sp.Lt(T, sp.S.Half)), (terms, True)
            )
        pieces = [Piece(terms, high - low + 1)]
    else:
        start = sp.S.Zero if high.is_infinite else high
        pieces = [Piece(logarithm.xreplace({x: start - T}), sp.oo)]
        pieces += [Piece(logarithm.xreplace({x: 1 + T}), sp.oo)] * bool(high.is_infinite)
    definition = (sp.Sum if axis.domain.integer else sp.Integral)(integrand, (x, low, high))
    free = (integrand.free_symbols - {x}) | axis.domain.free_symbols
    symbols = tuple(symbol for symbol in order if symbol in free)
    return _call(NamedIntegral(name, symbols, tuple(pieces), definition), None, symbols)


def definitions(expression: sp.Basic) -> dict[sp.Expr, sp.Expr]:
    """Return each named integral that the expression rests on, with what it stands for."""
    found: dict[sp.Expr, sp.Expr] = {}
    for call in sp.ordered(expression.atoms(IntegralCall)):
        named = call.integral
        found |= {_call(named, None, named.symbols): named.definition} | definitions(named.definition)
    return found
