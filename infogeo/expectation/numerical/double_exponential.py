"""Nodes and weights for integrating against a density, wherever it lies and however wide it is.

Each variable's range is cut at its kinks, and each piece is mapped onto a line. The density's peak and
width there are searched for, and a double-exponential trapezoidal rule is laid over them. Inner variables
get a rule of their own at every node of the outer ones, all at once.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo.errors import IrregularModelError, PrecisionError
from infogeo.expectation.numerical.arithmetic import Numbers, Values, doubles, radii
from infogeo.model.structure import Axis, axes

MAX_NODES, MAX_BALL_NODES = 6_000_000, 200_000
_FEW_TERMS, _MANY_TERMS = 64, 3000
_HOPELESS = 5000  # a row whose peak is this far below the highest needs no sharp search
_DIVERGES = "the density's mass diverges, or converges too slowly to be computed."
_FAR = np.array([0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 70, 100, 200, 400, 690])
_START = np.concatenate([-_FAR[::-1], [0], _FAR])
_Z = sp.Dummy("z", real=True)


@dataclass(frozen=True)
class Effort:
    """The step is 2^-level. Nodes below e^-depth of the peak are left out. No bits means doubles."""

    level: int
    depth: float
    bits: int | None


@dataclass(frozen=True)
class Rule:
    """`coarse` reweights the nodes for a rule of twice the step. `needs_bits` asks for more precision,
    and `last` marks the nodes beyond which rounding has lost the density."""

    values: Values
    log_weights: np.ndarray
    coarse: np.ndarray
    needs_bits: bool = False
    last: Any = False


@dataclass(frozen=True)
class _Piece:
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


def _pieces(numbers: Numbers, axis: Axis, values: Values, rows: int) -> Iterator[_Piece]:
    def column(expression: sp.Expr) -> Any:
        if expression.is_infinite:
            return None
        return np.broadcast_to(numbers.evaluate([expression], values)[0], (rows, 1))

    whole = axis.domain.integer
    low, high = column(axis.domain.low), column(axis.domain.high + int(whole))
    cuts = [column(cut) for cut in axis.cuts]
    if whole:  # a run of integers is [low, high), and one at a cut stands alone
        cuts = [numbers.lift(c) for cut in map(doubles, cuts) for c in (np.ceil(cut), np.floor(cut) + 1)]
        cuts = cuts or ([numbers.lift(np.zeros((rows, 1)))] if low is None and high is None else [])
    inner = np.hstack(cuts) if cuts else np.empty((rows, 0))
    inner = np.where(np.isfinite(doubles(inner)), inner, numbers.lift(0))
    inner = inner if low is None else np.where(inner > low, inner, low)
    inner = inner if high is None else np.where(inner < high, inner, high)
    inner = np.take_along_axis(inner, np.argsort(doubles(inner), axis=1), axis=1)
    ends = [low, *(inner[:, [i]] for i in range(inner.shape[1])), high]
    support = numbers.model.support
    for start, stop in pairwise(ends):
        present = np.ones((rows, 1), bool) if start is None or stop is None else (stop > start).astype(bool)
        piece = _Piece(start, stop, present)
        if support is not sp.true and axis is axes(numbers.model)[-1]:
            within = piece.place(numbers.lift(np.zeros((rows, 1))))[0]
            within = (stop - 1 if start is None else start) if whole else within
            present = present & numbers.evaluate([support], {**values, axis.symbol: within})[0].astype(bool)
        if present.any():
            yield replace(piece, present=present)


def _levels(heights: Any) -> np.ndarray:
    heights = np.asarray(heights)
    found = doubles(heights)
    sharp = doubles(radii(heights)) < 1e-3 * (1 + np.abs(found))
    return np.where(sharp & (found < np.inf), found, -np.inf)


def _steep_beyond(offsets: np.ndarray, high: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Return the distance from each peak that is `found`, past which no point on one of its sides is high."""
    sides = np.array([offsets, -offsets])
    outermost = sides.max(axis=2, keepdims=True, where=high, initial=0)
    return sides.min(axis=2, keepdims=True, where=(sides > outermost) & found, initial=np.inf).min(axis=0)


