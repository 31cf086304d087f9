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

_YEAR = r"(18|19|20)\d\d"
# A rule or the units of pure numbers, the field formats of the USGS, or one unit such as 1000 t.
_UNDER_HEADINGS = r"[-+:]+|(\d+[sdn]){3,}|1[,. ]?000 \D.*"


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


def layout(
    rows: list[Row], header: int | None, names: Collection[str], separator: str | None
) -> tuple[int, list[Column]]:
    """Return how many of the rows are above the data, and the columns. `names` are those asked for."""
    valued = [kinds for row in rows if set(kinds := list(map(kind, row.cells))) & set(VALUES)]
    commonest = map(mode, zip(*valued[len(valued) // 2 :], strict=True))
    usual = {place: each for place, each in enumerate(commonest) if each in VALUES}
    if header is not None:
        start = sum(row.number <= header for row in rows)
    else:
        start = _start(rows, usual, names) if usual else len(rows)
    if start == len(rows):
        last = f" (the last is {str(rows[-1].cells[: rows[-1].length])[1:-1][:80]})" if rows else ""
        raise DataError(f"the table has no rows of numbers or dates in a known form{last}: see --separator")
    width = mode(row.length for row in rows[start:])
    # Up to three adjoining rows name the columns, names before units.
    above = [row for row in rows[:start][::-1] if header in (None, row.number)]
    above = [row for up, row in enumerate(above[:3]) if row.number + up == above[0].number]
    above = [row for row in above if header or not re.fullmatch(_UNDER_HEADINGS, "".join(row.cells))]
    fitting = [row for row in above if row.length == width]
    if above and ((fitting and separator == " ") or _is_title(above[0], rows[start], separator)):
        above = fitting
    above.sort(key=lambda row: sum(row.cells[place][:1] in "-([" for place in usual))
    columns = []
    for place in range(above[0].length if above else width):
        labels = (row.cells[place].lstrip("# ") or row.cells[place] for row in above)
        columns.append(Column(place, tuple(filter(None, labels)), [row.cells[place] for row in rows[start:]]))
    return start, columns


def _is_title(row: Row, below: Row, separator: str | None) -> bool:
    """Return whether a row above the data is a title, rather than headings of the wrong width."""
    comment, cells = row.cells[0].startswith("#"), list(filter(None, below.cells))
    apart = comment or row.number + 1 < below.number
    if separator == " ":  # words may be the rest of a value, as in 1 1/2
        return apart or (not 1 < row.length < len(cells) and all(kind(cell) in VALUES for cell in cells))
    title, line = row.cells[0], ";".join(cells)
    marks = ", " if re.search(r"(^| )\d+(\.\d+)? ", line) else ","  # that might part the cells instead
    divided = any(0 < title.count(mark) == line.count(mark) for mark in marks)
    return (comment or row.length == 1) and row.length < below.length and (apart or bool(cells[1:]) > divided)


def _start(rows: list[Row], usual: dict[int, str], names: Collection[str]) -> int:
    """Go up from the first sound row of full width, which "Station,1234" lacks, to a row of words."""
    widths = [max((place for place, cell in enumerate(row.cells) if cell), default=0) for row in rows]
    full = mode(widths[len(rows) // 2 :])
    # Nothing above a heading that is asked for is data.
    asked, top = {name.casefold() for name in names if kind(name) == "text"}, rows[: len(rows) // 2]
    named = next((p for p, row in enumerate(top) if any(row.cells[c].casefold() in asked for c in usual)), 0)
    kinds = ({column: kind(row.cells[column]) for column in usual} for row in rows)
    sound = (p for p, each in enumerate(kinds) if p >= named and widths[p] >= full and each == usual)
    start = next(sound, len(rows) - 1)
    while start and not _is_heading(rows, start - 1, usual):
        start -= 1
    return start + _numbers_are_headings(rows, start, usual, names)


def _is_heading(rows: list[Row], place: int, usual: dict[int, str]) -> bool:
    cells = rows[place].cells
    kinds = {column: kind(cells[column]) for column in usual}
    if not any(cells[column] for column in usual):
        return place == 0 or rows[place].length <= max(usual)
    units = re.fullmatch(_UNDER_HEADINGS if len(usual) > 1 else "-{4,}", "".join(cells))
    title = rows[place].length == 1 < len(usual) and kind(cells[0]) == "spoilt"
    worded = ("text" in kinds.values() or title) and not (place and _recurs(rows, place, usual))
    return bool(units or worded) and not kinds.items() & usual.items()


def _recurs(rows: list[Row], place: int, usual: dict[int, str]) -> bool:
    """Return whether a label shows a row of data, as in "Site 1,failed", by coming again below."""
    labels = [c for c, cell in enumerate(rows[place].cells) if c not in usual and kind(cell) == "text"]
    forms = ([re.sub(r"\d+", "0", row.cells[column]) for row in rows[place:]] for column in labels)
    return any(first in others for first, *others in forms)


def _numbers_are_headings(rows: list[Row], start: int, usual: dict[int, str], names: Collection[str]) -> bool:
    """Return whether a first row such as "station,2022,2023" names the columns."""
    (number, first, length), below = rows[start], [row.cells for row in rows[start + 1 :]]
    if [first[:2], *(cells[0] for cells in below[:2])] == [["", "0"], "0", "1"]:
        return True  # pandas numbers the rows, and columns that have no names
    years = [place for place in usual if re.fullmatch(_YEAR, first[place])]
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
    labelled = "text" in map(kind, first) and not _recurs(rows, start, usual)
    odd_year = any(first[p] in unlike or (labelled and not re.fullmatch(_YEAR, below[0][p])) for p in years)
    opening = [first[place] for place in usual][:3]
    numbered = opening in (["0", "1", "2"], ["1", "2", "3"]) or opening == [*unlike] == ["0"]
    doubtful = worded or in_turn or odd_year or numbered or 1 < len(unlike) == len(usual)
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
