import json
import pickle
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import infogeo as ig
from infogeo.prediction.methods import METHODS

CASES = {
    case["name"]: case
    for case in json.loads((Path(__file__).parents[1] / "reference_fits.json").read_bytes())
}
NORMAL, WEIBULL, LINEAR = map(ig.load, ("normal", "weibull", "linear_regression"))
BEARINGS = np.array(CASES["ball_bearings_weibull"]["data"]["x"])
LAUNCHES = {"y": CASES["challenger_logistic"]["data"]["y"], "z": CASES["challenger_logistic"]["data"]["t"]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def line():
    rng = np.random.default_rng(1)
    z = rng.normal(size=40)
    return ig.predictive(
        LINEAR, {"y": 1 + 2 * z + rng.normal(size=40), "z": z}, "nonparametric", resamples=300, rng=0
    )


@pytest.fixture(scope="module")
def bearings():
    return ig.predictive(WEIBULL, BEARINGS, "nonparametric", rng=0)


def test_the_predictive_is_the_mean_of_its_members(bearings):
    members, x = (
        stats.weibull_min(bearings.estimates[:, 0], scale=bearings.estimates[:, 1]),
        [[1], [70], [400]],
    )
    assert bearings.estimates.shape == (2000, 2)
    for name in ("pdf", "cdf", "sf"):
        expected = getattr(members, name)(x).mean(axis=1, keepdims=True)
        np.testing.assert_allclose(getattr(bearings, name)(x), expected, rtol=1e-9)
    assert members.sf(bearings.isf(1e-6)).mean() == pytest.approx(1e-6, rel=1e-8)
    assert bearings.mean() == pytest.approx(members.mean().mean(), rel=1e-9)
    assert bearings.isf(1e-3) > bearings.plugin.isf(1e-3)


def test_the_challenger_probability_at_31_degrees_allows_for_the_uncertainty():
    p = ig.predictive(
        ig.load("logistic_regression"), LAUNCHES, "nonparametric", resamples=20_000, rng=0
    ).given({"z": 31})
    members = special.expit(p.estimates @ [1, 31])
    assert p.plugin.pmf(1) == pytest.approx(0.9996, abs=5e-5)
    assert p.pmf(1) == pytest.approx(0.983, abs=5e-4 + 4 * stats.sem(members))
    assert p.pmf(1) == pytest.approx(members.mean()) == p.mean()
    assert f"{p.at_boundary} at the boundary" in repr(p)


def test_the_parametric_bootstrap_of_a_normal_mean_has_its_known_variance(rng):
    x = rng.normal(size=10)
    p = ig.predictive(NORMAL.fix({"sigma": 1}), x, "parametric", rng=0)
    assert p.ppf(0.9) == pytest.approx(stats.norm.ppf(0.9, x.mean(), np.sqrt(1.1)), abs=0.008)


def test_balancing_keeps_the_parametric_bootstraps_noise_below_its_gain(rng):
    data, x = rng.normal(size=1000), np.linspace(-4, 4, 81)
    limit = ig.predictive(NORMAL, data, "parametric-expansion")

    def distance(p):
        return np.sum((p.pdf(x) - limit.pdf(x)) ** 2 / limit.pdf(x))

    assert distance(ig.predictive(NORMAL, data, "parametric", rng=0)) < distance(limit.plugin) / 20


def test_plain_parametric_resamples_grow_with_the_sample(rng):
    assert (
        ig.predictive(NORMAL, rng.normal(size=200), "parametric", sampling="plain", rng=0).resamples == 8000
    )


@pytest.mark.parametrize("sampling", ["plain", "balanced"])
@pytest.mark.parametrize("method", ["nonparametric", "parametric"])
def test_the_monte_carlo_error_is_the_scatter_between_seeds(method, sampling, rng):
    x = rng.normal(size=40)
    runs = [ig.predictive(NORMAL, x, method, 500, sampling, rng=seed) for seed in range(60)]
    scatter = np.sqrt(np.var([p.logpdf(x) for p in runs], axis=0, ddof=1).mean())
    # Sixty runs give a standard deviation to 9%.
    assert runs[0].monte_carlo_error == pytest.approx(scatter, rel=0.36)


@pytest.mark.parametrize(
    ("name", "data", "vanishes"),
    [("bernoulli", [0, 1, 1, 0, 1], True), ("cauchy", BEARINGS, True), ("weibull", BEARINGS, False)],
)
def test_the_summary_says_when_bagging_gains_nothing(name, data, vanishes):
    text = repr(ig.predictive(ig.load(name), data, "nonparametric", resamples=100, rng=0))
    assert ("c = 0" in text) == vanishes
    assert "Monte Carlo error" in text


def test_many_rows_of_covariates_are_each_their_own_mixture(line, rng):
    z = np.r_[rng.normal(size=2500), 0, 0, 40]
    p, (b0, b1, sigma) = line.given(pd.DataFrame({"z": z, "other": "text"})), line.estimates.T
    members = stats.norm(b0 + b1 * z[:, None], sigma)
    low, high = p.interval(0.9)
    np.testing.assert_allclose(members.cdf(low[:, None]).mean(axis=1), 0.05, rtol=1e-8)
    np.testing.assert_allclose(p.sf(high), 0.05)
    np.testing.assert_allclose(p.mean(), members.mean().mean(axis=1), atol=1e-9)
    for size in (None, 20):
        assert stats.kstest(p.cdf(p.rvs(size, rng=0)).ravel(), "uniform").pvalue > 1e-3


@pytest.mark.slow
def test_a_mean_that_fails_at_one_of_many_rows_is_refused(rng):
    model = ig.Model("exp(b*z)*x**(-exp(b*z) - 1)", {"x": "(1, oo)"}, {"b": "real"}, covariates={"z": "real"})
    p = ig.predictive(model, {"x": 1 + rng.pareto(np.e, 200), "z": 1}, rng=0)
    with pytest.raises(ig.IrregularModelError, match="mean does not exist"):
        p.given({"z": np.linspace(-0.01, 3, 300)}).mean()


def test_covariates_may_come_with_the_values_or_by_keyword(line):
    expected = line.given({"z": [0, 1]}).pdf([1, 2])
    np.testing.assert_array_equal(line.pdf(pd.DataFrame({"y": [1, 2], "z": [0, 1]})), expected)
    assert line.given(z=1).pdf(2) == pytest.approx(expected[1])
    assert line.given(pd.Series({"z": 1.0})).pdf(2) == pytest.approx(expected[1])


def test_a_constant_with_one_value_in_the_data_needs_no_giving():
    p = ig.predictive(ig.load("binomial"), {"x": [2, 4, 3], "n": 10}, "plugin")
    assert p.mean() == pytest.approx(3)
    assert p.given({"n": 20}).mean() == pytest.approx(6)


def test_censored_data_take_the_nonparametric_methods_only(rng):
    lives, ends, x = rng.weibull(2, 150), rng.uniform(0, 2, 150), np.linspace(0.05, 3, 60)
    arguments = {"model": WEIBULL, "data": np.minimum(lives, ends), "censored": lives > ends, "rng": 0}
    bagged = ig.predictive(**arguments, method="nonparametric", resamples=10_000)
    expanded = ig.predictive(**arguments, method="nonparametric-expansion")
    near, far = (np.abs(p.pdf(x) - bagged.pdf(x)).sum() for p in (expanded, bagged.plugin))
    assert near < far / 3
    for method in ("parametric", "parametric-expansion"):
        with pytest.raises(ig.UnsupportedError, match="censoring"):
            ig.predictive(**arguments, method=method)


@pytest.mark.parametrize("method", METHODS)
def test_a_used_predictive_survives_pickling_and_cannot_be_changed(method):
    p = ig.predictive(WEIBULL, BEARINGS, method, resamples=50, rng=0)
    quantile = p.ppf(0.9)
    copy = pickle.loads(pickle.dumps(p))
    assert copy.ppf(0.9) == quantile
    assert not copy.estimates.flags.writeable
    with pytest.raises(AttributeError):
        p.method = "other"


def test_ends_and_shapes_follow_scipy(bearings):
    x = [-np.inf, -1, 0, np.inf, np.nan]
    np.testing.assert_array_equal(bearings.pdf(x), [0, 0, 0, 0, np.nan])
    np.testing.assert_array_equal(bearings.cdf(x), [0, 0, 0, 1, np.nan])
    np.testing.assert_array_equal(bearings.ppf([0, 1]), [0, np.inf])
    assert isinstance(bearings.sf(3), float)
    assert bearings.rvs((2, 3), rng=0).shape == (2, 3)
    assert bearings.pdf([]).shape == bearings.cdf([]).shape == bearings.isf([]).shape == bearings.rvs(0).shape


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda p, _: p.ppf(95), ig.ArgumentError, "between 0 and 1"),
        (lambda p, _: p.pdf("long"), ig.ArgumentError, "is not a number"),
        (lambda p, _: p.pmf(3), ig.UnsupportedError, "Use pdf"),
        (lambda p, _: p.rvs(-1), ig.ArgumentError, "whole number"),
        (lambda p, _: p.rvs(10**12), ig.LimitError, "at most"),
        (lambda p, _: p.rvs(1, rng="seed"), ig.ArgumentError, "rng"),
        (lambda p, _: p.given({"z": 1}), ig.ArgumentError, "no covariates"),
        (lambda _, p: p.cdf(0), ig.ArgumentError, "given"),
        (lambda _, p: p.given({"zz": 1}), ig.ArgumentError, "not a covariate"),
        (lambda _, p: p.given({"z": [1, np.nan]}), ig.DataError, "missing"),
        (lambda _, p: p.given({"z": [1, 2]}).pdf([1, 2, 3]), ig.ArgumentError, "broadcast"),
        (lambda *_: ig.predictive(WEIBULL, BEARINGS, "plug-in"), ig.ArgumentError, "plugin"),
    ],
)
def test_a_mistake_is_named(call, error, words, bearings, line):
    with pytest.raises(error, match=words):
        call(bearings, line)


