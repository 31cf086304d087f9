import numpy as np
import pytest
from scipy import stats

import infogeo as ig
from infogeo.distribution.inversion import sampler, uniforms
from infogeo.distribution.mixture import mixture
from infogeo.distribution.multivariate import Joint

PLANAR_CAUCHY = ig.Model(
    "s/(2*pi*(s**2 + x**2 + y**2)**(3/2))", {"x": "real", "y": "real"}, {"s": "positive"}
)
CHAIN = ig.Model(
    "exp(-((x - a)**2 + (y - x)**2 + (w - y)**2)/2)/sqrt(2*pi)**3",
    dict.fromkeys("xyw", "real"),
    {"a": "real"},
)


def follows(draws, law):
    return stats.kstest(np.ravel(draws), law.cdf).pvalue > 1e-3


def joint(model, parameters):
    return Joint(mixture(model, np.array([parameters], dtype=float)), {})


@pytest.mark.parametrize("count", [100, 50_000])
@pytest.mark.parametrize(
    ("name", "parameters", "known"),
    [
        ("weibull", [2, 8e12], stats.weibull_min(2, scale=8e12)),
        ("gamma", [0.05, 1], stats.gamma(0.05)),
        ("laplace", [1e4, 2], stats.laplace(1e4, 2)),
        ("generalized_pareto", [-0.7, 1], stats.genpareto(-0.7)),
        ("levy", [2], stats.levy(scale=2)),
    ],
)
def test_each_draw_is_the_quantile_of_its_uniform(name, parameters, known, count):
    x = sampler(ig.load(name), parameters)(count, 0)["x"]
    np.testing.assert_allclose(known.cdf(x), uniforms((count,), np.random.default_rng(0)), atol=1e-7)


def test_counts_are_drawn_at_each_row_of_covariates():
    z = np.linspace(-3, 12, 40)
    y = sampler(ig.load("poisson_regression"), [0.5, 1], {"z": z})((200, 40), 0)["y"]
    u = uniforms((200, 40), np.random.default_rng(0))
    np.testing.assert_array_equal(y, stats.poisson.ppf(u, np.exp(0.5 + z)))


def test_parameters_and_covariates_broadcast():
    z, b1 = np.array([-1, 0, 5.0]), np.array([[2.0], [-3.0]])
    y = sampler(ig.load("linear_regression"), [1, b1, np.abs(b1)], {"z": z})((500, 2, 3), 0)["y"]
    u = uniforms((500, 2, 3), np.random.default_rng(0))
    np.testing.assert_allclose(stats.norm.cdf(y, 1 + b1 * z, np.abs(b1)), u, atol=1e-7)


def test_balanced_samples_are_independent_within_and_even_across():
    x = sampler(ig.load("normal"), [0, 1])((2000, 30), 0, balanced=True)["x"]
    assert follows(x.mean(axis=1), stats.norm(0, 30**-0.5))
    assert abs(x.mean()) < x.size**-0.5 / 10


@pytest.mark.parametrize("parameters", [[1.7e9, -3e-6, 2, 1e-8, 0.5], [1e6, 5e5, 1, 3, -0.999]])
def test_two_variables_are_drawn_at_any_unit_and_correlation(parameters):
    m1, m2, s1, s2, rho = parameters
    drawn = sampler(ig.load("bivariate_normal"), parameters)(20_000, 0)
    x, y = (drawn["x"] - m1) / s1, (drawn["y"] - m2) / s2
    assert follows(x, stats.norm())
    assert follows(y - rho * x, stats.norm(0, np.sqrt(1 - rho**2)))


def test_heavy_tails_and_poles_in_two_variables_are_drawn():
    assert follows(sampler(PLANAR_CAUCHY, [2])(20_000, 0)["y"], stats.cauchy(0, 2))
    assert follows(sampler(ig.load("dirichlet"), [0.4, 0.5, 0.6])(20_000, 0)["y"], stats.beta(0.5, 1))


def test_counts_whose_range_depends_on_each_other_are_drawn():
    drawn = sampler(ig.load("trinomial"), [0.2, 0.3], {"n": 4})(20_000, 0)
    cells, seen = np.unique(np.column_stack(list(drawn.values())), axis=0, return_counts=True)
    expected = stats.multinomial(4, [0.2, 0.3, 0.5]).pmf(np.column_stack([cells, 4 - cells.sum(axis=1)]))
    assert stats.chisquare(seen, 20_000 * expected).pvalue > 1e-3


def test_a_joint_density_without_mass_one_is_not_drawn_from():
    half = ig.Model("exp(-(x - a)**2/2 - y**2/2)/(4*pi)", {"x": "real", "y": "real"}, {"a": "real"})
    with pytest.raises(ig.PrecisionError, match="total mass"):
        sampler(half, [0])(10, 0)


def test_corners_and_means_in_two_variables_are_exact():
    law = joint(ig.load("bivariate_normal"), [1e6, 3, 1, 2, 0.8])
    quadrant = 0.25 + np.arcsin(0.8) / (2 * np.pi)
    assert law.tail(np.array([1e6, 3]), upper=True) == pytest.approx(quadrant, rel=1e-8)
    assert law.tail(np.array([np.inf, -9]), upper=False) == pytest.approx(stats.norm.cdf(-6), rel=1e-7)
    np.testing.assert_allclose(joint(ig.load("dirichlet"), [1, 2, 3]).means(), [1 / 6, 1 / 3], rtol=1e-7)


def test_a_joint_mean_that_does_not_exist_is_refused():
    with pytest.raises(ig.IrregularModelError, match="mean does not exist"):
        joint(PLANAR_CAUCHY, [2]).means()


def test_three_variables_get_three_digits_or_a_refusal():
    law = joint(CHAIN, [5])
    orthant = 1 / 8 + np.arcsin(np.sqrt([1 / 2, 1 / 3, 2 / 3])).sum() / (4 * np.pi)
    assert law.tail(np.full(3, 5.0), upper=False) == pytest.approx(orthant, abs=2e-3)
    np.testing.assert_allclose(law.means(), 5, atol=5e-3)
    with pytest.raises(ig.PrecisionError, match="does not settle"):
        law.tail(np.full(3, 15.0), upper=True)


@pytest.mark.parametrize("noise", [1, 1e-4])
def test_draws_follow_a_narrow_curved_ridge(noise):
    model = ig.Model(
        "exp(-x)*exp(-((y - b*x**2)**2 + (w - sqrt(x))**2)/(2*s**2))/(2*pi*s**2)",
        {"x": "positive", "y": "real", "w": "real"},
        {"b": "real", "s": "positive"},
    )
    x, y, w = sampler(model, [3.0, noise])((5000,), 0).values()
    assert follows(x, stats.expon)
    assert follows((y - 3 * x**2) / noise, stats.norm)
    assert follows((w - np.sqrt(x)) / noise, stats.norm)
