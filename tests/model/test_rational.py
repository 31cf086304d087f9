import numpy as np
import pytest
import sympy as sp

from infogeo.model.algebra.field import Field
from infogeo.model.algebra.polynomials import collect

X, Y, Z = sp.symbols("x y z", positive=True)


def test_coefficients_come_in_the_order_of_their_leading_terms():
    field = Field()
    x, y, z = map(field, (X, Y, Z))
    found = collect((x * x * z + 3 * x * y**2 + y**2 + y * z + 5).num, [1, 2])
    assert [(key, field.polynomial(part)) for key, part in found.items()] == [
        (((2, 1),), x * x),
        (((1, 2),), 3 * x + 1),
        (((1, 1), (2, 1)), 1),
        ((), 5),
    ]


@pytest.mark.parametrize("power", [1, 9])
def test_equal_elements_hash_alike_after_the_ring_has_grown(power):
    field = Field()
    known = {(field(X) + field(Y)) ** power / (field(Z) + 1): "found"}
    for symbol in sp.symbols("w:20"):
        field(symbol)
    assert known[field(sp.expand((X + Y) ** power)) / field(Z + 1)] == "found"


def test_arithmetic_keeps_roots_reduced_and_values_right():
    field, rng = Field([{X: sp.Rational(3, 7)}]), np.random.default_rng(0)
    start = [sp.sqrt(2), sp.sqrt(X), sp.cbrt(X + 1), X, sp.Integer(3)]
    for _ in range(30):
        expression, element = sp.S.One, field(1)
        for place, operation in rng.integers(0, (len(start), 3), (5, 2)):
            expression, element = (
                (a + b, a * b, a / b)[operation] * 2
                for a, b in ((expression, start[place]), (element, field(start[place])))
            )
        for place, (order, _) in field.roots.items():
            assert max(element.num.degrees()[place], element.den.degrees()[place]) < order
        assert float(field.values(element.expr() - expression)[0]) == pytest.approx(0, abs=1e-50)
