"""From a file's bytes to its cells as text. Libraries decode it, find its dialect and split it."""

import csv
import io
import re
import zipfile
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import polars as pl
import polars.selectors as cs

from infogeo.cli.tables import Reading
from infogeo.cli.tables.cells import VALUES, kind, rises_by
from infogeo.cli.tables.layout import HEAD
from infogeo.errors import DataError

_HEAD_SIZE = 2**20  # characters from which the dialect is judged
UNSAVED = "#NOT-CALCULATED!"
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_EXCEL_ORIGIN = datetime(1899, 12, 30)  # allows for Excel's 29 February 1900
_PLAIN_QUOTE = "\ufdd0"  # a noncharacter, in place of a quotation mark that quotes nothing
_ROW_NAMES = re.compile(r'".*\n"[^:\n]*[\d"]\n|  .*\n[01] ')  # as R writes a table, or R or pandas prints one
_UNIT = re.compile(r" ([kcmµn][gmls]|lbs?|oz|ft|min|hours?|days?|\S*[%°/$€£]\S*)$")  # and surely no label


class Sheet(NamedTuple):
    """Every row of a file, filled up with empty cells, and what the file itself says about them."""

    cells: pl.DataFrame
    lengths: Mapping[int, int]  # how many cells a text has in each of its first rows, by the row's number
    typed: Mapping[int, list[int]]  # by column, the rows that store a number, which has no decimal mark
    separator: str | None = None
    header: int | None = None
    origin: datetime | None = _EXCEL_ORIGIN  # of serial dates


def open_sheet(content: bytes, reading: Reading) -> Sheet:
    """Open a workbook, a parquet file or a text table."""
    if not content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")):
        return _split(content, reading)
    try:
        if content.startswith(b"PAR1"):
            table = pl.read_parquet(content).drop(cs.starts_with("__index_level_") & cs.integer())
            rows = table.cast({cs.decimal(): pl.Float64}).rows()
            rows = [("NA",) if row.count(None) == len(row) else row for row in rows]  # missing, not a gap
            return _sheet([table.columns, *rows])._replace(header=1)
        return _workbook(content, reading.sheet)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each format has errors of its own
        raise DataError(f"this is no sound workbook (xlsx, xls or ods) or parquet file ({error})") from None


def _split(content: bytes, reading: Reading) -> Sheet:
    import chardet

    encoding = reading.encoding or chardet.detect(content, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError("this is no text, workbook or parquet file. If it is text, add --encoding")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="replace").read().lstrip("\ufeff")
    except UnicodeError as error:
        raise DataError(f"this is not {encoding} text ({error})") from None
    head = enumerate(text[:_HEAD_SIZE].split("\n", HEAD)[:HEAD][: reading.last_row], 1)
    lines = [line for row, line in head if row not in reading.skip_rows]
    separator = reading.separator or _separator(lines, reading.decimal)
    row_names = separator in " \t" and _ROW_NAMES.match(text)
    mark = separator if separator.isascii() else "\x1f"
    if gap := _aligning_gap(lines, separator):
        trimmed = pl.Series(text.split("\n")).str.strip_chars(" ")
        text, mark = trimmed.str.replace_all(gap, "\t").str.join("\n").item(), "\t"
    elif mark == " ":
        text = "\n".join(" ".join(line.split()) for line in f"\n{text}".split("\n"))
        text = text.replace("\n# ", "\n#").replace(' ""\n', ' "\t"\n')[1:]  # an empty cell is not absent
    elif mark != separator:
        text = text.replace(separator, mark)
    content = (text := _strict_quotes(text, mark)).encode()
    try:
        rows = csv.reader(map(bytes.decode, io.BytesIO(content)), delimiter=mark)
        lengths = dict(islice(((number, len(row)) for number, row in enumerate(rows, 1) if row), 2 * HEAD))
        if row_names and lengths.get(1, 0) + 1 == lengths.get(2):
            content, lengths[1] = mark.encode() + content, lengths[2]
        # One column more than any of these rows has shows a later row that is too long.
        content = f"{mark.join(map(str, range(max(lengths.values(), default=0) + 1)))}\n".encode() + content
        cells = pl.read_csv(content, separator=mark, infer_schema=False, truncate_ragged_lines=True)
    except (csv.Error, pl.exceptions.PolarsError) as error:
        raise DataError(f"it cannot be split at {separator!r}: see --separator ({str(error)[:60]})") from None
    if _PLAIN_QUOTE in text:
        cells = cells.select(pl.all().str.replace_all(_PLAIN_QUOTE, '"'))
    return Sheet(cells.fill_null(""), lengths, {}, separator)


