"""lambdify, and the exported R and Python, against .at()."""

import os
import shutil
import subprocess
from itertools import islice

import numpy as np
import pytest
import sympy as sp

import infogeo as ig
from infogeo.derivation.export.languages import LANGUAGES
from infogeo.derivation.export.statements import indented, top_level
from infogeo.derivation.quantities import NUMERICAL, numerical
from infogeo.derivation.report import gather
from infogeo.model.probes import probes
from tests.derivation.recent import RECENT, recent

POLES = {
    "generalized_extreme_value": [{"xi": xi} for xi in (0, 1e-6, 0.01, -0.01, 0.12, -0.2)],
    "generalized_pareto": [{"xi": 0}],
    "kumaraswamy": [{"b": b} for b in (1, 2, 2.03, 3.0001)],
    "exponentiated_weibull": [{"a": 2}],
    "marshall_olkin": [{"a": 1}, {"a": 1.01}],
}
QUICK = ["weibull", "generalized_extreme_value", "negative_binomial"]


def in_python(source, name, points):
    namespace = {}
    exec(source, namespace)
    return [np.ravel(namespace[name](*point)) for point in points]


def in_r(source, name, points):
    if shutil.which("Rscript") is None and not os.environ.get("CI"):
        pytest.skip("R is not installed, so the exported code was not run")
    calls = (
        f"cat(format(aperm(as.array({name}({', '.join(map(repr, p))}))), digits = 17), '\\n')" for p in points
    )
    script = "\n".join(["options(warn = 2)", source, *calls, ""])
    done = subprocess.run(
        ["Rscript", "--vanilla", "-"], input=script, capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    return [np.array(line.split(), dtype=float) for line in done.stdout.splitlines()]


def check(derivation, name, points):
    expected = [np.ravel(gather(derivation.at(point), [name])[0][name]) for point in points]
    rows = [list(point.values()) for point in points]
    by_lambdify = derivation.lambdify(name)(*np.transpose(rows)).reshape(len(rows), -1)
    for found in (
        by_lambdify,
        *(run(derivation.code(name, key), name, rows) for key, run in (("python", in_python), ("r", in_r))),
    ):
        for point, value, truth in zip(points, found, expected, strict=True):
            # An entry that passes through 0 has no digits of its own there.
            size = numerical(name).natural_size(derivation.at(point).metric).ravel()
            assert np.all(np.abs(value - truth) <= 1e-6 * np.abs(truth) + 1e-8 * size), (
                name,
                point,
                value,
                truth,
            )


@pytest.mark.parametrize(
    "key",
    [
        pytest.param(key, marks=[pytest.mark.slow] * (key not in QUICK))
        for key in (*ig.catalogue_names(), *RECENT)
    ],
)
def test_the_bias_agrees_to_six_digits(key):
    model = recent(key) if key in RECENT else ig.load(key)
    derivation = ig.derive(model, dict.fromkeys(model.covariates, (0, 1)) or None)
    name, symbols = (
        "bias" if derivation.has("bias") else "metric",
        (*model.parameter_symbols, *model.constant_symbols),
    )
    points = (point for spread in (0.3, 1) for point in islice(probes(model, spread), 40))
    inside = next(point for point in points if derivation.conditions[name].xreplace(point) is sp.true)
    first = {symbol.name: float(inside[symbol]) for symbol in symbols}
    check(derivation, name, [first, *(first | change for change in POLES.get(key, []))])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["inverse_metric", "e_connection", "jeffreys_prior", "risk_improvement"])
def test_other_quantities_agree_at_a_removable_pole(name):
    points = [{"mu": 1, "sigma": 2} | change for change in POLES["generalized_extreme_value"]]
    check(ig.derive(ig.load("gev")), name, points)


@pytest.mark.slow
def test_a_pole_that_moves_with_another_parameter_is_bridged():
    model = ig.Model(
        "(b - a)*exp(-(a + x*(b - a)))/(exp(-a) - exp(-b))",
        {"x": "(0, 1)"},
        {"a": "positive"},
        constants={"b": "positive"},
    )
    check(ig.derive(model), "bias", [{"a": 2, "b": 2.0001}, {"a": 2, "b": 2.3}])


