"""Calibrated predictives of models whose support ends at a parameter."""

import numpy as np
import pytest
from scipy import stats

import infogeo as ig

TAILS = np.array([0.01, 0.001, 0.0001])
POSITIVE = {"a": "positive", "k": "positive"}
SHIFTED = ig.Model("exp(-(x - k)/a)/a", {"x": "(k, oo)"}, {"a": "positive", "k": "real"})
PARETO = ig.Model("a*k^a/x^(a + 1)", {"x": "(k, oo)"}, POSITIVE)
BY_RATE = ig.Model("a*k/x^(a + 1)", {"x": "(k^(1/a), oo)"}, POSITIVE)
GAMMA = ig.Model("(x - c)^(a - 1)*exp(-(x - c)/k)/(gamma(a)*k^a)", {"x": "(c, oo)"}, POSITIVE | {"c": "real"})


@pytest.mark.parametrize("size", [5, 10])
@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize("model", [SHIFTED, PARETO, BY_RATE])
def test_the_tail_below_the_least_value_is_the_exact_one(model, size, seed):
    """P(Y < min - d) = (1 + nd/S)^(1 - n)/(n + 1), where S is the sum of the excesses over the minimum."""
    x = stats.expon.rvs(size=size, random_state=seed)
    levels = x.min() - (x.mean() - x.min()) * ((TAILS * (size + 1)) ** (1 / (1 - size)) - 1)
    if model is not SHIFTED:
        x, levels = (1000 * np.exp(each / 8) for each in (x, levels))
    p = ig.predictive(model, x, rng=0)
    errors = p.level_error(levels)
    assert np.all(np.abs(p.ppf(TAILS) - levels) < 4 * errors)
    assert np.all(errors < 0.06 * (x.min() - levels))


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "seed"), [(0.7, 1), (0.9, 5)])
def test_a_pole_at_the_end_gives_one_answer_in_two_parametrisations(shape, seed):
    x = stats.gamma(shape, 2, 0.3).rvs(30, seed)
    one, other = ig.predictive(GAMMA, x, rng=0), ig.predictive(ig.load("log_pearson_iii"), np.exp(x), rng=0)
    assert other.sf(np.exp(one.isf(TAILS[:2]))) == pytest.approx(TAILS[:2], rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "seed"), [(0.7, 2), (1.2, 6)])
def test_a_threshold_that_presses_against_the_data_is_no_limit_of_the_model(shape, seed):
    p = ig.predictive(GAMMA, stats.gamma(shape, 2, 0.3).rvs(30, seed), rng=0)
    assert "limit of" not in p.summary()
