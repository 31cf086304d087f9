"""The master integrals. Each integrates one monomial in its own few atoms, over its own range.

A monomial is exp(Σ θ_j·atom_j)·Π atom_j^n_j, so its integral is the n-th derivative of the master in θ. That
is continued analytically, and at a pole its finite part is taken: the poles of a convergent sum cancel.
"""

import math
from fractions import Fraction
from functools import partial

import sympy as sp

from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.algebra.special import HALF, RULES
from infogeo.model.integrals.gaussian import GAUSSIAN
from infogeo.model.integrals.monomials import Master, Monomial, Span, Terms, times_power
from infogeo.model.integrals.poles import A, B, C, Pole, at_power, over_polynomial
from infogeo.model.integrals.series import convergence, far_end_coefficient, gamma_coefficient
from infogeo.model.special.classes import uppergamma
from infogeo.model.substitutions import Chain, mobius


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


def _gamma_over_polynomial(span: Span, term: Monomial) -> Element:
    field, (shape, rate, inverse_rate), (logs, up, down) = span.field, term.rates, term.powers
    if logs or inverse_rate or not rate:
        raise NoClosedFormError
    whole = math.ceil(field.constant_term(shape))
    a, root, angle = shape + 1 - whole, sp.sqrt(C), B * sp.sqrt(C)
    cosine, sine = sp.Ci(angle), sp.Si(angle) - sp.pi / 2

    def standard(j: int, pole: Pole, k: int) -> Element:
        if field.sign(pole[1]) < 1 or (pole[0] == 2 and a != 1):
            raise NoClosedFormError
        if pole[0] == 1:
            formula = sp.gamma(A) * C ** (A - 1) * sp.exp(B * C) * uppergamma(1 - A, B * C)
        elif j:
            formula = -cosine * sp.cos(angle) - sine * sp.sin(angle)
        else:
            formula = (cosine * sp.sin(angle) - sine * sp.cos(angle)) / root
        return at_power(field, formula, k, {A: a, B: -rate, C: pole[1]})

    kernel = Monomial((a - 1, rate, inverse_rate), (0, 0, 0), ())
    return over_polynomial(
        field,
        span.symbol,
        term.rest,
        whole + up - down,
        lambda j: _gamma(span, times_power(kernel, j)),
        standard,
    )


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


def _beta_over_polynomial(span: Span, term: Monomial) -> Element:
    field, logs, whole = span.field, term.powers[0], math.ceil(span.field.constant_term(term.rates[0]))
    if term.rates[1] or term.powers[1]:
        raise NoClosedFormError
    kernel = times_power(term, -whole)

    def standard(j: int, pole: Pole, k: int) -> Element:
        if pole[0] > 1 or field.sign(1 + 1 / pole[1]) < 1:
            raise NoClosedFormError
        formula = (-1) ** logs * math.factorial(logs) * sp.lerchphi(-1 / C, logs + 1, A) / C
        return at_power(field, formula, k, {A: kernel.rates[0] + 1, C: pole[1]})

    return over_polynomial(
        field, span.symbol, term.rest, whole, lambda j: _beta(span, times_power(kernel, j)), standard
    )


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
    Master(
        "gamma",
        _onto_half_line,
        lambda span: [sp.log(span.symbol), span.symbol, 1 / span.symbol],
        _gamma,
        _gamma_needs,
        over_polynomial=_gamma_over_polynomial,
    ),
    Master(
        "beta",
        _onto_unit_interval,
        lambda span: [sp.log(span.symbol), sp.log(1 - span.symbol)],
        _beta,
        _beta_needs,
        over_polynomial=_beta_over_polynomial,
    ),
    GAUSSIAN,
    Master(
        "circular",
        lambda low, high: [()] if sp.expand(high - low) == 2 * sp.pi else [],
        lambda span: [sp.cos(span.symbol), sp.sin(span.symbol)],
        _circle,
        lambda span, terms: [],
        takes_rest=True,
    ),
)
