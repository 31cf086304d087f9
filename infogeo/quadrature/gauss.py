"""Gauss rules for the mass in intervals, on the panels of a piecewise distribution function.

Every limit is the edge of a panel, so an interval is a run of panels. Its mass is then a sum of positive
terms, which keeps its relative accuracy in any tail. A run of integers gets the Gauss rule of its own uniform
measure, which for a short run is the sum itself. One further panel at each end stands for the tail beyond the
panels.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre

from infogeo.quadrature.cumulative import PiecewiseCdf, tabulate
from infogeo.quadrature.integrand import DensityBatch
from infogeo.quadrature.mode import locate
from infogeo.quadrature.sinh_map import SinhMap

ORDER = 10
_NODES, _WEIGHTS = legendre.leggauss(ORDER)
_LAST_COEFFICIENTS = legendre.legvander(_NODES, ORDER - 1)[:, -2:] * (np.arange(ORDER - 2, ORDER) + 0.5)
_FAR_EDGES = np.array([4.0, 6, 9, 13, 20])  # in the coordinate u
_MASS_TOLERANCE = 1e-5  # a table whose total is further from 1 has missed a part of its density
_REUSE_MARGIN = (
    1e-5  # nearby densities have heavier tails, so panels that must serve them reach this much deeper
)


@dataclass(frozen=True)
class GaussRule:
    """Panels in order of row and position. Interval i is the panels first[i] to last[i] - 1."""

    row: np.ndarray
    nodes: np.ndarray  # (panels, ORDER)
    log_weights: np.ndarray  # NaN for a density that could not be integrated
    smooth: np.ndarray  # whether a panel's nodes are Legendre's, and not the integers themselves
    outermost: np.ndarray  # whether a panel stands for a tail
    limits: np.ndarray  # (2, panels): the nearest limit on each side
    first: np.ndarray
    last: np.ndarray

    def totals(self, panels: np.ndarray) -> np.ndarray:
        """Return each interval's sum along the last axis, from sums of 1, 2, 4, ... panels."""
        lengths, place = self.last - self.first, self.first.copy()
        found = np.zeros((*panels.shape[:-1], len(place)))
        for power in range(int(lengths.max()).bit_length()):
            if power:
                half = 1 << (power - 1)
                panels = panels[..., :-half] + panels[..., half:]
            if len(chosen := np.flatnonzero(lengths & (1 << power))):
                found[..., chosen] += panels[..., place[chosen]]
                place[chosen] += 1 << power
        return found

    def errors(self, masses: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Return each panel's error: its last Legendre coefficients, squared as Gauss doubles the degree."""
        last = masses @ _LAST_COEFFICIENTS
        return np.where(self.outermost, sums, self.smooth * np.vecdot(last, last) / (sums + 1e-300))


@lru_cache(maxsize=4096)
def _sum_rule(count: float) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes and weights for a sum over 0, ..., count - 1, from Gram's polynomials."""
    if count <= ORDER:
        return np.minimum(np.arange(ORDER), count - 1), 1.0 * (np.arange(ORDER) < count)
    k = np.arange(1, ORDER)
    nodes, vectors = np.linalg.eigh(np.diag(k * np.sqrt((count**2 - k**2) / (4 * k**2 - 1)) / 2, -1))
    return nodes + (count - 1) / 2, count * vectors[0] ** 2


def _floors(densities: DensityBatch, sinh_map: SinhMap, rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return for each density a probability below every tail that its limits cut off."""
    everyone, finite = np.arange(len(densities.low)), np.isfinite(x)
    rows, x = rows[finite], x[finite]
    peaks = densities.rough_log_density(everyone, sinh_map.centre[:, None])[:, 0]
    room = np.minimum(x - densities.low[rows], densities.high[rows] - x) + densities.integer
    depths = densities.rough_log_density(rows, x[:, None])[:, 0] - peaks[rows]
    depths += np.log(np.minimum(room / sinh_map.scale[rows], 1))
    least = np.zeros(len(everyone))
    np.fmin.at(least, rows, np.where(depths > -np.inf, depths, 0))
    return np.exp(np.maximum(least - 4, -650))


def _edges(table: PiecewiseCdf, halved: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the coordinate of each panel's edges, with single integers joined into runs."""
    row, start, stop, integer = table.row, table.start, table.stop, table.sinh_map.integer
    opens, closes = np.diff(row, prepend=-1) > 0, np.diff(row, append=np.inf) > 0
    wide = (stop - start > 1) | (not integer)
    kept = opens | wide | np.roll(wide, 1) | (start % ORDER == 0)
    middles = ((start + stop) // 2 if integer else (start + stop) / 2)[wide & halved]
    return np.r_[row[kept], row[closes], row[wide & halved]], np.r_[start[kept], stop[closes], middles]


def _tail_nodes(
    table: PiecewiseCdf, row: np.ndarray, u: np.ndarray, upward: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return two nodes and log-weights for each tail beyond u.

    A power tail gets the Radau-Laguerre rule in its depth. A lighter one gets a bound on its negligible mass.
    """
    row, u, upward = row[:, None], u[:, None], upward[:, None]
    sinh_map, (first, last) = table.sinh_map, table.spans[:, row]
    edge, stretch = sinh_map.position(row, u - (sinh_map.integer & ~upward))
    rate, end = table.rates[upward.astype(int), row], sinh_map.end(row, upward)
    cut = sinh_map.depth(row, edge, upward)
    far = sinh_map.at_depth(row, cut + np.array([0, 2]) / rate, upward)
    far = np.where(far == end, np.nextafter(end, edge), far)
    depth = sinh_map.depth(row, far, upward)  # as the nodes were rounded
    log_weights = np.where(np.isinf(end), depth, -depth) + rate * (depth - cut) - np.log(2 * rate)
    if sinh_map.integer:
        inside = np.where(upward, edge < end, edge >= end)
        edge, stretch = (
            np.where(inside, edge, sinh_map.centre[row]),
            np.where(inside, np.log(np.abs(u) + 1), -np.inf),
        )
    power = np.where(upward, table.above[last], table.below[first]) != 0
    return np.where(power, far, edge), np.where(power, log_weights, stretch - 3)


def gauss_rule(
    densities: DensityBatch,
    rows: np.ndarray,
    limits: np.ndarray,
    cuts: np.ndarray,
    reused: bool,
    grading: np.ndarray,
    far: bool = False,
) -> GaussRule:
    """Return the rule for the 2 × I limits, lower < X ≤ upper, each of the density that `rows` numbers.

    `cuts`, densities × J, are further edges, and so are the points at the distances `grading` from them, in
    widths of the density. A rule that is to be `reused` for nearby densities is finer, and one that
    goes `far` also serves those with much heavier tails.
    """
    count, integer, sinh_map = len(densities.low), densities.integer, locate(densities)
    owners, x = np.tile(rows, 2), limits.ravel()
    floors = _floors(densities, sinh_map, owners, x) * (_REUSE_MARGIN if reused else 1)
    table = tabulate(densities, floors, sinh_map)
    sinh_map, everyone = table.sinh_map, np.arange(count)
    row, u = _edges(table, reused)
    if far and not integer:
        steps = np.r_[-_FAR_EDGES, _FAR_EDGES]
        owner, step = np.nonzero(
            (-steps < sinh_map.reach(-1)[:, None]) & (steps < sinh_map.reach(1)[:, None])
        )
        row, u = np.r_[row, owner], np.r_[u, steps[step]]
    graded = (cuts[..., None] + sinh_map.scale[:, None, None] * np.r_[0, grading, -grading]).reshape(
        count, -1
    )
    if integer:  # a score such as ψ(x + r) has a pole just beyond the end, even where the density has none
        graded = np.hstack([graded, densities.low[:, None] + ORDER * 3.0 ** np.arange(12)])
    at_cuts = sinh_map.coordinate(everyone[:, None], np.floor(graded) + 1 if integer else graded)
    inner = (at_cuts > table.start[table.spans[0], None]) & (at_cuts < table.stop[table.spans[1], None])
    beyond = [x + integer <= sinh_map.low[owners], x + integer >= sinh_map.high[owners]]
    at_limits = np.select(beyond, [-np.inf, np.inf], sinh_map.coordinate(owners, x + integer))
    row = np.r_[owners, row, inner.nonzero()[0], everyone, everyone]
    u = np.r_[at_limits, u, at_cuts[inner], np.repeat([-np.inf, np.inf], count)]
    order = np.lexsort((u, row))
    row, u = row[order], u[order]
    new = np.r_[True, (row[1:] != row[:-1]) | (u[1:] != u[:-1])]
    places = np.empty(len(order), dtype=int)
    places[order] = np.cumsum(new) - 1
    row, u, places = row[new], u[new], places[: len(x)]

    first, last = places.reshape(2, -1)
    used = np.cumsum(np.bincount(first, minlength=len(u)) - np.bincount(last, minlength=len(u))) > 0
    edge_limits, is_limit = np.zeros(len(u)), np.zeros(len(u), dtype=bool)
    edge_limits[places], is_limit[places] = np.where(np.isfinite(at_limits), x, at_limits), True
    index, panels = np.arange(len(u)), np.flatnonzero(used)
    before = np.maximum.accumulate(np.where(is_limit, index, 0))[panels]
    after = np.minimum.accumulate(np.where(is_limit, index, len(u) - 1)[::-1])[::-1][panels + 1]
    numbers: np.ndarray = np.cumsum(used) - used
    row, start, stop = row[panels], u[panels], u[panels + 1]

    outermost, width = np.isinf(start) | np.isinf(stop), stop - start
    if integer:
        widths, which = np.unique(np.where(outermost, 1, width), return_inverse=True)
        offsets, weights = np.reshape([*map(_sum_rule, widths.tolist())], (-1, 2, ORDER))[which].swapaxes(
            0, 1
        )
    else:
        offsets, weights = np.outer(width, (_NODES + 1) / 2), np.outer(width, _WEIGHTS / 2)
    nodes, log_weights = sinh_map.position(row[:, None], start[:, None] + offsets)
    log_weights = log_weights + np.log(weights)
    upward = np.isinf(stop[outermost])
    tails = _tail_nodes(table, row[outermost], np.where(upward, start[outermost], stop[outermost]), upward)
    nodes[outermost], log_weights[outermost] = np.repeat(tails[0], ORDER // 2, axis=1), -np.inf
    log_weights[outermost, :: ORDER // 2] = tails[1]
    found_all = (table.error < _MASS_TOLERANCE) & (np.abs(table.log_total) < _MASS_TOLERANCE)
    log_weights[~found_all[row]] = np.nan
    smooth = (width > ORDER) | (not integer)
    return GaussRule(
        row,
        nodes,
        log_weights,
        smooth,
        outermost,
        edge_limits[np.array([before, after])],
        numbers[first],
        numbers[last],
    )
