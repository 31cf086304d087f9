"""Newton's steps for many small systems at once, with the systems along the last axis."""

from typing import NamedTuple

import numpy as np

_SMALLEST_CURVATURE = 1e-13
_OFF_A_SADDLE = 0.03  # in standard errors


class Direction(NamedTuple):
    step: np.ndarray
    decrement: np.ndarray  # Newton's decrement: the step's squared length in standard errors
    log_determinant: np.ndarray  # NaN unless the curvature is positive definite
    least: np.ndarray  # about the smallest curvature
    most: np.ndarray  # about the largest
    best_ratio: np.ndarray  # their ratio


def _eliminate(hessian: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps and the curvatures' pivots, by elimination without exchanges."""
    m = len(gradient)
    if m > 8:
        try:
            factors = np.linalg.cholesky(-hessian.T).T
        except np.linalg.LinAlgError:
            pass  # one indefinite matrix fails the whole stack
        else:
            return _substitute(factors, gradient)
    rows, step = -hessian, gradient.copy()
    for i in range(m - 1):
        ratios = rows[i, i + 1 :] / rows[i, i]
        rows[i + 1 :, i + 1 :] -= ratios[:, None] * rows[i, i + 1 :]
        step[i + 1 :] -= ratios * step[i]
    for i in reversed(range(m)):
        step[i] /= rows[i, i]
        if i:
            step[:i] -= rows[:i, i] * step[i]
    return step, rows.diagonal().T


def _substitute(upper: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    step = gradient.copy()
    for i in range(len(step)):
        step[i] /= upper[i, i]
        step[i + 1 :] -= upper[i, i + 1 :] * step[i]
    for i in reversed(range(len(step))):
        step[i] /= upper[i, i]
        step[:i] -= upper[:i, i] * step[i]
    return step, upper.diagonal().T ** 2


def spectrum(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return λ and V with Vᵀ·curvature·V = diag λ, whatever the units. A stack is on the first axis."""
    sizes = np.sqrt(np.abs(curvature.diagonal(axis1=-2, axis2=-1)))
    sizes = np.where(sizes > 0, sizes, 1.0)[..., None]
    scaled = curvature / sizes / sizes.swapaxes(-1, -2)
    values, vectors = np.linalg.eigh(np.where(np.abs(scaled) < 1e100, scaled, 0.0))
    return values, vectors / sizes


def whitening_basis(curvature: np.ndarray) -> np.ndarray:
    """Return a basis in which a curvature is the identity, but for signs and the null space.

    It is the symmetric root, which unlike the eigenvectors is the same in any units.
    """
    values, vectors = spectrum(curvature)
    sizes = np.hypot.reduce(np.abs(vectors), axis=1)
    return vectors / np.sqrt(np.maximum(np.abs(values), _SMALLEST_CURVATURE)) @ (vectors.T / sizes)


def direction(gradient: np.ndarray, hessian: np.ndarray, wanted: np.ndarray) -> Direction:
    """Return ascent directions. A wanted Hessian is first made negative definite, by its eigenvalues."""
    diagonal = np.abs(hessian.diagonal().T)
    step, pivots = _eliminate(hessian, gradient)
    definite = (pivots > _SMALLEST_CURVATURE * diagonal).all(axis=0)
    log_determinant = np.log(pivots).sum(axis=0)
    least, most = pivots.min(axis=0), diagonal.max(axis=0)
    best_ratio = least / most
    decrement = np.einsum("at,at->t", step, gradient)
    if len(odd := (wanted & ~definite).nonzero()[0]):
        values, vectors = spectrum(-hessian[..., odd].T)
        along = np.einsum("tab,at->tb", vectors, gradient[:, odd])
        lengths = along / np.maximum(np.abs(values), _SMALLEST_CURVATURE)
        # At a saddle the gradient gives no direction, but the curvature does.
        saddle = (values < -1e-3) & (np.abs(lengths) < _OFF_A_SADDLE)
        step[:, odd] = np.einsum(
            "tab,tb->at", vectors, np.where(saddle, np.copysign(_OFF_A_SADDLE, along), lengths)
        )
        # Along a curvature that is lost in rounding the step says nothing, but the slope still does.
        slopes = along / np.linalg.norm(vectors, axis=1) * (np.abs(values) < _SMALLEST_CURVATURE)
        decrement[odd] = np.maximum((step[:, odd] * gradient[:, odd]).sum(axis=0), (slopes**2).sum(axis=1))
        log_determinant[odd] = np.nan
        best_ratio[odd] = np.minimum(np.abs(values).min(axis=1), diagonal[:, odd].min(axis=0) / most[odd])
    return Direction(step, decrement, log_determinant, least, most, best_ratio)
