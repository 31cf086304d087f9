"""Long formulas over several lines.

An expression is cut into pieces that each fit a line: between terms, between factors and inside brackets.
What cannot be cut, such as the argument of a Bessel function, is given a name and a line of its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import sympy

from infogeo.latex.naming import Definitions
from infogeo.latex.nodes import Mean
from infogeo.latex.printer import Printer, ordered_terms
from infogeo.latex.text import verbatim
from infogeo.latex.width import width

_BRACKETS = [("(", ")"), ("[", "]"), (r"\{", r"\}")]
_TIMES = "×"  # a product's sign that shows only at the start of a line
_NARROW = 4.0  # ems; naming anything narrower gains nothing
_RUN = 3  # characters in each piece of a number or a name that is longer than a line
_OPENERS = 4.0  # ems kept for the sign and the brackets that cling to a piece


@dataclass(frozen=True)
class Page:
    """The printer, the room on a line in ems, and the names made so far for parts that did not fit."""

    printer: Printer
    room: float
    names: Iterator[sympy.Symbol]
    definitions: Definitions = field(default_factory=dict)


def lines(expr: sympy.Basic, page: Page) -> list[str]:
    """Return the LaTeX of `expr` as lines that fit the page."""
    filled, used = [""], 0.0
    for piece in _pieces(expr, page, 0):
        size = width(piece)
        if filled[-1] and used + size > page.room:
            filled.append("")
            piece, used = piece.replace(_TIMES, r"\times"), 0.3
        filled[-1] = f"{filled[-1]} {piece.removeprefix(_TIMES).lstrip()}".strip()
        used += size
    return filled


def _fits(latex: str, page: Page, share: float = 1.0) -> bool:
    return len(latex) < 2000 and width(latex) <= share * page.room - _OPENERS


def _pieces(expr: sympy.Basic, page: Page, depth: int) -> list[str]:
    if len(expr.args) < 40 and _fits(latex := page.printer.doprint(expr), page):
        return [latex]
    if expr.is_Add:
        return _sum(expr, page, depth)
    if isinstance(expr, sympy.Expr) and expr.is_Mul | expr.is_Rational and expr.could_extract_minus_sign():
        return _after("-", _factor(-expr, page, depth))
    if expr.is_Mul or (expr.is_Rational and not expr.is_Integer):
        return _product(expr, page, depth)
    if expr.is_Atom:
        text = str(expr)
        runs = [text[start : start + _RUN] for start in range(0, len(text), _RUN)]
        return [verbatim(run).replace(r"\mathinner", "") for run in runs] if expr.is_Symbol else runs
    if expr.is_Pow and _fits(power := page.printer.doprint(expr.exp), page, 0.4):
        *body, last = _bracket(expr.base, page, depth)
        return [*body, *_cling(last, f"^{{{power}}}", page)]
    if isinstance(expr, sympy.exp | sympy.log):
        return _after(f"\\{type(expr).__name__}", _bracket(expr.args[0], page, depth))
    if isinstance(expr, Mean):
        return _after(r"\mathbb{E}", _bracket(expr.args[0], page, 1))
    if isinstance(expr, sympy.Integral | sympy.Sum):
        return _integral(expr, page, depth)
    if isinstance(expr, sympy.And | sympy.Or):
        word = rf"\text{{ {type(expr).__name__.lower()} }}"
        cut = [_factor(part, page, depth) for part in sympy.ordered(expr.args)]
        return [piece for part in cut for piece in (word, *part)][1:]
    if expr.is_Relational:
        sign = page.printer.doprint(expr.func(*sympy.symbols("a b"), evaluate=False))[1:-1]
        return [*_pieces(expr.lhs, page, depth), sign, *_pieces(expr.rhs, page, depth)]
    return _with_names(expr, page, depth)


def _sum(total: sympy.Expr, page: Page, depth: int) -> list[str]:
    pieces: list[str] = []
    for term in ordered_terms(total):
        if term.could_extract_minus_sign():
            pieces += _after("-", _factor(-term, page, depth))
        else:
            pieces += _after("+", _pieces(term, page, depth)) if pieces else _pieces(term, page, depth)
    return pieces


def _product(product: sympy.Expr, page: Page, depth: int) -> list[str]:
    """Keep the short factors together as a fraction, and set the long ones after it."""
    coefficient, rest = product.as_coeff_Mul()
    above, below = sympy.fraction(coefficient)
    factors = [above, sympy.Pow(below, -1, evaluate=False), *sympy.Mul.make_args(rest)]
    factors = [factor for factor in factors if factor.as_base_exp()[0] != 1]
    short: list[sympy.Expr] = []
    long: list[sympy.Expr] = []
    for factor in sorted(factors, key=lambda factor: (not _is_divisor(factor), factor.count_ops())):
        (short if _fits(_fraction([*short, factor], page), page, 0.8) else long).append(factor)
    pieces = [_fraction(short, page)] if short else []
    for factor in sorted(long, key=_is_divisor):
        cut = _factor(factor, page, depth)
        pieces += _after(_TIMES if factor.is_Add else r"\times", cut) if pieces else cut
    return pieces


def _is_divisor(factor: sympy.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp < 0)


def _fraction(factors: list[sympy.Expr], page: Page) -> str:
    above = [factor for factor in factors if not _is_divisor(factor)]
    below = [factor.base**-factor.exp for factor in factors if _is_divisor(factor)]

    def row(parts: list[sympy.Expr]) -> str:
        return page.printer.doprint(sympy.Mul(*sorted(parts, key=sympy.default_sort_key), evaluate=False))

    if below:
        return rf"\frac{{{row(above)}}}{{{row(below)}}}"
    return rf"\left({row(above)}\right)" if len(above) == 1 and above[0].is_Add else row(above)


def _factor(expr: sympy.Basic, page: Page, depth: int) -> list[str]:
    loose = expr.is_Add or isinstance(expr, sympy.And | sympy.Or)
    return _bracket(expr, page, depth) if loose else _pieces(expr, page, depth)


def _bracket(expr: sympy.Basic, page: Page, depth: int) -> list[str]:
    left, right = _BRACKETS[depth % len(_BRACKETS)]
    first, *rest = _pieces(expr, page, depth + 1)
    *body, last = [*_cling(rf"\Bigl{left}", first, page), *rest]
    return [*body, *_cling(last, rf"\Bigr{right}", page)]


def _cling(left: str, right: str, page: Page) -> list[str]:
    """Join two pieces, unless deep nesting has made them too wide for that."""
    return [f"{left} {right}"] if width(f"{left} {right}") <= page.room else [left, "{}" + right]


def _after(sign: str, pieces: list[str]) -> list[str]:
    return [sign, *pieces] if pieces[0].count(r"\Bigl") > 1 else [f"{sign} {pieces[0]}", *pieces[1:]]


def _integral(expr: sympy.Expr, page: Page, depth: int) -> list[str]:
    def bound(value: sympy.Expr) -> str:
        latex = page.printer.doprint(value)
        return latex if width(latex) < page.room / 3 else page.printer.doprint(_name(value, page))

    pieces = _factor(expr.function, page, depth)
    for variable, *ends in expr.limits:
        low, high = map(bound, ends) if len(ends) == 2 else ("", "")
        if isinstance(expr, sympy.Sum):
            pieces = [rf"\sum_{{{bound(variable)}={low}}}^{{{high}}}", *pieces]
        else:
            pieces = [rf"\int_{{{low}}}^{{{high}}}", *pieces, rf"\, d{bound(variable)}"]
    return pieces


def _name(part: sympy.Expr, page: Page) -> sympy.Symbol:
    for name, value in page.definitions.items():
        if value == part:
            return name
    page.definitions[name := next(page.names)] = part
    return name


def _with_names(expr: sympy.Basic, page: Page, depth: int) -> list[str]:
    """Name the widest argument, or list the arguments where all are narrow."""
    arguments = list(expr.args)
    if isinstance(expr, sympy.Piecewise):
        arguments = [part for pair in expr.args for part in pair.args]
    widest = max(arguments, key=lambda part: width(page.printer.doprint(part)))
    if width(page.printer.doprint(widest)) > _NARROW:
        with sympy.evaluate(False):
            shorter = expr.xreplace({widest: _name(widest, page)})
        return _pieces(shorter, page, depth)
    listed = [f"{page.printer.doprint(part)}," for part in arguments]
    return [verbatim(type(expr).__name__) + r"\Bigl(", *listed[:-1], listed[-1][:-1] + r"\Bigr)"]
