"""Facts that need no answer sheet, across the catalogue."""

import random
from itertools import islice

import numpy as np
import pytest
import sympy as sp

import infogeo as ig
from infogeo.derivation.numerical import NumericalMoments
from infogeo.derivation.quantities import FROM_MOMENTS, QUANTITIES
from infogeo.expectation import expect_at
from infogeo.expectation.regularity import outside_variables
from infogeo.model.balls import balls, evaluate
from infogeo.model.derivatives import derivatives
from infogeo.model.probes import probes
from infogeo.model.structure import flaw

REGULAR = [name for name in ig.catalogue_names() if not ig.load(name).covariates and not flaw(ig.load(name))]
QUICK = {"weibull", "zero_inflated_poisson", "lomax", "gompertz", "inverse_gaussian"}
across_the_catalogue = pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in REGULAR]
)


def seeded_point(name):
    """Return a point, other than the one at which the formulas were checked, well inside their conditions."""
    model = ig.load(name)
    derivation = ig.derive(model)
    condition = (
        derivation.conditions["risk_improvement"] if derivation.engine.formula("metric").closed else sp.true
    )
    for spread in (0.4, 1):
        points = [
            p
            for p in (outside_variables(model, point) for point in islice(probes(model, spread), 3, 40))
            if evaluate([condition], balls({s: v - sp.Rational(1, 10) for s, v in p.items()}))[0]
        ]
        if points:
            break
    return random.Random(name).choice(points)


def at(model, point):
    return ig.derive(model).at({symbol.name: value for symbol, value in point.items()})


@across_the_catalogue
def test_exact_agrees_with_quadrature_and_with_bartletts_identities(name):
    model, point = ig.load(name), seeded_point(name)
    exact, numerical = at(model, point), NumericalMoments(model, point, 10)
    for quantity in set(FROM_MOMENTS) - {"determinant"}:
        expected = numerical.value(QUANTITIES[quantity]).astype(float)
        np.testing.assert_allclose(
            getattr(exact, quantity), expected, rtol=1e-7, atol=1e-8 * (1 + abs(expected).max())
        )
    np.testing.assert_allclose(exact.m_connection, exact.e_connection + exact.skewness, rtol=1e-9, atol=1e-9)
    assert exact.jeffreys_prior == pytest.approx(np.sqrt(np.linalg.det(exact.metric)))

    score, hessian = derivatives(model)
    third = np.array([[entry.diff(symbol) for symbol in model.parameter_symbols] for entry in hessian.flat])
    first, second, third = (
        np.array(expect_at(model, list(a.flat), point, 10), dtype=float) for a in (score, hessian, third)
    )
    e, scale = exact.e_connection, 1e-7 * (1 + abs(exact.skewness).max())
    np.testing.assert_allclose(first, 0, atol=scale)
    np.testing.assert_allclose(second, -exact.metric.ravel(), atol=scale)
    cyclic = e + e.transpose(1, 2, 0) + e.transpose(2, 0, 1)
    np.testing.assert_allclose(third, -(exact.skewness + cyclic).ravel(), atol=scale)


@across_the_catalogue
def test_a_change_of_parameter_obeys_the_tensor_laws_and_keeps_c(name):
    model, point = ig.load(name), seeded_point(name)
    old, domain = model.parameter_symbols[-1], list(model.parameters.values())[-1]
    new = sp.Symbol("fresh", positive=True)
    within = "positive"
    if domain.free_symbols:
        change, back, within = new**2, sp.sqrt(old), (0, sp.sqrt(domain.high))
    elif domain.low.is_infinite:
        change, back = sp.log(new), sp.exp(old)
    elif domain.high.is_infinite:
        change, back = domain.low + 1 / new, 1 / (old - domain.low)
    else:
        change, back = (domain.low + domain.high * new) / (1 + new), (old - domain.low) / (domain.high - old)
    other = ig.Model(
        model.density.subs(old, change),
        {name: each.at({old: change}) for name, each in model.variables.items()},
        {**dict(list(model.parameters.items())[:-1]), "fresh": within},
        constants=model.constants,
        support=model.support.subs(old, change),
    )
    moved = {s: v for s, v in point.items() if s != old} | {new: back.subs(point)}
    before, after = at(model, point), at(other, moved)
    slopes = np.array([1.0] * (len(model.parameters) - 1) + [float(change.diff(new).subs(moved))])
    bend, cube = float(change.diff(new, 2).subs(moved)), np.einsum("a,b,c->abc", slopes, slopes, slopes)
    connection = before.e_connection * cube
    connection[-1, -1] += bend * before.metric[-1] * slopes
    bias = before.bias / slopes
    bias[-1] -= bend * after.inverse_metric[-1, -1] / (2 * slopes[-1])

    close = {"rtol": 1e-7, "atol": 1e-8}
    np.testing.assert_allclose(after.metric, before.metric * np.outer(slopes, slopes), **close)
    np.testing.assert_allclose(after.skewness, before.skewness * cube, **close)
    np.testing.assert_allclose(after.e_connection, connection, **close)
    np.testing.assert_allclose(after.bias, bias, **close)
    for scalar in ("risk_improvement", "scalar_curvature", "efron_curvature"):
        np.testing.assert_allclose(getattr(after, scalar), getattr(before, scalar), **close)
    assert after.method == before.method


@across_the_catalogue
def test_a_change_of_variable_keeps_everything(name):
    model, point = ig.load(name), seeded_point(name)
    (old, domain), y = list(model.variables.items())[-1], sp.Symbol("fresh", real=True)
    if domain.integer:
        change, moved = y - 3, f"{domain.low + 3}..{domain.high + 3}"
    elif (domain.low, domain.high) == (0, sp.oo):
        change, moved = sp.exp(y), "real"
    else:
        change, moved = 3 - y / 2, (6 - 2 * domain.high, 6 - 2 * domain.low)
    other = ig.Model(
        model.density.subs(model.symbols[old], change) * abs(change.diff(y)),
        {**dict(list(model.variables.items())[:-1]), "fresh": moved},
        model.parameters,
        constants=model.constants,
        support=model.support.subs(model.symbols[old], change),
    )
    before, after = at(model, point), at(other, point)
    for quantity in ("metric", "bias", "risk_improvement"):
        np.testing.assert_allclose(getattr(after, quantity), getattr(before, quantity), rtol=1e-7, atol=1e-8)
    assert after.method == before.method
