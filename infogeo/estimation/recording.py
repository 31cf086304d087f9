"""How simulated values would have been recorded, judged from how the data were.

A censored row keeps its own limit. Any other row is given a limit from the reverse Kaplan-Meier estimate,
beyond its own value (Davison and Hinkley's conditional bootstrap), within its group of like covariates.
Between those limits a value is rounded, or placed between inspections, as its own row's was or else as
another row's.
"""

from collections.abc import Callable

import numpy as np

from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.log_density import atom_places
from infogeo.estimation.rounding import rounding, within
from infogeo.estimation.turnbull import turnbull
from infogeo.likelihood.given import conditions, fixed_ends
from infogeo.likelihood.observations import Observations
from infogeo.model import Model

Recorder = Callable[[Observations, np.random.Generator], Observations]

_FEWEST_IN_A_GROUP = 10  # rows with the same covariates, on average, for groups to have their own limits


def _censoring_times(
    reached: np.ndarray, stopped: np.ndarray, entry: np.ndarray
) -> Callable[[int, np.random.Generator], np.ndarray]:
    """Return draw(count, rng): for each row a time at which it would have been stopped."""
    if not stopped.any():
        return lambda count, _: np.full((count, len(reached)), np.inf)
    # A unit that failed at a time of stopping could still have been stopped then.
    known = np.where(stopped, reached, np.nextafter(reached, -np.inf))
    limits, window = (
        np.array([known, np.where(stopped, known, np.inf)]),
        np.array([np.minimum(entry, known), np.inf + 0 * stopped]),
    )
    steps = turnbull(Observations({"time": known}, limits, window))
    times, totals = np.r_[steps.upper, np.inf], np.r_[0, np.cumsum(steps.mass)]
    before = totals[np.searchsorted(steps.upper, known, "right")]

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        shares = before + (1 - before) * rng.random((count, len(known)))
        return np.where(
            stopped, reached, np.maximum(times[np.searchsorted(totals[1:], shares, "right")], reached)
        )

    return draw


def _by_groups(
    groups: list[np.ndarray], *columns: np.ndarray
) -> Callable[[int, np.random.Generator], np.ndarray]:
    """Return the draws of censoring times, with an estimate for each group of rows."""
    draws = [_censoring_times(*[each[rows] for each in columns]) for rows in groups]
    order = np.argsort(np.concatenate(groups))
    return lambda count, rng: np.hstack([draw(count, rng) for draw in draws])[:, order]


def _groups(model: Model, seen: Observations) -> list[np.ndarray]:
    """Return the rows at each setting of the covariates, such as a test's stresses, if those are few."""
    table, which = distinct_rows([seen.columns[name] for name in conditions(model)])
    if not 1 < len(table) <= seen.rows / _FEWEST_IN_A_GROUP:
        return [np.arange(seen.rows)]
    return np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])


def _inspections(lower: np.ndarray, upper: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Return cells(values, rows): the limits of each value, under the inspections of one of these rows."""
    times, lengths = np.unique(np.r_[lower, upper]), upper - lower
    shared = np.all(np.searchsorted(times, upper) - np.searchsorted(times, lower) == 1)
    if shared and np.ptp(lengths) > 1e-6 * lengths.max() and len(times) <= len(lower) + 1:
        edges = np.r_[-np.inf, times, np.inf]
        return lambda values, _: edges[np.searchsorted(edges, values) + np.reshape([-1, 0], (2, 1))]

    def at_own_spacing(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        ends = np.ceil((values - lower[rows]) / lengths[rows]) + np.reshape([-1, 0], (2, 1))
        return lower[rows] + ends * lengths[rows]

    return at_own_spacing


def recorder(model: Model, seen: Observations) -> Recorder:
    """Return the function that records exact samples as these rows, one to an observation, were recorded."""
    name, (lower, upper), (entry, leaving) = next(iter(model.variables)), seen.bounds, seen.window
    (low, high), places = fixed_ends(model, seen.columns), atom_places(model)
    low = low - model.discrete
    exact = ~seen.censored & ~np.isin(lower, places)
    rounded = None if model.discrete else rounding(lower[exact])
    if len(model.variables) > 1 or (seen.limits is None and rounded is None):
        return lambda samples, _: samples
    # A limit at the truncation is an open end.
    above, below = seen.censored & (upper >= leaving), seen.censored & (lower <= entry) & (upper < leaving)
    inner, largest = np.flatnonzero(~above & ~below), np.finfo(float).max
    groups = _groups(model, seen)
    last = _by_groups(groups, np.clip(np.where(above, lower, upper), -largest, largest), above, entry)
    first = _by_groups(groups, -np.clip(np.where(below, upper, lower), -largest, largest), below, -leaving)
    inside = rounded and within(rounded, np.where(exact, lower, np.nan), (low, high), seen.window)
    inspected = inner[seen.censored[inner]]
    cells = _inspections(lower[inspected], upper[inspected]) if len(inspected) else None

    def record(samples: Observations, rng: np.random.Generator) -> Observations:
        x = samples.values
        if len(inner):
            start, stop = -first(len(x), rng), last(len(x), rng)
            like = np.where(
                above | below, inner[rng.integers(len(inner), size=x.shape)], np.arange(seen.rows)
            )
        else:  # each unit was looked at once
            start = stop = np.asarray(np.where(above, lower, upper))
            like = np.zeros(x.shape, dtype=int)
        limits = np.array([x, x])
        if inside:
            limits[:] = np.where(np.isin(x, places), x, inside(x))
        if cells:
            chosen = seen.censored[like]
            limits[:, chosen] = cells(x[chosen], np.searchsorted(inspected, like[chosen]))
            limits = np.where(chosen, [np.maximum(limits[0], start), np.minimum(limits[1], stop)], limits)
        limits = np.where(x > stop, [stop + 0 * like, np.full(x.shape, np.inf)], limits)
        limits = np.where(x <= start, [np.full(x.shape, -np.inf), start + 0 * like], limits)
        censored = limits[0] < limits[1]
        limits = np.where(censored, [np.maximum(limits[0], entry), np.minimum(limits[1], leaving)], limits)
        limits = np.where(
            censored & [limits[0] <= low, limits[1] >= high], np.reshape([-np.inf, np.inf], (2, 1, 1)), limits
        )
        typical = np.where(
            np.isfinite(limits[1]),
            np.where(np.isfinite(limits[0]) & (not model.discrete), limits.mean(axis=0), limits[1]),
            limits[0] + model.discrete,
        )
        typical = np.where(np.isfinite(typical) | ~censored, typical, seen.values)
        return Observations({**samples.columns, name: typical}, limits, samples.truncation)

    return np.errstate(all="ignore")(record)
