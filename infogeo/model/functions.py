"""The functions that a density may use: one entry each, with its spellings and its value on balls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from flint import arb, ctx


@dataclass(frozen=True)
class Function:
    """A function of the grammar.

    `build` is a sympy function, or a shorthand written in others; only the former has a `ball`, its value
    in ball arithmetic. `largest` bounds a constant argument, because sympy works those out exactly.
    """

    names: tuple[str, ...]
    build: Callable[..., Any]
    ball: Callable[..., arb] | None = None
    arity: tuple[int, ...] = (1,)
    largest: float = 1e15


def _polygamma(order: arb, z: arb) -> arb:
    n = round(float(order))
    return z.digamma() if n == 0 else (-1) ** (n + 1) * arb.fac_ui(n) * arb(n + 1).zeta(z)


def _bessel_k(order: arb, z: arb) -> arb:
    """Arb's series cancels on an inexact z, so it is summed at the midpoint, where more bits cure that."""
    if not z > 0 or z.rel_accuracy_bits() < 20:
        return arb.nan()
    wanted = bits = ctx.prec
    while bits < 8 * wanted:
        with ctx.workprec(bits):
            value = z.mid().bessel_k(order.mid())
        if value.rel_accuracy_bits() > wanted - 40:
            break
        bits = 3 * bits // 2 + 3 * round(min(float(z), wanted))
    # log K changes by at most 1 + (|ν| + 1)/z with z, and by at most log(2 + 2(|ν| + 1)/z) with ν.
    slope = 1 + (abs(order) + 1) / z
    return value * arb(0, (slope * z.rad() + (2 * slope).log() * order.rad()).abs_upper()).exp()


def _binomial(n: arb, k: arb) -> arb:
    return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()


FUNCTIONS = (
    Function(("exp",), sp.exp, arb.exp),
    Function(("log", "ln"), sp.log, arb.log, largest=float("inf")),
    Function(("log1p",), lambda z: sp.log(1 + z)),
    Function(("expm1",), lambda z: sp.exp(z) - 1, largest=1e4),
    Function(("sqrt",), sp.sqrt, largest=1e100),
    Function(("abs", "Abs"), sp.Abs, abs),
    Function(("sign",), sp.sign, arb.sgn),
    Function(("sin",), sp.sin, arb.sin),
    Function(("cos",), sp.cos, arb.cos),
    Function(("tan",), sp.tan, arb.tan),
    Function(("cot",), sp.cot, arb.cot),
    Function(("sinh",), sp.sinh, arb.sinh),
    Function(("cosh",), sp.cosh, arb.cosh),
    Function(("tanh",), sp.tanh, arb.tanh),
    Function(("coth",), sp.coth, arb.coth),
    Function(("sech",), lambda z: 1 / sp.cosh(z)),
    Function(("asin", "arcsin"), sp.asin, arb.asin),
    Function(("acos", "arccos"), sp.acos, arb.acos),
    Function(("atan", "arctan"), sp.atan, arb.atan),
    Function(("asinh", "arcsinh"), sp.asinh, arb.asinh),
    Function(("acosh", "arccosh"), sp.acosh, arb.acosh),
    Function(("atanh", "arctanh"), sp.atanh, arb.atanh),
    Function(("gamma", "Gamma", "Γ"), sp.gamma, arb.gamma, largest=1e5),
    Function(("loggamma", "lgamma", "gammaln"), sp.loggamma, arb.lgamma, largest=1e5),
    Function(("factorial",), sp.factorial, lambda z: (z + 1).gamma(), largest=1e5),
    Function(("beta", "Beta"), sp.beta, lambda a, b: a.gamma() * b.gamma() * (a + b).rgamma(), (2,), 1e5),
    Function(("binomial", "choose"), sp.binomial, _binomial, (2,), 1e5),
    Function(("polygamma",), sp.polygamma, _polygamma, (2,), 100),
    Function(("erf",), sp.erf, arb.erf),
    Function(("erfc",), sp.erfc, arb.erfc),
    Function(("Phi", "Φ"), lambda z: sp.erfc(-z / sp.sqrt(2)) / 2),
    Function(("besseli",), sp.besseli, lambda order, z: z.bessel_i(order), (2,)),
    Function(("besselk",), sp.besselk, _bessel_k, (2,)),
    Function(("zeta",), sp.zeta, arb.zeta, (1, 2), 200),
    Function(("lowergamma",), sp.lowergamma, lambda a, z: z.gamma_lower(a), (2,), 100),
    Function(("uppergamma",), sp.uppergamma, lambda a, z: z.gamma_upper(a), (2,), 100),
    Function(("Min", "min"), sp.Min, arb.min, (2,)),
    Function(("Max", "max"), sp.Max, arb.max, (2,)),
)

BY_NAME = {name: function for function in FUNCTIONS for name in function.names}
BY_CLASS = {function.build: function for function in FUNCTIONS if function.ball}
