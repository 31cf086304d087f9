"""Values that are repeated more often than their neighbours: heaps on a lattice, and point masses."""

import itertools
import math

import numpy as np

# A point mass is repeated over this many times as often as its neighbours. Rounding gives that only where
# the density changes fourfold within one step.
_ATOM = 4
# The standard scores of a lattice of heaps, picked from about a dozen, of a coarser one, and of a finer one.
_HEAPED, _COARSER, _FINER = 3.6, 2.8, 2.2
_CANDIDATES = 12


def lattices_of(distinct: np.ndarray, counts: np.ndarray) -> list[tuple[float, np.ndarray]]:
    """Return the steps of the heaps from fine to coarse, each with a mask of the values on its lattice."""
    found: list[tuple[float, np.ndarray]] = []
    members = np.ones(len(distinct), bool)
    while members.sum() >= 5:
        lattice = _finest_lattice(distinct[members], counts[members], bool(found))
        if lattice is None:
            break
        members = members.copy()
        members[members] = lattice[1]
        found.append((lattice[0], members))
    return found


def _finest_lattice(values: np.ndarray, counts: np.ndarray, related: bool) -> tuple[float, np.ndarray] | None:
    beside = _beside(counts)
    top = np.argsort((beside - counts) / np.sqrt(counts / 2 + beside))[:_CANDIDATES]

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

    def score(trial: tuple[float, float]) -> float:
        chosen = members(*trial)
        return _heaping(counts[chosen], beside[chosen], 1 if related else 2)

    trials = [
        (values[one], abs(values[other] - values[one])) for one in top[:2] for other in top if other != one
    ]
    anchor, width = max(trials, key=score)
    if score((anchor, width)) < (_COARSER if related else _HEAPED):
        return None
    chosen = members(anchor, width)
    for parts in (2, 3, 5, 7) * 2:
        while (~chosen).sum() > 2:
            finer, rest = members(anchor, width / parts), counts[~chosen]
            if _heaping(rest[finer[~chosen]], _beside(rest)[finer[~chosen]], 0) < _FINER:
                break
            width, chosen = width / parts, finer
    return None if chosen.all() else (float(width), chosen)


def _beside(counts: np.ndarray) -> np.ndarray:
    padded = np.pad(counts, 1, mode="reflect")
    # An edge may cut an end cell short, which makes no heap of the next one.
    padded[[1, -2]] = np.maximum(padded[[1, -2]], padded[[3, -4]])
    return (padded[:-2] + padded[2:]) / 2


def _heaping(counts: np.ndarray, beside: np.ndarray, spared: int) -> float:
    """Return the standard score of counts against those beside them, or 0 unless most are larger.

    The `spared` largest excesses count as the next, since they may be point masses, as at a scale's two ends.
    """
    if len(counts) < spared + 2:
        return 0.0
    excess = counts - beside
    capped = np.clip(beside + np.sort(excess)[-1 - spared], 0, counts)
    weights = np.sqrt(beside + capped)
    if weights @ np.sign(excess) < 0.3 * weights.sum():
        return 0.0
    return float((capped - beside).sum() / math.sqrt((capped / 2 + beside).sum()))


def point_masses(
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
