"""Over what distance each special function is smooth in its orders, which sets the step of a difference.

Each table maps the place of an order to a function of all the arguments.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Reaches = Mapping[int, Callable[..., Any]]


def _exponent(exponent: Any, base: Any) -> Any:
    """For a mixture of powers of t, down to t = base. It changes fastest at 0, where they diverge."""
    size, depth = np.abs(exponent), -np.log(np.clip(base, 1e-300, 0.5))
    return np.maximum(np.minimum(size, np.sqrt(size)), np.minimum(1, 3 / depth))


def _poles(order: Any) -> Any:
    """For an order with poles at 0, -1, -2, …"""
    return np.where(order > 0, np.minimum(order, np.sqrt(np.abs(order))), np.abs(order - np.round(order)))


def _shape(shape: Any, x: Any) -> Any:
    """For the exponent of x in an incomplete beta function, whose complement falls as x^shape."""
    return np.minimum(_poles(shape), 3 / -np.log(np.clip(x, 1e-16, 0.99)))


def _numerator(order: Any, growth: Any) -> Any:
    """For an order a in (a)_n. Near a = 0 the series is 1 + a·(a sum of about exp(growth))."""
    return np.maximum(np.minimum(_poles(order), 1), np.exp(-np.clip(growth, 0, 12)) / 2)


def _gauss(reach: Any, z: Any) -> Any:
    """Gauss's function is a sum of powers of 1 - z."""
    return np.minimum(reach, 3 / (3 + np.abs(np.log1p(-np.minimum(z, 1 - 1e-16)))))


BESSEL: Reaches = {0: lambda order, z: np.minimum(_exponent(order, z), 1)}
ZETA: Reaches = {0: lambda s, *_: np.minimum(np.abs(s - 1), 1)}
LOWER_GAMMA: Reaches = {0: lambda a, z: _poles(a)}
GAMMA_SHARE: Reaches = {
    0: lambda a, z: np.minimum(_poles(a), 3 / np.abs(np.log(np.clip(z / a, 1e-99, 1e99))))
}
UPPER_GAMMA: Reaches = {0: _exponent}
EXPINT: Reaches = {0: lambda order, z: _exponent(1 - order, z)}
BETA: Reaches = {0: lambda a, b, x: _shape(a, x), 1: lambda a, b, x: _shape(b, 1 - x)}
POLYLOG: Reaches = {0: lambda s, z: np.minimum(_exponent(1 - s, 1 - z), 1)}
LERCH: Reaches = {1: lambda z, s, a: np.minimum(_exponent(1 - s, np.minimum(1 - z, a)), 1)}
HYP0F1: Reaches = {0: lambda b, z: _poles(b)}
HYP1F1: Reaches = {
    0: lambda a, b, z: np.where(z < 0, _numerator(b - a, -z), _numerator(a, z)),
    1: lambda a, b, z: np.minimum(_poles(b), np.where(z < 0, _numerator(b - a, -z), np.inf)),
}
HYP2F1: Reaches = {
    0: lambda a, b, c, z: _gauss(_numerator(a, b * z), z),
    1: lambda a, b, c, z: _gauss(_numerator(b, a * z), z),
    2: lambda a, b, c, z: _gauss(_poles(c), z),
}
HYPERU: Reaches = {
    0: lambda a, b, z: _numerator(a, (1 - b) * np.log(z)),
    1: lambda a, b, z: np.minimum(_exponent(b - 1, z), 1),
}
