"""Means that have no closed form: each a combination of a few named integrals.

Where a change of variable takes parameters out of the density, such as a location and a scale, they are taken
out of every integral. An integral that follows linearly from others and from Bartlett's identities is not
named.
"""

from collections.abc import Callable, Iterator, Set

import numpy as np
import sympy as sp

from infogeo.expectation.symbolic.means import Mean, continuous_share, refuse_switches
from infogeo.expectation.symbolic.relations import Relations
from infogeo.model import Model
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element, Generator, NoClosedFormError
from infogeo.model.algebra.tidy import plain
from infogeo.model.atoms import piece_by_piece
from infogeo.model.derivatives import derivatives
from infogeo.model.integrals.branches import Branch, Route, advance
from infogeo.model.integrals.standard_form import standard_form
from infogeo.model.structure import axes, flaw
from infogeo.model.substitutions import mobius

_LONGEST_INTEGRAND = 20_000  # terms
_LONGEST_BY_PARTS = 60  # terms: the derivative of a longer function is too long to be of use
_MOST_REDUCED = 4  # parameters under the integrals: with more, the coefficients outgrow what they save

Write = Callable[[Element], tuple[sp.Expr, sp.Expr]]  # an integrand -> its integral, and itself in x


class UnevaluatedIntegrals:
    """The integrals with no closed form. Each is a symbol in the field, and the mean of a known function."""

    def __init__(self, field: Field, model: Model) -> None:
        self.field, self.model = field, model
        self.integrals: dict[sp.Dummy, sp.Expr] = {}
        self.means_of: dict[sp.Dummy, sp.Expr] = {}
        self.apart: set[sp.Symbol] = set()  # symbols that stay outside every integral

    def parts(
        self, integrand: Element, variables: set[sp.Symbol], outside: Set[sp.Symbol] = frozenset()
    ) -> list[tuple[Element, Element]]:
        """Return the integrand as a sum of products: one factor in the symbols that stay outside, one not."""
        field = self.field
        if integrand.size > _LONGEST_INTEGRAND:
            raise NoClosedFormError
        parts, below = field.split(integrand, self.apart | outside)
        found = [(field.monomial(key) / below, part) for key, part in parts.items()]
        entangled = outside and any(factor.free_symbols & variables for factor, _ in found)
        return self.parts(integrand, variables) if entangled else found

    def terms(
        self, integrand: Element, variables: set[sp.Symbol], outside: Set[sp.Symbol] = frozenset()
    ) -> Iterator[tuple[Element, Element]]:
        """Yield the same, with every constant factor moved to the first."""
        for constant, part in self.parts(integrand, variables, outside):
            inside = self.field(1)
            for factor, power in part.factors()[1]:
                if factor.free_symbols & variables:
                    inside *= (factor * (self.field.guess_sign(factor) or 1)) ** power
            yield constant * part / inside, inside

    def define(self, symbol: sp.Dummy, integrand: Element, write: Write) -> Element:
        self.integrals[symbol], function = write(integrand)
        self.means_of[symbol] = piece_by_piece(
            self.model.variable_symbols[0],
            function / continuous_share(self.model),
            [sp.S.Zero] * len(self.model.atoms),
        )
        return self.field(symbol)


