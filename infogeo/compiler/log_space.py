"""Rewrite an expression so that its logarithms neither overflow nor underflow.

A logarithm is pushed down through products and powers until it meets a function whose logarithm has a
form of its own. Those forms are sympy functions with stable derivatives, so differentiate after rewriting.
"""

from collections.abc import Callable
from functools import cache, reduce
from itertools import product

import sympy as sp

from infogeo.compiler.named_integrals import integral_function
from infogeo.compiler.special import SpecialCall, special_function
from infogeo.compiler.stable import call
from infogeo.model.functions import entry_of
from infogeo.model.named_integrals import IntegralCall

Positive = Callable[[sp.Expr], bool]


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
        if node.is_Add and (paired := _with_constant_taken_in(node, rewrite)) is not None:
            return paired
        arguments = [rewrite(argument) for argument in node.args]
        if name == "expm1":
            return call(name, *arguments)
        if isinstance(node, IntegralCall):
            value = integral_function(node.integral, node.index or (), stabilise)(*arguments)
            return sp.exp(value) if node.index is None else value
        if (entry := entry_of(node)) and entry.special:
            return special_function(entry, False, stabilise)(*arguments)
        if isinstance(node, sp.Min | sp.Max):  # sympy cannot compare a stable function's constant values
            return node.func(*arguments, evaluate=False)
        return node if tuple(arguments) == node.args else node.func(*arguments)

    @cache
    def logarithm(node: sp.Expr) -> sp.Expr:
        name = type(node).__name__
        if (entry := entry_of(node)) and entry.special:
            if entry.special.regularized and positive(node.args[0]):
                return sp.Add(*map(logarithm, sp.Mul.make_args(entry.special.regularized(*node.args))))
            return special_function(entry, True, stabilise)(*map(rewrite, node.args))
        if isinstance(node, IntegralCall) and node.index is None:
            return rewrite(node.logarithm())
        if node.is_number and not node.has(IntegralCall):
            return sp.log(node if not _has_special(node) else rewrite(node)) if node != 0 else -sp.oo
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
        if (between := _normal_interval(node)) is not None:
            size, low, high = between[0], *(call("log_ndtr", rewrite(end)) for end in between[1:])
            return logarithm(size) + high + call("log1mexp", low - high)
        if (single := _by_complements(node)) is not None:
            return logarithm(single)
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


def _with_constant_taken_in(total: sp.Expr, rewrite: Callable[[sp.Expr], sp.Expr]) -> sp.Expr | None:
    """Return a sum that holds c·(exp u - 1) or the like, with that pair as one stable function."""
    for term in total.args:
        for factor, (function, constant, less) in product(sp.Mul.make_args(term), _NEAR_CONSTANT):
            if factor.func is function and -constant * (share := term / factor) in total.args:
                rest = sp.Add(*(other for other in total.args if other not in (term, -constant * share)))
                return rewrite(share) * less(rewrite(factor.args[0])) + rewrite(rest)
    return None


def _normal_interval(total: sp.Expr) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """Return c, a and b, if a sum of two error functions is c·(Φ(b) - Φ(a)) with c a positive number."""
    constant, rest = total.as_coeff_Add()
    terms = [term.as_coeff_Mul() for term in sp.Add.make_args(rest)]
    if len(terms) != 2 or abs(terms[0][0]) != abs(terms[1][0]):
        return None
    ends = []  # erf z is 2Φ(√2·z) - 1, and erfc z is 1 - erf z
    for coefficient, core in terms:
        if core.func not in (sp.erf, sp.erfc):
            return None
        constant += coefficient if core.func is sp.erfc else 0
        ends.append(sp.sqrt(2) * core.args[0] * sp.sign(coefficient) * (1 if core.func is sp.erf else -1))
    return (2 * abs(terms[0][0]), -ends[0], ends[1]) if constant == 0 else None


def _by_complements(node: sp.Expr) -> sp.Expr | None:
    """Return a sum such as Γ(a) - γ(a, z) as the other tail, if that makes it a single term."""
    others = {
        part: entry.special.complement(*part.args)
        for part in node.atoms(sp.Function)
        if (entry := entry_of(part)) and entry.special and entry.special.complement
    }
    if not others:
        return None
    names = {part: sp.Dummy() for other in others.values() for part in other.atoms(sp.Function)}
    single = sp.expand_mul(
        node.xreplace(
            {part: other.xreplace(names) for part, other in others.items()}
            | {k: v for k, v in names.items() if k not in others}
        )
    )
    return None if single.is_Add else single.xreplace({name: part for part, name in names.items()})


def _has_special(node: sp.Basic) -> bool:
    return any((entry := entry_of(part)) and entry.special for part in node.atoms(sp.Function))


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
    return _has_special(node) or any(
        not part.is_number
        and (type(part).__name__ in _LOGARITHMS or (part.is_Pow and not part.exp.is_number))
        for part in sp.preorder_traversal(node)
    )


def can_underflow(expression: sp.Expr) -> bool:
    """Tell whether a rewritten expression still takes the logarithm of something that can underflow."""
    return any(
        _grows_fast(node.args[0]) or node.args[0].has(SpecialCall)
        for node in expression.atoms(sp.log, type(call("log1p", sp.S.One)))
    )


def _logaddexp(x: sp.Expr, y: sp.Expr) -> sp.Expr:
    if y.is_number:
        x, y = y, x
    return x + call("softplus", y - x) if x.is_number else call("logaddexp", x, y)


def _log_cosh(x: sp.Expr) -> sp.Expr:
    return x + call("softplus", -2 * x) - sp.log(2)


def _twice_normal(x: sp.Expr) -> sp.Expr:
    return 2 * sp.exp(call("log_ndtr", sp.sqrt(2) * x))


# A function, a constant that it comes near, and their difference.
_NEAR_CONSTANT: list[tuple[type, int, Callable[[sp.Expr], sp.Expr]]] = [
    (sp.exp, 1, lambda x: call("expm1", x)),
    (sp.erfc, 2, lambda x: -_twice_normal(x)),
    (sp.erf, 1, lambda x: -_twice_normal(-x)),
    (sp.erf, -1, _twice_normal),
]
_BESSEL = ("besseli", "besselk")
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
    "sinh": lambda x: x + call("log1mexp", -2 * x) - sp.log(2),
    "besseli": lambda order, z: z + call("log_ive", order, z),
    "besselk": lambda order, z: call("log_kve", order, z) - z,
}
