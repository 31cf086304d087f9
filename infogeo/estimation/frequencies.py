"""Data that are a frequency table. A simulated sample is then one multinomial draw, however large it is."""

import numpy as np

from infogeo.distribution.univariate import Univariate
from infogeo.estimation.fit import Fit
from infogeo.estimation.members import densities_at
from infogeo.likelihood.given import conditions, fixed_ends
from infogeo.likelihood.observations import Observations

_FEWEST_IN_A_CELL = 20  # observations on average, below which rows cost no more than cells
_UNSEEN = 1e-4  # counts that are expected fewer times than this share one open cell


def frequency_table(fit: Fit) -> Observations | None:
    """Return cells that cover the support, with their fitted probabilities as counts, if the data are such.

    The rows must be counts or classes that do not overlap, with no covariates. Each is one of the cells.
    """
    model, seen = fit.model, fit.likelihood.distinct
    grouped = model.discrete or seen.censored.all()
    if (
        not grouped
        or len(model.variables) > 1
        or conditions(model)
        or model.atoms
        or seen.truncation is not None
    ):
        return None
    most, (name,), (low,), (high,) = (
        fit.size // _FEWEST_IN_A_CELL,
        model.variables,
        *fixed_ends(model, seen.take([0]).columns),
    )
    lower, upper = seen.bounds
    lower = np.where(seen.censored, lower, lower - 1)
    edges = np.r_[lower, upper]
    fitted = Univariate(densities_at(model, {}, fit.estimate, 1))
    if model.discrete:
        first, last = (
            fitted.quantile(np.zeros(1, dtype=int), np.array([_UNSEEN / fit.size]), side)[0]
            for side in (False, True)
        )
        if max(last - first, seen.rows) > most:
            return None
        units = np.arange(first - 1, last + 1)
        edges = np.r_[
            edges,
            units[~((lower[seen.censored, None] < units) & (units < upper[seen.censored, None])).any(axis=0)],
        ]
    edges = np.unique(edges[(edges > low - model.discrete) & (edges < high)])
    if len(edges) > most or np.any(np.searchsorted(edges, upper) > np.searchsorted(edges, lower, "right")):
        return None
    below, above = (fitted.tail(np.zeros(len(edges), dtype=int), edges, side) for side in (False, True))
    shares = np.where(np.r_[below, 1] < 0.5, np.diff(np.r_[0, below, 1]), -np.diff(np.r_[1, above, 0]))
    limits = np.array([np.r_[-np.inf, edges], np.r_[edges, np.inf]])
    inside = np.array([np.maximum(limits[0], low - model.discrete), np.minimum(limits[1], high)])
    typical = np.where(np.isfinite(inside[1]), inside[1], inside[0] + model.discrete)
    limits = np.where(model.discrete & (np.diff(inside, axis=0) == 1), typical, limits)
    return Observations({name: typical}, limits, counts=np.maximum(shares, 0) / np.maximum(shares, 0).sum())