def _strict_quotes(text: str, mark: str) -> str:
    """Leave quotation marks only around whole cells, with no padding, since polars takes no others."""
    edge = re.escape(mark)
    cell = rf'("([^"\n]|"")*"|[^"\n{edge}]*)'
    if '"' not in text or pl.Series([text]).str.contains(rf"^({cell}[\n{edge}])*{cell}$").item():
        return text
    if mark != " " and (' "' in text or '" ' in text):
        text = re.sub(f'(?m)(^|{edge}) +(?=")|(?<=") +(?=$|{edge})', r"\1", text)
    # A match takes a run of quoted cells, or of other marks, for speed.
    runs = rf'((?:{_quoted(mark)}[^"]*){{1,999}})|"(?:[^"]*"(?<![{edge}\n]")){{0,999}}'
    return re.sub(runs, lambda run: run[1] or run[0].replace('"', _PLAIN_QUOTE), text)


def _quoted(marks: str) -> str:
    """Return the pattern of a whole cell in quotes, which 12", "Old" Mill and a ditto mark are not."""
    ends = rf"{re.escape(marks)}\n"
    dittos = rf'(?=[{ends}])(?=[^"\n]*\n)[^"]*[{ends}]"'
    return rf'"(?<![^{ends}]")(?!{dittos})[^"]*(?:""[^"]*)*"(?![^{ends}])'


