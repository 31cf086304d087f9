"""Elements written out as a statistician would: factored, and gathered by their special functions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import sympy as sp
from flint import fmpq_mpoly

from infogeo.expectation.rational import Element, Ring, collect, places

_SHORT_SUM, _LONG_SUM = 4, 200

Sign = Callable[[sp.Expr], int]
Spellings = Mapping[int, sp.Expr]


def _monomial(ring: Ring, powers: Iterable[tuple[int, int]], spellings: Spellings) -> list[sp.Expr]:
    return [spellings.get(place, ring.generators[place].expr) ** int(power) for place, power in powers]


def _expanded(ring: Ring, polynomial: fmpq_mpoly, spellings: Spellings) -> sp.Expr:
    used = places(polynomial)
    return sp.Add(
        *(
            sp.Mul(
                sp.Rational(int(c.p), int(c.q)),
                *_monomial(ring, [(p, powers[p]) for p in used if powers[p]], spellings),
            )
            for powers, c in polynomial.terms()
        )
    )


def plain(element: Element) -> sp.Expr:
    """Return the expanded numerator over the expanded denominator."""
    return _expanded(element.ring, element.num, {}) / _expanded(element.ring, element.den, {})


def _in_differences(factor: Element) -> tuple[fmpq_mpoly, Spellings]:
    """Where polygammas occur only in differences, such as ψ(b) + γ = ψ(b) - ψ(1), keep those together."""
    orders: dict[sp.Expr, dict[int, sp.Expr]] = defaultdict(dict)
    for place in sorted(factor.places):
        expr = factor.ring.generators[place].expr
        if expr is sp.EulerGamma or expr.func is sp.polygamma:
            orders[expr.args[0] if expr.args else sp.S.Zero][place] = expr if expr.args else -expr
    polynomial, spellings = factor.num, {}
    for values in orders.values():
        slopes = (polynomial.derivative(place) * (-1 if v.is_Mul else 1) for place, v in values.items())
        if len(values) > 1 and not sum(slopes):
            origin = max(values, key=lambda place: (values[place].is_Mul, sp.count_ops(values[place])))
            polynomial = polynomial.subs({origin: 0})
            spellings |= {place: value - values[origin] for place, value in values.items()}
    return polynomial, spellings


def length(element: Element) -> int:
    """Return the number of terms in the tidy form."""
    return sum(len(_in_differences(factor)[0]) for factor, _ in element.factors()[1])


def tidy(element: Element, sign: Sign, spellings: Spellings | None = None) -> sp.Expr:
    """Return the factored expression, with factors that are always negative turned: 1 - p, not p - 1."""
    if not element:
        return sp.S.Zero
    ring, parts = element.ring, []
    if len(element.num) > _LONG_SUM and any(ring.generators[place].expr.is_Dummy for place in element.places):
        return _gathered(ring.polynomial(element.num), sign, None, ring.polynomial(element.den))
    coefficient, factors = element.factors()
    for factor, power in factors:
        if not spellings and 1 < len(factor.num) <= 3 * _SHORT_SUM and sign(plain(factor)) < 0:
            factor, coefficient = -factor, coefficient * (-1 if power % 2 else 1)
        parts.append(_gathered(factor, sign, spellings) ** power)
    return sp.Mul(sp.Rational(coefficient), *parts)


def _gathered(factor: Element, sign: Sign, spellings: Spellings | None, below: Element | int = 1) -> sp.Expr:
    ring = factor.ring
    polynomial, spellings = (factor.num, spellings) if spellings else _in_differences(factor)
    used = places(polynomial)
    special = [place for place in used if not ring.generators[place].expr.is_Symbol]
    named = [place for place in used if ring.generators[place].expr.is_Dummy]
    groups = collect(polynomial, named if 0 < len(named) < len(used) else special)
    if len(polynomial) <= _SHORT_SUM or len(groups) in (1, len(polynomial)):
        return _expanded(ring, polynomial, spellings) / tidy(ring(below), sign)
    return sp.Add(
        *(
            sp.Mul(tidy(ring.polynomial(part) / below, sign, spellings), *_monomial(ring, key, spellings))
            for key, part in groups.items()
        )
    )
