"""Tied values: rounding and heaping, which are undone, and point masses, which are set apart.

A rounded value says only which cell an observation was in. The counts of the cells fix the distribution
function at their ends, a cubic spline joins these, and the ties are spread over their cell along it.
A heap is the excess of a round value over its neighbours, and is spread in the same way over a wider cell.
"""

import math
from dataclasses import dataclass

import numpy as np

from infogeo.smoothing.bandwidth import robust_scale
from infogeo.smoothing.heaps import lattices_of, point_masses

# Cells narrower than this share of the data's scale are spread evenly: the slope across them is negligible.
_NARROW = 1 / 20
_PARTS = np.linspace(-0.5, 0.5, 9)


@dataclass(frozen=True)
class Untied:
    """Values before rounding, in the order given, with NaN for those of a point mass.

    `step` is the rounding, or 0, and `heaps` are the coarser steps to which some values were rounded.
    `distinct` holds the values as recorded, and is empty if ties are negligible.
    """

    values: np.ndarray
    distinct: np.ndarray
    step: float = 0.0
    heaps: tuple[float, ...] = ()
    atoms: tuple[tuple[float, int], ...] = ()

    @property
    def resolution(self) -> float:
        """The length below which the values show no detail."""
        return max(self.step, max(self.heaps, default=0) / 2)

    def support(self, bounds: np.ndarray) -> np.ndarray:
        """Narrow the bounds to the point masses that all other values lie within, such as 0 or a top code."""
        if not self.atoms:
            return bounds
        places = np.append(bounds, [value for value, _ in self.atoms])
        low, high = np.nanmin(self.values), np.nanmax(self.values)
        return np.array([places[places <= low].max(), places[places >= high].min()])

    def notes(self, name: str, coarse: bool) -> list[str]:
        """Say what was undone, leaving out the rounding unless it is coarse."""
        found = [f"rounded to steps of {self.step:.3g}"] if coarse and self.step else []
        if self.heaps:
            found.append(f"heaped on steps of {' and '.join(f'{width:.3g}' for width in self.heaps)}")
        undone = "The intervals are for the curve before rounding to the nearest step."
        return [f"{name} is {', and '.join(found)}. {undone}"] if found else []


