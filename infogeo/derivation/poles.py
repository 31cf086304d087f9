"""The removable poles of a formula, and polynomials that stand in for it where doubles would cancel.

The extreme-value skewness divides by ξ⁶ what vanishes to the same order. Near such a pole an entry is usually
a function of the one parameter times powers of the others. The function is interpolated at Chebyshev's
points, from values in ball arithmetic.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import flint
import numpy as np
import sympy as sp
from numpy.polynomial import Chebyshev, Polynomial, chebyshev
from numpy.polynomial.polynomial import polyval

from infogeo.derivation.engine import METRIC, Engine
from infogeo.derivation.quantities import Quantity
from infogeo.errors import InfogeoError
from infogeo.expectation.checked import Formula, parts
from infogeo.expectation.limits import value_at
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.probes import Point, probes

_RADII = [sp.Rational(n, 1000) for n in (2, 5, 10, 20, 50, 100, 150, 200, 250, 300)]
_REACH = sp.Rational(3, 4)  # of the way to the next singularity, where 40 points still give eleven digits
# Between the points of a bridge across a pole.
_STEPS = [sp.Rational(1, n) for n in (10, 16, 25, 50, 100, 200)]
_CLEARANCE = 8  # steps to the nearest other singularity
_BRIDGE = 5e-8  # the error of interpolation, relative to the largest value
_SHORT = 16  # parts of a denominator
_POINTS = 40
_BITS_KEPT = 30  # by ball arithmetic at a double's precision, outside a patch
_BITS_AT_TRUE_POLE = 46  # nothing cancels there
_EXTENSIONS = 2  # on each side; further ones would be too short to matter
_TOLERANCE = 1e-11  # of a polynomial, relative to its largest coefficient
_ROUNDING = 1e-14  # of its terms, when their coefficients are written to fifteen digits


@dataclass(frozen=True)
class Pole:
    """A denominator vanishes where `symbol` equals `centre`, which may name other symbols."""

    symbol: sp.Symbol
    centre: sp.Expr
    gaps: tuple[sp.Expr, ...] = ()  # to the symbol's other poles, where they are numbers


@dataclass(frozen=True)
class Patch:
    """Between `low` and `high`, each entry is its factor times a polynomial in symbol - centre."""

    pole: Pole
    low: sp.Rational
    high: sp.Rational
    factors: np.ndarray
    coefficients: list[np.ndarray]  # for each entry, in rising powers
    errors: list[float]  # of each polynomial, at most


def _zeros(base: sp.Expr) -> Iterator[Pole]:
    symbols = sorted(base.free_symbols, key=str)
    if (
        len(symbols) == 1
        and base.is_polynomial()
        and (polynomial := sp.Poly(base, *symbols)).domain.is_QQ | polynomial.domain.is_ZZ
    ):
        yield from (Pole(symbols[0], root) for root in polynomial.ground_roots())
        return
    for symbol in symbols:
        if base.is_polynomial(symbol) and (slope := base.diff(symbol)) != 0 and not slope.has(symbol):
            yield Pole(symbol, sp.factor(-base.xreplace({symbol: sp.S.Zero}) / slope))
            return
    for symbol in symbols:
        places = (sp.S.Zero, sp.S.One, *symbols[symbols.index(symbol) + 1 :])
        yield from (Pole(symbol, at) for at in places if base.xreplace({symbol: at}) == 0)


def poles(engine: Engine, quantity: Quantity) -> list[Pole]:
    """Return where the short denominators vanish, whether the formula is finite there or not.

    Those of the metric count too, since dividing by its determinant can hide them in a long sum.
    """
    model = engine.model
    known = {*model.parameter_symbols, *model.constant_symbols, *model.covariate_symbols}
    every = parts(engine.formula(quantity).value) | parts(engine.formula(METRIC).value)
    bases = {node.base for node in every if node.is_Pow and node.exp.is_negative}
    short = [
        base for base in bases if len(parts(np.array([base]))) < _SHORT and not base.has(sp.Integral, sp.Sum)
    ]
    found = {pole for base in short if base.free_symbols <= known for pole in _zeros(base)}

    def with_gaps(pole: Pole) -> Pole:
        gaps = (other.centre - pole.centre for other in found if other.symbol == pole.symbol)
        return replace(pole, gaps=tuple(gap for gap in gaps if gap.is_number and gap != 0))

    return sorted(
        map(with_gaps, found), key=lambda pole: (pole.symbol.name, sp.default_sort_key(pole.centre))
    )


def holds(model: Model, condition: sp.Basic, point: Point) -> bool:
    """Tell whether the point is inside the domains, and meets the condition."""
    inside = all(
        model.domains[symbol.name].at(point).holds(value) is sp.true for symbol, value in point.items()
    )
    return inside and bool(evaluate([condition], balls(point))[0])


def samples(model: Model, condition: sp.Basic, given: Point) -> list[Point]:
    """Return three points of the parameters, constants and covariates that extend the given one."""
    points = (
        {symbol: value for symbol, value in point.items() if symbol.name not in model.variables}
        for point in islice(probes(model, 0.3, given), 40)
    )
    return list(islice((point for point in points if holds(model, condition, point)), 3))


def _values(formula: Formula, point: Point) -> np.ndarray:
    return doubles(value_at(formula.value, point, 17, "a formula")).ravel()


def _factors(formula: Formula, symbol: sp.Symbol, points: list[Point]) -> list[sp.Expr] | None:
    """Return the powers of the other symbols to which each entry is proportional, if there are such."""
    first = points[0]
    start = _values(formula, first)
    factors = [sp.S.One] * len(start)
    for other in sorted(set(first) & parts(formula.value) - {symbol}, key=str):
        moved = _values(formula, first | {other: first[other] * sp.Rational(15, 16)})
        with np.errstate(all="ignore"):
            halves = np.nan_to_num(2 * np.log(moved / start) / np.log(15 / 16), posinf=0, neginf=0)
        factors = [f * other ** sp.Rational(round(n), 2) for f, n in zip(factors, halves, strict=True)]
    ratios = [_values(formula, point) / doubles(evaluate(factors, balls(point))) for point in points]
    return factors if np.allclose(ratios, ratios[0], rtol=1e-12, atol=0) else None


def _keeps(formula: Formula, point: Point, bits: int) -> bool:
    """Tell whether doubles would leave every entry so many bits."""
    with flint.ctx.workprec(53):
        return all(value.rel_accuracy_bits() > bits for value in evaluate(formula.value.flat, balls(point)))


def _edge(model: Model, formula: Formula, pole: Pole, point: Point, side: int) -> sp.Rational:
    """Return how far to one side doubles lose the formula's digits, short of the next singularity."""
    reached = sp.S.Zero
    for radius in _RADII:
        beyond = point | {pole.symbol: pole.centre + side * radius / _REACH}
        passed = (0 < side * gap <= radius / _REACH for gap in pole.gaps)
        if any(passed) or not holds(model, formula.condition, beyond):
            break
        reached = radius
        if _keeps(formula, point | {pole.symbol: pole.centre + side * radius}, _BITS_KEPT):
            break
    return side * reached


