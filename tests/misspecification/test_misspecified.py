"""A model under a truth outside it."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, special

import infogeo as ig

NORMAL, EXPONENTIAL, GAMMA = map(ig.load, ("normal", "exponential", "gamma"))
WIDER = ig.Model("exp(-x**2/(2*v))/sqrt(2*pi*v)", variables={"x": "real"}, parameters={"v": "positive"})
HALF = sp.Rational(1, 2)


def test_a_normal_fitted_to_exponential_data():
    found = ig.derive_misspecified(NORMAL, EXPONENTIAL.fix({"rate": 1}))
    assert found.closest == {"mu": 1, "sigma": 1}
    assert found.score_covariance == sp.Matrix([[1, 2], [2, 8]])
    assert found.sensitivity == sp.diag(1, 2)
    assert found.third_derivatives[1, 1, 1] == 10
    assert (found.connection[0, 1, 0], found.connection[0, 0, 1]) == (-2, 0)
    assert found.covariance == sp.Matrix([[1, 1], [1, 2]])
    assert list(found.bias) == [0, -3 * HALF]
    assert found.closed_form


def test_an_exponential_fitted_to_gamma_data():
    found = ig.derive_misspecified(EXPONENTIAL, GAMMA.fix({"a": 2, "s": 1}))
    assert (found.closest["rate"], found.covariance[0, 0], found.bias[0]) == (HALF, HALF**3, HALF**2)


def test_each_bootstrap_gains_or_loses_by_the_excess_variance():
    found, v = ig.derive_misspecified(NORMAL.fix({"sigma": 1}), WIDER), WIDER.symbols["v"]
    assert sp.expand(found.risk_improvement - v * (v - 1) / 2) == 0
    assert sp.expand(found.parametric_risk_improvement - (v - 1) / 2) == 0
    assert found.resampling_cost == {"nonparametric": v**2 / 2, "parametric": v / 2}
    assert found.at({"v": 3}).risk_improvement == pytest.approx(3)


@pytest.mark.parametrize("model", [NORMAL, GAMMA, ig.load("poisson")], ids=lambda model: model.name)
def test_a_right_model_has_its_own_geometry_although_the_names_are_shared(model):
    found, geometry = ig.derive_misspecified(model, model), ig.derive(model)
    assert tuple(found.closest.values()) == model.parameter_symbols
    assert (found.covariance - geometry.inverse_metric).applyfunc(sp.cancel).is_zero_matrix
    assert (found.bias - geometry.bias).applyfunc(sp.cancel).is_zero_matrix
    assert found.risk_improvement == 0


def test_without_a_closed_form_the_answer_is_numeric():
    found = ig.derive_misspecified(GAMMA, ig.load("lognormal").fix({"mu": 0, "sigma": 1}))
    shape = optimize.brentq(lambda a: np.log(a) - special.digamma(a) - 0.5, 0.5, 5, xtol=1e-14)
    assert [float(value) for value in found.closest.values()] == pytest.approx(
        [shape, np.exp(0.5) / shape], rel=1e-10
    )
    assert float(found.sensitivity[0, 0]) == pytest.approx(special.polygamma(1, shape), rel=1e-10)
    assert not found.closed_form


def test_with_symbols_and_no_closed_form_the_closest_member_is_implicit():
    truth = ig.load("lognormal")
    found, values = ig.derive_misspecified(GAMMA, truth), {"mu": 0.5, "sigma": 0.75}
    numbers, (equation,) = found.at(values), found.equations
    point = {truth.symbols[name]: value for name, value in values.items()} | {
        found.closest["a"]: numbers.closest["a"]
    }
    assert float(equation.subs(point)) == pytest.approx(0, abs=1e-11)
    np.testing.assert_allclose(np.array(found.bias.subs(point), dtype=float).ravel(), numbers.bias, rtol=1e-8)


def test_a_formula_holds_for_either_sign_of_the_truths_parameter():
    truth = NORMAL.fix({"sigma": 1})
    found = ig.derive_misspecified(ig.load("curved_normal"), truth)
    for mean in (-2, 2):
        assert found.closest["w"].subs(truth.symbols["mu"], mean) == sp.sqrt(6) - mean * HALF


def test_the_higher_of_two_summits_is_the_closest():
    truth = ig.Model("(3*exp(-x**2/2) + 7*exp(-(x - 30)**2/2))/(10*sqrt(2*pi))", variables={"x": "real"})
    assert 29 < ig.derive_misspecified(ig.load("cauchy_location"), truth).closest["mu"] < 30


def test_a_straight_line_fitted_to_a_parabola():
    truth = ig.Model("exp(-(y - z**2)**2/2)/sqrt(2*pi)", variables={"y": "real"}, covariates={"z": "real"})
    design = ig.Model("exp(-z**2/2)/sqrt(2*pi)", variables={"z": "real"})
    found = ig.derive_misspecified(ig.load("linear_regression"), truth, design)
    assert found.closest == {"b0": 1, "b1": 0, "sigma": sp.sqrt(3)}
    assert found.covariance[1, 1] == 11  # E[z²(z² - 1)²] + 1


@pytest.mark.parametrize(
    ("model", "truth", "error", "words"),
    [
        (NORMAL, ig.load("cauchy").fix({"mu": 0, "s": 1}), ig.IrregularModelError, "tails are too heavy"),
        (EXPONENTIAL, NORMAL, ig.IrregularModelError, "wider support"),
        (GAMMA, ig.load("poisson"), ig.IrregularModelError, "wider support"),
        (ig.load("poisson"), EXPONENTIAL, ig.IrregularModelError, "wider support"),
        (ig.load("laplace"), NORMAL, ig.IrregularModelError, "kink"),
        (NORMAL, ig.load("correlation"), ig.ArgumentError, "model's variables"),
        (NORMAL, "normal", ig.ArgumentError, "expected a Model"),
        (ig.load("student_t"), NORMAL.fix({"mu": 0, "sigma": 1}), ig.FitError, "closest to the truth"),
    ],
)
def test_a_pair_with_no_closest_member_is_refused(model, truth, error, words):
    with pytest.raises(error, match=words):
        ig.derive_misspecified(model, truth).closest  # noqa: B018


def test_the_result_prints_pickles_and_sets_as_latex():
    found = ig.derive_misspecified(EXPONENTIAL, GAMMA.fix({"a": 2, "s": 1}))
    assert pickle.loads(pickle.dumps(found)).bias == found.bias
    assert not pickle.loads(pickle.dumps(found.at())).bias.flags.writeable
    assert "-1/8" in repr(found)
    assert r"A^{\mathrm{nonparametric}} &= - \frac{1}{8}" in found.latex(standalone=True)


def test_the_condition_has_the_radius_of_a_sum_over_the_truth():
    gumbel = ig.Model("exp(x/10 - m - exp(x/10 - m))/10", {"x": "real"}, {"m": "real"})
    truth = ig.load("geometric")
    holds = ig.derive_misspecified(gumbel, truth).condition
    # The score's variance needs (1 - p)·exp(1/5) < 1, or p > 0.1813.
    assert [bool(holds.subs(truth.symbols["p"], p)) for p in (0.18, 0.19)] == [False, True]


def shifted(end, domain="real", **more):
    return ig.Model(f"r*exp(-r*(x - {end}))", {"x": domain}, {"r": "positive"}, **more)


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        (shifted(1, support="x > 1"), EXPONENTIAL),
        (shifted(1, support="x > 1"), EXPONENTIAL.fix({"rate": 1})),
        (shifted(0, support="x > 0"), NORMAL.fix({"mu": 100, "sigma": 1})),
        (ig.Model("Piecewise((r*exp(r - r*x), x > 1))", {"x": "real"}, {"r": "positive"}), EXPONENTIAL),
        (ig.Model("p*(1 - p)^(x - 1)", {"x": "0..oo"}, {"p": "(0, 1)"}, support="x > 0"), ig.load("poisson")),
    ],
)
def test_a_truth_with_mass_outside_the_support_is_refused(model, truth):
    with pytest.raises(ig.IrregularModelError, match="wider support"):
        ig.derive_misspecified(model, truth).closest  # noqa: B018


def test_symbolic_ends_are_compared_in_the_condition_and_at_a_point():
    model = shifted("k", "(k, oo)", constants={"k": "positive"})
    truth = ig.Model("exp(u - x)", {"x": "(u, oo)"}, {"u": "positive"})
    found, k, u = ig.derive_misspecified(model, truth), model.symbols["k"], truth.symbols["u"]
    assert [bool(found.condition.subs({k: 1, u: end})) for end in (HALF, 1, 2)] == [False, True, True]
    assert [found.at({"k": 1, "u": end}).closest["r"] for end in (1, 2)] == pytest.approx([1, 0.5])
    with pytest.raises(ig.IrregularModelError, match="wider support"):
        found.at({"k": 1, "u": 0.5})


def test_the_truth_must_be_within_the_support_of_every_row():
    model = shifted("t", "(t, oo)", covariates={"t": "positive"})
    truth = ig.Model("exp(2 - x)", {"x": "(2, oo)"})
    assert ig.derive_misspecified(model, truth, {"t": [1, 2]}).at().closest["r"] == pytest.approx(2 / 3)
    with pytest.raises(ig.IrregularModelError, match="wider support"):
        ig.derive_misspecified(model, truth, {"t": [1, 2.001]}).at()


def test_the_condition_keeps_the_closest_member_in_its_domain():
    model = ig.Model("exp(-(x - t)^2/2)/sqrt(2*pi)", {"x": "real"}, {"t": "positive"})
    assert ig.derive_misspecified(model, NORMAL).condition == (NORMAL.symbols["mu"] > 0)
