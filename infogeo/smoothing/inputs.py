"""Reading the numbers that density and intensity are given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from infogeo.arguments import columns
from infogeo.errors import ArgumentError, DataError, InfogeoError, LimitError

MAX_POINTS = 1_000_000
MAX_MAGNITUDE = 1e300


def in_range(values: Any, name: str, error: type[InfogeoError] = ArgumentError) -> np.ndarray:
    """Return a new array of finite floats, whose differences do not overflow."""
    array = columns.numbers(values, name, error=error)
    if array.size and not -MAX_MAGNITUDE <= array.min() <= array.max() <= MAX_MAGNITUDE:
        raise LimitError(f"{name} has values past the limit of ±{MAX_MAGNITUDE:g}. Change their unit.")
    return array


def _side_by_side(named: Mapping[str, Any], error: type[InfogeoError]) -> np.ndarray:
    """Return a table's columns as n × d."""
    columns.check_alignment(named)
    read = {name: columns.column(in_range(values, name, error), name) for name, values in named.items()}
    return np.transpose(list(columns.of_one_length(read).values()))


def observations(data: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the data as d × n, with a name for each axis."""
    named = columns.by_name(data)
    array = in_range(data, "data", DataError) if named is None else _side_by_side(named, DataError)
    if array.ndim not in (1, 2) or len(array) < 2:
        raise DataError("a density needs at least 2 observations, as n numbers or an n × d array.")
    array = array.reshape(len(array), -1)
    if not 1 <= array.shape[1] <= 3:
        raise DataError(
            f"the data have {array.shape[1]} columns, and a density takes one to three. "
            "Each row must be one observation."
        )
    names = list(named or ())
    if not names:
        single = getattr(data, "name", None) or "x"
        names = [single] if array.shape[1] == 1 else [f"x{axis + 1}" for axis in range(array.shape[1])]
    return np.ascontiguousarray(array.T), tuple(map(str, names))


def points(at: Any, names: tuple[str, ...]) -> np.ndarray:
    """Return the points of evaluation as d × count."""
    d, named = len(names), columns.by_name(at)
    if named is not None and sorted(named) == sorted(names):
        array = _side_by_side({name: named[name] for name in names}, ArgumentError)
    else:
        array = in_range(at, "at")
    if array.ndim < 2 and (d == 1 or array.size == d):
        array = array.reshape(-1, d)
    if array.ndim != 2 or array.shape[1] != d or not array.size:
        expected = "one or more numbers" if d == 1 else f"one row of {d} numbers for each point"
        raise ArgumentError(f"at must hold {expected}, but its shape is {array.shape}.")
    if len(array) > MAX_POINTS:
        raise LimitError(f"at has {len(array):,} points, and the limit is {MAX_POINTS:,}.")
    return np.ascontiguousarray(array.T)


def bandwidths(bandwidth: Any, d: int) -> np.ndarray:
    """Return one positive bandwidth for each axis."""
    array = in_range(bandwidth, "bandwidth")
    if array.shape not in ((), (d,)) or (array <= 0).any():
        raise ArgumentError(f"bandwidth must be a positive number, or one for each axis, not {bandwidth!r}.")
    return np.broadcast_to(array, (d,)).copy()


def bounds(given: Any, data: np.ndarray) -> np.ndarray:
    """Return the support as d × 2. One pair applies to every axis."""
    d, free = len(data), (-np.inf, np.inf)
    try:
        pairs = [free] if given is None else list(given)
        if not any(np.iterable(pair) for pair in pairs):
            pairs = [pairs]
        ends = [
            [default if end is None else end for end, default in zip(pair, free, strict=True)]
            for pair in (free if pair is None else pair for pair in pairs)
        ]
        array = np.broadcast_to(np.array(ends, float), (d, 2))
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"bounds must be (low, high), with None for no bound, or a pair for each axis, not {given!r}."
        ) from error
    for axis, (low, high) in zip(data, array, strict=True):
        if not low < high:
            raise ArgumentError(f"bounds must have low < high, not ({low:g}, {high:g}).")
        if axis.min() < low or axis.max() > high:
            raise DataError(
                f"the data run from {axis.min():g} to {axis.max():g}, outside the bounds ({low:g}, {high:g})."
            )
    return np.where(np.abs(array) > MAX_MAGNITUDE, free, array)
