"""Every operation that a compiled expression can use, in double and in extended precision.

The table is keyed by the name of the sympy class. Outside its real domain an operation gives NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import mpmath
import numpy as np
from scipy import special

EXTENDED = mpmath.mp.clone()
EXTENDED.prec = 384  # four cancelling powers of 1e-20 still leave a double's digits
_HUGE_EXPONENT = 1e15
_STENCIL = {1: 3 / 4, 2: -3 / 20, 3: 1 / 60}  # central difference of the sixth order


@dataclass(frozen=True)
class Operation:
    """One function, on arrays of floats and on arrays of mpmath numbers."""

    double: Callable[..., Any]
    extended: Callable[..., Any]


def _real(function: Callable[..., Any]) -> Callable[..., Any]:
    """Map an mpmath function over arrays, with NaN where it has no real value."""

    def guarded(*arguments: Any) -> Any:
        try:
            value = EXTENDED.convert(function(*arguments))
        except (ArithmeticError, ValueError, mpmath.libmp.NoConvergence):
            return EXTENDED.nan
        return value.real if value.imag == 0 else EXTENDED.nan

    return lambda *arrays: np.frompyfunc(guarded, len(arrays), 1)(*arrays)


def _exp(x: Any) -> Any:
    if abs(x) > _HUGE_EXPONENT:
        return EXTENDED.inf if x > 0 else EXTENDED.zero
    return EXTENDED.exp(x)


def _softplus(x: Any) -> Any:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def _log1mexp(x: Any) -> Any:
    return np.where(x < -1, np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def _polygamma(order: Any, x: Any) -> Any:
    if np.ndim(order) == 0 and order == 0:
        return special.digamma(x)
    if np.ndim(order) or order != 1 or np.size(x) < 200 or not np.all(x > 0):
        return special.polygamma(np.asarray(order, dtype=int), x)
    # The recurrence and then Stirling's series: several times as fast as Hurwitz's zeta.
    shift = 10 - int(min(np.min(x), 10))
    inverse = 1 / (x + shift)
    series = np.polyval([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6], inverse**2)
    return inverse * (1 + inverse * (0.5 + inverse * series)) + sum(1 / (x + k) ** 2 for k in range(shift))


def _rising(order: int, a: Any, b: Any) -> Any:
    """Return a derivative in a, up to the second, of log Γ(a + b) - log Γ(a), where b ≥ 0."""
    function = special.gammaln if order == 0 else partial(_polygamma, order - 1)
    value = function(a + b) - function(a)
    if not np.any(a > 1e3):
        return value
    # Stirling's series, subtracted term by term.
    ratio, near, far = np.log1p(b / a), 1 / a, 1 / (a + b)
    gap = b * near * far
    if order == 0:
        series = (a - 0.5) * ratio + b * (np.log(a + b) - 1) - gap / 12
    elif order == 1:
        series = ratio + gap * (1 / 2 + (near + far) / 12)
    else:
        series = -gap * (1 + (near + far) / 2 + (near * (near + far) + far**2) / 6)
    return np.where(a > 1e3, series, value)


def _hankel(order: Any, inverse: Any) -> Any:
    """Return the logarithm of Hankel's series for a modified Bessel function of a large argument."""
    square = 4 * order**2
    return np.log1p((square - 1) * inverse / 8 * (1 + (square - 9) * inverse / 16))


def _debye(order: Any, z: Any, sign: int) -> Any:
    """Return log I (sign 1) or log K + log π⁻¹ (sign -1) by Debye's expansion in a large order."""
    order = np.abs(order)
    root = np.hypot(order, z)
    square = (order / root) ** 2
    terms = (
        (3 - 5 * square) / 24,
        np.polyval([385, -462, 81], square) / 1152,
        np.polyval([-425425, 765765, -369603, 30375], square) / 414720,
    )
    series = sum(term * (sign / root) ** (k + 1) for k, term in enumerate(terms))
    return (
        sign * (root + order * np.log(z / (order + root))) - np.log(2 * np.pi * root) / 2 + np.log1p(series)
    )


def _log_ive(order: Any, z: Any) -> Any:
    quick = {0.0: special.i0e, 1.0: special.i1e}.get(order) if isinstance(order, float) else None
    value = np.log(quick(z) if quick else special.ive(order, z))
    if np.all(np.isfinite(value)):
        return value
    large = _hankel(order, -1 / z) - np.log(2 * np.pi * z) / 2
    small = order * np.log(z / 2) - special.gammaln(order + 1) + np.log1p(z**2 / (4 * order + 4))
    middle = np.where(z < 1e-3, small, _debye(order, z, 1) - z)
    return np.where(np.isfinite(value) | (z == 0), value, np.where(z > 1e8, large, middle))


def _log_kve(order: Any, z: Any) -> Any:
    value = np.log(special.kve(order, z))
    if np.all(np.isfinite(value)):
        return value
    large = _hankel(order, 1 / z) + np.log(np.pi / (2 * z)) / 2
    small = special.gammaln(np.abs(order)) - np.abs(order) * np.log(z / 2) - np.log(2) + z
    middle = np.where(z < 1e-4, small, _debye(order, z, -1) + np.log(np.pi) + z)
    return np.where(np.isfinite(value), value, np.where(z > 1e8, large, middle))


