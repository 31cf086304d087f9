import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from click.testing import CliRunner

import infogeo as ig
from infogeo import kernels, results, smoothing
from infogeo.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
BEARINGS, PIRIE, CHALLENGER, DEPARTURES = (
    str(EXAMPLES / f"{name}.csv") for name in ("ball_bearings", "port_pirie", "challenger", "departures")
)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, input=None, status=0):
    result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments, input=None):
    return json.loads(run(*arguments, "--json", input=input).stdout, parse_constant=pytest.fail)


def test_help_imports_nothing_heavy():
    code = "import sys, infogeo.cli; print({'numpy', 'sympy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("command", main.commands)
def test_each_help_has_examples(command):
    assert f"infogeo {command}" in run(command, "--help").stdout


def test_the_choices_are_those_of_the_library():
    choices = {option.name: option.type for option in main.commands["density"].params}
    assert tuple(choices["method"].choices) == smoothing.METHODS
    assert set(choices["kernel"].choices) == set(kernels.KERNELS)


def test_the_version_is_the_packages():
    assert run("--version").stdout == f"infogeo {ig.__version__}\n"


def test_models_lists_the_catalogue():
    assert [model["name"] for model in as_json("models")] == ig.catalogue_names()
    assert "weibull(k, s)" in run("models").stdout


def test_derive_prints_formulas_that_can_be_read_or_parsed():
    assert "  c = 3/4 " in run("derive", "normal").stdout
    result = as_json("derive", "normal")
    assert [sp.sympify(entry) for entry in result["bias"]] == [0, -3 * sp.Symbol("sigma") / 4]
    assert result["closed_form"] is True


def test_derive_takes_a_typed_density_and_a_point():
    declared = ["a*x^(a - 1)", "--variable", "x=(0,1)", "--parameter", "a=positive"]
    result = as_json("derive", *declared, "--at", "a=1/2")
    assert (result["metric"], result["bias"], result["risk_improvement"]) == ([[4]], [0.5], 0.5)
    assert as_json("derive", *declared, "--at", "a=3", "--digits", "30")["metric"] == [["0." + "1" * 30]]


def test_derive_fixes_constants_and_reads_a_design():
    assert as_json("derive", "binomial", "--fix", "n=10")["risk_improvement"] == "9/40"
    Path("design.csv").write_text("z\n-2\n2\n")
    result = as_json("derive", "linear_regression", "--design", "design.csv", "--at", "b0=0,b1=1,sigma=1")
    assert np.allclose(result["metric"], np.diag([1, 4, 2]))


def test_fit_gives_the_published_estimates_from_a_file_or_a_pipe():
    result = as_json("fit", "weibull", BEARINGS)
    assert result["parameters"] == pytest.approx({"k": 2.102058875, "s": 81.87833405})
    assert as_json("fit", "weibull", "-", input=Path(BEARINGS).read_text().replace(".", ",")) == result


def test_censored_and_observed_are_each_others_reverse():
    table = "hours,failed,running\n2,yes,0\n3,no,1\n5,yes,0\n10,no,1\n"
    for flags in (["--observed", "failed"], ["--censored", "running"]):
        result = as_json("fit", "exponential", "-", "--column", "hours", *flags, input=table)
        assert result["parameters"]["rate"] == pytest.approx(2 / 20)
        assert result["bias_corrected"] is None


def test_a_constant_comes_from_a_column_or_from_fix():
    assert as_json("fit", "binomial", "-", input="n,x\n10,3\n30,5\n")["parameters"]["p"] == pytest.approx(0.2)
    fixed = as_json("fit", "binomial", "-", "--fix", "n=8", input="3\n5\n")
    assert fixed["parameters"]["p"] == pytest.approx(0.5)


