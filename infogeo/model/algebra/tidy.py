"""Elements written out as a statistician would: factored, and gathered by their special functions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import sympy as sp
from flint import fmpq_mpoly

from infogeo.model.algebra.polynomials import collect, places
from infogeo.model.algebra.rational import Element, Ring

_SHORT_SUM, _LONG_SUM = 4, 200

Sign = Callable[[sp.Expr], int]
Spellings = Mapping[int, sp.Expr]


def _monomial(ring: Ring, powers: Iterable[tuple[int, int]], spellings: Spellings) -> list[sp.Expr]:
    bases = ((spellings.get(place, ring.generators[place].expr), int(power)) for place, power in powers)
    return [base if power == 1 else base**power for base, power in bases]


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
    ring = element.ring
    if element not in ring.expanded:
        above = _expanded(ring, element.num, {})
        ring.expanded[element] = above if element.den.is_one() else above / _expanded(ring, element.den, {})
    return ring.expanded[element]


def _in_differences(factor: Element) -> tuple[fmpq_mpoly, Spellings]:
    """Where polygammas occur only in differences, such as ψ(b) + γ = ψ(b) - ψ(1), keep those together."""
    orders: dict[sp.Expr, dict[int, sp.Expr]] = defaultdict(dict)
    for place in sorted(factor.places):
        expr = factor.ring.generators[place].expr
        if expr is sp.EulerGamma or expr.func is sp.polygamma:
            orders[expr.args[0] if expr.args else sp.S.Zero][place] = expr if expr.args else -expr
    polynomial = factor.num
    spellings: dict[int, sp.Expr] = {}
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


def tidy(element: Element, sign: Sign) -> sp.Expr:
    """Return the factored expression; or, where it holds named quantities, a sum over their products."""
    ring = element.ring
    named = [p for p in places(element.num) if (e := ring.generators[p].expr).is_Dummy and e.name != "u"]
    if not named or (set(named) & set(places(element.den)) and len(element.num) <= _LONG_SUM):
        return sp.Mul(*_factored(element, sign, {}))
    below = ring.polynomial(element.den)
    groups = collect(element.num, named).items()
    return sp.Add(
        *(
            sp.Mul(*_factored(ring.polynomial(part) / below, sign, {}), *_monomial(ring, key, {}))
            for key, part in groups
        )
    )


def _factored(element: Element, sign: Sign, spellings: Spellings) -> list[sp.Expr]:
    """Return the factors, with those that are always negative turned: 1 - p, not p - 1."""
    if not element:
        return [sp.S.Zero]
    coefficient, factors = element.factors()
    parts = []
    for factor, power in factors:
        mixed = len(factor.num) <= 3 * _SHORT_SUM and min(factor.num.coeffs()) < 0
        if mixed and not spellings and sign(plain(factor)) < 0:
            factor, coefficient = -factor, coefficient * (-1 if power % 2 else 1)
        parts.append(_gathered(factor, sign, spellings) ** power)
    return [sp.Rational(coefficient), *parts]


def _gathered(factor: Element, sign: Sign, spellings: Spellings) -> sp.Expr:
    ring = factor.ring
    if len(factor.num) == 1 and not spellings:
        return plain(factor)
    polynomial, spellings = (factor.num, spellings) if spellings else _in_differences(factor)
    groups = collect(polynomial, [p for p in places(polynomial) if not ring.generators[p].expr.is_Symbol])
    if len(polynomial) <= _SHORT_SUM or len(groups) in (1, len(polynomial)):
        return _expanded(ring, polynomial, spellings)
    return sp.Add(
        *(
            sp.Mul(*_factored(ring.polynomial(part), sign, spellings), *_monomial(ring, key, spellings))
            for key, part in groups.items()
        )
    )
