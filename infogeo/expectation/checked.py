"""From results near single points to one formula for the whole model, checked against quadrature.

An exact result holds wherever the signs that it trusted do. So it is derived once for each pattern of signs
among the probes (ξ > 0 and ξ < 0), and the results must agree with quadrature and with each other. If they do
not, the integrals are left in place, which is always right.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo.errors import IrregularModelError, PrecisionError, UnsupportedError
from infogeo.expectation.numerical.adaptive import Quadrature
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.expectation.regularity import MAX_QUADRATURE_DIMENSIONS, outside_variables
from infogeo.expectation.symbolic.conditions import condition
from infogeo.expectation.symbolic.exact import Exact, is_positive_at
from infogeo.expectation.symbolic.unevaluated import UnevaluatedIntegrator
from infogeo.expectation.table import Table
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.named_integrals import IntegralCall
from infogeo.model.probes import NEAR_ONE, Point, probes

MAX_SIGN_PATTERNS = 6
_MARGIN = 0.3  # nearer than this to divergence, quadrature is slow

# Exact values and what they need; and at a point, the values by quadrature with the size of each entry.
Derive = Callable[[Exact], tuple[np.ndarray, set[sp.Expr]]]
Measure = Callable[[Point, int], tuple[Any, Any]]


@dataclass(frozen=True)
class Formula:
    """An array of expressions, where it holds, and how it was found."""

    value: np.ndarray
    condition: sp.Basic
    methods: tuple[str, ...]

    @cached_property
    def closed(self) -> bool:
        return not any(isinstance(node, sp.Integral | sp.Sum | IntegralCall) for node in parts(self.value))


def replaced(array: np.ndarray, replacements: dict) -> np.ndarray:
    """Return the array with subexpressions replaced, and each shared part rebuilt only once."""
    known = dict(replacements)

    def rebuilt(node: sp.Basic) -> sp.Basic:
        if node not in known:
            parts = tuple(map(rebuilt, node.args))
            known[node] = (
                node if all(a is b for a, b in zip(parts, node.args, strict=True)) else node.func(*parts)
            )
        return known[node]

    return (
        np.array([rebuilt(entry) for entry in array.flat], dtype=object).reshape(array.shape)
        if known
        else array
    )


@dataclass(frozen=True)
class _Case:
    """A result, with what must be positive for it to converge, and for its signs to hold."""

    engine: Exact
    value: np.ndarray
    needs: set[sp.Expr]
    signs: set[sp.Expr]


class Checked:
    """The exact engines of one model, one for each pattern of signs met so far."""

    def __init__(
        self,
        model: Model,
        integrands: Sequence[sp.Expr],
        table: Table | None = None,
        multiplied: bool = False,
    ) -> None:
        self.model, self.integrands, self.table, self.multiplied = model, integrands, table, multiplied
        self.engines: list[Exact] = []
        self.dimensions = sum(not domain.integer for domain in model.variables.values())
        self.digits = 9 if self.dimensions < MAX_QUADRATURE_DIMENSIONS else 5
        points = [point for spread in (0.5, 1, 1.5, 2.5) for point in islice(probes(model, spread), 12)]
        if self.dimensions > 1:  # in case the first lies on a singular edge
            points[1:1] = islice(probes(model, NEAR_ONE), 1)
        averaged = table.symbols if table else ()
        self.points = [
            {s: value for s, value in outside_variables(model, point).items() if s not in averaged}
            for point in points
        ]

    @cached_property
    def plain(self) -> Exact:
        return Exact(self.model, self.points[0], self.integrands, self.table, search=False)

    def _cases(self, derive: Derive) -> list[_Case]:
        found: list[tuple[Exact, np.ndarray, set[sp.Expr]]] = []
        for point in self.points:
            if len(found) <= MAX_SIGN_PATTERNS and not any(engine.covers(point) for engine, *_ in found):
                if (engine := next((known for known in self.engines if known.covers(point)), None)) is None:
                    engine = Exact(self.model, point, self.integrands, self.table, multiplied=self.multiplied)
                    self.engines.append(engine)
                found.append((engine, *derive(engine)))

        def varies(positive: sp.Expr) -> bool:
            return not all(is_positive_at(positive, tuple(point.items())) for point in self.points)

        return [
            _Case(engine, value, needs, set(filter(varies, engine.trusted())))
            for engine, value, needs in found
        ]

    def formula(self, derive: Derive, measure: Measure, what: str) -> Formula:
        every = self._cases(derive)
        cases = [case for case in every if condition(self.model, [case.needs | case.signs]) is not sp.false]
        if not cases:
            raise IrregularModelError(
                f"{what} does not exist: its expectation diverges for all parameter values."
            )
        first, holds = cases[0].engine, condition(self.model, [case.needs | case.signs for case in cases])
        if len(every) <= MAX_SIGN_PATTERNS:
            for value in self._candidates(cases):
                if self._confirmed(cases, value, measure):
                    return Formula(replaced(value, first.unevaluated.integrals), holds, tuple(first.methods))
        value = replaced(derive(self.plain)[0], self.plain.unevaluated.integrals)
        return Formula(value, sp.true, tuple(self.plain.methods))

    def _candidates(self, cases: list[_Case]) -> Iterator[np.ndarray]:
        """Yield the first case's result, made free of its signs; then all the results, side by side."""
        first = cases[0]
        signed = (
            n for n in parts(first.value) if isinstance(n, sp.log) or (n.is_Pow and not n.exp.is_Integer)
        )
        unsigned = {n: n.func(sp.Abs(n.args[0]), *n.args[1:]) for n in signed if n.args[0] in first.signs}
        yield replaced(first.value, unsigned)
        if len(cases) > 1 and not any(case.engine.unevaluated.integrals for case in cases):
            where = [*(condition(self.model, [case.signs]) for case in cases[:-1]), sp.true]
            joined = np.vectorize(
                lambda *values: sp.Piecewise(*zip(values, where, strict=True)), otypes=[object]
            )
            yield joined(*(case.value for case in cases))

    def _confirmed(self, cases: list[_Case], value: np.ndarray, measure: Measure) -> bool:
        """Return whether the value agrees with quadrature under every pattern of signs."""
        if self.dimensions > MAX_QUADRATURE_DIMENSIONS:
            return len(cases) == 1
        agreements, errors = [], []
        for case in cases:
            safe = (p for p in self.points if all(need > _MARGIN for need in evaluate(case.needs, balls(p))))
            for point in islice(
                filter(case.engine.covers, safe), 10 if case.engine.unevaluated.integrals else 3
            ):
                try:
                    agreements.append(self._agrees(cases[0].engine, value, point, measure))
                    break
                except (PrecisionError, UnsupportedError, IrregularModelError) as error:
                    errors.append(error)
                    if sum(not isinstance(past, IrregularModelError) for past in errors) > 2:
                        break
        if not agreements and errors and all(isinstance(error, IrregularModelError) for error in errors):
            raise errors[0]
        return bool(agreements) and all(agreements)

    def _agrees(self, engine: Exact, value: np.ndarray, point: Point, measure: Measure) -> bool:
        measured, size = measure(point, self.digits)
        if list(engine.methods) == [
            UnevaluatedIntegrator.method
        ]:  # integrals as they were written need only exist
            return True
        with flint.ctx.workprec(512):
            known = balls(point)
        if left := engine.unevaluated.means_of:
            names = list(parts(value) & set(left))
            quadrature = Quadrature(
                self.model,
                point,
                self.digits + (8 if len(self.model.variables) == 1 and not self.table else 0),
                self.table,
            )
            if names:
                means = quadrature.mean(
                    lambda at: (at([left[name] for name in names]), at(sp.S.One)), "an integral"
                )
                known |= {name: flint.arb(mean).mid() for name, mean in zip(names, means, strict=True)}
        with flint.ctx.workprec(512):
            found = doubles(evaluate(value.flat, known)).reshape(value.shape)
        return bool(
            np.all(np.abs(found - doubles(measured)) <= 10.0 ** (2 - self.digits) * (size + np.abs(found)))
        )


