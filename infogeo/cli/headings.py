"""Where the data begin, and what the columns are called."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from infogeo.cli.cells import NUMBERS, VALUES, kind
from infogeo.errors import DataError

Row = tuple[int, list[str]]
_YEAR = re.compile(r"(18|19|20)\d\d")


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

    @property
    def kind(self) -> str:
        """The commonest kind of value, however few there are, or else "text" or "missing"."""
        kinds = Counter("number" if each in NUMBERS else each for each in map(kind, self.sample))
        values = (name for name, _ in kinds.most_common() if name in VALUES)
        return next(values, "text" if kinds.keys() - {"missing"} else "missing")


def layout(head: list[Row], header: int | None, names: Collection[str]) -> tuple[int, list[Column]]:
    """Return the place in `head` of the first row of data, and the columns.

    No row of `head` is empty. `names` are the columns that the user asks for.
    """
    rows = [cells for _, cells in head]
    usual = _value_places(rows[len(rows) // 2 :]) or _value_places(rows)
    start = _start(rows, usual) if header is None else sum(number <= header for number, _ in head)
    if start == len(head):
        last = f" (its last row begins {rows[-1][0][:40]!r})" if head else ""
        raise DataError(f"the table has no rows of numbers or dates{last}")
    if header is None:
        touching = start > 0 and (len(usual) > 1 or head[start - 1][0] + 1 == head[start][0])
        headed = touching and all(_cell(rows[start - 1], place) for place in list(usual)[len(usual) > 1 :])
        start += _numbers_are_headings(head[start:], usual, names, headed)
    # Up to three rows name the columns. A row with one cell over several columns is a title.
    width = Counter(map(len, rows[start:])).most_common(1)[0][0]
    near = [row for up, (n, row) in enumerate(head[:start][:-4:-1]) if n + up == head[start - 1][0]]
    above = [row for row in near if len(row) > 1 or _usual_width(rows[start:]) == 1]
    above.sort(key=lambda row: sum(_cell(row, place)[:1] in "-([" for place in usual))  # names before units
    if header is not None:
        above = [cells for number, cells in head if number == header]
    columns = []
    for place in range(max(map(len, above), default=width)):
        labels = filter(None, (_cell(row, place).lstrip("# ") or _cell(row, place) for row in above))
        columns.append(Column(place, tuple(labels), [_cell(row, place) for row in rows[start:]]))
    return start, columns


def _cell(row: list[str], place: int) -> str:
    cell = row[place] if place < len(row) else ""
    return cell if cell == cell.strip() else cell.strip()  # a Typed cell stays one


def _width(row: list[str]) -> int:
    return max(place + 1 for place, cell in enumerate(row) if cell.strip())


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(_width, rows)).most_common(1)[0][0]


def _value_places(rows: list[list[str]]) -> dict[int, str]:
    """Return the places of the columns that mostly hold one kind of value, with that kind."""
    valued = [pairs for row in rows if (pairs := [p for p in enumerate(map(kind, row)) if p[1] in VALUES])]
    counts = Counter(pair for pairs in valued for pair in pairs)
    return dict(sorted(pair for pair, count in counts.items() if count * 2 >= len(valued)))


def _start(rows: list[list[str]], usual: dict[int, str]) -> int:
    """Find the first sound row of full width, which "Station,1234" lacks. Faulty data may stand above it."""
    width = _usual_width(rows[len(rows) // 2 :]) if usual else 0
    sound = (_width(row) >= width and all(kind(_cell(row, p)) == usual[p] for p in usual) for row in rows)
    start = next((place for place, found in enumerate(sound) if found), len(rows) - 1) if usual else len(rows)
    while usual and start and _is_data(rows, start - 1, usual):
        start -= 1
    return start


def _is_data(rows: list[list[str]], place: int, usual: dict[int, str]) -> bool:
    row = rows[place]
    own = [_cell(row, column) for column in usual]
    if not any(own):
        return place > 0 and len(row) > max(usual)
    if len(usual) > 1 and set("".join(row)) <= set("- "):
        return False  # a row of units, for pure numbers
    if any(kind(cell) in VALUES for cell in own) or all(kind(cell) != "text" for cell in own):
        return True
    # Words only, such as "North,failed": no heading comes again as a label below.
    labels = [column for column, cell in enumerate(row) if column not in usual and kind(cell) == "text"]
    return place > 0 and any(_cell(below, c) == _cell(row, c) for c in labels for below in rows[place + 1 :])


def _numbers_are_headings(
    body: list[Row], usual: dict[int, str], names: Collection[str], headed: bool
) -> bool:
    """Return whether a first row such as "station,2022,2023" names the columns, perhaps under other names."""
    (number, first), rest = body[0], [row for _, row in body[1:]]
    cells = {place: _cell(first, place) for place in usual if kind(_cell(first, place)) in VALUES}
    asked = {cell.strip() for cell in first} & set(names)
    if not rest or not cells:  # such as "7 day mean"
        return bool(rest and asked and not headed)
    if [_cell(row, 0) for row in (first, *rest[:2])] == ["", "0", "1"] and first[1:2] == ["0"]:
        return True  # pandas numbers columns that have no names
    below = {place: [cell for row in rest if kind(cell := _cell(row, place)) in NUMBERS] for place in cells}
    years = [place for place, cell in cells.items() if _YEAR.fullmatch(cell)]
    unlike = [p for p in cells if cells[p].isdigit() and below[p][4:] and not any(map(str.isdigit, below[p]))]
    unlike += [p for p in years if not any(re.match(r"\d{4}(?!\d)", cell) for cell in below[p])]
    in_turn = len(years) > 1 and len(years) == len(cells) and len({int(cells[p]) - p for p in years}) == 1
    if headed and not (in_turn and unlike):
        return False
    worded = any(kind(_cell(first, place)) == "text" for place in usual)
    doubtful = (
        worded or in_turn or set(years) & set(unlike) or 1 < len({cells[p] for p in unlike}) == len(cells)
    )
    labelled = doubtful and any(kind(cell) == "text" for cell in first)
    if any(labelled or not name.isdecimal() or int(name) > len(first) for name in asked) or (
        worded and years
    ):
        return True
    if doubtful:
        raise DataError(
            f"row {number}, with {next(iter(cells.values()))!r}, may hold headings or data: add "
            f"--header {number} for headings, or --header {number - 1} for data"
        )
    return False
