"""A reader of a report's LaTeX, which works out each formula from its printed text alone."""

import re
from dataclasses import dataclass
from itertools import permutations

import mpmath
import numpy as np
import sympy as sp

from infogeo.derivation.batch import BatchMoments
from infogeo.expectation import expect_at
from infogeo.latex.text import symbol_names
from infogeo.model.balls import balls, evaluate

SPACING = r"\\(?:left|right|[Bb]ig[lr]|times|cdot|quad)(?![a-z])|\\[!, ]|\{\}|&"
SPELLINGS = {
    r"([A-Z]_\{\d+\})\([a-z]\)": r"\1",
    r"\\overset\{(.)\}\{\\Gamma\}": r"\\Gamma\1 ",
    r"\\gamma\^\{2\}_\{\\mathrm\{Efron\}\}": r"\\efron ",
    r"(\\?\w+)_\{\\mathrm\{J\}\}": r"\\jeffreys\1 ",
    r"k_\{2\}\(\\hat\{\\\w+\}\^\{(\w)\}\)|k_\{2\}\(\\hat\{(\\?\w+)\}\)": r"\\bias_{\1\2}",
    r"\\(?:operatorname|mathrm|mathbb)\{(\w+)\}": r"\\op\1 ",
    r"\\[td]frac": r"\\frac",
    r"\\,\s*d(\\?[a-z]+)": r" \\dee \1 ",
    r"\\\{|\[": "(",
    r"\\\}|\]": ")",
    SPACING: " ",
    r"jeffreys\\": "jeffreys",
}
FUNCTIONS = {r"\log": sp.log, r"\exp": sp.exp, r"\zeta": sp.zeta, r"\opB": sp.beta, r"\Phi": sp.lerchphi}
FUNCTIONS |= {
    r"\Gamma": lambda *z: sp.uppergamma(*z) if z[1:] else sp.gamma(*z),
    r"\operfc": sp.erfc,
    r"\operf": sp.erf,
    r"\opEi": sp.Ei,
}
WITH_ORDER = {"K": sp.besselk, "I": sp.besseli, r"\opLi": sp.polylog, r"\opE": sp.expint}
MEAN = sp.Function("mean")


def tokens(latex):
    for pattern, replacement in SPELLINGS.items():
        latex = re.sub(pattern, replacement, latex)
    return re.findall(r"\\[A-Za-z]+|\d+\.?\d*|\S", latex)


@dataclass
class Indexed:
    """An array with a letter for each axis. A repeated letter is summed, but for N, the sample space."""

    letters: str
    array: np.ndarray

    def __mul__(self, other):
        other = other if isinstance(other, Indexed) else Indexed("", np.array(float(other)))
        both = self.letters + other.letters
        kept = "".join(sorted({each for each in both if both.count(each) == 1 or each == "N"}))
        return Indexed(kept, np.einsum(f"{self.letters},{other.letters}->{kept}", self.array, other.array))

    def __add__(self, other):
        left, right = self * 1, Indexed("", np.array(1.0)) * other
        assert left.letters == right.letters
        return Indexed(left.letters, left.array + right.array)

    def __pow__(self, power):
        return (
            Indexed(self.letters, np.linalg.inv(self.array))
            if power == -1
            else Indexed(self.letters, self.array ** float(power))
        )

    __rmul__, __radd__ = __mul__, __add__


