import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

import infogeo as ig

CASES = json.loads((Path(__file__).parents[1] / "reference_fits.json").read_text(encoding="utf-8"))
CAUSES = {
    "weibull_constant": "k → ∞",
    "weibull_with_zeros": "rows 0, 3, 8",
    "negative_binomial_underdispersed": "levels off as r → ∞",
    "logistic_complete_separation": "b1 → ∞",
    "weibull_only_failure_is_last": "k → ∞",
}
P = "positive"
THRESHOLD = ig.Model(
    "k/s*((x - m)/s)^(k - 1)*exp(-((x - m)/s)^k)", {"x": "(m, oo)"}, {"k": P, "m": "real", "s": P}
)


def regression(mean, parameters, covariates):
    density = f"exp(-(y - ({mean}))^2/(2*s^2))/(sqrt(2*pi)*s)"
    return ig.Model(density, {"y": "real"}, {**parameters, "s": P}, covariates=covariates)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_data_are_fitted_or_refused_with_the_cause(case):
    model = ig.Model(
        **{key: case.get(key) for key in ("density", "variables", "parameters", "covariates", "support")}
    )
    if case.get("expect") == "refuse":
        with pytest.raises(ig.InfogeoError, match=CAUSES[case["name"]]):
            ig.fit(model, case["data"], censored=case.get("censored"))
        return
    fit = ig.fit(model, case["data"], censored=case.get("censored"))
    for name, error in case["standard_errors"].items():
        assert fit.parameters[name] == pytest.approx(case["mle"][name], rel=0, abs=1e-6 * error)
    assert fit.standard_errors == pytest.approx(case["standard_errors"], rel=1e-5, abs=0)
    assert fit.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-6)


@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1e3, 0), (1e100, 0), (1, 1.7e9), (1e-3, -1e4)])
@pytest.mark.parametrize("name", ["generalized_extreme_value", "cauchy", "student_t", "laplace", "logistic"])
def test_the_fit_follows_the_unit_and_the_offset(name, unit, offset, rng):
    model, x = ig.load(name), stats.genextreme.rvs(-0.3, size=40, random_state=rng)
    plain, moved = ig.fit(model, x), ig.fit(model, x * unit + offset).estimate.copy()
    moved[:2] = (moved[0] - offset) / unit, moved[1] / unit
    assert moved == pytest.approx(plain.estimate, abs=1e-4)


@pytest.mark.parametrize("name", ["nakagami", "inverse_gamma", "lognormal", "birnbaum_saunders"])
def test_nearly_constant_data_reach_the_normal_limit(name, rng):
    x = 250 + 2e-4 * rng.normal(size=12)
    limit = stats.norm.logpdf(x, x.mean(), x.std()).sum()
    assert ig.fit(ig.load(name), x).log_likelihood == pytest.approx(limit, abs=1e-4)


def test_huge_counts_have_their_mean(rng):
    x = rng.poisson(1e11, 20)
    fit = ig.fit(ig.load("poisson"), x)
    assert fit.parameters["lam"] == pytest.approx(x.mean(), abs=1)
    assert fit.standard_errors["lam"] == pytest.approx(np.sqrt(x.mean() / 20))


def test_a_shape_of_exactly_zero_has_its_standard_errors(rng):
    model, x = ig.load("generalized_extreme_value"), stats.genextreme.ppf(np.arange(0.5, 30) / 30, 0.1)

    def shape_score(last):
        data = np.append(x, last)
        location, scale = stats.gumbel_r.fit(data)
        z = (data - location) / scale
        return np.sum(z**2 * (1 - np.exp(-z)) / 2 - z)

    last = optimize.brentq(shape_score, 1, 30, xtol=1e-14)
    fit, near = (ig.fit(model, np.append(x, value)) for value in (last, last + 0.01))
    assert abs(fit.parameters["xi"]) < 1e-9
    assert fit.standard_errors == pytest.approx(near.standard_errors, rel=0.01)
    assert ig.predictive(model, np.append(x, last), resamples=200, rng=0).redrawn < 10


