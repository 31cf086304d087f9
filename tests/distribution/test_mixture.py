import tracemalloc

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import infogeo as ig
from infogeo.distribution.mixture import log_mixture, mixture
from infogeo.distribution.mixture_interpolation import log_density_along


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def log_mean(logs):
    return special.logsumexp(logs, axis=-1) - np.log(logs.shape[-1])


@pytest.mark.parametrize("offset", [0, 1.7e9])
@pytest.mark.parametrize(("name", "known"), [("normal", stats.norm), ("gumbel", stats.gumbel_r)])
def test_no_digits_are_lost_at_an_offset_or_in_the_far_tails(name, known, offset, rng):
    members, x = rng.normal([offset, 2], 0.2, (300, 2)), offset + np.r_[np.linspace(-9, 9, 80), 300, 1e7]
    found = log_mixture(ig.load(name), members, {"x": x})
    np.testing.assert_allclose(found, log_mean(known.logpdf(x[:, None], *members.T)), rtol=1e-11)


def test_a_narrow_member_far_from_the_others_keeps_its_digits(rng):
    members = np.vstack([rng.normal([0, 1], 0.1, (200, 2)), [3, 1e-7]])
    x = np.r_[np.linspace(-3, 3, 60), 3 + 1e-7]
    found = log_mixture(ig.load("normal"), members, {"x": x})
    np.testing.assert_allclose(found, log_mean(stats.norm.logpdf(x[:, None], *members.T)), atol=1e-7)


def test_a_gamma_shape_of_a_trillion_agrees_with_sixty_digits(rng):
    shape = 1e12 * rng.uniform(0.8, 1.2, 20)
    members = np.column_stack([shape, 250 * (1 + 2e-7 * rng.normal(size=20)) / shape])
    x = 250 + np.linspace(-1e-3, 1e-3, 300)
    with mpmath.workdps(60):
        y, pairs = mpmath.mpf(x[40]), [map(mpmath.mpf, member) for member in members]
        exact = sum(
            mpmath.exp((a - 1) * mpmath.log(y / s) - y / s - mpmath.loggamma(a)) / s for a, s in pairs
        )
    assert log_mixture(ig.load("gamma"), members, {"x": x})[40] == pytest.approx(
        np.log(float(exact) / 20), abs=1e-7
    )


def test_each_member_is_zero_outside_its_own_support(rng):
    ends, x = rng.uniform(1, 2, 200), np.r_[np.linspace(-0.5, 2.5, 99), np.inf, np.nan]
    uniform = ig.Model("1/t", {"x": "(0, t)"}, {"t": "positive"})
    found = np.exp(log_mixture(uniform, ends[:, None], {"x": x}))
    np.testing.assert_allclose(found, stats.uniform.pdf(x[:, None], 0, ends).mean(axis=1))


@pytest.mark.parametrize(
    ("density", "support", "law"),
    [
        ("(1 + c*x/s)^(-1/c - 1)/s", "1 + c*x/s > 0", lambda c, s: stats.genpareto(c, scale=s)),
        ("3*(s - x)^2/s^3", "x < s", lambda c, s: stats.beta(1, 3, scale=s)),
    ],
)
def test_a_formula_that_has_values_past_its_support_is_zero_there(density, support, law, rng):
    members, x = rng.uniform([-0.6, 1], [0.3, 2], (300, 2)), np.linspace(-1, 9, 700)
    used = {"c": "real", "s": "positive"} if "c" in support else {"s": "positive"}
    model = ig.Model(density, {"x": "positive"}, used, support=support)
    found = np.exp(log_mixture(model, members[:, -len(used) :], {"x": x}))
    np.testing.assert_allclose(found, law(*members.T).pdf(x[:, None]).mean(axis=1), rtol=1e-9)


def test_covariates_broadcast_against_the_values(rng):
    members, y, z = (
        rng.normal([1, 1e4, 1], 0.1, (100, 3)),
        np.linspace(-2, 2, 9)[:, None],
        rng.normal(size=30),
    )
    b0, b1, sigma = members.T
    found = log_mixture(ig.load("linear_regression"), members, {"y": y + 1e4 * z, "z": z})
    expected = stats.norm.logpdf((y + 1e4 * z)[..., None], b0 + b1 * z[:, None], sigma)
    np.testing.assert_allclose(found, log_mean(expected), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "centre", "odd"),
    [
        ("normal", [2, 1], [2, 1]),
        ("normal", [2, 1], [2.345, 1e-3]),
        ("weibull", [2, 1], [3000, 2.345]),
        ("cauchy", [2, 1], [2.345, 1e-5]),
        ("laplace", [2, 1], [2, 1]),
        ("generalized_pareto", [-0.4, 1], [0.3, 1]),
    ],
)
def test_interpolating_among_many_points_loses_nothing_and_misses_no_spike(name, centre, odd, rng):
    model, members = ig.load(name), np.vstack([rng.normal(centre, 0.1, (300, 2)), odd])
    x = rng.permutation(np.r_[np.linspace(-1, 6, 5000), 2.345, 1e9, np.inf, np.nan])
    found = log_density_along(mixture(model, members), {}, x)
    np.testing.assert_allclose(found, log_mixture(model, members, {"x": x}), rtol=1e-10, atol=1e-11)


def test_memory_does_not_grow_with_points_times_members(rng):
    members, x = rng.normal([0, 1], 0.1, (20_000, 2)), np.linspace(-3, 3, 2000)
    tracemalloc.start()
    found = log_mixture(ig.load("normal"), members, {"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert found[7] == pytest.approx(log_mean(stats.norm.logpdf(x[7], *members.T)))
