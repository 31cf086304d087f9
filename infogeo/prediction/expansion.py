"""The bootstrap predictives through 1/N, as proper densities.

Theorem 1 gives p̂(1 + δ), which is negative in the tails. The factor exp(asinh δ) = 1 + δ + δ²/2 + O(δ⁴) is
positive, and grows only as δ does, so its integral is finite wherever the Fisher information is.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.log_density import Columns, stable_log_density
from infogeo.compiler.program import assemble
from infogeo.errors import UnsupportedError
from infogeo.estimation.fit import Fit
from infogeo.model import Model
from infogeo.model.derivatives import partials
from infogeo.model.structure import support_moves
from infogeo.prediction.ensemble import Ensemble

_ENTRIES = 2**16


@lru_cache(maxsize=128)
def _along(model: Model) -> CheckedProgram:
    """Return the log-density's first and second derivatives along a direction, which is given last.

    The chain rule then forms r₀ + r₁z before squaring it. A Hessian's 1, z and z² would cancel at large z.
    """
    t, rows, parameters = sp.Dummy(real=True), model.column_symbols, model.parameter_symbols
    way = [sp.Dummy(real=True) for _ in parameters]
    moved = {symbol: symbol + t * r for symbol, r in zip(parameters, way, strict=True)}
    _, *along = partials(stable_log_density(model).xreplace(moved), [t], 2).values()
    found = [each.xreplace({t: sp.S.Zero}) for each in along]
    return CheckedProgram(assemble((*rows, *parameters, *way), found, rows))


@dataclass(frozen=True, eq=False)
class Expansion:
    """An estimate, with the covariance s/N = root·rootᵀ and the bias k₂/N of its resampled values."""

    model: Model
    estimate: np.ndarray
    root: np.ndarray
    bias: np.ndarray

    @np.errstate(all="ignore")
    def __call__(self, columns: Columns) -> np.ndarray:
        """Return the logarithm of the factor, before normalising, for columns of one length."""
        ways = np.column_stack([self.bias, self.root])[..., None]
        count, size = len(next(iter(columns.values()))), _ENTRIES // ways.shape[1]
        delta = np.empty(count)
        for first in range(0, count, size):
            block = [columns[symbol.name][first : first + size] for symbol in self.model.column_symbols]
            slopes, bends = _along(self.model)(*block, *self.estimate, *ways)
            # Along the root's columns, the contraction with s in Theorem 1 is a plain sum.
            delta[first : first + size] = slopes[0] + (bends[1:] + slopes[1:] ** 2).sum(axis=0) / 2
        logs = np.arcsinh(np.nan_to_num(delta, nan=np.finfo(float).max))  # NaN comes from overflow alone
        # At an end that moves, δ has a pole that may not be integrable, but its logarithm is.
        # The constant keeps the total mass above one, as it is otherwise: a search that finds less goes on.
        return np.arcsinh(logs) + 1 if support_moves(self.model) else logs


def _expanded(fit: Fit, root: np.ndarray, bias: np.ndarray) -> Ensemble:
    if fit.model.atoms:
        raise UnsupportedError(
            "an expansion is for a density with no atoms. Use a bootstrap, or the default."
        )
    return Ensemble(fit.model, fit.estimate[None], Expansion(fit.model, fit.estimate, root, bias))


def nonparametric(fit: Fit, *_: Any) -> Ensemble:
    """Return Theorem 1 with the sample's s̄ and k̄₂."""
    bias, rows = fit.sample_bias / fit.size, fit.likelihood.distinct
    scores = fit.objective.scores(fit.maximum.point, rows.rows) * np.sqrt(rows.weights)
    return _expanded(fit, fit.root @ np.linalg.qr(scores.T).R.T, bias)


def parametric(fit: Fit, *_: Any) -> Ensemble:
    """Return the expansion with the model's own g⁻¹ and k₂ at the estimate."""
    if not fit.observations.complete:
        raise UnsupportedError(
            "the parametric expansion depends on how the censoring or truncation came about, which the "
            "data do not say. Use method='nonparametric' or 'nonparametric-expansion'."
        )
    return _expanded(fit, fit.expected.covariance_root, fit.expected.bias)
