"""The master for sums over 0, 1, 2, …: generating functions, recognised by the ratio of successive terms.

A generating function goes on beyond its radius of convergence, so each sum comes with what must be positive.
"""

import math
from contextlib import suppress
from functools import partial

import sympy as sp

from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.algebra.special import RULES
from infogeo.model.integrals.lagrange import lagrangian
from infogeo.model.integrals.monomials import Master, Monomial, Span, Terms
from infogeo.model.integrals.poles import Pole, over_polynomial

_Z, _A, _LAST = sp.symbols("z a last", cls=sp.Dummy)
_LONGEST_HEAD = 30

Sum = tuple[Element, list[Element]]  # the value, and what must be positive for it to converge


def _ratio(span: Span, kernel: Element) -> tuple[Element, Element | None, Element | None]:
    """Return (z, a, b) where kernel(u + 1)/kernel(u) = z(u + a)/(u + b). A factor that is absent is None."""
    field, u = span.field, span.field(span.symbol)
    ratio = field.substitute(kernel, {span.symbol: u + 1}) / kernel
    shifts: dict[int, Element] = {}
    for factor, power in ratio.factors()[1]:
        if span.symbol in factor.free_symbols:
            slope = field.diff(factor, span.symbol)
            if abs(power) != 1 or power in shifts or span.symbol in slope.free_symbols:
                raise NoClosedFormError
            shifts[power] = factor / slope - u
            ratio /= (u + shifts[power]) ** power
    return ratio, shifts.get(1), shifts.get(-1)


def _generating_function(span: Span, a: Element | None, b: Element | None) -> sp.Expr:
    """Return Σ z^u (a)_u/(b)_u over the span."""
    if a is None and b is None:
        return (1 if span.high is None else 1 - _Z ** (_LAST + 1)) / (1 - _Z)
    start = None if b is None else b.rational
    if start is None or start.denominator != 1 or not 0 < start <= _LONGEST_HEAD:
        raise NoClosedFormError
    skipped = int(start) - 1
    if a is not None and a == skipped:
        whole, terms = -sp.log(1 - _Z), [_Z**j / j if j else 0 for j in range(skipped + 1)]
    else:
        whole = sp.exp(_Z) if a is None else (1 - _Z) ** (skipped - _A)
        rising = [1 if a is None else sp.rf(_A - skipped, j) for j in range(skipped + 1)]
        terms = [rising[j] * _Z**j / math.factorial(j) for j in range(skipped + 1)]
    return (whole - sp.Add(*terms[:-1])) / terms[-1]


def _beyond(span: Span, a: Element | None, b: Element | None) -> list[Element]:
    """Return the integers past the span's end that the generating function counts. It stops at -a."""
    if span.high is None or (a is None and b is None):
        return []
    count = None if a is None else (-a - span.high).rational
    if count is None or count.denominator != 1 or count > _LONGEST_HEAD:
        raise NoClosedFormError
    return [span.high + j for j in range(1, int(count) + 1)]


def _convergence(span: Span, z: Element, a: Element | None, b: Element | None, power: int) -> list[Element]:
    """Return what Σ u^power z^u (a)_u/(b)_u needs: the ratio test, or at |z| = 1 Gauss's test."""
    last = None if a is None else (-a).rational
    stops = span.high is not None or (last is not None and last >= 0 and last.denominator == 1)
    if stops or (a is None and b is not None):
        return []
    side = span.field.sign(z)
    if a is None or b is None:
        return [1 - z * side]
    if side < 0 and last is None:  # as for a binomial, it stops if -a is whole, which a symbol does not tell
        raise NoClosedFormError
    return [1 - z * side or b - a - power - 1]


def _by_ratio(span: Span, term: Monomial) -> Sum:
    field, u = span.field, span.symbol
    kernel = math.prod(
        (factor**power for factor, power in term.rest), start=field.exp(term.rates[0] * field(u))
    )
    z, a, b = field.remember(("ratio", u, kernel), partial(_ratio, span, kernel))

    def recognise() -> tuple[list[sp.Expr], dict[sp.Symbol, Element], Element, list[Element]]:
        scope = {name: value for name, value in ((_Z, z), (_A, a), (_LAST, span.high)) if value is not None}
        return (
            [_generating_function(span, a, b)],
            scope,
            field.substitute(kernel, {u: field(0)}),
            _beyond(span, a, b),
        )

    moments, scope, first, beyond = field.remember(("sum", u, kernel), recognise)
    needs = _convergence(span, z, a, b, term.powers[0])
    while len(moments) <= term.powers[0]:
        moments.append(sp.factor_terms(_Z * moments[-1].diff(_Z)))
    try:
        extra = field.total(field.substitute(kernel, {u: at}) * at ** term.powers[0] for at in beyond)
        return first * field(moments[term.powers[0]], scope) - extra, needs
    except ZeroDivisionError:
        raise NoClosedFormError from None


def _geometric_over_polynomial(span: Span, term: Monomial) -> Sum:
    field, z = span.field, span.field.exp(term.rates[0])

    def standard(j: int, pole: Pole, k: int) -> Element:
        if span.high is not None or pole[0] > 1 or field.sign(pole[1]) < 1 or z == 1:
            raise NoClosedFormError
        return RULES[sp.lerchphi](field, z, field(k), pole[1])

    def plain(j: int) -> Element:
        return _by_ratio(span, Monomial(term.rates, (j,), ()))[0]

    if not term.rest:
        raise NoClosedFormError
    return over_polynomial(field, span.symbol, term.rest, term.powers[0], plain, standard), [1 - z]


def _sum(span: Span, term: Monomial) -> Sum:
    def compute() -> Sum:
        for method in (_by_ratio, _geometric_over_polynomial):
            with suppress(NoClosedFormError):
                return method(span, term)
        return lagrangian(span, term), []  # w·exp(-lw) is never beyond the radius, 1/(el)

    return span.field.remember(("series", span.symbol, span.high, term), compute)


def _needs(span: Span, terms: Terms) -> list[Element]:
    return [need for _, term in terms for need in _sum(span, term)[1]]


GENERATING_FUNCTION = Master(
    "generating-function",
    lambda low, high: [()],
    lambda span: [span.symbol],
    lambda span, term: _sum(span, term)[0],
    _needs,
    takes_rest=True,
)
