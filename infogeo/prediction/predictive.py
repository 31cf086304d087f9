"""A predictive distribution, with the methods of a frozen SciPy distribution."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from infogeo.arguments import scalars
from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.log_density import Columns, atom_places
from infogeo.distribution.closed_tails import of_mixture
from infogeo.distribution.inversion import Inverter, draw_mixture, draw_rows, uniforms
from infogeo.distribution.mixture import Mixture
from infogeo.distribution.mixture_interpolation import log_density_along, quantiles_along
from infogeo.distribution.multivariate import Joint
from infogeo.distribution.univariate import Univariate, groups
from infogeo.errors import ArgumentError, UnsupportedError
from infogeo.estimation.fit import Fit, Inference
from infogeo.likelihood.given import (
    conditions,
    given_columns,
    given_names,
    missing_names,
    named_values,
    read_given,
    with_constants,
)
from infogeo.likelihood.observations import Observations
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.prediction import points
from infogeo.prediction.calibrated import Calibrated
from infogeo.prediction.ensemble import Ensemble, plugin
from infogeo.prediction.moments import WORTH_A_FORMULA, central_moments, means_by_formula, steady_moment
from infogeo.prediction.monte_carlo_error import density_error, tail_error
from infogeo.results import by_fields, progress

_MANY_ROWS = 1000  # of covariates: more are worth interpolating between
_FEW_DRAWS = 8  # for each row: tables of the members drawn are then cheaper than one of the mixture


def _plain(result: np.ndarray) -> Any:
    return result[()]


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveDistribution:
    """The distribution of the next observation.

    Arguments broadcast, also against the rows of covariates set by `given`. Several variables are passed
    by name or along the last axis, and come back along the last axis.
    """

    inference: Inference
    method: str
    ensemble: Ensemble
    _given: Mapping[str, np.ndarray] = field(default_factory=dict)

    __reduce__ = by_fields

    @property
    def model(self) -> Model:
        return self.inference.model

    @property
    def observations(self) -> Observations:
        return self.inference.observations

    @property
    def fit(self) -> Fit:
        """The maximum-likelihood fit. Where there is none, this raises the reason."""
        return self.inference.fit

    @property
    def calibrated(self) -> bool:
        """Whether the probabilities are calibrated: not for another method, nor where none could be had."""
        return isinstance(self.ensemble, Calibrated)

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

    def level_error(self, x: Any) -> Any:
        """Return the Monte Carlo standard error of quantiles that came out at x."""
        if len(self.model.variables) > 1:
            raise UnsupportedError("several variables have no quantiles.")
        rows, values = points.broadcast(self._rows[1], *points.variables(self.model, x))
        found, density = np.zeros(rows.shape), np.broadcast_to(self.pdf(values), rows.shape)
        if self.resamples and np.any(
            inside := (density > 0) & (density < np.inf) & ~np.isin(values, atom_places(self.model))
        ):
            given = {name: column[rows[inside]] for name, column in self._rows[0].items()}
            columns, upper = (
                dict.fromkeys(self.model.variables, values[inside]) | given,
                np.asarray(self.sf(values) < 0.5),
            )
            found[inside] = (
                tail_error(self.ensemble, self.inference.likelihood, columns, upper[inside]) / density[inside]
            )
        return _plain(found)

    @property
    def covariates(self) -> dict[str, np.ndarray]:
        """What the next observation is conditioned on. A constant with one value in all the data keeps it."""
        return with_constants(self.model, self.observations, self._given)

    def given(self, covariates: Any = None, /, **named: Any) -> Self:
        """Return the predictive at these covariates, one row or many: a mapping or a DataFrame by name."""
        given = dict(self._given)
        for values in (covariates, named) if covariates is not None and named else (named or covariates,):
            given |= read_given(self.model, values)
        result = replace(self, _given=given)
        result._columns  # noqa: B018 (what is wrong with them is said now)
        return result

    def logpdf(self, x: Any) -> Any:
        """Return the logarithm of the density, which for a count or an atom is that of the probability."""
        self = self._at(x)
        rows, *arrays = points.broadcast(self._rows[1], *points.variables(self.model, x))
        if len(arrays) == 1 and self._count == 1:
            given = {name: column[0] for name, column in self._rows[0].items()}
            value = log_density_along(self._mixture, given, arrays[0])
        else:
            given = {name: column[rows] for name, column in self._rows[0].items()}
            value = self._mixture.log_density(dict(zip(self.model.variables, arrays, strict=True)) | given)
        if atoms := self._mixture.atoms(self._rows[0], self._count):
            at_atom = arrays[0][..., None] == atoms.places
            value = np.where(at_atom.any(axis=-1), np.log(atoms.masses[rows, at_atom.argmax(axis=-1)]), value)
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
            means = (
                means_by_formula(self._mixture, self._rows[0], self._count, self._some_means)
                if many
                else None
            )
            if means is None and self._without_far_tails:
                return self._central(1)
            return _plain((self._univariate.means() if means is None else means)[rows])
        return np.array([self._joint(row).means() for row in range(self._count)])[rows]

    def _some_means(self, rows: np.ndarray) -> np.ndarray:
        found = replace(self, _given={name: column[rows] for name, column in self._rows[0].items()})
        return found._central(1) if self._without_far_tails else found._univariate.means()[found._rows[1]]

    def var(self) -> Any:
        """Return the variance of the one variable, or raise IrregularModelError if it is infinite."""
        if len(self.model.variables) > 1:
            raise UnsupportedError("for several variables, take the covariances from the draws of rvs().")
        rows = self._rows[1]
        if self._without_far_tails and rows.size:
            return self._central(2)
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
        rows = np.broadcast_to(rows, points.draws_shape(size, rows, self.model))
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
    def _columns(self) -> dict[str, np.ndarray]:
        return given_columns(self.model, self.covariates)

    @cached_property
    def _rows(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The distinct rows of the model's covariates by name, and the number of each row that was given."""
        if missing := missing_names(self.model, self.covariates):
            columns = self.observations.columns
            example = ", ".join(
                f"{name!r}: {f'{columns[name][0]:g}' if name in columns else '...'}" for name in missing
            )
            raise ArgumentError(
                f"the prediction depends on {', '.join(missing)}: use .given({{{example}}}) first."
            )
        names = conditions(self.model)
        table, rows = distinct_rows([self._columns[name] for name in names])
        return dict(zip(names, table.T, strict=True)), rows

    @cached_property
    def _central_moments(self) -> np.ndarray:
        return central_moments(self._univariate)

    @property
    def _without_far_tails(self) -> bool:
        """Whether moments leave those out. A variable between two fixed ends has all its moments."""
        (domain,) = base_of(self.model).variables.values()
        return self.calibrated and not all(
            end.is_number and end.is_finite for end in (domain.low, domain.high)
        )

    def _central(self, power: int) -> Any:
        return _plain(steady_moment(self._univariate, self._central_moments, power)[self._rows[1]])

    @cached_property
    def _count(self) -> int:
        return int(self._rows[1].max(initial=-1)) + 1

    @cached_property
    def _univariate(self) -> Univariate:
        tables = self._mixture.univariate(self._rows[0], self._count)
        return replace(tables, closed=of_mixture(self._mixture, self._rows[0]))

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
        names = given_names(self.model)
        named = named_values(x, names) or {}
        if shared := [name for name in self.model.variables if name in names and name in named]:
            raise ArgumentError(
                f"{shared[0]} names both the variable and a covariate: pass the values alone, after .given()."
            )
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
        rows, shares = points.broadcast(self._rows[1], q)
        found = np.full(rows.shape, np.nan)
        if self._count > _MANY_ROWS and q.size == 1 and self.resamples:

            def exact(columns: Columns) -> np.ndarray:
                return np.ravel(replace(self, _given=columns)._quantile(q, upper))

            found = quantiles_along(self._mixture, self._rows[0], exact)[rows]
        left = np.flatnonzero(np.isnan(found))
        with progress(len(left), "quantiles") as bar:
            for _, some in groups(rows.flat[left] // _MANY_ROWS):
                places = left[some]
                found.flat[places] = self._univariate.quantile(rows.flat[places], shares.flat[places], upper)
                bar.update(len(places))
        return _plain(found)
