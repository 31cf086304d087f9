"""How simulated values would have been recorded, judged from how the data were.

A censored row keeps its own limit. Any other row is given a limit from the reverse Kaplan-Meier estimate,
beyond its own value (Davison and Hinkley's conditional bootstrap). Between those limits a value is rounded,
or placed between inspections, as its own row's was or else as another row's.
"""

from collections.abc import Callable

import numpy as np

from infogeo.compiler.log_density import atom_places
from infogeo.estimation.turnbull import turnbull
from infogeo.likelihood.given import fixed_ends
from infogeo.likelihood.observations import Observations
from infogeo.model import Model

Recorder = Callable[[Observations, np.random.Generator], Observations]

_FINEST = 40  # a step that goes more often than this into the least gap between values changes no test
_MOST_FIGURES = 3


def rounding(x: np.ndarray) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None:
    """Return the function that rounds as these values were (to a step, or to figures), and gives the step."""
    distinct = np.unique(x)
    if len(distinct) < 3 and len(distinct) == len(x):
        return None
    some, gaps = distinct[:: 1 + len(distinct) // 200], np.diff(distinct)
    step, figures = 0.0, 0
    for trial in gaps.min(initial=np.inf) / np.arange(1, _FINEST * bool(len(gaps)) + 1):
        multiples = (some - distinct[0]) / trial
        if np.abs(multiples - np.round(multiples)).max() < 1e-5 and multiples.max() < 1e7:
            step = trial
            break

    def unit(values: np.ndarray, digits: int) -> np.ndarray:
        return 10.0 ** (np.floor(np.log10(np.abs(values) + 1e-300) + 1e-12) + 1 - digits)

    for digits in range(_MOST_FIGURES, 0, -1):
        # Only where it says more than the fixed step does, and for enough values that this is no chance.
        units = unit(distinct, digits)
        if (
            np.allclose(np.round(distinct / units), distinct / units, 0, 1e-7)
            and np.sum(units > 2 * step) >= 4
        ):
            figures = digits

    def rounded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coarse = unit(values, figures) if figures else np.zeros(values.shape)
        steps, origin = np.maximum(coarse, step), np.where(coarse > step, 0, distinct[0])
        return origin + np.round((values - origin) / steps) * steps, steps

    return rounded if step or figures else None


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
    rounded = None if model.discrete else rounding(lower[~seen.censored & ~np.isin(lower, places)])
    if len(model.variables) > 1 or (seen.limits is None and rounded is None):
        return lambda samples, _: samples
    # A limit at the truncation is an open end.
    above, below = seen.censored & (upper >= leaving), seen.censored & (lower <= entry) & (upper < leaving)
    inner, largest = np.flatnonzero(~above & ~below), np.finfo(float).max
    last = _censoring_times(np.clip(np.where(above, lower, upper), -largest, largest), above, entry)
    first = _censoring_times(-np.clip(np.where(below, upper, lower), -largest, largest), below, -leaving)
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
        if rounded:
            value, step = rounded(x)
            value = value + step * (
                1.0 * (value <= np.maximum(low, entry - step / 4))
                - ((value >= high) | (value > leaving + step / 4))
            )
            limits[:] = np.where(np.isin(x, places), x, value)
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
