"""A model's quantities as functions of arrays, in doubles, to eight digits of each entry's natural size.

Each point gets the quickest method that is accurate there:

1. the closed form, where a running bound shows that rounding has left its digits;
2. the polynomial that stands in for it near a removable pole;
3. where there is no closed form, Gauss rules for all the points at once;
4. what `.at()` does, one point at a time.

A quantity is NaN where it does not exist, and outside the domains.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.polynomial.polynomial import polyval

from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.log_space import stabilise
from infogeo.compiler.program import Program, assemble
from infogeo.derivation.batch import BatchMoments
from infogeo.derivation.engine import DETERMINANT, METRIC, Engine, engine_of
from infogeo.derivation.interpolation import interpolated
from infogeo.derivation.poles import Patch, Pole, patch, poles
from infogeo.derivation.quantities import QUANTITIES, Quantity
from infogeo.derivation.rows import holds_in_all_rows
from infogeo.errors import ArgumentError, IrregularModelError, PrecisionError, UnsupportedError
from infogeo.expectation.checked import Formula, parts, replaced
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.expectation.table import Table
from infogeo.model import Model
from infogeo.model.arithmetic import exact
from infogeo.model.balls import evaluate
from infogeo.model.linked import LinkedModel
from infogeo.model.probes import standing_conditions
from infogeo.model.structure import flaw
from infogeo.theory.tensors import determinants, scaled_inverse

_RELATIVE, _ABSOLUTE = 1e-8, 1e-11  # the rounding error allowed: of an entry, and of its natural size
_NUMBERS = 2**14  # points times entries of a Hessian in one batch of Gauss rules, which bounds the memory
_TABLE_NUMBERS = 2**22  # the same for points times rows times entries of a connection


def arguments(model: Model) -> tuple[sp.Symbol, ...]:
    """Return the symbols that a quantity is a function of."""
    return (*model.parameter_symbols, *model.constant_symbols, *model.covariate_symbols)


def _program(model: Model, expressions: np.ndarray) -> Program:
    calls = [node for node in parts(expressions) if node.is_Function and not isinstance(node, sp.Piecewise)]
    stable = {c: sp.Float(float(evaluate([c], {})[0]), 17) if c.is_number else stabilise(c) for c in calls}
    return assemble(arguments(model), replaced(expressions, stable).flat)


def _table(outputs: Sequence[Any], count: int) -> np.ndarray:
    table = np.empty((len(outputs), count))
    for row, output in zip(table, outputs, strict=True):
        row[:] = output
    return table


def _columns(points: np.ndarray) -> list[np.ndarray]:
    """Return the coordinates, with one that does not vary as a single number."""
    return [column[:1] if (column == column[:1]).all() else column for column in points.T]


@dataclass(frozen=True, eq=False)
class _Closed:
    """A closed form. Its methods take points × coordinates, and give entries × points."""

    model: Model
    formula: Formula
    poles: Callable[[], list[Pole]]
    program: Program
    condition: Program

    @cached_property
    def patches(self) -> list[tuple[Patch, Program]]:
        found = (patch(self.model, self.formula, pole) for pole in self.poles())
        return [(each, _program(self.model, each.factors)) for each in found if each]

    def values(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the entries, and a bound on their errors."""
        values, errors, overflowed = self.program.run_with_errors(_columns(points))
        return _table(values, len(points)), np.where(overflowed, np.inf, _table(errors, len(points)))

    def near_poles(self, points: np.ndarray) -> np.ndarray:
        found = np.full((self.formula.value.size, len(points)), np.nan)
        for each, factors in self.patches:
            place = points[:, arguments(self.model).index(each.pole.symbol)]
            if (near := (place >= float(each.low)) & (place <= float(each.high))).any():
                offset = _columns(place[near, None])[0] - float(each.pole.centre)
                pairs = zip(factors.run(points[near].T), each.coefficients, strict=True)
                found[:, near] = _table([factor * polyval(offset, c) for factor, c in pairs], near.sum())
        return found


