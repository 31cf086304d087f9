"""One expression as LaTeX on one line, in a statistician's notation."""

import re
from collections.abc import Iterable
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter

from infogeo.latex.nodes import Name
from infogeo.latex.text import escape, symbol_names

_ROOTS = re.compile(r"\\sqrt\{(\\?[A-Za-z]+)\} \\sqrt\{(\\?[A-Za-z]+)\}")  # of two symbols, side by side


def ordered_terms(total: sympy.Expr) -> list[sympy.Expr]:
    """Return a sum's terms by falling powers, π counting as a variable, with a positive one first."""
    powers = {
        term: {
            base: exponent if exponent.is_Rational else 1
            for base, exponent in (factor.as_base_exp() for factor in sympy.Mul.make_args(term))
            if not (base.is_Number and exponent.is_Number)
        }
        for term in total.args
    }
    bases = sorted(
        {base for factors in powers.values() for base in factors},
        key=lambda base: (base.is_number, base is not sympy.pi, not base.is_Symbol, base.sort_key()),
    )
    terms = sorted(total.args, key=lambda term: [-powers[term].get(base, 0) for base in bases])
    if len(terms) == 2 and 1 in terms and not total.is_polynomial():
        terms.sort(key=lambda term: term != 1)
    first = next((term for term in terms if not term.could_extract_minus_sign()), terms[0])
    return [first, *(term for term in terms if term is not first)]


class Printer(LatexPrinter):
    """SymPy's printer, with ψ′ for the trigamma function and with identifiers that stay text."""

    def __init__(self, symbols: Iterable[sympy.Symbol]) -> None:
        super().__init__({"inv_trig_style": "full"})
        self.names = symbol_names(symbols)

    def _as_ordered_terms(self, expr: sympy.Expr, order: Any = None) -> list[sympy.Expr]:
        return ordered_terms(expr)

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return self.names.get(symbol) or symbol_names([symbol])[symbol]

    _print_Dummy = _print_Symbol

    def _print_Name(self, name: Name) -> str:
        stem, *arguments = (self._print(sympy.Symbol(each)) for each in (name.parts[0], *name.parts[1]))
        return f"{stem}({','.join(arguments)})" if arguments else stem

    def _print(self, expr: Any, **settings: Any) -> str:
        # SymPy lets these constants print themselves, as letters that a parameter may have taken.
        if expr is sympy.EulerGamma and r"\gamma" in self.names.values():
            return r"\gamma_{\mathrm{E}}"
        return r"\mathrm{e}" if expr is sympy.E else super()._print(expr, **settings)

    def _print_Mul(self, expr: sympy.Expr) -> str:
        return _ROOTS.sub(r"\\sqrt{\1 \2}", super()._print_Mul(expr))

    def _print_Float(self, number: sympy.Float) -> str:
        return super()._print_Float(sympy.Float(number, 10))

    def _call(self, name: str, argument: sympy.Expr, exp: str | None) -> str:
        inner = self._print(argument)
        call = (
            f"{name}({inner})"
            if argument.is_Symbol or argument.is_Integer
            else rf"{name}\!\left({inner}\right)"
        )
        return call if exp is None else f"{call}^{{{exp}}}"

    def _print_Function(self, call: sympy.Expr, exp: str | None = None) -> str:
        if isinstance(call, sympy.core.function.AppliedUndef):
            return self._call(rf"\operatorname{{{escape(call.name)}}}", call.args[0], exp)
        return super()._print_Function(call, exp)

    def _print_log(self, call: sympy.Expr, exp: str | None = None) -> str:
        if exp is None:
            return self._call(r"\log", call.args[0], None)
        inner = self._print(call.args[0])
        bare = call.args[0].is_Symbol or call.args[0].is_Integer
        return rf"(\log {inner})^{{{exp}}}" if bare else rf"\left[{self._print_log(call)}\right]^{{{exp}}}"

    def _print_factorial(self, call: sympy.Expr, exp: str | None = None) -> str:
        latex = super()._print_factorial(call)
        return latex if exp is None else rf"\left({latex}\right)^{{{exp}}}"

    def _print_Mean(self, mean: sympy.Expr, exp: str | None = None) -> str:
        return rf"\mathbb{{E}}\!\left[{self._print(mean.args[0])}\right]" + (f"^{{{exp}}}" if exp else "")

    def _print_Ratio(self, ratio: sympy.Expr) -> str:
        return r"\frac{{{}}}{{{}}}".format(*map(self._print, ratio.args))

    def _print_Partial(self, partial: sympy.Expr, exp: str | None = None) -> str:
        call, *orders = partial.args
        signs = (
            rf"\partial_{{{place}}}" + f"^{{{n}}}" * (n > 1)
            for place, n in enumerate(map(int, orders), 1)
            if n
        )
        latex = f"{' '.join(signs)} {self._print(call)}"
        return latex if exp is None else rf"\left[{latex}\right]^{{{exp}}}"

    def _print_MatrixBase(self, matrix: sympy.MatrixBase) -> str:
        rows = [" & ".join(map(self._print, row)) for row in matrix.tolist()]
        body = (r" \\[2.4ex] " if any(r"\frac" in row for row in rows) else r" \\ ").join(rows)
        return rf"\begin{{pmatrix}} {body} \end{{pmatrix}}".replace(r"\frac", r"\dfrac")

    def _print_polygamma(self, expr: sympy.Expr, exp: str | None = None) -> str:
        order, argument = expr.args
        mark = "'" * int(order) if order in (0, 1, 2) else f"^{{({self._print(order)})}}"
        return self._call(rf"\psi{mark}", argument, exp)

    def _print_gamma(self, expr: sympy.Expr, exp: str | None = None) -> str:
        return self._call(r"\Gamma", expr.args[0], exp)

    def _print_loggamma(self, expr: sympy.Expr, exp: str | None = None) -> str:
        call = self._call(r"\log\Gamma", expr.args[0], None)
        return call if exp is None else rf"\left({call}\right)^{{{exp}}}"

    def _print_zeta(self, expr: sympy.Expr, exp: str | None = None) -> str:
        return (
            self._call(r"\zeta", expr.args[0], exp) if len(expr.args) == 1 else super()._print_zeta(expr, exp)
        )

    def _print_exp(self, expr: sympy.Expr, exp: str | None = None) -> str:
        power = self._print(expr.args[0])
        if exp is None and r"\frac" not in power and "^" not in power:
            return rf"\mathrm{{e}}^{{{power}}}"
        return self._call(r"\exp", expr.args[0], exp)

    def _print_Integral(self, expr: sympy.Expr) -> str:
        return super()._print_Integral(expr).replace(r"\limits", "")

    def _print_And(self, expr: sympy.Basic) -> str:
        return r" \text{ and } ".join(map(self.clause, sympy.ordered(expr.args)))

    def _print_Or(self, expr: sympy.Basic) -> str:
        return r" \text{ or } ".join(map(self.clause, sympy.ordered(expr.args)))

    def clause(self, condition: sympy.Basic) -> str:
        """Return one part of a compound condition."""
        latex = self._print(condition)
        return rf"\left({latex}\right)" if isinstance(condition, sympy.And | sympy.Or) else latex
