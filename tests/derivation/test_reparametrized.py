"""What is reused under reparametrize equals what is derived afresh, and the delta method's bias."""

import numpy as np
import pytest

import infogeo as ig
from infogeo.derivation.engine import Engine
from infogeo.derivation.quantities import NUMERICAL
from infogeo.derivation.report import gather

SCALARS = ("risk_improvement", "bayes_improvement", "bartlett", "scalar_curvature", "efron_curvature")
# The model, its second parameter in a new one, and the new one as a quantity.
CHANGES = [
    ("gamma", "m/a", "mean()"),
    ("weibull", "m/log(2)^(1/k)", "median()"),
    ("weibull", "m^(-1/k)", "s^(-k)"),
    ("lomax", "m/(10^(1/a) - 1)", "quantile(0.9)"),
]


def pair(name, formula, text, seed):
    model = ig.load(name)
    first, second = model.parameters
    old = dict(
        zip(model.parameters, np.random.default_rng(seed).uniform(1.2, 4, 2).round(3).tolist(), strict=True)
    )
    at = ig.derive(model).at(old)
    changed = model.reparametrize({second: formula}, {first: "positive", "m": "positive"})
    return at, changed, {first: old[first], "m": at.quantity(text).value}


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("name", "formula", "text"), CHANGES)
def test_a_quantitys_bias_is_that_of_the_reparametrised_model_and_scalars_stay(name, formula, text, seed):
    old, changed, values = pair(name, formula, text, seed)
    afresh = ig.Model(changed.density, changed.variables, changed.parameters, name="with no origin")
    new, reused = (gather(ig.derive(model).at(values), NUMERICAL)[0] for model in (afresh, changed))
    assert (new["bias"][1], new["inverse_metric"][1, 1]) == pytest.approx(old.quantity(text)[1:], rel=1e-8)
    for key, value in gather(old, SCALARS)[0].items():
        assert new[key] == pytest.approx(value, rel=1e-8, abs=1e-10), key
    for key in NUMERICAL:
        assert reused[key] == pytest.approx(new[key], rel=1e-8, abs=1e-10), key


def test_no_expectation_is_taken_again():
    changed = ig.load("gamma").reparametrize({"s": "m/a"}, {"a": "positive", "m": "positive"})
    engine = Engine(changed, None)
    assert engine.formula("bias").value[1] == 0
    assert "_checked" not in vars(engine)


def test_a_curved_submodel_is_derived_afresh():
    curved = ig.load("normal").reparametrize({"mu": "t", "sigma": "t"}, {"t": "positive"})
    assert ig.derive(curved).at({"t": 2}).metric[0, 0] == pytest.approx(3 / 4)
