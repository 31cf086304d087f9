"""A stretch of one variable's range, after a change of variable, with the master that integrates over it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import flint
import sympy as sp
from flint import arb

from infogeo.model.algebra.field import SAMPLE_BITS, Field, Scope
from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.calculus import derivative
from infogeo.model.integrals.monomials import Master, Monomial, Span
from infogeo.model.substitutions import Chain, Step, W

_SHARES = (0.37, 0.011, 0.987, 0.62, 0.14, 0.83, 0.0004, 0.9993)


@dataclass(frozen=True)
class Route:
    """The steps taken from x, each with the side of its turn, and the range that they lead to."""

    low: sp.Expr
    high: sp.Expr
    steps: tuple[tuple[Step, int], ...] = ()
    rising: bool = True

    def forward(self, x: sp.Expr) -> sp.Expr:
        for step, _ in self.steps:
            x = step.forward.xreplace({W: x})
        return x


def sampled(field: Field, low: sp.Expr, high: sp.Expr, whole: bool = False) -> sp.Symbol:
    """Return a new variable, with a value between the ends at each of the field's samples."""
    u = sp.Dummy("u", real=True, **({"nonnegative" if whole else "positive": True} if low == 0 else {}))
    ends = zip(field.samples, field.values(low), field.values(high), _SHARES, strict=False)
    with flint.ctx.workprec(SAMPLE_BITS):
        for sample, start, stop, share in ends:
            odds = arb(share / (1 - share)).sqrt()
            if not low.is_infinite:
                value = start + (odds if high.is_infinite else (stop - start) * share)
            else:
                value = odds.log() * 3 if high.is_infinite else stop - odds
            sample[u] = value.floor() if whole else value
    return u


def compare(field: Field, a: sp.Expr, b: sp.Expr) -> int:
    """Return the sign of a - b, where either may be infinite."""
    if a.is_infinite or b.is_infinite:
        return 0 if a == b else 1 if sp.oo in (a, -b) else -1
    return field.sign(field(a) - field(b))


def _limit(field: Field, step: Step, end: sp.Expr, grows: bool) -> sp.Expr:
    """Return the step's limit at an end of a range. `grows` says whether it is the image's upper end."""
    forward = step.forward
    if isinstance(forward, sp.Pow) and forward.base == W and (end.is_infinite or end == 0):
        vanishes = (field.sign(field(forward.exp)) > 0) == (end == 0)
        value = sp.S.Zero if vanishes else sp.zoo
    elif end.is_infinite and forward.is_rational_function(W):
        top, bottom = (derivative(side, W) for side in forward.as_numer_denom())
        value = top / bottom if step.turn is not None else sp.zoo
    elif step.turn is not None and not step.even and compare(field, end, step.turn) == 0:
        value = sp.zoo
    else:
        value = forward.xreplace({W: end})
    if value.has(sp.zoo, sp.oo, -sp.oo):
        return sp.oo if grows else -sp.oo
    return field(value).expr()


def advance(field: Field, route: Route, steps: Chain) -> list[Route]:
    """Follow the steps, and split the range wherever one of them turns inside it."""
    if not steps:
        return [route]
    step, side = steps[0], 1
    if step.turn is not None:
        side = 1 if compare(field, route.low, step.turn) >= 0 else -1
        if side < 0 and compare(field, route.high, step.turn) > 0:
            halves = (replace(route, high=step.turn), replace(route, low=step.turn))
            return [found for half in halves for found in advance(field, half, steps)]
    w = field(u := sampled(field, route.low, route.high))
    rising = field.sign(field.diff(field(step.forward, {W: w}), u)) > 0
    ends = [_limit(field, step, route.low, not rising), _limit(field, step, route.high, rising)]
    taken = (*route.steps, (step, side if step.even else 1))
    low, high = ends if rising else ends[::-1]
    return advance(field, Route(low, high, taken, rising == route.rising), steps[1:])


@dataclass(frozen=True)
class Integrated:
    """`left` is the part of the integrand that the master could not take. `needs` must all be positive."""

    value: Element
    left: Element
    needs: tuple[Element, ...] = ()


