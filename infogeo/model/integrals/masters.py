"""The master integrals. Each integrates one monomial in its own few atoms, over its own range.

A monomial is exp(Σ θ_j·atom_j)·Π atom_j^n_j, so its integral is the n-th derivative of the master in θ. That
is continued analytically, and at a pole its finite part is taken: the poles of a convergent sum cancel.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import sympy as sp

from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.algebra.special import HALF, RULES, erf
from infogeo.model.integrals.series import convergence, far_end_coefficient, gamma_coefficient
from infogeo.model.substitutions import Chain, mobius


@dataclass(frozen=True)
class Span:
    """The variable of integration and its range. None is an infinite end."""

    field: Field
    symbol: sp.Symbol
    low: Element | None
    high: Element | None


@dataclass(frozen=True)
class Monomial:
    """`rest` holds the factors that are neither powers nor exponentials of the atoms."""

    rates: tuple[Element, ...]
    powers: tuple[int, ...]
    rest: tuple[tuple[Element, int], ...]


Terms = Sequence[tuple[Element, Monomial]]


@dataclass(frozen=True)
class Master:
    """`standardise` gives the maps of a range (low, high) onto the master's own, and `needs` says what must
    be positive for a sum of terms to converge. Monomials with a `rest` go only to one that takes them."""

    name: str
    standardise: Callable[[sp.Expr, sp.Expr], list[Chain]]
    atoms: Callable[[sp.Symbol], list[sp.Expr]]
    integral: Callable[[Span, Monomial], Element]
    needs: Callable[[Span, Terms], list[Element]]
    takes_rest: bool = False


def _onto_half_line(low: sp.Expr, high: sp.Expr) -> list[Chain]:
    if bool(low.is_infinite) == bool(high.is_infinite):
        return []
    return [(mobius(sp.S.One, -low) if high.is_infinite else mobius(-sp.S.One, high),)]


def _onto_unit_interval(low: sp.Expr, high: sp.Expr) -> list[Chain]:
    """Send to infinity either infinity itself or 0, which is where the last step's factor vanishes."""
    ends = [end for end in (low, high) if not end.is_infinite]
    maps = [mobius(sp.S.One, -low, d=high - low)] if len(ends) == 2 else []
    if ends and 0 not in ends:
        scale = high / (high - low) if len(ends) == 2 else sp.S.One
        maps.append(mobius(scale, -scale * ends[0], sp.S.One, sp.S.Zero))
    return [(step,) for step in maps]


def _gamma(span: Span, term: Monomial) -> Element:
    """∫ u^(a - 1) e^(-bu) du = Γ(a)/b^a, and with e^(-c/u) as well, 2(c/b)^(a/2) K_a(2√(bc))."""
    field, (shape, rate, inverse_rate), (logs, up, down) = span.field, term.rates, term.powers
    a, b, c = shape + 1 + up - down, -rate, -inverse_rate
    if not b or (c and logs):
        raise NoClosedFormError
    if c:
        return 2 * field.power(c / b, a / 2) * RULES[sp.besselk](field, a, 2 * field.power(b * c, HALF))
    parts = (
        gamma_coefficient(field, a, logs - j) * (-field.log(b)) ** j / math.factorial(j)
        for j in range(logs + 2)
    )
    return field.total(parts) * field.power(b, -a) * math.factorial(logs)


def _gamma_needs(span: Span, terms: Terms) -> list[Element]:
    def series(rate: Element, n: int) -> Element:
        return rate**n / math.factorial(n)

    rates = [-rate for _, term in terms for rate in term.rates[1:] if rate]
    ends = [
        (
            term.rates[0] + 1 + term.powers[1] - term.powers[2],
            term.powers[0],
            c,
            partial(series, term.rates[1]),
        )
        for c, term in terms
        if not term.rates[2]
    ]
    return rates + convergence(span.field, ends)


def _beta(span: Span, term: Monomial) -> Element:
    """∫ u^(a - 1) (1 - u)^(b - 1) du = Γ(a)Γ(b)/Γ(a + b)."""
    field, (a, b), (n, m) = span.field, (rate + 1 for rate in term.rates), term.powers
    parts = (
        gamma_coefficient(field, a, n - i)
        * gamma_coefficient(field, b, m - j)
        * gamma_coefficient(field, a + b, i + j, -1)
        * math.comb(i + j, i)
        for i in range(n + 2)
        for j in range(m + 2)
        if gamma_coefficient(field, a, n - i) and gamma_coefficient(field, b, m - j)
    )
    return field.total(parts) * (math.factorial(n) * math.factorial(m))


