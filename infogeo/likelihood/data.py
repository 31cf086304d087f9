"""From what a user passes as data to checked columns of floats. An error names the rows at fault."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from infogeo.arguments.scalars import suggestion
from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.log_density import compile_for
from infogeo.errors import DataError, UnsupportedError
from infogeo.likelihood.observations import Likelihood
from infogeo.model import Model

_MOST_ROWS_NAMED = 10


def _refuse(faulty: Any, labels: Any, fault: str, remedy: str) -> None:
    rows = np.flatnonzero(faulty)
    if len(rows):
        named = ", ".join(str(row if labels is None else labels[row]) for row in rows[:_MOST_ROWS_NAMED])
        more = f" and {len(rows) - _MOST_ROWS_NAMED:,} more" if len(rows) > _MOST_ROWS_NAMED else ""
        raise DataError(f"{fault} in row{'s' * (len(rows) > 1)} {named}{more}. {remedy}")


def _labels(data: Any) -> Any:
    """Return the index of a pandas object; other rows go by their position, from 0."""
    return data.index if hasattr(data, "iloc") else None


def _as_float(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return np.nan if value is None or str(value).strip() in ("", "<NA>", "NaT") else None


def _array(values: Any, name: str) -> np.ndarray:
    if np.ma.isMaskedArray(values):
        return np.array(values.tolist(), dtype=object)
    try:
        return np.asarray(list(values) if hasattr(values, "__next__") else values)
    except ValueError:
        raise DataError(f"{name} must be one column of numbers, but its rows differ in length.") from None


def numbers(values: Any, name: str, labels: Any = None) -> np.ndarray:
    """Return a number or one column as finite floats."""
    labels = _labels(values) if labels is None else labels
    array = _array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim > 1:
        raise DataError(f"{name} must be one column of numbers, but its shape is {array.shape}.")
    if labels is not None and len(labels) != array.size:
        labels = None
    if array.dtype.kind in "cmMV":
        raise DataError(
            f"{name} holds {array.dtype} values. Convert them to real numbers in a unit of your choice."
        )
    if array.dtype.kind not in "biuf":
        read = [_as_float(value) for value in array.ravel().tolist()]
        _refuse(
            [value is None for value in read], labels, f"{name} is not a number", "Correct or remove them."
        )
        array = np.array(read).reshape(array.shape)
    column = np.array(array, dtype=float)
    _refuse(np.isnan(column), labels, f"{name} is missing", "Fill in or remove such rows.")
    _refuse(np.isinf(column), labels, f"{name} is infinite", "Correct or remove such rows.")
    return column


def _by_name(model: Model, data: Any) -> Mapping[str, Any]:
    names = [symbol.name for symbol in model.column_symbols]
    if (
        isinstance(data, Mapping)
        or hasattr(data, "columns")
        or getattr(getattr(data, "dtype", 0), "names", None)
    ):
        keys = (
            data
            if isinstance(data, Mapping)
            else data.columns
            if hasattr(data, "columns")
            else data.dtype.names
        )
        present = {str(key): key for key in keys}
        for name in names:
            if name not in present:
                way = " Give it a column, or set it with Model.fix." if name in model.constants else ""
                raise DataError(
                    f"the data have no column {name!r}.{suggestion(name, present)} "
                    f"They have: {', '.join(list(present)[:20]) or 'none'}.{way}"
                )
        return {name: data[present[name]] for name in names}
    if isinstance(data, str | bytes) or not hasattr(data, "__iter__") or isinstance(data, set | frozenset):
        raise DataError(
            f"the data must be a table, a mapping by name or an array, but got {type(data).__name__}."
        )
    if len(names) == 1:
        return {names[0]: data}
    array = _array(data, "the data")
    if len(names) == len(model.variables) and array.ndim == 2 and array.shape[1] == len(names):
        return dict(zip(names, array.T, strict=True))
    way = f" Model.fix can set {', '.join(model.constants)} instead." if model.constants else ""
    raise DataError(
        f"the model needs the columns {', '.join(names)}: give a DataFrame or a mapping by name.{way}"
    )


def _censoring(model: Model, data: Any, censored: Any, size: int) -> np.ndarray | None:
    if censored is None:
        return None
    if isinstance(censored, str):
        try:
            censored = data[censored]
        except (KeyError, IndexError, TypeError, ValueError):
            raise DataError(f"censored names the column {censored!r}, which the data do not have.") from None
    flags = numbers(censored, "censored", _labels(data))
    if flags.shape != (size,):
        raise DataError(f"censored needs one flag for each of the {size:,} rows, but has {flags.size:,}.")
    _refuse(
        (flags != 0) & (flags != 1),
        _labels(data),
        "censored is neither true nor false",
        "Use true or 1 for a row that was censored.",
    )
    if flags.any() and len(model.variables) > 1:
        raise UnsupportedError("censoring is defined only for a model of one variable.")
    if flags.all():
        raise DataError(
            "every row is censored, so the likelihood has no maximum. "
            "censored is true where the event was not seen."
        )
    return flags == 1 if flags.any() else None


def check_domains(
    model: Model, columns: Mapping[str, np.ndarray], censored: np.ndarray | None = None, labels: Any = None
) -> None:
    """Refuse the rows that break a condition which these columns settle by themselves."""
    unknowns = {symbol for name, symbol in model.symbols.items() if name not in columns}
    arrays = [
        columns.get(symbol.name, np.nan) for symbol in (*model.column_symbols, *model.parameter_symbols)
    ]
    for name, column in columns.items():
        domain = model.domains[name]
        if domain.integer:
            _refuse(
                column != np.floor(column),
                labels,
                f"{name} is not a whole number",
                f"Its domain is {domain}.",
            )
        low, high = _bounds(model, name).fast(*arrays)  # NaN where a bound names an unknown
        below = (column < low) | ((column == low) & (not (domain.integer or domain.closed[0])))
        above = (column > high) | ((column == high) & (not (domain.integer or domain.closed[1])))
        if censored is not None and name in model.variables:
            below, above = below & ~(censored & (column == low)), above | (censored & (column == high))
        what = "support" if name in model.variables else "domain"
        remedy = "Correct or remove such rows, or choose a model that allows them."
        _refuse(below | above, labels, f"{name} is outside its {what}, {domain},", remedy)
    fixed = sp.And(*[part for part in sp.And.make_args(model.support) if not part.free_symbols & unknowns])
    if fixed is not sp.true:
        (inside,) = compile_for(model, [fixed]).fast(*arrays)
        _refuse(
            ~inside, labels, f"the support, {model.support}, does not hold", "Correct or remove such rows."
        )


@lru_cache(maxsize=1024)
def _bounds(model: Model, name: str) -> CheckedProgram:
    return compile_for(model, [model.domains[name].low, model.domains[name].high])


def _check_alignment(columns: Mapping[str, Any]) -> None:
    """Rows are matched by position, so refuse pandas objects that hold the same rows in different orders."""
    indexes = [(name, index) for name, column in columns.items() if (index := _labels(column)) is not None]
    for (first, index), (second, other) in pairwise(indexes):
        if len(index) == len(other) and not index.equals(other) and set(index) == set(other):
            raise DataError(
                f"{first} and {second} have the same row labels in different orders. Align them first."
            )


def check(model: Model, data: Any, censored: Any = None) -> Likelihood:
    """Return the data as a sample for the model, or say what is wrong with them."""
    given = _by_name(model, data)
    labels = _labels(data)
    _check_alignment({"the data": data, **given, "censored": censored})
    columns = {name: numbers(values, name, labels) for name, values in given.items()}
    for name in model.variables:
        columns[name] = np.atleast_1d(columns[name])
    sizes = {name: len(column) for name, column in columns.items() if column.ndim}
    if len(set(sizes.values())) > 1:
        raise DataError(
            "the columns differ in length: " + ", ".join(f"{n} has {k:,}" for n, k in sizes.items()) + "."
        )
    size = max(sizes.values())
    if size == 0:
        raise DataError("the data have no rows.")
    columns = {name: column if column.ndim else np.full(size, column) for name, column in columns.items()}
    flags = _censoring(model, data, censored, size)
    check_domains(model, columns, flags, labels)
    return Likelihood(model, columns, flags)


def refuse_impossible_rows(impossible: Any, data: Any) -> None:
    """Raise for the rows to which the model gave no probability at any of the parameter values tried."""
    _refuse(
        impossible,
        _labels(data),
        "the model's density is zero, infinite or undefined",
        "Check its support against them.",
    )
