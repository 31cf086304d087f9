import pickle

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp

import infogeo as ig
from infogeo.compiler.checked import compile_expressions
from infogeo.expectation import check_density
from infogeo.model.balls import balls, evaluate
from infogeo.model.named_integrals import definitions

M = mpmath.mp.clone()
M.dps = 20
TWO = {"a": "positive", "b": "positive"}

# A kernel with no closed constant, its domain, and points with the places at which mpmath is to split.
KERNELS = {
    "counts": ("a^x/(x!)^b", "0..oo", [(2.5, 1.5, 60), (30, 0.5, 1600), (1e6, 3, 300)]),
    "zero_to_the_zero": ("a^x*x^(x/2)/(x!)^(b + 1)", "0..oo", [(2, 0.5, 80)]),
    "removable_point": ("(x/sinh(x))^a*exp(-b*x^2)", "real", [(1.5, 0.2, [-30, -3, 0, 3, 30])]),
    "few_counts": ("binomial(90, x)^a*b^x", "0..90", [(0.4, 2, 91)]),
    "two_wells": (
        "exp(a*x^2 - b*x^4 + x/9)",
        "real",
        [(1, 1, [-4, 0, 4]), (200, 1, [-11, -10, -9, 9, 10, 11])],
    ),
    "far_and_heavy": ("exp(atan(x - a))/(1 + (x - a)^2)^(b + 1/2)", "real", [(1e4, 0.8, None)]),
    "singular_ends": ("x^(a - 1)*(1 - x)^(b - 1)*exp(sin(x))", "(0, 1)", [(0.7, 0.6, [0, 0.5, 1])]),
    "moving_kink": ("exp(-abs(x - a) - b*x^4)", "real", [(0.8, 0.3, [-6, 0, 0.8, 6])]),
}
QUICK = {"counts", "zero_to_the_zero", "singular_ends"}


def normaliser(kernel, domain):
    model = ig.Model(kernel=kernel, variables={"x": domain}, parameters=TWO)
    (call,) = definitions(model.density)
    return model, call


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n not in QUICK)) for n in KERNELS]
)
def test_a_named_constant_has_mpmaths_value_and_its_own_slopes(name):
    kernel, domain, points = KERNELS[name]
    model, call = normaliser(kernel, domain)
    a, b = model.parameter_symbols
    integrand = sp.lambdify([*model.variable_symbols, a, b], model.formula, "mpmath")
    logarithm = call.logarithm()
    wanted = [logarithm, logarithm.diff(a), logarithm.diff(a, b), logarithm.diff(a, b, b)]
    compiled = compile_expressions([a, b], wanted)
    for first, second, places in points:
        with mpmath.workdps(30):
            at = lambda x: integrand(mpmath.mpf(x), mpmath.mpf(first), mpmath.mpf(second))  # noqa: B023, E731
            if model.discrete:
                exact = mpmath.log(mpmath.fsum(map(at, range(places))))
            else:
                exact = mpmath.log(mpmath.quad(at, places or [first + t for t in (-M.inf, -9, 0, 9, M.inf)]))
        found = compiled.fast(first, second)
        assert found[0] == pytest.approx(float(exact), rel=1e-11, abs=1e-11)
        for order, step in ((1, [1e-5 * first, 0]), (2, [0, 1e-5 * second]), (3, [0, 1e-5 * second])):
            low, high = (
                compiled.fast(*np.add([first, second], side * np.array(step)))[order - 1] for side in (-1, 1)
            )
            assert found[order] == pytest.approx((high - low) / (2 * sum(step)), rel=1e-5, abs=1e-7)
    with flint.ctx.workprec(160):
        precise = evaluate(wanted[:3], balls({a: sp.Rational(first), b: sp.Rational(second)}))
    np.testing.assert_allclose(np.array(precise, dtype=float), found[:3], 1e-9, 1e-11)


