"""Data in single precision, whose rounding depends on the order of the rows."""

import numpy as np
import pandas as pd
import pytest

import infogeo as ig

QUICK = {"resamples": 100, "rng": 0}


def single(centre, seed, shape=1000):
    return np.random.default_rng(seed).normal(centre, 1, shape).astype(np.float32)


@pytest.mark.parametrize("centre", [1e4, 1e6])
@pytest.mark.parametrize("form", [np.array, pd.Series, pd.DataFrame])
def test_a_mean_of_singles_gets_the_interval_of_the_same_values_as_doubles(centre, form):
    for seed in range(10):
        data = single(centre, seed)
        found, expected = (ig.subsample(form(each), np.mean, **QUICK) for each in (data, data.astype(float)))
        assert np.allclose(found.confidence_interval(), expected.confidence_interval(), rtol=1e-12, atol=0)


def test_a_difference_that_cancels_the_leading_digits_is_not_refused():
    for seed in range(10):
        table = pd.DataFrame(single(1e4, seed, (1000, 2)), columns=["a", "b"]).assign(site="north")
        result = ig.subsample(table, lambda rows: rows["a"].mean() - rows["b"].mean(), **QUICK)
        assert abs(result.estimate) < 4 * np.sqrt(2 / 1000)


def test_a_comparison_with_a_decimal_keeps_its_meaning():
    data = single(0, 0).round(1)
    assert ig.subsample(data, lambda x: np.mean(x > 0.1), **QUICK).estimate == np.mean(data > 0.1)


def test_a_statistic_that_takes_only_singles_gets_them():
    def mean(sample):
        return sample.astype(np.float32, casting="no").mean()

    assert ig.subsample(single(0, 0), mean, **QUICK).estimate == single(0, 0).mean()


def test_a_statistic_of_singles_that_depends_on_the_order_is_refused():
    with pytest.raises(ig.ArgumentError, match="reordered"):
        ig.subsample(single(1e4, 0), lambda sample: sample[0])
