"""Where a density lies on one piece of a variable's range: its peak, its width, and how far it reaches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import flint
import numpy as np

from infogeo.errors import IrregularModelError, PrecisionError
from infogeo.expectation.numerical.arithmetic import Numbers, doubles, radii

_HOPELESS = 5000  # a row whose peak is this far below the highest needs no sharp search
_DIVERGES = "the density's mass diverges, or converges too slowly to be computed."
_FAR = np.array([0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 70, 100, 200, 400, 690])
_START = np.concatenate([-_FAR[::-1], [0], _FAR])


@dataclass(frozen=True)
class Piece:
    """A column of intervals, one for each row of values. None is an infinite end."""

    low: Any
    high: Any
    present: np.ndarray

    def place(self, t: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the point that t stands for, and the logarithm of the Jacobian."""
        if self.low is None and self.high is None:
            return t, 0
        if self.low is None or self.high is None:
            return (self.low + np.exp(t) if self.high is None else self.high - np.exp(t)), t
        span, small = self.high - self.low, np.exp(-abs(t))
        gap = span * small / (1 + small)
        x = np.where(doubles(t) < 0, self.low + gap, self.high - gap)
        return x, np.log(gap / (1 + small))


Height = Callable[[np.ndarray], np.ndarray]


def sharp_levels(heights: Any) -> np.ndarray:
    heights = np.asarray(heights)
    found = doubles(heights)
    sharp = doubles(radii(heights)) < 1e-3 * (1 + np.abs(found))
    return np.where(sharp & (found < np.inf), found, -np.inf)


def _steep_beyond(offsets: np.ndarray, high: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Return the distance from each peak that is `found`, past which no point on one of its sides is high."""
    sides = np.array([offsets, -offsets])
    outermost = sides.max(axis=2, keepdims=True, where=high, initial=0)
    return sides.min(axis=2, keepdims=True, where=(sides > outermost) & found, initial=np.inf).min(axis=0)


def locate(numbers: Numbers, height: Height, piece: Piece) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's peak: its place, its width, and its height."""
    line = piece.low is None and piece.high is None
    grid = np.tile(np.sinh(_START) if line else _START, (len(piece.present), 1))
    heights = on_grid = sharp_levels(height(t := numbers.lift(grid)))
    for _ in range(500):
        best = np.argmax(heights, axis=1)[:, None]
        near = np.clip(best + np.array([-1, 0, 1]), 0, t.shape[1] - 1)
        t, heights = np.take_along_axis(t, near, 1), np.take_along_axis(heights, near, 1)
        centre, peak = t[:, [1]], heights[:, [1]]
        resolved = doubles(t[:, [2]] - t[:, [0]]) > 1e-14 * np.abs(doubles(centre)) * (not numbers.balls)
        drop = peak - heights.min(axis=1, keepdims=True)
        matters = (peak + 8 * drop > peak.max() - _HOPELESS) & (peak > 1e12 * min(peak.max(), -_HOPELESS))
        if not np.any((drop > 1) & resolved & matters):
            break
        shares = numbers.lift([0.25, 0.5, 0.75, 1])
        t = np.hstack(
            [centre + (t[:, [0]] - centre) * shares[::-1], centre, centre + (t[:, [2]] - centre) * shares]
        )
        heights = sharp_levels(height(t))
    # The heights at hand settle most steps of the bisection.
    gentle = np.where(drop <= 1, np.diff(doubles(t - centre)).min(axis=1, keepdims=True), 0)
    sharp = _steep_beyond(grid - doubles(centre), on_grid > peak - 2, np.isfinite(peak))
    narrow, wide = np.full(peak.shape, -512.0), np.full(peak.shape, 512.0 if line else 4.0)
    for _ in range(11):
        middle = (narrow + wide) / 2
        steep = 2**middle > sharp
        if not np.all(steep | (2**middle < gentle)):
            sides = sharp_levels(height(centre + numbers.lift(2**middle * np.array([-1, 1]))))
            steep = peak - sides.min(axis=1, keepdims=True) > 2
        narrow, wide = np.where(steep, narrow, middle), np.where(steep, middle, wide)
    return centre, numbers.lift(2 ** (wide - 1)), peak


@lru_cache(maxsize=2**13)
def _stretched(tau: float, line: bool, bits: int) -> tuple[flint.arb, flint.arb]:
    """Return the double-exponential map and its slope's logarithm, at the present precision, `bits`."""
    if tau < 0:
        t, log_slope = _stretched(-tau, line, bits)
        return -t, log_slope
    sinh, cosh = (flint.arb(tau) / 3).sinh_cosh()
    if not line:
        return 3 * sinh, cosh.log()
    outer_sinh, outer_cosh = (3 * sinh / 8).sinh_cosh()
    return 8 * outer_sinh, (cosh * outer_cosh).log()


@dataclass(frozen=True)
class Outline:
    """Each row's peak and width on a piece, and the stretch of τ in which any row has mass."""

    centre: np.ndarray
    width: np.ndarray
    line: bool
    first: float = 0
    last: float = 0

    def at(self, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return t, and the logarithm of dt/dτ in units of the width."""
        bits = flint.ctx.prec
        t, slope = np.array([_stretched(each, self.line, bits) for each in tau.tolist()], self.width.dtype).T
        return self.centre + self.width * t, slope


def find_outline(numbers: Numbers, height: Height, piece: Piece, depth: float, scan: float) -> Outline:
    centre, width, peak = locate(numbers, height, piece)
    found = Outline(centre, width, piece.low is None and piece.high is None)
    farthest = np.sinh(_FAR[-1]) if found.line else _FAR[-1]
    if np.isfinite(peak.max()) and abs(doubles(centre)[peak.argmax(), 0]) >= farthest:
        if peak.max() + np.log(farthest) < 0:  # with a mass under 1 so far, the rest may simply lie beyond
            raise PrecisionError("the density's peak lies beyond the range of floating-point numbers.")
        raise IrregularModelError(_DIVERGES)
    for reach in (30, 30 + 4 * round(depth)):  # the second is for tails that are heavy even in log x
        tau = np.arange(-reach, reach + scan, scan)
        t, log_slope = found.at(tau)
        seen = tau[np.any(sharp_levels(height(t) + log_slope) > peak - depth, axis=0)]
        if not np.any(np.abs(seen) >= reach):
            return replace(found, first=seen[0] - scan, last=seen[-1] + scan) if seen.size else found
    raise IrregularModelError(_DIVERGES)