def test_a_threshold_model_gives_its_local_maximum(rng):
    x = 1e4 + 50 * rng.weibull(2.5, 60)
    assert ig.fit(THRESHOLD, x).estimate == pytest.approx(
        stats.weibull_min.fit(x, 2.5, loc=1e4, scale=50), rel=1e-4
    )


def test_a_threshold_model_with_no_local_maximum_is_refused(rng):
    with pytest.raises(ig.FitError, match="an end of the support closes on the data"):
        ig.fit(THRESHOLD, 5 + rng.weibull(0.6, 40))


def test_a_mixture_is_found_and_labelled_alike_in_any_unit(rng):
    part = "exp(-(x - {0})^2/(2*{1}^2))/(sqrt(2*pi)*{1})"
    density = f"w*{part.format('a', 's')} + (1 - w)*{part.format('b', 't')}"
    model = ig.Model(density, {"x": "real"}, {"w": "(0, 1)", "a": "real", "s": P, "b": "real", "t": P})
    low, high = rng.normal(0, 1, 60), rng.normal(30, 2, 140)
    for unit in (1, 1e-6):
        found = ig.fit(model, unit * np.append(low, high)).estimate / [1, *[unit] * 4]
        assert found == pytest.approx([0.3, low.mean(), low.std(), high.mean(), high.std()])


def test_a_start_selects_a_local_maximum():
    model, x = ig.load("cauchy_location"), [-50, -49, 30, 30.5, 31]
    assert ig.fit(model, x).parameters["mu"] == pytest.approx(30.5, abs=0.1)
    assert ig.fit(model, x, start={"mu": -49}).parameters["mu"] == pytest.approx(-49.5, abs=0.2)
    with pytest.raises(ig.ArgumentError, match="outside its domain"):
        ig.fit(ig.load("weibull"), [1, 2, 3], start={"k": -1})


def test_a_poor_or_partial_start_does_no_harm(rng):
    model, x = ig.load("generalized_extreme_value"), rng.gumbel(5000, 900, 30)
    for start in ({"mu": 0, "sigma": 1, "xi": -0.5}, {"xi": 0.1}):
        assert ig.fit(model, x, start=start).estimate == pytest.approx(ig.fit(model, x).estimate)


def test_the_laplace_has_the_median_and_its_expected_information(rng):
    x = rng.laplace(5, 2, 31)
    fit = ig.fit(ig.load("laplace"), x)
    scale = np.abs(x - np.median(x)).mean()
    assert fit.estimate == pytest.approx([np.median(x), scale], rel=1e-8)
    assert list(fit.standard_errors.values()) == pytest.approx([scale / np.sqrt(31)] * 2)
    with pytest.raises(ig.IrregularModelError, match="kink"):
        _ = fit.bias_corrected


def test_least_absolute_deviations_match_the_linear_programme(rng):
    z = rng.normal(size=40)
    y = 1 + 2 * z + rng.laplace(size=40)
    parameters = {"a": "real", "b": "real", "s": P}
    model = ig.Model("exp(-abs(y - a - b*z)/s)/(2*s)", {"y": "real"}, parameters, covariates={"z": "real"})
    dual = optimize.linprog(-y, A_eq=[np.ones(40), z], b_eq=[0, 0], bounds=(-1, 1))
    assert ig.fit(model, {"y": y, "z": z}).estimate == pytest.approx([*-dual.eqlin.marginals, -dual.fun / 40])


def test_a_maximum_on_the_edge_of_the_support_has_no_standard_errors(rng):
    x = 3 * (1 + rng.pareto(2, 50))
    fit = ig.fit(ig.Model("a*m^a/x^(a + 1)", {"x": "(m, oo)"}, {"a": P, "m": P}), x)
    assert fit.estimate == pytest.approx([1 / np.log(x / x.min()).mean(), x.min()], rel=1e-7)
    assert "±" not in repr(fit)
    with pytest.raises(ig.IrregularModelError, match="support ends"):
        _ = fit.standard_errors


