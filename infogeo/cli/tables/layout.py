"""Where the data begin, and what the columns are called."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import mode
from typing import NamedTuple

from infogeo.cli.tables.cells import VALUES, kind
from infogeo.errors import DataError

HEAD = 500  # rows from which the layout is judged


class Row(NamedTuple):
    """A row's number in the file, its cells filled up to the sheet's width, and how many were written."""

    number: int
    cells: list[str]
    length: int


@dataclass(frozen=True)
class Column:
    """A column's place from 0, its labels with the best first, and its first cells."""

    place: int
    labels: tuple[str, ...]
    sample: Sequence[str] = field(compare=False)

    @property
    def name(self) -> str:
        return self.labels[0] if self.labels else f"column {self.place + 1}"

    @property
    def argument(self) -> str:
        """How to name the column in a command."""
        return shlex.quote(self.name) if self.labels else str(self.place + 1)

    @cached_property
    def kind(self) -> str:
        """The commonest kind of value, however few there are, or else "text" or "missing"."""
        kinds = [kind(cell).replace("measure", "number") for cell in self.sample]
        other = "text" if set(kinds) - {"missing"} else "missing"
        return mode([each for each in kinds if each in VALUES] or [other])


def layout(rows: list[Row], header: int | None, names: Collection[str]) -> tuple[int, list[Column]]:
    """Return how many of the rows are above the data, and the columns. `names` are those asked for."""
    valued = [kinds for row in rows if set(kinds := list(map(kind, row.cells))) & set(VALUES)]
    commonest = map(mode, zip(*valued[len(valued) // 2 :], strict=True))
    usual = {place: each for place, each in enumerate(commonest) if each in VALUES}
    if header is not None:
        start = sum(row.number <= header for row in rows)
    else:
        start = _start(rows, usual, names) if usual else len(rows)
    if start == len(rows):
        last = f" (its last row begins {rows[-1].cells[0][:40]!r}; see --separator)" if rows else ""
        raise DataError(f"the table has no rows of numbers or dates{last}")
    width = mode(row.length for row in rows[start:])
    # Up to three adjoining rows name the columns, names before units.
    above = [row for row in rows[:start][::-1] if header in (None, row.number)]
    above = [row for up, row in enumerate(above[:3]) if row.number + up == above[0].number]
    if above and above[0].length == 1 < width:  # a title, if it is set apart or is a comment
        above = above if above[0].number + 1 == rows[start].number and above[0].cells[0][:1] != "#" else []
    above.sort(key=lambda row: sum(row.cells[place][:1] in "-([" for place in usual))
    columns = []
    for place in range(above[0].length if above else width):
        labels = (row.cells[place].lstrip("# ") or row.cells[place] for row in above)
        columns.append(Column(place, tuple(filter(None, labels)), [row.cells[place] for row in rows[start:]]))
    return start, columns


def _start(rows: list[Row], usual: dict[int, str], names: Collection[str]) -> int:
    """Go up from the first sound row of full width, which "Station,1234" lacks, to a row of words."""
    widths = [max((place for place, cell in enumerate(row.cells) if cell), default=0) for row in rows]
    full = mode(widths[len(rows) // 2 :])
    sound = (
        place
        for place, row in enumerate(rows)
        if widths[place] >= full and all(kind(row.cells[column]) == usual[column] for column in usual)
    )
    start = next(sound, len(rows) - 1)
    while start and not _is_heading(rows, start - 1, usual):
        start -= 1
    return start + _numbers_are_headings(rows, start, usual, names)


def _is_heading(rows: list[Row], place: int, usual: dict[int, str]) -> bool:
    cells = rows[place].cells
    kinds = {column: kind(cells[column]) for column in usual}
    if not any(cells[column] for column in usual):
        return place == 0 or rows[place].length <= max(usual)
    if len(usual) > 1 and set("".join(cells)) == {"-"}:  # the units of pure numbers
        return True
    # In "North,failed", the label shows a row of data by coming again below.
    labels = [column for column, cell in enumerate(cells) if column not in usual and kind(cell) == "text"]
    recurs = any(row.cells[column] == cells[column] for column in labels for row in rows[place + 1 :])
    return "text" in kinds.values() and not kinds.items() & usual.items() and not (place and recurs)


def _numbers_are_headings(rows: list[Row], start: int, usual: dict[int, str], names: Collection[str]) -> bool:
    """Return whether a first row such as "station,2022,2023" names the columns."""
    (number, first, length), below = rows[start], [row.cells for row in rows[start + 1 :]]
    if [first[:2], *(cells[0] for cells in below[:2])] == [["", "0"], "0", "1"]:
        return True  # pandas numbers the rows, and columns that have no names
    years = [place for place in usual if re.fullmatch(r"(18|19|20)\d\d", first[place])]
    in_turn = len(years) > 1 and len({int(first[place]) - place for place in years}) == 1
    unlike = {
        first[place]
        for place in usual
        if first[place].isdigit()
        and not any(
            cells[place].isdigit() and (place not in years or len(cells[place]) == 4) for cells in below
        )
    }
    adjoins = start and (len(usual) > 1 or rows[start - 1].number + 1 == number)
    headed = adjoins and all(rows[start - 1].cells[place] for place in list(usual)[len(usual) > 1 :])
    if not below or (headed and not (in_turn and unlike)):
        return False
    worded = any(kind(first[place]) == "text" for place in usual)
    odd_year = any(first[place] in unlike for place in years)
    doubtful = worded or in_turn or odd_year or 1 < len(unlike) == len(usual)
    asked = set(first) & set(names)
    if not (doubtful and "text" in map(kind, first)):  # a column's number may be in the data by chance
        asked -= {str(place + 1) for place in range(length)}
    if asked or (worded and years):
        return True
    if doubtful:
        raise DataError(
            f"row {number}, with {first[max(usual)]!r}, may hold headings or data: add --header {number} "
            f"for headings, or --header {number - 1} for data"
        )
    return False
