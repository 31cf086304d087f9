"""What a report is made of: formulas, in sections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import sympy

from infogeo.latex.text import symbol_names
from infogeo.latex.width import width

Symmetry = Literal["full", "pair", "none"]

_WIDEST_INDEX = 4.5  # ems; parameters with longer names are numbered instead


@dataclass(frozen=True)
class Formula:
    """`left = expr`, where `condition` holds. `left` is LaTeX, and may end in a relation of its own."""

    left: str
    expr: Any
    condition: Any = sympy.true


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
) -> list[Formula]:
    """Return a tensor's independent non-zero components, such as Γ_{μσ,μ}, or one formula for zero."""
    labels = index_labels(parameters) or [str(place + 1) for place in range(len(parameters))]
    formulas = []
    for index, value in independent(array, symmetry):
        names = [labels[place] for place in index]
        gap = " " if all(width(name) < 1 for name in labels) and len(labels) < 10 else r"\,"
        script = gap.join(names[:2]) + "," + names[2] if symmetry == "pair" and names[2:] else gap.join(names)
        formulas.append(Formula(f"{symbol}{'^' if upper else '_'}{{{script}}}", value, condition))
    return formulas or [Formula(symbol, sympy.S.Zero, condition)]
