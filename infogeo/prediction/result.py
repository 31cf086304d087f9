"""`predictive`, and the result that it returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from infogeo.arguments.scalars import generator, one_of
from infogeo.estimation.fit import Fit, fit_likelihood, read
from infogeo.model import Model
from infogeo.prediction.methods import METHODS, SAMPLINGS
from infogeo.prediction.predictive import PredictiveDistribution
from infogeo.prediction.summary import summary


class Predictive(PredictiveDistribution):
    """The distribution of the next observation, with the methods of a frozen SciPy distribution."""

    def plot(self, ax: Any = None) -> Any:
        """Draw the data, the plug-in and the predictive, beside a view of the tail, and return the Figure.

        Given one Axes, draw the first panel alone on it, and return it.
        """
        from infogeo.prediction.plot_data import picture

        return picture(self, ax)

    def summary(self) -> str:
        return summary(self)

    def __repr__(self) -> str:
        return self.summary()


def predict_from(
    fit: Fit, method: str, resamples: int | None, sampling: str, rng: np.random.Generator
) -> Predictive:
    """Return a method's predictive for a fit that is at hand."""
    return Predictive(fit, method, METHODS[method].build(fit, resamples, sampling, rng))


def predictive(
    model: Model,
    data: Any = None,
    method: str = "nonparametric",
    resamples: int | None = None,
    sampling: str = "balanced",
    rng: Any = None,
    *,
    start: Mapping[str, float] | None = None,
    response: Any = None,
    censored: Any = None,
    lower: Any = None,
    upper: Any = None,
    truncated: tuple[Any, Any] | None = None,
    counts: Any = None,
) -> Predictive:
    """Return the distribution of the next observation, before any censoring or truncation.

    `method` is "plugin" (the fitted density), "nonparametric" or "parametric" (the mean of the densities
    fitted to `resamples` bootstrap samples), or "nonparametric-expansion" or "parametric-expansion" (that
    mean through 1/N). `sampling` is "balanced", which has far less Monte Carlo noise, or "plain".
    `data` and the arguments after `rng` are as for `fit`.
    """
    one_of(method, "method", tuple(METHODS))
    one_of(sampling, "sampling", SAMPLINGS)
    rng = generator(rng)
    recording = {
        "censored": censored,
        "lower": lower,
        "upper": upper,
        "truncated": truncated,
        "counts": counts,
    }
    fit = fit_likelihood(*read(model, data, response=response, **recording), start)
    return predict_from(fit, method, resamples, sampling, rng)
