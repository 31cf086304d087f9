"""From each row's derivatives in a model's coordinates to a term of an objective, by the chain rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from infogeo.likelihood.objective import Derivatives, Whitening

_PIECE = 30_000  # elements of the arrays that are worked on at once, so that they stay in the cache


class RowFunction(Protocol):
    """Each row's log-likelihood and derivatives, with the axes (points, rows) last."""

    @property
    def cost(self) -> int:
        """How many elements the working arrays have for each point."""

    def __call__(self, phi: Sequence[np.ndarray], smoothing_width: float, derivatives: bool) -> Derivatives:
        """Evaluate at coordinates of the shape (points, 1) or (points, rows)."""


@dataclass(frozen=True)
class RowTerm:
    """A weighted sum of a row function."""

    function: RowFunction
    weights: np.ndarray  # (samples or 1, rows)

    def weighted(self, weights: np.ndarray) -> "RowTerm":
        return replace(self, weights=weights)

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray, whitening: Whitening, derivatives: bool
    ) -> Derivatives:
        stride = len(samples) if points.shape[1] == 1 else max(1, _PIECE // self.function.cost)
        pieces = []
        for first in range(0, len(samples), stride):
            chosen = samples[first : first + stride]
            weights = self.weights[chosen if len(self.weights) > 1 else 0 * chosen]
            rows = self.function(
                list(points[:, first : first + stride, None]), whitening.smoothing_width, derivatives
            )
            pieces.append([_weighted_sum(array, weights) for array in rows[: 4 if derivatives else 2]])
        found, basis = (
            Derivatives(*(np.concatenate(a, axis=-1) for a in zip(*pieces, strict=True))),
            whitening.basis,
        )
        if not derivatives:
            return found
        return found._replace(
            gradient=basis.T @ found.gradient,
            hessian=np.einsum("ai,ajt->ijt", basis, basis.T @ found.hessian),
        )

    def scores(self, point: np.ndarray, whitening: Whitening) -> np.ndarray:
        return (
            whitening.basis.T
            @ self.function(list(point[:, None, None]), whitening.smoothing_width, True).gradient[:, 0]
        )


def _weighted_sum(array: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum over the last axis. A row that a resample leaves out may be outside its support."""
    found = np.vecdot(array, weights)
    return found if np.isfinite(found).all() else np.where(weights > 0, array * weights, 0).sum(axis=-1)
