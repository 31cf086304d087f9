"""Elements written out as a statistician would: factored, and gathered by their special functions."""

from collections.abc import Callable

import sympy as sp
from flint import fmpq_mpoly

from infogeo.expectation.rational import Element, Ring, collect, places

_SHORT_SUM = 4


def _monomial(ring: Ring, powers: list[tuple[int, int]]) -> list[sp.Expr]:
    return [ring.generators[place].expr ** int(power) for place, power in powers]


def _expanded(ring: Ring, polynomial: fmpq_mpoly) -> sp.Expr:
    used = places(polynomial)
    return sp.Add(
        *(
            sp.Mul(
                sp.Rational(int(c.p), int(c.q)), *_monomial(ring, [(p, powers[p]) for p in used if powers[p]])
            )
            for powers, c in polynomial.terms()
        )
    )


def plain(element: Element) -> sp.Expr:
    """Return the expanded numerator over the expanded denominator."""
    return _expanded(element.ring, element.num) / _expanded(element.ring, element.den)


def tidy(element: Element, sign: Callable[[Element], int]) -> sp.Expr:
    """Return the factored expression, with each factor turned to be positive: 1 - p, not p - 1."""
    if not element:
        return sp.S.Zero
    coefficient, factors = element.factors()
    parts = []
    for factor, power in factors:
        if len(factor.num) > 1 and len(factor.num) < 200 and sign(factor) < 0:
            factor, coefficient = -factor, coefficient * (-1 if power % 2 else 1)
        parts.append(_gathered(factor, sign) ** power)
    return sp.Mul(sp.Rational(coefficient), *parts)


def _gathered(factor: Element, sign: Callable[[Element], int]) -> sp.Expr:
    ring = factor.ring
    special = [place for place in factor.places if not ring.generators[place].expr.is_Symbol]
    named = [place for place in factor.places if ring.generators[place].expr.is_Dummy]
    chosen = named if 0 < len(named) < len(factor.places) else special
    groups = collect(factor.num, chosen)
    if len(factor.num) <= _SHORT_SUM or len(groups) in (1, len(factor.num)):
        return _expanded(ring, factor.num)
    return sp.Add(
        *(
            sp.Mul(tidy(ring.polynomial(part), sign), *_monomial(ring, list(key)))
            for key, part in groups.items()
        )
    )
