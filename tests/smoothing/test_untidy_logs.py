"""Periods that differ, outages, closures, opening hours and windows of several stretches."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import infogeo as ig
from infogeo.cli import main
from tests.benchmarks import coverage
from tests.benchmarks.shapes import LOGS, busy_spells, daily, office_hours

STEADY = np.sort(np.random.default_rng(0).uniform(0, 49, 10_000))
OFFICE = LOGS["open from 9 to 17, 50 days"].draw(np.random.default_rng(0))
QUICK = {"resamples": 200, "rng": 0}


def stamps(days):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D").round("s")


def without(times, *gaps):
    return times[np.all([(times < start) | (times > end) for start, end in gaps], axis=0)]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in LOGS if "noise" not in name])
def test_intervals_bands_and_peaks_cover(name):
    phases, band, peak, _ = coverage.untidy_log(LOGS[name], 60, resamples=200)
    least = coverage.UNTIDY_TARGET
    assert min(phases.min(), band, peak) >= least - coverage.allowance(least, 60)


def test_with_busy_and_quiet_days_a_flat_curve_has_students_interval_for_the_mean_count():
    rng = np.random.default_rng(0)
    counts = rng.permutation(np.linspace(200, 600, 11).astype(int))
    times = np.repeat(np.arange(11), counts) + rng.random(counts.sum())
    band = ig.intensity(times, 1, (0, 11), at=0.5, bandwidth=1, **QUICK)
    expected = stats.t.interval(0.95, 10, counts.mean(), stats.sem(counts))
    assert (band.low[0], band.high[0]) == pytest.approx(expected, rel=1e-3)


def test_busy_spells_get_the_long_run_error_of_their_mean():
    rng = np.random.default_rng(0)
    draw = busy_spells(300, 0.85)
    errors = []
    for _ in range(20):
        days = np.repeat(np.arange(300), rng.poisson(30 * draw(rng)))
        band = ig.intensity(days + rng.random(len(days)), 1, (0, 300), at=0.5, bandwidth=1, **QUICK)
        errors.append(band.standard_error[0])
    truth = np.std([rng.poisson(30 * draw(rng)).mean() for _ in range(1000)])
    # Each error has about six degrees of freedom.
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(truth, rel=3 / np.sqrt(2 * 6 * 20))


def test_long_spells_are_allowed_for_under_larger_noise_from_day_to_day():
    rng = np.random.default_rng(0)
    draw = busy_spells(100, 0.9, noise=0.5)
    hits = []
    for _ in range(250):
        days = np.repeat(np.arange(100), rng.poisson(10 * draw(rng)))
        band = ig.intensity(days + rng.random(len(days)), 1, (0, 100), at=0.5, bandwidth=1, **QUICK)
        hits.append(band.low[0] <= 10 <= band.high[0])
    assert np.mean(hits) >= coverage.UNTIDY_TARGET - coverage.allowance(coverage.UNTIDY_TARGET, 250)


def test_a_band_between_periods_holds_the_pointwise_intervals_and_the_truth():
    times = LOGS["busy and quiet days (35%), 50 days"].draw(np.random.default_rng(0))
    narrow, wide = (ig.intensity(times, simultaneous=flag, **QUICK) for flag in (False, True))
    assert ((wide.low < narrow.low) & (narrow.high < wide.high)).all()
    assert ((wide.low < daily(wide.at)) & (daily(wide.at) < wide.high)).all()


@pytest.mark.parametrize("gaps", [[(20, 29)], [(10.2, 10.4)], [(5, 8), (20, 24), (41, 42)], [(2, 47)]])
def test_an_outage_is_left_out_and_listed(gaps):
    band = ig.intensity(without(STEADY, *gaps), **QUICK)
    np.testing.assert_allclose(band.outages, gaps, atol=0.03)
    assert band.estimate.mean() == pytest.approx(10_000 / 49, rel=4 / np.sqrt(band.observations))
    assert repr(band).count("outage") == len(gaps)


@pytest.mark.parametrize("starts", [[3, 5, 12, 20, 22, 31, 44], [2, 4, 9, 16, 18, 21, 30, 39, 41, 46]])
@pytest.mark.parametrize("spread", [0, 1])
def test_many_irregular_outages_are_all_left_out(starts, spread):
    lengths = 0.8 + spread * np.random.default_rng(0).uniform(-0.6, 0.6, len(starts))
    gaps = np.column_stack([starts, starts + lengths])
    band = ig.intensity(without(STEADY, *gaps), **QUICK)
    np.testing.assert_allclose(band.outages, gaps, atol=0.04)
    assert band.estimate.mean() == pytest.approx(10_000 / 49, rel=4 / np.sqrt(band.observations))


@pytest.mark.parametrize(
    "closed",
    [
        pytest.param(np.cumsum([15, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30]), id="monthly"),
        pytest.param(np.flatnonzero(np.random.default_rng(0).random(365) < 0.6), id="on most days"),
    ],
)
def test_closures_that_are_regular_or_frequent_are_part_of_the_rate(closed):
    times = np.random.default_rng(0).uniform(0, 365, 30_000)
    assert len(ig.intensity(times[~np.isin(times // 1, closed)], **QUICK).outages) <= 1


def test_a_gap_in_a_given_window_was_watched():
    times = without(STEADY, (20, 29))
    band = ig.intensity(times, 1, (0, 49), **QUICK)
    assert (band.window, band.outages) == (((0, 49),), ())
    assert band.estimate.mean() == pytest.approx(len(times) / 49, rel=1e-3)


@pytest.mark.parametrize("strays", [["1970-01-01"], ["1970-01-01"] * 9 + ["1999-12-31 23:00", "2099-01-01"]])
@pytest.mark.parametrize("every", [1, 150])
def test_stray_dates_change_nothing(strays, every):
    clean = stamps(STEADY[::every])
    found = ig.intensity(clean.append(pd.DatetimeIndex(strays)), "1d", **QUICK)
    expected = ig.intensity(clean, "1d", **QUICK)
    assert found.window == expected.window == ((clean[0], clean[-1]),)
    assert found.estimate == pytest.approx(expected.estimate)
    assert "stray" in found.notes[0]


@pytest.mark.parametrize("days", [19, 47])
def test_nights_and_weekends_are_part_of_the_rate_and_an_outage_among_them_is_not(days):
    working = OFFICE[(OFFICE % 7 < 5) & (days > OFFICE)]
    assert not ig.intensity(stamps(working), "1d", **QUICK).outages
    ((start, end),) = ig.intensity(stamps(without(working, (8, 10))), "1d", **QUICK).outages
    assert (start.day, end.day) == (8, 11)


@pytest.mark.parametrize("night", [0, 600])
@pytest.mark.parametrize("shift", [0, 0.5])
def test_opening_hours_are_edges(night, shift):
    times = np.append(OFFICE, np.random.default_rng(1).uniform(0, 50, night)) + shift
    hours = np.array([8.8, 9.1, 16.9, 17.2])
    band = ig.intensity(times, 1, (shift, 50 + shift), hours / 24 + shift, **QUICK)
    assert band.edges[0] == pytest.approx(sorted((np.array([9, 17]) / 24 + shift) % 1), abs=0.002)
    assert (np.abs(band.estimate - office_hours(hours / 24) - night / 50) <= band.high - band.low).all()
    assert band.high[0] < 50 < 300 < band.low[1]


@pytest.mark.parametrize(("night", "step"), [(0, "1min"), (600, "1min"), (0, "5min"), (0, "15min")])
def test_rounded_times_show_the_opening_hours_and_no_other_edges(night, step):
    times = np.append(OFFICE, np.random.default_rng(1).uniform(0, 50, night))
    band = ig.intensity(stamps(times).round(step), "1d", at=12, **QUICK)
    assert band.edges[0] == pytest.approx([9, 17], abs=0.05)


def test_a_window_of_stretches_counts_only_their_time():
    times = without(STEADY, (20, 29))
    band = ig.intensity(times, 1, [(29, 49), (0, 15), (10, 20)], **QUICK)
    assert band.window == ((0, 20), (29, 49))
    assert band.estimate.mean() == pytest.approx(len(times) / 40, rel=1e-3)
    with pytest.raises(ig.DataError, match="in 2 stretches, leaves out"):
        ig.intensity(STEADY, 1, band.window)


def test_a_phase_that_no_stretch_covers_has_no_rate():
    window = [(day + 9 / 24, day + 17 / 24) for day in range(50)]
    assert np.ptp(ig.intensity(OFFICE, 1, window, **QUICK).at) == pytest.approx(8 / 24, abs=0.005)
    with pytest.raises(ig.DataError, match="never covers"):
        ig.intensity(OFFICE, 1, window, at=0.1)


def test_events_at_one_instant_of_each_period_are_a_point_mass():
    band = ig.intensity(np.append(STEADY, np.repeat(np.arange(49), 20) + 0.25), 1, (0, 49), **QUICK)
    assert band.masses[0][1:3] == (0.25, 20)
    assert band.estimate.mean() == pytest.approx(10_000 / 49, rel=1e-3)


def test_the_command_lists_outages_and_takes_its_own_window_back():
    def run(*options):
        table = "\n".join(stamps(without(STEADY[::10], (20, 29))).astype(str))
        return json.loads(CliRunner().invoke(main, ["intensity", "-", "--json", *options], table).stdout)

    found = run()
    given = run(*(word for stretch in found["window"] for word in ("--window", *stretch)))
    assert found["outages"] == [[found["window"][0][1], found["window"][1][0]]]
    assert given["estimate"] == pytest.approx(found["estimate"])
