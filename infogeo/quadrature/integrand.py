"""A batch of densities along one variable: what they are worth, where they end, and where to look.

Ends and landmarks are read off the declaration, from its parts that are linear in the variable.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.log_density import (
    Columns,
    column_symbols,
    compile_for,
    in_support,
    log_density,
    stable_log_density,
    support_conditions,
)
from infogeo.compiler.log_space import stabilise
from infogeo.model import Domain, Model

Along = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (P row numbers, P × K points) -> P × K logarithms

_KINKS = (sp.Abs, sp.sign, sp.Piecewise, sp.Max, sp.Min)


@dataclass(frozen=True)
class DensityBatch:
    """One density for each row. The `guide` is a cheap stand-in that is large where the density is."""

    log_density: Along
    rough_log_density: Along
    low: np.ndarray
    high: np.ndarray
    breakpoints: np.ndarray  # rows × landmarks, NaN where there is none
    has_breaks: bool  # whether a landmark can be a kink or a second mode
    integer: bool


def _root(gap: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the slope and the zero of an expression that is linear in x or in its logarithm."""
    u = sp.Dummy(real=True)
    for inner, undo in ((x, sp.Id), (sp.log(x), sp.exp)):
        line = gap.xreplace({inner: u})
        if not line.has(x) and line.is_polynomial(u) and (slope := line.diff(u)) != 0 and not slope.has(u):
            return slope, undo(-line.xreplace({u: sp.S.Zero}) / slope)
    return None


@lru_cache(maxsize=128)
def support_moves(model: Model) -> bool:
    """Tell whether an end of the support depends on a parameter."""
    return any(condition.has(*model.parameter_symbols) for condition in support_conditions(model))


def _is_rough(model: Model, x: sp.Symbol) -> bool:
    density = model.log_density
    sums = [node.args[0] for node in density.atoms(sp.log) if node.args[0].is_Add]
    return (
        any(node.has(x) for node in density.atoms(*_KINKS))
        or any(sum(term.has(x) for term in total.args) > 1 for total in sums)
        or model.support.has(sp.Or, sp.Not, sp.Abs)
    )


@lru_cache(maxsize=128)
def _compiled_points(model: Model, name: str) -> tuple[Any, int, bool]:
    """Compile the slope and zero of each inequality, then the other zeros. Later variables take no part."""
    x = model.symbols[name]
    later = model.variable_symbols[list(model.variables).index(name) + 1 :]
    density = model.log_density
    gaps = [c.gts - c.lts for c in support_conditions(model) if isinstance(c, sp.Lt | sp.Le | sp.Gt | sp.Ge)]
    if not density.has(sp.Piecewise):
        gaps += [node.args[0] for node in density.atoms(sp.log)]
    relations = density.atoms(sp.Rel) | model.support.atoms(sp.Rel)
    parts = [
        *density.atoms(sp.Add) - {density},
        *[relation.lhs - relation.rhs for relation in relations],
        *[node.args[0] - sp.Add(*node.args[1:2]) for node in density.atoms(sp.Abs, sp.sign, sp.Max, sp.Min)],
    ]

    def roots(candidates: list[sp.Expr]) -> list[tuple[sp.Expr, sp.Expr]]:
        found = {_root(gap, x) for gap in candidates if gap.has(x) and not gap.has(*later)}
        return list(sp.ordered(pair for pair in found if pair))

    ends, breakpoints = roots(gaps), [zero for _, zero in roots(parts)]
    if rough := _is_rough(model, x):  # a mode is often at a parameter's own value
        breakpoints += model.parameter_symbols
    return (
        compile_for(model, [stabilise(e) for e in (*sp.flatten(ends), *dict.fromkeys(breakpoints))]),
        len(ends),
        rough,
    )


