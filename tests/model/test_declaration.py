import pickle
from itertools import islice

import flint
import pytest
import sympy as sp

import infogeo as ig
from infogeo.model.balls import balls, evaluate
from infogeo.model.probes import probes

EXPONENTIAL = {"density": "r*exp(-r*x)", "variables": {"x": "positive"}, "parameters": {"r": "positive"}}
TOML = 'density = "rate*exp(-rate*x)"\n\n[variables]\nx = "positive"\n\n[parameters]\nrate = "positive"\n'


@pytest.mark.parametrize("name", ig.catalogue_names())
def test_the_log_density_is_the_logarithm_of_the_density(name):
    model = ig.load(name)
    assert pickle.loads(pickle.dumps(model)) == model
    for point in islice(probes(model, 0.7), 5):
        with flint.ctx.workprec(20_000 if model.density.has(sp.erfc) else 100):
            logarithm, direct = evaluate(
                [model.log_density, sp.log(model.density, evaluate=False)], balls(point)
            )
        assert logarithm.is_finite()
        assert logarithm.overlaps(direct)


def test_factors_that_change_sign_together_stay_under_one_logarithm():
    model = ig.Model("t*exp(t*x)/(exp(t) - 1)", {"x": "(0, 1)"}, {"t": "real"})
    value = model.log_density.subs({model.symbols["t"]: -1, model.symbols["x"]: 0})
    assert float(value) == pytest.approx(float(-sp.log(1 - sp.exp(-1))))


def test_a_sympy_expression_gives_results_in_its_own_symbols():
    r, x = sp.symbols("r x")
    assert ig.derive(ig.Model(**EXPONENTIAL | {"density": r * sp.exp(-r * x)})).metric[0, 0] == 1 / r**2


def test_a_model_cannot_be_changed():
    model = ig.Model(**EXPONENTIAL)
    with pytest.raises(AttributeError):
        model.density = 1
    with pytest.raises(TypeError):
        model.parameters["s"] = "real"


def test_fixing_a_parameter_narrows_the_one_that_bounds_it():
    assert str(ig.load("trinomial").fix({"n": 5, "q": 0.25}).parameters["p"]) == "(0, 3/4)"


def test_a_long_decimal_can_be_fixed_in_an_exponent():
    model = ig.load("weibull").fix({"k": 2.102058875194621, "s": 81.87833405163154})
    value = evaluate([model.density], balls({model.symbols["x"]: sp.Rational("81.87833405163154")}))[0]
    assert float(value) == pytest.approx(2.102058875194621 / 81.87833405163154 / 2.718281828459045)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"parameters": {"r": "postive"}}, "Did you mean 'positive'"),
        ({"parameters": {"r": "(1, 0)"}}, "empty"),
        ({"parameters": {"r": "1..9"}}, "under constants"),
        ({"parameters": {"r": "positive", "s": "real"}}, "does not depend on s"),
        ({"parameters": {"r": "positive", "x": "real"}}, "twice"),
        ({"parameters": ["r"]}, "must map"),
        ({"variables": {"x": "0.5..3"}}, "whole"),
        ({"variables": {}}, "needs a variable"),
        ({"support": "x + 1"}, "expected a condition"),
        ({"density": sp.Function("f")(sp.Symbol("r"))}, "cannot use f"),
        ({"parameters": {f"p{i}": "real" for i in range(101)}}, "at most 100"),
    ],
)
def test_a_faulty_declaration_names_its_cause(change, cause):
    with pytest.raises(ig.InfogeoError, match=cause):
        ig.Model(**EXPONENTIAL | change)


@pytest.mark.parametrize(
    ("values", "cause"), [({"k": -1}, "outside"), ({"K": 1}, "'k'"), ({"k": float("nan")}, "finite")]
)
def test_a_value_that_cannot_be_fixed_names_its_cause(values, cause):
    with pytest.raises(ig.ArgumentError, match=cause):
        ig.load("weibull").fix(values)


def test_a_file_saved_on_windows_is_the_same_model(tmp_path):
    (tmp_path / "m.toml").write_bytes(TOML.replace("\n", "\r\n").encode("utf-8-sig"))
    assert ig.load(tmp_path / "m.toml").density == ig.load("exponential").density


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[parameters]", "[paramters]", "line 6.*Did you mean 'parameters'"),
        ('rate = "positive"', 'rate = "positiv"', "line 7.*Did you mean 'positive'"),
        ("-rate*x", "-rat*x", "line 1.*Did you mean 'rate'"),
        ('x = "positive"', "x = positive", "not valid TOML.*line 4"),
        ('rate = "positive"', 'rate = "positive"\nsupport = "x > 0"', "line 8.*top of the file"),
    ],
)
def test_a_fault_in_a_file_gets_its_line_and_a_suggestion(tmp_path, old, new, message):
    (tmp_path / "m.toml").write_text(TOML.replace(old, new))
    with pytest.raises(ig.ModelError, match=message):
        ig.load(tmp_path / "m.toml")


def test_a_catalogue_name_may_be_spelled_freely_and_a_wrong_one_gets_a_suggestion():
    assert ig.load("Generalised extreme value") is ig.load("gev")
    with pytest.raises(ig.ModelError, match="Did you mean 'weibull'"):
        ig.load("wiebull")
