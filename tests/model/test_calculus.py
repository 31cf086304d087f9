"""Our derivatives are sympy's, in the same form."""

import pytest

import infogeo as ig
from infogeo.model.calculus import derivative, smooth


@pytest.mark.parametrize("name", ["gev", "student_t", "skew_normal", "von_mises", "laplace", "com_poisson"])
def test_a_derivative_is_the_expression_that_sympy_gives(name):
    model = ig.load(name)
    for a in model.parameter_symbols:
        first = derivative(smooth(model.log_density), a)
        assert first == smooth(model.log_density).diff(a)
        assert all(derivative(first, b) == first.diff(b) for b in model.parameter_symbols)