class Compiled:
    """The quantities of one engine. An engine's table of covariates is averaged over."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.model = engine, engine.model
        averaged = engine.table.symbols if engine.table else ()
        self.symbols = [symbol for symbol in arguments(self.model) if symbol not in averaged]
        self._closed = lru_cache(maxsize=64)(self._compile)

    def _compile(self, quantity: Quantity) -> _Closed | None:
        if formula := self.engine.closed_form(quantity):
            with suppress(UnsupportedError):
                programs = (_program(self.model, a) for a in (formula.value, np.array([formula.condition])))
                return _Closed(self.model, formula, partial(poles, self.engine, quantity), *programs)
        return None

    @cached_property
    def _domains(self) -> Program:
        plain = {symbol: sp.Dummy(real=True) for symbol in self.symbols}  # of no known sign
        inside = [self.model.domains[s.name].at(plain).holds(dummy) for s, dummy in plain.items()]
        whole = (dummy for symbol, dummy in plain.items() if self.model.domains[symbol.name].integer)
        inside += [sp.Eq(sp.floor(dummy), dummy) for dummy in whole]
        return assemble(list(plain.values()), [sp.And(*inside)])

    def __call__(self, quantities: Sequence[Quantity], arrays: Sequence[Any]) -> list[np.ndarray]:
        """Return the quantities, index axes first, given an array for each of `symbols`."""
        for quantity in quantities:
            self.engine.admit(quantity)
        columns = np.broadcast_arrays(*[np.asarray(array, dtype=float) for array in arrays])
        points = np.array([column.ravel() for column in columns]).T
        with np.errstate(all="ignore"):
            inside = np.isfinite(points).all(axis=1) & self._domains.run(points.T)[0]
            named = dict(zip(self.symbols, points.T, strict=True))
            for condition in standing_conditions(self.model):
                inside &= holds_in_all_rows(condition, self.engine.table, named)
            found = (
                self._values(list(dict.fromkeys([METRIC, *quantities])), points[inside])
                if inside.any()
                else {}
            )
        results = []
        for quantity in quantities:
            shape = (len(self.model.parameters),) * len(quantity.indices)
            result = np.full((int(np.prod(shape)), len(points)), np.nan)
            result[:, inside] = found.get(quantity, np.nan)
            if quantity.smooth_where is not sp.true:
                result[:, ~holds_in_all_rows(quantity.smooth_where, None, named)] = np.nan
            results.append(result.reshape((*shape, *columns[0].shape)))
        return results

    def _sizes(self, quantity: Quantity, diagonal: np.ndarray) -> np.ndarray:
        if quantity is DETERMINANT:
            return diagonal.prod(axis=0, keepdims=True)
        sizes = np.ones((1, diagonal.shape[1]))
        for index in quantity.indices:
            sizes = (sizes[:, None] * diagonal ** (index / 2)).reshape(-1, diagonal.shape[1])
        return sizes

    def _diagonal(self, metric: np.ndarray) -> np.ndarray:
        return metric[:: len(self.model.parameters) + 1]

    def _values(self, quantities: list[Quantity], points: np.ndarray) -> dict[Quantity, np.ndarray]:
        """Return entries × points for each quantity, of which the metric is the first."""
        found: dict[Quantity, np.ndarray] = {}
        for quantity in quantities:
            if closed := self._closed(quantity):
                values, errors = closed.values(points)
                sizes = self._sizes(quantity, self._diagonal(found.get(METRIC, values)))
                lost = ~(errors <= _RELATIVE * np.abs(values) + _ABSOLUTE * np.nan_to_num(sizes)).all(axis=0)
                exists = np.broadcast_to(closed.condition.run(points.T)[0], len(points))
                if (lost := (lost | ~np.isfinite(values).all(axis=0)) & exists).any():
                    values[:, lost] = closed.near_poles(points[lost])
                if (lost := lost & ~np.isfinite(values).all(axis=0)).any():
                    values[:, lost] = self._slowly([quantity], points[lost], self._one_by_one)[quantity]
                found[quantity] = np.where(exists, values, np.nan)
            elif quantity is METRIC:
                break
        rest = [quantity for quantity in quantities if quantity not in found]
        return (self._slowly(rest, points, self._by_quadrature) if rest else {}) | found

    def _slowly(
        self, wanted: list[Quantity], points: np.ndarray, method: Callable[..., list[np.ndarray]]
    ) -> dict[Quantity, np.ndarray]:
        """Apply a costly method to the distinct points, or to fewer between which it is interpolated."""
        quantities, m = list(dict.fromkeys([METRIC, *wanted])), len(self.model.parameters)

        def scaled(rows: np.ndarray) -> np.ndarray:
            values = method(quantities, rows)
            diagonal = np.where(self._diagonal(values[0]) == 0, 1, self._diagonal(values[0]))
            ratios = (v / self._sizes(q, diagonal) for q, v in zip(quantities, values, strict=True))
            return np.vstack([np.log(diagonal), *ratios]).T

        rows, places = distinct_rows(list(points.T))
        ends = np.cumsum([m, *(m ** len(quantity.indices) for quantity in quantities[:-1])])
        logarithms, *ratios = np.split(interpolated(scaled, rows)[places].T, ends)
        return {q: r * self._sizes(q, np.exp(logarithms)) for q, r in zip(quantities, ratios, strict=True)}

    def _by_quadrature(self, quantities: list[Quantity], points: np.ndarray) -> list[np.ndarray]:
        m = len(self.model.parameters)
        found = [np.full((m ** len(quantity.indices), len(points)), np.nan) for quantity in quantities]
        order, step = max(quantity.order for quantity in quantities), max(_NUMBERS // (m + 2) ** 2, 1)
        for fine in (False, True) if len(self.model.variables) == 1 and not self.engine.table else ():
            left = np.flatnonzero(~np.isfinite(np.vstack(found)).all(axis=0))
            for part in (left[start : start + step] for start in range(0, len(left), step)):
                with suppress(UnsupportedError):
                    moments = BatchMoments(
                        self.model, dict(zip(self.symbols, points[part].T, strict=True)), order, fine
                    )
                    for values, quantity in zip(found, quantities, strict=True):
                        values[:, part] = moments.value(quantity).reshape(len(values), -1)
        table = None if isinstance(self.model, LinkedModel) else self.engine.table  # its engine is quick
        if table and not any("mean" in quantity.needs for quantity in quantities):
            found = self._averaged(table, quantities, points)
        for values, quantity in zip(found, quantities, strict=True):
            lost = ~np.isfinite(values).all(axis=0)
            values[:, lost] = self._one_by_one([quantity], points[lost])[0]
        return found

    def _averaged(self, table: Table, quantities: list[Quantity], points: np.ndarray) -> list[np.ndarray]:
        """Return what follows from the tensors of each row of the table, averaged."""
        each_row = tensors(self.model, metric_only=not any(quantity.needs for quantity in quantities))
        m, shares = len(self.model.parameters), table.counts / table.counts.sum()
        rows = {symbol.name: column for symbol, column in zip(table.symbols, table.rows.T, strict=True)}
        found = []
        for part in np.array_split(
            points, min(len(points), 1 + len(points) * len(shares) * m**3 // _TABLE_NUMBERS)
        ):
            given = {
                symbol.name: column[:, None] for symbol, column in zip(self.symbols, part.T, strict=True)
            }
            means = Tensors(
                *(t @ shares for t in each_row(list(given.values())[:m], given | rows) if t is not None)
            )
            found.append([quantity.from_moments(means).reshape(-1, len(part)) for quantity in quantities])
        return [np.hstack(each) for each in zip(*found, strict=True)]

    def _one_by_one(self, quantities: list[Quantity], points: np.ndarray) -> list[np.ndarray]:
        found = [
            np.full((len(self.model.parameters) ** len(q.indices), len(points)), np.nan) for q in quantities
        ]
        for place, row in enumerate(points):
            point = dict(zip(self.symbols, map(exact, row), strict=True))
            for values, quantity in zip(found, quantities, strict=True):
                with suppress(IrregularModelError, PrecisionError):
                    values[:, place] = doubles(self.engine.numbers(quantity, point, None)[0]).ravel()
        return found


compiled = lru_cache(maxsize=128)(Compiled)


class Tensors(NamedTuple):
    """g_ab, T_abc and Γᵉ_ab,c, with the index axes first. The last two may be None."""

    metric: np.ndarray
    skewness: np.ndarray | None = None
    e_connection: np.ndarray | None = None

    @property
    def inverse_metric(self) -> np.ndarray:
        """For points along one last axis."""
        return scaled_inverse(self.metric)

    @property
    def determinant(self) -> np.ndarray:
        return determinants(self.metric)


def tensors(model: Model, metric_only: bool = False) -> Callable[[Sequence[Any], Mapping[str, Any]], Tensors]:
    """Return f(parameters, columns): the tensors of one observation, given its covariates and constants.

    All the arrays broadcast together. A model with a kink has the metric only.
    """
    function = compiled(engine_of(model))
    quantities = [QUANTITIES[name] for name in Tensors._fields[: 1 if metric_only or flaw(model) else 3]]
    names = [symbol.name for symbol in function.symbols[len(model.parameters) :]]

    def evaluate(parameters: Sequence[Any], columns: Mapping[str, Any]) -> Tensors:
        if missing := [name for name in names if name not in columns]:
            raise ArgumentError(f"a value is needed for {', '.join(missing)}.")
        return Tensors(*function(quantities, [*parameters, *(columns[name] for name in names)]))

    return evaluate
