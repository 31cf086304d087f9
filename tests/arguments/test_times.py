from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import infogeo as ig
from infogeo.arguments.times import duration, instant, time_zone, timestamps

TIMES = [datetime(2024, 2, 1, 0, 15), datetime(2024, 2, 13, 12, 5), datetime(2024, 3, 2, 23, 59)]


def local(cells, order=None):
    return list(timestamps(cells, order)[0].tz_localize(None))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M:%S", "%d %b %Y %H:%M", "%B %d, %Y %I:%M%p", "%d-%b-%y %H:%M", "%m/%d/%y %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT", "%d/%b/%Y:%H:%M:%S -0700", "%Y-%m-%dT%H:%M:%S.000Z", "%Y%m%dT%H%M%S",
        "%Y-%m-%d %H:%M UTC-4", "%Y-%b-%d %H:%M EST", "%A, %B %d, %Y at %I:%M\u202f%p", "%d. %m. %Y %H:%M",
        "%d.%m.%Y %H:%M Uhr", "%Y-%m-%d %H:%M:%S +0000 UTC", "%Y-%m-%d %H:%M:%S +0000",
    ],
)  # fmt: skip
def test_the_usual_spellings_of_a_time_agree(form):
    assert local([time.strftime(form) for time in TIMES]) == TIMES


@pytest.mark.parametrize(
    ("am", "pm"), [("a. m.", "p. m."), ("a.\xa0m.", "p.\xa0m."), ("a", "p"), ("A.M.", "P.M.")]
)
def test_the_half_of_the_day_is_read_in_any_spelling(am, pm):
    assert local([f"{time:%d/%m/%Y %I:%M} {am if time.hour < 12 else pm}" for time in TIMES]) == TIMES


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-13 10:19 nachm.", "2024-03-13 下午10:19", "2024-03-13 10:19 night", "2024-03-13 24:01",
        "2024-03-13 13:00 AM", "2024-02-30 10:00", "Mon 2024-03-13 10:00", "13/03/2024 10:00",
        "2024-03-13 10:19 +", "2024-03-13T201", "2024-03-13 5",
    ],
)  # fmt: skip
def test_a_cell_is_read_whole_and_in_the_form_of_its_column(cell):
    assert timestamps(["2024-03-11 20:00", "2024-03-12 20:00", cell])[0].isna().tolist() == [0, 0, 1]


def test_a_time_without_am_or_pm_is_not_guessed_among_others_with_them():
    assert pd.isna(local(["2024-03-11 8:00 PM", "2024-03-12 8:00"])[1])


def test_hour_24_is_the_next_midnight():
    assert local(["2024-02-29 24:00:00", "2024-03-01 01:00:00"])[0] == datetime(2024, 3, 1)


def test_the_order_of_a_date_is_never_guessed():
    cells = ["01/02/2024 08:00", "03/02/2024 09:00"]
    with pytest.raises(ig.DataError, match=r"--dates dmy.*--dates mdy"):
        timestamps(cells)
    assert [time.month for time in local(cells, "mdy")] == [1, 3]
    assert pd.isna(local(["13/02/2024", "02/13/2024"], "dmy")[1])
    assert local(["Thu 01/02/2024"]) == [datetime(2024, 2, 1)]
    for cells in (["24-Mar-11", "24-Mar-12"], ["24-12-31", "25-01-01"], ["24-02-13", "24-02-14", "24-02-30"]):
        with pytest.raises(ig.DataError, match="--dates ymd"):
            timestamps(cells)
    assert [time.day for time in local(["1-Mar-24", "13-Mar-24"])] == [1, 13]
    assert local(["24-Mar-11"], "ymd") == [datetime(2024, 3, 11)]
    assert pd.isna(local(["13/02/24", "20/02/24", "31/02/24"])[2])


