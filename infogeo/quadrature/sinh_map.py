"""A coordinate in which any density is of ordinary size and dies quickly, whatever its unit or offset.

From the centre c, at scale s, the distance is y = s sinh|u|. Toward an end at distance D, it is bent so that
the distance left is D exp(-y/D). Powers at either kind of end become smooth, fast decay in u.
An integer k is the cell [k, k + 1), and its coordinate is just the distance from the centre.
"""

from dataclasses import dataclass

import numpy as np

from infogeo.quadrature.integrand import DensityBatch

_DECADES = 10.0 ** np.r_[-300:-30:10, -30:-12:6, -12:12:2, 12:30:6, 30:301:10]
_COUNTS = np.r_[0, 4.0 ** np.arange(26)]
_DROP = 2.0  # a normal density falls by this logarithm at two standard deviations
_MOST_ZOOMS = 80


@dataclass(frozen=True)
class SinhMap:
    """The coordinate of each row. Methods take row numbers that broadcast against the points."""

    centre: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    integer: bool

    def end(self, rows: np.ndarray, upward: np.ndarray) -> np.ndarray:
        return np.where(upward, self.high[rows], self.low[rows])

    def position(self, rows: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return x and log dx/du."""
        centre, scale = self.centre[rows], self.scale[rows]
        if self.integer:
            return centre + u, np.zeros(u.shape)
        y, stretch = scale * np.sinh(u), np.log(scale * np.cosh(u))
        room = (end := self.end(rows, u > 0)) - centre
        if np.isinf(room).all():
            return centre + y, stretch
        bend = y / room
        bent = np.where(bend < 0.7, centre - room * np.expm1(-bend), end - room * np.exp(-bend))
        return np.where(np.isinf(room), centre + y, bent), stretch - bend

    def coordinate(self, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return u, which is infinite at and beyond the ends."""
        y = x - self.centre[rows]
        if self.integer:
            return y
        room = (end := self.end(rows, y > 0)) - self.centre[rows]
        bend = np.where(y / room < 0.5, -np.log1p(-y / room), -np.log(np.maximum((end - x) / room, 0)))
        return np.arcsinh(np.where(np.isinf(room), y, room * bend) / self.scale[rows])

    def depth(self, rows: np.ndarray, x: np.ndarray, upward: np.ndarray) -> np.ndarray:
        """Return the logarithm in which a power tail decays exponentially: it grows toward the end."""
        end = self.end(rows, upward)
        left = np.maximum(np.where(upward, end - x, x - end), 0)
        return np.where(np.isinf(end), np.log(np.abs(x - self.centre[rows])), -np.log(left))

    def at_depth(self, rows: np.ndarray, depth: np.ndarray, upward: np.ndarray) -> np.ndarray:
        end, sign = self.end(rows, upward), np.where(upward, 1, -1)
        return np.where(np.isinf(end), self.centre[rows] + sign * np.exp(depth), end - sign * np.exp(-depth))

    def reach(self, sign: int) -> np.ndarray:
        """Return |u| where doubles give out, and beyond which a tail is taken to be a power."""
        rows = np.arange(len(self.centre))
        end = self.high if sign > 0 else self.low
        room = np.abs(end - self.centre)
        if self.integer:
            return np.where(np.isinf(end), self.scale * 2.0**26, room)
        # Near an end that is not zero, rounding grows as the power law's own error shrinks.
        gap = np.where(end == 0, room * 1e-140, np.sqrt(np.spacing(np.abs(end)) * self.scale))
        near = end - sign * np.minimum(np.maximum(gap, 1e-300), room / 4)
        far = self.centre + sign * np.minimum(self.scale * 1e140, 1e300)
        return np.abs(self.coordinate(rows, np.where(np.isinf(end), far, near)))


def _heights(densities: DensityBatch, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the guide, per unit of log distance from each finite end, so that a pole there is no mode."""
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
    """Return each row's chart: search all the decades for a mode, then close in until it looks wide."""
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
