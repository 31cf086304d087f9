import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special

import infogeo as ig
from infogeo.compiler.checked import compile_expressions
from infogeo.compiler.log_space import call, stabilise

x, y = sp.symbols("x y", positive=True)
z = sp.Symbol("z", real=True)


def exact(expression, point):
    with mpmath.workdps(1200):
        return float(sp.lambdify(list(point), expression, "mpmath")(*map(mpmath.mpf, point.values())))


@pytest.mark.parametrize(
    ("expression", "point"),
    [
        (sp.log(1 + sp.exp(z)), {z: 900.0}),
        (sp.log(1 + sp.exp(z)), {z: -50.0}),
        (sp.log(1 - 1 / (1 + sp.exp(-z))), {z: 900.0}),
        (sp.log(sp.exp(-x) + 3 * sp.exp(-y)), {x: 2000.0, y: 2001.0}),
        (sp.log(1 - sp.exp(-x)), {x: 1e-30}),
        (sp.log(sp.erfc(z)), {z: 40.0}),
        (sp.log(sp.erfc(-z)), {z: -40.0}),
        (sp.log(1 + sp.erf(z)), {z: -30.0}),
        (sp.log(sp.erf(z + 1) - sp.erf(z)), {z: 9.0}),
        (sp.log(sp.erfc(-z - 1) / 2 - sp.erfc(-z) / 2), {z: -12.0}),
        (sp.log(sp.erf(z) + sp.erf(1 - z)), {z: 7.0}),
        (sp.log(sp.cosh(z)), {z: -2000.0}),
        (sp.log(sp.sinh(x)), {x: 2000.0}),
        (sp.log(sp.besseli(0, x)), {x: 1e5}),
        (sp.log(sp.besseli(y, x)), {x: 2.0, y: 900.0}),
        (sp.log(sp.besseli(y, x)), {x: 1e-9, y: 50.0}),
        (sp.log(sp.besselk(y, x)), {x: 2.0, y: 900.5}),
        (sp.log(sp.besselk(y, x)), {x: 1e-9, y: 50.5}),
        (sp.log(sp.binomial(x + y, y)), {x: 3000.0, y: 5000.0}),
        (1 / (1 + sp.exp(z)) ** 2, {z: 20.0}),
    ],
    ids=str,
)
def test_rewritten_forms_and_their_slopes_are_right_in_plain_doubles(expression, point):
    first = next(iter(point))
    stable = stabilise(expression)
    value, slope = compile_expressions(list(point), [stable, stable.diff(first)]).fast(*point.values())
    assert value == pytest.approx(exact(expression, point), rel=1e-10, abs=0)
    assert slope == pytest.approx(exact(expression.diff(first), point), rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("expression", "point"),
    [
        (sp.exp(z) / (2 + sp.exp(z) * sp.sin(z)), {z: 900.0}),
        (sp.gamma(x + 3) / sp.gamma(x), {x: 500.0}),
        (sp.log(x) - sp.polygamma(0, x), {x: 1e12}),
        ((sp.exp(z) - 1 - z) / z**2, {z: 1e-9}),
        (sp.log(sp.uppergamma(x, y)), {x: 2.5, y: 900.0}),
    ],
    ids=str,
)
def test_overflow_and_cancellation_are_repaired(expression, point):
    (value,) = compile_expressions(list(point), [expression])(*point.values())
    assert value == pytest.approx(exact(expression, point), rel=1e-8, abs=0)


def test_a_removable_singularity_has_its_limit():
    (value,) = compile_expressions([z], [sp.sin(z) / z])([0.0, 1.0])
    assert value == pytest.approx([1, np.sin(1)])


@pytest.mark.parametrize("name", ["besseli", "besselk"])
@pytest.mark.parametrize("at", [3.0, 5e3, 1e10])
def test_bessel_curvatures_keep_their_digits_at_any_size(name, at):
    curvature = stabilise(sp.log(getattr(sp, name)(1, x))).diff(x, 2)
    with mpmath.workdps(35):
        expected = mpmath.diff(lambda t: mpmath.log(getattr(mpmath, name)(1, t)), at, 2)
    assert compile_expressions([x], [curvature]).fast(at)[0] == pytest.approx(
        float(expected), rel=1e-7, abs=0
    )


@pytest.mark.parametrize("expression", [sp.besselk(x, y), sp.uppergamma(x, y), sp.zeta(x, y)], ids=str)
def test_derivatives_with_no_closed_form_match_mpmath(expression):
    function = sp.lambdify([x, y], sp.log(expression), "mpmath")
    stable = stabilise(sp.log(expression))
    found = compile_expressions([x, y], [stable.diff(x), stable.diff(x, 2), stable.diff(x, y)]).fast(2.3, 1.7)
    expected = [float(mpmath.diff(function, (2.3, 1.7), orders)) for orders in ((1, 0), (2, 0), (1, 1))]
    assert found == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("at", [2.0, 999.0, 1001.0, 1e12])
def test_a_difference_of_log_gammas_keeps_its_digits(at):
    orders = range(3)
    found = compile_expressions([x, y], [call("log_rising", x, y).diff(x, k) for k in orders]).fast(at, 3.5)
    apart = sp.loggamma(x + y) - sp.loggamma(x)
    expected = [float(apart.diff(x, k).evalf(40, subs={x: at, y: 3.5})) for k in orders]
    assert found == pytest.approx(expected, rel=1e-11, abs=0)


def test_the_trigamma_of_a_long_array_matches_scipy():
    for values in (np.geomspace(1e-6, 1e6, 500), np.linspace(7.5, 30, 500)):
        (found,) = compile_expressions([x], [sp.polygamma(1, x)]).fast(values)
        assert found == pytest.approx(special.polygamma(1, values), rel=1e-13, abs=0)


def test_results_broadcast_to_one_shape():
    results = compile_expressions([x, y], [x, x * y, 3, x > y])(np.ones((2, 1)), np.arange(3))
    assert [result.shape for result in results] == [(2, 3)] * 4
    assert results[3][0].tolist() == [True, False, False]


def test_a_symbol_may_have_any_name():
    odd = sp.Symbol("lambda: 1 / 0")
    assert compile_expressions([odd], [2 * odd])(4.0)[0] == 8


def test_a_symbol_with_no_value_is_refused():
    with pytest.raises(ig.UnsupportedError, match="y has no value"):
        compile_expressions([x], [x * y])
