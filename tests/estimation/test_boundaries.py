"""The posterior's mass at a limit of the model."""

import numpy as np
import pytest
from scipy import stats

import infogeo as ig

LOMAX = ig.load("lomax")
POSITIVE_MEAN = ig.Model(
    "exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))", {"x": "real"}, {"m": "positive", "s": "positive"}
)


def masses(p):
    return p.inference.posterior.masses(False)[1:].mean(axis=1).tolist()


@pytest.mark.parametrize("errors", [-0.5, 0.3, 1.2])
def test_a_mean_that_must_be_positive_gets_students_limits_cut_at_zero(errors):
    x = stats.zscore(stats.norm.ppf((np.arange(100) + 0.5) / 100), ddof=1) + errors / 10
    p = ig.predictive(POSITIVE_MEAN, x, rng=0)
    assert masses(p) == pytest.approx([stats.t(99).sf(errors)], abs=0.06)
    low, high = p.confidence_interval("m", rng=0)
    assert low == 0
    assert high == pytest.approx((errors + stats.t(99).ppf(0.975)) / 10, abs=0.015)


def test_what_diverges_at_a_limit_has_no_bound_and_what_converges_has():
    p = ig.predictive(LOMAX, stats.lomax(6).ppf((np.arange(15) + 0.5) / 15), rng=0)
    assert "at the upper limit of" in p.summary()
    assert p.confidence_interval("a", rng=0)[1] == p.confidence_interval("s", rng=0)[1] == np.inf
    assert p.confidence_interval("1/a", rng=0)[0] == 0
    for quantity in ("s/a", "quantile(0.9)", "3 - 1/(1 + a)"):
        low, high = p.confidence_interval(quantity, rng=0)
        assert 0 < low < high < 10


@pytest.mark.parametrize("name", ["lomax", "student_t"])
def test_data_that_lie_beyond_the_limit_put_most_of_the_mass_there(name):
    rng = np.random.default_rng(0)
    assert all(sum(masses(ig.predictive(ig.load(name), rng.random(30), rng=0))) > 0.5 for _ in range(4))


def test_data_that_are_far_from_the_limit_put_no_mass_there():
    assert not masses(ig.predictive(LOMAX, stats.lomax(1).ppf((np.arange(200) + 0.5) / 200), rng=0))


@pytest.mark.parametrize("name", ["normal", "weibull", "gamma", "log_logistic"])
@pytest.mark.parametrize("size", [3, 4, 6])
@pytest.mark.slow
def test_a_long_tail_of_a_tiny_samples_posterior_is_no_limit(name, size):
    rng = np.random.default_rng(size)
    for _ in range(4):
        assert not masses(ig.predictive(ig.load(name), rng.gamma(3, size=size), rng=0))


@pytest.mark.slow
def test_a_lomaxs_level_is_exceeded_as_often_as_stated():
    """A posterior that stops at the exponential limit gives a ratio of 0.22."""
    truth, rng = stats.lomax(3), np.random.default_rng(0)
    levels = [ig.predictive(LOMAX, truth.rvs(15, rng), resamples=512, rng=0).isf(0.01) for _ in range(200)]
    ratios = truth.sf(levels) / 0.01
    assert ratios.mean() == pytest.approx(1, abs=3 * stats.sem(ratios))


@pytest.mark.parametrize("size", [15, 1000])
@pytest.mark.parametrize("share", [0.1, 0.6, 0.97])
def test_the_mass_at_the_exponential_is_the_p_value_of_greenwoods_test(size, share):
    samples = np.random.default_rng(size).exponential(size=(4000, size))
    x = samples[np.argsort(-stats.variation(samples, axis=1))[int(share * len(samples))]]
    by_hazard = ig.Model("h*(1 + t*h*x)^(-1/t - 1)", {"x": "positive"}, {"t": "positive", "h": "positive"})
    one, other = (ig.predictive(model, x, rng=0) for model in (LOMAX, by_hazard))
    error = np.sqrt(share * (1 - share) * (1 / 4000 + 1 / (2000 if size < 100 else 400)))
    assert masses(one) == pytest.approx([share], abs=3 * error + 0.005)
    level = one.isf(0.001)
    assert other.isf(0.001) == pytest.approx(level, abs=4 * np.sqrt(2) * one.level_error(level))


def test_counts_that_vary_less_than_poissons_are_predicted_as_poissons():
    counts = np.random.default_rng(0).binomial(8, 0.5, 60)
    one, other = (ig.predictive(ig.load(name), counts, rng=0) for name in ("negative_binomial", "poisson"))
    assert one.sf(9) == pytest.approx(other.sf(9), rel=0.05)


def test_a_limit_that_makes_counts_certain_has_no_mass():
    z = np.linspace(-1, 1, 12)
    assert not masses(ig.predictive(ig.load("bernoulli").regress({"p": "z"}), {"x": z > 0, "z": z}, rng=0))
    assert not masses(ig.predictive(ig.load("poisson"), [0, 0, 0, 0], rng=0))


@pytest.mark.parametrize("seed", [0, 1])
def test_a_curved_ridge_gives_the_levels_of_coordinates_that_have_none(seed):
    x, weibull = stats.weibull_min(6).rvs(30, seed), ig.load("three_parameter_weibull")
    straight = weibull.reparametrize(
        {"s": "w*k", "mu": "m - w*k"}, parameters={"m": "real", "w": "positive", "k": "positive"}
    )
    one, other = (ig.predictive(model, x, rng=0) for model in (weibull, straight))
    assert one.inference.posterior.standardisation.ridge
    levels = other.ppf([0.01, 0.001])
    errors = np.hypot(one.level_error(levels), other.level_error(levels))
    assert np.all(np.abs(one.ppf([0.01, 0.001]) - levels) < 4 * errors)