class Parser:
    def __init__(self, latex, report):
        self.tokens, self.report = [*tokens(latex), "$"], report

    def take(self, *wanted):
        return self.tokens.pop(0) if self.tokens[0] in wanted else None

    def whole(self):
        value = self.sum()
        assert self.tokens == ["$"], self.tokens
        return value

    def sum(self):
        total = self.product(-1 if self.take("+", "-") == "-" else 1)
        while sign := self.take("+", "-"):
            term = self.product(-1 if sign == "-" else 1)
            total = term + total if isinstance(term, Indexed) else total + term
        return total

    def product(self, value):
        while self.tokens[0] not in ("+", "-", ")", "}", ",", "$", "|", r"\dee") or self.tokens[:2] == [
            "|",
            "{",
        ]:
            factor = self.atom()
            while mark := self.take("^", "!"):
                factor = factor ** self.atom() if mark == "^" else sp.factorial(factor)
            value = factor * value
        return value

    def arguments(self):
        closing = {"(": ")", "{": "}"}[self.tokens.pop(0)]
        found = [self.sum()]
        while self.take(","):
            found.append(self.sum())
        assert self.take(closing), self.tokens
        return found

    def script(self):
        end = self.tokens.index("}")
        found, self.tokens = self.tokens[2:end], self.tokens[end + 1 :]
        return [token for token in found if token not in ",()"]

    def atom(self):
        if self.tokens[0] in "({":
            (value,) = self.arguments()
            return value
        token = self.tokens.pop(0)
        if token[0].isdigit():
            return sp.Rational(token)
        if token == "|":
            value = self.atom()
            assert self.take("|")
            return abs(value)
        if token == r"\frac":
            return self.atom() / self.atom()
        if token == r"\sqrt":
            return self.atom() ** sp.S.Half
        if token == r"\det":
            return Indexed("", np.linalg.det(self.atom().array))
        if token in (r"\int", r"\sum"):
            assert self.take("_")
            variable = (
                sp.Symbol(self.tokens.pop(1)) if token == r"\sum" and self.tokens.pop(2) == "=" else None
            )
            low, _, high = self.atom(), self.take("^"), self.atom()
            body = self.product(1) if variable else self.sum()
            variable = variable or (self.take(r"\dee") and self.atom())
            return (sp.Sum if token == r"\sum" else sp.Integral)(body, (variable, low, high))
        if token == r"\partial":
            place, count = int(self.script()[0]) - 1, self.atom() if self.take("^") else 1
            call, order = self.atom(), sp.Dummy()
            free = call.func(*(order if i == place else each for i, each in enumerate(call.args)))
            return sp.Subs(sp.Derivative(free, (order, count)), order, call.args[place])
        if token == r"\opE" and self.tokens[0] == "(":
            return self.report.mean(self.atom())
        if token == r"\psi":
            order = self.atom() if self.take("^") else sum(1 for _ in iter(lambda: self.take("'"), None))
            return sp.polygamma(order, self.atom())
        if token in WITH_ORDER and self.take("_"):
            return WITH_ORDER[token](self.atom(), self.atom())
        if token in FUNCTIONS:
            return FUNCTIONS[token](*(self.arguments() if self.tokens[0] in "({" else [self.atom()]))
        return self.report.name(token, self)


