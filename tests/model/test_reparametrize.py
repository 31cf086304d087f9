import pickle

import pytest
import sympy as sp

import infogeo as ig

WEIBULL = ig.Model(
    survival="exp(-(x/s)^k)", variables={"x": "positive"}, parameters={"k": "positive", "s": "positive"}
)


def test_a_model_in_new_parameters_keeps_its_form_and_records_its_origin():
    model = WEIBULL.reparametrize({"s": "exp(eta)"}, parameters={"eta": "real"})
    (k, s), (_, eta) = WEIBULL.parameter_symbols, model.parameter_symbols
    assert (list(model.parameters), model.form) == (["k", "eta"], "survival")
    assert model.origin == (WEIBULL, {k: k, s: sp.exp(eta)})
    assert pickle.loads(pickle.dumps(model)) == model
    assert pickle.loads(pickle.dumps(model)).origin == model.origin
    assert model.fix({"k": 2}).origin is None


def test_a_name_may_take_a_new_meaning_and_a_scalar_does_not_change():
    model = WEIBULL.reparametrize({"s": "1/s", "k": "1/s + t"}, {"s": "positive", "t": "positive"})
    assert ig.derive(model).at({"s": 2, "t": 1}).risk_improvement == pytest.approx(
        ig.derive(WEIBULL).at({"k": 1.5, "s": 0.5}).risk_improvement
    )


def test_atoms_and_moving_ends_follow():
    base = ig.Model("p/b", {"x": "(0, b)"}, {"p": "(0, 1)", "b": "positive"}, atoms={"oo": "1 - p"})
    model = base.reparametrize({"p": "1/(1 + r)", "b": "2*m"}, {"r": "positive", "m": "positive"})
    r, m = model.parameter_symbols
    assert (model.atoms[sp.oo], model.variables["x"].high) == (1 - 1 / (1 + r), 2 * m)


@pytest.mark.parametrize(
    ("formulas", "parameters", "cause"),
    [
        ({"S": "m"}, {"m": "positive"}, "Did you mean 's'"),
        ({"s": "m"}, {"m": "real"}, "s = m is outside its domain"),
        ({"s": "m*x"}, {"m": "positive"}, "'x' is not declared"),
        ({"s": "m"}, {"m": "positive", "n": "positive"}, "does not depend on n"),
        ({"s": "m"}, ["m"], "by name"),
    ],
)
def test_a_faulty_change_of_parameters_names_its_cause(formulas, parameters, cause):
    with pytest.raises(ig.InfogeoError, match=cause):
        WEIBULL.reparametrize(formulas, parameters)
