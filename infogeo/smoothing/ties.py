"""Tied values: rounding and heaping, which are undone, and point masses, which are set apart.

A rounded value says only which cell an observation was in. The counts of the cells fix the distribution
function at their ends, a cubic spline joins these, and the ties are spread over their cell along it.
A heap is the excess of a round value over its neighbours, and is spread in the same way over a wider cell.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from infogeo.smoothing.bandwidth import robust_scale

# A point mass is repeated over this many times as often as its neighbours. Rounding gives that only where
# the density changes fourfold within one step.
_ATOM = 4
# The standard scores of a lattice of heaps, picked from about a dozen, and of a finer or coarser one.
_HEAPED, _RELATED = 3.6, 2.2
_CANDIDATES = 12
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

    def notes(self, name: str, coarse: bool) -> list[str]:
        """Say what was undone, leaving out the rounding unless it is coarse."""
        found = [f"rounded to steps of {self.step:.3g}"] if coarse and self.step else []
        if self.heaps:
            found.append(f"heaped on steps of {' and '.join(f'{width:.3g}' for width in self.heaps)}")
        undone = "The intervals are for the curve before rounding to the nearest step."
        return [f"{name} is {', and '.join(found)}. {undone}"] if found else []


def untie(values: np.ndarray, ordered: np.ndarray, bounds: np.ndarray | None, seed: int = 0) -> Untied:
    """Undo the ties of one coordinate, given also in sorted order. `bounds` is None on a circle."""
    n = len(ordered)
    changes = ordered[1:] != ordered[:-1]
    # Fewer repeats than this are lost in the noise of a kernel estimate.
    fewest = math.sqrt(n) / 3
    if not 0 < changes.sum() < n - 1 - min(n // 100, fewest):
        return Untied(values, np.empty(0))
    starts = np.flatnonzero(np.append(True, changes))
    distinct, counts = ordered[starts], np.diff(starts, append=n)
    if bounds is None and counts.max() <= fewest:
        return Untied(values, distinct)
    lattices = _lattices(distinct, counts) if counts.max() > fewest else []
    masses = _point_masses(distinct, counts, lattices, fewest)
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


def _lattices(distinct: np.ndarray, counts: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Return the steps of the heaps from fine to coarse, each with a mask of the values on its lattice."""
    found: list[tuple[float, np.ndarray]] = []
    members = np.ones(len(distinct), bool)
    while members.sum() >= 6:
        lattice = _finest_lattice(distinct[members], counts[members], _RELATED if found else _HEAPED)
        if lattice is None:
            break
        members = members.copy()
        members[members] = lattice[1]
        found.append((lattice[0], members))
    return found


def _finest_lattice(values: np.ndarray, counts: np.ndarray, least: float) -> tuple[float, np.ndarray] | None:
    padded = np.pad(counts, 1, mode="reflect")
    beside = (padded[:-2] + padded[2:]) / 2
    excess = counts - beside
    top = np.argsort(-excess / np.sqrt(counts / 2 + beside))[:_CANDIDATES]

    def members(anchor: float, width: float) -> np.ndarray:
        with np.errstate(all="ignore"):
            place = (values - anchor) / width
            miss = np.abs(place - np.round(place))
        # Of several values that close to one point of the lattice, only the nearest is on it.
        close = np.flatnonzero(miss < 1e-4)
        close = close[np.argsort(miss[close])]
        chosen = np.zeros(len(values), bool)
        chosen[close[np.unique(np.round(place[close]), return_index=True)[1]]] = True
        return chosen

    def score(chosen: np.ndarray) -> float:
        if chosen.sum() < 4 or np.average(excess[chosen] > 0, weights=beside[chosen]) < 0.7:
            return 0.0
        # The two largest count as the third, since they may be point masses, as at the two ends of a scale.
        capped = np.minimum(counts[chosen], beside[chosen] + np.sort(excess[chosen])[-3])
        return float((capped - beside[chosen]).sum() / math.sqrt((capped / 2 + beside[chosen]).sum()))

    trials = [(values[one], abs(values[other] - values[one])) for one in top[:2] for other in top[2:]]
    anchor, width = max(trials, key=lambda trial: score(members(*trial)))
    chosen = members(anchor, width)
    if score(chosen) < least:
        return None
    for parts in (2, 2, 3, 5, 2):
        finer = members(anchor, width / parts)
        if score(finer & ~chosen) > _RELATED:
            width, chosen = width / parts, finer
    return None if chosen.all() else (float(width), chosen)


def _point_masses(
    distinct: np.ndarray, counts: np.ndarray, lattices: list[tuple[float, np.ndarray]], fewest: float
) -> np.ndarray:
    """Return how many of each value's repeats are a point mass. A heap is compared with other heaps."""
    masses = np.zeros_like(counts)
    if counts.max() <= fewest:
        return masses
    levels = [np.ones(len(counts), bool), *(members for _, members in lattices), np.zeros(len(counts), bool)]
    # A second pass finds a point mass whose neighbour is a larger one.
    for members, coarser in [*itertools.pairwise(levels)] * 2:
        where = np.flatnonzero(members & (masses == 0))
        if len(where) < 2:
            continue
        here = counts[where]
        padded = np.pad(here, 1, mode="reflect")
        beside = np.maximum(padded[:-2], padded[2:])
        atom = (here > np.maximum(_ATOM * (beside + np.sqrt(beside)), fewest)) & ~coarser[where]
        # Among rounded values, an inner one keeps the share that rounding would have given it.
        rounded = (padded[:-2] + padded[2:]) // 2 * (np.minimum(padded[:-2], padded[2:]) > 1)
        rounded[[0, -1]] = 0
        masses[where[atom]] = (here - rounded)[atom]
    return masses


def _unround(
    distinct: np.ndarray,
    counts: np.ndarray,
    lattices: list[tuple[float, np.ndarray]],
    bounds: np.ndarray | None,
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
    if bounds is not None:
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
        overlap = (start < high) & (end > low)
        start, end = (np.where(overlap, np.clip(side, low, high), side) for side in (start, end))
        owner = np.repeat(np.arange(cells.sum()), moved[cells])
        shares = (_ranks(moved[cells]) + 0.5) / moved[cells][owner]
        if width > narrow:
            shares = _along_spline(np.sort(values), start, end, width, owner, shares)
        rows = (ranks >= np.repeat(after, counts)) & (ranks < np.repeat(before, counts))
        values[rows] = start[owner] + shares * (end - start)[owner]
    untied = np.mean(kept[-1] > 1) < 0.01
    return values if bounds is None else np.clip(values, *bounds), 0.0 if untied else step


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
        return float(plain - step / 2)
    full = np.polyfit(np.arange(1, cells + 1), counts[1 : cells + 1], 1)[1]
    share = (counts[0] + 0.5) / max(full, counts[0] + 0.5)
    usual = 1 if share > 0.7 else 0.5
    # Cells so coarse that these few hold half of the data do not lie on a line.
    coarse = counts[: cells + 1].sum() > counts.sum() / 2
    if coarse or abs(math.log(share / usual)) < 2.5 * math.sqrt(
        1 / (counts[0] + 0.5) + 6 / cells / max(full, 1)
    ):
        share = usual
    return float(plain + step / 2 - step * share)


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
