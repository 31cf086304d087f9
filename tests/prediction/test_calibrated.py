"""The default predictive, against the cases in which the exact answer is known."""

import tracemalloc

import numpy as np
import pytest
from scipy import stats

import infogeo as ig

NORMAL = ig.load("normal")
# Its extreme-value posterior has a long curved tail in the shape.
HARD = [84.6, 84.7, 84.8, 85.6, 88.1, 91.9, 94.0, 97.4, 107.8, 109.1, 112.9, 113.4, 125.6, 131.2, 139.2]
HARD += [139.5, 151.5, 151.5, 151.9, 169.0]


def student(design, y, row):
    """Return the exact predictive of a normal linear model."""
    beta, (squares,), *_ = np.linalg.lstsq(design, y)
    freedom, leverage = len(y) - len(beta), row @ np.linalg.solve(design.T @ design, row)
    return stats.t(freedom, row @ beta, np.sqrt(squares / freedom * (1 + leverage)))


def assert_levels(p, exact, tails=(0.025, 0.001)):
    centre, tails = exact.median(), np.array(tails)
    np.testing.assert_allclose(p.isf(tails) - centre, exact.isf(tails) - centre, rtol=0.01)
    np.testing.assert_allclose(p.ppf(tails) - centre, exact.ppf(tails) - centre, rtol=0.01)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e6, 1e-2)])
def test_a_normal_sample_gives_students_intervals(offset, unit):
    x = offset + unit * np.random.default_rng(0).normal(size=8)
    p = ig.predictive(NORMAL, x, rng=0)
    assert (p.method, p.calibrated) == ("calibrated", True)
    assert_levels(p, exact := student(np.ones((8, 1)), x, np.ones(1)))
    assert p.std() == pytest.approx(exact.std(), rel=0.01)
    limits = np.subtract(p.confidence_interval("mu", rng=0), x.mean())
    np.testing.assert_allclose(limits, stats.t(7, scale=stats.sem(x)).interval(0.95), rtol=0.02)


def test_a_straight_line_gives_students_interval():
    rng = np.random.default_rng(1)
    z = rng.normal(size=10)
    x = 2 + z + rng.normal(size=10)
    p = ig.predictive(NORMAL.regress({"mu": "z"}), {"x": x, "z": z}, rng=0)
    assert_levels(p.given(z=3), student(np.c_[np.ones(10), z], x, np.array([1, 3])))


@pytest.mark.slow
def test_sixty_coefficients_with_a_rare_level_give_students_interval():
    rng = np.random.default_rng(2)
    level = np.r_[np.arange(200) % 59, 59]
    x = level / 10 + rng.normal(size=len(level))
    p = ig.predictive(NORMAL.regress({"mu": "C(level)"}), {"x": x, "level": level}, rng=0)
    for each in (3, 59):
        assert_levels(p.given(level=each), student(np.eye(60)[level], x, np.eye(60)[each]), [0.025])


def test_an_exponential_sample_gives_the_lomax():
    x = np.array([0.3, 1.1, 2.5, 0.8])
    p = ig.predictive(ig.load("exponential"), x, rng=0)
    assert_levels(p, stats.lomax(4, scale=x.sum()))
    assert p.estimates.shape == (p.resamples, 1)
    assert stats.kstest(p.estimates[:, 0], stats.gamma(4, scale=1 / x.sum()).cdf).statistic < 0.01


def test_an_end_that_is_a_parameter_is_exceeded_as_often_as_it_should_be():
    uniform = ig.Model("1/b", {"x": "(0, b)"}, {"b": "positive"})
    assert ig.predictive(uniform, [1.0, 4, 2.5, 3], rng=0).sf(4) == pytest.approx(1 / 5, rel=0.01)


def test_counts_that_are_all_zero_give_jeffreys_negative_binomial():
    p = ig.predictive(ig.load("poisson"), [0] * 4, rng=0)
    np.testing.assert_allclose(p.pmf([0, 1, 2]), stats.nbinom(0.5, 0.8).pmf([0, 1, 2]), rtol=0.01)
    with pytest.raises(ig.FitError, match="no maximum"):
        p.plugin  # noqa: B018


