"""The scale on which a coordinate is smoothed: t = x, or t = log(x - low) - log(high - x).

One bandwidth cannot suit data that span orders of magnitude, or a density that is infinite at an end.
It does suit their logarithm, whose density g gives that of the data as g(t) dt/dx.
"""

import math
from dataclasses import dataclass

import numpy as np

from infogeo.smoothing.ends import lower_end
from infogeo.smoothing.jumps import roundest

# Ratios of the 95th percentile to the median. Positive data are skewed past the first, which a lognormal
# has at σ = 0.75 (a small sample needs more), and have a long tail past the second, which an exponential
# (4.3) stays well under.
_SKEWED, _LONG = 3.4, 7.0
# The logarithm must fit the lower half better by this log likelihood, or a tenth of it with a long tail.
_EVIDENCE = 5.0
# The origin stays this many rounding steps from the data, so that one step is short on the log scale.
_STEPS = 4
_FEWEST = 30
# The score of crowding toward an end past which the density may be infinite there.
_POLE = 4.5
# Past the first few values from a pole, the next one is never this many times as far.
_LEAP = 6


@dataclass(frozen=True)
class Scale:
    """The origins of the logarithms, each infinite if there is none.

    `poles` has, for each end, how far past its origin the density may be infinite, or None if it is not.
    """

    low: float = -math.inf
    high: float = math.inf
    poles: tuple[float | None, float | None] = (None, None)

    @property
    def is_log(self) -> bool:
        return math.isfinite(self.low) or math.isfinite(self.high)

    def forward(self, x: np.ndarray) -> np.ndarray:
        """Return t, which is infinite at and past an origin."""
        if not self.is_log:
            return x
        with np.errstate(divide="ignore"):
            return np.asarray(sum(side * np.log(distance) for side, distance in self._distances(x)))

    def backward(self, t: np.ndarray) -> np.ndarray:
        """Return x."""
        if math.isfinite(self.low) and math.isfinite(self.high):
            return self.low + (self.high - self.low) * np.exp(-np.logaddexp(0, -t))
        with np.errstate(over="ignore"):
            if math.isfinite(self.low):
                return self.low + np.exp(t)
            return self.high - np.exp(-t) if self.is_log else t

    def slope(self, x: np.ndarray) -> np.ndarray:
        """Return dt/dx."""
        if not self.is_log:
            return np.ones(np.shape(x))
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(sum(1 / distance for _, distance in self._distances(x)))

    def infinite_at(self) -> list[tuple[float, float]]:
        """Return the stretches, from an origin outward, in which the density may be infinite."""
        ends = zip((self.low, self.high), (-1, 1), self.poles, strict=True)
        return [(end, end + side * reach) for end, side, reach in ends if reach is not None]

    def formula(self, name: str) -> str:
        """Return t in terms of the coordinate's name."""
        sign = "+" if self.low < 0 else "-"
        above = name if self.low == 0 else f"{name} {sign} {abs(self.low):.6g}"
        terms = [f"log({above})", f"log({self.high:.6g} - {name})"]
        return " - ".join(np.compress(np.isfinite([self.low, self.high]), terms))

    def _distances(self, x: np.ndarray) -> list[tuple[int, np.ndarray]]:
        ends = ((1, self.low), (-1, self.high))
        return [(side, np.maximum(side * (x - end), 0)) for side, end in ends if math.isfinite(end)]


def choose_scale(ordered: np.ndarray, distinct: np.ndarray, bounds: np.ndarray) -> Scale:
    """Choose the scale for sorted values, which were recorded as `distinct` if they had ties."""
    n = len(ordered)
    if n < _FEWEST:
        return Scale()
    k = min(n // 4, 200)
    low, below = _pole(ordered[: k + 1], distinct[:9], bounds[0])
    high, above = _pole(-ordered[: -k - 2 : -1], -distinct[:-10:-1], -bounds[1])
    if math.isinf(low) and (distinct[0] if distinct.size else ordered[0]) >= 0:
        low = _clear_of_rounding(_origin(ordered), ordered[0], distinct[:9])
    elif math.isinf(high) and (distinct[-1] if distinct.size else ordered[-1]) <= 0:
        high = _clear_of_rounding(_origin(-ordered[::-1]), -ordered[-1], -distinct[:-10:-1])
    return Scale(low, -high, (below, above))


def _pole(ordered: np.ndarray, distinct: np.ndarray, bound: float) -> tuple[float, float | None]:
    """Return the origin for a density that is infinite at its lower end, and how far off the pole may be."""
    if ordered[1] <= ordered[0] or _crowding(ordered) < _POLE:
        return -math.inf, None
    # A far cluster crowds toward the end too, but it ends in a leap, and has not the spacings of a pole.
    distances = ordered[max(len(ordered) // 4, 3) :] - ordered[0]
    if (distances[1:] > _LEAP * distances[:-1]).any() or lower_end(ordered, 4 * len(ordered)).pole < 0.1:
        return -math.inf, None
    first = float(ordered[0])
    reach, nearest = float(ordered[:11][-1]) - first, 2 * first - float(ordered[1])
    origin = bound if first - reach < bound < first else roundest(first - reach, nearest, first)
    origin = origin if origin < first else nearest
    cleared = _clear_of_rounding(origin, first, distinct)
    if cleared < origin:
        return cleared, None
    return origin, 0.0 if origin == bound else reach


def _crowding(ordered: np.ndarray) -> float:
    """Return a standard score of how much the values crowd toward the first.

    Where F(x) ∝ (x - a)^α, the logarithms of the distances are exponential with mean 1/α (Hill).
    """
    logs = np.log(ordered[1:] - ordered[0])
    return float((np.mean(logs[-1] - logs[:-1]) - 1) * math.sqrt(len(logs) - 1))


def _origin(ordered: np.ndarray) -> float:
    """Return the origin for positive data: 0, less if their density is level at 0, or -∞ for no logarithm."""
    n = len(ordered)
    median = float(ordered[n // 2])
    if not 0 < _SKEWED * (1 + 20 / n) * median < ordered[int(0.95 * n)]:
        return -math.inf
    long = ordered[int(0.95 * n)] > _LONG * median
    if ordered[0] <= 0:
        # Zeros have no logarithm. The origin lies below them, by about the smallest of the other values.
        return -float(ordered[ordered > 0][4]) if long else -math.inf
    lower = np.maximum(ordered[: n // 2 : max(1, n // 20_000)] / median, 1e-300)
    # The lower half as half-normal or exponential in log x, against nearly uniform in log(x + median).
    t, s = -np.log(lower), np.log2(1 + lower)
    on_log = t.mean() - min(math.log(math.pi * math.e / 2 * np.mean(t * t)) / 2, 1 + math.log(t.mean()))
    shifted = min(6 * (s.mean() - 0.5) ** 2, 0.06) - s.mean() * math.log(2) - math.log(math.log(2))
    if len(lower) * (on_log - shifted) > _EVIDENCE / (10 if long else 1):
        return 0.0
    return -float(f"{median:.1g}") if long else -math.inf


def _clear_of_rounding(origin: float, first: float, distinct: np.ndarray) -> float:
    return min(origin, first - _STEPS * float(np.diff(distinct).min())) if len(distinct) > 1 else origin
