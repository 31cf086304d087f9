"""The N⁻³ terms, against independent values, invariances and exact finite-sample risks."""

import numpy as np
import pytest
import sympy as sp

import infogeo as ig

STANDARD_NORMAL = ig.Model("exp(-z**2/2)/sqrt(2*pi)", variables={"z": "real"})
SLOPE = ig.Model(
    "exp(-(y - b*z)**2/2)/sqrt(2*pi)",
    variables={"y": "real"},
    parameters={"b": "real"},
    covariates={"z": "real"},
)


def terms(model, at=None, design=None):
    found = ig.derive(model, design).third_order
    values = {model.symbols[name]: value for name, value in (at or {}).items()}
    return tuple(found[method].subs(values) for method in ("parametric", "nonparametric"))


@pytest.mark.parametrize(
    ("name", "at", "c", "parametric", "nonparametric"),
    [
        ("normal", {}, "3/4", "15", "6"),
        ("curved_normal", {}, "19/27", "8441/2187", "-499/2187"),
        ("poisson", {"lam": 1}, "1/4", "1/4", "-1/4"),
        ("poisson", {"lam": 2}, "1/4", "1/24", "-11/24"),
        ("exponential", {}, "1/2", "4/3", "-2/3"),
    ],
)
def test_the_reference_series_are_derived_exactly(name, at, c, parametric, nonparametric):
    model = ig.load(name)
    assert ig.derive(model).risk_improvement == sp.Rational(c)
    assert terms(model, at) == (sp.Rational(parametric), sp.Rational(nonparametric))


@pytest.mark.parametrize(
    ("name", "twin"), [("lognormal", "normal"), ("rayleigh", "exponential"), ("pareto", "exponential")]
)
def test_a_change_of_variable_or_parameter_leaves_the_terms_alone(name, twin):
    assert terms(ig.load(name)) == terms(ig.load(twin))


def test_a_curved_family_keeps_its_terms_in_other_coordinates():
    model = ig.Model(
        "exp(-(log(x) - exp(t))**2/(2*exp(2*t)) - t)/(sqrt(2*pi)*x)",
        variables={"x": "positive"},
        parameters={"t": "real"},
    )
    assert terms(model) == terms(ig.load("curved_normal"))


def test_the_parametric_term_adds_over_independent_parts():
    model = ig.Model(
        "r*exp(-r*y - (x - w)**2/(2*w**2))/(sqrt(2*pi)*w)",
        variables={"x": "real", "y": "positive"},
        parameters={"w": "positive", "r": "positive"},
    )
    assert terms(model)[0] == sp.Rational(8441, 2187) + sp.Rational(4, 3)


def test_a_model_with_few_outcomes_is_linear_in_their_indicators():
    declared = {"variables": {"x": "0..2"}, "parameters": {"p": "(0, 1/2)"}}
    hidden = ig.Model("(1 + p*(x - 1) + p**2*(3*(x - 1)**2 - 2))/3", **declared)
    pieces = "Piecewise(((1 - p + p**2)/3, Eq(x, 0)), ((1 - 2*p**2)/3, Eq(x, 1)), ((1 + p + p**2)/3, True))"
    at = {"p": sp.Rational(1, 5)}
    assert terms(hidden, at) == terms(ig.Model(pieces, **declared), at)


def test_the_parametric_bootstrap_of_a_regression_keeps_the_observed_covariates():
    # The gain is exactly E[h - log(1 + h)]/2, with h = z²/χ²_N: 3/(4(N - 2)(N - 4)) - 5/(2N³) + O(N⁻⁴).
    assert terms(SLOPE, design=STANDARD_NORMAL)[0] == 2


def test_the_nonparametric_bootstrap_of_a_regression_is_that_of_the_joint_law():
    joint = ig.Model("exp(-(y - b*z)**2/2 - z**2/2)/(2*pi)", {"z": "real", "y": "real"}, {"b": "real"})
    assert terms(SLOPE, design=STANDARD_NORMAL)[1] == terms(joint)[1]


def test_a_table_is_the_design_that_draws_its_rows():
    # As above, with h = z²/Σz², whose moments follow from those of z.
    m2, m4, m6 = (sp.Rational(1 + 2**n + 3**n, 3) for n in (2, 4, 6))
    exact = 3 * (m4 / m2**2) * (m4 / m2**2 - 1) / 4 - m6 / m2**3 / 6
    assert terms(SLOPE, design={"z": [1, 2, 3]})[0] == exact
    assert terms(SLOPE, design={"z": [-1, 1]}) == terms(ig.load("normal").fix({"sigma": 1}))


@pytest.mark.parametrize(
    ("name", "at"),
    [("gamma", {"a": 0.7, "s": 2}), ("von_mises", {"mu": 1, "kappa": 2}), ("beta", {"a": 2, "b": 3})],
)
def test_in_a_full_family_the_parametric_bootstrap_is_ahead(name, at):
    found = ig.derive(ig.load(name)).at(at).third_order
    assert found["parametric"] > found["nonparametric"]


@pytest.mark.slow
def test_a_dirichlet_with_large_parameters_has_the_terms_of_its_limit():
    # Scaling all three parameters up leaves a normal pair with unknown means and one unknown variance.
    limit = ig.Model(
        "exp(-((x - a)**2 + (y - b)**2)/(2*v))/(2*pi*v)",
        {"x": "real", "y": "real"},
        {"a": "real", "b": "real", "v": "positive"},
    )
    found = ig.derive(ig.load("dirichlet")).at({"a": 1e7, "b": 2e7, "c": 3e7}).third_order
    np.testing.assert_allclose(list(found.values()), [float(term) for term in terms(limit)], rtol=1e-5)


@pytest.mark.parametrize("name", ["weibull", "cauchy_location"])
def test_a_model_without_sufficient_statistics_is_refused(name):
    with pytest.raises(ig.UnsupportedError, match="linear in finitely many statistics"):
        terms(ig.load(name))


def test_a_kink_is_refused():
    with pytest.raises(ig.IrregularModelError, match="kink"):
        terms(ig.load("laplace"))
