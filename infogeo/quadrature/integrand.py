"""A batch of densities along one variable: with the ends and the breakpoints of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.log_density import (
    Columns,
    atom_masses,
    atom_places,
    compile_for,
    in_support,
    log_density,
    stable_log_density,
)
from infogeo.compiler.log_space import stabilise
from infogeo.model import Domain, Model, structure

Along = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (P row numbers, P × K points) -> P × K logarithms


class Atoms(NamedTuple):
    places: np.ndarray  # in rising order
    masses: np.ndarray  # rows × atoms

    @property
    def rest(self) -> np.ndarray:
        """The mass that is left for each row's density."""
        return 1 - self.masses.sum(axis=1)


@dataclass(frozen=True)
class DensityBatch:
    """One density for each row. The rough log-density is cheap, and only has to find the mass."""

    log_density: Along
    rough_log_density: Along
    low: np.ndarray
    high: np.ndarray
    breakpoints: np.ndarray  # rows × breakpoints, NaN where there is none
    has_breaks: bool  # whether a breakpoint can be a kink or a second mode
    integer: bool
    atoms: Atoms | None = None  # with any, the densities are those of the rest, given that it is no atom


@lru_cache(maxsize=128)
def _compiled_points(model: Model, name: str) -> tuple[CheckedProgram, int, bool]:
    """Compile the slope and the zero of each bound, then the breakpoints."""
    ends = structure.ends(model, name)
    points = [*sp.flatten(ends), *structure.breakpoints(model, name)]
    return compile_for(model, list(map(stabilise, points))), len(ends), structure.has_breaks(model, name)


def ends_and_breakpoints(
    model: Model, name: str, columns: Columns, parameters: Sequence[Any]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return a variable's lower end, upper end and breakpoints, and whether it may break at them."""
    compiled, count, has_breaks = _compiled_points(model, name)
    arrays = [*[columns.get(symbol.name, 0.0) for symbol in model.column_symbols], *parameters]
    shape = np.broadcast_shapes(*map(np.shape, arrays), (1,))
    values = [np.broadcast_to(value, shape) for value in compiled.fast(*arrays)]
    low, high = np.full(shape, -np.inf), np.full(shape, np.inf)
    for slope, zero in zip(values[: 2 * count : 2], values[1 : 2 * count : 2], strict=True):
        low = np.where(slope > 0, np.fmax(low, zero), low)
        high = np.where(slope < 0, np.fmin(high, zero), high)
    if model.variables[name].integer:
        low, high = np.ceil(low - 1e-9), np.floor(high + 1e-9)
    return (
        low + 0.0,
        high + 0.0,
        np.stack([*values[2 * count :], np.full(shape, np.nan)], axis=-1),
        has_breaks,
    )


@lru_cache(maxsize=128)
def covariate_shift(model: Model) -> CheckedProgram | None:
    """Return where the covariates put a real variable, if all that they do is move it along the line."""
    x, *others = model.column_symbols
    whole_line = Domain(-sp.oo, sp.oo)
    if not others or list(model.variables.values()) != [whole_line] or model.support is not sp.true:
        return None
    for part in sp.ordered(model.log_density.atoms(sp.Add)):
        alone = not model.log_density.xreplace({part: sp.Dummy()}).has(x, *others)
        if alone and not part.diff(x).has(x, *others) and (root := structure.linear_root(part, x)):
            return compile_for(model, [stabilise(root[1])])
    return None


@lru_cache(maxsize=128)
def rough_log_density(model: Model) -> Callable[[Columns, Sequence[Any]], np.ndarray]:
    """Return the log-density in unchecked doubles, -inf where they fail: enough to find where the mass is."""
    compiled = compile_for(model, [stable_log_density(model)])

    def evaluate(columns: Columns, parameters: Sequence[Any]) -> np.ndarray:
        (value,) = compiled.fast(*[columns[symbol.name] for symbol in model.column_symbols], *parameters)
        return np.where(in_support(model)(columns, parameters) & (value < np.inf), value, -np.inf)

    return evaluate


def at_rows(columns: Columns, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return some rows of the columns, shaped to broadcast against several points in each."""
    return {name: column[rows, None] for name, column in columns.items()}


def member_densities(
    model: Model, parameters: np.ndarray, columns: Columns, checks: bool = True
) -> DensityBatch:
    """Return a model's densities along its last variable, at rows × m parameters and the rows' columns."""
    name = list(model.variables)[-1]

    atoms = (
        Atoms(atom_places(model), atom_masses(model)(columns, list(parameters.T))) if model.atoms else None
    )

    def along(evaluate: Callable[[Columns, Sequence[Any]], np.ndarray]) -> Along:
        return given_no_atom(
            lambda rows, x: evaluate(
                {**at_rows(columns, rows), name: x}, list(parameters[rows].T[..., None])
            ),
            atoms,
        )

    zeros = {**columns, name: np.zeros(len(parameters))}
    low, high, breakpoints, has_breaks = ends_and_breakpoints(model, name, zeros, list(parameters.T))
    checked, unchecked = along(log_density(model)), along(rough_log_density(model))

    def rough(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        heights = unchecked(rows, x)
        if np.any(blank := heights.max(axis=1) == -np.inf):  # as at a removable singularity in the parameters
            heights[blank] = checked(rows[blank], x[blank])
        return heights

    functions = (checked, rough) if checks else (unchecked, unchecked)
    return DensityBatch(*functions, low, high, breakpoints, has_breaks, model.variables[name].integer, atoms)


def given_no_atom(along: Along, atoms: Atoms | None) -> Along:
    return (lambda rows, x: along(rows, x) - np.log(atoms.rest[rows, None])) if atoms else along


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
        densities.atoms and densities.atoms._replace(masses=densities.atoms.masses[chosen]),
    )
