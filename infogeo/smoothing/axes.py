"""One coordinate of the data, made ready to smooth: its scale, its jumps, and what a bandwidth rule needs."""

import math
from dataclasses import dataclass, replace

import numpy as np

from infogeo.smoothing import jumps
from infogeo.smoothing.bandwidth import Margin, margin
from infogeo.smoothing.ends import End
from infogeo.smoothing.grid import axis_grid
from infogeo.smoothing.jumps import Jump
from infogeo.smoothing.scales import Scale, choose_scale
from infogeo.smoothing.ties import Untied

# The intervals allow for a power β at an end once its probability passes the first of these, or the second
# at a known bound, where the density is nearly always level.
_UNLIKELY = (0.12, 0.8)
# By the ratio of the last step's count to the next one's: the rate, per step, at which the error of spreading
# rounded values dies away from an end. Set on lognormals and gammas that were rounded to whole numbers.
_CROWDED, _DECAYS = (1.1, 1.8), (2.4, 0.85)


@dataclass(frozen=True)
class Axis:
    """A coordinate on its scale, which `ordered`, `bounds`, `jumps` and `margin` are all on.

    `jumps` are the sure ones. `shapes` and `end_steps` are the shape and the rounding of the two ends.
    """

    scale: Scale
    ordered: np.ndarray
    bounds: np.ndarray
    jumps: tuple[Jump, ...]
    margin: Margin
    doubtful: tuple[Jump, ...]
    shapes: tuple[End, ...]
    end_steps: tuple[float, ...]

    @property
    def edges(self) -> tuple[float, ...]:
        """The places of the jumps, in the data's unit."""
        places = self.scale.backward(np.array([jump.stated for jump in self.jumps]))
        # The way to the log scale and back leaves an error in proportion to the distance from the origin.
        places[np.abs(places) * self.scale.slope(places) < 1e-12 * self.scale.is_log] = 0
        return tuple(float(f"{place:.14g}") for place in places)

    @property
    def likely_edges(self) -> list[Jump]:
        """The doubtful jumps from a level of zero that count for half or more."""
        return [jump for jump in self.doubtful if jump.ratio == 0 and jump.weight >= 0.5]

    def held(self, x: np.ndarray) -> np.ndarray:
        """Move the points that lie between the data and an origin at which the density is finite.

        There dt/dx grows without limit, so they take the upper limit of the third value from the end.
        """
        ends = self.ordered[[0, -1]]
        if self.jumps:
            ends = np.array([min(ends[0], self.jumps[0].low), max(ends[1], self.jumps[-1].high)])
        finite = np.isfinite([self.scale.low, self.scale.high]) & [each is None for each in self.scale.poles]
        low, high = np.where(finite & np.isinf(self.bounds), self.scale.backward(ends), [-np.inf, np.inf])
        inside = np.where(
            _have_edges(self.ordered, self.jumps), ends, self.ordered.take([2, -3], mode="wrap")
        )
        return np.select([x < low, x > high], list(self.scale.backward(inside)), x)

    def leeway(self, places: np.ndarray, bandwidth: float) -> np.ndarray:
        """Return the factors for the lower and the upper limits that allow for what the data leave open."""
        factors = jumps.leeway(self.doubtful, places, bandwidth)
        for side, shape in enumerate(self.shapes):
            end, inward = self.ordered[-side], 1 - 2 * side
            if self.end_steps[side]:
                # Counts do not show the density's course inside the last cell, nor its effect on the next.
                step = self.end_steps[side]
                _, first, both = self._ranks(end + inward * step * np.arange(3), side)
                decay = np.interp(first / max(both - first, 5), _CROWDED, _DECAYS)
                with np.errstate(over="ignore"):
                    factors *= 1 + np.outer([-1, 1], np.exp(-decay * np.abs(places - end) / step))
            if shape.abrupt > 0.5:
                # Nearer to an abrupt end than the kernel resolves, the density may go as rank^β.
                ranks = np.maximum(self._ranks(np.append(places, end + inward * bandwidth / 3), side), 0.5)
                lowest, highest = shape.exponents(_UNLIKELY[math.isfinite(self.bounds[side])])
                factors *= np.minimum(ranks[:-1] / ranks[-1], 1) ** np.c_[[max(highest, 0), min(lowest, 0)]]
        return factors

    def _ranks(self, places: np.ndarray, side: int) -> np.ndarray:
        """Count the values below each place, or above it on side 1."""
        return np.abs(np.searchsorted(self.ordered, places) - side * len(self.ordered))

    def grid(self, bandwidth: float, dimension: int) -> np.ndarray:
        """Return the default points, in the data's unit. They stop with the data at an edge or an origin."""
        found = _have_edges(self.ordered, self.jumps)
        origins = np.isfinite([self.scale.low, self.scale.high]) & np.isinf(self.bounds)
        ends = np.where(found | origins, self.ordered[[0, -1]], self.bounds)
        return np.unique(self.scale.backward(axis_grid(self.ordered, bandwidth, ends, dimension)))

    def notes(self, name: str) -> list[str]:
        notes = []
        if self.scale.is_log:
            notes.append(f"{name} is smoothed as {self.scale.formula(name)}, the scale of its bandwidth.")
        if self.jumps:
            places = ", ".join(f"{place:.6g}" for place in self.edges)
            notes.append(f"the density may jump at {name} = {places}, so each side is smoothed apart.")
        return notes


def _stated(jump: Jump, scale: Scale, step: float) -> Jump:
    """State a jump at a round number near it. Where rounding sets its place, that is half a step exactly."""
    low, place, high = scale.backward(jump.places[:3])
    if high - low < 2 * step:
        low, high = place - step / 16, place + step / 16
    return replace(jump, stated=float(scale.forward(np.array(jumps.roundest(low, place, high)))))


def _have_edges(ordered: np.ndarray, found: tuple[Jump, ...]) -> np.ndarray:
    """Tell, for each end of the data, if a jump lies beyond it."""
    places = np.array([jump.place for jump in found])
    return np.array([(places <= ordered[0]).any(), (places >= ordered[-1]).any()])


def prepare(
    untied: Untied, rows: np.ndarray, bounds: np.ndarray, *, log: bool, edges: bool, inner: bool
) -> Axis:
    """Prepare these rows of a coordinate. The flags allow a log scale, jumps at the ends, and inner jumps."""
    values = untied.values if rows.all() else untied.values[rows]
    ordered = values if (values[1:] >= values[:-1]).all() else np.sort(values)
    scale = choose_scale(ordered, untied.distinct, bounds) if log else Scale()
    slopes = scale.slope(ordered[[0, len(ordered) // 2, -1]])
    if scale.is_log:
        values, ordered, bounds = map(scale.forward, (values, ordered, bounds))
    found, shapes = jumps.on_a_line(ordered, bounds, untied.step * slopes, inner) if edges else ([], [])
    sure = tuple(_stated(jump, scale, untied.step) for jump in found if jump.sure)
    breaks = [jump.place for jump in sure]
    described = margin(values, ordered, tuple(bounds), None, untied.resolution * slopes[1], breaks)
    doubtful = tuple(jump for jump in found if not jump.sure)
    # Heaps blur an end that fades out, as rounding blurs any end.
    widths = [untied.step if shape.abrupt > 0.5 else untied.resolution for shape in shapes]
    end_steps = tuple(width * slope for width, slope in zip(widths, slopes[::2], strict=False))
    return Axis(scale, ordered, bounds, sure, described, doubtful, tuple(shapes), end_steps)
