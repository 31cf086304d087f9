"""`derive_misspecified`: the estimate's moments, and what bagging gains or loses, when the model is wrong.

The notation is that of section 3.1 of Fushiki, Komaki and Aihara.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import numpy as np
import sympy as sp

from infogeo.derivation.derivation import derive
from infogeo.derivation.products import by_quadrature, exactly
from infogeo.derivation.symbols import published
from infogeo.errors import (
    ArgumentError,
    FitError,
    IrregularModelError,
    LimitError,
    PrecisionError,
    UnsupportedError,
)
from infogeo.expectation import check_density, expect_formula
from infogeo.expectation.checked import replaced
from infogeo.expectation.regularity import outside_variables, varied_probes
from infogeo.expectation.symbolic.conditions import condition
from infogeo.latex import Section, document, notebook
from infogeo.misspecification.closest import closest_at
from infogeo.misspecification.exact_roots import solve
from infogeo.misspecification.moments import Moments, moments, sections, tensors
from infogeo.misspecification.problem import Problem, pose
from infogeo.misspecification.support import containment
from infogeo.misspecification.truth import checked_design, checked_truth
from infogeo.model import Model, require_model
from infogeo.model.algebra.field import Field
from infogeo.model.algebra.rational import NoClosedFormError
from infogeo.model.arithmetic import exact
from infogeo.model.balls import balls, evaluate
from infogeo.model.probes import Point, probes
from infogeo.model.structure import flaw, moving_conditions
from infogeo.results import by_fields

_DIGITS = 12  # shown of a number that has no closed form


def _quantity(name: str, doc: str) -> Any:
    def value(self: "Misspecified") -> Any:
        found = getattr(self._formulas[0], name)
        return dict(found) if isinstance(found, dict) else found

    return property(value, doc=doc)


@dataclass(frozen=True, eq=False)
class Misspecified:
    """Formulas in the truth's symbols. What has no closed form is a Float, or with symbols left, implicit."""

    model: Model
    truth: Model
    design: Any = None

    closest = _quantity("closest", "ω₀ by name. One that stays a symbol is defined by `equations`.")
    score_covariance = _quantity("score_covariance", "I_ab = E[l_a l_b].")
    sensitivity = _quantity("sensitivity", "J_ab = -E[l_ab].")
    third_derivatives = _quantity("third_derivatives", "K_abc = E[l_abc].")
    connection = _quantity("connection", "[a, b, c] is Γ_ab,c = E[l_ab l_c].")
    covariance = _quantity("covariance", "s^ab, where Cov[ω̂] = s/N + O(N⁻²).")
    bias = _quantity("bias", "k₂, where E[ω̂] = ω₀ + k₂/N + O(N⁻²).")
    risk_improvement = _quantity(
        "risk_improvement", "The 1/N coefficient of plug-in risk - nonparametric risk."
    )
    parametric_risk_improvement = _quantity(
        "parametric_risk_improvement", "The same for the parametric bootstrap."
    )
    resampling_cost = _quantity(
        "resampling_cost", "What T plain resamples add to each bootstrap's risk, times NT."
    )

    @property
    def equations(self) -> tuple[sp.Expr, ...]:
        """The expected scores, which vanish at ω₀, if any part of ω₀ is left as a symbol."""
        return self._formulas[1]

    @property
    def condition(self) -> sp.Basic:
        """Where the truth is within the model's support, the means converge, and ω₀ is in its domain."""
        return self._formulas[2]

    @property
    def closed_form(self) -> bool:
        values = [*self.closest.values(), self.covariance, self.bias]
        return not self.equations and not sp.Tuple(*values).has(sp.Float, sp.Integral, sp.Sum)

    @cached_property
    def _problem(self) -> Problem:
        return pose(self.model, self.truth, self.design)

    def at(self, values: Mapping[str, Any] | None = None) -> Moments:
        """Return the same quantities as floats and arrays, at these values of the truth's symbols."""
        population = self._problem.population
        point = population.numbers({} if values is None else values, [s.name for s in self._problem.symbols])
        if missing := [s.name for s in self._problem.symbols if s not in point]:
            raise ArgumentError(f"a value is needed for {', '.join(missing)}.")
        return _numbers(self._problem, point) if point else self._only_point

    @cached_property
    def _only_point(self) -> Moments:
        return _numbers(self._problem, {})

    @cached_property
    def _formulas(self) -> tuple[Moments, tuple[sp.Expr, ...], sp.Basic]:
        problem, own = self._problem, dict(self.truth.own_symbols)
        numbers = None if problem.symbols else self.at()
        within = containment(problem)
        found: Any = None
        with suppress(LimitError, NoClosedFormError):
            found = _formulas(problem, lambda holds: self._solutions(holds & within), numbers is not None)
        found = found or (numbers and (numbers, (), sp.true))
        if not found:
            raise LimitError("the formulas are too large to write out. Use .at() for their values.")
        values, equations, holds = found
        public = values.converted(
            lambda array, name: _public(array, numbers and getattr(numbers, name), self.truth)
        )
        left = () if numbers else tuple(e.xreplace(own) for e in equations)
        return public, left, sp.And(holds, within).xreplace(own)

    def _solutions(self, holds: sp.Basic) -> list[Point]:
        """Return values of the truth's symbols with their ω₀, on all sides of 0 and ±1."""
        problem, failures = self._problem, []
        found: list[Point] = []
        if not problem.symbols:
            return [dict(zip(problem.unknowns, map(exact, self.at().closest.values()), strict=True))]
        far = (point for point in islice(probes(problem.population, 1.5), 12) if len(found) < 2)
        for point in chain(varied_probes(problem.population), far):
            if evaluate([holds], balls(point))[0]:
                given = {symbol: point[symbol] for symbol in problem.symbols}
                try:
                    closest = map(exact, closest_at(problem, given))
                    found.append(given | dict(zip(problem.unknowns, closest, strict=True)))
                except (FitError, IrregularModelError, PrecisionError) as error:
                    failures.append(error)
        if failures and not found:
            raise failures[0]
        return found

    def sections(self) -> list[Section]:
        """Return the report, the model and the truth first."""
        return sections(self.model, self.truth, *self._formulas)

    def latex(self, standalone: bool = False) -> str:
        """Return the report, as a fragment or as a document of its own."""
        return document(self._title, self.sections(), standalone)

    def _repr_latex_(self) -> str:
        return notebook(self._title, self.sections())

    @property
    def _title(self) -> str:
        return (
            f"{self.model.name or 'A model'}, fitted to data from {self.truth.name or 'another population'}"
        )

    __reduce__ = by_fields

    def __repr__(self) -> str:
        return f"{self._title}\n{self._formulas[0]!r}"


