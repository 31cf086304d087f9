"""Wilkinson's formulas, such as `log(voltage) + C(lot)`, and the regression that they declare.

formulaic splits a formula into terms. It would evaluate each factor by running its text, so here a factor is
read with the grammar of densities instead.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import sympy as sp

from infogeo.arguments.scalars import suggestion
from infogeo.errors import ArgumentError, LimitError, ParseError
from infogeo.model.grammar import MAX_LENGTH, NAME, Parser, Token

_QUOTED = re.compile(r"`([^`]*)`")
_HIGHEST_ORDER = 5  # of a power of terms: formulaic multiplies it out
_MOST_CROSSINGS = 12  # likewise, of the * signs that join terms


@dataclass(frozen=True)
class Factor:
    """`value` is in symbols named after the data's columns. A bare column of text has levels too."""

    text: str
    value: sp.Basic
    role: Literal["value", "levels", "offset"] = "value"

    @property
    def columns(self) -> list[str]:
        return sorted(symbol.name for symbol in self.value.free_symbols)


Term = tuple[Factor, ...]  # the intercept has no factors


class _FactorParser(Parser):
    """Any name is a column, but for pi."""

    def __init__(self, text: str, what: str) -> None:
        self.quoted = {f"_quoted{place}_": name for place, name in enumerate(_QUOTED.findall(text))}
        names = iter(self.quoted)
        super().__init__(_QUOTED.sub(lambda _: next(names), text), {}, what)

    def name(self, token: Token) -> Any:
        if token.text in ("pi", "π", "True"):
            return super().name(token)
        return sp.Symbol(self.quoted.get(token.text, token.text), real=True)

    def call(self, token: Token) -> Any:
        if token.text != "I":
            return super().call(token)
        value = self.condition()
        self.expect(")")
        return value


def _factor(text: str, bare: bool, what: str) -> Factor:
    if bare:
        return Factor(text, sp.Symbol(text, real=True))
    wrapped = re.fullmatch(r"(C|offset)(\(.*\))", text, re.DOTALL)
    parser = _FactorParser(wrapped[2] if wrapped else text, what)
    value = parser.primary() if wrapped else parser.condition()
    parser.expect("")
    if not value.free_symbols:
        raise ParseError(f"in {what}, {text} names no column.")
    return Factor(text, value, ("levels" if wrapped[1] == "C" else "offset") if wrapped else "value")


def _check_size(text: str, what: str) -> None:
    if len(text) > MAX_LENGTH:
        raise LimitError(f"{what} has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    outer = re.sub(r"\{[^{}]*\}", "x", _QUOTED.sub("x", text))
    depth, kept = 0, []
    for piece in re.findall(rf"{NAME}\(|.", outer, re.DOTALL):  # what is inside a call is no term
        depth += (piece[-1] == "(") * (len(piece) > 1 or depth > 0) - (piece == ")" and depth > 0)
        kept.append(piece * (not depth))
    powers = [int(order[:9]) for order in re.findall(r"\*\*[\s(]*(\d+)", "".join(kept))]
    if sum(powers) > _HIGHEST_ORDER or "".join(kept).replace("**", "").count("*") > _MOST_CROSSINGS:
        raise LimitError(
            f"{what} may cross terms with * at most {_MOST_CROSSINGS} times, and with powers that add up to "
            f"at most {_HIGHEST_ORDER}. Write a column's own power as I(x^2)."
        )


@lru_cache(maxsize=256)
def terms(formula: str, parameter: str) -> tuple[Term, ...]:
    """Return a formula's terms, those with the fewest factors first."""
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    what = f"the formula for {parameter}"
    # formulaic tidies a factor as Python, where ^ binds loosely, and would drop brackets that matter here.
    text = re.sub(r"(`[^`]*`)|\^", lambda match: match[1] or "**", formula).strip().removeprefix("~")
    _check_size(text, what)
    if re.search(r"[~|]", re.sub(r"\([^()]*\)", "", _QUOTED.sub("", text))):
        raise ParseError(f"{what} must be only the terms to the right of ~, such as 'log(voltage) + lot'.")
    if re.search(
        rf"(?<![\w(.])\s*(?<![\w.]){NAME}\s*\*\*", re.sub(r"\(.*?\)|\{.*?\}", "()", _QUOTED.sub("x", text))
    ):
        raise ParseError(f"in {what}, a column's own power is written I(x^2). Outside I(), ^ crosses terms.")
    try:
        found = [term.factors for term in DefaultFormulaParser().get_terms(text).root]
    except (FormulaicError, SyntaxError, ValueError, AttributeError, RecursionError) as error:
        cause = (
            str(error).splitlines()[0].split(" (")[0]
            if isinstance(error, FormulaicError)
            else "a factor is not a formula"
        )
        raise ParseError(f"{what}, {formula[:80]!r}, cannot be read: {cause.rstrip('.')}.") from None
    read = []
    for factors in sorted(found, key=lambda factors: sum(f.expr != "1" for f in factors)):
        term = tuple(_factor(f.expr, f.eval_method.value == "lookup", what) for f in factors if f.expr != "1")
        if len(term) > 1 and any(factor.role == "offset" for factor in term):
            raise ParseError(f"in {what}, an offset must be a term of its own.")
        read.append(term)
    return tuple(read)


@dataclass(frozen=True, repr=False)
class Regression:
    """A model some of whose parameters depend on covariates. The data settle its factors' levels."""

    base: Any
    formulas: tuple[tuple[str, str], ...]

    @property
    def name(self) -> str:
        written = ", ".join(f"{parameter} ~ {formula}" for parameter, formula in self.formulas)
        return f"{self.base.name or 'the model'} with {written}"

    @property
    def variables(self) -> Any:
        return self.base.variables

    @property
    def columns(self) -> list[str]:
        """The columns that the formulas name."""
        factors = [factor for name, text in self.formulas for term in terms(text, name) for factor in term]
        return list(dict.fromkeys(column for factor in factors for column in factor.columns))

    def regress(self, formulas: Mapping[str, str]) -> "Regression":
        return regression(self.base, dict(self.formulas) | dict(formulas))

    def __repr__(self) -> str:
        return "\n".join([repr(self.base), *[f"  {name} ~ {formula}" for name, formula in self.formulas]])


def regression(base: Any, formulas: Any) -> Regression:
    if (
        not isinstance(formulas, Mapping)
        or not formulas
        or not all(isinstance(f, str) for f in formulas.values())
    ):
        raise ArgumentError(
            'give a formula for each parameter that varies, such as {"s": "log(voltage) + lot"}.'
        )
    for name, formula in formulas.items():
        if name not in base.parameters:
            known = ", ".join(base.parameters)
            raise ArgumentError(
                f"{name!r} is not a parameter.{suggestion(str(name), base.parameters)} They are: {known}."
            )
        terms(formula, name)
    return Regression(
        base, tuple((name, formulas[name].strip()) for name in base.parameters if name in formulas)
    )
