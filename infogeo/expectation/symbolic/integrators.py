"""Integrators, which give elements their exact means: by master integrals, or with integrals left in place.

A random variable is an array of elements, one for each branch of the map, so it multiplies like an array of
values at quadrature nodes.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np
import sympy as sp

from infogeo.model import Model
from infogeo.model.algebra.field import Field, Scope
from infogeo.model.algebra.rational import BUDGET, Element, Generator, NoClosedFormError
from infogeo.model.algebra.tidy import length
from infogeo.model.atoms import at_atom, off_atoms, piece_by_piece
from infogeo.model.axes import switches
from infogeo.model.integrals.branches import Branch, Integrated, Route, sampled
from infogeo.model.integrals.search import Task, pieces, search
from infogeo.model.structure import axes

_LONGEST_INTEGRAND = 20_000  # terms


@dataclass(frozen=True)
class Mean:
    """An expectation, and what must be positive for it to converge."""

    value: Element
    needs: tuple[Element, ...] = ()


class Integrator(Protocol):
    method: str

    def convert(self, expression: sp.Expr) -> np.ndarray: ...
    def mean(self, random: np.ndarray) -> Mean: ...


def refuse_switches(
    expression: sp.Expr, variables: Collection[sp.Symbol], cut: Sequence[sp.Expr] = ()
) -> None:
    """Refuse a switch at which the range is not `cut`: the field reads its side off a few samples."""
    for switch in switches(expression):
        if switch.has(*variables) and all(sp.cancel(switch / known).has(*variables) for known in cut):
            raise NoClosedFormError


def continuous_share(model: Model) -> sp.Expr:
    return 1 - sp.Add(*model.atoms.values())


class WithAtoms:
    """Adds a model's atoms to an integrator, whose means are those given that the outcome is none of them."""

    def __init__(self, model: Model, field: Field, continuous: Integrator) -> None:
        self.model, self.field, self.continuous, self.method = model, field, continuous, continuous.method

    def convert(self, expression: sp.Expr) -> np.ndarray:
        (x,) = self.model.variable_symbols
        values = [self.field(at_atom(expression, x, *atom)) for atom in enumerate(self.model.atoms, 1)]
        return np.array([*values, *self.continuous.convert(off_atoms(expression))], dtype=object)

    def mean(self, random: np.ndarray) -> Mean:
        rest = self.continuous.mean(random[len(self.model.atoms) :])
        terms = [
            self.field(mass) * value for mass, value in zip(self.model.atoms.values(), random, strict=False)
        ]
        return Mean(
            self.field.total([*terms, self.field(continuous_share(self.model)) * rest.value]), rest.needs
        )


class UnevaluatedIntegrals:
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
        """Return the integral as a sum of named ones, with the constant factors outside."""
        field, total = self.field, []
        if integrand.size > _LONGEST_INTEGRAND:
            raise NoClosedFormError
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
                self.integrals[symbol], function = write(inside)
                self.means_of[symbol] = piece_by_piece(
                    self.model.variable_symbols[0],
                    function / continuous_share(self.model),
                    [sp.S.Zero] * len(self.model.atoms),
                )
            total.append(field(symbol) * part / inside * field.monomial(key) / below)
        return field.total(total)


class _Tree:
    """The first variable's branches, each with the tree of the later ones. Values are kept leaf by leaf."""

    def __init__(self, field: Field, stages: Sequence[tuple[sp.Symbol, list[Branch]]], scope: Scope) -> None:
        (x, planned), later = stages[0], stages[1:]
        self.field = field
        self.branches = [Branch(field, b.route, b.master, b.whole, scope) for b in planned]
        scopes = [{**scope, x: branch.x} for branch in self.branches]
        self.children = [_Tree(field, later, inner) for inner in scopes if later]
        self.scopes: list[Scope] = (
            [s for child in self.children for s in child.scopes] if later else list(scopes)
        )

    def convert(self, expression: sp.Expr) -> np.ndarray:
        return np.array([self.field(expression, scope) for scope in self.scopes], dtype=object)

    def integrate(self, leaves: Iterator[Element]) -> Integrated:
        inner = [child.integrate(leaves) for child in self.children]
        values = [one.value for one in inner] or islice(leaves, len(self.branches))
        found = [b.integrate(value * b.jacobian) for b, value in zip(self.branches, values, strict=True)]
        left = [one.left for one in (*inner, *found) if one.left]
        if left and (inner or len(found) > 1):
            raise NoClosedFormError
        needs = tuple(need for one in (*inner, *found) for need in one.needs)
        return Integrated(self.field.total(one.value for one in found), self.field.total(left), needs)


