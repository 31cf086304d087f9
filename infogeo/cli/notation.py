"""Formulas on a line of a terminal: (π² - 6γ + 6)/(6k²), with Greek letters and raised powers."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from infogeo.latex.nodes import Name
from infogeo.latex.printer import ordered_terms
from infogeo.latex.text import greek
from infogeo.model.named_integrals import IntegralCall

_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_FUNCTIONS = {"gamma": "Γ", "loggamma": "log Γ", "zeta": "ζ", "beta": "B", "polylog": "Li", "lerchphi": "Φ"}
_FUNCTIONS |= {"uppergamma": "Γ", "lowergamma": "γ", "besselk": "K", "besseli": "I", "regularized_beta": "I"}
_FUNCTIONS |= {"expint": "E"}
_SAMPLE = {"sbar": "s̄", "kbar": "k̄₂"}
_SIGNS = {">=": "≥", "<=": "≤", "!=": "≠", "==": "="}
_FROM_LATEX: list[tuple[str, Any]] = [
    (r"\\overset\{(.)\}\{\\Gamma\}\{\}", r"Γ\1"),
    (r"\\gamma\^\{2\}_\{\\mathrm\{Efron\}\}", "γ²"),
    (r"\\(?:mathrm|mathbb|operatorname)\{(\w+)\}", r"\1"),
    (r"\\hat\{([^}]*)\}", r"\1"),
    (r"\\bar\{(.)\}", "\\1\u0304"),
    (r"\\t?frac\{(\w+)\}\{(\w+)\}", r"(\1/\2)"),
    (r"\\sqrt\{(.*)\}", r"√\1"),
    (r"\\big[lr]", ""),
    (r"\\([A-Za-z]+)", lambda word: {"ell": "ℓ", "dagger": "†"}.get(word[1]) or greek(word[1])),
    (r"\^\{([†*])\}", r"\1"),
    (r"\^\{(-?\d)\}", lambda power: power[1].translate(_RAISED)),
    (r"_\{(\d)\}", lambda index: index[1].translate(_LOWERED)),
    (r"[_^]\{(#.*)\}", r"[\1]"),
    (r"([_^])\{([^}]*)\}", lambda script: script[1] + script[2].replace(" ", "")),
]


def _short(name: str) -> str:
    stem, *indices = name.split("_")
    if stem in _SAMPLE and indices:
        return f"{_SAMPLE[stem]}[{','.join(map(_short, indices))}]"
    match = re.fullmatch(r"([^\W\d_]+)_?([0-9]*)", name)
    return greek(match[1]) + match[2].translate(_LOWERED) if match else name


def _place(factor: sympy.Expr) -> tuple[bool, bool]:
    base = factor.as_base_exp()[0]
    return isinstance(base, Name), base.is_Add


def from_latex(latex: str) -> str:
    """Return the LaTeX of a report's own signs, which holds no name of a user's, as plain text."""
    for pattern, replacement in _FROM_LATEX:
        latex = re.sub(pattern, replacement, latex)
    return latex.strip()


class Notation(StrPrinter):
    """A printer for expressions in the given symbols."""

    printmethod = "_notation"

    def __init__(self, symbols: Iterable[sympy.Symbol]) -> None:
        super().__init__()
        names = {symbol.name: _short(symbol.name) for symbol in symbols}
        uses = Counter(names.values())
        self.names = {name: short if uses[short] == 1 else name for name, short in names.items()}

    def _as_ordered_terms(self, expr: sympy.Expr, order: Any = None) -> list[sympy.Expr]:
        return ordered_terms(expr)

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return self.names.get(symbol.name) or _short(symbol.name)

    _print_Dummy = _print_Symbol

    def _print_Name(self, name: Name) -> str:
        stem, arguments = name.parts
        return _short(stem) + f"({','.join(map(_short, arguments))})" * bool(arguments)

    def _print_Pi(self, _: sympy.Expr) -> str:
        return "π"

    def _print_Exp1(self, _: sympy.Expr) -> str:
        return "exp(1)"

    def _print_EulerGamma(self, _: sympy.Expr) -> str:
        return "γ_E" if "γ" in self.names.values() else "γ"

    def _print_Infinity(self, _: sympy.Expr) -> str:
        return "∞"

    def _print_NegativeInfinity(self, _: sympy.Expr) -> str:
        return "-∞"

    def _print_Function(self, call: sympy.Expr) -> str:
        name = type(call).__name__
        if isinstance(call, IntegralCall) and call.index is not None:
            name = (
                "".join(f"∂_{self._print(call.integral.symbols[i])} " for i in call.index)
                + f"log {call.integral.name}"
            )
        return f"{_FUNCTIONS.get(name, name)}({self.stringify(call.args, ', ')})"

    def _print_Mean(self, mean: sympy.Expr) -> str:
        return f"E[{self._print(mean.args[0])}]"

    def _print_Ratio(self, ratio: sympy.Expr) -> str:
        return "/".join(map(self._closed, ratio.args))

    def _print_Partial(self, partial: sympy.Expr) -> str:
        call, *orders = partial.args
        signs = (f"∂{str(place).translate(_LOWERED)}" * int(n) for place, n in enumerate(orders, 1))
        return "".join(signs) + self._print(call)

    def _print_Float(self, number: sympy.Float) -> str:
        return f"{float(number):.12g}"

    def _print_polygamma(self, call: sympy.Expr) -> str:
        order, argument = call.args
        mark = ["", "′", "″", "‴"][order] if order in range(4) else f"⁽{str(order).translate(_RAISED)}⁾"
        return f"ψ{mark}({self._print(argument)})"

    def _print_Abs(self, call: sympy.Expr) -> str:
        return f"|{self._print(call.args[0])}|"

    def _print_factorial(self, call: sympy.Expr) -> str:
        return f"{self._closed(call.args[0])}!"

    def _closed(self, part: sympy.Expr) -> str:
        text = self._print(part)
        simple = (part.is_Function and not text.startswith("∂")) or (
            part.is_Atom and not re.search(r"[-/]", text)
        )
        return text if simple else f"({text})"

    def _print_Pow(self, power: sympy.Expr, rational: bool = False) -> str:
        base, exponent = power.args
        if exponent.is_Rational and exponent < 0:
            return self._print_Mul(power)
        if exponent == sympy.S.Half:
            return f"√{self._closed(base)}"
        raised = str(exponent).translate(_RAISED) if exponent.is_Integer else f"^{self._closed(exponent)}"
        return self._closed(base) + raised

    def _print_Mul(self, product: sympy.Expr) -> str:
        coefficient, rest = product.as_coeff_Mul()
        numerator, denominator = abs(coefficient).as_numer_denom()
        above, below = [numerator], [denominator]
        for factor in sorted(rest.as_ordered_factors(), key=_place):
            if factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
                below.append(
                    factor.base if factor.exp == -1 else sympy.Pow(factor.base, -factor.exp, evaluate=False)
                )
            else:
                above.append(factor)
        above, below = ([factor for factor in side if factor != 1] for side in (above, below))
        text = ("-" if coefficient < 0 else "") + self._row(above)
        if not below:
            return text
        return f"{text}/({self._row(below)})" if below[1:] else f"{text}/{self._row(below)}"

    def _row(self, factors: list[sympy.Expr]) -> str:
        """Set factors side by side after a whole number, and otherwise with a dot."""
        text = ""
        for place, factor in enumerate(factors):
            part = self.parenthesize(factor, PRECEDENCE["Add"])
            bare = place == 1 and factors[0].is_Number and not re.match(r"\d|[A-Za-z]{2}|e", part)
            text += part if bare or not place else f"·{part}"
        return text or "1"

    def _print_Relational(self, relation: sympy.Basic) -> str:
        sign = _SIGNS.get(relation.rel_op, relation.rel_op)
        return f"{self._print(relation.lhs)} {sign} {self._print(relation.rhs)}"

    def _print_And(self, condition: sympy.Basic) -> str:
        parts = sympy.ordered(condition.args)
        return " and ".join(
            f"({self._print(p)})" if isinstance(p, sympy.Or) else self._print(p) for p in parts
        )

    def _print_Or(self, condition: sympy.Basic) -> str:
        return " or ".join(map(self._print, sympy.ordered(condition.args)))

    def _print_Integral(self, integral: sympy.Expr) -> str:
        sign = "Σ" if isinstance(integral, sympy.Sum) else "∫"
        ranges = ("{} from {} to {}".format(*map(self._print, limit)) for limit in reversed(integral.limits))
        return f"{sign}[{', '.join(ranges)}] ({self._print(integral.function)})"

    _print_Sum = _print_Integral


class Plain(StrPrinter):
    """SymPy's own syntax. Each part is printed once, since an integral may recur thousands of times."""

    def __init__(self) -> None:
        super().__init__()
        self.printed: dict[sympy.Basic, str] = {}

    def _print(self, expr: Any, **settings: Any) -> str:
        if not isinstance(expr, sympy.Expr):
            return super()._print(expr, **settings)
        if expr not in self.printed:
            self.printed[expr] = super()._print(expr, **settings)
        return self.printed[expr]


def wrapped(left: str, right: str, width: int) -> list[str]:
    """Return `left = right`, in lines that break before a sign within the fewest brackets."""
    lines, room = [], max(width - len(left) - 5, 20)
    while len(right) > room and (cuts := [sign.start() for sign in re.finditer(r" [+-] |(?<=\))/", right)]):
        near = [cut for cut in cuts if room / 2 < cut <= room]
        cut = min(
            near or [cut for cut in cuts if 0 < cut <= room][-1:] or [cuts[0]],
            key=lambda cut: (right.count("(", 0, cut) - right.count(")", 0, cut), -cut),
        )
        lines.append(right[:cut])
        right = right[cut:].lstrip()
    first, *rest = *lines, right
    return [f"  {left} = {first}", *(" " * (len(left) + 5) + line for line in rest)]
