import gzip
from dataclasses import asdict

import numpy as np
import pytest
from click.testing import CliRunner

from infogeo import DataError
from infogeo.cli import inputs
from infogeo.cli.tables import Reading
from tests.cli.tables import VALUES, read, values, workbook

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
    "inches beside": 'pipe,flow\n12" steel,1234.5\n6" lead,-2.25\nclay,0.125\n',
    "padded quotes": 'flow, site\n1234.5, "Mill, upper"\n-2.25, "Weir"\n0.125, Ford\n',
    "two lines in a cell": 'site,flow\n"Upper\nMill",1234.5\nWeir,-2.25\n"Old\nFord",0.125\n',
    "short rows": "flow,remark\n1234.5\n-2.25,dry\n0.125,low\n",
    "trailing separator": "flow;\n1234,5;\n-2,25;\n0,125;\n;\n",
    "title and no header": "Floods\nMill,1234.5\nWeir,-2.25\nFord,0.125\n",
    "comment and no header": "# from the gauge\nMill 1234.5\nWeir -2.25\nFord 0.125\n",
    "long preamble": "# a remark, at length\n" * 60 + "site\tflow\nMill\t1234.5\nWeir\t-2.25\nFord\t0.125\n",
    "quotes in a title": '"Peak" flows\nflow\n1234.5\n-2.25\n0.125\n',
    "inches and quotes": 'pipe,flow\n12" steel,1234.5\n"lead, old",-2.25\nclay 6",0.125\n',
    "ditto marks": 'site,flow\nMill,1234.5\n",-2.25\n",0.125\n',
    "unclosed quotes": 'site,flow\n"Mill,1234.5\nWeir,-2.25\n"Ford,0.125\n',
    "spaces and lists": "tags flow\na,b 1234.5\nc;d -2.25\ne|f,g 0.125\n",
    "semicolons and commas": "site, area;flow, m3/s\nMill, Kent;1234,5\nWeir, Kent;-2,25\nFord, Fife;0,125\n",
    "months beside": "month,flow\n2024-01,1234.5\n2024-02,-2.25\n2024-03,0.125\n",
    "addresses beside": "site,flow\n4 Mill Road,1234.5\n17 Weir Lane,-2.25\n2 Ford Street,0.125\n",
    "no remarks": "flow,notes\n1234.5,\n-2.25,\n0.125,\n",
    "number in heading": "28 day strength\n1234.5\n-2.25\n0.125\n",
    "R's row names": '"site" "flow"\n"1" "Old Mill" 1234.5\n"2" "Weir" -2.25\n"3" "Ford" 0.125\n',
    "printed row numbers": "      flow\n0  1234.5\n1   -2.25\n2   0.125\n",
    "named like the variable": "year,X \n1950,1234.5\n1951,-2.25\n1952,0.125\n",
}
TWO_COLUMNS = {
    "commas": "year,flow\n1950,1234.5\n1951,-2.25\n1952,0.125\n",
    "semicolons": "Year;FLOW \n1950;1.234,5\n1951;-2,25\n1952;0,125\n",
    "tabs": "year\tflow (m³/s)\n1950\t1234,5\n1951\t-2,25\n1952\t0,125\n",
    "spaces": "# year   flow\n 1950  1234.5\n 1951   -2.25\n 1952   0.125\n",
    "spaces and decimal commas": "year flow\n1950 1234,5\n1951 -2,25\n1952 0,125\n",
    "padded commas": "year, flow\n1950, 1234.5\n1951, -2.25\n1952, 0.125\n",
    "semicolons and short rows": "year;flow;depth\n1950;1234,5;1,5\n1951;-2,25\n1952;0,125\n",
    "units": "year,flow\n,m3/s\n1950,1234.5\n1951,-2.25\n1952,0.125\n",
    "details": "sep=,\nStation,1234\nExported,2024-01-01\n\nyear,flow\n1950,1234.5\n1951,-2.25\n1952,0.125\n",
    "rule": "year  flow\n----  ----\n1950  1234.5\n1951  -2.25\n1952  0.125\n",
    "thousands as the unit": "year,flow\n,1000 m3\n1950,1234.5\n1951,-2.25\n1952,0.125\n",
    "field formats": "year\tflow\tcode\n4s\t8n\t2s\n1950\t1234.5\tA\n1951\t-2.25\tA\n1952\t0.125\tP\n",
    "fixed width": "water year  flow (m3/s)\n1950        1234.5\n1951        -2.25\n1952        0.125\n",
    "aligning tabs": "year\t\tflow\tsite\n1950\t\t1234.5\tA\n1951.0000\t-2.25\tB\n1952\t\t0.125\tC\n",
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
        ("# counts\n12,5\n13,25\n", "--separator", {"separator": "\t"}, [12.5, 13.25]),
        ("12,5\n13,25\n", "--separator", {"separator": "\t"}, [12.5, 13.25]),
        ("n;x\n1;1.234\n2;987\n", "--decimal", {"decimal": ","}, [1234, 987]),
        ('x\n"1,234"\n987\n', "--decimal", {"decimal": "."}, [1234, 987]),
        ("x\n1\nn/a\n3\n", "row 3 .*--drop-missing", {"drop_missing": True}, [1, 3]),
        ("x\nNA\n1\n3\n", "row 2 .*--drop-missing", {"drop_missing": True}, [1, 3]),
        ("n,x\n1,\n2,5\n3,6\n", "row 2 .*--drop-missing", {"drop_missing": True}, [5, 6]),
        ("n,x\n1,4\n2,5\nTotal,9\n", "--last-row 3", {"last_row": 3}, [4, 5]),
        ("x\n1\n2\n3\n4\n10\n", "--last-row 5", {"last_row": 6}, [1, 2, 3, 4, 10]),
        ("site,2020\nA,1530\nB,3100\n", "--header 1", {"header": 1}, [1530, 3100]),
        ("0\n1.5\n2.5\n", "--header 1", {"header": 1}, [1.5, 2.5]),
        (
            "x\n1,34\n2,51\n3,27\n4,45\n5,9\n",
            "--separator",
            {"separator": "\t"},
            [1.34, 2.51, 3.27, 4.45, 5.9],
        ),
        ("tags,x\na;1,34\nb;2,51\n", "--separator", {"separator": ","}, [34, 51]),
        ("x\n1000 t\n3\n5\n", "--skip-rows 2", {"skip_rows": [2]}, [3, 5]),
        ("site,x\nA,3\nB,5\nSource: a gauge, 2024\n", "--last-row 3", {"last_row": 3}, [3, 5]),
        ("year x\n1950 3\n# 1951 90\n1952 5\n", "--skip-rows 3", {"skip_rows": [3]}, [3, 5]),
        ("x\n1\n2\n\nSource: a gauge\n", "--last-row 4", {"last_row": 4}, [1, 2]),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(content, message, settings, expected):
    with pytest.raises(DataError, match=message):
        values(content)
    assert values(content, **settings) == expected


@pytest.mark.parametrize("spoilt", ["about 12", "<0.5", "12.5 kg", "inf", "#DIV/0!", "(3)", '"12'])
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
        ('n,x\n1,2\n"2,3,5\n3,4\n', "row 3 has 3 cells"),
        ('"n","x"\n"1","2"\n"2","3', "row 3"),
        ('"site" "x" "y"\n"A" 1 2 kg\n"B" 3 4 kg\n', "row 2 has 4 cells"),
        ("site flow codes\nA 34 a|1\nB 51 a|2\n", "--separator"),
        ("x\n1 1/2\n2 1/4\n", "row 2 has 2 cells"),
        ("x\n1O.5\n12\n14\n", "row 2"),
        ("site,x\nS1,dry\nS2,4\nS3,7\n", "row 2"),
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


def test_details_that_look_like_data_are_above_the_heading_that_is_asked_for():
    assert values("Gain,2.5\nsite,flow\nA,3\nB,5\nC,4\nD,9\n", "flow") == [3, 5, 4, 9]


def test_a_separator_may_be_any_character():
    assert values("site§x\nA§3\nB§5\n", separator="§") == [3, 5]


def test_a_plain_quotation_mark_stays_in_its_cell():
    table = read('x,pipe\n1,12"\n2,"12"""\n3,"a, b"\n', "pipe")
    assert table.cells["x"]["text"].to_list() == ['12"', '12"', "a, b"]


def test_a_heading_may_be_a_number():
    assert values("Peaks,,\nmonth,2020,2021\n1,5,6\n2,7,8\n", "2020") == [5, 7]


def test_rows_that_are_left_out_are_reported():
    table = read("Title\nx\n1\n-\n3\n", drop_missing=True)
    assert table.rows.tolist() == [3, 5]
    assert "row 3" in table.notes[0]
    assert "row 4" in table.notes[1]
    assert "2 empty rows" in read("x\n\n1\n\n3\n7\n5\n\n", skip_rows=[6]).notes[1]


@pytest.mark.parametrize(
    "content",
    [
        "x\n7.439\n5.120\n987\n",
        "site,x\nA,7.439\nB,5.120\nC,87\n",
        "site;x\nA;7.439\nB;5.120\n",
        'depth,x\n"1,5",7.439\n"2,5",5.120\n',
        "x\n7.439 €\n5.120 €\n",
        pytest.param(workbook(a=[["x"], ["7.439"], ["5.120"]]), id="text in a workbook"),
    ],
)
def test_a_point_that_may_mark_thousands_is_not_taken_for_decimals(content):
    with pytest.raises(DataError, match=r"'7.439.*--decimal"):
        values(content)
    assert values(content, decimal=",")[:2] == [7439, 5120]


@pytest.mark.parametrize("costs", ["1,723.92 845.10 2,310.55", "1,723 845 12,310", "1,723.92 3,085.04"])
def test_thousands_that_slip_into_a_spare_column_are_refused(costs):
    content = "site,cost,note\n" + "".join(f"Avon,{cost}\n" for cost in costs.split())
    with pytest.raises(DataError, match=r"'1,723.*' in row 2 may be one number or two cells"):
        values(content, "cost")
    assert values(content, "cost", decimal=".")[0] == 1


def test_a_column_of_three_digits_beside_small_numbers_is_its_own():
    assert values("age,weight\n25,150\n31,\n7,101.5\n", "age") == [25, 31, 7]
    assert values("age,weight\n25,150\n31,172\n", "age") == [25, 31]


def test_three_decimals_throughout_are_decimals():
    assert values("x\n1.712\n1.655\n") == values("site;x\nA;1,712\nB;1,655\n") == [1.712, 1.655]
    assert "--decimal" in read("x\n1.712\n1.655\n").notes[0]


def test_a_heading_says_whether_a_comma_or_a_space_parts_cells():
    assert (
        values("site,x\nWeir 1,12\nWeir 2,15\n")
        == values("day x\n2024-03-04 12\n2024-03-05 15\n")
        == [12, 15]
    )
    assert values("x state\n12 F\n15 S\n") == values('"x","y"\n12,1\n15,0\n') == [12, 15]
    assert values("1, 12\n2, 15\n", "2") == values("day;x\nJan 01, 2024;12\nJan 02, 2024;15\n") == [12, 15]
    assert values("Flow (m3/s)\n3 548,3\n4 189,8\n") == [3548.3, 4189.8]
    with pytest.raises(DataError, match="'500 g'"):
        values("body weight\n12 kg\n13 kg\n500 g\n")


def test_a_late_row_still_settles_the_decimal_mark():
    assert values("n;x\n" + "1;2\n" * 2000 + "2;2,5\n")[-1] == 2.5


def test_numbers_are_read_to_the_last_bit():
    exact = np.random.default_rng(0).lognormal(0, 20, 200).tolist()
    assert values("\n".join(map(repr, exact))) == exact


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_needs_no_option_for_its_encoding_or_compression(encoding, pack):
    content = pack("année\tdébit\r\n1950\t1234,5\r\n1951\t-2,25\r\n1952\t0,125\r\n".encode(encoding))
    options = {**asdict(Reading()), "data": "-", "column": ["débit"], "ignore": ()}
    with CliRunner().isolation(input=content):
        assert inputs.axes(options).numbers("débit").tolist() == VALUES


@pytest.mark.parametrize("form", ['"${:,}"', "{} €", "{}%", "{} m³/s", "{}kg", "EUR {}", "{} °C"])
def test_a_column_of_one_unit_is_read_and_never_passed_over(form):
    cells = [form.format(value) for value in VALUES]
    assert values("\n".join(["cost", *cells])) == VALUES
    table = "\n".join(["year,cost", *(f"{1950 + 3 * row},{cell}" for row, cell in enumerate(cells))])
    assert values(table, "cost") == VALUES
    with pytest.raises(DataError, match="--column"):
        values(table)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("12 kg\n13\n14\n", "row 1 .*'12 kg'"),
        ("x\n12 kg\n13 kg\n500 g\n", "row 4 .*'500 g'"),
        ("x\n$12\n€13\n$14\n", "row 3 .*'€13'"),
        ("x\n12\n10³\n14\n", "row 3"),
        ("12 (est)\n13\n14\n", "row 1"),
        ("invoice,cost\n107,Tk 1085\n122,Tk 12\n131,Tk 17\n", "--column"),
        ("x\nND\n12\n14\n", "row 2"),
        ("site,x\nA,failed\nB,1\nA,2\n", "row 2"),
        ("age,cost\n31,(12.5)\n52,(13.5)\n43,(14.5)\n", "--column"),
        ("lap,time\n1,1:05\n2,1:07\n3,1:02\n", "--column"),
        ("year,height\n2001,5 ft 3\n2002,5 ft 9\n2003,6 ft 1\n", "--column"),
        ('"","X","flow"\n"1",1,4.5\n"2",2,7.5\n"3",3,2.5\n', "--column"),
        ("unit id,grade\n17,A\n5,B\n8,A\n", "--column"),
    ],
)
def test_what_is_not_understood_is_not_dropped(content, message):
    with pytest.raises(DataError, match=message):
        values(content)


@pytest.mark.parametrize("title", ["", "Flows\n\n", "Flows,,\n", "station,flow,flow\n"])
def test_a_heading_wins_over_a_column_number(title):
    body = "".join(f"s{row},{row + 1500}.5,{row * row + 1600}.5\n" for row in range(6))
    assert values(f"{title}station,2022,2023\n{body}", "2023")[:2] == [1600.5, 1601.5]
    with pytest.raises(DataError, match="--header"):
        values(f"{title}station,2022,2023\n{body}", "3")
    assert values("7 day mean\n1\n2\n", "7 day mean") == [1, 2]
    assert values(f"station,3,2\n{body}", "2")[:2] == [1600.5, 1601.5]


def test_flags_are_ones_and_zeros():
    assert values("ok\nTRUE\nfalse\nYes\n") == [1, 0, 1]
