import pickle

import numpy as np
import pytest
import sympy as sp

import infogeo as ig
from infogeo.derivation.numerical import NumericalMoments
from infogeo.derivation.quantities import QUANTITIES
from infogeo.expectation import check_density, check_mass_at, expect, expect_at

CURE = {
    "density": "p*exp(-x/s)/s",
    "variables": {"x": "positive"},
    "parameters": {"p": "(0, 1)", "s": "positive"},
    "atoms": {"oo": "1 - p"},
}
SHARE = {"q": "(0, 1)", "lam": "positive"}


def test_atoms_are_carried_by_pickling_fixing_equality_and_repr():
    model = ig.Model(**CURE)
    assert pickle.loads(pickle.dumps(model)).atoms == {sp.oo: 1 - model.symbols["p"]}
    assert hash(model) == hash(ig.Model(**CURE | {"atoms": {float("inf"): "1 - p"}}))
    assert model != ig.Model(**CURE | {"atoms": {0: "1 - p"}})
    assert model.fix({"p": 0.25}).atoms == {sp.oo: sp.Rational(3, 4)}
    assert "oo: 1 - p" in repr(model)


def test_a_file_gives_atoms_with_or_without_quotes(tmp_path):
    text = 'density = "(1 - p - q)*exp(-x)"\n[variables]\nx = "positive"\n[parameters]\np = "(0, 1)"\n'
    (tmp_path / "m.toml").write_text(text + 'q = "(0, 1 - p)"\n[atoms]\n0.5 = "p"\n"oo" = "q"\n')
    assert list(ig.load(tmp_path / "m.toml").atoms) == [sp.S.Half, sp.oo]


def test_an_atom_of_a_count_is_zero_inflation():
    model = ig.Model("(1 - q)*exp(-lam)*lam^x/x!", {"x": "0..oo"}, SHARE, atoms={0: "q"})
    assert not model.atoms
    assert model.density == ig.load("zero_inflated_poisson").density


@pytest.mark.parametrize("place", [0, -3])
def test_an_atom_outside_a_counts_domain_is_a_hurdle(place):
    model = ig.Model("(1 - q)*lam^x/x!/(exp(lam) - 1)", {"x": "1..oo"}, SHARE, atoms={place: "q"})
    assert str(model.variables["x"]) == f"{place}..oo"
    assert ig.derive(model).at({"q": 0.2, "lam": 2}).metric[0, 0] == pytest.approx(1 / 0.16)


def test_the_information_of_a_cure_model_is_a_bernoullis_and_a_share_of_an_exponentials():
    d = ig.derive(model := ig.Model(**CURE))
    p, s = model.parameter_symbols
    assert sp.simplify(sp.Matrix(d.metric) - sp.diag(1 / (p * (1 - p)), p / s**2)).is_zero_matrix
    assert list(d.bias) == [0, 0]


@pytest.mark.parametrize(
    ("density", "atoms"),
    [
        ("(1 - exp(-a))*b*exp(-b*x)", {"0": "exp(-a)"}),
        ("a/(1 + a + b)*(1 + b*x)*exp(-x)/(1 + b)", {"1": "1/(1 + a + b)", "oo": "b/(1 + a + b)"}),
        ("a*exp(-b*x - a*(1 - exp(-b*x))/b)", {"oo": "exp(-a/b)"}),
    ],
)
def test_formulas_and_quadrature_agree_with_atoms(density, atoms):
    model = ig.Model(density, {"x": "positive"}, {"a": "positive", "b": "positive"}, atoms=atoms)
    point = model.point({"a": 0.7, "b": 1.3})
    numerical = NumericalMoments(model, point, 8)
    numerical.value(QUANTITIES["bias"])  # this checks Bartlett's identities
    formula = sp.Matrix(ig.derive(model).metric).xreplace(point).evalf(9)
    np.testing.assert_allclose(
        np.array(formula, dtype=float), numerical.value(QUANTITIES["metric"]).astype(float), atol=1e-7
    )


def test_an_expectation_counts_the_atoms_and_may_be_infinite_at_one():
    model = ig.Model(**CURE | {"atoms": {"2": "1 - p"}})
    (x,), (p, s) = model.variable_symbols, model.parameter_symbols
    assert sp.expand(expect(model, [x])[0]) == sp.expand(p * s + 2 * (1 - p))
    assert float(expect_at(model, [x], {p: 0.5, s: 3})[0]) == pytest.approx(2.5)
    with pytest.raises(ig.IrregularModelError, match="at the atom x = oo"):
        expect(ig.Model(**CURE), [x])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"atoms": {"oo": "p"}}, "density and the atoms"),
        ({"atoms": {"s": "1 - p"}}, "number or oo"),
        ({"atoms": {"oo": "x"}}, "cannot depend on x"),
        ({"atoms": {"0": "p", 0.0: "p"}}, "twice"),
        ({"atoms": ["oo"]}, "must map"),
        ({"parameters": {"p": "positive", "s": "positive"}}, "the atom at oo has mass -"),
        ({"variables": {"x": "positive", "y": "(0, 1)"}}, "one variable"),
    ],
)
def test_a_faulty_atom_names_its_cause(change, cause):
    with pytest.raises(ig.ModelError, match=cause):
        check_density(ig.Model(**CURE | change))


def test_the_mass_is_checked_at_a_given_point():
    check_mass_at(ig.Model(**CURE), {"p": 0.3, "s": 400.0})
    check_mass_at(ig.load("gev"), {"mu": 0, "sigma": 1, "xi": 0})
    forgetful = ig.Model("exp(-x/s)/s", {"x": "(0, 1000)"}, {"s": "positive"})
    check_mass_at(forgetful, {"s": 3.0})
    with pytest.raises(ig.ModelError, match=r"mass is 0\.9179"):
        check_mass_at(forgetful, {"s": 400.0})
