import contextlib

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import infogeo as ig
from infogeo.model.domains import parse_domain
from infogeo.model.functions import BY_NAME
from infogeo.model.grammar import parse

x, a = sp.symbols("x a", positive=True)
SYMBOLS = {"x": x, "a": a}


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("x^2/2", x**2 / 2),
        ("-x^2", -(x**2)),
        ("2^-x", 2**-x),
        ("a^x^2", a ** (x**2)),
        ("a/x/2", a / (2 * x)),
        ("a - x - 1", a - x - 1),
        ("0.1*x + 1e-3", x / 10 + sp.Rational(1, 1000)),
        ("a^x/x!", a**x / sp.factorial(x)),
        ("e^(−a·x)", sp.exp(-a * x)),
        ("Piecewise((a, 0 < x <= 1))", sp.Piecewise((a, x <= 1), (0, True))),
    ],
)
def test_text_means_what_it_does_on_paper(text, meaning):
    assert parse(text, SYMBOLS) == meaning


@pytest.mark.parametrize("name", ["lambda", "gamma", "beta", "E", "I", "N", "S", "Q", "pi", "θ", "None"])
def test_any_identifier_may_name_a_parameter(name):
    model = ig.Model(f"{name}*exp(-{name}*x)", {"x": "positive"}, {name: "positive"})
    assert ig.derive(model).bias[0] == model.symbols[name]


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("a*exp(-a x)", 10, "Write a product with"),
        ("a*epx(x)", 3, "Did you mean 'exp'"),
        ("a*(x + 1", 9, "expected"),
        ("a*y", 3, "not declared"),
        ("x + $", 5, "expected a value"),
        ("a/0", 2, "no real value"),
        ("exp(x, a)", 1, "takes 1"),
    ],
)
def test_an_error_points_at_its_place(text, column, cause):
    with pytest.raises(ig.ParseError, match=cause) as caught:
        parse(text, SYMBOLS)
    assert str(caught.value).splitlines()[-1] == " " * (column + 1) + "^"


def test_text_is_never_executed(tmp_path):
    with pytest.raises(ig.ParseError):
        parse(f"__import__('pathlib').Path('{tmp_path}/ran').touch()", SYMBOLS)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "9**9**9",
        "gamma(10**9)",
        "(10^9)!",
        "1e999999999",
        "((x^1000)^1000)^1000",
        "(9^900)^900",
        "2^(x + 10^9)",
        "exp(10^9*log(9))",
        "exp(exp(exp(exp(9))))",
        "(" * 200 + "x" + ")" * 200,
        "-" * 500 + "x",
        "x+" * 10_000 + "x",
    ],
    ids=lambda text: text[:24],
)
def test_a_formula_past_a_limit_is_refused(text):
    with pytest.raises(ig.LimitError):
        parse(text, SYMBOLS)


ATOMS = st.sampled_from(["x", "a", "0", "1", "2", "9", "0.5", "99999", "1e300", "pi", "oo", "True"])
FORMULAS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("({}{}{})".format, inner, st.sampled_from([*"+-*/^<&", "==", "**-"]), inner),
        st.builds("{}({})".format, st.sampled_from(list(BY_NAME)), inner),
        st.builds("{}({}, {})".format, st.sampled_from([*BY_NAME, "Eq"]), inner, inner),
        st.builds("Piecewise(({}, {}))".format, inner, inner),
    ),
    max_leaves=6,
)
SOUP = st.lists(st.one_of(ATOMS, st.sampled_from([*"+-*/^()[],.!<> ", "..", "exp", "real"])), max_size=12)
TEXTS = st.one_of(FORMULAS, SOUP.map("".join), st.text(max_size=20))


@settings(derandomize=True, deadline=None, max_examples=600, database=None)
@given(TEXTS)
def test_any_text_is_an_expression_or_one_of_our_errors(text):
    with contextlib.suppress(ig.InfogeoError):
        assert isinstance(parse(text, SYMBOLS), sp.Expr)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.one_of(
        TEXTS, st.builds("({}, {})".format, FORMULAS, FORMULAS), st.builds("{}..{}".format, FORMULAS, ATOMS)
    )
)
def test_any_text_is_a_domain_or_one_of_our_errors(text):
    with contextlib.suppress(ig.InfogeoError):
        assert parse_domain(text, SYMBOLS, "y").symbol("y").is_real
