import datetime

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import infogeo as ig
from tests.benchmarks.shapes import INTENSITIES, events

DAYS = events(INTENSITIES["one peak at midnight"], 60, np.random.default_rng(0))
RUSH = events(INTENSITIES["two rush hours"], 60, np.random.default_rng(1))
STAMPS = pd.Timestamp("2024-05-06") + pd.to_timedelta(RUSH, unit="D").round("s")
WINDOW = ("2024-05-06", "2024-07-05")


def test_the_curve_is_periodic_and_its_integral_is_the_mean_count():
    band = ig.intensity(DAYS, 1, (0, 60), rng=0)
    assert band.estimate.mean() == pytest.approx(len(DAYS) / 60, rel=1e-3)
    assert np.ptp(ig.intensity(DAYS, 1, (0, 60), at=[-1, 0, 1 - 1e-9, 5], rng=0).estimate) < 1e-5


def test_the_bandwidth_does_not_depend_on_where_midnight_falls():
    times = np.random.default_rng(0).normal(np.arange(1, 2001) // 40 + 1, 0.03)
    midnight, noon = (ig.intensity(times + shift, 1, (0, 52), at=0, rng=0) for shift in (0, 0.5))
    assert midnight.bandwidth == pytest.approx(noon.bandwidth, rel=0.01)


def test_the_interval_keeps_the_noise_of_the_total_count():
    times = np.random.default_rng(0).uniform(0, 10, 10_000)
    band = ig.intensity(times, 1, (0, 10), at=0.5, bandwidth=1, rng=0)
    assert (band.high - band.low)[0] == pytest.approx(2 * 1.96 * 100 / 10, rel=0.08)


def test_each_phase_has_its_own_exposure():
    band = ig.intensity(np.linspace(0.2, 1.7, 15_001), 1, (0.2, 1.7), rng=0)
    assert band.estimate == pytest.approx(10_000, rel=0.002)


@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
def test_a_skipped_or_repeated_hour_leaves_a_steady_rate_steady(start):
    ends = pd.date_range(start, periods=2, freq="3D").tz_localize("America/New_York")
    times = pd.date_range(*ends, freq="10s", inclusive="left")
    assert ig.intensity(times, "1d", ends, bandwidth="20min", rng=0).estimate == pytest.approx(360, rel=0.005)


def test_a_peak_stays_on_the_local_clock_across_daylight_saving():
    rng = np.random.default_rng(0)
    hours = 24 * rng.integers(60, size=3000) + rng.normal(8, 0.2, 3000)
    local = (pd.Timestamp("2024-03-01") + pd.to_timedelta(hours, unit="h")).tz_localize("Europe/Vienna")
    text = [stamp.isoformat() for stamp in local]
    for times, zone in [(local, None), (local.tz_convert("UTC"), "Europe/Vienna"), (text, None)]:
        assert ig.intensity(times, "1d", timezone=zone, rng=0).peak().estimate == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize(
    "times", [STAMPS, pd.Series(STAMPS), STAMPS.to_numpy(), list(STAMPS.to_pydatetime()), STAMPS.astype(str)]
)
def test_timestamps_give_events_per_hour(times):
    at = ["08:30", datetime.time(17), 3, datetime.timedelta(hours=12)]
    found = ig.intensity(times, "1d", WINDOW, at, rng=0)
    expected = ig.intensity(24 * RUSH, 24, (0, 24 * 60), [8.5, 17, 3, 12], rng=0)
    assert found.estimate == pytest.approx(expected.estimate, rel=0.002)


def test_a_week_starts_on_monday():
    rng = np.random.default_rng(0)
    hours = 168 * rng.integers(20, size=2000) + rng.normal(0, 0.2, 2000)
    band = ig.intensity(pd.Timestamp("2024-01-03 12:30") + pd.to_timedelta(hours, unit="h"), "1w", rng=0)
    assert repr(band.peak()).startswith("Peak at Wed 12:")
    assert band.plot(Figure().subplots()).get_ylabel() == "events per hour"


def test_an_interval_across_midnight_has_low_above_high():
    peak = ig.intensity(np.r_[DAYS, 60 - DAYS], 1, (0, 60), rng=0).peak()
    assert 0 < peak.high < 0.15 < 0.85 < peak.low < 1


def test_the_summary_says_when_two_peaks_cannot_be_told_apart():
    twins = np.r_[RUSH, RUSH + 0.5] % 60
    assert "peaks cannot be told apart" in repr(ig.intensity(twins, 1, (0, 60), rng=0))
    for single in (DAYS, RUSH):
        assert "Note" not in repr(ig.intensity(single, 1, (0, 60), rng=0))


def test_the_summary_says_when_counts_are_far_from_poisson():
    assert "overdispersed" in repr(ig.intensity(np.r_[DAYS, RUSH[RUSH < 10]], 1, (0, 60), rng=0))
    assert "underdispersed" in repr(ig.intensity(np.linspace(0, 60, 1201)[:-1] + 0.01, 1, (0, 60), rng=0))


def test_no_events_give_an_upper_limit_and_no_peak():
    band = ig.intensity([], 1, (0, 30), rng=0)
    assert (band.low == 0).all()
    assert ((band.high > 0) & (band.high < 1)).all()
    with pytest.raises(ig.UnsupportedError, match="at least one"):
        band.peak()


@pytest.mark.parametrize(
    ("times", "options", "error", "message"),
    [
        (DAYS, {"window": (0, 30)}, ig.DataError, "leaves out"),
        (DAYS, {"window": (60, 0)}, ig.ArgumentError, "start before"),
        (DAYS, {"window": 60}, ig.ArgumentError, "start, end"),
        (DAYS, {"period": 100}, ig.DataError, "never observed"),
        (DAYS, {"period": "1d"}, ig.ArgumentError, "positive number"),
        (DAYS + 1e15, {}, ig.LimitError, "periods from zero"),
        (np.arange(50), {}, ig.DataError, "same point"),
        (STAMPS, {}, ig.ArgumentError, "length of time"),
        (STAMPS, {"period": "1M"}, ig.ArgumentError, "length of time"),
        (STAMPS, {"period": "1d", "window": (0, 60)}, ig.ArgumentError, "ISO 8601"),
        (STAMPS, {"period": "1d", "timezone": "Nowhere/Town"}, ig.ArgumentError, "timezone"),
        (STAMPS.insert(0, pd.NaT), {"period": "1d"}, ig.DataError, "missing"),
        (["03/04/2024 10:00"], {"period": "1d"}, ig.DataError, "ISO 8601"),
    ],
)
def test_bad_input_is_refused(times, options, error, message):
    with pytest.raises(error, match=message):
        ig.intensity(times, **options)