@pytest.mark.slow
def test_an_integral_is_found_at_any_location_and_scale():
    check(
        ig.derive(ig.load("skew_normal")),
        "metric",
        [{"mu": 5000, "s": 1e-3, "a": 2}, {"mu": 0, "s": 1e6, "a": -1}],
    )


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_point_outside_the_condition_is_refused(language):
    run, error = {"r": (in_r, AssertionError), "python": (in_python, ValueError)}[language]
    with pytest.raises(error, match=r"outside the range|xi"):
        run(ig.derive(ig.load("generalized_pareto")).code("bias", language), "bias", [[-0.4, 1]])


@pytest.mark.parametrize(
    ("shape", "scale"),
    [
        ("lambda", "lambda_"),
        ("gamma", "c"),
        ("np", "special"),
        ("pi", "bias"),
        ("e1", "function"),
        ("α", "T"),
    ],
)
def test_a_users_names_stay_names(shape, scale):
    a, s, x = (sp.Symbol(name, positive=True) for name in (shape, scale, "x"))
    model = ig.Model(
        a / s * (x / s) ** (a - 1) * sp.exp(-((x / s) ** a)),
        {"x": "positive"},
        {shape: "positive", scale: "positive"},
        name='coding: rot13 @np """\nraise SystemExit; quit(status = 1)',
    )
    check(ig.derive(model), "bias", [{shape: 2, scale: 3}])


def test_lambdify_broadcasts_with_the_quantitys_axes_last():
    derivation = ig.derive(ig.load("gev"))
    found = derivation.lambdify("bias")(mu=0, sigma=[[1], [2]], xi=np.array([0.01, 0.2, -0.4]))
    assert found.shape == (2, 3, 3)
    assert found[0, 0, :2] == pytest.approx([0.647, -1.048], abs=5e-4)
    assert np.isnan(found[:, 2]).all()
    with pytest.raises(ig.ArgumentError, match="Did you mean 'bias'"):
        derivation.lambdify("bais")


def test_at_takes_arrays_and_refuses_what_one_point_would():
    derivation = ig.derive(ig.load("generalized_pareto"))
    many = derivation.at({"xi": [0.1, 0.3], "s": 2})
    assert many.metric[1] == pytest.approx(derivation.at({"xi": 0.3, "s": 2}).metric)
    assert many.quantity("xi").bias == pytest.approx(many.bias[:, 0])
    with pytest.raises(ig.IrregularModelError, match="diverges"):
        _ = derivation.at({"xi": [0.1, -0.4], "s": 2}).bias
    with pytest.raises(ig.ArgumentError, match="outside its domain"):
        derivation.at({"xi": 0.1, "s": [2, -1]})


def test_lambdify_averages_over_a_table():
    derivation = ig.derive(ig.load("logistic_regression"), {"z": np.linspace(-1, 2, 30)})
    assert derivation.lambdify("bias")([0.2, 1], 0.5)[1] == pytest.approx(
        derivation.at({"b0": 1, "b1": 0.5}).bias
    )


def in_python_or_refused(source, name, points):
    namespace, found = {}, []
    exec(source, namespace)
    for point in points:
        try:
            found.append(np.ravel(namespace[name](*point)))
        except ArithmeticError:
            found.append(np.array([np.nan]))
    return found


def in_r_or_refused(source, name, points):
    guarded = f"guarded <- function(...) tryCatch({name}(...), error = function(e) NaN)"
    return in_r(f"{source}\n{guarded}", "guarded", points)


