"""The chosen columns of a table, read so that every row is either used or accounted for."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, compress, islice
from typing import NamedTuple

import numpy as np

from infogeo.cli.cells import MISSING, VALUES, Numbers, decimal_mark, kind, numbers, tidy
from infogeo.cli.files import HEAD, Reading, Sheet, open_sheet
from infogeo.cli.headings import Column, Row, layout
from infogeo.cli.summaries import BREAK, summary_rows
from infogeo.errors import DataError

_BLOCK = 200  # rows at a time: so few lists never set off the garbage collector
Block = list[list[str]]
Choice = Callable[[list[Column]], dict[str, Column]]
_OPEN = re.compile(r"[-+]?(inf|infinity|∞)|(?!#)(" + MISSING.pattern + ")|#n/a", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """The chosen columns as text, by the role that each plays, with the file's number for each row."""

    columns: Mapping[str, Column]
    cells: Mapping[str, Sequence[str]]
    marks: Mapping[str, str | None]  # of decimals
    rows: np.ndarray
    unused: Sequence[Column]
    origin: datetime | None  # of serial dates
    optional: Sequence[str]  # roles in which an empty cell is an open end
    notes: tuple[str, ...] = ()
    _read: dict[str, Numbers] = field(default_factory=dict, init=False)

    def parsed(self, role: str) -> Numbers:
        """Return a column's numbers, unchecked."""
        if role not in self._read:
            self._read[role] = numbers(self.cells[role], self.marks[role] or ".")
        return self._read[role]

    def numbers(self, role: str, limits: bool = False) -> np.ndarray:
        """Return a column's numbers. With `limits`, a cell such as <1 gives its limit."""
        cells, (values, relations, units) = self.cells[role], self.parsed(role)
        if self.marks[role] is None:
            example = next(cell for cell in cells if re.search(r"\d[.,]\d{3}", cell) and type(cell) is str)
            raise DataError(
                f"{example!r} in {self.columns[role].name!r} may have decimals or thousands: say which mark "
                "is the decimal one with --decimal . or --decimal ,"
            )
        failed = np.isnan(values)
        if role in self.optional:
            failed &= [not _OPEN.fullmatch(cell.strip()) for cell in cells]
        failed[[] if limits else list(relations)] = True
        self.check(role, failed, "a number")
        if units:
            each = np.array([units.get(row, "") for row in range(len(cells))])
            usual = Counter(each[~np.isnan(values)].tolist()).most_common(1)[0][0]
            expected = f"in {usual} like the others" if usual else "a bare number like the others"
            self.check(role, (each != usual) & ~np.isnan(values), expected)
        return values

    def check(self, role: str, failed: np.ndarray, expected: str) -> None:
        """Refuse the rows that failed, quoting the first."""
        if not failed.any():
            return
        first = int(failed.argmax())
        cell, row = tidy(self.cells[role][first]), self.rows[first]
        problem = f"holds {cell[:60]!r}, which is not {expected}" if cell else "is empty"
        if cell == "#NOT-CALCULATED!":
            problem = (
                "is a formula with no saved value, which saving the workbook in a spreadsheet would give it"
            )
        if failed.sum() > 1:
            problem += f" (likewise {_listed(self.rows[failed][1:])})"
        ways = ["Correct it"] + ["leave such rows out with --drop-missing"] * (kind(cell) == "missing")
        if first and failed[first:].all():
            ways.append(f"end the data above it with --last-row {row - 1}")
        if (
            not ways[1:]
            and first < 30
            and (kind(cell) == "text" or (not self.columns[role].labels and not first))
        ):
            ways.append(f"add --header {row} if this row names the columns")
        raise DataError(f"row {row} of {self.columns[role].name!r} {problem}. {', or '.join(ways)}")

    def without(self, rows: np.ndarray, reason: str) -> "Table":
        """Return the table less the rows of this mask, with a note of them."""
        if rows.all():
            raise DataError(f"every row is left out {reason}")
        cells = {role: list(compress(cells, ~rows)) for role, cells in self.cells.items() if rows.any()}
        notes = (*self.notes, f"Left out {reason}: {_listed(self.rows[rows])}.")
        return replace(self, cells=cells, rows=self.rows[~rows], notes=notes) if rows.any() else self


class Head(NamedTuple):
    """A table whose columns are known: the rows above its data, the first row's number, and the rest."""

    sheet: Sheet
    columns: list[Column]
    above: list[Row]
    first: int
    blocks: Iterator[Block]


def read_head(content: bytes, reading: Reading, names: Collection[str] = ()) -> Head:
    """Read as far as is needed to know the columns. `names` are those that the user asks for."""
    sheet = open_sheet(content, reading)
    blocks = _blocks(islice(sheet.rows, reading.last_row))
    top: Block = []
    rows: list[Row] = []
    while len(rows) < HEAD and (block := next(blocks, None)):
        rows += [(number, row) for number, row in enumerate(block, len(top) + 1) if "".join(row).strip()]
        top += block
    rows = [row for row in rows if row[0] not in reading.skip_rows]
    start, columns = layout(rows, sheet.header if reading.header is None else reading.header, names)
    first = rows[start][0]
    return Head(sheet, columns, rows[:start], first, chain([top[first - 1 :]], blocks))


