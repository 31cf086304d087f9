"""Workbooks and parquet files, whose cells have types."""

import io
import re
import zipfile
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import Any

import polars as pl
import polars.selectors as cs

from infogeo.cli.tables.cells import HEAD, UNSAVED, VALUES, kind
from infogeo.cli.tables.sheet import Sheet
from infogeo.errors import DataError

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")


def typed_sheet(content: bytes, name: str | None) -> Sheet:
    try:
        if content.startswith(b"PAR1"):
            table = pl.read_parquet(content).drop(cs.starts_with("__index_level_") & cs.integer())
            # By way of its text, a single-precision 37.1 stays 37.1.
            exact = (cs.by_dtype(pl.Float32) | cs.decimal()).cast(pl.String).cast(pl.Float64)
            rows = table.with_columns(exact).rows()
            rows = [("NA",) if row.count(None) == len(row) else row for row in rows]  # missing, not a gap
            return _sheet([table.columns, *rows])._replace(header=1)
        return _workbook(content, name)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each format has errors of its own
        raise DataError(f"this is no sound workbook (xlsx, xls or ods) or parquet file ({error})") from None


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
    sheet = _sheet(rows)
    return (
        sheet._replace(origin=datetime(1904, 1, 1)) if re.search(rb"date1904=.(1|true)", settings) else sheet
    )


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