def _locate(numbers: Numbers, height: Height, piece: _Piece) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's peak: its place, its width, and its height."""
    line = piece.low is None and piece.high is None
    grid = np.tile(np.sinh(_START) if line else _START, (len(piece.present), 1))
    heights = on_grid = _levels(height(t := numbers.lift(grid)))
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
        heights = _levels(height(t))
    # The heights at hand settle most steps of the bisection.
    gentle = np.where(drop <= 1, np.diff(doubles(t - centre)).min(axis=1, keepdims=True), 0)
    sharp = _steep_beyond(grid - doubles(centre), on_grid > peak - 2, np.isfinite(peak))
    narrow, wide = np.full(peak.shape, -512.0), np.full(peak.shape, 512.0 if line else 4.0)
    for _ in range(11):
        middle = (narrow + wide) / 2
        steep = 2**middle > sharp
        if not np.all(steep | (2**middle < gentle)):
            sides = _levels(height(centre + numbers.lift(2**middle * np.array([-1, 1]))))
            steep = peak - sides.min(axis=1, keepdims=True) > 2
        narrow, wide = np.where(steep, narrow, middle), np.where(steep, middle, wide)
    return centre, numbers.lift(2 ** (wide - 1)), peak


def _height(
    numbers: Numbers, rest: tuple[Axis, ...], values: Values, piece: _Piece, lean: Any = None
) -> Height:
    """Return the log-density of t, with the inner variables integrated out roughly."""
    everywhere = piece.present.all()

    def height(t: np.ndarray) -> np.ndarray:
        x, jacobian = piece.place(t)
        here = {**values, rest[0].symbol: x}
        if len(rest) == 1:
            found = numbers.log_density(here, rough=True)
        else:
            here = _flattened(here, x.shape)
            masses = [np.full((x.size, 1), -np.inf)]
            for inner in _pieces(numbers, rest[1], here, x.size):
                _, width, peak = _locate(numbers, _height(numbers, rest[1:], here, inner), inner)
                masses.append(peak + np.log(doubles(width)))
            found = numbers.lift(np.max(masses, axis=0).reshape(x.shape))
        found = found + jacobian + lean(x) if lean else found + jacobian
        return found if everywhere else np.where(piece.present, found, numbers.lift(-np.inf))

    return height


def _flattened(values: Values, shape: tuple[int, ...], keep: Any = slice(None)) -> dict[sp.Symbol, Any]:
    return {
        symbol: np.broadcast_to(value, shape).reshape(-1, 1)[keep] if np.ndim(value) else value
        for symbol, value in values.items()
    }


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
class _Outline:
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


Outlines = dict[tuple[Any, ...], _Outline]


def _outline(numbers: Numbers, height: Height, piece: _Piece, depth: float, scan: float) -> _Outline:
    centre, width, peak = _locate(numbers, height, piece)
    found = _Outline(centre, width, piece.low is None and piece.high is None)
    farthest = np.sinh(_FAR[-1]) if found.line else _FAR[-1]
    if np.isfinite(peak.max()) and abs(doubles(centre)[peak.argmax(), 0]) >= farthest:
        raise IrregularModelError(_DIVERGES)
    for reach in (30, 30 + 4 * round(depth)):  # the second is for tails that are heavy even in log x
        tau = np.arange(-reach, reach + scan, scan)
        t, log_slope = found.at(tau)
        seen = tau[np.any(_levels(height(t) + log_slope) > peak - depth, axis=0)]
        if not np.any(np.abs(seen) >= reach):
            return replace(found, first=seen[0] - scan, last=seen[-1] + scan) if seen.size else found
    raise IrregularModelError(_DIVERGES)


def _trapezoid(
    numbers: Numbers, height: Height, piece: _Piece, effort: Effort, outlines: Outlines | None = None
) -> Rule:
    """`outlines` keeps what a rule of a finer step on the same piece need not search for again."""
    step, outlines = 2.0**-effort.level, {} if outlines is None else outlines
    scan = 1.0 if effort.level < 5 else 2 * step  # a hard case is searched closely for further peaks
    if (key := (effort.depth, effort.bits, scan)) not in outlines:
        outlines[key] = _outline(numbers, height, piece, effort.depth, scan)
    outline = outlines[key]
    index = np.arange(round(outline.first / step), round(outline.last / step) + 1)
    _require_few(numbers, index.size * len(outline.width))
    t, log_slope = outline.at(index * step)
    x, jacobian = piece.place(t)
    log_weights = jacobian + (log_slope + np.log(outline.width * step))
    return Rule({_Z: x}, log_weights, np.broadcast_to(2.0 * (index % 2 == 0), x.shape))


