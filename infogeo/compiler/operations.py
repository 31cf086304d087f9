"""Every operation that a compiled expression can use, in double and in extended precision.

The table is keyed by the name of the sympy class. Its functions are those of the grammar, whose extended form
is their value in balls. Outside its real domain an operation gives NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import mpmath
import numpy as np
from flint import arb
from scipy import special

from infogeo.model.functions import BY_CLASS
from infogeo.model.special.balls import sharp

EXTENDED = mpmath.mp.clone()
EXTENDED.prec = 384  # four cancelling powers of 1e-20 still leave a double's digits
_HUGE_EXPONENT = 1e15


@dataclass(frozen=True)
class Operation:
    """One function, on arrays of floats and on arrays of mpmath numbers."""

    double: Callable[..., Any]
    extended: Callable[..., Any]


def on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    """Map an mpmath function over arrays, with NaN where it has no real value."""

    def guarded(*arguments: Any) -> Any:
        try:
            value = EXTENDED.convert(function(*arguments))
        except (ArithmeticError, ValueError, mpmath.libmp.NoConvergence):
            return EXTENDED.nan
        return value.real if value.imag == 0 else EXTENDED.nan

    return lambda *arrays: np.frompyfunc(guarded, len(arrays), 1)(*arrays)


def extended_exp(x: Any) -> Any:
    if abs(x) > _HUGE_EXPONENT:
        return EXTENDED.inf if x > 0 else EXTENDED.zero
    return EXTENDED.exp(x)


def from_ball(ball: Callable[..., arb], double: Callable[..., Any]) -> Operation:
    """Return the operation whose extended form is a ball's midpoint. Doubles give its poles and limits."""

    def extended(*arguments: Any) -> Any:
        numbers = [EXTENDED.convert(argument) for argument in arguments]
        if (
            all(map(EXTENDED.isfinite, numbers))
            and (value := sharp(ball, numbers, EXTENDED.prec)).is_finite()
        ):
            return EXTENDED.mpf(tuple(map(int, value.mid().man_exp())))
        return float(double(*map(np.float64, numbers)))

    return Operation(double, on_arrays(extended))


_M = EXTENDED
_EITHER_PRECISION: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "negative": np.negative,
    "Abs": np.abs,
    "Max": np.maximum,
    "Min": np.minimum,
    "where": np.where,
    "Equality": np.equal,
    "Unequality": np.not_equal,
    "StrictLessThan": np.less,
    "LessThan": np.less_equal,
    "StrictGreaterThan": np.greater,
    "GreaterThan": np.greater_equal,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Not": np.logical_not,
    "ITE": np.where,
}
_PAIRS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "reciprocal": (np.reciprocal, lambda x: 1 / x if x else _M.inf),
    "sqrt": (np.sqrt, _M.sqrt),
    "Pow": (np.power, lambda x, y: extended_exp(y * _M.log(x)) if x > 0 else _M.power(x, y)),
    "exp": (np.exp, extended_exp),
    "erfinv": (special.erfinv, _M.erfinv),
    "floor": (np.floor, _M.floor),
    "ceiling": (np.ceil, _M.ceil),
    "Heaviside": (np.heaviside, lambda x, at_zero: at_zero if x == 0 else int(x > 0)),
    "DiracDelta": (lambda x, *_: 0.0 * x, lambda x, *_: 0),  # its value almost everywhere
}
OPERATIONS = MappingProxyType(
    {kind.__name__: from_ball(f.ball, f.double) for kind, f in BY_CLASS.items() if f.ball and f.double}
    | {name: Operation(double, on_arrays(extended)) for name, (double, extended) in _PAIRS.items()}
    | {name: Operation(function, function) for name, function in _EITHER_PRECISION.items()}
)
extend = on_arrays(EXTENDED.convert)
