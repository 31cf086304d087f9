"""Every function of the grammar against mpmath, at seeded points over its domain."""

import mpmath
import numpy as np
import pytest
import sympy as sp

import infogeo as ig
from infogeo.compiler.checked import compile_expressions
from infogeo.compiler.log_space import stabilise
from infogeo.compiler.operations import extend
from infogeo.model.functions import FUNCTIONS
from infogeo.model.grammar import parse

M = mpmath.mp.clone()
M.dps = 40


def size(low, high):
    return lambda rng: 10 ** rng.uniform(low, high)


def signed(low, high):
    return lambda rng: rng.choice([-1, 1]) * 10 ** rng.uniform(low, high)


def either(*draws):
    return lambda rng: draws[rng.integers(len(draws))](rng)


def whole(low, high):
    return lambda rng: float(rng.integers(low, high + 1))


def unit(rng):
    return 1 / (1 + 10 ** signed(-1, 1)(rng))


def within_one(rng):
    return rng.choice([-1, 1]) * unit(rng)


def below_one(rng):
    return either(unit, lambda r: -size(-3, 3)(r))(rng)


ANY, POSITIVE = either(signed(-12, 6), signed(-1, 1)), either(size(-12, 6), size(-1, 2))
ORDER, SHAPE = either(signed(-3, 2.5), whole(-5, 5)), either(size(-3, 3), size(-1, 1))
SMALL = signed(-1.5, 1.5)
CASES = {
    **{n: (getattr(M, n), ANY) for n in ("exp", "expm1", "sign", "sin", "cos", "tan", "cot", "sinh", "cosh")},
    **{n: (getattr(M, n), ANY) for n in ("tanh", "coth", "sech", "atan", "asinh", "erf", "erfc", "erfi")},
    **{n: (getattr(M, n), POSITIVE) for n in ("log", "log1p", "sqrt", "loggamma")},
    **{n: (getattr(M, n), within_one) for n in ("asin", "acos", "atanh", "erfinv")},
    **{n: (getattr(M, n), either(POSITIVE, signed(-3, 2))) for n in ("gamma", "factorial")},
    "abs": (abs, ANY),
    "Min": (min, ANY, ANY),
    "Max": (max, ANY, ANY),
    "acosh": (M.acosh, lambda rng: 1 + POSITIVE(rng)),
    "Phi": (M.ncdf, signed(-3, 3)),
    "beta": (M.beta, SHAPE, SHAPE),
    "binomial": (M.binomial, SHAPE, either(whole(0, 30), size(-2, 2))),
    "polygamma": (M.psi, whole(0, 5), either(POSITIVE, SMALL)),
    "besseli": (M.besseli, either(ORDER, size(1, 3)), size(-8, 3)),
    "besselk": (M.extradps(60)(M.besselk), signed(-3, 2.5), size(-8, 3)),
    "zeta": (M.zeta, signed(-1, 1.3), size(-3, 1)),
    "lowergamma": (lambda a, z: M.gammainc(a, 0, z), SHAPE, size(-8, 4)),
    "uppergamma": (M.gammainc, ORDER, size(-8, 4)),
    "betainc": (lambda a, b, x: M.betainc(a, b, 0, x, regularized=True), size(-2, 2.3), size(-2, 2.3), unit),
    "lowerbeta": (lambda a, b, x: M.betainc(a, b, 0, x), size(-2, 2), size(-2, 2), unit),
    "Ei": (M.ei, signed(-10, 3.5)),
    "Si": (M.si, ANY),
    "Ci": (M.ci, POSITIVE),
    "E1": (M.e1, size(-10, 3.5)),
    "expint": (M.expint, either(SMALL, whole(-5, 5)), size(-8, 3)),
    "polylog": (lambda s, z: M.re(M.polylog(s, z)), either(signed(-1, 1), whole(-2, 4)), below_one),
    "lerchphi": (lambda *a: M.re(M.lerchphi(*a)), within_one, either(SMALL, whole(1, 3)), size(-2, 2)),
    "hyp0f1": (M.hyp0f1, SMALL, signed(-3, 5)),
    "hyp1f1": (M.hyp1f1, SMALL, either(SMALL, SHAPE), signed(-3, 3.2)),
    "hyp2f1": (M.hyp2f1, SMALL, SMALL, size(-1.5, 1.5), below_one),
    "hyperu": (M.hyperu, SMALL, SMALL, size(-4, 3)),
}  # fmt: skip
COSTLY = {"lerchphi": 3, "polylog": 5, "zeta": 5}  # mpmath takes tenths of a second for each


def test_the_cases_cover_the_grammar():
    assert set(CASES) == {function.names[0] for function in FUNCTIONS if function.names}


def drawn(name, count):
    reference, *draws = CASES[name]
    symbols = [sp.Symbol(f"z{place}", real=True) for place in range(len(draws))]
    formula = parse(f"{name}({', '.join(map(str, symbols))})", {symbol.name: symbol for symbol in symbols})
    rng = np.random.default_rng(list(name.encode()))
    return reference, symbols, formula, np.array([[draw(rng) for draw in draws] for _ in range(count)])