def _terms(
    numbers: Numbers, rest: tuple[Axis, ...], values: Values, piece: _Piece, effort: Effort
) -> list[Rule]:
    """Return the rules for a run of integers."""
    first = np.full(piece.present.shape, -np.inf) if piece.low is None else np.round(doubles(piece.low))
    stop = np.full(piece.present.shape, np.inf) if piece.high is None else np.round(doubles(piece.high))
    lean: Any = None
    rules = []
    if np.max(stop - first) > _FEW_TERMS:
        closed = replace(piece, high=None if piece.high is None else piece.high - 1)
        reach = doubles(
            _trapezoid(numbers, _height(numbers, rest, values, closed), closed, effort).values[_Z]
        )
        start = np.maximum(first, np.floor(np.nanmin(reach, axis=1, keepdims=True)) - 4)
        end = np.minimum(stop, np.ceil(np.nanmax(reach, axis=1, keepdims=True)) + 5)
        if np.max(end - start) > _MANY_TERMS and piece.high is None:
            # Terms faded in by erfc over a width w sum to their integral, to within exp(-π²w²).
            middle = math.ceil(min(effort.depth, 600) / 3)

            def fade(x: np.ndarray, side: int = 1) -> np.ndarray:
                z = (middle - x + piece.low) * side / math.ceil(math.sqrt(middle / 2))
                return numbers.evaluate([sp.log(sp.erfc(_Z) / 2)], {_Z: z})[0]

            lean = fade
            tail = _trapezoid(numbers, _height(numbers, rest, values, piece, lean), piece, effort)
            rules.append(replace(tail, log_weights=tail.log_weights + lean(tail.values[_Z])))
            start, end = first, first + 2 * middle
        first, stop = start, end
    _require_few(numbers, np.max(stop - first) * len(first))
    counted = first + np.arange(np.max(stop - first))
    x = numbers.lift(counted)
    log_weights = np.where(
        counted < stop, lean(x, -1) if lean is not None else numbers.lift(0), numbers.lift(-np.inf)
    )
    return [*rules, Rule({_Z: x}, log_weights, np.ones(x.shape))]


def _require_few(numbers: Numbers, nodes: float) -> None:
    most = int(MAX_BALL_NODES / max(1, flint.ctx.prec / 400) ** 1.5) if numbers.balls else MAX_NODES
    if not nodes <= most:
        raise PrecisionError(f"quadrature to these digits would need more than {most:,} nodes.")


def build_rule(
    numbers: Numbers, rule: Rule, effort: Effort, rest: tuple[Axis, ...], outlines: dict[int, Outlines]
) -> Rule:
    """Extend a rule, whose values are columns, over the remaining variables and weight it by the density.

    `outlines` are those of the next variable's pieces, from earlier efforts on the same rule.
    """
    parts, needs_bits = [], False
    for number, piece in enumerate(_pieces(numbers, rest[0], rule.values, len(rule.coarse))):
        if rest[0].domain.integer:
            found = _terms(numbers, rest, rule.values, piece, effort)
        else:
            height = _height(numbers, rest, rule.values, piece)
            found = [_trapezoid(numbers, height, piece, effort, outlines.setdefault(number, {}))]
        for own in found:
            here = {**rule.values, rest[0].symbol: own.values[_Z]}
            log_weights = rule.log_weights + own.log_weights
            keep = piece.present & (doubles(log_weights) > -np.inf)
            last = np.zeros(keep.shape, dtype=bool)
            if len(rest) == 1:
                log_weights = log_weights + numbers.log_density(here)
                levels = _levels(log_weights)
                unknown = keep & np.isinf(levels) & ~(log_weights < -effort.depth).astype(bool)
                top = np.max(levels, where=keep, initial=-np.inf)
                keep &= levels > (
                    -np.inf if np.all(own.coarse == 1) and numbers.model.discrete else top - effort.depth
                )
                needs_bits |= bool(
                    np.any(unknown[:, 1:] & keep[:, :-1]) or np.any(unknown[:, :-1] & keep[:, 1:])
                )
                needs_bits |= bool(np.any(unknown) and not np.any(keep))
                if not rest[0].domain.integer:
                    last[:, :-1] |= np.isinf(levels[:, 1:])
                    last[:, 1:] |= np.isinf(levels[:, :-1])
            chosen = keep.ravel()
            weights, coarse = (a.reshape(-1, 1)[chosen] for a in (log_weights, rule.coarse * own.coarse))
            parts.append(
                Rule(_flattened(here, keep.shape, chosen), weights, coarse, last=last.ravel()[chosen])
            )
    if not parts:
        raise PrecisionError("quadrature found no point at which the density is positive.")
    joined = Rule(
        {
            s: np.vstack([part.values[s] for part in parts]) if np.ndim(v) else v
            for s, v in parts[0].values.items()
        },
        np.vstack([part.log_weights for part in parts]),
        np.vstack([part.coarse for part in parts]),
        needs_bits and numbers.balls,
        np.concatenate([part.last for part in parts]),
    )
    return joined if len(rest) == 1 else build_rule(numbers, joined, effort, rest[1:], {})