def test_a_return_level_is_the_librarys_upper_quantile():
    arguments = ["gev", PIRIE, "--column", "Sea Level", "--return-period", "100", "--resamples", "200"]
    (row,) = as_json("predict", *arguments, "--method", "nonparametric", "--seed", "3")["return_levels"]
    bagged = ig.predictive(
        ig.load("gev"), pd.read_csv(PIRIE).iloc[:, 1], method="nonparametric", resamples=200, rng=3
    )
    assert row.pop("bagged_error") == pytest.approx(bagged.level_error(row["bagged"]))
    assert row == pytest.approx({"period": 100, "plugin": 4.6884, "bagged": bagged.isf(0.01)}, rel=1e-5)


def test_a_regression_predicts_at_each_given_row():
    arguments = ["logistic_regression", CHALLENGER, "--column", "y=distress", "--method", "plugin"]
    rows = as_json("predict", *arguments, "--given", "z=31", "--given", "temperature=70")["probabilities"]
    chances = {row["given"]["z"]: row["plugin"] for row in rows if row["value"] == 1}
    assert chances == pytest.approx({31: 0.99961, 70: 0.22997}, abs=1e-5)


def test_several_variables_get_a_density():
    table = "x,y\n1,0.5\n-1,0.2\n0.3,0.9\n-0.4,-1.2\n"
    result = as_json("predict", "correlation", "-", "--at", "x=0,y=0", "--method", "plugin", input=table)
    rho = result["parameters"]["rho"]
    assert result["densities"][0]["plugin"] == pytest.approx(1 / (2 * np.pi * np.sqrt(1 - rho**2)))


def test_predict_writes_its_plot_and_table():
    table = Path(BEARINGS).read_text().replace("life", r"$\frac$ life")
    shown = run("predict", "weibull", "-", "--plot", "p.png", "--csv", "p.csv", input=table).stdout
    assert "plug-in" in shown
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv("p.csv").set_index("at").plugin[0.5] == pytest.approx(68.777, abs=1e-3)
    assert sorted(path.name for path in Path().iterdir()) == ["p.csv", "p.png"]


def test_risk_resumes_from_its_checkpoint_with_the_librarys_numbers():
    settings = {"sizes": [12], "methods": ["nonparametric"], "repetitions": 20, "resamples": 50}
    expected = ig.simulate_risk(ig.load("exponential"), at={"rate": 2}, rng=0, **settings).table.improvement[
        0
    ]
    arguments = "exponential --at rate=2 --sizes 12 --method nonparametric --repetitions 20 --resamples 50"
    for _ in range(2):
        (row,) = as_json("risk", *arguments.split(), "--checkpoint", "study")["table"]
        assert row["improvement"] == pytest.approx(expected)


def test_density_gives_the_librarys_numbers_and_keeps_a_heading_text():
    table = Path(BEARINGS).read_text().replace("life", "=life")
    result = as_json("density", "-", "--at", "50,100", "--bounds", "0,inf", "--csv", "d.csv", input=table)
    band = ig.density(pd.read_csv(BEARINGS).life, at=[50, 100], bounds=(0, None), rng=0)
    assert result["high"] == pytest.approx(band.high)
    assert Path("d.csv").read_text().startswith("'=life,estimate")


def test_the_peak_does_not_depend_on_how_times_are_written():
    times = pd.read_csv(DEPARTURES, parse_dates=["departed"]).departed
    common = ["intensity", "-", "--resamples", "200", "--at", "20:00"]
    expected = as_json(*common, input=Path(DEPARTURES).read_text())
    seconds = (times - pd.Timestamp("1970-01-01")).dt.total_seconds()
    for table, flags in [
        ("day;time\n" + "\n".join(times.dt.strftime("%d.%m.%Y;%H:%M")), []),
        ("\n".join(times.dt.strftime("%m/%d/%Y %I:%M %p")), []),
        ("\n".join(seconds.astype(str)), ["--epoch", "s"]),
        ("\n".join((seconds / 86400 + 25569).astype(str)), ["--epoch", "excel"]),
    ]:
        result = as_json(*common, *flags, input=table)
        assert result["peak"] == pytest.approx(expected["peak"])
        assert result["estimate"] == pytest.approx(expected["estimate"])


