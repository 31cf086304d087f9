"""All that is worked out for one model and design: formulas, once each, and their numbers at a point."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo.derivation.exact import ExactMoments
from infogeo.derivation.numerical import NumericalMoments
from infogeo.derivation.quantities import QUANTITIES, Quantity
from infogeo.derivation.rows import in_all_rows
from infogeo.derivation.transformed import Transformed
from infogeo.errors import InfogeoError, IrregularModelError, LimitError, PrecisionError, UnsupportedError
from infogeo.expectation import check_density, check_mass_at
from infogeo.expectation.checked import Checked, Formula
from infogeo.expectation.limits import value_at
from infogeo.expectation.numerical.adaptive import DOUBLE_DIGITS
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.expectation.regularity import off_poles, spelled
from infogeo.expectation.table import NO_COVARIATES, Table
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.derivatives import derivatives
from infogeo.model.named_integrals import IntegralCall
from infogeo.model.probes import Point, probes, standing_conditions
from infogeo.model.structure import Flaw, flaw, flaw_at

QUADRATURE = "quadrature"
MAX_FORMULA_PARAMETERS = 20
_CHECKED_COLUMNS = 4
METRIC, DETERMINANT = QUANTITIES["metric"], QUANTITIES["determinant"]


def _admit(found: Flaw | None, quantity: Quantity) -> None:
    if found and not (found.kink and not quantity.needs):
        raise IrregularModelError(found.message)


def _named(which: str | Quantity) -> Quantity:
    return QUANTITIES[which] if isinstance(which, str) else which


class Engine:
    """Covariates that no table averages over are held fixed, as constants are."""

    def __init__(self, model: Model, table: Table | None) -> None:
        self.model, self.table = model, table
        self._formulas: dict[Quantity, Formula | IrregularModelError] = {}
        self.asked: list[Quantity] = []  # each attempt at a formula, in order
        self._exact = cache(ExactMoments)
        self._numerical = lru_cache(maxsize=8)(
            lambda point, digits: NumericalMoments(model, dict(point), digits, table)
        )

    @cached_property
    def _checked(self) -> Checked:
        score, hessian = derivatives(self.model)
        return Checked(self.model, list(dict.fromkeys([*score, *hessian.flat])), self.table)

    def admit(self, quantity: Quantity | None) -> None:
        """Refuse what is no density, or has a break that leaves it without the quantity."""
        check_density(self.model)
        if quantity:
            _admit(flaw(self.model), quantity)

    def has(self, which: str | Quantity) -> bool:
        """Tell whether the quantity exists for some parameter values. One too long to write does."""
        try:
            with suppress(LimitError):
                self.admit(_named(which))
                if not self.table:
                    self.formula(which)
        except IrregularModelError:
            return False
        return True

    def check_mass(self, point: Point) -> None:
        """Refuse a mass other than 1 at the point: with a table, at the rows where a column is extreme."""
        check_density(self.model)
        table, values = self.table or NO_COVARIATES, {symbol.name: value for symbol, value in point.items()}
        extremes = {
            0,
            *table.rows.argmin(axis=0)[:_CHECKED_COLUMNS],
            *table.rows.argmax(axis=0)[:_CHECKED_COLUMNS],
        }
        for row in table.rows[sorted(extremes)]:
            check_mass_at(self.model, values | {s.name: v for s, v in zip(table.symbols, row, strict=True)})

    def formula(self, which: str | Quantity) -> Formula:
        quantity = _named(which)
        if len(self.model.parameters) > MAX_FORMULA_PARAMETERS:
            raise LimitError(
                f"formulas are derived for at most {MAX_FORMULA_PARAMETERS} parameters. Use .at()."
            )
        if quantity not in self._formulas:
            self.admit(quantity)
            if quantity is not METRIC:
                self.formula(METRIC)
            self.asked.append(quantity)
            try:
                derived = self._derive(quantity)
                standing = (in_all_rows(each, self.table) for each in standing_conditions(self.model))
                holds = sp.And(derived.condition, quantity.smooth_where, *standing)
                self._formulas[quantity] = replace(derived, condition=holds)
            except IrregularModelError as error:
                self._formulas[quantity] = error
        if isinstance(found := self._formulas[quantity], IrregularModelError):
            raise found
        return found

    @cached_property
    def _transformed(self) -> Transformed | None:
        origin = self.model.origin
        if origin is None or self.table or len(origin.mapping) != len(self.model.parameters):
            return None
        return Transformed(self.model, dict(origin.mapping), self._engine_of(origin.base).formula)

    def _engine_of(self, base: Model) -> "Engine":
        return engine_of(base)

    def _derive(self, quantity: Quantity) -> Formula:
        if self._transformed:
            with suppress(InfogeoError, ZeroDivisionError):  # the model's own derivation says what is amiss
                return self._transformed.formula(quantity)

        def measure(point: Point, digits: int) -> tuple[Any, Any]:
            value, metric = (self._by_quadrature(which, point, digits) for which in (quantity, METRIC))
            return value, quantity.natural_size(doubles(metric)) * (quantity is not DETERMINANT)

        derived = self._checked.formula(lambda e: self._exact(e).derive(quantity), measure, quantity.title)
        if quantity is QUANTITIES["scalar_curvature"] and derived.closed:  # it depends on the metric alone
            return replace(derived, condition=self.formula(METRIC).condition)
        return derived

    def _by_quadrature(self, quantity: Quantity, point: Point, digits: int) -> np.ndarray:
        return self._numerical(tuple(point.items()), digits).value(quantity)

    def closed_form(self, quantity: Quantity) -> Formula | None:
        """Return the formula, if numbers are best taken from it."""
        if self.table or sp.Tuple(self.model.density, *self.model.atoms.values()).has(IntegralCall):
            return None
        try:
            return found if self.formula(METRIC).closed and (found := self.formula(quantity)).closed else None
        except LimitError:
            return None

    def numbers(self, which: str | Quantity, point: Point, digits: int | None) -> tuple[np.ndarray, str]:
        """Return a quantity at a point, in balls or doubles, and the method that gave it."""
        self.admit(quantity := _named(which))
        inside = next(probes(self.model, given=point), None)
        _admit(inside and flaw_at(self.model, inside), quantity)  # type: ignore[arg-type]
        with flint.ctx.workprec(256):
            if not evaluate([quantity.smooth_where], balls(point))[0]:
                raise IrregularModelError(
                    f"{quantity.title} is not defined at {spelled(point)}: it needs {quantity.smooth_where}."
                )
        if formula := self.closed_form(quantity):
            if not evaluate([formula.condition], balls(point))[0]:
                raise IrregularModelError(
                    f"{quantity.title} diverges at {spelled(point)}: it needs {formula.condition}."
                )
            try:
                if quantity.indices[:1] != (1,):  # at a singular metric a limit may exist, and mislead
                    value_at(self.formula("inverse_metric").value, point, 5, "the inverse metric")
                return value_at(formula.value, point, digits or 17, quantity.title), "closed form"
            except (PrecisionError, UnsupportedError):
                pass
        moved = off_poles(self.model, point, digits)
        return self._by_quadrature(quantity, moved, digits or DOUBLE_DIGITS), QUADRATURE


@lru_cache(maxsize=128)
def engine_of(model: Model) -> Engine:
    """Return the one engine of a model with no table."""
    return Engine(model, None)
