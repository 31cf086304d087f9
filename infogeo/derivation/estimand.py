"""The bias and variance of the estimate of any function ψ of the parameters, and the mean of any statistic.

By the delta method, E[ψ(ω̂)] = ψ + (ψ_a k₂^a + ψ_ab g^ab/2)/N, and its variance is ψ_a g^ab ψ_b/N.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import flint
import numpy as np
import sympy as sp

from infogeo.derivation.engine import Engine
from infogeo.derivation.functionals import Functional
from infogeo.derivation.symbols import published, simplified
from infogeo.errors import ArgumentError, IrregularModelError
from infogeo.expectation import expect_formula
from infogeo.expectation.checked import Formula, parts
from infogeo.expectation.limits import value_at
from infogeo.expectation.numerical.adaptive import Quadrature
from infogeo.expectation.regularity import off_poles, spelled
from infogeo.model import Model
from infogeo.model.atoms import at_atom, piece_by_piece
from infogeo.model.balls import balls, evaluate
from infogeo.model.grammar import Parser
from infogeo.model.linked import LinkedModel
from infogeo.model.probes import Point
from infogeo.model.quantities import parse_quantity
from infogeo.model.structure import switches
from infogeo.theory.geometry import delta_bias, delta_variance

_SHOWN = 100  # parts of one formula in a summary


class EstimandAt(NamedTuple):
    """The bias and the variance are each to be divided by N. With a kink the bias is NaN."""

    value: Any
    bias: Any
    variance: Any


@lru_cache(maxsize=128)
def _functional(model: Model, quantity: sp.Expr) -> Functional:
    return Functional(model, quantity.xreplace(model.links()) if isinstance(model, LinkedModel) else quantity)


def functional(model: Model, text: str) -> Functional:
    return _functional(model, parse_quantity(model, text))


def with_covariates(found: Functional, point: Point, given: Mapping[str, Any] | None) -> Point:
    """Return the model's own part of the point, with the covariates that the quantity depends on."""
    model = found.model
    point = {s: v for s, v in point.items() if s.name in model.symbols} | model.numbers(
        given or {}, list(model.covariates)
    )
    needed = (
        model.covariate_symbols if found.parts else found.value.free_symbols & set(model.covariate_symbols)
    )
    if missing := sorted(symbol.name for symbol in needed if symbol not in point):
        raise ArgumentError(f"the quantity depends on {', '.join(missing)}: give a value with given=.")
    return point


@dataclass(frozen=True, eq=False)
class Estimand:
    """A function of the parameters. `bias` and `variance` are those of its estimate, to be divided by N."""

    derivation: Any
    text: str

    @cached_property
    def functional(self) -> Functional:
        return functional(self.derivation.model, self.text)

    def _published(self, expression: sp.Expr) -> sp.Expr:
        model = self.derivation.model
        return published(model, self.functional.written(simplified(self.derivation.engine.model, expression)))

    def _formula(self, name: str) -> np.ndarray:
        return self.derivation.engine.formula(name).value

    @cached_property
    def value(self) -> sp.Expr:
        return published(self.derivation.model, self.functional.written(self.functional.value))

    @cached_property
    def bias(self) -> sp.Expr:
        found = self.functional
        return self._published(
            delta_bias(found.gradient, found.hessian, self._formula("inverse_metric"), self._formula("bias"))
        )

    @cached_property
    def variance(self) -> sp.Expr:
        return self._published(delta_variance(self.functional.gradient, self._formula("inverse_metric")))

    @property
    def condition(self) -> sp.Basic:
        """Where the formulas hold. The bias and variance also need the model's own to exist."""
        return published(self.derivation.model, self.functional.written(self.functional.condition))

    def at(self, values: Mapping[str, Any], digits: int | None = None) -> EstimandAt:
        """Return the three as numbers. The values include those of any covariates that it depends on."""
        covariates = self.derivation.model.covariates
        given = {name: value for name, value in values.items() if str(name) in covariates}
        rest = {name: value for name, value in values.items() if name not in given}
        return self.derivation.at(rest, digits).quantity(self.text, given)

    def __repr__(self) -> str:
        lines = [f"The estimate of {self.text}"]
        for name in ("value", "variance", *["bias"] * self.derivation.has("bias")):
            formula = getattr(self, name)
            lines.append(
                f"  {name:<10}{formula if len(parts(np.array(formula))) < _SHOWN else f'(long: see .{name})'}"
            )
        return "\n".join(lines)


@lru_cache(maxsize=128)
def _statistic(model: Model, text: str) -> tuple[Model, sp.Expr]:
    """Return a function of the outcome, and the model with a cut wherever that changes its formula."""
    x = model.variable_symbols[0]
    # The model's own symbol knows its sign, which an atom need not share.
    outcome = sp.Symbol(x.name, extended_real=True) if model.atoms else x
    parser = Parser(text, {**model.symbols, x.name: outcome}, "the statistic")
    value = parser.condition()
    parser.expect("")
    value = value if isinstance(value, sp.Expr) else sp.Piecewise((1, value), (0, True))
    at_atoms = [at_atom(value, outcome, *atom) for atom in enumerate(model.atoms, 1)]
    value = value.xreplace({outcome: x})
    counts = [model.symbols[name] for name, domain in model.variables.items() if domain.integer]
    cuts = [sp.Ne(u, 0) for u in switches(value) if u.has(*model.variable_symbols) and not u.has(*counts)]
    return (
        model.redeclared(density=model.density, support=sp.And(model.support, *cuts)) if cuts else model
    ), piece_by_piece(x, value, at_atoms)


@lru_cache(maxsize=128)
def _expectation(engine: Engine, text: str) -> Formula:
    model, statistic = _statistic(engine.model, text)
    engine.admit(None)
    return expect_formula(model, [statistic], engine.table)


def expectation(engine: Engine, text: Any) -> Formula:
    """Return the mean of a statistic, or the probability of a condition."""
    if not isinstance(text, str):
        raise ArgumentError(f"a statistic is text, such as 'log(x)', not {text!r}.")
    return _expectation(engine, text)


def expectation_at(engine: Engine, text: str, point: Point, digits: int) -> flint.arb:
    if not engine.table and (formula := expectation(engine, text)).closed:
        if not evaluate([formula.condition], balls(point))[0]:
            raise IrregularModelError(f"the mean diverges at {spelled(point)}: it needs {formula.condition}.")
        return value_at(formula.value, point, digits, "the mean")[0]
    model, statistic = _statistic(engine.model, text)
    quadrature = Quadrature(model, off_poles(model, point, digits), digits, engine.table)
    return quadrature.mean(lambda at: (at(statistic), at(sp.S.One)), "the mean")
