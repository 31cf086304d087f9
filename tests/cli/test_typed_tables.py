"""Workbooks and Parquet files, whose cells have types."""

import io
import re
import zipfile
from datetime import datetime

import polars as pl
import pytest
import xlwt

from infogeo import DataError
from tests.cli.tables import VALUES, read, values, workbook


def test_a_workbook_reads_like_text():
    rows = [["Floods"], [], [None, "year", "flow"], *([None, 1950, value] for value in VALUES)]
    assert values(workbook(notes=[["Read me"]], floods=rows), "flow") == VALUES
    with pytest.raises(DataError, match="--sheet"):
        values(workbook(a=rows, b=[[1.234], [987]]))
    assert values(workbook(a=rows, b=[[1.234], [987]]), sheet="B") == [1.234, 987]


def test_parquet_keeps_its_names_and_types():
    table = pl.DataFrame({"2022": [1, 2, None], "2023": VALUES, "text": ["1,5", "2,5", "3"]})
    table.write_parquet(content := io.BytesIO())
    assert values(content.getvalue(), "2023", decimal=",") == VALUES
    assert values(content.getvalue(), "text") == [1.5, 2.5, 3]
    assert values(content.getvalue(), "2022", drop_missing=True) == [1, 2]
    with pytest.raises(DataError, match="parquet"):
        values(content.getvalue()[:-20])


def test_single_precision_in_parquet_is_read_as_it_was_typed():
    pl.DataFrame({"x": [37.1, 36.9, 1e-7]}, {"x": pl.Float32}).write_parquet(content := io.BytesIO())
    assert values(content.getvalue()) == [37.1, 36.9, 1e-7]


def test_a_null_in_parquet_is_missing_rather_than_an_empty_row():
    pl.DataFrame({"x": [1.5, 2.5, None]}).write_parquet(content := io.BytesIO())
    with pytest.raises(DataError, match="--drop-missing"):
        values(content.getvalue())


def test_an_open_document_sheet_is_read():
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    cells = "".join(f"<table:table-row>{cell.format(value)}</table:table-row>" for value in VALUES)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{cells}</table:table>')
    assert values(content.getvalue()) == VALUES


def test_an_old_excel_workbook_keeps_its_numbers_dates_and_hidden_sheets():
    book, stamp = xlwt.Workbook(), xlwt.easyxf(num_format_str="dd/mm/yyyy hh:mm")
    floods, draft = book.add_sheet("floods"), book.add_sheet("draft")
    draft.write(0, 0, 7)
    draft.visibility = 1
    floods.write(1, 0, "when")
    floods.write(1, 1, "flow")
    for row, value in enumerate([1.712, "1,75", 3], 2):
        floods.write(row, 0, datetime(2024, 2, row, 8, 15), stamp)
        floods.write(row, 1, value)
    book.save(content := io.BytesIO())
    assert values(content.getvalue()) == [1.712, 1.75, 3]
    assert values(content.getvalue(), sheet="draft") == [7]
    dates = read(content.getvalue(), "when")
    assert (dates.rows[0], dates.cells["x"]["text"][0]) == (3, "2024-02-02 08:15:00")
    with pytest.raises(DataError, match="workbook"):
        values(content.getvalue()[:1500])


def edited(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(old, new, source.read(name)))
    return copy.getvalue()


def test_a_typed_number_is_never_read_again_as_text():
    assert values(workbook(a=[["x"], [1.712], [1.655], ["1,75"]])) == [1.712, 1.655, 1.75]
    assert values(workbook(a=[["x"], [1.712], ["1.234"]]), decimal=",") == [1.712, 1234]
    with pytest.raises(DataError, match=r"'1,234'.*--decimal"):
        values(workbook(a=[["x"], [1.712], ["1,234"]]))


def test_a_hidden_sheet_is_read_only_when_named():
    content = edited(workbook(old=[[1], [2]], new=[[3], [5]]), rb'(name="old"[^>]*)visible', rb"\1hidden")
    assert (values(content), values(content, sheet="old")) == ([3, 5], [1, 2])
    with pytest.raises(DataError, match=r"'old' \(hidden\)"):
        values(edited(content, rb'(name="new"[^>]*)visible', rb"\1hidden"))


def test_a_formula_with_no_saved_value_is_a_missing_cell():
    content = workbook(a=[["x"], [1], [2], ["=A2*7"], ["=A3*7"]])
    for unsaved in (content, edited(content, rb"<v ?/>|<v></v>", b"<v>0</v>")):
        with pytest.raises(DataError, match=r"row 4 .* formula"):
            values(unsaved)
        assert values(unsaved, drop_missing=True) == [1, 2]
    assert values(edited(content, rb"<v ?/>|<v></v>", b"<v>7</v>")) == [1, 2, 7, 7]
    assert values(edited(content, rb'(r="A[45]")>', rb'\1 t="str">')) == [1, 2]  # the saved value is ""


def test_a_truncated_sheet_is_refused():
    content = workbook(a=[["x"], *([row] for row in range(50))])
    for broken in (edited(content, rb'(?s)<row r="30".*', b""), edited(content, rb'(?s)r="A30".*', b"")):
        with pytest.raises(DataError, match="workbook"):
            values(broken)
