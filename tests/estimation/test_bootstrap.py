import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

import infogeo as ig
from infogeo.estimation import resample_counts
from infogeo.estimation.batch import fit_batch, fit_samples
from infogeo.estimation.bootstrap import nonparametric, parametric

CASES = {
    case["name"]: case
    for case in json.loads((Path(__file__).parents[1] / "reference_fits.json").read_text(encoding="utf-8"))
}
NORMAL, WEIBULL, POISSON = map(ig.load, ("normal", "weibull", "poisson"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def within_chance(count, total, probability):
    return abs(count / total - probability) < 4 * np.sqrt(probability * (1 - probability) / total)


def test_weibull_resamples_solve_the_likelihood_equation(rng):
    x = rng.weibull(1.75, 30)
    fit, weights = ig.fit(WEIBULL, x), resample_counts.plain(np.ones(30, dtype=int), 100, rng)
    batch = fit_batch(WEIBULL, fit.objective.weighted(weights), fit.maximum.point, 100)
    for w, (k, s) in zip(weights, batch.estimates, strict=True):
        shape = optimize.brentq(
            lambda k, w=w: 1 / k + w @ np.log(x) / 30 - w @ (x**k * np.log(x)) / (w @ x**k), 0.1, 50
        )
        assert [k, s] == pytest.approx([shape, (w @ x**shape / 30) ** (1 / shape)], rel=1e-5)


def test_the_challenger_resamples_are_separated_at_the_known_rate():
    data = CASES["challenger_logistic"]["data"]
    fit = ig.fit(ig.load("logistic_regression"), {"y": data["y"], "z": data["t"]})
    resamples = nonparametric(fit, 40_000, rng=0)
    assert resamples.at_boundary / 40_000 == pytest.approx(0.0375, abs=0.005)
    assert special.expit(resamples.estimates @ [1, 31]).mean() == pytest.approx(0.983, abs=0.002)
    assert special.expit(fit.estimate @ [1, 31]) == pytest.approx(0.9996, abs=5e-5)


def test_exactly_the_separated_resamples_are_at_the_boundary(rng):
    z = np.arange(12.0)
    y = np.array([0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1])
    fit = ig.fit(ig.load("logistic_regression"), {"y": y, "z": z})
    weights = resample_counts.plain(np.ones(12, dtype=int), 2000, rng)
    batch = fit_batch(fit.model, fit.objective.weighted(weights), fit.maximum.point, 2000)
    low, high = (
        [extreme(np.where((weights > 0) & (y == k), z, end), axis=1) for k in (0, 1)]
        for extreme, end in ((np.min, 99), (np.max, -99))
    )
    separated = (high[0] < low[1]) | (high[1] < low[0])
    assert np.array_equal(batch.boundary, separated)
    assert np.array_equal(batch.interior, ~separated)


@pytest.mark.parametrize("sampling", ["plain", "balanced"])
def test_all_zero_counts_are_kept_at_their_limit(sampling):
    fit = ig.fit(POISSON, [0, 0, 1])
    for bootstrap, chance in ((nonparametric, 8 / 27), (parametric, np.exp(-1))):
        resamples = bootstrap(fit, 4000, sampling, rng=0)
        assert within_chance(resamples.at_boundary, 4000, chance)
        assert resamples.redrawn == 0
        assert resamples.estimates[resamples.boundary].max() < 1e-5


@pytest.mark.parametrize("name", ["normal", "weibull", "gamma", "gumbel", "von_mises", "laplace"])
def test_one_value_repeated_is_drawn_again(name):
    resamples = nonparametric(ig.fit(ig.load(name), [0.5, 1, 2.2]), 1000, rng=0)
    assert within_chance(resamples.redrawn, 1000 + resamples.redrawn, 1 / 9)
    assert resamples.at_boundary == 0


def test_a_resample_that_misses_a_covariates_level_is_drawn_again(rng):
    fit = ig.fit(ig.load("linear_regression"), {"y": rng.normal(size=30), "z": np.arange(30) < 2})
    resamples = nonparametric(fit, 2000, rng=0)
    assert within_chance(resamples.redrawn, 2000 + resamples.redrawn, (28 / 30) ** 30)


def test_underdispersed_resamples_are_kept_at_the_poisson_limit(rng):
    fit = ig.fit(ig.load("negative_binomial"), rng.negative_binomial(20, 0.7, 60))
    rows, frequencies = fit.likelihood.distinct, fit.likelihood.distinct.weights
    weights, x = resample_counts.plain(frequencies.astype(int), 1000, rng), rows.columns["x"]
    batch = fit_batch(fit.model, fit.objective.weighted(weights), fit.maximum.point, 1000)
    mean = weights @ x / 60
    dispersion = (weights @ x**2 / 60 - mean**2) / mean
    assert np.sum(dispersion < 1) > 10
    assert np.all(batch.boundary[dispersion < 1])
    assert np.all(batch.interior[dispersion > 1.005])
    r, p = batch.estimates.T
    assert r * (1 - p) / p == pytest.approx(mean, rel=1e-3)


def test_a_spike_on_a_repeated_value_is_not_taken_for_a_limit(rng):
    resamples = nonparametric(ig.fit(ig.load("student_t"), rng.standard_t(0.5, 25)), 2000, rng=0)
    assert resamples.redrawn > 0
    assert resamples.estimates[:, 1].min() > 1e-5


@pytest.mark.parametrize("offset", [0, 0.1, 2000])
def test_a_line_through_two_points_has_no_maximum(offset, rng):
    fit = ig.fit(ig.load("linear_regression"), {"y": rng.normal(size=5), "z": offset + rng.normal(size=5)})
    weights = resample_counts.plain(np.ones(5, dtype=int), 1000, rng)
    batch = fit_batch(fit.model, fit.objective.weighted(weights), fit.maximum.point, 1000)
    assert np.array_equal(batch.interior, np.count_nonzero(weights, axis=1) > 2)
    assert not batch.boundary.any()


def test_past_one_half_without_a_maximum_is_refused():
    fit = ig.fit(ig.load("linear_regression"), {"y": [1, 3, 2], "z": [1, 2, 3]})
    with pytest.raises(ig.FitError, match="Past one half"):
        nonparametric(fit, 1000, rng=0)


def test_a_resample_without_the_outlier_has_its_own_maximum(rng):
    resamples = nonparametric(ig.fit(NORMAL, np.append(1e9 + rng.normal(size=20), 0)), 1000, rng=0)
    assert resamples.redrawn == 0
    assert within_chance(np.sum(resamples.estimates[:, 1] < 3), 1000, (20 / 21) ** 21)


def test_an_inflection_is_crossed_and_not_taken_for_a_limit(rng):
    fit = ig.fit(ig.load("skew_normal"), stats.skewnorm.rvs(1.5, size=100, random_state=rng))
    resamples = nonparametric(fit, 500, rng=0)
    assert np.sum(resamples.estimates[:, 2] < -0.3) > 10
    assert np.sum(np.abs(resamples.estimates[resamples.boundary, 2]) < 1) <= 2


def test_a_threshold_that_meets_the_data_is_not_taken_for_a_limit(rng):
    density = "k/s*((x - m)/s)^(k - 1)*exp(-((x - m)/s)^k)"
    model = ig.Model(density, {"x": "(m, oo)"}, {"k": "positive", "m": "real", "s": "positive"})
    resamples = nonparametric(ig.fit(model, rng.weibull(1.7, 40)), 500, rng=0)
    assert resamples.redrawn > 10
    assert resamples.estimates[:, 0].min() > 1.001


def test_resamples_of_a_uniform_end_at_their_own_largest_value(rng):
    x = rng.uniform(0, 7, 20)
    resamples = nonparametric(ig.fit(ig.Model("1/t", {"x": "(0, t)"}, {"t": "positive"}), x), 500, rng=0)
    assert np.abs(resamples.estimates - x).min(axis=1).max() < 1e-6
    assert within_chance(np.sum(resamples.estimates > x.max()), 500, 1 - (19 / 20) ** 20)


def test_censoring_goes_with_its_row(rng):
    x, censored = rng.exponential(size=20), np.arange(20) % 3 == 0
    model = ig.load("exponential")
    fit, weights = ig.fit(model, x, censored=censored), resample_counts.plain(np.ones(20, dtype=int), 50, rng)
    batch = fit_batch(model, fit.objective.weighted(weights), fit.maximum.point, 50)
    assert batch.estimates[:, 0] == pytest.approx(weights @ ~censored / (weights @ x), rel=1e-4)
    with pytest.raises(ig.UnsupportedError, match="censoring"):
        parametric(fit, 10)


def test_nearly_constant_data_are_resampled_in_extended_precision():
    x = np.array(CASES["gamma_near_constant"]["data"]["x"])
    shape, scale = nonparametric(ig.fit(ig.load("gamma"), x), 50, rng=0).estimates.T
    spread = nonparametric(ig.fit(NORMAL, x), 50, rng=0).estimates[:, 1]
    assert np.sqrt(shape) * scale == pytest.approx(spread, rel=1e-4)


def test_balanced_resamples_are_fifteen_times_closer_to_the_limit(rng):
    fit, y = ig.fit(NORMAL, rng.normal(size=100)), np.linspace(-5, 5, 60)

    def mixture(total, sampling):
        return stats.norm.pdf(y, *nonparametric(fit, total, sampling, rng).estimates.T[..., None]).mean(
            axis=0
        )

    limit = mixture(100_000, "balanced")
    plain, balanced = (
        np.mean([special.kl_div(limit, mixture(200, sampling)).sum() for _ in range(150)])
        for sampling in ("plain", "balanced")
    )
    assert plain > 15 * balanced


@pytest.mark.parametrize("size", [100, 100_000])
@pytest.mark.parametrize("rounded", [False, True], ids=["distinct", "tied"])
def test_balanced_resamples_have_the_bootstraps_mean_and_variance(size, rounded, rng):
    x = rng.normal(size=size).round(1 if rounded else 15)
    means = nonparametric(ig.fit(NORMAL, x), 1200, rng=0).estimates[:, 0]
    error = x.std() / np.sqrt(size)
    assert abs(means.mean() - x.mean()) < 1e-3 * error
    assert means.var() == pytest.approx(error**2, rel=4 * np.sqrt(2 / 1200))


@pytest.mark.parametrize("tied", [1, 10])
def test_small_balanced_blocks_do_not_shrink_the_variance(tied, rng):
    frequencies = np.full(100_000 // tied, tied)
    block = resample_counts.balanced(frequencies, 8, rng)
    assert np.all(block.sum(axis=0) == 7 * tied)
    assert block.var() / block.mean() ** 2 == pytest.approx(1 / tied, rel=0.02)


@pytest.mark.parametrize("sampling", ["plain", "balanced"])
def test_parametric_resamples_have_the_models_law(sampling, rng):
    fit = ig.fit(POISSON, rng.poisson(3, 40))
    resamples, rate = parametric(fit, 4000, sampling, rng=0), fit.estimate[0]
    assert resamples.estimates.mean() == pytest.approx(rate, abs=4 * np.sqrt(rate / 40 / 4000))
    assert resamples.estimates.var() == pytest.approx(rate / 40, rel=4 * np.sqrt(2 / 4000))
    assert resamples.scores == pytest.approx(40 * (resamples.estimates / rate - 1), abs=1e-3)


def test_separate_data_sets_are_fitted_together(rng):
    z, y = rng.normal(size=15), rng.normal(size=(50, 15))
    fits = fit_samples(ig.load("linear_regression"), {"y": y, "z": z}, [0, 0, 1])
    assert fits.estimates[:, 1::-1] == pytest.approx(np.polyfit(z, y.T, 1).T, abs=1e-4)


@pytest.mark.parametrize(
    ("resamples", "error"), [(0, ig.ArgumentError), (2.5, ig.ArgumentError), (10**9, ig.LimitError)]
)
def test_a_wrong_number_of_resamples_is_refused(resamples, error):
    with pytest.raises(error, match="resamples"):
        nonparametric(ig.fit(NORMAL, [1, 2, 4]), resamples)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "total"), [(10**6, 40), (30, 10**6)])
def test_a_million_rows_or_resamples_stay_under_a_gibibyte(size, total, rng):
    x = rng.weibull(2, size)
    tracemalloc.start()
    try:
        assert len(nonparametric(ig.fit(WEIBULL, x), total, rng=0).estimates) == total
        assert tracemalloc.get_traced_memory()[1] < 2**30
    finally:
        tracemalloc.stop()
