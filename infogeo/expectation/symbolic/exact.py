"""Exact expectations near one reference point, from the first integrator that can give each."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import islice

import numpy as np
import sympy as sp

from infogeo.errors import LimitError
from infogeo.expectation.symbolic.conditions import always_positive
from infogeo.expectation.symbolic.family import FamilyIntegrator
from infogeo.expectation.symbolic.integrators import MasterIntegrator, ReflectedIntegrator
from infogeo.expectation.symbolic.means import Integrator, Mean, WithAtoms
from infogeo.expectation.symbolic.unevaluated import (
    StandardIntegrator,
    UnevaluatedIntegrals,
    UnevaluatedIntegrator,
)
from infogeo.expectation.table import Table
from infogeo.model import Model
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import BUDGET, Element
from infogeo.model.arithmetic import exact, substitute
from infogeo.model.atoms import off_atoms
from infogeo.model.balls import balls, evaluate
from infogeo.model.integrals.search import FAILURES
from infogeo.model.logarithm import signs
from infogeo.model.named_integrals import IntegralCall
from infogeo.model.probes import Point, probes

MAX_FORMULA_ROWS = 2000
_FEW_ROWS = 3  # a mean over more is kept whole, since its common denominator would be long

Convert = Callable[[object], np.ndarray]
Random = Callable[[Convert], np.ndarray]


@lru_cache(maxsize=64)
def _in_doubt(decisions: tuple[tuple[sp.Expr, int], ...], known: frozenset[sp.Symbol]) -> list[sp.Expr]:
    return [e * side for e, side in decisions if e.free_symbols <= known and not (e * side).is_positive]


@lru_cache(maxsize=2**12)
def is_positive_at(expression: sp.Expr, values: tuple[tuple[sp.Symbol, sp.Expr], ...]) -> bool:
    return bool(evaluate([expression], balls(dict(values)))[0] > 0)


class Exact:
    """`reference` gives the parameters and constants; the change of variable is to suit `integrands`.

    With `search` off, every integral is left in place. A table's rows are averaged over. `multiplied` says
    that long products of the integrands will be asked for.
    """

    def __init__(
        self,
        model: Model,
        reference: Point,
        integrands: Sequence[sp.Expr],
        table: Table | None = None,
        search: bool = True,
        multiplied: bool = False,
    ) -> None:
        self.model, self.reference, self.table = model, reference, table
        samples = [point for spread in (0.5, 1.5) for point in islice(probes(model, spread, reference), 4)]
        sign, declared = signs(model), set(model.symbols.values())

        def global_sign(expr: sp.Expr) -> int:
            if any(symbol.name != "u" for symbol in expr.atoms(sp.Dummy)):
                return 0
            here = self.field.guess_sign(expr)
            return sign(expr) if here < 0 and expr.free_symbols <= declared else here

        self.field: Field = Field(samples, global_sign)
        self.unevaluated = UnevaluatedIntegrals(self.field, model)
        self.methods: dict[str, None] = {}
        self._known: dict[tuple[object, ...], Mean | None] = {}

        def new_field() -> Field:
            field = Field(samples)
            field.budget = BUDGET // 20
            return field

        integrands = [off_atoms(integrand) for integrand in integrands]
        makers: list[Callable[[], Integrator]] = [
            lambda: FamilyIntegrator(model, self.field),
            lambda: MasterIntegrator(model, self.unevaluated, new_field, integrands, multiplied),
            lambda: ReflectedIntegrator(model, self.field, new_field, integrands),
            lambda: StandardIntegrator(model, self.unevaluated),
        ]
        if model.form == "kernel" and model.density.has(IntegralCall):
            del makers[1:3]  # the search has failed on the density itself
        self._makers = [cache(self._attempt(make)) for make in makers * search]
        self._makers.append(cache(lambda: self._whole(UnevaluatedIntegrator(model, self.unevaluated))))

    def _whole(self, integrator: Integrator) -> Integrator:
        return WithAtoms(self.model, self.field, integrator) if self.model.atoms else integrator

    def _attempt(self, make: Callable[[], Integrator]) -> Callable[[], Integrator | None]:
        def attempt() -> Integrator | None:
            self.field.budget, decisions = BUDGET, dict(self.field.decisions)
            try:
                return self._whole(make())
            except FAILURES:
                self.field.decisions = decisions
                return None

        return attempt

    def _integrators(self) -> Iterator[Integrator]:
        return (integrator for make in self._makers if (integrator := make()))

    def trusted(self) -> list[sp.Expr]:
        """Return what was taken to be positive, among expressions in the parameters and constants alone."""
        return _in_doubt(tuple(self.field.decisions.items()), frozenset(self.reference))

    def covers(self, point: Point) -> bool:
        return all(is_positive_at(positive, tuple(point.items())) for positive in self.trusted())

    def means(self, random: Random) -> tuple[np.ndarray, set[sp.Expr]]:
        """Return the means of an array of random variables, and what they need to converge."""
        found: dict[tuple[int, ...], Mean] = {}
        for integrator in self._integrators():
            self.field.budget = BUDGET
            try:
                array = random(partial(_converted, integrator))
            except FAILURES:
                continue
            shape = array.shape[:-1]
            for index in np.ndindex(shape):
                if index not in found and (mean := self._mean(integrator, array[index])):
                    found[index] = mean
            if len(found) == np.prod(shape):
                self.field.budget = BUDGET
                values = np.array([found[index].value for index in np.ndindex(shape)], dtype=object)
                return values.reshape(shape), {
                    need.expr()
                    for need in {need for mean in found.values() for need in mean.needs}
                    if not need.expr().is_positive
                }
        raise LimitError("the formulas are too large to write out. Use .at() for their values.")

    def _mean(self, integrator: Integrator, random: np.ndarray) -> Mean | None:
        if (key := (integrator, *random)) not in self._known:
            try:
                mean = integrator.mean(random)
                self._known[key] = self._over_rows(mean, self.table) if self.table else mean
                self.methods[integrator.method] = None
            except FAILURES:
                self._known[key] = None
        return self._known[key]

    def _over_rows(self, mean: Mean, table: Table) -> Mean:
        field, unevaluated = self.field, self.unevaluated
        columns, rows, counts = table.symbols, table.rows, table.counts
        parts, below = field.split(mean.value, {*columns, *unevaluated.integrals})

        def exact_rows() -> list[Point]:
            if len(rows) > MAX_FORMULA_ROWS:
                raise LimitError(
                    f"formulas are written for at most {MAX_FORMULA_ROWS} distinct rows. Use .at()."
                )
            return [dict(zip(columns, map(exact, row), strict=True)) for row in rows]

        def average(term: Element) -> Element:
            shown = term.expr().xreplace(unevaluated.integrals)
            put = (lambda e, v: e.xreplace(v)) if shown.has(sp.Integral, sp.Sum, sp.polygamma) else substitute
            values = (put(shown, row) for row in exact_rows())
            total = sp.Add(*(int(n) * value for n, value in zip(counts, values, strict=True))) / int(
                counts.sum()
            )
            if total.is_Rational or (len(rows) <= _FEW_ROWS and not total.has(sp.Integral, sp.Sum)):
                return field(total)
            name = sp.Dummy("S", real=True)
            unevaluated.integrals[name], unevaluated.means_of[name] = (
                total,
                term.expr().xreplace(unevaluated.means_of),
            )
            return field(name)

        def averaged(key: Sequence[tuple[int, int]]) -> Element:
            term = field.monomial(key) / below
            return field.remember(("rows", term), partial(average, term))

        value = field.total(
            part * field.remember(("rows", key, below), partial(averaged, key)) for key, part in parts.items()
        )

        def in_each_row(need: Element) -> set[Element]:
            if not need.free_symbols & set(columns):
                return {need}
            if always_positive(self.model, need.expr()):
                return set()
            return {field(substitute(need.expr(), row)) for row in exact_rows()}

        each = (field.remember(("needs", need), partial(in_each_row, need)) for need in mean.needs)
        return Mean(value, tuple(set().union(*each)))


def _converted(integrator: Integrator, expressions: object) -> np.ndarray:
    array = np.asarray(expressions, dtype=object)
    distinct = {expression: integrator.convert(expression) for expression in dict.fromkeys(array.flat)}
    return np.array([distinct[expression] for expression in array.flat]).reshape(*array.shape, -1)