def _beta_needs(span: Span, terms: Terms) -> list[Element]:
    def ends(near: int, far: int) -> list[Element]:
        series = partial(far_end_coefficient, span.field)
        return convergence(
            span.field,
            [
                (t.rates[near] + 1, t.powers[near], c, partial(series, t.rates[far], t.powers[far]))
                for c, t in terms
            ],
        )

    return ends(0, 1) + ends(1, 0)


def _gaussian(span: Span, term: Monomial) -> Element:
    """∫ uⁿ exp(bu - au²) du over any range, by parts. With a = 0, n may be negative on a range clear of 0."""
    field, b, a, power = span.field, term.rates[0], -term.rates[1], term.powers[0] - term.powers[2]
    ends = [(end, side) for end, side in ((span.low, -1), (span.high, 1)) if end is not None]
    clear = power >= 0 or (not a and any(field.sign(end) == -side for end, side in ends))
    if term.rates[2] or not clear or not (a or len(ends) == 2 or (b and ends)):
        raise NoClosedFormError

    def boundary(n: int) -> Element:
        return field.total(side * end**n * field.exp(b * end - a * end**2) for end, side in ends)

    def moment(n: int) -> Element:
        return field.remember(("gaussian", span.symbol, a, b, n), lambda: compute(n))

    def compute(n: int) -> Element:
        if not a and n == -1:
            return field.total(
                s * (field(sp.Ei((b * end).expr())) if b else field.log(end)) for end, s in ends
            )
        if not a and (n < 0 or not b):
            return (boundary(n + 1) - (b * moment(n + 1) if b else 0)) / (n + 1)
        if not a:
            return (boundary(n) - (n * moment(n - 1) if n else 0)) / b
        if n:
            return ((n - 1) * moment(max(n - 2, 0)) + b * moment(n - 1) - boundary(n - 1)) / (2 * a)
        root = field.power(a, HALF)
        share = (
            field.total(side * erf(field, root * (end - b / (2 * a))) for end, side in ends) + 2 - len(ends)
        )
        return field.power(field(sp.pi), HALF) / root * field.exp(b * b / (4 * a)) * share / 2

    return moment(power)


def _gaussian_needs(span: Span, terms: Terms) -> list[Element]:
    sides = [side for end, side in ((span.low, -1), (span.high, 1)) if end is None]
    return [-(term.rates[1] or side * term.rates[0]) for _, term in terms for side in sides]


def _circle(span: Span, term: Monomial) -> Element:
    """∮ cosⁿu e^(κ cos u) du is a sum of Bessel functions, and ∮ du/(a + b cos u) = 2π/√(a² - b²)."""
    field, (kappa, across), (n, odd) = span.field, term.rates, term.powers
    turn, cosine = 2 * field(sp.pi), field(sp.cos(span.symbol))
    if across or span.low is None or span.high is None or span.high - span.low != turn:
        raise NoClosedFormError

    def bessel(n: int) -> Element:
        orders = [field(abs(n - 2 * j)) for j in range(n + 1)]
        values = [
            RULES[sp.besseli](field, order, kappa) if kappa else field(int(not order)) for order in orders
        ]
        return field.total(value * math.comb(n, j) for j, value in enumerate(values)) * turn / 2**n

    if not term.rest:
        return field(0) if odd else bessel(n)
    parts, _ = field.split(term.rest[0][0], {span.symbol})
    a, b = parts.pop((), field(0)), parts.pop(((min(cosine.places), 1),), field(0))
    if kappa or parts or len(term.rest) > 1 or term.rest[0][1] > 0:
        raise NoClosedFormError
    root = field.power(a * a - b * b, HALF) * field.sign(a)

    def moment(n: int, k: int) -> Element:
        return field.remember(("circle", a, b, n, k), lambda: compute(n, k))

    def compute(n: int, k: int) -> Element:
        if n and k:
            return (moment(n - 1, k - 1) - a * moment(n - 1, k)) / b
        if k < 2:
            return turn / root if k else bessel(n)
        return (
            ((2 * k - 3) * a * moment(0, k - 1) - (k - 2) * moment(0, k - 2))
            / (root * root)
            * Fraction(1, k - 1)
        )

    return field(0) if odd else moment(n, -term.rest[0][1])


MASTERS = (
    Master("gamma", _onto_half_line, lambda u: [sp.log(u), u, 1 / u], _gamma, _gamma_needs),
    Master("beta", _onto_unit_interval, lambda u: [sp.log(u), sp.log(1 - u)], _beta, _beta_needs),
    Master("Gaussian", lambda low, high: [()], lambda u: [u, u**2, 1 / u], _gaussian, _gaussian_needs),
    Master(
        "circular",
        lambda low, high: [()] if sp.expand(high - low) == 2 * sp.pi else [],
        lambda u: [sp.cos(u), sp.sin(u)],
        _circle,
        lambda span, terms: [],
        takes_rest=True,
    ),
)
