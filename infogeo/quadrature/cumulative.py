"""The integrals of a batch of densities from either end, and their inverses, as piecewise polynomials.

Integers are spread over their cells here, so that the mass below k + 1 is the probability of at most k.
The caller silences NumPy's warnings.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from infogeo.compiler.blas_threads import one_thread
from infogeo.quadrature.chebyshev import DEGREE, Integrand, masses_beside, refine
from infogeo.quadrature.integrand import DensityBatch
from infogeo.quadrature.mode import locate
from infogeo.quadrature.sinh_map import SinhMap
from infogeo.quadrature.tail_extent import USUAL, Effort, extent

# Powers are quicker than Chebyshev's recurrence, and lose nothing on a series that has converged.
_TO_INTEGRAL = np.array(
    [
        np.pad(powers := chebyshev.cheb2poly(chebyshev.chebint(unit, lbnd=-1)), (0, DEGREE + 2 - len(powers)))
        for unit in np.eye(DEGREE + 1)
    ]
)
_FEW_CELLS = 16
_STEEPEST = 25  # a greater rise in a logarithm is more likely a zero of the density than an exponential
_LEAST_SHIFT = -400.0  # the bulk may lie far from the centre, and must not overflow
_BLOCK = 8192


def _horner(powers: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value, slope = powers[-1].copy(), np.zeros(len(t))
    for coefficient in powers[-2::-1]:
        slope *= t
        slope += value
        value *= t
        value += coefficient
    return value, slope


def _solve(powers: np.ndarray, target: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Return where in [-1, 1] each rising polynomial meets its target: Newton's method, kept in a bracket."""
    roots, live, low, high = t.copy(), np.arange(len(t)), np.full(len(t), -1.0), np.ones(len(t))
    for _ in range(60):
        value, slope = _horner(powers, t)
        low, high = np.where(value < target, t, low), np.where(value > target, t, high)
        step = (target - value) / slope
        safe = (t + step >= low) & (t + step <= high)
        roots[live] = t = np.where(safe, t + step, (low + high) / 2)
        going = ~(safe & (np.abs(step) < 1e-8)) & (high - low > 1e-15)
        if not going.any():
            break
        if going.mean() < 0.5:
            live, t, low, high, target = (array[going] for array in (live, t, low, high, target))
            powers = powers[:, going]
    return roots


