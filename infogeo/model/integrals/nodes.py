"""Nodes for a batch of integrals over the line, or of sums over 0, 1, 2, …, in doubles or in balls.

An integral takes the trapezoidal rule in τ, where t = centre + width·sinh τ spans the integrand's modes, and
its step is halved until that changes nothing. A sum takes the terms that matter. If they are very many, those
beyond the first few are faded in by erfc and replaced by their integral.

A row that does not converge gets one node of weight NaN.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Height = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (P rows, P × K points) -> P × K logarithms


def _mirrored(*points: float) -> np.ndarray:
    return np.concatenate([-np.array(points[::-1]), [0], points])


_OFF_ZERO = 0.0123456789  # where an integrand may be 0/0
_PLACES = _OFF_ZERO + _mirrored(
    0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 70, 100, 200, 400, 700, 1e4, 1e6, 1e9, 1e14
)
_REACHES = _mirrored(1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 32, 64, 128, 300)
_COUNTS = np.unique(np.round([0, *2 ** np.arange(0, 7, 0.5), *4 ** np.arange(3.5, 9), 1e7, 1e10, 1e15, 1e99]))
_ZOOMS = 40  # each narrows a bracket fourfold at least, so that these reach a double's last digit
_HALVINGS = 7
_FEW_TERMS, _MANY_TERMS, _MOST_TERMS = 128, 1024, 2**16
_SHARPEST = 0.25  # of an integral, in one unit of t: a peak that is sharper sums to something else


@dataclass(frozen=True)
class Arithmetic:
    """`lift` takes doubles into the arithmetic, and `rough` back. Results are to have `bits`."""

    lift: Callable[[Any], np.ndarray]
    rough: Callable[[Any], np.ndarray]
    log_erfc: Callable[[np.ndarray], np.ndarray]
    bits: int

    @property
    def depth(self) -> float:
        """How far below the peak's logarithm a node still matters, with room for powers of the score."""
        return 0.7 * self.bits + 20

    def levels(self, heights: np.ndarray) -> np.ndarray:
        found = self.rough(heights)
        return np.where(found < np.inf, found, -np.inf)


class Block(NamedTuple):
    rows: np.ndarray
    nodes: np.ndarray
    log_weights: np.ndarray  # with the integrand in them


def _failed(rows: np.ndarray, numbers: Arithmetic) -> Iterator[Block]:
    if len(rows):
        yield Block(rows, *[numbers.lift(np.full((len(rows), 1), np.nan))] * 2)


def _summits(levels: np.ndarray) -> np.ndarray:
    padded = np.pad(levels, ((0, 0), (1, 1)), constant_values=-np.inf)
    return (levels > padded[:, :-2]) & (levels >= padded[:, 2:])


