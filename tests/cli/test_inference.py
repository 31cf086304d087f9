"""Bounds, regression, thresholds and model choice through the command."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from infogeo.cli import main

WORKBOOK = Path(__file__).parents[2] / "examples/motors.xlsx"
MOTORS = f"{shlex.quote(str(WORKBOOK))} --response hours --censored state=running"
ARRHENIUS = "I(11604.5/(temperature + 273.15))"
X = np.random.default_rng(0).exponential(10, 200)


def table(**columns):
    return "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])


def run(arguments, data=None, status=0):
    result = CliRunner().invoke(main, shlex.split(arguments), input=data, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else json.loads(result.stdout) if "--json" in arguments else result.stdout


def test_predict_gives_three_predictives_and_bounds():
    x, command = X[:8], "predict exponential - -q 0.99 --json"
    (row,) = run(command, table(x=x))["quantiles"]
    assert row["calibrated"] == pytest.approx(stats.lomax(8, scale=x.sum()).ppf(0.99), rel=0.005)
    assert row["plugin"] == pytest.approx(x.mean() * np.log(100))
    assert row["bagged"] == run(f"{command} --method nonparametric", table(x=x))["quantiles"][0]["bagged"]
    exact = stats.invgamma(8, scale=x.sum() * np.log(100)).interval(0.95)
    assert (row["lower"], row["upper"]) == pytest.approx(exact, rel=0.005)
    assert 0 < row["calibrated_error"] < 0.005 * row["calibrated"]


def test_predict_answers_where_there_is_no_maximum():
    (row,) = run("predict poisson - --at 0 --json", table(x=[0] * 4))["probabilities"]
    assert (row["plugin"], row["bagged"]) == (None, None)
    assert row["calibrated"] == pytest.approx(np.sqrt(0.8), rel=0.005)


@pytest.mark.parametrize("command", ["fit", "predict"])
def test_a_rejected_model_is_pointed_out(command):
    assert "reject this model" in run(f"{command} normal -", table(x=X))
    assert "reject" not in run(f"{command} exponential -", table(x=X))


def test_a_life_test_gives_a_lower_bound_at_use_conditions(tmp_path):
    wanted = (
        f"--given temperature=130 --quantity quantile(0.1) --side lower --plot {tmp_path}/paper.png --json"
    )
    (row,) = run(f"fit weibull {MOTORS} --regress 's ~ {ARRHENIUS}' {wanted}")["quantities"]
    assert row["estimate"] == pytest.approx(22796.95, rel=1e-6)  # R's survival 3.5-3
    assert 0.5 < row["lower"] / row["estimate"] < 0.7
    assert "upper" not in row
    assert (tmp_path / "paper.png").stat().st_size > 5000


def test_compare_ranks_regressions():
    first, second = run(f"compare {MOTORS} --regress '~ {ARRHENIUS}' --models lognormal,weibull --json")[
        "models"
    ]
    assert (first["model"], first["regress"], second["regress"]) == ("weibull", "s", "mu")
    assert first["aic"] == pytest.approx(6 + 2 * 146.254296)


def test_labels_are_given_as_text_and_a_covariate_may_be_called_x():
    data = table(y=X[:20], x=X[20:40], lot=["old lot", "new lot"] * 10)
    found = run(
        "fit normal - --response y --regress 'mu ~ x + lot' --given x=0 "
        "--given 'lot=old lot' --quantity mean() --json",
        data,
    )
    beta = np.linalg.lstsq(np.c_[np.ones(20), X[20:40], [0, 1] * 10], X[:20])[0]
    assert found["quantities"][0]["estimate"] == pytest.approx(beta[0])


@pytest.mark.parametrize("length", ["--years 50", "--per-year 4"])
def test_return_periods_over_a_threshold_are_in_years(length):
    excesses = X[X > 15] - 15
    (row,) = run(f"predict exponential - --threshold 15 {length} --return-period 5 --json", table(x=X))[
        "return_levels"
    ]
    assert row["plugin"] == pytest.approx(15 + excesses.mean() * np.log(5 * len(excesses) / 50))
    rng, count = np.random.default_rng(0), len(excesses)
    levels = (
        excesses.sum() / rng.gamma(count, size=10**6) * np.log(5 * rng.gamma(count + 0.5, size=10**6) / 50)
    )
    assert (row["lower"] - 15, row["upper"] - 15) == pytest.approx(
        np.quantile(levels, [0.025, 0.975]), rel=0.01
    )


@pytest.mark.parametrize(("method", "tolerance"), [("wald", 0.01), ("profile", 0.1)])
def test_every_methods_bounds_allow_for_the_error_in_the_rate(method, tolerance):
    excesses = X[X > 10] - 10
    options = f"--threshold 10 --years {len(excesses)} --return-period 2 --interval {method}"
    (row,) = run(f"predict exponential - {options} --json", table(x=X))["return_levels"]
    error = excesses.mean() * np.sqrt((np.log(2) ** 2 + 1) / len(excesses))
    assert row["upper"] - row["lower"] == pytest.approx(2 * 1.96 * error, rel=tolerance)


def test_return_periods_need_a_rate_of_peaks_that_no_covariate_changes():
    command = "predict exponential - --column x --threshold 10 --years 50 --regress 'rate ~ t' --given t=1"
    t = np.linspace(0, 2, 200)
    assert "depends on t" in run(f"{command} --return-period 10", table(x=X * np.exp(t), t=t), 2)
    assert "among those above" in run(f"{command} --quantile 0.9", table(x=X * np.exp(t), t=t))
    assert "whole record's rate" in run(f"{command} --return-period 10", table(x=X, t=t))


@pytest.mark.parametrize("term", ["cos(pi*t)", "C(t)"])
def test_a_season_or_a_numbered_site_can_change_the_rate_of_peaks(term):
    t, command = np.arange(200) % 8, "predict exponential - --column x --threshold 10 --years 50 --given t=1"
    found = run(
        f"{command} --regress 'rate ~ {term}' --return-period 10", table(x=X * 5.0 ** (t % 2), t=t), 2
    )
    assert "no one yearly rate" in found


def test_a_trend_in_the_rate_of_peaks_is_seen_through_any_factor():
    t, command = np.linspace(-1, 1, 200), "predict exponential - --column x --threshold 10 --years 50"
    options = "--regress 'rate ~ I(t^2)' --given t=1 --return-period 10"
    assert "depends on t" in run(f"{command} {options}", table(x=X * np.exp(t), t=t), 2)


def test_a_factor_needs_no_value_below_the_threshold():
    rows = table(x=X, t=np.where(X > 10, np.linspace(1, 2, 200), 0))
    assert "log(t)" in run("fit exponential - --column x --threshold 10 --regress 'rate ~ log(t)'", rows)


def test_a_counts_excess_starts_at_one():
    x = np.random.default_rng(0).poisson(3, 100)
    found = run("predict zero_truncated_poisson - --threshold 2 --at 2,3 --json", table(x=x))["above"]
    assert found[0]["plugin"] == 1 > found[1]["plugin"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict exponential - --threshold 15 --return-period 10", "--years"),
        ("predict exponential - --threshold 1500", "largest is"),
        ("predict normal - --threshold 15", "positive variable"),
        ("predict exponential - --threshold 15 --years 50 --return-period 0.5", "time between rows"),
        ("predict exponential - --truncated 0.001 --years 50 --return-period 10", "give --threshold"),
        ("predict geometric - --threshold 3", "must start at 1"),
        ("fit normal - --regress '~ x'", "one of mu, sigma"),
        ("fit normal - --regress 'mu ~ z'", "'z'"),
    ],
)
def test_what_cannot_be_done_is_named(arguments, message):
    assert message in run(arguments, table(x=X), 2)


@pytest.mark.parametrize("slip", ["Old", "<b>old</b>", "**old**", "old\x00", "\x1b[31mold\x1b[0m"])
def test_a_slip_in_one_label_is_no_new_level(slip):
    data = table(y=X[:10], lot=[slip, *["new", "old"] * 4, "new"])
    assert "spelt 'old'" in run("fit normal - --regress 'mu ~ lot'", data, 2)


def test_a_regressions_bands_are_labelled_with_the_files_headings(tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, *_, **__: figures.append(figure))
    text = table(load=np.arange(12), strain=X[:12])
    run(f"fit normal - --regress mu~load --kind density --plot {tmp_path}/a.png", text)
    assert [(ax.get_xlabel(), ax.get_ylabel()) for ax in figures[0].axes] == [
        ("load", "strain, with its 95% interval"),
        ("load", "strain exceeded once in 1000"),
    ]


def test_an_even_series_of_long_decimals_holds_no_total():
    data = table(x=X, t=np.linspace(0, 2, 200))
    assert run("fit exponential - --column x --regress 'rate ~ t' --json", data)["observations"] == 200
