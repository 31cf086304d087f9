"""What a user passes to a predictive distribution, checked: values, probabilities, covariates and sizes."""

from typing import Any

import numpy as np

from infogeo.arguments import columns
from infogeo.arguments.scalars import suggestion, whole_number
from infogeo.errors import ArgumentError, LimitError
from infogeo.likelihood.given import named_values
from infogeo.model import Model

MAX_DRAWS = 1_000_000_000
# Peak memory for each value drawn: of one continuous variable, and of counts or several variables.
_BYTES_TO_INVERT, _BYTES_TO_SEARCH = 18, 65


def floats(values: Any, name: str) -> np.ndarray:
    if values is None:
        raise ArgumentError(f"{name} must be a real number or an array of them.")
    return columns.numbers(values, name, finite=False, error=ArgumentError)


def probabilities(values: Any, name: str) -> np.ndarray:
    shares = floats(values, name)
    if np.any(bad := ~((shares >= 0) & (shares <= 1))):
        raise ArgumentError(f"{name} must be between 0 and 1, not {shares[bad][0]:g}.")
    return shares


def variables(model: Model, x: Any) -> list[np.ndarray]:
    """Return an array for each variable. Several come by name, or along the last axis."""
    names = list(model.variables)
    if (named := named_values(x, names)) is not None:
        if missing := [name for name in names if name not in named]:
            raise ArgumentError(f"a value is needed for {', '.join(missing)}.{suggestion(missing[0], named)}")
        return [floats(named[name], name) for name in names]
    array = floats(x, "x")
    if len(names) > 1 and array.shape[-1:] != (len(names),):
        raise ArgumentError(
            f"give {', '.join(names)} by name, or along the last axis, not in the shape {array.shape}."
        )
    return [array] if len(names) == 1 else list(np.moveaxis(array, -1, 0))


def broadcast(rows: np.ndarray, *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    try:
        return tuple(np.broadcast_arrays(rows, *arrays))
    except ValueError:
        shapes = " and ".join(str(array.shape) for array in arrays)
        against = f" against {rows.size:,} rows of covariates. For each value at each row, use x[:, None]"
        raise ArgumentError(
            f"values of shape {shapes} do not broadcast{against if rows.ndim else ''}."
        ) from None


def draws_shape(size: Any, rows: np.ndarray, model: Model | None = None) -> tuple[int, ...]:
    """Return the shape of `size` draws at each row, if there is memory to make them."""
    sizes = () if size is None else tuple(size) if isinstance(size, tuple | list) else (size,)
    sizes = tuple(whole_number(n, "the number of draws", 0) for n in sizes)
    if (count := np.prod([*map(float, sizes), rows.size])) > MAX_DRAWS:
        raise LimitError(f"one call can draw at most {MAX_DRAWS:,} values.")
    needed = int(count) * _BYTES_TO_INVERT
    if model is not None and (model.discrete or len(model.variables) > 1):
        needed = int(count) * _BYTES_TO_SEARCH * len(model.variables)
    try:
        np.empty(needed, np.uint8)  # the system refuses at once what it could never provide
    except MemoryError:
        raise LimitError(
            f"{int(count):,} draws need about {needed / 1e9:.1f} GB, which is more memory than there is. "
            "Draw them in several calls."
        ) from None
    return (*sizes, *rows.shape)
