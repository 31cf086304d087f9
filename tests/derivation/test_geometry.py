"""geometry.json holds 51 models at one point each, from 90-digit quadrature kept to 12 digits."""

import json
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import infogeo as ig
from infogeo.derivation.numerical import NumericalMoments
from infogeo.derivation.quantities import QUANTITIES
from infogeo.expectation.checked import parts
from infogeo.model.balls import balls, evaluate

RECORDS = json.loads(Path(__file__).with_name("geometry.json").read_text())
each_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["name"])


def declared(record):
    return ig.Model(record["density"], record["variables"], record["parameters"])


@each_record
def test_formulas_are_closed_where_they_can_be_and_right(record):
    model = declared(record)
    derivation = ig.derive(model)
    assert derivation.closed_form == record["closed_form"]
    numbers = derivation.at(record["at"])
    for name, expected in record["values"].items():
        np.testing.assert_allclose(getattr(numbers, name), expected, rtol=1e-10, atol=1e-11)
        if record["closed_form"]:
            formula = np.array(getattr(derivation, name), dtype=object)
            assert not any(
                isinstance(n, sp.Piecewise | sp.hyper | sp.meijerg | sp.Float) for n in parts(formula)
            )
            values = [float(value) for value in evaluate(formula.flat, balls(model.point(record["at"])))]
            np.testing.assert_allclose(values, np.ravel(expected), rtol=1e-9, atol=1e-10)


@each_record
def test_quadrature_alone_is_right(record):
    model = declared(record)
    moments = NumericalMoments(model, model.point(record["at"]), 10)
    for name, expected in record["values"].items():
        np.testing.assert_allclose(
            moments.value(QUANTITIES[name]).astype(float), expected, rtol=1e-9, atol=1e-9
        )


def test_the_papers_normal_example():
    d = ig.derive(ig.load("normal"))
    sigma = d.model.symbols["sigma"]
    assert d.metric == sp.diag(1, 2) / sigma**2
    assert d.m_connection == sp.Array([[[0, 2], [0, 0]], [[0, 0], [0, 2]]]) / sigma**3
    assert d.e_connection == sp.Array([[[0, 0], [-2, 0]], [[-2, 0], [0, -6]]]) / sigma**3
    assert d.connection(0) == sp.Array([[[0, 1], [-1, 0]], [[-1, 0], [0, -2]]]) / sigma**3
    assert (d.risk_improvement, d.scalar_curvature, d.jeffreys_prior) == (
        sp.Rational(3, 4),
        -1,
        sp.sqrt(2) / sigma**2,
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("curved_normal", lambda w: (3 / w**2, -10 / w**3, 4 / w**3, sp.Rational(19, 27))),
        ("poisson", lambda lam: (1 / lam, -1 / lam**2, 0, sp.Rational(1, 4))),
    ],
)
def test_the_papers_one_parameter_examples(name, expected):
    d = ig.derive(ig.load(name))
    found = d.metric[0, 0], d.e_connection[0, 0, 0], d.m_connection[0, 0, 0], d.risk_improvement
    assert found == expected(*d.model.parameter_symbols)


def test_the_weibull_constant():
    pi, z = sp.pi, sp.zeta(3)
    constant = (19 * pi**6 - 108 * pi**4 - 288 * pi**2 * z - 432 * z**2 + 72 * pi**2) / (4 * pi**6)
    assert sp.expand(ig.derive(ig.load("weibull")).risk_improvement - constant) == 0


def test_the_generalised_paretos_bias_holds_for_either_sign_above_a_third():
    d = ig.derive(ig.load("generalized_pareto"))
    xi, s = d.model.symbols["xi"], d.model.symbols["s"]
    expected = {xi: -(1 + xi) * (3 + xi) / (1 + 3 * xi), s: s * (3 + 5 * xi + 4 * xi**2) / (1 + 3 * xi)}
    assert [sp.cancel(k - expected[p]) for k, p in zip(d.bias, d.model.parameter_symbols, strict=True)] == [
        0,
        0,
    ]
    assert d.conditions["bias"] == (xi > sp.Rational(-1, 3))


def test_a_constant_stays_a_symbol():
    d = ig.derive(ig.load("binomial"))
    n = d.model.symbols["n"]
    assert d.risk_improvement == (n - 1) / (4 * n)


def test_only_the_integral_with_no_closed_form_is_left():
    d = ig.derive(ig.load("negative_binomial"))
    assert [entry.has(sp.Sum) for entry in d.metric] == [True, False, False, False]
    (left,) = d.metric.atoms(sp.Sum)
    point = d.model.point({"r": "5/2", "p": "2/5"})
    total = sum(left.function.subs(point).subs(left.variables[0], j).evalf() for j in range(80))
    # The information about r is the variance of ψ(x + r).
    x = np.arange(200)
    masses, scores = stats.nbinom.pmf(x, 2.5, 0.4), special.digamma(x + 2.5)
    variance = masses @ (scores - masses @ scores) ** 2
    assert float(d.metric[0, 0].subs(left, total).subs(point)) == pytest.approx(variance)
    assert "quadrature" in d.method


def test_the_expansion_is_the_known_one_and_theorem_1_contains_it():
    d = ig.derive(ig.load("normal").fix({"sigma": 1}))
    x, mu = d.model.symbols["x"], d.model.symbols["mu"]
    assert sp.simplify(d.expansion / d.model.density - 1 - ((x - mu) ** 2 - 1) / (2 * d.sample_size)) == 0
    at_the_model = {d.sample_covariance[0, 0]: 1, d.sample_bias[0]: 0}
    assert sp.simplify(d.nonparametric_expansion.subs(at_the_model) - d.expansion) == 0