@pytest.mark.parametrize("form", ["13/03/{}", "13-Mar-{}", "March 13, {}"])
def test_two_digit_years_have_one_rule(form):
    assert [time.year for time in local([form.format(68), form.format(69)], "dmy")] == [2068, 1969]


def test_offsets_leave_the_local_clock_alone_unless_a_zone_is_named():
    cells = ["2024-03-30T08:00+01:00", "2024-03-31T08:00+0200", "2024-03-31 08:00 UTC-4"]
    assert list(timestamps(cells)[0].hour) == [8, 8, 8]
    assert list(timestamps(cells, zone="UTC")[0].hour) == [7, 6, 12]


def test_an_offset_of_zero_is_a_zone():
    for zone in ("+0000", "+0000 UTC"):
        assert timestamps([f"2024-03-30 08:00 {zone}"])[0].tz is not None


def test_abbreviations_must_be_those_of_one_place():
    for pair in (("EST", "EDT"), ("CET", "CEST"), ("GMT", "BST")):
        assert local([f"2024-03-30 08:00 {zone}" for zone in pair]) == [datetime(2024, 3, 30, 8)] * 2
    for pair in (("EST", "JST"), ("EST", "UTC"), ("CST", "EST")):
        with pytest.raises(ig.DataError, match="one clock"):
            timestamps([f"2024-03-30 08:00 {zone}" for zone in pair])


def test_a_time_without_an_offset_does_not_borrow_one():
    with pytest.raises(ig.DataError, match="'2024-03-31 09:00', have none"):
        ig.intensity(["2024-03-30 08:00+01:00", "2024-03-31 09:00"], "1d")


def test_a_zone_is_read_whole():
    for name in ("+0530", "+05:30", "UTC+5:30", "Asia/Kolkata"):
        assert time_zone(name).utcoffset(TIMES[0]) == timedelta(hours=5.5)
    assert time_zone("UTC-4").utcoffset(None) == timedelta(hours=-4)
    for name in ("+05:75", "+05.5", "+05:30x", "", "+2500"):
        with pytest.raises(ig.ArgumentError, match="timezone"):
            time_zone(name)


def test_a_length_of_time_is_read_whole():
    for text in ("1.5h", "90min", "1h 30min", "1:30", "PT1H30M", "0 days 01:30:00"):
        assert duration("period", text) == 1.5
    for text in ("0,5h", "1 2h", "1.5.5h", "P1M", "8:30 pm", "1:75"):
        with pytest.raises(ig.ArgumentError, match="length of time"):
            duration("period", text)


def test_a_month_stands_for_its_start():
    assert instant("2024-03") == instant("1 Mar 2024") == datetime(2024, 3, 1)


def test_every_kind_of_column_gives_the_same_intensity():
    minutes = np.sort(np.random.default_rng(0).integers(0, 20 * 1440, 60))
    stamps = (pd.Timestamp("2024-03-20") + pd.to_timedelta(minutes, "min")).tz_localize("UTC")
    stamps = stamps.tz_convert("Europe/Vienna")
    column = pl.Series("t", stamps.to_pydatetime().tolist())

    def rate(times, period="1d", **options):
        return ig.intensity(times, period, at=[2.5, 12], resamples=200, rng=0, **options).estimate

    for times in (column, column.to_frame(), list(stamps), pd.Series(stamps)):
        assert rate(times) == pytest.approx(rate(stamps))
    text = stamps.strftime("%d/%m/%Y %I:%M %p %z")
    for times in (text, pl.Series(list(text)), np.array(list(text))):
        assert rate(times, timezone="Europe/Vienna") == pytest.approx(rate(stamps))
    assert rate(pl.Series(minutes / 60), 24) == pytest.approx(rate(minutes / 60, 24))
    for faulty in (
        pl.DataFrame({"a": column, "b": column}),
        pl.Series([None, *column]),
        column.to_frame().lazy(),
    ):
        with pytest.raises(ig.DataError):
            rate(faulty)