def check_values(name, count):
    reference, symbols, formula, points = drawn(name, count)
    exact = [reference(*map(M.mpf, point)) for point in points]
    compiled = compile_expressions(symbols, [formula])
    with np.errstate(all="ignore"):
        extended = compiled.program.run(map(extend, points[:4].T), extended=True)[0]
    np.testing.assert_allclose(extended.astype(float), list(map(float, exact[:4])), 1e-15, 1e-300)
    found = (compiled if name == "lowerbeta" else compiled.fast)(*points.T)[0]
    np.testing.assert_allclose(found, list(map(float, exact)), 1e-10, 1e-290)
    # A logarithm is taken of a factor that is known to be positive, and must not overflow with it.
    positive = np.array([value > 0 for value in exact])
    logarithm = stabilise(
        sp.log(formula, evaluate=False),
        lambda part: part in symbols[1:] and "bessel" in name,
    )
    if name != "erfi":
        (logs,) = compile_expressions(symbols, [logarithm])(*points[positive].T)
        np.testing.assert_allclose(logs, [float(M.log(value)) for value in exact if value > 0], 2e-8, 1e-10)


@pytest.mark.parametrize("name", CASES)
def test_a_function_has_mpmaths_values(name):
    check_values(name, COSTLY.get(name, 20))


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_function_has_mpmaths_values_at_many_points(name):
    check_values(name, 8 * COSTLY.get(name, 30))


POINTS = {
    "uppergamma": [(-0.6, 0.12), (-2.0, 1e-7), (0.0, 3.0), (210.0, 150.0), (2.5, 900.0)],
    "lowergamma": [(200.0, 180.0), (0.05, 2.0), (300.0, 1.0)],
    "expint": [(1.0, 0.3), (2.6, 40.0)],
    "betainc": [(2.5, 0.4, 0.3), (40.0, 60.0, 0.1)],
    "polylog": [(2.5, 0.6), (1.5, -0.4)],
    "lerchphi": [(0.9, 1.3, 0.7)],
    "Ei": [(2.0,)],
    "hyp0f1": [(1.5, 30.0)],
    "hyp1f1": [(1.2, 3.4, -20.0), (0.3, 0.8, 5.0)],
    "hyp2f1": [(1.2, 0.7, 3.1, 0.8), (2.0, 1.0, 4.0, -6.0)],
    "hyperu": [(1.3, 0.4, 2.0)],
}


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.slow] * (n in COSTLY)) for n in POINTS])
def test_a_special_functions_logarithm_has_mpmaths_slopes_in_every_argument(name):
    reference, symbols, formula, _ = drawn(name, 0)
    logarithm, count = stabilise(sp.log(formula)), len(symbols)
    orders = [
        *np.eye(count, dtype=int),
        *2 * np.eye(count, dtype=int),
        np.eye(count, dtype=int)[[0, -1]].sum(0),
    ]
    compiled = compile_expressions(
        symbols, [logarithm.diff(*zip(symbols, order, strict=True)) for order in orders]
    )
    for point in POINTS[name]:
        if reference(*point) > 0:
            with M.workdps(12):
                exact = [M.diff(lambda *z: M.log(reference(*z)), point, order.tolist()) for order in orders]
            rounding = 1e-10 + 1e-11 * abs(float(M.log(reference(*point))))  # that of a second difference
            np.testing.assert_allclose(compiled.fast(*point), list(map(float, exact)), 1e-6, rounding)


@pytest.mark.parametrize(("order", "z"), [(200.0, 5e-4), (120.0, 1e-4)])
def test_an_underflowing_bessel_function_keeps_its_scaling(order, z):
    symbols = sp.symbols("order z", positive=True)
    (value,) = compile_expressions(symbols, [sp.log(sp.besseli(*symbols))]).fast(order, z)
    assert value == pytest.approx(float(M.log(M.besseli(order, z))), abs=1e-10)


def test_sympys_own_hypergeometric_and_beta_functions_are_read():
    a, x = sp.symbols("a x")
    ours = ig.Model("hyp1f1(a, 2, -x)*betainc(a, 2, x)", {"x": "(0, 1)"}, {"a": "positive"})
    theirs = sp.hyper([a], [2], -x) * sp.betainc_regularized(a, 2, 0, x)
    assert ig.Model(theirs, {"x": "(0, 1)"}, {"a": "positive"}).density == ours.density


def power_law_with_cutoff():
    density = "b^(1 - a)*x^(-a)*exp(-b*x)/uppergamma(1 - a, b)"
    rng = np.random.default_rng(3)
    x = 1 + rng.pareto(0.6, 400)
    return ig.Model(density, {"x": "(1, oo)"}, {"a": "positive", "b": "positive"}), x[
        rng.random(400) < np.exp(-0.1 * x)
    ]


def test_a_power_law_with_a_cutoff_fits_and_bags():
    model, x = power_law_with_cutoff()
    a, b = ig.fit(model, x).parameters.values()
    assert a > 1
    # In an exponential family the fit matches the means of the statistics, here integrated by mpmath.
    moments = [
        M.quad(lambda t, f=f: f(t) * t**-a * M.exp(-b * t), [1, 10, 100, M.inf]) for f in (M.sign, M.log, abs)
    ]
    assert [float(m / moments[0]) for m in moments[1:]] == pytest.approx(
        [np.log(x).mean(), x.mean()], rel=1e-7
    )
    bagged, plugin = (ig.predictive(model, x, method=method, rng=0) for method in ("nonparametric", "plugin"))
    assert bagged.cdf([1.5, 5, 20]) == pytest.approx(plugin.cdf([1.5, 5, 20]), abs=0.01)


def test_a_truncated_gamma_with_a_large_shape_fits():
    density = "x^(a - 1)*exp(-x/s)/(s^a*lowergamma(a, 220/s))"
    x = np.random.default_rng(0).gamma(200, 1, 400)
    model, x = ig.Model(density, {"x": "(0, 220)"}, {"a": "positive", "s": "positive"}), x[x < 220]
    expected = ig.fit(ig.load("gamma"), x, truncated=(None, 220)).log_likelihood
    assert ig.fit(model, x).log_likelihood == pytest.approx(expected, abs=1e-6)
