import math
import pickle

import pytest
import sympy as sp
from scipy import integrate, optimize, stats

import infogeo as ig
from infogeo.kernels import KERNELS
from tests.typesetting import faults


def test_the_normal_law_has_the_textbook_bandwidth():
    model = ig.load("normal")
    error = ig.derive_kernel_error(model)
    textbook = (4 / (3 * error.sample_size)) ** sp.Rational(1, 5) * model.symbols["sigma"]
    assert sp.simplify(error.global_bandwidth / textbook) == 1


def test_the_standard_normal_in_two_dimensions_has_the_bandwidth_n_to_the_minus_one_sixth():
    error = ig.derive_kernel_error(ig.Model("exp(-(x**2 + y**2)/2)/(2*pi)", {"x": "real", "y": "real"}))
    assert error.global_bandwidth == error.sample_size ** sp.Rational(-1, 6)
    at_centre = error.at({"x": 0, "y": 0})
    assert (at_centre.bias, at_centre.variance) == pytest.approx((-1 / (2 * math.pi), 1 / (8 * math.pi**2)))


@pytest.mark.parametrize("kernel", KERNELS)
def test_bias_and_variance_are_the_limits_of_the_exact_moments(kernel):
    law, x, h, shape = stats.gamma(4, scale=1.5), 3.5, 1e-2, KERNELS[kernel]
    found = ig.derive_kernel_error(ig.load("gamma"), kernel).at({"x": x, "a": 4, "s": 1.5}, n=500, c=2)

    def moment(integrand):
        return integrate.quad(integrand, -shape.reach, shape.reach, epsabs=1e-13)[0]

    bias = moment(lambda u: shape(u) * (law.pdf(x + h * u) - law.pdf(x))) / h**2
    variance = moment(lambda u: shape(u) ** 2 * law.pdf(x + h * u))
    assert (found.bias, found.variance) == pytest.approx((bias, variance), rel=1e-3)
    assert found.standardized_bias == pytest.approx(2**2.5 * bias / math.sqrt(variance), rel=1e-3)
    best = optimize.minimize_scalar(lambda h: (bias * h**2) ** 2 + variance / (500 * h), bounds=(0.01, 9))
    assert found.bandwidth == pytest.approx(best.x, rel=1e-3)


def test_the_numeric_and_symbolic_kernels_agree_on_equivalent_bandwidths():
    gaussian, other = (ig.derive_kernel_error(ig.load("normal"), name).global_bandwidth for name in KERNELS)
    assert float(other / gaussian) == pytest.approx(KERNELS["epanechnikov"].equivalent_bandwidth(1))


def test_an_inflection_has_no_bias_and_no_best_bandwidth():
    found = ig.derive_kernel_error(ig.load("normal")).at({"x": 1, "mu": 0, "sigma": 1})
    assert (found.bias, found.bandwidth) == (0, math.inf)


def test_a_removable_pole_takes_its_limit():
    general = ig.derive_kernel_error(ig.load("generalized_extreme_value"))
    gumbel = ig.derive_kernel_error(ig.load("gumbel")).at({"x": 1, "mu": 0, "s": 1})
    assert general.at({"x": 1, "mu": 0, "sigma": 1, "xi": 0}).bias == pytest.approx(gumbel.bias)


def test_the_global_bandwidth_needs_a_square_integrable_curvature():
    gamma = ig.load("gamma")
    assert ig.derive_kernel_error(gamma).global_condition == (gamma.symbols["a"] > sp.Rational(5, 2))
    with pytest.raises(ig.InfogeoError, match="diverges"):
        _ = ig.derive_kernel_error(gamma.fix({"a": 2.25})).global_bandwidth


def test_a_kink_is_refused_and_its_sides_are_not():
    error = ig.derive_kernel_error(ig.load("laplace").fix({"mu": 0, "s": 1}))
    assert error.at({"x": -1}).bias == pytest.approx(math.exp(-1) / 4)
    with pytest.raises(ig.IrregularModelError, match="join"):
        error.at({"x": 0})
    with pytest.raises(ig.IrregularModelError, match="kink"):
        _ = error.global_bandwidth


def test_the_formulas_keep_clear_of_the_models_own_names():
    model = ig.Model("c*n*exp(-c*n*x)", {"x": "positive"}, {"c": "positive"}, constants={"n": "positive"})
    error = pickle.loads(pickle.dumps(ig.derive_kernel_error(model)))
    assert not {error.constant.name, error.sample_size.name} & set(model.symbols)


def test_counts_and_unknown_kernels_are_refused():
    with pytest.raises(ig.UnsupportedError, match="continuous"):
        ig.derive_kernel_error(ig.load("poisson"))
    with pytest.raises(ig.ArgumentError, match="epanechnikov"):
        ig.derive_kernel_error(ig.load("normal"), "box")


@pytest.mark.parametrize("name", ["weibull", "laplace", "bivariate_normal"])
def test_the_report_compiles(name, tmp_path):
    source = ig.derive_kernel_error(ig.load(name)).latex(standalone=True)
    assert r"\gamma_{f}" in source
    assert faults(source, tmp_path) == []
