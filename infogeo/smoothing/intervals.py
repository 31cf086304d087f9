"""From roots to intervals and bands, with bounds from counts where the data are too sparse for roots."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from infogeo.smoothing import sums
from infogeo.smoothing.cells import gather
from infogeo.smoothing.roots import Resampling, Roots
from infogeo.subsampling.draws import quantile

# A root is trusted out to z standard errors where about this many times z² observations lie within one
# bandwidth: ten for a 95% interval. With fewer, some halves have almost no spread and T* explodes.
_NEIGHBOURS = 2.6
_EFFECTIVE = 1.6


@dataclass(frozen=True)
class Limits:
    """The estimate with its limits, per unit of the smoothing coordinates."""

    estimate: np.ndarray
    error: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sparse: np.ndarray


def limits(
    plan: Resampling,
    method: Callable[[Resampling, np.ndarray], Roots],
    points: np.ndarray,
    exposure: np.ndarray,
    level: float,
    simultaneous: bool,
) -> Limits:
    """Return [c - s q_high(T*), c - s q_low(T*)], from max T* and min T* for a band.

    `exposure` is, at each point, the expected number of observations per unit of volume and of height.
    """
    found = sums.estimate(plan.smoother, plan.cells, points, plan.n)
    tail = (1 - level) / 2
    dense = _dense(found, tail)
    low, high = _sparse_limits(plan, found, points, exposure, tail, ~dense)

    # A band shares its error among the stretches, one bandwidth long, that hold enough data to err.
    stretches = max(_stretches(points[:, found.neighbours >= 3]), 1) if simultaneous else 1
    joint = _dense(found, tail / stretches)
    extremes = np.full((2, plan.resamples), -np.inf)
    chosen = np.flatnonzero(dense)
    for block, roots in method(plan, points[:, chosen]) if chosen.size else ():
        where = chosen[block]
        if simultaneous and joint[where].any():
            part = roots[joint[where]]
            np.maximum(extremes, [part.max(axis=0), -part.min(axis=0)], out=extremes)
        roots.sort()
        low[where] = found.value[where] - found.error[where] * quantile(roots, 1 - tail)
        high[where] = found.value[where] - found.error[where] * quantile(roots, tail)

    if simultaneous:
        wide_low, wide_high = _sparse_limits(plan, found, points, exposure, tail / stretches, ~joint)
        if joint.any():
            share = min(_stretches(points[:, joint]) / stretches, 1)
            above, below = quantile(np.sort(extremes), 1 - tail * share)
            wide_low[joint] = (found.value - found.error * above)[joint]
            wide_high[joint] = (found.value + found.error * below)[joint]
        low, high = np.minimum(low, wide_low), np.maximum(high, wide_high)
    value, low, high = np.maximum([found.value, low, high], 0)
    return Limits(value, found.error, low, high, ~joint)


def _dense(found: sums.Estimate, tail: float) -> np.ndarray:
    squared = max(NormalDist().inv_cdf(tail) ** 2, 2)
    return (found.neighbours >= _NEIGHBOURS * squared) & (found.effective >= _EFFECTIVE * squared)


def _stretches(points: np.ndarray) -> int:
    return len(gather(points, 1)) if points.size else 0


def _sparse_limits(
    plan: Resampling,
    found: sums.Estimate,
    points: np.ndarray,
    exposure: np.ndarray,
    tail: float,
    chosen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return limits that need no resampling, filled in at the chosen points."""
    low, high = np.zeros((2, len(chosen)))
    if not chosen.any():
        return low, high
    from scipy.special import gammainccinv

    z = -NormalDist().inv_cdf(tail)
    here, value, error = points[:, chosen], found.value[chosen], found.error[chosen]
    # The variance grows with the height: the score limit f solves (f - c)² = z² (s² + (f - c) ∫L²/n).
    growth = z**2 * plan.smoother.roughness(here) / exposure[chosen] / 2
    score = np.maximum(value, 0) + growth + np.hypot(growth, z * error)
    # The exact Poisson limit for the mean height within one bandwidth.
    bounds = plan.smoother.bounds
    volume = (np.minimum(bounds[:, 1:] - here, 1) + np.minimum(here - bounds[:, :1], 1)).prod(axis=0)
    count = found.neighbours[chosen]
    exact = gammainccinv(count + 1, tail) / (volume * exposure[chosen])
    low[chosen] = value - z * error
    high[chosen] = np.maximum(score, np.where(count < z**2, exact, 0))
    return low, high
