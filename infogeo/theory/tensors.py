"""Index notation on arrays of floats, or of any exact numbers held as objects."""

from typing import Any

import numpy as np

Tensor = Any

_LEAST_EIGENVALUE = 1e-5  # of a metric with a unit diagonal; the bias loses its 3/2 power to rounding


def contract(subscripts: str, *tensors: Tensor) -> Tensor:
    """Sum over repeated indices, as `numpy.einsum` does, two tensors at a time.

    A tensor with one axis more than its indices is a batch along that last axis, n, and so is the result.
    """
    inputs, output = subscripts.split("->")
    arrays = [np.asarray(tensor) for tensor in tensors]
    if "." in inputs:
        return np.einsum(subscripts, *arrays)
    names = [name + "n" * (a.ndim - len(name)) for name, a in zip(inputs.split(","), arrays, strict=True)]
    output += "n" * (",".join(names) != inputs and "n" not in output)
    subscripts = f"{','.join(names)}->{output}"
    if len(arrays) <= 2:
        return np.einsum(subscripts, *arrays)
    # NumPy's own pairwise path loses the object type on the way, so only its order is taken.
    for step in np.einsum_path(subscripts, *arrays, optimize=("greedy", 10**9))[0][1:]:
        taken = [(names.pop(i), arrays.pop(i)) for i in sorted(step, reverse=True)]
        spelled = ",".join(name for name, _ in taken)
        kept = "".join(sorted(set(spelled) & set("".join(names) + output))) if names else output
        names.append(kept)
        arrays.append(np.asarray(np.einsum(f"{spelled}->{kept}", *(array for _, array in taken))))
    return arrays[0][()]


def eliminate(matrix: Tensor) -> tuple[Tensor, Any]:
    """Return the inverse and determinant of a matrix of objects, or raise ZeroDivisionError if singular."""
    size = len(matrix)
    one = matrix[0, 0] * 0 + 1
    rows = np.hstack([matrix, np.eye(size, dtype=int).astype(object) * one])
    determinant = one
    for i in range(size):
        pivot = next((j for j in range(i, size) if rows[j, i] != 0), None)
        if pivot is None:
            raise ZeroDivisionError("the matrix is singular")
        rows[[i, pivot]] = rows[[pivot, i]]
        determinant = determinant * rows[i, i] * (1 if pivot == i else -1)
        rows[i] = rows[i] / rows[i, i]
        for j in range(size):
            if j != i:
                rows[j] = rows[j] - rows[i] * rows[j, i]
    return rows[:, size:], determinant


def inverse(matrix: Tensor) -> Tensor:
    matrix = np.asarray(matrix)
    if matrix.dtype == object:
        return eliminate(matrix)[0]
    # Parameters in unlike units would otherwise cost accuracy.
    scale = np.sqrt(np.abs(np.diagonal(matrix)))
    outer = np.outer(*[np.where(scale > 0, scale, 1.0)] * 2)
    return np.linalg.inv(matrix / outer) / outer


def scaled_inverse(metrics: Tensor, least: float = _LEAST_EIGENVALUE) -> Tensor:
    """Return the inverses of a batch of metrics, in doubles: NaN where one is nearly singular."""
    scale = np.sqrt(np.diagonal(metrics))
    outer = scale[:, None] * scale[..., None]
    values, vectors = np.linalg.eigh(np.nan_to_num(metrics.T / outer, posinf=0, neginf=0))
    values = np.where(values > least, values, np.nan)
    return ((vectors / values[:, None]) @ vectors.mT / outer).T


def determinants(metrics: Tensor) -> Tensor:
    """Return the determinants of a batch of metrics, NaN where the inverse is."""
    return np.where(np.isnan(scaled_inverse(metrics)[0, 0]), np.nan, np.linalg.det(np.nan_to_num(metrics.T)))
