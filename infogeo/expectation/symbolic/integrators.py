"""The integrators that rest on master integrals."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import sympy as sp

from infogeo.expectation.symbolic.means import Mean, continuous_share, refuse_switches
from infogeo.expectation.symbolic.unevaluated import Remainders, UnevaluatedIntegrals
from infogeo.model import Model
from infogeo.model.algebra.field import Field, Scope
from infogeo.model.algebra.rational import BUDGET, Element, NoClosedFormError
from infogeo.model.algebra.tidy import length
from infogeo.model.axes import switches
from infogeo.model.integrals.branches import Branch, Integrated, Route, sampled
from infogeo.model.integrals.search import Task, pieces, search
from infogeo.model.structure import axes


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
        self.jacobians: list[Element] = (
            [j for child in self.children for j in child.jacobians]
            if later
            else [b.jacobian for b in self.branches]
        )

    def convert(self, expression: sp.Expr) -> np.ndarray:
        return np.array([self.field(expression, scope) for scope in self.scopes], dtype=object)

    def weights(self, density: sp.Expr) -> np.ndarray:
        """Return the density at each leaf, times the Jacobian of the last variable."""
        return self.convert(density) * self.jacobians

    def integrate(self, leaves: Iterator[Element]) -> Integrated:
        """Each leaf is a multiple of its weight."""
        inner = [child.integrate(leaves) for child in self.children]
        outer = [one.value * b.jacobian for one, b in zip(inner, self.branches, strict=False)]
        values = outer or islice(leaves, len(self.branches))
        found = [b.integrate(value) for b, value in zip(self.branches, values, strict=True)]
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
        multiplied: bool,
    ) -> None:
        self.model, self.unevaluated, self.field = model, unevaluated, unevaluated.field
        scratch, density, wanted = new_field(), model.density, integrands
        scratch.budget = BUDGET
        stages: list[tuple[sp.Symbol, list[Branch]]] = []
        for axis in reversed(axes(model)):
            if stages:  # what is left to integrate over this variable
                tree = _Tree(scratch, stages, {})
                weights = tree.weights(model.density)
                mass, *means = (
                    tree.integrate(iter(weights * tree.convert(f))).value for f in (sp.S.One, *integrands)
                )
                density, wanted = mass.expr(), [(mean / mass).expr() for mean in means]
            task = Task(new_field, axis, density, wanted, multiplied)
            routes = pieces(scratch, axis, sp.true if stages else model.support)
            stages.insert(0, (axis.symbol, [b for route in routes for b in search(task, route)(scratch)]))
        self.field.decisions |= scratch.decisions
        self.tree = _Tree(self.field, stages, {})
        self.cut = switches(model.density, model.support)
        # Not point by point.
        self.ranging = [x for x, stage in stages if any(branch.master for branch in stage)]
        self.weights = self.tree.weights(model.density)
        self.weights /= _constant_roots(self.field, self.weights)
        self.mass = self.tree.integrate(iter(self.weights)).value
        self.method = _method([branch for _, stage in stages for branch in stage])

    @cached_property
    def _remainders(self) -> Remainders:
        (branch,) = self.tree.branches
        return Remainders(self.unevaluated, branch, self.weights[0] / self.mass)

    def convert(self, expression: sp.Expr) -> np.ndarray:
        refuse_switches(expression, self.ranging, self.cut)
        return self.tree.convert(expression)

    def mean(self, random: np.ndarray) -> Mean:
        found = self.tree.integrate(iter(self.weights * random))
        moving = [need for need in found.needs if any(symbol.is_Dummy for symbol in need.free_symbols)]
        if any(self.field.guess_sign(need) < 1 for need in moving):
            raise NoClosedFormError
        value, left, needs = found.value, found.left, tuple(set(found.needs) - set(moving))
        if left:
            left /= self.weights[0]
            # The whole is left if it is no longer, or if the parts may diverge where it does not.
            if length(random[0]) <= length(left) or not all(need.expr().is_positive for need in needs):
                value, left, needs = self.field(0), random[0], ()
        value /= self.mass
        if left:
            value += self._remainders.mean(left)
        return Mean(value, needs)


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


def _constant_roots(field: Field, weights: np.ndarray) -> Element:
    """Return the first weight's factors such as √2 and √π. They cancel in a mean, and slow every product."""
    contents = (field.polynomial(weight.num.term_content()) for weight in weights[:1] if weight)
    roots = (p for content in contents for p in content.places if p in field.roots and not field.symbols[p])
    return field.monomial([(place, 1) for place in sorted(roots)])


def _method(branches: Sequence[Branch]) -> str:
    names = dict.fromkeys(branch.master.name for branch in branches if branch.master)
    return f"the {' and '.join(names)} master integral" if names else "a finite sum"