def ends_and_breakpoints(
    model: Model, name: str, columns: Columns, parameters: Sequence[Any]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return a variable's lower end, upper end and landmarks, and whether the density is rough at them."""
    compiled, count, rough = _compiled_points(model, name)
    arrays = [*[columns.get(symbol.name, 0.0) for symbol in column_symbols(model)], *parameters]
    shape = np.broadcast_shapes(*map(np.shape, arrays), (1,))
    values = [np.broadcast_to(value, shape) for value in compiled.fast(*arrays)]
    low, high = np.full(shape, -np.inf), np.full(shape, np.inf)
    for slope, zero in zip(values[: 2 * count : 2], values[1 : 2 * count : 2], strict=True):
        low = np.where(slope > 0, np.fmax(low, zero), low)
        high = np.where(slope < 0, np.fmin(high, zero), high)
    if model.variables[name].integer:
        low, high = np.ceil(low - 1e-9), np.floor(high + 1e-9)
    return low + 0.0, high + 0.0, np.stack([*values[2 * count :], np.full(shape, np.nan)], axis=-1), rough


@lru_cache(maxsize=128)
def covariate_shift(model: Model) -> CheckedProgram | None:
    """Return where the covariates put a real variable, if all that they do is move it along the line."""
    x, *others = column_symbols(model)
    whole_line = Domain(-sp.oo, sp.oo)
    if not others or list(model.variables.values()) != [whole_line] or model.support is not sp.true:
        return None
    for part in sp.ordered(model.log_density.atoms(sp.Add)):
        alone = not model.log_density.xreplace({part: sp.Dummy()}).has(x, *others)
        if alone and not part.diff(x).has(x, *others) and (root := _root(part, x)):
            return compile_for(model, [stabilise(root[1])])
    return None


@lru_cache(maxsize=128)
def rough_log_density(model: Model) -> Callable[[Columns, Sequence[Any]], np.ndarray]:
    """Return the log-density in unchecked doubles, -inf where they fail: enough to find where the mass is."""
    compiled = compile_for(model, [stable_log_density(model)])

    def evaluate(columns: Columns, parameters: Sequence[Any]) -> np.ndarray:
        (value,) = compiled.fast(*[columns[symbol.name] for symbol in column_symbols(model)], *parameters)
        return np.where(in_support(model)(columns, parameters) & (value < np.inf), value, -np.inf)

    return evaluate


def at_rows(columns: Columns, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return some rows of the columns, shaped to broadcast against several points in each."""
    return {name: column[rows, None] for name, column in columns.items()}


def member_densities(model: Model, parameters: np.ndarray, columns: Columns) -> DensityBatch:
    """Return a model's densities along its last variable, at rows × m parameters and the rows' columns."""
    name = list(model.variables)[-1]

    def along(evaluate: Callable[[Columns, Sequence[Any]], np.ndarray]) -> Along:
        return lambda rows, x: evaluate(
            {**at_rows(columns, rows), name: x}, list(parameters[rows].T[..., None])
        )

    *arrays, rough = ends_and_breakpoints(
        model, name, {**columns, name: np.zeros(len(parameters))}, list(parameters.T)
    )
    low, high, breakpoints = map(np.asarray, arrays)
    checked, unchecked = along(log_density(model)), along(rough_log_density(model))

    def guide(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        heights = unchecked(rows, x)
        if np.any(blank := heights.max(axis=1) == -np.inf):  # as at a removable singularity in the parameters
            heights[blank] = checked(rows[blank], x[blank])
        return heights

    return DensityBatch(checked, guide, low, high, breakpoints, bool(rough), model.variables[name].integer)


def select(densities: DensityBatch, chosen: np.ndarray) -> DensityBatch:
    """Return the chosen rows, numbered afresh."""
    return DensityBatch(
        lambda rows, x: densities.log_density(chosen[rows], x),
        lambda rows, x: densities.rough_log_density(chosen[rows], x),
        densities.low[chosen],
        densities.high[chosen],
        densities.breakpoints[chosen],
        densities.has_breaks,
        densities.integer,
    )
