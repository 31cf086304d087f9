"""Tables of covariates whose rows carry counts."""

import pickle

import numpy as np
import pytest

import infogeo as ig
from infogeo.derivation.derivation import derive_weighted
from infogeo.derivation.design import joint
from infogeo.derivation.numerical import NumericalMoments
from infogeo.derivation.quantities import QUANTITIES

MODEL = ig.load("poisson_regression")
(COVARIATE,) = MODEL.covariates
AT = dict(zip(MODEL.parameters, (0.2, 0.5), strict=True))
VALUES, COUNTS = np.array([0.0, 1.0, 0.0, 2.0, 900.0]), np.array([3, 5, 1, 2, 0])


def test_counts_give_the_geometry_of_the_rows_written_out():
    grouped = pickle.loads(pickle.dumps(derive_weighted(MODEL, {COVARIATE: VALUES}, COUNTS)))
    written = ig.derive(MODEL, {COVARIATE: np.repeat(VALUES, COUNTS)})
    assert grouped.metric == written.metric
    np.testing.assert_array_equal(grouped.at(AT).bias, written.at(AT).bias)


def test_a_trillion_rows_in_three_groups_have_the_weighted_information():
    z, counts = np.array([0.0, 1.0, 2.0]), np.array([4, 5, 1]) * 10**11
    basis = np.array([z**0, z])
    expected = basis * np.exp(0.2 + 0.5 * z) * counts @ basis.T / counts.sum()
    np.testing.assert_allclose(derive_weighted(MODEL, {COVARIATE: z}, counts).at(AT).metric, expected, 1e-9)


def test_counts_change_nothing_without_covariates():
    model = ig.load("poisson")
    assert derive_weighted(model, {"x": VALUES}, COUNTS) is ig.derive(model)


@pytest.mark.parametrize(
    ("counts", "words"),
    [([1, 2, 0.5, 1, 1], "row 2"), ([1, -1, 1, 1, 1], "row 1"), ([1, 2], "length"), ([0] * 5, "add up")],
)
def test_bad_counts_are_refused(counts, words):
    with pytest.raises(ig.DataError, match=words):
        derive_weighted(MODEL, {COVARIATE: VALUES}, counts)


def test_a_regression_by_the_chain_rule_agrees_with_its_own_derivation_and_may_be_large():
    model, rows = ig.load("exponential").regress({"rate": "lot"}), np.arange(400)
    small = ig.derive(model, {"lot": ["a", "b", "b"]})
    point = dict.fromkeys(small.model.parameters, 0.5)
    assert small.at(point).bias == pytest.approx(small.at(point, digits=12).bias.astype(float))
    large = ig.derive(model, {"lot": [f"lot {row % 100}" for row in rows]})
    at = large.at(dict.fromkeys(large.model.parameters, 0))
    assert at.bias[0] == pytest.approx(50)  # the log of a rate has the bias 1/(2n), and n = N/100
    assert "only the metric" in repr(at)


GROWING = ig.Model(
    "exp(-(x - exp(b*z))^2/2)/sqrt(2*pi)", {"x": "real"}, {"b": "real"}, covariates={"z": "real"}
)
HALVING = ig.Model("2^(-z - 1)", {"z": "0..oo"})


def growing_moments(b):
    """Return g = E[z²·exp(2bz)] and k₂ = -E[z³·exp(2bz)]/(2g²)."""
    r = np.exp(2 * b) / 2
    metric = r * (1 + r) / (2 * (1 - r) ** 3)
    return metric, -r * (1 + 4 * r + r**2) / (4 * (1 - r) ** 4 * metric**2)


def test_a_mean_that_grows_along_a_count_design_has_its_moments_while_they_converge():
    derivation = ig.derive(GROWING, HALVING)
    at = derivation.at({"b": 0.28})
    assert (at.metric[0, 0], at.bias[0]) == pytest.approx(growing_moments(0.28))
    with pytest.raises(ig.IrregularModelError, match="diverges"):
        derivation.at({"b": 0.4})


def by_quadrature(b, name):
    model = joint(GROWING, HALVING)
    return float(NumericalMoments(model, model.point({"b": b}), 10).value(QUANTITIES[name]).item())


def test_quadrature_leaves_doubles_where_rows_of_no_mass_rule_a_moment():
    assert by_quadrature(0.2, "bias") == pytest.approx(growing_moments(0.2)[1], rel=1e-9)


@pytest.mark.parametrize(("b", "name"), [(0.28, "bias"), (0.4, "metric")])
def test_quadrature_refuses_a_moment_that_rests_on_rows_that_it_has_lost(b, name):
    with pytest.raises(ig.PrecisionError):
        by_quadrature(b, name)


def test_a_mean_must_converge_in_every_row_of_a_table():
    model = ig.Model("r*z*(1 - r*z)^x", {"x": "0..oo"}, {"r": "(0, 1)"}, covariates={"z": "(0, 1)"})
    holds = ig.derive(model, {"z": [0.8, 0.9]}).expectation_condition("2^x")
    assert [bool(holds.subs(model.symbols["r"], r)) for r in (0.62, 0.63)] == [False, True]
