"""Exact rational functions of a growing list of generators, on FLINT's polynomials.

A generator stands for anything that is not rational in the others: a symbol, π, ψ'(a), u^ξ. One that is a
root of an earlier element carries that relation, and its powers are reduced by it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

# Work is counted in products of terms, so that a result never depends on the machine. This is a few seconds.
BUDGET = 20_000_000
_OVERHEAD = 60


class NoClosedFormError(Exception):
    """The exact route ends here. It never reaches a user: an integral is left in its place."""


@dataclass(frozen=True)
class Generator:
    """An exponential has a `logarithm`, a logarithm an `argument`, and a q-th root of b has `root` (q, b)."""

    expr: sp.Expr
    logarithm: "Element | None" = None
    argument: "Element | None" = None
    root: "tuple[int, Element] | None" = None


class Ring:
    def __init__(self) -> None:
        self.generators: list[Generator] = []
        self.symbols: list[frozenset[sp.Symbol]] = []
        self.roots: dict[int, tuple[int, Element]] = {}
        self.context = fmpq_mpoly_ctx.get(("g", 8), "lex")
        self.budget = BUDGET
        self._places: dict[sp.Expr, int] = {}

    def __call__(self, value: Any) -> "Element":
        if isinstance(value, Element):
            return value
        number = value if isinstance(value, fmpq) else fmpq(int(value.numerator), int(value.denominator))
        return self.polynomial(self.context.constant(number))

    def express(self, element: "Element") -> sp.Expr:
        raise NotImplementedError

    def polynomial(self, polynomial: fmpq_mpoly) -> "Element":
        return Element(self, polynomial, polynomial.context().constant(1))

    def adjoin(self, generator: Generator) -> "Element":
        if generator.expr not in self._places:
            place = self._places[generator.expr] = len(self.generators)
            self.generators.append(generator)
            self.symbols.append(frozenset(generator.expr.free_symbols))
            if generator.root:
                self.roots[place] = generator.root
            if place == self.context.nvars():
                self.context = fmpq_mpoly_ctx.get(("g", place + 8), "lex")
        return self.generator(self._places[generator.expr])

    def generator(self, place: int) -> "Element":
        return self.polynomial(self.context.gen(place))

    def widened(self, polynomial: fmpq_mpoly) -> fmpq_mpoly:
        same = polynomial.context() is self.context
        return polynomial if same else polynomial.project_to_context(self.context)

    def times(self, a: fmpq_mpoly, b: fmpq_mpoly) -> fmpq_mpoly:
        self.spend(len(a) * len(b) + _OVERHEAD)
        return a * b

    def spend(self, work: int) -> None:
        self.budget -= work
        if self.budget < 0:
            raise NoClosedFormError

    def lowered(self, polynomial: fmpq_mpoly, power: fmpq_mpoly, value: "Element") -> "Element":
        """Return the polynomial with every multiple of a generator's power replaced by the value."""
        quotient, remainder = divmod(polynomial, power)
        rest = self.polynomial(remainder)._reduced()
        return rest + self.lowered(quotient, power, value) * value if quotient else rest

    def total(self, elements: Iterable["Element"]) -> "Element":
        """Add up, those with the same denominator first, which needs no common divisor."""
        groups: dict[str, list[Element]] = defaultdict(list)
        for element in list(elements):
            groups[str(element.den)].append(element)
            self.spend(10 * element.size)
        result = self(0)
        for group in groups.values():
            numerator = sum((element.num for element in group[1:]), group[0].num)
            result += self.polynomial(numerator) / self.polynomial(group[0].den)
        return result


def places(polynomial: fmpq_mpoly) -> list[int]:
    """Return the generators that occur."""
    return [place for place, degree in enumerate(polynomial.degrees()) if degree > 0]


def collect(polynomial: fmpq_mpoly, chosen: Iterable[int]) -> dict[tuple[tuple[int, int], ...], fmpq_mpoly]:
    """Return the coefficient of each monomial in the chosen generators, by (generator, power) pairs."""
    chosen = sorted(set(chosen) & set(places(polynomial)))
    if not chosen:
        return {(): polynomial} if polynomial else {}
    groups: dict[tuple[tuple[int, int], ...], dict] = defaultdict(dict)
    for powers, coefficient in polynomial.terms():
        rest = list(powers)
        for place in chosen:
            rest[place] = 0
        key = tuple((place, int(powers[place])) for place in chosen if powers[place])
        groups[key][tuple(rest)] = coefficient
    return {key: polynomial.context().from_dict(terms) for key, terms in groups.items()}


