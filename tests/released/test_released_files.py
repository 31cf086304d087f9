"""Files written by version 0.1.0 open, whole. ../README.md says how they were made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import infogeo as ig
from infogeo.risk import simulation

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["study.json", "study_format_2.json"])
def test_a_checkpoint_resumes_to_the_numbers_of_the_uninterrupted_study(name, tmp_path, monkeypatch):
    released = json.loads((HERE / "uninterrupted.json").read_text(encoding="utf-8"))
    shutil.copy(HERE / name, tmp_path / "study.json")
    blocks, run = [], simulation.run_block

    def recorded(study, seed, size, first):
        blocks.append((size, first))
        return run(study, seed, size, first)

    monkeypatch.setattr(simulation, "run_block", recorded)
    table = ig.simulate_risk(ig.load("normal"), **released["arguments"], checkpoint=tmp_path).table
    assert blocks == [(10, 50), (20, 0), (20, 50)]
    expected = pd.DataFrame(released["table"])
    assert table[["size", "method"]].to_numpy().tolist() == expected[["size", "method"]].to_numpy().tolist()
    # Fits stop within a tolerance. Other random numbers would change the first or second digit.
    for column in ("improvement", "standard_error"):
        np.testing.assert_allclose(table[column], expected[column], rtol=1e-5)


def test_a_model_file_with_every_key_opens_whole():
    model = ig.load(HERE / "every_key.toml")
    assert model.name == "Shifted Weibull regression"
    assert (
        model.description == "A lifetime past a known threshold, whose scale depends on a load and a batch."
    )
    roles = (model.variables, model.parameters, model.covariates, model.constants)
    assert [[f"{name}: {domain}" for name, domain in role.items()] for role in roles] == [
        ["x: real"],
        ["k: positive", "s: positive", "b: real", "w: (-1, 1)"],
        ["z: real", "j: 0..3"],
        ["c: nonnegative"],
    ]
    assert model.support == (model.symbols["x"] > model.symbols["c"])
    values = {"x": 3, "k": 1.5, "s": 2, "b": 0.3, "w": -0.2, "z": 0.5, "j": 2, "c": 1}
    density = model.density.subs({model.symbols[name]: value for name, value in values.items()})
    assert float(density) == pytest.approx(stats.weibull_min.pdf(3, 1.5, 1, 2 * np.exp(0.15 - 0.4)))