class Report:
    """The equations of a report, with the parameters at a point."""

    def __init__(self, source, model, values):
        self.model, self.point = model, model.point(values)
        names = symbol_names(model.symbols.values())
        self.symbols = {"".join(tokens(latex)): symbol for symbol, latex in names.items()}
        self.labels = ["".join(tokens(names[symbol])) for symbol in model.parameter_symbols]
        self.count = re.search(r"over the \$\{(\w)\}\$ parameters|$", source)[1]
        self.equations, self.decimals, self.known = {}, {}, {}
        for body in re.findall(r"\\begin\{align\*\}(.*?)\\end\{align\*\}", source, re.DOTALL):
            body = re.sub(r"(\\qquad|&\\quad) \\text\{if \}.*?(?= \\\\\n|$)|\\text\{where\}\\ ", "", body)
            for equation in re.split(r" \\\\\n(?!&|\s*\\\\\n)|, \\quad ", body):
                left, _, right = equation.replace("\\\\\n", " ").partition("=")
                key = " ".join(tokens(left))
                self.equations[key], _, self.decimals[key] = right.partition(r"\approx")
        points = {symbol: np.array([float(value)]) for symbol, value in self.point.items()}
        with np.errstate(all="ignore"):
            self.nodes = BatchMoments(model, points, 3, fine=True)

    def read(self, latex):
        return Parser(latex, self).whole()

    def mean(self, value):
        if not isinstance(value, Indexed):
            return MEAN(value)
        kept = value.letters.replace("N", "")
        return Indexed(kept, np.einsum(f"{value.letters},N->{kept}", value.array, self.nodes.masses))

    def name(self, token, parser):
        scripts = ""
        while parser.tokens[0] == "_" or (
            parser.tokens[0] == "^" and token in ("g", r"\kappa") and token not in self.symbols
        ):
            upper, found = parser.tokens[0] == "^", parser.script()
            if f"{token}_{{{found[0]}}}" in self.symbols:
                return self.symbols[f"{token}_{{{found[0]}}}"]
            if found[0].isdigit():
                return self.read(self.equations[f"{token} _ {{ {found[0]} }}"])
            token, scripts = token + "^" * upper, scripts + "".join(found)
        if token == r"\ell":
            return Indexed(scripts + "N", self.nodes.derivatives[len(scripts) - 1])
        if scripts or token in self.equations:
            return Indexed(scripts, self.tensor(token, len(scripts)))
        constants = {
            r"\pi": sp.pi,
            r"\gamma": sp.EulerGamma,
            r"\ope": sp.E,
            r"\infty": sp.oo,
            self.count: len(self.labels),
        }
        return (constants | self.symbols).get(token, sp.Symbol(token))

    def number(self, value):
        if isinstance(value, Indexed):
            return (value * 1).array
        value = sp.sympify(value)
        for part in value.atoms(MEAN, sp.Integral, sp.Sum) - self.known.keys():
            if isinstance(part, MEAN):
                found = expect_at(self.model, part.args, self.point, 12)[0]
            else:
                ((variable, *ends),) = part.xreplace(self.point).limits
                function = sp.lambdify(variable, part.function.xreplace(self.point), "mpmath", cse=True)
                with mpmath.workdps(20):
                    found = (mpmath.nsum if isinstance(part, sp.Sum) else mpmath.quad)(
                        function, [mpmath.mpf(float(e)) for e in ends]
                    )
            self.known[part] = sp.Rational(str(found))
        return np.array(float(evaluate([value.xreplace(self.known)], balls(self.point))[0]))

    def matrix(self, latex):
        rows = re.split(r"\\\\(?:\[.*?\])?", re.sub(r"\\(begin|end)\{pmatrix\}", "", latex))
        return np.array(
            [[self.number(self.read(entry)) for entry in row.split("&") if entry.strip()] for row in rows]
        )

    def value(self, latex):
        return self.matrix(latex) if "pmatrix" in latex else self.number(self.read(latex))

    def tensor(self, token, rank):
        """Return what a sign stands for: a number, a matrix, a contraction, or entries that are listed."""
        if (token, rank) not in self.known:
            self.known[token, rank] = self._tensor(token, rank)
        return self.known[token, rank]

    def _tensor(self, token, rank):
        stem, found = re.escape(token.rstrip("^")), np.zeros((len(self.labels),) * rank)
        script = (
            r" \^ \{ (.*?) \}"
            if token[-1] == "^" and rank == 2
            else r" _ \{ ([^}]*) \}" + r" \^ \{ (.*) \}" * (token[-1] == "^")
        )
        for key, latex in self.equations.items():
            if key == (f"{token[:-1]} ^ {{ - 1 }}" if token[-1] == "^" else token) and (
                rank == 0 or "pmatrix" in latex or latex.strip() == "0"
            ):
                return found + self.value(latex)
            if match := re.fullmatch(rf"(?:\( )?{stem}{script}(?: \))?", key):
                index = [each for each in " ".join(match.groups()).split() if each not in ",()"]
                if len(index) != rank:
                    continue
                if index[0] not in self.labels:
                    return self.value(latex)
                places = [self.labels.index(each) for each in index]
                pair = 2 if "," in key or "(" in key else rank
                for order in permutations(places[:pair]):
                    found[(*order, *places[pair:])] = self.value(latex)
        return found
