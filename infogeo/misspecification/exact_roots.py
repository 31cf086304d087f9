"""Exact roots of the expected score, by eliminating one unknown at a time.

Numerical solutions say which factor of an equation vanishes and which of its roots is meant. Only steps
that always end are taken: a factor of degree one or two, an unknown that occurs once, or a proved guess.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product

import sympy as sp

from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element, NoClosedFormError
from infogeo.model.probes import Point

_NEAR = 1e-7
_LARGEST_DENOMINATOR = 1000


def solve(equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol], solutions: Sequence[Point]) -> Point:
    """Return as many unknowns as can be found, in terms of the rest. A solution gives every symbol."""
    field = Field(solutions)
    found: dict[sp.Symbol, Element] = {}
    with suppress(NoClosedFormError, ZeroDivisionError):
        left = [field(equation) for equation in equations]
        while step := next(
            _steps(field, left, [s for s in unknowns if s not in found], solutions[0], unknowns), None
        ):
            scope = dict([step])
            left = [rest for equation in left if (rest := field.substitute(equation, scope))]
            found = {symbol: field.substitute(value, scope) for symbol, value in found.items()} | scope
    return {symbol: _denested(field, value) for symbol, value in found.items()}


def _denested(field: Field, value: Element) -> sp.Expr:
    """Elimination can leave roots of roots, which the square is free of."""
    forms = [value.expr()]
    with suppress(NoClosedFormError):
        if forms[0].is_number and value:
            forms.append(field.sign(value) * sp.sqrt(sp.expand(forms[0] ** 2)))
    return min(forms, key=sp.count_ops)


def _steps(
    field: Field,
    equations: list[Element],
    left: list[sp.Symbol],
    solution: Point,
    unknowns: Sequence[sp.Symbol],
) -> Iterator[tuple[sp.Symbol, Element]]:
    factors = [factor for each in equations if each for factor, power in each.factors()[1] if power > 0]
    factors.sort(key=lambda factor: (len(factor.free_symbols & set(left)), factor.size))
    # An unknown that is held inside a special function is best left to the last.
    special = [
        f for each in factors for f in each.expr().atoms(sp.Function) if not isinstance(f, sp.log | sp.exp)
    ]
    left = sorted(left, key=lambda symbol: any(function.has(symbol) for function in special))
    known = [symbol for symbol in solution if symbol not in unknowns]
    for roots, factor, symbol in product((_linear, _other, _guessed), factors, left):
        if symbol in factor.free_symbols:
            guesses = [solution[symbol].limit_denominator(_LARGEST_DENOMINATOR), *known]
            for root in roots(factor.expr(), symbol, guesses):
                with suppress(NoClosedFormError, ZeroDivisionError):
                    pairs = zip(field.values(root), field.values(symbol), strict=True)
                    if all(
                        abs(a - b) < _NEAR * abs(b) + _NEAR**2 * 100 for a, b in pairs
                    ) and not field.substitute(factor, {symbol: field(root)}):
                        yield symbol, field(root)


def _polynomial(expression: sp.Expr, symbol: sp.Symbol, degree: int) -> list[sp.Expr]:
    found = expression.as_poly(symbol)
    return found.all_coeffs() if found is not None and found.degree() == degree else []


def _linear(expression: sp.Expr, symbol: sp.Symbol, _: list[sp.Expr]) -> list[sp.Expr]:
    return [-found[1] / found[0]] if (found := _polynomial(expression, symbol, 1)) else []


def _other(expression: sp.Expr, symbol: sp.Symbol, _: list[sp.Expr]) -> list[sp.Expr]:
    if found := _polynomial(expression, symbol, 2):
        a, b, c = found
        return [(sign * sp.sqrt(sp.factor(b * b - 4 * a * c)) - b) / (2 * a) for sign in (1, -1)]
    # An equation that is linear in one power, exponential or logarithm of the unknown.
    for part in sp.ordered(expression.atoms(sp.Pow, sp.exp, sp.log)):
        stand_in = sp.Dummy()
        rest = expression.xreplace({part: stand_in})
        if not rest.has(symbol) and (value := _linear(rest, stand_in, [])):
            if part.is_Pow and part.base == symbol and not part.exp.has(symbol):
                return [value[0] ** (1 / part.exp)]
            if not part.is_Pow:
                return _linear(part.args[0] - part.inverse()(value[0]), symbol, [])
    return []


def _guessed(_: sp.Expr, __: sp.Symbol, guesses: list[sp.Expr]) -> list[sp.Expr]:
    return guesses
