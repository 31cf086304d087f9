"""Distances and geodesics against closed forms."""

import pickle

import numpy as np
import pytest

import infogeo as ig

NORMAL = ig.derive(ig.load("normal"))


@pytest.mark.parametrize(("shift", "sigma"), [(1, 2), (0, 1e4), (300, 0.5), (1e-7, 1)])
def test_the_normals_distance_is_hyperbolic(shift, sigma):
    half = (shift**2 / 2 + (sigma - 1) ** 2) / (4 * sigma)
    found = NORMAL.distance({"mu": 0, "sigma": 1}, {"mu": shift, "sigma": sigma})
    assert found == pytest.approx(2 * np.sqrt(2) * np.arcsinh(np.sqrt(half)), rel=1e-8)


@pytest.mark.parametrize(("a", "b"), [(1, 4), (1e4, 1e-4), (3, 3)])
def test_the_poissons_distance_is_between_square_roots(a, b):
    found = ig.derive(ig.load("poisson")).distance({"lam": a}, {"lam": b})
    assert found == pytest.approx(2 * abs(a**0.5 - b**0.5), rel=1e-8)


def test_the_trinomial_is_a_sphere():
    a, b = np.array([0.01, 0.9, 0.09]), np.array([0.8, 0.05, 0.15])
    found = ig.derive(ig.load("trinomial")).distance(*({"p": p, "q": q, "n": 1} for p, q, _ in (a, b)))
    assert found == pytest.approx(2 * np.arccos(np.sqrt(a * b).sum()), rel=1e-8)


def test_a_model_with_a_kink_has_a_distance_and_no_other_geodesics():
    laplace, ends = ig.derive(ig.load("laplace")), ({"mu": 0, "s": 1}, {"mu": 3, "s": 2})
    assert laplace.distance(*ends) == pytest.approx(np.arccosh(3.5), rel=1e-8)
    with pytest.raises(ig.IrregularModelError, match="kink"):
        laplace.geodesic(*ends, alpha=1)


@pytest.mark.slow
def test_a_distance_by_quadrature_is_the_same_in_other_parameters():
    by_mean = ig.Model(
        "gamma(x + r)/(gamma(r)*x!)*(r/(r + m))^r*(m/(r + m))^x",
        {"x": "0..oo"},
        {"r": "positive", "m": "positive"},
    )
    found = ig.derive(ig.load("negative_binomial")).distance({"r": 1, "p": 0.5}, {"r": 3, "p": 0.5})
    assert found == pytest.approx(ig.derive(by_mean).distance({"r": 1, "m": 1}, {"r": 3, "m": 3}), rel=1e-7)


def test_the_flat_geodesics_are_straight_in_moments_and_in_natural_parameters():
    t, ends = np.linspace(0, 1, 5), ({"mu": 0, "sigma": 1}, {"mu": 3, "sigma": 2})
    mixture, exponential = (NORMAL.geodesic(*ends, alpha)(t) for alpha in (-1, 1))
    assert mixture["mu"] ** 2 + mixture["sigma"] ** 2 == pytest.approx(1 + 12 * t, rel=1e-6)
    assert exponential["sigma"] ** -2 == pytest.approx(1 - 0.75 * t, rel=1e-6)


def test_an_angle_goes_the_shorter_way_round():
    circle = ig.derive(ig.load("von_mises").fix({"kappa": 2}))
    speed = circle.at({"mu": 0}).jeffreys_prior
    assert circle.distance({"mu": -3}, {"mu": 3}) == pytest.approx(speed * (2 * np.pi - 6), rel=1e-8)


def test_no_distance_is_given_where_the_shortest_path_leaves_the_domain():
    narrow = ig.Model("exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))", {"x": "real"}, {"m": "real", "s": "(0, 2)"})
    with pytest.raises(ig.PrecisionError, match="no shortest path"):
        ig.derive(narrow).distance({"m": 0, "s": 1}, {"m": 20, "s": 1})


def test_a_geodesic_is_drawn_in_the_plane_of_two_parameters():
    from matplotlib.figure import Figure

    ax = NORMAL.geodesic({"mu": 0, "sigma": 1}, {"mu": 4, "sigma": 1}).plot(Figure().subplots())
    mu, sigma = ax.lines[0].get_data()
    assert (mu - 2) ** 2 / 2 + sigma**2 == pytest.approx(3, rel=1e-6)


def test_a_geodesic_can_be_pickled():
    path = NORMAL.geodesic({"mu": 0, "sigma": 1}, {"mu": 4, "sigma": 1})
    assert pickle.loads(pickle.dumps(path))(0.3) == path(0.3)
