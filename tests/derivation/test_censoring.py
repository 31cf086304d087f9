"""Type I censoring, against formulas worked by hand and against simulation."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import infogeo as ig
from infogeo.derivation.derivation import derive_weighted


def test_the_censored_exponential_has_its_formulas():
    derivation = ig.derive(ig.load("exponential"), censored_at="c")
    rate, c = sp.symbols("rate c", positive=True)
    seen = 1 - sp.exp(-rate * c)
    assert sp.simplify(derivation.metric[0] - seen / rate**2) == 0
    # The estimate is failures over total time, a ratio of two means.
    assert sp.simplify(derivation.bias[0] - rate * (seen - rate * c * (1 - seen)) / seen**2) == 0
    assert "censored at" in derivation.latex()


@pytest.mark.slow
def test_a_number_and_a_symbol_give_the_same_and_a_far_limit_gives_no_censoring():
    weibull, point = ig.load("weibull"), {"k": 2, "s": 1}
    by_symbol = ig.derive(weibull, censored_at="c")
    by_number = pickle.loads(pickle.dumps(ig.derive(weibull, censored_at=0.8)))
    assert by_number.at(point).bias == pytest.approx(by_symbol.at(point | {"c": 0.8}).bias, rel=1e-8)
    assert by_symbol.at(point | {"c": 7}).bias == pytest.approx(ig.derive(weibull).at(point).bias, rel=1e-8)
    assert by_symbol.lambdify("bias")(2, 1, [0.8])[0] == pytest.approx(by_number.at(point).bias, rel=1e-7)
    assert by_number.at(point).quantity("median()").value == pytest.approx(np.log(2) ** 0.5)


def test_a_censored_count_has_the_information_of_its_cells():
    cells = np.r_[stats.poisson(2).pmf(range(4)), stats.poisson(2).sf(3)]
    slopes = np.r_[cells[:4] * (np.arange(4) / 2 - 1), cells[3]]
    found = ig.derive(ig.load("poisson"), censored_at=3).at({"lam": 2}).metric
    assert found[0, 0] == pytest.approx(np.sum(slopes**2 / cells))


@pytest.mark.slow
def test_a_censored_gamma_agrees_with_its_special_case():
    gamma = ig.derive(ig.load("gamma"), censored_at=2).at({"a": 1, "s": 1.5})
    assert gamma.metric[1, 1] == pytest.approx((1 - np.exp(-2 / 1.5)) / 1.5**2, rel=1e-8)


def test_atoms_beyond_the_limit_join_the_censored_share():
    parameters = {"p": "(0, 1)", "s": "positive"}
    cured = ig.Model("p*exp(-x/s)/s", {"x": "positive"}, parameters, atoms={"oo": "1 - p"}).fix({"s": 1})
    seen = 1 - np.exp(-2)
    found = ig.derive(cured, censored_at=2).at({"p": 0.6}).metric[0, 0]
    assert found == pytest.approx(seen**2 / (0.6 * seen * (1 - 0.6 * seen)))


def test_a_regression_on_two_groups_is_two_censored_samples():
    exponential = ig.load("exponential")
    both = derive_weighted(
        exponential.regress({"rate": "z"}), {"z": np.array([0.0, 1])}, [1, 1], censored_at=1
    )
    one = ig.derive(exponential, censored_at=1).at({"rate": np.exp(0.3)}).quantity("log(rate)")
    assert both.at({"rate:Intercept": 0.3, "rate:z": 1}).bias[0] == pytest.approx(2 * one.bias, rel=1e-7)


@pytest.mark.parametrize(
    ("model", "limit"), [("weibull", -1), ("weibull", "s"), ("beta", 1), ("bivariate_normal", 1)]
)
def test_a_limit_that_cannot_be_is_refused(model, limit):
    with pytest.raises(ig.InfogeoError, match=r"domain|already|one variable"):
        ig.derive(ig.load(model), censored_at=limit)


def test_a_limit_outside_a_moving_support_is_refused():
    with pytest.raises(ig.ArgumentError, match="outside the support"):
        ig.derive(ig.load("generalized_pareto"), censored_at=9).at({"xi": -0.2, "s": 1})


def pareto(domain, **more):
    return ig.Model("a*k^a/x^(a + 1)", {"x": domain}, {"a": "positive"}, constants={"k": "positive"}, **more)


@pytest.mark.parametrize("model", [pareto("(k, oo)"), pareto("positive", support="x > k")])
def test_a_limit_must_lie_above_a_symbolic_end(model):
    derivation, below, source = ig.derive(model, censored_at="c"), {"a": 2, "k": 3, "c": 1}, {}
    assert derivation.at({"a": 2, "k": 1, "c": 3}).metric[0, 0] == pytest.approx(2 / 9)
    assert derivation.conditions["metric"].subs(derivation.engine.model.point(below)) is sp.false
    assert derivation.lambdify("metric")(a=2, k=[1, 4], c=3).ravel() == pytest.approx(
        [2 / 9, np.nan], nan_ok=True
    )
    for values in (below, below | {"c": [1, 4]}):
        with pytest.raises(ig.ArgumentError, match="outside the support"):
            derivation.at(values)
    exec(derivation.code("metric"), source)
    with pytest.raises(ValueError, match="outside"):
        source["metric"](**below)


def test_a_limit_must_lie_inside_the_support_of_every_row():
    entry = ig.Model("r*exp(-r*(x - t))", {"x": "(t, oo)"}, {"r": "positive"}, covariates={"t": "positive"})
    design = {"t": np.array([0.5, 1, 3])}
    with pytest.raises(ig.ArgumentError, match="every row"):
        ig.derive(entry, design, censored_at=2).metric  # noqa: B018
    derivation, expected = ig.derive(entry, design, censored_at="c"), 1 - np.exp(design["t"] - 4).mean()
    assert derivation.at({"r": 1, "c": 4}).metric[0, 0] == pytest.approx(expected)
    assert derivation.lambdify("metric")(r=1, c=[2, 4]).ravel() == pytest.approx(
        [np.nan, expected], nan_ok=True
    )
    assert derivation.conditions["metric"].subs(sp.Symbol("c", real=True), 2) is sp.false
    with pytest.raises(ig.ArgumentError, match="every row"):
        derivation.at({"r": 1, "c": 2})


@pytest.mark.parametrize(("limit", "values"), [("c", {"k": 10, "c": 3}), (300, {"k": 1000})])
def test_a_limit_below_a_symbolic_upper_end_is_allowed(limit, values):
    power = ig.Model("a*x^(a - 1)/k^a", {"x": "(0, k)"}, {"a": "positive"}, constants={"k": "positive"})
    derivation = ig.derive(power, censored_at=limit)
    # With F = (c/k)^a, the information is (F + F·log²F/(1 - F))/a².
    expected = (0.09 + 0.09 * np.log(0.09) ** 2 / 0.91) / 4
    assert derivation.at({"a": 2} | values).metric[0, 0] == pytest.approx(expected)
    with pytest.raises(ig.ArgumentError, match="outside the support"):
        derivation.at({"a": 2} | values | {"k": 2})
