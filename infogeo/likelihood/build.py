"""A model and its observations, and the objective that they make.

An exact row gives log f. A censored row gives log P(lower < X ≤ upper), and a truncated row the same for its
truncation, with a minus sign. Rows that enter in one way share a term.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.distribution_function import components
from infogeo.compiler.log_density import log_density
from infogeo.compiler.program import assemble
from infogeo.likelihood.interval_rows import IntervalRows
from infogeo.likelihood.objective import Objective, Part, Term, Whitening
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.predictors import RowTerm
from infogeo.likelihood.separated_term import separated_term
from infogeo.likelihood.separation import separate_likelihood
from infogeo.likelihood.smoothing import (
    SMOOTHING_WIDTH,
    UPPER,
    Smoothed,
    kink_widths,
    smooth_log_density,
    smooth_log_probability,
)
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.quadrature.integrand import rough_log_density

# An interval over which log f changes by less than this is its length times the density at its middle, to
# about the square. Over any other, a difference of two tails loses no more than four digits.
_NARROW = 1e-4


class _Rows(NamedTuple):
    """Rows that enter in one way. With no formula, their probabilities are taken by quadrature."""

    places: Any
    sign: int
    formula: Smoothed | None
    first: np.ndarray  # the value, the middle or the lower limit
    second: np.ndarray  # the length or the upper limit


@lru_cache(maxsize=128)
def _narrow_interval(model: Model) -> Smoothed:
    density = smooth_log_density(model)
    return replace(density, expression=density.expression + sp.log(UPPER))


@lru_cache(maxsize=128)
def _checked(model: Model, formula: Smoothed) -> CheckedProgram:
    sharp = formula.unbarred.xreplace({SMOOTHING_WIDTH: sp.S.Zero})
    return CheckedProgram(assemble((*model.column_symbols, UPPER, *model.parameter_symbols), [sharp]))


@dataclass(frozen=True, eq=False)
class Likelihood:
    model: Model
    observations: Observations

    def __reduce__(self) -> tuple[Any, ...]:
        return Likelihood, (self.model, self.observations)

    @property
    def size(self) -> int:
        return self.observations.size

    @property
    def distinct(self) -> Observations:
        """The rows that an objective's weights and scores refer to."""
        return self.observations.distinct

    @property
    def separable(self) -> bool:
        """Whether it needs only the sums of a few statistics."""
        return (
            self.observations.complete
            and not separate_likelihood(self.model, smooth_log_density(self.model)).entries
        )

    @property
    def needs_quadrature(self) -> bool:
        return not (self.observations.complete or components(self.model))

    @cached_property
    def depends_on_point(self) -> bool:
        """Whether an objective is better for being made near its maximum."""
        limits = self.observations.limits
        two_sided = (
            limits is not None and (self.observations.censored & np.isfinite(limits).all(axis=0)).any()
        )
        return bool(self.needs_quadrature or two_sided)

    def thinned(self, size: int) -> "Likelihood":
        return (
            self
            if self.observations.rows <= size
            else Likelihood(self.model, self.observations.thinned(size))
        )

    def objective(self, near: np.ndarray | None = None, extended: bool = False) -> Objective:
        """Return the objective over the distinct rows. Quadrature and smoothing suit the point `near`."""
        seen = self.distinct
        parts = tuple(self._part(seen, rows, near, extended) for rows in self._kinds(seen, near))
        return Objective(parts, Whitening(np.eye(len(self.model.parameters))), self.size).weighted(
            seen.weights[None]
        )

    def log_likelihood(self, point: np.ndarray) -> float:
        """Return the whole log-likelihood, with its terms in the data alone, at a point φ."""
        return float(self.distinct.weights @ self.by_row(self.distinct, point))

    @np.errstate(all="ignore")
    def by_row(self, seen: Observations, point: np.ndarray) -> np.ndarray:
        """Return the whole log-likelihood of each of these rows."""
        model, found = self.model, np.zeros(seen.rows)
        parameters = list(unconstrained(model).to_parameters(point))
        for rows in self._kinds(seen, point):
            arrays = self._arrays(seen, rows)
            if rows.formula is smooth_log_density(model):
                value = log_density(model)(dict(zip(seen.columns, arrays, strict=False)), parameters)
            elif rows.formula:
                (value,) = _checked(model, rows.formula)(*arrays, *parameters)
            else:
                value = self._by_quadrature(seen, arrays, None)(list(point[:, None, None]), 0.0, False).value[
                    0
                ]
            found[rows.places] += rows.sign * value
        return found

    def _kinds(self, seen: Observations, near: np.ndarray | None) -> Iterator[_Rows]:
        x, density = seen.values, smooth_log_density(self.model)
        if seen.limits is None:
            yield _Rows(slice(None), 1, density, x, np.broadcast_to(0.0, seen.rows))
        else:
            narrow = self._narrow(seen, near)
            if len(exact := np.flatnonzero(~seen.censored)):
                yield _Rows(exact, 1, density, x[exact], x[exact])
            if len(places := np.flatnonzero(narrow)):
                yield _Rows(
                    places,
                    1,
                    _narrow_interval(self.model),
                    x[places],
                    np.diff(seen.limits[:, places], axis=0)[0],
                )
            yield from self._intervals(seen.limits, seen.censored & ~narrow, 1)
        if seen.truncation is not None:
            yield from self._intervals(seen.truncation, seen.truncated, -1)

    def _intervals(self, limits: np.ndarray, chosen: np.ndarray, sign: int) -> Iterator[_Rows]:
        finite = np.isfinite(limits) & chosen
        if not components(self.model):
            if len(places := np.flatnonzero(finite.any(axis=0))):
                yield _Rows(places, sign, None, *limits[:, places])
            return
        for has_lower, has_upper in ((True, False), (False, True), (True, True)):
            if len(places := np.flatnonzero((finite[0] == has_lower) & (finite[1] == has_upper))):
                formula = smooth_log_probability(self.model, has_lower, has_upper)
                yield _Rows(
                    places, sign, formula, limits[1 - has_lower, places], limits[int(has_upper), places]
                )

    @np.errstate(all="ignore")
    def _narrow(self, seen: Observations, near: np.ndarray | None) -> np.ndarray:
        assert seen.limits is not None
        lengths = seen.limits[1] - seen.limits[0]
        narrow = seen.censored & (lengths < np.inf) & (not self.model.discrete)
        if not narrow.any():
            return narrow
        if near is None:
            return narrow & (lengths < _NARROW * np.median(np.abs(seen.values - np.median(seen.values))))
        columns = {**seen.columns, next(iter(seen.columns)): np.vstack([seen.limits, seen.values])}
        low, high, middle = rough_log_density(self.model)(
            columns, list(unconstrained(self.model).to_parameters(near))
        )
        flat = (np.abs(high - low) < 2 * _NARROW) & (
            np.abs(high + low - 2 * middle) < _NARROW**2 + 1e-14 * np.abs(middle)
        )
        return (
            narrow
            & (flat | (np.abs(high - middle) + np.abs(low - middle) < _NARROW / 10))
            & (lengths * np.exp(middle) < _NARROW)
        )

    def _arrays(self, seen: Observations, rows: _Rows) -> list[np.ndarray]:
        """Return the model's columns in these rows, and then the one beside them."""
        return [
            rows.first,
            *[column[..., rows.places] for column in list(seen.columns.values())[1:]],
            rows.second,
        ]

    def _by_quadrature(
        self, seen: Observations, arrays: list[np.ndarray], near: np.ndarray | None
    ) -> IntervalRows:
        model, (lower, *given, upper) = self.model, arrays
        parameters = None if near is None else list(unconstrained(model).to_parameters(near))
        widths = kink_widths(
            model, smooth_log_density(model), [*seen.columns.values(), seen.values], parameters
        )
        covariates = dict(zip(list(seen.columns)[1:], given, strict=True))
        return IntervalRows(
            model, covariates, np.array([lower, upper]), widths, None if near is None else list(near)
        )

    def _part(self, seen: Observations, rows: _Rows, near: np.ndarray | None, extended: bool) -> Part:
        model, arrays, places, runs = self.model, self._arrays(seen, rows), rows.places, None
        exact = rows.formula is smooth_log_density(model)
        if not exact:  # many rows often share their limits
            order = np.lexsort(arrays)
            runs = np.flatnonzero(
                np.r_[True, np.any([a[order][1:] != a[order][:-1] for a in arrays], axis=0)]
            )
            arrays, places = [array[order[runs]] for array in arrays], places[order]
            runs = None if len(runs) == len(order) else runs
        term: Term
        if rows.formula:
            parameters = None if near is None else list(unconstrained(model).to_parameters(near))
            # Which intervals are narrow depends on `near`, and the objective's value must not.
            whole = {"whole": True} if extended or not exact else {}
            separated = separate_likelihood(model, rows.formula, **whole)
            term = separated_term(
                separated, arrays, kink_widths(model, rows.formula, arrays, parameters), extended
            )
        else:
            term = RowTerm(self._by_quadrature(seen, arrays, near), np.ones((1, len(arrays[0]))))
        return Part(term, places, rows.sign, runs)


def objective_of_samples(
    model: Model, samples: Observations, near: np.ndarray, extended: bool = False
) -> Objective:
    """Return the objectives of data sets with their own exact rows. A column is (sets, rows) or (rows,)."""
    likelihood = Likelihood(model, samples)
    parts = tuple(
        likelihood._part(samples, rows, near, extended) for rows in likelihood._kinds(samples, near)
    )
    return Objective(parts, Whitening(np.eye(len(near))), samples.rows).weighted(np.ones((1, samples.rows)))
