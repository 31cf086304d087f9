"""A quantity's values at many members of a model, and the least and the greatest that it can have."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.compiler.design import base_parameters
from infogeo.compiler.distribution_function import components
from infogeo.compiler.log_density import (
    Columns,
    atom_masses,
    atom_places,
    compile_for,
    log_density,
    stable_log_density,
)
from infogeo.distribution.closed_tails import log_tails, of_members
from infogeo.distribution.univariate import FLOORS, Univariate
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
from infogeo.model.ranges import Range, enclosure
from infogeo.quadrature.integrand import member_densities, select

_MANY_MEMBERS = 500
_BY_LOGARITHM = (CDF, SF, PDF)
_NEAREST, _LEAST_POWER = 1e-100, 1e-5  # a distance from an end, and a change in log-density that near it
_NEGLIGIBLE = 1e-30  # a quantity's error from a tail that underflowed
_LEAST_LOGARITHM = -1e10  # the difference of two smaller ones has too few digits


@lru_cache(maxsize=256)
def _compiled(expression: sp.Expr, earlier: tuple[sp.Expr, ...]) -> CheckedProgram:
    """Compile in the expression's own symbols, by name, and then in the values of earlier calls.

    Densities and tails come as logarithms, so that a ratio such as a hazard outlasts their underflow.
    """
    names = {call: sp.Dummy(real=True) for call in earlier}
    values = {call: sp.exp(name) if call.func in _BY_LOGARITHM else name for call, name in names.items()}
    joined = expression.xreplace(values).replace(lambda node: node.is_Mul, partial(sp.powsimp, combine="exp"))
    return compile_expressions([*sorted(expression.free_symbols, key=str), *names.values()], [joined])


def onto_line(low: float, high: float) -> tuple[Callable[[np.ndarray], np.ndarray], Callable[[Any], Any]]:
    """Return the map from a range onto the line, and its inverse."""
    if np.isfinite(low) and np.isfinite(high):
        return lambda x: np.log((x - low) / (high - x)), lambda u: low + (high - low) / (1 + np.exp(-u))
    if np.isfinite(low):
        return lambda x: np.log(x - low), lambda u: low + np.exp(u)
    if np.isfinite(high):
        return lambda x: -np.log(high - x), lambda u: high - np.exp(-u)
    return lambda x: x, lambda u: u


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
    def limits(self) -> Range:
        """The ends of a range that holds all its values. An angle is not wrapped, and so has none."""
        base, expression = base_of(self.model), self.expression
        known: dict[sp.Expr, Range] = {
            symbol: (self.row[symbol.name][0],) * 2
            for symbol in expression.free_symbols
            if symbol.name in self.row
        }
        names = {call: sp.Dummy(real=True) for call in calls(expression)}
        for call, name in names.items():
            share = call.func in (CDF, SF) or (call.func is PDF and base.discrete)
            known[name] = 0, 1 if share else np.inf
            if call.func in (QUANTILE, MEAN):
                ends = np.concatenate([*fixed_ends(self.model, self.row), atom_places(base)])
                known[name] = ends.min(), ends.max()
        expression = expression.xreplace(names)
        # Each parameter is written by its place in its domain, whose ends may be earlier parameters.
        for (name, domain), kind in reversed(
            [*zip(base.parameters.items(), unconstrained(base).kinds, strict=True)]
        ):
            u, low, high = sp.Dummy(positive=True), domain.low, domain.high
            known[u] = 0, 1 if kind == "between" else np.inf
            values = {"above": low + u, "below": high - u, "between": low + (high - low) * u}
            expression = expression.xreplace({base.symbols[name]: values.get(kind, sp.Dummy(real=True))})
        return enclosure(expression, known)


def _means(base: Model, each: Univariate, own: np.ndarray, given: Columns) -> np.ndarray:
    """Many members' means come from a formula, if there is one that agrees with quadrature for the first."""
    if len(own) > _MANY_MEMBERS and (formula := moment_formula(base, 1)):
        (values, holds), accurate = formula.where_accurate(*given.values(), *own.T)
        rows = np.r_[0, np.flatnonzero(~(holds & accurate & np.isfinite(values)))]
        first, values[rows] = (
            values[0],
            replace(each, densities=select(each.densities, rows), _tables={}).means(),
        )
        if np.isclose(first, values[0], rtol=1e-6, atol=1e-6 * np.median(np.abs(values))):
            return values
    return each.means()


