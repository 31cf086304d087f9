"""Where the data begin, and what the columns are called."""

import re
from collections import Counter
from dataclasses import dataclass

from infogeo.cli.tables.cells import is_value, kind
from infogeo.cli.tables.rows import Row
from infogeo.errors import DataError

# A value spoilt by a sign or a word, such as "<0.5", "12 kg", "about 12" or "inf".
_SPOILT = re.compile(
    r"(?:[-+<>~≈$€£(*]+ ?|(?:about|approx|circa|ca|c|est)\.? ?)\d.*"
    r"|\d+[.,]\d.*|\d+ ?[-+*%?]|[+-]?inf(?:inity)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Column:
    """A column's place from 0, its labels with the best first, and the commonest kind of value in it."""

    place: int
    labels: tuple[str, ...]
    kind: str

    @property
    def name(self) -> str:
        return self.labels[0] if self.labels else f"column {self.place + 1}"


def layout(head: list[Row], header: int | None) -> tuple[int, list[Column]]:
    """Return the place in `head` of the first row of data, and the columns. No row of `head` is empty."""
    if header is None:
        start = _start(head)
    else:
        start = next((place for place, (number, _) in enumerate(head) if number > header), len(head))
    if start == len(head):
        last = f" (its last row begins {head[-1][1][0][:40]!r})" if head else ""
        raise DataError(f"the table has no rows of numbers or dates{last}")
    body = [cells for _, cells in head[start:]]
    width = Counter(map(_width, body)).most_common(1)[0][0]
    above = _labels(head[:start], width, _value_places(body), header)
    if header is None and not above and any(_opens_with_year(body, place) for place in range(width)):
        row = head[start][0]
        raise DataError(
            f"row {row} may hold years as headings: add --header {row} if so, or --header {row - 1} if not"
        )
    if above:
        width = max(map(len, above))
    elif header is None or header == 0:
        width = max(width, Counter(map(len, body)).most_common(1)[0][0])
    columns = []
    for place in range(width):
        labels = tuple(
            label for cells in above if (label := _cell(cells, place).lstrip("# ") or _cell(cells, place))
        )
        kinds = Counter(kind(_cell(cells, place)) for cells in body)
        values = [name for name, _ in kinds.most_common() if name not in ("missing", "text")]
        columns.append(Column(place, labels, values[0] if values else "text" if kinds["text"] else "missing"))
    return start, columns


def _opens_with_year(rows: list[list[str]], place: int) -> bool:
    """Return whether a column starts with a year, and goes on with numbers that are nothing like it."""
    first, *rest = (_cell(cells, place) for cells in rows)
    others = [len(re.split(r"[.,]", cell.lstrip("+-"))[0]) for cell in rest if kind(cell) == "number"]
    return bool(re.fullmatch(r"(19|20)\d\d", first) and others and 4 not in others)


def _cell(cells: list[str], place: int) -> str:
    return cells[place].strip() if place < len(cells) else ""


def _width(cells: list[str]) -> int:
    return max(place + 1 for place, cell in enumerate(cells) if cell.strip())


def _value_places(rows: list[list[str]]) -> dict[int, str]:
    """Return the places of the columns that mostly hold one kind of value, with that kind."""
    kinds = ([(place, kind(cell)) for place, cell in enumerate(cells) if is_value(cell)] for cells in rows)
    valued = list(filter(None, kinds))
    counts = Counter(pair for pairs in valued for pair in pairs)
    return dict(sorted(pair for pair, count in counts.items() if count * 2 > len(valued)))


def _start(head: list[Row]) -> int:
    rows = [cells for _, cells in head]
    places = _value_places(rows[len(rows) // 2 :]) or _value_places(rows)
    full = [bool(places) and all(kind(_cell(cells, i)) == places[i] for i in places) for cells in rows]
    if not any(full):
        return len(head)
    start = full.index(True)
    # Export details, such as "Station,1234", may look like data, but stop short of the table's width.
    width = Counter(map(_width, rows[len(rows) // 2 :])).most_common(1)[0][0]
    for place in range(start + 1, min(len(rows) - 1, 30)):
        if _width(rows[place - 1]) >= width and full[place - 1]:
            break
        if full[place + 1] and _width(rows[place]) >= width and not any(map(is_value, rows[place])):
            start = place + 1
            break
    while start and _is_damaged(rows, start - 1, places):
        start -= 1
    numbered = [cell.strip() for cell in rows[start]]
    indexed = start == 0 and [_cell(cells, 0) for cells in rows[1:3]] == ["0", "1"]
    if indexed and numbered == ["", *map(str, range(len(numbered) - 1))]:
        return start + 1  # pandas numbers columns that have no names
    return start


def _is_damaged(rows: list[list[str]], place: int, places: dict[int, str]) -> bool:
    """Return whether a row just above the first sound one is data too, and so must not be passed over."""

    def cells(row: list[str]) -> list[str]:
        return [_cell(row, column) for column in places]

    own = cells(rows[place])
    if not any(own):
        return place > 0 and len(rows[place]) > max(places)
    if len(places) > 1 and set(own) == {"-"}:
        return False  # a row of units, for pure numbers
    expected = zip(own, places.values(), strict=True)
    if all(kind(cell) in (usual, "missing") or _SPOILT.fullmatch(cell) for cell, usual in expected):
        return True
    # Words beside values are a header such as "site,2020", unless a row of names stands higher up.
    higher = (cells(row) for row in reversed(rows[:place]))
    names = next((row for row in higher if not any(map(is_value, row))), [""])
    return any(map(is_value, own)) and len(names) > 1 and all(names[1:])


def _labels(above: list[Row], width: int, places: dict[int, str], header: int | None) -> list[list[str]]:
    """Return the rows of names and units over the data, with the likeliest row of names first."""
    if header is not None:
        return [cells for number, cells in above if number == header]
    block: list[Row] = []
    for number, cells in reversed(above[-3:]):
        if block and number + 1 != block[-1][0]:
            break
        block.append((number, cells))
    # A row with one cell over several columns is a title.
    rows = [cells for _, cells in block if len(cells) > 1 or width == 1]

    def unfit(cells: list[str]) -> tuple[int, bool]:
        labels = [_cell(cells, place) for place in places]
        return sum(label in ("", "-") or label[0] in "([" for label in labels), any(map(is_value, labels))

    return sorted(rows, key=unfit)
