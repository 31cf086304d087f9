"""The worked derivations run, at a small size."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parents[2] / "derivations"


def main(name):
    return runpy.run_path(str(FOLDER / f"{name}.py"))["main"]


def test_one_command_derives_the_papers_examples_and_draws_its_figures(tmp_path, capsys):
    main("bootstrap_prediction")(["--out", str(tmp_path), "--scale", "0.0005"])
    printed = capsys.readouterr().out
    for name, c, repetitions in (("normal", "3/4", 5), ("curved_normal", "19/27", 5), ("poisson", "1/4", 50)):
        assert f"risk_improvement: {c}" in printed
        assert (tmp_path / f"risk_{name}.png").read_bytes().startswith(b"\x89PNG")
        assert list(pd.read_csv(tmp_path / f"risk_{name}.csv").repetitions) == [repetitions] * 6


def test_the_step_by_step_third_order_term_agrees_with_the_general_one(capsys):
    main("third_order_term")()
    assert "4*h**3/3 + h**2/2, with h = 1/N, and ‖R‖²/8 = 2" in capsys.readouterr().out


def test_the_resample_rule_is_set_beside_simulation(capsys):
    main("resample_rule")(["--repetitions", "50"])
    assert "breaks even at T = 40" in capsys.readouterr().out


@pytest.mark.slow
def test_the_curved_normals_difference_reaches_the_series_limit(capsys):
    main("curved_normal_limit")(["--sizes", "640", "--repetitions", "14000"])
    difference, error = map(float, capsys.readouterr().out.split()[-2:])
    assert abs(difference + 8940 / 2187) < 3 * error < 1
