"""Statistics that subsamples see badly, that fail, or that are of a time series."""

import numpy as np
import pandas as pd
import pytest

import infogeo as ig
from tests.benchmarks import coverage
from tests.benchmarks.coverage import percentile
from tests.benchmarks.shapes import Series

X = np.random.default_rng(0).normal(size=300)
SERIES = Series(0.6).rvs(20_000, np.random.default_rng(0))


@pytest.mark.slow
@pytest.mark.parametrize("name", coverage.AWKWARD)
def test_an_interval_covers_or_is_refused(name):
    refused, covered = coverage.awkward(name, 100, resamples=300)
    least = coverage.UNTIDY_TARGET
    assert refused == 1 or covered >= least - coverage.allowance(least, 100 * (1 - refused))
    assert refused == 0 or "of 300" in name


@pytest.mark.parametrize(
    ("data", "statistic", "message"),
    [
        (X, percentile(99), "about 3 of the 300 .* about 1,000 observations"),
        (X, percentile(1), "about 3 of the 300"),
        (np.argsort(X) < 4, np.mean, "about 4 of the 300 .* about 750 observations"),
        (X * (np.argsort(X) < 4), np.mean, "about 4 of the 300"),
        (np.zeros(300), np.mean, "same on every subsample.* 3,000 or more"),
    ],
)
def test_a_statistic_that_rests_on_a_few_observations_is_refused_with_the_size_that_it_takes(
    data, statistic, message
):
    with pytest.raises(ig.DataError, match=message):
        ig.subsample(data, statistic, rng=0)
    assert ig.subsample(data, statistic, 0.5, 45, rng=0).size == 45


@pytest.mark.parametrize("statistic", [np.mean, np.median, percentile(90)])
@pytest.mark.parametrize("data", [X, np.exp(X), X.round(1)], ids=["normal", "lognormal", "rounded"])
def test_ordinary_statistics_of_200_values_get_an_interval(data, statistic):
    low, high = ig.subsample(data[:200], statistic, resamples=300, rng=0).confidence_interval()
    assert low < statistic(data[:200]) < high < low + data.std()


@pytest.mark.parametrize(("statistic", "n"), [(percentile(90), 200), (coverage.absolute_mean, 1000)])
def test_estimating_the_rate_costs_a_root_n_statistic_little_width(statistic, n):
    def width(rate):
        results = (ig.subsample(sample, statistic, rate, resamples=300, rng=0) for sample in samples)
        return np.mean([np.diff(result.confidence_interval()) for result in results])

    samples = np.random.default_rng(0).normal(size=(30, n))
    assert width(0.5) < width(None) < min(1.15 * width(0.5), width("estimate"))


@pytest.mark.parametrize("kind", ["symmetric", "equal-tailed"])
def test_the_interval_for_a_median_of_ties_reaches_the_next_value(kind):
    data = np.repeat([2, 3, 4, 5], [60, 95, 85, 60])
    low, high = ig.subsample(data, np.median, rng=0).confidence_interval(kind=kind)
    assert low <= 3 < 4 <= high


@pytest.mark.parametrize("batched", [True, False])
def test_a_few_failures_are_counted_and_left_out(batched):
    def fit(rows):
        if (rows[..., 0] > 2).any() and rows.shape[-1] < 100:
            raise RuntimeError("no convergence")
        return rows.mean(axis=-1)

    result = ig.subsample(X, (lambda rows, axis=-1: fit(rows)) if batched else fit, rng=0)
    expected = 2000 * np.mean(X > 2)
    assert result.failures == pytest.approx(expected, abs=4 * np.sqrt(expected))
    assert result.distribution.shape == (2000 - result.failures,)
    assert "no convergence" in result.notes[0]


def test_subsamples_grow_until_the_statistic_can_be_computed():
    def fit(rows):
        return rows.mean() if len(rows) > 60 else np.nan

    assert ig.subsample(X, fit, resamples=200, rng=0).size == 90
    with pytest.raises(ig.DataError, match="failed on 100% of the subsamples of 45"):
        ig.subsample(X, fit, size=45, resamples=200, rng=0)


def test_blocks_find_the_long_run_variance():
    low, high = ig.subsample(SERIES, np.mean, blocks=True, rng=0).confidence_interval()
    # The long-run deviation of this AR(1) is 1/(1 - ρ), and about 200 degrees of freedom show it.
    assert (high - low) / 2 == pytest.approx(1.96 / 0.4 / np.sqrt(len(SERIES)), rel=3 / np.sqrt(2 * 200))


def test_with_blocks_a_statistic_may_depend_on_the_order():
    def correlation(series):
        return np.corrcoef(series[1:], series[:-1])[0, 1]

    low, high = ig.subsample(SERIES, correlation, blocks=True, resamples=500, rng=0).confidence_interval()
    assert 0.57 < low < 0.6 < high < 0.63
    with pytest.raises(ig.ArgumentError, match="blocks=True"):
        ig.subsample(SERIES, correlation)


def test_a_random_walk_is_refused():
    with pytest.raises(ig.DataError, match="take differences"):
        ig.subsample(SERIES[:2000].cumsum(), np.mean, blocks=True)


def test_the_summary_says_when_unsorted_rows_are_serially_correlated():
    table = pd.DataFrame({"day": range(500), "site": "a", "level": SERIES[:500]})
    assert "blocks=True" in repr(ig.subsample(table, lambda rows: rows["level"].mean(), resamples=50, rng=0))
    for data in (X, np.sort(X)):
        assert not ig.subsample(data, np.mean, rng=0).notes
