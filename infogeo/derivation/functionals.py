"""A function of the parameters that may call on the distribution, with its first two derivatives.

A call with a closed form is replaced by it. Any other becomes a symbol, whose derivative is known:

    ∂_a E[f; X ≤ t] = E[f_a + f l_a; X ≤ t] + f(t) p(t) ∂_a t
    ∂_a quantile(u) = (∂_a u - E[l_a; X ≤ q]) / p(q), by implicit differentiation of F(q) = u
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, pairwise
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo.derivation.survival import SHARE, normal_quantiles, quantile_function, survival
from infogeo.derivation.symbols import unused
from infogeo.distribution.mixture import Mixture
from infogeo.errors import ArgumentError, IrregularModelError, PrecisionError
from infogeo.expectation import expect_formula
from infogeo.expectation.checked import replaced
from infogeo.expectation.limits import value_at
from infogeo.expectation.numerical.adaptive import Quadrature
from infogeo.expectation.regularity import off_poles, spelled
from infogeo.model import Domain, Model
from infogeo.model.atoms import at_atom, off_atoms
from infogeo.model.balls import balls, evaluate
from infogeo.model.derivatives import derivatives, smooth
from infogeo.model.probes import Point
from infogeo.model.quantities import CDF, MEAN, PDF, QUANTILE, SF, calls
from infogeo.model.structure import support_conditions

_NEWTON_STEPS = 8


@dataclass(frozen=True)
class _Mean:
    """E[function; X ≤ limit], or with `side` = -1 over X > limit. With no limit, it is the whole mean."""

    function: sp.Expr
    limit: sp.Expr | None = None
    side: int = 1


def _rational(value: Any) -> sp.Rational:
    mantissa, exponent = flint.arb(value).mid().man_exp()
    return int(mantissa) * sp.Integer(2) ** int(exponent)


@lru_cache(maxsize=128)
def _one_side(model: Model, side: int) -> tuple[Model, sp.Symbol]:
    """Return the continuous part on one side of a new constant, and that constant."""
    ((name, domain),), cut = model.variables.items(), unused(model, "t")
    bounds = Domain(domain.low if domain.low.is_number else -sp.oo, sp.oo, integer=domain.integer)
    end = bounds.symbol(cut)
    low, high = (domain.low, end) if side > 0 else (end + int(domain.integer), domain.high)
    roles: Any = {
        "parameters": model.parameters,
        "constants": {cut: bounds, **model.constants, **model.covariates},
    }
    part = Model(model.density, {name: Domain(low, high, domain.integer)}, **roles, support=model.support)
    return part, part.symbols[cut]


def _rough_quantile(model: Model, share: sp.Expr, point: Point) -> float:
    """Return a quantile in doubles: that of the continuous part, between whichever two atoms it lies."""
    masses = [_rational(mass) for mass in evaluate(model.atoms.values(), balls(point))]
    known = {name: domain for name, domain in model.domains.items() if name not in model.variables}
    density = model.density / (1 - sp.Add(*model.atoms.values()))
    continuous = Model(density, model.variables, constants=known, support=model.support)
    given = {name: np.array([float(point[model.symbols[name]])]) for name in known}
    law = Mixture(continuous, np.empty((1, 0)), np.ones(1)).univariate(given, 1)
    for below, (low, high) in enumerate(pairwise([-sp.oo, *model.atoms, sp.oo])):
        if 0 < (rest := (share - sum(masses[:below])) / (1 - sum(masses))) < 1:
            tail = np.array([float(min(rest, 1 - rest))])
            if (
                low
                < (found := float(law.quantile(np.zeros(1, dtype=int), tail, bool(2 * rest > 1))[0]))
                < high
            ):
                return found
    raise IrregularModelError(f"the quantile at {float(share):g} lies on an atom, where it does not vary.")


class Functional:
    """`value`, `gradient` and `hessian` are in the model's symbols and those of `parts`."""

    def __init__(self, model: Model, quantity: sp.Expr) -> None:
        self.model, self.x = model, model.variable_symbols[0]
        self.parts: dict[sp.Dummy, _Mean | sp.Expr] = {}  # a quantile is kept as its probability
        self.conditions: list[sp.Basic] = []
        known: dict[sp.Expr, sp.Expr] = {}
        for call in calls(quantity):
            known[call] = self._resolved(call.func, *(argument.xreplace(known) for argument in call.args))
        self.value = smooth(quantity.xreplace(known))

    def _named(self, part: _Mean | sp.Expr) -> sp.Expr:
        if isinstance(part, _Mean) and part.function == 0:
            return sp.S.Zero
        name = next((name for name, other in self.parts.items() if other == part), sp.Dummy("F", real=True))
        self.parts[name] = part
        return name

    def _whole_mean(self, function: sp.Expr) -> sp.Expr:
        found = expect_formula(self.model, [function])
        self.conditions.append(found.condition)
        return found.value[0] if found.closed else self._named(_Mean(function))

    def _within(self, value: sp.Expr, at: sp.Expr) -> sp.Expr:
        """Return a formula that holds on the support, and note that the place must be there."""
        self.conditions += [each.xreplace({self.x: at}) for each in support_conditions(self.model)]
        if sp.And(*self.conditions) is sp.false:
            raise ArgumentError(f"{self.x} = {at} is outside the support, where the quantity does not vary.")
        return value.xreplace({self.x: at})

    def _resolved(self, function: sp.Function, argument: sp.Expr | None = None) -> sp.Expr:
        model, x = self.model, self.x
        if argument is None:
            mean = self._whole_mean(x)
            return mean if function is MEAN else self._whole_mean(x**2) - mean**2
        if model.discrete and (function is QUANTILE or argument.has(*model.parameter_symbols, *self.parts)):
            raise IrregularModelError(
                f"{function}({argument}) of a count moves in steps, so its estimate has no bias of order 1/N."
            )
        if function is QUANTILE:
            closed = quantile_function(model)
            if closed is None or (closed.has(sp.erfinv) and not argument.is_number):
                return self._named(argument)
            return closed.xreplace({SHARE: argument})
        if function is PDF:
            if model.discrete and argument.is_number and not argument.is_integer:
                raise ArgumentError(f"{x} is a count, so it has no mass at {argument}.")
            return model.atoms.get(argument) or self._within(model.density, argument)
        argument = sp.floor(argument) if model.discrete and argument.is_number else argument
        if model.discrete and (argument - model.variables[x.name].low).is_extended_negative:
            return sp.Integer(function is SF)
        if (tail := survival(model)) is not None:
            return self._within(tail if function is SF else 1 - tail, argument)
        if argument not in model.atoms:
            self._within(sp.S.One, argument)
        return self._named(_Mean(sp.S.One, argument, 1 if function is CDF else -1))

    def _slope(self, name: sp.Dummy, a: int) -> sp.Expr:
        part, score = self.parts[name], derivatives(self.model)[0][a]
        if not isinstance(part, _Mean):
            side = -1 if part.is_number and part > sp.S.Half else 1  # the smaller tail keeps its digits
            moved = self._derivative(part, a) - side * self._named(_Mean(score, name, side))
            return moved / smooth(self.model.density).xreplace({self.x: name})
        function = part.function.diff(self.model.parameter_symbols[a]) + part.function * score
        inside = self._named(_Mean(function, part.limit, part.side))
        if part.limit is None or (motion := self._derivative(part.limit, a)) == 0:
            return inside
        height = (off_atoms(part.function) * smooth(self.model.density)).xreplace({self.x: part.limit})
        return inside + part.side * height * motion

    def _derivative(self, expression: sp.Expr, a: int) -> sp.Expr:
        through = [
            expression.diff(name) * self._slope(name, a) for name in list(self.parts) if expression.has(name)
        ]
        return expression.diff(self.model.parameter_symbols[a]) + sp.Add(*through)

    @cached_property
    def gradient(self) -> np.ndarray:
        return np.array([self._derivative(self.value, a) for a in range(len(self.model.parameters))])

    @cached_property
    def hessian(self) -> np.ndarray:
        found = np.empty((len(self.gradient),) * 2, dtype=object)
        for a, b in combinations_with_replacement(range(len(found)), 2):
            found[a, b] = found[b, a] = self._derivative(self.gradient[a], b)
        return found

    def _at_atoms(self, part: _Mean, limit: sp.Expr) -> sp.Expr:
        terms = (
            (
                mass * at_atom(part.function, self.x, number, place),
                sp.Le(place, limit) if place.is_finite else sp.false,
            )
            for number, (place, mass) in enumerate(self.model.atoms.items(), 1)
        )
        return sp.Add(
            *(sp.Piecewise((term, below if part.side > 0 else ~below), (0, True)) for term, below in terms)
        )

    def written(self, expression: sp.Expr) -> sp.Expr:
        """Return the expression with an Integral, a Sum or quantile(p) for each part."""
        domain = self.model.variables[self.x.name]
        shown: dict[sp.Expr, sp.Expr] = {}
        for name, part in self.parts.items():
            if not isinstance(part, _Mean):
                shown[name] = QUANTILE(part.xreplace(shown))
            elif part.limit is None:
                shown[name] = expect_formula(self.model, [part.function]).value[0]
            else:
                limit, body = part.limit.xreplace(shown), off_atoms(part.function) * self.model.density
                body = sp.Piecewise((body, self.model.support), (0, True))
                ends = (domain.low, limit) if part.side > 0 else (limit + int(domain.integer), domain.high)
                shown[name] = (sp.Sum if domain.integer else sp.Integral)(
                    body, (self.x, *ends)
                ) + self._at_atoms(part, limit)
        return replaced(np.array(expression), shown).item()

    def _number(self, expression: sp.Expr, known: Point, digits: int) -> sp.Rational:
        array = np.array([expression])
        array = replaced(array, normal_quantiles(array, digits))
        return _rational(value_at(array, known, digits, "the quantity")[0])

    def _mean_at(self, part: _Mean, known: Point, digits: int) -> sp.Rational:
        model, function, rest = self.model, part.function, sp.S.Zero
        point = {symbol: value for symbol, value in known.items() if symbol not in self.parts}
        if part.limit is not None:
            limit = part.limit if part.limit.is_Rational else self._number(part.limit, known, digits)
            rest = self._number(self._at_atoms(part, limit), known, digits)
            model, end = _one_side(model, part.side)
            function = off_atoms(function).xreplace({self.x: model.variable_symbols[0]})
            point[end] = limit
            low, high = evaluate([(d := model.variables[self.x.name]).low, d.high], balls(point))
            if not (low <= high if d.integer else low < high):
                return rest
        quadrature = Quadrature(model, point, digits)
        return rest + _rational(
            quadrature.mean(
                lambda at: (at(function), at(sp.S.One)), "the quantity", normalised=part.limit is None
            )
        )

    def _quantile_at(self, share: sp.Expr, known: Point, digits: int) -> sp.Rational:
        """Start from the quantile in doubles, and polish it by Newton's method."""
        model, share = self.model, self._number(share, known, digits)
        if not 0 < share < 1:
            raise ArgumentError(f"quantile takes a probability between 0 and 1, not {float(share):g}.")
        side, tail = (1, share) if 2 * share <= 1 else (-1, 1 - share)
        place = sp.Rational(_rough_quantile(model, share, known))
        for _ in range(_NEWTON_STEPS):
            gap = self._mean_at(_Mean(sp.S.One, place, side), known, digits) - tail
            height = self._number(model.density, known | {self.x: place}, digits)
            if not height > 0:
                break
            place = sp.Rational((place - side * gap / height).evalf(digits + 20))
            if gap**2 < tail**2 * sp.Integer(10) ** -digits:
                return place
        raise PrecisionError(f"the quantile at {float(share):g} could not be found to {digits} digits.")

    def at(self, point: Point, digits: int) -> tuple[flint.arb, np.ndarray, np.ndarray]:
        """Return the value, the gradient and the Hessian, as balls."""
        wanted, m = np.array([self.value, *self.gradient, *self.hessian.flat]), len(self.gradient)
        known = off_poles(self.model, point, digits) if self.parts else dict(point)
        for name, part in self.parts.items():
            self._require(known, point)
            find = self._mean_at if isinstance(part, _Mean) else self._quantile_at
            known = known | {name: find(part, known, digits + 3)}
        self._require(known, point)
        values = value_at(replaced(wanted, normal_quantiles(wanted, digits)), known, digits, "the quantity")
        return values[0], values[1 : m + 1], values[m + 1 :].reshape(m, m)

    def _require(self, known: Point, point: Point) -> None:
        """Refuse the point if it breaks a condition that is settled by now."""
        nudged = off_poles(self.model, point, 17) | {n: v for n, v in known.items() if n in self.parts}
        for condition in self.conditions:
            plain = condition.xreplace(normal_quantiles(np.array([condition]), 17))
            with flint.ctx.workprec(256):
                if plain.free_symbols <= set(known) and not evaluate([plain], balls(nudged))[0]:
                    raise IrregularModelError(
                        f"the quantity needs {self.written(condition)}, which fails at {spelled(point)}."
                    )
