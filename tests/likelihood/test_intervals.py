"""Censored, truncated and grouped rows. SciPy's distribution functions are the reference."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, stats

import infogeo as ig
from infogeo.compiler.distribution_function import components
from infogeo.likelihood.data import observe
from infogeo.likelihood.unconstrained import unconstrained
from tests.likelihood.test_objective import assert_derivatives_match_differences

P, R = "positive", "real"
MODELS = {
    "shifted_exponential": ig.Model("exp(-(x - m)/s)/s", {"x": "(m, oo)"}, {"m": R, "s": P}),
    "shifted_gamma": ig.Model(
        "(x - m)^(a - 1)*exp(-(x - m)/s)/(gamma(a)*s^a)", {"x": "(m, oo)"}, {"a": P, "m": R, "s": P}
    ),
    "uniform": ig.Model("1/t", {"x": "(0, t)"}, {"t": P}),
    "triangle": ig.Model(
        "Piecewise((2*x/c, x < c), (2*(1 - x)/(1 - c), True))", {"x": "(0, 1)"}, {"c": "(0, 1)"}
    ),
    "two_normals": ig.Model(
        "(w*exp(-(x - a)^2/2) + (1 - w)*exp(-(x - b)^2/(2*s^2))/s)/sqrt(2*pi)",
        {"x": R},
        {"w": "(0, 1)", "a": R, "b": R, "s": P},
    ),
    "zeta": ig.Model("x^(-s)/zeta(s)", {"x": "1..oo"}, {"s": "(1, oo)"}),
}


class TwoNormals(stats.rv_continuous):
    def _cdf(self, x):
        return 0.3 * stats.norm.cdf(x) + 0.7 * stats.norm.cdf(x, 4, 2)

    def _sf(self, x):
        return 0.3 * stats.norm.sf(x) + 0.7 * stats.norm.sf(x, 4, 2)


LAWS = [
    ("exponential", [0.5], stats.expon(scale=2)),
    ("weibull", [1.5, 2], stats.weibull_min(1.5, scale=2)),
    ("normal", [1, 2], stats.norm(1, 2)),
    ("lognormal", [0, 0.5], stats.lognorm(0.5)),
    ("log_logistic", [3, 1], stats.fisk(3)),
    ("logistic", [1, 2], stats.logistic(1, 2)),
    ("pareto", [2.5], stats.pareto(2.5)),
    ("generalized_extreme_value", [0, 1, 0.2], stats.genextreme(-0.2)),
    ("generalized_extreme_value", [0, 1, -0.2], stats.genextreme(0.2)),
    ("gamma", [0.3, 50], stats.gamma(0.3, scale=50)),
    ("gamma", [4000, 1], stats.gamma(4000)),
    ("student_t", [1e6, 2, 1.5], stats.t(1.5, 1e6, 2)),
    ("beta", [2, 1.5], stats.beta(2, 1.5)),
    ("beta", [0.6, 0.8], stats.beta(0.6, 0.8)),
    ("inverse_gaussian", [0.5, 1], stats.invgauss(0.5)),
    ("laplace", [1, 2], stats.laplace(1, 2)),
    ("poisson", [30], stats.poisson(30)),
    ("poisson", [1e5], stats.poisson(1e5)),
    ("negative_binomial", [2, 0.01], stats.nbinom(2, 0.01)),
    ("zeta", [3], stats.zipf(3)),
    ("shifted_exponential", [3, 2], stats.expon(3, 2)),
    ("shifted_gamma", [2.5, 3, 2], stats.gamma(2.5, 3, 2)),
    ("uniform", [4], stats.uniform(0, 4)),
    ("triangle", [0.3], stats.triang(0.3)),
    ("two_normals", [0.3, 0, 4, 2], TwoNormals()),
]


def named(name):
    return MODELS.get(name) or ig.load(name)


def mass(law, lower, upper):
    return np.where(law.sf(lower) < 0.5, law.sf(lower) - law.sf(upper), law.cdf(upper) - law.cdf(lower))


@pytest.mark.parametrize(("name", "parameters", "law"), LAWS, ids=[case[0] for case in LAWS])
def test_an_interval_has_its_probability_and_derivatives(name, parameters, law):
    model = named(name)
    x = law.ppf([1e-4, 0.2, 0.45, 0.9, 0.999, 1 - 1e-6]) + model.discrete * np.arange(6)
    ends = np.r_[-np.inf, x, np.inf]
    lower, upper = (ends[side] for side in np.triu_indices(len(ends), 1))
    likelihood = observe(model, None, lower=lower, upper=upper)[0]
    point = unconstrained(model).from_parameters(np.array(parameters, dtype=float))
    expected = np.log(mass(law, lower, upper))
    assert likelihood.by_row(likelihood.observations, point) == pytest.approx(expected, abs=1e-7)
    objective = likelihood.objective(point)
    if max(parameters) < 100 and name not in ("uniform", "shifted_exponential", "shifted_gamma"):
        assert_derivatives_match_differences(objective, point, 1e-5 if components(model) else 1e-4)
    # Far from where it was made, an objective is as right as one that is made there.
    far = point + 0.4 * np.array([kind != "line" for kind in unconstrained(model).kinds])
    if name not in ("poisson", "generalized_extreme_value") and max(parameters) < 100:
        change = np.diff(objective.evaluate(np.column_stack([point, far])).value)[0]
        assert change == pytest.approx(likelihood.log_likelihood(far) - expected.sum(), abs=1e-5)


def test_a_mixture_of_closed_forms_is_closed():
    assert len(components(MODELS["two_normals"])) == 2


@pytest.mark.parametrize(
    ("name", "parameters", "law", "x"),
    [
        ("normal", [0, 1], stats.norm(), 30.0),
        ("normal", [0, 1], stats.norm(), -30.0),
        ("weibull", [2, 1], stats.weibull_min(2), 20.0),
        ("gamma", [3, 1], stats.gamma(3), 400.0),
        ("cauchy", [0, 1], stats.cauchy(), 1e9),
        ("laplace", [0, 1], stats.laplace(), -300.0),
    ],
)
def test_a_narrow_interval_far_in_a_tail_keeps_its_relative_accuracy(name, parameters, law, x):
    model, (nodes, weights) = ig.load(name), np.polynomial.legendre.leggauss(30)
    upper = x + abs(x) * 10.0 ** -np.arange(3, 14)
    half = (upper - x)[:, None] / 2
    expected = np.logaddexp.reduce(law.logpdf(x + half * (1 + nodes)) + np.log(half * weights), axis=1)
    likelihood = observe(model, None, lower=x, upper=upper)[0]
    point = unconstrained(model).from_parameters(np.array(parameters, dtype=float))
    assert likelihood.by_row(likelihood.observations, point) == pytest.approx(expected, abs=1e-7)


FITTED = [LAWS[index] for index in (1, 2, 7, 9, 12, 14, 15, 16, 18, 20, 21, 22, 23)]


@pytest.mark.parametrize(("name", "parameters", "law"), FITTED, ids=[case[0] for case in FITTED])
def test_any_mix_of_censoring_truncation_and_counts_is_fitted_and_bagged(name, parameters, law):
    model, rng = named(name), np.random.default_rng(0)
    entry = np.where(rng.random(80) < 0.5, law.ppf(0.15), -np.inf)
    x = law.ppf(rng.uniform(law.cdf(entry), 1))
    grid = np.r_[-np.inf, law.ppf([0.3, 0.55, 0.8, 0.93]), np.inf]
    cell, exact = np.searchsorted(grid, x), rng.random(80) < 0.4
    lower, upper = np.where(exact, x, np.maximum(grid[cell - 1], entry)), np.where(exact, x, grid[cell])
    options = {"lower": lower, "upper": upper, "truncated": (entry, None), "counts": rng.integers(1, 4, 80)}
    bagged = ig.predictive(model, **options, method="nonparametric", resamples=40, rng=0)
    fit, truth = bagged.fit, unconstrained(model).from_parameters(np.array(parameters, dtype=float))
    terms = np.where(exact, (law.pmf if model.discrete else law.pdf)(x), mass(law, lower, upper)) / law.sf(
        entry
    )
    assert fit.likelihood.log_likelihood(truth) == pytest.approx(options["counts"] @ np.log(terms), abs=1e-6)
    loss = lambda point: np.nan_to_num(-fit.likelihood.log_likelihood(point), nan=1e9, posinf=1e9)  # noqa: E731
    best = optimize.minimize(loss, truth, method="Nelder-Mead", options={"maxfev": 120})
    assert fit.log_likelihood > -best.fun - 1e-5
    assert bagged.redrawn < 20


@pytest.mark.parametrize("name", ["normal", "weibull", "gamma", "laplace"])
def test_ever_narrower_intervals_converge_to_the_exact_fit(name):
    model, x = ig.load(name), np.random.default_rng(1).gamma(5, 2, 31)
    exact = ig.fit(model, x)
    for width in 10.0 ** -np.arange(1, 12, 2):
        lower, upper = x - width / 3, x + 2 * width / 3
        fit = ig.fit(model, lower=lower, upper=upper)
        assert fit.estimate == pytest.approx(exact.estimate, abs=width + 1e-6)
        assert fit.log_likelihood - np.log(upper - lower).sum() == pytest.approx(
            exact.log_likelihood, abs=3 * width + 1e-6
        )
        if name != "laplace":
            assert fit.standard_errors == pytest.approx(exact.standard_errors, rel=width + 1e-5)


def test_a_threshold_can_lie_at_an_inspection():
    fit = ig.fit(MODELS["uniform"], lower=[0, 1, 2, 3], upper=[1, 2, 3, 4], counts=[5, 5, 5, 9])
    assert fit.parameters["t"] == pytest.approx(4, abs=1e-5)


@pytest.mark.parametrize("name", ["weibull", "gamma", "laplace", "poisson_regression"])
def test_grouped_rows_give_the_fit_of_the_rows_written_out(name):
    model = ig.load(name)
    table = pd.DataFrame({"x": [1, 2, 3, 5, 8, 13], "z": [0, 1, 0, 1, 2, 2], "n": [3, 0, 7, 4, 2, 1]})
    table["y"] = table.x
    grouped, written = ig.fit(model, table, counts="n"), ig.fit(model, table.loc[table.index.repeat(table.n)])
    assert grouped.size == written.size == 17
    assert grouped.log_likelihood == pytest.approx(written.log_likelihood)
    for attribute in ("parameters", "standard_errors", *["bias_corrected"] * (name != "laplace")):
        assert getattr(grouped, attribute) == pytest.approx(getattr(written, attribute), rel=1e-6)


def test_a_billion_observations_in_a_few_rows_are_bagged():
    counts = [4e8, 3e8, 2e8, 1e8]
    p = ig.predictive(ig.load("poisson"), [0, 1, 2, 3], "nonparametric", counts=counts, rng=0)
    assert p.estimates.std() == pytest.approx(1e9**-0.5, rel=4 * np.sqrt(1 / 4000))


def test_zero_truncated_counts_are_the_zero_truncated_model():
    x = [1, 1, 2, 1, 3, 5, 2, 1]
    declared, cut = (
        ig.fit(ig.load("zero_truncated_poisson"), x),
        ig.fit(ig.load("poisson"), x, truncated=(0, None)),
    )
    assert cut.estimate == pytest.approx(declared.estimate, rel=1e-7)
    assert cut.covariance == pytest.approx(declared.covariance, rel=1e-6)


def test_the_parametric_bootstrap_keeps_the_truncation():
    x = 50 + np.random.default_rng(0).exponential(size=30)
    p = ig.predictive(ig.load("exponential"), x, "parametric", truncated=(50, None), rng=0)
    assert (1 / p.estimates).mean() == pytest.approx(x.mean() - 50, rel=1e-3)


def test_scipys_censored_data_and_polars_tables_are_read():
    model, limits = ig.load("weibull"), {"lo": [1.0, 2.5, None, 3, 4], "hi": [1.0, 2.5, 2, None, 6]}
    expected = ig.fit(model, limits, lower="lo", upper="hi").estimate
    data = stats.CensoredData([1, 2.5], left=[2], right=[3], interval=[[4, 6]])
    assert ig.fit(model, data).estimate == pytest.approx(expected)
    assert ig.fit(model, pl.DataFrame(limits), lower="lo", upper="hi").estimate == pytest.approx(expected)
    assert expected == pytest.approx(stats.weibull_min.fit(data, floc=0)[::2], rel=1e-4)
    table = pl.DataFrame({"hours": [1, 2, 6], "running": [False, False, True]})
    assert ig.fit(
        ig.load("exponential"), table, response="hours", censored="running"
    ).estimate == pytest.approx(2 / 9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lower": [1, 5, 2], "upper": [2, 3, 4]}, "lower is above upper in row b"),
        ({"lower": [1, -5, 2], "upper": [2, -3, 4]}, "no value of x in its support, positive, in row b"),
        ({"lower": [1, 2, 2], "upper": [2, 3, 4], "censored": [0, 0, 1]}, "upper limit in row c"),
        ({"truncated": ([0, 3, 0], None)}, "outside its own truncation in row b"),
        ({"truncated": (None, 5)}, "outside its own truncation in row c"),
        ({"truncated": ([0, 1, 9], 7)}, "rising order in row c"),
        ({"counts": [1, 2.5, 1]}, "whole number of at least 0 in row b"),
        ({"counts": [1, 1, -1]}, "in row c"),
        ({"counts": [0, 0, 0]}, "every count is 0"),
        ({"response": "X"}, "no column 'X'"),
    ],
)
def test_a_faulty_row_is_named(options, message):
    with pytest.raises(ig.DataError, match=message):
        ig.fit(ig.load("exponential"), pd.DataFrame({"x": [1, 2, 6]}, index=list("abc")), **options)


def test_a_row_with_neither_limit_is_missing():
    with pytest.raises(ig.DataError, match="both missing in row 1"):
        ig.fit(ig.load("exponential"), lower=[1, None], upper=[2, None])
