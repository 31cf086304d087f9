"""Means at many rows of covariates, from the model's own formula for the mean where it has one."""

from collections.abc import Callable

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.compiler.design import base_parameters
from infogeo.compiler.log_density import Columns
from infogeo.distribution.mixture import Mixture, blocks
from infogeo.estimation.moments import moment_formula
from infogeo.likelihood.given import conditions
from infogeo.model.linked import base_of

WORTH_A_FORMULA = 400_000  # rows times members


@np.errstate(all="ignore")
@one_thread()
def means_by_formula(
    source: Mixture, columns: Columns, count: int, tabulated: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray | None:
    """Return the means, or None unless the formula holds for every member and the tables bear it out."""
    if (
        source.log_factor
        or source.model.atoms
        or (formula := moment_formula(base := base_of(source.model), 1)) is None
    ):
        return None
    means = np.empty(count)
    for block in blocks(count, 2**16 // len(source.weights)):
        given = {name: column[block] for name, column in columns.items()}
        parameters = base_parameters(source.model, given, source.members)
        values, holds = formula.fast(*[given[name][:, None] for name in conditions(base)], *parameters)
        means[block] = values @ source.weights if holds.all() else np.nan
    if not np.isfinite(means).all():
        return None
    tried = np.unique(
        [pick(column) for column in (means, *columns.values()) for pick in (np.argmin, np.argmax)]
    )
    return (
        means
        if np.allclose(means[tried], tabulated(tried), rtol=1e-4, atol=1e-4 * np.median(np.abs(means)))
        else None
    )
