"""Data on which a plain search is wrong, or gives up."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

import infogeo as ig
from infogeo.estimation import resample_counts
from infogeo.estimation.batch import fit_batch
from infogeo.estimation.bootstrap import nonparametric
from infogeo.model.structure import hard_boundaries

# The maxima were computed independently of this package.
CASES = {
    case["name"]: case
    for case in json.loads(Path(__file__).with_name("hard_fits.json").read_text(encoding="utf-8"))
}
P = "positive"


def declared(name):
    keys = ("density", "variables", "parameters", "support", "atoms")
    return ig.Model(**{key: CASES[name].get(key) for key in keys})


def fitted(name):
    return ig.fit(declared(name), CASES[name]["data"], censored=CASES[name].get("censored"))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case["expect"] == "fit"])
def test_a_hard_case_has_its_reference_maximum(name):
    fit, case = fitted(name), CASES[name]
    assert fit.log_likelihood == pytest.approx(case["log_likelihood"], abs=1e-6)
    for key, value in case["mle"].items():
        assert fit.parameters[key] == pytest.approx(value, abs=1e-3 * fit.standard_errors[key])


def test_the_extreme_value_law_by_its_return_level_has_standard_errors():
    # From mpmath's Hessian at 40 digits. The case's own figure, 0.1590, has three digits.
    assert fitted("gev_by_return_level").standard_errors["q"] == pytest.approx(0.15882055008, rel=1e-7)


def test_the_extreme_value_law_with_no_shape_is_fitted_as_its_limit():
    x = CASES["gev_by_return_level"]["data"]["x"]
    assert ig.fit(ig.load("gev").fix({"xi": 0}), x).estimate == pytest.approx(stats.gumbel_r.fit(x), rel=1e-6)


def test_a_truncated_gamma_with_a_large_shape_is_fitted():
    density = "x^(a - 1)*exp(-x/s)/(s^a*uppergamma(a, 180/s))"
    x = np.random.default_rng(0).gamma(200, size=300)
    x = x[x > 180]
    fit = ig.fit(ig.Model(density, {"x": "(180, oo)"}, {"a": P, "s": P}), x)
    assert fit.estimate == pytest.approx(
        ig.fit(ig.load("gamma"), x, truncated=(180, None)).estimate, rel=1e-4
    )


def test_a_finite_supremum_at_an_edge_is_said_to_level_off():
    with pytest.raises(ig.FitError, match=r"was found: it levels off as b → a\."):
        fitted("trapezoid_four_corners")


@pytest.mark.slow
def test_a_flat_ridge_is_followed_to_its_height():
    assert fitted("generalized_hyperbolic_returns").log_likelihood == pytest.approx(573.99753, abs=1e-5)


def test_a_mass_that_is_wrong_only_at_the_estimate_is_refused():
    with pytest.raises(ig.ModelError, match=r"mass is 0\.92\d* at s = 389\.9"):
        fitted("forgotten_truncation_constant")


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (ig.Model("l^x*exp(-l)/x!", {"x": "0..60"}, {"l": P}), [51, 58, 44, 60, 55]),
        (ig.Model("exp(-x/s)/s", {"x": "(0, 1000)"}, {"s": P}).regress({"s": "z"}),
         {"x": [0.5, 1.2, 2, 9, 30, 21, 400, 700], "z": [0, 0, 0, 1, 1, 1, 2, 2]}),
        (ig.Model("x^(a - 1)*exp(-x/s)/(gamma(a)*s^a)", {"x": "(0, 1000)"}, {"a": P, "s": P}), [900] * 5),
        (ig.Model("exp(-x/s - y/t)/(s*t)", {"x": P, "y": "(0, 500)"}, {"s": P, "t": P}),
         {"x": [1, 2, 3], "y": [100, 450, 300]}),
    ],
    ids=["a count", "some rows of a regression", "no maximum", "two variables"],
)  # fmt: skip
def test_a_forgotten_truncation_is_refused_in_any_kind_of_model(model, data):
    with pytest.raises(ig.ModelError, match="mass is"):
        ig.fit(model, data)


def test_the_cauchy_location_is_the_highest_maximum():
    model, rng = ig.load("cauchy_location"), np.random.default_rng(0)
    for _ in range(150):
        x = rng.standard_cauchy(rng.integers(3, 12)) * rng.choice([1, 5, 30])
        grid = (x[:, None] + np.linspace(-1, 1, 101)).reshape(-1, 1)
        assert (
            ig.fit(model, x).log_likelihood > -np.log(np.pi * (1 + (x - grid) ** 2)).sum(axis=1).max() - 1e-4
        )


def test_the_mode_of_a_triangle_is_the_best_of_the_order_statistics():
    model = ig.Model("Piecewise((2*x/c, x < c), (2*(1 - x)/(1 - c), True))", {"x": "(0, 1)"}, {"c": "(0, 1)"})
    for seed in range(10):
        x = stats.triang.rvs(0.4, size=40, random_state=seed)
        heights = stats.triang.logpdf(x, x[:, None]).sum(axis=1)
        assert ig.fit(model, x).parameters["c"] == pytest.approx(x[heights.argmax()], abs=1e-6)


def trapezoid_supremum(x):
    """Return a lower bound on the log-likelihood, with b and c at every pair of rows; and its corners."""
    x, n = np.sort(x), len(x)
    gaps = np.append(1e-12, np.geomspace(1e-3, 1, 150) * np.ptp(x))
    a, d = x[0] - gaps, x[-1] + gaps
    rising = np.log(np.minimum((x - a[:, None]) / (x[:, None, None] - a[:, None]), 1)).sum(axis=-1)
    falling = np.log(np.minimum((d[:, None] - x) / (d[:, None] - x[:, None, None]), 1)).sum(axis=-1)
    b, c = np.triu_indices(n)
    right = np.full(len(b), 80)
    for _ in range(3):
        left = (rising[b] - n * np.log((d[right] + x[c] - x[b])[:, None] - a)).argmax(axis=1)
        rest = falling[c] - n * np.log(d + (x[c] - x[b] - a[left])[:, None])
        right = rest.argmax(axis=1)
    heights = rest.max(axis=1) + rising[b, left] + n * np.log(2)
    best = heights.argmax()
    return heights[best], np.array([a[left[best]], x[b[best]], x[c[best]], d[right[best]]])


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 2, 4, 12, 30, 40])
def test_a_trapezoid_reaches_its_supremum_or_names_the_corners_that_meet(seed):
    x = stats.trapezoid.rvs(0.25, 0.65, 10, 20, size=60, random_state=seed).round(2)
    height, corners = trapezoid_supremum(x)
    gaps = dict(zip(["b → a", "c → b", "d → c"], np.diff(corners), strict=True))
    if met := " and ".join(name for name, gap in gaps.items() if gap < 1e-9):
        with pytest.raises(ig.FitError, match=rf"levels off as {met}\."):
            ig.fit(declared("trapezoid_four_corners"), x)
    else:
        assert ig.fit(declared("trapezoid_four_corners"), x).log_likelihood > height - 1e-5


@pytest.mark.parametrize("offset", [1e3, 1e4])
def test_every_resample_of_a_normal_in_natural_parameters_has_its_maximum(offset):
    rng = np.random.default_rng(0)
    z = rng.normal(size=40)
    fit = ig.fit(declared("natural_normal_far_from_zero"), z + offset)
    weights = resample_counts.plain(np.ones(40, dtype=int), 400, rng)
    batch = fit_batch(fit.model, fit.objective.weighted(weights), fit.maximum.point, 400)
    assert batch.interior.all()
    variances = weights @ z**2 / 40 - (weights @ z / 40) ** 2
    assert batch.estimates[:, 1] == pytest.approx(0.5 / variances, rel=3e-3)


@pytest.mark.parametrize(
    ("density", "variables", "parameters", "support", "hard"),
    [
        ("exp(-(x - log(m)))", {"x": "(log(m), oo)"}, {"m": P}, None, True),
        ("1/(pi*r^2)", {"x": "real", "y": "real"}, {"r": P}, "x^2 + y^2 < r^2", True),
        ("2*sqrt(r^2 - x^2)/(pi*r^2)", {"x": "(-r, r)"}, {"r": P}, None, False),
        ("k*(1 - x*exp(-m))^(k - 1)*exp(-m)", {"x": "(0, exp(m))"}, {"m": "real", "k": P}, None, False),
        ("k*(1 - x*2^(-m))^(k - 1)/2^m", {"x": P}, {"m": "real", "k": P}, "log(x) < m*log(2)", False),
    ],
)
def test_whether_a_maximum_can_lie_on_the_edge_does_not_depend_on_how_it_is_written(
    density, variables, parameters, support, hard
):
    assert bool(hard_boundaries(ig.Model(density, variables, parameters, support=support))) == hard


def test_the_sandwich_of_a_huber_density_is_the_m_estimators():
    mass = "(sqrt(2*pi)*erf(1/sqrt(2)) + 2*exp(-1/2))"
    pieces = "Piecewise((exp(-(x - m)^2/2), abs(x - m) < 1), (exp(1/2 - abs(x - m)), True))"
    x = np.random.default_rng(0).standard_t(3, 80)
    fit = ig.fit(ig.Model(f"{pieces}/{mass}", {"x": "real"}, {"m": "real"}), x)
    residuals = x - optimize.brentq(lambda m: np.clip(x - m, -1, 1).sum(), -3, 3)
    expected = np.sum(np.clip(residuals, -1, 1) ** 2) / np.sum(np.abs(residuals) < 1) ** 2
    assert fit.robust_covariance[0, 0] == pytest.approx(expected, rel=1e-5)


def test_the_sandwich_of_a_split_normal_comes_from_the_pieces_derivatives():
    pieces = "Piecewise((exp(-(x - m)^2/(2*s^2)), x < m), (exp(-(x - m)^2/(2*t^2)), True))"
    model = ig.Model(f"sqrt(2/pi)/(s + t)*{pieces}", {"x": "real"}, {"m": "real", "s": P, "t": P})
    x = np.random.default_rng(0).gumbel(size=200)
    fit = ig.fit(model, x)

    def scores(m, s, t):
        u, left = x - m, x < m
        spread = np.where(left, s, t)
        return np.array([u / spread**2, *[side * u**2 / spread**3 - 1 / (s + t) for side in (left, ~left)]])

    steps = 1e-7 * np.eye(3)
    hessian = np.array(
        [(scores(*fit.estimate + h) - scores(*fit.estimate - h)).sum(axis=1) / 2e-7 for h in steps]
    )
    influence = np.linalg.solve(hessian, scores(*fit.estimate))
    assert fit.robust_covariance == pytest.approx(influence @ influence.T, rel=1e-4)
    with pytest.raises(ig.IrregularModelError, match="kink"):
        _ = ig.fit(ig.load("laplace"), x).robust_covariance


def test_a_resample_whose_piece_vanishes_is_at_the_boundary():
    pieces = "Piecewise((exp((x - m)/s), x < m), (exp((m - x)/t), True))"
    model = ig.Model(f"{pieces}/(s + t)", {"x": "real"}, {"m": "real", "s": P, "t": P})
    found = nonparametric(ig.fit(model, np.random.default_rng(0).gumbel(size=40)), 100, rng=0)
    assert found.at_boundary > found.redrawn == 0
    assert found.boundary.tolist() == (found.estimates[:, 1:].min(axis=1) < 1e-2).tolist()


def test_a_wrong_mass_is_named_when_censored_rows_need_quadrature():
    model = ig.Model("x^(a - 1)*exp(-x/s)/(gamma(a)*s^a)", {"x": "(0, 1000)"}, {"a": P, "s": P})
    with pytest.raises(ig.ModelError, match="mass is"):
        ig.fit(model, [150, 420, 610, 800, 900, 900, 900], censored=[0, 0, 0, 0, 1, 1, 1])
