import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp

import infogeo as ig
from infogeo.derivation.numerical import NumericalMoments
from infogeo.derivation.quantities import QUANTITIES
from infogeo.expectation.numerical.adaptive import to_mpf


def derived(name, **options):
    return ig.derive(ig.load(name), **options)


@pytest.mark.parametrize("b", ["1", "2", "3", "2 + 1e-12"])
def test_a_closed_form_has_fifty_digits_at_and_near_its_removable_poles(b):
    model = ig.load("kumaraswamy")
    found = ig.derive(model).at({"a": 2, "b": b}, digits=50)
    reference = NumericalMoments(model, model.point({"a": 2, "b": b}), 55).value(
        QUANTITIES["risk_improvement"]
    )
    with mpmath.workdps(60):
        assert abs(found.risk_improvement - to_mpf(reference.item(), 55)) < 1e-50
    assert found.method == "closed form"


@pytest.mark.parametrize("xi", [0, 1e-13])
def test_the_extreme_value_family_at_zero_contains_the_gumbel(xi):
    found, gumbel = (
        derived("gev").at({"mu": 1, "sigma": 2, "xi": xi}),
        derived("gumbel").at({"mu": 1, "s": 2}),
    )
    np.testing.assert_allclose(found.metric[:2, :2], gumbel.metric, rtol=1e-12)
    np.testing.assert_allclose(found.skewness[:2, :2, :2], gumbel.skewness, rtol=1e-11)


def test_a_quantity_is_refused_exactly_where_it_diverges():
    d = derived("gev")
    xi = d.model.symbols["xi"]
    assert [d.conditions[name] for name in ("metric", "bias", "risk_improvement")] == [
        xi > sp.Rational(-1, n) for n in (2, 3, 4)
    ]
    found = d.at({"mu": 0, "sigma": 1, "xi": -0.3})
    assert np.isfinite(found.bias).all()
    with pytest.raises(ig.IrregularModelError, match="xi > -1/4"):
        _ = found.risk_improvement
    with pytest.raises(ig.IrregularModelError, match="xi > -1/2"):
        d.at({"mu": 0, "sigma": 1, "xi": -0.5})


def test_cancellation_at_an_extreme_shape_costs_no_digits():
    assert derived("gamma").at({"a": 1e12, "s": 1e-10}).bias == pytest.approx(
        [3e12, -1e-10], rel=1e-11, abs=0
    )


def test_quadrature_does_not_depend_on_the_unit():
    plain, moved = (derived("skew_normal").at({"mu": mu, "s": s, "a": 3}) for mu, s in [(0, 1), (1e9, 1e-3)])
    assert moved.bias == pytest.approx(plain.bias * [1e-3, 1e-3, 1], rel=1e-9)
    assert moved.method == "quadrature"


def test_a_nearly_singular_metric_gets_more_digits_and_a_singular_one_is_refused():
    d = derived("skew_normal")
    values = {"mu": 0, "s": 1, "a": 0.01}
    assert d.at(values).risk_improvement == pytest.approx(
        float(d.at(values, digits=30).risk_improvement), rel=1e-8
    )
    with pytest.raises(ig.IrregularModelError, match="mu and a cannot be identified"):
        d.at(values | {"a": 0})


def test_results_are_immutable_and_picklable():
    found = derived("weibull").at({"k": 2, "s": 1})
    assert pickle.loads(pickle.dumps(found)).risk_improvement == found.risk_improvement
    assert "closed form" in repr(found)
    with pytest.raises(ValueError, match="read-only"):
        found.metric[0, 0] = 0


@pytest.mark.parametrize(
    ("values", "digits"), [({"k": 2}, None), ({"k": 2, "s": -1}, None), ({"k": 2, "s": 1}, 0)]
)
def test_a_faulty_point_is_refused(values, digits):
    with pytest.raises(ig.ArgumentError):
        derived("weibull").at(values, digits)


def test_a_straight_line_gains_five_quarters_under_any_normal_design():
    design = ig.load("normal").fix({"mu": 1, "sigma": 2})
    assert derived("linear_regression", design=design).risk_improvement == sp.Rational(5, 4)


@pytest.mark.parametrize(("offset", "rows"), [(0, 12), (2000, 2000), (1.7e9, 12)])
def test_a_tables_gain_follows_its_kurtosis_at_any_offset(offset, rows):
    z = np.round(np.random.default_rng(0).normal(size=rows) * 8) / 8
    found = derived("linear_regression", design={"z": z + offset}).at({"b0": 1, "b1": 2, "sigma": 3})
    kurtosis = np.mean((z - z.mean()) ** 4) / z.var() ** 2
    assert found.risk_improvement == pytest.approx((2 + kurtosis) / 4, rel=1e-7)


def test_a_tables_formulas_give_its_numbers():
    d, values = derived("logistic_regression", design={"z": [1, 2, 3.5, 3.5]}), {"b0": -1, "b1": 0.5}
    formula = d.bias.subs(d.model.point(values))
    assert [float(entry) for entry in formula] == pytest.approx(d.at(values).bias, rel=1e-9)


def test_a_conditional_model_needs_its_design():
    with pytest.raises(ig.ArgumentError, match="design="):
        derived("linear_regression")
    with pytest.raises(ig.DataError, match="row 1"):
        derived("linear_regression", design={"z": [1, np.nan]})


def test_a_power_of_a_count_has_its_derivative_at_zero():
    model = ig.Model("q^(x^b) - q^((x + 1)^b)", {"x": "0..oo"}, {"q": "(0, 1)", "b": "positive"})
    x, step = np.arange(30), 1e-6
    lower, mass, upper = (0.5 ** (x**b) - 0.5 ** ((x + 1) ** b) for b in (1.5 - step, 1.5, 1.5 + step))
    information = np.sum(((upper - lower) / (2 * step)) ** 2 / mass)
    assert ig.derive(model).at({"q": 0.5, "b": 1.5}).metric[1, 1] == pytest.approx(information, rel=1e-8)
