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

from infogeo.model.algebra.polynomials import (
    SHORT,
    Factored,
    cancelled,
    one,
    places,
    product,
    short_factors,
    summary,
)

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
        self.context = fmpq_mpoly_ctx.get(("g", 16), "lex")
        self.budget = BUDGET
        self.expanded: dict[Element, sp.Expr] = {}  # the elements that have been written out
        self._places: dict[sp.Expr, int] = {}
        self._factored: dict[Element, Factored] = {}
        self._elements: dict[int, Element] = {}  # by place
        self._integers: dict[int, Element] = {}
        self.zero = self(0)

    def __call__(self, value: Any) -> "Element":
        if isinstance(value, Element):
            return value
        if isinstance(value, int):
            if value not in self._integers:
                self._integers[value] = self.polynomial(self.context.constant(value), 0)
            return self._integers[value]
        number = value if isinstance(value, fmpq) else fmpq(int(value.numerator), int(value.denominator))
        return self.polynomial(self.context.constant(number), 0)

    def express(self, element: "Element") -> sp.Expr:
        raise NotImplementedError

    def polynomial(self, polynomial: fmpq_mpoly, roots: int | None = None) -> "Element":
        return Element(self, polynomial, one(polynomial.context()), roots)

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
        if place not in self._elements:
            self._elements[place] = self.polynomial(self.context.gen(place), (place in self.roots) << place)
        return self._elements[place]

    def times(self, a: fmpq_mpoly, b: fmpq_mpoly) -> fmpq_mpoly:
        self.spend(len(a) * len(b) + _OVERHEAD)
        return product(a, b)

    def factor(self, polynomial: fmpq_mpoly) -> Factored:
        """Each polynomial is factored once: the entries of an inverse, for one, share a denominator."""
        if polynomial and polynomial.is_constant():
            return polynomial.leading_coefficient(), []
        if len(polynomial) <= SHORT:
            return short_factors(polynomial)
        if (key := self.polynomial(polynomial)) not in self._factored:
            self._factored[key] = polynomial.factor()
        return self._factored[key]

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
            groups["1" if element._den.is_one() else str(element._den)].append(element)
            self.spend(10 * element.size)
        result = self.zero
        for group in groups.values():
            numerator = sum((element.num for element in group[1:]), group[0].num)
            result += (
                group[0] if len(group) == 1 else self.polynomial(numerator) / self.polynomial(group[0].den)
            )
        return result


def _operator(
    method: Callable[["Element", "Element"], "Element"],
    by_integer: Callable[["Element", int], "Element"] | None = None,
) -> Callable[["Element", Any], Any]:
    def coerced(self: "Element", other: Any) -> Any:
        if isinstance(other, Element):
            return method(self, other)
        if by_integer and isinstance(other, int):
            return by_integer(self, other)
        return NotImplemented if isinstance(other, np.ndarray) else method(self, self.ring(other))

    return coerced


