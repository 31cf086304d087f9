"""Simulation against the series, and both against exact risks."""

import numpy as np
import pytest

import infogeo as ig

SIZES = np.array([10, 20, 50, 100, 200, 400])
# N² times the parametric bootstrap's gain, by quadrature over the estimate's exact law.
EXACT = {
    "normal": ({"mu": 0, "sigma": 1}, [2.722574, 1.583045, 1.060292, 0.902303, 0.825539, 0.78763]),
    "curved_normal": ({"w": 1}, [1.131556, 0.901083, 0.780722, 0.742146, 0.722946, 0.713336]),
    "exponential": ({"rate": 1}, [0.629765, 0.564667, 0.526168, 0.513187, 0.506627, 0.503323]),
    "poisson": ({"lam": 1}, [0.285689, 0.264861, 0.255326, 0.252578, 0.251269, 0.25063]),
}
POISSON = {"model": ig.load("poisson"), "at": {"lam": 1}, "sampling": "plain", "rng": 0}


def within_four_errors(table, expected):
    return np.all(np.abs(table.improvement - expected) < 4 * table.standard_error)


@pytest.mark.parametrize("name", EXACT)
def test_the_exact_risks_extrapolate_to_the_series(name):
    at, exact = EXACT[name]
    found = ig.derive(ig.load(name)).at(at)
    remainder = (np.array(exact) - found.risk_improvement) * SIZES
    limit = np.polynomial.polynomial.polyfit(1 / SIZES[2:], remainder[2:], 2)[0]
    assert limit == pytest.approx(found.third_order["parametric"], rel=4e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXACT)
def test_simulation_meets_the_exact_risks(name):
    at, exact = EXACT[name]
    if name == "poisson":
        chosen, effort = slice(None), {"repetitions": 5000, "resamples": 10**6, "sampling": "plain"}
    else:  # at N = 20 and 50, a repetition says most about the gain
        chosen, effort = slice(1, 3), {"repetitions": 3000, "resamples": 200}
    table = ig.simulate_risk(
        ig.load(name), at, sizes=SIZES[chosen], methods="parametric", rng=0, **effort
    ).table
    expected = (exact / SIZES**2)[chosen]
    assert within_four_errors(table, expected)
    # Sizes are simulated independently, so their mean ratio to the exact gain has a smaller error.
    ratio = np.mean(table.improvement / expected)
    error = np.linalg.norm(table.standard_error / expected) / len(table)
    assert abs(ratio - 1) < 3 * error < 0.15


@pytest.mark.slow
def test_the_paired_difference_extrapolates_to_that_of_the_third_order_terms():
    found = ig.simulate_risk(**POISSON, sizes=[10, 20, 40], repetitions=40_000, resamples=10**7)
    paired = found.difference("nonparametric", "parametric")
    size = paired["size"].to_numpy(float)
    weights = 1 / (paired.standard_error * size**3)
    (_, limit), covariance = np.polyfit(1 / size, paired.difference * size**3, 1, w=weights, cov="unscaled")
    assert abs(limit + 1 / 2) < 4 * np.sqrt(covariance[1, 1]) < 0.3


def test_bagging_breaks_even_at_the_resample_rule():
    # mN/(2c) is 40.
    few, even, many = (
        ig.simulate_risk(**POISSON, sizes=20, repetitions=4000, resamples=count).table
        for count in (10, 40, 400)
    )
    assert all(within_four_errors(table, table.theory) for table in (few, even, many))
    assert np.all(few.improvement < -4 * few.standard_error)
    assert within_four_errors(even, 0)
    assert np.all(many.improvement > 4 * many.standard_error)


@pytest.mark.slow
def test_a_straight_line_gains_five_quarters():
    model, design = ig.load("linear_regression"), ig.Model("exp(-z**2/2)/sqrt(2*pi)", variables={"z": "real"})
    assert 4 * ig.derive(model, design).risk_improvement == 5
    settings = {"sizes": 200, "methods": "nonparametric", "repetitions": 2000, "resamples": 300, "rng": 0}
    table = ig.simulate_risk(model, {"b0": 0, "b1": 1, "sigma": 1}, design=design, **settings).table
    assert within_four_errors(table, table.theory)
    assert within_four_errors(table, 1.25 / 200**2)
    assert table.standard_error[0] * 200**2 < 0.2


@pytest.mark.parametrize("sampling", ["balanced", "plain"])
def test_bagging_an_exponential_loses_on_gamma_data(sampling):
    truth = ig.load("gamma").fix({"a": 2, "s": 1})
    settings = {"sizes": 200, "repetitions": 100, "resamples": 100, "sampling": sampling, "rng": 0}
    table = ig.simulate_risk(ig.load("exponential"), truth=truth, **settings).table
    cost = np.array([1 / 8, 1 / 4]) / 100 * (sampling == "plain")
    np.testing.assert_allclose(table.theory * 200, np.array([-1 / 8, -1 / 4]) - cost)
    assert within_four_errors(table, table.theory)
    assert np.all(table.improvement < -4 * table.standard_error)
