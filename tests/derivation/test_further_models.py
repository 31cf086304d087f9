import tomllib
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import infogeo as ig
from infogeo.derivation.numerical import NumericalMoments
from infogeo.derivation.quantities import QUANTITIES
from infogeo.expectation.regularity import outside_variables
from infogeo.model.balls import balls, evaluate
from infogeo.model.probes import probes

MODELS = tomllib.loads(Path(__file__).with_name("further_models.toml").read_text(encoding="utf-8"))
QUICK = {"half_logistic", "log_cauchy", "prentice", "zero_inflated_binomial", "wrapped_cauchy", "shanker"}
QUICK |= {"exponential_logarithmic", "linear_failure_rate", "poisson_lindley", "generalized_poisson"}


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in MODELS]
)
@pytest.mark.slow
def test_notation_does_not_defeat_the_exact_engine(name):
    model = ig.Model(**MODELS[name])
    d = ig.derive(model)
    assert d.closed_form
    points = (outside_variables(model, point) for point in islice(probes(model, 0.9), 5, None))
    inside = d.conditions["risk_improvement"]
    point = next(p for p in points if evaluate([inside], balls({s: 9 * v / 10 for s, v in p.items()}))[0])
    exact = d.at({symbol.name: value for symbol, value in point.items()})
    numerical = NumericalMoments(model, point, 8 if len(model.variables) < 3 else 6)
    for quantity in ("metric", "bias", "risk_improvement"):
        expected = numerical.value(QUANTITIES[quantity]).astype(float)
        np.testing.assert_allclose(
            getattr(exact, quantity), expected, rtol=1e-6, atol=1e-7 * (1 + abs(expected).max())
        )
    assert exact.method == "closed form"
