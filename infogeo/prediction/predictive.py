"""A predictive distribution, with the methods of a frozen SciPy distribution."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from infogeo.arguments import scalars
from infogeo.arguments.columns import distinct_rows
from infogeo.distribution.inversion import Inverter, draw_mixture, draw_rows, uniforms
from infogeo.distribution.mixture import Mixture
from infogeo.distribution.mixture_interpolation import log_density_along
from infogeo.distribution.multivariate import Joint
from infogeo.distribution.univariate import Univariate
from infogeo.errors import ArgumentError, UnsupportedError
from infogeo.estimation.fit import Fit
from infogeo.likelihood.observations import Observations
from infogeo.model import Model
from infogeo.prediction import points
from infogeo.prediction.ensemble import Ensemble, plugin
from infogeo.prediction.means import WORTH_A_FORMULA, means_by_formula
from infogeo.prediction.monte_carlo_error import density_error
from infogeo.results import by_fields

_FEW_DRAWS = 8  # for each row: tables of the members drawn are then cheaper than one of the mixture


def _plain(result: np.ndarray) -> Any:
    return result[()]


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveDistribution:
    """The distribution of the next observation.

    Arguments broadcast, also against the rows of covariates set by `given`. Several variables are passed
    by name or along the last axis, and come back along the last axis.
    """

    fit: Fit
    method: str
    ensemble: Ensemble
    _given: Mapping[str, np.ndarray] = field(default_factory=dict)

    __reduce__ = by_fields

    @property
    def model(self) -> Model:
        return self.fit.model

    @property
    def observations(self) -> Observations:
        return self.fit.observations

    @cached_property
    def plugin(self) -> Self:
        """The fitted density itself, at the same covariates."""
        return replace(self, method="plugin", ensemble=plugin(self.fit))

    @property
    def estimates(self) -> np.ndarray:
        """Equally weighted members × parameters. Without resampling, the one row is the estimate."""
        return self.ensemble.estimates

    @property
    def resamples(self) -> int:
        return self.ensemble.resamples

    @property
    def sampling(self) -> str | None:
        return self.ensemble.sampling

    @property
    def redrawn(self) -> int:
        """How many resamples had no maximum, and were drawn again."""
        return self.ensemble.redrawn

    @property
    def at_boundary(self) -> int:
        """How many of the estimates are limits toward an edge of the parameter space."""
        return self.ensemble.at_boundary

    @cached_property
    def monte_carlo_error(self) -> float:
        """The density's relative error from the finite number of resamples, typical of the data's rows."""
        return density_error(self.ensemble, self.observations) if self.resamples else 0.0

    @property
    def covariates(self) -> dict[str, np.ndarray]:
        """What the next observation is conditioned on. A constant with one value in all the data keeps it."""
        columns = self.observations.columns
        known = {name: columns[name][0] for name in self.model.constants if np.ptp(columns[name]) == 0}
        return {name: np.array(values) for name, values in (known | dict(self._given)).items()}

    def given(self, covariates: Any = None, /, **named: Any) -> Self:
        """Return the predictive at these covariates, one row or many: a mapping or a DataFrame by name."""
        given = dict(self._given)
        for values in (covariates, named) if covariates is not None and named else (named or covariates,):
            given |= points.covariates(self.model, values)
        result = replace(self, _given=given)
        points.require_rows(self.model, result.covariates)
        return result

    def logpdf(self, x: Any) -> Any:
        """Return the logarithm of the density, which for a discrete model is that of the probability."""
        self = self._at(x)
        rows, *arrays = points.broadcast(self._rows[1], *points.variables(self.model, x))
        if len(arrays) == 1 and self._count == 1:
            given = {name: column[0] for name, column in self._rows[0].items()}
            value = log_density_along(self._mixture, given, arrays[0])
        else:
            given = {name: column[rows] for name, column in self._rows[0].items()}
            value = self._mixture.log_density(dict(zip(self.model.variables, arrays, strict=True)) | given)
        return _plain(value - self._log_totals[rows] if self.ensemble.log_factor and value.size else value)

    def pdf(self, x: Any) -> Any:
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.logpdf(x))

    def logpmf(self, x: Any) -> Any:
        self._require_discrete()
        return self.logpdf(x)

    def pmf(self, x: Any) -> Any:
        self._require_discrete()
        return self.pdf(x)

    def cdf(self, x: Any) -> Any:
        """Return P(X ≤ x). For several variables, all of them are at most their values."""
        return self._at(x)._tail(x, upper=False)

    def sf(self, x: Any) -> Any:
        """Return P(X > x), accurate however small it is. For several variables, all exceed their values."""
        return self._at(x)._tail(x, upper=True)

    def ppf(self, q: Any) -> Any:
        """Return the least x with cdf(x) ≥ q."""
        return self._quantile(points.probabilities(q, "q"), upper=False)

    def isf(self, q: Any) -> Any:
        """Return the least x with sf(x) ≤ q."""
        return self._quantile(points.probabilities(q, "q"), upper=True)

    def median(self) -> Any:
        return self.ppf(0.5)

    def interval(self, confidence: Any = 0.95) -> tuple[Any, Any]:
        """Return the prediction interval that leaves out equal tails."""
        tail = (1 - points.probabilities(confidence, "the confidence")) / 2
        return self.ppf(tail), self.isf(tail)

    def mean(self) -> Any:
        """Return the mean, or raise IrregularModelError if there is none."""
        rows = self._rows[1]
        if not rows.size:
            return np.empty(rows.shape)
        if len(self.model.variables) == 1:
            many = self._count > 1 and self._count * max(len(self._mixture.weights), 100) > WORTH_A_FORMULA
            means = means_by_formula(self._mixture, self._rows[0], self._count) if many else None
            return _plain((self._univariate.means() if means is None else means)[rows])
        return np.array([self._joint(row).means() for row in range(self._count)])[rows]

    def var(self) -> Any:
        """Return the variance of the one variable, or raise IrregularModelError if it is infinite."""
        if len(self.model.variables) > 1:
            raise UnsupportedError("for several variables, take the covariances from the draws of rvs().")
        rows = self._rows[1]
        return (
            _plain(self._univariate.squares(self._univariate.means())[rows])
            if rows.size
            else np.empty(rows.shape)
        )

    def std(self) -> Any:
        return np.sqrt(self.var())

    def rvs(self, size: Any = None, rng: Any = None) -> Any:
        """Return `size` draws. Many rows of covariates add an axis, and several variables a last one."""
        (columns, rows), rng, dimension = self._rows, scalars.generator(rng), len(self.model.variables)
        rows = np.broadcast_to(rows, points.draws_shape(size, rows))
        if dimension > 1:
            drawn = np.moveaxis(draw_rows(lambda row: self._joint(row).envelope, rows, dimension, rng), 0, -1)
        elif not rows.size:
            drawn = np.empty(rows.shape)
        elif self.resamples and (rows.size <= _FEW_DRAWS * self._count or not self._univariate.whole()):
            drawn = draw_mixture(self._mixture, columns, rows, rng)
        else:
            drawn = Inverter(self._univariate)(rows, uniforms(rows.shape, rng))
        return _plain(
            drawn.astype(np.int64) if self.model.discrete and np.all(np.abs(drawn) < 2.0**63) else drawn
        )

    @property
    def _mixture(self) -> Mixture:
        return self.ensemble.mixture

    @cached_property
    def _rows(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The distinct rows of covariates by name, and the number of each row that was given."""
        names, given = points.conditions(self.model), self.covariates
        if missing := [name for name in names if name not in given]:
            example = ", ".join(f"{name!r}: {self.observations.columns[name][0]:g}" for name in missing)
            raise ArgumentError(
                f"the prediction depends on {', '.join(missing)}: use .given({{{example}}}) first."
            )
        table, rows = distinct_rows([given[name] for name in names])
        return dict(zip(names, table.T, strict=True)), rows

    @cached_property
    def _count(self) -> int:
        return int(self._rows[1].max(initial=-1)) + 1

    @cached_property
    def _univariate(self) -> Univariate:
        return self._mixture.univariate(self._rows[0], self._count)

    @cached_property
    def _joint(self) -> Callable[[int], Joint]:
        source, columns = self._mixture, self._rows[0]
        return lru_cache(maxsize=16)(lambda row: Joint(source, {name: c[row] for name, c in columns.items()}))

    @cached_property
    def _log_totals(self) -> np.ndarray:
        if len(self.model.variables) == 1:
            return self._univariate.log_totals()
        return np.log([self._joint(row).total for row in range(self._count)])

    def _at(self, x: Any) -> Self:
        """Return the predictive at the covariates that come along with the values, if any do."""
        names = points.conditions(self.model)
        named = points.by_name(x, names) or {}
        beside = {name: named[name] for name in names if name in named}
        return self.given(beside) if beside else self

    def _require_discrete(self) -> None:
        if not self.model.discrete:
            raise UnsupportedError(
                "the model has a continuous variable, so single values have no mass. Use pdf."
            )

    def _tail(self, x: Any, upper: bool) -> Any:
        rows, *arrays = points.broadcast(self._rows[1], *points.variables(self.model, x))
        if len(arrays) == 1 and rows.size:
            return _plain(self._univariate.tail(rows.ravel(), arrays[0].ravel(), upper).reshape(rows.shape))
        corners = np.column_stack([array.ravel() for array in arrays])
        shares = [
            self._joint(row).tail(corner, upper) for row, corner in zip(rows.flat, corners, strict=True)
        ]
        return _plain(np.reshape(shares, rows.shape))

    def _quantile(self, q: np.ndarray, upper: bool) -> Any:
        if len(self.model.variables) > 1:
            raise UnsupportedError(
                "several variables have no quantiles. Use cdf or sf for the probability of a corner, or "
                "take one variable's quantiles from the draws of rvs()."
            )
        rows, q = points.broadcast(self._rows[1], q)
        return _plain(
            self._univariate.quantile(rows.ravel(), q.ravel(), upper).reshape(q.shape) if q.size else q.copy()
        )