def _aligning_gap(lines: list[str], separator: str) -> str | None:
    """Return the pattern of wide gaps, if these part the lines alike and single spaces or tabs do not."""
    gap, narrow = (r"[ \t]{2,}|\t", None) if separator == " " else (r"\t+", "\t")
    lines = [line.strip(" ") for line in lines if line.strip()]
    wide = [line for line in lines if re.search(gap, line)]
    shapes = {(len(re.findall(gap, line)), len(line.split(narrow))) for line in wide}
    aligned = len(dict(shapes)) == 1 < len(shapes) and set(lines[len(lines) // 2 :]) <= set(wide)
    return gap if separator in " \t" and aligned and not re.search(r"\d [-\d.,]+( |$)", lines[-1]) else None


def _separator(lines: list[str], decimal: str | None) -> str:
    """Return CleverCSV's choice among the marks that set off a value, or that the heading shares."""
    unquoted = re.sub(_quoted(",;\t| "), "(text)", "\n".join(lines))
    lines = [re.sub(" +", " ", line).strip(" ") for line in unquoted.split("\n") if line.strip()]
    body = [line for line in lines if not line.startswith("# ")]
    data = body[len(body) // 2 :]  # below any titles
    above = (line for line in body[len(body) // 2 :: -1] if not _has_value(line, ",;\t| "))
    heading = next(above, ",;\t|")
    found = {mark: [line.replace("(text)", "0") for line in data if mark in line] for mark in ",;\t|"}
    shared = [mark for mark in found if mark in heading and 2 * len(found[mark]) > len(data)]
    marks = [mark for mark in found if mark in shared or any(_has_value(line, mark) for line in found[mark])]
    if "," in marks and _within_cells(",", lines, data, decimal):
        marks.remove(",")
    if not marks:  # a tab leaves a single column whole
        return "\t" if _within_cells(" ", lines, data, decimal) else " "
    if len(marks) == 1:
        return marks[0]
    from clevercsv import Detector

    dialect = Detector().detect("\n".join(line[:5000] for line in body[-50:]), delimiters=marks)
    if not (dialect and dialect.delimiter):
        raise DataError("the cells are not divided alike in each row: give their --separator")
    return dialect.delimiter


def _has_value(line: str, marks: str) -> bool:
    return any(kind(cell) in VALUES for cell in re.split(f"[{marks}]", line))


def _within_cells(mark: str, lines: list[str], data: list[str], decimal: str | None) -> bool:
    """Return whether a mark belongs to values such as 12,5 and 12 kg. If it may, the heading decides."""

    def whole(line: str) -> bool:
        cells = [cell for cell in re.split(r"[;\t|]", line) if mark in cell]
        words = (word for cell in cells for word in cell.split(" ") if "," in word)
        in_numbers = mark == "," and all(re.search(r"\d,\d", w) and kind(w) == "number" for w in words)
        return not cells or in_numbers or any(kind(cell) in VALUES for cell in cells)

    data = [line for line in data if mark in line or kind(line) in VALUES]
    if 2 * sum(map(whole, data)) < len(data):
        return False
    divided = [line for line in data if mark in line and whole(line)]
    if not divided or mark == decimal or all(re.search(r"[;\t|]", line) for line in divided):
        return True
    usual = kind(divided[0])
    # The heading is the last line of words above the first such value.
    cut = [mark in line and whole(line) for line in lines]
    first = next(row for row, line in enumerate(lines) if cut[row] and kind(line) == usual)
    worded = (row for row in range(first) if kind(lines[row]) in ("text", "spoilt") and not cut[row])
    heading = max((row for row in worded if mark in lines[row] or lines[row][0] != "#"), default=None)
    always = all(mark in line for line in lines[heading or 0 :] if kind(line) in VALUES)
    # Before the mark, 1, 2, 3, … would number the rows, whatever the heading says.
    starts = [line.partition(mark)[0] for line in lines[first:]]
    counted = usual == "number" and len(starts) > 4 and rises_by(starts) == {1}
    if heading is not None and mark not in lines[heading]:
        if not counted:
            return True
    elif mark == " " and (not always or usual in ("date", "clock") or any(map(_UNIT.search, divided))):
        return True
    elif always and (usual == "measure" if mark == " " else heading is not None):  # 12 F, or 12,5 under x,y
        return False
    if heading is not None or (always and usual != "date"):
        raise DataError(
            f"{divided[0]!r} may be one cell or several: add --separator '{mark}' to split it there, or "
            f"--separator {'tab' if usual in VALUES else 'space'} not to"
        )
    return True


def _workbook(content: bytes, name: str | None) -> Sheet:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    shown = {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in book.sheets_metadata}
    sheets: dict[str, Any] = {
        title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(
            skip_empty_area=False, preserve_errors=True, empty_as_none=True
        )
        for title in shown
        if (shown[title] if name is None else title.casefold() == name.casefold())
    }
    titles = [
        title
        for title, rows in sheets.items()
        if name or len(shown) == 1 or any(kind(_text(cell)) in VALUES for row in rows[:HEAD] for cell in row)
    ]
    if len(titles) != 1:
        listing = ", ".join(repr(title) + ("" if shown[title] else " (hidden)") for title in shown)
        raise DataError(f"choose a sheet with --sheet: the workbook has {listing}")
    if b"xl/workbook.xml" in content:
        return _xlsx(content, titles[0], sheets[titles[0]])
    return _sheet(sheets[titles[0]])._replace(origin=None)


def _xlsx(content: bytes, title: str, rows: list[list[Any]]) -> Sheet:
    """Add what calamine does not show: formulas with no saved value, and the workbook's day 0."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    settings = archive.read("xl/workbook.xml")
    if any(re.search(rb"[<:]f[ >]", archive.read(part)) for part in archive.namelist() if "sheets/" in part):
        import openpyxl

        source = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[title]
        source.reset_dimensions()  # some programs record too few rows
        # XlsxWriter saves 0 for each formula, and asks for them to be calculated on opening.
        unsaved = (None, 0) if b'fullCalcOnLoad="1"' in settings else (None,)
        pairs = (zip_longest(cells, values) for cells, values in zip_longest(source.rows, rows, fillvalue=()))
        rows = [
            [UNSAVED if cell and cell.data_type == "f" and value in unsaved else value for cell, value in row]
            for row in pairs
        ]
    mac = re.search(rb"date1904=.(1|true)", settings)
    return _sheet(rows)._replace(origin=datetime(1904, 1, 1) if mac else _EXCEL_ORIGIN)


def _sheet(rows: list[Any]) -> Sheet:
    columns = dict(enumerate(zip_longest(*rows))) or {0: (None,)}
    cells = pl.DataFrame({str(place): list(map(_text, column)) for place, column in columns.items()})
    typed = {
        place: [row for row, value in enumerate(column, 1) if type(value) in (int, float)]
        for place, column in columns.items()
    }
    return Sheet(cells, {}, typed)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, timedelta):  # how a workbook holds 24:00
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return "" if value is None else str(getattr(value, "value", value))  # an error's value is its name