def _hull(points: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Return the points just outside each row's first and last mark, or else the row's ends."""
    last = marked.shape[1] - 1
    ends = np.column_stack([marked.argmax(axis=1) - 1, last + 1 - marked[:, ::-1].argmax(axis=1)])
    return np.take_along_axis(np.broadcast_to(points, marked.shape), np.clip(ends, 0, last), 1).T


def _modes(level: Height, rows: np.ndarray, levels: np.ndarray, depth: float) -> tuple[np.ndarray, ...]:
    """Return each row's first and last mode that matters, and the width of its narrowest."""
    owner, place = np.nonzero(_summits(levels))
    near: np.ndarray = np.clip(place[:, None] + [-1, 0, 1], 0, len(_PLACES) - 1)
    t, heights = _PLACES[near], levels[owner[:, None], near]
    shares = np.array([0, 0.25, 0.5, 0.75])
    for _ in range(_ZOOMS):
        steep = heights[:, 1] - heights.min(axis=1) > 1
        if not len(live := np.flatnonzero(steep & (t[:, 2] - t[:, 0] > 1e-13 * np.abs(t[:, 1])))):
            break
        left, middle, right = t[live].T[..., None]
        finer = np.hstack([left + (middle - left) * shares, middle + (right - middle) * shares, right])
        found = level(rows[owner[live]], finer)
        near = np.clip(found.argmax(axis=1)[:, None] + [-1, 0, 1], 0, finer.shape[1] - 1)
        t[live], heights[live] = np.take_along_axis(finer, near, 1), np.take_along_axis(found, near, 1)
    starts = np.searchsorted(owner, np.arange(len(rows)))
    widths = (t[:, 2] - t[:, 0]) / 2
    masses = heights[:, 1] + np.log(widths)
    matters = masses >= np.fmax.reduceat(masses, starts)[owner] - depth
    first, last, width = (
        np.minimum.reduceat(np.where(matters, value, np.inf), starts) for value in (t[:, 1], -t[:, 1], widths)
    )
    return first, -last, width


def integral_nodes(height: Height, rows: np.ndarray, numbers: Arithmetic) -> Iterator[Block]:
    """Yield the nodes of ∫ exp(height) dt. A row whose integrand is 0 throughout gets none."""

    def level(chosen: np.ndarray, t: np.ndarray) -> np.ndarray:
        return numbers.levels(height(chosen, numbers.lift(t)))

    seen = numbers.rough(height(rows, numbers.lift(_PLACES[None])))
    found = np.isfinite(seen).any(axis=1)
    yield from _failed(rows[~found & ~np.all(seen == -np.inf, axis=1)], numbers)
    if not len(rows := rows[found]):
        return
    first, last, narrowest = _modes(level, rows, np.where(seen < np.inf, seen, -np.inf)[found], numbers.depth)
    centre, width = ((first + last) / 2)[:, None], (narrowest + (last - first) / 2)[:, None]
    scan = level(rows, centre + width * np.sinh(_REACHES)) + np.log(np.cosh(_REACHES))
    peaks = level(rows, np.column_stack([first, last])).max(axis=1, keepdims=True)
    marked = (scan >= np.maximum(peaks, scan.max(axis=1, keepdims=True)) - numbers.depth) | (
        abs(_REACHES) < 1
    )
    marked[:, abs(_REACHES) == 1] |= (first < last)[:, None]
    low, high = _hull(_REACHES, marked)[..., None]
    endless = marked[:, 0] | marked[:, -1] | ~np.isfinite(width[:, 0])
    live, count = np.flatnonzero(~endless), 2 ** math.ceil(math.log2(2.4 * numbers.bits))
    for _ in range(_HALVINGS):
        if not len(live):
            break
        step = (high[live] - low[live]) / count
        tau = numbers.lift(low[live] + step * np.arange(count + 1))  # exact, as the count is a power of 2
        t = numbers.lift(centre[live]) + numbers.lift(width[live]) * np.sinh(tau)
        logs = height(rows[live], t) + np.log(np.cosh(tau) * numbers.lift(width[live]) * numbers.lift(step))
        top = numbers.levels(logs).max(axis=1)
        weights = shifted(logs, top, numbers)
        change = numbers.rough(1 - 2 * weights[:, ::2].sum(axis=1) / weights.sum(axis=1))
        # Halving the step nearly squares the error. Doubles also carry the rounding of the logarithms.
        allowed = 2 ** (-0.65 * numbers.bits) + 2.0**-numbers.bits * np.abs(top)
        done = (np.abs(change) < allowed) & ((step * width[live])[:, 0] <= narrowest[live])
        if done.any():
            yield Block(rows[live[done]], t[done], logs[done])
        live, count = live[~done], 2 * count
    yield from _failed(np.concatenate([rows[endless], rows[live]]), numbers)


def shifted(logs: np.ndarray, top: np.ndarray, numbers: Arithmetic) -> np.ndarray:
    """Return exp(logs - top), with 0 for the nodes that do not matter or have no value."""
    kept = numbers.levels(logs) >= top[:, None] - 2 * numbers.depth
    gaps = np.where(kept, logs - numbers.lift(top)[:, None], numbers.lift(0.0))
    return np.where(kept & np.isfinite(top)[:, None], np.exp(gaps), numbers.lift(0.0))


def _windows(level: Height, rows: np.ndarray, last: np.ndarray, depth: float) -> np.ndarray:
    """Return the first and the last term that may matter in each row."""
    points, live = np.minimum(_COUNTS, last[:, None]), np.arange(len(rows))
    ends = np.array([np.zeros(len(rows)), np.full(len(rows), np.inf)])
    while len(live):
        levels = level(rows[live], points)
        marked = (levels + np.log1p(points) >= levels.max(axis=1, keepdims=True) - depth) | _summits(levels)
        before = ends[1, live] - ends[0, live]
        ends[:, live] = _hull(points, marked)
        after = ends[1, live] - ends[0, live]
        live = live[(after > _FEW_TERMS) & (2 * after < before)]
        points = np.round(np.linspace(ends[0, live], ends[1, live], 33, axis=1))
    return ends


def sum_nodes(height: Height, counts: np.ndarray, numbers: Arithmetic) -> Iterator[Block]:
    """Yield the nodes of Σ exp(height) over t < count. A fractional count takes part of its last term."""

    def within(rows: np.ndarray, t: np.ndarray) -> np.ndarray:
        share = np.clip(counts[rows, None] - numbers.rough(t), 0, 1)
        logs = height(rows, t) + numbers.lift(np.log(np.where(share > 0, share, 1)))
        return np.where(share > 0, logs, numbers.lift(-np.inf))

    rows = np.flatnonzero(counts > 0)
    first, last = _windows(
        lambda chosen, t: numbers.levels(within(chosen, numbers.lift(t))),
        rows,
        np.ceil(counts[rows]) - 1,
        numbers.depth,
    )
    sizes = 2 ** np.ceil(np.log2(last - first + 1))
    faded = (sizes > _MANY_TERMS) & (last + 1 < counts[rows])
    yield from _failed(rows[~faded & (sizes > _MOST_TERMS)], numbers)
    for size in np.unique(sizes[~faded & (sizes <= _MOST_TERMS)]):
        chosen = (sizes == size) & ~faded
        t = numbers.lift(first[chosen, None]) + numbers.lift(np.arange(np.max((last - first)[chosen]) + 1))
        yield Block(rows[chosen], t, logs := within(rows[chosen], t))
        yield from _failed(rows[chosen][np.isnan(numbers.rough(logs)).any(axis=1)], numbers)
    if faded.any():
        yield from _faded(within, rows[faded], numbers)


def _faded(height: Height, rows: np.ndarray, numbers: Arithmetic) -> Iterator[Block]:
    """Terms that are faded in by erfc over a width w sum to their integral, to within exp(-π²w²)."""
    middle = math.ceil(numbers.depth / 2)
    width, half = math.ceil(math.sqrt(middle / 2)), np.log(numbers.lift(0.5))

    def tail(chosen: np.ndarray, u: np.ndarray) -> np.ndarray:
        return height(chosen, t := np.exp(u)) + u + numbers.log_erfc((middle - t) / width) + half

    t = numbers.lift(np.tile(np.arange(2.0 * middle), (len(rows), 1)))
    yield Block(rows, t, logs := height(rows, t) + numbers.log_erfc((t - middle) / width) + half)
    yield from _failed(rows[np.isnan(numbers.rough(logs)).any(axis=1)], numbers)
    for block in integral_nodes(tail, rows, numbers):
        yield block._replace(nodes=np.exp(block.nodes))
        levels, u = numbers.levels(block.log_weights), numbers.rough(block.nodes)
        if u.shape[1] > 1:
            shares = np.exp(levels - np.logaddexp.reduce(levels, axis=1, keepdims=True))
            yield from _failed(
                block.rows[np.any(shares > _SHARPEST * np.exp(u) * np.gradient(u, axis=1), 1)], numbers
            )
