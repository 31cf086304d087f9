"""Hypergeometric and Lerch series in doubles. Each gives NaN where it cannot vouch for its digits."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from infogeo.model.special.gamma import log_upper_gamma

_BLOCK, _BLOCKS = 48, 40  # terms summed at a time, and how often: beyond that, Arb is quicker
_MOST_CANCELLED = 100  # the sum of the terms' sizes, over the size of their sum
_HEAD, _CORRECTIONS = 32, 10  # of Euler and Maclaurin's formula
_ALTERNATING = 24  # terms of Cohen, Rodriguez Villegas and Zagier's method, whose error is 5.8^-n


def _hypergeometric(above: Sequence[np.ndarray], below: np.ndarray, z: np.ndarray) -> np.ndarray:
    total, size, term, live = np.ones_like(z), np.ones_like(z), np.ones_like(z), np.arange(len(z))
    settled = np.max([-order for order in (*above, below)], axis=0)  # until then, terms may grow again
    for start in range(0, _BLOCK * _BLOCKS, _BLOCK):
        n = np.arange(start, start + _BLOCK)[:, None]
        ratios = z[live] / ((below[live] + n) * (n + 1)) * np.prod([a[live] + n for a in above], axis=0)
        terms = term[live] * np.cumprod(ratios, axis=0)
        total[live] += terms.sum(axis=0)
        size[live] += np.abs(terms).sum(axis=0)
        term[live] = terms[-1]
        small = np.abs(terms[-1]) <= 1e-18 * size[live] * (1 - np.abs(ratios[-1]))
        if not len(live := live[~(small & (start + _BLOCK > settled[live])) & np.isfinite(size[live])]):
            break
    total[live] = np.nan
    return np.where(size < _MOST_CANCELLED * np.abs(total), total, np.nan)


def hyp0f1(b: np.ndarray, z: np.ndarray) -> np.ndarray:
    return _hypergeometric([], b, z)


def hyp1f1(a: np.ndarray, b: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Kummer's transformation makes the argument positive."""
    return np.exp(np.minimum(z, 0)) * _hypergeometric([np.where(z < 0, b - a, a)], b, np.abs(z))


def hyp2f1(a: np.ndarray, b: np.ndarray, c: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Pfaff's transformation makes the argument positive."""
    a, b = np.maximum(a, b), np.minimum(a, b)
    argument = np.where(z < 0, z / (z - 1), np.where(z < 1, z, np.nan))
    return (1 - np.minimum(z, 0)) ** -a * _hypergeometric([a, np.where(z < 0, c - b, b)], c, argument)


def _euler_maclaurin(z: np.ndarray, s: np.ndarray, a: np.ndarray) -> np.ndarray:
    k, rate, start = np.arange(_HEAD)[:, None], -np.log(z), a + _HEAD
    head, first = np.sum(z**k * (a + k) ** -s, axis=0), z**_HEAD * start**-s
    integral = np.exp(rate * a + (s - 1) * np.log(rate) + log_upper_gamma(1 - s, rate * start))
    # The Taylor coefficients of f(t) = exp(-rate·t)·(1 + t/start)^-s, from its differential equation.
    taylor = [np.ones_like(z), -(rate + s / start)]
    for n in range(1, 2 * _CORRECTIONS - 1):
        taylor.append(-((rate * start + s + n) * taylor[n] + rate * taylor[n - 1]) / (start * (n + 1)))
    even = np.arange(2, 2 * _CORRECTIONS + 1, 2)
    corrections = (special.bernoulli(even[-1])[even] / even)[:, None] * taylor[1::2] * first
    total = head + integral + first / 2 - corrections.sum(axis=0)
    sure = (np.abs(corrections[-1]) < 1e-15 * total) & (integral * rate * start < 1e3 * total)
    return np.where(sure, total, np.nan)


def _alternating(z: np.ndarray, s: np.ndarray, a: np.ndarray) -> np.ndarray:
    n = _ALTERNATING
    scale = np.cosh(n * np.arccosh(3))
    step, weight, total = -1.0, -scale, np.zeros_like(z)
    for k in range(n):
        weight = step - weight
        total += weight * (-z) ** k * (a + k) ** -s
        step *= (k + n) * (k - n) / ((k + 0.5) * (k + 1))
    return total / scale


def lerch(z: np.ndarray, s: np.ndarray, a: np.ndarray) -> np.ndarray:
    value = np.full_like(z, np.nan)
    for chosen, method in (
        ((z > 0) & (z < 1), _euler_maclaurin),
        ((z <= 0) & (z >= -1) & (s >= 0), _alternating),
    ):
        if np.any(chosen := chosen & (a > 0)):
            value[chosen] = method(z[chosen], s[chosen], a[chosen])
    return value


def polylog(s: np.ndarray, z: np.ndarray) -> np.ndarray:
    value = z * lerch(z, s, np.ones_like(z))
    return np.where((s == 2) & (z < -1), special.spence(1 - z), value)
