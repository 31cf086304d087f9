"""The calibrated predictive: the mean of the model's densities over a posterior whose prior is derived."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from infogeo.arguments.scalars import whole_number
from infogeo.distribution.mixture import Mixture, mixture
from infogeo.estimation.bootstrap import most_resamples
from infogeo.estimation.fit import Inference
from infogeo.estimation.importance import REPLICATES, joined
from infogeo.likelihood.given import conditions
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.prediction.bagging import nonparametric
from infogeo.prediction.ensemble import Ensemble

_FEW_ROWS = 8  # for each parameter
_DRAWS = 4096
_NOT_CALIBRATED = (
    "this result is not calibrated: the posterior has no finite mass, or cannot be followed, so it is the "
    "nonparametric bootstrap's"
)


@dataclass(frozen=True, eq=False, repr=False)
class Calibrated(Ensemble):
    """Weighted draws, in independent replicates. The `estimates` are an equally weighted sample of them."""

    draws: np.ndarray = field(kw_only=True)
    weights: np.ndarray = field(kw_only=True)
    replicates: np.ndarray = field(kw_only=True)

    @cached_property
    def mixture(self) -> Mixture:
        return mixture(self.model, self.draws, self.weights)

    @property
    def members(self) -> np.ndarray:
        return self.draws

    def mean_and_error(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = self.weights @ values
        parts = (self.replicates == np.arange(REPLICATES)[:, None]) * self.weights @ (values / mean - 1)
        return mean, parts.std(axis=0, ddof=1) * np.sqrt(REPLICATES)


def calibrated(
    inference: Inference, resamples: int | None, sampling: str, rng: np.random.Generator
) -> Ensemble:
    model, m = inference.model, len(inference.model.parameters)
    # Quasi-random points gain less in many dimensions, so more are needed there, and in a small regression,
    # whose members differ widely beyond its rows.
    small = bool(conditions(model)) and inference.size < _FEW_ROWS * m
    count = (
        _DRAWS * 2 ** min(max((m // 8).bit_length(), small), 3)
        if resamples is None
        else whole_number(resamples, "resamples", 1, most_resamples(m))
    )
    if (posterior := inference.posterior) is None:
        return replace(nonparametric(inference.fit, resamples, sampling, rng), remarks=(_NOT_CALIBRATED,))
    points, weights, replicates = joined(posterior.parts(max(count, 64 * REPLICATES), rng, True))
    draws = unconstrained(model).to_parameters(points).T
    picks = np.minimum(
        np.searchsorted(np.cumsum(weights), (np.arange(count) + rng.random()) / count), len(weights) - 1
    )
    remark = f"{len(weights):,} weighted draws under {posterior.prior}"
    for (boundary, *_), mass in zip(posterior.limits, posterior.masses(True)[1:].mean(axis=1), strict=True):
        name, end = list(model.parameters)[np.abs(boundary.direction).argmax()], boundary.direction.sum() > 0
        remark += f", with {mass:.0%} of the weight at the {'upper' if end else 'lower'} limit of {name}"
    return Calibrated(
        model,
        draws[rng.permutation(picks)],
        None,
        count,
        sampling,
        remarks=(remark,),
        draws=draws,
        weights=weights,
        replicates=replicates,
    )
