"""Domains: an interval of reals, `(lo, hi)`, or a run of integers, `lo..hi`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp

from infogeo.arguments.scalars import suggestion
from infogeo.errors import ModelError, ParseError
from infogeo.model.arithmetic import substitute
from infogeo.model.grammar import Parser


@dataclass(frozen=True)
class Domain:
    """The values of one symbol. Integers include their finite ends; reals include those marked `closed`."""

    low: sp.Expr
    high: sp.Expr
    integer: bool = False
    closed: tuple[bool, bool] = (False, False)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.low.free_symbols | self.high.free_symbols

    def symbol(self, name: str) -> sp.Symbol:
        """Return a symbol that knows its sign. It is never marked whole: sympy would undo its loggamma."""
        inclusive = self.integer or self.closed[0]
        if self.low.is_positive or (self.low.is_nonnegative and not inclusive):
            return sp.Symbol(name, positive=True)
        if self.low.is_nonnegative:
            return sp.Symbol(name, nonnegative=True)
        return sp.Symbol(name, real=True)

    def holds(self, value: sp.Expr) -> sp.Basic:
        """Return the condition that the value lies between the ends."""
        above = sp.Ge if self.integer or self.closed[0] else sp.Gt
        below = sp.Le if self.integer or self.closed[1] else sp.Lt
        return sp.And(above(value, self.low), below(value, self.high))

    def at(self, values: Mapping[sp.Symbol, sp.Expr]) -> "Domain":
        return Domain(substitute(self.low, values), substitute(self.high, values), self.integer, self.closed)

    def __str__(self) -> str:
        if self.integer:
            return f"{self.low}..{self.high}"
        words = {domain: word for word, domain in _WORDS.items()}
        return words.get(self) or f"{'(['[self.closed[0]]}{self.low}, {self.high}{')]'[self.closed[1]]}"


_WORDS = {
    "real": Domain(-sp.oo, sp.oo),
    "positive": Domain(sp.S.Zero, sp.oo),
    "nonnegative": Domain(sp.S.Zero, sp.oo, closed=(True, False)),
    "negative": Domain(-sp.oo, sp.S.Zero),
    "integer": Domain(-sp.oo, sp.oo, integer=True),
}


def weakened(condition: sp.Basic) -> sp.Basic:
    """Return the condition with equality allowed in each inequality, so that it holds on the edge too."""
    return condition.xreplace(
        {each: sp.Ge(each.gts, each.lts, evaluate=False) for each in condition.atoms(sp.Gt, sp.Lt)}
    )


def parse_domain(text: Any, symbols: Mapping[str, sp.Symbol], name: str) -> Domain:
    """Return the domain of `name`. Its bounds may use the given symbols."""
    what = f"the domain of {name}"
    if isinstance(text, Domain):
        domain = text.at({symbol: symbols.get(symbol.name, symbol) for symbol in text.free_symbols})
    elif isinstance(text, tuple | list) and len(text) == 2:
        domain = _read(f"({text[0]}, {text[1]})", symbols, what)
    else:
        domain = _read(str(text), symbols, what)
    if (domain.high - domain.low).is_extended_negative or (domain.high == domain.low and not domain.integer):
        raise ModelError(f"{what}, {domain}, is empty: its lower end must come first.")
    if domain.low is sp.oo or domain.high is -sp.oo:
        raise ModelError(f"{what}, {domain}, is empty.")
    if domain.integer and any(
        end.is_number and end.is_finite and not end.is_integer for end in (domain.low, domain.high)
    ):
        raise ModelError(
            f"{what}, {domain}, is a run of integers, so its ends must be whole. Reals are written (lo, hi)."
        )
    return domain


def _read(text: str, symbols: Mapping[str, sp.Symbol], what: str) -> Domain:
    if text.strip().lower() in _WORDS:
        return _WORDS[text.strip().lower()]
    parser = Parser(text, symbols, what)
    if ".." in text:
        low = parser.typed(parser.sum)
        parser.expect("..")
        domain = Domain(low, parser.typed(parser.sum), integer=True)
    elif opening := parser.take("(", "["):
        low = parser.typed(parser.sum)
        parser.expect(",")
        high = parser.typed(parser.sum)
        closing = parser.expect(")", "]")
        closed = (opening.text == "[" and low is not -sp.oo, closing.text == "]" and high is not sp.oo)
        domain = Domain(low, high, closed=closed)
    else:
        raise ParseError(
            f"{what}, {text[:80]!r}, is not a domain.{suggestion(text.strip(), _WORDS)} "
            "Write real, positive, (lo, hi), or lo..hi for integers."
        )
    parser.expect("")
    return domain
