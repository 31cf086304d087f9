"""The gamma function's kin, in doubles. A `log_` function gives NaN where it is unsure of its digits."""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

_TINY = 1e-290  # a regularised value below this is about to lose digits to underflow
_DEPTH = 110  # of Legendre's fraction, whose error at z = 1 is exp(-4√depth)
_TERMS = 22  # of the exponential series on (0, 1)


def factorial(z: Any) -> Any:
    return special.gamma(z + 1)


def polygamma(order: Any, x: Any) -> Any:
    if np.ndim(order) == 0 and order == 0:
        return special.digamma(x)
    if np.ndim(order) or order != 1 or np.size(x) < 200 or not np.all(x > 0):
        return np.where(order == np.round(order), special.polygamma(np.asarray(order, dtype=int), x), np.nan)
    # The recurrence and then Stirling's series: several times as fast as Hurwitz's zeta.
    shift = 10 - int(min(np.min(x), 10))
    inverse = 1 / (x + shift)
    series = np.polyval([-691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6], inverse**2)
    return inverse * (1 + inverse * (0.5 + inverse * series)) + sum(1 / (x + k) ** 2 for k in range(shift))


def rising(order: int, a: Any, b: Any) -> Any:
    """Return a derivative in a, up to the second, of log Γ(a + b) - log Γ(a), where b ≥ 0."""
    function = special.gammaln if order == 0 else partial(polygamma, order - 1)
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


def _fraction(a: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return log Γ(a, z) by Legendre's continued fraction, for z ≥ 1 and z well above a."""
    tail, start = np.zeros_like(z), z + 1 - a
    for n in range(_DEPTH, 0, -1):
        tail = n * (n - a) / (start + 2 * n - tail)
    return a * np.log(z) - z - np.log(start - tail)


def _series(a: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return log Γ(a, z) for z < 1, as Γ(a, 1) plus the integral from z to 1, which has no pole in a."""
    n, depth = np.arange(_TERMS)[:, None], -np.log(z)
    integrals = depth * special.exprel(-np.abs(a + n) * depth) * np.exp(-np.minimum(n, -a) * depth)
    scaled = (-1.0) ** n[:, 0] * special.rgamma(n[:, 0] + 1) @ integrals
    return np.logaddexp(np.log(scaled) - a * depth, _fraction(a, np.ones_like(z)))


def log_upper_gamma(a: np.ndarray, z: np.ndarray) -> np.ndarray:
    share = special.gammaincc(a, z)
    value = np.log(share) + special.gammaln(a)
    left = ~((share > _TINY) & (a > 1e-3)) & (z > 0)
    for chosen, method in ((left & (z < 1), _series), (left & (z >= 1) & (z < np.inf), _fraction)):
        if chosen.any():
            value[chosen] = method(a[chosen], z[chosen])
    return np.where(z == np.inf, -np.inf, np.where((z == 0) & (a <= 0), np.inf, value))


def log_lower_share(a: np.ndarray, z: np.ndarray) -> np.ndarray:
    share = special.gammainc(a, z)
    value = np.where(share > 0.9, np.log1p(-special.gammaincc(a, z)), np.log(share))
    if np.any(small := share < _TINY):
        a, z = a[small], z[small]
        value[small] = a * np.log(z) - z - special.gammaln(a + 1) + np.log(special.hyp1f1(1, a + 1, z))
    return value


def log_upper_share(a: np.ndarray, z: np.ndarray) -> np.ndarray:
    share = special.gammaincc(a, z)
    value = np.where(share > 0.9, np.log1p(-special.gammainc(a, z)), np.log(share))
    if np.any(small := share < _TINY):
        value[small] = log_upper_gamma(a[small], z[small]) - special.gammaln(a[small])
    return value


def log_lower_gamma(a: np.ndarray, z: np.ndarray) -> np.ndarray:
    return log_lower_share(a, z) + special.gammaln(a)


def log_expint(order: np.ndarray, z: np.ndarray) -> np.ndarray:
    return (order - 1) * np.log(z) + log_upper_gamma(1 - order, z)


def log_regularized_beta(a: np.ndarray, b: np.ndarray, x: np.ndarray) -> np.ndarray:
    share = special.betainc(a, b, x)
    value = np.where((share > _TINY) | (x == 0), np.log(share), np.nan)
    if np.any(large := share > 0.9):
        value[large] = np.log1p(-special.betaincc(a[large], b[large], x[large]))
    return value
