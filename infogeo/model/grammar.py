"""The grammar of formulas. Text becomes a sympy expression here, and is never run as Python.

    condition  = conjunction {("or" | "|") conjunction}
    conjunction = comparison {("and" | "&") comparison}
    comparison = sum {("<" | "<=" | ">" | ">=" | "==" | "!=") sum}
    sum        = product {("+" | "-") product}
    product    = signed {("*" | "/") signed}
    signed     = ("+" | "-") signed | primary ["!"] [("^" | "**") signed]
    primary    = number | name | name "(" arguments ")" | "(" condition ")"

A name before a bracket is a function, and anywhere else a declared symbol, so `gamma(gamma)` has one meaning.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

import sympy as sp

from infogeo.arguments.scalars import suggestion
from infogeo.errors import InfogeoError, LimitError, ParseError
from infogeo.model import arithmetic
from infogeo.model.functions import BY_NAME

MAX_LENGTH = 10_000
MAX_DEPTH = 30

NAME = r"[^\W\d]\w*"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>{NAME}|∞)"
    r"|(?P<sign>\*\*|\.\.|[<>=!]=|[-+*/^()\[\],<>!&|−×·≤≥])|(?P<stray>\S)"
)
_SPELLINGS = {"**": "^", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "and": "&", "or": "|"}
_CONSTANTS = {"pi": sp.pi, "π": sp.pi, "E": sp.E, "e": sp.E, "True": sp.true, "EulerGamma": sp.EulerGamma}
_CONSTANTS |= dict.fromkeys(["oo", "inf", "∞"], sp.oo)
_RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "==": sp.Eq, "!=": sp.Ne}
_NAMED_RELATIONS = {"Eq": sp.Eq, "Ne": sp.Ne}


@dataclass(frozen=True)
class Token:
    kind: str
    text: str
    place: int


class Parser:
    """Reads one text from left to right. `what` says, in errors, which text it is."""

    def __init__(self, text: str, symbols: Mapping[str, sp.Symbol], what: str) -> None:
        if len(text) > MAX_LENGTH:
            raise LimitError(f"{what} has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
        self.text, self.what, self.position, self.depth = text, what, 0, 0
        self.symbols = {unicodedata.normalize("NFKC", name): symbol for name, symbol in symbols.items()}
        self.tokens = [
            Token(str(match.lastgroup), _SPELLINGS.get(match[0], match[0]), match.start())
            for match in _TOKEN.finditer(text)
        ]
        self.tokens.append(Token("end", "", len(text.rstrip())))

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    def fail(self, cause: str, token: Token | None = None, kind: type[InfogeoError] = ParseError) -> NoReturn:
        place = (token or self.token).place
        start = max(0, place - 60)
        excerpt = "".join(c if c.isprintable() else " " for c in self.text[start : place + 30])
        raise kind(
            f"in {self.what}, at character {place + 1}: {cause}\n  {excerpt}\n  {' ' * (place - start)}^"
        )

    def take(self, *texts: str) -> Token | None:
        if self.token.text not in texts:
            return None
        self.position += 1
        return self.tokens[self.position - 1]

    def expect(self, *texts: str) -> Token:
        if token := self.take(*texts):
            return token
        if self.token.kind in ("name", "number") or self.token.text == "(":
            self.fail("an operator is missing. Write a product with *.")
        wanted = " or ".join(repr(text) if text else "the end" for text in texts)
        self.fail(f"expected {wanted}, but found {repr(self.token.text) if self.token.text else 'the end'}.")

    def build(self, token: Token, make: Callable[..., Any], *arguments: Any) -> Any:
        """Call sympy, and turn its complaints into errors at the token."""
        try:
            value = make(*arguments)
        except InfogeoError as error:
            self.fail(f"{error}.", token, type(error))
        except (TypeError, ValueError, ArithmeticError):
            self.fail("this has no real value.", token)
        if value.has(sp.nan, sp.zoo, sp.I, sp.AccumBounds) or (
            isinstance(value, sp.Expr) and value.is_number and value.is_extended_real is False
        ):
            self.fail("this has no real value.", token)
        return value

    def typed(self, read: Callable[[], Any], truth: bool = False) -> Any:
        """Read a number-valued formula, or a condition."""
        first, value = self.token, read()
        if isinstance(value, sp.Expr) == truth:
            self.fail("expected a condition, such as x > 0." if truth else "expected a value.", first)
        return value

    def chain(
        self, read: Callable[[], Any], *signs: str, truth: bool = False
    ) -> tuple[list[Token], list[Any]]:
        first, operands = self.token, [read()]
        operators: list[Token] = []
        while operator := self.take(*signs):
            if not operators and isinstance(operands[0], sp.Expr) == truth:
                self.fail(f"{operator.text} cannot follow this.", first)
            operators.append(operator)
            operands.append(self.typed(read, truth))
        return operators, operands

    def condition(self) -> Any:
        operators, operands = self.chain(self.conjunction, "|", truth=True)
        return sp.Or(*operands) if operators else operands[0]

    def conjunction(self) -> Any:
        operators, operands = self.chain(self.comparison, "&", truth=True)
        return sp.And(*operands) if operators else operands[0]

    def comparison(self) -> Any:
        operators, operands = self.chain(self.sum, *_RELATIONS)
        links = [self.build(op, _RELATIONS[op.text], *operands[i : i + 2]) for i, op in enumerate(operators)]
        return sp.And(*links) if links else operands[0]

    def sum(self) -> Any:
        operators, (first, *rest) = self.chain(self.product, "+", "-")
        terms = [term if op.text == "+" else -term for op, term in zip(operators, rest, strict=True)]
        return self.build(operators[0], lambda: arithmetic.bounded(sp.Add(first, *terms))) if rest else first

    def product(self) -> Any:
        operators, (first, *rest) = self.chain(self.signed, "*", "/")
        factors = [f if op.text == "*" else 1 / f for op, f in zip(operators, rest, strict=True)]
        return (
            self.build(operators[0], lambda: arithmetic.bounded(sp.Mul(first, *factors))) if rest else first
        )

    def signed(self) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            self.fail(f"a formula may be nested at most {MAX_DEPTH} deep.", kind=LimitError)
        if sign := self.take("+", "-"):
            value = self.typed(self.signed) * (-1 if sign.text == "-" else 1)
        else:
            value = self.primary()
            if isinstance(value, sp.Expr) and (mark := self.take("!")):
                value = self.build(mark, arithmetic.apply, BY_NAME["factorial"], [value])
            if isinstance(value, sp.Expr) and (caret := self.take("^")):
                value = self.build(caret, arithmetic.power, value, self.typed(self.signed))
        self.depth -= 1
        return value

    def primary(self) -> Any:
        token = self.token
        if self.take("("):
            value = self.condition()
            self.expect(")")
            return value
        if token.kind not in ("number", "name") or token.text in ("&", "|"):
            self.fail(f"expected a value, but found {repr(token.text) if token.text else 'the end'}.")
        self.position += 1
        if token.kind == "number":
            mantissa, _, exponent = token.text.lower().partition("e")
            if len(token.text) > 400 or len(mantissa) + abs(int(exponent or 0)) > arithmetic.MAX_DIGITS:
                self.fail("this number has too many digits.", token, LimitError)
            return sp.Rational(Fraction(token.text))
        return self.call(token) if self.take("(") else self.name(token)

    def name(self, token: Token) -> Any:
        known = {**_CONSTANTS, **self.symbols}
        if (name := unicodedata.normalize("NFKC", token.text)) in known:
            return known[name]
        if token.text in BY_NAME:
            self.fail(f"{token.text!r} is not declared. The function is written {token.text}(...).", token)
        usable = f" Here you may use: {', '.join(self.symbols)}." if self.symbols else ""
        self.fail(f"{token.text!r} is not declared.{suggestion(token.text, self.symbols)}{usable}", token)

    def call(self, token: Token) -> Any:
        if token.text == "Piecewise":
            return self.build(token, sp.Piecewise, *self.pieces())
        if token.text not in BY_NAME and token.text not in _NAMED_RELATIONS:
            hint = (
                " Write a product with *." if token.text in self.symbols else suggestion(token.text, BY_NAME)
            )
            self.fail(f"{token.text!r} is not a function.{hint}", token)
        arguments = [self.typed(self.sum)]
        while self.expect(",", ")").text == ",":
            arguments.append(self.typed(self.sum))
        function = BY_NAME.get(token.text)
        arity = function.arity if function else (2,)
        if len(arguments) not in arity:
            self.fail(f"{token.text} takes {' or '.join(map(str, arity))} argument(s).", token)
        if function is None:
            return self.build(token, _NAMED_RELATIONS[token.text], *arguments)
        return self.build(token, arithmetic.apply, function, arguments)

    def pieces(self) -> list[tuple[sp.Expr, sp.Basic]]:
        pieces = []
        while True:
            self.expect("(")
            value = self.typed(self.sum)
            self.expect(",")
            pieces.append((value, self.typed(self.condition, truth=True)))
            self.expect(")")
            if self.expect(",", ")").text == ")":
                return pieces if pieces[-1][1] is sp.true else [*pieces, (sp.S.Zero, sp.true)]


def parse(text: str, symbols: Mapping[str, sp.Symbol], what: str = "the formula", truth: bool = False) -> Any:
    """Return the expression that the text spells, or with `truth` the condition."""
    parser = Parser(text, symbols, what)
    value = parser.typed(parser.condition, truth)
    parser.expect("")
    return value
