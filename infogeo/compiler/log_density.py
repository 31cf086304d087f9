"""A model's log-density and its derivatives, as functions of arrays.

Both take `columns`, a mapping from the name of each variable, covariate and constant to an array, and
`parameters`, a sequence of one array for each parameter. All the arrays broadcast against each other.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import permutations, product
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.log_space import Positive, call, can_underflow, stabilise
from infogeo.compiler.program import assemble
from infogeo.errors import ArgumentError
from infogeo.model import Model
from infogeo.model.derivatives import partials
from infogeo.model.linked import LinkedModel
from infogeo.model.logarithm import signs
from infogeo.model.structure import support_conditions

Columns = Mapping[str, Any]
Evaluator = Callable[[Columns, Sequence[Any]], np.ndarray]

_LARGE_TERM = 5e8  # beside a term of this size, rounding changes a density by a part in 1e7


def _arrays(model: Model, columns: Columns, parameters: Sequence[Any]) -> list[np.ndarray]:
    names = [symbol.name for symbol in model.column_symbols]
    if missing := [name for name in names if name not in columns]:
        raise ArgumentError(f"a value is needed for {', '.join(missing)}.")
    return [np.asarray(array, dtype=float) for array in (*[columns[name] for name in names], *parameters)]


def compile_for(model: Model, expressions: Sequence[sp.Basic]) -> CheckedProgram:
    """Compile expressions as they are written, as functions of the columns and then the parameters."""
    rows = model.column_symbols
    return CheckedProgram(assemble((*rows, *model.parameter_symbols), expressions, rows))


@lru_cache(maxsize=128)
def positive_under(model: Model) -> Positive:
    sign = signs(model)
    return lambda expression: sign(expression) > 0


@lru_cache(maxsize=128)
def stable_log_density(model: Model) -> sp.Expr:
    if isinstance(model, LinkedModel):
        links = model.links(expit=partial(call, "expit"))
        return stabilise(stable_log_density(model.base).xreplace(links))
    return _paired(model, stabilise(model.log_density, positive_under(model)))


@lru_cache(maxsize=128)
def in_support(model: Model) -> Evaluator:
    """Return f(columns, parameters), true where the variables are in the support."""
    program = compile_for(model, support_conditions(model)).program

    def evaluate(columns: Columns, parameters: Sequence[Any]) -> np.ndarray:
        arrays = _arrays(model, columns, parameters)
        inside: Any = np.True_
        with np.errstate(all="ignore"):
            for array, domain in zip(arrays, model.variables.values(), strict=False):
                inside = inside & np.isfinite(array) & (not domain.integer or array == np.floor(array))
            for holds in program.run(arrays):
                inside = inside & holds
        return inside

    return evaluate


def _paired(model: Model, node: sp.Basic) -> sp.Basic:
    """Join f(a + b) - f(a), for log and loggamma. Apart, they cancel where a law nears its limit a → ∞."""
    if not node.has(sp.log, sp.loggamma):
        return node
    parts = [_paired(model, part) for part in node.args]
    for i, j in permutations(range(len(parts)) if node.is_Add else (), 2):
        (sign, first), (opposite, second) = parts[i].as_coeff_Mul(), parts[j].as_coeff_Mul()
        if sign == -opposite and first.func == second.func and first.func in (sp.log, sp.loggamma):
            a, b = second.args[0], first.args[0] - second.args[0]
            runs_off = a.free_symbols - b.free_symbols and not a.has(*model.column_symbols)
            if runs_off and positive_under(model)(b):
                joined = call("log1p", b / a) if first.func is sp.log else call("log_rising", a, b)
                parts[i], parts[j] = sign * joined, sp.S.Zero
    return node.func(*parts)


def _one_sided_terms(model: Model, expression: sp.Expr) -> list[sp.Expr]:
    """Return the terms in the parameters alone or the data alone, with those that c(ω)·(2 + ...) holds.

    Digits are lost only against a large one of these. They are small arrays, so they are a cheap screen.
    """
    rows, unknowns = set(model.column_symbols), set(model.parameter_symbols)
    terms = []
    for term in sp.Add.make_args(expression):
        coefficient, rest = term.as_independent(*rows, as_Add=False)
        one_sided = not term.free_symbols & rows or not term.free_symbols & unknowns
        terms.append(term if one_sided else coefficient * rest.as_coeff_Add()[0])
    return terms


@lru_cache(maxsize=128)
def has_large_terms(model: Model) -> Callable[[Columns, Sequence[Any]], bool]:
    """Return f(columns, parameters): whether `log_density` may need extended precision near these values."""
    program = compile_for(model, _one_sided_terms(model, stable_log_density(model))).program
    return lambda columns, parameters: (
        not all(
            np.abs(term).max() < _LARGE_TERM / 100
            for term in program.run(_arrays(model, columns, parameters))
        )
    )


@lru_cache(maxsize=128)
def log_density(model: Model) -> Evaluator:
    """Return f(columns, parameters): finite wherever the true value is, and -inf outside the support."""
    expression = stable_log_density(model)
    terms = _one_sided_terms(model, expression)
    screened = compile_for(model, [expression, *[term for term in terms if term.free_symbols]]).program
    checked = compile_for(model, [expression])
    fragile = can_underflow(expression)
    support = in_support(model)

    def evaluate(columns: Columns, parameters: Sequence[Any]) -> np.ndarray:
        arrays = _arrays(model, columns, parameters)
        shape = np.broadcast_shapes(*[array.shape for array in arrays])
        inside = support(columns, parameters)
        with np.errstate(all="ignore"):
            value, *sides = screened.run(arrays)
            if not isinstance(value, np.ndarray) or value.shape != shape or any(value is a for a in arrays):
                value = np.array(np.broadcast_to(value, shape))
            suspect = ~(np.isfinite(value) if fragile else value < np.inf)
            for side in sides:
                if np.any(large := np.abs(side) > _LARGE_TERM):
                    suspect = suspect | (large & (np.abs(side) > 1e4 * np.abs(value)))
        if not np.all(inside):
            np.copyto(value, -np.inf, where=~inside)
            suspect = suspect & inside
            for array in arrays[: len(model.variables)]:
                np.copyto(value, np.nan, where=np.isnan(array))
        if np.all(suspect):
            return checked(*arrays)[0]
        if np.any(suspect):
            value[suspect] = checked(*[np.broadcast_to(array, shape)[suspect] for array in arrays])[0]
        return value

    return evaluate


@lru_cache(maxsize=128)
def derivatives(model: Model, order: int) -> Callable[[Columns, Sequence[Any]], list[np.ndarray]]:
    """Return f(columns, parameters) -> [l_a, l_ab, ...] up to the order, with the index axes first.

    They are zero outside the support.
    """
    symbols = model.parameter_symbols
    found = partials(stable_log_density(model), symbols, order)
    del found[()]
    distinct = {expression: place for place, expression in enumerate(dict.fromkeys(found.values()))}
    compiled = compile_for(model, list(distinct))
    places = [
        np.reshape(
            [distinct[found[tuple(sorted(index))]] for index in product(range(len(symbols)), repeat=rank)],
            (len(symbols),) * rank,
        )
        for rank in range(1, order + 1)
    ]

    def evaluate(columns: Columns, parameters: Sequence[Any]) -> list[np.ndarray]:
        inside = in_support(model)(columns, parameters)
        values = np.where(inside, compiled(*_arrays(model, columns, parameters), where=inside), 0.0)
        return [values[place] for place in places]

    return evaluate


@lru_cache(maxsize=128)
def atom_masses(model: Model) -> Evaluator:
    """Return f(columns, parameters): the mass of each atom, along a last axis."""
    compiled = compile_for(model, [stabilise(mass) for mass in model.atoms.values()])

    def evaluate(columns: Columns, parameters: Sequence[Any]) -> np.ndarray:
        given = [columns[symbol.name] for symbol in model.column_symbols[1:]]
        return np.stack(compiled.fast(0.0, *given, *parameters), axis=-1)

    return evaluate


def atom_places(model: Model) -> np.ndarray:
    return np.array([float(place) for place in model.atoms])
