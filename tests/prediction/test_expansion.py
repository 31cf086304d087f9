from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import integrate, stats

import infogeo as ig
from infogeo.distribution.inversion import sampler

# The three models of Fushiki, Komaki and Aihara and the Weibull; and whether k₂ is other than zero.
MODELS = {
    "normal": ([0, 1], np.linspace(-8, 8, 801), True),
    "curved_normal": ([1], np.linspace(-7, 9, 801), True),
    "poisson": ([1], np.arange(30), False),
    "weibull": ([2, 1], np.linspace(0, 2.3, 801)[1:] ** 2, True),
}


@cache
def data(name):
    return sampler(ig.load(name), MODELS[name][0])(100, 0)


@pytest.mark.parametrize("bootstrap", ["nonparametric", "parametric"])
@pytest.mark.parametrize("name", MODELS)
def test_an_expansion_is_ten_times_nearer_to_its_bagging_than_the_plugin_and_needs_each_term(name, bootstrap):
    model, (_, x, biased) = ig.load(name), MODELS[name]
    bagged = ig.predictive(model, data(name), bootstrap, resamples=100_000, rng=1).pdf(x)
    p = ig.predictive(model, data(name), f"{bootstrap}-expansion")

    def hellinger(q):
        return (np.sqrt(q.pdf(x)) - np.sqrt(bagged)) ** 2 @ np.gradient(x)

    def without(term):
        factor = p.ensemble.log_factor
        factor = replace(factor, **{term: 0 * getattr(factor, term)})
        return replace(p, ensemble=replace(p.ensemble, log_factor=factor))

    allowed = hellinger(p.plugin) / 10
    assert hellinger(p) < allowed
    assert hellinger(without("root")) > allowed
    if biased:
        assert hellinger(without("bias")) > allowed


@pytest.mark.parametrize("method", ["nonparametric-expansion", "parametric-expansion"])
def test_an_expansion_is_a_proper_density_where_the_series_is_negative(method):
    p = ig.predictive(ig.load("weibull"), [0.3, 0.8, 1.1, 1.2, 2.0], method)
    assert np.all(np.isfinite(p.logpdf(np.geomspace(1e-30, 1e3, 500))))
    assert integrate.quad(p.pdf, 0, 20, points=[1, 3])[0] == pytest.approx(1, abs=1e-8)


def test_an_expansion_is_proper_where_its_correction_has_a_pole():
    x = stats.genpareto(-0.55).ppf((np.arange(200) + 0.5) / 200)
    p = ig.predictive(ig.load("generalized_pareto"), x, "nonparametric-expansion")
    assert p.fit.parameters["xi"] < -0.5
    assert integrate.quad(p.pdf, 0, p.ppf(1), limit=200)[0] == pytest.approx(1, abs=1e-6)


def test_a_conditional_expansion_is_normalised_at_each_row():
    rng = np.random.default_rng(0)
    z = rng.normal(size=15)
    p = ig.predictive(
        ig.load("poisson_regression"), {"y": rng.poisson(np.exp(z)), "z": z}, "parametric-expansion"
    )
    np.testing.assert_allclose(p.given({"z": [-2, 0, 3]}).pmf(np.arange(400)[:, None]).sum(axis=0), 1)


def test_an_expansion_is_refused_at_a_kink():
    with pytest.raises(ig.IrregularModelError, match="kink"):
        ig.predictive(ig.load("laplace"), [1, 2, 4, 7, 8], "nonparametric-expansion")


@pytest.mark.parametrize("method", ["nonparametric-expansion", "parametric-expansion"])
def test_an_expansion_does_not_depend_on_the_offset_of_a_covariate(method):
    rng, model = np.random.default_rng(0), ig.load("poisson_regression")
    z = rng.integers(-8, 9, 30) / 4
    y = rng.poisson(np.exp(1 + z))
    near, far = (
        ig.predictive(model, {"y": y, "z": z + offset}, method).given(z=offset + 1).pmf([2, 7, 15])
        for offset in (0, 1e8)
    )
    np.testing.assert_allclose(far, near, rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_an_expansion_needs_no_metric_within_the_range_of_doubles(unit):
    x = np.array([0.3, 0.8, 1.1, 1.2, 2.0, 2.4])
    usual, scaled = (ig.predictive(ig.load("exponential"), x * u, "parametric-expansion") for u in (1, unit))
    assert scaled.ppf(0.9) / unit == pytest.approx(usual.ppf(0.9), rel=1e-6)
