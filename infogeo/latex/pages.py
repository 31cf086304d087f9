"""Sections of formulas as a LaTeX document, or as one display for a notebook."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import ceil
from typing import Any

import sympy

from infogeo.latex.breaking import Page, lines
from infogeo.latex.formulas import Section
from infogeo.latex.layout import Arranged, arrange
from infogeo.latex.naming import fresh_symbols
from infogeo.latex.printer import Printer
from infogeo.latex.text import escape
from infogeo.latex.width import width

_PREAMBLE = r"""\documentclass[a4paper,fleqn]{article}
\usepackage[margin=22mm]{geometry}
\usepackage{amsmath,amssymb}
\setlength{\parindent}{0pt}
\setlength{\mathindent}{1em}
\begin{document}
"""
# Ems on a line: of the page above, and of LaTeX's default article, into which a fragment may be pasted.
_OWN_PAGE, _ARTICLE = 46.0, 34.5
_ROWS = 200  # in one alignment, which TeX holds in memory whole
# Points down the page above: all of it, a heading with the space round its display, and a line or a row.
_PAGE, _HEADING, _TEXT_LINE, _ROW, _TALL_ROW = 700, 52, 12, 17, 28
_RELATIONS = ("=", r"\propto", r"\in", r"\approx", ":")


def document(title: str, sections: Sequence[Section], standalone: bool = False) -> str:
    """Return the sections as a file for pdflatex, or as a fragment that needs amsmath and amssymb."""
    body = chapter(title, sections, _OWN_PAGE if standalone else _ARTICLE)
    return enclose(body) if standalone else body


def enclose(body: str) -> str:
    """Return a whole file round chapters."""
    return f"{_PREAMBLE}{body}\\end{{document}}\n"


def chapter(title: str, sections: Sequence[Section], room: float = _OWN_PAGE) -> str:
    """Return one titled run of sections, with names of its own for what is repeated in it."""
    parts = [r"\begingroup\raggedright\allowdisplaybreaks", rf"\section*{{{escape(title)}}}"]
    for section, rows in zip(sections, displays(sections, room), strict=True):
        if section.heading:
            parts.append(rf"\subsection*{{{escape(section.heading)}}}")
        if section.text:
            parts.append(escape(section.text))
        for start in range(0, len(rows), _ROWS):
            parts += [r"\begin{align*}", " \\\\\n".join(rows[start : start + _ROWS]), r"\end{align*}"]
    return "\n".join([*parts, r"\par\endgroup", ""])


def notebook(title: str, sections: Sequence[Section]) -> str:
    """Return the title, headings and formulas as one display, since MathJax sets nothing else."""

    def heading(text: str) -> str:
        inert = text.translate(dict.fromkeys(map(ord, "\\{}$%#&<>_^~`*"), " "))
        return rf"&\textbf{{{' '.join(inert.split())}}}"

    rows = [heading(title)]
    for section, formulas in zip(sections, displays(sections, _OWN_PAGE), strict=True):
        rows += [heading(section.heading), *formulas] if formulas else []
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"


def displays(sections: Sequence[Section], room: float = _OWN_PAGE) -> Iterator[list[str]]:
    """Yield each section's rows of an alignment, with names defined in the section that first uses them."""
    arranged, symbols = arrange(sections)
    printer, names = Printer(symbols), fresh_symbols("UVXYZW", symbols)
    for each in arranged:
        margin = max([4.5, *(width(formula.left) for formula, _ in each.formulas)])
        yield list(_rows(each, Page(printer, max(room - margin - 3.5, 16.0), names, dict(each.definitions))))


def page_counts(sections: Sequence[Section]) -> list[float]:
    """Return an estimate of the share of a page that each section takes in a document of its own."""
    return [
        (_HEADING + _TEXT_LINE * ceil(len(section.text) / 105) + sum(map(_height, rows))) / _PAGE
        for section, rows in zip(sections, displays(sections), strict=True)
    ]


def _height(row: str) -> float:
    tall = any(sign in row for sign in (r"\frac", r"\dfrac", r"\int", r"\sum", r"\Big"))
    return (_TALL_ROW if tall else _ROW) * (1 + row.count(r"\\")) + _TEXT_LINE * (r"\sum" in row)


def _rows(arranged: Arranged, page: Page) -> Iterator[str]:
    for condition, group in groupby(arranged.formulas, key=lambda pair: pair[0].condition):
        shown = [
            row for formula, decimal in group for row in _equation(formula.left, formula.expr, page, decimal)
        ]
        if condition != sympy.true:
            first, *rest = lines(condition, page)
            beside = rf"{shown[0]} \qquad \text{{if }} {first}"
            if (
                len(shown) == 1
                and not rest
                and "matrix" not in beside
                and width(beside.partition("&")[2]) <= page.room
            ):
                shown = [beside]
            else:
                shown += [rf"&\quad \text{{if }} {first}", *(rf"&\quad {line}" for line in rest)]
        yield from shown
    # Setting one definition may add others. Short ones share a row.
    done, rows = 0, [""]
    while done < len(page.definitions):
        name, value = list(page.definitions.items())[done]
        own = _equation(r"\text{where}\ " * (done == 0) + page.printer.doprint(name), value, page)
        joined = rows[-1] + r", \quad " + own[0].replace("&=", "=", 1)
        if len(own) == 1 and "&=" in rows[-1] and width(joined.partition("&=")[2]) <= page.room:
            rows[-1] = joined
        else:
            rows += own
        done += 1
    yield from rows[1:]


def _equation(left: str, expr: Any, page: Page, decimal: sympy.Basic | None = None) -> list[str]:
    relation = next((sign for sign in _RELATIONS if left.endswith(sign)), "=")
    if isinstance(expr, tuple):
        found = [" ".join(expr)] if width(" ".join(expr)) <= page.room else list(expr)
    else:
        found = [page.printer.doprint(expr)] if isinstance(expr, sympy.MatrixBase) else lines(expr, page)
    rows = [
        f"{left.removesuffix(relation)} &{relation} {found[0]}",
        *(rf"&\quad {line}" for line in found[1:]),
    ]
    if decimal is None:
        return rows
    rounded = rf"\approx {page.printer.doprint(decimal)}"
    fits = not isinstance(expr, sympy.MatrixBase) and width(f"{found[-1]} {rounded}") <= page.room
    return [*rows[:-1], f"{rows[-1]} {rounded}"] if fits else [*rows, f"&{rounded}"]
