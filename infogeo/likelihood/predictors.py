"""From each row's derivatives in a base model's coordinates φ to a term of an objective, by the chain rule.

Each φ_a is linear in some of the coordinates β that are estimated: φ_a = X_a β_a + offset. With no
regression, it is one of them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Protocol

import numpy as np

from infogeo.likelihood.objective import Derivatives, Whitening
from infogeo.model import Model
from infogeo.model.linked import LinkedModel, base_of

_PIECE = 30_000  # elements of the arrays that are worked on at once, so that they stay in the cache
_MOST_KEPT_PRODUCTS = 4_000_000


class RowFunction(Protocol):
    """Each row's log-likelihood and its derivatives up to an order, with the axes (points, rows) last."""

    @property
    def cost(self) -> int:
        """How many elements the working arrays have for each point."""

    def __call__(
        self, phi: Sequence[np.ndarray], order: int, smoothing_width: float = 0.0, samples: Any = None
    ) -> Derivatives:
        """Evaluate at coordinates (points, 1) or (points, rows), each on its sample's own rows if any."""


class _Linear(NamedTuple):
    span: slice
    matrix: np.ndarray | None = None  # (coefficients, rows); None for a coordinate that is one of the β
    offset: Any = 0.0


@dataclass(frozen=True)
class Predictors:
    """The matrices are centred, so that products of a covariate's large offset lose no digits.

    Their own coefficients are `centring`·β.
    """

    linear: tuple[_Linear, ...]
    centring: np.ndarray

    def coordinates(self, points: np.ndarray) -> list[np.ndarray]:
        """Return each φ_a, for points as columns."""
        own = self.centring @ points if any(each.matrix is not None for each in self.linear) else points
        return [
            own[span].T if matrix is None else own[span].T @ matrix + offset
            for span, matrix, offset in self.linear
        ]

    def take(self, rows: slice) -> "Predictors":
        """Return them at a run of their rows, with no copy."""
        linear = [
            each if each.matrix is None else _Linear(each.span, each.matrix[:, rows], each.offset[rows])
            for each in self.linear
        ]
        return Predictors(tuple(linear), self.centring)

    def by_row(self, gradient: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Return each row's gradient in ψ, where β = basis·ψ, as (points, rows, coordinates)."""
        parts = [
            g[..., None] if x is None else g[..., None] * x.T
            for (_, x, _), g in zip(self.linear, gradient, strict=True)
        ]
        return np.concatenate(parts, axis=-1) @ (self.centring @ basis)

    @cached_property
    def _products(self) -> dict[tuple[int, int], np.ndarray]:
        return {}

    def _cross(self, a: int, b: int, values: np.ndarray) -> np.ndarray:
        """Return Σ values·x_a x_bᵀ over the rows, as (x_a, x_b, points)."""
        left, right = self.linear[a].matrix, self.linear[b].matrix
        if left is None or right is None:
            one = right if left is None else left
            sums = values.sum(axis=1)[None] if one is None else one @ values.T
            return sums[None] if left is None else sums[:, None]
        # A matrix times its own transpose is half the work.
        if a == b and len(values) == 1 and values.max() <= 0:
            scaled = left * np.sqrt(-values)
            return -(scaled @ scaled.T)[..., None]
        if len(values) < 8 or left.size * len(right) > _MOST_KEPT_PRODUCTS:
            return np.moveaxis((left * values[:, None]) @ right.T, 0, -1)
        if (a, b) not in self._products:
            self._products[a, b] = (left[:, None] * right).reshape(-1, left.shape[1])
        return (self._products[a, b] @ values.T).reshape(len(left), len(right), -1)

    def summed(self, gradient: np.ndarray, hessian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sums over the rows of weighted derivatives, in the centred coefficients."""
        size, count = len(self.centring), gradient.shape[1]
        first, second = np.empty((size, count)), np.empty((size, size, count))
        for (span, matrix, _), values in zip(self.linear, gradient, strict=True):
            first[span] = values.sum(axis=1) if matrix is None else matrix @ values.T
        for a, b in combinations_with_replacement(range(len(self.linear)), 2):
            block = second[self.linear[a].span, self.linear[b].span] = self._cross(a, b, hessian[a, b])
            second[self.linear[b].span, self.linear[a].span] = block.swapaxes(0, 1)
        return first, second


def predictors(model: Model, columns: Mapping[str, np.ndarray], rows: Any = ...) -> Predictors:
    """Return a model's predictors at some rows of its covariates."""
    varying = {each.parameter: each for each in model.predictors} if isinstance(model, LinkedModel) else {}
    linear: list[_Linear] = []
    centring = np.eye(len(model.parameters))
    for name in base_of(model).parameters:
        first = linear[-1].span.stop if linear else 0
        if (each := varying.get(name)) is None or not (each.offsets or any(c.parts for c in each.columns)):
            linear.append(_Linear(slice(first, first + 1)))
            continue
        values = [
            np.atleast_1d(columns[c.key])[rows] if c.parts else 1.0 for c in (*each.columns, *each.offsets)
        ]
        table, count = np.array(np.broadcast_arrays(*values)), len(each.columns)
        if count and not each.columns[0].parts:
            centring[first, first + 1 : first + count] = means = table[1:count].mean(axis=1)
            table[1:count] -= means[:, None]
        linear.append(_Linear(slice(first, first + count), table[:count], table[count:].sum(axis=0)))
    return Predictors(tuple(linear), centring)


@dataclass(frozen=True)
class RowTerm:
    """A weighted sum of a row function."""

    function: RowFunction
    predictors: Predictors
    weights: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))  # (samples or 1, rows)

    def weighted(self, weights: np.ndarray) -> "RowTerm":
        return replace(self, weights=weights)

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray, whitening: Whitening, derivatives: bool
    ) -> Derivatives:
        stride, pieces = max(1, _PIECE // self.function.cost), []
        shared = None
        for first in range(0, len(samples), stride):
            chosen = samples[first : first + stride]
            weights = self.weights[chosen] if len(self.weights) > 1 else self.weights
            at = points if points.shape[1] == 1 else points[:, first : first + stride]
            rows = shared or self.function(
                self.predictors.coordinates(at), 2 * derivatives, whitening.smoothing_width, chosen
            )
            if points.shape[1] == 1 and len(rows.value) < len(chosen):
                shared = rows
            weighted = [_weighted(array, weights, len(chosen)) for array in rows[: 2 + 2 * derivatives]]
            sums = [array.sum(axis=1) for array in weighted[:2]]
            pieces.append([*sums, *self.predictors.summed(*weighted[2:])] if derivatives else sums)
        found = Derivatives(*(np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True)))
        if not derivatives:
            return found
        turn, m = (self.predictors.centring @ whitening.basis).T, len(points)
        halfway = (turn @ found.hessian.reshape(m, -1)).reshape(m, m, -1).swapaxes(0, 1)
        return found._replace(
            gradient=turn @ found.gradient, hessian=(turn @ halfway.reshape(m, -1)).reshape(m, m, -1)
        )

    def scores(self, point: np.ndarray, whitening: Whitening) -> np.ndarray:
        rows = self.function(self.predictors.coordinates(point[:, None]), 1, whitening.smoothing_width)
        return self.predictors.by_row(rows.gradient, whitening.basis)[0].T


def _weighted(array: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """A row that a resample leaves out may be outside its support."""
    found = array * weights
    if not weights.all() and not np.isfinite(found.sum()):
        found = np.where(weights > 0, found, 0)
    return np.broadcast_to(found, (*found.shape[:-2], count, found.shape[-1]))
