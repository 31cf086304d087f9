import runpy
from pathlib import Path

import numpy as np

import infogeo as ig
from tests.typesetting import faults

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "derivations" / "bias_study.py"))


def test_the_correction_of_an_exponentials_rate_is_exact(tmp_path):
    path = tmp_path / "table.tex"
    table = SCRIPT["main"](["exponential", "--at", "rate=2", "--sizes", "10,20", "--latex", str(path)])
    assert np.all(np.abs(table["bias"] - 2 / (table["N"] - 1)) < 4 * table["error"])
    assert np.all(np.abs(table["bias after"]) < 4 * table["error"])
    assert np.all(table["MSE after"] < table["MSE"])
    assert (
        faults(rf"\documentclass{{article}}\begin{{document}}{path.read_text()}\end{{document}}", tmp_path)
        == []
    )


def test_a_model_with_covariates_draws_them_from_its_design():
    truth = {"b0": 0, "b1": 1, "sigma": 2}
    table = SCRIPT["study"](ig.load("linear_regression"), truth, [30], 2000, design={"z": np.arange(9.0)})
    assert table["bias"][2] < -5 * table["error"][2]
    assert np.all(np.abs(table["bias after"]) < 4 * table["error"])
