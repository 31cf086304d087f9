"""The mode and the width of each density, wherever among the doubles they are."""

import numpy as np

from infogeo.quadrature.integrand import DensityBatch
from infogeo.quadrature.sinh_map import SinhMap

_DECADES = 10.0 ** np.r_[-300:-30:10, -30:-12:6, -12:12:2, 12:30:6, 30:301:10]
_COUNTS = np.r_[0, 4.0 ** np.arange(26)]
_DROP = 2.0  # a normal density falls by this logarithm at two standard deviations
_MOST_ZOOMS = 80


def _heights(densities: DensityBatch, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the log-density per unit of log distance from each finite end, where a pole is no mode."""
    low, high = densities.low[rows, None], densities.high[rows, None]
    heights = densities.rough_log_density(rows, x)
    if not densities.integer:
        for end in (low, high):
            if np.isfinite(end).any():
                heights = heights + np.where(np.isinf(end), 0, np.log(np.abs(x - end)))
    return np.where((x >= low) & (x <= high) & (heights < np.inf), heights, -np.inf)


def _candidates(densities: DensityBatch) -> np.ndarray:
    steps = _COUNTS if densities.integer else _DECADES
    low, high = densities.low[:, None], densities.high[:, None]
    zero = np.zeros_like(low)
    starts = [
        (low, 1),
        (high, -1),
        *([(zero, 1), (zero, -1)] if not np.all((low == 0) | (high == 0)) else []),
    ]
    runs = [start + sign * steps for start, sign in starts if np.isfinite(start).any()]
    points = np.hstack([*runs, densities.breakpoints, zero, (low + high) / 2])
    points = np.round(points) if densities.integer else points
    inside = (points >= low) & (points <= high) & np.isfinite(points)
    return np.where(inside, points, np.nan)[:, inside.any(axis=0) | (np.arange(points.shape[1]) == 0)]


def locate(densities: DensityBatch) -> SinhMap:
    """Return each row's map: search all the decades for a mode, then close in until it looks wide."""
    count = len(densities.low)
    rows, x = np.arange(count), _candidates(densities)
    centre, left, right = (
        np.zeros(count),
        np.maximum(densities.low, -1e301),
        np.minimum(densities.high, 1e301),
    )
    fractions = np.linspace(0, 1, 10 if count > 30 else 66)[1:-1]
    for zoom in range(_MOST_ZOOMS):
        heights = _heights(densities, rows, x)
        best = heights.argmax(axis=1)[:, None]
        top, mode = np.take_along_axis(heights, best, 1), np.take_along_axis(x, best, 1)
        fallen, before = heights < top - _DROP, (right - left)[rows]
        centre[rows] = mode[:, 0]
        left[rows] = np.maximum(left[rows], np.where(fallen & (x < mode), x, -np.inf).max(axis=1))
        right[rows] = np.minimum(right[rows], np.where(fallen & (x > mode), x, np.inf).min(axis=1))
        width = (right - left)[rows]
        rows = rows[
            ((width < 0.6 * before) | (zoom == 0)) & (width > 4 * densities.integer) & (top[:, 0] > -np.inf)
        ]
        if not len(rows):
            break
        x = np.hstack([centre[rows, None], left[rows, None] + (right - left)[rows, None] * fractions])
        x = np.round(x) if densities.integer else x
    scale = (right - left) / 3
    if densities.integer:
        return SinhMap(
            centre,
            2 ** np.round(np.log2(np.clip(scale, 1, 2.0**50))),
            densities.low,
            densities.high + 1,
            True,
        )
    scale = np.minimum(scale, np.minimum(centre - densities.low, densities.high - centre))
    return SinhMap(centre, scale, densities.low, densities.high, False)
