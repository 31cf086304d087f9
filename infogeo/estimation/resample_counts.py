"""Nonparametric resamples, as how often each takes each distinct row.

In a balanced block of B resamples every row is used equally often, so the block's mean has no Monte Carlo
error to first order. Permuting B copies of each row shrinks the resamples' variance by 1 - 1/B. That is
nothing in a large block; where the sample is so large that blocks must be small, B - 1 copies are used,
which restores it.
"""

import numpy as np

_MOST_ROWS_PERMUTED = 4000
_FEW_CELLS = 8  # with this many rows to a distinct row, counts are drawn without listing the rows
_PIECE = 60_000


def _tally(cells: np.ndarray, width: int) -> np.ndarray:
    """Return how often each cell occurs in each row of an array."""
    flat = cells + np.arange(0, len(cells) * width, width)[:, None]
    return np.bincount(flat.ravel(), minlength=len(cells) * width).reshape(-1, width)


def _rows(frequencies: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(frequencies)), frequencies)


def plain(frequencies: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return independent resamples, (count, distinct rows), of a sample with these frequencies."""
    size, width = int(frequencies.sum()), len(frequencies)
    if size >= _FEW_CELLS * width:
        return rng.multinomial(size, frequencies / size, count).astype(float)
    rows, stride = _rows(frequencies), max(1, _PIECE // size)
    counts = np.empty((count, width))
    for first in range(0, count, stride):
        drawn = rng.integers(size, size=(min(stride, count - first), size))
        counts[first : first + stride] = _tally(drawn if size == width else rows[drawn], width)
    return counts


def balanced(frequencies: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return one balanced block of resamples."""
    size, width = int(frequencies.sum()), len(frequencies)
    if count == 1:
        return plain(frequencies, count, rng)
    counts = np.empty((count, width))
    if size <= _MOST_ROWS_PERMUTED:
        # Sorting random keys, which carry the rows in their low bits, is a few times as fast as shuffling.
        low = np.uint32(2 ** (width - 1).bit_length() - 1)
        keys = rng.integers(2**32, size=(count, size), dtype=np.uint32)
        keys &= ~low
        keys |= _rows(frequencies).astype(np.uint32)
        keys.ravel().sort()
        keys &= low
        stride = _PIECE // size
        for first in range(0, count, stride):
            counts[first : first + stride] = _tally(keys[first : first + stride], width)
    elif size >= _FEW_CELLS * width:
        counts[:] = rng.multinomial(frequencies * (count - 1), np.full(count, 1 / count)).T
    else:
        # Each copy picks its own resample. Sizes then vary by 1/√N, and memory is read in order.
        rows, stride = _rows(frequencies), max(1, _PIECE // count)
        counts[:] = 0
        for first in range(0, size, stride):
            cells = rows[first : first + stride]
            span = cells[-1] + 1 - cells[0]
            places = rng.integers(count, size=(count - 1, len(cells))) * span + (cells - cells[0])
            counts[:, cells[0] : cells[-1] + 1] += np.bincount(
                places.ravel(), minlength=count * span
            ).reshape(count, span)
    return counts


def block_size(frequencies: np.ndarray, parameters: int) -> int:
    """Return how many resamples to draw and fit together."""
    size, width = int(frequencies.sum()), len(frequencies)
    most = max(500, min(8000, 400_000 // parameters**2))
    if size <= _MOST_ROWS_PERMUTED:
        return max(500, min(most, 500_000 // size))
    return max(8, min(most, 4_000_000 // width))
