"""Running means, covariances and histograms of paired outcomes, in bounded memory."""

from dataclasses import dataclass

import numpy as np

from infogeo.risk.histogram import Histogram, histogram, pooled

_LARGEST = 1e100  # of an outcome, so that the sums of squares stay finite


@dataclass(frozen=True)
class Tally:
    """What is kept of the repetitions at one size. There is one column for each method."""

    count: int
    no_maximum: int
    not_bagged: int
    mean: np.ndarray
    scatter: np.ndarray  # sums of products about the mean
    low: np.ndarray
    high: np.ndarray
    histograms: tuple[Histogram, ...]

    @property
    def drawn(self) -> int:
        return self.count + self.no_maximum + self.not_bagged

    def standard_error(self, weights: np.ndarray) -> float:
        """Return the standard error of this combination of the means."""
        return float(np.sqrt(max(weights @ self.scatter @ weights, 0.0) / (self.count * (self.count - 1))))

    def largest_share(self) -> np.ndarray:
        """Return the share of each column's variance that is owed to its one most extreme repetition."""
        extreme = np.maximum(self.high - self.mean, self.mean - self.low) ** 2
        return np.divide(extreme, self.scatter.diagonal(), out=np.zeros_like(extreme), where=extreme > 0)


def tally(outcomes: np.ndarray, no_maximum: int = 0, not_bagged: int = 0) -> Tally:
    """Summarise outcomes, one row to a repetition."""
    outcomes = np.clip(outcomes, -_LARGEST, _LARGEST)
    mean = outcomes.sum(axis=0) / max(len(outcomes), 1)
    scatter = np.einsum("ri,rj->ij", outcomes - mean, outcomes - mean)
    ends = outcomes if len(outcomes) else mean[None]
    shape = ends.min(axis=0), ends.max(axis=0), tuple(map(histogram, outcomes.T))
    return Tally(len(outcomes), no_maximum, not_bagged, mean, scatter, *shape)


def merge(a: Tally, b: Tally) -> Tally:
    """Pool two tallies. Rounding depends on the order of merging."""
    count, step = a.count + b.count, b.mean - a.mean
    share = b.count / max(count, 1)
    filled = [each for each in (a, b) if each.count] or [a]
    return Tally(
        count,
        a.no_maximum + b.no_maximum,
        a.not_bagged + b.not_bagged,
        a.mean + step * share,
        a.scatter + b.scatter + np.outer(step, step) * (a.count * share),
        np.min([each.low for each in filled], axis=0),
        np.max([each.high for each in filled], axis=0),
        tuple(map(pooled, a.histograms, b.histograms)),
    )
