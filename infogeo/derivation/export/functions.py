"""The functions of an exported file: the quantity, the tensors that it is made of, and their support.

A formula is written plainly, and is run on numbers that carry a bound on their rounding error. The support
file defines those, and `checked`, which refuses a result that has lost its digits.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

import numpy as np
import sympy as sp

from infogeo.derivation.compiled import compiled
from infogeo.derivation.engine import Engine
from infogeo.derivation.export.languages import LANGUAGES, Language
from infogeo.derivation.export.rewriting import for_doubles
from infogeo.derivation.export.statements import Scope, indented, top_level
from infogeo.derivation.poles import Patch, Pole, extensions, patch, poles, step_across
from infogeo.derivation.quantities import QUANTITIES, numerical
from infogeo.errors import ArgumentError
from infogeo.expectation.checked import Formula
from infogeo.latex.constants import gathered
from infogeo.latex.nodes import size
from infogeo.model.structure import breakpoints

_SHORT = 130  # symbols and numbers; a longer bias or inverse is contracted from the tensors
_SCALES = dict.fromkeys(("bias", "bartlett"), "to be divided by the sample size")
_SCALES |= dict.fromkeys(
    ("risk_improvement", "bayes_improvement"), "to be divided by the sample size squared"
)
_CONTRACTIONS = {
    "inverse_metric": "@contracted(@inverse, @metric({0}))",
    "jeffreys_prior": "@contracted(@root_determinant, @metric({0}))",
    "bias": "-@contracted(@raised_trace, @metric({0}), @m_connection({0}))/2",
}
_WIDTH = 100
_OWN = re.compile(r"@(\w+)")


@dataclass(frozen=True, eq=False)
class _File:
    engine: Engine
    language: Language

    @cached_property
    def names(self) -> dict[sp.Symbol, str]:
        """Each argument's identifier. A name that needs no change is served first."""
        found: dict[sp.Symbol, str] = {}
        symbols, identifier = compiled(self.engine).symbols, self.language.identifier
        for symbol in sorted(symbols, key=lambda symbol: identifier(symbol.name) != symbol.name):
            name = identifier(symbol.name)
            while name in found.values():
                name = identifier(name.strip("`") + "_")
            found[symbol] = name
        return {symbol: found[symbol] for symbol in symbols}

    @property
    def arguments(self) -> str:
        return ", ".join(self.names.values())

    def _centres(self, variable: sp.Symbol) -> list[sp.Expr]:
        model = self.engine.model
        own = model.symbols.get(variable.name) == variable and variable.name in model.variables
        return [sp.S.Zero, *breakpoints(model, variable.name)] if own else []

    def _array(self, scope: Scope, entries: list[str], shape: tuple[int, ...]) -> str:
        syntax = self.language.syntax
        order: Any = syntax["order"]
        named = {
            text: text if len(text) < 24 or not shape else scope.assign("e", text)
            for text in dict.fromkeys(entries)
        }
        listed = ", ".join(named[entries[i]] for i in np.arange(len(entries)).reshape(shape).ravel(order))
        sizes = syntax["numbers"].format(", ".join(map(str, shape)))
        return f"@tensor({syntax['list'].format(listed)}, {sizes})" if shape else listed

    def _requirement(self, scope: Scope, condition: sp.Basic) -> list[str]:
        plain = {symbol: sp.Dummy(real=True) for symbol in self.names}  # of no known sign
        scope.known |= {dummy: scope.known[symbol] for symbol, dummy in plain.items()}
        inside = [self.engine.model.domains[s.name].at(plain).holds(dummy) for s, dummy in plain.items()]
        parts = [
            part
            for each in (*inside, condition)
            for part in sp.ordered(sp.And.make_args(each))
            if part is not sp.true
        ]
        texts = [
            f"({text})" for text in scope.write(for_doubles(part, self.language.functions) for part in parts)
        ]
        return [self.language.syntax["require"].format(" & ".join(texts))] * bool(texts)

    def _patched(self, found: Patch) -> list[str]:
        syntax, scope, symbol = (
            self.language.syntax,
            top_level(self.language, self.names, self._centres),
            found.pole.symbol,
        )
        offset, low, high, *factors = scope.write(
            [symbol - found.pole.centre, *map(sp.Float, (found.low, found.high)), *found.factors.flat]
        )
        entries = []
        for factor, coefficients, error in zip(factors, found.coefficients, found.errors, strict=True):
            listed = syntax["numbers"].format(", ".join(f"{c:.15g}" for c in coefficients))
            value = f"@polynomial({offset}, {error:.0e}, {listed})"
            entries.append(f"{factor}*{value}".removeprefix("1*") if coefficients.any() else "0")
        result = syntax["early return"].format(self._array(scope, entries, found.factors.shape))
        head = syntax["if"].format(f"({self.names[symbol]} >= {low}) & ({self.names[symbol]} <= {high})")
        note = "# The formula loses its digits near a removable pole. These polynomials agree with it."
        return indented(self.language, head, [note, *scope.lines, result])

    def _bridged(self, name: str, scope: Scope, pole: Pole, step: sp.Expr) -> list[str]:
        syntax, argument = self.language.syntax, self.names[pole.symbol]
        near, centre, size = scope.write(
            [sp.Abs(pole.symbol - pole.centre) < step * sp.Rational(9, 10), pole.centre, step]
        )
        function = syntax["function"].format(argument, f"@{name}({self.arguments})")
        result = syntax["early return"].format(f"@across({function}, {argument}, {centre}, {size})")
        return indented(self.language, syntax["if"].format(near), [result])

    def _body(self, name: str, formula: Formula, value: np.ndarray) -> list[str]:
        """`value` is what is returned: the formula, or its square root."""
        syntax, model, scope = (
            self.language.syntax,
            self.engine.model,
            top_level(self.language, self.names, self._centres),
        )
        scope.lines += self._requirement(scope, formula.condition)
        returned = Formula(value, formula.condition, formula.methods)
        for pole in poles(self.engine, numerical(name)):
            if found := patch(model, returned, pole):
                for each in (found, *extensions(model, returned, found)):
                    scope.lines += self._patched(each)
            elif step := step_across(self.engine, numerical(name), pole):
                scope.lines += self._bridged(name, scope, pole, step)
        entries = scope.write(for_doubles(sp.Tuple(*map(gathered, value.flat)), self.language.functions))
        result = syntax["return"].format(self._array(scope, entries, value.shape))
        return [*scope.lines, result]

    def _check(self, name: str) -> str:
        """Return the statement that makes a formula in bounded numbers a function of plain ones."""
        syntax, given = self.language.syntax, [f"@{name}"]
        if indices := numerical(name).indices:
            given += ["@metric", syntax["numbers"].format(", ".join(map(str, indices)))]
        elif name == "jeffreys_prior":
            given.append("size=0")
        return syntax["assign"].format(f"@{name}", f"@checked({', '.join(given)})")

    def functions(self, name: str) -> Iterator[list[str]]:
        """Yield the function of a quantity, after those that it calls."""
        language, formula = self.language, self.engine.formula(numerical(name))
        value = np.array(sp.sqrt(formula.value.item())) if name == "jeffreys_prior" else formula.value
        if name in _CONTRACTIONS and not (formula.closed and sum(map(size, value.flat)) <= _SHORT):
            body = [language.syntax["return"].format(_CONTRACTIONS[name].format(self.arguments))]
        else:
            body = self._body(name, formula, value)
        check = self._check(name)
        for other in QUANTITIES:
            if other != name and re.search(rf"@{other}\b", " ".join([*body, check])):
                yield from self.functions(other)
        yield indented(language, language.syntax["define"].format(f"@{name}", self.arguments), body)
        yield [check]


