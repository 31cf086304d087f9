"""A master's kernel over a polynomial, whose zeros lie outside the range.

Partial fractions leave one factor at a time. Division by it moves the power of u to a standard one, and a
higher power of the factor is a derivative in its constant term. What remains is one formula for each master:

    ∫₀^∞ u^(a - 1) e^(-bu)/(u + c) du = Γ(a) c^(a - 1) e^(bc) Γ(1 - a, bc)
    ∫₀^∞ e^(-bu) (1 or u)/(u² + c) du, in the sine and cosine integrals
    ∫₀¹ u^(a - 1) logⁿu/(u + c) du = (-1)ⁿ n! Φ(-1/c, n + 1, a)/c
    Σ z^u/(u + c) = Φ(z, 1, c)
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import sympy as sp

from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element, NoClosedFormError

A, B, C = sp.symbols("a b c", cls=sp.Dummy, positive=True)
_MOST_STEPS = 40  # of division, and the highest power of a factor

Pole = tuple[int, Element]  # (degree, c) for the factor u^degree + c
Fractions = list[tuple[Element, int, Pole, int]]  # coefficient·u^j/factor^k


def _pole(field: Field, u: sp.Symbol, factor: Element) -> tuple[Element, Pole]:
    """Return the leading coefficient of a factor that is a multiple of u + c or u² + c, and that pole."""
    parts, below = field.split(factor, {u})
    constant = parts.pop((), None)
    for degree in (1, 2):
        if below == 1 and constant and [field.monomial(key) for key in parts] == [field(u) ** degree]:
            (lead,) = parts.values()
            return lead, (degree, constant / lead)
    raise NoClosedFormError


def _apart(field: Field, poles: tuple[tuple[Pole, int], ...]) -> Fractions:
    """Return 1/Π factor^k in partial fractions. Two factors of one degree differ by a constant."""

    def compute() -> Fractions:
        if len(poles) == 1:
            return [(field(1), 0, *poles[0])]
        (first, i), (second, j), *rest = sorted(poles, key=lambda pair: pair[0][0])
        fewer = [
            _apart(field, tuple(pair for pair in ((first, i - a), (second, j - b), *rest) if pair[1]))
            for a, b in ((0, 1), (1, 0))
        ]
        if first[0] == second[0]:
            gap = second[1] - first[1]
            multiples = [[(1 / gap, 0)], [(-1 / gap, 0)]]
        else:  # (u² + d) - (u - c)(u + c) = d + c²
            gap = second[1] + first[1] ** 2
            multiples = [[(1 / gap, 0)], [(first[1] / gap, 0), (-1 / gap, 1)]]
        totals: dict[tuple[int, Pole, int], Element] = {}
        for fractions, multiple in zip(fewer, multiples, strict=True):
            for coefficient, power, pole, k in fractions:
                for factor, more in multiple:
                    key = (power + more, pole, k)
                    totals[key] = totals.get(key, field(0)) + coefficient * factor
        return [(coefficient, *key) for key, coefficient in totals.items() if coefficient]

    return field.remember(("fractions", poles), compute)


@cache
def _derivative(formula: sp.Expr, times: int) -> sp.Expr:
    return sp.factor_terms(-_derivative(formula, times - 1).diff(C) / times) if times else formula


def at_power(field: Field, formula: sp.Expr, k: int, scope: dict[sp.Symbol, Element]) -> Element:
    """Return the integral over the k-th power of a factor, from the formula in C for its first."""
    return field(_derivative(formula, k - 1), scope)


def over_polynomial(
    field: Field,
    u: sp.Symbol,
    rest: Sequence[tuple[Element, int]],
    whole: int,
    plain: Callable[[int], Element],
    standard: Callable[[int, Pole, int], Element],
) -> Element:
    """Return the integral of kernel·u^whole·rest.

    `plain(j)` is that of kernel·u^j. `standard(j, pole, k)` is that of kernel·u^j/factor^k, for a j of at
    least 0 and less than the factor's degree.
    """
    if abs(whole) > _MOST_STEPS or not all(-_MOST_STEPS < power < 0 for _, power in rest):
        raise NoClosedFormError
    found = [(*_pole(field, u, factor), -power) for factor, power in rest]

    @cache
    def integral(j: int, pole: Pole, k: int) -> Element:
        degree, c = pole
        if not k:
            return plain(j)
        if j < 0:
            return (integral(j, pole, k - 1) - integral(j + degree, pole, k)) / c
        if j >= degree:
            return integral(j - degree, pole, k - 1) - c * integral(j - degree, pole, k)
        return standard(j, pole, k)

    fractions = _apart(field, tuple((pole, k) for _, pole, k in found))
    total = field.total(coefficient * integral(whole + j, pole, k) for coefficient, j, pole, k in fractions)
    return total / math.prod((lead**k for lead, _, k in found), start=field(1))
