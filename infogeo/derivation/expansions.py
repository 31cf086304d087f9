"""Both expansions of the bootstrap predictive, as expressions."""

import numpy as np
import sympy as sp

from infogeo.derivation.symbols import unused
from infogeo.errors import UnsupportedError
from infogeo.model import Model
from infogeo.model.derivatives import derivatives
from infogeo.theory.expansion import correction


def sample_size(model: Model) -> sp.Symbol:
    """Return N, or N_ where the model has an N of its own."""
    return sp.Symbol(unused(model, "N"), positive=True)


def sample_moments(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the symbols for the sample's s̄ and k̄₂."""
    names = list(model.parameters)

    def symbol(stem: str, *index: int) -> sp.Symbol:
        return sp.Symbol(unused(model, "_".join([stem, *(names[i] for i in sorted(index))])), real=True)

    size = range(len(names))
    return np.array([[symbol("sbar", a, b) for b in size] for a in size]), np.array(
        [symbol("kbar", a) for a in size]
    )


def expansion(model: Model, covariance: np.ndarray, bias: np.ndarray) -> sp.Expr:
    """Return p(1 + δ), the predictive through 1/N."""
    if model.atoms:
        raise UnsupportedError(
            "the expansions of the predictive are for a model with no atoms and no censoring."
        )
    score, hessian = derivatives(model)
    delta = correction(score[..., None], hessian[..., None], covariance, bias)[0]
    return model.density * (1 + delta / sample_size(model))