class MasterIntegrator:
    """Integrates out one variable after another, the last first."""

    def __init__(
        self,
        model: Model,
        unevaluated: UnevaluatedIntegrals,
        new_field: Callable[[], Field],
        integrands: Sequence[sp.Expr],
    ) -> None:
        self.model, self.unevaluated, self.field = model, unevaluated, unevaluated.field
        scratch, density, wanted = new_field(), model.density, integrands
        scratch.budget = BUDGET
        stages: list[tuple[sp.Symbol, list[Branch]]] = []
        for axis in reversed(axes(model)):
            if stages:  # what is left to integrate over this variable
                tree = _Tree(scratch, stages, {})
                weights = tree.convert(model.density)
                mass, *means = (
                    tree.integrate(iter(weights * tree.convert(f))).value for f in (sp.S.One, *integrands)
                )
                density, wanted = mass.expr(), [(mean / mass).expr() for mean in means]
            task = Task(new_field, axis, density, wanted)
            routes = pieces(scratch, axis, sp.true if stages else model.support)
            stages.insert(0, (axis.symbol, [b for route in routes for b in search(task, route)(scratch)]))
        self.field.decisions |= scratch.decisions
        self.tree = _Tree(self.field, stages, {})
        self.cut = switches(model.density, model.support)
        self.ranging = [
            x for x, stage in stages if any(branch.master for branch in stage)
        ]  # not point by point
        self.weights = self.convert(model.density)
        self.mass = self.tree.integrate(iter(self.weights)).value
        self.method = _method([branch for _, stage in stages for branch in stage])

    def convert(self, expression: sp.Expr) -> np.ndarray:
        refuse_switches(expression, self.ranging, self.cut)
        return self.tree.convert(expression)

    def mean(self, random: np.ndarray) -> Mean:
        found, branch = self.tree.integrate(iter(self.weights * random)), self.tree.branches[0]
        moving = [need for need in found.needs if any(symbol.is_Dummy for symbol in need.free_symbols)]
        if any(self.field.guess_sign(need) < 1 for need in moving):
            raise NoClosedFormError
        value, left, needs = found.value, found.left, tuple(set(found.needs) - set(moving))
        if left:
            left /= self.weights[0] * branch.jacobian
            # The whole is left if it is no longer, or if the parts may diverge where it does not.
            if length(random[0]) <= length(left) or not all(need.expr().is_positive for need in needs):
                value, left, needs = self.field(0), random[0], ()
        value /= self.mass
        if left:
            value += self.unevaluated.name(left, {branch.symbol}, self._write)
        return Mean(value, needs)

    def _write(self, integrand: Element) -> tuple[sp.Expr, sp.Expr]:
        (x,), (branch,) = self.model.variable_symbols, self.tree.branches
        route = branch.route
        name = (
            x.name
            if route.forward(x) == x
            else next(n for n in ("u", "v", "w", "t", x.name) if n == x.name or n not in self.model.symbols)
        )
        u = sp.Symbol(name, **branch.symbol.assumptions0)
        density = self.weights[0] * branch.jacobian / self.mass
        body = sp.powsimp((integrand * density).expr().xreplace({branch.symbol: u}), combine="exp")
        integral = (sp.Sum if branch.whole else sp.Integral)(body, (u, route.low, route.high))
        return integral, integrand.expr().xreplace({branch.symbol: route.forward(x)})


class ReflectedIntegrator:
    """A density on a half-line, even about its end: for even functions, it is half of one on the line."""

    def __init__(
        self, model: Model, field: Field, new_field: Callable[[], Field], integrands: Sequence[sp.Expr]
    ) -> None:
        axis, *others = axes(model)
        low, high = axis.domain.low, axis.domain.high
        if others or axis.cuts or axis.domain.integer or low.is_infinite or not high.is_infinite:
            raise NoClosedFormError
        self.field, self.x, self.end = field, axis.symbol, field(low)
        self.offset = field(sampled(field, -sp.oo, sp.oo))
        self._require_even(model.density)
        task = Task(new_field, axis, model.density, integrands)
        self.branches = search(task, Route(-sp.oo, sp.oo))(field)
        self.weights = self.convert(model.density / continuous_share(model)) * [
            branch.jacobian / 2 for branch in self.branches
        ]
        self.method = _method(self.branches)

    def _require_even(self, expression: sp.Expr) -> None:
        right, left = (self.field(expression, {self.x: self.end + side * self.offset}) for side in (1, -1))
        if right != left:
            raise NoClosedFormError

    def convert(self, expression: sp.Expr) -> np.ndarray:
        refuse_switches(expression, [self.x])
        self._require_even(expression)
        return np.array(
            [self.field(expression, {self.x: branch.x}) for branch in self.branches], dtype=object
        )

    def mean(self, random: np.ndarray) -> Mean:
        found = [branch.integrate(f) for branch, f in zip(self.branches, self.weights * random, strict=True)]
        if any(one.left for one in found):
            raise NoClosedFormError
        return Mean(
            self.field.total(one.value for one in found), tuple(n for one in found for n in one.needs)
        )


def _method(branches: Sequence[Branch]) -> str:
    names = dict.fromkeys(branch.master.name for branch in branches if branch.master)
    return f"the {' and '.join(names)} master integral" if names else "a finite sum"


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
        return Mean(self.unevaluated.name(random[0], self.variables, self._write))

    def _write(self, integrand: Element) -> tuple[sp.Expr, sp.Expr]:
        function, support = integrand.expr(), self.model.support
        body = function * self.model.density / continuous_share(self.model)
        body = body if support is sp.true else sp.Piecewise((body, support), (0, True))
        for axis in reversed(axes(self.model)):
            domain = axis.domain
            body = (sp.Sum if domain.integer else sp.Integral)(body, (axis.symbol, domain.low, domain.high))
        return body, function
