import numpy as np
import pytest
import sympy as sp

import infogeo as ig
from infogeo.expectation.checked import parts
from infogeo.model.named_integrals import definitions

SQUARE = {"variables": {"x": "(0, 1)", "y": "(0, 1)"}, "parameters": {"t": "real"}}
FRANK = {
    "density": "t*(1 - exp(-t))*exp(-t*(x + y))/(1 - exp(-t) - (1 - exp(-t*x))*(1 - exp(-t*y)))^2",
    "cdf": "-log(1 + (exp(-t*x) - 1)*(exp(-t*y) - 1)/(exp(-t) - 1))/t",
}


def integrals(tensor):
    return {
        part for part in parts(np.array(sp.Matrix(tensor), dtype=object)) if isinstance(part, sp.Integral)
    }


@pytest.mark.parametrize(
    ("name", "shapes", "most"), [("skew_normal", {"a"}, 4), ("birnbaum_saunders", {"a"}, 1)]
)
def test_location_and_scale_leave_the_integrals_and_few_remain(name, shapes, most):
    left = integrals(ig.derive(ig.load(name)).metric)
    assert 0 < len(left) <= most
    assert {symbol.name for integral in left for symbol in integral.free_symbols} == shapes


@pytest.mark.slow
def test_a_formula_in_independent_integrals_has_the_value_that_quadrature_gives():
    model = ig.Model(
        "2*exp(-((x - m)/s)^2/2)/(s*sqrt(2*pi)*(1 + exp(-(x - m)/s)))",
        {"x": "real"},
        {"m": "real", "s": "positive"},
    )
    d, grid = ig.derive(model), np.linspace(-12, 12, 961)
    left = integrals(d.bias)
    values = {one: np.trapezoid(sp.lambdify(one.variables, one.function)(grid), grid) for one in left}
    found = sp.Matrix(d.bias).xreplace(values).subs(model.point({"m": 5, "s": 2}))
    assert len(left) <= 6
    assert list(map(float, found)) == pytest.approx(d.at({"m": 5, "s": 2}).bias, rel=1e-9)


def test_location_and_scale_leave_a_named_constant():
    model = ig.Model(
        kernel="exp(-((x - m)/s)^2 - a*((x - m)/s)^4)",
        variables={"x": "real"},
        parameters={"m": "real", "s": "positive", "a": "positive"},
    )
    (call,) = definitions(model.density)
    assert call.args == (model.symbols["a"],)


@pytest.mark.parametrize("form", ["density", pytest.param("cdf", marks=pytest.mark.slow)])
def test_franks_copula_has_a_geometry_at_independence(form):
    # There the score is (1 - 2x)(1 - 2y)/2, of variance 1/36, and the model is symmetric in t.
    d = ig.derive(ig.Model(**{form: FRANK[form]}, **SQUARE))
    at, beside = d.at({"t": 0}), d.at({"t": 1e-6})
    assert [at.metric[0, 0], beside.metric[0, 0]] == pytest.approx([1 / 36, 1 / 36], rel=1e-9)
    assert at.bias[0] == pytest.approx(0, abs=1e-8)
