"""Each declaration means what its description says: it agrees with SciPy's density under that reading."""

import math

import numpy as np
import pytest
from scipy import stats

import infogeo as ig

# Parameters take these values in the order of their declaration.
A, B, C = 0.7, 1.9, 2.6
LAWS = {
    "bernoulli": stats.bernoulli(A),
    "beta": stats.beta(A, B),
    "beta_prime": stats.betaprime(A, B),
    "birnbaum_saunders": stats.fatiguelife(A, scale=B),
    "burr": stats.burr12(A, B),
    "cauchy": stats.cauchy(A, B),
    "chi_squared": stats.chi2(A),
    "exponential": stats.expon(scale=1 / A),
    "exponentiated_exponential": stats.exponweib(A, 1, scale=1 / B),
    "frechet": stats.invweibull(A, scale=B),
    "gamma": stats.gamma(A, scale=B),
    "generalized_extreme_value": stats.genextreme(-C, A, B),
    "generalized_gamma": stats.gengamma(A, B, scale=C),
    "generalized_pareto": stats.genpareto(A, scale=B),
    "geometric": stats.geom(A, loc=-1),
    "gompertz": stats.gompertz(B, scale=1 / A),
    "gumbel": stats.gumbel_r(A, B),
    "gumbel_minimum": stats.gumbel_l(A, B),
    "half_normal": stats.halfnorm(scale=A),
    "hyperbolic_secant": stats.hypsecant(A, B),
    "inverse_gamma": stats.invgamma(A, scale=B),
    "inverse_gaussian": stats.invgauss(A / B, scale=B),
    "laplace": stats.laplace(A, B),
    "levy": stats.levy(scale=A),
    "log_logistic": stats.fisk(A, scale=B),
    "log_series": stats.logser(A),
    "logistic": stats.logistic(A, B),
    "lognormal": stats.lognorm(B, scale=math.exp(A)),
    "lomax": stats.lomax(A, scale=B),
    "maxwell": stats.maxwell(scale=A),
    "nakagami": stats.nakagami(A, scale=math.sqrt(B)),
    "normal": stats.norm(A, B),
    "pareto": stats.pareto(A),
    "poisson": stats.poisson(A),
    "rayleigh": stats.rayleigh(scale=A),
    "skew_normal": stats.skewnorm(C, A, B),
    "student_t": stats.t(C, A, B),
    "three_parameter_weibull": stats.weibull_min(A, C, B),
    "von_mises": stats.vonmises(B, A),
    "weibull": stats.weibull_min(A, scale=B),
}


@pytest.mark.parametrize("name", LAWS)
def test_a_declaration_is_the_usual_density(name):
    model, law = ig.load(name), LAWS[name]
    values = dict(zip(model.parameter_symbols, (A, B, C), strict=False))
    for x in law.ppf([0.2, 0.9]):
        expected = law.pmf(x) if model.discrete else law.pdf(x)
        assert float(model.density.subs(values | {model.symbols["x"]: x})) == pytest.approx(expected)


@pytest.mark.parametrize("skewness", [-0.8, 0.4])
def test_the_log_pearson_is_in_the_moments_of_the_logarithm(skewness):
    model = ig.load("log_pearson_iii").fix({"mu": A, "sigma": B, "g": skewness})
    expected = stats.pearson3(skewness, A, B).pdf(math.log(3)) / 3
    assert float(model.density.subs(model.symbols["x"], 3)) == pytest.approx(expected)


def test_the_two_normal_mixture_has_a_spread_for_each_component():
    model = ig.load("two_normal_mixture").fix({"w": A, "m1": 0, "s1": B, "m2": 1, "s2": C})
    expected = A * stats.norm(0, B).pdf(3) + (1 - A) * stats.norm(1, C).pdf(3)
    assert float(model.density.subs(model.symbols["x"], 3)) == pytest.approx(expected)


def test_conway_and_maxwells_counts_include_the_poissons():
    model = ig.load("com_poisson")
    values = dict(zip(model.symbols.values(), (B, 1, 3), strict=True))
    assert float(model.density.subs(values)) == pytest.approx(stats.poisson(B).pmf(3))


def test_every_model_has_a_title_and_a_description():
    models = [ig.load(name) for name in ig.catalogue_names()]
    assert all(model.description for model in models)
    assert len({model.name for model in models}) == len(models)


def test_the_log_pearson_without_skewness_has_the_lognormals_metric():
    metric = ig.derive(ig.load("log_pearson_iii")).at({"mu": 1, "sigma": 2, "g": 0}).metric
    np.testing.assert_allclose(metric[:2, :2], np.diag([1 / 4, 1 / 2]), atol=1e-9)
