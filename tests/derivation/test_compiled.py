"""The tensors on arrays agree with those that ball arithmetic gives at single points."""

import numpy as np
import pytest

import infogeo as ig
from infogeo.derivation.compiled import Tensors, tensors
from infogeo.derivation.interpolation import interpolated
from infogeo.derivation.quantities import QUANTITIES

ROWS = np.exp(np.random.default_rng(0).normal(size=400) / 2)
CURED = ig.Model(
    "p*(1 + b*x)*exp(-x - b*x^2/2)",
    {"x": "positive"},
    {"p": "(0, 1)", "b": "positive"},
    atoms={"oo": "1 - p"},
)
CASES = {
    "closed": (ig.load("weibull"), [2, ROWS]),
    "at and near a pole": (ig.load("gev"), [0, ROWS, np.resize([0, 1e-6, -0.01, 0.1, -0.3], 400)]),
    "on a pole of a polygamma": (ig.load("kumaraswamy"), [ROWS, np.resize([2, 1, 3, 2.001, 0.5], 400)]),
    "a sum": (ig.load("negative_binomial"), [3, 1 / (1 + ROWS)]),
    "an integral": (ig.load("skew_normal"), [ROWS[:5], ROWS[5:10], 2 * ROWS[10:15]]),
    "a mixture": (ig.load("normal_mixture"), [0.3, 0, np.array([1, 2, 4, 7, 12])]),
    "an atom": (CURED, [0.7, ROWS]),
}


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.slow] * (case in ("a mixture", "an integral"))) for case in CASES],
)
def test_rows_agree_with_single_points(case):
    model, parameters = CASES[case]
    found = tensors(model)(parameters, {})
    for row in range(5) if "pole" in case else (0, 4):
        values = [float(column[row]) for column in np.broadcast_arrays(*parameters)]
        expected = ig.derive(model).at(dict(zip(model.parameters, values, strict=True)))
        for name in Tensors._fields:
            error = getattr(found, name)[..., row] - getattr(expected, name)
            size = QUANTITIES[name].natural_size(expected.metric) + np.abs(getattr(expected, name))
            assert np.all(np.abs(error) < 2e-8 * size), (name, values)


def test_one_row_of_a_regression_may_have_a_singular_metric():
    z = np.array([0.0, 2.0])
    chance = 1 / (1 + np.exp(-0.3 - 0.5 * z))
    expected = chance * (1 - chance) * np.array([[1 + 0 * z, z], [z, z**2]])
    assert tensors(ig.load("logistic_regression"))([0.3, 0.5], {"z": z}).metric == pytest.approx(expected)


def test_a_kink_leaves_the_metric_only():
    metric, skewness, connection = tensors(ig.load("laplace"))([0, np.array([[1.0], [2.0]])], {})
    assert metric[0, 0].tolist() == [[1], [0.25]]
    assert (skewness, connection) == (None, None)


def test_what_diverges_or_lies_outside_the_domains_is_nan():
    found = tensors(ig.load("gev"))([0, [1, 1, -1], [-0.4, -0.6, 0.1]], {})
    assert np.isnan(found.metric[0, 0]).tolist() == [False, True, True]
    assert np.isnan(found.skewness[0, 0, 0]).all()


def test_interpolation_saves_work_and_does_not_smooth_a_kink():
    asked = []

    def function(points):
        asked.append(len(points))
        return np.abs(points[:, :1] - 1) + np.sin(points[:, 1:])

    points = np.column_stack([np.linspace(-3, 3, 5000), np.ones(5000)])
    found = interpolated(function, points)
    assert sum(asked) < 600
    assert found == pytest.approx(function(points), abs=1e-8)
