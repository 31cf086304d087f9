"""Means at many rows of covariates, from the model's own formula for the mean where it has one."""

from functools import lru_cache

import numpy as np
import sympy as sp

from infogeo.compiler.blas_threads import one_thread
from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.compiler.log_density import Columns
from infogeo.distribution.mixture import Mixture, blocks
from infogeo.errors import InfogeoError
from infogeo.expectation import expect_formula
from infogeo.model import Model
from infogeo.quadrature.integrand import at_rows

WORTH_A_FORMULA = 400_000  # rows times members


@lru_cache(maxsize=128)
def _formula(model: Model) -> CheckedProgram | None:
    try:
        formula, rows = expect_formula(model, model.variable_symbols), model.column_symbols[1:]
        if formula.closed:
            parts = [formula.value[0], sp.sympify(formula.condition, strict=True)]
            return compile_expressions([*rows, *model.parameter_symbols], parts, rows)
    except InfogeoError:
        pass
    return None


@np.errstate(all="ignore")
@one_thread()
def means_by_formula(source: Mixture, columns: Columns, count: int) -> np.ndarray | None:
    """Return the means, or None unless the formula holds for every member and the tables bear it out."""
    if source.log_factor or (formula := _formula(source.model)) is None:
        return None
    means = np.empty(count)
    for block in blocks(count, 2**16 // len(source.weights)):
        values, holds = formula.fast(*at_rows(columns, np.arange(count)[block]).values(), *source.members.T)
        means[block] = values @ source.weights if holds.all() else np.nan
    if not np.isfinite(means).all():
        return None
    tried = np.unique(
        [pick(column) for column in (means, *columns.values()) for pick in (np.argmin, np.argmax)]
    )
    tabulated = source.univariate(
        {name: column[tried] for name, column in columns.items()}, len(tried)
    ).means()
    return (
        means
        if np.allclose(means[tried], tabulated, rtol=1e-7, atol=1e-8 * np.median(np.abs(means)))
        else None
    )
