import runpy
from pathlib import Path

import pytest

import infogeo as ig
from tests.typesetting import faults

ROOT = Path(__file__).parents[2]


def test_the_normal_report_holds_the_papers_formulas():
    source = ig.derive(ig.load("normal")).latex()
    for line in [
        r"g_{\mu \mu} &= \frac{1}{\sigma^{2}}",
        r"\overset{e}{\Gamma}{}_{\mu \sigma,\mu} &= - \frac{2}{\sigma^{3}}",
        r"k_{2}^{\sigma} &= - \frac{3 \sigma}{4}",
        r"c &= \frac{3}{4}",
    ]:
        assert line in source
    assert r"g_{\mu \sigma}" not in source
    assert r"\documentclass" not in source


def test_a_formula_carries_its_condition():
    assert r"\text{if } \xi > - \frac{1}{3}" in ig.derive(ig.load("generalized_pareto")).latex()


def test_a_kink_leaves_the_metric_and_the_reason():
    source = ig.derive(ig.load("laplace")).latex()
    assert "Fisher metric" in source
    assert "kink" in source
    assert "k_{2}" not in source


def test_a_notebook_gets_one_display():
    shown = ig.derive(ig.load("poisson"))._repr_latex_()
    assert shown.count("$$") == 2
    assert r"c &= \frac{1}{4}" in shown


def test_a_parameter_called_gamma_is_not_eulers_constant():
    model = ig.Model("gamma*x^(gamma - 1)*exp(-x^gamma)", {"x": "positive"}, {"gamma": "positive"})
    assert r"\gamma_{\mathrm{E}}" in ig.derive(model).latex()


def test_a_whole_report_compiles_whatever_the_names(tmp_path):
    model = ig.Model(
        "größe^N*x_^(N - 1)*exp(-größe*x_)/gamma(N)",
        variables={"x_": "positive"},
        parameters={"N": "positive", "größe": "positive"},
        name=r"50% of $cost_1 \end{document} 水位",
    )
    assert faults(ig.derive(model).latex(standalone=True), tmp_path) == []


@pytest.mark.slow
def test_the_atlas_compiles_with_no_line_past_the_margin(tmp_path):
    atlas = runpy.run_path(str(ROOT / "derivations" / "atlas" / "generate.py"))
    entries = [atlas["entry"](name) for name in ig.catalogue_names()]
    assert atlas["markdown"](entries).count("\n## ") == len(entries)
    assert faults(atlas["latex"](entries), tmp_path) == []


@pytest.mark.slow
def test_the_shipped_atlas_compiles(tmp_path):
    assert faults((ROOT / "derivations" / "atlas" / "atlas.tex").read_text(encoding="utf-8"), tmp_path) == []