def _log_ndtr(x: Any) -> Any:
    tail = EXTENDED.ncdf(-abs(x))
    return EXTENDED.log(tail) if x < 0 else EXTENDED.log1p(-tail)


def differenced(operation: Operation, index: int, reach: Callable[[Any], Any]) -> Operation:
    """Return an operation's derivative in one argument, over whose `reach` it is smooth."""

    def along(function: Callable[..., Any], arguments: tuple[Any, ...], step: Any) -> Any:
        def moved(k: int) -> Any:
            return function(*arguments[:index], arguments[index] + k * step, *arguments[index + 1 :])

        return sum(weight * (moved(k) - moved(-k)) for k, weight in _STENCIL.items()) / step

    def double(*arguments: Any) -> Any:
        return along(operation.double, arguments, reach(arguments[index]) / 128)

    def extended(*arguments: Any) -> Any:
        return along(operation.extended, arguments, reach(np.asarray(arguments[index], dtype=float)) / 1024)

    return Operation(double, extended)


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
_SAME_NAME = ("log", "log1p", "expm1", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "sign", "floor")
_INVERSES = ("asin", "acos", "atan", "asinh", "acosh", "atanh", "atan2")
_SPECIAL = ("gamma", "beta", "erf", "erfc", "erfi", "erfinv")
_PAIRS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    **{name: (getattr(np, name), getattr(_M, name)) for name in _SAME_NAME + _INVERSES},
    **{name: (getattr(special, name), getattr(_M, name)) for name in _SPECIAL},
    "reciprocal": (np.reciprocal, lambda x: 1 / x if x else _M.inf),
    "Pow": (np.power, lambda x, y: _exp(y * _M.log(x)) if x > 0 else _M.power(x, y)),
    "exp": (np.exp, _exp),
    "ceiling": (np.ceil, _M.ceil),
    "cot": (lambda x: 1 / np.tan(x), _M.cot),
    "coth": (lambda x: 1 / np.tanh(x), _M.coth),
    "sech": (lambda x: 1 / np.cosh(x), _M.sech),
    "Heaviside": (np.heaviside, lambda x, at_zero: at_zero if x == 0 else int(x > 0)),
    "DiracDelta": (lambda x, *_: 0.0 * x, lambda x, *_: 0),  # its value almost everywhere
    "loggamma": (special.gammaln, lambda x: _M.inf if _M.isnpint(x) else _M.loggamma(x).real),
    "log_rising": (partial(_rising, 0), lambda a, b: _M.loggamma(a + b) - _M.loggamma(a)),
    "rising_slope": (partial(_rising, 1), lambda a, b: _M.psi(0, a + b) - _M.psi(0, a)),
    "rising_bend": (partial(_rising, 2), lambda a, b: _M.psi(1, a + b) - _M.psi(1, a)),
    "polygamma": (_polygamma, _M.psi),
    "factorial": (lambda x: special.gamma(x + 1), _M.factorial),
    "binomial": (special.binom, _M.binomial),
    "besseli": (special.iv, _M.besseli),
    "besselk": (special.kv, _M.besselk),
    "Ei": (special.expi, _M.ei),
    "hurwitz": (special.zeta, _M.zeta),
    "lower_gamma": (
        lambda a, x: special.gammainc(a, x) * special.gamma(a),
        lambda a, x: _M.gammainc(a, 0, x),
    ),
    "upper_gamma": (lambda a, x: special.gammaincc(a, x) * special.gamma(a), _M.gammainc),
    "expint": (lambda n, x: special.expn(np.asarray(n, dtype=int), x), _M.expint),
    "expit": (_expit, lambda x: 1 / (1 + _exp(-x))),
    "softplus": (_softplus, lambda x: max(x, 0) + _M.log1p(_exp(-abs(x)))),
    "logaddexp": (np.logaddexp, lambda x, y: max(x, y) + (_M.log1p(_exp(-abs(x - y))) if x != y else _M.ln2)),
    "log1mexp": (_log1mexp, lambda x: _M.log1p(-_exp(x)) if x < -1 else _M.log(-_M.expm1(x))),
    "log_ndtr": (special.log_ndtr, _log_ndtr),
    "mills": (
        lambda x: np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2)),
        lambda x: _M.npdf(x) / _M.ncdf(x),
    ),
    "log_ive": (_log_ive, lambda order, z: _M.log(_M.besseli(order, z)) - z),
    "log_kve": (_log_kve, lambda order, z: _M.log(_M.besselk(order, z)) + z),
}
OPERATIONS = {name: Operation(function, function) for name, function in _EITHER_PRECISION.items()} | {
    name: Operation(double, _real(extended)) for name, (double, extended) in _PAIRS.items()
}
extend = _real(EXTENDED.convert)
