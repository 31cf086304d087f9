"""Laws under which elements have exact means: by master integrals, or with every integral left in place.

A random variable is an array of elements, one for each branch of the law, so it multiplies like an array of
values at quadrature nodes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import sympy as sp

from infogeo.expectation.branches import Branch, Integrated
from infogeo.expectation.field import Field
from infogeo.expectation.rational import Element, Generator, NoClosedFormError
from infogeo.expectation.region import axes
from infogeo.expectation.search import Task, pieces, search
from infogeo.model import Model


@dataclass(frozen=True)
class Mean:
    """An expectation, and what must be positive for it to converge."""

    value: Element
    needs: tuple[Element, ...] = ()


class Law(Protocol):
    method: str

    def convert(self, expression: sp.Expr) -> np.ndarray: ...
    def mean(self, random: np.ndarray) -> Mean: ...


class Leftovers:
    """The integrals with no closed form. Each is a symbol in the field, and the mean of a known function."""

    def __init__(self, field: Field, model: Model) -> None:
        self.field, self.model = field, model
        self.integrals: dict[sp.Dummy, sp.Expr] = {}
        self.means_of: dict[sp.Dummy, sp.Expr] = {}
        self.apart: set[sp.Symbol] = set()  # symbols that stay outside every integral

    def name(
        self,
        integrand: Element,
        variables: set[sp.Symbol],
        write: Callable[[Element], tuple[sp.Expr, sp.Expr]],
    ) -> Element:
        """Return the integral as a sum of named ones, with the factors that are free of the variables outside."""
        field, total = self.field, []
        parts, below = field.split(integrand, self.apart)
        for key, part in parts.items():
            inside = field(1)
            for factor, power in part.factors()[1]:
                inside *= (
                    (factor * (field.guess_sign(factor) or 1)) ** power
                    if factor.free_symbols & variables
                    else 1
                )
            symbol = field.remember(("left", inside), lambda: sp.Dummy("I", real=True))
            if symbol not in self.integrals:
                self.integrals[symbol], self.means_of[symbol] = write(inside)
            total.append(field(symbol) * part / inside * field.monomial(key) / below)
        return field.total(total)


class MasterLaw:
    """Integrates out one variable after another, the last first."""

    def __init__(
        self,
        model: Model,
        leftovers: Leftovers,
        new_field: Callable[[], Field],
        integrands: Sequence[sp.Expr],
    ) -> None:
        self.model, self.leftovers, self.field = model, leftovers, leftovers.field
        self.stages: list[tuple[sp.Symbol, list[Branch]]] = []
        self.mass = self.field(1)
        field, density, wanted = self.field, model.density, integrands
        for axis in reversed(axes(model)):
            task = Task(new_field, axis, density, wanted)
            routes = pieces(field, axis, sp.true if self.stages else model.support)
            self.stages.append((axis.symbol, [b for route in routes for b in search(task, route)(field)]))
            if len(self.stages) == 1:
                self.weights = self.convert(model.density) * [branch.jacobian for branch in self.stages[0][1]]
            mass = self._integrate(self.weights).value
            if len(self.stages) < len(model.variables):
                density = mass.expr()
                wanted = [
                    (self._integrate(self.weights * self.convert(f)).value / mass).expr() for f in integrands
                ]
        self.mass = mass
        names = dict.fromkeys(b.master.name for _, stage in self.stages for b in stage if b.master)
        self.method = f"the {' and '.join(names)} master integral" if names else "a finite sum"

    def convert(self, expression: sp.Expr) -> np.ndarray:
        x, branches = self.stages[0]
        return np.array([self.field(expression, {x: branch.x}) for branch in branches], dtype=object)

    def _integrate(self, integrands: Sequence[Element]) -> Integrated:
        field, needs = self.field, []
        for depth, (x, branches) in enumerate(self.stages):
            if depth:
                integrands = [field.substitute(value, {x: branch.x}) * branch.jacobian for branch in branches]  # noqa: F821
            found = [branch.integrate(f) for branch, f in zip(branches, integrands, strict=True)]
            value, left = field.total(one.value for one in found), [one.left for one in found if one.left]
            needs += [need for one in found for need in one.needs]
            if left and (len(self.model.variables) > 1 or len(branches) > 1):
                raise NoClosedFormError
        return Integrated(value, field.total(left), tuple(needs))

    def mean(self, random: np.ndarray) -> Mean:
        found = self._integrate(self.weights * random)
        variables = set(self.model.variable_symbols)
        if any(need.free_symbols & variables and self.field.guess_sign(need) < 1 for need in found.needs):
            raise NoClosedFormError
        needs = tuple(need for need in found.needs if not need.free_symbols & variables)
        value, left = found.value, found.left
        if left and not all(
            need.expr().is_positive for need in needs
        ):  # the parts may diverge where the whole does not
            value, left, needs = self.field(0), self.weights[0] * random[0], ()
        if left:
            value += self.leftovers.name(left, {self.stages[0][1][0].symbol}, self._write)
        return Mean(value / self.mass, needs)

    def _write(self, integrand: Element) -> tuple[sp.Expr, sp.Expr]:
        x, (branch,) = self.stages[0]
        route = branch.route
        name = (
            x.name
            if route.forward(x) == x
            else next(n for n in ("u", "v", "w", "t", x.name) if n == x.name or n not in self.model.symbols)
        )
        u = sp.Symbol(name, **branch.symbol.assumptions0)
        body = sp.powsimp(integrand.expr().xreplace({branch.symbol: u}), combine="exp")
        integral = (sp.Sum if branch.whole else sp.Integral)(body, (u, route.low, route.high))
        return integral, (integrand / self.weights[0]).expr().xreplace({branch.symbol: route.forward(x)})


class PlainLaw:
    """Knows only that the mass is 1: the mean of anything that varies is an integral as the user wrote it."""

    method = "integrals left for quadrature"

    def __init__(self, model: Model, leftovers: Leftovers) -> None:
        self.model, self.leftovers, self.field = model, leftovers, leftovers.field
        self.variables = set(model.variable_symbols)

    def convert(self, expression: sp.Expr) -> np.ndarray:
        constant, moving = sp.factor_terms(expression).as_independent(*self.variables, as_Add=False)
        opaque = self.field(moving) if moving.is_Rational else self.field.adjoin(Generator(moving))
        return np.array([self.field(constant) * opaque], dtype=object)

    def mean(self, random: np.ndarray) -> Mean:
        if not random[0].free_symbols & self.variables:
            return Mean(random[0])
        return Mean(self.leftovers.name(random[0], self.variables, self._write))

    def _write(self, integrand: Element) -> tuple[sp.Expr, sp.Expr]:
        function, support = integrand.expr(), self.model.support
        body = function * self.model.density
        body = body if support is sp.true else sp.Piecewise((body, support), (0, True))
        for axis in reversed(axes(self.model)):
            domain = axis.domain
            body = (sp.Sum if domain.integer else sp.Integral)(body, (axis.symbol, domain.low, domain.high))
        return body, function
