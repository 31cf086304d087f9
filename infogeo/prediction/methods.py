"""The five ways to predict the next observation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from infogeo.arguments.scalars import generator, one_of
from infogeo.estimation import bootstrap
from infogeo.estimation.fit import Fit, fit
from infogeo.model import Model
from infogeo.prediction import expansion
from infogeo.prediction.predictive import Predictive

DEFAULT_RESAMPLES = 2000
_MOST_BY_DEFAULT, _MOST_DRAWS_BY_DEFAULT = 50_000, 20_000_000
_BOOTSTRAPS = {"nonparametric": bootstrap.nonparametric, "parametric": bootstrap.parametric}
_EXPANSIONS = {
    "nonparametric-expansion": expansion.nonparametric,
    "parametric-expansion": expansion.parametric,
}
METHODS = ("plugin", *_BOOTSTRAPS, *_EXPANSIONS)


def _default_resamples(fitted: Fit, method: str, sampling: str) -> int:
    """Unbalanced, T resamples cost m/(2NT) against a gain of c/N². At T = 20mN that is 1/(40c) of it."""
    if method == "nonparametric" or sampling == "balanced":
        return DEFAULT_RESAMPLES
    wanted = min(
        20 * len(fitted.estimate) * fitted.size, _MOST_BY_DEFAULT, _MOST_DRAWS_BY_DEFAULT // fitted.size
    )
    return max(wanted, DEFAULT_RESAMPLES)


def predict_from(
    fitted: Fit, method: str, resamples: int | None, sampling: str, rng: np.random.Generator
) -> Predictive:
    """Return a method's predictive for a fit that is at hand."""
    if method not in _BOOTSTRAPS:
        return Predictive(
            fitted, method, expansion=_EXPANSIONS[method](fitted) if method in _EXPANSIONS else None
        )
    if method == "parametric" and len(fitted.model.variables) > 1:
        sampling = "plain"  # draws by rejection cannot be stratified
    count = _default_resamples(fitted, method, sampling) if resamples is None else resamples
    return Predictive(fitted, method, _BOOTSTRAPS[method](fitted, count, sampling, rng), sampling)


def predictive(
    model: Model,
    data: Any,
    method: str = "nonparametric",
    resamples: int | None = None,
    sampling: str = "balanced",
    rng: Any = None,
    *,
    start: Mapping[str, float] | None = None,
    censored: Any = None,
) -> Predictive:
    """Return the distribution of the next observation.

    `method` is "plugin" (the fitted density), "nonparametric" or "parametric" (the mean of the densities
    fitted to `resamples` bootstrap samples), or "nonparametric-expansion" or "parametric-expansion" (that
    mean through 1/N). `sampling` is "balanced", which has far less Monte Carlo noise, or "plain".
    `data`, `start` and `censored` are as for `fit`.
    """
    one_of(method, "method", METHODS)
    one_of(sampling, "sampling", bootstrap.SAMPLINGS)
    rng = generator(rng)
    return predict_from(fit(model, data, start, censored), method, resamples, sampling, rng)
