import mpmath
import numpy as np
import pytest
from scipy import special, stats

import infogeo as ig
from infogeo.distribution.mixture import mixture

GEV = "generalized_extreme_value"
CONTINUOUS = [
    ("normal", [0, 1], stats.norm()),
    ("normal", [3e-9, 1e-11], stats.norm(3e-9, 1e-11)),
    ("gamma", [0.05, 3], stats.gamma(0.05, scale=3)),
    ("gamma", [1e4, 1e10], stats.gamma(1e4, scale=1e10)),
    ("weibull", [0.1, 80], stats.weibull_min(0.1, scale=80)),
    ("beta", [200, 3], stats.beta(200, 3)),
    ("cauchy", [5, 2], stats.cauchy(5, 2)),
    ("lomax", [0.05, 2], stats.lomax(0.05, scale=2)),
    ("lognormal", [3, 8], stats.lognorm(8, scale=np.exp(3))),
    ("laplace", [3, 2], stats.laplace(3, 2)),
    (GEV, [10, 2, 0.3], stats.genextreme(-0.3, 10, 2)),
    (GEV, [10, 2, 0], stats.gumbel_r(10, 2)),
]
SHARES = np.array([1e-12, 1e-6, 0.01, 0.3, 0.8])


class Single:
    """A mixture's one row, asked in plain arrays."""

    def __init__(self, model, members):
        model = ig.load(model) if isinstance(model, str) else model
        self.law = mixture(model, np.atleast_2d(np.array(members, dtype=float))).univariate({}, 1)

    def tail(self, x, upper=False):
        return self.law.tail(np.zeros(len(x), dtype=int), np.array(x, dtype=float), upper)

    def quantile(self, q, upper=False):
        return self.law.quantile(np.zeros(len(q), dtype=int), np.array(q, dtype=float), upper)


@pytest.mark.parametrize(("name", "parameters", "known"), CONTINUOUS)
def test_both_tails_keep_their_relative_accuracy(name, parameters, known):
    law = Single(name, parameters)
    for upper, tail, inverse in ((False, known.cdf, known.ppf), (True, known.sf, known.isf)):
        x = inverse(SHARES)
        np.testing.assert_allclose(law.tail(x, upper), tail(x), rtol=1e-8)
        np.testing.assert_allclose(tail(law.quantile(SHARES, upper)), SHARES, rtol=1e-7)


def test_a_tail_is_followed_to_the_end_of_the_doubles():
    shares = [1e-40, 1e-100, 1e-280]
    np.testing.assert_allclose(Single("normal", [0, 1]).quantile(shares, True), stats.norm.isf(shares), 1e-10)
    np.testing.assert_allclose(
        Single("cauchy", [0, 1]).quantile(shares, True), stats.cauchy.isf(shares), 1e-8
    )


def test_a_large_offset_costs_no_more_than_the_spacing_of_doubles():
    found = Single("normal", [1.7e9, 2]).quantile(SHARES, upper=True)
    np.testing.assert_allclose(found - 1.7e9, 2 * stats.norm.isf(SHARES), atol=2e-6)


def test_mass_within_rounding_of_a_singular_end_is_counted():
    x = np.array([1e-200, 0.3, 1 - 1e-6, 1 - 1e-14])
    np.testing.assert_allclose(
        Single("beta", [0.1, 0.1]).tail(x, True), stats.beta(0.1, 0.1).sf(x), rtol=1e-6
    )


def test_modes_far_apart_are_both_found():
    law = Single(ig.load("normal_mixture").fix({"m1": 0, "m2": 1e6}), [0.3])
    np.testing.assert_allclose(law.tail([0, 500, 1e6]), [0.15, 0.3, 0.65], rtol=1e-8)


