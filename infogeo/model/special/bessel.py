"""The logarithms of the modified Bessel functions, in doubles, also where the functions overflow."""

from typing import Any

import numpy as np
from scipy import special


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


def log_ive(order: Any, z: Any) -> Any:
    """Return log I - z."""
    order = np.where(order == np.round(order), np.abs(order), order)[()]
    quick = {0.0: special.i0e, 1.0: special.i1e}.get(order) if isinstance(order, float) else None
    value = np.log(quick(z) if quick else special.ive(order, z))
    if np.all(np.isfinite(value)):
        return value
    large = _hankel(order, -1 / z) - np.log(2 * np.pi * z) / 2
    small = order * np.log(z / 2) - special.gammaln(order + 1) + np.log1p(z**2 / (4 * order + 4))
    middle = np.where(order < 0, np.nan, np.where(z < 1e-3, small, _debye(order, z, 1)) - z)
    return np.where(np.isfinite(value) | (z == 0), value, np.where(z > 1e8, large, middle))


def log_kve(order: Any, z: Any) -> Any:
    """Return log K + z."""
    value = np.log(special.kve(order, z))
    if np.all(np.isfinite(value)):
        return value
    large = _hankel(order, 1 / z) + np.log(np.pi / (2 * z)) / 2
    small = special.gammaln(np.abs(order)) - np.abs(order) * np.log(z / 2) - np.log(2) + z
    small -= z**2 / (4 * np.maximum(np.abs(order) - 1, 1))
    middle = np.where(z < 1e-4, small, _debye(order, z, -1) + np.log(np.pi) + z)
    return np.where(np.isfinite(value), value, np.where(z > 1e8, large, middle))


def bessel_k(order: Any, z: Any) -> Any:
    """SciPy's overflows a few powers of ten early."""
    value = special.kv(order, z)
    return (
        np.where(np.isinf(value), np.exp(log_kve(order, z) - z), value) if np.any(np.isinf(value)) else value
    )
