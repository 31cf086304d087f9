"""A column of text as numbers, under one decimal mark."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from infogeo.cli.tables.cells import CURRENCY, FLAGS, NUMBER, SIGNS
from infogeo.cli.tables.layout import Column
from infogeo.errors import DataError


def parse(text: pl.Series, kind: str, typed: pl.Series, mark: str) -> pl.DataFrame:
    """Return each cell's text, its value or null, any relation such as <, and any unit."""

    def pointed(cells: pl.Series) -> pl.Series:
        return cells if mark == "." else text.zip_with(typed, cells.str.replace_many([",", "."], [".", ","]))

    value = pointed(text).cast(float, strict=False)
    relation = unit = text.clear(len(text))
    if value.has_nulls() and kind != "date":  # bare numbers need no pattern
        relation, sign, before, digits, after = _plain(text).str.extract_groups(NUMBER[mark]).struct.unnest()
        value = value.fill_null(pointed(sign + digits).str.replace_all("[, ']", "").cast(float, strict=False))
        unit = (before.fill_null("") + " " + after.fill_null("")).str.strip_chars().replace("", None)
    if kind in ("flag", "text"):
        value = value.fill_null(text.str.to_lowercase().replace_strict(FLAGS, default=None))
    value = value.set(value.is_finite().not_(), None)
    return pl.DataFrame({"text": text, "value": value, "relation": relation, "unit": unit})


def decimal_mark(text: pl.Series, others: pl.Series, separator: str | None, notes: list[str]) -> str:
    """Return a column's decimal mark. `others` are cells from each of the table's columns of numbers."""
    if mark := _shown_mark(text.head(100)):
        return mark
    marked = _plain(text.filter(text.str.contains("[.,．，]")))
    if mark := _shown_mark(marked):
        return mark
    grouped = marked.filter(marked.str.contains(r"\d[.,]\d{3}") & marked.str.contains(NUMBER["."]))
    if grouped.is_empty():
        return "."
    mark, shown = "," if "," in grouped[0] else ".", _shown_mark(others)
    if separator and shown and (shown == mark != separator or separator == ";"):
        return shown
    # Whole numbers beside 1.234, or a currency sign, speak for a thousand and more.
    doubt = shown or text.str.contains(rf"^\D*\d\d\d?\D*$|{CURRENCY}").any()
    if doubt or not separator or mark != ("," if separator == ";" else "."):
        raise DataError(
            f"{grouped[0]!r} may have decimals or thousands: say which mark is the decimal one with "
            "--decimal . or --decimal ,"
        )
    if separator != ",":
        notes.append(f"Numbers such as {grouped[0]!r} are read as having three decimals; see --decimal.")
    return mark


def refuse_split_thousands(columns: Sequence[Column], rows: np.ndarray) -> None:
    """Refuse 1,723.92 without its quotes, where a spare column at the end takes up the extra cell."""
    longer = np.array(columns[-1].sample) != ""
    for column, after in pairwise(columns):
        pairs = [f"{a},{b}" for a, b in zip(column.sample, after.sample, strict=True)]
        split = np.array(
            [bool(re.fullmatch(rf"-?({CURRENCY})?[1-9]\d?\d?,\d{{3}}(\.\d+)?", p)) for p in pairs]
        )
        if split.any() and np.array_equal(split, longer):
            lengths = np.array([*map(len, column.sample)])
            padded = split.all() and any(re.match(r"0\d\d\.", cell) for cell in after.sample)
            if padded or (not split.all() and lengths[split].max() < lengths[~split].min()):
                raise DataError(
                    f"{pairs[split.argmax()]!r} in row {rows[split.argmax()]} may be one number or two "
                    "cells. Put such a number in quotes, or add --decimal . to read two cells"
                )


def _shown_mark(text: pl.Series) -> str | None:
    """Return the decimal mark of the first cell that is a number under only one of them."""
    point, comma = (_plain(text).str.contains(NUMBER[mark]) for mark in ".,")
    decided = point.filter(point != comma)
    return None if decided.is_empty() else "." if decided[0] else ","


def _plain(text: pl.Series) -> pl.Series:
    return text.str.replace_many(list(SIGNS), list(SIGNS.values()))