def untie(values: np.ndarray, ordered: np.ndarray, bounds: np.ndarray | float, seed: int = 0) -> Untied:
    """Undo the ties of one coordinate, given also in sorted order. On a circle, `bounds` is its length."""
    n = len(ordered)
    changes = ordered[1:] != ordered[:-1]
    # Fewer repeats than this are lost in the noise of a kernel estimate.
    fewest = math.sqrt(n) / 3
    if not 0 < changes.sum() < n - 1 - min(n // 100, fewest):
        return Untied(values, np.empty(0))
    starts = np.flatnonzero(np.append(True, changes))
    distinct, counts = ordered[starts], np.diff(starts, append=n)
    if isinstance(bounds, float) and counts.max() <= fewest:
        return Untied(values, distinct)
    lattices = lattices_of(distinct, counts) if counts.max() > fewest else []
    masses = point_masses(distinct, counts, lattices, fewest)
    atoms = tuple(zip((distinct[masses > 0] + 0.0).tolist(), masses[masses > 0].tolist(), strict=True))
    spread, rest = np.full(n, np.nan), counts > masses
    step = 0.0
    if rest.sum() > 1:
        ordinary = _ranks(counts) >= np.repeat(masses, counts)
        on_lattices = [(width, members[rest]) for width, members in lattices]
        spread[ordinary], step = _unround(distinct[rest], (counts - masses)[rest], on_lattices, bounds)
    if values is not ordered:
        # Ties are put in a random order, so that their offsets depend on nothing else in their rows.
        shuffled = np.random.default_rng(seed).permutation(n)
        spread[shuffled[np.argsort(values[shuffled])]] = spread.copy()
    return Untied(spread, distinct[rest], step, tuple(width for width, _ in lattices), atoms)


def _ranks(counts: np.ndarray) -> np.ndarray:
    """Number the members of each group from 0."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _unround(
    distinct: np.ndarray,
    counts: np.ndarray,
    lattices: list[tuple[float, np.ndarray]],
    bounds: np.ndarray | float,
) -> tuple[np.ndarray, float]:
    """Return the values spread over their cells, and the step of the finest rounding."""
    gaps = np.diff(distinct)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    step = float(np.quantile(nearest, 0.5, weights=counts, method="inverted_cdf"))
    values, ranks = np.repeat(distinct, counts), _ranks(counts)
    narrow = _NARROW * robust_scale(values)

    # What each value keeps once the heaps, from coarse to fine, have given up their excess.
    kept, finer = [counts], [np.ones(len(counts), bool), *(members for _, members in lattices)]
    for heaps, members in zip(finer[:0:-1], finer[-2::-1], strict=True):
        kept.append(_without_excess(kept[-1], heaps, members & ~heaps))
    low, high = distinct[0] - step / 2, distinct[-1] + step / 2
    # The stretch that lies before the first value and after the last, if it is not for the bounds to judge.
    wrapped = 0.0
    if isinstance(bounds, float):
        wrapped = bounds - (distinct[-1] - distinct[0])
    else:
        plain = distinct[~finer[1]] if lattices and not finer[1].all() else distinct
        low = max(_end(distinct, kept[-1], step, plain[0]), bounds[0])
        high = min(-_end(-distinct[::-1], kept[-1][::-1], step, -plain[-1]), bounds[1])

    widths = [*(width for width, _ in lattices[::-1]), step]
    for width, before, after in zip(widths, kept, [*kept[1:], np.zeros_like(counts)], strict=True):
        moved = before - after
        cells = moved > 0
        if not cells.any():
            continue
        reach = np.minimum(nearest[cells], step) / 2 if width == step else width / 2
        start, end = distinct[cells] - reach, distinct[cells] + reach
        if width == step:
            # Where values start or stop beside an empty stretch, half a count means an edge in mid-cell.
            start += reach * _half_full(distinct[cells], moved[cells], step, wrapped)
            end -= reach * _half_full(-distinct[cells][::-1], moved[cells][::-1], step, wrapped)[::-1]
        overlap = (start < high) & (end > low)
        start, end = (np.where(overlap, np.clip(side, low, high), side) for side in (start, end))
        owner = np.repeat(np.arange(cells.sum()), moved[cells])
        shares = (_ranks(moved[cells]) + 0.5) / moved[cells][owner]
        if width > narrow:
            shares = _along_spline(np.sort(values), start, end, width, owner, shares)
        rows = (ranks >= np.repeat(after, counts)) & (ranks < np.repeat(before, counts))
        values[rows] = start[owner] + shares * (end - start)[owner]
    untied = np.mean(kept[-1] > 1) < 0.01
    return values if isinstance(bounds, float) else np.clip(values, *bounds), 0.0 if untied else step


def _half_full(distinct: np.ndarray, counts: np.ndarray, step: float, wrapped: float) -> np.ndarray:
    """Mark the cells that follow a gap, and hold about half as many as the next two."""
    after_gap = np.append(wrapped, np.diff(distinct)) > 2.5 * step
    following = np.append(counts[1:-1] + counts[2:], [0, 0])[: len(counts)] / 2
    return after_gap & (following >= 10) & (following / 4 < counts) & (counts < 0.72 * following)


def _without_excess(counts: np.ndarray, heaps: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Lower the counts of the heaps to a cubic through those of the four nearest other values."""
    if not others.any():
        return counts
    places = np.searchsorted(np.flatnonzero(others), np.flatnonzero(heaps))
    around = counts[others].take(places[:, None] + np.arange(-2, 2), mode="clip")
    lowered = counts.copy()
    lowered[heaps] = np.clip(np.round(around @ [-1, 9, 9, -1] / 16), 0, counts[heaps])
    # A heap at an end of the data is taken to be at their edge, which cuts its own cell in half.
    lowered[[0, -1]] //= 1 + heaps[[0, -1]]
    return lowered


def _end(distinct: np.ndarray, counts: np.ndarray, step: float, plain: float) -> float:
    """Return where the lowest cell starts. An edge inside it leaves it with less than its neighbours."""
    if plain > distinct[0]:
        return float(max(plain - step, distinct[0]))
    # The least-squares line through the next cells, at this one: enough to hold 500, or a sixth of the data.
    cells = int(np.clip(np.searchsorted(np.cumsum(counts), min(500, counts.sum() / 6)), 4, 20))
    if len(counts) <= cells:
        return float(plain - step / 2 * (plain != 0))
    full = max(np.polyfit(np.arange(1, cells + 1), counts[1 : cells + 1], 1)[1], 0.5)
    share = (counts[0] + 0.5) / full
    noise = 2.5 * math.sqrt(1 / (counts[0] + 0.5) + 6 / cells / max(full, 1))
    # Cells so coarse that these few hold half of the data do not lie on a line.
    coarse = counts[: cells + 1].sum() > counts.sum() / 2
    # A foot rises from the first cell to the second, and on to the third.
    foot = 3 * counts[0] < counts[1] < 0.75 * counts[2]
    usual = 1 if share > 0.7 or foot else 0.5
    if plain == 0:
        # Values of one sign stop at 0, unless the cell is clearly whole, as when they were rounded down.
        share = 1 if math.log(2) > noise > abs(math.log(share)) and not coarse else 0.5
    elif coarse or foot or abs(math.log(share / usual)) < noise:
        share = usual
    return float(plain + step / 2 - step * min(share, 1))


def _along_spline(
    ordered: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    width: float,
    owner: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Turn shares of a cell's count into shares of its length, by a spline of the distribution function."""
    from scipy.interpolate import CubicSpline

    def in_steps(places: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.clip((places - ordered[len(ordered) // 2]) / width, -1e6, 1e6)

    knots = np.unique(np.append(start, end))
    knots = knots[np.diff(in_steps(knots), prepend=-np.inf) > 0.05]
    if len(knots) < 3:
        return shares
    # Values on the border of two cells count half for each.
    below = np.searchsorted(ordered, knots + np.array([[-1e-6], [1e-6]]) * width).mean(axis=0)
    if knots[0] - ordered[0] < width / 2:
        below[0] = 0
    if ordered[-1] - knots[-1] < width / 2:
        below[-1] = len(ordered)
    parts = in_steps((start + end)[:, None] / 2 + (end - start)[:, None] * _PARTS)
    masses = np.maximum(np.diff(CubicSpline(in_steps(knots), below)(parts)), 1e-6)
    cumulative = np.append(0, np.cumsum(masses / masses.sum(axis=1, keepdims=True)))
    return np.interp(owner + shares, cumulative, np.arange(len(cumulative)) / masses.shape[1]) - owner
