"""Maxima by elimination, against Newton's method on the whole likelihood."""

import numpy as np
import pytest

import infogeo as ig
from infogeo.distribution.inversion import sampler
from infogeo.estimation import resample_counts
from infogeo.estimation.batch import fit_batch
from infogeo.estimation.closed_form import closed_maxima
from infogeo.estimation.newton import Options, Status, newton
from infogeo.likelihood.unconstrained import unconstrained

TRUTHS = {
    "normal": (1e6, 2),
    "lognormal": (1, 0.5),
    "rayleigh": (1e-8,),
    "geometric": (0.3,),
    "gamma": (0.6, 3),
    "nakagami": (40, 2),
    "lindley": (2,),
    "zero_truncated_poisson": (2.5,),
}


def resampled(model, data, count=300):
    fit = ig.fit(model, data)
    frequencies = fit.likelihood.distinct.weights.astype(int)
    weights = resample_counts.plain(frequencies, count, np.random.default_rng(0))
    return fit, fit.objective.weighted(weights), weights


@pytest.mark.parametrize("name", TRUTHS)
def test_elimination_finds_the_maxima_that_newtons_method_does(name):
    model = ig.load(name)
    fit, objective, weights = resampled(model, sampler(model, TRUTHS[name])(25, 0))
    start, options = fit.maximum.point, Options(unconstrained(model).longest_steps, tolerance=1e-10)
    found = closed_maxima(model, objective, start, len(weights))
    expected = newton(objective, start[:, None], np.arange(len(weights)), options)
    assert (expected.statuses == Status.MAXIMUM).all()
    assert np.abs(np.linalg.solve(fit.maximum.basis, found - expected.points)).max() < 1e-5


@pytest.mark.parametrize("name", ["normal", "gamma"])
def test_a_resample_of_one_value_has_no_maximum(name):
    fit, objective, weights = resampled(ig.load(name), [0.1, 0.7, 1.3])
    fits = fit_batch(fit.model, objective, fit.maximum.point, len(weights))
    assert (fits.interior == (weights.max(axis=1) < 3)).all()
    assert not fits.interior.all()


def test_a_resample_without_the_outlier_keeps_its_digits():
    data = np.array([1, 2, 4, 5, 7, 8, 11, 1e7])
    fit, objective, weights = resampled(ig.load("normal"), data)
    spreads = [np.repeat(data, row.astype(int)).std() for row in weights]
    found = fit_batch(fit.model, objective, fit.maximum.point, len(weights)).estimates[:, 1]
    assert found == pytest.approx(spreads, rel=1e-4)


def test_a_curved_family_is_left_to_the_search():
    fit, objective, weights = resampled(ig.load("curved_normal"), [0.5, 1, 2, 3])
    assert closed_maxima(fit.model, objective, fit.maximum.point, len(weights)) is None
