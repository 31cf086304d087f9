"""Expressions in a normal form, in which cancellation is exact and needs no search.

Every power is exp(e log b). A logarithm splits over irreducible factors and an exponential over terms,
so (s·u^(1/k)/s)^k is u, with no rule for it. That needs signs, which are read at sample points; each sign
that was taken on trust is recorded, and a result holds wherever those signs do.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import flint
import sympy as sp
from flint import arb, fmpq_mpoly

from infogeo.errors import UnsupportedError
from infogeo.model.algebra import special
from infogeo.model.algebra.polynomials import collect, places
from infogeo.model.algebra.rational import Element, Generator, NoClosedFormError, Ring
from infogeo.model.algebra.tidy import Sign, plain, tidy
from infogeo.model.balls import balls, evaluate
from infogeo.model.calculus import derivative
from infogeo.model.probes import Point

_MAX_MULTIPLE, _MAX_ORDER = 64, 12
SAMPLE_BITS = 256

Scope = Mapping[sp.Symbol, Element]


class Field(Ring):
    """`Field()(expr)` is an element, with exact `+ - * / **`; its `.expr()` is a tidy sympy expression."""

    def __init__(self, samples: Sequence[Point] = ({},), global_sign: Sign = lambda _: 0) -> None:
        super().__init__()
        # The sign over the whole of the domains. It only decides how a factor is written.
        self.global_sign = global_sign
        with flint.ctx.workprec(SAMPLE_BITS):
            self.samples = [balls(sample) for sample in samples]
        self._fixed = (
            {s for s, v in samples[0].items() if all(each.get(s) == v for each in samples)}
            if samples
            else set()
        )
        self.decisions: dict[sp.Expr, int] = {}
        self.memo: dict[Any, Any] = {}

    def remember(self, key: Any, compute: Callable[[], Any]) -> Any:
        if key not in self.memo:
            self.memo[key] = compute()
        return self.memo[key]

    def __call__(self, value: Any, scope: Scope | None = None) -> Element:
        """Return a number or an expression as an element, with the scope's symbols replaced."""
        if not isinstance(value, sp.Basic):
            return super().__call__(value)
        if value.is_Rational:
            return super().__call__(value.p if value.q == 1 else value)
        scope = scope or {}
        if value.is_Symbol:
            return scope[value] if value in scope else self.adjoin(Generator(value))
        bound = tuple((symbol, element) for symbol, element in scope.items() if value.has(symbol))
        return self.remember((value, bound), lambda: self._convert(value, dict(bound)))

    def _convert(self, expr: Any, scope: Scope) -> Element:
        if expr.is_Add:
            return self.total(self(term, scope) for term in expr.args)
        if expr.is_Mul:
            return math.prod((self(factor, scope) for factor in expr.args), start=self(1))
        if expr.is_Pow:
            return self.power(self(expr.base, scope), self(expr.exp, scope))
        if isinstance(expr, sp.Piecewise):
            return next((self(value, scope) for value, when in expr.args if self.holds(when, scope)), self(0))
        if expr is sp.E:
            return self.exp(self(1))
        if expr.is_infinite or expr in (sp.nan, sp.I):
            raise NoClosedFormError
        if expr.is_Float:
            return self(sp.Rational(expr))
        if isinstance(expr, sp.Function):
            arguments = [self(argument, scope) for argument in expr.args]
            if rule := special.RULES.get(expr.func):
                return rule(self, *arguments)
            return self.adjoin(Generator(expr.func(*(argument.expr() for argument in arguments))))
        return self.adjoin(Generator(expr.subs({symbol: value.expr() for symbol, value in scope.items()})))

    def holds(self, condition: Any, scope: Scope) -> bool:
        if isinstance(condition, sp.core.relational.Relational):
            gap = self(condition.lhs, scope) - self(condition.rhs, scope)
            if isinstance(condition, sp.Eq | sp.Ne):
                return bool(gap) == isinstance(condition, sp.Ne)
            return bool(condition.func(self.sign(gap), 0))
        return bool(condition.func(*(self.holds(part, scope) for part in condition.args)))

    def values(self, expr: sp.Expr) -> list[arb]:
        """Return the values at the samples. A symbol that they lack is given a value between 0 and 1."""
        symbols = expr.free_symbols
        for symbol in sorted(
            (s for s in symbols if any(s not in each for each in self.samples)), key=sp.default_sort_key
        ):
            for sample in self.samples:
                sample.setdefault(symbol, arb(37) / (len(sample) + 211))
        with flint.ctx.workprec(SAMPLE_BITS):
            try:
                if symbols <= self._fixed and self.samples:
                    return evaluate([expr], self.samples[0]) * len(self.samples)
                return [evaluate([expr], sample)[0] for sample in self.samples]
            except UnsupportedError:
                return [arb.nan()]

    def guess_sign(self, value: Element | sp.Expr) -> int:
        """Return the one sign that the samples show, or 0."""
        values = self.remember(
            ("values", value), lambda: self.values(plain(value) if isinstance(value, Element) else value)
        )
        return int(all(value > 0 for value in values)) - int(all(value < 0 for value in values))

    def sign(self, element: Element) -> int:
        """Return the sign, and record what was trusted for it."""
        if not element:
            return 0
        coefficient, factors = element.factors()
        result = 1 if coefficient > 0 else -1
        for factor, power in factors:
            if power % 2 and not (self.lone(factor) or Generator(sp.nan)).logarithm:
                if not (side := self.guess_sign(factor)):
                    raise NoClosedFormError
                self.decisions[plain(factor)] = side
                result *= side
        return result

    def lone(self, element: Element) -> Generator | None:
        """Return the generator that the element is, if it is one."""
        found = element.places
        return (
            self.generators[min(found)] if len(found) == 1 and element == self.generator(min(found)) else None
        )

    def log(self, element: Element) -> Element:
        """Return the logarithm of the absolute value."""
        if not element:
            raise NoClosedFormError
        coefficient, factors = element.factors()
        primes = sp.factorrat(sp.Rational(abs(coefficient)), limit=2**15)
        factors += [(self(int(prime)), power) for prime, power in primes.items() if prime != 1]
        return self.total(self._log_of_factor(factor) * power for factor, power in factors)

    def _log_of_factor(self, factor: Element) -> Element:
        if (lone := self.lone(factor)) and lone.logarithm is not None:
            return lone.logarithm
        positive = factor * self.sign(factor)
        return self.adjoin(Generator(sp.log(plain(positive), evaluate=False), argument=positive))

    def terms(self, element: Element) -> list[tuple[Fraction, Element]]:
        """Return the element as a sum of rational multiples of units: monomials, some over a denominator."""
        found = []
        others = element.places - set(places(element.den))
        for key, part in collect(element.num, others).items():
            reduced = self.polynomial(part) / self.polynomial(element.den)
            quotient, remainder = divmod(reduced.num, reduced.den)
            for polynomial, below in ((quotient, self(1)), (remainder, self.polynomial(reduced.den))):
                for powers, c in polynomial.terms():
                    unit = self.polynomial(polynomial.context().term(1, powers)) * self.monomial(key) / below
                    found.append((Fraction(int(c.p), int(c.q)), unit))
        return found

    def constant_term(self, element: Element) -> Fraction:
        return next((multiple for multiple, unit in self.terms(element) if unit == 1), Fraction(0))

    def monomial(self, key: Sequence[tuple[int, int]]) -> Element:
        return math.prod((self.generator(place) ** power for place, power in key), start=self(1))

    def exp(self, element: Element) -> Element:
        return math.prod((self._exp_of_term(*term) for term in self.terms(element)), start=self(1))

    def _exp_of_term(self, multiple: Fraction, unit: Element) -> Element:
        """Return exp(multiple·unit) as a power or a root of an earlier exponential, if one serves."""
        lone = self.lone(unit)
        known = self.remember(
            ("exp", unit), lambda: [(Fraction(1), lone.argument)] if lone and lone.argument else []
        )
        for earlier, base in reversed(known):
            ratio = multiple / earlier
            if abs(ratio) <= _MAX_MULTIPLE and (order := ratio.denominator) <= _MAX_ORDER:
                if order > 1:
                    known.append(
                        (earlier / order, base := self._exponential(unit * (earlier / order), (order, base)))
                    )
                return base**ratio.numerator
        first = abs(multiple / (multiple.numerator if abs(multiple.numerator) <= _MAX_ORDER else 1))
        known.append((first, self._exponential(unit * first)))
        return known[-1][1] ** int(multiple / first)

    def _exponential(self, logarithm: Element, root: tuple[int, Element] | None = None) -> Element:
        for place in sorted(logarithm.places, reverse=True):
            base, exponent = self.generators[place].argument, logarithm / self.generator(place)
            if base is not None and place not in exponent.places:
                return self.adjoin(Generator(plain(base) ** plain(exponent), logarithm, root=root))
        return self.adjoin(Generator(sp.exp(plain(logarithm)), logarithm, root=root))

    def power(self, base: Element, exponent: Any) -> Element:
        exponent = self(exponent)
        whole = exponent.rational
        if whole is not None and whole.denominator == 1:
            if abs(whole) <= _MAX_MULTIPLE:
                return base ** int(whole)
            return self.exp(exponent * self.log(base)) * self.sign(base) ** int(whole % 2) if base else base
        return self.exp(exponent * self.log(base)) if base else base

    def diff(self, element: Element, symbol: sp.Symbol) -> Element:
        def slope(polynomial: fmpq_mpoly) -> Element:
            moving = [place for place in places(polynomial) if symbol in self.symbols[place]]
            return self.total(
                self.polynomial(polynomial.derivative(p)) * self._slope(p, symbol) for p in moving
            )

        return (slope(element.num) - element * slope(element.den)) / self.polynomial(element.den)

    def _slope(self, place: int, symbol: sp.Symbol) -> Element:
        def compute() -> Element:
            generator = self.generators[place]
            if generator.logarithm is not None:
                return self.generator(place) * self.diff(generator.logarithm, symbol)
            return self(derivative(generator.expr, symbol))

        return self.remember(("slope", place, symbol), compute)

    def split(self, element: Element, symbols: set[sp.Symbol]) -> tuple[dict[Any, Element], Element]:
        """Return element = Σ coefficient·monomial(key)/denominator, with only the last two in the symbols."""
        moving, scale, below = self._apart(element, symbols)
        return {
            key: self.polynomial(part) * scale for key, part in collect(element.num, moving).items()
        }, below

    def leading(
        self, element: Element, symbols: set[sp.Symbol]
    ) -> tuple[tuple[tuple[int, int], ...], Element]:
        """Return the highest key of `split` with its coefficient. Later generators count as higher."""
        moving, scale, _ = self._apart(element, symbols)
        part, key = element.num, []
        for place in sorted(moving, reverse=True):
            if (power := int(part.degrees()[place])) > 0:
                part //= self.context.gen(place) ** power
                key.append((place, power))
        return tuple(reversed(key)), self.polynomial(part) * scale

    def _apart(self, element: Element, symbols: set[sp.Symbol]) -> tuple[set[int], Element, Element]:
        """Return the generators in the symbols, then a, which is free of them, and b: 1/denominator = a/b."""
        self.spend(50 * element.size)
        moving = {place for place in element.places if self.symbols[place] & symbols}
        fixed = reduce(fmpq_mpoly.gcd, collect(element.den, moving).values())
        return moving, self.polynomial(fixed) ** -1, self.polynomial(element.den / fixed)

    def substitute(self, element: Element, scope: Scope) -> Element:
        return self(plain(element), scope)

    def express(self, element: Element) -> sp.Expr:
        return self.remember(("expr", element), lambda: tidy(element, self.global_sign))
