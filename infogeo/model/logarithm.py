"""The logarithm of a density, split into a sum.

log(ab) = log a + log b needs both factors positive. A factor that keeps one sign is split off with
that sign; those that change sign stay together under one logarithm.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice

import sympy as sp

from infogeo.errors import UnsupportedError
from infogeo.model.balls import balls, evaluate
from infogeo.model.probes import Declared, probes

Sign = Callable[[sp.Expr], int]


@lru_cache(maxsize=256)
def signs(model: Declared) -> Sign:
    """Return a function that gives the sign that an expression keeps on the model's domains, or 0."""

    @cache
    def points() -> list[dict]:
        return [balls(point) for spread in (0.5, 1.5, 4) for point in islice(probes(model, spread), 16)]

    def seen(expression: sp.Expr) -> tuple[bool, bool]:
        values = [evaluate([expression], point)[0] for point in points()]
        return any(value > 0 for value in values), any(value < 0 for value in values)

    @cache
    def sign(expression: sp.Expr) -> int:
        if expression.is_Add:  # for a sum, sympy takes longer to find the sign than the probes do
            with suppress(UnsupportedError):
                if (shown := seen(expression)) != (False, False):
                    return shown[0] - shown[1]
        if expression.is_nonnegative or expression.is_nonpositive:
            return 1 if expression.is_nonnegative else -1
        above, below = seen(expression)
        return above - below

    return sign


def _loggamma(z: sp.Expr) -> sp.Expr:
    return sp.loggamma(z, evaluate=not (z.is_number and z > 100))


_SPLITS: dict[type, Callable[..., sp.Expr]] = {
    sp.exp: lambda z: z,
    sp.gamma: _loggamma,
    sp.factorial: lambda z: _loggamma(z + 1),
    sp.beta: lambda a, b: _loggamma(a) + _loggamma(b) - _loggamma(a + b),
    sp.binomial: lambda n, k: _loggamma(n + 1) - _loggamma(k + 1) - _loggamma(n - k + 1),
}


def logarithm(expression: sp.Expr, sign: Sign) -> sp.Expr:
    """Return the logarithm of an expression, wherever that is positive."""
    if isinstance(expression, sp.Piecewise):
        return sp.Piecewise(
            *((logarithm(v, sign) if v != 0 else -sp.oo, when) for v, when in expression.args)
        )
    if expression.is_Add and (common := sp.factor_terms(expression, clear=False)).is_Mul:
        coefficient, rest = common.as_coeff_Mul()
        expression = common if rest.is_Mul and coefficient != -1 else expression
    terms, together = [], sp.S.One
    for factor in sp.Mul.make_args(expression):
        base, exponent = (factor.base, factor.exp) if factor.is_Pow else (factor, sp.S.One)
        if not exponent.is_Integer or (isinstance(base, sp.Piecewise) and sign(base) > 0):
            terms.append(exponent * logarithm(base, sign))
        elif not (side := sign(base)):
            together *= factor
        else:
            together *= sp.Integer(side) ** exponent
            whole = base.func in _SPLITS and (base.func is sp.exp or min(map(sign, base.args)) > 0)
            if side > 0 and hasattr(base, "logarithm"):  # a named integral
                terms.append(exponent * base.logarithm())
            elif side > 0 and whole:
                terms.append(exponent * _SPLITS[base.func](*base.args))
            elif base.is_Add and base != expression and -base != expression:
                terms.append(exponent * logarithm(side * base, sign))
            else:
                terms.append(exponent * sp.log(side * base))
    return sp.Add(*terms, sp.log(together))
