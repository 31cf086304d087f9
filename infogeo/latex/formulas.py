"""What a report is made of: formulas, in sections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import sympy

from infogeo.latex.nodes import size
from infogeo.latex.printer import Printer
from infogeo.latex.text import symbol_names
from infogeo.latex.width import width

Symmetry = Literal["full", "pair", "none"]

_WIDEST_INDEX = 4.5  # ems; parameters with longer names are numbered instead
_LARGEST_MATRIX, _LONGEST_ENTRY, _WIDEST_MATRIX = 4, 24, 27.0  # rows; symbols and numbers; ems


@dataclass(frozen=True)
class Formula:
    """`left = expr`, where `condition` holds. `left` is LaTeX, and may end in a relation of its own.

    `expr` is an expression, a matrix, or a tuple of lines that are LaTeX already. Nothing in a `verbatim`
    formula is named. A tensor's entry has a `stem`, its `left` with # for each group of the `index`.
    """

    left: str
    expr: Any
    condition: Any = sympy.true
    verbatim: bool = False
    stem: str = ""
    index: tuple[sympy.Symbol, ...] = ()

    @property
    def is_text(self) -> bool:
        return isinstance(self.expr, tuple)


@dataclass(frozen=True)
class Section:
    """Formulas under a heading. `heading` and `text` are plain text, in which ω₀ or N⁻² may stand."""

    heading: str
    formulas: Sequence[Formula]
    text: str = ""


def independent(array: Any, symmetry: Symmetry) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Yield the index and value of each non-zero component that symmetry does not give.

    A tensor is symmetric in all its indices ("full"), in the first two ("pair"), or not at all ("none").
    """
    values = np.array(array.tolist() if hasattr(array, "tolist") else array, dtype=object)
    if values.ndim == 2 and values.shape[1] == 1 and (values.shape[0] > 1 or symmetry == "none"):
        values = values[:, 0]
    symmetric = {"full": values.ndim, "pair": 2, "none": 0}[symmetry]
    for index in product(*map(range, values.shape)):
        if list(index[:symmetric]) == sorted(index[:symmetric]) and values[index] != 0:
            yield index, values[index]


def index_labels(parameters: Sequence[sympy.Symbol]) -> list[str] | None:
    """Return the parameters' LaTeX, or None if they are too long to be indices."""
    labels = list(symbol_names(parameters).values())
    return labels if max(map(width, labels)) <= _WIDEST_INDEX else None


def components(
    symbol: str,
    array: Any,
    parameters: Sequence[sympy.Symbol],
    symmetry: Symmetry = "full",
    *,
    upper: bool = False,
    condition: Any = sympy.true,
    script: str = "",
) -> list[Formula]:
    """Return a tensor's independent non-zero components, such as Γ_{μσ,μ}, or one formula for zero.

    `script` says how the indices stand, with a # for all of them, or for the pair and for the last.
    """
    labels = index_labels(parameters)
    if not labels and "hat" in script:
        script = script.replace("{#}", r"{\omega}^{#}")
    labels = labels or [str(place + 1) for place in range(len(parameters))]
    gap = " " if all(width(name) < 1 for name in labels) and len(labels) < 10 else r"\,"
    formulas = []
    for index, value in independent(array, symmetry):
        groups = [index[:2], index[2:]] if symmetry == "pair" and index[2:] else [index]
        left = stem = symbol + (script or f"{'^' if upper else '_'}{{{','.join('#' * len(groups))}}}")
        for group in groups:
            left = left.replace("#", gap.join(labels[place] for place in group), 1)
        formulas.append(Formula(left, value, condition, stem=stem, index=tuple(parameters[i] for i in index)))
    return formulas or [Formula(symbol, sympy.S.Zero, condition)]


def as_matrix(symbol: str, array: np.ndarray, condition: Any) -> Formula | None:
    """Return a matrix as one formula, if it is small enough for a line."""
    if not 1 < len(array) <= _LARGEST_MATRIX or max(map(size, array.flat)) > _LONGEST_ENTRY:
        return None
    printer = Printer(set().union(*(entry.free_symbols for entry in array.flat)))
    widths = [max(width(printer.doprint(entry)) for entry in column) + 1 for column in array.T]
    return Formula(symbol, sympy.ImmutableMatrix(array), condition) if sum(widths) <= _WIDEST_MATRIX else None
