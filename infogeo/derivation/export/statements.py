"""Formulas as a run of assignments, in which each repeated part and each integral is worked out once."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

import flint
import numpy as np
import sympy as sp

from infogeo.derivation.export.languages import Language
from infogeo.errors import UnsupportedError
from infogeo.expectation.limits import value_at
from infogeo.latex.nodes import is_special
from infogeo.latex.printer import ordered_terms
from infogeo.model.balls import evaluate

_LONGEST_PART = 240  # characters; a longer one gets a line of its own
_SHORTEST_NAMED = 12
_BITS_KEPT = 46  # by a sum of constants that is written out, of which no bound is carried
_SUM, _PRODUCT, _POWER, _ATOM = range(4)
_CONSTANTS = {sp.pi: "pi", sp.oo: "oo", sp.nan: "nan", sp.EulerGamma: "EulerGamma", sp.true: "true"}

Text = tuple[str, int]  # source, and how tightly it binds


def indented(language: Language, head: str, body: Iterable[str]) -> list[str]:
    """Return a function or a branch."""
    lines = (language.syntax["indent"] + line for statement in body for line in statement.split("\n"))
    return [head, *lines, *filter(None, [language.syntax["end"]])]


def _cancels(constant: sp.Expr) -> bool:
    if not constant.is_Add or constant.has(sp.Integral, sp.Sum):
        return False
    with flint.ctx.workprec(53):
        return bool(evaluate([constant], {})[0].rel_accuracy_bits() < _BITS_KEPT)


def _double(constant: sp.Basic) -> float:
    return float(value_at(np.array([constant]), {}, 17, "a constant")[0])


@dataclass
class Scope:
    """The body of one function. `outer` is the one in which an integrand lies, and `variable` is its own.

    `borrowed` are the outer names that an integrand uses. It takes them as arguments, so that quadrature can
    pass plain numbers, which are quicker than bounded ones.
    """

    language: Language
    fresh: Callable[[str], str]
    centres: Callable[[sp.Symbol], Sequence[sp.Expr]]
    known: dict[sp.Basic, Text]
    outer: "Scope | None" = None
    variable: sp.Symbol | None = None
    uses: Counter[sp.Basic] = field(default_factory=Counter)
    lines: list[str] = field(default_factory=list)
    borrowed: list[str] = field(default_factory=list)
    calls_quadrature: bool = False

    def write(self, expressions: Iterable[sp.Basic]) -> list[str]:
        """Return the source of each expression, after adding the statements that it needs."""
        stack = list(wanted := list(expressions))
        while stack:
            self.uses[node := stack.pop()] += 1
            if self.uses[node] == 1 and not isinstance(node, sp.Integral | sp.Sum):
                stack += node.args
        return [self._text(each)[0] for each in wanted]

    def _bound(self, node: sp.Basic, level: int) -> str:
        text, own = self._text(node)
        return text if own >= level else f"({text})"

    def assign(self, stem: str, text: str) -> str:
        self.lines.append(self.language.syntax["assign"].format(name := self.fresh(stem), text))
        return name

    def _name(self, node: sp.Basic) -> str:
        text = self._text(node)[0]
        if not (node.is_Symbol or text.isidentifier()):
            self.known[node] = (text := self.assign("v", text)), _ATOM
        return text

    def _constant(self, node: sp.Basic) -> Text:
        note = f"  # {node}" if len(str(node)) <= _LONGEST_PART else ""
        return self.assign("K", f"{_double(node)!r}{note}"), _ATOM

    def _text(self, node: sp.Basic) -> Text:
        if node not in self.known:
            costly = node.is_Symbol or isinstance(node, sp.Integral | sp.Sum) or is_special(node)
            if self.outer and costly and self.variable not in node.free_symbols:
                if (name := self.outer._name(node)) not in self.borrowed:
                    self.borrowed.append(name)
                return name, _ATOM
            text, level = self._spelled(node)
            if isinstance(node, sp.Integral | sp.Sum):
                text, level = self.assign("M", text), _ATOM
            elif node.args and len(text) > (_SHORTEST_NAMED if self.uses[node] > 1 else _LONGEST_PART):
                text, level = self.assign("v", text), _ATOM
            self.known[node] = text, level
        return self.known[node]

    def _spelled(self, node: sp.Basic) -> Text:
        syntax, functions, name = self.language.syntax, self.language.functions, type(node).__name__
        if node in _CONSTANTS:
            return syntax[_CONSTANTS[node]], _ATOM
        if node.is_Add:
            terms = ordered_terms(node)
            if _cancels(constant := sp.Add(*(term for term in terms if term.is_number))):
                self.known[constant] = self._constant(constant)
                terms = [*(term for term in terms if not term.is_number), constant]
            first, *rest = terms
            signed = (
                f" - {self._bound(-t, _PRODUCT)}" if self._is_negated(t) else f" + {self._bound(t, _PRODUCT)}"
                for t in rest
            )
            return self._text(first)[0] + "".join(signed), _SUM
        if self._is_negated(node):
            return f"-{self._bound(-node, _PRODUCT)}", _SUM
        if node.is_Integer and abs(node) < 2**53:
            return str(node), _ATOM
        if node.is_Rational and max(node.p, node.q) < 10**6:
            return f"{node.p}/{node.q}", _PRODUCT
        if node is sp.E:
            return functions["exp"].format(1), _ATOM
        if node.is_Atom and node.is_number:
            return repr(float(node)), _ATOM
        if node.is_Mul or (node.is_Pow and node.exp.is_Rational and node.exp < 0):
            return self._quotient(node), _PRODUCT
        if node.is_Pow:
            if node.exp == sp.S.Half:
                return functions["sqrt"].format(self._text(node.base)[0]), _ATOM
            return f"{self._bound(node.base, _ATOM)}{syntax['power']}{self._bound(node.exp, _ATOM)}", _POWER
        if isinstance(node, sp.Integral | sp.Sum):
            return self._integral(node), _ATOM
        if isinstance(node, sp.Piecewise):
            text = syntax["nan"]
            for value, where in reversed(node.args):
                own = self._text(value)[0]
                text = (
                    f"({own})"
                    if where is sp.true
                    else functions["where"].format(self._text(where)[0], own, text)
                )
            return text, _ATOM
        if node.is_Relational:
            return f"{self._text(node.lhs)[0]} {node.rel_op} {self._text(node.rhs)[0]}", _SUM
        if isinstance(node, sp.And | sp.Or):
            return f" {'&' if name == 'And' else '|'} ".join(
                self._bound(part, _ATOM) for part in sp.ordered(node.args)
            ), _SUM
        if node.is_number and name not in functions:
            return self._constant(node)
        texts = [self._text(part)[0] for part in node.args]
        if name == "Not":
            return syntax["not"].format(*texts), _ATOM
        if name not in functions:
            raise UnsupportedError(f"the formula holds {name}, which cannot be written in that language.")
        return (
            reduce(functions[name].format, texts)
            if name in ("Min", "Max")
            else functions[name].format(*texts)
        ), _ATOM

    def _is_negated(self, node: sp.Basic) -> bool:
        return bool((node.is_Mul or node.is_Number) and node.as_coeff_Mul()[0].is_extended_negative)

    def _quotient(self, node: sp.Expr) -> str:
        coefficient, rest = node.as_coeff_Mul()
        small = coefficient.is_Rational and max(coefficient.p, coefficient.q) < 2**53
        above, below = (
            [each] for each in (coefficient.as_numer_denom() if small else (coefficient, sp.S.One))
        )
        for factor in rest.as_ordered_factors():
            divides = factor.is_Pow and factor.exp.is_Rational and factor.exp < 0
            if divides and factor.exp == -1:
                self.uses[factor.base] += self.uses[factor] - 1
            (below if divides else above).append(factor.base**-factor.exp if divides else factor)
        top, bottom = ([self._bound(f, _POWER) for f in side if f != 1] for side in (above, below))
        text = "*".join(top) or "1"
        return f"{text}/({'*'.join(bottom)})" if bottom[1:] else "/".join([text, *bottom])

    def _integral(self, node: sp.Expr) -> str:
        language, (*inner, (variable, low, high)) = self.language, node.limits
        if isinstance(node, sp.Sum) and low.is_infinite:
            raise UnsupportedError("a sum over all the integers cannot be written as code. Use lambdify.")
        argument = self.fresh("t")
        body = Scope(language, self.fresh, self.centres, {variable: (argument, _ATOM)}, self, variable)
        (value,) = body.write([node.func(node.function, *inner) if inner else node.function])
        limits = [self._text(end)[0] for end in (low, high)]
        if isinstance(node, sp.Integral):
            centres = [c for c in self.centres(variable) if self.knows(c)] or [sp.S.Zero]
            limits.append(language.syntax["list"].format(", ".join(self._text(c)[0] for c in centres)))
        limits.append(language.syntax["list"].format(", ".join(body.borrowed)))
        head = language.syntax["define"].format(
            name := self.fresh("f"), ", ".join([argument, *body.borrowed])
        )
        self.lines += indented(language, head, [*body.lines, language.syntax["return"].format(value)])
        self.calls_quadrature = True
        function = f"@one_at_a_time({name})" if body.calls_quadrature else name
        return (
            f"@{'integral' if isinstance(node, sp.Integral) else 'series'}({', '.join([function, *limits])})"
        )

    def knows(self, expression: sp.Expr) -> bool:
        return all(s in self.known or (self.outer and self.outer.knows(s)) for s in expression.free_symbols)


def top_level(
    language: Language, names: Mapping[sp.Symbol, str], centres: Callable[[sp.Symbol], Sequence[sp.Expr]]
) -> Scope:
    """Return the body of a function of these arguments."""
    counts: Counter[str] = Counter()

    def fresh(stem: str) -> str:
        """Return v1, v2 and so on, passing over the arguments' names."""
        counts[stem] += 1
        return name if (name := f"{stem}{counts[stem]}") not in names.values() else fresh(stem)

    return Scope(language, fresh, centres, {symbol: (name, _ATOM) for symbol, name in names.items()})
