"""Quantities and their confidence limits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import infogeo as ig

X = np.array([0.3, 1.1, 2.5, 0.8, 4.0, 0.1])


@pytest.fixture(scope="module")
def exponential():
    return ig.fit(ig.load("exponential"), X)


@pytest.mark.parametrize(
    ("quantity", "exact"),
    [
        ("1/rate", lambda rate: 1 / rate),
        ("mean()", lambda rate: 1 / rate),
        ("quantile(0.1)", lambda rate: -np.log(0.9) / rate),
        ("sf(2)", lambda rate: np.exp(-2 * rate)),
        ("cdf(2)/hazard(1)", lambda rate: -np.expm1(-2 * rate) / rate),
    ],
)
def test_every_monotone_quantity_has_the_exact_limits(exponential, quantity, exact):
    assert exponential.value(quantity) == pytest.approx(exact(1 / X.mean()))
    rates = np.array(stats.gamma(6, scale=1 / X.sum()).interval(0.9))
    np.testing.assert_allclose(
        exponential.confidence_interval(quantity, 0.9, rng=0), np.sort(exact(rates)), rtol=0.005
    )

    def excess(rate):
        return 6 * (rate * X.mean() - 1 - np.log(rate * X.mean())) - stats.chi2(1).ppf(0.9) / 2

    rates = np.array([optimize.brentq(excess, 1 / X.mean(), end) for end in (1e-3, 1e3)])
    found = exponential.confidence_interval(quantity, 0.9, method="profile")
    np.testing.assert_allclose(found, np.sort(exact(rates)), rtol=1e-5)


def test_walds_limits_are_the_estimate_and_its_error(exponential):
    exact = stats.norm(1 / X.mean(), 1 / X.mean() / np.sqrt(6)).interval(0.95)
    np.testing.assert_allclose(exponential.confidence_interval("rate", method="wald"), exact, atol=1e-6)


@pytest.mark.parametrize("method", ["calibrated", "profile", "wald"])
def test_the_end_that_is_not_asked_for_is_the_quantitys_own_limit(exponential, method):
    assert exponential.confidence_interval("sf(2)", side="lower", method=method, rng=0)[1] == 1
    low, high = exponential.confidence_interval("quantile(0.5)", side="upper", method=method, rng=0)
    assert low == 0
    assert high == pytest.approx(
        exponential.confidence_interval("quantile(0.5)", 0.9, method=method, rng=0)[1]
    )


def test_a_profile_that_never_falls_far_enough_ends_at_the_limit():
    x = np.random.default_rng(3).standard_t(5, 40)
    fitted, normal = ig.fit(ig.load("student_t"), x), ig.fit(ig.load("normal"), x)
    assert 0 < fitted.log_likelihood - normal.log_likelihood < 1.9
    assert fitted.confidence_interval("nu", method="profile")[1] == np.inf


def test_profile_limits_of_a_return_level_are_those_of_evd():
    levels = pd.read_csv(Path(__file__).parents[2] / "examples/port_pirie.csv").iloc[:, -1]
    found = ig.fit(ig.load("gev"), levels).confidence_interval("quantile(0.99)", method="profile")
    np.testing.assert_allclose(found, [4.490437, 5.260705], rtol=1e-4)  # R's evd 2.3-6.1


def test_the_corrected_variance_loses_its_first_order_bias():
    found = ig.fit(ig.load("normal"), X).value("sigma^2", bias_corrected=True)
    assert found == pytest.approx(X.var() * (1 + 1 / 6))


@pytest.mark.parametrize("text", ["__import__('os').getcwd()", "rat", "quantile(2)", "quantile()"])
def test_a_quantity_that_means_nothing_is_refused(exponential, text):
    with pytest.raises(ig.InfogeoError):
        exponential.value(text)


def test_a_test_that_ended_at_a_failure_does_not_get_the_bias_of_a_fixed_time():
    running = X > 2.5
    with pytest.raises(ig.UnsupportedError, match="censoring"):
        ig.fit(ig.load("exponential"), np.minimum(X, 2.5), censored=running).value(
            "rate", bias_corrected=True
        )
    stopped = ig.fit(ig.load("exponential"), np.minimum(X, 3), censored=running)
    assert stopped.value("rate", bias_corrected=True) < stopped.value("rate")


def test_the_limits_of_a_far_tail_are_those_of_its_cumulative_hazard():
    fit = ig.fit(ig.load("weibull"), np.random.default_rng(1).weibull(2, 15))
    hazards = fit.confidence_interval("(8/s)^k", rng=0)
    assert -np.log(fit.confidence_interval("sf(8)", rng=0)[::-1]) == pytest.approx(hazards, rel=1e-3)
