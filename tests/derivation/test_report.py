import re
import runpy
from pathlib import Path

import pytest

import infogeo as ig
from infogeo.derivation import Derivation
from infogeo.derivation.engine import engine_of
from tests.derivation.recent import RECENT, recent
from tests.typesetting import faults, pages

ROOT = Path(__file__).parents[2]
ATLAS = ROOT / "derivations" / "atlas"


def test_the_normal_report_holds_the_papers_formulas():
    source = ig.derive(ig.load("normal")).latex()
    for line in [
        r"g &= \begin{pmatrix} \dfrac{1}{\sigma^{2}} & 0",
        r"\overset{e}{\Gamma}{}_{\mu \sigma,\mu} &= - \frac{2}{\sigma^{3}}",
        r"k_{2}(\hat{\sigma}) &= - \frac{3 \sigma}{4}",
        r"c &= \frac{3}{4}",
    ]:
        assert line in source
    assert "T_{\\mu \\mu \\mu}" not in source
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


def test_an_awkward_constant_is_followed_by_its_decimals():
    source = ig.derive(ig.load("weibull")).latex(sections=["bias"])
    assert r"\approx s \left(\frac{0.5543}{k^{2}} - \frac{0.3698}{k}\right)" in source
    assert "metric" not in source


def test_the_reports_own_letters_keep_clear_of_the_models():
    model = ig.Model(
        "c^N*x^(N - 1)*exp(-c*x)/gamma(N)", {"x": "positive"}, {"N": "positive", "c": "positive"}
    )
    source = ig.derive(model).latex()
    assert "\nC &=" in source
    assert "\nc &=" not in source
    assert r"{C}$/${n}$\textsuperscript{2}" in source
    assert "N\\_" not in source


def test_a_named_normaliser_is_defined_once(tmp_path):
    model = ig.Model(
        kernel="l^x/(x!)^n", variables={"x": "0..oo"}, parameters={"l": "positive", "n": "positive"}
    )
    source = ig.derive(model).latex(standalone=True, sections=["metric"])
    assert r"Z\left(l, n\right) &= \sum" in source
    assert faults(source, tmp_path) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["gev", "discrete_weibull", "gig", "nadarajah_haghighi", "exponentiated_weibull"]
)
def test_a_report_has_few_pages_and_no_integral_twice(name, tmp_path):
    derivation = ig.derive(recent(name) if name in RECENT else ig.load(name))
    for sections, most in ((None, 6), (["metric", "bias"], 3)):
        source = derivation.latex(standalone=True, sections=sections)
        assert faults(source, tmp_path) == []
        assert pages(tmp_path) <= most
        integrals = re.findall(r"\\int.*?\\, d\w|\\sum.*|= \\mathbb\{E\}\\!.*", source.replace("\\\\\n&", ""))
        assert len(set(integrals)) == len(integrals)


@pytest.mark.slow
def test_the_atlas_is_up_to_date():
    files = runpy.run_path(str(ATLAS / "generate.py"))["files"]().items()
    stale = [path.name for path, text in files if path.read_text("utf-8").splitlines() != text.splitlines()]
    assert not stale, "run derivations/atlas/generate.py"


@pytest.mark.parametrize("name", ["negative_binomial", pytest.param("skew_normal", marks=pytest.mark.slow)])
def test_a_report_does_not_depend_on_what_was_derived_before(name):
    reports = []
    for earlier in ([], ["efron_curvature", "e_connection"], ["metric", "bias", "bartlett"]):
        engine_of.cache_clear()
        derivation = Derivation(ig.load(name))
        for quantity in earlier:
            getattr(derivation, quantity)
        reports.append(derivation.latex(sections=["metric", "bias", "risk_improvement"]))
    assert len(set(reports)) == 1


def test_the_atlas_has_every_model_and_todays_forms():
    atlas, page = (
        runpy.run_path(str(ATLAS / "generate.py")),
        (ROOT / "docs" / "atlas.md").read_text(encoding="utf-8"),
    )
    assert re.findall(r"`infogeo derive (\w+)`", page) == list(ig.catalogue_names())
    assert atlas["markdown"]([atlas["entry"]("weibull")]).partition("## Weibull")[2] in page


@pytest.mark.slow
def test_the_atlas_compiles_with_no_line_past_the_margin(tmp_path):
    assert faults((ATLAS / "atlas.tex").read_text(encoding="utf-8"), tmp_path) == []
