import io

import numpy as np
import openpyxl
import pytest

from infogeo import DataError
from infogeo.cli.column_roles import assign
from infogeo.cli.files import Reading
from infogeo.cli.table import read_head, read_table

VALUES = [1234.5, -2.25, 0.125]


def read(content, column=None, **reading):
    content = content.encode() if isinstance(content, str) else content
    given = {} if column is None else {"x": column}
    head = read_head(content, how := Reading(**reading), given.values())
    return read_table(head, lambda columns: assign(["x"], given, columns), how)


def values(content, column=None, **reading):
    return read(content, column, **reading).numbers("x").tolist()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


ONE_COLUMN = {
    "plain": "flow\n1234.5\n-2.25\n0.125\n",
    "no header": "1234.5\n-2.25\n0.125",
    "mark and CRLF": "\ufeffflow\r\n1234.5\r\n-2.25\r\n0.125\r\n",
    "mark and no header": "\ufeff1234.5\r-2.25\r0.125\r",
    "title": "Floods, 1950 to 1952\n\nflow\n1234.5\n-2.25\n0.125\n",
    "title touching": "Floods at gauge 12\nflow 2020\n1234.5\n-2.25\n0.125\n",
    "date as title": "2024-01-01\nflow\n1234.5\n-2.25\n0.125\n",
    "number in title": "Gauge 12, 1950\nflow\n1234.5\n-2.25\n0.125\n",
    "empty rows": "\nflow\n\n1234.5\n  \n-2.25\n\n0.125\n\n",
    "decimal commas": "flow\n1234,5\n-2,25\n0,125\n",
    "quoted decimal commas": 'flow\n"1234,5"\n"-2,25"\n"0,125"\n',
    "thousands": 'flow\n"1,234.5"\n-2.25\n0.125\n',
    "unquoted thousands": "flow\n1,234.5\n-2.25\n0.125\n",
    "typography": "peak flow\n1\u202f234,5\n−2,25\n0,125\n",
    "comma in heading": "flow, peak\n1234.5\n-2.25\n0.125\n",
    "text beside": "site,flow\nUpper Mill,1234.5\nWeir 2,-2.25\nFord,0.125\n",
    "row numbers": ",flow\n0,1234.5\n1,-2.25\n2,0.125\n",
    "numbered heading": ",0\n0,1234.5\n1,-2.25\n2,0.125\n",
    "trailing separator": "flow;\n1234,5;\n-2,25;\n0,125;\n;\n",
    "named like the variable": "year,X \n1950,1234.5\n1951,-2.25\n1952,0.125\n",
}
TWO_COLUMNS = {
    "commas": "year,flow\n1950,1234.5\n1951,-2.25\n1952,0.125\n",
    "semicolons": "Year;FLOW \n1950;1.234,5\n1951;-2,25\n1952;0,125\n",
    "tabs": "year\tflow (m³/s)\n1950\t1234,5\n1951\t-2,25\n1952\t0,125\n",
    "spaces": "# year   flow\n 1950  1234.5\n 1951   -2.25\n 1952   0.125\n",
    "units": "year,flow\n,m3/s\n1950,1234.5\n1951,-2.25\n1952,0.125\n",
    "details": "sep=,\nStation,1234\nExported,2024-01-01\n\nyear,flow\n1950,1234.5\n1951,-2.25\n1952,0.125\n",
    "Windows text": "année;flow\n1950;1234,5\n1951;-2,25\n1952;0,125\n".encode("cp1252"),
}


@pytest.mark.parametrize("form", ONE_COLUMN)
def test_a_lone_column_of_numbers_needs_no_option(form):
    assert values(ONE_COLUMN[form]) == VALUES


@pytest.mark.parametrize("form", TWO_COLUMNS)
def test_a_column_is_found_by_name_or_number_and_never_guessed(form):
    assert values(TWO_COLUMNS[form], "flow") == values(TWO_COLUMNS[form], "2") == VALUES
    with pytest.raises(DataError, match="--column"):
        values(TWO_COLUMNS[form])


