"""Probabilities of boxes, means and the total mass in several variables, at one row of covariates.

Two variables, or a few small counts, are integrated one inside the other, each by its table. More are summed
over scrambled Sobol points from the envelope, whose scatter gives the error.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from infogeo.compiler.log_density import Columns
from infogeo.distribution.mixture import Mixture
from infogeo.distribution.rejection import Envelope, envelope, proposals_at
from infogeo.distribution.univariate import NO_MEAN
from infogeo.errors import IrregularModelError, PrecisionError
from infogeo.quadrature.cumulative import tabulate
from infogeo.quadrature.integrand import DensityBatch, ends_and_breakpoints, rough_log_density
from infogeo.quadrature.mode import locate

Box = Mapping[str, tuple[float, float]]  # ends are included
Weight = Callable[[Columns], np.ndarray]

_SCRAMBLES, _SOBOL_POWER = 8, 15
_SOBOL_ACCURACY = 2e-3
_MOST_CELLS = 10**6
_INNER_ROWS = 2048


@dataclass(frozen=True)
class Joint:
    """A mixture in several variables, at one row of covariates."""

    source: Mixture
    given: Mapping[str, float]

    @cached_property
    def envelope(self) -> Envelope:
        return envelope(self.source, self.given)

    @cached_property
    def total(self) -> float:
        """The mass that is found: 1, unless the mixture has a `log_factor`."""
        if self._nested:
            total = self._integral({}, None)
        elif self.source.log_factor:
            x, weights = self._points
            inverse_factor = np.exp(-self.source.log_factor(self._columns(x[:, weights > 0])))
            total = float(weights.sum() / (weights[weights > 0] @ inverse_factor))
        else:
            total = 1.0
        if not 1 - 1e-5 < total < (np.inf if self.source.log_factor else 1 + 1e-5):
            raise PrecisionError(
                f"the joint density has a total mass of {total:.8g}, not 1, as far as it can be found. "
                "Check its normalising constant, or estimate what you need from rvs()."
            )
        return total

    def tail(self, point: np.ndarray, upper: bool) -> float:
        """Return the probability that every variable is above the point, or that every one is at most it."""
        box = {}
        for (name, domain), x in zip(self.source.model.variables.items(), point, strict=True):
            x = np.floor(x) + upper if domain.integer else x
            box[name] = (x, np.inf) if upper else (-np.inf, x)
        return np.nan if np.isnan(point).any() else min(self._share(box, None), 1.0)

    def means(self) -> np.ndarray:
        typical = np.quantile(self.envelope.draw(101, np.random.default_rng(0)), 0.5, axis=1)
        return np.array(
            [self._mean(name, c) for name, c in zip(self.source.model.variables, typical, strict=True)]
        )

    def _mean(self, name: str, centre: float) -> float:
        def distance(columns: Columns) -> np.ndarray:
            return np.log(np.abs(columns[name] - centre))

        sides = (-np.inf, centre), (centre, np.inf)
        below, above = (self._share({name: side}, distance) for side in sides)
        if np.isinf(below + above):
            raise IrregularModelError(NO_MEAN)
        return centre + above - below

    def _columns(self, x: np.ndarray) -> dict[str, np.ndarray]:
        given = {name: np.full(x.shape[1:], value) for name, value in self.given.items()}
        return given | dict(zip(self.source.model.variables, x, strict=False))

    @cached_property
    def _nested(self) -> bool:
        model, lowest, cells = self.source.model, np.empty((0, 1)), 1.0
        for name in model.variables if model.discrete else ():
            low, high = self.source.ends(name, self._columns(lowest), 1)
            lowest, cells = np.vstack([lowest, low]), cells * (high[0] - low[0] + 1)
        return len(model.variables) == 2 or (model.discrete and cells < _MOST_CELLS)

    @cached_property
    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        """Variables × scrambles × points, and their weights."""
        from scipy.stats.qmc import Sobol

        size = len(self.source.model.variables) + 2
        u = np.vstack([Sobol(size, rng=seed).random_base2(_SOBOL_POWER) for seed in range(_SCRAMBLES)])
        with np.errstate(all="ignore"):
            x, ratios = self.envelope.weigh(proposals_at(u.T + 2.0**-31))
        return x.reshape(size - 2, _SCRAMBLES, -1), np.exp(ratios).reshape(_SCRAMBLES, -1)

    @np.errstate(all="ignore")
    def _share(self, box: Box, weight: Weight | None) -> float:
        """Return the expectation of exp(weight) within the box."""
        if self._nested:
            return self._integral(box, weight) / self.total
        x, weights = self._points
        columns = self._columns(x)
        terms = weights * np.exp(weight(columns)) if weight else weights
        for name, (low, high) in box.items():
            terms = np.where((weights > 0) & (columns[name] >= low) & (columns[name] <= high), terms, 0)
        shares = terms.sum(axis=1) / weights.sum(axis=1)
        error = max(shares.std(ddof=1) / np.sqrt(_SCRAMBLES), terms.max() / weights.sum())
        if not error <= _SOBOL_ACCURACY * (shares.mean() if weight else min(10 * shares.mean(), 0.25)):
            raise PrecisionError(
                "in more than two variables, this integral does not settle: it is too far in a tail, or does "
                "not exist. Look at draws from rvs()."
            )
        return float(shares.mean())

    @np.errstate(all="ignore")
    def _integral(self, box: Box, weight: Weight | None) -> float:
        source, names = self.source, list(self.source.model.variables)
        central = list(source.members[0])

        def integrand(columns: Columns, rough: bool) -> np.ndarray:
            value = (
                rough_log_density(source.model)(columns, central) if rough else source.log_density(columns)
            )
            return value + weight(columns) if weight else value

        def inner(x: np.ndarray, rough: bool) -> np.ndarray:
            """Return the logarithm of the integral over the variables after those in x."""
            if len(x) == len(names):
                return integrand(self._columns(x), rough)
            if (count := x.shape[1]) > _INNER_ROWS:
                return np.concatenate([inner(part, rough) for part in np.array_split(x, 2, axis=1)])
            name, columns = names[len(x)], self._columns(x)
            (low, high), (least, most) = source.ends(name, columns, count), box.get(name, (-np.inf, np.inf))
            low, high, integer = (
                np.maximum(low, least),
                np.minimum(high, most),
                source.model.variables[name].integer,
            )
            *_, breakpoints, kinked = ends_and_breakpoints(
                source.model, name, columns | {name: np.zeros(count)}, central
            )
            logs, live = (
                np.full(count, -np.inf),
                np.flatnonzero((low < high + integer) & (np.abs(x) < 1e100).all(axis=0)),
            )
            if not len(live):
                return logs

            def along(rough: bool) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
                return lambda rows, y: inner(
                    np.vstack([np.repeat(x[:, live[rows]], y.shape[1], axis=1), y.ravel()]), rough
                ).reshape(y.shape)

            densities = DensityBatch(
                along(rough), along(True), low[live], high[live], breakpoints[live], kinked, integer
            )
            if rough:
                logs[live] = _log_sizes(densities)
                return logs
            table = tabulate(densities, 0.1)
            logs[live] = table.log_total
            if weight and np.any(table.log_total == np.inf):
                raise IrregularModelError(NO_MEAN)
            if not len(x) and table.log_total[0] > -np.inf and not table.error[0] < 1e-5:
                raise PrecisionError(
                    "the joint density cannot be integrated accurately. Look at draws from rvs()."
                )
            return logs

        return float(np.exp(inner(np.empty((0, 1)), False)[0]))


def _log_sizes(densities: DensityBatch) -> np.ndarray:
    """Return roughly the logarithm of each row's integral: its height at the mode times its width."""
    sinh_map = locate(densities)
    sizes = densities.rough_log_density(np.arange(len(densities.low)), sinh_map.centre[:, None])[
        :, 0
    ] + np.log(sinh_map.scale)
    return np.where(sizes < np.inf, sizes, -np.inf)
