"""A report's formulas, read back from their LaTeX with their named parts, give the numbers of .at()."""

import flint
import numpy as np
import pytest

import infogeo as ig
from infogeo.derivation import report
from infogeo.derivation.contractions import Letters
from tests.derivation.printed import Report, tokens
from tests.derivation.recent import recent

CASES = [
    (ig.load("weibull"), [1.7, 2.3]),
    (ig.load("beta"), [2.7, 4.2]),
    pytest.param(ig.load("gev"), [0.5, 1.3, 0.4], marks=pytest.mark.slow),
    pytest.param(ig.load("negative_binomial"), [2.7, 0.4], marks=pytest.mark.slow),
    pytest.param(recent("nadarajah_haghighi"), [0.7, 1.5], marks=pytest.mark.slow),
    pytest.param(recent("gig"), [1.5, 0.7, 0.4], marks=pytest.mark.slow),
    pytest.param(recent("exponentiated_weibull"), [4.5, 1.5, 1.2], marks=pytest.mark.slow),
]


def signs(model):
    letters = {role: "".join(tokens(latex)) for role, latex in Letters(model.symbols).latex.items()}
    return {
        "metric": ("g", 2),
        "inverse_metric": ("g^", 2),
        "skewness": ("T", 3),
        "e_connection": (r"\Gammae", 3),
        "m_connection": (r"\Gammam", 3),
        "bias": (r"\bias", 1),
        "risk_improvement": (letters["c"], 0),
        "bayes_improvement": (r"\jeffreys" + letters["c"], 0),
        "bartlett": (r"\varepsilon", 0),
        "scalar_curvature": ("R", 0),
        "efron_curvature": (r"\efron", 0),
        "jeffreys_prior": (r"\jeffreyspi", 0),
    }


def check(model, values, sections, names):
    derivation, values = ig.derive(model), dict(zip(model.parameters, values, strict=True))
    expected = report.gather(derivation.at(values), names)[0]
    with flint.ctx.workprec(200):
        printed = Report(derivation.latex(standalone=True, sections=sections), model, values)
        for name in names:
            found = printed.tensor(*signs(model)[name])
            assert found == pytest.approx(expected[name], rel=2e-6, abs=1e-7), name
        for key, rounded in printed.decimals.items():
            if rounded:
                assert printed.value(rounded) == pytest.approx(
                    printed.value(printed.equations[key]), rel=2e-3
                )
    return printed


def label(value):
    return getattr(value, "name", "")


@pytest.mark.parametrize(("model", "values"), CASES, ids=label)
def test_the_whole_report(model, values):
    check(model, values, None, list(signs(model)))


@pytest.mark.parametrize(("model", "values"), CASES, ids=label)
@pytest.mark.parametrize("section", ["bias", "cox_snell"])
def test_a_section_brings_all_that_it_needs(model, values, section):
    check(model, values, [section], ["bias"])


def test_every_contraction_is_right(monkeypatch):
    monkeypatch.setattr(report, "_SHORT_QUANTITY", -1)
    monkeypatch.setattr(report, "_LONGEST_TENSOR", -1)
    model = ig.load("weibull")
    printed = check(model, [1.7, 2.3], None, list(signs(model)))
    assert not any(r"\pi" in latex for latex in printed.equations.values())
    check(model, [1.7, 2.3], ["cox_snell"], ["bias"])


def test_the_reader_notices_a_wrong_formula():
    model, values = ig.load("weibull"), {"k": 1.7, "s": 2.3}
    source = ig.derive(model).latex(sections=["bias"]).replace("18 k", "17 k")
    assert not np.allclose(
        Report(source, model, values).tensor(r"\bias", 1), ig.derive(model).at(values).bias
    )
