"""Statistics whose error is one-sided or mostly bias."""

import numpy as np
import pytest
from scipy import stats

import infogeo as ig
from tests.benchmarks import coverage

X = np.random.default_rng(0).beta(1, 3, 1000)


def third_largest(sample, axis=-1):
    return np.sort(sample, axis)[..., -3]


@pytest.mark.parametrize(
    ("law", "statistic", "truth", "options"),
    [
        (stats.beta(1, 3), np.max, 1, {}),
        (stats.beta(1, 3), np.max, 1, {"rate": 1 / 3}),
        (stats.beta(1, 3), np.max, 1, {"rate": np.cbrt, "size": 300}),
        (stats.beta(1, 3), np.max, 1, {"replace": True}),
        (stats.weibull_min(2.5), np.min, 0, {}),
        (stats.beta(3, 3), np.ptp, 1, {}),
        (stats.beta(1, 2), third_largest, 1, {}),
    ],
)
def test_an_interval_reaches_an_end_where_the_density_vanishes(law, statistic, truth, options):
    rng, repetitions, target = np.random.default_rng(0), 80, coverage.UNTIDY_TARGET
    samples = law.rvs(size=(repetitions, 1000), random_state=rng)
    results = [ig.subsample(sample, statistic, resamples=200, rng=rng, **options) for sample in samples]
    low, high = np.transpose([result.confidence_interval() for result in results])
    assert np.mean((low <= truth) & (truth <= high)) >= target - coverage.allowance(target, repetitions)


def test_a_maximum_at_a_known_rate_gets_the_limit_of_its_order_statistics():
    # A subsample of a tenth misses the k largest with a chance a little under 0.9^k: 5% at k = 27.5.
    # Three standard errors of the 4000 subsamples move that by two places.
    gaps = X.max() - np.sort(X)[::-1]
    share = 0.1 ** (1 / 3)
    high = ig.subsample(X, np.max, 1 / 3, resamples=4000, rng=0).confidence_interval().high
    assert gaps[25] <= (high - X.max()) * (1 - share) / share <= gaps[30]


def test_a_uniform_maximum_pays_little_for_an_estimated_rate():
    samples = np.random.default_rng(0).random((41, 1000))
    results = [ig.subsample(sample, np.max, resamples=300, rng=0) for sample in samples]
    reach = np.median([result.confidence_interval().high - result.estimate for result in results])
    # The exact reach is log(20)/n. Each sample's varies by a fifth, so their median by 4%.
    assert reach == pytest.approx(np.log(20) / 1000, rel=0.16)


def test_a_slow_rate_is_not_taken_for_a_half():
    data = np.random.default_rng(0).beta(1, 3, 20_000)
    assert ig.subsample(data, np.max, rng=0).rate == pytest.approx(1 / 3, abs=3 * 0.035)


def test_a_minimum_mirrors_a_maximum_and_bounds_its_interval():
    top = ig.subsample(X, np.max, rng=0).confidence_interval(kind="equal-tailed")
    bottom = ig.subsample(-X, np.min, rng=0).confidence_interval(kind="equal-tailed")
    assert top.low == X.max()
    assert top == pytest.approx((-bottom.high, -bottom.low))


def test_a_mean_beside_a_maximum_keeps_its_own_interval():
    both = ig.subsample(X, lambda x, axis=-1: np.stack([x.mean(axis), x.max(axis)]), rng=0)
    alone = ig.subsample(X, np.mean, rng=0)
    assert both.confidence_interval().high[0] == pytest.approx(alone.confidence_interval().high)
    assert both.confidence_interval().high[1] > 1


def test_the_bootstrap_of_a_maximum_is_left_as_it_is():
    result = ig.subsample(X, np.max, 1 / 3, len(X), replace=True, rng=0)
    assert np.isin((result.estimate + result.distribution * result.scale).round(12), X.round(12)).all()


def test_a_small_samples_maximum_stays_within_reach_of_the_data():
    samples = np.random.default_rng(0).random((40, 50))
    assert all(ig.subsample(each, np.max, rng=0).confidence_interval().high < 2 for each in samples)