def _operator(method: Callable[["Element", "Element"], "Element"]) -> Callable[["Element", Any], Any]:
    def coerced(self: "Element", other: Any) -> Any:
        return NotImplemented if isinstance(other, np.ndarray) else method(self, self.ring(other))

    return coerced


class Element:
    """A quotient of polynomials in lowest terms, whose denominator is monic."""

    __slots__ = ("_den", "_num", "ring")

    def __init__(self, ring: Ring, num: fmpq_mpoly, den: fmpq_mpoly) -> None:
        lead = den.leading_coefficient()
        self.ring, self._num, self._den = (ring, num, den) if lead == 1 else (ring, num / lead, den / lead)

    @property
    def num(self) -> fmpq_mpoly:
        self._num = self.ring.widened(self._num)
        return self._num

    @property
    def den(self) -> fmpq_mpoly:
        self._den = self.ring.widened(self._den)
        return self._den

    @property
    def size(self) -> int:
        return len(self._num) + len(self._den)

    @property
    def places(self) -> set[int]:
        return {*places(self._num), *places(self._den)}

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set().union(*(self.ring.symbols[place] for place in self.places))

    @property
    def rational(self) -> Fraction | None:
        if not (self._num.is_constant() and self._den.is_one()):
            return None
        value = self._num.leading_coefficient() if self._num else fmpq(0)
        return Fraction(int(value.p), int(value.q))

    def expr(self) -> sp.Expr:
        return self.ring.express(self)

    def factors(self) -> tuple[Fraction, list[tuple["Element", int]]]:
        """Return the rational coefficient, and the irreducible factors with their powers."""
        (top, above), (bottom, below) = self.num.factor(), self.den.factor()
        found = [(f, int(n)) for f, n in above] + [(f, -int(n)) for f, n in below]
        ratio = top / bottom
        return Fraction(int(ratio.p), int(ratio.q)), [(self.ring.polynomial(f), n) for f, n in found]

    def _add(self, other: "Element") -> "Element":
        if not other or not self:
            return self or other
        common = self.den.gcd(other.den)
        mine, theirs = self.den / common, other.den / common
        num = self.ring.times(self.num, theirs) + self.ring.times(other.num, mine)
        if not num:
            return self.ring(0)
        shared = num.gcd(common)
        return Element(self.ring, num / shared, self.ring.times(mine, other.den / shared))._reduced()

    def _multiply(self, other: "Element") -> "Element":
        if not other or not self:
            return self.ring(0)
        first, second = self.num.gcd(other.den), other.num.gcd(self.den)
        num, den = (
            self.ring.times(self.num / first, other.num / second),
            self.ring.times(self.den / second, other.den / first),
        )
        return Element(self.ring, num, den)._reduced()

    def _reduced(self) -> "Element":
        """Bring each root's powers below its order, and clear it from a denominator that it divides."""
        ring = self.ring
        if not ring.roots:
            return self
        num, den = self.num, self.den
        above, below = num.degrees(), den.degrees()
        for place, (order, base) in reversed(ring.roots.items()):
            spare = -int(den.term_content().degrees()[place]) % order if below[place] > 0 else 0
            if spare or max(above[place], below[place]) >= order:
                root = ring.context.gen(place)
                top, bottom = (ring.lowered(side * root**spare, root**order, base) for side in (num, den))
                return top / bottom
        return self

    def __pow__(self, exponent: int) -> "Element":
        if exponent < 0:
            if not self:
                raise ZeroDivisionError("division by an element that is identically zero")
            return Element(self.ring, self.den, self.num)._reduced() ** -exponent
        if exponent < 2:
            return self if exponent else self.ring(1)
        half = self ** (exponent // 2)
        return half * half * self ** (exponent % 2)

    __add__ = __radd__ = _operator(_add)
    __mul__ = __rmul__ = _operator(_multiply)
    __sub__ = _operator(lambda self, other: self + -other)
    __rsub__ = _operator(lambda self, other: other + -self)
    __truediv__ = _operator(lambda self, other: self * other**-1)
    __rtruediv__ = _operator(lambda self, other: other * self**-1)

    def __neg__(self) -> "Element":
        return Element(self.ring, -self._num, self._den)

    def __bool__(self) -> bool:
        return not self._num.is_zero()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Element | int | Fraction):
            return NotImplemented
        theirs = self.ring(other)
        return bool(self.num == theirs.num and self.den == theirs.den)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"({self._num})/({self._den})"
