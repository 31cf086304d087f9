"""The derivatives of a log-likelihood in the parameters, away from its kinks."""

from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np
import sympy as sp

from infogeo.model import Model
from infogeo.model.atoms import piece_by_piece
from infogeo.model.calculus import Index, partials, smooth
from infogeo.model.logarithm import logarithm, signs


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


def log_derivatives(model: Model, order: int) -> dict[Index, sp.Expr]:
    """Return the log-likelihood's partials, as functions of the outcome. At an atom it is log(mass)."""
    logarithms = [model.log_density, *(logarithm(mass, signs(model)) for mass in model.atoms.values())]
    found, *at_atoms = (partials(smooth(each), model.parameter_symbols, order) for each in logarithms)
    x = model.variable_symbols[0]
    return {
        index: piece_by_piece(x, value, [each[index] for each in at_atoms]) for index, value in found.items()
    }


@lru_cache(maxsize=256)
def derivatives(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return l_a and l_ab as arrays of expressions."""
    m, found = len(model.parameters), log_derivatives(model, 2)
    score, hessian = np.array([found[a,] for a in range(m)], dtype=object), np.empty((m, m), dtype=object)
    for a, b in combinations_with_replacement(range(m), 2):
        hessian[a, b] = hessian[b, a] = found[a, b]
    if counts := [model.symbols[name] for name, domain in model.variables.items() if domain.integer]:
        mended = np.vectorize(
            lambda entry: entry.replace(lambda node: node.is_Mul, lambda node: _finite_at_zero(node, counts)),
            [object],
        )
        return mended(score), mended(hessian)
    return score, hessian
