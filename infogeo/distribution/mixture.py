"""Mixtures of a model's members: the log-density in cache-sized blocks, and its `Univariate`.

Points are tried by the quickest `Factorisation` first. Those past its error bound go to the next, and at
last to the checked log-density, one term at a time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.compiler.log_density import (
    Columns,
    atom_masses,
    atom_places,
    has_large_terms,
    in_support,
    log_density,
)
from infogeo.distribution.mixture_products import Factorisation, factorisation, factors
from infogeo.distribution.univariate import Univariate
from infogeo.model import Model
from infogeo.model.structure import support_moves
from infogeo.quadrature.integrand import (
    Atoms,
    DensityBatch,
    at_rows,
    ends_and_breakpoints,
    given_no_atom,
    member_densities,
)

_TERMS = 2**17
_MEMBERS = 2**13
_POINTS = 2**16
# Below so many terms, setting up the products costs more than it saves: in doubles, and in more digits.
_FEW_TERMS, _FEW_LARGE_TERMS = 80_000, 5000
# Whether powers are multiplied out, and the error bound that is then allowed. The second is loose because
# what exceeds it would need extended precision for every term.
_FACTORISATIONS = ((True, 1e-10), (False, 2e-6))


def blocks(count: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(first, first + size) for first in range(0, count, size))


def _log_mean(logs: Callable[[slice], np.ndarray], count: int, weights: np.ndarray) -> np.ndarray:
    """Return log Σ w exp(logs) at each point. Only a sum that leaves the range of doubles needs a shift."""
    result, rows = np.empty(count), max(_TERMS // len(weights), 1)
    reusable = count > rows  # writing over the terms is quicker, until a block needs them again
    for block in blocks(count, rows):
        terms = logs(block)
        sums = np.exp(terms, out=terms if reusable else None) @ weights
        result[block] = np.log(sums)
        if not (sums.min() > 1e-280 and sums.max() < np.inf):
            lost = ~((sums > 1e-280) & (sums < np.inf))
            terms, reusable = logs(block) if reusable else terms, False
            top = terms[lost].max(axis=1)
            shifted = np.log(np.exp(np.maximum(terms[lost] - top[:, None], -700)) @ weights)
            result[block][lost] = np.where(np.isfinite(top), top + shifted, top)
    return result


def _named(model: Model, points: np.ndarray) -> dict[str, np.ndarray]:
    return {symbol.name: column for symbol, column in zip(model.column_symbols, points, strict=True)}


def _by_products(
    model: Model,
    way: Factorisation,
    points: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
    first: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log-density and a bound on its error. `first` is the log-density of the first member."""
    place = int(np.where(np.isfinite(first), first, -np.inf).argmax())
    heights = None if way.rest else log_density(model)(_named(model, points[:, place]), list(members))
    parts, fixed = factors(way, points, members, place, heights), way.fixed.run(members)

    def logs(block: slice) -> np.ndarray:
        if way.rest is None:
            return parts.statistics[block] @ parts.coefficients
        products = [parts.statistics[block, span] @ parts.coefficients[span] for span in way.spans]
        columns = points[:, block, None]
        (value,) = way.rest.run_in_place(products, [*columns, *members, *fixed])
        if value.shape != (shape := (len(columns[0]), len(weights))):
            value = value + np.zeros(shape)
        if not way.moving:
            return value
        if not (way.guarded and np.isfinite(first[block]).all()):
            return np.where(in_support(model)(_named(model, columns), list(members)), value, -np.inf)
        if len(doubtful := np.flatnonzero(~np.isfinite(value.sum(axis=0)))):
            inside = in_support(model)(_named(model, columns), list(members[:, doubtful]))
            value[:, doubtful] = np.where(inside, value[:, doubtful], -np.inf)
        return value

    result = _log_mean(logs, points.shape[1], weights) + (0 if way.rest else first)
    true_zero = (result == -np.inf) & (way.rest is not None and not way.fragile)
    error = np.where(np.isfinite(result), parts.error / np.maximum(np.abs(result) / 10, 1), np.inf)
    return result, np.where(true_zero & np.isfinite(parts.error), 0, error)