def parts(array: np.ndarray) -> set[sp.Basic]:
    """Return every subexpression. sympy's own walks would visit a shared part each time that it occurs."""
    seen, stack = set(), list(array.flat)
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            stack += node.args
    return seen


def expect_formula(model: Model, integrands: Sequence[sp.Expr], table: Table | None = None) -> Formula:
    """Return E[f] for each integrand, with the condition under which they all converge.

    A symbol that the model does not declare is taken to lie between 0 and 1 while its signs are read.
    """
    expressions = [sp.sympify(integrand, strict=True) for integrand in integrands]
    foreign = sorted(
        sp.Tuple(*expressions).free_symbols - set(model.symbols.values()), key=sp.default_sort_key
    )
    checked = Checked(model, expressions, table)
    extra = {symbol: sp.Rational(37, 211 + 10 * place) for place, symbol in enumerate(foreign)}
    checked.points = [point | extra for point in checked.points]

    def derive(engine: Exact) -> tuple[np.ndarray, set[sp.Expr]]:
        means, needs = engine.means(lambda convert: convert(expressions))
        return np.array([mean.expr() for mean in means], dtype=object), needs

    def measure(point: Point, digits: int) -> tuple[Any, Any]:
        def integrand(at: Any) -> tuple[np.ndarray, np.ndarray]:
            return at(expressions), at(sp.S.One)

        quadrature = Quadrature(model, point, digits, table)
        return quadrature.mean(integrand, "an expectation"), doubles(quadrature.last_size)

    return checked.formula(derive, measure, "an expectation")


def expect(model: Model, integrands: Sequence[sp.Expr]) -> list[sp.Expr]:
    """Return E[f] for each integrand, with an Integral or a Sum left where there is no closed form."""
    return list(expect_formula(model, integrands).value) if len(integrands) else []
