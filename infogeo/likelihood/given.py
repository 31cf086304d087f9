"""The covariates of a new observation: from what a user gives to a model's columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from infogeo.arguments.columns import as_array, by_name, column, row_labels
from infogeo.arguments.scalars import suggestion
from infogeo.compiler.design import design
from infogeo.compiler.domains import check_domains
from infogeo.errors import ArgumentError
from infogeo.likelihood.observations import Observations
from infogeo.model import Model
from infogeo.model.linked import LinkedModel, base_of
from infogeo.quadrature.integrand import ends_and_breakpoints


def conditions(model: Model) -> list[str]:
    """Return the model's columns that a new observation is conditioned on."""
    return [symbol.name for symbol in model.column_symbols[len(model.variables) :]]


def given_names(model: Model) -> list[str]:
    """Return the names that a user gives them by: for a regression, those of the raw columns."""
    raw = model.regression.columns if isinstance(model, LinkedModel) else []
    return list(dict.fromkeys([*raw, *conditions(base_of(model))]))


def named_values(values: Any, names: list[str]) -> dict[str, Any] | None:
    """Return the entries of a mapping, a table or one of its rows. Plain numbers give None."""
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        return by_name(values)
    is_row = any(name in getattr(values, "keys", tuple)() for name in names)
    named = by_name(dict(values) if is_row else values)
    return named if named and any(name in named for name in names) else None


def read_given(model: Model, values: Any) -> dict[str, np.ndarray]:
    """Return the covariates among the values. A name that seems misspelt is refused."""
    if isinstance(values, Observations):  # rows of the data themselves
        return {name: values.columns[name] for name in conditions(model)}
    if not (names := given_names(model)):
        raise ArgumentError("the model has no covariates, so there is nothing to give.")
    if (named := named_values(values, names)) is None:
        if len(names) > 1:
            raise ArgumentError(f"give {', '.join(names)} by name, as a mapping or a DataFrame.")
        named = {names[0]: values}
    if isinstance(values, Mapping) and any(name not in named for name in names):
        for key in named.keys() - {*names, *model.variables}:
            raise ArgumentError(
                f"{key!r} is not a covariate.{suggestion(key, names)} They are: {', '.join(names)}."
            )
    levels = model.levels if isinstance(model, LinkedModel) else ()
    words = {factor.columns[0] for factor, _ in levels if factor.value.is_Symbol}
    found = {
        name: as_array(named[name], name)
        if name in words
        else column(named[name], name, row_labels(values) if hasattr(values, "columns") else None)
        for name in names
        if name in named
    }
    if not found:
        raise ArgumentError(f"a value is needed for {', '.join(names)}.")
    return found


def fixed_ends(model: Model, columns: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the ends of the one variable's support that no parameter moves, in each row."""
    base = base_of(model)
    given = {name: columns[name] for name in conditions(base)}
    with np.errstate(all="ignore"):
        low, high, *_ = ends_and_breakpoints(
            base, next(iter(base.variables)), given, [np.nan] * len(base.parameters)
        )
    return low, high


def with_constants(
    model: Model, seen: Observations, given: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return what is given, with each constant that has one value in all the data."""
    known = {name: seen.columns[name][0] for name in model.constants if np.ptp(seen.columns[name]) == 0}
    return {name: np.array(values) for name, values in (known | dict(given)).items()}


def given_columns(model: Model, given: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return those of the model's columns that the given values settle, checked."""
    if len({values.shape for values in given.values() if values.size != 1}) > 1:
        lengths = ", ".join(f"{name} has {values.size:,}" for name, values in given.items())
        raise ArgumentError(f"the covariates differ in length: {lengths}.")
    found = {name: given[name] for name in conditions(model) if name in given}
    check_domains(base_of(model), {name: found[name] for name in conditions(base_of(model)) if name in found})
    if isinstance(model, LinkedModel) and all(name in given for name in model.regression.columns):
        shape = np.broadcast_shapes(*[values.shape for values in given.values()])
        found |= design(model, {name: np.broadcast_to(values, shape) for name, values in given.items()})
    return found


def missing_names(model: Model, given: Mapping[str, np.ndarray]) -> list[str]:
    complete = all(name in given for name in conditions(model))
    return [] if complete else [name for name in given_names(model) if name not in given]