def test_an_angle_that_straddles_its_cut_keeps_both_halves():
    law = Single("von_mises", [np.pi - 0.001, 1e4])
    assert law.tail([0])[0] == pytest.approx(stats.norm.sf(0.1), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "parameters", "known"),
    [
        ("poisson", [0.6], stats.poisson(0.6)),
        ("poisson", [900], stats.poisson(900)),
        ("geometric", [1e-7], stats.geom(1e-7, loc=-1)),
        ("bernoulli", [0.3], stats.bernoulli(0.3)),
    ],
)
def test_counts_have_their_steps_at_the_integers(name, parameters, known):
    law, k = Single(name, parameters), known.ppf([1e-9, 0.01, 0.4, 0.9, 0.9999])
    np.testing.assert_array_equal(law.quantile([1e-9, 0.01, 0.4, 0.9, 0.9999]), k)
    np.testing.assert_allclose(law.tail(k + 0.5), known.cdf(k), rtol=1e-9)
    np.testing.assert_allclose(law.tail(k, True), known.sf(k), rtol=1e-8)
    np.testing.assert_array_equal(law.quantile(law.tail(k)), k)
    np.testing.assert_array_equal(law.quantile(law.tail(k[1:], True), True), k[1:])


def test_huge_counts_agree_with_the_sum_of_their_terms():
    k = 2_510_000
    beyond = stats.poisson(2.5e6).pmf(np.arange(k + 1, k + 20_000)).sum()
    assert Single("poisson", [2.5e6]).tail([k], True)[0] == pytest.approx(beyond, rel=1e-7)


def test_a_power_law_on_the_integers_is_summed_to_infinity():
    law = Single(ig.Model("x**(-s)/zeta(s)", {"x": "1..oo"}, {"s": "(1, oo)"}), [1.2])
    k = np.array([1, 50, 1e5, 1e13])
    np.testing.assert_allclose(law.tail(k, True), special.zeta(1.2, k + 1) / special.zeta(1.2), rtol=1e-6)


@pytest.mark.parametrize("many", [False, True])
def test_members_with_their_own_ends_are_averaged_exactly(many):
    rng = np.random.default_rng(0)
    mu, sigma, xi = members = rng.normal([0, 1, -0.6], 0.1, (300, 3)).T
    known, law = stats.genextreme(-xi, mu, sigma), Single(GEV, members.T)
    shares = np.linspace(0.01, 0.99, 600) if many else SHARES[1:]
    assert not law.law.whole()
    np.testing.assert_allclose(known.sf(law.quantile(shares, True)[:, None]).mean(axis=1), shares, rtol=1e-7)
    assert law.law.means()[0] == pytest.approx(known.mean().mean(), abs=1e-8)


def test_a_member_that_is_a_spike_is_not_missed():
    mu, sigma = np.r_[np.linspace(-1, 1, 50), 0.777], np.r_[np.ones(50), 1e-9]
    x = np.array([0.5, 0.777, 1])
    expected = stats.norm.cdf(x[:, None], mu, sigma).mean(axis=1)
    np.testing.assert_allclose(Single("normal", np.column_stack([mu, sigma])).tail(x), expected, rtol=1e-7)


def test_a_mixture_of_powers_is_not_extrapolated_as_one_power():
    a = np.linspace(0.04, 0.05, 20)
    law = Single("lomax", np.column_stack([a, np.ones(20)]))
    assert law.tail([1e280], True)[0] == pytest.approx(np.mean(1e280**-a), rel=1e-7)


@pytest.mark.parametrize(
    ("name", "parameters", "mean"),
    [
        ("lomax", [1.02, 2], 100),
        ("lognormal", [0, 6], np.exp(18)),
        ("poisson", [1e-12], 1e-12),
        ("gumbel", [1.7e9, 2], 1.7e9 + 2 * float(mpmath.euler)),
    ],
)
def test_means_are_right_however_far_out_their_weight_lies(name, parameters, mean):
    assert Single(name, parameters).law.means()[0] == pytest.approx(mean, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("cauchy", [0, 1e30]),
        ("levy", [2]),
        ("lomax", [[5 + k / 100, 1] for k in range(500)] + [[0.99, 1]]),
        (ig.Model("x**(-s)/zeta(s)", {"x": "1..oo"}, {"s": "(1, oo)"}), [2]),
        (ig.Model("8/(3*pi*s*x*(1 + (log(x)/s)**2)**3)", {"x": "positive"}, {"s": "positive"}), [0.001]),
    ],
)
def test_a_mean_that_does_not_exist_is_refused(name, members):
    with pytest.raises(ig.IrregularModelError, match="mean does not exist"):
        Single(name, members).law.means()


def test_a_density_that_does_not_sum_to_one_is_refused():
    with pytest.raises(ig.PrecisionError, match="total mass of 2"):
        Single(ig.Model("2*r*exp(-r*x)", {"x": "positive"}, {"r": "positive"}), [1]).tail([1])
