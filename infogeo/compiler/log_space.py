"""Rewrite an expression so that its logarithms neither overflow nor underflow.

A logarithm is pushed down through products and powers until it meets a function whose logarithm has a
form of its own. Those forms are sympy functions with stable derivatives, so differentiate after rewriting.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.operations import OPERATIONS, differenced

Positive = Callable[[sp.Expr], bool]
Reach = Callable[[Any], Any]


def _positive_reach(x: Any) -> Any:
    return np.minimum(x, np.sqrt(x))


def _order_reach(order: Any) -> Any:
    return np.ones_like(order)


def _bessel_slope(name: str, sign: int, order: sp.Expr, z: sp.Expr) -> sp.Expr:
    """Return the derivative of log_ive or log_kve: by recurrence or, where that cancels, Hankel's series."""
    mu = 4 * order**2
    series = (mu - 1) * (
        sign / (8 * z**2) + 1 / (8 * z**3) - sign * (mu - 25) / (128 * z**4) - (mu - 13) / (32 * z**5)
    )
    recurrence = order / z + sign * call("expm1", call(name, order + 1, z) - call(name, order, z))
    return sp.Piecewise((series - 1 / (2 * z), z > 1000 * (1 + order**2)), (recurrence, True))


# The partial derivatives of each stable function. Where one has no closed form, it is taken by differences.
_PARTIALS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "log1p": lambda x: (1 / (1 + x),),
    "expm1": lambda x: (sp.exp(x),),
    "expit": lambda x: (call("expit", x) * call("expit", -x),),
    "softplus": lambda x: (call("expit", x),),
    "logaddexp": lambda x, y: (call("expit", x - y), call("expit", y - x)),
    "log1mexp": lambda x: (-sp.exp(x - call("log1mexp", x)),),
    "log_ndtr": lambda x: (call("mills", x),),
    "mills": lambda x: (-call("mills", x) * (x + call("mills", x)),),
    "log_ive": lambda order, z: (None, _bessel_slope("log_ive", 1, order, z)),
    "log_kve": lambda order, z: (None, _bessel_slope("log_kve", -1, order, z)),
    "log_rising": lambda a, b: (call("rising_slope", a, b), sp.polygamma(0, a + b)),
    "rising_slope": lambda a, b: (call("rising_bend", a, b), sp.polygamma(1, a + b)),
    "rising_bend": lambda a, b: (sp.polygamma(2, a + b) - sp.polygamma(2, a), sp.polygamma(2, a + b)),
    "hurwitz": lambda s, q: (None, -s * call("hurwitz", s + 1, q)),
    "lower_gamma": lambda a, x: (None, sp.exp((a - 1) * sp.log(x) - x)),
    "upper_gamma": lambda a, x: (None, -sp.exp((a - 1) * sp.log(x) - x)),
}
_REACHES: dict[str, tuple[Reach, Reach]] = {
    "log_ive": (_order_reach, _positive_reach),
    "log_kve": (_order_reach, _positive_reach),
    "hurwitz": (lambda s: np.minimum(s - 1, 1), _positive_reach),
    "lower_gamma": (lambda a: np.minimum(a, 1), _positive_reach),
    "upper_gamma": (lambda a: np.minimum(a, 1), _positive_reach),
}


@cache
def _function(name: str) -> type[sp.Function]:
    """Return the sympy class of a stable function; `f_0` is the derivative of `f` in its argument 0."""

    def fdiff(self: sp.Function, argindex: int = 1) -> sp.Expr:
        index = argindex - 1
        if name in _PARTIALS and (partial := _PARTIALS[name](*self.args)[index]) is not None:
            return partial
        reach = _REACHES[name.rstrip("_01")][index]
        OPERATIONS.setdefault(f"{name}_{index}", differenced(OPERATIONS[name], index, reach))
        return call(f"{name}_{index}", *self.args)

    known = {"is_positive": True} if name == "expit" else {"is_real": True}
    return type(name, (sp.Function,), {"fdiff": fdiff, **known})


def call(name: str, *arguments: sp.Expr) -> sp.Expr:
    """Return the stable function of this name, applied to the arguments."""
    return _function(name)(*arguments)


def _by_assumptions(expression: sp.Expr) -> bool:
    return bool(expression.is_nonnegative)


