"""The functions that a density may use: one entry each, with all that is needed to read and compute it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from flint import arb
from scipy import special

from infogeo.model.special import balls, bessel, gamma, reaches, series
from infogeo.model.special.classes import (
    SUBCLASSES,
    hyp0f1,
    hyp1f1,
    hyp2f1,
    hyperu,
    lowergamma,
    regularized_beta,
    regularized_lower_gamma,
    regularized_upper_gamma,
    uppergamma,
)


@dataclass(frozen=True, eq=False)
class Special:
    """How to compute a function that may overflow, or that has orders in which it has no derivative formula.

    `quick` takes flat arrays of doubles. It gives the logarithm of a function that is `positive`, and
    otherwise the value; where it gives NaN, or is None, the ball is used. `reaches` maps the place of each
    order to the distance over which the logarithm is smooth in it. `complement` writes the function by its
    other tail. Where the first order is positive, `regularized` writes it by a share of 1, whose logarithm
    keeps its digits near 0.
    """

    quick: Callable[..., np.ndarray] | None
    reaches: Mapping[int, Callable[..., Any]]
    positive: bool = False
    complement: Callable[..., sp.Expr] | None = None
    regularized: Callable[..., sp.Expr] | None = None


@dataclass(frozen=True)
class Function:
    """A function of the grammar. One with no `names` is for rewriting alone.

    `build` is a sympy function, or a shorthand written in others. The former has a `ball`, its value in ball
    arithmetic, and for doubles either a NumPy function or a `special` record. `largest` bounds a constant
    argument, because sympy works those out exactly.
    """

    names: tuple[str, ...]
    build: Callable[..., Any]
    ball: Callable[..., arb] | None = None
    double: Callable[..., Any] | None = None
    arity: tuple[int, ...] = (1,)
    largest: float = 1e15
    special: Special | None = None


def _special(
    names: tuple[str, ...], build: Any, ball: Any, arity: int, *record: Any, **more: Any
) -> Function:
    return Function(names, build, ball, arity=(arity,), largest=1e5, special=Special(*record, **more))


FUNCTIONS = (
    Function(("exp",), sp.exp, arb.exp, np.exp),
    Function(("log", "ln"), sp.log, arb.log, np.log, largest=float("inf")),
    Function(("log1p",), lambda z: sp.log(1 + z)),
    Function(("expm1",), lambda z: sp.exp(z) - 1, largest=1e4),
    Function(("sqrt",), sp.sqrt, largest=1e100),
    Function(("abs", "Abs"), sp.Abs, abs, np.abs),
    Function(("sign",), sp.sign, arb.sgn, np.sign),
    Function(("Min", "min"), sp.Min, arb.min, np.minimum, (2,)),
    Function(("Max", "max"), sp.Max, arb.max, np.maximum, (2,)),
    Function(("sin",), sp.sin, arb.sin, np.sin),
    Function(("cos",), sp.cos, arb.cos, np.cos),
    Function(("tan",), sp.tan, arb.tan, np.tan),
    Function(("cot",), sp.cot, arb.cot, lambda z: 1 / np.tan(z)),
    Function(("sinh",), sp.sinh, arb.sinh, np.sinh),
    Function(("cosh",), sp.cosh, arb.cosh, np.cosh),
    Function(("tanh",), sp.tanh, arb.tanh, np.tanh),
    Function(("coth",), sp.coth, arb.coth, lambda z: 1 / np.tanh(z)),
    Function(("sech",), lambda z: 1 / sp.cosh(z)),
    Function(("asin", "arcsin"), sp.asin, arb.asin, np.arcsin),
    Function(("acos", "arccos"), sp.acos, arb.acos, np.arccos),
    Function(("atan", "arctan"), sp.atan, arb.atan, np.arctan),
    Function(("asinh", "arcsinh"), sp.asinh, arb.asinh, np.arcsinh),
    Function(("acosh", "arccosh"), sp.acosh, arb.acosh, np.arccosh),
    Function(("atanh", "arctanh"), sp.atanh, arb.atanh, np.arctanh),
    Function(("gamma", "Gamma", "Γ"), sp.gamma, arb.gamma, special.gamma, largest=1e5),
    Function(("loggamma", "lgamma", "gammaln"), sp.loggamma, arb.lgamma, special.gammaln, largest=1e5),
    Function(("factorial",), sp.factorial, lambda z: (z + 1).gamma(), gamma.factorial, largest=1e5),
    Function(("beta", "Beta"), sp.beta, balls.beta, special.beta, (2,), 1e5),
    Function(("binomial", "choose"), sp.binomial, balls.binomial, special.binom, (2,), 1e5),
    Function(("polygamma",), sp.polygamma, balls.polygamma, gamma.polygamma, (2,), 100),
    Function(("erf",), sp.erf, arb.erf, special.erf),
    Function(("erfc",), sp.erfc, arb.erfc, special.erfc),
    Function(("erfi",), sp.erfi, arb.erfi, special.erfi),
    Function(("erfinv",), sp.erfinv, arb.erfinv, special.erfinv),
    Function(("Phi", "Φ"), lambda z: sp.erfc(-z / sp.sqrt(2)) / 2),
    Function(("besseli",), sp.besseli, lambda order, z: z.bessel_i(order), special.iv, (2,)),
    Function(("besselk",), sp.besselk, balls.bessel_k, bessel.bessel_k, (2,)),
    Function(("zeta",), sp.zeta, arb.zeta, None, (1, 2), 200, Special(special.zeta, reaches.ZETA)),
    _special(
        ("lowergamma",), lowergamma, balls.lower_gamma, 2, gamma.log_lower_gamma, reaches.LOWER_GAMMA,
        positive=True, complement=lambda a, z: sp.gamma(a) - uppergamma(a, z),
        regularized=lambda a, z: sp.gamma(a) * regularized_lower_gamma(a, z),
    ),
    _special(
        ("uppergamma",), uppergamma, lambda a, z: z.gamma_upper(a), 2, gamma.log_upper_gamma,
        reaches.UPPER_GAMMA, positive=True, complement=lambda a, z: sp.gamma(a) - lowergamma(a, z),
        regularized=lambda a, z: sp.gamma(a) * regularized_upper_gamma(a, z),
    ),
    _special(
        (), regularized_lower_gamma, balls.lower_share, 2, gamma.log_lower_share, reaches.GAMMA_SHARE,
        positive=True,
    ),
    _special(
        (), regularized_upper_gamma, balls.upper_share, 2, gamma.log_upper_share, reaches.GAMMA_SHARE,
        positive=True,
    ),
    _special(
        ("betainc", "regularized_beta"), regularized_beta, balls.regularized_beta, 3,
        gamma.log_regularized_beta, reaches.BETA,
        positive=True, complement=lambda a, b, x: 1 - regularized_beta(b, a, 1 - x),
    ),
    Function(("lowerbeta",), lambda a, b, x: sp.beta(a, b) * regularized_beta(a, b, x), arity=(3,)),
    _special(("Ei",), sp.Ei, arb.ei, 1, special.expi, {}),
    Function(("Si",), sp.Si, arb.si, lambda z: special.sici(z)[0]),
    Function(("Ci",), sp.Ci, arb.ci, lambda z: np.where(z < 0, np.nan, special.sici(z)[1])),
    Function(("E1",), lambda z: sp.expint(1, z)),
    Function(
        ("expint",), sp.expint, lambda order, z: z.expint(order), None, (2,), 100,
        Special(gamma.log_expint, reaches.EXPINT, positive=True),
    ),
    Function(
        ("polylog", "Li"), sp.polylog, lambda s, z: z.polylog(s), None, (2,), 200,
        Special(series.polylog, reaches.POLYLOG),
    ),
    _special(("lerchphi",), sp.lerchphi, balls.lerch, 3, series.lerch, reaches.LERCH),
    _special(("hyp0f1",), hyp0f1, lambda b, z: z.hypgeom_0f1(b), 2, series.hyp0f1, reaches.HYP0F1),
    _special(("hyp1f1",), hyp1f1, lambda a, b, z: z.hypgeom_1f1(a, b), 3, series.hyp1f1, reaches.HYP1F1),
    _special(("hyp2f1",), hyp2f1, balls.hyp2f1, 4, series.hyp2f1, reaches.HYP2F1),
    _special(("hyperu",), hyperu, lambda a, b, z: z.hypgeom_u(a, b), 3, None, reaches.HYPERU),
)  # fmt: skip

BY_NAME = {name: function for function in FUNCTIONS for name in function.names}
BY_CLASS: dict[Any, Function] = {function.build: function for function in FUNCTIONS if function.ball}


def entry_of(node: sp.Basic) -> Function | None:
    """Return the entry of the function that is called here, if the grammar has it."""
    return BY_CLASS.get(SUBCLASSES.get(node.func, node.func))