def read_table(head: Head, choose: Choice, reading: Reading, optional: Sequence[str] = ()) -> Table:
    """Return the columns that `choose` picks."""
    sheet, columns, above, first, body = head
    chosen = choose(columns)
    numeric = [column for column in columns if column.kind == "number"]
    worded = [c for c in columns if c.place == 0 or c.kind == "missing" or "text" in map(kind, c.sample)]
    worded = [column for column in worded if column not in chosen.values()]
    texts: dict[int, list[str]] = {column.place: [] for column in chosen.values()}
    words: dict[int, list[str]] = {column.place: [] for column in worded}
    found = []
    for numbered, block in _filled(body, first, min(texts), len(columns), sheet.separator, reading.skip_rows):
        found.append(numbered)
        for place in texts:
            texts[place] += block[place]
        for place in words:
            if (text := BREAK.join(block[place])).count(BREAK) >= len(numbered):
                text = BREAK.join(cell.replace(BREAK, " ") for cell in block[place])
            words[place].append(text)
    rows = np.concatenate(found)

    cells = {role: texts[column.place] for role, column in chosen.items()}
    others = [cell for column in numeric for cell in column.sample]
    marks = {
        role: reading.decimal or (decimal_mark(cells[role], others, sheet.separator) if c in numeric else ".")
        for role, c in chosen.items()
    }
    headed = any(column.labels for column in columns)
    notes = [f"The data start at row {first}; the rows above were taken as headings."] * (len(above) > headed)
    if empty := rows[-1] - first + 1 - len(rows):
        notes.append(f"Passed over {empty:,} empty row{'s' * int(empty > 1)} among the data.")
    unused = [column for column in columns if column not in chosen.values()]
    table = Table(chosen, cells, marks, rows, unused, sheet.origin, optional, tuple(notes))

    skipped = np.isin(rows, np.array(reading.skip_rows, int))
    if not reading.keep_totals:
        values = [table.parsed(role).values for role, column in chosen.items() if column in numeric]
        last = max(column.place for column in chosen.values())
        labels = [(BREAK.join(parts), place < last) for place, parts in words.items()]
        if (
            wrong := summary_rows(labels, values, rows, skipped) & ~skipped & (rows != reading.last_row)
        ).any():
            _refuse(wrong, rows, [*(text.split(BREAK) for text, _ in labels), *texts.values()])
    table = table.without(skipped, "by --skip-rows")
    needed = [cells for role, cells in table.cells.items() if role not in optional]
    if reading.drop_missing and needed:
        missing = [[bool(MISSING.fullmatch(cell.strip())) for cell in cells] for cells in needed]
        table = table.without(np.any(missing, axis=0), "for a missing value")
    return table


def _blocks(rows: Iterator[list[str]]) -> Iterator[Block]:
    done = 0
    while True:
        block: Block = []
        try:
            block.extend(islice(rows, _BLOCK))
        except csv.Error as error:
            row = done + len(block) + 1
            raise DataError(f"row {row} has a quotation mark that is not closed properly ({error})") from None
        if not block:
            return
        done += len(block)
        yield block


def _filled(
    blocks: Iterator[Block],
    number: int,
    place: int,
    width: int,
    separator: str | None,
    skipped: Collection[int],
) -> Iterator[tuple[np.ndarray, list[tuple[str, ...]]]]:
    """Yield the numbers of the rows that are not empty, and their columns. Few are empty at `place`."""
    for block in blocks:
        rows, number = np.arange(number, number + len(block)), number + len(block)
        columns = []
        with suppress(ValueError):
            columns = list(zip(*block, strict=True))
        if len(columns) != width or not all(map(str.strip, columns[place])):
            filled = np.array([bool("".join(row).strip()) for row in block])
            rows, block = rows[filled], list(compress(block, filled))
            for row, cells in zip(rows, block, strict=True):
                shifted = separator == " " and len(cells) < width and any(kind(c) in VALUES for c in cells)
                if (shifted or (separator and "".join(cells[width:]).strip())) and row not in skipped:
                    raise DataError(
                        f"row {row} has {len(cells)} cells in a table of {width} columns. Correct it, or set "
                        "--separator, --header or --last-row"
                    )
                cells += [""] * (width - len(cells))
            columns = list(zip(*block, strict=False))
        if block:
            yield rows, columns


def _refuse(summaries: np.ndarray, rows: np.ndarray, columns: list[list[str]]) -> None:
    first, found = int(summaries.argmax()), rows[summaries]
    shown = ", ".join(filter(None, (cells[first].strip() for cells in columns)))
    trailing = first and summaries[first:].all()
    way = f"--last-row {found[0] - 1}" if trailing else f"--skip-rows {','.join(map(str, found[:200]))}"
    raise DataError(
        f"row {found[0]}, {shown[:60]!r}, looks like a total or another summary, not an observation"
        + f" (likewise {_listed(found[1:])})" * (len(found) > 1)
        + f". Leave such rows out with {way}, or keep them with --keep-totals"
    )


def _listed(rows: np.ndarray) -> str:
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:5]))}{more}"
