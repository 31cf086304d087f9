"""Gains that have no mean."""

import numpy as np
import pytest

import infogeo as ig
from infogeo.risk.finiteness import has_no_mean
from infogeo.risk.histogram import histogram, median, pooled


def test_where_the_loss_has_no_mean_the_median_gain_is_given_instead():
    settings = {"at": {"mu": 0, "s": 1}, "sizes": [6, 30], "repetitions": 100, "resamples": 40}
    study = ig.simulate_risk(ig.load("gumbel"), **settings, rng=0)
    small, large = (study.table[study.table["size"] == size] for size in (6, 30))
    assert small[["improvement", "standard_error"]].isna().all(axis=None)
    assert large.notna().all(axis=None)
    assert (small.median_improvement.abs() < 0.2).all()
    assert study.difference("nonparametric", "parametric").difference.isna().tolist() == [True, False]
    assert "median_improvement" in repr(study)
    assert any("At size 6" in note and "no mean" in note for note in study.notes)


@pytest.mark.parametrize(("index", "expected"), [(0.5, True), (1.5, False), (3, False)])
def test_a_studys_own_tail_shows_whether_there_is_a_mean(index, expected):
    for seed in range(20):
        assert has_no_mean(histogram(np.random.default_rng(seed).pareto(index, 2000))) == expected


@pytest.mark.parametrize("unit", [1e-9, 1, -1e40])
def test_pooled_histograms_give_the_median(unit):
    values = unit * np.random.default_rng(0).normal(1, 1, 5001)
    assert median(pooled(histogram(values[:100]), histogram(values[100:]))) == pytest.approx(
        np.median(values), rel=0.005
    )
