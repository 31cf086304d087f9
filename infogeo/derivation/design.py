"""The covariates' law, in the conditional setting: another model, or the rows of a table."""

from typing import Any

import numpy as np
import sympy as sp

from infogeo.errors import ArgumentError, DataError
from infogeo.model import Model
from infogeo.model.arithmetic import substitute


def joint(model: Model, law: Model) -> Model:
    """Return the model of covariates and response together. The law's parameters become constants."""
    if len(law.variables) == len(model.covariates) == 1 and not set(model.covariates) & set(law.symbols):
        names = dict(zip(law.variables, model.covariates, strict=True))
    else:
        names = {name: name for name in law.variables}
    if set(names.values()) != set(model.covariates) or law.covariates:
        raise ArgumentError(
            f"the design must be a law of exactly the covariates, {', '.join(model.covariates)}."
        )
    constants = {**law.constants, **law.parameters}
    if shared := sorted(set(constants) & set(model.symbols) - set(model.constants)):
        raise ArgumentError(
            f"the design and the model both use {', '.join(shared)}. Set it in the design with fix()."
        )
    renamed = {
        law.symbols[old]: sp.Symbol(new, **law.symbols[old].assumptions0) for old, new in names.items()
    }
    for old, new in names.items():
        domain, allowed = law.variables[old], model.covariates[new]
        if (domain.low - allowed.low).is_extended_negative or (
            domain.high - allowed.high
        ).is_extended_positive:
            raise ArgumentError(f"the design puts {new} in {domain}, which is outside its domain, {allowed}.")
    return Model(
        model.density * substitute(law.density, renamed),
        variables={
            **{names[name]: domain.at(renamed) for name, domain in law.variables.items()},
            **model.variables,
        },
        parameters=model.parameters,
        constants={**constants, **model.constants},
        support=sp.And(model.support, substitute(law.support, renamed)),
        name=model.name,
    )


def table(model: Model, design: Any) -> dict[sp.Symbol, np.ndarray]:
    """Return the covariates' columns, checked."""
    if not hasattr(design, "keys") and len(model.covariates) == 1:
        design = dict.fromkeys(model.covariates, design)
    if missing := [name for name in model.covariates if name not in getattr(design, "keys", tuple)()]:
        raise DataError(f"the design has no column {', '.join(missing)}.")
    try:
        columns = np.broadcast_arrays(
            *(np.array(design[name], dtype=float, ndmin=1) for name in model.covariates)
        )
    except (TypeError, ValueError):
        raise DataError("the design's columns must be numbers, and of one length.") from None
    if columns[0].ndim != 1 or not columns[0].size:
        raise DataError("each of the design's columns must be a list of at least one number.")
    for (name, domain), column in zip(model.covariates.items(), columns, strict=True):
        low, high = (np.nan if end.free_symbols else float(end) for end in (domain.low, domain.high))
        if np.any(bad := ~np.isfinite(column) | (column < low) | (column > high)):
            raise DataError(
                f"in the design, {name} is missing or outside {domain} in row {np.flatnonzero(bad)[0]}."
            )
    return dict(zip(model.covariate_symbols, columns, strict=True))
