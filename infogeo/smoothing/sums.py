"""Kernel sums over the data and over resamples, a block of neighbouring points at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from infogeo.errors import LimitError
from infogeo.smoothing.cells import Cells
from infogeo.smoothing.smoother import Smoother

MAX_CELL_DRAWS = 1_000_000_000
FAR = 2
_POINTS = 64
_BLOCK = 1 << 17


@dataclass(frozen=True)
class Estimate:
    """The estimate at each point, its standard error, and the data that it rests on.

    `effective` is (ΣL²)²/ΣL⁴, the number of observations that carry the variance. `neighbours` counts
    those within one bandwidth, and `surrounding` those within FAR. `lean` is the mean offset of the
    latter, d × points.
    """

    value: np.ndarray
    error: np.ndarray
    effective: np.ndarray
    neighbours: np.ndarray
    surrounding: np.ndarray
    lean: np.ndarray


def estimate(smoother: Smoother, cells: Cells, points: np.ndarray, n: int | None) -> Estimate:
    """Return the mean of L over a sample of n, or its sum over Poisson events if n is None."""
    sums = np.zeros((5 + len(points), points.shape[1]))
    for block, near in smoother.neighbourhoods(points, cells.positions, _POINTS):
        here = points[:, block]
        for part in _parts(near, _BLOCK // len(block)):
            chosen = cells[part]
            weights = smoother.weights(here, chosen.positions)
            for row, power in enumerate((1, 2, 4)):
                sums[row, block] += weights @ (chosen.counts * chosen.weights**power)
                weights *= weights
            sums[3:, block] += _box_sums(smoother, chosen, here)
    first, second, fourth, neighbours, surrounding = sums[:5]
    effective = second**2 / np.maximum(fourth, np.finfo(float).tiny)
    if n is not None:
        first, second = first / n, np.maximum(second - first**2 / n, 0) / (n * (n - 1))
    lean = sums[5:] / np.maximum(surrounding, 1)
    return Estimate(first, np.sqrt(second), effective, neighbours, surrounding, lean)


def weighted(smoother: Smoother, cells: Cells, points: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return ΣL at each point, for each column of counts in the cells."""
    sums = np.zeros((points.shape[1], counts.shape[1]))
    for block, near in smoother.neighbourhoods(points, cells.positions, _POINTS):
        weights = smoother.weights(points[:, block], cells.positions[:, near]) * cells.weights[near]
        sums[block] = weights @ counts[near]
    return sums


def _box_sums(smoother: Smoother, cells: Cells, points: np.ndarray) -> list[np.ndarray]:
    offsets = []
    for axis, positions in enumerate(cells.positions):
        distinct, where = np.unique(points[axis], return_inverse=True)
        offsets.append(np.clip(smoother.offsets(axis, distinct, positions), -9, 9).astype(np.float32)[where])
    distance, counts = reduce(np.maximum, map(np.abs, offsets)), cells.counts.astype(np.float32)
    within = (distance <= FAR).astype(np.float32)
    return [(distance <= 1) @ counts, within @ counts, *((offset * within) @ counts for offset in offsets)]


def within_reach(smoother: Smoother, cells: Cells, points: np.ndarray, resamples: int) -> Cells:
    """Return the cells that resampling has to draw for these points."""
    used = np.zeros(len(cells), bool)
    for _, near in smoother.neighbourhoods(points, cells.positions, _POINTS):
        used[near] = True
    if used.sum() * resamples > MAX_CELL_DRAWS:
        raise LimitError(
            f"{resamples:,} resamples of {used.sum():,} occupied cells are past the limit of "
            f"{MAX_CELL_DRAWS:,} draws. Use fewer resamples, fewer points or a wider bandwidth."
        )
    return cells[used]


def resampled(
    smoother: Smoother, cells: Cells, points: np.ndarray, drawn: np.ndarray, powers: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield a block's indices, then ΣL up to ΣL^powers over the cells and over each column of `drawn`.

    Single precision is ample for quantiles, and twice as fast.
    """
    resamples = drawn.shape[1]
    most = int(np.clip(32 * _BLOCK // resamples, 2, _POINTS))
    for block, near in smoother.neighbourhoods(points, cells.positions, most):
        whole, products = np.zeros(powers * len(block)), None
        for part in list(_parts(near, min(1024, 32 * _BLOCK // resamples))) or [near]:
            weights = smoother.weights(points[:, block], cells.positions[:, part]) * cells.weights[part]
            stacked = np.concatenate([weights**power for power in range(1, powers + 1)])
            whole += stacked @ cells.counts[part]
            product = stacked.astype(np.float32) @ drawn[part].astype(np.float32)
            products = product if products is None else np.add(products, product, out=product)
        assert products is not None
        yield block, whole.reshape(powers, -1), products.reshape(powers, len(block), resamples)


def _parts(indices: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (indices[start : start + size] for start in range(0, len(indices), size))
