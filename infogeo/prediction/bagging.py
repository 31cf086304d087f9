"""The two bootstrap predictives: the mean of the densities that are fitted to resamples."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from infogeo.estimation import bootstrap
from infogeo.estimation.far_tails import far_tails
from infogeo.estimation.fit import Fit
from infogeo.prediction.ensemble import Ensemble

DEFAULT_RESAMPLES = 2000
_MOST_BY_DEFAULT, _MOST_DRAWS_BY_DEFAULT = 50_000, 20_000_000
_MOST_FOR_TAILS, _MOST_DRAWS_FOR_TAILS = 128_000, 8_000_000
_MEMBERS_FOR_ERROR = 128_000


@dataclass(frozen=True, eq=False, repr=False)
class Bagged(Ensemble):
    scores: np.ndarray = field(kw_only=True)

    @property
    def members(self) -> np.ndarray:
        return self.estimates[:_MEMBERS_FOR_ERROR]

    def mean_and_error(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Balancing removes the part that is linear in a resample's score, but for the share redrawn."""
        count, scores = len(values), self.scores[: len(values)]
        if count < scores.shape[1] + 3:
            return values.mean(axis=0), np.full(values.shape[1], np.nan)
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
        return values.mean(axis=0), np.sqrt(variance / self.resamples)

    def notes(self) -> list[str]:
        return [
            f"{self.resamples:,} {self.sampling} resamples: "
            f"{self.at_boundary:,} at the boundary, {self.redrawn:,} redrawn",
            *self.remarks,
        ]


@np.errstate(all="ignore")
def _bagged(
    fit: Fit, draw: Callable[[int], bootstrap.Resamples], first: int, chosen: int | None, sampling: str
) -> Bagged:
    """Draw the `chosen` number of resamples, or else `first` and as many more as the far levels need."""
    found = draw(first if chosen is None else chosen)
    most = min(
        _MOST_FOR_TAILS,
        _MOST_DRAWS_FOR_TAILS // (fit.likelihood.distinct.rows * (1 + 9 * fit.likelihood.needs_quadrature)),
    )
    tails = far_tails(fit.likelihood, fit.estimate) if chosen is None and most >= 2 * first else None
    while tails and 2 * (count := len(found.estimates)) <= most and tails.level_error(found.estimates) > 1:
        found = found.joined(draw(count))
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
    return _bagged(
        fit,
        lambda count: bootstrap.nonparametric(fit, count, sampling, rng),
        DEFAULT_RESAMPLES,
        resamples,
        sampling,
    )


def parametric(fit: Fit, resamples: int | None, sampling: str, rng: np.random.Generator) -> Bagged:
    if len(fit.model.variables) > 1:
        sampling = "plain"  # draws by rejection cannot be stratified
    # Unbalanced, T resamples cost m/(2NT) against a gain of c/N². At T = 20mN that is 1/(40c) of it.
    wanted = min(20 * len(fit.estimate) * fit.size, _MOST_BY_DEFAULT, _MOST_DRAWS_BY_DEFAULT // fit.size)
    first = max(wanted if sampling == "plain" else 0, DEFAULT_RESAMPLES)
    return _bagged(
        fit, lambda count: bootstrap.parametric(fit, count, sampling, rng), first, resamples, sampling
    )