@pytest.mark.parametrize(
    ("arguments", "table", "message"),
    [
        ("derive weibul", None, "Did you mean 'weibull'"),
        ("derive exp(-x)", None, "--variable"),
        ("derive normal --at mu=0", None, "sigma"),
        ("derive normal --at mu", None, "NAME=VALUE"),
        ("derive normal --latex nowhere/a.tex", None, "no folder"),
        ("derive linear_regression", None, "--design"),
        ("fit weibull absent.csv", None, "does not exist"),
        ("fit weibull -", "Title\nx\n1\n0\n2\n", "row 4"),
        ("fit weibull -", "a,b\n1,2\n3,4\n", "--column"),
        ("fit weibull - --censored c", "x,c\n1,2\n3,1\n", "0 or 1"),
        ("fit weibull - --encoding utf-16", "1\n2\n", "not utf-16"),
        ("fit binomial -", "x\n1\n2\n", "--fix n="),
        ("predict weibull - --plot a.docx", "1\n2\n", ".png"),
        ("predict weibull - --quantile 95", "1\n2\n", "--quantile"),
        ("predict linear_regression -", "y,z\n1,2\n2,5\n4,6\n", "--given z="),
        ("density - --at nan", "1\n2\n", "--at"),
        ("intensity - --period 1d", "1\n2\n", "--epoch"),
        ("intensity - --epoch ms", "1700000000\n1700090000\n", "--epoch ms"),
        ("intensity -", "01/02/2024 08:00\n03/02/2024 09:00\n", "--dates"),
    ],
)
def test_a_mistake_ends_with_status_2_and_the_way_out(arguments, table, message):
    result = run(*arguments.split(), input=table, status=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_an_output_never_replaces_an_input():
    Path("a.csv").write_text("1\n2\n4\n")
    run("density", "a.csv", "--csv", "a.csv", status=2)
    assert Path("a.csv").read_text() == "1\n2\n4\n"


def test_an_interrupted_write_leaves_the_old_file_and_status_130(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("a.tex").write_text("old")
    monkeypatch.setattr(Path, "replace", interrupt)
    run("derive", "poisson", "--latex", "a.tex", status=130)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.tex", "old")]


def test_a_large_offset_does_not_hide_the_digits_that_matter():
    shown = run("fit", "normal", "-", input="1700000000.25\n1700000000.75\n1700000000.5\n").stdout
    assert "1700000000.50" in shown
    assert results.figure(123456.7, 4) == "123457"


def test_inspections_delayed_entry_and_counts_are_read_from_columns(tmp_path):
    path = tmp_path / "inspections.csv"
    path.write_text("from,to,entry,units\n,100,0,3\n100,200,0,5\n150,150,50,1\n200,400,120,4\n400,,0,7\n")
    arguments = ["--lower", "from", "--upper", "to", "--truncated", "entry", "--counts", "units", "--json"]
    limits = {"lower": [None, 100, 150, 200, 400], "upper": [100, 200, 150, 400, None]}
    expected = ig.fit(
        ig.load("weibull"), **limits, truncated=([0, 0, 50, 120, 0], None), counts=[3, 5, 1, 4, 7]
    )
    for command in ("fit", "predict"):
        found = json.loads(CliRunner().invoke(main, [command, "weibull", str(path), *arguments]).stdout)
        assert found["parameters"] == pytest.approx(expected.parameters)
        assert (found["observations"], found["censored"], found["truncated"]) == (20, 19, 5)
    path.write_text("from,to\n1,2\n5,3\n")
    stopped = CliRunner().invoke(main, ["fit", "weibull", str(path), *arguments[:4]])
    assert stopped.exit_code == 2
    assert "lower is above upper in row 3" in stopped.stderr
