"""Where a curve is highest, with an interval from the highest points of debiased halves.

A peak is a zero of the slope, so its bandwidth is that of a derivative, h ∝ N^(-1/7). A half's peak varies
about the whole sample's as much as that does about the truth, so its percentiles are the interval.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from infogeo.kernels import KERNELS
from infogeo.results import figures, summary
from infogeo.smoothing import sums
from infogeo.smoothing.bandwidth import margin, plug_in
from infogeo.smoothing.cells import FINE, Cells, Frame, coarsen, gather
from infogeo.smoothing.jumps import Jump, breaks_of
from infogeo.smoothing.periods import Variation
from infogeo.smoothing.scales import Scale
from infogeo.smoothing.smoother import Smoother
from infogeo.subsampling import draws

_RATIO = 2 ** (-1 / 7)
_SCAN = 1 / 4
_REFINEMENT = 32
# On a log scale, dt/dx can lift a lone observation above the bulk. A peak has this many within a bandwidth.
_FEWEST = 7
# An interval stops just short of the whole circle, which would be written like a single point.
_WHOLE = 0.998


@dataclass(frozen=True, repr=False)
class Peak:
    """The place of the highest value. On a circle, low > high means that the interval passes through 0."""

    estimate: float
    low: float
    high: float
    level: float
    bandwidth: float
    period: float | None
    unit: str | None
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        estimate, low, high = map(self._written, (self.estimate, self.low, self.high))
        return summary([f"Peak at {estimate}, {100 * self.level:g}% interval {low} to {high}"], self.notes)

    def _written(self, place: float) -> str:
        if self.unit is None or self.period is None or self.period < 12:
            return figures(place, abs(self.high - self.low)) + (f" {self.unit}s" if self.unit else "")
        days, minutes = divmod(round(60 * place) % round(60 * self.period), 24 * 60)
        time = f"{minutes // 60:02}:{minutes % 60:02}"
        if self.period == 7 * 24:
            return f"{('Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun')[days]} {time}"
        return time if self.period <= 24 else f"day {days + 1} {time}"


@dataclass(frozen=True)
class PeakSearch:
    """All that is needed to find the peak later, and the same one each time.

    `keep_bandwidth` is set if the user chose the curve's bandwidth, which is then the peak's too.
    The jumps and `resolution` are in the frame's coordinates.
    """

    smoother: Smoother
    cells: Cells
    frame: Frame
    keep_bandwidth: bool
    seed: int
    jumps: tuple[Jump, ...]
    resolution: float
    scale: Scale = field(default_factory=Scale)
    variation: Variation | None = None
    likely_edges: tuple[Jump, ...] = ()

    def outward(self, places: np.ndarray) -> np.ndarray:
        """Convert places to the user's coordinates."""
        return self.scale.backward(self.frame.origin[0] + self.frame.unit[0] * places)

    def heights(self, grid: np.ndarray) -> tuple[sums.Estimate, np.ndarray]:
        """Return the curve as the user sees it, and the factor that takes it there from the scale."""
        found = sums.estimate(self.smoother, self.cells, grid[None], None)
        slope = self.scale.slope(self.outward(grid))
        if self.scale.is_log:
            slope = slope * (found.neighbours >= min(_FEWEST, found.neighbours.max()))
            slope /= slope.max()
        return replace(found, value=found.value * slope, error=found.error * slope), slope


def locate(search: PeakSearch, level: float, resamples: int, period: float | None, unit: str | None) -> Peak:
    """Find the peak and its interval."""
    if poles := search.scale.infinite_at():
        note = "the density rises without limit toward an end of the data."
        bandwidth = float(search.frame.unit[0])
        return Peak(
            poles[0][0], min(map(min, poles)), max(map(max, poles)), level, bandwidth, period, unit, (note,)
        )
    search = _for_slopes(search)
    circle, rng = search.smoother.period, np.random.default_rng(search.seed)
    grid = _candidates(search)
    fitted, slope = search.heights(grid)
    best = grid[fitted.value.argmax()]

    tail = (1 - level) / 2
    found = [_tops_of_halves(search, grid, fitted.value, slope, resamples, rng)]
    if search.variation is not None:
        found.append(_tops_between_periods(search, search.variation, grid, fitted.value, resamples, rng))
    ends = np.array([_percentiles(grid[tops], best, tail, circle) for tops in found])
    low, high = ends.min(), ends.max()
    for jump in search.jumps:
        # A peak at a jump is as uncertain as the jump is.
        nearest = jump if circle is None else jump.moved(circle * round((jump.place - best) / circle))
        if nearest.low < high + _SCAN / _REFINEMENT and low - _SCAN / _REFINEMENT < nearest.high:
            low, high = min(low, nearest.low), max(high, nearest.high)
    for edge in search.likely_edges:
        # If the data do stop there, the curve is twice as high as it seems.
        there = search.heights(np.array([edge.place, best]))[0]
        if 2 * there.value[0] + np.hypot(*there.error) > there.value[1]:
            low, high = min(low, edge.low), max(high, edge.high)
    if circle is not None and high - low > _WHOLE * circle:
        low, high = best - _WHOLE / 2 * circle, best + _WHOLE / 2 * circle
    notes = []
    if _across_trough(fitted, circle is not None)[found].mean(axis=1).max() > tail:
        notes.append(
            "two or more peaks cannot be told apart: which is highest changes from one half of the data "
            "to another, and the interval spans them."
        )
    elif circle is not None and high - low > circle / 2:
        notes.append("there is no clear peak: places over half of the period cannot be told apart from it.")
    places = search.outward(np.array([best, low, high]))
    estimate, low, high = (places if period is None else places % period % period).tolist()
    return Peak(estimate, low, high, level, float(search.frame.unit[0]), period, unit, tuple(notes))


