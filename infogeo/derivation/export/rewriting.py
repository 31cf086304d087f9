"""A formula rewritten for doubles, in the functions that a language has.

A special function that the language lacks becomes its integral or its series, and so does a derivative in a
function's order.
"""

from collections.abc import Callable, Collection
from functools import cache

import sympy as sp

from infogeo.errors import UnsupportedError
from infogeo.latex.nodes import as_partial, is_special, rebuilt
from infogeo.model.named_integrals import IntegralCall

log1p, expm1, log1mexp = (sp.Function(name, real=True) for name in ("log1p", "expm1", "log1mexp"))
_T, _K = sp.Dummy("t", positive=True), sp.Dummy("k", nonnegative=True)


def _half_line(integrand: sp.Expr) -> sp.Expr:
    return sp.Integral(integrand, (_T, 0, sp.oo))


def _lerch(z: sp.Expr, s: sp.Expr, a: sp.Expr) -> sp.Expr:
    return _half_line(_T ** (s - 1) * sp.exp(-a * _T) / (1 - z * sp.exp(-_T))) / sp.gamma(s)


class sign(sp.Function):
    """The sign of a series' term, which does not vary."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


def _if_negative(z: sp.Expr, negative: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
    return sp.Piecewise((negative, z < 0), (otherwise, True))


def _hypergeometric(above: list[sp.Expr], below: sp.Expr, z: sp.Expr) -> sp.Expr:
    logarithm = _K * sp.log(z**2) / 2 - sp.loggamma(_K + 1)
    signs = sign(z) ** _K
    for order, power in (*((each, 1) for each in above), (below, -1)):
        logarithm += power * (sp.loggamma(order + _K) - sp.loggamma(order))
        signs *= sign(sp.gamma(order + _K)) * sign(sp.gamma(order))
    return sp.Sum(signs * sp.exp(logarithm), (_K, 0, sp.oo))


def _named(call: IntegralCall) -> sp.Expr:
    named = call.integral
    value = named.definition if call.index is None else sp.log(named.definition)
    for place in call.index or ():
        value = value.diff(named.symbols[place])
    return value.xreplace(dict(zip(named.symbols, call.args, strict=True)))


def _exponential_integral(z: sp.Expr) -> sp.Expr:
    series = sp.EulerGamma + sp.log(sp.Abs(z)) + sp.Integral(expm1(z * _T) / _T, (_T, 0, 1))
    tail = -sp.exp(z) * _half_line(sp.exp(-sp.Abs(z) * _T) / (1 + _T))
    return sp.Piecewise((tail, z < 0), (series, True))


_DEFINITIONS: dict[str, Callable[..., sp.Expr]] = {
    "besselk": lambda n, z: _half_line(
        (sp.exp(n * _T - z * sp.cosh(_T)) + sp.exp(-n * _T - z * sp.cosh(_T))) / 2
    ),
    "besseli": lambda n, z: sp.Sum(
        (z / 2) ** (2 * _K + n) / (sp.gamma(_K + 1) * sp.gamma(_K + n + 1)), (_K, 0, sp.oo)
    ),
    "uppergamma": lambda a, z: _half_line((z + _T) ** (a - 1) * sp.exp(-z - _T)),
    "lowergamma": lambda a, z: _half_line(z**a * sp.exp(-a * _T - z * sp.exp(-_T))),
    "expint": lambda n, z: sp.exp(-z) * _half_line(sp.exp(-z * _T) / (1 + _T) ** n),
    "Ei": _exponential_integral,
    "erfi": lambda z: 2 * z / sp.sqrt(sp.pi) * sp.Integral(sp.exp((z * _T) ** 2), (_T, 0, 1)),
    "regularized_lower_gamma": lambda a, z: _DEFINITIONS["lowergamma"](a, z) / sp.gamma(a),
    "regularized_upper_gamma": lambda a, z: _DEFINITIONS["uppergamma"](a, z) / sp.gamma(a),
    "regularized_beta": lambda a, b, z: (
        z**a
        * _half_line(sp.exp(-a * _T) * (1 - z * sp.exp(-_T)) ** (b - 1))
        * sp.gamma(a + b)
        / (sp.gamma(a) * sp.gamma(b))
    ),
    "hyp0f1": lambda b, z: _hypergeometric([], b, z),
    # By Kummer's and Pfaff's transformations, the series has a positive argument.
    "hyp1f1": lambda a, b, z: (
        sp.exp(_if_negative(z, z, 0))
        * _hypergeometric([_if_negative(z, b - a, a)], b, _if_negative(z, -z, z))
    ),
    "hyp2f1": lambda a, b, c, z: (
        _if_negative(z, 1 - z, 1) ** -a
        * _hypergeometric([a, _if_negative(z, c - b, b)], c, _if_negative(z, z / (z - 1), z))
    ),
    "hyperu": lambda a, b, z: (
        _half_line(sp.exp(-z * _T) * _T ** (a - 1) * (1 + _T) ** (b - a - 1)) / sp.gamma(a)
    ),
    "lerchphi": _lerch,
    "polylog": lambda s, z: z * _lerch(z, s, sp.S.One),
    "zeta": lambda s, a=sp.S.One: _lerch(sp.S.One, s, a),
}
_AS_GAMMAS: dict[str, Callable[..., sp.Expr]] = {
    "factorial": lambda n: sp.gamma(n + 1),
    "beta": lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
}


def _defined(call: sp.Expr, orders: tuple[int, ...]) -> sp.Expr:
    if (name := type(call).__name__) not in _DEFINITIONS:
        raise UnsupportedError(
            f"the formula holds {name}, which cannot be written in that language. Use lambdify."
        )
    plain = [sp.Dummy(real=True) for _ in call.args]
    value = _DEFINITIONS[name](*plain)
    for symbol, order in zip(plain, orders, strict=False):
        value = value.diff(symbol, order) if order else value
    return value.xreplace(dict(zip(plain, call.args, strict=True)))


def _in_logarithms(product: sp.Expr, integrand: bool) -> sp.Expr:
    """Return a product with the factors that could overflow as one exponential."""
    logarithms, rest = [], []
    for factor in sp.Mul.make_args(product):
        base, power = factor.as_base_exp()
        if isinstance(base, sp.gamma) and base.args[0].is_positive:
            logarithms.append(power * sp.loggamma(base.args[0]))
        elif base is sp.E or (not power.is_number and base.is_positive):
            logarithms.append(power * sp.log(base))
        else:
            rest.append(factor)
    gammas = sum(term.has(sp.loggamma) for term in logarithms)
    if gammas < 2 and not (integrand and len(logarithms) > 1):
        return product
    return sp.Mul(*rest, sp.exp(sp.Add(*logarithms), evaluate=False))


def _without_cancellation(node: sp.Basic) -> sp.Basic:
    """Return exp z - 1, log(1 + z) and 1 + erf z as the functions that keep their digits."""
    if node.is_Add:
        constant, rest = node.as_coeff_Add()
        for term in sp.Add.make_args(rest):
            if constant and isinstance(single := term / -constant, sp.exp):
                return rest - term - constant * expm1(single.args[0])
            if constant and isinstance(single := 2 * term / -constant, sp.erfc):
                return rest - term + constant * sp.erfc(-single.args[0], evaluate=False) / 2
            for side in (1, -1) if constant else ():
                if isinstance(single := side * term / constant, sp.erf):
                    return rest - term + constant * sp.erfc(-side * single.args[0], evaluate=False)
    if isinstance(node, sp.log):
        if getattr(-node.args[0], "func", None) is expm1:
            return log1mexp((-node.args[0]).args[0])
        if node.args[0].is_Add and node.args[0].as_coeff_Add()[0] == 1:
            return log1p(node.args[0] - 1)
    return node


def for_doubles(expression: sp.Basic, known: Collection[str]) -> sp.Basic:
    """Return the formula with no special function of a symbol but those `known`, and with less rounding."""

    def defined(node: sp.Basic) -> sp.Basic | None:
        name = type(node).__name__
        if partial := as_partial(node):
            return rebuilt(_defined(partial.args[0], partial.args[1:]), defined)
        if isinstance(node, IntegralCall):
            return rebuilt(_named(node), defined)
        if name in _AS_GAMMAS:
            return rebuilt(_AS_GAMMAS[name](*node.args), defined)
        if is_special(node) and name not in known:
            return node if node.is_number else rebuilt(_defined(node, ()), defined)
        if isinstance(node, sp.Integral) and tuple(node.limits[-1][1:]) == (0, 1) and len(node.limits) == 1:
            # With u = exp(-t), doubles resolve both ends.
            u, t = node.variables[0], sp.Dummy("t", positive=True)
            return sp.Integral(
                rebuilt(node.function, defined).xreplace({u: sp.exp(-t)}) * sp.exp(-t), (t, 0, sp.oo)
            )
        return None

    @cache
    def steadied(node: sp.Basic, integrand: bool) -> sp.Basic:
        if isinstance(node, sp.Integral | sp.Sum):
            return node.func(steadied(node.function, True), *node.limits)
        if node.is_Atom:
            return node
        inner = node.func(*(steadied(part, integrand) for part in node.args))
        return _in_logarithms(inner, integrand) if inner.is_Mul else _without_cancellation(inner)

    return steadied(rebuilt(expression, defined), False)
