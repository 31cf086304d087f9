"""From a file to rows of cells, numbered as an editor or a spreadsheet numbers them."""

import csv
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from infogeo.cli.tables.cells import is_value, kind
from infogeo.errors import DataError

Row = tuple[int, list[str]]

HEAD = 500  # rows from which the layout is judged
_SEPARATORS = "\t;|, "
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "this is an old or encrypted Excel file: save it as xlsx or CSV",
    b"\x1f\x8b": "this file is compressed: unpack it first",
    b"\xff\xfe": "this file is in UTF-16: add --encoding utf-16",
    b"\xfe\xff": "this file is in UTF-16: add --encoding utf-16",
}


@dataclass(frozen=True)
class Reading:
    """The user's word on how to read a table. None leaves a matter to the file."""

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    last_row: int | None = None
    sheet: str | None = None
    encoding: str | None = None
    drop_missing: bool = False


def split(content: bytes, reading: Reading) -> tuple[Iterator[Row], str | None]:
    """Return the rows of a text file or a workbook, and the separator, which a workbook lacks."""
    if content.startswith(b"PK\x03\x04"):
        return islice(enumerate(_sheet(content, reading.sheet), 1), reading.last_row), None
    if reading.encoding is None:
        for start, problem in _NOT_TEXT.items():
            if content.startswith(start):
                raise DataError(problem)
    text = io.TextIOWrapper(io.BytesIO(content), reading.encoding or "utf-8-sig", errors="replace")
    try:
        head = list(islice(text, HEAD))
    except UnicodeError as error:
        raise DataError(f"this is not {reading.encoding} text ({error})") from None
    if sum(line.count("\0") for line in head) > len(head) / 2:
        raise DataError("this is not a table in UTF-8: save it as CSV or xlsx, or give its --encoding")
    separator = reading.separator or _separator(
        head[reading.header or 0 : reading.last_row], head[: reading.last_row], reading
    )
    text.seek(0)
    return islice(_records(text, separator), reading.last_row), separator


def _reader(lines: Any, separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip().removeprefix("#").lstrip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _records(text: io.TextIOBase, separator: str) -> Iterator[Row]:
    number = 0
    try:
        for number, cells in enumerate(_reader(text, separator, strict=True), 1):
            yield number, cells
    except csv.Error as error:
        raise DataError(
            f"row {number + 1} has a quotation mark that is not closed properly ({error})"
        ) from None


def _separator(lines: list[str], head: list[str], reading: Reading) -> str:
    """Return the separator under which most lines hold a value. A tab serves for a single column."""
    lines = [line.strip("\r\n")[:5000] for line in lines]

    def score(separator: str) -> int:
        rows = (next(_reader([line], separator), []) for line in lines)
        return sum(any(map(is_value, cells)) for cells in rows)

    # A space splits titles too, so that it has to do far better than the others.
    scores = {mark: score(mark) * (0.5 if mark == " " else 1) for mark in _SEPARATORS}
    best = max(scores.values())
    for mark in _SEPARATORS:
        used = sum(mark in line for line in lines) * 2 >= scores[mark]
        if used and scores[mark] >= 0.7 * best > 0:
            return _one_column_or_several(head, mark, reading) if mark in ", " else mark
    return _one_column_or_several(head, " ", reading) if scores["\t"] >= best > 0 else "\t"


def _one_column_or_several(lines: list[str], mark: str, reading: Reading) -> str:
    """Tell 12,5 and 1 234 as one number from two, by the header."""
    lines = [line.strip() for line in lines if line.strip()]
    whole = [line for line in lines if is_value(line)]
    if len(whole) * 2 < len(lines[lines.index(whole[0]) :] if whole else lines):
        return mark
    if any(line.startswith('"') and is_value(line[1:-1]) for line in lines):
        return ","  # whatever wrote the file would have quoted a mark within a number
    if kind(whole[0]) != "number" or reading.decimal == mark:
        return "\t"
    above = lines[: lines.index(whole[0])]
    headed = any(mark in line for line in above[-1:])
    always = all(mark in line for line in whole)
    if (above and not headed) or not (always or (headed and mark == ",")):
        return "\t"
    if headed and always and mark == ",":
        return mark
    raise DataError(
        f"{whole[0]!r} may be one number or several: add --separator '{mark}' for several columns, or "
        "--separator tab for one"
    )


def _sheet(content: bytes, name: str | None) -> Iterator[list[str]]:
    import openpyxl

    def cells(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # some programs record too few rows
        for row in sheet.iter_rows(values_only=True):
            yield ["" if value is None else str(value) for value in row]

    try:
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise DataError(f"this is not an xlsx workbook that can be read ({error})") from None
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name is None:
        chosen = [
            title
            for title in sheets
            if any(any(map(is_value, row)) for row in islice(cells(sheets[title]), HEAD))
        ]
    else:
        chosen = [title for title in sheets if title.casefold() == name.casefold()]
    if name is None and not chosen:
        return iter([])
    if len(chosen) != 1:
        raise DataError(f"choose a sheet with --sheet: the workbook has {', '.join(map(repr, sheets))}")
    return cells(sheets[chosen[0]])