def _folded(line: str) -> str:
    """Break a long statement after an operator or a comma, inside brackets."""
    statement = re.fullmatch(r"(\s*+)(\w+ (?:=|<-) |return |)([^#`]*[^#`{:])", line)
    if len(line) <= _WIDTH or not statement or statement[3].lstrip().startswith("["):
        return line
    margin, left, right = statement.groups()
    depths = np.cumsum([(each in "([") - (each in ")]") for each in right])
    bare = any(each == " " and not depth for each, depth in zip(right, depths, strict=True))
    joined = re.sub(r"(?<![+,-]) |(?<=<-) ", "\0", f"{left}({right})" if bare else left + right)
    joined = re.sub(r"\([^()]{,30}\)", lambda short: short[0].replace(" ", "\0"), joined)
    options: Any = {"initial_indent": margin, "subsequent_indent": margin + "    ", "break_on_hyphens": False}
    return textwrap.fill(joined, _WIDTH, break_long_words=False, **options).replace("\0", " ")


def _called(support: list[str], source: str) -> list[str]:
    """Return the blocks of the support that the source calls, directly or not. Each starts with its name."""
    used: list[str] = []
    while True:
        names = set(_OWN.findall(" ".join([source, *used])))
        if (found := [block for block in support if _OWN.findall(block)[0] in names]) == used:
            return used
        used = found


def code(engine: Engine, wanted: Any, language_name: Any) -> str:
    """Return the source of a function for each named quantity. It takes the parameters and constants."""
    if not (language := LANGUAGES.get(str(language_name).lower())):
        raise ArgumentError(f"language must be 'r' or 'python', not {language_name!r}.")
    names, file = list(wanted) if isinstance(wanted, list | tuple) else [wanted], _File(engine, language)
    blocks = list(
        dict.fromkeys("\n".join(map(_folded, lines)) for name in names for lines in file.functions(name))
    )
    support = files(__package__).joinpath(language.support).read_text(encoding="utf-8").strip().split("\n\n")
    blocks = [*_called(support, "".join(blocks)), "# The formulas", *blocks]
    # An argument of the same name would hide a function from itself.
    blocks += [
        language.syntax["assign"].format(name, f"@{name}") for name in names if name in file.names.values()
    ]

    def own(found: re.Match[str]) -> str:
        word = found[1]
        while word in file.names.values():
            word += "_"
        return word

    subject = "".join(each if each.isprintable() else " " for each in engine.model.name or "a declared model")
    heading = [
        "# Derived by infogeo. Indices follow the order of the parameters.",
        *(
            f"# {name}: {numerical(name).title}, {_SCALES.get(name, 'for one observation')}."
            for name in names
        ),
        f"# Model: {subject}",
    ]
    source = _OWN.sub(own, ("\n\n" if language.syntax["end"] else "\n\n\n").join(blocks))
    source = re.sub(r"(?m)^((?:import|from) .*)\n+(?=import|from)", r"\1\n", source)
    return "\n".join(heading) + "\n\n" + re.sub(r"(?m) (\w+) as \1$", r" \1", source) + "\n"