def _public(array: np.ndarray, numbers: Any, truth: Model) -> Any:
    """Return sympy's own types. Where there are numbers, they stand in for all that has no closed form."""
    array = np.array(array, dtype=object)
    for index in np.ndindex(array.shape if numbers is not None else (0,)):
        entry = array[index]
        if (
            not isinstance(entry, sp.Expr)
            or entry.free_symbols
            or entry.has(sp.Integral, sp.Sum, sp.nan, sp.zoo)
        ):
            values = list(numbers.values()) if isinstance(numbers, dict) else numbers
            array[index] = sp.Float(np.asarray(values)[index], _DIGITS)
    return published(truth, array)


def _inverse_metric(problem: Problem, closest: Sequence[sp.Expr]) -> np.ndarray:
    engine = derive(problem.model, problem.design).engine
    names = {**problem.population.symbols, **dict(zip(problem.model.parameters, closest, strict=True))}
    own = (*engine.model.parameter_symbols, *engine.model.constant_symbols)
    return replaced(engine.formula("inverse_metric").value, {symbol: names[symbol.name] for symbol in own})


def _interior(problem: Problem, roots: Mapping[sp.Symbol, sp.Expr]) -> sp.Basic:
    """Return the condition that the roots of the expected score lie inside the parameters' domains."""
    population = problem.population
    domains = {symbol: population.domains[symbol.name] for symbol in roots}
    gaps = (gap for s, domain in domains.items() for gap in (s - domain.low, domain.high - s))
    needs = [gap.xreplace(roots) for gap in gaps if not gap.has(sp.oo, -sp.oo)]
    return condition(population, [map(sp.factor, needs)])


