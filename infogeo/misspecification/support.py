"""Whether the truth's support lies within the model's. If it does not, every member is infinitely far away.

At numbers, the range is cut wherever either support may end, and each cell is tried. So the mass outside is
found however small it is. With symbols, each bound of the model is compared with those of the truth.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import flint
import numpy as np
import sympy as sp

from infogeo.derivation.rows import in_all_rows
from infogeo.errors import IrregularModelError, UnsupportedError
from infogeo.expectation.regularity import spelled
from infogeo.misspecification.problem import Problem
from infogeo.model import Model
from infogeo.model.arithmetic import exact
from infogeo.model.axes import Axis, axes_of
from infogeo.model.balls import balls, evaluate
from infogeo.model.domains import weakened
from infogeo.model.probes import Point, probes
from infogeo.model.structure import INEQUALITIES, gap, linear_root, support_conditions, without_zero_pieces

_SHARES = (1e-6, 0.03, 0.3, 0.7, 0.97, 1 - 1e-6)  # across a cell; several, since a cut may have no formula


def _conditions(model: Model) -> list[sp.Basic]:
    """Return all that the variables must satisfy for the density to be positive."""
    implied = without_zero_pieces(model.log_density, set(model.variable_symbols))[1]
    return [*support_conditions(model), *implied]


def _demands(problem: Problem) -> list[sp.Basic]:
    """Return the model's conditions that the truth does not plainly meet, in the population's symbols."""
    met = {sp.true, *(c.func(*c.args) for c in _conditions(problem.population))}
    renamed = (c.xreplace(problem.renamed) for c in _conditions(problem.model))
    return [c for c in (c.func(*c.args) for c in renamed) if c not in met]


def _places(axis: Axis, point: Point) -> set[sp.Expr]:
    """Return values of one variable in every cell between its cuts."""
    low, high, *cuts = map(float, evaluate([axis.domain.low, axis.domain.high, *axis.cuts], balls(point)))
    ends = sorted({end for end in (low, high, *cuts) if low <= end <= high and math.isfinite(end)}) or [0.0]
    places = [a + (b - a) * share for a, b in pairwise(ends) for share in _SHARES]
    for end, side in ((ends[0], -1), (ends[-1], 1)):
        places += [end + side * (1 + abs(end)) * share / (1 - share) for share in _SHARES]
    if axis.domain.integer:
        whole = {math.floor(place) + step for place in (*places, *ends) for step in (-1, 0, 1)}
        return {sp.Integer(place) for place in whole if low <= place <= high}
    return {exact(place) for place in places if low < place < high and place not in ends}


def _outcomes(axes: Sequence[Axis], point: Point) -> Iterator[Point]:
    if not axes:
        yield point
    for place in sorted(_places(axes[0], point)) if axes else ():
        yield from _outcomes(axes[1:], point | {axes[0].symbol: place})


def require_within(problem: Problem, point: Point) -> None:
    """Refuse a truth that has mass outside the model's support, at these values of its symbols."""
    population, table = problem.population, problem.table
    possible = sp.And(*_conditions(population))
    for demand in _demands(problem):
        both = sp.Tuple(possible, demand)
        axes = axes_of(population, both)
        rows: list[Point] = [{}]
        if table and (used := [place for place, s in enumerate(table.symbols) if both.has(s)]):
            names = [table.symbols[place] for place in used]
            distinct = np.unique(table.rows[:, used], axis=0)
            rows = [dict(zip(names, map(exact, row), strict=True)) for row in distinct]
        for outcome in (outcome for row in rows for outcome in _outcomes(axes, point | row)):
            with flint.ctx.workprec(256):
                occurs, allowed = evaluate(both, balls(outcome))
            if occurs and not allowed:
                raise IrregularModelError(
                    f"the truth has mass at {spelled(outcome)}, but the model allows only {demand}: every "
                    "member of the model is infinitely far from the truth. "
                    "Choose a model with a wider support."
                )


def _implied(demand: sp.Basic, population: Model) -> sp.Basic:
    """Return a condition under which the truth's own bounds keep it within a bound of the model."""
    x = population.variable_symbols[-1]
    ways = []
    if isinstance(demand, INEQUALITIES) and (bound := linear_root(gap(demand), x)):
        for own in _conditions(population):
            end = isinstance(own, INEQUALITIES) and linear_root(gap(own), x)
            if end and (end[0] * bound[0]).is_positive:
                reached = population.variables[x.name].integer and isinstance(own, sp.Ge | sp.Le)
                ways.append((demand if reached else weakened(demand)).xreplace({x: end[1]}))
    return sp.Or(*(way for way in ways if not way.has(*population.variable_symbols)))


def containment(problem: Problem) -> sp.Basic:
    """Return the condition on the truth's symbols under which it lies within the model's support."""
    population, found = problem.population, []
    for demand in _demands(problem):
        free = demand.free_symbols <= set(problem.symbols)
        implied = demand if free else in_all_rows(_implied(demand, population), problem.table)
        if implied is not sp.false:
            found.append(implied)
            continue
        symbolic = sp.Tuple(demand, *_conditions(population)).has(*problem.symbols)
        for point in islice(probes(population), 1):
            require_within(problem, {symbol: point[symbol] for symbol in problem.symbols})
        if symbolic:
            raise UnsupportedError(
                f"no formula says where the truth meets the model's {demand}. Use .at() for the values."
            )
    return sp.And(*found)
