"""The posterior's mass at a limit of the model."""

import numpy as np
import pytest
from scipy import stats

import infogeo as ig

LOMAX = ig.load("lomax")
POSITIVE_MEAN = ig.Model(
    "exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))", {"x": "real"}, {"m": "positive", "s": "positive"}
)


def masses(p):
    return p.inference.posterior.masses(False)[1:].mean(axis=1).tolist()


@pytest.mark.parametrize("errors", [-0.5, 0.3, 1.2])
def test_a_mean_that_must_be_positive_gets_students_limits_cut_at_zero(errors):
    x = stats.zscore(stats.norm.ppf((np.arange(100) + 0.5) / 100), ddof=1) + errors / 10
    p = ig.predictive(POSITIVE_MEAN, x, rng=0)
    assert masses(p) == pytest.approx([stats.t(99).sf(errors)], abs=0.06)
    low, high = p.confidence_interval("m", rng=0)
    assert low == 0
    assert high == pytest.approx((errors + stats.t(99).ppf(0.975)) / 10, abs=0.015)


def test_what_diverges_at_a_limit_has_no_bound_and_what_converges_has():
    p = ig.predictive(LOMAX, stats.lomax(6).ppf((np.arange(15) + 0.5) / 15), rng=0)
    assert "at the upper limit of" in p.summary()
    assert p.confidence_interval("a", rng=0)[1] == p.confidence_interval("s", rng=0)[1] == np.inf
    assert p.confidence_interval("1/a", rng=0)[0] == 0
    for quantity in ("s/a", "quantile(0.9)", "3 - 1/(1 + a)"):
        low, high = p.confidence_interval(quantity, rng=0)
        assert 0 < low < high < 10


@pytest.mark.parametrize("name", ["lomax", "student_t"])
def test_data_that_lie_beyond_the_limit_put_most_of_the_mass_there(name):
    rng = np.random.default_rng(0)
    assert all(sum(masses(ig.predictive(ig.load(name), rng.random(30), rng=0))) > 0.5 for _ in range(4))


def test_data_that_are_far_from_the_limit_put_no_mass_there():
    assert not masses(ig.predictive(LOMAX, stats.lomax(1).ppf((np.arange(200) + 0.5) / 200), rng=0))


@pytest.mark.parametrize("name", ["normal", "weibull", "gamma", "log_logistic"])
@pytest.mark.parametrize("size", [3, 4, 6])
@pytest.mark.slow
def test_a_long_tail_of_a_tiny_samples_posterior_is_no_limit(name, size):
    rng = np.random.default_rng(size)
    for _ in range(4):
        assert not masses(ig.predictive(ig.load(name), rng.gamma(3, size=size), rng=0))


@pytest.mark.slow
def test_a_lomaxs_level_is_exceeded_as_often_as_stated():
    """A posterior that stops at the exponential limit gives a ratio of 0.22."""
    truth, rng = stats.lomax(3), np.random.default_rng(0)
    levels = [ig.predictive(LOMAX, truth.rvs(15, rng), resamples=512, rng=0).isf(0.01) for _ in range(200)]
    ratios = truth.sf(levels) / 0.01
    assert ratios.mean() == pytest.approx(1, abs=3 * stats.sem(ratios))
