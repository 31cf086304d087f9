"""Sections in their short form, which LaTeX and the terminal both print.

Terms are gathered, awkward constants get their decimals, and each name is defined where it is first used.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import sympy

from infogeo.latex.constants import decimal, gathered
from infogeo.latex.formulas import Formula, Section
from infogeo.latex.naming import Definitions, abbreviate, needed
from infogeo.latex.nodes import as_partial, in_ratios, nodes, rebuilt, with_powers_joined, without_sign
from infogeo.model import named_integrals


@dataclass(frozen=True)
class Arranged:
    """A section's formulas, each with its decimal form or None, and the names that they bring in."""

    section: Section
    formulas: list[tuple[Formula, sympy.Basic | None]]
    definitions: Definitions


def readable(expr: sympy.Basic) -> sympy.Basic:
    """Return one entry as it is shown, before anything in it is named."""
    expr = reduce(rebuilt, (as_partial, without_sign, with_powers_joined), expr)
    return gathered(in_ratios(expr)) if isinstance(expr, sympy.Expr) else expr


def _entries(formula: Formula) -> list[sympy.Basic]:
    if formula.is_text:
        return []
    return (
        list(formula.expr)
        if isinstance(formula.expr, sympy.MatrixBase)
        else [sympy.sympify(formula.expr, strict=True)]
    )


def _with(formula: Formula, entries: Iterable[sympy.Basic]) -> Formula:
    """Return the formula with the next few of the entries in place of its own."""
    own = [entry for _, entry in zip(_entries(formula), entries, strict=False)]
    if isinstance(formula.expr, sympy.MatrixBase):
        return replace(formula, expr=sympy.ImmutableMatrix(*formula.expr.shape, own))
    return replace(formula, expr=own[0]) if own else formula


def arrange(sections: Sequence[Section]) -> tuple[list[Arranged], set[sympy.Symbol]]:
    """Return the sections in their short form, and all the symbols that they then hold."""
    groups = [[_with(f, map(readable, _entries(f))) for f in section.formulas] for section in sections]
    formulas = [formula for group in groups for formula in group]
    every = [
        part for f in formulas for part in (*_entries(f), sympy.sympify(f.condition, strict=True), *f.index)
    ]
    symbols = {node for node in nodes(every, lambda _: False) if node.is_Symbol}
    # A symmetric matrix repeats its entries, and they count once.
    distinct = [entry for f in formulas if not f.verbatim for entry in dict.fromkeys(_entries(f))]
    shortened, pending = abbreviate(distinct, symbols)
    short, symbols, found = dict(zip(distinct, shortened, strict=True)), symbols | set(pending), []
    stated: set[sympy.Expr] = set()
    for section, group in zip(sections, groups, strict=True):
        shown = [f if f.verbatim else _with(f, map(short.__getitem__, _entries(f))) for f in group]
        decimals = [
            None if f.is_text or f.verbatim else decimal(sympy.sympify(f.expr, strict=True)) for f in group
        ]
        definitions = needed([entry for formula in shown for entry in _entries(formula)], pending)
        integrals = named_integrals.definitions(sympy.Tuple(*(entry for f in group for entry in _entries(f))))
        definitions |= {
            call: readable(integral) for call, integral in integrals.items() if call not in stated
        }
        stated |= set(integrals)
        found.append(Arranged(section, list(zip(shown, decimals, strict=True)), definitions))
    return found, symbols
