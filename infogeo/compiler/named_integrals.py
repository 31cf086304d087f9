"""The logarithm of a named integral, and its derivatives, for arrays of arguments.

The derivatives of one order share their nodes, so they are computed together and the last few are kept.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import flint
import numpy as np
import sympy as sp
from scipy import special

from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.operations import EXTENDED, Operation, on_arrays
from infogeo.compiler.program import Program, assemble
from infogeo.model.calculus import Index, partials
from infogeo.model.integrals.cumulants import T, log_partials
from infogeo.model.integrals.nodes import Arithmetic
from infogeo.model.named_integrals import NamedIntegral, in_balls

Stabilise = Callable[[sp.Basic], sp.Basic]

_ROWS = 512  # integrals taken together: their nodes should stay in the cache
_EXTENDED_BITS = 100  # each further bit costs nodes, and these already mend a cancellation of 14 digits
_DOUBLES = Arithmetic(
    lambda values: np.asarray(values, dtype=float),
    lambda values: np.asarray(values, dtype=float),
    lambda z: np.log(2) + special.log_ndtr(-np.sqrt(2) * z),
    50,
)


@lru_cache(maxsize=256)
def _program(symbols: tuple[sp.Symbol, ...], formula: sp.Expr, order: int, stabilise: Stabilise) -> Program:
    return assemble((T, *symbols), partials(stabilise(formula), symbols, order).values(), [T])


@lru_cache(maxsize=8)
def _in_doubles(integral: NamedIntegral, order: int, table: bytes, stabilise: Stabilise) -> dict[Index, Any]:
    def evaluate(formula: sp.Expr, through: int, arrays: Sequence[Any]) -> list[Any]:
        return _program(integral.symbols, formula, through, stabilise).run(arrays)

    rows, places = distinct_rows(list(np.frombuffer(table).reshape(len(integral.symbols), -1)))
    parts = [
        log_partials(integral.pieces, list(rows[start : start + _ROWS].T), order, evaluate, _DOUBLES)
        for start in range(0, len(rows), _ROWS)
    ]
    return {index: np.concatenate([part[index] for part in parts])[places] for index in parts[0]}


@cache
def integral_function(integral: NamedIntegral, index: Index, stabilise: Stabilise) -> type[sp.Function]:
    """Return the class of this derivative of the integral's logarithm. `stabilise` rewrites the integrand."""

    def double(*arguments: Any) -> Any:
        table = np.array(np.broadcast_arrays(*arguments), dtype=float)
        if not table.size:
            return table[0]
        order = max(len(index), 2) if index else 0
        return _in_doubles(integral, order, table.tobytes(), stabilise)[index].reshape(table.shape[1:])[()]

    def extended(*arguments: Any) -> Any:
        with flint.ctx.workprec(EXTENDED.prec):
            value = in_balls(
                integral, index, [flint.arb(EXTENDED.convert(z)) for z in arguments], _EXTENDED_BITS
            )
        return EXTENDED.mpf(tuple(map(int, value.mid().man_exp()))) if value.is_finite() else EXTENDED.nan

    def fdiff(self: sp.Function, argindex: int = 1) -> sp.Expr:
        return integral_function(integral, tuple(sorted((*index, argindex - 1))), stabilise)(*self.args)

    members = {"fdiff": fdiff, "operation": Operation(double, on_arrays(extended)), "is_real": True}
    return type("_".join([f"log_{integral.name}", *map(str, index)]), (sp.Function,), members)
