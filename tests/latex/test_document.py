import random
import re

import pytest
import sympy as sp

from infogeo.latex import Formula, Section, components, document, notebook
from infogeo.latex.pages import displays
from infogeo.latex.text import escape, symbol_names
from tests.typesetting import faults

a, b, m, x = sp.symbols("a b m x", real=True)
LONG = sp.expand((a + 2 * b - 3 * m + 1) ** 5)


def tangle(rng, depth, functions=()):
    if depth == 0:
        return rng.choice([a, b, m]) * rng.randint(-999, 999) + sp.Rational(rng.randint(1, 99), 7)
    left, right, third = (tangle(rng, depth - 1, functions) for _ in range(3))
    forms = [left - right * third, left / right + third, -(left**2) / (right * third), left**3 - right]
    return rng.choice(forms + [function(left) * right for function in functions])


def read_back(latex):
    """Return the expression that a formula of fractions, powers and brackets denotes."""
    text = re.sub(r"\\(Big[lr]|left|right|quad|times)|&", " ", latex)
    text = re.sub(r"_\{(\d+)\}", r"\1", text).replace(r"\{", "(").replace(r"\}", ")").replace("{}", "")
    text = text.replace("}{", ")/(").translate(str.maketrans("[]{}", "()()"))
    while (start := text.rfind(r"\frac")) >= 0:
        depth, ends = 0, []
        for place in range(start, len(text)):
            depth += {"(": 1, ")": -1}.get(text[place], 0)
            if depth == 0 and text[place] == ")":
                ends.append(place + 1)
        text = f"{text[:start]}({text[start + 5 : ends[1]]}){text[ends[1] :]}"
    tokens = re.findall(r"[A-Za-z]\d*|\d+|\S", text)
    joined = tokens[:1]
    for token in tokens[1:]:
        touching = (joined[-1][-1].isalnum() or joined[-1] == ")") and (token[0].isalnum() or token == "(")
        joined += ["*", token] if touching else [token]
    return sp.sympify("".join(joined), {"a": a, "b": b, "m": m})


@pytest.mark.parametrize("seed", range(12))
def test_breaking_and_naming_keep_the_value(seed):
    rng = random.Random(seed)
    shared = tangle(rng, 2)
    expr = tangle(rng, 3) * shared + LONG / shared**2
    (rows,) = displays([Section("", [Formula("F", expr)])], room=30)
    assert len(rows) > 3
    equations = re.split(
        r"(\w(?:_\{\d+\})?) &?=", " ".join(rows).replace(r"\text{where}\ ", "").replace(",", "")
    )[1:]
    values = {a: sp.Rational(3, 11), b: sp.Rational(-5, 13), m: sp.Integer(2)}
    for name, latex in zip(equations[2::2], equations[3::2], strict=True):
        values[read_back(name)] = read_back(latex).xreplace(values)
    assert read_back(equations[1]).xreplace(values) == expr.xreplace(values)


@pytest.mark.parametrize("standalone", [True, False])
def test_no_formula_passes_the_margin(standalone, tmp_path):
    rng = random.Random(0)
    functions = [sp.exp, sp.log, sp.sqrt, sp.gamma, sp.erfc, lambda z: sp.polygamma(1, z), lambda z: b**z]
    nested = LONG
    for _ in range(25):
        nested = a * (nested + 1)
    expressions = [
        *(tangle(rng, 3, functions) for _ in range(8)),
        nested,
        sp.Integer(7) ** 300 / 11**200,
        sp.Symbol("W" * 300) ** 2,
        sp.besseli(0, LONG) * sp.Integral(LONG * sp.exp(-(x**2)), (x, 0, LONG)),
        sp.Sum(LONG / sp.factorial(x), (x, 0, sp.oo)),
        sp.Piecewise((LONG, sp.Eq(x, 0)), (a, x < LONG), (1 / LONG, True)),
        sp.Max(*sp.symbols("w:40")),
    ]
    formulas = [Formula("c", expr, (LONG > 2) & ((a < 1) | (b > 2))) for expr in expressions]
    source = document("W" * 200, [Section("Long", formulas, "word " * 200)], standalone)
    if not standalone:
        preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
        source = preamble + source + r"\end{document}"
    assert faults(source, tmp_path) == []


def test_any_text_and_any_name_compile(tmp_path):
    text = r"\input{x} $a_b^c$ 100% #1 & ~ <|> Lévy ω̂ k₂ N⁻² ½ Жук 水位 🙂 ^^5c " + "".join(
        map(chr, range(1, 1200))
    )
    names = ["θ", "lambda", "x_", "_x", "a__b", "größe", "水位", "Ж1", "σ_x", "end", "frac", "ﬁ", "x²", "µ"]
    symbols = [sp.Symbol(name) for name in names]
    formulas = components("g", sp.diag(*(symbol**2 for symbol in symbols)), symbols)
    assert (
        faults(document(text[:200], [Section(text[:200], formulas, text)], standalone=True), tmp_path) == []
    )


def test_markup_in_text_is_inert():
    assert escape(r"\x{$}_%") == r"\textbackslash{}x\{\$\}\_\%"
    assert "input" not in re.findall(r"\\([a-z]+)", notebook(r"\input{x}", []))


def test_greek_names_are_letters_and_different_names_never_look_alike():
    names = symbol_names(sp.symbols("lam theta θ b0 b_0 sigma_x"))
    assert names[sp.Symbol("lam")] == r"\lambda"
    assert names[sp.Symbol("sigma_x")] == r"\sigma_{x}"
    assert len(set(names.values())) == 6


def test_only_independent_non_zero_components_are_listed():
    connection = sp.Array([[[0, 1], [2, 0]], [[2, 0], [0, 3]]])
    formulas = components("G", connection, [a, b], "pair")
    assert [(f.left, f.expr) for f in formulas] == [("G_{a a,b}", 1), ("G_{a b,a}", 2), ("G_{b b,b}", 3)]
    assert components("T", sp.zeros(2, 2), [a, b]) == [Formula("T", 0)]


def test_a_repeated_sum_and_a_leftover_integral_are_each_written_once():
    repeated, integral = a * sp.polygamma(1, a) - b * m + 1, sp.Integral(sp.exp(-(x**4) * a), (x, 0, 1))
    formulas = [Formula("c", integral / repeated**power) for power in (1, 2, 3)]
    source = document("", [Section("", formulas)])
    assert (source.count(r"\psi'(a)"), source.count(r"\int"), source.count("M_{1}")) == (1, 1, 4)


def test_a_power_of_a_logarithm_is_not_the_logarithm_of_a_power():
    source = document("", [Section("", [Formula("F", sp.log(x) ** 2 + sp.log(a + 1) ** 3)])])
    assert r"(\log x)^{2}" in source
    assert r"\left[\log\!\left(a + 1\right)\right]^{3}" in source
