"""A model and its observations, and the objective that they make.

An exact row gives log f. A censored row gives log P(lower < X ≤ upper), and a truncated row the same for its
truncation, with a minus sign. Rows that enter in one way share a term.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, Literal

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.distribution_function import components
from infogeo.compiler.log_density import log_density
from infogeo.compiler.program import assemble
from infogeo.distribution.mixture import blocks
from infogeo.likelihood.formula_rows import FormulaRows
from infogeo.likelihood.interval_rows import IntervalRows
from infogeo.likelihood.objective import Objective, Part, Term, Whitening
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.predictors import RowFunction, RowTerm, predictors
from infogeo.likelihood.row_kinds import Rows, row_kinds
from infogeo.likelihood.separated_term import separated_term
from infogeo.likelihood.separation import separate_likelihood
from infogeo.likelihood.smoothing import (
    SMOOTHING_WIDTH,
    UPPER,
    Smoothed,
    kink_widths,
    smooth_log_density,
)
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.model.structure import is_smooth

_BLOCK_ROWS, _PIECE = 8192, 30_000  # rows of a regression, and elements of an array, that fit the cache

RowEvaluator = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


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
    def base(self) -> Model:
        """The model in whose coordinates the rows are differentiated."""
        return base_of(self.model)

    @property
    def size(self) -> int:
        return self.observations.size

    @property
    def distinct(self) -> Observations:
        """The rows that an objective's weights and scores refer to."""
        return self.observations.distinct

    @property
    def separated(self) -> bool:
        """Whether every term takes the fast path, which can also work in extended precision."""
        return self.base is self.model and not self.needs_quadrature

    @property
    def separable(self) -> bool:
        """Whether it needs only the sums of a few statistics."""
        complete = self.observations.complete and self.separated and not self.base.atoms
        return complete and not separate_likelihood(self.model, smooth_log_density(self.model)).entries

    @property
    def closed(self) -> bool:
        """Whether an interval's probability has a closed form."""
        return len(self.base.variables) == 1 and bool(components(self.base))

    @property
    def needs_quadrature(self) -> bool:
        return not (self.observations.complete or self.closed)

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
        """Return the objective over the distinct rows. Quadrature and smoothing suit the point `near`.

        Observations with an axis of samples, each with rows of its own, give an objective for each.
        """
        if extended or (near is not None and (self.depends_on_point or not is_smooth(self.base))):
            return self._objective(near, extended)
        return self._objective_anywhere

    @cached_property
    def _objective_anywhere(self) -> Objective:
        return self._objective(None, False)

    def _objective(self, near: np.ndarray | None, extended: bool) -> Objective:
        seen = self.distinct
        parts = [part for rows in self._kinds(seen, near) for part in self._parts(seen, rows, near, extended)]
        return Objective(tuple(parts), Whitening(np.eye(len(self.model.parameters))), self.size).weighted(
            seen.weights[None]
        )

    def log_likelihood(self, point: np.ndarray) -> float:
        """Return the whole log-likelihood, with its terms in the data alone, at a point φ."""
        return float(self.distinct.weights @ self.by_row(self.distinct, point))

    @np.errstate(all="ignore")
    def by_row(self, seen: Observations, point: np.ndarray) -> np.ndarray:
        """Return the whole log-likelihood of each of these rows, with its rounding error checked."""
        base, found = self.base, np.zeros(seen.rows)
        for rows in self._kinds(seen, point):
            arrays, phi = self._arrays(seen, rows), self._coordinates(seen, point, rows.places)
            if rows.formula is smooth_log_density(base):
                value = log_density(base)(dict(zip(self._names, arrays, strict=False)), self._parameters(phi))
            elif rows.formula:
                (value,) = _checked(base, rows.formula)(*arrays, *self._parameters(phi))
            else:
                value = self._function(seen, rows, arrays, None)(
                    [np.reshape(each, (1, -1)) for each in phi], 0
                ).value[0]
            found[rows.places] += rows.sign * value
        return found

    def row_evaluator(
        self, seen: Observations, near: np.ndarray, basis: np.ndarray | Literal["base"] | None = None
    ) -> RowEvaluator:
        """Return the function from points to these rows' log-likelihoods, to about three digits at least.

        They have the shape (points, rows), and samples with rows of their own have a point each. With a
        `basis`, their gradients in it follow, along a last axis. "base" is the base model's coordinates.
        """
        kinds = [
            (
                rows,
                self._function(seen, rows, self._arrays(seen, rows), near, True),
                predictors(self.model, seen.columns, rows.places),
            )
            for rows in self._kinds(seen, near)
        ]
        stride = max(1, _PIECE // max(1, sum(function.cost for _, function, _ in kinds)))
        width = (
            0 if basis is None else len(self.base.parameters) if isinstance(basis, str) else basis.shape[1]
        )

        @np.errstate(all="ignore")
        def evaluate(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            values = np.zeros((points.shape[1], seen.rows))
            gradients = np.zeros((*values.shape, width))
            for some, (rows, function, linear) in product(blocks(len(values), stride), kinds):
                found = function(
                    linear.coordinates(points[:, some]),
                    int(basis is not None),
                    0.0,
                    samples := np.arange(len(values))[some],
                )
                own = found.value if rows.mask is None else np.where(rows.mask[samples], found.value, 0)
                values[some, rows.places] += rows.sign * own
                if isinstance(basis, str):
                    gradients[some, rows.places] += rows.sign * np.moveaxis(found.gradient, 0, -1)
                elif basis is not None:
                    gradients[some, rows.places] += linear.by_row(found.gradient, rows.sign * basis)
            return values, gradients

        return evaluate

    @property
    def _names(self) -> list[str]:
        return [symbol.name for symbol in self.base.column_symbols]

    def _coordinates(self, seen: Observations, point: np.ndarray, places: Any) -> list[np.ndarray]:
        """Return the base model's coordinates in some rows: one value for all, or one for each."""
        return [each[0] for each in predictors(self.model, seen.columns, places).coordinates(point[:, None])]

    def _parameters(self, phi: list[np.ndarray]) -> list[np.ndarray]:
        return list(unconstrained(self.base).to_parameters(np.array(np.broadcast_arrays(*phi))))

    def _kinds(self, seen: Observations, near: np.ndarray | None) -> Iterator[Rows]:
        if near is None or seen.limits is None:
            return row_kinds(self.base, seen, None)
        return row_kinds(self.base, seen, self._parameters(self._coordinates(seen, near, ...)))

    def _arrays(self, seen: Observations, rows: Rows) -> list[np.ndarray]:
        """Return the base model's columns in these rows, and then the one beside them."""
        return [rows.first, *[seen.columns[name][..., rows.places] for name in self._names[1:]], rows.second]

    def _widths(self, seen: Observations, formula: Smoothed, near: np.ndarray | None) -> list[float]:
        if near is None or not formula.kinks:
            return [0.0] * len(formula.kinks)
        arrays = [*[seen.columns[name] for name in self._names], seen.values]
        return kink_widths(self.base, formula, arrays, self._parameters(self._coordinates(seen, near, ...)))

    def _function(
        self,
        seen: Observations,
        rows: Rows,
        arrays: list[np.ndarray],
        near: np.ndarray | None,
        rough: bool = False,
    ) -> RowFunction:
        density = smooth_log_density(self.base)
        widths = self._widths(seen, rows.formula or density, near)
        if rows.formula:
            return FormulaRows(self.base, rows.formula, arrays, widths, rough or rows.formula is not density)
        lower, *given, upper = arrays
        phi = None if near is None else self._coordinates(seen, near, rows.places)
        design = {
            name: column[rows.places] for name, column in seen.columns.items() if name not in self._names
        }
        covariates = dict(zip(self._names[1:], given, strict=True))
        return IntervalRows(
            self.base, covariates, list(design.values()), np.array([lower, upper]), widths, phi, rough
        )

    def _parts(
        self, seen: Observations, rows: Rows, near: np.ndarray | None, extended: bool
    ) -> Iterator[Part]:
        model, exact, runs = self.model, rows.formula is smooth_log_density(self.base), None
        if self.base is not model:
            places, linear = np.arange(seen.rows)[rows.places], predictors(model, seen.columns, rows.places)
            for block in blocks(len(places), _BLOCK_ROWS):
                some = rows.take(block, block if isinstance(rows.places, slice) else places[block])
                function = self._function(seen, some, self._arrays(seen, some), near)
                yield Part(
                    RowTerm(function, linear.take(block)),
                    some.places,
                    rows.sign,
                    mask=some.mask,
                )
            return
        covered = rows.places
        if not exact and rows.mask is None and rows.first.ndim == 1:  # many rows often share their limits
            order = np.lexsort(arrays := self._arrays(seen, rows))
            starts = np.flatnonzero(
                np.r_[True, np.any([a[order][1:] != a[order][:-1] for a in arrays], axis=0)]
            )
            if len(starts) < len(order):
                covered, runs, rows = covered[order], starts, rows.take(order[starts], covered[order[starts]])
        term: Term
        if rows.formula:
            # Which intervals are narrow depends on `near`, and the objective's value must not.
            whole = {"whole": True} if extended or not exact else {}
            separated = separate_likelihood(model, rows.formula, **whole)
            term = separated_term(
                separated, self._arrays(seen, rows), self._widths(seen, rows.formula, near), extended
            )
        else:
            term = RowTerm(self._function(seen, rows, self._arrays(seen, rows), near), predictors(model, {}))
        yield Part(term, covered, rows.sign, runs, rows.mask)