def test_an_angle_in_degrees_wraps(rng):
    x = np.degrees(rng.vonmises(-0.1, 20, 30)) % 360
    model = ig.Model(
        "exp(k*cos(pi*(x - m)/180))/(360*besseli(0, k))", {"x": "(0, 360)"}, {"m": "(0, 360)", "k": P}
    )
    assert ig.fit(model, x).parameters["m"] == pytest.approx(stats.circmean(x, 360))


def test_twenty_badly_scaled_coefficients_match_least_squares_and_its_sandwich(rng):
    plain = np.column_stack([np.ones(200), rng.normal(size=(200, 19))])
    units = np.append(1, 10.0 ** rng.integers(-6, 7, 19))
    y = plain @ rng.normal(size=20) + rng.normal(size=200) * (1 + np.abs(plain[:, 1]))
    mean = " + ".join(["b0", *[f"b{j}*z{j}" for j in range(1, 20)]])
    model = regression(mean, {f"b{j}": "real" for j in range(20)}, {f"z{j}": "real" for j in range(1, 20)})
    fit = ig.fit(model, {"y": y} | {f"z{j}": plain[:, j] * units[j] for j in range(1, 20)})
    solver = np.linalg.pinv(plain)
    residuals = y - plain @ solver @ y
    assert fit.estimate[:20] * units == pytest.approx(solver @ y, rel=1e-8)
    assert fit.robust_covariance[:20, :20] * np.outer(units, units) == pytest.approx(
        solver * residuals**2 @ solver.T
    )


def test_a_timestamp_serves_as_a_covariate(rng):
    z = rng.uniform(0, 3600, 100)
    y = rng.uniform(size=100) < z / 3600
    near, far = (ig.fit(ig.load("logistic_regression"), {"y": y, "z": z + offset}) for offset in (0, 1.7e9))
    assert far.parameters["b1"] == pytest.approx(near.parameters["b1"], rel=1e-6)
    assert far.standard_errors["b1"] == pytest.approx(near.standard_errors["b1"], rel=1e-6)


@pytest.mark.parametrize("curve", ["V*z^h/(K^h + z^h)", "V/(1 + (K/z)^h)"])
def test_a_dose_of_zero_may_stand_under_a_power(curve, rng):
    z = np.repeat([0, 1, 3, 10, 30, 100.0], 5)
    y = 10 * z**1.5 / (20 + z**1.5) + 0.3 * rng.normal(size=30)
    fit = ig.fit(regression(curve, dict.fromkeys("VKh", P), {"z": "nonnegative"}), {"y": y, "z": z})
    expected, _ = optimize.curve_fit(lambda z, v, k, h: v * z**h / (k**h + z**h), z, y, [10, 7, 1.5])
    assert fit.estimate[:3] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("offset", "names"), [(0, "b, c"), (1, "a, b, c"), (0.1, "a, b, c")])
def test_collinear_covariates_are_named(offset, names, rng):
    model = regression("a + b*u + c*v", dict.fromkeys("abc", "real"), {"u": "real", "v": "real"})
    u = np.arange(1990.0, 2020)
    with pytest.raises(ig.FitError, match=f"do not identify {names}:"):
        ig.fit(model, {"y": rng.normal(size=30), "u": u, "v": 2 * u + offset})


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("normal", [0.42] * 6, "growing as sigma → 0"),
        ("gamma", [0.42] * 6, "growing as a → ∞"),
        ("von_mises", [0.42] * 6, "growing as kappa → ∞"),
        ("laplace", [0.42] * 6, "growing as s → 0"),
        ("cauchy", [1, 1, 1, 1, 2, 5], "growing as s → 0"),
        ("poisson", [0] * 6, "levels off as lam → 0"),
        ("bernoulli", [1] * 6, "levels off as p → 1"),
        ("student_t", np.linspace(0, 1, 20), "levels off as nu → ∞"),
        ("logistic_regression", {"y": [0, 0, 1, 1, 1], "z": [1, 2, 2, 3, 4]}, "b1 → ∞"),
    ],
)
def test_a_parameter_that_runs_away_is_named(name, data, cause):
    with pytest.raises(ig.FitError, match=cause):
        ig.fit(ig.load(name), data)


