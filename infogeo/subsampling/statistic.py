"""Call a user's statistic on subsamples: on a block at once where it can, and one by one where not."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from infogeo.arguments.columns import as_array, row_labels
from infogeo.errors import ArgumentError, DataError

# Rounding moves a statistic by at most this many times its last place plus what a reordering moves it by.
_ROUNDINGS = 8


@dataclass(frozen=True)
class Statistic:
    """A function bound to its samples, whose rows are observations.

    `axis` is what the function is told, or None if it takes no axis. With -1 it gets the observations
    along the last axis, as from scipy.stats.bootstrap, and `batched` says if it takes a block there.
    `serial` marks a function that depends on the order of the rows.
    """

    name: str
    function: Callable[..., Any]
    samples: tuple[Any, ...]
    axis: int | None
    batched: bool = False
    serial: bool = False

    def on(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        """Evaluate on these rows of each sample."""
        if self.axis == -1:
            parts = [
                np.moveaxis(np.asarray(sample), 0, -1)[..., chosen]
                for sample, chosen in zip(self.samples, rows, strict=True)
            ]
        else:
            parts = [_take(sample, chosen) for sample, chosen in zip(self.samples, rows, strict=True)]
        with np.errstate(all="ignore"):
            value = self.function(*parts) if self.axis is None else self.function(*parts, axis=self.axis)
        array = np.asarray(getattr(value, "statistic", value))
        if array.dtype.kind not in "biuf":
            raise ArgumentError(f"{self.name} must return real numbers, not {type(value).__name__}.")
        return array.astype(float)

    def on_all(self) -> np.ndarray:
        """Evaluate on the whole data."""
        return self.on([np.arange(len(sample)) for sample in self.samples])

    def on_block(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        """Evaluate on subsamples given one to a row, and return them along the last axis."""
        if self.batched:
            return self.on(rows)
        return np.stack([self.on(chosen) for chosen in zip(*rows, strict=True)], axis=-1)


def _take(sample: Any, rows: np.ndarray) -> Any:
    return sample.take(rows, axis=0) if hasattr(sample, "take") else sample[rows]


def read_samples(data: Any) -> tuple[Any, ...]:
    """Return the samples as arrays or tables. Only a tuple of sequences holds more than one."""
    several = isinstance(data, tuple) and len(data) > 0 and all(np.iterable(part) for part in data)
    return tuple(_sample(part) for part in (data if several else [data]))


def bind(name: str, function: Any, samples: tuple[Any, ...], blocks: bool) -> Statistic:
    """Find how the function takes the data.

    A statistic of independent observations cannot depend on their order. That shows whether a function
    with an axis reads a table's observations along the last axis or the first. A statistic of a
    time series may, and must then give as many numbers for half of the rows.
    """
    if not callable(function):
        raise ArgumentError(f"{name} must be a function, such as numpy.median, not {function!r}.")
    failures: list[Exception] = []
    serial = []
    for statistic in _readings(name, function, samples):
        try:
            if (double := _in_double_precision(statistic)) is not None and _ignores_order(double):
                return double if _differ_by_rounding(statistic, double) else statistic
            if _ignores_order(statistic):
                return statistic
            if (
                blocks
                and statistic.on([np.arange(len(each) // 2) for each in samples]).shape
                == statistic.on_all().shape
            ):
                serial.append(replace(statistic, serial=True))
        except ArgumentError:
            raise
        except Exception as error:
            failures.append(error)
    if serial:
        return serial[0]
    if failures:
        raise ArgumentError(f"{name} failed on the data: {failures[0]!r}") from failures[0]
    raise ArgumentError(
        f"{name} changes when the observations are reordered, so subsamples of independent observations "
        "say nothing about it. It must reduce the rows of the data to a fixed set of numbers. "
        "For a statistic of a time series, give blocks=True."
    )


def in_blocks(statistic: Statistic, trial: Sequence[np.ndarray]) -> Statistic:
    """Batch the statistic if a trial block gives what its subsamples give one by one."""
    if statistic.axis != -1:
        return statistic
    batched = replace(statistic, batched=True)
    try:
        together, apart = batched.on_block(trial), statistic.on_block(trial)
    except Exception:
        return statistic
    agree = together.shape == apart.shape and np.allclose(together, apart, rtol=1e-6, atol=0, equal_nan=True)
    return batched if agree else statistic


def _readings(name: str, function: Any, samples: tuple[Any, ...]) -> Iterator[Statistic]:
    try:
        takes_axis = "axis" in inspect.signature(function).parameters
    except (TypeError, ValueError):
        takes_axis = False
    if takes_axis:
        columns_apart = tuple(map(_column_major, samples))
        yield Statistic(name, function, columns_apart, -1)
    yield Statistic(name, function, samples, 0 if takes_axis else None)


def _column_major(sample: Any) -> np.ndarray:
    """Return an array. NumPy would hold booleans beside numbers as objects."""
    kinds = {getattr(dtype, "kind", "O") for dtype in np.atleast_1d(getattr(sample, "dtypes", []))}
    return np.asfortranarray(
        sample, float if "b" in kinds and kinds - {"b"} and kinds <= set("biuf") else None
    )


def _short_floats(sample: Any) -> list[np.dtype]:
    """Return the types of an array or a pandas table that are floats of less than double precision."""
    types = np.atleast_1d(sample.dtypes if hasattr(sample, "iloc") else getattr(sample, "dtype", []))
    return [each for each in types if isinstance(each, np.dtype) and each.kind == "f" and each.itemsize < 8]


def _in_double_precision(statistic: Statistic) -> Statistic | None:
    """Return the statistic on data whose short floats are doubles, if it has any and takes those.

    Rounding in single precision depends on the order of the rows, and can be as large as the sampling error.
    """

    def doubled(sample: Any) -> Any:
        if not (short := _short_floats(sample)):
            return sample
        if hasattr(sample, "columns"):
            return sample.astype({name: float for name, each in sample.dtypes.items() if each in short})
        return sample.astype(float)

    if not any(map(_short_floats, statistic.samples)):
        return None
    try:
        double = replace(statistic, samples=tuple(map(doubled, statistic.samples)))
        double.on_all()
    except Exception:
        return None
    return double


def _differ_by_rounding(short: Statistic, double: Statistic) -> bool:
    """Return whether precision only rounds the statistic. It does more to a comparison such as x > 0.1."""
    whole, exact = short.on_all(), double.on_all()
    unit = max(float(np.finfo(each).eps) for sample in short.samples for each in _short_floats(sample))
    with np.errstate(invalid="ignore"):
        rounding = _ROUNDINGS * (unit * np.abs(exact) + np.abs(short.on(_shuffled(short)) - whole))
        return not (np.abs(whole - exact) > rounding).any()


def _shuffled(statistic: Statistic) -> list[np.ndarray]:
    shuffle = np.random.default_rng(0).permutation
    orders = {len(sample): shuffle(len(sample)) for sample in statistic.samples}
    return [orders[len(sample)] for sample in statistic.samples]


def _ignores_order(statistic: Statistic) -> bool:
    rows = _shuffled(statistic)
    whole, shuffled = statistic.on_all(), statistic.on(rows)
    if not np.isfinite(whole).all() or np.allclose(whole, shuffled, rtol=1e-9, atol=0):
        return True
    # Rounding, or an iterative fit, moves a statistic far less than leaving out half of the data does.
    half = statistic.on([chosen[len(chosen) // 2 :] for chosen in rows])
    return half.shape == whole.shape and np.abs(shuffled - whole).max() <= 0.01 * np.abs(half - whole).max()


def _sample(data: Any) -> Any:
    """Return an array, or a table of the kind that was given, since the statistic is written for that."""
    if isinstance(data, Mapping):
        import pandas as pd

        try:
            data = pd.DataFrame(data)
        except ValueError as error:
            raise DataError(f"the columns do not make a table: {error}") from error
    if np.ma.is_masked(data):
        raise DataError("the data have masked values. Remove them first.")
    is_table = row_labels(data) is not None or hasattr(data, "columns")
    if is_table:
        sample = _numpy_types(data) if hasattr(data, "iloc") else data
    else:
        sample = as_array(np.ma.getdata(data) if np.ma.isMaskedArray(data) else data, "data")
    if not sample.shape or len(sample) < 3:
        raise DataError("subsampling needs an array or a table with at least 3 observations, one to a row.")
    return sample


def _numpy_types(table: Any) -> Any:
    """Return a pandas table without nullable numbers, which NumPy would hold as objects."""

    def plain(column: Any) -> Any:
        if isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
            return column
        return column.astype(float if column.hasnans else getattr(column.dtype, "numpy_dtype", float))

    return plain(table) if table.ndim == 1 else table.apply(plain)
