"""Columns that say how the data were recorded are used, or the command stops."""

import io
import json
from dataclasses import asdict
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import infogeo as ig
from infogeo.cli import main
from infogeo.cli.observations import observations
from infogeo.cli.tables import Reading

HOURS = [2, 3, 5, 10]
EVENTS = [
    datetime(2024, 3, 4 + day, 6) + timedelta(minutes=int(minute))
    for day in range(14)
    for minute in np.sort(np.random.default_rng(day).integers(0, 900, 3))
]


def run(arguments, table, status=0):
    result = CliRunner().invoke(main, [*arguments.split(), "--json"], input=table, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else json.loads(result.stdout) | {"stderr": result.stderr}


def lifetimes(heading, codes):
    return "\n".join(
        [f"x,{heading}", *(f"{x},{code}" for x, code in zip(HOURS, codes.split(","), strict=True))]
    )


@pytest.mark.parametrize(
    ("heading", "codes", "option"),
    [
        ("censored", "0,1,0,1", "--censored censored"),
        ("Failed", "yes,no,yes,no", "--observed Failed"),
        ("still_running", "0,1,0,1", "--censored still_running"),
        ("state", "F,S,F,S", "--censored state=S"),
        ("outcome", "failed,suspended,failed,suspended", "--censored outcome=suspended"),
    ],
)
def test_a_censoring_flag_is_offered_and_not_ignored(heading, codes, option):
    table = lifetimes(heading, codes)
    assert option in run("fit exponential -", table, 2)
    assert option in run("fit exponential -", table.replace("x,", "hours,"), 2)
    assert "--ignore" in run("density - --column x", table, 2)
    assert run(f"fit exponential - {option}", table)["parameters"]["rate"] == pytest.approx(2 / 20)
    assert run(f"fit exponential - --ignore {heading}", table)["parameters"]["rate"] == pytest.approx(4 / 20)


@pytest.mark.parametrize(
    ("codes", "option"),
    [("2,1,2.0,1", "--observed c=2"), ("F,s,F,R", "--censored c=S,R"), (",+,,+", "--censored c=+")],
)
def test_a_code_names_the_censored_rows(codes, option):
    assert run(f"fit exponential - {option}", lifetimes("c", codes))["censored"] == 2


@pytest.mark.parametrize(
    ("codes", "message"), [("F,C,F,C", "never holds"), ("F,S,,S", "row 4"), ("F,S,F,Susp", "row 5")]
)
def test_an_unclear_code_is_refused(codes, message):
    assert message in run("fit exponential - --censored c=S", lifetimes("c", codes), 2)


def test_a_flags_heading_may_hold_an_equals_sign():
    for option in ("lost=1", "lost=1=1"):
        assert run(f"fit exponential - --censored {option}", lifetimes("lost=1", "0,1,0,0"))["censored"] == 1


@pytest.mark.parametrize("heading", ["count", "Frequency", "n", "corps"])
def test_a_frequency_table_is_not_read_as_a_sample(heading):
    table = f"x,{heading}\n0,109\n1,65\n2,22\n3,3\n4,1\n"
    assert f"--counts {heading}" in run("fit poisson -", table, 2)
    assert run(f"fit poisson - --counts {heading}", table)["parameters"]["lam"] == pytest.approx(122 / 200)


def test_cells_with_a_sign_are_censored_values():
    found = run("fit lognormal -", "copper\n<1\n3\n2\n< 5\n8\n>10\n4\n")
    limits = {"lower": [None, 3, 2, None, 8, 10, 4], "upper": [1, 3, 2, 5, 8, None, 4]}
    assert found["parameters"] == pytest.approx(ig.fit(ig.load("lognormal"), **limits).parameters)
    assert "left-censored: 2 cells" in found["stderr"]
    found = run("fit poisson -", "x\n<1\n<=1\n2\n≥3\n>3\n")
    limits = {"lower": [0, None, 2, 2, 3], "upper": [0, 1, 2, None, None]}
    assert found["parameters"] == pytest.approx(ig.fit(ig.load("poisson"), **limits).parameters)
    assert "<1" in run("fit normal -", "sign,x\n<,1\n,3\n,2\n", 2)
    assert "'<1'" in run("density -", "x\n<1\n3\n2\n", 2)


def test_further_columns_are_numbers_or_labels(tmp_path):
    given = dict.fromkeys(["censored", "observed", "counts", "response", "lower", "upper", "truncated"])
    given |= asdict(Reading()) | {"data": tmp_path / "lives.csv", "column": (), "ignore": ()}
    given["data"].write_text("life,Volts,lot,oven\n5.5,10,a,1\n6.5,20,none,2\n9,30, a,1\n")
    arguments, headings = observations(given, further=["volts", "lot"], factors=["oven"])
    expected = {"x": [5.5, 6.5, 9], "volts": [10, 20, 30], "lot": ["a", "none", "a"], "oven": ["1", "2", "1"]}
    assert arguments["data"].to_dict("list") == expected
    assert headings["x"] == "life"


def rates(table, options=""):
    return run(f"intensity - --at 9,15 --resamples 200 {options}", table)["estimate"]


def log(heading, form):
    return "\n".join([heading, *(time.strftime(form) for time in EVENTS)])


def test_the_parts_of_a_time_may_have_columns_of_their_own():
    expected = pytest.approx(rates(log("time", "%F %R")))
    assert rates(log("day,time,half", "%F,%I:%M,%p")) == expected
    assert rates(log("half,time", "%p,%F %I:%M").replace("PM", "p. m.")) == expected
    assert rates(log("day,time,shift", "%F,%R,AM")) == expected
    assert rates(log("time,offset", "%F %R,+05:30"), "--timezone +0530") == expected
    for am, pm in (("vorm.", "nachm."), ("SA", "CH")):
        table = log("time,half", "%F %I:%M,%p").replace("AM", am).replace("PM", pm)
        assert pm in run("intensity -", table, 2)


@pytest.mark.parametrize(
    ("table", "options", "both"),
    [
        (log("day,at", "%F,%R"), "--column day", "--column day --column at"),
        (log("day,time", "%F,%H%M"), "", "--column day --column time"),
        (log("", "%F %R ok"), "--column 1", "--column 1 --column 2"),
    ],
    ids=["clock", "hhmm", "no header"],
)
def test_a_date_is_not_read_without_its_time_of_day(table, options, both):
    assert both in run(f"intensity - {options}", table, 2)
    assert rates(table, both) == pytest.approx(rates(log("time", "%F %R")))


def test_durations_and_free_text_beside_the_times_are_passed_over():
    expected = pytest.approx(rates(log("time", "%F %R")))
    assert rates(log("time,duration", "%F %R,00:%M")) == expected
    words = ["started", "user logged in", "disk full, so stopped"]
    assert rates("\n".join(f"{time} {words[time.minute % 3]}" for time in EVENTS)) == expected


def test_times_that_are_not_understood_are_quoted_and_not_replaced_by_numbers():
    assert "abends" in run("intensity - --period 24", log("n,time", "%j,%F %R abends"), 2)
    assert "0,5h" in run("intensity - --bandwidth 0,5h", log("time", "%F %R"), 2)
    assert "--timezone" in run("intensity -", log("time", "%F %R+09:00") + "\n2024-03-20 10:00-05:00", 2)
    assert "'count'" in run("intensity -", log("time,count", "%F %R,%H"), 2)


def test_serial_dates_count_from_the_workbooks_own_first_day():
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.epoch = CALENDAR_MAC_1904
    for time in EVENTS:
        book.active.append([(time - datetime(1904, 1, 1)) / timedelta(days=1)])
    book.save(content)
    expected = rates(log("time", "%F %R"), "--period 1w")
    assert rates(content.getvalue(), "--period 1w --epoch excel") == pytest.approx(expected)
