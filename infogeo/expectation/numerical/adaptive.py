"""Expectations by quadrature that checks itself.

A result is returned only when halving the step no longer changes it, the far tails add nothing to it,
rounding has left its digits, in the nodes as well as in the values, and the density has mass 1. Until then
the effort is raised, up to a limit.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import flint
import mpmath
import numpy as np
import sympy as sp

from infogeo.errors import IrregularModelError, PrecisionError
from infogeo.expectation.numerical.arithmetic import Numbers, doubles, radii
from infogeo.expectation.numerical.double_exponential import Effort, Outlines, Rule, build_rule
from infogeo.expectation.numerical.poles import pole_beside
from infogeo.expectation.table import NO_COVARIATES, Table
from infogeo.model import Model
from infogeo.model.atoms import at_atom, off_atoms
from infogeo.model.balls import balls
from infogeo.model.named_integrals import IntegralCall
from infogeo.model.structure import axes

DOUBLE_DIGITS = 10
MAX_BITS = 20_000
_BLOCK_ROWS = 2000
_BLOCK_NUMBERS = 4_000_000
_BULK = 0.01  # of the largest weight: the nodes above it show a function's typical size

Evaluate = Callable[[Any], np.ndarray]
Integrand = Callable[[Evaluate], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class _Block:
    """Nodes with their weights. `far_tail` marks those so far out that they should not matter."""

    numbers: Numbers
    values: dict[sp.Symbol, Any]
    weights: np.ndarray
    coarse: np.ndarray
    far_tail: np.ndarray
    blur: np.ndarray
    needs_bits: bool
    restrict: Callable[[sp.Expr], sp.Expr] | None = None  # to an atom, or to the continuous part
    known: dict[tuple[sp.Basic, ...], np.ndarray] = field(default_factory=dict)
    calls: dict[sp.Basic, Any] = field(default_factory=dict)

    def evaluate(self, expressions: Any) -> np.ndarray:
        """Return an array of expressions at the nodes, which run along a new last axis."""
        array = np.asarray(expressions, dtype=object)
        distinct = {expression: place for place, expression in enumerate(dict.fromkeys(array.flat))}
        values = self.known.get(key := tuple(distinct))
        if values is None:
            bulk = None if self.numbers.balls else self.weights > _BULK * self.weights.max()
            values = self.numbers.evaluate(
                tuple(map(self.restrict, key)) if self.restrict else key, self.values, self.calls, bulk
            )
            if self.numbers.balls:
                self.known[key] = values
        return values[[distinct[expression] for expression in array.flat]].reshape(*array.shape, -1)


class Quadrature:
    """A model at one point, ready to be integrated against. A table's rows are averaged over."""

    def __init__(
        self, model: Model, point: Mapping[sp.Symbol, sp.Expr], digits: int, table: Table | None = None
    ):
        self.model, self.point, self.digits = model, dict(point), digits
        self.table = table or NO_COVARIATES
        self.dimensions = sum(not domain.integer for domain in model.variables.values())
        depth = 4.6 * digits + 24
        fast = digits <= DOUBLE_DIGITS and (
            (len(model.variables) > 1 and self.dimensions > 0)
            or len(self.table.rows) > 20
            or any(call.has(*model.variable_symbols) for call in model.density.atoms(IntegralCall))
        )
        level = round(math.log2(max(digits, 3) / 3)) + (len(model.variables) == 1 and not table)
        self.effort = Effort(level, depth, None if fast else self._bits(depth))
        self.last_size: Any = None  # what the last mean's accuracy is relative to
        self._cached: tuple[Effort, list[_Block]] | None = None
        self._outlines: dict[int, dict[int, Outlines]] = {}  # by block of rows, and piece

    def _bits(self, depth: float) -> int:
        return int(1.5 * depth + 3.4 * self.digits + 64)

    @contextmanager
    def arithmetic(self) -> Iterator[None]:
        """Set the precision at which results may be combined."""
        with flint.ctx.workprec(self.effort.bits or 64), np.errstate(all="ignore"):
            yield

    def _blocks(self) -> Iterator[_Block]:
        if self._cached and self._cached[0] == self.effort:
            yield from self._cached[1]
            return
        in_balls = self.effort.bits is not None
        numbers = Numbers(self.model, in_balls, None if in_balls else pole_beside(self.model, self.point))
        point = {symbol: ball if numbers.balls else float(ball) for symbol, ball in balls(self.point).items()}
        size = max(256, _BLOCK_NUMBERS // max(1, len(self.model.parameters)) ** 2)
        kept = []
        for start in range(0, len(self.table.rows), _BLOCK_ROWS):
            rows, counts = (
                self.table.rows[start : start + _BLOCK_ROWS],
                self.table.counts[start : start + _BLOCK_ROWS, None],
            )
            given = {symbol: numbers.lift(rows[:, [i]]) for i, symbol in enumerate(self.table.symbols)}
            first = Rule(point | given, np.log(numbers.lift(counts)), np.ones(counts.shape))
            rule = build_rule(
                numbers, first, self.effort, axes(self.model), self._outlines.setdefault(start, {})
            )
            levels = doubles(rule.log_weights[:, 0])
            weights = np.exp(rule.log_weights[:, 0]) / int(self.table.counts.sum())
            far_tail = rule.last | (levels < np.max(levels, initial=-np.inf) - self.effort.depth / 2)
            restrict = off_atoms if self.model.atoms else None
            for block in self._atoms(numbers, first):
                yield block
                kept += [block] * (len(self.table.rows) <= 25 * _BLOCK_ROWS)
            for part in (slice(i, i + size) for i in range(0, max(1, len(levels)), size)):
                values = {symbol: v[part, 0] if np.ndim(v) else v for symbol, v in rule.values.items()}
                yield (
                    block := _Block(
                        numbers,
                        values,
                        weights[part],
                        rule.coarse[part, 0],
                        far_tail[part],
                        rule.blur[part, 0],
                        rule.needs_bits,
                        restrict,
                    )
                )
                kept += [block] * (len(self.table.rows) <= 25 * _BLOCK_ROWS)
        self._cached = (self.effort, kept) if kept else None

    def _atoms(self, numbers: Numbers, rows: Rule) -> Iterator[_Block]:
        """Yield each atom as a block with one node for each row."""
        x, ones = self.model.variable_symbols[0], rows.coarse[:, 0]
        values = {symbol: v[:, 0] if np.ndim(v) else v for symbol, v in rows.values.items()}
        values[x] = numbers.lift(ones)  # it gives the shape: a restricted function is free of x
        shares = np.exp(rows.log_weights[:, 0]) / int(self.table.counts.sum())
        for number, (place, mass) in enumerate(self.model.atoms.items(), 1):
            weights = shares * numbers.evaluate([mass], values)[0]
            restrict = partial(at_atom, x=x, number=number, place=place)
            yield _Block(numbers, values, weights, ones, ones < 0, 0 * ones, False, restrict)

    def _sums(self, integrand: Integrand) -> tuple[np.ndarray, Any, bool]:
        """Return the integral, its coarse version, that of |f|, and the parts far out and blurred."""
        sums, mass, needs_bits = 0, 0, False
        for block in self._blocks():
            if not len(block.weights):
                return np.full((5, 1), np.nan), 0, True
            left, right = integrand(block.evaluate)
            shape = left.shape[:-1] + right.shape[:-1]
            left, right = (
                left.reshape(-1, left.shape[-1]),
                (right.reshape(-1, right.shape[-1]) * block.weights).T,
            )
            sizes, seen, far = (abs(left), abs(right)), block.coarse > 0, block.far_tail
            coarse = left[:, seen] @ (right[seen] * block.coarse[seen, None])
            off = block.blur > 10.0**-self.digits
            blurred = (sizes[0][:, off] * block.blur[off]) @ sizes[1][off]
            parts = [left @ right, coarse, sizes[0] @ sizes[1], sizes[0][:, far] @ sizes[1][far], blurred]
            sums = sums + np.reshape(parts, (5, *shape, 1)) + block.numbers.lift(0)
            mass, needs_bits = mass + block.weights.sum(), needs_bits or block.needs_bits
        return np.asarray(sums), mass, needs_bits

    def mean(self, integrand: Integrand, what: str, floor: Any = 0, normalised: bool = True) -> Any:
        """Return E[left ⊗ right], for the two arrays that `integrand` gives at the nodes.

        Each entry is accurate relative to E|left ⊗ right| + floor. The last axis of each array is the nodes'.
        """
        while True:
            with self.arithmetic():
                (total, coarse, size, far_tail, blurred), mass, needs_bits = self._sums(integrand)
                needs_bits = needs_bits or not np.all(np.isfinite(doubles(size * 0)))
                if not needs_bits:
                    size = size + np.asarray(floor)[..., None]
                    if self.effort.bits:  # an integrand that is zero but for rounding has no digits to check
                        noise = (radii(size) * 1000 >= size).astype(bool) | ~(size > 0).astype(bool)
                        size = np.where(
                            noise & (doubles(size) < 2.0 ** max(-self.effort.bits / 2, -900)), size + 1, size
                        )
                    size = size if self.effort.bits else np.where(size > 0, size, 1)
                    rounding, tail, step, lost = (
                        self._digits_in(error)
                        for error in (radii(total) / size, far_tail / size, (total - coarse) / size, mass - 1)
                    )
                    # Nodes of no mass may still rule a moment, as where a mean grows along a design's tail.
                    doubt = self._digits_in(blurred / size)
            effort = self.effort
            settled = (0.9 if effort.bits and len(self.model.variables) == 1 else 0.7) * self.digits
            if (
                needs_bits
                or rounding < self.digits
                or (not effort.bits and doubt < settled and tail >= self.digits)
            ):
                self.effort = replace(
                    effort, bits=2 * effort.bits if effort.bits else self._bits(effort.depth)
                )
            elif tail < self.digits:
                if tail < 0.4 and effort.depth > 500:
                    raise IrregularModelError(f"{what} diverges, or converges too slowly to be computed.")
                depth, fast = 2 * effort.depth, effort.bits is None and effort.depth < 250
                self.effort = Effort(
                    effort.level, depth, None if fast else max(effort.bits or 0, self._bits(depth))
                )
            elif effort.bits and doubt < self.digits:
                raise PrecisionError(f"{what} rests on a tail too far out for quadrature, and may diverge.")
            elif step < settled or (normalised and lost < self.digits - 1):
                self.effort = replace(effort, level=effort.level + 1)
                if effort.bits is None and effort.level > 3:  # doubles cannot come close to a singular edge
                    self.effort = Effort(2, effort.depth, self._bits(effort.depth))
            else:
                self.last_size = size[..., 0]
                return total[..., 0][()]
            if (self.effort.bits or 0) > MAX_BITS or self.effort.level > 7 + math.log2(self.digits):
                found = (
                    ""
                    if needs_bits or lost >= self.digits - 1
                    else f" The mass came out as {float(mass):.9g}."
                )
                raise PrecisionError(f"quadrature could not give {what} to {self.digits} digits.{found}")

    @staticmethod
    def _digits_in(errors: Any) -> float:
        """Return how many decimal places the largest error leaves."""
        errors = np.abs(np.ravel(errors))
        if errors.dtype != object:
            return float(-np.log10(np.max(errors)))
        if not all(error.is_finite() for error in errors):
            return 0.0
        worst = max(error.upper() for error in errors)
        return math.inf if worst == 0 else -float(worst.log()) / math.log(10)


def to_mpf(number: Any, digits: int) -> mpmath.mpf:
    with mpmath.workdps(digits + 3):
        if not isinstance(number, flint.arb):
            return mpmath.mpf(number)
        if number.is_nan():
            return mpmath.nan
        return mpmath.mpf(0 if number.contains(0) else tuple(map(int, number.mid().man_exp())))


def expect_at(
    model: Model, integrands: Sequence[sp.Expr], point: Mapping[sp.Symbol, Any], digits: int = 12
) -> list[mpmath.mpf]:
    """Return E[f] for each integrand at the point, accurate relative to E|f|."""
    given = {symbol: sp.sympify(value, strict=True) for symbol, value in point.items()}
    exact = {symbol: sp.Rational(value) if value.is_Float else value for symbol, value in given.items()}
    expressions = [sp.sympify(integrand, strict=True) for integrand in integrands]
    quadrature = Quadrature(model, exact, digits)
    means = quadrature.mean(lambda at: (at(expressions), at(sp.S.One)), "an expectation")
    return [to_mpf(mean, digits) for mean in means]
