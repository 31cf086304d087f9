import pickle
from itertools import islice

import flint
import numpy as np
import pytest
import sympy as sp
from click.testing import CliRunner

import infogeo as ig
from infogeo.cli import main
from infogeo.compiler.distribution_function import components, log_probability
from infogeo.compiler.log_density import compile_for, derivatives, log_density
from infogeo.expectation import check_density
from infogeo.model.balls import balls, evaluate
from infogeo.model.forms.survival import survival_function
from infogeo.model.named_integrals import definitions
from infogeo.model.probes import probes

POSITIVE, UNIT, REAL, COUNT = "positive", "(0, 1)", "real", "0..oo"


def law(domain, names, *, extra=None, **forms):
    """The variable is x. A parameter named p or q lies in (0, 1), m is real, and the others are positive."""
    parameters = {name: UNIT if name in "pq" else REAL if name == "m" else POSITIVE for name in names}
    return {"variables": {"x": domain}, "parameters": parameters, **(extra or {})}, forms


LAWS = {
    "weibull": law(
        POSITIVE, "ks", density="k/s*(x/s)^(k - 1)*exp(-(x/s)^k)", cdf="1 - exp(-(x/s)^k)",
        survival="exp(-(x/s)^k)", hazard="k/s*(x/s)^(k - 1)", kernel="x^(k - 1)*exp(-(x/s)^k)",
    ),
    "log_logistic": law(
        POSITIVE, "ks", density="k/s*(x/s)^(k - 1)/(1 + (x/s)^k)^2", cdf="(x/s)^k/(1 + (x/s)^k)",
        hazard="k/s*(x/s)^(k - 1)/(1 + (x/s)^k)", kernel="x^(k - 1)/(s^k + x^k)^2",
    ),
    "lindley": law(
        POSITIVE, "t", density="t^2/(1 + t)*(1 + x)*exp(-t*x)", cdf="1 - (1 + t*x/(1 + t))*exp(-t*x)",
        hazard="t^2*(1 + x)/(1 + t + t*x)", kernel="(1 + x)*exp(-t*x)",
    ),
    "gamma": law(
        POSITIVE, "as", density="x^(a - 1)*exp(-x/s)/s^a/gamma(a)", cdf="lowergamma(a, x/s)/gamma(a)",
        survival="uppergamma(a, x/s)/gamma(a)",
    ),
    "beta": law(
        UNIT, "ab", density="x^(a - 1)*(1 - x)^(b - 1)/beta(a, b)", cdf="betainc(a, b, x)",
        kernel="x^(a - 1)*(1 - x)^(b - 1)",
    ),
    "normal": law(
        REAL, "ms", density="exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))", cdf="Phi((x - m)/s)",
        kernel="exp(-(x - m)^2/(2*s^2))",
    ),
    "laplace": law(
        REAL, "ms", density="exp(-abs(x - m)/s)/(2*s)", kernel="exp(-abs(x - m)/s)",
        cdf="1/2 + sign(x - m)*(1 - exp(-abs(x - m)/s))/2",
    ),
    "least_extreme": law(REAL, "ms", density="exp((x - m)/s - exp((x - m)/s))/s", hazard="exp((x - m)/s)/s"),
    "generalized_pareto": law(
        POSITIVE, "ms", extra={"support": "1 + m*x/s > 0"}, density="(1 + m*x/s)^(-1/m - 1)/s",
        cdf="1 - (1 + m*x/s)^(-1/m)",
    ),
    "modified_weibull": law(
        POSITIVE, "abc", survival="exp(-a*x^b*exp(c*x))", hazard="a*(b + c*x)*x^(b - 1)*exp(c*x)"
    ),
    "makeham": law(POSITIVE, "abc", survival="exp(-a*x - b/c*(exp(c*x) - 1))", hazard="a + b*exp(c*x)"),
    "two_rates": law(
        POSITIVE, "ab", survival="exp(-a*min(x, 2) - b*max(x - 2, 0))",
        hazard="Piecewise((a, x < 2), (b, True))"
    ),
    "mixture": law(
        POSITIVE, "pab", density="p*a*exp(-a*x) + (1 - p)*b*exp(-b*x)",
        cdf="p*(1 - exp(-a*x)) + (1 - p)*(1 - exp(-b*x))",
    ),
    "cure": law(
        POSITIVE, "ps", extra={"atoms": {"oo": "1 - p"}}, density="p*exp(-x/s)/s", cdf="p*(1 - exp(-x/s))",
        survival="1 - p + p*exp(-x/s)", kernel="exp(-x/s)",
    ),
    "defective_gompertz": law(
        POSITIVE, "ab", extra={"atoms": {"oo": "exp(-a/b)"}}, survival="exp(a/b*(exp(-b*x) - 1))",
        hazard="a*exp(-b*x)",
    ),
    "dry_days": law(
        POSITIVE, "ps", extra={"atoms": {"0": "p"}}, density="(1 - p)*exp(-x/s)/s",
        cdf="p + (1 - p)*(1 - exp(-x/s))", hazard="1/s",
    ),
    "geometric": law(
        COUNT, "p", density="p*(1 - p)^x", cdf="1 - (1 - p)^(x + 1)", survival="(1 - p)^(x + 1)", hazard="p",
        kernel="(1 - p)^x",
    ),
    "discrete_weibull": law(
        COUNT, "qb", density="q^(x^b) - q^((x + 1)^b)", survival="q^((x + 1)^b)",
        hazard="1 - q^((x + 1)^b - x^b)",
    ),
    "waring": law(COUNT, "ab", density="beta(a + 1, b + x)/beta(a, b)", hazard="a/(a + b + x)"),
    "poisson": law(COUNT, "a", density="exp(-a)*a^x/x!", kernel="a^x/x!", cdf="uppergamma(x + 1, a)/x!"),
}  # fmt: skip
OTHERS = [(name, form) for name, (_, forms) in LAWS.items() for form in list(forms)[1:]]


