"""What `fit` returns: a fit that can also be tested and drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from infogeo.errors import UnsupportedError
from infogeo.estimation.fit import Fit, Inference
from infogeo.estimation.likelihood_ratio import likelihood_ratio
from infogeo.estimation.posterior import Posterior
from infogeo.estimation.significance import Significance, goodness_of_fit


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(Fit):
    """A verified maximum of the likelihood. Matrices are in the order of the model's parameters."""

    estimator = "ml"

    def goodness_of_fit(self, resamples: int | None = None, rng: Any = None) -> Significance:
        """Return Anderson and Darling's statistic, or its like for counts and censored rows, with a p-value.

        That comes from refitting simulated samples, which are rounded, censored and truncated as the data
        were.
        """
        return goodness_of_fit(self.fit, resamples, rng)

    def test(self, smaller: Fit, resamples: int | None = None, rng: Any = None) -> Significance:
        """Return the likelihood-ratio test of a model that is nested in this one, fitted to the same rows.

        The p-value is simulated if `resamples` are given, or if the smaller model lies on a boundary of this
        one.
        """
        return likelihood_ratio(self.fit, getattr(smaller, "fit", smaller), resamples, rng)

    def plot(
        self,
        kind: str = "probability",
        ax: Any = None,
        *,
        given: Any = None,
        level: float = 0.95,
        rng: Any = 0,
    ) -> Any:
        """Draw "probability" paper, the "return-level" against its period, or the quantile "residuals".

        Bands are pointwise, at the `level`. A regression is drawn at the `given` row, to which the data are
        moved. It returns the Figure, or `ax` if that is given.
        """
        from infogeo.estimation.plot_data import picture

        return picture(self, kind, ax, given, level, rng)


@dataclass(frozen=True, eq=False, repr=False)
class FirthFit(FitResult):
    """Firth's estimate. Tests, and limits other than Wald's, are those of the likelihood itself."""

    plain: Inference
    estimator = "firth"

    @property
    def fit(self) -> Fit:
        return self.plain.fit

    @cached_property
    def posterior(self) -> Posterior | None:
        return self.plain.posterior

    @property
    def notes(self) -> list[str]:
        return ["Firth's estimate"]

    @property
    def _bias(self) -> np.ndarray:
        return np.zeros(len(self.estimate))

    @cached_property
    def sample_bias(self) -> np.ndarray:
        raise UnsupportedError(
            "the sample's bias is that of the maximum-likelihood estimate, not of Firth's."
        )
