"""From a user's data and their description to checked observations. An error names the rows at fault."""

import sys
from typing import Any

import numpy as np

from infogeo.arguments.columns import (
    as_array,
    by_name,
    check_alignment,
    column,
    lookup,
    of_one_length,
    refuse_rows,
    row_labels,
)
from infogeo.compiler.design import check_rank, design, link
from infogeo.compiler.domains import check_domains
from infogeo.compiler.log_density import atom_places
from infogeo.errors import ArgumentError, DataError, LimitError, UnsupportedError
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import fixed_ends
from infogeo.likelihood.observations import Observations
from infogeo.model import Model
from infogeo.model.formulas import Regression
from infogeo.model.linked import LinkedModel

MAX_OBSERVATIONS = 10**12
_LIMITS, _TRUNCATION = ("lower", "upper"), ("the lower truncation", "the upper truncation")
_CORRECT = "Correct or remove such rows."


def _table(model: Model, data: Any, variable_given: bool) -> dict[str, Any]:
    """Return the data's columns by name. A plain array holds the variables."""
    if (named := by_name(data)) is not None:
        return named
    if data is None and variable_given:
        return {}
    if isinstance(data, str | bytes | set | frozenset) or not hasattr(data, "__iter__"):
        raise DataError(
            f"the data must be a table, a mapping by name or an array, but got {type(data).__name__}."
        )
    names = [symbol.name for symbol in model.column_symbols]
    if len(names) == 1:
        return {names[0]: data}
    array = as_array(data, "the data")
    if len(names) == len(model.variables) and array.ndim == 2 and array.shape[1] == len(names):
        return dict(zip(names, array.T, strict=True))
    way = f" Model.fix can set {', '.join(model.constants)} instead." if model.constants else ""
    raise DataError(
        f"the model needs the columns {', '.join(names)}: give a DataFrame or a mapping by name.{way}"
    )


