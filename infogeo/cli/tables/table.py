"""The chosen columns of a table, read so that every row is either used or accounted for."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from infogeo.cli.tables import Reading, summaries
from infogeo.cli.tables.cells import HEAD, MISSING, UNSAVED, kind
from infogeo.cli.tables.layout import Column, Row, layout
from infogeo.cli.tables.numbers import decimal_mark, parse, refuse_split_thousands
from infogeo.cli.tables.text import text_sheet
from infogeo.cli.tables.workbooks import SIGNATURES, typed_sheet
from infogeo.errors import DataError

Choice = Callable[[list[Column]], dict[str, Column]]


@dataclass(frozen=True)
class Table:
    """The chosen columns by the role that each plays, with the file's number for each row."""

    columns: Mapping[str, Column]
    cells: Mapping[str, pl.DataFrame]  # text, value, relation and unit
    rows: np.ndarray
    unused: list[Column]
    origin: datetime | None  # of serial dates
    notes: list[str]

    def numbers(self, role: str, limits: bool = False, open_ends: bool = False) -> np.ndarray:
        """Return a column's numbers. With `limits`, <1 gives 1. With `open_ends`, an empty cell gives NaN."""
        text, value, relation, unit = self.cells[role]
        failed = value.is_null() if limits else value.is_null() | relation.is_not_null()
        if open_ends:
            empty = text.str.contains(MISSING) & ~text.str.contains("^#.*[!?]")
            failed &= ~(empty | text.str.contains(r"(?i)^[-+]?(inf|infinity|∞)$"))
        self.check(role, failed, "a number")
        if unit.count():
            usual = unit.fill_null("").filter(value.is_not_null()).mode().min()
            expected = f"in {usual!s} like the others" if usual else "a bare number like the others"
            self.check(role, (unit.fill_null("") != usual) & value.is_not_null(), expected)
        return value.to_numpy(writable=True)

    def check(self, role: str, failed: np.ndarray | pl.Series, expected: str) -> None:
        """Refuse the rows that failed, quoting the first."""
        if not (places := np.flatnonzero(failed)).size:
            return
        cell, row = self.cells[role]["text"][int(places[0])], self.rows[places[0]]
        problem = f"holds {cell[:60]!r}, which is not {expected}" if cell else "is empty"
        if cell == UNSAVED:
            problem = "is a formula with no saved value, which saving it in a spreadsheet would give it"
        ways = ["Correct it"]
        if kind(cell) == "missing":
            ways.append("leave such rows out with --drop-missing")
        if 0 < places[0] == len(self.rows) - len(places):
            ways.append(f"end the data above it with --last-row {row - 1}")
        elif places[0] < 30 and (kind(cell) == "text" or not self.columns[role].labels):
            ways.append(f"add --header {row} if this row names the columns")
        if len(places) == 1 and places[0] + 1 < len(self.rows) and kind(cell) in ("text", "measure"):
            ways.append(f"leave it out with --skip-rows {row}")
        where = f"row {row} of {self.columns[role].name!r}"
        raise DataError(f"{where} {problem}{_likewise(self.rows[places])}. {', or '.join(ways)}")


def read_table(
    content: bytes,
    reading: Reading,
    choose: Choice,
    names: Collection[str] = (),
    optional: Collection[str] = (),
) -> Table:
    """Return the columns that `choose` picks. The user asks for `names`. `optional` roles may be empty."""
    sheet = (
        typed_sheet(content, reading.sheet)
        if content.startswith(SIGNATURES)
        else text_sheet(content, reading)
    )
    kept = _kept(sheet.cells, reading)
    rows = np.flatnonzero(kept) + 1
    head = [
        Row(
            row,
            [cell.strip() for cell in sheet.cells.row(row - 1)],
            sheet.lengths.get(row, sheet.cells.width),
        )
        for row in rows[:HEAD].tolist()
    ]
    header = sheet.header if reading.header is None else reading.header
    start, columns = layout(head, header, names, sheet.separator)
    rows = rows[start:]
    cells = sheet.cells[rows[0] - 1 :].filter(kept[rows[0] - 1 :])
    if start or columns[0].kind != "date" or any(column.kind == "number" for column in columns):
        _check_width(cells, rows, len(columns), sheet.separator)  # but a log's times precede any free text
    if sheet.separator == "," and not reading.decimal:
        refuse_split_thousands(columns, rows)
    chosen = choose(columns)

    notes = []
    if start > any(column.labels for column in columns):
        notes.append(f"The data start at row {rows[0]}; the rows above were taken as headings.")
    if reading.skip_rows:
        notes.append(f"Left out by --skip-rows: {_listed(np.unique(reading.skip_rows))}.")
    top = head[max(start - 1, 0)].number
    if empty := len(set(np.flatnonzero(~kept[top : rows[-1]]) + top + 1) - set(reading.skip_rows)):
        notes.append(f"Passed over {empty:,} empty row{'s' * (empty > 1)} among the data.")

    others = pl.Series([cell for c in columns if c.kind == "number" for cell in c.sample], dtype=pl.String)
    parsed = {}
    for role, column in chosen.items():
        text = cells[:, column.place].str.strip_chars()
        typed = pl.Series(np.isin(rows, sheet.typed.get(column.place, [])))
        mark = reading.decimal
        if mark is None and column.kind == "number":
            mark = decimal_mark(text.filter(~typed), others, sheet.separator, notes)
        parsed[role] = parse(text, column.kind, typed, mark or ".")
    unused = [column for column in columns if column not in chosen.values()]
    table = Table(chosen, parsed, rows, unused, sheet.origin, notes)
    if not reading.keep_totals:
        _refuse_summaries(table, cells, reading.last_row)
    return _without_missing(table, optional) if reading.drop_missing else table


