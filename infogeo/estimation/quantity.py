"""A quantity's values at many members of a model, and the least and the greatest that it can have."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.compiler.design import base_parameters
from infogeo.compiler.distribution_function import components
from infogeo.compiler.log_density import Columns, log_density
from infogeo.distribution.closed_tails import of_members
from infogeo.distribution.univariate import Univariate
from infogeo.errors import ArgumentError
from infogeo.estimation.moments import moment_formula
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import (
    conditions,
    fixed_ends,
    given_columns,
    missing_names,
    read_given,
    with_constants,
)
from infogeo.likelihood.predictors import predictors
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.model.quantities import CDF, MEAN, PDF, QUANTILE, SF, VARIANCE, calls, parse_quantity
from infogeo.quadrature.integrand import member_densities, select

_MOST_CORNERS = 3**8
_MANY_MEMBERS = 500


@lru_cache(maxsize=256)
def _compiled(expression: sp.Expr, earlier: tuple[sp.Expr, ...]) -> CheckedProgram:
    """Compile in the expression's own symbols, by name, and then in the values of earlier calls."""
    names = {call: sp.Dummy(real=True) for call in earlier}
    return compile_expressions(
        [*sorted(expression.free_symbols, key=str), *names.values()], [expression.xreplace(names)]
    )


def onto_line(low: float, high: float) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[Any], Any]]:
    """Return the map from a range onto the line, and its inverse."""
    if np.isfinite(low) and np.isfinite(high):
        return lambda x: np.log((x - low) / (high - x)), lambda u: low + (high - low) / (1 + np.exp(-u))
    if np.isfinite(low):
        return lambda x: np.log(x - low), lambda u: low + np.exp(u)
    if np.isfinite(high):
        return lambda x: -np.log(high - x), lambda u: high - np.exp(-u)
    return lambda x: x, lambda u: u


def _spread(low: float, high: float, u: np.ndarray) -> np.ndarray:
    """Return values in a range that come exponentially near its ends, an infinite one too."""
    return onto_line(low, high)[1](np.sinh(u) if np.isinf([low, high]).all() else u)


@dataclass(frozen=True, eq=False)
class Quantity:
    """A function of the parameters, at one row of covariates."""

    model: Model
    expression: sp.Expr
    row: Columns  # arrays of one value

    @property
    def by_quadrature(self) -> bool:
        base, functions = base_of(self.model), {call.func for call in calls(self.expression)}
        tails = functions & {QUANTILE, CDF, SF} and (base.atoms or not components(base))
        return bool(tails or VARIANCE in functions or (MEAN in functions and not moment_formula(base, 1)))

    def __call__(self, members: np.ndarray, strict: bool = True) -> np.ndarray:
        return evaluate([self], members, strict)[0]

    def at_points(self, points: np.ndarray, strict: bool = True) -> np.ndarray:
        """Return the values at coordinates φ as columns. An angle is not wrapped."""
        return self(unconstrained(self.model).to_parameters(points, wrap=False).T, strict)

    @cached_property
    def directions(self) -> np.ndarray:
        """A matrix A, with few rows, such that the quantity is a function of A·φ."""
        model, base, names = self.model, base_of(self.model), {s.name for s in self.expression.free_symbols}
        for name, domain in reversed(list(base.parameters.items())):
            names |= {name} if calls(self.expression) else set()
            names |= {s.name for s in domain.free_symbols} if name in names else set()
        linear, unit = predictors(model, self.row), np.eye(len(model.parameters))
        slopes = linear.by_row(np.eye(len(base.parameters))[..., None], unit)[:, 0]
        own = [name in names and name not in base.parameters for name in model.parameters]
        found = np.vstack([slopes[[name in names for name in base.parameters]], unit[own]])
        return found[found.any(axis=1)]

    @cached_property
    @np.errstate(all="ignore")
    def limits(self) -> tuple[float, float]:
        """The ends of its range, from the corners of the ranges of its parameters and calls."""
        model, base, wanted = self.model, base_of(self.model), calls(self.expression)
        symbols, domains = (
            sorted(self.expression.free_symbols, key=str),
            {**base.parameters, **model.parameters},
        )
        ranges = [
            (0.0, 1.0) if call.func in (CDF, SF) or (call.func is PDF and base.discrete) else (0.0, np.inf)
            for call in wanted
        ]
        for place, call in enumerate(wanted):
            if call.func in (QUANTILE, MEAN):
                (low,), (high,) = fixed_ends(model, self.row)
                ranges[place] = low, high
        free = [symbol.name for symbol in symbols if symbol.name in domains]
        for name in list(free):
            free += [s.name for s in domains[name].free_symbols if s.name not in free]
        free, extremes = [name for name in domains if name in free], []
        for reach in (30.0, 300.0):
            corners = np.array(
                [*islice(product((-reach, 0, reach), repeat=len(free) + len(wanted)), _MOST_CORNERS)]
            ).T
            corners = np.hstack([corners, -corners])
            every = [unconstrained(each) for each in (base, model)]
            values = dict(self.row)
            for each, coordinates in zip((base, model), every, strict=True):
                u = np.array(
                    [
                        corners[free.index(name)] if name in free else 0 * corners[0]
                        for name in each.parameters
                    ]
                )
                for index, kind in enumerate(coordinates.kinds):
                    if kind == "angle":
                        start, period = coordinates.turns[index]
                        u[index] = _spread(start, start + period, u[index])
                    u[index] = np.sinh(u[index]) if kind == "line" else u[index]
                values |= dict(zip(each.parameters, coordinates.to_parameters(u, wrap=False), strict=True))
            arrays = [
                *[values[s.name] for s in symbols],
                *[_spread(*r, u) for r, u in zip(ranges, corners[len(free) :], strict=True)],
            ]
            (found,) = _compiled(self.expression, wanted).fast(*arrays)
            extremes.append([np.nanmin(found), np.nanmax(found)])
        near, far = np.array(extremes)
        low, high = np.where(
            np.abs(far) > 1.5 * np.abs(near) + 1e-9, np.inf * far, np.where(np.abs(far) < 1e-100, 0, far)
        )
        return float(low), float(high)


