"""What a master integral is: the integral of one monomial in its own few atoms, over its own range."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import sympy as sp

from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import Element
from infogeo.model.substitutions import Chain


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
    be positive for a sum of terms to converge. Monomials with a `rest` go to `integral` if it takes
    them, and otherwise to `over_polynomial`, if there is one."""

    name: str
    standardise: Callable[[sp.Expr, sp.Expr], list[Chain]]
    atoms: Callable[[Span], list[sp.Expr]]
    integral: Callable[[Span, Monomial], Element]
    needs: Callable[[Span, Terms], list[Element]]
    takes_rest: bool = False
    over_polynomial: Callable[[Span, Monomial], Element] | None = None


def times_power(term: Monomial, j: int) -> Monomial:
    """Return the term times u^j and without its rest, for a master whose first atom is log u."""
    return Monomial((term.rates[0] + j, *term.rates[1:]), term.powers, ())
