"""Means under a full exponential family, in any parametrisation, with no integral at all.

There every l_ab is affine in the scores. Then E[f·l_a] = ∂_a E[f] - E[∂_a f] gives each moment of the scores
from lower ones: these are the derivatives of the log-normaliser.
"""

import numpy as np
import sympy as sp

from infogeo.expectation.symbolic.means import Mean, refuse_switches
from infogeo.model import Model
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.axes import switches
from infogeo.model.derivatives import derivatives
from infogeo.model.structure import axes


class FamilyIntegrator:
    """Writes each random variable as a polynomial in the scores."""

    method = "the log-normaliser of an exponential family"

    def __init__(self, model: Model, field: Field) -> None:
        self.field, self.parameters, self.variables = (
            field,
            model.parameter_symbols,
            set(model.variable_symbols),
        )
        ends = [end for axis in axes(model) for end in (axis.domain.low, axis.domain.high, *axis.cuts)]
        broken = model.atoms or any(switch.has(*self.variables) for switch in switches(model.density))
        if broken or not self.parameters or any(end.has(*self.parameters) for end in [*ends, model.support]):
            raise NoClosedFormError
        score, hessian = derivatives(model)
        self.symbols = [sp.Dummy("score", real=True) for _ in self.parameters]
        self.scores = [field(symbol) for symbol in self.symbols]
        self.below = field(1)
        for element in map(field, [*score, *hessian.flat]):
            self.below *= field.split(element * self.below, self.variables)[1]
        self.basis: list[tuple[object, dict, Element]] = []
        for expression, name in zip([sp.S.One, *score], [field(1), *self.scores], strict=True):
            rest, taken = self._reduce(field(expression))
            if not rest:
                raise NoClosedFormError
            key, lead = next(iter(rest.items()))
            self.basis.append((key, {k: value / lead for k, value in rest.items()}, (name - taken) / lead))
        self.hessian = [[self._affine(entry) for entry in row] for row in hessian]
        self._moments: dict[Element, Element] = {field(1): field(1)}

    def _reduce(self, element: Element) -> tuple[dict, Element]:
        """Return what is left of the element outside the span of the basis, and the part inside it."""
        rest, below = self.field.split(element * self.below, self.variables)
        if below != 1:
            raise NoClosedFormError
        taken = self.field(0)
        for key, row, name in self.basis:
            if share := rest.get(key):
                taken += share * name
                rest = rest | {k: rest.get(k, 0) - share * value for k, value in row.items()}
        return {key: value for key, value in rest.items() if value}, taken

    def _affine(self, expression: sp.Expr) -> Element:
        rest, taken = self._reduce(self.field(expression))
        if rest:
            raise NoClosedFormError
        return taken

    def convert(self, expression: sp.Expr) -> np.ndarray:
        refuse_switches(expression, self.variables)
        try:
            return np.array([self._affine(expression)], dtype=object)
        except NoClosedFormError:
            if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
                return self.convert(expression.base) ** int(expression.exp)
            if not (expression.is_Add or expression.is_Mul):
                raise
            return (np.sum if expression.is_Add else np.prod)(
                [self.convert(part) for part in expression.args], axis=0
            )

    def _moment(self, monomial: Element) -> Element:
        if monomial not in self._moments:
            field = self.field
            a = next(a for a, symbol in enumerate(self.symbols) if symbol in monomial.free_symbols)
            lower = monomial / self.scores[a]
            slope = field.total(
                field.diff(lower, s) * h for s, h in zip(self.symbols, self.hessian[a], strict=True)
            )
            self._moments[monomial] = field.diff(self._moment(lower), self.parameters[a]) - self._mean(slope)
        return self._moments[monomial]

    def _mean(self, element: Element) -> Element:
        parts, _ = self.field.split(element, set(self.symbols))
        return self.field.total(part * self._moment(self.field.monomial(key)) for key, part in parts.items())

    def mean(self, random: np.ndarray) -> Mean:
        return Mean(self._mean(random[0]))