def _patch(model: Model, formula: Formula, pole: Pole, sides: tuple[int, ...], bits: int) -> Patch | None:
    symbol, centre = pole.symbol, pole.centre
    nearby = (samples(model, formula.condition, {symbol: centre + side * _RADII[0]}) for side in sides)
    if not (points := next(filter(None, nearby), None)):
        return None
    if _keeps(formula, points[0], bits):
        return None
    if (factors := _factors(formula, symbol, points)) is None:
        return None
    low, high = (
        _edge(model, formula, pole, points[0], side) if side in sides else sp.S.Zero for side in (-1, 1)
    )
    if low == high:
        return None
    nodes, span = chebyshev.chebpts1(_POINTS), [float(low), float(high)]
    offsets = (span[0] + span[1] + (span[1] - span[0]) * nodes) / 2
    table = np.array([_values(formula, points[0] | {symbol: centre + sp.Rational(t)}) for t in offsets])
    series = chebyshev.chebfit(nodes, table / doubles(evaluate(factors, balls(points[0]))), _POINTS - 1).T
    trimmed = [chebyshev.chebtrim(each, _TOLERANCE * np.abs(each).max()) for each in series]
    if max(map(len, trimmed)) > _POINTS - 3:
        return None
    coefficients = [Chebyshev(each, span).convert(kind=Polynomial).coef for each in trimmed]
    shaped = np.array(factors, dtype=object).reshape(formula.value.shape)
    errors = [
        np.abs(whole[len(kept) :]).sum() + _ROUNDING * polyval(np.abs(span).max(), np.abs(powers))
        for whole, kept, powers in zip(series, trimmed, coefficients, strict=True)
    ]
    return Patch(pole, centre + low, centre + high, shaped, coefficients, errors)


