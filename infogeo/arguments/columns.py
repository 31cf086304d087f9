"""From what a user passes as a table or a column to arrays of floats. An error names the rows at fault."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from infogeo.arguments.scalars import suggestion
from infogeo.errors import DataError, InfogeoError

_MOST_ROWS_NAMED = 10


def refuse_rows(
    faulty: Any, labels: Any, fault: str, remedy: str, error: type[InfogeoError] = DataError
) -> None:
    """Raise if any element is true, naming its row by its label or else by its position from 0."""
    if not np.any(faulty):
        return
    rows = np.unique(np.atleast_1d(faulty).nonzero()[0])
    named = ", ".join(str(row if labels is None else labels[row]) for row in rows[:_MOST_ROWS_NAMED])
    more = f" and {len(rows) - _MOST_ROWS_NAMED:,} more" if len(rows) > _MOST_ROWS_NAMED else ""
    raise error(f"{fault} in row{'s' * (len(rows) > 1)} {named}{more}. {remedy}")


def row_labels(data: Any) -> Any:
    """Return the index of a pandas object, or None."""
    return data.index if hasattr(data, "iloc") else None


def by_name(data: Any) -> dict[str, Any] | None:
    """Return the columns of a mapping, a pandas or polars table or a structured array; else None."""
    if isinstance(data, Mapping):
        return {str(key): values for key, values in data.items()}
    if hasattr(type(data), "collect"):
        raise DataError("the data are a lazy table. Call its collect() first.")
    keys = data.columns if hasattr(data, "columns") else getattr(getattr(data, "dtype", None), "names", None)
    return None if keys is None else {str(key): data[key] for key in keys}


def lookup(table: Mapping[str, Any], name: str, way: str = "") -> Any:
    if name not in table:
        raise DataError(
            f"the data have no column {name!r}.{suggestion(name, table)} "
            f"They have: {', '.join(list(table)[:20]) or 'none'}.{way}"
        )
    return table[name]


def as_array(values: Any, name: str, error: type[InfogeoError] = DataError) -> np.ndarray:
    """Return an array of any type, with None for what is masked."""
    if np.ma.isMaskedArray(values):
        return np.array(values.tolist(), dtype=object)
    try:
        return np.asarray(list(values) if hasattr(values, "__next__") else values)
    except ValueError:
        raise error(f"{name} must be an array of numbers, but its rows differ in length.") from None


def _as_float(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan if value is None or str(value).strip() in ("", "<NA>", "NaT") else None


def numbers(
    values: Any,
    name: str,
    labels: Any = None,
    finite: bool = True,
    error: type[InfogeoError] = DataError,
    copy: bool = True,
) -> np.ndarray:
    """Return an array of floats, of any shape. Unless they must be `finite`, a missing one is NaN."""
    labels = row_labels(values) if labels is None else labels
    array = as_array(values, name, error)
    if labels is not None and (len(labels),) != array.shape[:1]:
        labels = None
    if array.dtype.kind in "cmMV":
        raise error(
            f"{name} holds {array.dtype} values. Convert them to real numbers in a unit of your choice."
        )
    if array.dtype.kind not in "biuf":
        read = [_as_float(value) for value in array.ravel().tolist()]
        unread = np.reshape([value is None for value in read], array.shape)
        refuse_rows(unread, labels, f"{name} is not a number", "Correct or remove them.", error)
        array = np.reshape(np.array(read), array.shape)
    found = array.astype(float, copy=copy)
    if finite and not np.isfinite(found).all():
        refuse_rows(np.isnan(found), labels, f"{name} is missing", "Fill in or remove such rows.", error)
        refuse_rows(np.isinf(found), labels, f"{name} is infinite", "Correct or remove such rows.", error)
    return found


def column(values: Any, name: str, labels: Any = None, finite: bool = True, copy: bool = True) -> np.ndarray:
    """Return one number or one column of them."""
    found = numbers(values, name, labels, finite, copy=copy)
    if found.ndim > 1 and found.shape[1:] != (1,):
        raise DataError(f"{name} must be one column of numbers, but its shape is {found.shape}.")
    return found[:, 0] if found.ndim > 1 else found


def of_one_length(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the columns, with each single number repeated in every row."""
    sizes = {name: len(values) for name, values in columns.items() if values.ndim}
    if len(set(sizes.values())) > 1:
        lengths = ", ".join(f"{name} has {size:,}" for name, size in sizes.items())
        raise DataError(f"the columns differ in length: {lengths}.")
    if (size := max(sizes.values(), default=1)) == 0:
        raise DataError("the data have no rows.")
    return {name: values if values.ndim else np.full(size, values) for name, values in columns.items()}


def check_alignment(columns: Mapping[str, Any]) -> None:
    """Rows are matched by position, so refuse pandas objects that hold the same rows in different orders."""
    indexes = [(name, index) for name, values in columns.items() if (index := row_labels(values)) is not None]
    for (first, index), (second, other) in pairwise(indexes):
        if len(index) == len(other) and not index.equals(other) and set(index) == set(other):
            raise DataError(
                f"{first} and {second} have the same row labels in different orders. Align them first."
            )


def distinct_rows(arrays: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows among arrays that broadcast together, and the row number of each element."""
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    if not len(arrays):
        return np.empty((1, 0)), np.zeros((), dtype=np.intp)
    table = np.column_stack([np.broadcast_to(array, shape).ravel() for array in arrays]).astype(float)
    distinct, rows = np.unique(table, axis=0, return_inverse=True)
    return distinct, rows.reshape(shape)
