"""The calibrated predictive does not depend on how a model is written, or on the data's unit."""

import numpy as np
import pytest
from scipy import stats

import infogeo as ig
from infogeo.expectation import check_mass_at

X, ABOVE = {"x": "positive"}, {"x": "(g, oo)"}
RATE = {"r": "positive", "b": "positive"}
WEIBULL = ig.Model(survival="exp(-r*x^b)", variables=X, parameters=RATE)
WITH_THRESHOLD = ig.Model("r*b*(x - g)^(b - 1)*exp(-r*(x - g)^b)", ABOVE, RATE | {"g": "real"})
LINEAR = ig.Model(
    survival="exp(-exp(a + b*log(x - g)))",
    variables=ABOVE,
    parameters={"a": "real", "b": "positive", "g": "real"},
)
GAMMA = ig.Model("b*r^q*x^(b*q - 1)*exp(-r*x^b)/gamma(q)", X, RATE | {"q": "positive"})
LOG_LOGISTIC = ig.Model(survival="1/(1 + r*x^b)", variables=X, parameters=RATE)


def assert_same_tails(one, other, tolerance):
    """Each 0.1% level of one has that probability under the other, within their Monte Carlo errors."""
    assert one.calibrated
    for side in ("ppf", "isf"):
        level, band = (
            getattr(one, side)(1e-3),
            getattr(other, side)(1e-3 * (1 + np.array([-1, 1]) * tolerance)),
        )
        error = 3 * np.hypot(one.level_error(level), other.level_error(level))
        assert band.min() - error < level < band.max() + error


@pytest.mark.parametrize(
    ("size", "shape", "scale"), [(4, 3, 1e3), (10, 6, 1e5), (10, 10, 1e8), (30, 20, 1e-6)]
)
@pytest.mark.parametrize(("model", "name"), [(WEIBULL, "weibull"), (LOG_LOGISTIC, "log_logistic")])
def test_a_rate_inside_a_power_predicts_as_a_scale(model, name, size, shape, scale):
    x = stats.weibull_min(shape, scale=scale).rvs(size, 22)
    assert_same_tails(*[ig.predictive(each, x, rng=0) for each in (model, ig.load(name))], 0.03)


def test_proportional_hazards_predict_as_an_accelerated_life():
    z = np.linspace(2, 3, 20)
    table = {"x": stats.weibull_min(4, scale=1e8).rvs(20, 0) * np.exp(-5 * z), "z": z}
    models = WEIBULL.regress({"r": "z"}), ig.load("weibull").regress({"s": "z"})
    assert_same_tails(*[ig.predictive(each, table, rng=0).given({"z": 1.8}) for each in models], 0.03)