def test_a_sum_with_a_heavy_tail_is_zeta():
    model, call = normaliser("(x + b)^(-1 - a)*(1 + 1/(x + 2)^40)", "0..oo")
    a, b = np.array([0.2, 1.0, 3.0]), np.array([1.0, 50.0, 0.3])
    (found,) = compile_expressions(model.parameter_symbols, [call]).fast(a, b)
    assert found == pytest.approx([float(M.zeta(1 + s, q)) for s, q in zip(a, b, strict=True)], rel=1e-11)


def test_a_kernel_of_two_counts_keeps_its_first_term():
    model = ig.Model(
        kernel="a^x*b^y*exp(-x*y/5)/(x!*y!)", variables={"x": "0..oo", "y": "0..oo"}, parameters=TWO
    )
    at_zero = model.density.subs(model.point({"a": 2, "b": 3}) | dict.fromkeys(model.variable_symbols, 0))
    total = M.fsum(2**x * M.exp(3 * M.exp(-x / 5)) / M.factorial(x) for x in range(40))
    assert float(at_zero) == pytest.approx(float(1 / total))


def test_a_row_that_diverges_has_no_value_and_spoils_no_other():
    model, call = normaliser("exp(sin(1/(1 + x)))*(b + x)^-a", "positive")
    (found,) = compile_expressions(model.parameter_symbols, [call]).fast([0.5, 1.0, 2.0], 1.0)
    assert np.isnan(found[:2]).all()
    assert found[2] == pytest.approx(float(M.quad(lambda u: M.exp(M.sin(u)), [0, 1])))


def test_a_named_constant_pickles_prints_and_evaluates_in_sympy():
    model, call = normaliser("a^x/(x!)^b", "0..oo")
    a, b = model.parameter_symbols
    assert pickle.loads(pickle.dumps(call.diff(a))) == call.diff(a)
    assert float(call.subs({a: 2, b: 1})) == pytest.approx(np.exp(2))
    assert sp.latex(call.logarithm().diff(b)) == r"\partial_{b} \log Z\left(a, b\right)"
    assert "Z(a, b) = Sum(" in repr(model)
    assert not ig.derive(model).closed_form


def test_a_fit_with_a_named_constant_matches_the_means_of_the_statistics():
    model, _ = normaliser("a^x/(x!)^b", "0..oo")
    x = np.random.default_rng(0).binomial(12, 0.4, 200)
    predictive, counts = ig.predictive(model, x, method="plugin"), np.arange(40)
    log_factorial = np.cumsum(np.log(np.maximum(counts, 1)))
    masses = predictive.pdf(counts)
    assert [masses.sum(), masses @ counts, masses @ log_factorial] == pytest.approx(
        [1, x.mean(), log_factorial[x].mean()]
    )
    assert ig.predictive(model, x, method="parametric", rng=0).pdf(counts) == pytest.approx(masses, abs=0.003)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("domain", "hazard"), [("positive", "a*sqrt(1 + b*x^3)"), ("0..oo", "1 - exp(-a*(x + 1)^b)")]
)
def test_a_hazard_with_no_closed_integral_is_recovered_from_its_own_draws(domain, hazard):
    model = ig.Model(hazard=hazard, variables={"x": domain}, parameters=TWO)
    assert definitions(model.survival)
    check_density(model)
    grid = np.arange(200.0) if model.discrete else np.linspace(0, 12, 12_001)
    rate = sp.lambdify(model.variable_symbols, model.formula.xreplace(model.point({"a": 0.2, "b": 0.7})))(
        grid
    )
    total = np.cumsum(-np.log1p(-rate) if model.discrete else rate / 1000)
    x = grid[np.searchsorted(total, np.random.default_rng(0).exponential(size=300))] + 1e-4 * (
        not model.discrete
    )
    fit = ig.fit(model, x)
    for name, truth in {"a": 0.2, "b": 0.7}.items():
        assert abs(fit.parameters[name] - truth) < 4 * fit.standard_errors[name]
