"""Resampled roots T*, whose law stands for that of (estimate - truth)/standard error.

Each method yields the indices of a block of points, with its roots as points × resamples.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from infogeo.smoothing import sums
from infogeo.smoothing.cells import COARSE, Cells, coarsen, gather
from infogeo.smoothing.smoother import Smoother
from infogeo.subsampling import draws

Roots = Iterator[tuple[np.ndarray, np.ndarray]]

# With skewness γ, a studentised mean has its quantile z moved by γ(2z² + 1)/6, and a half's by γz²/2. Taking
# this share of the variance from the half, and the rest from the whole sample, makes them agree at z = 2.
# It also keeps T* bounded when a half has almost no observations near the point.
_OWN_VARIANCE = 0.75


@dataclass(frozen=True)
class Resampling:
    """What every method needs. `n` is None for Poisson events, whose number is itself random."""

    smoother: Smoother
    cells: Cells
    n: int | None
    resamples: int
    rng: np.random.Generator

    def coarse(self, smoother: Smoother, points: np.ndarray) -> Cells:
        cells = coarsen(self.cells, COARSE[smoother.dimension], smoother.breaks)
        return sums.within_reach(smoother, cells, points, self.resamples)


def half_samples(resampling: Resampling, points: np.ndarray) -> Roots:
    """Studentise the estimate on random halves, so that the noise of the bias correction counts too."""
    cells, n = resampling.coarse(resampling.smoother, points), resampling.n
    kept = draws.halves(cells.counts, resampling.resamples, resampling.rng)
    if n is not None:
        elsewhere = resampling.rng.binomial(n - cells.counts.sum(), 0.5, resampling.resamples)
        m = np.clip(kept.sum(axis=0, dtype=np.int64) + elsewhere, 2, n - 1).astype(np.float32)
    for block, whole, (root, variance) in sums.resampled(resampling.smoother, cells, points, kept, 2):
        total, squares = whole.astype(np.float32)[..., None]
        if n is None:
            # T* = (Σ*L - ½ΣL)/√(½Σ*L²)
            root -= total / 2
            variance *= _OWN_VARIANCE / 2
            variance += (1 - _OWN_VARIANCE) / 4 * squares
        else:
            # T* = (mean*(L) - mean(L))/(sd*(L) √(1/m - 1/n))
            root /= m
            variance -= root * root * m
            variance *= _OWN_VARIANCE / (m - 1)
            variance += (1 - _OWN_VARIANCE) / (n - 1) * (squares - total**2 / n)
            variance *= 1 / m - 1 / n
            root -= total / n
        root /= np.sqrt(np.maximum(variance, 1e-30, out=variance), out=variance)
        yield block, root


def subsamples(resampling: Resampling, points: np.ndarray, size: int, with_replacement: bool) -> Roots:
    """Futschik's root τ_m (f*_m - f̂_n), with the bandwidth rescaled to m. At m = n it is the bootstrap's."""
    assert resampling.n is not None
    d = resampling.smoother.dimension
    widening = (resampling.n / size) ** (1 / (d + 4))
    wide = resampling.smoother.widened(widening)
    cells = resampling.coarse(wide, points)
    rest = resampling.n - cells.counts.sum()
    drawn = draws.cell_counts(
        cells.counts, rest, size, resampling.resamples, with_replacement, resampling.rng
    )
    whole = sums.estimate(resampling.smoother, resampling.cells, points, resampling.n)
    bias = sums.estimate(wide, resampling.cells, points, resampling.n).value - whole.value
    # τ_m/τ_n = √(m h_m^d/(n h_n^d))
    scale = math.sqrt(size * widening**d / resampling.n) / np.maximum(whole.error, 1e-30)
    for block, (total,), (first,) in sums.resampled(wide, cells, points, drawn, 1):
        yield block, (first / size + (bias[block] - total / resampling.n)[:, None]) * scale[block, None]


def smoothed_resamples(resampling: Resampling, points: np.ndarray) -> Roots:
    """Draw from an oversmoothed pilot f̂_g, g ∝ n^(-1/(d+8)), whose curvature then gives the bias."""
    assert resampling.n is not None
    n, smoother, d = resampling.n, resampling.smoother, resampling.smoother.dimension
    pilot = smoother.widened(n ** (1 / (d + 4) - 1 / (d + 8)))
    source = _mirrored(resampling.cells, smoother.bounds, pilot.reach)
    free = replace(pilot, bounds=np.tile([-np.inf, np.inf], (d, 1)))
    lattice = _lattice(source, smoother.bounds, COARSE[d], pilot.reach)
    heights = sums.estimate(free, source, lattice.positions, n).value * lattice.weights
    smoothed = Cells(lattice.positions, heights * n / heights.sum(), np.ones(len(lattice)))
    truth = sums.estimate(free, source, points, n).value / heights.sum()
    cells = sums.within_reach(smoother, smoothed, points, resampling.resamples)
    drawn = draws.cell_counts(
        cells.counts, max(n - cells.counts.sum(), 0), n, resampling.resamples, True, resampling.rng
    )
    error = np.maximum(sums.estimate(smoother, smoothed, points, n).error, 1e-30)
    for block, _, (first,) in sums.resampled(smoother, cells, points, drawn, 1):
        yield block, (first / n - truth[block, None]) / error[block, None]


def _mirrored(cells: Cells, bounds: np.ndarray, reach: float) -> Cells:
    positions, counts = cells.positions, cells.counts
    for axis, ends in enumerate(bounds):
        images, tallies = [positions], [counts]
        for end in ends:
            near = np.abs(positions[axis] - end) < reach
            images.append(positions[:, near])
            images[-1][axis] = 2 * end - images[-1][axis]
            tallies.append(counts[near])
        positions, counts = np.concatenate(images, axis=1), np.concatenate(tallies)
    return Cells(positions, counts, np.ones(len(counts)))


def _lattice(cells: Cells, bounds: np.ndarray, width: float, reach: float) -> Cells:
    """Return the boxes of a lattice within reach of the cells, cut to the bounds. Weights are volumes."""
    corners = np.floor(cells.positions / width)
    shifts = np.arange(-math.ceil(reach / width), math.ceil(reach / width) + 1)
    for axis in range(len(bounds)):
        corners = gather(corners, 1).positions
        steps = np.tile(shifts, corners.shape[1])
        corners = np.repeat(corners, len(shifts), axis=1)
        corners[axis] += steps
    corners = gather(corners, 1).positions
    low, high = (np.clip((corners + side) * width, bounds[:, :1], bounds[:, 1:]) for side in (0, 1))
    volumes = (high - low).prod(axis=0)
    return Cells((low + high) / 2, np.ones(len(volumes)), volumes)[volumes > 0]
