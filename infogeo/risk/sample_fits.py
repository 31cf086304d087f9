"""The fits of a block's samples, whose estimates are known, in the form that the predictive methods take."""

from collections.abc import Callable
from functools import cache

import numpy as np

from infogeo.estimation.continuation import whitened
from infogeo.estimation.fit import Fit
from infogeo.estimation.step import spectrum
from infogeo.estimation.verification import Maximum
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.misspecification.truth import Columns, own_columns
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.model.structure import is_smooth

_LEAST_EIGENVALUE = 1e-3  # of a curvature with a unit diagonal, that can be whitened in one pass
_QUIET = 1e-10  # a rounding error that shows no loss to statistics centred for all the samples at once


def _bases(model: Model, samples: Columns, points: np.ndarray) -> np.ndarray:
    """Return a basis that whitens each sample, or NaN where that takes more care."""
    (m, count), likelihood = points.shape, Likelihood(model, Observations(samples))
    if not is_smooth(base_of(model)):
        return np.full((count, m, m), np.nan)
    local = likelihood.objective().evaluate(points, np.arange(count))
    values, vectors = spectrum(-local.hessian.T)
    sound = (values[:, 0] > _LEAST_EIGENVALUE) & (local.noise < _QUIET * likelihood.size)
    return np.where(sound[:, None, None], vectors / np.sqrt(values)[:, None], np.nan)


def sample_fits(model: Model, samples: Columns, estimates: np.ndarray) -> Callable[[int], Fit]:
    """Return the function from a sample's number to its fit. The caller silences NumPy's warnings."""
    points = unconstrained(model).from_parameters(estimates.T)
    bases = cache(lambda: _bases(model, samples, points))

    @cache
    def fit(row: int) -> Fit:
        likelihood = Likelihood(model, Observations(own_columns(model, samples, row)))
        point, basis = points[:, row], bases()[row]
        if not np.isfinite(basis).all():
            basis = whitened(likelihood.objective(point), point).whitening.basis
        return Fit(likelihood, Maximum(point, basis))

    return fit
