import numpy as np
import pytest

import infogeo as ig

POSITIVE = {"k": "positive", "l": "positive"}
CASES = {
    "weibull": (
        ig.Model("k*l*x**(k - 1)*exp(-l*x**k)", {"x": "positive"}, POSITIVE),
        300 * np.random.default_rng(5).weibull(20, 15),
    ),
    "logistic": (
        ig.Model("b*exp(a - b*x)/(1 + exp(a - b*x))**2", {"x": "real"}, {"a": "real", "b": "positive"}),
        np.random.default_rng(5).logistic(1000, 1, 30),
    ),
}


@pytest.mark.parametrize("method", ["nonparametric", "parametric", "nonparametric-expansion"])
@pytest.mark.parametrize("name", CASES)
def test_parameters_on_a_curved_ridge_give_the_usual_predictive(name, method):
    model, x = CASES[name]
    ours, usual = (ig.predictive(each, x, method, rng=0) for each in (model, ig.load(name)))
    assert ours.redrawn == ours.at_boundary == 0
    assert ours.ppf([0.01, 0.99]) == pytest.approx(usual.ppf([0.01, 0.99]), abs=5e-4 * x.std())
