"""Choosing columns, and reading them so that every row is either used or accounted for."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from infogeo.cli.tables.cells import MISSING, is_value, tidy
from infogeo.cli.tables.layout import Column, layout
from infogeo.cli.tables.numbers import decimal_mark, numbers
from infogeo.cli.tables.rows import HEAD, Reading, Row, split
from infogeo.errors import DataError

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average|median|max|min)\W*", re.IGNORECASE)
_OPEN = re.compile(rf"{MISSING.pattern}|[-+]?(inf|infinity|∞)", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """The chosen columns as text, by the role that each plays, with the file's number for each row."""

    columns: Mapping[str, Column]
    cells: Mapping[str, Sequence[str]]
    rows: np.ndarray
    notes: tuple[str, ...]
    decimal: Callable[[str], str]
    optional: Sequence[str]  # roles in which an empty cell is an open end

    def numbers(self, role: str) -> np.ndarray:
        """Return a column's numbers."""
        values = numbers(self.cells[role], self.decimal(role))
        failed = np.isnan(values)
        if role in self.optional:
            failed &= [not _OPEN.fullmatch(cell.strip()) for cell in self.cells[role]]
        self.check(role, failed, "a number")
        return values

    def check(self, role: str, failed: np.ndarray, expected: str) -> None:
        """Refuse the rows that failed, showing the first."""
        if not failed.any():
            return
        first = int(failed.argmax())
        cell, row = tidy(self.cells[role][first]), self.rows[first]
        where = f"row {row} of {self.columns[role].name!r}"
        problem = f"{where} holds {cell[:60]!r}, which is not {expected}" if cell else f"{where} is empty"
        if failed.sum() > 1:
            problem += f" (likewise {_listed(self.rows[failed][1:])})"
        ways = ["Correct it"]
        if MISSING.fullmatch(cell):
            ways.append("leave such rows out with --drop-missing")
        if first and failed[first:].all():
            ways.append(f"end the data above it with --last-row {row - 1}")
        if not ways[1:] and first < 30 and re.fullmatch(r"(?!inf)\D+", cell):
            ways.append(f"add --header {row} if this row names the columns")
        raise DataError(f"{problem}. {', or '.join(ways)}")


def read_table(
    content: bytes,
    choose: Callable[[list[Column]], dict[str, Column]],
    reading: Reading,
    optional: Sequence[str] = (),
) -> Table:
    """Return the columns that `choose` picks, from a CSV, TSV or xlsx file."""
    rows, separator = split(content, reading)
    head = list(islice((row for row in rows if "".join(row[1]).strip()), HEAD))
    start, columns = layout(head, reading.header)
    chosen = choose(columns)
    places = [column.place for column in chosen.values()]
    found, texts, tail = _gather(chain(head[start:], rows), places, len(columns), separator)
    notes = []
    if start > 1 or (start and not any(column.labels for column in columns)):
        notes.append(f"The data start at row {head[start][0]}; the rows above were taken as headings.")
    top = head[start - 1][0] if start and any(column.labels for column in columns) else found[0] - 1
    if empty := found[-1] - top - len(found):
        notes.append(f"Passed over {empty:,} empty row{'s' * int(empty > 1)} among the data.")
    if reading.last_row is None:
        _refuse_total(tail, head[start][1], texts)
    if reading.drop_missing:
        missing = np.array([[bool(MISSING.fullmatch(cell.strip())) for cell in cells] for cells in texts])
        keep: Any = ~missing[[role not in optional for role in chosen]].any(axis=0)
        if not keep.any():
            raise DataError("every row has a missing value")
        if not keep.all():
            notes.append(f"Left out for a missing value: {_listed(found[~keep])}.")
        found, texts = (
            found[keep],
            [[cell for cell, kept in zip(cells, keep, strict=True) if kept] for cells in texts],
        )
    cells = dict(zip(chosen, texts, strict=True))

    def decimal(role: str) -> str:
        numeric = [column.place for column in columns if column.kind == "number"]
        others = [row[place] for _, row in head[start:] for place in numeric if place < len(row)]
        if mark := reading.decimal or decimal_mark(cells[role], others, separator):
            return mark
        example = next(cell for cell in cells[role] if "." in cell or "," in cell)
        raise DataError(
            f"{example!r} in {chosen[role].name!r} may have decimals or thousands: say which mark is the "
            "decimal one with --decimal . or --decimal ,"
        )

    return Table(chosen, cells, found, tuple(notes), decimal, optional)


def _gather(
    rows: Iterable[Row], places: list[int], width: int, separator: str | None
) -> tuple[np.ndarray, list[list[str]], Row]:
    """Return the numbers of the non-empty rows, their cells in the given places, and the last row."""
    found: list[int] = []
    flat: list[str] = []
    first = places[0]
    for row in rows:
        number, cells = row
        if len(cells) != width or not cells[first].strip():
            if not "".join(cells).strip():
                continue
            extra = separator is not None and "".join(cells[width:]).strip()
            if extra or (separator == " " and len(cells) != width and any(map(is_value, cells))):
                raise DataError(
                    f"row {number} has {len(cells)} cells in a table of {width} columns. Correct it, or set "
                    "--separator, --header or --last-row"
                )
            cells = cells + [""] * (width - len(cells))
        found.append(number)
        for place in places:
            flat.append(cells[place])
        last = row
    return np.array(found), [flat[offset :: len(places)] for offset in range(len(places))], last


def _refuse_total(last: Row, first: list[str], texts: list[list[str]]) -> None:
    number, cells = last
    labelled = [any(_TOTAL.fullmatch(cell.strip()) for cell in row) for row in (cells, first)]
    if labelled == [True, False] or any(_ends_in_sum(cells) for cells in texts):
        raise DataError(
            f"row {number} looks like a total, not an observation: add --last-row {number - 1} to leave it "
            f"out, or --last-row {number} to keep it"
        )


def _ends_in_sum(cells: list[str]) -> bool:
    if not 5 <= len(cells) <= 100 * HEAD:
        return False
    *above, last = numbers(cells, decimal_mark(cells, [], ",") or ".")
    return bool(min(above) >= 0 and np.count_nonzero(above) >= 4 and abs(sum(above) - last) <= 1e-9 * last)


def _listed(rows: Any) -> str:
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:5]))}{more}"
