"""Nodes and weights for integrating against a density, wherever it lies and however wide it is.

Each variable's range is cut at its kinks, and each piece is mapped onto a line. The density's peak and
width there are searched for, and a double-exponential trapezoidal rule is laid over them. Inner variables
get a rule of their own at every node of the outer ones, all at once.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo.errors import PrecisionError
from infogeo.expectation.numerical.arithmetic import Numbers, Values, doubles
from infogeo.expectation.numerical.outline import Height, Outline, Piece, find_outline, locate, sharp_levels
from infogeo.model.structure import Axis, axes

MAX_NODES, MAX_BALL_NODES = 6_000_000, 200_000
_FEW_TERMS, _MANY_TERMS = 64, 3000
_CLIFF = 1e12  # a row of nodes this far down in log-density is one whose peak the search has missed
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
    and `last` marks the nodes beyond which the rule stops short, or rounding has lost the density. `blur`
    is the share of each node's term that is in doubt: the spacing of doubles over the density's own scale,
    or all of it beside a place where the search for the density gave out."""

    values: Values
    log_weights: np.ndarray
    coarse: np.ndarray
    needs_bits: bool = False
    last: Any = False
    blur: Any = 0.0


def _pieces(numbers: Numbers, axis: Axis, values: Values, rows: int) -> Iterator[Piece]:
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
        piece = Piece(start, stop, present)
        if support is not sp.true and axis is axes(numbers.model)[-1]:
            within = piece.place(numbers.lift(np.zeros((rows, 1))))[0]
            within = (stop - 1 if start is None else start) if whole else within
            present = present & numbers.evaluate([support], {**values, axis.symbol: within})[0].astype(bool)
        if present.any():
            yield replace(piece, present=present)


def _height(
    numbers: Numbers, rest: tuple[Axis, ...], values: Values, piece: Piece, lean: Any = None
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
                _, width, peak = locate(numbers, _height(numbers, rest[1:], here, inner), inner)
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


Outlines = dict[tuple[Any, ...], Outline]


def _trapezoid(
    numbers: Numbers, height: Height, piece: Piece, effort: Effort, outlines: Outlines | None = None
) -> Rule:
    """`outlines` keeps what a rule of a finer step on the same piece need not search for again."""
    step, outlines = 2.0**-effort.level, {} if outlines is None else outlines
    scan = 1.0 if effort.level < 5 else 2 * step  # a hard case is searched closely for further peaks
    if (key := (effort.depth, effort.bits, scan)) not in outlines:
        outlines[key] = find_outline(numbers, height, piece, effort.depth, scan)
    outline = outlines[key]
    index = np.arange(round(outline.first / step), round(outline.last / step) + 1)
    _require_few(numbers, index.size * len(outline.width))
    t, log_slope = outline.at(index * step)
    x, jacobian = piece.place(t)
    log_weights = jacobian + (log_slope + np.log(outline.width * step))
    blur = 0.0 if numbers.balls else np.fmin(np.spacing(np.abs(x)) * step * np.exp(-log_weights), 1)
    coarse, last = np.broadcast_to(2.0 * (index % 2 == 0), x.shape), np.isin(index, index[[0, -1]])
    return Rule({_Z: x}, log_weights, coarse, last=last, blur=blur)


def _terms(
    numbers: Numbers, rest: tuple[Axis, ...], values: Values, piece: Piece, effort: Effort
) -> list[Rule]:
    """Return the rules for a run of integers."""
    first = np.full(piece.present.shape, -np.inf) if piece.low is None else np.round(doubles(piece.low))
    stop = np.full(piece.present.shape, np.inf) if piece.high is None else np.round(doubles(piece.high))
    lean: Any = None
    rules, ends = [], (first, stop)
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
    last = ((counted == first) & (first > ends[0])) | ((counted == stop - 1) & (stop < ends[1]) & (not rules))
    return [*rules, Rule({_Z: x}, log_weights, np.ones(x.shape), last=last)]


def _require_few(numbers: Numbers, nodes: float) -> None:
    most = int(MAX_BALL_NODES / max(1, flint.ctx.prec / 400) ** 1.5) if numbers.balls else MAX_NODES
    if not nodes <= most:
        raise PrecisionError(f"quadrature to these digits would need more than {most:,} nodes.")


def _beside_lost(peaks: np.ndarray) -> np.ndarray:
    """Return which rows are next to one that has a density, in which no mass was found."""
    lost = np.pad(np.isfinite(peaks) & (peaks < -_CLIFF), 1)
    return lost[:-2] | lost[2:]


def build_rule(
    numbers: Numbers, rule: Rule, effort: Effort, rest: tuple[Axis, ...], outlines: dict[int, Outlines]
) -> Rule:
    """Extend a rule, whose values are columns, over the remaining variables and weight it by the density.

    `outlines` are those of the next variable's pieces, from earlier efforts on the same rule.
    """
    parts, needs_bits = [], False
    owners, peaks = [], np.full(len(rule.coarse), -np.inf)  # each node's row, and each row's highest level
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
                levels = sharp_levels(log_weights)
                unknown = keep & np.isinf(levels) & ~(log_weights < -effort.depth).astype(bool)
                highest = np.max(levels, axis=1, where=keep, initial=-np.inf)
                top, peaks = highest.max(), np.maximum(peaks, highest)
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
            owners.append(np.nonzero(keep)[0])
            # An outer variable's reach comes from a rough search, which may have lost the inner density.
            doubt = np.maximum(own.blur, own.last & (len(rest) > 1))
            weights, coarse, blur = (
                np.broadcast_to(a, keep.shape).reshape(-1, 1)[chosen]
                for a in (log_weights, rule.coarse * own.coarse, np.maximum(rule.blur, doubt))
            )
            parts.append(
                Rule(
                    _flattened(here, keep.shape, chosen),
                    weights,
                    coarse,
                    last=last.ravel()[chosen],
                    blur=blur,
                )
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
        np.maximum(
            np.vstack([part.blur for part in parts]), _beside_lost(peaks)[np.concatenate(owners), None]
        ),
    )
    return joined if len(rest) == 1 else build_rule(numbers, joined, effort, rest[1:], {})
