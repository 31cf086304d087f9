"""Tail probabilities, quantiles and means of a batch of distributions in one variable, checked.

A table counts only if it converged and found a total mass of one. Where a mixture has too many kinks or
spikes for one table, each of its members gets its own. Tables for the far tails are made when first needed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from infogeo.distribution import atoms
from infogeo.distribution.member_sums import Members, summed_quantile, summed_tail
from infogeo.errors import IrregularModelError, PrecisionError
from infogeo.quadrature.cumulative import PiecewiseCdf, tabulate
from infogeo.quadrature.integrand import DensityBatch, select
from infogeo.quadrature.mode import locate
from infogeo.quadrature.tail_extent import THOROUGH, USUAL, Effort

FLOORS = (1e-3, 1e-13, 1e-50, 1e-290)
_ROWS = 2048
_KEPT_TABLES = 64
_TIE = 1e-10  # a probability this close to a step of the distribution function is on it
_FEW_POINTS = 200  # for each row: beyond so many evaluations of every member, a table is quicker
# This many points pay for a much finer table, in place of the members' own.
_BUSY, _GREAT_EFFORT = (
    4000,
    Effort(panels=40),
)

NO_MEAN = (
    "the mean does not exist: a tail decays no faster than 1/x². One such member of a mixture is enough. "
    "A median always exists."
)
NO_VARIANCE = (
    "the variance is infinite: a tail decays no faster than 1/x³. One such member of a mixture is enough. "
    "An interval always exists."
)


class Tails(Protocol):
    """Another source of tails and quantiles, which gives NaN for those that it cannot vouch for."""

    def tail(self, rows: np.ndarray, x: np.ndarray, upper: bool) -> np.ndarray: ...

    def quantile(self, rows: np.ndarray, share: np.ndarray, upper: bool) -> np.ndarray: ...


@dataclass(frozen=True)
class Univariate:
    """Distributions by row. `members` gives a row's mixture as a batch with one row for each weight."""

    densities: DensityBatch
    members: Callable[[int], tuple["Univariate", np.ndarray]] | None = None
    tolerance: float = 1e-6  # of the total mass
    normalised: bool = True  # otherwise the total mass need only be finite, and at least one
    strict: bool = (
        True  # otherwise a row that cannot be integrated gives NaN, and a divergent moment is infinite
    )
    closed: Tails | None = None  # a quicker way, for a few points in each row
    _tables: dict[tuple[int, float, Effort], tuple[PiecewiseCdf, np.ndarray]] = field(default_factory=dict)

    def tail(self, rows: np.ndarray, x: np.ndarray, upper: bool) -> np.ndarray:
        """Return P(X > x) or P(X ≤ x), in relative accuracy."""
        if self.densities.atoms:
            return atoms.tail(self.densities.atoms, self._rest.tail, rows, x, upper)
        x = np.floor(x) + 1 if self.densities.integer else x
        result = np.where(np.isnan(x), np.nan, (x > self.densities.low[rows]) != upper)
        live = np.flatnonzero(
            (x > self.densities.low[rows]) & (x < self.densities.high[rows] + self.densities.integer)
        )
        if self.closed and 0 < len(live) <= _FEW_POINTS * len(self.densities.low):
            result[live] = self.closed.tail(rows[live], x[live], upper)
            live = live[np.isnan(result[live])]
        with np.errstate(all="ignore"):
            for floor in FLOORS:
                result[live] = self.tail_at(floor, rows[live], x[live], upper)
                live = live[result[live] < floor]
        return result

    def quantile(self, rows: np.ndarray, share: np.ndarray, upper: bool) -> np.ndarray:
        """Return the least x with P(X > x) ≤ share, or with P(X ≤ x) ≥ share."""
        if self.densities.atoms:
            return atoms.quantile(
                self.densities.atoms, self._rest.tail, self._rest.quantile, rows, share, upper
            )
        flipped = share > 0.5
        small, side = np.where(flipped, 1 - share, share), flipped != upper
        result = np.where(
            np.isnan(share), np.nan, np.where(side, self.densities.high[rows], self.densities.low[rows])
        )
        level = np.where(small > 0, np.searchsorted(-np.array(FLOORS[:-1]), -small), -1)
        if self.closed and 0 < 5 * len(live := np.flatnonzero(level >= 0)) <= _FEW_POINTS * len(
            self.densities.low
        ):
            result[live] = self.closed.quantile(rows[live], share[live], upper)
            level[live[~np.isnan(result[live])]] = -1
        if self.densities.integer:
            small = small + np.where(side, 1, -1) * np.minimum(_TIE * small + 2e-16 * flipped, small / 2)
        with np.errstate(all="ignore"):
            for index, floor in enumerate(FLOORS):
                for above in (False, True):
                    chosen = np.flatnonzero((level == index) & (side == above))
                    x = self.quantile_at(floor, rows[chosen], small[chosen], above)
                    result[chosen] = np.ceil(x) - 1 if self.densities.integer else x
        return np.clip(result, self.densities.low[rows], self.densities.high[rows])

    def means(self) -> np.ndarray:
        """Return each row's mean, as its centre plus the difference of the two sides' absolute moments."""
        if self.densities.atoms:
            return self._with_atoms(self._rest.means(), np.zeros(len(self.densities.low)), 1)
        with np.errstate(all="ignore"):
            return np.concatenate([self._block_means(block) for block in self._blocks()])

    def squares(self, about: np.ndarray) -> np.ndarray:
        """Return each row's mean squared distance from a point of its own."""
        if self.densities.atoms:
            return self._with_atoms(self._rest.squares(about), about, 2)
        with np.errstate(all="ignore"):
            return np.concatenate(
                [self._block_squares(b, about[b * _ROWS :][:_ROWS]) for b in self._blocks()]
            )

    def between(self, low: np.ndarray, high: np.ndarray, about: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean of x - about and of its square, for each row's part from low to high."""
        found, rows = np.empty((3, len(low))), np.arange(len(low))
        whole = replace(
            self.densities,
            low=np.maximum(low, self.densities.low),
            high=np.minimum(high, self.densities.high),
        )
        with np.errstate(all="ignore"):
            for block in self._blocks():
                some = rows[block * _ROWS :][:_ROWS]
                part = select(whole, some)
                sinh_map = locate(part)
                for power in range(3):
                    table = tabulate(
                        _weighted(part, about[some], power), 0.1, sinh_map, Effort(past_zeros=True)
                    )
                    signs = 1 - 2 * table.tail(rows[: len(some)], about[some], False) if power == 1 else 1
                    found[power, some] = np.exp(table.log_total) * signs
            if masses := self.densities.atoms:
                kept = (masses.places >= low[:, None]) & (masses.places <= high[:, None])
                found = np.array(
                    [atoms.moment(masses, found[power], about, power, kept) for power in range(3)]
                )
        if not np.all(np.abs(found[0] - 1) < 1e-3):
            raise PrecisionError("the density cannot be integrated accurately. Look at draws from rvs().")
        return found[1] / found[0], found[2] / found[0]

    def log_totals(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.concatenate([self._table(block, FLOORS[0])[0].log_total for block in self._blocks()])

    def whole(self) -> bool:
        """Tell whether one table serves each row, so that no member needs its own."""
        with np.errstate(all="ignore"):
            return all(self._table(block, FLOORS[0])[1].all() for block in self._blocks())

    @cached_property
    def _rest(self) -> "Univariate":
        """The distributions given that the value is no atom."""
        return replace(self, densities=replace(self.densities, atoms=None), closed=None)

    def _with_atoms(self, of_rest: np.ndarray, about: np.ndarray, power: int) -> np.ndarray:
        assert self.densities.atoms
        if self.strict and np.isinf(self.densities.atoms.places).any():
            raise IrregularModelError("a share of the mass is at infinity, so there are no moments.")
        with np.errstate(invalid="ignore"):
            return atoms.moment(self.densities.atoms, of_rest, about, power)

    def _blocks(self) -> range:
        return range(-(-len(self.densities.low) // _ROWS))

    def tail_at(self, floor: float, rows: np.ndarray, x: np.ndarray, upper: bool) -> np.ndarray:
        return self._query(PiecewiseCdf.tail, summed_tail, floor, rows, x, upper)

    def quantile_at(self, floor: float, rows: np.ndarray, share: np.ndarray, upper: bool) -> np.ndarray:
        return self._query(PiecewiseCdf.quantile, summed_quantile, floor, rows, share, upper)

    def _block(self, block: int) -> DensityBatch:
        return select(
            self.densities, np.arange(block * _ROWS, min((block + 1) * _ROWS, len(self.densities.low)))
        )

    def _converged(self, table: PiecewiseCdf) -> np.ndarray:
        slack = self.tolerance + 4 * table.error
        most = slack if self.normalised else np.inf
        return (table.error < 1e-3) & (table.log_total > -slack) & (table.log_total < most)

    def _table(self, block: int, floor: float, effort: Effort = USUAL) -> tuple[PiecewiseCdf, np.ndarray]:
        if (key := (block, floor, effort)) not in self._tables:
            table = tabulate(self._block(block), floor, effort=effort)
            if self.members is None and not self._converged(table).all():
                table = tabulate(self._block(block), floor, table.sinh_map, effort=THOROUGH)
                _require(table, self._converged(table) | (not self.strict))
            if len(self._tables) >= _KEPT_TABLES:
                self._tables.popitem()
            self._tables[key] = table, self._converged(table)
        return self._tables[key]

    def _query(
        self,
        direct: Callable[[PiecewiseCdf, np.ndarray, np.ndarray, bool], np.ndarray],
        summed: Callable[[Members, np.ndarray], np.ndarray],
        floor: float,
        rows: np.ndarray,
        values: np.ndarray,
        upper: bool,
    ) -> np.ndarray:
        result, busy = np.empty(len(rows)), _BUSY if direct is PiecewiseCdf.tail else _BUSY // 8
        for block, chosen in groups(rows // _ROWS):
            table, converged = self._table(block, floor)
            if not converged.all() and len(chosen) > busy * len(converged):
                table, converged = self._table(block, floor, _GREAT_EFFORT)
            local = rows[chosen] - block * _ROWS
            result[chosen] = direct(table, local, values[chosen], upper)
            failed = chosen[~converged[local] | np.isnan(result[chosen])]
            result[failed] = np.nan
            for row, places in groups(rows[failed]) if self.strict else ():
                if self.members is None:
                    raise PrecisionError(
                        "the tail cannot be followed so far out. Ask for a larger probability."
                    )
                members, weights = self.members(row)
                lenient = replace(members, strict=False)
                tails, quantiles = (
                    partial(each, floor, upper=upper) for each in (lenient.tail_at, lenient.quantile_at)
                )
                result[failed[places]] = summed(
                    Members(tails, quantiles, weights, upper), values[failed[places]]
                )
        return result

    def _moment(
        self, block: int, about: np.ndarray, power: int
    ) -> tuple[PiecewiseCdf, np.ndarray, np.ndarray]:
        """Return the table weighted by |x - about|^power, that power's mean, and the rows that converged."""
        densities, (table, converged) = self._block(block), self._table(block, FLOORS[0])

        crowded = self.members is None and len(table.row) > 40 * len(converged)
        moment = tabulate(
            _weighted(densities, about, power),
            0.1,
            table.sinh_map,
            effort=THOROUGH if crowded else Effort(past_zeros=True),
        )
        if self.strict and np.any(moment.log_total == np.inf):
            raise IrregularModelError(NO_MEAN if power == 1 else NO_VARIANCE)
        size = np.exp(moment.log_total - table.log_total)
        converged = converged & ((moment.error < 1e-3) | (size == 0))
        if not self.strict:
            size = np.where(converged | np.isinf(size), size, np.nan)
        elif self.members is None:
            _require(moment, converged)
        return moment, size, converged

    def _by_members(
        self, block: int, converged: np.ndarray
    ) -> Iterator[tuple[int, "Univariate", np.ndarray]]:
        if self.members:
            for row in np.flatnonzero(~converged).tolist():
                yield row, *self.members(block * _ROWS + row)

    def _block_means(self, block: int) -> np.ndarray:
        centre = self._table(block, FLOORS[0])[0].sinh_map.centre
        moment, size, converged = self._moment(block, centre, 1)
        means = centre + size * (1 - 2 * moment.tail(np.arange(len(converged)), centre, False))
        if np.any(endless := np.isinf(size)):  # which way, only a finite end can tell
            densities = self._block(block)
            means[endless] = (np.inf * (1.0 * np.isfinite(densities.low) - np.isfinite(densities.high)))[
                endless
            ]
        for row, univariate, weights in self._by_members(block, converged):
            means[row] = weights @ univariate.means()
        return means

    def _block_squares(self, block: int, about: np.ndarray) -> np.ndarray:
        _, squares, converged = self._moment(block, about, 2)
        for row, univariate, weights in self._by_members(block, converged):
            squares[row] = weights @ univariate.squares(np.full(len(weights), about[row]))
        return squares


def _weighted(densities: DensityBatch, about: np.ndarray, power: int) -> DensityBatch:
    """Return the densities times |x - about|^power."""

    def weighted(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
        return densities.log_density(rows, x) + power * np.log(np.abs(x - about[rows, None]))

    return replace(densities, log_density=weighted) if power else densities


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each whole label with the places that have it."""
    if len(labels) and labels.min() == labels.max():
        yield int(labels[0]), np.arange(len(labels))
    elif len(labels):
        order = np.argsort(labels, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            yield int(labels[places[0]]), places


def _require(table: PiecewiseCdf, converged: np.ndarray) -> None:
    if converged.all():
        return
    row = np.argmin(converged)
    if table.error[row] < 1e-3 or np.isinf(table.log_total[row]):
        raise PrecisionError(
            f"the density has a total mass of {np.exp(table.log_total[row]):.8g}, not 1, as far as it can be "
            "found. Check its normalising constant and its support, and that doubles can resolve its values."
        )
    raise PrecisionError(
        "the density cannot be integrated accurately: it has too many kinks, or too few digits. "
        "If the data have a large offset, subtract it."
    )