def test_a_life_test_with_no_failure_gives_jeffreys_bound():
    p = ig.predictive(ig.load("weibull").fix({"k": 2}), [100.0] * 10, censored=[True] * 10, rng=0)
    low, high = p.confidence_interval("s", 0.9, "lower", rng=0)
    assert high == np.inf
    # The classical bound, which allows for one failure more, is 208.
    assert 208 < low < 2 * 208


def test_separated_classes_give_probabilities_inside_zero_and_one():
    z = np.linspace(-1, 1, 12)
    p = ig.predictive(ig.load("bernoulli").regress({"p": "z"}), {"x": z > 0, "z": z}, rng=0)
    low, middle, high = p.given(z=[-1, 0, 1]).pmf(1)
    assert 0.001 < low < 0.1
    assert (middle, 1 - high) == pytest.approx((0.5, low), rel=0.1)


def test_a_variance_that_does_not_exist_is_refused():
    p = ig.predictive(NORMAL, [1.0, 2.5, 2.9], rng=0)  # Student's, with two degrees of freedom
    assert p.mean() == pytest.approx(np.mean([1.0, 2.5, 2.9]), rel=0.01)
    with pytest.raises(ig.IrregularModelError, match="variance"):
        p.var()


@pytest.mark.slow
@pytest.mark.parametrize("variant", range(4))
def test_far_levels_of_a_hard_sample_are_steady_and_their_error_is_theirs(variant):
    x = HARD + np.random.default_rng(variant).normal(0, 0.05 * bool(variant), len(HARD))
    every = [ig.predictive(ig.load("gev"), x, rng=seed) for seed in range(12)]
    levels = np.array([p.isf([0.01, 0.001]) for p in every])
    spread = levels.std(axis=0, ddof=1)
    assert np.all(spread / levels.mean(axis=0) < [0.05, 0.15])
    stated = np.mean([p.level_error(each) for p, each in zip(every, levels, strict=True)], axis=0)
    assert np.all(np.abs(np.log(stated / spread)) < 3 / np.sqrt(2 * 11))


@pytest.mark.slow
def test_the_risk_study_confirms_the_gain_of_the_normals_prior():
    study = ig.simulate_risk(
        NORMAL, {"mu": 0, "sigma": 1}, sizes=20, repetitions=600, methods=["calibrated"], rng=0
    )

    def exact(n):
        """Return the plug-in's risk less that of Student's predictive."""
        entropy = stats.t(n - 1).entropy() + np.log((n + 1) / (n - 1)) / 2
        return (np.log(2 * np.pi) + (n + 1) / (n - 3)) / 2 - entropy

    ((gain, error, theory),) = study.table[["improvement", "standard_error", "theory"]].to_numpy()
    assert gain == pytest.approx(exact(20), abs=3 * error)
    assert 4000**2 * exact(4000) == pytest.approx(19 / 4, rel=0.005)
    assert np.isnan(theory)


@pytest.mark.parametrize("term", ["b*z", "b*z + exp(-(300*(z - 0.123))^2)"])
def test_quantiles_at_many_rows_are_those_at_each(term):
    declared = {"a": "real", "b": "real", "s": "positive"}
    model = ig.Model(
        f"exp(-(x - a - ({term}))^2/(2*s^2))/(s*sqrt(2*pi))",
        {"x": "real"},
        declared,
        covariates={"z": "real"},
    )
    x, z = np.random.default_rng(0).normal(size=(2, 12))
    p, new = ig.predictive(model, {"x": x + z, "z": z}, resamples=512, rng=0), np.linspace(-3, 3, 1201)
    found = p.given(z=new).isf(0.025)
    np.testing.assert_allclose(p.given(z=new).sf(found), 0.025, rtol=1e-8)


