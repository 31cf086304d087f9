"""All that is worked out for one model and design: formulas, once each, and their numbers at a point."""

from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo.derivation.exact import ExactMoments
from infogeo.derivation.numerical import NumericalMoments
from infogeo.derivation.quantities import QUANTITIES
from infogeo.errors import IrregularModelError, LimitError, PrecisionError, UnsupportedError
from infogeo.expectation import check_density
from infogeo.expectation.checked import Checked, Formula
from infogeo.expectation.limits import nudged, value_at
from infogeo.expectation.numerical.adaptive import DOUBLE_DIGITS
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.expectation.regularity import spelled
from infogeo.expectation.table import Table
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.derivatives import derivatives
from infogeo.model.probes import Point, probes
from infogeo.model.structure import Flaw, flaw, flaw_at

QUADRATURE = "quadrature"
MAX_FORMULA_PARAMETERS = 20


def _admit(found: Flaw | None, name: str) -> None:
    if found and not (found.kink and not QUANTITIES[name].needs):
        raise IrregularModelError(found.message)


class Engine:
    def __init__(self, model: Model, table: Table | None) -> None:
        self.model, self.table = model, table
        self._formulas: dict[str, Formula | IrregularModelError] = {}
        self._exact = cache(ExactMoments)
        self._numerical = lru_cache(maxsize=8)(
            lambda point, digits: NumericalMoments(model, dict(point), digits, table)
        )

    @cached_property
    def _checked(self) -> Checked:
        score, hessian = derivatives(self.model)
        return Checked(self.model, list(dict.fromkeys([*score, *hessian.flat])), self.table)

    def formula(self, name: str) -> Formula:
        if len(self.model.parameters) > MAX_FORMULA_PARAMETERS:
            raise LimitError(
                f"formulas are derived for at most {MAX_FORMULA_PARAMETERS} parameters. Use .at()."
            )
        if name not in self._formulas:
            check_density(self.model)
            _admit(flaw(self.model), name)
            quantity = QUANTITIES[name]

            def measure(point: Point, digits: int) -> tuple[Any, Any]:
                value, metric = (self._by_quadrature(which, point, digits) for which in (name, "metric"))
                return value, quantity.natural_size(doubles(metric)) * (name != "determinant")

            if name != "metric":
                self.formula("metric")
            try:
                derived = self._checked.formula(
                    lambda e: self._exact(e).derive(quantity), measure, quantity.title
                )
                if name == "scalar_curvature" and derived.closed:  # it depends on the metric alone
                    derived = replace(derived, condition=self.formula("metric").condition)
                self._formulas[name] = derived
            except IrregularModelError as error:
                self._formulas[name] = error
        if isinstance(found := self._formulas[name], IrregularModelError):
            raise found
        return found

    def _by_quadrature(self, name: str, point: Point, digits: int) -> np.ndarray:
        return self._numerical(tuple(point.items()), digits).value(QUANTITIES[name])

    def _closed_form(self, name: str) -> Formula | None:
        if self.table:
            return None
        try:
            return found if self.formula("metric").closed and (found := self.formula(name)).closed else None
        except LimitError:
            return None

    def numbers(self, name: str, point: Point, digits: int | None) -> tuple[np.ndarray, str]:
        """Return a quantity at a point, in balls or doubles, and the method that gave it."""
        check_density(self.model)
        _admit(flaw(self.model), name)
        inside = next(probes(self.model, given=point), None)
        _admit(inside and flaw_at(self.model, inside), name)  # type: ignore[arg-type]
        if formula := self._closed_form(name):
            if not evaluate([formula.condition], balls(point))[0]:
                raise IrregularModelError(
                    f"{QUANTITIES[name].title} diverges at {spelled(point)}: it needs {formula.condition}."
                )
            try:
                if QUANTITIES[name].indices[:1] != (
                    1,
                ):  # at a singular metric a limit may exist, and mislead
                    value_at(self.formula("inverse_metric").value, point, 5, "the inverse metric")
                return value_at(formula.value, point, digits or 17, QUANTITIES[name].title), "closed form"
            except (PrecisionError, UnsupportedError):
                pass
        return self._by_quadrature(
            name, off_poles(self.model, point, digits), digits or DOUBLE_DIGITS
        ), QUADRATURE


def off_poles(model: Model, point: Point, digits: int | None) -> Point:
    """Return the point, moved by less than the digits can show if the density is 0/0 on it."""
    with flint.ctx.workprec(256):
        bases = [power.base for power in model.density.atoms(sp.Pow) if power.exp.is_negative]
        values = evaluate([base for base in bases if base.free_symbols <= set(point)], balls(point))
    return (
        nudged(point, sp.Integer(10) ** -((digits or 17) + 3))
        if any(v.contains(0) for v in values)
        else point
    )