def test_a_density_whose_mass_is_not_one_is_refused():
    with pytest.raises(ig.ModelError, match="mass"):
        ig.fit(ig.Model("r*exp(-2*r*x)", {"x": P}, {"r": P}), [1, 2, 3])


def test_censoring_by_quadrature_matches_scipy(rng):
    x, ends = rng.gamma(2, 100, 50), rng.uniform(50, 500, 50)
    times, censored = np.minimum(x, ends), x > ends
    fit = ig.fit(ig.load("gamma"), times, censored=censored)
    expected = stats.gamma.fit(stats.CensoredData.right_censored(times, censored), 2, floc=0, scale=100)
    assert fit.estimate == pytest.approx(expected[::2], rel=1e-4)
    with pytest.raises(ig.UnsupportedError, match="censoring"):
        _ = fit.bias_corrected


def test_a_censored_regression_by_quadrature_has_the_right_likelihood(rng):
    z = rng.normal(size=40)
    x = rng.gamma(3, np.exp(z))
    density = "x^(k - 1)*exp(-x*exp(-b*z) - k*b*z)/gamma(k)"
    model = ig.Model(density, {"x": P}, {"k": P, "b": "real"}, covariates={"z": "real"})
    fit = ig.fit(model, {"x": np.minimum(x, 4), "z": z}, censored=x > 4)

    def loss(point):
        law = stats.gamma(point[0], scale=np.exp(point[1] * z))
        return -np.where(x > 4, law.logsf(4), law.logpdf(x)).sum()

    assert fit.log_likelihood == pytest.approx(-loss(fit.estimate), abs=1e-8)
    assert fit.estimate == pytest.approx(optimize.minimize(loss, [3, 1]).x, rel=1e-4)


def test_the_bias_correction_is_the_textbook_one(rng):
    x, z = rng.exponential(size=20), rng.normal(size=20)
    assert ig.fit(ig.load("exponential"), x).bias_corrected["rate"] == pytest.approx(19 / x.sum())
    fit = ig.fit(ig.load("linear_regression"), {"y": x, "z": z})
    assert fit.bias_corrected["sigma"] == pytest.approx(fit.parameters["sigma"] * (1 + 5 / 80))


@pytest.mark.parametrize("by_group", [False, True])
def test_a_test_stopped_at_one_time_has_a_bias_correction(by_group, rng):
    # The rate is d/T, a ratio of two sums, whose bias by the delta method is λ(p - λc(1 - p))/(N p²),
    # where p is the chance of failing. Its variance is λ²/(N p).
    x, model = rng.exponential(size=60), ig.load("exponential")
    data = {"x": np.minimum(x, 1.25), "z": np.arange(60) % 2}
    fit = ig.fit(model.regress({"rate": "0 + C(z)"}) if by_group else model, data, censored=x > 1.25)
    rate = np.exp(fit.estimate) if by_group else fit.estimate
    failing, size = -np.expm1(-1.25 * rate), 60 / len(rate)
    relative = (failing - 1.25 * rate * (1 - failing)) / (size * failing**2)
    bias = relative - 1 / (2 * size * failing) if by_group else rate * relative
    assert list(fit.bias_corrected.values()) == pytest.approx(fit.estimate - bias, rel=1e-6)


def test_the_samples_own_bias_is_the_delta_methods(rng):
    x = rng.gamma(3, size=25)
    fit = ig.fit(ig.load("exponential"), x)
    assert fit.sample_bias == pytest.approx([x.var() / x.mean() ** 3], rel=1e-5)
    assert fit.robust_covariance[0, 0] == pytest.approx(x.var() / x.mean() ** 4 / 25)


def test_a_fit_is_immutable_and_picklable(rng):
    x = rng.weibull(2, 20)
    fit = ig.fit(ig.load("weibull"), x)
    summary = repr(fit)
    fit.parameters["k"] = x[:] = 0
    copy = pickle.loads(pickle.dumps(fit))
    assert repr(fit) == repr(copy) == summary
    for array in (copy.covariance, copy.estimate, copy.observations.columns["x"], copy.maximum.point):
        assert not array.flags.writeable
    with pytest.raises(AttributeError):
        fit.estimate = x
