import numpy as np
import pytest
from scipy import stats

import infogeo as ig
from infogeo.compiler.distribution_function import components, log_probability
from infogeo.compiler.log_density import compile_for

HALF = "sqrt(2/pi)*exp(-(x/s)^2/2)/s"
POSITIVE = {"x": "positive"}


@pytest.mark.parametrize(
    ("density", "parameters", "cdf"),
    [
        (HALF, {"s": "positive"}, stats.halfnorm(scale=0.4).cdf),
        (
            f"w*{HALF} + (1 - w)*exp(-x)",
            {"s": "positive", "w": "(0, 1)"},
            lambda x: 0.4 * stats.halfnorm(scale=0.4).cdf(x) + 0.6 * stats.expon.cdf(x),
        ),
    ],
)
def test_a_survival_function_starts_at_one(density, parameters, cdf):
    model, x = ig.Model(density, POSITIVE, parameters), np.array([0.01, 0.5, 3])
    below = log_probability(model, None, model.symbols["x"])
    (found,) = compile_for(model, [below]).fast(x, *[0.4] * len(parameters))
    assert np.exp(found) == pytest.approx(cdf(x), rel=1e-12)


def test_a_tail_that_cannot_be_shown_to_start_at_one_is_not_used():
    shifted = "sqrt(2/pi)*exp(-((x - m)/s)^2/2)/s"
    assert not components(ig.Model(shifted, {"x": "real"}, {"m": "real", "s": "positive"}, support="x > m"))


def test_a_power_of_a_distribution_function_that_underflows_keeps_its_digits():
    """With k·a = 1 and k → ∞, the exponentiated Weibull is the uniform."""
    positive = dict.fromkeys("aks", "positive")
    model = ig.Model(cdf="(1 - exp(-(x/s)^k))^a", variables={"x": "positive"}, parameters=positive)
    (log_cdf,) = compile_for(model, [log_probability(model, None, *model.variable_symbols)]).fast(
        0.1, 1e-4, 1e4, 1
    )
    assert np.exp(log_cdf) == pytest.approx(0.1, rel=1e-12)
