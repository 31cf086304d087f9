"""Interrupted studies."""

import json

import numpy as np
import pytest

import infogeo as ig
from infogeo.risk import checkpoint, simulation

SETTINGS = {
    "at": {"lam": 1},
    "sizes": [10, 20],
    "repetitions": 500,
    "resamples": 100,
    "sampling": "plain",
    "rng": 0,
}


def study(model="poisson", **changes):
    return ig.simulate_risk(ig.load(model), **SETTINGS | changes)


def record_blocks(monkeypatch, limit=None):
    """Return the list of the blocks that get run. Past the limit, the user presses Ctrl-C."""
    done, run = [], simulation.run_block

    def recorded(*arguments):
        if len(done) == limit:
            raise KeyboardInterrupt
        done.append(arguments[2:])
        return run(*arguments)

    monkeypatch.setattr(simulation, "run_block", recorded)
    return done


@pytest.mark.parametrize("rng", [0, None])
def test_an_interrupted_study_resumes_without_repeating_work(tmp_path, monkeypatch, rng):
    with monkeypatch.context() as patch:
        before = record_blocks(patch, 4)
        with pytest.raises(KeyboardInterrupt):
            study(checkpoint=tmp_path, rng=rng)
    with monkeypatch.context() as patch:
        after = record_blocks(patch)
        resumed = study(checkpoint=tmp_path, rng=rng)
    assert before + after == [(size, first) for size in (10, 20) for first in (0, 200, 400)]
    assert resumed.table.equals(study(rng=resumed.seed).table)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"rng": 1}, "seed"),
        ({"at": {"lam": 2}}, "parameter values"),
        ({"resamples": 101}, "resamples"),
        ({"sizes": [10]}, "sizes"),
        ({"model": "zero_truncated_poisson"}, "model"),
    ],
)
def test_another_study_is_refused_and_the_folder_is_left_alone(tmp_path, changes, words):
    study(checkpoint=tmp_path, repetitions=5)
    kept = (tmp_path / "study.json").read_bytes()
    with pytest.raises(ig.ArgumentError, match=f"another study, which differs in its {words}"):
        study(checkpoint=tmp_path, repetitions=5, **changes)
    assert (tmp_path / "study.json").read_bytes() == kept


def test_a_failed_write_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    flushes = []

    def fill_the_disk(_):
        flushes.append(None)
        if len(flushes) == 3:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.os, "fsync", fill_the_disk)
        with pytest.raises(ig.ArgumentError, match="No space left"):
            study(checkpoint=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["study.json"]
    assert json.loads((tmp_path / "study.json").read_text())["tallies"]["10"]["count"] > 190
    assert study(checkpoint=tmp_path).table.equals(study().table)


@pytest.mark.parametrize(
    ("text", "words"),
    [("{", "damaged"), ("[]", "damaged"), ('{"format": 1}', "damaged"), ('{"format": 3}', "later release")],
)
def test_an_unreadable_checkpoint_is_refused(tmp_path, text, words):
    (tmp_path / "study.json").write_text(text)
    with pytest.raises(ig.DataError, match=words):
        study(checkpoint=tmp_path)


def test_a_checkpoint_of_format_1_still_opens(tmp_path):
    domains = {"constants": [], "covariates": [], "parameters": ["lam: positive"], "variables": ["x: 0..oo"]}
    described = {
        "model": {"density": "lam**x*exp(-lam)/factorial(x)", "support": "True", **domains},
        "parameter values": [1.0],
        "truth": None,
        "design": None,
        "sizes": [10],
        "methods": ["parametric"],
        "repetitions": 5,
        "resamples": 100,
        "sampling": "plain",
    }
    found = {
        "count": 4,
        "no_maximum": 1,
        "not_bagged": 0,
        "mean": [0.5],
        "scatter": [[3]],
        "low": [0],
        "high": [2],
    }
    content = {"format": 1, "study": described, "seed": "0", "tallies": {"10": found}}
    (tmp_path / "study.json").write_text(json.dumps(content))
    row = study(checkpoint=tmp_path, sizes=10, methods="parametric", repetitions=5).table.iloc[0]
    assert (row.improvement, row.standard_error, row.no_maximum) == (0.5, 0.5, 1)
    assert np.isnan(row.median_improvement)


def test_a_checkpoint_of_format_1_is_carried_on_in_the_present_format(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        record_blocks(patch, 1)
        with pytest.raises(KeyboardInterrupt):
            study(checkpoint=tmp_path)
    path = tmp_path / "study.json"
    content = json.loads(path.read_text()) | {"format": 1}
    for fields in content["tallies"].values():
        del fields["histograms"]
    path.write_text(json.dumps(content))
    resumed, whole = study(checkpoint=tmp_path).table, study().table
    assert resumed.drop(columns="median_improvement").equals(whole.drop(columns="median_improvement"))
    assert resumed.median_improvement[2:].equals(whole.median_improvement[2:])
    assert json.loads(path.read_text())["format"] == 2
    assert study(checkpoint=tmp_path).table.equals(resumed)