class Remainders:
    """Names the means of functions along one branch, whose variable has this density."""

    def __init__(self, unevaluated: UnevaluatedIntegrals, branch: Branch, density: Element) -> None:
        self.unevaluated, self.branch, self.density = unevaluated, branch, density
        self.model, self.field, u = unevaluated.model, unevaluated.field, branch.symbol
        self.known = {self.field(1): self.field(1)}
        self.relations = Relations(self.field, u)
        self.relations.add(self.field(1), self.field(1))
        self.outside: set[sp.Symbol] = set()
        self.flows: list[Element] = []
        if not branch.whole:
            self.slope = self.field.diff(density, u) / density
            inside = self.slope.free_symbols | sp.Tuple(branch.route.low, branch.route.high).free_symbols
            self.outside = {*self.model.parameter_symbols, *self.model.constant_symbols} - inside
        self.reducing = len(set(self.model.parameter_symbols) - self.outside) <= _MOST_REDUCED
        if flaw(self.model) or self.model.atoms or not self.reducing:
            return
        # At a fixed x, u moves with each parameter that was taken out.
        moved = (self.field.diff(branch.x, s) for s in self.model.parameter_symbols if s in self.outside)
        self.flows = [flow / self.field.diff(branch.x, u) for flow in moved if flow]
        scope = {self.model.variable_symbols[0]: branch.x}
        score, hessian = (
            np.vectorize(lambda e: self.field(e, scope), [object])(a) for a in derivatives(self.model)
        )
        for zero in (*score, *(hessian + np.outer(score, score))[np.triu_indices(len(score))]):
            self._has_mean_zero(zero)
        if (
            not branch.master
        ):  # the shortest are named first, so that the others are seldom divided by a shape
            for product in sorted(np.outer(score, score)[np.triu_indices(len(score))], key=lambda e: e.size):
                self.mean(product)

    def _has_mean_zero(self, function: Element) -> None:
        for _, part in self.unevaluated.parts(function, {self.branch.symbol}, self.outside):
            self.relations.add(part, self.field(0))

    def _mean(self, function: Element) -> Element:
        field, u = self.field, self.branch.symbol
        if function not in self.known and self.branch.master and self.outside:  # a part may close by itself
            found = self.branch.integrate(function * self.density)
            if not found.left and all(need.expr().is_positive for need in found.needs):
                self.known[function] = found.value
                self.relations.add(function, found.value)
        if function not in self.known:
            symbol = sp.Dummy("I", real=True)
            implied = self.relations.add(function, field(symbol)) if self.reducing else None
            self.known[function] = (
                self.unevaluated.define(symbol, function, self._write) if implied is None else implied
            )
            # The mean does not change with a parameter that was taken out, which is an integration by parts.
            for flow in self.flows if function.size < _LONGEST_BY_PARTS else ():
                self._has_mean_zero(field.diff(function * flow, u) + function * flow * self.slope)
        return self.known[function]

    def mean(self, function: Element) -> Element:
        terms = self.unevaluated.terms(function, {self.branch.symbol}, self.outside)
        return self.field.total([constant * self._mean(part) for constant, part in terms])

    def _in_tails(self, element: Element) -> sp.Expr:
        """Write an element in the density's factors 1 ± erf z, which cancel in a tail if multiplied out."""
        field, tails, errors = self.field, {}, {}
        for factor, _ in self.density.factors()[1]:
            for side in (1, -1):
                if (lone := field.lone(factor - side)) and isinstance(lone.expr, sp.erf):
                    tails[name := sp.Dummy("u", positive=True)] = 1 + side * lone.expr
                    errors[lone.expr] = side * (name - 1)
        if not tails:
            return element.expr()
        parts, below = field.split(field(plain(element).xreplace(errors)), set(tails))
        terms = (part.expr() * (field.monomial(key) / below).expr() for key, part in parts.items())
        return sp.Add(*terms).xreplace(tails)

    def _write(self, integrand: Element) -> tuple[sp.Expr, sp.Expr]:
        (x,), branch, route = self.model.variable_symbols, self.branch, self.branch.route
        free = (n for n in ("u", "v", "w", "t", x.name) if n == x.name or n not in self.model.symbols)
        u = sp.Symbol(x.name if route.forward(x) == x else next(free), **branch.symbol.assumptions0)
        body = sp.powsimp(
            self._in_tails(integrand * self.density).xreplace({branch.symbol: u}), combine="exp"
        )
        integral = (sp.Sum if branch.whole else sp.Integral)(body, (u, route.low, route.high))
        return integral, integrand.expr().xreplace({branch.symbol: route.forward(x)})


class StandardIntegrator:
    """Knows no integral, but takes location and scale out of them all."""

    method = "integrals in a standard variable, left for quadrature"

    def __init__(self, model: Model, unevaluated: UnevaluatedIntegrals) -> None:
        axis, *others = axes(model)
        if others or axis.cuts or (form := standard_form(model.density, axis)) is None:
            raise NoClosedFormError
        self.field, self.x = unevaluated.field, axis.symbol
        step = mobius(sp.S.One, -form.location, d=form.scale)
        (route,) = advance(self.field, Route(axis.domain.low, axis.domain.high), (step,))
        self.branch = Branch(self.field, route, None)
        density = self.convert(model.density / continuous_share(model))[0] * self.branch.jacobian
        self.remainders = Remainders(unevaluated, self.branch, density)

    def convert(self, expression: sp.Expr) -> np.ndarray:
        refuse_switches(expression, [self.x])
        return np.array([self.field(expression, {self.x: self.branch.x})], dtype=object)

    def mean(self, random: np.ndarray) -> Mean:
        return Mean(self.remainders.mean(random[0]))


class UnevaluatedIntegrator:
    """Knows only that the mass is 1: the mean of anything that varies is an integral as the user wrote it."""

    method = "integrals left for quadrature"

    def __init__(self, model: Model, unevaluated: UnevaluatedIntegrals) -> None:
        self.model, self.unevaluated, self.field = model, unevaluated, unevaluated.field
        self.variables = set(model.variable_symbols)

    def convert(self, expression: sp.Expr) -> np.ndarray:
        constant, moving = sp.factor_terms(expression).as_independent(*self.variables, as_Add=False)
        opaque = self.field(moving) if moving.is_Rational else self.field.adjoin(Generator(moving))
        return np.array([self.field(constant) * opaque], dtype=object)

    def mean(self, random: np.ndarray) -> Mean:
        if not random[0].free_symbols & self.variables:
            return Mean(random[0])
        terms = self.unevaluated.terms(random[0], self.variables)
        return Mean(self.field.total([constant * self._named(part) for constant, part in terms]))

    def _named(self, part: Element) -> Element:
        return self.field.remember(
            ("left", part), lambda: self.unevaluated.define(sp.Dummy("I", real=True), part, self._write)
        )

    def _write(self, integrand: Element) -> tuple[sp.Expr, sp.Expr]:
        function, support = integrand.expr(), self.model.support
        body = function * self.model.density / continuous_share(self.model)
        body = body if support is sp.true else sp.Piecewise((body, support), (0, True))
        for axis in reversed(axes(self.model)):
            domain = axis.domain
            body = (sp.Sum if domain.integer else sp.Integral)(body, (axis.symbol, domain.low, domain.high))
        return body, function
