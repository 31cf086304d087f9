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


def _kept(x):
    return {"data": x[x > 9], "truncated": (9, None)}


def _stopped_by_stress(rng):
    z = np.repeat([0, 1, 2], 50)
    x, end = rng.weibull(2, 150) * np.exp(-1.5 * z), np.array([0.5, 0.15, 0.03])[z]
    return {"data": {"x": np.minimum(x, end), "z": z}, "censored": x > end}


RECORDED = {
    "single precision": (NORMAL, lambda rng: {"data": rng.normal(37, 0.4, 500).round(1).astype("float32")}),
    "another unit": (NORMAL, lambda rng: {"data": ((rng.normal(68, 4, 500).round() - 32) / 1.8).round(1)}),
    "logarithms": (NORMAL, lambda rng: {"data": np.log(rng.lognormal(2.5, 0.3, 500).round())}),
    "a few finer": (NORMAL, lambda rng: {"data": rng.normal(68, 3, 500).round() + (np.arange(500) < 3) / 2}),
    "titres": (ig.load("lognormal"), lambda rng: {"data": 2 ** rng.normal(5, 1.5, 100).round()}),
    "rounded up": (ig.load("exponential"), lambda rng: {"data": np.ceil(rng.exponential(8, 200))}),
    "at least 1": (ig.load("exponential"), lambda rng: {"data": rng.exponential(8, 200).round().clip(1)}),
    "kept above a whole number": (NORMAL, lambda rng: _kept(rng.normal(12, 3, 200).round())),
    "stopped by stress": (WEIBULL.regress({"s": "z"}), _stopped_by_stress),
}


@pytest.mark.parametrize("name", RECORDED)
def test_p_values_are_uniform_however_the_data_were_recorded(name):
    (model, draw), rng = RECORDED[name], np.random.default_rng(0)
    found = [ig.fit(model, **draw(rng)).goodness_of_fit(39, rng).pvalue for _ in range(20)]
    assert np.mean(found) == pytest.approx(0.5, abs=3 * np.sqrt(1 / 12 / 20))


def test_rounded_truncated_data_can_reject_a_model():
    x = np.round(12 + 2 * np.random.default_rng(0).standard_t(5, 1000))
    assert ig.fit(NORMAL, **_kept(x)).goodness_of_fit(199, rng=0).pvalue <= 0.01


@pytest.mark.slow
def test_a_quick_test_keeps_the_failures_among_many_survivors():
    x = np.r_[np.linspace(1, 10, 75), np.linspace(90, 99, 75), 100]
    fitted = ig.fit(WEIBULL, x, censored=x == 100, counts=np.where(x == 100, 300_000, 1))
    assert quick_test(fitted, 0).pvalue <= 0.01
    with pytest.raises(ig.LimitError, match="censored rows"):
        quick_test(ig.fit(WEIBULL, x, censored=x == 100, counts=np.where(x == 100, 10**6, 1)), 0)


@pytest.mark.slow
def test_the_search_for_a_peaks_place_counts_against_it():
    t, y = np.arange(100) + 0.5, np.random.default_rng(0).normal(size=100)
    peak = ig.Model(
        "exp(-(x - m - a*exp(-(t - c)^2/2))^2/(2*s^2))/(s*sqrt(2*pi))",
        {"x": "real"},
        {"m": "real", "a": "real", "c": "(0, 100)", "s": "positive"},
        covariates={"t": "real"},
    )
    found = ig.fit(peak, {"x": y, "t": t}).test(ig.fit(NORMAL, y), rng=0)
    shapes = stats.zscore(np.exp(-((t[:, None] - np.linspace(0, 100, 1000)) ** 2) / 2))
    noise = stats.zscore(np.random.default_rng(1).normal(size=(3000, 100)), axis=1)
    exact = np.mean(-100 * np.log1p(-((noise @ shapes / 100) ** 2).max(axis=1)) > found.statistic)
    assert found.pvalue == pytest.approx(exact, abs=2.5 * np.sqrt(exact * (1 - exact) / found.resamples))


def test_models_that_only_cross_are_not_nested():
    z, u, w, noise = np.random.default_rng(0).normal(size=(4, 200))
    table = {"x": noise - w * np.polyfit(w, noise, 1)[0], "z": z, "u": u, "w": w}
    larger, smaller = (ig.fit(NORMAL.regress({"mu": each}), table) for each in ("z + u", "w"))
    with pytest.raises(ig.ArgumentError, match="not nested"):
        larger.test(smaller)


def test_models_of_different_columns_are_not_ranked():
    line = ig.Model(
        "exp(-(y - b*x)^2/2)/sqrt(2*pi)", {"y": "real"}, {"b": "real"}, covariates={"x": "real"}, name="line"
    )
    table = {"x": np.linspace(0, 1, 30), "y": LIVES / 50}
    with pytest.raises(ig.ArgumentError, match="different columns"):
        ig.compare(table, [line, "normal"], rng=0)
    assert len(ig.compare(table, [line, "normal"], rng=0, response="y").fits) == 2


def test_a_correlation_is_tested_and_ranked():
    pair, rng = ig.load("bivariate_normal"), np.random.default_rng(0)
    x, y = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], 40).T
    ranking = ig.compare({"x": x, "y": y}, {"free": pair, "none": pair.fix({"rho": 0})}, rng=0)
    found, exact = ranking.fits["free"].test(ranking.fits["none"], rng=0), stats.pearsonr(x, y).pvalue
    assert found.pvalue == pytest.approx(
        exact, abs=3 * np.sqrt(exact / found.resamples) + 1 / found.resamples
    )
