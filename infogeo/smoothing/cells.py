"""Observations gathered into small cells, so that later work does not grow with their number.

Only occupied cells exist, so outliers cost nothing. A cell sits at the mean of its observations, which
makes the error of a kernel sum second order in the cell's width, and zero for a cell of ties.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Cell widths in bandwidths, by dimension. The estimate needs fine cells. The quantiles of a studentised
# root hardly depend on them, and resampling is what costs.
FINE = {1: 1 / 32, 2: 1 / 8, 3: 1 / 4}
COARSE = {1: 1 / 4, 2: 1 / 2, 3: 1.0}
_FARTHEST = 1e290


@dataclass(frozen=True)
class Cells:
    """Positions (d × cells), the observations in each cell, and the weight of one such observation."""

    positions: np.ndarray
    counts: np.ndarray
    weights: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Cells":
        return Cells(self.positions[:, chosen], self.counts[chosen], self.weights[chosen])

    def __len__(self) -> int:
        return len(self.counts)


@dataclass(frozen=True)
class Frame:
    """The coordinates in which smoothing is done: `unit` is one Gaussian bandwidth along each axis."""

    origin: np.ndarray
    unit: np.ndarray

    def inward(self, values: np.ndarray) -> np.ndarray:
        """Convert d × n values from the user's coordinates."""
        with np.errstate(over="ignore"):
            scaled = values - self.origin[:, None]
            scaled /= self.unit[:, None]
        return np.clip(scaled, -_FARTHEST, _FARTHEST, out=scaled)


def cell_labels(
    positions: np.ndarray, width: float, weights: np.ndarray | None, breaks: Sequence[np.ndarray]
) -> np.ndarray:
    """Number the occupied cells. A cell holds one weight, and lies on one side of each break."""
    keys = [np.floor(axis / width) for axis in positions]
    keys += [np.searchsorted(each, axis) for each, axis in zip(breaks, positions, strict=False) if each.size]
    if weights is not None and weights.min() < weights.max():
        # A weight is one over a whole number of periods.
        keys.insert(0, np.rint(1 / weights))
    labels = _ranks(keys[0])
    for ranks in map(_ranks, keys[1:]):
        labels = _ranks(labels * (ranks.max() + 1) + ranks)
    return labels


def gather(
    positions: np.ndarray,
    width: float,
    counts: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    breaks: Sequence[np.ndarray] = (),
) -> Cells:
    """Merge the observations (d × n) that share a cell."""
    return merge(positions, cell_labels(positions, width, weights, breaks), counts, weights)


def merge(
    positions: np.ndarray, labels: np.ndarray, counts: np.ndarray | None, weights: np.ndarray | None
) -> Cells:
    """Merge the observations that share a label."""
    totals = np.bincount(labels, counts)
    member = np.empty(len(totals), np.intp)
    member[labels] = np.arange(len(labels))
    centres = positions[:, member]
    for centre, axis in zip(centres, positions, strict=True):
        offsets = axis - centre[labels]
        centre += np.bincount(labels, offsets if counts is None else offsets * counts) / totals
    if counts is not None:
        totals = totals.astype(counts.dtype)
    return Cells(centres, totals, np.ones(len(totals)) if weights is None else weights[member])


def coarsen(cells: Cells, width: float, breaks: Sequence[np.ndarray]) -> Cells:
    """Merge cells into wider ones."""
    return gather(cells.positions, width, cells.counts, cells.weights, breaks)


def _ranks(keys: np.ndarray) -> np.ndarray:
    """Number the distinct whole numbers among the keys from 0, without sorting if their range is short."""
    lowest = keys.min()
    if keys.max() - lowest > 4 * len(keys):
        return np.searchsorted(np.unique(keys), keys)
    shifted = (keys - lowest).astype(np.intp)
    return (np.cumsum(np.bincount(shifted) > 0) - 1)[shifted]
