import json

import pytest
import sympy as sp
from click.testing import CliRunner

from infogeo.cli import main


@pytest.mark.parametrize("name", ["lambda", "beta", "E", "I"])
def test_a_formula_reads_back_whatever_its_names(name):
    declared = [f"{name}*exp(-{name}*x)", "--variable", "x=positive", "--parameter", f"{name}=positive"]
    result = json.loads(CliRunner().invoke(main, ["derive", *declared, "--json"]).stdout)
    rate, x = sp.Symbol(name), sp.Symbol("x")
    assert sp.sympify(result["metric"][0][0]) == 1 / rate**2
    assert sp.sympify(result["model"]["density"]) == rate * sp.exp(-rate * x)
    for key in result:
        if key.endswith("expansion"):
            assert rate in sp.sympify(result[key]).free_symbols
