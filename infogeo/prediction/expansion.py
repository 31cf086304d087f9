"""The bootstrap predictives through 1/N, as proper densities.

Theorem 1 gives p̂(1 + δ), which is negative in the tails. The factor exp(asinh δ) = 1 + δ + δ²/2 + O(δ⁴) is
positive, and grows only as δ does, so its integral is finite wherever the Fisher information is.
"""

from dataclasses import dataclass

import numpy as np

from infogeo.errors import UnsupportedError
from infogeo.model import Model
from infogeo.numeric.density import Columns, derivatives
from infogeo.numeric.line import support_moves
from infogeo.prediction.fitting import Fit
from infogeo.theory.expansion import correction

_ENTRIES = 2**18


@dataclass(frozen=True, eq=False)
class Expansion:
    """An estimate, with the covariance s/N and the bias k₂/N of its resampled values."""

    model: Model
    estimate: np.ndarray
    covariance: np.ndarray
    bias: np.ndarray

    @np.errstate(all="ignore")
    def __call__(self, columns: Columns) -> np.ndarray:
        """Return the logarithm of the factor, before normalising, for columns of one length."""
        count, size = len(next(iter(columns.values()))), _ENTRIES // self.covariance.size
        delta = np.empty(count)
        for first in range(0, count, size):
            block = {name: column[first : first + size] for name, column in columns.items()}
            score, hessian = derivatives(self.model, 2)(block, list(self.estimate))
            delta[first : first + size] = correction(score, hessian, self.covariance, self.bias)
        logs = np.arcsinh(np.nan_to_num(delta, nan=np.finfo(float).max))  # NaN comes from overflow alone
        # At an end that moves, δ has a pole that may not be integrable, but its logarithm is.
        # The constant keeps the total mass above one, as it is otherwise: a search that finds less goes on.
        return np.arcsinh(logs) + 1 if support_moves(self.model) else logs


def nonparametric(fit: Fit) -> Expansion:
    """Return Theorem 1 with the sample's s̄ and k̄₂."""
    return Expansion(fit.model, fit.estimate, fit.robust_covariance, fit.sample_bias / fit.size)


def parametric(fit: Fit) -> Expansion:
    """Return the expansion with the model's own g⁻¹ and k₂ at the estimate."""
    if fit.sample.censored is not None:
        raise UnsupportedError(
            "the parametric expansion depends on how the censoring came about, which the data do not say. "
            "Use method='nonparametric' or 'nonparametric-expansion'."
        )
    geometry = fit.geometry
    covariance, bias = (
        np.asarray(a, dtype=float) / fit.size for a in (geometry.inverse_metric, geometry.bias)
    )
    return Expansion(fit.model, fit.estimate, covariance, bias.ravel())
