"""A coordinate in which any density is of ordinary size and dies quickly, whatever its unit or offset.

From the centre c, at scale s, the distance is y = s sinh|u|. Toward an end at distance D, it is bent so that
the distance left is D exp(-y/D). Powers at either kind of end become smooth, fast decay in u.
An integer k is the cell [k, k + 1), and its coordinate is just the distance from the centre.
"""

from dataclasses import dataclass

import numpy as np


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
