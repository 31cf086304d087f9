from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy import stats

import infogeo as ig
from infogeo.compiler.log_density import log_density
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Derivatives
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.probes import probes


def assert_derivatives_match_differences(likelihood, point, step=1e-5):
    steps = step * likelihood.whitening.basis
    jet, up, down = (likelihood.evaluate(point[:, None] + move) for move in (0, steps, -steps))
    assert jet.gradient[:, 0] == pytest.approx((up.value - down.value) / (2 * step), rel=1e-5, abs=1e-5)
    assert jet.hessian[..., 0] == pytest.approx(
        (up.gradient - down.gradient) / (2 * step), rel=1e-5, abs=1e-5
    )


@pytest.mark.parametrize("name", ig.catalogue_names())
def test_the_separated_likelihood_is_the_sum_of_log_densities_with_its_derivatives(name):
    model = ig.load(name)
    first = next(probes(model))
    given = {symbol: first[symbol] for symbol in (*model.parameter_symbols, *model.constant_symbols)}
    rows = list(islice(probes(model, given=given), 12))
    seen = Observations({s.name: np.array([float(row[s]) for row in rows]) for s in model.column_symbols})
    sample = Likelihood(model, seen)
    coordinates, rng = unconstrained(model), np.random.default_rng(0)
    point = coordinates.from_parameters(np.array([float(first[s]) for s in model.parameter_symbols]))
    points = np.column_stack([point, point + 1e-3 * rng.normal(size=len(point))])
    totals = log_density(model)(seen.columns, list(coordinates.to_parameters(points)[..., None])).sum(axis=1)
    likelihood = sample.objective(point)
    assert np.diff(likelihood.evaluate(points).value) == pytest.approx(np.diff(totals), rel=1e-11, abs=1e-9)
    with_whitening = likelihood.with_whitening(basis=rng.normal(size=(len(point),) * 2), smoothing_width=0.1)
    assert_derivatives_match_differences(with_whitening, point)
    scores = with_whitening.scores(point, seen.distinct.rows) @ seen.distinct.weights
    assert scores == pytest.approx(with_whitening.evaluate(point[:, None]).gradient[:, 0], abs=1e-8)


def test_coordinates_respect_bounds_that_name_other_parameters():
    coordinates = unconstrained(ig.load("trinomial"))
    points = np.random.default_rng(0).normal(size=(2, 50)) * 4
    p, q = values = coordinates.to_parameters(points)
    assert np.all((p > 0) & (q > 0) & (p + q < 1))
    assert coordinates.from_parameters(values) == pytest.approx(points, abs=1e-6)


def test_every_term_and_penalty_is_added():
    class Ridge:
        def evaluate(self, points, samples, whitening, derivatives):
            return Derivatives(-(points**2).sum(axis=0) / 2, 0.0, -points, -np.eye(1)[..., None])

    limits = {"lower": [1, 2, None, 3], "upper": [1, None, 4, 5]}
    fit = ig.fit(ig.load("exponential"), **limits, truncated=(0.5, None))
    objective, law = (
        replace(fit.likelihood.objective(), penalties=(Ridge(),)),
        stats.expon(scale=np.exp(-0.3)),
    )
    masses = [law.pdf(1), law.sf(2), law.sf(0.5) - law.sf(4), law.sf(3) - law.sf(5)]
    found = objective.evaluate(np.array([[0.3]]))
    assert found.value == pytest.approx(np.log(masses / law.sf(0.5)).sum() - 0.3**2 / 2)
    assert_derivatives_match_differences(objective, np.array([0.3]))
