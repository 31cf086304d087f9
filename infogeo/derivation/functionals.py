"""A function of the parameters that may call on the distribution, with its first two derivatives.

The distribution function is a formula, and so is a mean or a quantile that has a closed form. Any other mean
or quantile becomes a symbol, whose derivative is known:

    ∂_a E[f] = E[f_a + f l_a]
    ∂_a q = (∂_a u + ∂_a S(q)) / p(q), by implicit differentiation of 1 - S(q) = u
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations_with_replacement, pairwise, product
from typing import Any, NamedTuple

import flint
import numpy as np
import sympy as sp

from infogeo.compiler.survival import SHARE, normal_quantiles, quantile_function, survival
from infogeo.distribution.mixture import Mixture
from infogeo.errors import ArgumentError, IrregularModelError, PrecisionError
from infogeo.expectation import expect_formula
from infogeo.expectation.checked import parts, replaced
from infogeo.expectation.limits import value_at
from infogeo.expectation.numerical.adaptive import Quadrature
from infogeo.expectation.numerical.poles import nudged
from infogeo.expectation.regularity import off_poles, spelled
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.derivatives import derivatives, smooth
from infogeo.model.domains import weakened
from infogeo.model.linked import base_of
from infogeo.model.named_integrals import IntegralCall
from infogeo.model.probes import Point
from infogeo.model.quantities import MEAN, PDF, QUANTILE, SF, calls
from infogeo.model.structure import flaw, support_conditions, switches

_NEWTON_STEPS = 8
_CORNER_DIGITS = 15  # at least so many are used to tell whether a quantity is smooth


class _Mean(NamedTuple):
    function: sp.Expr


def _rational(value: Any) -> sp.Rational:
    mantissa, exponent = flint.arb(value).mid().man_exp()
    return int(mantissa) * sp.Integer(2) ** int(exponent)


def _values(expressions: np.ndarray, known: Point, digits: int, closed: bool) -> np.ndarray:
    """Return balls. A named integral has limited precision, so a value that is lost in it is 0."""
    expressions = replaced(expressions, normal_quantiles(expressions, digits))
    if closed:
        return value_at(expressions, known, digits, "the quantity")
    for bits in (8 * digits + 64, 16 * digits + 400):
        with flint.ctx.workprec(bits):
            found = evaluate(expressions.flat, balls(known))
        if (found[0].rel_accuracy_bits() > 3.3 * digits or bits > 8 * digits + 64) and all(
            value.is_finite() for value in found
        ):
            return np.array(
                [0 * value.mid() if value.contains(0) else value for value in found], dtype=object
            )
    raise PrecisionError(f"the quantity could not be evaluated at {spelled(known)}.")


def _any_vanishes(expressions: list[sp.Expr], known: Point, tolerance: float) -> bool:
    array = np.array(expressions, dtype=object)
    with flint.ctx.workprec(1024 if not tolerance else 128):
        values = evaluate(replaced(array, normal_quantiles(array, 17)), balls(known))
        return not all(abs(value) > tolerance for value in values)


def _jumps(value: flint.arb, far: flint.arb, near: flint.arb) -> bool:
    """Tell whether values on the way to a point fail to close their gap to the one there."""
    gap = abs(near - value)
    return bool(2 * gap > abs(far - value) and gap > abs(value) * 10.0 ** (3 - _CORNER_DIGITS))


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

    @property
    def condition(self) -> sp.Basic:
        """Where the formulas hold, which is not where the value changes from one formula to another."""
        return sp.And(*self.conditions, *(sp.Ne(u, 0) for u in self._moving(switches(self.value))))

    def _moving(self, expressions: Iterable[sp.Expr]) -> list[sp.Expr]:
        return [each for each in expressions if each.has(*self.model.parameter_symbols, *self.parts)]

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

    def _within(self, value: sp.Expr, at: sp.Expr, closure: bool = False) -> sp.Expr:
        """Return a formula that holds on the support, or its closure, and note that `at` must be there."""
        for each in support_conditions(self.model):
            self.conditions.append((weakened(each) if closure else each).xreplace({self.x: at}))
        if sp.And(*self.conditions) is sp.false:
            raise ArgumentError(f"{self.x} = {at} is outside the support, where the quantity does not vary.")
        return value.subs(self.x, at)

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
            self.conditions += [argument > 0, argument < 1]
            closed = quantile_function(model)
            if closed is None or (closed.has(sp.erfinv) and not argument.is_number):
                return self._named(argument)
            return closed.xreplace({SHARE: argument})
        if function is PDF:
            if model.discrete and argument.is_number and not argument.is_integer:
                raise ArgumentError(f"{x} is a count, so it has no mass at {argument}.")
            if argument in model.atoms:
                return model.atoms[argument]
            self.conditions += [sp.Ne(argument, place) for place in model.atoms]
            return self._within(model.density, argument)
        argument = sp.floor(argument) if model.discrete and argument.is_number else argument
        if model.discrete and (argument - model.variables[x.name].low).is_extended_negative:
            return sp.Integer(function is SF)
        tail = (
            self._beyond_atom(argument)
            if argument in model.atoms
            else self._within(survival(model), argument)
        )
        return tail if function is SF else 1 - tail

    def _beyond_atom(self, place: sp.Expr) -> sp.Expr:
        """Return P(X > place). An atom may lie outside the support, where the survival formula fails."""
        model, x = self.model, self.x
        if place.is_infinite:
            return survival(model).xreplace({x: place})
        domain = model.variables[x.name]
        if (place - domain.low).is_extended_nonpositive:
            return 1 - sp.Add(*(mass for other, mass in model.atoms.items() if other <= place))
        if (place - domain.high).is_extended_nonnegative:
            return sp.Add(*(mass for other, mass in model.atoms.items() if other > place))
        return self._within(survival(model), place, closure=True)

    def _slope(self, name: sp.Dummy, a: int) -> sp.Expr:
        part, symbol = self.parts[name], self.model.parameter_symbols[a]
        if isinstance(part, _Mean):
            return self._named(
                _Mean(part.function.diff(symbol) + part.function * derivatives(self.model)[0][a])
            )
        slope, height = smooth(survival(self.model)).diff(symbol), smooth(self.model.density)
        return (self._derivative(part, a) + slope.subs(self.x, name)) / height.subs(self.x, name)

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

    def written(self, expression: sp.Basic) -> sp.Expr:
        """Return the expression with an Integral, a Sum or quantile(p) for each part."""
        shown: dict[sp.Expr, sp.Expr] = {}
        for name, part in self.parts.items():
            if isinstance(part, _Mean):
                shown[name] = expect_formula(self.model, [part.function]).value[0]
            else:
                shown[name] = QUANTILE(part.xreplace(shown))
        return (
            expression.subs(shown)
            if expression.has(sp.Derivative)
            else replaced(np.array(expression), shown).item()
        )

    def _number(self, expression: sp.Expr, known: Point, digits: int) -> sp.Rational:
        closed = not expression.has(IntegralCall)
        return _rational(_values(np.array([expression]), known, digits, closed)[0])

    def _mean_at(self, part: _Mean, known: Point, digits: int) -> sp.Rational:
        point = {symbol: value for symbol, value in known.items() if symbol not in self.parts}
        quadrature = Quadrature(self.model, point, digits)
        return _rational(quadrature.mean(lambda at: (at(part.function), at(sp.S.One)), "the quantity"))

    def _quantile_at(self, share: sp.Expr, known: Point, digits: int) -> sp.Rational:
        """Start from the quantile in doubles, and polish it by Newton's method."""
        model, share = self.model, self._number(share, known, digits)
        place, tail = sp.Rational(_rough_quantile(model, share, known)), min(share, 1 - share)
        beyond = survival(model) if 2 * share > 1 else 1 - survival(model)
        for _ in range(_NEWTON_STEPS):
            mass, height = (
                self._number(each, known | {self.x: place}, digits) for each in (beyond, model.density)
            )
            if not height > 0:
                break
            place = sp.Rational(
                (place + (mass - tail) / height * (1 if 2 * share > 1 else -1)).evalf(digits + 20)
            )
            if (mass - tail) ** 2 < tail**2 * sp.Integer(10) ** -digits:
                return place
        raise PrecisionError(f"the quantile at {float(share):g} could not be found to {digits} digits.")

    def at(self, point: Point, digits: int) -> tuple[flint.arb, np.ndarray, np.ndarray]:
        """Return the value, the gradient and the Hessian, as balls."""
        wanted, m = np.array([self.value, *self.gradient, *self.hessian.flat]), len(self.gradient)
        closed = not (self.parts or self.value.has(IntegralCall))
        roots = (n.base for n in parts(wanted) if n.is_Pow and not (n.exp.is_Integer or n.base.is_positive))
        integrals = [node for node in parts(wanted) if isinstance(node, IntegralCall)]
        corners = self._moving([*switches(*wanted), *roots, *(u for call in integrals for u in call.seams())])
        digits = max(digits, _CORNER_DIGITS) if corners else digits
        known = dict(point) if closed else off_poles(self.model, point, digits)
        for name, part in self.parts.items():
            self._require(known, point)
            find = self._mean_at if isinstance(part, _Mean) else self._quantile_at
            known = known | {name: find(part, known, digits + 3)}
        self._require(known, point)
        exact = not integrals
        values = _values(wanted, known, digits, exact)
        if _any_vanishes(corners, known | point, 0 if closed else 10.0**-_CORNER_DIGITS):
            # A model with a kink has no bias, so there the Hessian may jump.
            used = slice(m + 1 if flaw(base_of(self.model)) else None)
            step = sp.Integer(10) ** -(digits if closed else _CORNER_DIGITS // 3)
            for direction in self._directions(known):
                far, near = (
                    _values(
                        wanted[used],
                        known | {s: known[s] + size * v for s, v in direction.items()},
                        digits,
                        exact,
                    )
                    for size in (step, step**2)
                )
                if any(map(_jumps, values[used], far, near)):
                    raise IrregularModelError(
                        f"the quantity has a kink or a jump at {spelled(point)}, so its estimate has no bias "
                        "and variance of order 1/N there."
                    )
        return values[0], values[1 : m + 1], values[m + 1 :].reshape(m, m)

    def _directions(self, known: Point) -> Iterator[Point]:
        """Yield steps to all sides of the point, along no line that a formula singles out."""
        moving = {symbol: known[symbol] for symbol in (*self.model.parameter_symbols, *self.parts)}
        ahead = {symbol: value - moving[symbol] for symbol, value in nudged(moving, sp.S.One).items()}
        for turned, side in product([None, *moving], (1, -1)):
            yield {symbol: step * (-side if symbol == turned else side) for symbol, step in ahead.items()}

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
