from itertools import islice

import numpy as np
import pytest
from scipy import stats

import infogeo as ig
from infogeo.compiler.distribution_function import log_survival
from infogeo.compiler.log_density import compile_for, log_density
from infogeo.likelihood.observations import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.probes import probes


def assert_derivatives_match_differences(likelihood, point):
    steps = 1e-5 * likelihood.whitening.basis
    jet, up, down = (likelihood.evaluate(point[:, None] + move) for move in (0, steps, -steps))
    assert jet.gradient[:, 0] == pytest.approx((up.value - down.value) / 2e-5, rel=1e-5, abs=1e-5)
    assert jet.hessian[..., 0] == pytest.approx((up.gradient - down.gradient) / 2e-5, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("name", ig.catalogue_names())
def test_the_staged_likelihood_is_the_sum_of_log_densities_with_its_derivatives(name):
    model = ig.load(name)
    first = next(probes(model))
    given = {symbol: first[symbol] for symbol in (*model.parameter_symbols, *model.constant_symbols)}
    rows = list(islice(probes(model, given=given), 12))
    sample = Likelihood(
        model, {s.name: np.array([float(row[s]) for row in rows]) for s in model.column_symbols}
    )
    coordinates, rng = unconstrained(model), np.random.default_rng(0)
    point = coordinates.from_parameters(np.array([float(first[s]) for s in model.parameter_symbols]))
    points = np.column_stack([point, point + 1e-3 * rng.normal(size=len(point))])
    totals = log_density(model)(sample.columns, list(coordinates.to_parameters(points)[..., None])).sum(
        axis=1
    )
    likelihood = sample.objective(point)
    assert np.diff(likelihood.evaluate(points).value) == pytest.approx(np.diff(totals), rel=1e-11, abs=1e-9)
    with_whitening = likelihood.with_whitening(basis=rng.normal(size=(len(point),) * 2), smoothing_width=0.1)
    assert_derivatives_match_differences(with_whitening, point)
    scores = with_whitening.scores(point, sample.distinct[0].size) @ sample.distinct[1]
    assert scores == pytest.approx(with_whitening.evaluate(point[:, None]).gradient[:, 0], abs=1e-8)


@pytest.mark.parametrize(
    ("name", "parameters", "law", "closed"),
    [
        ("exponential", [0.5], stats.expon(scale=2), True),
        ("weibull", [1.5, 2], stats.weibull_min(1.5, scale=2), True),
        ("lognormal", [0, 0.5], stats.lognorm(0.5), True),
        ("log_logistic", [3, 1], stats.fisk(3), True),
        ("logistic", [1, 2], stats.logistic(1, 2), True),
        ("pareto", [2.5], stats.pareto(2.5), True),
        ("generalized_extreme_value", [0, 1, 0.2], stats.genextreme(-0.2), True),
        ("gamma", [0.3, 50], stats.gamma(0.3, scale=50), False),
        ("gamma", [4000, 1], stats.gamma(4000), False),
        ("student_t", [1e6, 2, 1.5], stats.t(1.5, 1e6, 2), False),
        ("beta", [2, 1.5], stats.beta(2, 1.5), False),
        ("inverse_gaussian", [0.5, 1], stats.invgauss(0.5), False),
        ("poisson", [30], stats.poisson(30), False),
    ],
)
def test_censored_rows_have_their_survival_probabilities(name, parameters, law, closed):
    model = ig.load(name)
    times = law.isf([0.5, 0.999, 0.6, 0.2, 1e-3, 1e-7])
    sample = Likelihood(model, {"x": times}, np.arange(6) > 0)
    point = unconstrained(model).from_parameters(np.array(parameters, dtype=float))
    seen = law.logpmf(times[0]) if model.discrete else law.logpdf(times[0])
    assert (log_survival(model) is not None) == closed
    assert sample.log_likelihood(point) == pytest.approx(seen + law.logsf(times[1:]).sum(), abs=1e-7)
    if max(parameters) < 100:
        assert_derivatives_match_differences(sample.objective(point), point)


def test_everything_survives_to_a_threshold():
    model = ig.Model("exp(-(x - m)/s)/s", {"x": "(m, oo)"}, {"m": "real", "s": "positive"})
    (found,) = compile_for(model, [log_survival(model)])([1.0, 7.0], 3.0, 2.0)
    assert found == pytest.approx([0, -2])


def test_coordinates_respect_bounds_that_name_other_parameters():
    coordinates = unconstrained(ig.load("trinomial"))
    points = np.random.default_rng(0).normal(size=(2, 50)) * 4
    p, q = values = coordinates.to_parameters(points)
    assert np.all((p > 0) & (q > 0) & (p + q < 1))
    assert coordinates.from_parameters(values) == pytest.approx(points, abs=1e-6)