@pytest.mark.parametrize(
    "seed", [21, pytest.param(22, marks=pytest.mark.slow), pytest.param(23, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("model", "name", "truth"),
    [
        (WITH_THRESHOLD, "three_parameter_weibull", stats.weibull_min(5, 10, 20)),
        (LINEAR, "three_parameter_weibull", stats.weibull_min(5, 10, 20)),
        (GAMMA, "generalized_gamma", stats.gamma(4, scale=30)),
    ],
)
def test_a_rate_inside_a_power_reaches_the_models_limit(model, name, truth, seed):
    x = truth.rvs(30, seed)
    assert_same_tails(*[ig.predictive(each, x, rng=0) for each in (model, ig.load(name))], 0.08)


@pytest.mark.slow
@pytest.mark.parametrize("model", [WITH_THRESHOLD, LINEAR])
def test_censored_data_beyond_the_limit_are_predicted_in_any_form(model):
    x = 40 - 3 * stats.gamma(2).ppf((np.arange(60) + 0.5) / 60)
    rows = {"data": np.minimum(x, 37), "censored": x > 37}
    one, other = (ig.predictive(each, **rows, rng=0) for each in (model, ig.load("three_parameter_weibull")))
    assert_same_tails(one, other, 0.2)


def stopped(failures, end):
    """Return 15 lives, of which those that have not failed are censored at the end."""
    x = np.r_[np.array(failures.split(), dtype=float), [end] * 5]
    return {"data": x, "censored": x == end}


@pytest.mark.slow
@pytest.mark.parametrize(
    "rows",
    [
        stopped("79.902 112.31 122.35 181.4 197.77 204.07 208.47 318.96 323.29 453.87", 460.87),
        stopped("55.718 63.934 117.82 121.48 130.09 147.03 151.84 211.55 280.46 287.06", 324.95),
    ],
)
def test_a_tail_that_falls_as_a_power_toward_a_limit_keeps_the_fiducial_prior(rows):
    by_rate, by_scale = (
        ig.predictive(ig.Model(cdf=cdf, variables=X, parameters=RATE | {"a": "positive"}), **rows, rng=0)
        for cdf in ("(1 - exp(-r*x^b))^a", "(1 - exp(-(x/r)^b))^a")
    )
    assert "fiducial" in str(by_rate)
    assert by_scale.sf(by_rate.isf(0.001)) == pytest.approx(0.001, rel=0.3)


@pytest.mark.parametrize(
    "rows",
    [
        stopped("23.377 24.779 25.05 25.281 27.273 27.555 27.823 29.237 31.065 31.894", 31.911),
        stopped("2212.2 2283.2 2369.4 2387.9 2563.7 2642 2655.5 2761.8 2963.9 3012.1", 3115.7),
    ],
)
def test_a_limit_is_found_from_a_centre_near_a_pole(rows):
    one, other = (ig.predictive(each, **rows, rng=0) for each in (LINEAR, ig.load("three_parameter_weibull")))
    assert_same_tails(one, other, 0.2)


def test_a_peak_beyond_the_range_of_doubles_is_no_infinite_mass():
    assert check_mass_at(LINEAR, {"a": -7.9, "b": 4e-4, "g": 0.0}) is None
    growing = ig.Model("abs(a)*x^(-a - 1)", {"x": "(1, oo)"}, {"a": "(-1, oo)"})
    with pytest.raises(ig.ModelError, match="mass is infinite"):
        check_mass_at(growing, {"a": -0.01})


def test_a_regression_in_natural_parameters_gives_students_interval():
    z, rng = np.linspace(1990, 2020, 10), np.random.default_rng(0)
    natural = ig.Model("sqrt(t/(2*pi))*exp(-t*(x - h/t)^2/2)", {"x": "real"}, {"h": "real", "t": "positive"})
    table = {"x": 3 * z + rng.normal(size=10), "z": z}
    models = natural.regress({"h": "z"}), ig.load("normal").regress({"mu": "z"})
    assert_same_tails(*[ig.predictive(each, table, rng=0).given({"z": 2020}) for each in models], 0.03)


def test_a_rate_that_doubles_cannot_hold_is_named():
    x = stats.weibull_min(30, scale=1e8).rvs(10, 1)
    with pytest.raises(ig.PrecisionError, match="r leaves the range of floating-point numbers"):
        ig.fit(WEIBULL, x).confidence_interval("b")
    for model in (WEIBULL, LOG_LOGISTIC):
        with pytest.raises(ig.FitError, match="r leaves the range of floating-point numbers"):
            ig.fit(model, stats.weibull_min(60, scale=1e8).rvs(100, 1))


def forms(variables, keyword, *declarations):
    """Return a model for each formula, with the names of its real and of its positive parameters."""
    return [
        ig.Model(
            variables=variables,
            parameters=dict.fromkeys(real, "real") | dict.fromkeys(positive, "positive"),
            **{keyword: formula},
        )
        for formula, real, positive in declarations
    ]


BURR = forms(X, "survival", ("(1 + (x/s)^c)^(-k)", "", "sck"), ("(1 + t*(x/s)^c)^(-1/t)", "", "sct"))
LOGISTIC = forms(
    {"x": "real"}, "cdf", ("(1 + exp((m - x)/s))^(-a)", "m", "sa"), ("(1 + exp(c - b*x))^(-a)", "c", "ba")
)
POWER = forms(X, "cdf", ("(1 - exp(-(x/s)^b))^a", "", "sba"), ("(1 - exp(-r*x^b))^a", "", "rba"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("models", "truth", "size", "seed"),
    [
        pytest.param(BURR, stats.burr12(2, 2, scale=100), 20, [98, 7], id="not shown by the first draws"),
        pytest.param(BURR, stats.burr12(2, 2, scale=100), 20, [98, 19], id="draws stopped by overflow"),
        pytest.param(LOGISTIC, stats.genlogistic(1.5, 50, 3), 20, [103, 25], id="two limits"),
        pytest.param(POWER, stats.exponweib(2, 1.5, scale=100), 30, [101, 5], id="slight slowing"),
    ],
)
def test_a_limit_has_the_same_mass_in_any_form(models, truth, size, seed):
    x = truth.rvs(size, np.random.default_rng(seed))
    rows = {"data": np.minimum(x, end := np.quantile(x, 0.7)), "censored": x > end}
    assert_same_tails(*[ig.predictive(each, **rows, rng=0) for each in models], 0.3)
