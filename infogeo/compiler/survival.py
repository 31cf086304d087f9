"""A model's survival function as a formula, and its inverse where it can be undone step by step."""

from collections.abc import Callable
from functools import lru_cache
from itertools import islice

import flint
import numpy as np
import sympy as sp

from infogeo.compiler.distribution_function import components
from infogeo.errors import UnsupportedError
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.forms.survival import survival_function
from infogeo.model.functions import BY_CLASS
from infogeo.model.named_integrals import IntegralCall
from infogeo.model.probes import probes
from infogeo.model.substitutions import zeros

SHARE = sp.Dummy("p", positive=True)  # the probability below a quantile
_TAIL_BITS = 3400  # for 1 - p, with the thousand digits that p may have

_PLAIN: dict[str, Callable[..., sp.Expr]] = {
    "log1p": lambda z: sp.log(1 + z),
    "expm1": lambda z: sp.exp(z) - 1,
    "expit": lambda z: 1 / (1 + sp.exp(-z)),
    "softplus": lambda z: sp.log(1 + sp.exp(z)),
    "logaddexp": lambda y, z: sp.log(sp.exp(y) + sp.exp(z)),
    "log1mexp": lambda z: sp.log(1 - sp.exp(z)),
    "log_cloglog": lambda z: sp.log(1 - sp.exp(-sp.exp(z))),
    "log_ndtr": lambda z: sp.log(sp.erfc(-z / sp.sqrt(2)) / 2),
}


def _inside(log_survival: sp.Expr) -> sp.Expr:
    """Return the survival function in plain functions, on the support."""
    piece = log_survival.args[-1].expr if isinstance(log_survival, sp.Piecewise) else log_survival
    plain = piece.replace(lambda e: type(e).__name__ in _PLAIN, lambda e: _PLAIN[type(e).__name__](*e.args))
    return sp.exp(plain).replace(sp.exp, _as_powers)


def _as_powers(exponent: sp.Expr) -> sp.Expr:
    """Return exp(k·log x - k·log s + z) as (x/s)^k·exp(z)."""
    factors = []
    for term in sp.Add.make_args(sp.factor_terms(exponent)):
        joined = [sp.logcombine(f) if f.is_Add else f for f in sp.Mul.make_args(term)]
        logarithms, rest = sp.sift(joined, lambda f: isinstance(f, sp.log), binary=True)
        factors.append(logarithms[0].args[0] ** sp.Mul(*rest) if len(logarithms) == 1 else sp.exp(term))
    return sp.Mul(*factors)


@lru_cache(maxsize=128)
def survival(model: Model) -> sp.Expr:
    """Return P(X > x) for x in the support. A form in the density's own terms is the shortest to undo."""
    if model.atoms or model.survival is not None:
        return survival_function(model)
    found = sp.Add(*(_inside(part.log_weight) * _inside(part.log_survival) for part in components(model)))
    if found != 0 and all(call.func in BY_CLASS for call in found.atoms(sp.Function)):
        return found
    (x,), (domain,) = model.variable_symbols, model.variables.values()
    if not model.discrete and domain.high is sp.oo and model.density.is_rational_function(x):
        above, below = model.density.as_numer_denom()
        if not above.has(x) and sp.degree(below, x) == 2 and model.support is sp.true:  # Cauchy's
            a, b, c = sp.Poly(below, x).all_coeffs()
            if (square := sp.factor(4 * a * c - b**2)).is_positive and sp.factor(a).is_positive:
                root = sp.sqrt(square)
                return sp.expand_mul(
                    sp.factor(2 * above / root) * (sp.pi / 2 - sp.atan(sp.factor((2 * a * x + b) / root)))
                )
    return survival_function(model)


def normal_quantiles(expressions: np.ndarray, digits: int) -> dict[sp.Expr, sp.Expr]:
    """Return a rational number for each erfinv of a constant, which the grammar does not have."""
    found = {}
    for call in sp.Tuple(*expressions.flat).atoms(sp.erfinv):
        with flint.ctx.workprec(4 * digits + _TAIL_BITS):
            found[call] = sp.Rational(
                evaluate(call.args, {})[0].erfinv().mid().str(digits + 20, radius=False)
            )
    return found


@lru_cache(maxsize=128)
def quantile_function(model: Model) -> sp.Expr | None:
    """Return the x below which SHARE of the mass lies, or None if the survival function cannot be undone."""
    if model.discrete or model.atoms or (tail := survival(model)).has(IntegralCall):
        return None
    (x,), tail = model.variable_symbols, tail.replace(sp.erf, lambda z: 1 - sp.erfc(z))
    equation = tail - (1 - SHARE)
    if len(calls := [call for call in tail.atoms(sp.erfc) if call.has(x)]) == 1:
        level = sp.Dummy(real=True)
        solved = zeros(equation.xreplace({calls[0]: level}), level)
        equation = (
            calls[0].args[0] - sp.erfinv(1 - solved[0]) if solved and not solved[0].has(x) else equation
        )
    points = [point for spread in (0.2, 0.5) for point in islice(probes(model, spread), 6)]

    def undoes(candidate: sp.Expr, point: dict) -> bool:
        with flint.ctx.workprec(256):
            values = balls(point)
            values[SHARE] = 1 - evaluate([tail], values)[0]
            if not 1e-9 < values[SHARE] < 1 - 1e-9:
                return True
            values |= {c: evaluate(c.args, values)[0].erfinv() for c in candidate.atoms(sp.erfinv)}
            return bool(abs(evaluate([candidate], values)[0] / values[x] - 1) < 1e-20)

    try:
        return next(
            (z.doit() for z in zeros(equation, x) if z.has(SHARE) and all(undoes(z, p) for p in points)), None
        )
    except UnsupportedError:
        return None
