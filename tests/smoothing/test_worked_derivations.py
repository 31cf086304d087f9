import runpy
from pathlib import Path

import numpy as np
import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "derivations" / "biased_subsampling.py"))


def test_the_bootstrap_centres_on_zero_where_the_truth_and_subsampling_find_the_bias():
    table = SCRIPT["kernel_bias"](40, np.random.default_rng(0))
    centre, error = table["mean"], table["sem"]
    gamma = centre["derived γ_f"]
    assert centre["true root"] == pytest.approx(gamma, abs=3 * error["true root"])
    assert centre["naive bootstrap"] == pytest.approx(0, abs=3 * error["naive bootstrap"])
    assert gamma < centre["subsampling, m = n^(2/3)"] < gamma / 2


def test_only_subsampling_finds_the_law_of_an_absolute_mean():
    table = SCRIPT["absolute_mean"](50, np.random.default_rng(0))
    gaps = (table - table.loc["limit |Z|"]).abs().max(axis=1)
    assert gaps["subsampling, m = 30"] < 0.2 < gaps["bootstrap"]


def test_the_script_prints_every_part_and_draws_its_figure(tmp_path, capsys):
    SCRIPT["main"](["--out", str(tmp_path), "--scale", "0.01"])
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("γ_f", "|Z|", "trimmed mean", "Peak at"))
    assert (tmp_path / "arrivals.png").stat().st_size > 10_000
