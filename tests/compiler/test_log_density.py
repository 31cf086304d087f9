import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import stats

import infogeo as ig
from infogeo.compiler.log_density import derivatives, log_density
from infogeo.model.probes import probes
from infogeo.model.sufficient_statistics import separate

EXTREME = ig.load("generalized_extreme_value")


def exact(model, point):
    with mpmath.workdps(80):
        function = sp.lambdify(list(model.symbols.values()), sp.log(model.density), "mpmath", dummify=True)
        return float(function(*[mpmath.mpf(point[name]) for name in model.symbols]))


@pytest.mark.parametrize("name", ig.catalogue_names())
def test_the_log_density_its_score_and_its_separation_match_the_declaration(name):
    model = ig.load(name)
    point = next(probes(model))
    columns = {symbol.name: float(point[symbol]) for symbol in model.column_symbols}
    parameters = [float(point[symbol]) for symbol in model.parameter_symbols]
    expected = float(sp.log(model.density).evalf(subs=point))
    assert log_density(model)(columns, parameters) == pytest.approx(expected, abs=1e-11)
    (score,) = derivatives(model, 1)(columns, parameters)
    slopes = [float(model.log_density.diff(symbol).evalf(subs=point)) for symbol in model.parameter_symbols]
    assert score == pytest.approx(slopes, abs=1e-9)
    if parts := separate(model):
        total = sp.Add(*map(sp.Mul, parts.natural, parts.statistics)) + parts.base - parts.normaliser
        assert float(total.evalf(subs=point)) == pytest.approx(expected, abs=1e-10)
        assert not sp.Tuple(*parts.statistics, parts.base).has(*model.parameter_symbols)
        assert not sp.Tuple(*parts.natural, parts.normaliser).has(*model.column_symbols)


@pytest.mark.parametrize(
    ("name", "count"),
    [("normal", 2), ("gamma", 2), ("von_mises", 2), ("poisson", 1), ("weibull", 0), ("cauchy", 0)],
)
def test_sufficient_statistics_are_found_where_they_exist(name, count):
    parts = separate(ig.load(name))
    assert (len(parts.statistics) if parts else 0) == count


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("gamma", {"x": 250.0003, "a": 1398823563148.6, "s": 1.7872161555572476e-10}),
        ("beta", {"x": 0.3000001, "a": 3e12, "b": 7e12}),
        ("poisson", {"x": 1e13 + 2e6, "lam": 1e13}),
        ("student_t", {"x": 1.0, "mu": 0.0, "s": 1.0, "nu": 1e14}),
        ("negative_binomial", {"x": 3.0, "r": 1e11, "p": 1 - 4e-11}),
        ("birnbaum_saunders", {"x": 250.0002, "a": 1e-6, "b": 250.0}),
        ("von_mises", {"x": 3.14, "mu": -3.14, "kappa": 2e5}),
        ("gumbel", {"x": 1.7e9 + 3, "mu": 1.7e9, "s": 2.0}),
        ("logistic", {"x": -5000.0, "mu": 0.0, "s": 1.0}),
        ("hyperbolic_secant", {"x": 5000.0, "mu": 0.0, "s": 1.0}),
        ("normal_mixture", {"x": 500.0, "w": 0.3, "m1": 0.0, "m2": 1.0}),
        ("zero_truncated_poisson", {"x": 2000.0, "lam": 2000.0}),
        ("exponentiated_exponential", {"x": 1e-25, "a": 0.1, "rate": 1.0}),
    ],
)
def test_the_log_density_is_right_at_extreme_values(name, point):
    model = ig.load(name)
    found = log_density(model)(point, [point[key] for key in model.parameters])
    assert found == pytest.approx(exact(model, point), abs=1e-7)


@pytest.mark.parametrize("xi", [0.0, 1e-14, -1e-9])
def test_the_extreme_value_law_passes_through_the_gumbel(xi):
    x = np.array([-1.0, 0.5, 4.0])
    assert log_density(EXTREME)({"x": x}, [0, 1, xi]) == pytest.approx(stats.gumbel_r.logpdf(x), abs=1e-7)
    score, _, third = derivatives(EXTREME, 3)({"x": x}, [0, 1, xi])
    assert score[2] == pytest.approx(x**2 * (1 - np.exp(-x)) / 2 - x, abs=1e-6)
    assert third == pytest.approx(derivatives(EXTREME, 3)({"x": x}, [0, 1, 1e-5])[2], rel=1e-3, abs=1e-3)


def test_outside_the_support_the_log_density_is_minus_infinity():
    assert log_density(EXTREME)({"x": [-3, np.inf]}, [0, 1, 0.5]).tolist() == [-np.inf] * 2
    found = log_density(ig.load("poisson"))({"x": [-1, 0.5, np.nan, 0]}, [2.0])
    np.testing.assert_array_equal(found, [-np.inf, -np.inf, np.nan, -2])
