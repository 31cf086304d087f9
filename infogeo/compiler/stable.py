"""Functions that keep their digits where a formula in others would not: one entry each.

Each is a sympy function that carries its operation, and whose derivatives are stable too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from infogeo.compiler.differences import Orders, differenced
from infogeo.compiler.operations import EXTENDED, OPERATIONS, Operation, extended_exp, on_arrays
from infogeo.model.special.bessel import log_ive, log_kve
from infogeo.model.special.gamma import rising
from infogeo.model.special.reaches import BESSEL, Reaches

_M = EXTENDED


@dataclass(frozen=True, eq=False)
class Stable:
    """`slope` gives the derivative in the argument at a place, unless that is an order, which has a reach."""

    name: str
    operation: Operation
    slope: Callable[..., sp.Expr]
    reaches: Reaches
    base: type = sp.Function


@cache
def function_of(stable: Stable, orders: Orders = ()) -> type[sp.Function]:
    """Return the sympy class of a stable function, or of its derivative in the orders at these places."""

    def fdiff(self: sp.Function, argindex: int = 1) -> sp.Expr:
        if (place := argindex - 1) in stable.reaches:
            return function_of(stable, tuple(sorted((*orders, place))))(*self.args)
        if not orders:
            return stable.slope(place, *self.args)
        names = sp.symbols(f":{len(self.args)}", cls=sp.Dummy, real=True)
        slope = stable.slope(place, *names).diff(*(names[order] for order in orders))
        return slope.xreplace(dict(zip(names, self.args, strict=True)))

    operation = differenced(stable.operation, orders, stable.reaches) if orders else stable.operation
    known = {"is_positive": True} if stable.name == "expit" else {"is_real": True}
    name = "_".join([stable.name, *map(str, orders)])
    return type(name, (stable.base,), {"fdiff": fdiff, "operation": operation, **known})


def call(name: str, *arguments: sp.Expr) -> sp.Expr:
    """Return the stable function of this name, applied to the arguments."""
    if name == "log1mexp" and arguments[0].is_Mul:
        powers, rest = sp.sift(arguments[0].args, lambda factor: isinstance(factor, sp.exp), binary=True)
        if powers and (factor := -sp.Mul(*rest)).is_positive:  # exp u underflows where the result is just u
            return call("log_cloglog", sp.Add(*[each.args[0] for each in powers], sp.log(factor)))
    return function_of(_STABLE[name])(*arguments)


def _log_ndtr(x: Any) -> Any:
    tail = _M.ncdf(-abs(x))
    return _M.log(tail) if x < 0 else _M.log1p(-tail)


def _log1mexp(x: Any) -> Any:
    return np.where(x < -1, np.log1p(-np.exp(x)), np.log(-np.expm1(x)))


def _extended_log1mexp(x: Any) -> Any:
    return _M.log1p(-extended_exp(x)) if x < -1 else _M.log(-_M.expm1(x))


def _bessel_slope(name: str, sign: int, order: sp.Expr, z: sp.Expr) -> sp.Expr:
    """Return the derivative of log_ive or log_kve: by recurrence or, where that cancels, Hankel's series."""
    mu = 4 * order**2
    series = (mu - 1) * (
        sign / (8 * z**2) + 1 / (8 * z**3) - sign * (mu - 25) / (128 * z**4) - (mu - 13) / (32 * z**5)
    )
    recurrence = order / z + sign * call("expm1", call(name, order + 1, z) - call(name, order, z))
    return sp.Piecewise((series - 1 / (2 * z), z > 1000 * (1 + order**2)), (recurrence, True))


def _entry(name: str, double: Any, extended: Any, partials: Any, reaches: Reaches | None = None) -> Stable:
    operation = Operation(double, on_arrays(extended))
    return Stable(name, operation, lambda place, *arguments: partials(*arguments)[place], reaches or {})


def _bessel(name: str, double: Any, plain: str, sign: int) -> Stable:
    return _entry(
        name,
        double,
        lambda order, z: _M.log(OPERATIONS[plain].extended(order, z)) - sign * z,
        lambda order, z: (None, _bessel_slope(name, sign, order, z)),
        BESSEL,
    )


_STABLE = {stable.name: stable for stable in (
    _entry("log1p", np.log1p, _M.log1p, lambda x: (1 / (1 + x),)),
    _entry("expm1", np.expm1, _M.expm1, lambda x: (sp.exp(x),)),
    _entry(
        "expit",
        lambda x: 1 / (1 + np.exp(-x)),
        lambda x: 1 / (1 + extended_exp(-x)),
        lambda x: (call("expit", x) * call("expit", -x),),
    ),
    _entry(
        "softplus",
        lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
        lambda x: max(x, 0) + _M.log1p(extended_exp(-abs(x))),
        lambda x: (call("expit", x),),
    ),
    _entry(
        "logaddexp",
        np.logaddexp,
        lambda x, y: max(x, y) + (_M.log1p(extended_exp(-abs(x - y))) if x != y else _M.ln2),
        lambda x, y: (call("expit", x - y), call("expit", y - x)),
    ),
    _entry(
        "log1mexp",
        _log1mexp,
        _extended_log1mexp,
        lambda x: (-sp.exp(x - call("log1mexp", x)),),
    ),
    _entry(
        "log_cloglog",  # log(1 - exp(-exp x)), the logarithm of the inverse of that link
        lambda x: np.where(x < -40, x, _log1mexp(-np.exp(x))),
        lambda x: x if x < -1000 else _extended_log1mexp(-extended_exp(x)),
        lambda x: (sp.exp(x - sp.exp(x) - call("log_cloglog", x)),),
    ),
    _entry("log_ndtr", special.log_ndtr, _log_ndtr, lambda x: (call("mills", x),)),
    _entry(
        "mills",
        lambda x: np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2)),
        lambda x: _M.npdf(x) / _M.ncdf(x),
        lambda x: (-call("mills", x) * (x + call("mills", x)),),
    ),
    _bessel("log_ive", log_ive, "besseli", 1),
    _bessel("log_kve", log_kve, "besselk", -1),
    _entry(
        "log_rising",
        partial(rising, 0),
        lambda a, b: _M.loggamma(a + b) - _M.loggamma(a),
        lambda a, b: (call("rising_slope", a, b), sp.polygamma(0, a + b)),
    ),
    _entry(
        "rising_slope",
        partial(rising, 1),
        lambda a, b: _M.psi(0, a + b) - _M.psi(0, a),
        lambda a, b: (call("rising_bend", a, b), sp.polygamma(1, a + b)),
    ),
    _entry(
        "rising_bend",
        partial(rising, 2),
        lambda a, b: _M.psi(1, a + b) - _M.psi(1, a),
        lambda a, b: (sp.polygamma(2, a + b) - sp.polygamma(2, a), sp.polygamma(2, a + b)),
    ),
)}  # fmt: skip
