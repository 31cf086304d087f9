"""Building expressions within limits.

sympy works out constants exactly as it builds, so `9**9**9` or `gamma(10**9)` would never return.
Every power and function of a user's formula is made here, after a look at its size.
"""

import math
import numbers
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import sympy as sp

from infogeo.errors import ArgumentError, LimitError, ModelError
from infogeo.model.functions import BY_NAME, Function, entry_of
from infogeo.model.special.classes import in_own_classes

MAX_EXPONENT = 100_000
MAX_DIGITS = 1000
_LARGEST_WORKED_OUT = 200
_FACTORIALS = (sp.gamma, sp.loggamma, sp.factorial, sp.beta, sp.binomial)


def exact(value: Any) -> sp.Expr:
    """Return a user's number exactly. A float means the decimal that it prints as."""
    if isinstance(value, sp.Expr) and not value.is_Float:
        if value.is_number and value.is_real:
            return value
    elif isinstance(value, numbers.Rational):
        return sp.Rational(int(value.numerator), int(value.denominator))
    elif isinstance(value, numbers.Real | sp.Float) and math.isfinite(value):
        return sp.Rational(Fraction(str(value)))
    raise ArgumentError(f"{value!r} is not a finite real number.")


def _digits(number: sp.Expr) -> float:
    return max((math.log10(max(abs(r.p), r.q)) for r in number.atoms(sp.Rational)), default=0.0)


def bounded(expression: sp.Expr) -> sp.Expr:
    """Return the expression if its coefficients and exponents are within the limits."""
    for term in sp.Add.make_args(expression):
        for factor in sp.Mul.make_args(term):
            if factor.is_Rational and _digits(factor) > MAX_DIGITS:
                raise LimitError(f"this makes a number of more than {MAX_DIGITS} digits")
            if factor.is_Pow:
                _check_exponent(factor.exp)
    return expression


def _check_exponent(exponent: sp.Expr) -> float:
    constant = sp.Add(*(term for term in sp.Add.make_args(exponent) if term.is_number))
    size = float(abs(constant.evalf(5))) if constant.is_finite else math.inf
    if size > MAX_EXPONENT:
        raise LimitError(f"an exponent may be at most {MAX_EXPONENT:,}")
    return size


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base is sp.E:
        return apply(BY_NAME["exp"], [exponent])
    if base == 0 and exponent.free_symbols:  # 0^x is how an indicator of x = 0 is often written
        return sp.Piecewise((1, sp.Eq(exponent, 0)), (0, True))
    size = _check_exponent(exponent)
    constant = sp.Mul(*(factor for factor in sp.Mul.make_args(base) if factor.is_number))
    if size * _digits(constant) > MAX_DIGITS:
        raise LimitError(f"this makes a number of more than {MAX_DIGITS} digits")
    coefficient, rest = base.as_coeff_Mul()
    if exponent.is_Rational and exponent.q > 100 and coefficient.is_Rational and coefficient > 0:
        # sympy takes 12^(p/q) as the q-th root of a number of p digits, but leaves a prime's power alone.
        primes = sp.factorrat(coefficient, limit=2**15)
        return sp.Mul(*(sp.Integer(p) ** (n * exponent) for p, n in primes.items())) * rest**exponent
    return bounded(base**exponent)


def apply(function: Function, arguments: Sequence[sp.Expr]) -> sp.Expr:
    sizes = [abs(argument.evalf(5)) for argument in arguments if argument.is_number]
    if not all(size.is_finite for size in sizes):
        raise ModelError(f"{function.names[0]} needs a finite argument")
    if any(size > function.largest for size in sizes):
        raise LimitError(f"a constant argument of {function.names[0]} may be at most {function.largest:g}")
    if function.build is sp.exp:
        for term in sp.Add.make_args(arguments[0]):
            coefficient, rest = term.as_coeff_Mul()
            if isinstance(rest, sp.log):
                return power(rest.args[0], coefficient) * apply(function, [arguments[0] - term])
    if function.build in _FACTORIALS and any(size > _LARGEST_WORKED_OUT for size in sizes):
        return function.build(*arguments, evaluate=False)
    return bounded(function.build(*arguments))


def substitute(expression: sp.Basic, values: Mapping[sp.Symbol, sp.Expr]) -> Any:
    """Rebuild an expression with symbols replaced and floats made exact, within the limits."""
    if expression.is_Symbol:
        return values.get(expression, expression)
    if expression.is_Float:
        return exact(expression)
    if not expression.args:
        return expression
    expression = in_own_classes(expression)
    arguments = [substitute(argument, values) for argument in expression.args]
    if expression.is_Pow:
        return power(*arguments)
    if (
        isinstance(expression, sp.Min | sp.Max)
        or not isinstance(expression, sp.Expr)
        or hasattr(expression, "ball")
    ):
        return expression.func(*arguments)
    if function := entry_of(expression) or BY_NAME.get(expression.func.__name__):
        if not isinstance(expression, sp.core.function.AppliedUndef):
            return apply(function, arguments)
    elif isinstance(expression, sp.Add | sp.Mul | sp.Piecewise):
        return expression.func(*arguments)
    raise ModelError(f"a density cannot use {expression.func.__name__}. It may use: {', '.join(BY_NAME)}.")
