"""Where a curve is highest, with an interval from the highest points of debiased halves.

A peak is a zero of the slope, so its bandwidth is that of a derivative, h ∝ N^(-1/7). A half's peak varies
about the whole sample's as much as that does about the truth, so its percentiles are the interval.
"""

from dataclasses import dataclass, replace

import numpy as np

from infogeo.kernels import KERNELS
from infogeo.results import figures, summary
from infogeo.smoothing import sums
from infogeo.smoothing.bandwidth import margin, plug_in
from infogeo.smoothing.cells import FINE, Cells, Frame, coarsen, gather
from infogeo.smoothing.smoother import Smoother
from infogeo.subsampling import draws

_RATIO = 2 ** (-1 / 7)
_SCAN = 1 / 4
_REFINEMENT = 32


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
    """

    smoother: Smoother
    cells: Cells
    frame: Frame
    keep_bandwidth: bool
    seed: int


def locate(search: PeakSearch, level: float, resamples: int, period: float | None, unit: str | None) -> Peak:
    """Find the peak and its interval."""
    search = _for_slopes(search)
    smoother, circle = search.smoother, search.smoother.period
    grid = _candidates(search)
    fitted = sums.estimate(smoother, search.cells, grid[None], None)
    curve = fitted.value
    best = grid[curve.argmax()]

    cells = sums.within_reach(smoother, coarsen(search.cells, 1 / 8), grid[None], resamples)
    kept = draws.halves(cells.counts, resamples, np.random.default_rng(search.seed))
    heights, tops = np.full(resamples, -np.inf), np.zeros(resamples, np.intp)
    for block, (whole,), (first,) in sums.resampled(smoother, cells, grid[None], kept, 1):
        first += (curve[block] - whole)[:, None] / 2
        tops = np.where(first.max(axis=0) > heights, block[first.argmax(axis=0)], tops)
        heights = np.maximum(heights, first.max(axis=0))
    places = np.sort(grid[tops])
    if circle is not None:
        # Cut the circle where the halves' peaks leave the widest gap.
        cut = (np.diff(places, append=places[0] + circle).argmax() + 1) % resamples
        start = places[cut] - _SCAN / _REFINEMENT
        places, best = np.sort(start + (places - start) % circle), start + (best - start) % circle

    tail = (1 - level) / 2
    low = min(float(draws.quantile(places, tail)), best)
    high = max(float(draws.quantile(places, 1 - tail)), best)
    notes = []
    if _across_trough(fitted, circle is not None)[tops].mean() > tail:
        notes.append(
            "two or more peaks cannot be told apart: which is highest changes from one half of the data "
            "to another, and the interval spans them."
        )
    elif circle is not None and high - low > circle / 2:
        notes.append("there is no clear peak: places over half of the period cannot be told apart from it.")
    origin, bandwidth = float(search.frame.origin[0]), float(search.frame.unit[0])
    found = origin + bandwidth * np.array([best, low, high])
    estimate, low, high = (found if period is None else found % period % period).tolist()
    return Peak(estimate, low, high, level, bandwidth, period, unit, tuple(notes))


def _for_slopes(search: PeakSearch) -> PeakSearch:
    """Change to the peak's own bandwidth, and to the Gaussian kernel, whose estimate has a smooth slope."""
    bounds, circle, cells = search.smoother.bounds, search.smoother.period, search.cells
    factor = 1.0
    if not search.keep_bandwidth and len(cells) > 1:
        values = np.sort(np.repeat(cells.positions[0], cells.counts))
        factor = float(plug_in([margin(values, values, tuple(bounds[0]), circle)], derivative=1)[1][0])
    return replace(
        search,
        smoother=Smoother(KERNELS["gaussian"], bounds / factor, circle and circle / factor).debiased(_RATIO),
        cells=gather(cells.positions / factor, FINE[1], cells.counts, cells.weights),
        frame=Frame(search.frame.origin, search.frame.unit * factor),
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
    found = sums.estimate(smoother, search.cells, scan[None], None)
    top = found.value.argmax()
    close = found.value + 4 * np.hypot(found.error, found.error[top]) >= found.value[top]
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
