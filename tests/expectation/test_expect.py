import math

import mpmath
import pytest
import sympy as sp

import infogeo as ig
from infogeo.expectation import check_density, expect, expect_at, expect_formula
from infogeo.model.algebra.field import Field

UNIFORM = ig.Model("1", {"x": "(0, 1)"})


def mean_at(model, integrand, values, digits=12):
    return expect_at(model, [integrand(*model.variable_symbols)], model.point(values), digits)[0]


def test_a_root_times_a_logarithm_has_its_exact_integral():
    (x,) = UNIFORM.variable_symbols
    assert expect(UNIFORM, [sp.sqrt(1 - x) * sp.log(1 - x)]) == [sp.Rational(-4, 9)]


def test_terms_that_diverge_alone_are_continued_to_their_finite_sum():
    (x,) = UNIFORM.variable_symbols
    assert expect(UNIFORM, [sp.log(x) / (1 - x), sp.log(x) ** 2 / (1 - x) ** 2]) == [
        -(sp.pi**2) / 6,
        sp.pi**2 / 3,
    ]


def test_a_moment_comes_with_its_condition():
    model = ig.load("student_t").fix({"mu": 0, "s": 1})
    nu = model.symbols["nu"]
    found = expect_formula(model, [model.symbols["x"] ** 2])
    assert (found.value[0], found.condition) == (nu / (nu - 2), nu > 2)


def test_a_divergent_mean_is_refused_by_both_routes():
    model = ig.load("cauchy")
    with pytest.raises(ig.IrregularModelError, match="diverges"):
        expect(model, model.variable_symbols)
    with pytest.raises(ig.IrregularModelError, match="diverges"):
        mean_at(model, lambda x: x, {"mu": 0, "s": 1})


def test_the_normal_form_cancels_without_a_rule():
    field, (u, k, s) = Field(), sp.symbols("u k s", positive=True)
    assert field(sp.exp(k * sp.log(s * u ** (1 / k)) - k * sp.log(s))) == field(u)
    assert field(sp.gamma(k + 2) / sp.gamma(k)).expr() == k * (k + 1)
    assert field(sp.cosh(u) ** 2 - sp.sinh(u) ** 2) == 1


@pytest.mark.parametrize(
    ("name", "values", "integrand", "expected"),
    [
        ("normal", {"mu": 1e15, "sigma": 1e-9}, lambda x: (x - 10**15) ** 2, 1e-18),
        ("normal", {"mu": 0, "sigma": 1e40}, lambda x: x**2, 1e80),
        ("beta", {"a": 0.02, "b": 0.03}, lambda x: x, 0.4),
        ("gamma", {"a": 1e12, "s": 1}, lambda x: (x - 10**12) ** 2, 1e12),
        ("lomax", {"a": 1.1, "s": 1}, lambda x: x, 10),
        ("poisson", {"lam": 2.5e6}, lambda x: (x - 2500000) ** 2, 2.5e6),
        ("geometric", {"p": 1e-9}, lambda x: x + 1, 1e9),
        ("zero_inflated_poisson", {"q": 0.25, "lam": 1000}, lambda x: x, 750),
        ("normal_mixture", {"w": 0.25, "m1": 0, "m2": 60}, lambda x: x, 45),
        ("generalized_pareto", {"xi": -0.5, "s": 3}, lambda x: x, 2),
    ],
)
def test_quadrature_finds_a_density_wherever_it_lies(name, values, integrand, expected):
    assert float(mean_at(ig.load(name), integrand, values)) == pytest.approx(expected, rel=1e-11, abs=0)


def test_a_heavy_tailed_sum_gets_all_its_digits():
    model = ig.Model("x^-s/zeta(s)", {"x": "1..oo"}, {"s": "(1, oo)"})
    with mpmath.workdps(40):
        assert abs(mean_at(model, lambda x: x, {"s": 2.5}, 30) - mpmath.zeta(1.5) / mpmath.zeta(2.5)) < 1e-29


def test_a_tail_that_is_heavy_even_in_the_logarithm_is_followed_to_its_end():
    model = ig.Model("1/(pi*x*(1 + log(x)^2))", {"x": "positive"})
    assert float(mean_at(model, lambda x: sp.atan(sp.log(x)) ** 2, {})) == pytest.approx(
        math.pi**2 / 12, rel=1e-11
    )


def test_two_steps_that_agree_by_chance_do_not_get_a_true_density_refused():
    density = "k*x^(k - 1)*exp(-(x/exp(a + b*z))^k)/exp(a + b*z)^k"
    parameters = {"k": "positive", "a": "real", "b": "real"}
    assert check_density(ig.Model(density, {"x": "positive"}, parameters, covariates={"z": "real"})) is None


@pytest.mark.parametrize("name", ["normal", "logistic"])
def test_a_switch_in_the_integrand_is_not_read_off_a_few_samples(name):
    model = ig.load(name)
    (mean,) = expect(model, [abs(model.variable_symbols[0])])
    assert mean.has(sp.Integral)
