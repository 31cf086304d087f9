"""The nonparametric maximum-likelihood estimate of a distribution, from censored and truncated rows.

With right censoring and delayed entry it is Kaplan and Meier's product. Otherwise it is Turnbull's (1976):
the mass lies on the innermost intervals, and is found by the EM algorithm.
"""

from typing import NamedTuple

import numpy as np

from infogeo.likelihood.observations import Observations

_MOST_STEPS, _SETTLED = 5000, 1e-7


class Steps(NamedTuple):
    """The estimate has `mass` in each of the intervals (lower, upper]. Equal ends are one value."""

    lower: np.ndarray
    upper: np.ndarray
    mass: np.ndarray

    @property
    def survival(self) -> np.ndarray:
        """The mass beyond each step."""
        return np.r_[np.cumsum(self.mass[::-1])[-2::-1], 0.0]


def _covering(first: np.ndarray, last: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Return for each step the weight of the rows whose run of steps, first to last - 1, holds it."""
    return np.cumsum(np.bincount(first, weights, count + 1) - np.bincount(last, weights, count + 1))[:-1]


def turnbull(seen: Observations) -> Steps:
    """Return the estimate for the one variable: under truncation, given the range that was seen."""
    limits, window = seen.bounds, seen.window
    lower, upper, weights = (
        np.where(seen.censored, limits[0], np.nextafter(limits[0], -np.inf)),
        limits[1],
        seen.weights,
    )
    window = np.array([np.minimum(window[0], lower), window[1]])
    starts, stops = (
        np.unique(np.r_[lower, window[1][window[1] < np.inf]]),
        np.unique(np.r_[upper, window[0][window[0] > -np.inf]]),
    )
    before = starts[np.maximum(np.searchsorted(starts, stops) - 1, 0)]
    innermost = (before < stops) & (before >= np.r_[-np.inf, stops[:-1]])
    left, right = before[innermost], stops[innermost]

    def runs(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.searchsorted(left, low), np.searchsorted(right, high, "right")

    (first, last), (entry, leaving), count = runs(lower, upper), runs(*window), len(left)
    if np.all(((last - first == 1) | (upper == np.inf)) & (window[1] == np.inf)):
        event = upper < np.inf
        at_risk = _covering(entry, np.where(event, last, first), weights, count)
        hazard = np.bincount(first[event], weights[event], count) / np.maximum(at_risk, 1)
        hazard[-1] = 1
        mass = hazard * np.r_[1, np.cumprod(1 - hazard)[:-1]]
    else:
        mass = np.full(count, 1 / count)
        for _ in range(_MOST_STEPS):
            below = np.r_[0, np.cumsum(mass)]
            watched = weights / (below[leaving] - below[entry])
            expected = _covering(first, last, weights / (below[last] - below[first]), count)
            new = mass * np.maximum(expected + watched.sum() - _covering(entry, leaving, watched, count), 0)
            mass, old = new / new.sum(), mass
            if np.abs(np.cumsum(mass - old)).max() < _SETTLED:
                break
    kept = mass > 1e-3 / seen.size
    return Steps(
        np.where(np.nextafter(left, np.inf) == right, right, left)[kept],
        right[kept],
        mass[kept] / mass[kept].sum(),
    )