def _means(base: Model, each: Univariate, own: np.ndarray, given: Columns) -> np.ndarray:
    """Many members' means come from a formula, if there is one that agrees with quadrature for the first."""
    if len(own) > _MANY_MEMBERS and (formula := moment_formula(base, 1)):
        values, holds = (np.array(found) for found in formula.fast(*given.values(), *own.T))
        rows = np.r_[0, np.flatnonzero(~(holds & np.isfinite(values)))]
        first, values[rows] = (
            values[0],
            replace(each, densities=select(each.densities, rows), _tables={}).means(),
        )
        if np.isclose(first, values[0], rtol=1e-6, atol=1e-6 * np.median(np.abs(values))):
            return values
    return each.means()


@np.errstate(all="ignore")
def evaluate(every: Sequence[Quantity], members: np.ndarray, strict: bool = True) -> list[np.ndarray]:
    """Return quantities of one row at T × m members, a central one first. Unless `strict`, NaN is allowed."""
    model, row, count = every[0].model, every[0].row, len(members)
    base = base_of(model)
    own = np.column_stack([np.broadcast_to(p[0], count) for p in base_parameters(model, row, members)])
    values = {
        **row,
        **dict(zip(base.parameters, own.T, strict=True)),
        **dict(zip(model.parameters, members.T, strict=True)),
    }
    found: dict[sp.Expr, np.ndarray] = {}

    def value(expression: sp.Expr) -> np.ndarray:
        arrays, inner = (
            [values[s.name] for s in sorted(expression.free_symbols, key=str)],
            calls(expression),
        )
        if expression in found or expression.is_Number:
            return found[expression] if inner else np.full(count, float(expression))
        compiled = _compiled(expression, inner)
        return np.broadcast_to(
            (compiled if strict else compiled.fast)(*arrays, *[found[call] for call in inner])[0], count
        )

    if wanted := calls(sp.Tuple(*[each.expression for each in every])):
        given = {name: np.broadcast_to(row[name], count) for name in conditions(base)}
        each = Univariate(
            member_densities(base, own, given), strict=strict, closed=of_members(base, own, given, strict)
        )
        rows = np.arange(count)

        def variances() -> np.ndarray:
            means = _means(base, each, own, given)
            return np.where(np.isinf(means), np.inf, each.squares(np.nan_to_num(means, posinf=0, neginf=0)))

        ways: dict[Any, Any] = {
            QUANTILE: lambda p: each.quantile(rows, np.where((p >= 0) & (p <= 1), p, np.nan), False),
            CDF: lambda x: each.tail(rows, x, False),
            SF: lambda x: each.tail(rows, x, True),
            PDF: lambda x: np.exp(log_density(base)(given | dict.fromkeys(base.variables, x), list(own.T))),
            MEAN: lambda: _means(base, each, own, given),
            VARIANCE: variances,
        }
        for call in wanted:
            found[call] = ways[call.func](*map(value, call.args))
    return [np.array(value(each.expression)) for each in every]


def quantities(likelihood: Likelihood, text: Any, given: Any) -> tuple[list[Quantity], tuple[int, ...]]:
    """Return the quantity at each of the given rows of covariates, and the shape of those."""
    model = likelihood.model
    expression = parse_quantity(model, text)
    known = with_constants(
        model,
        likelihood.observations,
        {} if given is None or (isinstance(given, Mapping) and not given) else read_given(model, given),
    )
    if missing := missing_names(model, known):
        names = {symbol.name for symbol in expression.free_symbols} - {*model.parameters, *known}
        if names or calls(expression):
            raise ArgumentError(
                f"{text} depends on {', '.join(missing)}: give given={{{missing[0]!r}: ...}}."
            )
    columns = dict.fromkeys(conditions(model), np.zeros(())) | given_columns(model, known)
    shape = np.broadcast_shapes(*[values.shape for values in columns.values()])
    flat = {name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()}
    rows = [
        {name: values[row : row + 1] for name, values in flat.items()} for row in range(int(np.prod(shape)))
    ]
    return [Quantity(model, expression, row) for row in rows], shape
