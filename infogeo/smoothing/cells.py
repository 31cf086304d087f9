"""Observations gathered into small cells, so that later work does not grow with their number.

Only occupied cells exist, so outliers cost nothing. A cell sits at the mean of its observations, which
makes the error of a kernel sum second order in the cell's width, and zero for a cell of ties.
"""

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


def gather(
    positions: np.ndarray, width: float, counts: np.ndarray | None = None, weights: np.ndarray | None = None
) -> Cells:
    """Merge the observations (d × n) that share a cell and a weight."""
    labels = None if weights is None else np.unique(weights, return_inverse=True)[1]
    for axis in positions:
        ranks = _ranks(np.floor(axis / width))
        labels = ranks if labels is None else _ranks(labels * (ranks.max() + 1) + ranks)
    assert labels is not None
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


def coarsen(cells: Cells, width: float) -> Cells:
    """Merge cells into wider ones."""
    return gather(cells.positions, width, cells.counts, cells.weights)


def _ranks(keys: np.ndarray) -> np.ndarray:
    """Number the distinct whole numbers among the keys from 0, without sorting if their range is short."""
    lowest = keys.min()
    if keys.max() - lowest > 4 * len(keys):
        return np.searchsorted(np.unique(keys), keys)
    shifted = (keys - lowest).astype(np.intp)
    return (np.cumsum(np.bincount(shifted) > 0) - 1)[shifted]
