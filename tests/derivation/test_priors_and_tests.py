"""The gain of a prior, Bartlett's correction and the α-curvature, against known values."""

import numpy as np
import pytest
import sympy as sp

import infogeo as ig
from infogeo.derivation.numerical import NumericalMoments
from infogeo.derivation.quantities import improvement


def derive(name):
    return ig.derive(ig.load(name))


def test_the_gains_of_priors_are_those_of_the_exact_risks():
    (rate,) = ig.load("poisson").parameter_symbols
    assert derive("exponential").bayes_improvement("jeffreys") == 1
    assert derive("normal").bayes_improvement("1/sigma") == sp.Rational(19, 4)
    assert derive("normal").bayes_improvement("jeffreys") == sp.Rational(9, 2)
    assert sp.cancel(derive("poisson").bayes_improvement("jeffreys") - (2 * rate + 3) / (8 * rate)) == 0
    assert float(derive("weibull").bayes_improvement("1/(k*s)")) == pytest.approx(5.92309344964, abs=1e-11)


def test_jeffreys_prior_gains_the_same_by_name_and_written_out():
    at = derive("gamma").at({"a": 1.7, "s": 3})
    written = "sqrt(a*polygamma(1, a) - 1)/s"
    assert at.bayes_improvement(written) == pytest.approx(at.bayes_improvement("jeffreys"), rel=1e-12)
    moments = NumericalMoments(at.derivation.model, at.point, 10)
    by_quadrature = float(moments.value(improvement(at.derivation.model, written))[()])
    assert by_quadrature == pytest.approx(at.bayes_improvement(), rel=1e-8)


def test_the_maximum_likelihood_prior_gains_what_the_bootstrap_does():
    assert derive("poisson").bayes_improvement("1/lam") == derive("poisson").risk_improvement


@pytest.mark.parametrize("prior", ["mu", "-1", "x", "1/tau", 3])
def test_what_is_no_prior_is_refused(prior):
    with pytest.raises(ig.InfogeoError):
        derive("normal").bayes_improvement(prior)


def test_bartlett_values_are_exact():
    (rate,) = ig.load("poisson").parameter_symbols
    assert derive("exponential").bartlett == sp.Rational(1, 6)
    assert derive("normal").bartlett == sp.Rational(11, 6)
    assert derive("poisson").bartlett == 1 / (6 * rate)
    assert sp.cancel(derive("weibull").bartlett - derive("gumbel").bartlett) == 0


def test_simulation_confirms_the_weibulls_bartlett_value():
    size, x = 30, np.random.default_rng(0).exponential(size=(40_000, 30))
    logs, k = np.log(x), np.ones((len(x), 1))
    for _ in range(8):  # Newton's method on the profile likelihood of the shape
        weights = np.exp(k * logs)
        total = weights.sum(axis=1, keepdims=True)
        first, second = ((weights * logs**n).sum(axis=1, keepdims=True) / total for n in (1, 2))
        k += (1 / k + logs.mean(axis=1, keepdims=True) - first) / (1 / k**2 + second - first**2)
    best = size * (np.log(k * size / total)[:, 0] - 1) + (k[:, 0] - 1) * logs.sum(axis=1)
    # The score statistic has the mean 2 exactly, and takes away most of the noise.
    score = np.array([(1 + logs * (1 - x)).sum(axis=1), (x - 1).sum(axis=1)])
    at = derive("weibull").at({"k": 1, "s": 1})
    excess = size * 2 * (best + x.sum(axis=1)) - np.einsum("an,ab,bn->n", score, at.inverse_metric, score)
    next_order = 5 / size
    assert excess.mean() == pytest.approx(at.bartlett, abs=3 * excess.std() / len(x) ** 0.5 + next_order)
    assert 3 * excess.std() / len(x) ** 0.5 + next_order < at.bartlett / 2


def test_the_normals_curvature_is_amaris():
    alpha = sp.Symbol("alpha")
    assert sp.expand(derive("normal").curvature(alpha)) == alpha**2 - 1


@pytest.mark.parametrize("alpha", [1, -1])
def test_an_exponential_family_is_flat_in_both_connections(alpha):
    assert derive("gamma").at({"a": 2.5, "s": 1}).curvature(alpha) == pytest.approx(0, abs=1e-14)