def _formulas(
    problem: Problem, solutions: Callable[[sp.Basic], list[Point]], numeric: bool
) -> tuple[Moments, tuple[sp.Expr, ...], sp.Basic] | None:
    """Return the exact moments, the equations left and the condition; or None, if numbers serve better."""
    score = expect_formula(problem.population, list(problem.derivatives(1).values()), problem.table)
    points = solutions(score.condition) if score.closed else []
    roots = solve(list(score.value), problem.unknowns, points) if points else {}
    closest = [roots.get(symbol, symbol) for symbol in problem.unknowns]
    implicit = len(roots) < len(closest)
    if implicit and numeric and not roots:
        return None
    conditions = [] if numeric else [_interior(problem, roots)]

    def mean(factors: list[sp.Expr], products: list[Any]) -> np.ndarray:
        at_closest = [factor.xreplace(roots) for factor in factors]
        found = exactly(problem.population, problem.table, at_closest, products, "a moment of the score")
        conditions.append(found.condition)
        return found.value

    field = Field(points or [outside_variables(problem.population, next(probes(problem.population)))])
    lift = np.vectorize(field, otypes=[object])
    parts = [*tensors(problem.derivatives(3), mean), _inverse_metric(problem, closest)]
    names = list(problem.model.parameters)
    found = None
    with suppress(NoClosedFormError, ZeroDivisionError):
        elements = moments(dict(zip(names, lift(closest), strict=True)), *map(lift, parts))
        found = elements.converted(
            lambda array, _: np.vectorize(lambda e: field(e).expr(), otypes=[object])(array)[()]
        )
    equations = tuple(
        each for each in (field(e.xreplace(roots)).expr() for e in score.value) if each != 0 and implicit
    )
    return found or moments(dict(zip(names, closest, strict=True)), *parts), equations, sp.And(*conditions)


def _numbers(problem: Problem, point: Point) -> Moments:
    closest = dict(zip(problem.model.parameters, closest_at(problem, point).tolist(), strict=True))
    quadrature = problem.quadrature(point, list(closest.values()))
    found = tensors(
        problem.derivatives(3),
        partial(by_quadrature, quadrature, what="a moment of the score"),
    )
    geometry = derive(problem.model, problem.design)
    constants = {s.name: value for s, value in point.items() if s.name in geometry.engine.model.constants}
    return moments(closest, *found, geometry.at(closest | constants).inverse_metric)


def derive_misspecified(model: Model, truth: Model, design: Any = None) -> Misspecified:
    """Return what becomes of the model's estimate and its bootstraps when the data come from `truth`.

    The truth is a Model of the same variables, its parameters set with `fix` or left as symbols.
    `design` is the covariates' law, as for `derive`.
    """
    design = checked_design(model, design)
    if model.atoms or require_model(truth).atoms:
        raise UnsupportedError("the formulas for a wrong model are for a model and a truth with no atoms.")
    check_density(model)
    if found := flaw(model):
        raise IrregularModelError(found.message)
    if edge := moving_conditions(model):
        raise IrregularModelError(
            f"the model's support moves with its parameters ({edge[0]}), so the member closest to another "
            "law need not be a root of the score. Fix the parameters that move it, with fix()."
        )
    return Misspecified(model, checked_truth(model, truth), design)
