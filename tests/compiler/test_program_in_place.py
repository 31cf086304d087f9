"""A program that writes over its tables gives the same values."""

import numpy as np
import pytest
import sympy as sp

from infogeo.compiler.program import assemble

u, v, a = sp.symbols("u v a", real=True)


@pytest.mark.parametrize(
    "expression",
    [
        u,
        a - sp.Abs(u),
        u * sp.exp(u) - sp.log(1 + v**2) * u,
        sp.Piecewise((u * a, u > v), (sp.exp(v), True)) + u,
        sp.Max(u, a) * sp.exp(u) + sp.exp(a),
    ],
)
def test_writing_over_the_tables_changes_no_value_and_no_other_argument(expression):
    rng, program = np.random.default_rng(0), assemble([u, v, a], [expression])
    tables, row = list(rng.normal(size=(2, 3, 4))), rng.normal(size=4)
    row.flags.writeable = False
    expected = program.run([*tables, row])[0].copy()
    assert (program.run_in_place(tables, [row])[0] == expected).all()