def _tops_of_halves(
    search: PeakSearch,
    grid: np.ndarray,
    curve: np.ndarray,
    slope: np.ndarray,
    resamples: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the index of each half's highest point."""
    smoother = search.smoother
    cells = sums.within_reach(smoother, coarsen(search.cells, 1 / 8, smoother.breaks), grid[None], resamples)
    kept = draws.halves(cells.counts, resamples, rng)
    heights, tops = np.full(resamples, -np.inf), np.zeros(resamples, np.intp)
    for block, (whole,), (first,) in sums.resampled(smoother, cells, grid[None], kept, 1):
        first *= slope[block, None]
        first += (curve[block] - whole * slope[block])[:, None] / 2
        tops = np.where(first.max(axis=0) > heights, block[first.argmax(axis=0)], tops)
        heights = np.maximum(heights, first.max(axis=0))
    return tops


def _tops_between_periods(
    search: PeakSearch,
    variation: Variation,
    grid: np.ndarray,
    curve: np.ndarray,
    resamples: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the highest points of the curve plus its residual curves, with weights from Student's law."""
    residuals = variation.curves(search.smoother, grid[None])
    # A period that is busier throughout moves no peak.
    residuals -= np.outer(curve, curve @ residuals / (curve @ curve))
    tops = []
    for start in range(0, resamples, 256):
        count = min(256, resamples - start)
        spread = np.sqrt(rng.chisquare(variation.freedom, count) / variation.freedom)
        weights = rng.normal(size=(residuals.shape[1], count)) / spread
        tops.append((curve[:, None] + residuals @ weights).argmax(axis=0))
    return np.concatenate(tops)


def _percentiles(places: np.ndarray, best: float, tail: float, circle: float | None) -> tuple[float, float]:
    """Return an interval that holds `best` and all but the tails of the places."""
    places = np.sort(places)
    if circle is not None:
        # Cut the circle where the places leave the widest gap.
        cut = (np.diff(places, append=places[0] + circle).argmax() + 1) % len(places)
        start = best - (best - places[cut] + _SCAN / _REFINEMENT) % circle
        places = np.sort(start + (places - start) % circle)
    return min(float(draws.quantile(places, tail)), best), max(float(draws.quantile(places, 1 - tail)), best)


def _for_slopes(search: PeakSearch) -> PeakSearch:
    """Change to the peak's own bandwidth, and to the Gaussian kernel, whose estimate has a smooth slope."""
    bounds, circle, cells = search.smoother.bounds, search.smoother.period, search.cells
    own = 1.0
    if len(cells) > 1:
        order = np.argsort(cells.positions[0])
        values, step = (
            np.repeat(cells.positions[0, order], cells.counts[order]),
            max(search.resolution, 4 * FINE[1]),
        )
        described = margin(
            values, values, tuple(bounds[0]), circle, step, [jump.place for jump in search.jumps]
        )
        own = float(plug_in([described], derivative=1)[1][0])
    factor = 1.0 if search.keep_bandwidth else own
    jumps = tuple(jump.moved(0, factor) for jump in search.jumps)
    breaks = breaks_of([jumps])
    smoother = Smoother(KERNELS["gaussian"], bounds / factor, circle and circle / factor, breaks)
    smoother = smoother.debiased(_RATIO)
    return replace(
        search,
        # A bandwidth wider than the peak's own leaves a bias of order h⁴ that counts, so that goes too.
        smoother=smoother.debiased(_RATIO) if own < factor else smoother,
        cells=gather(cells.positions / factor, FINE[1], cells.counts, cells.weights, breaks),
        frame=Frame(search.frame.origin, search.frame.unit * factor),
        jumps=jumps,
        likely_edges=tuple(jump.moved(0, factor) for jump in search.likely_edges),
        variation=search.variation and search.variation.widened(factor),
    )


def _candidates(search: PeakSearch) -> np.ndarray:
    """Return a fine grid over the places where some half might be highest."""
    smoother = search.smoother

    def around(centres: np.ndarray, step: float, count: int) -> np.ndarray:
        grid = np.unique(np.round(centres / step)[:, None] + np.arange(-count, count + 1)) * step
        if smoother.period is not None:
            return grid[(grid >= 0) & (grid < smoother.period)]
        return np.unique(np.clip(grid, *smoother.bounds[0]))

    occupied = search.cells.positions[0]
    if smoother.period is not None:
        occupied = np.concatenate([occupied, [0, smoother.period]])
    scan = around(occupied, _SCAN, 4)
    found = search.heights(scan)[0]
    top, error = found.value.argmax(), found.error
    if search.variation is not None:
        error = np.maximum(error, np.linalg.norm(search.variation.curves(smoother, scan[None]), axis=1))
    close = found.value + 4 * np.hypot(error, error[top]) >= found.value[top]
    # Single stray observations cannot outweigh a real cluster, and there may be very many of them.
    close &= found.value >= found.value[top] / 8
    return around(scan[close], _SCAN / _REFINEMENT, _REFINEMENT)


def _across_trough(found: sums.Estimate, circular: bool) -> np.ndarray:
    """Mark the places that a trough, deeper than the noise, parts from the highest one."""
    top, count = int(found.value.argmax()), len(found.value)
    parted = np.ones(count, bool)
    for way, length in ((1, count - top), (-1, top + 1)):
        path = (top + way * np.arange(count if circular else length)) % count
        rise = found.value[path] - np.minimum.accumulate(found.value[path])
        parted[path] &= rise > 2 * found.error[path]
    return parted
