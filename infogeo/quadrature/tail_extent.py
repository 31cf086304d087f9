"""The extent of a density's tails, by steps outward until the density is negligible or doubles run out.

What is left at the last step is taken to decay as a power, at the rate that is measured there.
"""

from dataclasses import dataclass

import numpy as np

from infogeo.quadrature.chebyshev import TOLERANCE, Integrand

_STEPS = np.r_[1.1, 1.9, 2.7, 4, 6, 9, 13, 20, 30, 45, 70, 100, 150, 220, 330, 750]
_COUNT_STEPS = np.r_[1, 2, 3, 4, 6, 2.0 ** np.arange(3, 64)]
_STRIDE = 4
_DRIFT, _DOUBTFUL_MASS = 1e-5, 1e-4  # how far a tail may be from a pure power
_SLOWEST = 1e-6  # a tail that decays more slowly than this power has no finite mass


@dataclass(frozen=True)
class Effort:
    """How hard to look for a density's mass, and how many panels to spend on it."""

    panels: int = 1  # times the usual number
    short_steps: bool = False
    past_zeros: bool = False  # whether the search goes on where it finds nothing


USUAL, THOROUGH = Effort(), Effort(4, short_steps=True, past_zeros=True)


def _steps(integrand: Integrand, short: bool) -> np.ndarray:
    sinh_map = integrand.sinh_map
    steps = _COUNT_STEPS if sinh_map.integer else _STEPS
    if short:
        steps = np.interp(np.arange(1, 8 * len(steps) + 1) / 8, np.arange(len(steps) + 1), np.r_[0, steps])
    return (
        np.ceil(np.outer(sinh_map.scale, steps))
        if sinh_map.integer
        else np.tile(steps, (len(sinh_map.scale), 1))
    )


def _side(
    integrand: Integrand, sign: int, breakpoints: np.ndarray, floor: np.ndarray, effort: Effort
) -> tuple[np.ndarray, np.ndarray]:
    """Return |u| at one side's breaks, and which rows have mass left beyond the last of them."""
    sinh_map, steps = integrand.sinh_map, _steps(integrand, effort.short_steps)
    reach, end = sinh_map.reach(sign)[:, None], sinh_map.high if sign > 0 else sinh_map.low
    breakpoints = np.where(sign * breakpoints > 0, sign * breakpoints, np.inf)
    steps = np.minimum(np.sort(np.hstack([steps, breakpoints]), axis=1), reach)
    last_breakpoint = np.where(breakpoints < reach, breakpoints, 0).max(axis=1, initial=0)
    # A second mode can hide at a landmark, or against a finite end, as that of an angle does.
    least = np.where(effort.past_zeros | (np.isfinite(end) & (end != 0)), reach[:, 0], last_breakpoint)
    logs, rows = np.full(steps.shape, -np.inf), np.arange(len(steps))
    negligible = np.log(floor * TOLERANCE)
    for first in range(0, steps.shape[1], _STRIDE):
        u = steps[rows, first : first + _STRIDE]
        if sinh_map.integer:  # the outermost cell within the step, weighted by how many are like it
            found = integrand.logarithm(rows, u - 1 if sign > 0 else -u)[0] + np.log(u)
        else:
            found = integrand.logarithm(rows, sign * u)[0]
        logs[rows, first : first + _STRIDE] = found
        rows = rows[
            ((found[:, -1] > negligible[rows]) | (u[:, -1] <= least[rows])) & (u[:, -1] < reach[rows, 0])
        ]
        if not len(rows):
            break
    rows, count = np.arange(len(steps)), steps.shape[1]
    kept = np.where(logs > negligible[:, None], np.arange(1, count + 1), 0).max(axis=1)
    outer, inner = np.minimum(kept, count - 1), np.maximum(kept - 1, 0)
    # Where a heavy tail becomes zero so far out, the density's formula has overflowed.
    overflowed = (
        (logs[rows, outer] == -np.inf) & (steps[rows, inner] > 40) & np.isinf(end) & (not sinh_map.integer)
    )
    last = np.where(overflowed, steps[rows, inner], steps[rows, outer])
    left = (kept > 0) & (last == steps[rows, inner]) & (np.isinf(end) | (not sinh_map.integer))
    return np.minimum(steps, last[:, None]), left


def _power_tail(
    integrand: Integrand, rows: np.ndarray, u: np.ndarray, sign: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mass beyond u and its rate of decay in the map's depth, each NaN if it is in doubt."""
    sinh_map, column, upward = integrand.sinh_map, rows[:, None], np.array(sign > 0)
    cut = sinh_map.depth(column, sinh_map.position(column, u[:, None])[0], upward)
    x = sinh_map.at_depth(column, cut - [0, 1, 2], upward)
    x = np.round(x) if sinh_map.integer else x
    depth = sinh_map.depth(column, x + sinh_map.integer / 2, upward)
    spread = np.where(np.isinf(sinh_map.end(column, upward)), depth, -depth)
    logs = integrand.densities.log_density(rows, x) + spread - integrand.shift[column]
    rate, earlier = (-np.diff(logs) / np.diff(depth)).T
    mass = np.exp(logs[:, 0] + rate * (depth[:, 0] - cut[:, 0])) / rate
    rounding = 4 * np.spacing(np.abs(depth[:, 0]))
    drift, end = np.maximum(np.abs(rate - earlier) - rounding, 0), sinh_map.end(rows, upward)
    mass = np.where(mass * drift < _DOUBTFUL_MASS * (1 + mass) * rate**2, mass, np.nan)
    # Such an end is but a few doubles away.
    steady = (drift < _DRIFT * rate) | (np.isfinite(end) & (end != 0))
    return np.where(rate > _SLOWEST, mass, np.inf), np.where(steady, rate, np.nan)


def extent(
    integrand: Integrand, floor: np.ndarray, effort: Effort
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's sorted breaks, and the masses and rates of the two tails beyond them."""
    sinh_map, densities = integrand.sinh_map, integrand.densities
    count = len(sinh_map.centre)
    breakpoints = (
        densities.breakpoints if densities.has_breaks or effort.short_steps else densities.breakpoints[:, :0]
    )
    if sinh_map.integer:
        breakpoints = np.column_stack([np.round(breakpoints), densities.low, densities.high])
        breakpoints = np.hstack([breakpoints, breakpoints + 1])
    breakpoints = sinh_map.coordinate(np.arange(count)[:, None], breakpoints)
    sides, tails, rates = [], np.zeros((2, count)), np.ones((2, count))
    for side, sign in enumerate((-1, 1)):
        steps, left = _side(integrand, sign, breakpoints, floor, effort)
        sides.append(sign * steps)
        if len(rows := np.flatnonzero(left)):
            tails[side, rows], rates[side, rows] = _power_tail(integrand, rows, sides[-1][rows, -1], sign)
    return np.hstack([sides[0][:, ::-1], np.zeros((count, 1)), sides[1]]), tails, rates
