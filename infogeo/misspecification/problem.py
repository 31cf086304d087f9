"""A model set against a truth, in one set of symbols."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy as sp

from infogeo.derivation.design import covariate_columns, joint, table
from infogeo.expectation.numerical.adaptive import DOUBLE_DIGITS, Quadrature
from infogeo.expectation.table import Table
from infogeo.model import Model
from infogeo.model.arithmetic import exact
from infogeo.model.derivatives import derivatives, partials
from infogeo.model.probes import Point
from infogeo.theory.jets import Indices, monomials


@dataclass(frozen=True, eq=False)
class Problem:
    """A model set against a truth. `population` joins the truth and the design, with ω₀ as constants."""

    model: Model
    truth: Model
    design: Any
    population: Model
    table: Table | None
    unknowns: tuple[sp.Symbol, ...]
    renamed: Mapping[sp.Symbol, sp.Symbol]  # from the model's symbols to the population's

    @property
    def symbols(self) -> list[sp.Symbol]:
        """Those that the results are functions of."""
        every = (*self.population.constant_symbols, *self.population.parameter_symbols)
        return [symbol for symbol in every if symbol not in self.unknowns]

    def derivatives(self, order: int) -> dict[Indices, sp.Expr]:
        """Return the log-density's derivatives through this order, in the population's symbols."""
        found = {
            (a, *(a + b for b in index)): derivative
            for a, score in enumerate(derivatives(self.model)[0])
            for index, derivative in partials(
                score.xreplace(self.renamed), self.unknowns[a:], order - 1
            ).items()
        }
        return {index: found[index] for index in monomials(len(self.unknowns), range(1, order + 1))}

    def quadrature(self, point: Point, closest: Sequence[float]) -> Quadrature:
        cheap = len(self.population.variables) == 1 and self.table is None
        values = point | dict(zip(self.unknowns, map(exact, closest), strict=True))
        return Quadrature(self.population, values, 14 if cheap else DOUBLE_DIGITS, self.table)


def pose(model: Model, truth: Model, design: Any) -> Problem:
    """A constant of the model is the truth's symbol of the same name, if it has one."""
    base = joint(truth, design) if isinstance(design, Model) else truth
    suffix = "_0"
    while any(name + suffix in {**base.symbols, **model.symbols} for name in model.parameters):
        suffix += "0"
    fresh = {s: sp.Symbol(s.name + suffix, **s.assumptions0) for s in model.parameter_symbols}
    constants = {name: domain for name, domain in model.constants.items() if name not in base.symbols}
    constants |= {
        **base.constants,
        **{new.name: model.parameters[s.name].at(fresh) for s, new in fresh.items()},
    }
    roles: Any = {"constants": constants, "covariates": base.covariates, "support": base.support}
    population = Model(base.density, base.variables, base.parameters, **roles)
    renamed = {s: population.symbols[fresh.get(s, s).name] for s in model.symbols.values()}
    rows = table(population, covariate_columns(population, design)) if isinstance(design, Mapping) else None
    return Problem(model, truth, design, population, rows, tuple(renamed[s] for s in fresh), renamed)