def stabilise(expression: sp.Basic, positive: Positive = _by_assumptions) -> sp.Basic:
    """Return an equal expression in stable functions. `positive` tells what is never negative."""

    @cache
    def rewrite(node: sp.Basic) -> sp.Basic:
        if not node.args:
            return node
        name = type(node).__name__
        if name in ("log", "log1p"):
            return logarithm(node.args[0] + int(name == "log1p"))
        if name in _BESSEL and positive(node.args[1]):
            return sp.exp(logarithm(node))
        if node.is_Pow and not node.exp.is_number and positive(node.base):
            return sp.exp(logarithm(node))
        if (
            node.is_Pow
            and node.exp.is_negative
            and node.base.is_Add
            and _grows_fast(node.base)
            and positive(node.base)
        ):
            return sp.exp(logarithm(node))
        arguments = [rewrite(argument) for argument in node.args]
        if name in _RENAMED:
            return _RENAMED[name](*arguments)
        return node if tuple(arguments) == node.args else node.func(*arguments)

    @cache
    def logarithm(node: sp.Expr) -> sp.Expr:
        name = type(node).__name__
        if node.is_number:
            return sp.log(node) if node != 0 else -sp.oo
        if node.is_Mul:
            return of_product(node)
        if node.is_Add:
            return of_sum(node)
        if node.is_Pow and (positive(node.base) or (node.exp.is_number and not node.exp.is_even)):
            return rewrite(node.exp) * logarithm(node.base)
        if name == "Piecewise":
            return sp.Piecewise(*[(logarithm(value), rewrite(where)) for value, where in node.args])
        if name in _LOGARITHMS and (name not in _BESSEL or positive(node.args[1])):
            return _LOGARITHMS[name](*map(rewrite, node.args))
        return sp.log(rewrite(node))

    def of_product(node: sp.Expr) -> sp.Expr:
        known, unknown = sp.utilities.iterables.sift(node.args, positive, binary=True)
        rest = sp.Mul(*unknown)
        return sp.Add(*map(logarithm, known)) + (sp.log(rewrite(rest)) if rest.is_Mul else logarithm(rest))

    def of_sum(node: sp.Expr) -> sp.Expr:
        constant, rest = node.as_coeff_Add()
        factor, core = rest.as_coeff_Mul()
        name = type(core).__name__
        if constant > 0 and name == "erf" and abs(factor) == constant:
            return sp.log(constant) + logarithm(sp.erfc(-sp.sign(factor) * core.args[0], evaluate=False))
        if constant > 0 and name == "erfc" and constant == -2 * factor:
            return sp.log(-factor) + logarithm(sp.erfc(-core.args[0], evaluate=False))
        if constant > 0 and name == "expit" and constant == -factor:
            return sp.log(constant) - call("softplus", core.args[0])
        if (quotient := _over_one_denominator(node)) is not None:
            return logarithm(quotient)
        added, taken = sp.utilities.iterables.sift(node.args, positive, binary=True)
        if added and _grows_fast(node) and all(positive(-term) for term in taken):
            total = reduce(_logaddexp, map(logarithm, added))
            if not taken:
                return total
            return total + call("log1mexp", reduce(_logaddexp, [logarithm(-term) for term in taken]) - total)
        if constant > 0:
            return sp.log(constant) + call("log1p", rewrite(rest) / constant)
        return sp.log(rewrite(node))

    return rewrite(expression)


def _over_one_denominator(node: sp.Expr) -> sp.Expr | None:
    """Return a sum such as 1 - 1/(1 + exp u) as one quotient, if its numerator is then a single term."""
    if not any(
        f.is_Pow and f.exp == -1 and f.base.is_Add for term in node.args for f in sp.Mul.make_args(term)
    ):
        return None
    names = {part: sp.Dummy(positive=True) for part in node.atoms(sp.exp)}
    numerator, denominator = sp.fraction(sp.together(node.xreplace(names)))
    if (numerator := sp.expand_mul(numerator)).is_Add:
        return None
    return (numerator / denominator).xreplace({name: part for part, name in names.items()})


def _grows_fast(node: sp.Basic) -> bool:
    """Tell whether a part of the expression can overflow or underflow at ordinary arguments."""
    return any(
        not part.is_number
        and (type(part).__name__ in _LOGARITHMS or (part.is_Pow and not part.exp.is_number))
        for part in sp.preorder_traversal(node)
    )


def can_underflow(expression: sp.Expr) -> bool:
    """Tell whether a rewritten expression still takes the logarithm of something that can underflow."""
    return any(
        _grows_fast(node.args[0]) or node.args[0].has(*map(_function, _REACHES))
        for node in expression.atoms(sp.log, _function("log1p"))
    )


def _logaddexp(x: sp.Expr, y: sp.Expr) -> sp.Expr:
    if y.is_number:
        x, y = y, x
    return x + call("softplus", y - x) if x.is_number else call("logaddexp", x, y)


def _log_cosh(x: sp.Expr) -> sp.Expr:
    return x + call("softplus", -2 * x) - sp.log(2)


_BESSEL = ("besseli", "besselk")
_RENAMED: dict[str, Callable[..., sp.Expr]] = {
    "expm1": lambda x: call("expm1", x),
    "zeta": lambda s, q=sp.S.One: call("hurwitz", s, q),
    "lowergamma": lambda a, x: call("lower_gamma", a, x),
    "uppergamma": lambda a, x: call("upper_gamma", a, x),
}
_LOGARITHMS: dict[str, Callable[..., sp.Expr]] = {
    "exp": lambda x: x,
    "expm1": lambda x: x + call("log1mexp", -x),
    "expit": lambda x: -call("softplus", -x),
    "gamma": sp.loggamma,
    "factorial": lambda n: sp.loggamma(n + 1),
    "beta": lambda a, b: sp.loggamma(a) + sp.loggamma(b) - sp.loggamma(a + b),
    "binomial": lambda n, k: sp.loggamma(n + 1) - sp.loggamma(k + 1) - sp.loggamma(n - k + 1),
    "erfc": lambda x: sp.log(2) + call("log_ndtr", -sp.sqrt(2) * x),
    "cosh": _log_cosh,
    "sech": lambda x: -_log_cosh(x),
    "sinh": lambda x: x + call("log1mexp", -2 * x) - sp.log(2),
    "besseli": lambda order, z: z + call("log_ive", order, z),
    "besselk": lambda order, z: call("log_kve", order, z) - z,
}