def declared(name, form=None):
    shared, forms = LAWS[name]
    form = form or next(iter(forms))
    return ig.Model(**shared, **{form: forms[form]})


@pytest.mark.parametrize(("name", "form"), OTHERS)
def test_the_declarations_of_one_law_agree(name, form):
    first, model = declared(name), declared(name, form)
    assert not definitions(model.density)
    assert pickle.loads(pickle.dumps(model)) == model
    check_density(model)
    points = [point for spread in (0.4, 1) for point in islice(probes(first, spread), 12)]
    x, *values = np.array(
        [[float(p[s]) for s in (*first.column_symbols, *first.parameter_symbols)] for p in points]
    ).T
    np.testing.assert_allclose(*(log_density(m)({"x": x}, values) for m in (model, first)), 1e-9, 1e-11)
    for ours, theirs in zip(*(derivatives(m, 2)({"x": x}, values) for m in (model, first)), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-6, 1e-7)


@pytest.mark.parametrize(
    ("name", "form"),
    [pair for pair in OTHERS if pair[1] != "kernel" and LAWS[pair[0]][0]["variables"]["x"] != COUNT],
)
def test_declared_tails_keep_their_digits(name, form):
    model = declared(name, form)
    (x,), point = model.variable_symbols, dict.fromkeys(model.parameter_symbols, sp.Rational(7, 10))
    places = {UNIT: [1e-6, 0.5, 1 - 2**-40], REAL: [-3, 0.5, 4.5 if "extreme" in name else 20]}
    at = places.get(str(model.variables["x"]), [1e-5, 1, 5 if form == "hazard" else 300])
    beyond, before = model.atoms.get(sp.oo, 0), model.atoms.get(0, 0)
    tails = [log_probability(model, x, None), log_probability(model, None, x)]
    for place in at:
        with flint.ctx.workprec(2000):
            known = balls(point | {x: sp.Rational(place)})
            exact = [
                value.log()
                for value in evaluate([model.survival - beyond, 1 - before - model.survival], known)
            ]
        found = compile_for(model, tails).fast(place, *map(float, point.values()))
        np.testing.assert_allclose(found, list(map(float, exact)), 1e-8, 1e-12)


def test_the_weights_of_a_densitys_components_are_what_the_atoms_leave():
    (part,) = components(model := declared("cure"))
    (x,), (p, s) = model.variable_symbols, model.parameter_symbols
    assert part == (sp.log(p), -x / s)


@pytest.mark.parametrize("name", ["weibull", "lindley", "gamma", "normal", "cure", "geometric", "poisson"])
def test_a_density_has_a_survival_function(name):
    model = declared(name)
    for point in islice(probes(model), 3):
        found, expected = evaluate([survival_function(model), declared(name, "cdf").survival], balls(point))
        assert float(found) == pytest.approx(float(expected), rel=1e-7)