@dataclass(frozen=True)
class PiecewiseCdf:
    """Panels sorted by row and position. Masses are shares of the row's total, exp(log_total)."""

    sinh_map: SinhMap
    row: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    powers: np.ndarray  # of t in [-1, 1], for the mass from the panel's start
    mass: np.ndarray
    below: np.ndarray
    above: np.ndarray
    rates: np.ndarray
    log_total: np.ndarray
    error: np.ndarray  # of each row: infinite where it could not be resolved

    @cached_property
    def spans(self) -> np.ndarray:
        """The first and the last panel of each row."""
        firsts = np.searchsorted(self.row, np.arange(len(self.error) + 1))
        return np.array([firsts[:-1], firsts[1:] - 1])

    @cached_property
    def _falling(self) -> np.ndarray:
        """Minus the mass above each panel's start, which rises along a row."""
        return -(self.above + self.mass)

    @cached_property
    def _growth(self) -> np.ndarray:
        """The rise of the log-density across each panel, from which a quantile is first guessed."""
        ends = np.arange(1, len(self.powers)) * np.array([[-1.0], [1.0]]) ** np.arange(len(self.powers) - 1)
        first, last = ends @ self.powers[1:]
        growth = np.log(last / first)
        return np.where((np.abs(growth) > 1e-9) & (np.abs(growth) < _STEEPEST), growth, 1e-9)

    @cached_property
    def _halvings(self) -> int:
        return int((self.spans[1] - self.spans[0]).max()).bit_length()

    def _find(self, keys: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the last panel of each row whose key is at most the value, or else the row's first."""
        if len(self.error) == 1:
            return np.maximum(np.searchsorted(keys, values, side="right") - 1, 0)
        panel, last = self.spans[0].take(rows), self.spans[1].take(rows)
        for power in reversed(range(self._halvings)):
            trial = np.minimum(panel + 2**power, last)
            panel += (trial - panel) * (keys.take(trial) <= values)
        return panel

    def _cut(self, rows: np.ndarray, upward: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mass, the rate and the starting depth of the power tails."""
        first, last = self.spans[:, rows]
        x = self.sinh_map.position(rows, np.where(upward, self.stop[last], self.start[first]))[0]
        mass = np.where(upward, self.above[last], self.below[first])
        return mass, self.rates[upward.astype(int), rows], self.sinh_map.depth(rows, x, upward)

    def tail(self, rows: np.ndarray, x: np.ndarray, upper: bool) -> np.ndarray:
        """Return the share of each row's mass above or below x."""
        if len(x) > _BLOCK:
            blocks = [slice(first, first + _BLOCK) for first in range(0, len(x), _BLOCK)]
            return np.concatenate([self.tail(rows[block], x[block], upper) for block in blocks])
        u = self.sinh_map.coordinate(rows, x)
        panel = self._find(self.start, rows, u)
        t, mass = 2 * (u - self.start[panel]) / (self.stop[panel] - self.start[panel]) - 1, self.mass[panel]
        part = np.where(t > -1, np.clip(_horner(self.powers[:, panel], np.minimum(t, 1))[0], 0, mass), 0)
        part = np.where(t >= 1, mass, part)
        below, above = self.below[panel] + part, self.above[panel] + (mass - part)
        if np.any(far := np.abs(t) > 1):
            upward = t[far] > 0
            mass, rate, cut = self._cut(rows[far], upward)
            left = np.where(
                mass > 0, mass * np.exp(rate * (cut - self.sinh_map.depth(rows[far], x[far], upward))), 0
            )
            below[far], above[far] = np.where(upward, 1 - left, left), np.where(upward, left, 1 - left)
        wanted, other = (above, below) if upper else (below, above)
        return np.where(wanted < 0.5, wanted, 1 - other)

    def quantile(self, rows: np.ndarray, share: np.ndarray, upper: bool) -> np.ndarray:
        """Return the x that has this share of the mass above or below it."""
        if len(share) > _BLOCK:
            blocks = [slice(first, first + _BLOCK) for first in range(0, len(share), _BLOCK)]
            return np.concatenate([self.quantile(rows[block], share[block], upper) for block in blocks])
        panel = self._find(self._falling, rows, -share) if upper else self._find(self.below, rows, share)
        mass, start, width = self.mass[panel], self.start[panel], self.stop[panel] - self.start[panel]
        part = mass - (share - self.above[panel]) if upper else share - self.below[panel]
        t = np.fmin(np.fmax(2 * part / mass - 1, -1), 1)
        if np.any(curved := (np.abs(t) < 1) & ((width > 1) | (not self.sinh_map.integer))):
            chosen, shares = panel[curved], (t[curved] + 1) / 2
            guess = 2 * np.log1p(shares * np.expm1(self._growth[chosen])) / self._growth[chosen] - 1
            t[curved] = _solve(self.powers[:, chosen], part[curved], guess)
        x = self.sinh_map.position(rows, start + width * (t + 1) / 2)[0]
        first, last = self.spans
        lower, higher = (1 - share, share) if upper else (share, 1 - share)
        if np.any(far := (lower < self.below[first[rows]]) | (higher < self.above[last[rows]])):
            upward = lower[far] >= self.below[first[rows[far]]]
            mass, rate, cut = self._cut(rows[far], upward)
            depth = cut + np.log(mass / np.where(upward, higher[far], lower[far])) / rate
            x[far] = self.sinh_map.at_depth(rows[far], depth, upward)
        return x


def _enumerated(densities: DensityBatch) -> tuple[Integrand, np.ndarray, np.ndarray, np.ndarray]:
    count, widths = len(densities.low), np.maximum(densities.high + 1 - densities.low, 1)
    sinh_map = SinhMap(densities.low, np.ones(count), densities.low, densities.high + 1, True)
    breaks = np.column_stack([np.zeros(count), widths])
    return Integrand(densities, sinh_map, np.zeros(count)), breaks, np.zeros((2, count)), np.ones((2, count))


def _located(densities: DensityBatch, sinh_map: SinhMap) -> Integrand:
    """Return the integrand, scaled by its size about the centre. A row with no mass gets any map."""
    lost = ~((sinh_map.scale > 0) & np.isfinite(sinh_map.centre + sinh_map.scale))
    centre, scale, low, high = np.where(
        lost, [[0], [1], [-1], [1]], [sinh_map.centre, sinh_map.scale, sinh_map.low, sinh_map.high]
    )
    sinh_map = SinhMap(centre, scale, low, high, sinh_map.integer)
    integrand = Integrand(densities, sinh_map, np.zeros(len(lost)))
    near = np.outer(sinh_map.scale if sinh_map.integer else np.full(len(lost), 0.5), [-1, 0, 1])
    shift = integrand.logarithm(np.arange(len(lost)), near)[0].max(axis=1)
    shift += np.log(sinh_map.scale) if sinh_map.integer else 0
    return replace(integrand, shift=np.where(np.isfinite(shift), np.maximum(shift, _LEAST_SHIFT), 0))


@one_thread()
def tabulate(
    densities: DensityBatch, floor: Any, sinh_map: SinhMap | None = None, effort: Effort = USUAL
) -> PiecewiseCdf:
    """Return the table in which tails down to `floor`, one or one for each row, have about nine digits."""
    floor = np.broadcast_to(floor, densities.low.shape)
    if densities.integer and np.all(densities.high - densities.low < _FEW_CELLS):
        integrand, breaks, tails, rates = _enumerated(densities)
    else:
        integrand = _located(densities, sinh_map or locate(densities))
        breaks, tails, rates = extent(integrand, floor, effort)
    endless = np.isinf(tails).any(axis=0)  # an infinite mass needs no detail
    budget = np.where(endless, 0, (200 - 4 * np.log(floor)) * effort.panels)
    panels, finished = refine(integrand, breaks, np.where(endless, 1, tails), floor, budget)
    below, above = masses_beside(panels, np.where(endless, 1, tails))
    total = np.bincount(panels.row, panels.mass) + tails.sum(axis=0)
    error = np.where(finished, np.bincount(panels.row, panels.error) / total, np.inf)
    share = np.where((total > 0) & (total < np.inf), 1 / total, 0)[panels.row]
    powers = _TO_INTEGRAL.T @ panels.series.T * (share * (panels.stop - panels.start) / 2)
    mass, below, above = (np.nan_to_num(array * share) for array in (panels.mass, below, above))
    log_total = np.log(total) + integrand.shift
    return PiecewiseCdf(
        integrand.sinh_map,
        panels.row,
        panels.start,
        panels.stop,
        powers,
        mass,
        below,
        above,
        rates,
        log_total,
        error,
    )
