"""Truncated power series in several variables, over any field of coefficients.

A monomial is packed into one integer, four bits to an exponent, so that multiplying two is an addition.
The lowest four bits hold the degree. A variable may be left out of the degree: it is then never truncated.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from math import factorial, prod
from typing import Any

Indices = tuple[int, ...]  # a monomial, as the sorted numbers of its variables: x₀²x₃ is (0, 0, 3)
EXACT = 12  # the order of a polynomial that is known in full


@dataclass(frozen=True)
class Jet:
    """A power series that is known through the degree `order`."""

    terms: dict[int, Any]
    order: int = EXACT

    def __add__(self, other: Jet) -> Jet:
        return total([self, other])

    def __sub__(self, other: Jet) -> Jet:
        return total([self, other * -1])

    def __truediv__(self, number: Any) -> Jet:
        return Jet({key: value / number for key, value in self.terms.items()}, self.order)

    def __mul__(self, other: Any) -> Jet:
        if not isinstance(other, Jet):
            if other == 0:
                return _jet({}, self.order)
            return _jet({key: value * other for key, value in self.terms.items()}, self.order)
        order = min(self.order, other.order)
        right = sorted(other.terms.items(), key=lambda term: term[0] & 15)
        terms: dict[int, Any] = {}
        for left, a in self.terms.items():
            for key, b in right:
                if (left & 15) + (key & 15) > order:
                    break
                key += left
                terms[key] = terms[key] + a * b if key in terms else a * b
        return _jet(terms, order)

    def diff(self, variable: int) -> Jet:
        """Return the derivative in a variable that counts toward the degree."""
        shift = 4 * variable + 4
        powers = ((key, key >> shift & 15) for key in self.terms)
        return Jet({key - (1 << shift) - 1: self.terms[key] * n for key, n in powers if n}, self.order - 1)

    def through(self, order: int) -> Jet:
        """Forget what lies past this degree."""
        return Jet({key: value for key, value in self.terms.items() if key & 15 <= order}, order)

    def part(self, *degrees: int) -> Jet:
        """Return the terms of these degrees, as a polynomial in its own right."""
        return Jet({key: value for key, value in self.terms.items() if key & 15 in degrees})

    def items(self) -> Iterator[tuple[Indices, Any]]:
        """Yield each monomial with its coefficient."""
        return ((_unpack(key >> 4), value) for key, value in self.terms.items())

    def derivative(self, indices: Indices) -> Any:
        """Return a partial derivative at the origin."""
        return self.terms.get(_pack(indices), 0) * multiplicity(indices)


def monomial(indices: Indices, coefficient: Any, counted: bool = True) -> Jet:
    """Return one term. Unless `counted`, its variables add nothing to the degree."""
    return _jet({_pack(indices) - (0 if counted else len(indices)): coefficient}, EXACT)


def monomials(variables: int, degrees: Iterable[int]) -> list[Indices]:
    """List every monomial of these degrees."""
    return [each for degree in degrees for each in combinations_with_replacement(range(variables), degree)]


def taylor(derivatives: Iterable[tuple[Indices, Any]], order: int) -> Jet:
    """Return the series with these partial derivatives at the origin."""
    return _jet({_pack(indices): value / multiplicity(indices) for indices, value in derivatives}, order)


def total(jets: Iterable[Jet]) -> Jet:
    """Add series."""
    terms: dict[int, Any] = {}
    order = EXACT
    for jet in jets:
        order = min(order, jet.order)
        for key, value in jet.terms.items():
            terms[key] = terms[key] + value if key in terms else value
    return _jet(terms, order).through(order)


def dot(left: Iterable[Jet], right: Iterable[Any]) -> Jet:
    """Add products, pair by pair."""
    return total(a * b for a, b in zip(left, right, strict=True))


def substitution(values: Sequence[Jet], order: int) -> Callable[[Jet], Jet]:
    """Return the map f ↦ f(values), through `order`, for series that vanish at the origin."""

    @cache
    def power(indices: Indices) -> Jet:
        last = values[indices[-1]].through(order)
        return last if len(indices) == 1 else power(indices[:-1]) * last

    def substitute(jet: Jet) -> Jet:
        terms = (power(indices) * value for indices, value in jet.through(order).items() if indices)
        return total([jet.part(0), *terms]).through(min(order, jet.order))

    return substitute


def apply(operator: Jet, jet: Jet) -> Any:
    """Return operator(∂) jet at the origin."""
    return sum(value * jet.derivative(indices) for indices, value in operator.items())


def average(jet: Jet, first: int, generating: Jet) -> Jet:
    """Average over the uncounted variables, numbered from `first`, with this moment generating function."""
    shift = 4 * first + 4
    moment = cache(lambda key: generating.derivative(_unpack(key)))
    terms = (Jet({key & (1 << shift) - 1: value * moment(key >> shift)}) for key, value in jet.terms.items())
    return total(terms).through(jet.order)


@cache
def multiplicity(indices: Indices) -> int:
    """Return the product of the exponents' factorials."""
    return prod(factorial(indices.count(index)) for index in set(indices))


def _jet(terms: dict[int, Any], order: int) -> Jet:
    return Jet({key: value for key, value in terms.items() if value != 0}, order)


@cache
def _pack(indices: Indices) -> int:
    return len(indices) + sum(16 << 4 * index for index in indices)


@cache
def _unpack(key: int) -> Indices:
    return tuple(i for i in range((key.bit_length() + 3) // 4) for _ in range(key >> 4 * i & 15))
