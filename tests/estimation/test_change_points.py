"""A kink or a jump whose place is a parameter: the fit against a scan, and the predictive against a sum."""

import numpy as np
import pytest
from scipy import special, stats

import infogeo as ig

YEARS = 2000 + np.arange(20.0)
HAZARD = ig.Model(
    hazard="Piecewise((a, x < c), (b, True))",
    variables={"x": "positive"},
    parameters=dict.fromkeys("abc", "positive"),
)
COUNTS = ig.Model(
    "Piecewise((a^y*exp(-a), t < c), (b^y*exp(-b), True))/factorial(y)",
    {"y": "0..oo"},
    {"a": "positive", "b": "positive", "c": "real"},
    covariates={"t": "real"},
)


def normal(mean):
    parameters = dict.fromkeys("abc", "real") | {"s": "positive"}
    density = f"exp(-(y - ({mean}))^2/(2*s^2))/(s*sqrt(2*pi))"
    return ig.Model(density, {"y": "real"}, parameters, covariates={"t": "real"})


STICK, STEP = normal("a + b*max(t - c, 0)"), normal("Piecewise((a, t < c), (b, True))")


def least_squares(y, column):
    design = np.column_stack([np.ones(len(y)), column])
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    return stats.norm(scale=residuals.std()).logpdf(residuals).sum()


@pytest.mark.parametrize("seed", [2, 10, 14, 15])
def test_a_broken_stick_in_calendar_years(seed):
    y = np.round(5 + 0.5 * np.maximum(YEARS - 2010, 0) + np.random.default_rng(seed).normal(size=20), 1)
    fitted = ig.fit(STICK, {"t": YEARS, "y": y})
    best = max(least_squares(y, np.maximum(YEARS - c, 0)) for c in np.arange(2000, 2018.01, 0.05))
    assert fitted.log_likelihood == pytest.approx(best, abs=2e-3)
    assert not fitted.notes


@pytest.mark.parametrize("seed", [2, 3, 8])
def test_a_step_in_the_mean_lies_between_two_rows(seed):
    t = 2000 + np.arange(30.0)
    y = np.round(5 + 2 * (t > 2012) + np.random.default_rng(seed).normal(size=30), 1)
    best = max(least_squares(y, t > c) for c in t[:-1])
    assert ig.fit(STEP, {"t": t, "y": y}).log_likelihood == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_a_hazard_that_changes_once(seed):
    spent = np.random.default_rng(seed).exponential(size=40)
    x = np.sort(np.round(np.where(spent < 0.5, spent * 100, 50 + (spent - 0.5) * 1000), 1) + 0.05)
    c = np.r_[x[:-1], x[1:-1] - 1e-9][:, None]
    failures = np.array([(x <= c).sum(axis=1), (x > c).sum(axis=1)])
    times = np.array([np.minimum(x, c).sum(axis=1), np.maximum(x - c, 0).sum(axis=1)])
    fitted = ig.fit(HAZARD, x)
    assert fitted.log_likelihood == pytest.approx(
        (failures * np.log(failures / times)).sum(axis=0).max() - 40, abs=5e-3
    )
    assert "±" not in str(fitted)
    with pytest.raises(ig.IrregularModelError, match="the density jumps"):
        fitted.confidence_interval("c", method="wald")


@pytest.mark.parametrize("seed", [0, 3])
def test_the_predictive_of_counts_sums_over_the_gaps(seed):
    t, before = 1900 + np.arange(50.0), np.arange(1, 50)
    y = np.random.default_rng(seed).poisson(np.where(t < 1920, 3, 1.2))
    rows, sums = np.array([before, 50 - before]), np.array([y.cumsum()[:-1], y.sum() - y.cumsum()[:-1]])
    weights = special.softmax((special.gammaln(sums + 0.5) - sums * np.log(rows)).sum(axis=0))
    p = ig.predictive(COUNTS, {"t": t, "y": y}, rng=0)
    exact = weights @ stats.nbinom(sums[1] + 0.5, rows[1] / (rows[1] + 1)).sf(5)
    assert p.given({"t": 1949}).sf(5) == pytest.approx(exact, rel=0.03)
    shares = np.interp(p.confidence_interval("c", rng=0), t, np.r_[0, weights.cumsum()])
    assert shares == pytest.approx([0.025, 0.975], abs=0.01)
