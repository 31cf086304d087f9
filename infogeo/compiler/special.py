"""The stable functions that a `Special` record of the grammar gives rise to: its value and its logarithm."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.operations import OPERATIONS, Operation, from_ball
from infogeo.compiler.stable import Stable, function_of
from infogeo.model.functions import Function, Special
from infogeo.model.special.balls import sharp

_BITS = 56
_SMALLEST = 1e-290  # a smaller value is about to lose digits to underflow

Stabilise = Callable[..., sp.Expr]


class SpecialCall(sp.Function):
    """The value of a special function, which can underflow."""


def _in_doubles(ball: Any, special: Special, logarithm: bool) -> Callable[..., Any]:
    def by_ball(*arguments: float) -> float:
        value = sharp((lambda *z: ball(*z).log()) if logarithm else ball, arguments, _BITS)
        return float(value) if value.rel_accuracy_bits() > 40 or abs(value) < _SMALLEST else np.nan

    def double(*arguments: Any) -> Any:
        arrays = np.broadcast_arrays(*arguments)
        flat = [np.array(array, dtype=float).ravel() for array in arrays]
        value = special.quick(*flat) if special.quick else np.full_like(flat[0], np.nan)
        if special.positive:
            value = value if logarithm else np.exp(value)
            doubtful = np.isnan(value)
        else:
            doubtful = ~((np.abs(value) > _SMALLEST) & np.isfinite(value))
            value = np.log(value) if logarithm else value
        for place in np.flatnonzero(doubtful & np.isfinite(flat).all(axis=0)):
            if not np.isnan(found := by_ball(*(array[place] for array in flat))):
                value[place] = found
        return value.reshape(arrays[0].shape)[()]

    return double


def _slope(entry: Function, logarithm: bool, stabilise: Stabilise, place: int, count: int) -> sp.Lambda:
    names = sp.symbols(f":{count}", cls=sp.Dummy, real=True)
    value = entry.build(*names)
    slope = value.fdiff(place + 1)
    if logarithm and entry.special and entry.special.positive:
        # Every factor is positive, but the first order need not be.
        sign, size = slope.as_coeff_Mul()
        logs = (
            stabilise(sp.log(part, evaluate=False), lambda part: part != names[0]) for part in (size, value)
        )
        return sp.Lambda(names, sign * sp.exp(next(logs) - next(logs)))
    return sp.Lambda(names, stabilise(slope / value if logarithm else slope))


@cache
def special_function(entry: Function, logarithm: bool, stabilise: Stabilise) -> type[sp.Function]:
    """Return the class of the function's value or logarithm. `stabilise` rewrites its derivatives."""
    assert entry.special
    assert entry.ball
    operation = from_ball(entry.ball, _in_doubles(entry.ball, entry.special, False))
    if logarithm:
        value = operation.extended
        operation = Operation(
            _in_doubles(entry.ball, entry.special, True),
            lambda *arguments: OPERATIONS["log"].extended(value(*arguments)),
        )

    def slope(place: int, *arguments: sp.Expr) -> sp.Expr:
        return _slope(entry, logarithm, stabilise, place, len(arguments))(*arguments)

    name = f"{'log' if logarithm else 'value'}_{entry.build.__name__}"
    base = sp.Function if logarithm else SpecialCall
    return function_of(Stable(name, operation, slope, entry.special.reaches, base))