class Branch:
    """x as a function of the variable of integration. A branch with no master is a single point."""

    def __init__(
        self,
        field: Field,
        route: Route,
        master: Master | None,
        whole: bool = False,
        scope: Scope | None = None,
    ) -> None:
        """`scope` gives the earlier variables, on which the route may depend."""
        low, high = (end if end.is_infinite else field(end, scope).expr() for end in (route.low, route.high))
        route = replace(route, low=low, high=high)
        self.field, self.route, self.master, self.whole = field, route, master, whole
        self.symbol = sampled(field, route.low, route.high, whole)
        ends = (None if end.is_infinite else field(end) for end in (route.low, route.high))
        self.span = Span(field, self.symbol, *ends)
        self.x = field(route.low if route.low == route.high else self.symbol)
        for step, side in reversed(route.steps):
            self.x = field(step.inverse, {W: self.x, **(scope or {})}) * side
        self.jacobian = field(1) if whole else field.diff(self.x, self.symbol) * (1 if route.rising else -1)
        self._factors: dict[Element, Sequence[Element] | None] = {}
        self._terms: dict[tuple[object, Element], tuple[Element, Monomial]] = {}
        self._integrals: dict[Monomial, Element | None] = {}

    def _logarithm(self, factor: Element, atoms: list[Element]) -> Sequence[Element] | None:
        """Return the θ and the constant for which factor = constant·exp(Σ θ_j·atom_j), if there are any."""
        field, rates = self.field, [self.field(0)] * (len(atoms) + 1)
        try:
            parts, below = field.split(field.log(factor), {self.symbol})
            for key, coefficient in parts.items():
                rates[[*atoms, field(1)].index(field.monomial(key) / below)] += coefficient
            return [*rates[:-1], field.exp(rates[-1]) * field.sign(factor)]
        except (ValueError, NoClosedFormError):
            return None

    def _read(self, factors: list[tuple[Element, int]], atoms: list[Element]) -> tuple[Element, Monomial]:
        constant, rates, powers, rest = self.field(1), [self.field(0)] * len(atoms), [0] * len(atoms), []
        for factor, power in factors:
            if (atom := factor if power > 0 else 1 / factor) in atoms:
                powers[atoms.index(atom)] += abs(power)
                continue
            if factor not in self._factors:
                self._factors[factor] = self._logarithm(factor, atoms)
            if (found := self._factors[factor]) is None:
                rest.append((factor, power))
            else:
                constant *= found[-1] ** power
                rates = [rate + power * more for rate, more in zip(rates, found, strict=False)]
        return constant, Monomial(tuple(rates), tuple(powers), tuple(rest))

    def _integral(self, master: Master, term: Monomial) -> Element | None:
        if term not in self._integrals:
            try:
                method = master.integral if master.takes_rest or not term.rest else master.over_polynomial
                self._integrals[term] = method(self.span, term) if method else None
            except NoClosedFormError:
                self._integrals[term] = None
        return self._integrals[term]

    def integrate(self, integrand: Element) -> Integrated:
        field, master = self.field, self.master
        if master is None:
            return Integrated(integrand, field(0))
        atoms = [field(atom) for atom in master.atoms(self.span)]
        parts, below = field.split(integrand, {self.symbol})
        foreign = field.remember(("foreign", self, below), lambda: self._foreign(master, atoms, below))
        found = self._term_by_term(master, atoms, parts, below)
        if not (found.left and foreign):
            return found
        if len(foreign) > 1 or foreign[0].places != field(self.symbol).places:
            return Integrated(field(0), integrand)
        # Divide out what can be.
        quotient = (
            field.polynomial(integrand.num // foreign[0].num) / field.polynomial(integrand.den) * foreign[0]
        )
        whole = self.integrate(quotient) if quotient else Integrated(field(0), field(0))
        return replace(whole, left=whole.left + integrand - quotient)

    def _reciprocal(self, below: Element) -> tuple[Fraction | int, list[tuple[Element, int]]]:
        return self.field.remember(
            ("reciprocal", below), lambda: (1 / below).factors() if below != 1 else (1, [])
        )

    def _foreign(self, master: Master, atoms: list[Element], below: Element) -> list[Element]:
        """Return the factors of a denominator that are not made of the master's atoms."""
        shared = self._reciprocal(below)[1]
        return [f**-n for f, n in shared if self._read([(f, n)], atoms)[1].rest and not master.takes_rest]

    def _term_by_term(self, master: Master, atoms: list[Element], parts: dict, below: Element) -> Integrated:
        field = self.field
        scale, shared = self._reciprocal(below)
        values, left, terms = [], [], []
        for key, coefficient in parts.items():
            if (key, below) not in self._terms:
                constant, term = self._read([*((field.generator(p), n) for p, n in key), *shared], atoms)
                self._terms[key, below] = constant * scale, term
            constant, term = self._terms[key, below]
            if (integral := self._integral(master, term)) is None:
                left.append(coefficient * field.monomial(key))
            else:
                terms.append((coefficient * constant, term))
                values.append(terms[-1][0] * integral)
        return Integrated(
            field.total(values), field.total(left) / below, tuple(master.needs(self.span, terms))
        )
