"""An upper estimate of the width of a displayed formula, in ems of Computer Modern."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\[A-Za-z]+|\\.|\S")
_SCRIPT = 0.82
_WIDTHS = {
    **dict.fromkeys("0123456789/!bceost", 0.5),
    **dict.fromkeys("ijl", 0.47),
    **dict.fromkeys("adghkpqruvxyz", 0.57),
    **dict.fromkeys("fn", 0.6),
    **dict.fromkeys("[]'.|", 0.3),
    **dict.fromkeys(["(", ")"], 0.39),
    **dict.fromkeys(["+", "-", r"\cdot", r"\times"], 1.23),
    **dict.fromkeys(["=", "<", ">", r"\leq", r"\geq", r"\neq", r"\in", r"\propto", r"\approx"], 1.35),
    **dict.fromkeys([r"\Bigl", r"\Bigr", r"\,", r"\;", r"\:", "\\ "], 0.3),
    **dict.fromkeys(
        [r"\mathrm", r"\mathbb", r"\bigl", r"\bigr", r"\mathit", r"\textit", r"\bar", r"\hat", r"\limits"],
        0.0,
    ),
    **dict.fromkeys([r"\int", r"\sum", r"\infty", r"\sqrt", r"\quad", "&"], 1.2),
    **dict.fromkeys([r"\iint", r"\iiint", r"\iiiint", r"\qquad", r"\begin{cases}"], 2.8),
    **dict.fromkeys([r"\text", r"\operatorname", r"\mathinner", ","], 0.5),
    **dict.fromkeys("mwMW", 1.1),
    r"\!": -0.16,
}
_OPERATOR = re.compile(r"\\(log|exp|min|max|(arc)?(sin|cos|tan|cot|sec|csc)h?)$")


def width(latex: str) -> float:
    """Return a width that the formula does not exceed."""
    return _group(iter(_TOKEN.findall(latex)))[0]


def _group(tokens: Iterator[str]) -> tuple[float, bool]:
    """Return the width up to the closing brace or delimiter, and whether a fraction stands in it."""
    widest, row, tall = 0.0, 0.0, False
    for token in tokens:
        if token in ("}", r"\right"):
            break
        if token == "\\\\":
            widest, row = max(widest, row), 0.0
            continue
        size, high = _item(token, tokens)
        row, tall = row + size, tall or high
    return max(widest, row), tall


def _item(token: str, tokens: Iterator[str]) -> tuple[float, bool]:
    if token == "{":
        return _group(tokens)
    if token == r"\left":
        next(tokens)
        size, tall = _group(tokens)
        next(tokens)
        return size + (2.0 if tall else 1.15), tall
    if token in (r"\frac", r"\tfrac", r"\dfrac", r"\binom", r"\overset"):
        size = max(_item(next(tokens), tokens)[0] for _ in range(2))
        return size + (1.6 if token == r"\binom" else 0.4), True
    if token in ("^", "_"):
        size, tall = _item(next(tokens), tokens)
        return _SCRIPT * size + 0.05, tall
    if token == r"\begin{cases}":
        # The columns are aligned, so that the widest value and the widest condition may be in different rows.
        rows = iter([*iter(lambda: next(tokens), r"\end{cases}")])
        cells = [cell.split(" & ") for cell in " ".join(rows).split("\\\\")]
        return sum(max(map(width, column)) for column in zip(*cells, strict=False)) + _WIDTHS[token], True
    if _OPERATOR.match(token):
        return 0.5 * len(token), False
    return _WIDTHS.get(token, 0.69 if token[0] == "\\" and token.islower() else 0.92), token in (
        r"\int",
        r"\sum",
    )