def test_the_plot_shows_both_densities_and_their_tails(bearings, line):
    body, tail = bearings.plot().axes
    assert [text.get_text() for text in body.get_legend().texts] == ["data", "plug-in", "nonparametric"]
    assert tail.get_yscale() == "log"
    x, y = tail.lines[-1].get_data()
    np.testing.assert_allclose(y, bearings.sf(x))
    ax = plt.subplots()[1]
    assert line.plot(ax) is ax
    assert ax.get_xlabel() == "z"
    plt.close("all")


def test_the_variance_adds_the_spread_of_the_members_means(bearings, line):
    members = stats.weibull_min(bearings.estimates[:, 0], scale=bearings.estimates[:, 1])
    assert bearings.var() == pytest.approx(members.var().mean() + members.mean().var(), rel=1e-7)
    intercept, slope, noise = line.estimates.T
    expected = [np.sqrt(np.mean(noise**2) + np.var(intercept + slope * z)) for z in (0, 50)]
    assert line.given({"z": [0, 50]}).std() == pytest.approx(expected, rel=1e-7)
    assert ig.predictive(ig.load("poisson"), [1, 2, 6], "plugin").var() == pytest.approx(3)


def test_an_infinite_variance_is_refused():
    p = ig.predictive(ig.load("student_t").fix({"nu": 2}), BEARINGS, "plugin")
    with pytest.raises(ig.InfogeoError, match="variance is infinite"):
        p.var()
