"""The bias and variance of a function of the parameters, and the means of statistics."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import infogeo as ig

CURED = ig.Model("p*exp(-x/s)/s", {"x": "positive"}, {"p": "(0, 1)", "s": "positive"}, atoms={"oo": "1 - p"})


def derive(name):
    return ig.derive(ig.load(name))


def test_the_normals_variance_has_its_exact_bias():
    found, (_, sigma) = derive("normal").quantity("var()"), ig.load("normal").parameter_symbols
    assert (found.value, found.bias, found.variance) == (sigma**2, -(sigma**2), 2 * sigma**4)


def test_a_sample_mean_has_no_bias():
    assert derive("gamma").quantity("mean()").bias == 0


def test_a_quantile_is_in_closed_form_where_the_distribution_function_can_be_undone():
    found = derive("weibull").quantity("quantile(0.1)")
    point = dict(zip(ig.load("weibull").parameter_symbols, (2, 3), strict=True))
    numbers = [float(formula.subs(point)) for formula in (found.value, found.bias, found.variance)]
    assert numbers == pytest.approx(list(found.at({"k": 2, "s": 3})), rel=1e-12)
    assert numbers[0] == pytest.approx(stats.weibull_min(2, scale=3).ppf(0.1))


@pytest.mark.parametrize(
    ("model", "values", "text", "function"),
    [
        ("gamma", [2, 3], "quantile(0.9)", lambda a, s: stats.gamma(a, scale=s).ppf(0.9)),
        ("gamma", [0.5, 3], "log(quantile(0.01))", lambda a, s: np.log(stats.gamma(a, scale=s).ppf(0.01))),
        ("gamma", [2, 3], "sf(2*mean())", lambda a, s: stats.gamma(a).sf(2 * a)),
        ("gamma", [2, 1], "log(sf(80))", lambda a, s: stats.gamma(a, scale=s).logsf(80)),
        ("gev", [1, 2, 0], "quantile(0.99)", lambda m, s, xi: stats.genextreme(-xi, m, s).ppf(0.99)),
        ("lognormal", [1, 2], "quantile(0.2)", lambda m, s: np.exp(stats.norm(m, s).ppf(0.2))),
        ("cauchy", [1, 2], "hazard(3)", lambda m, s: stats.cauchy(m, s).pdf(3) / stats.cauchy(m, s).sf(3)),
        ("poisson", [2], "cdf(3.5)", lambda rate: stats.poisson(rate).cdf(3)),
        ("poisson", [2], "hazard(0)", lambda rate: np.exp(-rate)),
        (CURED, [0.7, 2], "sf(1)", lambda p, s: 1 - p + p * np.exp(-1 / s)),
        (CURED, [0.7, 2], "median()", lambda p, s: -s * np.log(1 - 0.5 / p)),
    ],
)
def test_numbers_agree_with_differences_of_scipys_functions(model, values, text, function):
    model = ig.load(model) if isinstance(model, str) else model
    at = ig.derive(model).at(dict(zip(model.parameters, values, strict=True)))
    steps = 1e-4 * np.eye(len(values))

    def moved(step):
        return function(*(values + step))

    gradient = np.array([moved(a) - moved(-a) for a in steps]) / 2e-4
    hessian = np.array(
        [[moved(a + b) - moved(a - b) - moved(b - a) + moved(-a - b) for a in steps] for b in steps]
    )
    bias = gradient @ at.bias + np.sum(hessian / 4e-8 * at.inverse_metric) / 2
    expected = [function(*values), bias, gradient @ at.inverse_metric @ gradient]
    assert list(at.quantity(text)) == pytest.approx(expected, rel=2e-5)


def test_a_quantity_of_a_regression_takes_its_covariates():
    line = ig.derive(ig.load("linear_regression"), {"z": [-1, 1]})
    found = line.quantity("mean()").at({"b0": 1, "b1": 2, "sigma": 3, "z": 2})
    assert list(found) == pytest.approx([5, 0, 45])
    with pytest.raises(ig.ArgumentError, match="depends on z"):
        line.at({"b0": 1, "b1": 2, "sigma": 3}).quantity("mean()")


@pytest.mark.parametrize(
    ("model", "values", "text", "cause"),
    [
        ("poisson", [2], "median()", "steps"),
        ("lomax", [0.5, 1], "mean()", "needs"),
        ("cauchy", [0, 1], "mean()", "diverges"),
        ("gev", [0, 1, -0.2], "sf(10)", "needs"),
        ("weibull", [2, 1], "sf(-1)", "outside the support"),
        (CURED, [0.4, 2], "median()", "atom"),
    ],
)
def test_a_quantity_that_has_no_value_or_does_not_vary_is_refused(model, values, text, cause):
    model = ig.load(model) if isinstance(model, str) else model
    with pytest.raises(ig.InfogeoError, match=cause):
        ig.derive(model).at(dict(zip(model.parameters, values, strict=True))).quantity(text)


def test_expectations_of_statistics_and_of_conditions():
    a, s = ig.load("gamma").parameter_symbols
    assert derive("gamma").expectation("log(x)") == sp.polygamma(0, a) + sp.log(s)
    assert derive("normal").at({"mu": 0, "sigma": 2}).expectation("abs(x)") == pytest.approx(
        np.sqrt(8 / np.pi)
    )
    assert derive("gamma").expectation_condition("1/x") == (a > 1)
    assert derive("gamma").at({"a": 2.5, "s": 2}).expectation("x > 3") == pytest.approx(
        stats.gamma(2.5).sf(1.5)
    )
    assert derive("poisson").at({"lam": 2}).expectation("x >= 3") == pytest.approx(stats.poisson(2).sf(2))
    with pytest.raises(ig.IrregularModelError, match="diverges"):
        derive("gamma").at({"a": 0.5, "s": 2}).expectation("1/x")


@pytest.mark.parametrize(
    ("model", "text", "inside", "value", "outside"),
    [
        ("geometric", "exp(x)", {"p": 0.8}, 0.8 / (1 - 0.2 * np.e), {"p": 0.3}),
        ("geometric", "exp(x/10^6)", {"p": 0.5}, 1 / (2 - np.exp(1e-6)), {"p": 1e-7}),
        ("geometric", "2^x/(x + 1/2)", {"p": 0.7}, 1.4 * np.arctanh(0.6**0.5) / 0.6**0.5, {"p": 0.3}),
        ("negative_binomial", "2^x", {"r": 2, "p": 0.7}, (0.7 / 0.4) ** 2, {"r": 2, "p": 0.3}),
        ("log_series", "2^x", {"p": 0.3}, np.log(0.4) / np.log(0.7), {"p": 0.8}),
    ],
)
def test_a_sum_is_not_continued_beyond_its_radius_of_convergence(model, text, inside, value, outside):
    assert derive(model).at(inside).expectation(text) == pytest.approx(value, rel=1e-12)
    with pytest.raises(ig.IrregularModelError, match="diverges"):
        derive(model).at(outside).expectation(text)


def test_a_sum_on_its_circle_of_convergence_is_judged_by_its_power():
    sibuya = ig.Model("a*gamma(x - a)/(gamma(1 - a)*x!)", {"x": "1..oo"}, {"a": "(0, 1)"})
    with pytest.raises(ig.IrregularModelError, match="diverges"):
        ig.derive(sibuya).expectation("x")


def with_atom(place, domain="positive", **more):
    parameters = {"p": "(0, 1)", "s": "positive"}
    return ig.Model("(1 - p)*exp(-x/s)/s", {"x": domain}, parameters, atoms={place: "p"}, **more)


@pytest.mark.parametrize(
    ("place", "text", "value"),
    [
        ("0", "x == 0", 0.3),
        ("0", "x > 0", 0.7),
        ("0", "sign(x)", 0.7),
        ("0", "Piecewise((log(x), x > 0), (0, True))", 0.7 * (np.log(2) - np.euler_gamma)),
        ("0", "x*log(x)", 1.4 * (1 + np.log(2) - np.euler_gamma)),
        ("-1", "abs(x)", 1.7),
        ("1", "x >= 1", 0.3 + 0.7 * np.exp(-0.5)),
        ("1", "x > 1", 0.7 * np.exp(-0.5)),
        ("oo", "x < oo", 0.7),
        ("oo", "Piecewise((x, x < 2), (2, True))", 0.6 + 1.4 * (1 - np.exp(-1))),
    ],
)
def test_a_statistic_takes_its_own_value_at_an_atom(place, text, value):
    model = with_atom(place)
    formula = ig.derive(model).expectation(text)
    assert float(formula.subs(model.point({"p": 0.3, "s": 2}))) == pytest.approx(value)
    assert ig.derive(model).at({"p": 0.3, "s": 2}).expectation(text) == pytest.approx(value)


def test_a_condition_leaves_out_the_atoms_at_both_ends():
    parameters = {"p": "(0, 1)", "q": "(0, 1 - p)", "a": "positive"}
    model = ig.Model("(1 - p - q)*a*x^(a - 1)", {"x": "(0, 1)"}, parameters, atoms={"0": "p", "1": "q"})
    at = ig.derive(model).at({"p": 0.3, "q": 0.2, "a": 2})
    assert [at.expectation(text) for text in ("0 < x < 1", "x == 1")] == pytest.approx([0.5, 0.2])
    assert at.quantity("hazard(1)").value == pytest.approx(1)


@pytest.mark.parametrize("text", ["log(x)", "log(x) > 0"])
def test_a_statistic_with_no_value_at_an_atom_is_refused(text):
    with pytest.raises(ig.IrregularModelError, match="at the atom"):
        ig.derive(with_atom("0")).expectation(text)


@pytest.mark.parametrize(
    ("model", "text", "value"),
    [
        (with_atom("0"), "hazard(0)", 0.3),
        (with_atom("0", "real", support="x > 0"), "hazard(0)", 0.3),
        (with_atom("1"), "hazard(1)", 0.3 / (0.3 + 0.7 * np.exp(-0.5))),
        (with_atom("-1"), "cdf(-1)", 0.3),
    ],
)
def test_the_hazard_and_the_tails_at_an_atom_count_its_mass(model, text, value):
    assert ig.derive(model).at({"p": 0.3, "s": 2}).quantity(text).value == pytest.approx(value)


@pytest.mark.parametrize(
    "text",
    [
        "abs(mu)",
        "max(mu, 0)",
        "max(mu, 0)^2",
        "sign(mu)",
        "abs(median())",
        "abs(mu*(sigma - 1))",
        "sqrt(mu^2 + (sigma - 1)^2)",
        "Piecewise((1, mu == 0), (mu, True))",
    ],
)
def test_a_quantity_is_refused_at_its_kink(text):
    with pytest.raises(ig.IrregularModelError, match=r"kink|singular"):
        derive("normal").quantity(text).at({"mu": 0, "sigma": 1})


def test_a_kink_in_a_quantile_that_has_no_closed_form_is_seen():
    with pytest.raises(ig.IrregularModelError, match="kink"):
        derive("gamma").quantity("abs(median() - log(2))").at({"a": 1, "s": 1})


def test_a_quantity_has_its_moments_beside_a_kink_and_where_its_pieces_join_smoothly():
    size = derive("normal").quantity("abs(mu)")
    assert size.condition == sp.Ne(ig.load("normal").symbols["mu"], 0)
    assert list(size.at({"mu": -1e-30, "sigma": 2})) == [1e-30, 0, 4]
    assert list(derive("normal").quantity("mu + abs(mu)^3").at({"mu": 0, "sigma": 2})) == [0, 0, 4]


def test_a_tail_is_refused_at_the_densitys_kink_and_has_no_bias_beside_it():
    tail = derive("laplace").quantity("cdf(0)")
    with pytest.raises(ig.IrregularModelError, match="kink"):
        tail.at({"mu": 0, "s": 1})
    _, bias, variance = map(float, tail.at({"mu": 1, "s": 1}, digits=20))
    assert np.isnan(bias)
    assert variance == pytest.approx(np.exp(-2) / 2)


@pytest.mark.parametrize(("model", "values"), [("weibull", {"k": 2, "s": 2}), ("gamma", {"a": 2, "s": 2})])
def test_a_quantile_needs_a_probability(model, values):
    with pytest.raises(ig.IrregularModelError, match="s < 1"):
        derive(model).quantity("quantile(s)").at(values)


def test_a_prior_has_no_gain_at_its_kink():
    normal, prior = derive("normal"), "exp(-abs(mu))/sigma"
    assert normal.prior_condition(prior) == sp.Ne(normal.model.symbols["mu"], 0)
    smooth = normal.at({"mu": 1, "sigma": 2}).bayes_improvement("exp(-mu)/sigma")
    assert normal.at({"mu": [1, -1], "sigma": 2}).bayes_improvement(prior) == pytest.approx([smooth] * 2)
    for mu in (0, [0, 1]):
        with pytest.raises(ig.IrregularModelError, match="not defined"):
            normal.at({"mu": mu, "sigma": 2}).bayes_improvement(prior)


def test_the_hazard_at_an_atom_is_the_same_in_a_fit_and_in_a_regression():
    assert ig.fit(with_atom("0"), [0, 0, 1, 2, 4]).value("hazard(0)") == pytest.approx(0.4)
    line = ig.derive(with_atom("0").regress({"p": "z"}), {"z": [0, 1]})
    at = line.at(dict.fromkeys(line.model.parameters, 0.5))
    assert at.quantity("hazard(0)", {"[z]": 1}).value == pytest.approx(1 / (1 + np.exp(-1)))