def _scipy_limits(data: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the limits in a scipy.stats.CensoredData, which has no public view of them."""
    if "scipy.stats" not in sys.modules or not isinstance(data, sys.modules["scipy.stats"].CensoredData):
        return None
    exact, left, right, (lower, upper) = data._uncensored, data._left, data._right, data._interval.T
    return np.r_[exact, np.full(len(left), -np.inf), right, lower], np.r_[
        exact, left, np.full(len(right), np.inf), upper
    ]


def _counts(counts: np.ndarray, labels: Any) -> np.ndarray:
    faulty = (counts < 0) | (counts != np.floor(counts))
    refuse_rows(
        faulty, labels, "counts is not a whole number of at least 0", "It is how many times a row occurred."
    )
    if not counts.any():
        raise DataError("every count is 0, so the data have no rows.")
    if counts.sum() > MAX_OBSERVATIONS:
        raise LimitError(f"the counts may add up to at most {MAX_OBSERVATIONS:,}.")
    return counts


def _open_where_missing(read: dict[str, np.ndarray], keys: tuple[str, str], rows: int) -> np.ndarray:
    ends = np.array([read.get(key, np.full(rows, np.nan)) for key in keys])
    return np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)


def _limits(
    name: str, values: np.ndarray, read: dict[str, np.ndarray], labels: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the limits, and the recorded values: NaN in the rows that have only limits."""
    bounded = np.any(
        [~np.isnan(read[key]) for key in _LIMITS if key in read] or [np.isnan(values) & False], axis=0
    )
    if any(key in read for key in _LIMITS):
        refuse_rows(~bounded & np.isnan(values), labels, "lower and upper are both missing", _CORRECT)
    limits = np.where(bounded, _open_where_missing(read, _LIMITS, len(values)), values)
    refuse_rows(limits[0] > limits[1], labels, "lower is above upper", "They mean lower < X ≤ upper.")
    values = np.where(limits[0] == limits[1], limits[0], np.nan)
    refuse_rows(np.isinf(values), labels, f"{name} is infinite", _CORRECT)
    if "censored" in read:
        flags = read["censored"]
        use = "Use true or 1 for a row that was censored."
        refuse_rows((flags != 0) & (flags != 1), labels, "censored is neither true nor false", use)
        contrary = (flags == 1) & np.isnan(values) & (limits[1] < np.inf)
        refuse_rows(
            contrary,
            labels,
            "censored is true, but there is an upper limit",
            "It means that only X > x is known.",
        )
        limits[1, flags == 1] = np.inf
    return limits, values


def _beside_atoms(
    limits: np.ndarray, low: np.ndarray, high: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the limits and the support's ends, where atoms may lie at or beyond the ends of the density."""
    within = (limits[0][:, None] < places) & (places <= limits[1][:, None])
    one_atom = (np.maximum(limits[0], low) >= np.minimum(limits[1], high)) & (within.sum(axis=1) == 1)
    limits = np.where(one_atom, places[within.argmax(axis=1)], limits)
    # To leave out an atom at the lower end, a limit is moved inside by less than a density could tell.
    inside = np.where(low == 0, 1e-300, np.nextafter(low, np.inf))
    limits[0] = np.where(
        (limits[0] < limits[1]) & (limits[0] <= low) & (limits[0] >= places[0]), inside, limits[0]
    )
    return limits, np.minimum(low, np.nextafter(places[0], -np.inf)), np.maximum(high, places[-1])


def _incomplete(
    model: Model, columns: dict[str, np.ndarray], read: dict[str, np.ndarray], labels: Any
) -> Observations:
    """Return rows of one variable that may be censored or truncated."""
    ((name, domain),), integer = model.variables.items(), model.discrete
    limits, values = _limits(name, columns[name], read, labels)
    low, high = fixed_ends(model, columns)
    exact, places = limits[0] == limits[1], atom_places(model)
    if len(places) and not integer:
        limits, low, high = _beside_atoms(limits, low, high, places)
        values, exact = np.where(limits[0] == limits[1], limits[0], values), limits[0] == limits[1]
    # A unit that was censored at the very start of the support says nothing, and is no fault.
    check_domains(
        model,
        columns | {name: np.where((~exact & (values == low)) | np.isin(values, places), np.nan, values)},
        labels,
    )
    truncation = _open_where_missing(read, _TRUNCATION, len(values))
    order = "truncated=(low, high) means that the row could be seen only if low < X ≤ high."
    refuse_rows(
        truncation[0] >= truncation[1], labels, "the truncation's limits are not in rising order", order
    )
    if integer:
        limits, truncation, low = np.floor(limits), np.floor(truncation), low - 1
    lower, upper = np.maximum(limits[0], low), np.minimum(limits[1], high)
    refuse_rows(
        ~exact & (lower >= upper),
        labels,
        f"the limits leave no value of {name} in its support, {domain},",
        _CORRECT,
    )
    lower, upper = np.maximum(lower, truncation[0]), np.minimum(upper, truncation[1])
    outside = np.where(exact, (lower > upper) | (integer & (upper == truncation[0])), lower >= upper)
    refuse_rows(outside, labels, f"{name} is outside its own truncation", order)
    if integer:
        exact = exact | (upper - lower == 1)
    with np.errstate(invalid="ignore"):
        typical = np.select(
            [np.isfinite(upper - lower), np.isfinite(lower), np.isfinite(upper)],
            [lower + (upper - lower) / 2, lower + integer, upper],
            0,
        )

    def informative(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return np.array([np.where(lower > low, lower, -np.inf), np.where(upper < high, upper, np.inf)])

    typical = np.ceil(typical) if integer else typical
    return Observations(
        columns | {name: typical},
        np.where(exact, typical, informative(lower, upper)),
        informative(*truncation),
    )


def observe(
    model: Model | Regression,
    data: Any,
    *,
    response: Any = None,
    censored: Any = None,
    lower: Any = None,
    upper: Any = None,
    truncated: Any = None,
    counts: Any = None,
) -> tuple[Likelihood, Any]:
    """Return the likelihood of the data and the labels of their rows, or say what is wrong with them."""
    regression = (
        model
        if isinstance(model, Regression)
        else model.regression
        if isinstance(model, LinkedModel)
        else None
    )
    model = regression.base if regression else model
    assert isinstance(model, Model)
    if (limits := _scipy_limits(data)) is not None:
        if not all(each is None for each in (response, censored, lower, upper)):
            raise ArgumentError(
                "a CensoredData holds its own limits: leave out response, censored, lower and upper."
            )
        data, (lower, upper) = None, limits
    if truncated is not None and not (isinstance(truncated, tuple | list) and len(truncated) == 2):
        raise ArgumentError('truncated must be a pair (low, high), such as ("entry", None).')
    options = {"censored": censored, "counts": counts}
    options |= dict(zip((*_LIMITS, *_TRUNCATION), (lower, upper, *(truncated or (None, None))), strict=True))
    options = {key: value for key, value in options.items() if value is not None}
    bounded, variable = lower is not None or upper is not None, next(iter(model.variables))
    if len(model.variables) > 1 and (response is not None or options.keys() - {"censored", "counts"}):
        raise UnsupportedError("response, lower, upper and truncated are for a model of one variable.")
    table = _table(model, data, bounded or response is not None)
    options = {
        key: lookup(table, value) if isinstance(value, str) else value for key, value in options.items()
    }
    others = dict.fromkeys(table)  # for the names in an error
    raw = {name: table[name] for name in regression.columns if name in table} if regression else {}
    if variable in raw and response is None and not bounded:
        raise DataError(
            f"the formula uses {variable}, which is the model's variable. Name the response with response=."
        )
    if response is not None:
        table[variable] = lookup(table, response) if isinstance(response, str) else response
    elif bounded and (variable in raw or variable not in table):
        table[variable] = np.nan
    ways = dict.fromkeys(model.constants, " Give it a column, or set it with Model.fix.")
    ways |= (
        {variable: " If it has another name, give that as response=."} if len(model.variables) == 1 else {}
    )
    given = {s.name: lookup(table, s.name, ways.get(s.name, "")) for s in model.column_symbols}
    check_alignment({"the data": data, **raw, **given, **options})
    indexes = (row_labels(each) for each in (data, *given.values(), *options.values()))
    labels = next((index for index in indexes if index is not None), None)

    found = {
        name: column(values, name, labels, not (bounded and name == variable))
        for name, values in given.items()
    }
    read = {
        key: column(values, key, labels, key in ("censored", "counts")) for key, values in options.items()
    }
    if not bounded:
        found[variable] = np.atleast_1d(found[variable])
    rows = max(array.size for array in (found if not bounded else found | read).values())
    for key in read.keys() & {"censored", "counts"}:
        if read[key].shape != (rows,) and (key == "censored" or read[key].ndim):
            raise DataError(
                f"{key} needs one value for each of the {rows:,} rows, but has {read[key].size:,}."
            )
    every = of_one_length(found | {f"{key} ": values for key, values in read.items()})
    found, read = {name: every[name] for name in found}, {key: every[f"{key} "] for key in read}
    labels = labels if labels is not None and len(labels) == rows else range(rows)
    if (weights := read.pop("counts", None)) is not None and not _counts(weights, labels).all():
        kept = np.flatnonzero(weights)
        found, read = ({key: values[kept] for key, values in part.items()} for part in (found, read))
        raw = {
            name: values.iloc[kept] if hasattr(values, "iloc") else as_array(values, name)[kept]
            for name, values in raw.items()
        }
        weights, labels = weights[kept], [labels[row] for row in kept]
    if not (read or model.atoms) or (len(model.variables) > 1 and not read["censored"].any()):
        check_domains(model, found, labels)
        seen = Observations(found)
    elif len(model.variables) > 1:
        raise UnsupportedError("censoring is defined only for a model of one variable.")
    else:
        seen = _incomplete(model, found, read, labels)
    columns = dict(seen.columns)
    if regression:
        model = link(regression, others | raw, labels)
        columns = of_one_length(columns | design(model, others | raw, labels))
        columns = {symbol.name: columns[symbol.name] for symbol in model.column_symbols}
        check_rank(model, columns)
    return Likelihood(model, Observations(columns, seen.limits, seen.truncation, weights)), labels
