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
# The logarithm must fit the lower half better by this log likelihood. A tenth of it is enough for a long tail
# that starts near 0. One that starts elsewhere needs less as n grows, since an edge there then shows clearly.
_EVIDENCE = 5.0
# Per value, that log likelihood is about +0.005 for a shifted lognormal and -0.005 for a Pareto. The first
# suffers more from the wrong choice, so it is given this much. At most so many values are looked at.
_EVEN, _MOST = 0.002, 20_000
# The origin stays this many rounding steps from the data, so that one step is short on the log scale.
_STEPS = 4
_FEWEST = 30
# The score of crowding toward an end past which the density may be infinite there.
_POLE = 4.5
# The values that follow those nearest to a pole are never this many times as dense.
_DENSER = 2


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
    low, below = _lower_origin(ordered, distinct, bounds[0])
    high, above = _lower_origin(-ordered[::-1], -distinct[::-1], -bounds[1])
    return Scale(low, -high, (below, above))


def _lower_origin(ordered: np.ndarray, distinct: np.ndarray, bound: float) -> tuple[float, float | None]:
    """Return the origin for a pole at the lower end or for a long upper tail, and the pole's reach."""
    origin, reach = _pole(ordered, distinct[:9], bound)
    if math.isfinite(origin):
        return origin, reach
    origin = _threshold(ordered, bound)
    if math.isinf(origin) and (distinct[0] if distinct.size else ordered[0]) >= 0:
        origin = _for_tail(ordered, 0.0, _EVIDENCE / 10)
    return _clear_of_rounding(origin, ordered[0], distinct[:9]), None


def _threshold(ordered: np.ndarray, bound: float) -> float:
    """Return the origin for skewed values that start far from 0, or -∞."""
    n = len(ordered)
    first, tenth, quartile, median = ordered[[0, 10, n // 4, n // 2]].tolist()
    # The quartile lies halfway to the median under a level density, and further in a cluster.
    if n < 2 * _FEWEST or tenth <= first or quartile - first > (0.55 - n**-0.5) * (median - first):
        return -math.inf
    if 0 <= first <= median / 4:
        return -math.inf
    origin = _for_tail(ordered[1:], first, _EVIDENCE * min(200 / n, 1) - min(n, _MOST) * _EVEN)
    # The origin is a round number, clear of where the density may start.
    clear = max(first - origin, 2 * (tenth - first)) if math.isfinite(origin) else 1
    place = round(min(origin, first - clear), -math.floor(math.log10(clear / 2)))
    return max(place, bound) if origin == first > bound else place


def _pole(ordered: np.ndarray, distinct: np.ndarray, bound: float) -> tuple[float, float | None]:
    """Return the origin for a density that is infinite at its lower end, and how far off the pole may be."""
    k = min(len(ordered) // 4, 200)
    # A far cluster crowds toward the end too, but the values past its gap lie close together again.
    if ordered[k] - ordered[0] > _DENSER * (ordered[2 * k] - ordered[k]):
        return -math.inf, None
    ordered = ordered[: k + 1]
    if not _is_crowded(ordered) or lower_end(ordered, 4 * len(ordered)).pole < 0.1:
        return -math.inf, None
    # Values that stop well short of 0, and are even on a log scale, have an edge.
    if ordered[5] < 2 * ordered[0] and not _is_crowded(np.log(ordered)):
        return -math.inf, None
    first = float(ordered[0])
    reach, nearest = float(ordered[:11][-1]) - first, 2 * first - float(ordered[1])
    origin = bound if first - reach < bound < first else roundest(first - reach, nearest, first)
    origin = origin if origin < first else nearest
    cleared = _clear_of_rounding(origin, first, distinct)
    if cleared < origin:
        return cleared, None
    return origin, 0.0 if origin == bound else reach


def _is_crowded(ordered: np.ndarray) -> bool:
    """Tell if the values crowd toward the first as they do toward a pole.

    Where F(x) ∝ (x - a)^α, the logarithms of the distances are exponential with mean 1/α (Hill).
    """
    if ordered[1] <= ordered[0]:
        return False
    logs = np.log(ordered[1:] - ordered[0])
    return bool((np.mean(logs[-1] - logs[:-1]) - 1) * math.sqrt(len(logs) - 1) >= _POLE)


def _for_tail(ordered: np.ndarray, start: float, evidence_if_long: float) -> float:
    """Return the origin for values past `start`: that, less if they are level there, or -∞ for none."""
    n = len(ordered)
    median, far = (float(ordered[rank]) - start for rank in (n // 2, int(0.95 * n)))
    if not 0 < _SKEWED * (1 + 20 / n) * median < far:
        return -math.inf
    long = far > _LONG * median
    if ordered[0] <= start:
        # These have no logarithm. The origin lies below them, by about the smallest of the other values.
        return 2 * start - float(ordered[ordered > start][4]) if long else -math.inf
    lower = np.maximum((ordered[: n // 2 : max(1, n // _MOST)] - start) / median, 1e-300)
    # The lower half as half-normal or exponential in log x, against nearly uniform in log(x + median).
    t, s = -np.log(lower), np.log2(1 + lower)
    on_log = t.mean() - min(math.log(math.pi * math.e / 2 * np.mean(t * t)) / 2, 1 + math.log(t.mean()))
    shifted = min(6 * (s.mean() - 0.5) ** 2, 0.06) - s.mean() * math.log(2) - math.log(math.log(2))
    if len(lower) * (on_log - shifted) > (evidence_if_long if long else _EVIDENCE):
        return start
    return start - float(f"{median:.1g}") if long else -math.inf


def _clear_of_rounding(origin: float, first: float, distinct: np.ndarray) -> float:
    return min(origin, first - _STEPS * float(np.diff(distinct).min())) if len(distinct) > 1 else origin
