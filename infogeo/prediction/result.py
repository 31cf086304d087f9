"""`predictive`, and the result that it returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from infogeo.arguments.scalars import generator, one_of
from infogeo.estimation.fit import Inference
from infogeo.estimation.fitting import infer, read
from infogeo.model import Model
from infogeo.model.formulas import Regression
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

        return picture(self, ax, {})

    def confidence_interval(
        self,
        quantity: str,
        level: float = 0.95,
        side: str = "both",
        method: str = "calibrated",
        rng: Any = None,
    ) -> tuple[Any, Any]:
        """Return a fit's limits for a quantity, at the same covariates. Calibrated ones need no maximum."""
        return self.inference.confidence_interval(quantity, level, side, dict(self._given), method, rng)

    def summary(self) -> str:
        return summary(self)

    def __repr__(self) -> str:
        return self.summary()


def predict_from(
    inference: Inference, method: str, resamples: int | None, sampling: str, rng: np.random.Generator
) -> Predictive:
    """Return a method's predictive for a fit that is at hand."""
    return Predictive(inference, method, METHODS[method].build(inference, resamples, sampling, rng))


def predictive(
    model: Model | Regression,
    data: Any = None,
    method: str = "calibrated",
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

    `method` is "calibrated" (the mean density over `resamples` draws from a posterior, whose probabilities
    hold if the model does), "plugin" (the fitted density), "nonparametric" or "parametric" (the mean of the
    densities fitted to bootstrap samples), or "nonparametric-expansion" or "parametric-expansion" (that mean
    through 1/N). A bootstrap's `sampling` is "balanced", which has far less Monte Carlo noise, or "plain".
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
    inference = infer(*read(model, data, response=response, **recording), start)
    return predict_from(
        inference.fit if METHODS[method].needs_maximum else inference, method, resamples, sampling, rng
    )
