"""The two bootstrap predictives: the mean of the densities that are fitted to resamples."""

from dataclasses import dataclass, field

import numpy as np

from infogeo.estimation import bootstrap
from infogeo.estimation.fit import Fit
from infogeo.prediction.ensemble import Ensemble

DEFAULT_RESAMPLES = 2000
_MOST_BY_DEFAULT, _MOST_DRAWS_BY_DEFAULT = 50_000, 20_000_000
_MEMBERS_FOR_ERROR = 4000


@dataclass(frozen=True, eq=False, repr=False)
class Bagged(Ensemble):
    scores: np.ndarray = field(kw_only=True)

    @property
    def members(self) -> np.ndarray:
        return self.estimates[:_MEMBERS_FOR_ERROR]

    def relative_error(self, values: np.ndarray) -> np.ndarray:
        """Balancing removes the part that is linear in a resample's score, but for the share redrawn."""
        count, scores = len(values), self.scores[: len(values)]
        if count < scores.shape[1] + 3:
            return np.full(values.shape[1], np.nan)
        deviations = values / values.mean(axis=0) - 1
        variance = deviations.var(axis=0, ddof=1)
        if self.sampling == "balanced":
            basis = np.linalg.qr(scores - scores.mean(axis=0))[0]
            residual = ((deviations - basis @ (basis.T @ deviations)) ** 2).sum(axis=0) / (
                count - len(basis.T) - 1
            )
            variance = residual + min(2 * self.redrawn / self.resamples, 1) * np.maximum(
                variance - residual, 0
            )
        return np.sqrt(variance / self.resamples)

    def notes(self) -> list[str]:
        return [
            f"{self.resamples:,} {self.sampling} resamples: "
            f"{self.at_boundary:,} at the boundary, {self.redrawn:,} redrawn"
        ]


def _bagged(fit: Fit, found: bootstrap.Resamples, sampling: str) -> Bagged:
    count = len(found.estimates)
    return Bagged(
        fit.model,
        found.estimates,
        None,
        count,
        sampling,
        found.redrawn,
        found.at_boundary,
        scores=found.scores,
    )


def nonparametric(fit: Fit, resamples: int | None, sampling: str, rng: np.random.Generator) -> Bagged:
    count = DEFAULT_RESAMPLES if resamples is None else resamples
    return _bagged(fit, bootstrap.nonparametric(fit, count, sampling, rng), sampling)


def parametric(fit: Fit, resamples: int | None, sampling: str, rng: np.random.Generator) -> Bagged:
    if len(fit.model.variables) > 1:
        sampling = "plain"  # draws by rejection cannot be stratified
    if resamples is None:
        # Unbalanced, T resamples cost m/(2NT) against a gain of c/N². At T = 20mN that is 1/(40c) of it.
        wanted = min(20 * len(fit.estimate) * fit.size, _MOST_BY_DEFAULT, _MOST_DRAWS_BY_DEFAULT // fit.size)
        resamples = max(wanted if sampling == "plain" else 0, DEFAULT_RESAMPLES)
    return _bagged(fit, bootstrap.parametric(fit, resamples, sampling, rng), sampling)
