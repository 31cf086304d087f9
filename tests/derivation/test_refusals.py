import pytest
import sympy as sp

import infogeo as ig


@pytest.mark.parametrize(
    ("density", "domain", "parameters", "cause"),
    [
        ("exp(-a*x)", "positive", {"a": "positive"}, "mass is"),
        ("a*exp(-a*x)", "real", {"a": "positive"}, "mass is infinite"),
        ("a^x/x!", "0..oo", {"a": "positive"}, "mass is"),
        ("1 + a*(2*x - 1)", "(0, 1)", {"a": "real"}, "negative"),
        ("a*b*exp(-a*b*x)", "positive", {"a": "positive", "b": "positive"}, "a and b cannot be identified"),
        ("1/a", "(0, a)", {"a": "positive"}, "moves with a"),
        ("1/2", "(a - 1, a + 1)", {"a": "real"}, "moves with a"),
        ("Piecewise((exp(a - x), x > a))", "real", {"a": "real"}, "moves with a"),
        ("2*sqrt(a^2 - x^2)/(pi*a^2)", "(-a, a)", {"a": "positive"}, "diverges"),
    ],
)
def test_a_model_with_no_geometry_is_refused_with_the_cause(density, domain, parameters, cause):
    d = ig.derive(ig.Model(density, {"x": domain}, parameters))
    with pytest.raises(ig.InfogeoError, match=cause):
        _ = d.metric
    with pytest.raises(ig.InfogeoError, match=cause):
        d.at(dict.fromkeys(parameters, 0.5))


def test_a_wrong_constant_is_caught_in_four_variables():
    density = "exp(-(w^2 + x^2 + y^2 + z^2)/(2*s^2))/(4*pi^2*s^3)"
    with pytest.raises(ig.ModelError, match="mass"):
        _ = ig.derive(ig.Model(density, dict.fromkeys("wxyz", "real"), {"s": "positive"})).metric


def test_a_kink_leaves_the_metric_and_no_more():
    d = ig.derive(ig.load("laplace"))
    assert d.metric == sp.eye(2) / d.model.symbols["s"] ** 2
    for source in (d, d.at({"mu": 0, "s": 1})):
        for name in ("e_connection", "bias", "risk_improvement"):
            with pytest.raises(ig.IrregularModelError, match="kink"):
                getattr(source, name)


def test_a_kink_that_stays_put_is_harmless():
    assert ig.derive(ig.load("laplace").fix({"mu": 0})).risk_improvement == sp.Rational(1, 2)


def test_a_moving_edge_is_allowed_as_far_as_the_density_vanishes_there():
    d = ig.derive(ig.Model("(x - m)^2*exp(m - x)/2", {"x": "(m, oo)"}, {"m": "real"}))
    assert d.metric[0, 0] == 1
    with pytest.raises(ig.IrregularModelError, match="diverges"):
        _ = d.bias


@pytest.mark.slow
def test_a_wrong_mass_is_found_where_the_usual_points_defeat_quadrature():
    density = "1.01*(x*y*(1 - x - y))^(1/c - 1)*gamma(3/c)/gamma(1/c)^3"
    model = ig.Model(density, {"x": "(0, 1)", "y": "(0, 1 - x)"}, {"c": "positive"})
    with pytest.raises(ig.ModelError, match=r"mass is 1\.01"):
        ig.derive(model).metric  # noqa: B018


def test_a_mass_that_is_wrong_only_at_the_point_is_refused_there():
    derivation = ig.derive(ig.Model("exp(-x/s)/s", {"x": "(0, 1000)"}, {"s": "positive"}))
    with pytest.raises(ig.ModelError, match="mass"):
        derivation.at({"s": 800})