def _log_densities(
    base: Model, each: Univariate, own: np.ndarray, given: Columns, x: np.ndarray
) -> np.ndarray:
    """At an end of the support, open or not, the density is its limit from inside. An atom has its mass."""
    found, (name,), low, high = log_density(base), base.variables, each.densities.low, each.densities.high
    logs = found({**given, name: x}, list(own.T))
    if not base.discrete and (ends := (logs == -np.inf) & np.isfinite(x) & ((x == low) | (x == high))).any():
        (limits,) = compile_for(base, [stable_log_density(base)]).fast(x, *given.values(), *own.T)
        steps = np.where(x == low, 1, -1) * np.maximum(np.spacing(np.abs(x)), _NEAREST)
        near, further = (found({**given, name: x + k * steps}, list(own.T)) for k in (1, 1024))
        # Where the formula has no value there, any power of the distance makes the limit zero or infinite.
        nearest = np.where(np.abs(near - further) > _LEAST_POWER, (near - further) * np.inf, near)
        logs = np.where(ends, np.where(np.isnan(limits), nearest, limits), logs)
    if base.atoms and (at := x[:, None] == atom_places(base)).any():
        masses = np.sum(at * atom_masses(base)(given, list(own.T)), axis=1)
        logs = np.where(at.any(axis=1), np.log(masses), logs)
    return logs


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
    underflowed = np.zeros(count, dtype=bool)  # where a tail's logarithm is -∞ inside the support

    def value(expression: sp.Expr) -> np.ndarray:
        arrays, inner = (
            [values[s.name] for s in sorted(expression.free_symbols, key=str)],
            calls(expression),
        )
        if expression.is_Number:
            return np.full(count, float(expression))
        if expression in found:
            return np.exp(found[expression]) if expression.func in _BY_LOGARITHM else found[expression]
        compiled = _compiled(expression, inner)
        run, own = compiled if strict else compiled.fast, [found[call] for call in inner]
        (result,) = run(*arrays, *own)
        if not underflowed.any():
            return result
        # A value is known only if it is the same with the largest tail that could have underflowed.
        (other,) = run(*arrays, *[np.where(each == -np.inf, np.log(FLOORS[-1]), each) for each in own])
        return np.where(underflowed & ~np.isclose(result, other, 1e-9, _NEGLIGIBLE), np.nan, result)

    if wanted := calls(sp.Tuple(*[each.expression for each in every])):
        given = {name: np.broadcast_to(row[name], count) for name in conditions(base)}
        each = Univariate(
            member_densities(base, own, given), strict=strict, closed=of_members(base, own, given, strict)
        )
        rows = np.arange(count)

        def variances() -> np.ndarray:
            means = _means(base, each, own, given)
            return np.where(np.isinf(means), np.inf, each.squares(np.nan_to_num(means, posinf=0, neginf=0)))

        def log_tail(upper: bool, x: np.ndarray) -> np.ndarray:
            logs = np.log(each.tail(rows, x, upper))
            inside = (x > each.densities.low) & (x < each.densities.high)
            if (small := inside & (logs < np.log(FLOORS[-1]))).any():
                closed = each.closed and not base.discrete
                columns = {name: column[small] for name, column in given.items()}
                logs[small] = log_tails(base, columns, own[small], x[small], upper) if closed else -np.inf
                logs[logs < _LEAST_LOGARITHM] = -np.inf
                underflowed[small] |= logs[small] == -np.inf
            return logs

        ways: dict[Any, Any] = {
            QUANTILE: lambda p: each.quantile(rows, np.where((p >= 0) & (p <= 1), p, np.nan), False),
            CDF: partial(log_tail, False),
            SF: partial(log_tail, True),
            PDF: partial(_log_densities, base, each, own, given),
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