class Element:
    """A quotient of polynomials in lowest terms, whose denominator is monic."""

    __slots__ = ("_den", "_hash", "_num", "_places", "_roots", "ring")

    def __init__(self, ring: Ring, num: fmpq_mpoly, den: fmpq_mpoly, roots: int | None = None) -> None:
        """`roots` has a bit for each root that may occur. It is given only for a reduced element."""
        if not den.is_one() and (lead := den.leading_coefficient()) != 1:
            num, den = num / lead, den / lead
        self.ring, self._num, self._den, self._roots = ring, num, den, roots
        self._hash: int | None = None
        self._places: frozenset[int] | None = None

    @property
    def num(self) -> fmpq_mpoly:
        return self._num if self._num.context() is self.ring.context else self._sides()[0]

    @property
    def den(self) -> fmpq_mpoly:
        return self._den if self._den.context() is self.ring.context else self._sides()[1]

    def _sides(self) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        if self._num.context() is not (context := self.ring.context):
            self._num, self._den = (
                self._num.project_to_context(context),
                self._den.project_to_context(context),
            )
        return self._num, self._den

    @property
    def size(self) -> int:
        return len(self._num) + len(self._den)

    @property
    def places(self) -> frozenset[int]:
        if self._places is None:
            self._places = frozenset(places(self._num) + ([] if self._den.is_one() else places(self._den)))
        return self._places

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
        (top, above), (bottom, below) = self.ring.factor(self.num), self.ring.factor(self.den)
        found = [(f, int(n)) for f, n in above] + [(f, -int(n)) for f, n in below]
        ratio = top / bottom
        return Fraction(int(ratio.p), int(ratio.q)), [(self.ring.polynomial(f), n) for f, n in found]

    def _add(self, other: "Element") -> "Element":
        if self._num.is_zero() or other._num.is_zero():
            return self or other
        (a, b), (c, d), times = self._sides(), other._sides(), self.ring.times
        common = b if b.is_one() else d if d.is_one() else b.gcd(d)
        mine, theirs = (b, d) if common.is_one() else (b / common, d / common)
        num = times(a, theirs) + times(c, mine)
        if not num:
            return self.ring.zero
        if not common.is_one() and not (shared := num.gcd(common)).is_one():
            num, d = num / shared, d / shared
        return self._joined(other, num, times(mine, d))

    def _multiply(self, other: "Element") -> "Element":
        if self._num.is_zero() or other._num.is_zero():
            return self.ring.zero
        (a, b), (c, d) = self._sides(), other._sides()
        if not d.is_one():
            a, d = cancelled(a, d)
        if not b.is_one():
            c, b = cancelled(c, b)
        self.ring.spend(len(a) * len(c) + len(b) * len(d) + 2 * _OVERHEAD)
        return self._joined(other, product(a, c), product(b, d))

    def _scaled(self, num: fmpq_mpoly) -> "Element":
        self.ring.spend(len(num) + len(self._den) + 2 * _OVERHEAD)
        return Element(self.ring, num, self._den, self._roots)._reduced()

    def _joined(self, other: "Element", num: fmpq_mpoly, den: fmpq_mpoly) -> "Element":
        """Return a sum or a product with the other. If the two are reduced and share no root, so is that."""
        mine, theirs = self._roots, other._roots
        if mine is None or theirs is None or mine & theirs:
            return Element(self.ring, num, den)._reduced()
        return Element(self.ring, num, den, mine | theirs)

    def _reduced(self) -> "Element":
        """Bring each root's powers below its order, and clear it from a denominator that it divides."""
        if self._roots is not None:
            return self
        ring, roots = self.ring, 0
        if ring.roots and self:
            num, den = self._sides()
            above, below = num.degrees(), None if den.is_one() else den.degrees()
            for place, (order, base) in reversed(ring.roots.items()):
                under = below[place] if below else 0
                if not (under or above[place]):
                    continue
                spare = -int(den.term_content().degrees()[place]) % order if under else 0
                if spare or max(above[place], under) >= order:
                    root = ring.context.gen(place)
                    top, bottom = (ring.lowered(side * root**spare, root**order, base) for side in (num, den))
                    return top / bottom
                roots |= 1 << place
        self._roots = roots
        return self

    def __pow__(self, exponent: int) -> "Element":
        if exponent < 0:
            if not self:
                raise ZeroDivisionError("division by an element that is identically zero")
            return (
                Element(self.ring, self._den, self._num, 0 if self._roots == 0 else None)._reduced()
                ** -exponent
            )
        if exponent < 2:
            return self if exponent else self.ring(1)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    __add__ = __radd__ = _operator(_add, lambda self, n: self._add(self.ring(n)) if n else self)
    __mul__ = __rmul__ = _operator(
        _multiply, lambda self, n: self._scaled(self._num * n) if n else self.ring.zero
    )
    __sub__ = _operator(lambda self, other: self + -other)
    __rsub__ = _operator(lambda self, other: other + -self)
    __truediv__ = _operator(lambda self, other: self * other**-1, lambda self, n: self._scaled(self._num / n))
    __rtruediv__ = _operator(lambda self, other: other * self**-1)

    def __neg__(self) -> "Element":
        return Element(self.ring, -self._num, self._den, self._roots)

    def __bool__(self) -> bool:
        return not self._num.is_zero()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return bool(self._num == other and self._den.is_one()) if other else self._num.is_zero()
        if not isinstance(other, Element | Fraction):
            return NotImplemented
        return self._sides() == self.ring(other)._sides()

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((summary(self._num), self._den.is_one() or summary(self._den)))
        return self._hash

    def __repr__(self) -> str:
        return f"({self._num})/({self._den})"