def answered(derivation, name, points):
    """Check each value that either language gives, and tell at which points both gave one."""
    rows, given = [list(point.values()) for point in points], np.ones(len(points), dtype=bool)
    for language, run in (("python", in_python_or_refused), ("r", in_r_or_refused)):
        for place, value in enumerate(run(derivation.code(name, language), name, rows)):
            if np.isnan(value).all():
                given[place] = False
                continue
            at = derivation.at(points[place])
            truth = np.ravel(gather(at, [name])[0][name])
            size = numerical(name).natural_size(at.metric).ravel() * (name != "jeffreys_prior")
            assert np.all(np.abs(value - truth) <= 1e-6 * np.abs(truth) + 1e-9 * size), (language, place)
    return given


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name != "risk_improvement")) for name in NUMERICAL],
)
def test_a_formula_that_cancels_gives_its_digits_or_an_error(name):
    points = [{"a": 10.0**power, "s": 3} for power in (0, 1, 2, 3, 4, 6, 8, 10, 13, 17, -8)]
    assert answered(ig.derive(ig.load("gamma")), name, points)[:2].all()


def test_a_formula_that_overflows_gives_no_number():
    points = [{"k": 2, "s": s} for s in (1, 1e-160, 1e160, 1e200)]
    assert answered(ig.derive(ig.load("weibull")), "metric", points).tolist() == [True, False, False, False]


@pytest.mark.slow
@pytest.mark.parametrize("name", NUMERICAL)
def test_no_digits_are_lost_round_a_removable_pole(name):
    shapes = (0, 1e-9, -1e-3, 0.021, -0.051, 0.051, 0.11, -0.16, -0.205, 0.21, 0.26, 0.31)
    points = [{"mu": 1, "sigma": 2, "xi": xi} for xi in shapes]
    derivation = ig.derive(ig.load("gev"))
    assert answered(derivation, name, points).all()


@pytest.mark.slow
def test_an_integrand_too_narrow_to_find_is_not_taken_for_0():
    points = [{"a": a, "b": a, "p": 1.5} for a in (2, 50, 1e4)]
    assert answered(ig.derive(recent("gig")), "metric", points)[:2].all()


@pytest.mark.parametrize(("language", "run"), [("python", in_python), ("r", in_r)])
def test_constants_that_cancel_keep_their_digits(language, run):
    small = sp.polygamma(1, sp.Rational(1, 3)) - sp.Rational(100955971254, 10**10)
    x = sp.Symbol("x")
    scope = top_level(LANGUAGES[language], {x: "x"}, lambda _: [])
    (text,) = scope.write([small + x])
    syntax = LANGUAGES[language].syntax
    lines = indented(
        LANGUAGES[language], syntax["define"].format("f", "x"), [*scope.lines, syntax["return"].format(text)]
    )
    assert run("\n".join(lines), "f", [[0]])[0] == pytest.approx(float(small.evalf(30)), rel=1e-14, abs=0)


HYPERGEOMETRIC = {
    "hyp1f1": ("exp(z*x)*x*(1 - x)^(b - 1)*gamma(b + 2)/(gamma(b)*hyp1f1(2, b + 2, z))", "real", (-3, 2, 40)),
    "hyp2f1": ("(1 + z*x)^(-b)*x^(1/2)*3/(2*hyp2f1(b, 3/2, 5/2, -z))", "positive", (0.4, 3, 50)),
}


@pytest.mark.slow
@pytest.mark.parametrize("function", HYPERGEOMETRIC)
def test_a_hypergeometric_function_is_exported(function):
    density, domain, values = HYPERGEOMETRIC[function]
    derivation = ig.derive(ig.Model(density, {"x": "(0, 1)"}, {"z": domain, "b": "positive"}))
    for name in ("metric", "bias"):
        assert answered(derivation, name, [{"z": z, "b": 1.7} for z in values]).all()


def test_a_function_keeps_its_arguments_names():
    derivation, namespace = ig.derive(ig.load("gamma")), {}
    exec(derivation.code("bias", "python"), namespace)
    expected = derivation.at({"a": 2, "s": 3}).bias
    assert namespace["bias"](s=3, a=2) == pytest.approx(expected)
    source = (
        derivation.code("bias", "r") + "\nnamed <- function(x) Vectorize(bias)(s = c(3L, 4L), a = x)[, 1]"
    )
    assert in_r(source, "named", [[2]])[0] == pytest.approx(expected)