@pytest.mark.slow
def test_a_generalised_gamma_of_data_beyond_its_limit_predicts_as_the_lognormal():
    x = stats.invgamma(2).rvs(150, 0)
    one, other = (ig.predictive(ig.load(name), x, rng=0) for name in ("generalized_gamma", "lognormal"))
    assert one.ppf([0.01, 0.5, 0.99]) == pytest.approx(other.ppf([0.01, 0.5, 0.99]), rel=0.03)


@pytest.mark.slow
def test_a_censored_generalised_gamma_spends_no_quadrature_on_wild_members():
    """If every member is integrated, the search for a plateau here runs for many minutes."""
    x = np.random.default_rng([5, 1]).gamma(1, 2, 12)
    p = ig.predictive(ig.load("generalized_gamma"), np.minimum(x, 3), censored=x > 3, rng=0)
    assert p.calibrated
    assert p.sf(3) == pytest.approx(np.mean(x > 3), abs=2 * np.sqrt(0.25 / len(x)))


@pytest.mark.parametrize("failures", [2, 5])
def test_a_few_failures_among_many_units_show_no_limit(failures):
    x = stats.weibull_min(3, scale=1e4).rvs(600, 0)
    end = 1.01 * np.sort(x)[failures - 1]
    assert not masses(ig.predictive(ig.load("weibull"), np.minimum(x, end), censored=x > end, rng=0))


def test_a_limit_with_no_regular_test_has_a_mass():
    x = stats.halfnorm.ppf((np.arange(30) + 0.5) / 30)
    assert sum(masses(ig.predictive(ig.load("skew_normal"), x, rng=0))) > 0.1


@pytest.mark.parametrize("seed", range(4))
def test_a_quantile_has_finite_bounds_at_any_limit(seed):
    model = ig.Model(
        cdf="(1 + exp(-(x - m)/s))^(-a)",
        variables={"x": "real"},
        parameters={"m": "real", "s": "positive", "a": "positive"},
    )
    x = stats.genlogistic(0.7, 50, 3).rvs(60, seed)
    end = np.quantile(x, 0.7)
    low, high = ig.fit(model, np.minimum(x, end), censored=x > end).confidence_interval(
        "quantile(0.99)", rng=0
    )
    assert end < low < high < np.inf


def test_a_limit_has_the_same_members_whichever_coordinate_leads_there():
    parameters = dict.fromkeys("vs", "positive")
    rice = ig.Model("x/s^2*exp(-(x^2 + v^2)/(2*s^2))*besseli(0, x*v/s^2)", {"x": "positive"}, parameters)
    by_power = rice.reparametrize(
        {"v": "sqrt(K*w/(1 + K))", "s": "sqrt(w/(2*(1 + K)))"}, parameters=dict.fromkeys("Kw", "positive")
    )
    x = np.array([375, 784, 2890, 1770, 2510, 1290, 963, 1070, 1830, 1670]) / 1000
    x = np.r_[x, 1.29, 2.74, 1.36, 2.38, 1.24, 3.71, 2.13, 2.02, 0.602, 0.717]
    one, other = (ig.predictive(each, x, rng=0) for each in (rice, by_power))
    assert len(masses(one)) == len(masses(other)) == 1
    assert one.isf(0.001) == pytest.approx(other.isf(0.001), rel=0.02)
    assert one.confidence_interval("std()", rng=0) == pytest.approx(
        other.confidence_interval("std()", rng=0), rel=0.02
    )


def test_a_quantile_that_diverges_at_a_limit_has_no_bound():
    parameters = dict.fromkeys("ab", "positive")
    model = ig.Model(cdf="Phi((sqrt(x/b) - sqrt(b/x))/a)", variables={"x": "positive"}, parameters=parameters)
    fitted = ig.fit(model, [500, 800, 1000], counts=[1, 1, 18], censored=[False, False, True])
    median, scale = (fitted.confidence_interval(each, rng=0) for each in ("median()", "b"))
    assert median == pytest.approx(scale)
    assert median[1] == np.inf


def test_a_death_among_the_controls_rules_out_no_natural_mortality():
    p = "(c + (1 - c)*t^b/(t^b + L^b))"
    parameters = {"c": "(0, 1)", "L": "positive", "b": "positive"}
    model = ig.Model(
        f"binomial(20, y)*{p}^y*(1 - {p})^(20 - y)",
        {"y": "0..20"},
        parameters,
        covariates={"t": "nonnegative"},
    )
    doses, deaths = np.array([0, 1, 2, 4, 8, 16, 32.0]), [1, 2, 3, 6, 11, 17, 20]
    found, nearby = (
        ig.fit(model, {"t": t, "y": deaths}).confidence_interval("c", rng=0) for t in (doses, doses + 1e-9)
    )
    assert found == pytest.approx(nearby, rel=0.03)
    assert found == pytest.approx((0.0109, 0.185), rel=0.15)  # Jeffreys' posterior on a grid


@pytest.mark.slow
def test_the_mass_beyond_a_zero_of_the_prior_is_found():
    x = np.r_[943, 44, 959, 1482, 961, 2054, 150, 1114, 207, 1781, 524, 957, 1357, 1608, 817]
    x = np.r_[x, 1372, 768, 373, 822, 1143, 166, 179, 488, 1433, 605, 1626, 846, 1288, 471, 288] / 1000
    inner = ig.fit(ig.load("skew_normal"), x).posterior.parts(4096, np.random.default_rng(0), False)[0]
    negative = inner.weights @ (inner.points[2] < 0) / inner.weights.sum()
    assert negative == pytest.approx(0.185, abs=0.03)  # from 40,000 draws over the mean, spread and slant
