"""Sections of formulas as a LaTeX document, or as one display for a notebook."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import sympy

from infogeo.latex.breaking import Page, lines
from infogeo.latex.formulas import Formula, Section
from infogeo.latex.naming import abbreviate, fresh_symbols, needed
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
    formulas = [formula for section in sections for formula in section.formulas]
    expressions = [sympy.sympify(formula.expr, strict=True) for formula in formulas]
    conditions = [sympy.sympify(formula.condition, strict=True) for formula in formulas]
    shortened, pending = abbreviate(expressions)
    symbols = set(pending).union(*(part.atoms(sympy.Symbol) for part in expressions + conditions))
    printer, names = Printer(symbols), fresh_symbols("UVWXYZ", symbols)
    remaining = (Formula(f.left, e, c) for f, e, c in zip(formulas, shortened, conditions, strict=True))
    for section in sections:
        own = [next(remaining) for _ in section.formulas]
        definitions = needed([formula.expr for formula in own], pending)
        margin = max([4.5, *(width(formula.left) for formula in own)])
        page = Page(printer, max(room - margin - 3.5, 16.0), names, definitions)
        yield list(_rows(own, page))


def _rows(formulas: list[Formula], page: Page) -> Iterator[str]:
    for condition, group in groupby(formulas, key=lambda formula: formula.condition):
        for formula in group:
            yield from _equation(formula.left, formula.expr, page)
        if condition != sympy.true:
            first, *rest = lines(condition, page)
            yield from [rf"&\text{{if }} {first}", *(rf"&\quad {line}" for line in rest)]
    # Setting one definition may add others.
    done = 0
    while done < len(page.definitions):
        name, value = list(page.definitions.items())[done]
        lead = "" if done else r"\text{where}\ "
        yield from _equation(lead + page.printer.doprint(name), value, page)
        done += 1


def _equation(left: str, expr: sympy.Basic, page: Page) -> list[str]:
    relation = next((sign for sign in _RELATIONS if left.endswith(sign)), "=")
    first, *rest = lines(expr, page)
    return [f"{left.removesuffix(relation)} &{relation} {first}", *(rf"&\quad {line}" for line in rest)]
