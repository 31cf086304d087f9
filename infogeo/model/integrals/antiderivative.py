"""Antiderivatives and partial sums, from what the integrand's own parts suggest.

As in Risch and Norman's method, an antiderivative is sought as a linear combination of products of the
integrand's generators and of the logarithms of its denominator's factors. That is exact linear algebra.
"""

import math
from collections.abc import Iterator
from itertools import islice, product

import sympy as sp

from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element, NoClosedFormError

MAX_CANDIDATES = 300


def _candidates(field: Field, integrand: Element, x: sp.Symbol) -> Iterator[Element]:
    parts, below = field.split(integrand, {x})
    factors = below.factors()[1] if below != 1 else []
    for factor, _ in factors:
        yield field.log(factor)
        linear, square = field.diff(factor, x), field.diff(field.diff(factor, x), x)
        if (
            square
            and x not in square.free_symbols
            and field.guess_sign(gap := 2 * factor * square - linear**2) > 0
        ):
            yield field(sp.atan((linear / field.power(gap, sp.S.Half)).expr()))
    moving = [field.generator(place) for place in sorted(integrand.places) if x in field.symbols[place]]
    divisors = [
        math.prod((factor**-n for (factor, _), n in zip(factors, powers, strict=True)), start=field(1))
        for powers in product(*(range(power + 1) for _, power in factors))
    ]
    for extra in dict.fromkeys([field(1), field(x), *moving]):
        for key in parts:
            for powers in product(*(range(power + 1) for _, power in key)):
                monomial = field.monomial([(place, n) for (place, _), n in zip(key, powers, strict=True)])
                yield from (extra * monomial * divisor for divisor in divisors)


def _solved(field: Field, integrand: Element, x: sp.Symbol) -> Element | None:
    candidates = list(dict.fromkeys(islice(_candidates(field, integrand, x), MAX_CANDIDATES)))
    slopes = [field.diff(candidate, x) for candidate in candidates]
    below = field(1)
    for slope in (integrand, *slopes):
        below *= field.split(slope * below, {x})[1]
    basis: list[tuple[object, dict, Element]] = []

    def reduced(slope: Element, value: Element) -> tuple[dict, Element]:
        rest = field.split(slope * below, {x})[0]
        for key, row, other in basis:
            if share := rest.get(key):
                value -= share * other
                rest |= {k: rest.get(k, 0) - share * entry for k, entry in row.items()}
        return {key: entry for key, entry in rest.items() if entry}, value

    for slope, candidate in zip(slopes, candidates, strict=True):
        rest, value = reduced(slope, candidate)
        if rest:
            key, lead = next(iter(rest.items()))
            basis.append((key, {k: entry / lead for k, entry in rest.items()}, value / lead))
    rest, value = reduced(integrand, field(0))
    return None if rest else -value


def antiderivative(field: Field, integrand: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """Return an antiderivative, term by term where that can be done, or None."""
    try:
        terms = [_solved(field, field(term), x) for term in sp.Add.make_args(integrand)]
        if any(term is None for term in terms) and integrand.is_Add:
            terms = [_solved(field, field(integrand), x)]
        found = [term.expr() for term in terms if term is not None]
    except (NoClosedFormError, ZeroDivisionError):
        return None
    return sp.Add(*found) if len(found) == len(terms) else None


def partial_sum(summand: sp.Expr, x: sp.Symbol, low: sp.Expr) -> sp.Expr | None:
    """Return Σ from `low` to x, if each term telescopes, or is polynomial, geometric or log(ax + b)."""
    terms, found = list(sp.Add.make_args(sp.expand_mul(summand, deep=False))), []
    while terms:
        term = terms.pop()
        constant, core = term.as_independent(x, as_Add=False)
        growth = sp.powsimp(sp.expand_power_exp(term.xreplace({x: x + 1}) / term))
        if (earlier := -term.subs(x, x - 1)) in terms:
            terms.remove(earlier)
            found.append(term + earlier.subs(x, low))
        elif (later := -term.subs(x, x + 1)) in terms:
            terms.remove(later)
            found.append(later + term.subs(x, low))
        elif term.is_polynomial(x):
            step = sp.Dummy(integer=True)
            found.append(sp.summation(term.xreplace({x: step}), (step, low, x)))
        elif isinstance(core, sp.log) and (slope := core.args[0].diff(x)).is_positive and not slope.has(x):
            start = sp.cancel(core.args[0].xreplace({x: low}) / slope)
            rising = sp.loggamma(start + x - low + 1) - sp.loggamma(start)
            found.append(constant * ((x - low + 1) * sp.log(slope) + rising))
        elif not growth.has(x):
            found.append((term * growth - term.xreplace({x: low})) / (growth - 1))
        else:
            return None
    return sp.Add(*found)