@pytest.mark.parametrize(
    ("content", "message", "settings", "expected"),
    [
        ("site,2020\nA,1\nB,3\n", "--header 1", {"header": 1}, [1, 3]),
        ("peak flow\n1 234\n2 345\n", "--separator", {"separator": "\t"}, [1234, 2345]),
        ("x,y\n,0\n66,1\n70,0\n", "row 2 .*--drop-missing", {"drop_missing": True}, [66, 70]),
        ("x,y\n66,1\n70,0\nThe end\n", "--last-row 3", {"last_row": 3}, [66, 70]),
        ("x,y\n66,1\n70\n", "--separator", {"separator": ","}, [66, 70]),
        ("12,5\n13,25\n", "--separator", {"separator": "\t"}, [12.5, 13.25]),
        ("n;x\n1;1.234\n2;987\n", "--decimal", {"decimal": ","}, [1234, 987]),
        ('x\n"1,234"\n987\n', "--decimal", {"decimal": "."}, [1234, 987]),
        ("x\n1\nn/a\n3\n", "row 3 .*--drop-missing", {"drop_missing": True}, [1, 3]),
        ("x\nNA\n1\n3\n", "row 2 .*--drop-missing", {"drop_missing": True}, [1, 3]),
        ("n,x\n1,\n2,5\n3,6\n", "row 2 .*--drop-missing", {"drop_missing": True}, [5, 6]),
        ("n,x\n1,4\n2,5\nTotal,9\n", "--last-row 3", {"last_row": 3}, [4, 5]),
        ("x\n1\n2\n3\n4\n10\n", "--last-row 5", {"last_row": 6}, [1, 2, 3, 4, 10]),
        ("x\n1\n2\n\nSource: a gauge\n", "--last-row 4", {"last_row": 4}, [1, 2]),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(content, message, settings, expected):
    with pytest.raises(DataError, match=message):
        values(content)
    assert values(content, **settings) == expected


@pytest.mark.parametrize("spoilt", ["about 12", "<0.5", "12.5 kg", "inf", "#DIV/0!", "(3)"])
@pytest.mark.parametrize("row", [2, 3, 5])
def test_a_spoilt_cell_is_named_wherever_it_stands(spoilt, row):
    lines = ["x", "1.5", "2.5", "3.5", "4.5"]
    lines[row - 1] = spoilt
    with pytest.raises(DataError, match=f"row {row} "):
        values("\n".join(lines))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ("n,x\n1,2.5\n2,1,234.5\n3,4.5\n", "row 3 has 3 cells"),
        ("n,x\n1,2,5\n2,3,5\n", "row 2 has 3 cells"),
        ('n,x\n1,2\n"2,3\n3,4\n', "quotation mark"),
        ("x\n1.5\n2,5\n3.5\n", "row 3"),
        ("n,x\n1,2\n2,3\nn,x\n3,4\n4,5\n", "row 4"),
        ("x,X,x\n1,2,3\n", "columns 1 and 3"),
        ("id,flow\n1,\n2,\n", "--column"),
        (b"PK\x03\x04 broken", "xlsx"),
    ],
)
def test_a_broken_table_is_refused(content, message):
    with pytest.raises(DataError, match=message):
        values(content)


@pytest.mark.parametrize("header", ["rain,x", ",x", "rain,x\n"])
def test_words_in_another_column_do_not_hide_the_first_rows(header):
    assert values(f"{header}\ntrace,1\ntrace,2\n0.5,3\n0.7,4\n0.1,5\n0.2,6\n") == [1, 2, 3, 4, 5, 6]


def test_a_heading_may_be_a_number():
    assert values("Peaks,,\nmonth,2020,2021\n1,5,6\n2,7,8\n", "2020") == [5, 7]


def test_rows_that_are_left_out_are_reported():
    table = read("Title\nx\n1\n-\n3\n", drop_missing=True)
    assert table.rows.tolist() == [3, 5]
    assert "row 3" in table.notes[0]
    assert "row 4" in table.notes[1]


def test_a_late_row_still_settles_the_decimal_mark():
    assert values("n;x\n" + "1;2\n" * 2000 + "2;2,5\n")[-1] == 2.5


def test_numbers_are_read_to_the_last_bit():
    exact = np.random.default_rng(0).lognormal(0, 20, 200).tolist()
    assert values("\n".join(map(repr, exact))) == exact


def test_a_workbook_reads_like_text():
    rows = [["Floods"], [], [None, "year", "flow"], *([None, 1950, value] for value in VALUES)]
    assert values(workbook(notes=[["Read me"]], floods=rows), "flow") == VALUES
    with pytest.raises(DataError, match="--sheet"):
        values(workbook(a=rows, b=[[1.234], [987]]))
    assert values(workbook(a=rows, b=[[1.234], [987]]), sheet="B") == [1.234, 987]


def test_flags_are_ones_and_zeros():
    assert values("ok\nTRUE\nfalse\nYes\n") == [1, 0, 1]
