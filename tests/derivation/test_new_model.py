import runpy
from pathlib import Path


def test_the_worked_examples_bias_agrees_with_its_simulation(tmp_path):
    main = runpy.run_path(str(Path(__file__).parents[2] / "derivations" / "new_model.py"))["main"]
    standard_scores = main(["--repetitions", "10000", "--latex", str(tmp_path / "report.tex")])
    assert abs(standard_scores).max() < 4
    assert "Unit Weibull" in (tmp_path / "report.tex").read_text(encoding="utf-8")
