"""Every kind of table gives the numbers of the plain array."""

import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import infogeo as ig

DATA = np.random.default_rng(0).normal(size=(200, 2))
COLUMNS = {"a": DATA[:, 0], "b": DATA[:, 1]}
QUICK = {"resamples": 100, "rng": 0}
each_table = pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame])


@each_table
def test_a_density_matches_its_points_to_the_columns_by_name(table):
    band = ig.density(table(COLUMNS), table({"b": [0.5, 0.0], "a": [0.0, 1.0]}), **QUICK)
    np.testing.assert_array_equal(band.low, ig.density(DATA, [[0.0, 0.5], [1.0, 0.0]], **QUICK).low)


@each_table
def test_a_missing_value_is_named_by_its_column_and_row(table):
    with pytest.raises(ig.DataError, match="b is missing in row 2"):
        ig.density(table({"a": [1.0, 2.0, 4.0], "b": [1.0, 3.0, None]}))


@each_table
def test_a_statistic_can_ask_for_columns_by_name(table):
    named = ig.subsample(table(COLUMNS), lambda rows: (rows["a"] * rows["b"]).mean(), **QUICK)
    plain = ig.subsample(DATA, lambda rows: (rows[:, 0] * rows[:, 1]).mean(), **QUICK)
    np.testing.assert_allclose(named.distribution, plain.distribution, atol=1e-12)


@each_table
def test_events_keep_their_time_zone(table):
    start = datetime.datetime(2024, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo"))
    hours = 24 * np.arange(200) + 9 + DATA[:, 0]
    times = [start + datetime.timedelta(hours=hour) for hour in hours]
    found = ig.intensity(table({"time": times}), "1d", **QUICK)
    np.testing.assert_array_equal(found.low, ig.intensity(times, "1d", **QUICK).low)
