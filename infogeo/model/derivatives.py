"""The derivatives of a model's log-density, away from its kinks."""

from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from infogeo.model import Model


def _with_plain_derivative(function: Any) -> type:
    """Return the incomplete gamma function with its derivative in the order kept, not made Meijer's G."""

    def fdiff(self: sp.Function, argindex: int = 2) -> sp.Expr:
        return (sp.Function if argindex == 1 else function).fdiff(self, argindex)

    return type(function.__name__, (function,), {"fdiff": fdiff, "__module__": __name__})


lowergamma, uppergamma = map(_with_plain_derivative, (sp.lowergamma, sp.uppergamma))


def smooth(expression: sp.Expr) -> sp.Expr:
    """Write |z| and its kin piece by piece: sympy differentiates them as functions of a complex z."""
    return (
        expression.replace(sp.Abs, lambda z: sp.Piecewise((z, z >= 0), (-z, True)))
        .replace(sp.lowergamma, lowergamma)
        .replace(sp.uppergamma, uppergamma)
        .replace(sp.sign, lambda z: sp.Piecewise((1, z >= 0), (-1, True)))
        .replace(lambda e: isinstance(e, sp.Min | sp.Max), lambda e: e.rewrite(sp.Piecewise))
    )


def _finite_at_zero(term: sp.Expr, counts: list[sp.Symbol]) -> sp.Expr:
    """Return a product in which x^b·log x is 0 at x = 0, where a count has mass."""
    powers = [factor.as_base_exp() for factor in term.args]
    for base, exponent in powers:
        if (
            base.has(*counts)
            and not base.is_positive
            and not exponent.is_number
            and any(b == sp.log(base) for b, _ in powers)
        ):
            return sp.Piecewise((0, sp.Eq(base, 0)), (term, True))
    return term


@lru_cache(maxsize=256)
def derivatives(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return l_a and l_ab as arrays of expressions."""
    symbols = model.parameter_symbols
    log_density = smooth(model.log_density)
    score = np.array([log_density.diff(symbol) for symbol in symbols], dtype=object)
    hessian = np.empty((len(symbols),) * 2, dtype=object)
    for a, b in combinations_with_replacement(range(len(symbols)), 2):
        hessian[a, b] = hessian[b, a] = score[a].diff(symbols[b])
    if counts := [model.symbols[name] for name, domain in model.variables.items() if domain.integer]:
        mended = np.vectorize(
            lambda entry: entry.replace(lambda node: node.is_Mul, lambda node: _finite_at_zero(node, counts)),
            [object],
        )
        return mended(score), mended(hessian)
    return score, hessian
