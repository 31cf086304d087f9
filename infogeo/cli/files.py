"""From a file's bytes to rows of cells. Libraries unpack, decode and split it."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from infogeo.cli.cells import VALUES, Typed, kind
from infogeo.errors import DataError

HEAD = 500  # rows from which the layout is judged
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_EXCEL_ORIGIN = datetime(1899, 12, 30)  # allows for Excel's 29 February 1900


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
    skip_rows: tuple[int, ...] = ()
    keep_totals: bool = False
    ignore: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sheet:
    """Rows from the first on, with what the file itself says about them."""

    rows: Iterator[list[str]]
    separator: str | None = None
    header: int | None = None
    origin: datetime | None = _EXCEL_ORIGIN  # of serial dates


def open_sheet(content: bytes, reading: Reading) -> Sheet:
    """Open a workbook, a parquet file or a text table."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(content, reading.sheet)
    return _parquet(content) if content.startswith(b"PAR1") else _text(content, reading)


def _text(content: bytes, reading: Reading) -> Sheet:
    import chardet

    encoding = reading.encoding or chardet.detect(content, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError(
            "this is not a text table, a workbook or a parquet file. If it is text, add --encoding"
        )
    text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace")
    try:
        head = [line.lstrip("\ufeff").strip(" \n")[:5000] for line in islice(text, HEAD)][: reading.last_row]
    except UnicodeError as error:
        raise DataError(f"this is not {encoding} text ({error})") from None
    separator = reading.separator or _separator([line for line in head if line.strip()], reading.decimal)
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    lines = (line.replace("\t", " ").strip().lstrip("# ") for line in text) if separator == " " else text
    return Sheet(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), separator)


def _separator(lines: list[str], decimal: str | None) -> str:
    """Return CleverCSV's separator, or else spaces, or a tab for one column of values such as 12,5."""
    body = lines[len(lines) // 2 :]  # below any titles
    found = _dialect("\n".join(body[:50]))
    if found not in ("", ","):
        return found
    for rival in (mark for mark in ";\t|" if lines and all(mark in line.strip() for line in lines)):
        raise DataError(f"every line holds {rival!r}, yet the cells are unclear: give their --separator")
    lines = [re.sub(r'"[^"]*"', '"', line) for line in lines]  # quoted cells are whole anyway
    body = lines[-len(body) :]
    for mark in f"{found} ":
        if 2 * len(sample := [line for line in body if _whole(line, mark)]) < len(body) or not sample:
            return mark
        forms = [kind(line) if kind(line) in VALUES else len(line.split()) for line in (*lines, sample[-1])]
        first = next(row for row, line in enumerate(lines) if forms[row] == forms[-1] and _whole(line, mark))
        whole = [line for line in lines[first:] if _whole(line, mark)]
        cut, heading = [line for line in whole if mark in line], lines[first - 1] if first else ""
        headed, always = mark in heading, len(cut) == len(whole)
        if not cut or mark == decimal or kind(cut[0]) in ("date", "clock") or (heading and not headed):
            continue
        if headed and always and (mark == "," or kind(cut[0]) == "measure"):
            return mark
        if (always and kind(cut[0]) != "measure") or (mark == "," and (headed or always)):
            other = "space" if mark == "," and kind(cut[0]) not in VALUES else "tab"
            raise DataError(
                f"{cut[0]!r} may be one number or several: add --separator '{mark}' to split it there, or "
                f"--separator {other} not to"
            )
    return "," if '"' in body else "\t"


def _dialect(text: str) -> str:
    if not (marks := [mark for mark in ",;\t|" if mark in text]):
        return ""
    from clevercsv import Detector

    return getattr(Detector().detect(text, delimiters=marks), "delimiter", None) or ""


def _whole(line: str, mark: str) -> bool:
    """Return whether the mark, wherever the line has it, could be part of a value."""
    if line == '"' or kind(line) in VALUES:
        return line[:1] != mark
    words = line.split()
    numbers = all(re.search(r"\d,\d", word) and kind(word) in VALUES for word in words if "," in word)
    return mark == "," and numbers and any(word == '"' or kind(word) in VALUES for word in words)


def _typed(value: Any) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        return Typed(repr(value).removesuffix(".0"))
    if isinstance(value, timedelta):  # how a workbook holds 24:00
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return "" if value is None else str(getattr(value, "value", value))  # an error's value is its name


def _parquet(content: bytes) -> Sheet:
    import polars as pl

    try:
        table = pl.read_parquet(content).drop(pl.selectors.starts_with("__index_level_"))
    except pl.exceptions.PolarsError as error:
        raise DataError(f"this parquet file cannot be read ({error})") from None
    rows = table.cast({pl.selectors.decimal(): pl.Float64}).iter_rows()
    return Sheet((list(map(_typed, row)) for part in ([table.columns], rows) for row in part), header=1)


def _workbook(content: bytes, name: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in book.sheets_metadata}
        sheets: dict[str, list[list[Any]]] = {
            title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True, empty_as_none=True
            )
            for title, visible in titles.items()
            if (visible if name is None else title.casefold() == name.casefold())
        }
        filled = [
            title
            for title, rows in sheets.items()
            if any(kind(_typed(cell)) in VALUES for row in rows[:HEAD] for cell in row)
        ]
        if len(filled) > 1 or not sheets or (not filled and len(titles) > 1 and name is None):
            listing = ", ".join(repr(title) + " (hidden)" * (not shown) for title, shown in titles.items())
            raise DataError(f"choose a sheet with --sheet: the workbook has {listing}")
        title = (filled or list(sheets))[0]
        origin = _formulas(content, title, sheets[title]) if b"xl/workbook.xml" in content else None
    except DataError:
        raise
    except (CalamineError, zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise DataError(f"this is not an xlsx, xls or ods workbook that can be read ({error})") from None
    return Sheet((list(map(_typed, row)) for row in sheets[title]), origin=origin)


def _formulas(content: bytes, title: str, rows: list[list[Any]]) -> datetime:
    """Mark an xlsx sheet's formulas with no saved value, and return its day 0. Calamine shows neither."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    settings, sheets = archive.read("xl/workbook.xml"), (n for n in archive.namelist() if "/worksheets/" in n)
    if any(re.search(rb"[<:]f[ >]", archive.read(sheet)) for sheet in sheets):
        import openpyxl

        sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[title]
        sheet.reset_dimensions()  # some programs record too few rows
        places = [(c.row - 1, c.column - 1) for row in sheet.iter_rows() for c in row if c.data_type == "f"]
        for row, column in places:
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [None] * (column + 1 - len(rows[row]))
        # XlsxWriter saves 0 for each formula, and asks for them to be calculated on opening.
        zeros = b'fullCalcOnLoad="1"' in settings and all(rows[r][c] in (0, None) for r, c in places)
        for row, column in places:
            if zeros or rows[row][column] is None:
                rows[row][column] = "#NOT-CALCULATED!"
    return datetime(1904, 1, 1) if re.search(rb"date1904=.(1|true)", settings) else _EXCEL_ORIGIN
