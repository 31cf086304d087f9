"""Further starts, from a scan of the likelihood as one parameter at a time moves over the data.

A location under heavy tails, or the place of a kink, can have a local maximum at any row.
"""

from itertools import product

import numpy as np

from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.structure import kinks, moving_conditions

_WORK, _MOST_ROWS = 200_000, 200  # along one axis: rows evaluated, and rows at which the parameter is put
_MOST_PEAKS, _DEEPEST_PEAK = 16, 8.0  # how many are taken, and how far below the point itself
_NEAR = 1e-3  # as a share of the data's range


def _places(column: np.ndarray, values: np.ndarray, index: int, most: int) -> np.ndarray:
    """Return where to put a parameter: at the rows, between them, and beside the other parameters."""
    own, near = values[index], _NEAR * (column[-1] - column[0])
    if len(column) > most:  # the nearest rows, and some from all over
        nearest = column[np.argsort(np.abs(column - own))[: most - most // 4]]
        column = np.union1d(nearest, column[np.linspace(0, len(column) - 1, most // 4).astype(int)])
    others = np.delete(values, index)
    places = np.concatenate([column, (column[1:] + column[:-1]) / 2, others - near, others + near])
    return np.union1d(places[np.abs(places - own) > 1e-4 * near], own)


def _apart(model: Model, point: np.ndarray, gap: float) -> np.ndarray:
    """Return the point with parameters that bound each other kept apart, so that each can be moved."""
    bounds = {
        "above": (np.log(gap), np.inf),
        "below": (-np.inf, -np.log(gap)),
        "between": (np.log(_NEAR), -np.log(_NEAR)),
    }
    return np.array(
        [
            np.clip(value, *bounds[kind]) if kind in bounds and domain.free_symbols else value
            for value, kind, domain in zip(
                point, unconstrained(model).kinds, model.parameters.values(), strict=True
            )
        ]
    )


def other_peaks(likelihood: Likelihood, point: np.ndarray) -> np.ndarray:
    """Return the other peaks along the axes through a point, as columns.

    Where kinks can make many maxima, the ends of each scan follow, since a higher limit may lie where two
    parameters meet; and so do the nearest rows, which may become peaks once the other parameters move.
    """
    coordinates, seen, base = unconstrained(likelihood.model), likelihood.distinct, likelihood.base
    most = min(_WORK // seen.rows, _MOST_ROWS) // (10 if likelihood.needs_quadrature else 1)
    located = {symbol.name for u in kinks(base) for symbol in u.free_symbols} or set(base.symbols)
    names = [name for name in (*base.variables, *base.covariates) if name in located and most >= 4]
    columns = [np.unique(seen.columns[name]) for name in names]
    columns += [np.log(column) for column in columns if column[0] > 0]
    objective, peaks, extras = likelihood.objective(point), [], []
    for (index, name), column in product(enumerate(likelihood.model.parameters), columns):
        values = coordinates.to_parameters(_apart(likelihood.model, point, _NEAR * np.ptp(column)))
        margin = (column[-1] - column[0]) / 20
        if name not in located or not column[0] - margin < values[index] < column[-1] + margin:
            continue
        places = _places(column, values, index, most)
        trials = np.where(np.arange(len(point))[:, None] == index, places, values[:, None])
        trials = coordinates.from_parameters(trials)
        heights = objective.evaluate(trials, derivatives=False).value
        possible = np.isfinite(heights + trials.sum(axis=0))
        if not (possible & (places == values[index])).any():
            continue
        trials, places, heights = trials[:, possible], places[possible], heights[possible]
        depths = heights[places == values[index]] - heights
        sides = np.pad(depths, 1, constant_values=np.inf)
        peak = (depths < np.minimum(sides[:-2], sides[2:]) - 1e-7) & (places != values[index])
        peaks += [(depths[i], trials[:, i]) for i in np.flatnonzero(peak & (depths < _DEEPEST_PEAK))]
        nearest = np.clip(
            np.searchsorted(places, values[index]) + np.array([-4, -2, 2, 4]), 0, len(places) - 1
        )
        extras += list(trials.T[np.unique([0, *nearest, len(places) - 1])])
    peaks.sort(key=lambda peak: peak[0])
    found = [trial for _, trial in peaks[:_MOST_PEAKS]]
    if kinks(base) and (found or moving_conditions(base)):
        found += extras
    return np.column_stack(found) if found else np.empty((len(point), 0))
