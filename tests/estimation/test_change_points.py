"""A kink or a jump whose place is a parameter: the fit against a scan, and the predictive against a sum."""

from itertools import combinations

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


def normal(mean, **more):
    parameters = dict.fromkeys("abc", "real") | more | {"s": "positive"}
    density = f"exp(-(y - ({mean}))^2/(2*s^2))/(s*sqrt(2*pi))"
    return ig.Model(density, {"y": "real"}, parameters, covariates={"t": "real"})


STICK, STEP = normal("a + b*max(t - c, 0)"), normal("Piecewise((a, t < c), (b, True))")


def least_squares(y, *columns):
    design = np.column_stack([np.ones(len(y)), *columns])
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


@pytest.mark.slow
@pytest.mark.parametrize("seed", [4, 6])
@pytest.mark.parametrize(
    "domains", [("real", "(c, oo)"), ("(1980, 2019)", "(c, 2019)"), ("(1980, 2019)",) * 2]
)
def test_two_steps_in_the_mean(domains, seed):
    t = np.arange(1980, 2020.0)
    y = np.round(
        np.select([t < 1992, t < 2008], [100, 120], 95) + np.random.default_rng(seed).normal(0, 6, 40)
    )
    model = normal("Piecewise((a, t < c), (b, t < d), (g, True))", c=domains[0], d=domains[1], g="real")
    best = max(least_squares(y, t > c, t > d) for c, d in combinations(t[:-1], 2))
    assert ig.fit(model, {"t": t, "y": y}).log_likelihood == pytest.approx(best, abs=1e-4)


def test_a_shift_with_a_start_and_a_duration():
    t = np.arange(1981, 2021.0)
    y = np.round(10 + 4 * ((t > 1990) & (t < 1999)) + np.random.default_rng(4).normal(size=40), 1)
    fitted = ig.fit(
        normal("a + Piecewise((b, (t > c) and (t < c + w)), (0, True))", w="positive"), {"t": t, "y": y}
    )
    best = max(least_squares(y, (t > c) & (t <= d)) for c, d in combinations(t[:-1], 2))
    assert fitted.log_likelihood == pytest.approx(best, abs=1e-4)


def test_a_hazard_with_a_maximum_is_one_in_pieces():
    parameters, x = dict.fromkeys("abc", "positive"), [40, 210, 380, 520, 590, 640, 700, 730, 790, 860]
    one, other = (
        ig.fit(ig.Model(**form, variables={"x": "positive"}, parameters=parameters), x).log_likelihood
        for form in ({"hazard": "a + b*max(x - c, 0)"}, {"survival": "exp(-a*x - b*max(x - c, 0)^2/2)"})
    )
    assert one == pytest.approx(other, abs=1e-4)


@pytest.mark.slow
def test_a_profile_passes_to_another_peak_of_the_change_point():
    rng = np.random.default_rng(23)
    t = np.sort(np.round(rng.uniform(0, 30, 25), 1))
    y = np.round(10 + np.maximum(t - 17, 0) * 0.25 + rng.normal(0, 0.8, 25), 1)
    fitted, c = ig.fit(STICK, {"t": t, "y": y}), np.arange(0.005, t[-1], 0.005)[:, None]
    column = np.maximum(t - c, 0) - np.maximum(18 - c, 0)
    for end in fitted.confidence_interval("mean()", method="profile", given={"t": 18}):
        squares = ((y - end) ** 2).sum() - (column @ (y - end)) ** 2 / (column**2).sum(axis=1)
        deviance = 25 * np.log(squares.min() / 25 / fitted.parameters["s"] ** 2)
        assert deviance == pytest.approx(stats.chi2(1).ppf(0.95), rel=0.01)


@pytest.mark.slow
def test_a_profile_comes_back_from_a_plateau_outside_its_limit():
    rng = np.random.default_rng(2)
    t = np.sort(rng.uniform(0, 30, 25)).round(1)
    y = np.round(10 + 0.2 * np.maximum(t - 15, 0) + rng.normal(0, 0.8, 25), 1)
    fitted = ig.fit(STICK, {"t": t, "y": y})
    low = fitted.confidence_interval("c", method="profile")[0]
    fall = fitted.log_likelihood - least_squares(y, np.maximum(t - low, 0))
    assert 2 * fall == pytest.approx(stats.chi2(1).ppf(0.95), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "last"), [(1, (50, 400)), (6, (50, 400)), (7, (300, 300))])
def test_censored_rows_do_not_draw_a_hazards_change_past_the_last_failure(seed, last):
    rng = np.random.default_rng(seed)
    spent, end = rng.exponential(size=60), rng.uniform(*last, 60)
    x = np.where(spent < 0.5, spent * 100, 50 + (spent - 0.5) * 200)
    low, high = ig.fit(HAZARD, np.minimum(x, end), censored=x > end).confidence_interval("b", rng=0)
    assert 1e-4 < low < 0.005 < high < 1


def test_each_resample_has_its_own_best_step():
    t = np.arange(30.0)
    y = 5 + 1.5 * (t > 10) + np.random.default_rng(0).normal(size=30)
    p = ig.predictive(STEP, {"t": t, "y": y}, "parametric", resamples=400, sampling="plain", rng=0)
    a, b, c, s = (p.fit.parameters[name] for name in "abcs")
    sums, k = np.cumsum(np.random.default_rng(1).normal(np.where(t < c, a, b), s, (4000, 30)), axis=1), t[1:]
    places = (sums[:, :-1] ** 2 / k + (sums[:, -1:] - sums[:, :-1]) ** 2 / (30 - k)).argmax(axis=1) + 0.5
    assert p.redrawn == 0
    assert stats.ks_2samp(np.floor(p.estimates[:, 2]), np.floor(places)).pvalue > 0.01


def test_a_hazard_keeps_its_closed_form_with_a_kink_in_a_covariate():
    parameters, t = {"a": "positive", "b": "real", "c": "real"}, {"t": "real"}
    model = ig.Model(
        hazard="a*exp(b*max(t - c, 0))", variables={"x": "positive"}, parameters=parameters, covariates=t
    )
    assert str(model.survival) == "exp(-a*x*exp(b*Max(0, -c + t)))"