def test_a_count_regression_on_groups_gives_each_its_own_negative_binomial():
    counts = {"x": [1, 0, 2, 7, 9, 4], "g": list("aaabbb")}
    p = ig.predictive(ig.load("poisson").regress({"lam": "g"}), counts, rng=0).given(g=["a", "b"])
    np.testing.assert_allclose(p.sf([1, 8]), stats.nbinom([3.5, 20.5], 0.75).sf([1, 8]), rtol=0.01)


def test_an_angles_limits_do_not_depend_on_where_the_circle_is_cut():
    fitted = ig.fit(ig.load("von_mises"), stats.vonmises(2, loc=2.7).rvs(12, random_state=0))
    low, high = np.subtract(fitted.confidence_interval("mu", rng=0), fitted.parameters["mu"])
    assert -low == pytest.approx(high, rel=0.02)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_the_smallest_samples_give_students_levels(size):
    x = np.array([1, 2, 0.4, 1.2])[:size]
    p, exact = ig.predictive(NORMAL, x, rng=0), student(np.ones((size, 1)), x, np.ones(1)).isf([0.05, 0.01])
    assert np.all(np.abs(p.isf([0.05, 0.01]) - exact) < 4 * p.level_error(exact))
    assert np.all(p.level_error(exact) < 0.03 * exact)


@pytest.mark.parametrize("digits", [1, 15])
def test_a_uniform_with_two_unknown_ends_gives_the_exact_far_levels(digits):
    model = ig.Model("1/(b - a)", {"x": "(a, b)"}, {"a": "real", "b": "(a, oo)"})
    x = np.random.default_rng(0).uniform(5, 6, 10).round(digits)
    p, tails = ig.predictive(model, x, rng=0), np.array([0.01, 0.001])
    beyond = np.ptp(x) * ((11 * tails) ** (-1 / 9) - 1)
    assert p.isf(tails) - x.max() == pytest.approx(beyond, rel=0.05)
    assert x.min() - p.ppf(tails) == pytest.approx(beyond, rel=0.05)


def test_a_pareto_tail_is_answered_where_its_likelihood_grows_without_bound_at_its_end():
    x = np.array([40, 47, 91, 143, 210, 367, 481, 721, 874, 994, 1205, 1663, 1684, 1764, 1815]) / 1000
    p = ig.predictive(ig.load("generalized_pareto"), x, rng=0)
    assert p.calibrated
    assert 1 / 64 < p.sf(max(x)) < 1 / 8  # a new value is the largest of 16 once in 16 times


def test_a_member_of_negligible_weight_that_cannot_be_integrated_does_not_stop_the_rest():
    """Beyond a deductible, a gamma's shape may be 10⁻⁶."""
    x = np.random.default_rng(0).gamma(1, size=90)
    p = ig.predictive(ig.load("gamma"), x[x > 1], truncated=(1, None), rng=0)
    (shapes, scales), weights = p.ensemble.draws.T, p.ensemble.weights
    assert weights @ stats.gamma.sf(p.isf(0.01), shapes, scale=scales) == pytest.approx(0.01, rel=1e-3)


def test_thresholds_are_answered_where_the_likelihood_has_no_maximum():
    model, truth = ig.load("three_parameter_weibull"), stats.weibull_min(0.9, 5)
    for x in truth.rvs((12, 20), np.random.default_rng(0)):
        p = ig.predictive(model, x, resamples=512, rng=0)
        assert p.calibrated
        assert 1 / 100 < p.cdf(x.min()) < 1 / 8  # a new value is the least of 21 once in 21 times


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("cauchy", {"data": [1.0, 1, 1, 1, 5]}),
        ("three_parameter_weibull", {"data": [1.0, 1, 1, 1, 1, 2, 3, 9]}),
        ("weibull", {"data": [5.0] * 6, "censored": [True] * 6}),
    ],
)
def test_a_posterior_that_is_all_spike_or_plateau_gives_no_answer(name, arguments):
    with pytest.raises((ig.FitError, ig.DataError)):
        ig.predictive(ig.load(name), **arguments, rng=0)


