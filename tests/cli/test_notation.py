import random
import re

import pytest
import sympy as sp

from infogeo.cli.notation import Notation, wrapped
from tests.latex.test_document import a, b, m, tangle

DIGITS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")


@pytest.mark.parametrize("seed", range(20))
def test_a_formula_in_the_terminal_has_the_value_of_the_expression(seed):
    functions = [
        sp.sqrt,
        lambda z: 1 / sp.sqrt(z),
        lambda z: b**-z,
        lambda z: z ** sp.Rational(-3, 2),
        sp.log,
    ]
    expr = tangle(random.Random(seed), 2, functions)
    text = " ".join(wrapped("F", Notation([a, b, m]).doprint(expr), 60)).split("=")[1]
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", lambda power: f"^{int(power[0].translate(DIGITS))}", text)
    text = re.sub(r"(?<=\d)(?=[a-z(√])", "*", text).replace("·", "*")
    text = re.sub(r"√(\d+|[abm])", r"sqrt(\1)", text).replace("√", "sqrt")
    text = re.sub(r"\|([^|]*)\|", r"Abs(\1)", text)
    point = {a: 0.31, b: 1.0007, m: 2.2}
    read = sp.sympify(text, {"a": a, "b": b, "m": m})
    assert complex(read.subs(point)) == pytest.approx(complex(expr.subs(point)))


def test_signs_are_those_of_a_textbook():
    lam = sp.Symbol("lam")
    expr = (sp.pi**2 - 6 * sp.EulerGamma) * sp.polygamma(1, lam) ** 2 / (4 * lam**3)
    assert Notation([lam]).doprint(expr) == "ψ′(λ)²·(π² - 6γ)/(4λ³)"
