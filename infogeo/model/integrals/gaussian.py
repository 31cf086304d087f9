"""The master for an exponential or Gaussian weight, over any range."""

import sympy as sp

from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.algebra.special import HALF, RULES, erf
from infogeo.model.integrals.monomials import Master, Monomial, Span, Terms
from infogeo.model.special.classes import lowergamma, uppergamma


def _gaussian_atoms(span: Span) -> list[sp.Expr]:
    """On a part of the positive half-line, any power of u can be taken."""
    u, low = span.symbol, span.low
    positive = low is not None and (span.field.guess_sign(low) > 0 or (not low and span.high is not None))
    return [u, u**2, 1 / u, *[sp.log(u)] * positive]


def _incomplete_gamma(span: Span, shape: Element, a: Element, b: Element) -> Element:
    """∫ u^(shape - 1) exp(bu - au²) du from a positive end, or from 0, where one of a and b is 0."""
    field, degree, rate = span.field, 2 if a else 1, a or -b
    if (a and b) or span.low is None or field.sign(rate) < 1 or field.sign(span.low) < 0:
        raise NoClosedFormError
    order = shape / degree
    beyond = (
        [
            field(0) if end is None else RULES[uppergamma](field, order, rate * end**degree)
            for end in (span.low, span.high)
        ]
        if span.low
        else [RULES[lowergamma](field, order, rate * field(span.high) ** degree), field(0)]
    )
    return (beyond[0] - beyond[1]) * field.power(rate, -order) / degree


def _gaussian(span: Span, term: Monomial) -> Element:
    """∫ uⁿ exp(bu - au²) du over any range, by parts. Unless both a and b are there, n may be any number
    on a range clear of 0."""
    field, b, a, power = span.field, term.rates[0], -term.rates[1], term.powers[0] - term.powers[2]
    if any(term.powers[3:]):
        raise NoClosedFormError
    if not term.rates[2] and (any(term.rates[3:]) or (a and power < 0 and span.low)):
        return _incomplete_gamma(span, field.total(term.rates[3:]) + power + 1, a, b)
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
    shapes = [
        t.rates[3] + t.powers[0] - t.powers[2] + 1 for _, t in terms if any(t.rates[3:]) and not span.low
    ]
    return shapes + [-(term.rates[1] or side * term.rates[0]) for _, term in terms for side in sides]


GAUSSIAN = Master("Gaussian", lambda low, high: [()], _gaussian_atoms, _gaussian, _gaussian_needs)
