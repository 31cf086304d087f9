"""A predictive's moments: by the model's own formula at many rows, and without its farthest tails."""

from collections.abc import Callable

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.compiler.design import base_parameters
from infogeo.compiler.log_density import Columns
from infogeo.distribution.mixture import Mixture, blocks
from infogeo.distribution.univariate import Univariate
from infogeo.errors import IrregularModelError
from infogeo.estimation.moments import moment_formula
from infogeo.likelihood.given import conditions
from infogeo.model.linked import base_of

WORTH_A_FORMULA = 400_000  # rows times members
_CUT, _STEADY = 1e-6, 0.01  # the tails that a moment leaves out, and how much it may depend on that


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
        arrays = *[given[name][:, None] for name in conditions(base)], *parameters
        (values, holds), accurate = formula.where_accurate(*arrays)
        means[block] = values @ source.weights if holds.all() and accurate.all() else np.nan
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


def _quantile(each: Univariate, share: float, upper: bool) -> np.ndarray:
    count = len(each.densities.low)
    return each.quantile(np.arange(count), np.full(count, share), upper)


def central_moments(each: Univariate) -> np.ndarray:
    """Return each row's mean and variance between its far quantiles, and then with each cut moved out."""
    low, further_down, high, further_up = (
        _quantile(each, share, upper) for upper in (False, True) for share in (_CUT, _CUT / 10)
    )
    found, middle = [], _quantile(each, 0.5, True)
    for ends in ((low, high), (further_down, high), (low, further_up)):
        if not np.all(np.abs(ends) < 1e140):
            return np.full((2, 3, len(low)), np.nan)
        shift, square = each.between(*ends, middle)
        found.append([middle + shift, square - shift**2])
    return np.swapaxes(found, 0, 1)


@np.errstate(invalid="ignore")
def steady_moment(each: Univariate, moments: np.ndarray, power: int) -> np.ndarray:
    """An exact posterior predictive often has no moments, for a tail of negligible weight."""
    value, *moved = moments[power - 1]
    quartiles = _quantile(each, 0.25, True) - _quantile(each, 0.25, False) if power == 1 else 0
    if not np.all(
        np.abs(moved - value)
        <= _STEADY * np.maximum(np.abs(value), quartiles) + 1e-5 * each.densities.integer
    ):
        raise IrregularModelError(
            f"the {'mean' if power == 1 else 'variance'} does not exist, or rests on far tails: it "
            f"changes by more than {_STEADY:.0%} between cutting them at {_CUT:g} and at {_CUT / 10:g}. "
            "Quantiles always exist."
        )
    return value