def _kept(cells: pl.DataFrame, reading: Reading) -> np.ndarray:
    """Return a mask of the rows that hold something and that the user does not leave out."""
    empty = cells.with_row_index("row")
    for name in cells.columns:
        empty = empty.filter(~pl.col(name).str.contains(r"\S"))
    kept = np.ones(len(cells), bool)
    kept[empty["row"].to_numpy()] = False
    kept[[row - 1 for row in reading.skip_rows if row <= len(kept)]] = False
    kept[reading.last_row or len(kept) :] = False
    return kept


def _check_width(cells: pl.DataFrame, rows: np.ndarray, width: int, separator: str | None) -> None:
    """Refuse a row whose cells may have slipped into other columns."""
    slips = [column.str.contains(r"\S") for column in cells[:, width:] if (column != "").any()]
    if separator == " ":
        slips.append(cells[:, width - 1] == "")
    if slips and (wrong := np.flatnonzero(np.any(slips, axis=0))).size:
        found = list(filter(None, cells.row(int(wrong[0]))))
        raise DataError(
            f"row {rows[wrong[0]]} has {len(found)} cells in a table of {width}: {str(found)[1:-1][:80]}. "
            "Correct it, give another --separator, or leave out a title or a note with --skip-rows ROW"
        )


def _refuse_summaries(table: Table, cells: pl.DataFrame, last_row: int | None) -> None:
    found, apart = np.zeros((2, len(cells)), bool)
    last = max(column.place for column in table.columns.values())
    numeric = {column.place for column in table.unused if column.kind == "number"}
    for column in table.unused:
        if column.place > last and column.place + 1 in numeric and "" in column.sample:
            continue  # statistics beside the data, each after its label
        if column.place == 0 or column.kind == "missing" or "text" in map(kind, column.sample):
            labels = cells[:, column.place]
            found |= summaries.labelled(labels, column.place < last)
            apart |= summaries.unusual(labels) & (column.place < last)
    for role, column in table.columns.items():
        values = table.cells[role]["value"].to_numpy()
        data = np.isfinite(values) & ~found
        if column.kind == "number" and data.any():
            found[data] = summaries.computed(values[data], table.rows[data], apart[data])
    places = np.flatnonzero(found & (table.rows != (last_row or 0)))
    if places.size:
        rows, shown = table.rows[places], ", ".join(filter(None, cells.row(int(places[0]))))
        trailing = 0 < places[0] == len(cells) - len(places)
        way = f"--last-row {rows[0] - 1}" if trailing else f"--skip-rows {','.join(map(str, rows[:200]))}"
        raise DataError(
            f"row {rows[0]}, {shown[:60]!r}, looks like a summary or a note, not an observation"
            f"{_likewise(rows)}. Leave such rows out with {way}, or keep them with --keep-totals"
        )


def _without_missing(table: Table, optional: Collection[str]) -> Table:
    missing = np.zeros(len(table.rows), bool)
    for role in table.cells.keys() - set(optional):
        missing |= table.cells[role]["text"].str.contains(MISSING).to_numpy()
    if missing.all():
        raise DataError("every row has a missing value")
    if missing.any():
        table.notes.append(f"Left out for a missing value: {_listed(table.rows[missing])}.")
    cells = {role: cells.filter(~missing) for role, cells in table.cells.items()}
    return replace(table, cells=cells, rows=table.rows[~missing])


def _listed(rows: np.ndarray) -> str:
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:5]))}{more}"


def _likewise(rows: np.ndarray) -> str:
    return f" (likewise {_listed(rows[1:])})" if len(rows) > 1 else ""
