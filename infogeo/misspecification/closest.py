"""The member of a model that is closest to a truth outside it, as numbers.

A large sample's maximum picks among the local maxima, and Newton's method on the expected score refines it.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from infogeo.derivation.design import covariate_columns, joint, table
from infogeo.derivation.products import by_quadrature
from infogeo.errors import FitError, IrregularModelError, PrecisionError
from infogeo.expectation.numerical.adaptive import DOUBLE_DIGITS, Quadrature
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.expectation.table import Table
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.misspecification.truth import Truth, roughly_closest
from infogeo.model import Model
from infogeo.model.arithmetic import exact, substitute
from infogeo.model.derivatives import derivatives, partials
from infogeo.model.probes import Point
from infogeo.theory.jets import Indices, monomials
from infogeo.theory.tensors import inverse

_MOST_STEPS = 25
_ARRIVED = 1e-9  # a step, in standard deviations of one observation's estimate; the next would be its square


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


def require_finite_distance(problem: Problem, point: Point, near: Sequence[float]) -> None:
    log_density = substitute(problem.model.log_density, problem.renamed)
    try:
        with suppress(PrecisionError):  # a kink slows quadrature, and says nothing of the tails
            by_quadrature(problem.quadrature(point, near), [log_density], [(0,)], "the distance")
    except IrregularModelError:
        raise IrregularModelError(
            "the model's log-density has no mean under the truth, whose tails are too heavy for it: the "
            "Kullback-Leibler distance between them is infinite. Choose a model with heavier tails."
        ) from None


def fixed_at(model: Model, point: Point, parameters: bool = True) -> Model:
    """Return the model with its constants, and perhaps its parameters, set by name from the point."""
    names = {*model.constants, *(model.parameters if parameters else ())}
    return model.fix({s.name: value for s, value in point.items() if s.name in names}) if names else model


def closest_at(problem: Problem, point: Point) -> np.ndarray:
    """Return ω₀, at these values of the truth's symbols."""
    model, m = fixed_at(problem.model, point, parameters=False), len(problem.unknowns)
    design = fixed_at(problem.design, point) if isinstance(problem.design, Model) else problem.design
    closest = roughly_closest(model, Truth(fixed_at(problem.truth, point), (), design))
    require_finite_distance(problem, point, list(closest))
    slopes = problem.derivatives(2)
    places = {index: place for place, index in enumerate(slopes)}
    pairs = [[places[min(a, b), max(a, b)] for a in range(m)] for b in range(m)]
    for _ in range(_MOST_STEPS):
        quadrature = problem.quadrature(point, list(closest))
        means = by_quadrature(
            quadrature, list(slopes.values()), monomials(len(slopes), [1]), "the expected score"
        )
        score, sensitivity = doubles(means[:m]), -doubles(means)[pairs]
        try:
            np.linalg.cholesky(sensitivity)
        except np.linalg.LinAlgError:
            break
        step = inverse(sensitivity) @ score
        if np.sqrt(abs(step @ score)) < _ARRIVED or np.all(np.abs(step) <= 4 * np.spacing(np.abs(closest))):
            negligible = np.abs(closest + step) < _ARRIVED**1.5 * np.sqrt(np.diag(inverse(sensitivity)))
            return np.where(negligible, 0.0, closest + step)
        while not np.isfinite(unconstrained(model).from_parameters(closest + step)).all():
            step /= 2
        closest = closest + step
    raise FitError(
        "no single member of the model is closest to the truth: the distance levels off, or falls toward "
        "an edge of the parameter space. Fix the parameter that runs to its edge, with fix()."
    )
