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


_SAME = ("exp", "log", "log1p", "expm1", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_STEPS = ("sign", "floor")
_INVERSE = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

PYTHON = Language(
    _python_identifier,
    {
        **{name: f"@np.{name}({{0}})" for name in _SAME},
        **{name: f"@np.{name}(@value_of({{0}}))" for name in _STEPS},
        **{f"a{name}": f"@np.arc{name}({{0}})" for name in _INVERSE},
        **{name: f"@special.{name}({{0}})" for name in ("gamma", "erf", "erfc", "erfi")},
        "hyp1f1": "@special.hyp1f1({0}, {1}, {2})",
        # SciPy's hyp2f1 can have no right digit at large orders, so its series is summed instead.
        "Abs": "@np.abs({0})",
        "cot": "(1/@np.tan({0}))",
        "coth": "(1/@np.tanh({0}))",
        "Min": "@np.minimum({0}, {1})",
        "Max": "@np.maximum({0}, {1})",
        "log1mexp": "@log1mexp({0})",
        "loggamma": "@special.gammaln({0})",
        "polygamma": "@polygamma({0}, {1})",
        "binomial": "@special.binom({0}, {1})",
        "besseli": "@special.iv({0}, {1})",
        "besselk": "@special.kv({0}, {1})",
        "Ei": "@special.expi({0})",
        "where": "@where({0}, {1}, {2})",
    },
    {
        "pi": "@np.pi", "oo": "@np.inf", "nan": "@np.nan", "EulerGamma": "@np.euler_gamma", "true": "True",
        "power": "**", "not": "@np.logical_not({0})", "indent": "    ", "end": "",
        "assign": "{0} = {1}",
        "define": "def {0}({1}):",
        "return": "return {0}",
        "early return": "return {0}",
        "if": "if {0}:",
        "require": 'if not ({0}):\n    raise ValueError("a parameter is outside the range of this formula")',
        "function": "lambda {0}: {1}",
        "list": "[{0}]",
        "numbers": "[{0}]",
        "order": "C",
    },
    "support.py.txt",
)  # fmt: skip

R = Language(
    _r_identifier,
    {
        **{name: f"{name}({{0}})" for name in (*_SAME, "gamma")},
        **{name: f"{name}(@value_of({{0}}))" for name in _STEPS},
        **{f"a{name}": f"a{name}({{0}})" for name in _INVERSE},
        "erf": "@erf({0})",
        "erfc": "@erfc({0})",
        "Abs": "abs({0})",
        "cot": "(1/tan({0}))",
        "coth": "(1/tanh({0}))",
        "Min": "@carried(pmin, list({0}, {1}))",
        "Max": "@carried(pmax, list({0}, {1}))",
        "log1mexp": "@log1mexp({0})",
        "loggamma": "lgamma({0})",
        "polygamma": "@polygamma({0}, {1})",
        "binomial": "@carried(choose, list({0}, {1}))",
        "besseli": "@bessel_i({0}, {1})",
        "besselk": "@bessel_k({0}, {1})",
        "where": "@where({0}, {1}, {2})",
    },
    {
        "pi": "@pi", "oo": "Inf", "nan": "NaN", "EulerGamma": "@euler", "true": "TRUE",
        "power": "^", "not": "(!({0}))", "indent": "  ", "end": "}",
        "assign": "{0} <- {1}",
        "define": "{0} <- function({1}) {{",
        "return": "{0}",
        "early return": "return({0})",
        "if": "if ({0}) {{",
        "require": "stopifnot({0})",
        "function": "function({0}) {1}",
        "list": "list({0})",
        "numbers": "c({0})",
        "order": "F",
    },
    "support.R.txt",
)  # fmt: skip

LANGUAGES = {"r": R, "python": PYTHON}
