"""What every predictive distribution satisfies, across the catalogue."""

from functools import cache
from itertools import islice

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import integrate, stats

import infogeo as ig
from infogeo.compiler.log_density import log_density
from infogeo.distribution.inversion import sampler
from infogeo.model.probes import probes
from infogeo.prediction.methods import METHODS

SIZE, DRAWS = 150, 4000
KINKED = {"laplace"}
WITHOUT_BIAS = {("three_parameter_weibull", "parametric-expansion")}  # its sample has a shape below 3
# The models in which a change of unit is a change of the parameters.
SCALED = """birnbaum_saunders cauchy curved_normal exponential exponentiated_exponential frechet gamma
    generalized_extreme_value generalized_gamma generalized_pareto gompertz gumbel gumbel_minimum half_normal
    hyperbolic_secant inverse_gamma inverse_gaussian laplace levy log_logistic logistic lognormal lomax
    maxwell nakagami normal rayleigh skew_normal student_t weibull"""


def cases(names, quick):
    return [
        pytest.param(name, method, marks=() if method == quick else pytest.mark.slow)
        for name in names
        for method in METHODS
        if not (name in KINKED and method.endswith("expansion")) and (name, method) not in WITHOUT_BIAS
    ]


@cache
def example(name):
    """Return a model, and the first of its simulated samples whose likelihood has a maximum."""
    model = ig.load(name)
    given = dict.fromkeys(model.covariates, np.linspace(-1, 1, SIZE)) | dict.fromkeys(model.constants, 7)
    for seed, point in enumerate(islice(probes(model, 0.5), 10)):
        data = sampler(model, [float(point[s]) for s in model.parameter_symbols], given)(SIZE, seed) | given
        try:
            if ig.fit(model, data).parameters.get("xi", 0) > -0.25:  # beyond, moments of the score diverge
                return model, data
        except ig.FitError:
            continue
    raise AssertionError(f"no sample of {name} could be fitted")


def check_one_variable(p, draws):
    shares = np.array([1e-6, 0.05, 0.5, 0.95])
    low, high = p.ppf(shares), p.isf(shares)
    np.testing.assert_allclose(p.cdf(low) + p.sf(low), 1)
    if p.model.discrete:
        assert np.all((p.cdf(low - 1) < shares) & (p.cdf(low) >= shares - 1e-10))
        assert np.all((p.sf(high - 1) > shares) & (p.sf(high) <= shares + 1e-10))
        assert p.pmf(np.arange(low[2] + 1)).sum() == pytest.approx(p.cdf(low[2]))
        spread = p.cdf(draws) - np.random.default_rng(1).random(DRAWS) * p.pmf(draws)
    else:
        np.testing.assert_allclose([p.cdf(low), p.sf(high)], [shares, shares], rtol=1e-5)
        x = np.linspace(low[2], low[3], 2001)
        assert integrate.simpson(p.pdf(x), x=x) == pytest.approx(0.45, rel=1e-4)
        spread = p.cdf(draws)
    assert stats.kstest(spread, "uniform").pvalue > 1e-4


def check_several_variables(p, draws):
    corner = np.median(draws, axis=0)
    assert p.cdf(corner) == pytest.approx(np.all(draws <= corner, axis=1).mean(), abs=2 / np.sqrt(DRAWS))
    assert np.all(np.abs(p.mean() - draws.mean(axis=0)) < 4 * stats.sem(draws))
    with pytest.raises(ig.UnsupportedError, match="no quantiles"):
        p.ppf(0.5)


@pytest.mark.parametrize(("name", "method"), cases(ig.catalogue_names(), quick="nonparametric"))
def test_density_tails_quantiles_and_draws_agree(name, method):
    model, data = example(name)
    p = ig.predictive(model, data, method, resamples=100, rng=0)
    p = p.given(dict.fromkeys(model.covariates, 0.3)) if model.covariates else p
    draws = p.rvs(DRAWS, rng=2)
    (check_one_variable if len(model.variables) == 1 else check_several_variables)(p, draws)
    if not method.endswith("expansion"):
        columns = dict(zip(model.variables, draws[:200].reshape(200, -1).T, strict=True)) | p.covariates
        members = np.exp(log_density(model)(columns, list(p.estimates.T[..., None])))
        if p.calibrated:  # its estimates are a sample of its weighted draws
            assert np.median(np.abs(p.pdf(draws[:200]) - members.mean(axis=0)) / stats.sem(members)) < 3
            members = np.exp(log_density(model)(columns, list(p.ensemble.draws.T[..., None])))
        weights = p.ensemble.weights if p.calibrated else None
        np.testing.assert_allclose(p.pdf(draws[:200]), np.average(members, 0, weights), rtol=1e-6)


@pytest.mark.parametrize(("name", "method"), cases(SCALED.split(), quick="nonparametric"))
def test_quantiles_follow_the_unit_of_the_data(name, method):
    (model, data), shares = example(name), [1e-3, 0.1, 0.5, 0.9, 1 - 1e-6]
    units = np.array([1, 1e3, 1e-6])
    resamples = None if method == "calibrated" else 200
    every = [ig.predictive(model, unit * data["x"], method, resamples, rng=0) for unit in units]
    first, *others = (p.ppf(shares) / unit for p, unit in zip(every, units, strict=True))
    # A bootstrap redraws the same rows. Rounding can lead a posterior's proposal to other draws.
    noise = 4 * np.sqrt(2) * every[0].level_error(first) if method == "calibrated" else 0
    assert np.all(np.abs(others - first) <= 1e-3 * np.abs(first) + noise)


@pytest.mark.slow
@pytest.mark.parametrize("name", ig.catalogue_names())
def test_every_predictive_prints_and_plots(name):
    p = ig.predictive(*example(name), resamples=100, rng=0)
    assert "weighted draws" in repr(p)
    figure = p.plot()
    figure.canvas.draw()
    assert all(np.isfinite(ax.lines[-1].get_ydata()).any() for ax in figure.axes)
    plt.close(figure)