def patch(model: Model, formula: Formula, pole: Pole) -> Patch | None:
    """Return the polynomials for a closed formula, if the pole is removable and the entries allow them."""
    if not (formula.closed and pole.centre.is_Rational):
        return None
    try:
        return _patch(model, formula, pole, (1, -1), _BITS_AT_TRUE_POLE)
    except InfogeoError:
        return None


def extensions(model: Model, formula: Formula, found: Patch) -> Iterator[Patch]:
    """Yield patches further out, where a singularity stopped this one short of where doubles serve."""
    for side in (-1, 1):
        last: Patch | None = found
        with suppress(InfogeoError):
            for _ in range(_EXTENSIONS):
                if last and (end := last.high if side > 0 else last.low) != last.pole.centre:
                    gaps = tuple(gap + last.pole.centre - end for gap in last.pole.gaps)
                    if last := _patch(model, formula, Pole(last.pole.symbol, end, gaps), (side,), _BITS_KEPT):
                        yield last


def _is_smooth_enough(
    engine: Engine, quantity: Quantity, point: Point, symbol: sp.Symbol, step: sp.Expr
) -> bool:
    """Tell whether the eight nearest points give the value at the pole."""
    offsets = np.r_[-4:5]
    values = [
        doubles(engine.numbers(quantity, point | {symbol: point[symbol] + int(j) * step}, None)[0])
        for j in offsets
    ]
    difference = np.diff(values, 8, axis=0)[0] / math.comb(8, 4)
    return bool(np.all(np.abs(difference) <= _BRIDGE * np.abs(values).max(axis=0)))


def step_across(engine: Engine, quantity: Quantity, pole: Pole) -> sp.Expr | None:
    """Return the spacing of the points round a pole from which to interpolate, if it is removable.

    The widest that serves is best, as the formula keeps more of its digits there.
    """
    model, formula, symbol = engine.model, engine.formula(quantity), pole.symbol
    averaged = engine.table.symbols if engine.table else ()
    unit = sp.Abs(pole.centre) if pole.centre.free_symbols else min(abs(pole.centre), 1) or sp.S.One
    tried = engine.closed_form(quantity) is not None  # by quadrature, trying the wider steps would be slow
    for start in samples(model, formula.condition, {}):
        point = {s: value for s, value in start.items() if s not in averaged} | {
            symbol: pole.centre.xreplace(start)
        }
        for step in (unit * share for share in _STEPS[0 if tried else 2 :] if point[symbol].is_finite):
            reach = _CLEARANCE * step.xreplace(point)
            ends = (point | {symbol: point[symbol] + side * reach} for side in (-1, 1))
            if all(abs(gap) > reach for gap in pole.gaps) and all(
                holds(model, formula.condition, end) for end in ends
            ):
                try:
                    engine.numbers(quantity, point, None)
                    if not tried or _is_smooth_enough(engine, quantity, point, symbol, step.xreplace(point)):
                        return step
                except InfogeoError:
                    return None
    return None
