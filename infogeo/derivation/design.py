"""The covariates' law, in the conditional setting: another model, or the rows of a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from infogeo.arguments.columns import by_name, column, of_one_length, refuse_rows, row_labels
from infogeo.compiler.domains import check_domains
from infogeo.errors import ArgumentError, DataError, UnsupportedError
from infogeo.expectation.table import Table, tabulated
from infogeo.model import Model
from infogeo.model.arithmetic import substitute

_MOST_ROWS = 2**53  # beyond it, doubles skip whole numbers


def joint(model: Model, design: Model) -> Model:
    """Return the model of covariates and response together. The design's parameters become constants."""
    if model.atoms or design.atoms:
        raise UnsupportedError("with atoms or with censoring, give the design as a table.")
    if len(design.variables) == len(model.covariates) == 1 and not set(model.covariates) & set(
        design.symbols
    ):
        names = dict(zip(design.variables, model.covariates, strict=True))
    else:
        names = {name: name for name in design.variables}
    if set(names.values()) != set(model.covariates) or design.covariates:
        raise ArgumentError(
            f"the design must be a law of exactly the covariates, {', '.join(model.covariates)}."
        )
    constants = {**design.constants, **design.parameters}
    if shared := sorted(set(constants) & set(model.symbols) - set(model.constants)):
        raise ArgumentError(
            f"the design and the model both use {', '.join(shared)}. Set it in the design with fix()."
        )
    renamed = {
        design.symbols[old]: sp.Symbol(new, **design.symbols[old].assumptions0) for old, new in names.items()
    }
    for old, new in names.items():
        domain, allowed = design.variables[old], model.covariates[new]
        if (domain.low - allowed.low).is_extended_negative or (
            domain.high - allowed.high
        ).is_extended_positive:
            raise ArgumentError(f"the design puts {new} in {domain}, which is outside its domain, {allowed}.")
    return Model(
        model.density * substitute(design.density, renamed),
        variables={
            **{names[name]: domain.at(renamed) for name, domain in design.variables.items()},
            **model.variables,
        },
        parameters=model.parameters,
        constants={**constants, **model.constants},
        support=sp.And(model.support, substitute(design.support, renamed)),
        name=model.name,
    )


def covariate_columns(model: Model, design: Any) -> dict[str, np.ndarray]:
    """Return the covariates' columns, checked."""
    named = by_name(design) or (dict.fromkeys(model.covariates, design) if len(model.covariates) == 1 else {})
    if missing := [name for name in model.covariates if name not in named]:
        raise DataError(f"the design has no column {', '.join(missing)}.")
    labels = row_labels(design)
    columns = of_one_length({name: column(named[name], name, labels) for name in model.covariates})
    check_domains(model, columns, labels)
    return columns


def row_counts(counts: Any, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return how often each row of the columns occurs, checked."""
    found = column(counts, "the count")
    refuse_rows((found < 0) | (found % 1 > 0), None, "the count is not a whole number", "Correct it.")
    found = of_one_length({**columns, "the count": found})["the count"]
    if not 0 < found.sum() <= _MOST_ROWS:
        raise DataError(f"the counts must add up to between 1 and {_MOST_ROWS:,}, not {found.sum():g}.")
    return found


def table(model: Model, columns: Mapping[str, np.ndarray], counts: np.ndarray | None = None) -> Table:
    """Return the distinct rows of checked columns, under the model's symbols."""
    return tabulated({model.symbols[name]: columns[name] for name in model.covariates}, counts)
