"""Tests of fit, nested tests, the ranking of models, and the plots of a fit."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import infogeo as ig
from infogeo.estimation.frequencies import frequency_table
from infogeo.estimation.significance import quick_test
from tests.benchmarks import rejection

NORMAL, WEIBULL = ig.load("normal"), ig.load("weibull")
LIVES = 100 * np.random.default_rng(0).weibull(2, 30)


def test_the_statistic_is_anderson_and_darlings():
    found = ig.fit(NORMAL, LIVES).goodness_of_fit(4999, rng=0)
    known = {"loc": LIVES.mean(), "scale": LIVES.std()}
    assert found.statistic == pytest.approx(
        stats.goodness_of_fit(stats.norm, LIVES, known_params=known, n_mc_samples=9).statistic
    )
    z = np.sort(stats.zscore(np.random.default_rng(1).normal(size=(20000, 30)), axis=1))
    null = -30 - (stats.norm.logcdf(z) + stats.norm.logsf(z[:, ::-1])) @ np.arange(1, 60, 2) / 30
    assert found.pvalue == pytest.approx(np.mean(null > found.statistic), abs=4 * np.sqrt(0.25 / 4000))


@pytest.mark.slow
@pytest.mark.parametrize("name", rejection.CASES)
def test_a_true_model_is_rejected_one_time_in_twenty(name):
    assert rejection.rejected(name, 150) < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 150)


def test_rounding_alone_is_no_cause_to_reject():
    rng = np.random.default_rng(0)
    assert ig.fit(NORMAL, np.round(2 * rng.normal(size=2000)) / 2).goodness_of_fit(199, rng=0).pvalue > 0.01
    assert (
        ig.fit(NORMAL, np.round(2 * rng.logistic(size=2000)) / 2).goodness_of_fit(199, rng=0).pvalue <= 0.01
    )


def test_wrong_models_are_rejected_for_counts_censored_rows_and_long_tables():
    rng = np.random.default_rng(0)
    assert ig.fit(ig.load("poisson"), rng.geometric(0.2, 60)).goodness_of_fit(rng=0).pvalue <= 0.01
    x = np.minimum(rng.weibull(2, 100), 1)
    assert ig.fit(ig.load("exponential"), x, censored=x == 1).goodness_of_fit(rng=0).pvalue <= 0.01
    found = quick_test(ig.fit(WEIBULL, rng.lognormal(size=50_000)), 0)
    assert found.pvalue <= 0.01
    assert "of the rows" in found.method


def test_bartletts_correction_brings_the_ratio_to_students_test():
    x = np.random.default_rng(0).normal(0.6, size=12)
    found = ig.fit(NORMAL, x).test(ig.fit(NORMAL.fix({"mu": 0}), x))
    assert found.statistic == pytest.approx(12 * np.log(np.mean(x**2) / x.var()))
    assert found.pvalue == pytest.approx(stats.chi2(1).sf(found.statistic / (1 + 1.5 / 12)))
    assert found.pvalue == pytest.approx(stats.ttest_1samp(x, 0).pvalue, rel=0.1)


def test_a_smaller_model_on_the_boundary_gets_a_simulated_pvalue():
    counts = np.random.default_rng(1).negative_binomial(12, 0.8, 200)
    found = ig.fit(ig.load("negative_binomial"), counts).test(ig.fit(ig.load("poisson"), counts), rng=0)
    half = stats.chi2(1).sf(found.statistic) / 2
    assert found.resamples == 999
    assert found.pvalue == pytest.approx(half, abs=4 * np.sqrt(half / 999) + 0.002)


def test_fits_that_are_not_nested_are_refused():
    with pytest.raises(ig.ArgumentError, match="not nested"):
        ig.fit(WEIBULL, LIVES).test(ig.fit(ig.load("half_normal"), LIVES))
    with pytest.raises(ig.ArgumentError, match="same rows"):
        ig.fit(WEIBULL, LIVES).test(ig.fit(ig.load("exponential"), LIVES[1:]))


def test_models_are_ranked_by_aic_with_the_unfitted_last():
    table = ig.compare(LIVES, ["lomax", "exponential", "beta", WEIBULL], rng=0).table
    assert list(table.columns) == ["model", "log_likelihood", "aic", "pvalue", "reason"]
    assert list(table.model) == ["Weibull", "exponential", "lomax", "beta"]
    peer = stats.weibull_min(*stats.weibull_min.fit(LIVES, floc=0)).logpdf(LIVES).sum()
    assert table.aic[0] == pytest.approx(4 - 2 * peer)
    assert table.pvalue[1] < 0.05 < table.pvalue[0]
    assert "no maximum" in table.reason[2]
    assert table.aic[2:].isna().all()


def test_a_density_is_never_ranked_against_a_mass_function():
    table = ig.compare([3, 5, 2, 4, 4, 6, 3], ["normal", "poisson"], rng=0).table
    assert list(table.model) == ["poisson", "normal"]
    assert "mass function" in table.reason[1]


def test_one_formula_goes_to_the_parameter_that_it_suits():
    z = np.linspace(0, 3, 30)
    found = ig.compare({"x": LIVES * np.exp(z), "z": z}, ["lognormal", "weibull"], rng=0, regress="z")
    assert dict(zip(found.table.model, found.table.regress, strict=True)) == {
        "weibull": "s",
        "lognormal": "mu",
    }
    assert found.best.parameters["s:z"] == pytest.approx(1, abs=3 * found.best.standard_errors["s:z"])


@pytest.mark.slow
def test_no_spike_wins_in_the_catalogue():
    found = ig.compare(np.r_[LIVES, 50, 50.001], rng=0)
    assert len(found.fits) > 25
    assert found.best.aic > ig.fit(WEIBULL, np.r_[LIVES, 50, 50.001]).aic - 6


def lines(figure):
    plt.close(figure)
    return {line.get_label(): line.get_xydata() for line in figure.axes[0].lines}


def test_probability_paper_is_straight_and_has_kaplan_meier_positions():
    x = np.minimum(LIVES, 60)
    fitted = ig.fit(WEIBULL, x, censored=x == 60)
    drawn = lines(fitted.plot())
    np.testing.assert_allclose(drawn["fit"][:, 1], np.log(drawn["fit"][:, 0]), rtol=1e-9)
    failures = np.sort(x[x < 60])
    exact = stats.weibull_min(fitted.parameters["k"], scale=fitted.parameters["s"]).ppf(
        (np.arange(len(failures)) + 0.5) / 30
    )
    np.testing.assert_allclose(drawn["data"], np.c_[failures, np.log(exact)], rtol=1e-3)


def test_return_levels_and_residuals_are_the_fits_own():
    fitted = ig.fit(NORMAL, LIVES)
    periods, levels = lines(fitted.plot("return-level"))["fit"].T
    np.testing.assert_allclose(levels, stats.norm(*fitted.estimate).isf(1 / periods), rtol=1e-7)
    np.testing.assert_allclose(lines(fitted.plot("residuals"))["data"][:, 1], stats.zscore(LIVES), atol=1e-7)


def test_heavily_censored_data_fill_a_predictives_plot():
    x = np.r_[np.minimum(LIVES, 25), np.full(300, 25)]
    figure = ig.predictive(WEIBULL, x, censored=x == 25, rng=0).plot()
    plt.close(figure)
    assert all(np.ptp(axes.get_xlim()) < 3 * 25 for axes in figure.axes)


def test_a_point_mass_in_the_data_decides_which_models_are_ranked():
    dry = ig.Model("(1 - p)*exp(-x/s)/s", {"x": "positive"}, {"p": "(0, 1)", "s": "positive"}, atoms={0: "p"})
    assert list(ig.compare(np.r_[LIVES, [0] * 20], {"normal": NORMAL, "dry": dry}, rng=0).fits) == ["dry"]


@pytest.mark.slow
def test_spikes_in_simulated_samples_do_not_hide_a_second_component():
    x = np.random.default_rng(0).normal(size=70) + 4.5 * (np.arange(70) < 30)
    assert ig.fit(ig.load("two_normal_mixture"), x).test(ig.fit(NORMAL, x), 19, rng=0).pvalue == 1 / 20


def _table(kind, rng, size):
    """Return a model, and the arguments of its fit to a frequency table that is drawn from it."""
    if kind == "classes":
        edges = np.array([0, 0.5, 1, 2, 4, np.inf])
        counts = rng.multinomial(size, np.diff(stats.lognorm(1).cdf(edges)))
        return "lognormal", {"lower": edges[:-1], "upper": edges[1:], "counts": counts}
    values = np.arange(40.0 if kind == "counts" else 6)
    counts = rng.multinomial(size, stats.poisson(3).pmf(values))
    if kind == "counts":
        return "poisson", {"data": values, "counts": counts}
    return "poisson", {"data": np.minimum(values, 4), "censored": values == 5, "counts": counts}


@pytest.mark.parametrize("kind", ["classes", "counts", "five or more"])
def test_a_frequency_table_of_a_billion_has_uniform_p_values(kind):
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        name, arguments = _table(kind, rng, 10**9)
        found.append(ig.fit(ig.load(name), **arguments).goodness_of_fit(99, rng).pvalue)
    assert stats.kstest(found, "uniform").pvalue > 0.003


@pytest.mark.parametrize("kind", ["classes", "counts", "five or more"])
def test_multinomial_samples_give_the_p_value_of_samples_by_rows(kind, monkeypatch):
    name, arguments = _table(kind, np.random.default_rng(1), 600)
    fit = ig.fit(ig.load(name), **arguments)
    assert frequency_table(fit)
    quick = fit.goodness_of_fit(rng=0).pvalue
    monkeypatch.setattr("infogeo.estimation.significance.frequency_table", lambda _: None)
    assert fit.goodness_of_fit(300, 0).pvalue == pytest.approx(quick, abs=3.5 * np.sqrt(0.25 / 230))