def _log_block(model: Model, points: np.ndarray, members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    result, live = np.full(points.shape[1], np.nan), np.arange(points.shape[1])
    evaluate, columns, terms = log_density(model), _named(model, points), len(live) * len(weights)
    costly = terms > _FEW_TERMS or (
        terms > _FEW_LARGE_TERMS and has_large_terms(model)(columns, list(members[:, 0]))
    )
    if costly and len(weights) > 8 and len(live) > 1:
        first = evaluate(columns, list(members[:, 0]))
        inside = np.isfinite(points).all(axis=0)
        if not support_moves(model):
            inside &= in_support(model)(columns, list(members[:, 0]))
        result[~inside], live = first[~inside], live[inside]
        errors = np.full(len(result), np.inf)
        for multiply_out, accuracy in _FACTORISATIONS:
            if len(live):
                way = factorisation(model, multiply_out)
                value, error = _by_products(model, way, points[:, live], members, weights, first[live])
                better = error < errors[live]
                result[live[better]], errors[live[better]] = value[better], error[better]
                live = live[errors[live] > accuracy]
    rest = points[:, live, None]
    result[live] = _log_mean(
        lambda block: evaluate(_named(model, rest[:, block]), list(members)), len(live), weights
    )
    return result


@one_thread()
def log_mixture(
    model: Model, members: np.ndarray, columns: Columns, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return log Σ w_t p(columns; members[t]), in the shape to which the columns broadcast."""
    arrays = np.broadcast_arrays(*[np.asarray(columns[s.name], dtype=float) for s in model.column_symbols])
    weights = np.full(len(members), 1 / len(members)) if weights is None else weights
    result = np.full(arrays[0].size, -np.inf)
    with np.errstate(all="ignore"):
        for block in blocks(len(result), _POINTS):
            points = np.array([array.flat[block] for array in arrays])
            for some in blocks(len(members), _MEMBERS):
                part = _log_block(model, points, np.ascontiguousarray(members[some].T), weights[some])
                result[block] = np.logaddexp(result[block], part)
    return result.reshape(arrays[0].shape)


@dataclass(frozen=True)
class Mixture:
    """Distinct members and their weights. The first member is a central one.

    `log_factor` is the logarithm of a further factor, after which the total mass is at least one.
    """

    model: Model
    members: np.ndarray
    weights: np.ndarray
    log_factor: Callable[[Columns], np.ndarray] | None = None

    def log_density(self, columns: Columns) -> np.ndarray:
        value = log_mixture(self.model, self.members, columns, self.weights)
        if self.log_factor and np.any(inside := np.isfinite(value)):
            value[inside] += self.log_factor(
                {n: np.broadcast_to(c, value.shape)[inside] for n, c in columns.items()}
            )
        return value

    def densities(self, columns: Columns, count: int) -> DensityBatch:
        """Return the mixture along its last variable, at each of `count` rows of the other columns."""
        name = list(self.model.variables)[-1]
        central = member_densities(self.model, np.tile(self.members[0], (count, 1)), columns)
        if len(self.weights) == 1 and not self.log_factor:
            return central
        low, high = self.ends(name, columns, count)
        along = lambda rows, x: self.log_density({**at_rows(columns, rows), name: x})  # noqa: E731
        atoms = self.atoms(columns, count)
        return DensityBatch(
            given_no_atom(along, atoms),
            central.rough_log_density,
            low,
            high,
            central.breakpoints,
            central.has_breaks,
            central.integer,
            atoms,
        )

    def atoms(self, columns: Columns, count: int) -> Atoms | None:
        """Return the mixture's point masses at each row."""
        if not self.model.atoms:
            return None
        masses = np.empty((count, len(self.model.atoms)))
        for block in blocks(count, _TERMS // len(self.weights)):
            given = at_rows(columns, np.arange(count)[block])
            masses[block] = self.weights @ atom_masses(self.model)(given, list(self.members.T))
        return Atoms(atom_places(self.model), masses)

    def ends(self, name: str, columns: Columns, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the lowest and the highest of the members' ends, at each row."""
        members = self.members if support_moves(self.model) else self.members[:1]
        low, high = np.empty(count), np.empty(count)
        for block in blocks(count, 8 * _TERMS // len(members)):
            lows, highs, *_ = ends_and_breakpoints(
                self.model, name, at_rows(columns, np.arange(count)[block]), list(members.T)
            )
            low[block], high[block] = lows.min(axis=-1), highs.max(axis=-1)
        return low, high

    def univariate(self, columns: Columns, count: int) -> Univariate:
        """Return the distribution of the one variable, at each of `count` rows of the covariates."""
        if len(self.weights) == 1:
            return Univariate(self.densities(columns, count), normalised=not self.log_factor)
        members = lru_cache(maxsize=4)(partial(self._members, columns))
        return Univariate(
            self.densities(columns, count), members, float(np.clip(self.weights.min() / 10, 1e-8, 1e-7))
        )

    def _members(self, columns: Columns, row: int) -> tuple[Univariate, np.ndarray]:
        repeated = {name: np.full(len(self.weights), column[row]) for name, column in columns.items()}
        densities = member_densities(self.model, self.members, repeated)
        weights = self.weights * (densities.atoms.rest if densities.atoms else 1)
        return Univariate(replace(densities, atoms=None)), weights / weights.sum()


def mixture(model: Model, estimates: np.ndarray, weights: np.ndarray | None = None) -> Mixture:
    """Return the mixture of T × m estimates. With no weights they are equal, and alike ones are merged."""
    if not estimates.shape[1]:
        return Mixture(model, estimates[:1], np.ones(1))
    if weights is None:
        estimates, weights = np.unique(estimates, axis=0, return_counts=True)
    ranks = np.argsort(np.argsort(estimates, axis=0), axis=0) / len(estimates)
    order = np.argsort(np.abs(ranks - 0.5).max(axis=1), kind="stable")
    return Mixture(model, estimates[order], weights[order] / weights.sum())
