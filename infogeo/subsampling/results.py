"""What the results of subsampling have in common: read-only arrays, and a summary with notes."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

from infogeo.arguments.scalars import read_only


def freeze(result: Any, fields: dict[str, Any]) -> None:
    """Set a frozen dataclass's fields, with every array read-only. It also serves as `__setstate__`."""
    for name, value in fields.items():
        object.__setattr__(result, name, read_only(value) if isinstance(value, np.ndarray) else value)


def summary(lines: Iterable[str], notes: Iterable[str]) -> str:
    """Join a heading, its indented lines and the notes."""
    heading, *rest = lines
    wrapped = (
        textwrap.fill(f"Note: {note}", 100, initial_indent="  ", subsequent_indent="  ") for note in notes
    )
    return "\n".join([heading, *(f"  {line}" for line in rest), *wrapped])


def figures(value: Any, resolution: Any) -> str:
    """Write numbers with enough digits to show a difference of `resolution`."""
    texts = []
    for number, step in np.broadcast(value, resolution):
        extra = np.log10(abs(number)) - np.log10(step) if number and step > 0 else 0
        texts.append(f"{number:.{int(np.clip(extra + 3, 4, 17))}g}")
    if np.ndim(value) == 0:
        return texts[0]
    return f"[{', '.join(texts if len(texts) <= 6 else [*texts[:5], '...'])}]"
