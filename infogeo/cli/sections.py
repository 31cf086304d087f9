"""A report's sections in a terminal, in the same short forms as in LaTeX."""

import re
from collections.abc import Iterator, Sequence

import sympy

from infogeo.cli import output
from infogeo.cli.notation import Notation, from_latex, wrapped
from infogeo.latex import Formula, Section
from infogeo.latex.layout import arrange
from infogeo.latex.text import upright


def left_side(formula: Formula, notation: Notation) -> str:
    """Return a formula's left side, with a tensor's indices in brackets, as in Γe[μ,σ;μ]."""
    if not formula.index:
        return from_latex(formula.left)
    names = [notation.doprint(symbol) for symbol in formula.index]
    stem = re.sub(r"[\[(]#.*[\])]", "", from_latex(formula.stem))
    indices = f"{','.join(names[:2])};{names[2]}" if formula.stem.count("#") > 1 else ",".join(names)
    return f"{stem}[{indices}]"


def _matrix(left: str, matrix: sympy.MatrixBase, notation: Notation) -> list[str]:
    columns = [[notation.doprint(entry) for entry in column] for column in matrix.T.tolist()]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    rows = [f"[ {'   '.join(row)} ]" for row in zip(*padded, strict=True)]
    return [f"  {'' if place else left:{len(left)}} {row}" for place, row in enumerate(rows)]


def _lines(formula: Formula, decimal: sympy.Basic | None, notation: Notation) -> list[str]:
    left, right, room = left_side(formula, notation), formula.expr, output.line_width()
    if isinstance(right, sympy.MatrixBase):
        rounded = [] if decimal is None else _matrix(f"{'':{len(left)}} ≈", decimal, notation)
        return _matrix(f"{left} =", right, notation) + rounded
    lines = wrapped(left, from_latex(" ".join(right)) if formula.is_text else notation.doprint(right), room)
    if decimal is not None:
        rounded = [f"≈ {notation.doprint(decimal)}"]
    elif not formula.is_text and right.is_Rational and not right.is_Integer:
        text = f"{float(right):.6g}"
        rounded = [f"{'=' if right == sympy.Rational(text) else '≈'} {text}"]
    else:
        return lines
    beside = f"{lines[-1]} {rounded[0]}"
    return [*lines[:-1], beside] if len(beside) <= room else [*lines, " " * (len(left) + 3) + rounded[0]]


def blocks(sections: Sequence[Section]) -> Iterator[list[str]]:
    """Yield the lines of each section."""
    arranged, symbols = arrange(sections)
    notation = Notation(symbols)
    for each in arranged:
        block = [each.section.heading] * bool(each.section.heading)
        for place, (formula, decimal) in enumerate(each.formulas):
            block += _lines(formula, decimal, notation)
            later = [other.condition for other, _ in each.formulas[place + 1 : place + 2]]
            if formula.condition != sympy.true and later != [formula.condition]:
                block.append(f"  if {notation.doprint(formula.condition)}")
        for place, (symbol, meaning) in enumerate(each.definitions.items()):
            left = f"{'' if place else 'where':5} {notation.doprint(symbol)}"
            block += wrapped(left, notation.doprint(meaning), output.line_width())
        yield block + output.paragraphs([upright(each.section.text)], indent="  " * bool(block))
