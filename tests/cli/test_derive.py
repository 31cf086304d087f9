"""The options of `infogeo derive` reach what the library derives."""

import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

from infogeo.cli import main


def run(line, status=0):
    result = CliRunner().invoke(main, ["derive", *shlex.split(line)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def as_json(line):
    return json.loads(run(f"{line} --json"))


def test_the_terminal_has_the_short_forms():
    shown = run("weibull --sections metric,bias")
    assert "≈ s·(0.5543/k² - 0.3698/k)" in shown
    assert "[ -(1 - γ)/s" in shown
    assert "bagging" not in shown
    assert "g^il g^jk Γm_jk,l" in run("gev --sections bias")


def test_quantities_expectations_priors_and_curvatures():
    asked = "normal --quantity 'var()' --expectation x^2 --prior 1/sigma --alpha 1/2"
    assert "bias = -σ²" in run(asked)
    assert "bias = -4" in run(f"{asked} --at mu=1,sigma=2")
    result = as_json(f"{asked} --at mu=1,sigma=2")
    assert result["quantities"]["var()"] == {"value": 4, "bias": -4, "variance": 32}
    assert (result["expectations"], result["priors"], result["curvatures"]) == (
        {"x^2": 5},
        {"1/sigma": 4.75},
        {"1/2": -0.75},
    )
    assert as_json("normal --sections bartlett")["bartlett"] == "11/6"


def test_censoring():
    result = as_json("exponential --censored-at c --at rate=1,c=2")
    assert result["metric"][0][0] == pytest.approx(1 - np.exp(-2))
    assert "censored at 2" in run("exponential --censored-at 2")


def test_a_distance_with_its_picture(tmp_path):
    result = as_json(f"poisson --at lam=1 --to lam=9 --plot {tmp_path / 'path.png'}")
    assert (result["distance"], result["geodesic"]["lam"][5]) == pytest.approx((4, 4))
    assert (tmp_path / "path.png").read_bytes().startswith(b"\x89PNG")


def test_code_is_all_that_is_printed():
    namespace = {}
    exec(run("normal --code python"), namespace)
    assert namespace["bias"](0, 2).tolist() == [0, -1.5]
    assert "bartlett <- function(lam)" in run("poisson --code R --sections bartlett")


def test_a_wrong_model_and_a_kernel_estimate():
    assert "ω₀[rate] = 1/(a·s)" in run("exponential --truth gamma")
    assert as_json("exponential --truth gamma --at a=2,s=3")["closest"]["rate"] == pytest.approx(1 / 6)
    assert as_json("exponential --truth gamma")["bias"] == ["1/(a**2*s)"]
    assert "Best bandwidth overall" in run("normal --kernel-error gaussian")
    found = as_json("normal --kernel-error gaussian --at x=0,mu=0,sigma=1,n=32")
    assert found["bandwidth"] == pytest.approx((np.sqrt(2) / 2 / 32) ** 0.2)


def test_a_declared_form_and_its_atoms_are_shown(tmp_path):
    path = tmp_path / "cured.toml"
    path.write_text(
        'density = "p*exp(-x/s)/s"\natoms = {oo = "1 - p"}\nvariables = {x = "positive"}\n'
        'parameters = {p = "(0, 1)", s = "positive"}\n'
    )
    assert "P(x = ∞) = 1 - p" in run(f"{path} --all")
    assert as_json(str(path))["model"]["atoms"] == {"oo": "1 - p"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("normal --sections metrik", "Did you mean 'metric'"),
        ("normal --code r --json", "--json does not go with --code"),
        ("normal --to mu=1", "--to goes with --at"),
        ("normal --at mu=0,sigma=1 --sections expansion", "no value"),
        ("normal --truth gamma --quantity mu", "does not go with --truth"),
    ],
)
def test_options_that_do_not_fit_are_refused(line, cause):
    assert cause in run(line, status=2)
