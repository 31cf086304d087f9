"""Fits of simulated data from the whole catalogue, against a simplex search."""

import numpy as np
import pytest
from scipy import optimize

import infogeo as ig
from infogeo.compiler.log_density import log_density
from infogeo.distribution.inversion import sampler
from infogeo.estimation import resample_counts
from infogeo.estimation.batch import fit_batch
from infogeo.likelihood.unconstrained import unconstrained

SEEDS = [0, *[pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3)]]


def simulate(name, size, seed):
    model = ig.load(name)
    model = model.fix(dict.fromkeys(model.constants, 7))
    rng = np.random.default_rng([seed, size, len(name)])
    truth = rng.normal(size=len(model.parameters)) * [0.2 if key == "xi" else 0.7 for key in model.parameters]
    covariates = {key: rng.normal(size=size) for key in model.covariates}
    draw = sampler(model, list(unconstrained(model).to_parameters(truth)), covariates)
    return model, truth, draw((size,), rng) | covariates, rng


def loss_of(model, data, weights=1.0):
    bounds = np.where(np.isinf(unconstrained(model).longest_steps), 1e3, 14)

    def loss(point):
        values = log_density(model)(data, list(unconstrained(model).to_parameters(point)))
        total = -np.sum(np.where(np.greater(weights, 0), values, 0) * weights)
        return total if np.isfinite(total) and np.all(np.abs(point) < bounds) else 1e300

    return loss


def simplex(loss, start):
    corners = start + np.vstack([np.zeros(len(start)), 0.1 * np.eye(len(start))])
    options = {"xatol": 1e-6, "fatol": 1e-10, "maxfev": 2500, "initial_simplex": corners}
    return optimize.minimize(loss, start, method="Nelder-Mead", options=options)


def is_interior(loss, point):
    """Tell whether a point is of moderate size, with the loss finite and curved upward on all sides."""
    steps = 1e-3 * np.eye(len(point))
    corners = np.array(
        [[[loss(point + i * a + j * b) for b in steps] for a in steps] for i in (1, -1) for j in (1, -1)]
    )
    curvature = (corners[0] - corners[1] - corners[2] + corners[3]) / 4e-6
    return np.abs(point).max() < 7 and corners.max() < 1e300 and np.linalg.eigvalsh(curvature).min() > 1e-3


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ig.catalogue_names())
def test_a_fit_is_never_below_the_truth_and_a_refusal_is_confirmed(name, seed):
    for size in (10, 30, 1000):
        model, truth, data, rng = simulate(name, size, seed)
        loss = loss_of(model, data)
        try:
            fit = ig.fit(model, data)
        except ig.FitError:
            ends = [simplex(loss, truth + rng.normal(size=len(truth)) * k / 3) for k in range(5)]
            assert not is_interior(loss, min(ends, key=lambda end: end.fun).x), size
        else:
            assert fit.log_likelihood >= -loss(truth), size


@pytest.mark.parametrize("seed", SEEDS[:2])
@pytest.mark.parametrize("name", ig.catalogue_names())
def test_batched_fits_equal_fits_made_one_at_a_time(name, seed):
    for attempt in range(10):
        model, _, data, rng = simulate(name, 100, 10 * seed + attempt)
        try:
            fit = ig.fit(model, data)
            break
        except ig.FitError:
            continue
    rows, frequencies = fit.likelihood.distinct, fit.likelihood.distinct.weights
    weights = resample_counts.plain(frequencies.astype(int), 3, rng)
    batch = fit_batch(model, fit.objective.weighted(weights), fit.maximum.point, 3)
    for w, estimate, interior in zip(weights, batch.estimates, batch.interior, strict=True):
        loss = loss_of(model, rows.columns, w)
        end = simplex(loss, fit.maximum.point)
        if interior:
            assert loss(unconstrained(model).from_parameters(estimate)) == pytest.approx(end.fun, abs=1e-5)
        else:
            assert not is_interior(loss, end.x)


@pytest.mark.parametrize("method", ["nonparametric", "calibrated"])
@pytest.mark.parametrize("unit", [1e3, 1e-6])
@pytest.mark.parametrize(
    "name",
    ["weibull", "gamma", "generalized_extreme_value", "student_t", "laplace", "lomax", "inverse_gaussian"],
)
def test_resamples_follow_the_unit_under_one_seed(name, unit, method):
    model, _, data, _ = simulate(name, 30, 4)
    plain, scaled = (ig.predictive(model, data["x"] * k, method, resamples=300, rng=0) for k in (1, unit))
    levels = [0.05, 0.5, 0.99]
    assert scaled.ppf(levels) / unit == pytest.approx(plain.ppf(levels), rel=1e-4)