def test_a_copula_is_differentiated_in_each_variable():
    model = ig.Model(
        cdf="x*y*(1 + t*(1 - x)*(1 - y))", variables={"x": UNIT, "y": UNIT}, parameters={"t": "(-1, 1)"}
    )
    (x, y), (t,) = model.variable_symbols, model.parameter_symbols
    check_density(model)
    assert sp.expand(model.density - 1 - t * (1 - 2 * x) * (1 - 2 * y)) == 0


@pytest.mark.parametrize(
    ("domain", "given", "cause"),
    [
        (POSITIVE, {"cdf": "exp(-a*x)"}, "cdf decreases"),
        (POSITIVE, {"cdf": "2 - exp(-a*x)"}, "too high by 1"),
        (POSITIVE, {"survival": "exp(-a*x) + 0.01"}, "too high by 0.01"),
        (POSITIVE, {"survival": "exp(-a*x)/2"}, "from 1 to 0"),
        (POSITIVE, {"cdf": "(1 - exp(-a*x))/2", "atoms": {"0": "1/2"}}, "too low by 0.5.*counting the atoms"),
        (POSITIVE, {"hazard": "exp(-a*x)"}, "atom at oo"),
        (POSITIVE, {"hazard": "a - x"}, "hazard is negative"),
        (POSITIVE, {"hazard": "a/x"}, "integral of the hazard is infinite"),
        (POSITIVE, {"hazard": "a", "atoms": {"1": "1/2"}}, "inside the domain"),
        (POSITIVE, {"kernel": "(1 + x)^-a"}, "integral of the kernel is infinite"),
        (POSITIVE, {"kernel": "a*exp(-x)"}, "does not depend on a"),
        (POSITIVE, {"cdf": "1 - exp(-a*x)", "hazard": "a"}, "has cdf and hazard"),
        (POSITIVE, {}, "exactly one of"),
        (COUNT, {"survival": "exp(-a*x)"}, r"not P\(X ≥ x\)"),
        ("integer", {"cdf": "1 + 1/(1 + exp(-a*x))"}, "must tend to 0"),
        (UNIT, {"cdf": "x^a*y + x", "variables": {"x": UNIT, "y": UNIT}}, "must tend to 0 as y tends to 0"),
    ],
)
def test_a_faulty_form_names_its_cause(domain, given, cause):
    with pytest.raises(ig.ModelError, match=cause):
        check_density(ig.Model(**{"variables": {"x": domain}, "parameters": {"a": POSITIVE}} | given))


@pytest.mark.parametrize(
    ("name", "form"),
    [("weibull", "cdf"), ("log_logistic", "hazard"), ("lindley", "kernel"), ("gamma", "cdf")],
)
def test_a_censored_fit_does_not_depend_on_the_form(name, form):
    x = np.random.default_rng(1).weibull(1.5, 60) * 300
    data = {"x": np.minimum(x, 400), "running": x > 400}
    first, second = (ig.fit(m, data, censored="running") for m in (declared(name), declared(name, form)))
    assert second.log_likelihood == pytest.approx(first.log_likelihood, abs=1e-8)
    assert second.parameters == pytest.approx(first.parameters, rel=1e-6)


def test_a_file_and_fix_keep_the_form(tmp_path):
    text = 'hazard = "a + b*x"\n[variables]\nx = "positive"\n[parameters]\na = "positive"\nb = "positive"\n'
    (tmp_path / "m.toml").write_text(text)
    model = ig.load(tmp_path / "m.toml").fix({"b": 2})
    (x,), (a,) = model.variable_symbols, model.parameter_symbols
    assert (model.form, model.survival) == ("hazard", sp.exp(-a * x - x**2))
    assert "hazard      a + 2*x" in repr(model)


@pytest.mark.slow
def test_fixing_a_parameter_at_a_removable_pole_gives_the_limit():
    model = ig.load("gev").fix({"xi": 0})
    point = next(probes(model))
    z = (point[model.symbols["x"]] - point[model.symbols["mu"]]) / (s := point[model.symbols["sigma"]])
    assert model.support is sp.true
    assert float(model.density.xreplace(point)) == pytest.approx(float(sp.exp(-z - sp.exp(-z)) / s))


def test_the_command_line_takes_a_form_and_atoms():
    names = ["--variable", "x=positive", "--parameter", "p=(0,1),s=positive"]
    result = CliRunner().invoke(
        main, ["derive", "p*(1 - exp(-x/s))", "--form", "cdf", "--atom", "oo=1-p", *names]
    )
    assert result.exit_code == 0
    assert "p/s²" in result.output
