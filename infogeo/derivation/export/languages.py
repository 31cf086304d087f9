"""How R and Python spell names, functions and statements.

No text of a user's reaches the source but as an identifier, or as printable characters in a comment.
"""

import keyword
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """Templates take their arguments by `format`. In them and in `support`, @name is a name of our own."""

    identifier: Callable[[str], str]
    functions: Mapping[str, str]
    syntax: Mapping[str, str]
    contractions: Mapping[str, tuple[str, ...]]
    support: str  # the file of the functions that a formula may call


def _python_identifier(name: str) -> str:
    letters = "".join(
        each if f"a{each}".isidentifier() else "_" for each in unicodedata.normalize("NFKC", name)
    )
    plain = letters if letters == name else re.sub("_+", "_", letters).strip("_")
    plain = plain if plain.isidentifier() else f"x{plain}"
    return plain + "_" * (keyword.iskeyword(plain) or plain == "__debug__")


_R_WORDS = re.compile(r"if|else|repeat|while|function|for|in|next|break|TRUE|FALSE|NULL|Inf|NaN|NA(_.*)?")


def _r_identifier(name: str) -> str:
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) and not _R_WORDS.fullmatch(name):
        return name
    return "`" + "".join(each if each.isprintable() and each not in "`\\@" else "_" for each in name) + "`"


_SAME = ("exp", "log", "log1p", "expm1", "sqrt", "sign", "floor", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_INVERSE = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

PYTHON = Language(
    _python_identifier,
    {
        **{name: f"@np.{name}({{0}})" for name in _SAME},
        **{f"a{name}": f"@np.arc{name}({{0}})" for name in _INVERSE},
        **{name: f"@special.{name}({{0}})" for name in ("gamma", "erf", "erfc", "erfi")},
        "hyp1f1": "@special.hyp1f1({0}, {1}, {2})",
        "hyp2f1": "@special.hyp2f1({0}, {1}, {2}, {3})",
        "Abs": "@np.abs({0})",
        "cot": "(1/@np.tan({0}))",
        "coth": "(1/@np.tanh({0}))",
        "Min": "@np.minimum({0}, {1})",
        "Max": "@np.maximum({0}, {1})",
        "log1mexp": "@log1mexp({0})",
        "loggamma": "@special.gammaln({0})",
        "polygamma": "@special.polygamma({0}, {1})",
        "binomial": "@special.binom({0}, {1})",
        "besseli": "@special.iv({0}, {1})",
        "besselk": "@special.kv({0}, {1})",
        "Ei": "@special.expi({0})",
        "where": "@np.where({0}, {1}, {2})",
    },
    {
        "pi": "@np.pi", "oo": "@np.inf", "nan": "@np.nan", "EulerGamma": "@np.euler_gamma", "true": "True",
        "power": "**", "not": "@np.logical_not({0})", "indent": "    ", "end": "",
        "assign": "{0} = {1}",
        "define": "def {0}({1}):",
        "floats": '[{0}] = @np.array([{0}], dtype="float64")',
        "return": "return {0}",
        "early return": "return {0}",
        "if": "if {0}:",
        "require": 'if not ({0}):\n    raise ValueError("a parameter is outside the range of this formula")',
        "function": "lambda {0}: {1}",
        "one at a time": "@np.vectorize({0})",
        "list": "[{0}]",
        "vector": "@np.array([{0}])",
        "array": "@np.array([{0}]).reshape({1})",
        "order": "C",
    },
    {
        "inverse_metric": ("return @inverse(@metric({0}))",),
        "jeffreys_prior": ("return @np.sqrt(@np.linalg.det(@metric({0})))",),
        "bias": (
            "@raised = @inverse(@metric({0}))",
            'return -@np.einsum("ad,bc,bcd->a", @raised, @raised, @m_connection({0}))/2',
        ),
    },
    "support.py.txt",
)  # fmt: skip

R = Language(
    _r_identifier,
    {
        **{name: f"{name}({{0}})" for name in (*_SAME, "gamma")},
        **{f"a{name}": f"a{name}({{0}})" for name in _INVERSE},
        "erf": "(sign({0})*pchisq(2*({0})^2, 1))",
        "erfc": "(2*pnorm(-sqrt(2)*({0})))",
        "Abs": "abs({0})",
        "cot": "(1/tan({0}))",
        "coth": "(1/tanh({0}))",
        "Min": "pmin({0}, {1})",
        "Max": "pmax({0}, {1})",
        "log1mexp": "@log1mexp({0})",
        "loggamma": "lgamma({0})",
        "polygamma": "psigamma({1}, {0})",
        "binomial": "choose({0}, {1})",
        "besseli": "besselI({1}, {0})",
        "besselk": "besselK({1}, {0})",
        "where": "@where({0}, {1}, {2})",
    },
    {
        "pi": "@pi", "oo": "Inf", "nan": "NaN", "EulerGamma": "@euler", "true": "TRUE",
        "power": "^", "not": "(!({0}))", "indent": "  ", "end": "}",
        "assign": "{0} <- {1}",
        "define": "{0} <- function({1}) {{",
        "floats": "stopifnot(lengths(list({0})) == 1)",
        "return": "{0}",
        "early return": "return({0})",
        "if": "if ({0}) {{",
        "require": "stopifnot({0})",
        "function": "function({0}) {1}",
        "one at a time": "Vectorize({0})",
        "list": "c({0})",
        "vector": "c({0})",
        "array": "array(c({0}), c({1}))",
        "order": "F",
    },
    {
        "inverse_metric": ("@inverse(@metric({0}))",),
        "jeffreys_prior": ("sqrt(det(@metric({0})))",),
        "bias": (
            "@raised <- @inverse(@metric({0}))",
            "@traced <- apply(@m_connection({0}), 3, function(slice) sum(@raised*slice))",
            "-drop(@raised %*% @traced)/2",
        ),
    },
    "support.R.txt",
)  # fmt: skip

LANGUAGES = {"r": R, "python": PYTHON}