def test_a_phase_in_a_regression_leaves_students_levels():
    seasonal = ig.Model(
        "exp(-(y - a - A*cos(2*pi*t/12 - f))^2/(2*s^2))/(s*sqrt(2*pi))",
        {"y": "real"},
        {"a": "real", "A": "positive", "f": "(0, 2*pi)", "s": "positive"},
        covariates={"t": "real"},
    )
    t, y = np.arange(12.0), np.array([7.9, 7.2, 5.1, 5.6, 3.2, 3.9, 2.1, 4.1, 3.6, 5.9, 5.4, 7.3])
    design = np.column_stack([t**0, np.cos(np.pi * t / 6), np.sin(np.pi * t / 6)])
    levels = ig.predictive(seasonal, {"t": t, "y": y}, rng=0).given({"t": 0}).isf([0.01, 0.001])
    assert student(design, y, design[0]).sf(levels) == pytest.approx([0.01, 0.001], rel=0.08)


@pytest.mark.slow
def test_a_regression_of_two_variables_counts_its_coefficients_against_the_degrees_of_freedom():
    pair = ig.Model(
        "exp(-(((x - a)/s)^2 - 2*r*(x - a)*(y - b)/(s*t) + ((y - b)/t)^2)/(2*(1 - r^2)))"
        "/(2*pi*s*t*sqrt(1 - r^2))",
        {"x": "real", "y": "real"},
        {"a": "real", "b": "real", "s": "positive", "t": "positive", "r": "(-1, 1)"},
    )
    table = dict(zip("xyuv", np.random.default_rng(0).normal(size=(4, 14)), strict=True))
    (squares,) = np.linalg.lstsq(np.column_stack([np.ones(14), table["u"], table["v"]]), table["x"])[1]
    limits = ig.fit(pair.regress({"a": "u + v", "b": "u + v"}), table).confidence_interval("s", rng=0)
    assert stats.chi2(11).sf(squares / np.square(limits)) == pytest.approx([0.025, 0.975], abs=0.01)


@pytest.mark.parametrize("x", [[100, 300, 50], [2, 5, 1]])
def test_long_tailed_counts_get_jeffreys_prior_however_far_a_member_lies(x):
    p = ig.predictive(ig.load("geometric"), x, rng=0)
    level = p.isf(0.001)
    assert p.sf(level) == pytest.approx(stats.betanbinom(1, len(x), sum(x) + 0.5).sf(level), rel=0.04)


@pytest.mark.parametrize("sizes", [(2000, 10, 10), (200, 6, 6)])
def test_each_group_with_its_own_spread_has_students_levels(sizes):
    groups, x = np.repeat([*"abc"], sizes), np.random.default_rng(0).normal(size=sum(sizes))
    p = ig.predictive(NORMAL.regress({"mu": "g", "sigma": "g"}), {"x": x, "g": groups}, rng=0)
    for name, size in zip("abc", sizes, strict=True):
        exact = student(np.ones((size, 1)), x[groups == name], np.ones(1))
        assert exact.sf(p.given({"g": name}).isf(0.001)) == pytest.approx(0.001, rel=0.1)


def test_the_last_value_of_a_count_has_no_monte_carlo_error():
    p = ig.predictive(ig.load("binomial").fix({"n": 50}), [48, 50, 49, 50, 50], rng=0)
    assert p.level_error(p.isf(0.01)) == 0


def test_a_bounded_variable_has_its_members_mean():
    p = ig.predictive(ig.load("beta"), np.random.default_rng(0).beta(5, 1, 15), rng=0)
    assert p.mean() == pytest.approx(np.mean(p.estimates[:, 0] / p.estimates.sum(axis=1)), abs=0.002)


def test_a_long_regressions_predictive_takes_memory_in_proportion_to_its_rows():
    z, noise = np.random.default_rng(0).normal(size=(2, 4000))
    model = NORMAL.regress({"mu": "z"})
    ig.predictive(model, {"x": noise[:20], "z": z[:20]}, rng=0)
    tracemalloc.start()
    ig.predictive(model, {"x": z + noise, "z": z}, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(z) ** 2 / 4
