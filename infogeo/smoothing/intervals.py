"""From roots to intervals and bands, with bounds from counts where the data are too sparse for roots."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from infogeo.smoothing import sums
from infogeo.smoothing.cells import gather
from infogeo.smoothing.jumps import Jump
from infogeo.smoothing.roots import Resampling, Roots
from infogeo.subsampling.draws import quantile

# A root is trusted out to z standard errors where about this many times z² observations lie within one
# bandwidth: seven for a 95% interval. With fewer, halves cannot show the tails of its law.
_NEIGHBOURS = 1.8
_EFFECTIVE = 1.2
# A point is at the foot of a steep rise if its height is under _LOW times the typical one, and the mean of
# the data round it lies more than _LEAN of the way from the middle of their box to its side.
_LOW = 0.5
_LEAN = 0.25
_NARROWER = 0.5
_BESIDE = 1e-6


@dataclass(frozen=True)
class Limits:
    """The estimate with its limits, per unit of the smoothing coordinates."""

    estimate: np.ndarray
    error: np.ndarray
    low: np.ndarray
    high: np.ndarray
    sparse: np.ndarray

    def widened(self, factors: np.ndarray) -> "Limits":
        """Multiply the lower and the upper limits by the two rows of factors."""
        return replace(self, low=self.low * factors[0], high=self.high * factors[1])


def across_jumps(
    limits_at: Callable[[np.ndarray], Limits],
    points: np.ndarray,
    jumps: Sequence[Sequence[Jump]],
    period: float | None = None,
) -> Limits:
    """Return the limits, widened to those of both sides at a point that may lie on either side of a jump."""
    if not any(jumps):
        return limits_at(points)
    # Each point as it would lie on the stated side of the jumps near it, on their low sides, and their high.
    moved = np.array([points] * 3)
    for axis, jump in ((axis, jump) for axis, each in enumerate(jumps) for jump in each):
        x = points[axis] if period is None else jump.low + (points[axis] - jump.low) % period
        near = np.flatnonzero((jump.low < x) & (x < jump.high))
        up = 1 if jump.rising else -1
        stated = np.where(up * (x[near] - jump.stated) > -(_BESIDE**2), up, -up)
        for copy, side in zip(moved, np.broadcast_arrays(stated, -up, up), strict=True):
            crosses = side * (x[near] - jump.place) < _BESIDE
            copy[axis, near] = np.where(crosses, jump.place + side * _BESIDE, copy[axis, near])
    either = np.flatnonzero((moved != points).any(axis=(0, 1)))
    every = np.hstack([moved[0], *moved[1:, :, either]])
    found, count = limits_at(every if period is None else every % period), points.shape[1]
    for limit, widest in ((found.low, np.minimum), (found.high, np.maximum)):
        limit[either] = widest(limit[either], widest(*limit[count:].reshape(2, -1)))
    return Limits(*(each[:count] for each in vars(found).values()))


def limits(
    resampling: Resampling,
    method: Callable[[Resampling, np.ndarray], Roots],
    points: np.ndarray,
    exposure: np.ndarray,
    level: float,
    simultaneous: bool,
) -> Limits:
    """Return [c - s q_high(T*), c - s q_low(T*)], from max T* and min T* for a band.

    `exposure` is, at each point, the expected number of observations per unit of volume and of height.
    """
    found = sums.estimate(resampling.smoother, resampling.cells, points, resampling.n)
    tail = (1 - level) / 2
    dense = _dense(found, tail)
    low, high = _sparse_limits(resampling, found, points, exposure, tail, ~dense)

    # Where a band has no roots, it divides its error among the stretches, one bandwidth long, that hold
    # enough data to err.
    stretches = max(_stretches(points[:, found.neighbours >= 3]), 1) if simultaneous else 1
    joint = _dense(found, tail / stretches)
    extremes = np.full((2, resampling.resamples), -np.inf)
    chosen = np.flatnonzero(dense)
    for block, roots in method(resampling, points[:, chosen]) if chosen.size else ():
        where = chosen[block]
        if simultaneous:
            # A point can be among the joint ones by a lucky excess, so the maximum looks beyond them.
            lowest = roots[joint[where]].min(axis=0, initial=np.inf)
            np.maximum(extremes, [roots.max(axis=0), -lowest], out=extremes)
        roots.sort()
        low[where] = found.value[where] - found.error[where] * quantile(roots, 1 - tail)
        high[where] = found.value[where] - found.error[where] * quantile(roots, tail)

    if simultaneous:
        wide_low, wide_high = _sparse_limits(resampling, found, points, exposure, tail / stretches, ~joint)
        if joint.any():
            above, below = quantile(np.sort(extremes), 1 - tail)
            wide_low[joint] = (found.value - found.error * above)[joint]
            wide_high[joint] = (found.value + found.error * below)[joint]
        low, high = np.minimum(low, wide_low), np.maximum(high, wide_high)

    # At the foot of a steep rise the curve has detail finer than the bandwidth, and the bias correction
    # leaves the estimate too high. There the lower limit must also hold at a narrower bandwidth.
    steep = _at_foot(resampling, found, points) & (low > 0)
    if steep.any():
        narrow = sums.estimate(
            resampling.smoother.widened(_NARROWER), resampling.cells, points[:, steep], resampling.n
        )
        z = -NormalDist().inv_cdf(tail / stretches)
        low[steep] = np.minimum(low[steep], narrow.value - z * narrow.error)
    if resampling.smoother.degree > 1:
        # Only an estimate that keeps its bias can belong outside its own interval.
        low, high = np.minimum(low, found.value), np.maximum(high, found.value)
    value, low, high = np.maximum([found.value, low, high], 0)
    return Limits(value, found.error, low, high, ~joint)


def _dense(found: sums.Estimate, tail: float) -> np.ndarray:
    squared = max(NormalDist().inv_cdf(tail) ** 2, 2)
    return (found.neighbours >= _NEIGHBOURS * squared) & (found.effective >= _EFFECTIVE * squared)


def _at_foot(resampling: Resampling, found: sums.Estimate, points: np.ndarray) -> np.ndarray:
    back, forward = resampling.smoother.box(points, sums.FAR)
    lean = np.abs(2 * found.lean + back - forward) / (back + forward)
    steep = lean.max(axis=0) > _LEAN + 1 / np.sqrt(3 * np.maximum(found.surrounding, 1))
    if not steep.any():
        return steep
    heights = gather(resampling.cells.positions, 1, resampling.cells.counts * resampling.cells.weights).counts
    return steep & (found.value < _LOW * (heights @ heights) / heights.sum() / (resampling.n or 1))


def _stretches(points: np.ndarray) -> int:
    return len(gather(points, 1)) if points.size else 0


def _sparse_limits(
    resampling: Resampling,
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
    # A few observations show their spread badly, so take the variance that Poisson counts would have.
    error = np.hypot(error, value / np.sqrt(resampling.n or np.inf))
    # The variance grows with the height: the score limit f solves (f - c)² = z² (s² + (f - c) ∫L²/n).
    growth = z**2 * resampling.smoother.roughness(here) / exposure[chosen] / 2
    score = np.maximum(value, 0) + growth + np.hypot(growth, z * error)
    # The exact Poisson limit for the mean height within one bandwidth.
    volume = np.add(*resampling.smoother.box(here, 1)).prod(axis=0)
    count = found.neighbours[chosen]
    exact = gammainccinv(count + 1, tail) / (volume * exposure[chosen])
    low[chosen] = np.where(count > 0, value - z * error, 0)
    score[found.surrounding[chosen] == 0] = 0
    high[chosen] = np.maximum(score, np.where(count < z**2, exact, 0))
    return low, high
