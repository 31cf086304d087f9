"""One coordinate of the data, made ready to smooth: its scale, its jumps, and what a bandwidth rule needs."""

from dataclasses import dataclass

import numpy as np

from infogeo.smoothing import jumps
from infogeo.smoothing.bandwidth import Margin, margin
from infogeo.smoothing.grid import axis_grid
from infogeo.smoothing.jumps import Jump
from infogeo.smoothing.scales import Scale, choose_scale
from infogeo.smoothing.ties import Untied

# On the log scale, how far past the data a steep rise is taken to go on.
_STEEP_REACH = 3.0


@dataclass(frozen=True)
class Axis:
    """A coordinate on its scale, which `ordered`, `bounds`, `jumps` and `margin` are all on.

    `doubts` weighs, for each end of the data that is no edge, the chance that it is one all the same.
    """

    scale: Scale
    ordered: np.ndarray
    bounds: np.ndarray
    jumps: tuple[Jump, ...]
    margin: Margin
    doubts: np.ndarray

    @property
    def edges(self) -> tuple[float, ...]:
        """The places of the jumps, in the data's unit."""
        places = self.scale.backward(np.array([jump.stated for jump in self.jumps]))
        # The way to the log scale and back leaves an error in proportion to the distance from the origin.
        places[np.abs(places) * self.scale.slope(places) < 1e-12 * self.scale.is_log] = 0
        return tuple(float(f"{place:.14g}") for place in places)

    @property
    def held(self) -> np.ndarray:
        """How far the data may reach toward an origin at which the density is finite, or else ±∞."""
        ends = self.ordered[[0, -1]]
        if self.jumps:
            ends = np.array([min(ends[0], self.jumps[0].low), max(ends[1], self.jumps[-1].high)])
        ends = ends + np.multiply(self.scale.steep, [-_STEEP_REACH, _STEEP_REACH])
        finite = np.isfinite([self.scale.low, self.scale.high]) & [each is None for each in self.scale.poles]
        return np.where(finite & np.isinf(self.bounds), self.scale.backward(ends), [-np.inf, np.inf])

    def shortfall(self, places: np.ndarray, bandwidth: float) -> np.ndarray:
        """Return the factor by which an estimate falls short if the data's ends are edges after all.

        At an edge, half of the kernel lies outside. The share inside is near 1/(1 + e^(-2.4u)), at u
        bandwidths from it, and the edge may lie up to a bandwidth beyond the data.
        """
        with np.errstate(over="ignore"):
            inward = np.array([places - self.ordered[0], self.ordered[-1] - places]) / bandwidth
        return 1 + self.doubts @ np.exp(-2.4 * np.clip(np.maximum(inward, -1 - inward), 0, 99))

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
    return jump.stated_at(float(scale.forward(np.array(jumps.roundest(low, place, high)))))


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
    found = jumps.edges(ordered, bounds, untied.step * slopes[::2]) if edges else []
    if inner:
        found += jumps.inner_jumps(ordered, scale.forward(untied.distinct))
    stated = tuple(_stated(jump, scale, untied.step) for jump in sorted(found, key=lambda jump: jump.place))
    breaks = jumps.clear_places(ordered, stated)
    described = margin(values, ordered, tuple(bounds), None, untied.resolution * slopes[1], breaks)
    reach = np.abs(ordered[[len(ordered) // 10, -1 - len(ordered) // 10]] - ordered[[0, -1]])
    free = (np.abs(bounds - ordered[[0, -1]]) > reach / 2) & ~_have_edges(ordered, stated)
    return Axis(scale, ordered, bounds, stated, described, jumps.doubts(ordered) * (free & edges))
