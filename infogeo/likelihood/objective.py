"""Log-likelihoods of many samples at once, with two derivatives in the unconstrained coordinates.

Arrays have the samples along their last axis. Terms in the data alone are left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from infogeo.compiler.log_density import Columns
from infogeo.compiler.operations import extend
from infogeo.likelihood.row_sums import RowBlock, centres, linear_sums, nonlinear_sums, tabulate
from infogeo.likelihood.separation import SeparatedLikelihood, separate_likelihood
from infogeo.likelihood.smoothing import Smoothed
from infogeo.model import Model

_ROUNDING = np.finfo(float).eps


class Derivatives(NamedTuple):
    """Log-likelihoods, with the size of their rounding errors, and their derivatives if asked for."""

    value: np.ndarray
    noise: np.ndarray
    gradient: Any = 0.0
    hessian: Any = 0.0


class Part(Protocol):
    """The rows that enter a likelihood in one way, such as the failures or the censored times."""

    def weighted(self, weights: np.ndarray) -> "Part": ...

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray, whitening: "Whitening", derivatives: bool
    ) -> Derivatives: ...

    def scores(self, point: np.ndarray, whitening: "Whitening") -> np.ndarray: ...


class Whitening(NamedTuple):
    """Derivatives are in ψ, where φ = basis·ψ, and of the likelihood softened this much.

    A basis that whitens the Hessian is applied before any product is formed, so correlated parameters, such
    as an intercept and the slope on a timestamp, lose no digits.
    """

    basis: np.ndarray
    smoothing_width: float = 0.0


@dataclass(frozen=True)
class Formula:
    """Rows whose log-likelihood is a staged expression."""

    separated: SeparatedLikelihood
    blocks: Sequence[RowBlock]
    settings: tuple[float, ...]
    weights: np.ndarray  # (samples or 1, rows)

    def weighted(self, weights: np.ndarray) -> "Formula":
        return replace(self, weights=weights)

    @cached_property
    def sufficient(self) -> np.ndarray:
        return linear_sums(self.blocks, self.weights)

    def _coefficients(self, points: np.ndarray, whitening: Whitening, derivatives: bool) -> np.ndarray:
        extended = self.blocks[0].extended
        program = self.separated.coefficient_derivatives if derivatives else self.separated.coefficients
        inputs = [*points, *self.settings, whitening.smoothing_width]
        found = np.empty((len(program.outputs), points.shape[1]), dtype=object if extended else float)
        values = program.run(map(extend, inputs), True) if extended else program.run(inputs)
        for row, value in zip(found, values, strict=True):
            row[:] = value
        return found

    def _jacobian(self, found: np.ndarray, whitening: Whitening) -> np.ndarray:
        """Return ∂a/∂ψ, as (coefficients, coordinates, points)."""
        count = self.separated.spans[-1].stop
        slopes = np.zeros((count, len(whitening.basis), found.shape[1]), dtype=found.dtype)
        for place, slope in zip(self.separated.slopes, found[count + 1 :], strict=False):
            slopes[place] = slope
        return whitening.basis.T @ slopes

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray, whitening: Whitening, derivatives: bool
    ) -> Derivatives:
        separated, spans, total = self.separated, self.separated.spans, len(samples)
        found = self._coefficients(points, whitening, derivatives)
        count = spans[-1].stop
        dl_da = np.zeros((count, total), dtype=found.dtype)  # ∂l/∂a
        shared = self.sufficient.shape[1] == 1
        dl_da[spans[0]] = self.sufficient if shared else self.sufficient.take(samples, axis=1)
        terms = found[spans[0]] * dl_da[spans[0]]
        value = terms.sum(axis=0)
        size = np.abs(terms).sum(axis=0) + found[count] * self.weights[0].sum()
        sums = nonlinear_sums(self.blocks, found[:count], self.weights, samples, derivatives)
        if sums:
            value, size = value + sums[separated.entries[0]][0], size + np.abs(sums[separated.entries[0]][0])
        if found.dtype == object:
            size = np.abs(value)
        if not derivatives:
            return Derivatives(value.astype(float), _ROUNDING * size.astype(float))
        jacobian = self._jacobian(found, whitening)
        m = len(whitening.basis)
        hessian = np.zeros((m, m, total), dtype=found.dtype)
        for entry, moments in sums.items():
            if entry.left is not None and entry.right is None:
                dl_da[spans[entry.left]] = moments
            elif entry.left is not None and entry.right is not None:
                left, right = jacobian[spans[entry.left]], jacobian[spans[entry.right]]
                hessian_block = _contract(
                    left, _contract(moments.reshape(len(left), -1, total).swapaxes(0, 1), right)
                )
                hessian += (
                    hessian_block
                    if entry.left == entry.right
                    else hessian_block + hessian_block.swapaxes(0, 1)
                )
        if separated.bends:
            bent = np.zeros_like(hessian)
            for (j, a, b), bend in zip(
                separated.bends, found[count + 1 + len(separated.slopes) :], strict=True
            ):
                bent[a, b] += dl_da[j] * bend
                bent[b, a] = bent[a, b]
            hessian += (whitening.basis.T @ (whitening.basis.T @ bent).reshape(m, -1)).reshape(m, m, total)
        gradient = _contract(jacobian, dl_da[:, None])[:, 0]
        return Derivatives(
            *[np.asarray(array, dtype=float) for array in (value, _ROUNDING * size, gradient, hessian)]
        )

    def scores(self, point: np.ndarray, whitening: Whitening) -> np.ndarray:
        """Return each row's gradient, as (coordinates, rows)."""
        found = self._coefficients(point[:, None], whitening, True)
        jacobian, spans = self._jacobian(found, whitening)[..., 0], self.separated.spans
        parts = []
        for block in self.blocks:
            part = jacobian[spans[0]].T @ block.statistics[0]
            outputs = block.nonlinear_part(found.T, None, True)
            for entry in self.separated.entries:
                if entry.left is not None and entry.right is None:
                    dl_da = entry.factor * outputs[entry.output] * block.statistics[entry.left]
                    part = part + jacobian[spans[entry.left]].T @ dl_da
            parts.append(part)
        return np.hstack(parts).astype(float)


def _contract(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return Σ_j left[j, a] right[j, b] for each sample."""
    if left[..., 0].size * right.shape[1] < 400:
        return np.einsum("jat,jbt->abt", left, right)
    stacks = np.ascontiguousarray(left.T), np.ascontiguousarray(right.transpose(2, 0, 1))
    return np.matmul(*stacks).transpose(1, 2, 0)


def formula(
    model: Model, smoothed: Smoothed, columns: Columns, near: np.ndarray | None, extended: bool = False
) -> Formula:
    """Return the part for columns (rows,) or (samples, rows). Kinks take their widths `near` a point."""
    separated = (
        separate_likelihood(model, smoothed, whole=True) if extended else separate_likelihood(model, smoothed)
    )
    arrays = [columns[symbol.name] for symbol in model.column_symbols]
    with np.errstate(all="ignore"):
        middles = centres(separated, arrays)
        blocks = tabulate(separated, arrays, middles, extended)
        gaps = [0.0] * len(separated.gaps.outputs) if near is None else separated.gaps.run([*arrays, *near])
    widths = [
        float(np.median(gap[gap > 0])) if np.any(gap > 0) else float(near is not None)
        for gap in map(np.abs, gaps)
    ]
    return Formula(separated, blocks, (*middles, *widths), np.ones((1, blocks[-1].rows.stop)))


@dataclass(frozen=True)
class Objective:
    """A sum of parts, each with the rows of the data that it covers."""

    parts: tuple[tuple[Part, Any], ...]
    whitening: Whitening
    size: float  # the number of observations in a sample

    def weighted(self, weights: np.ndarray) -> "Objective":
        """Return the likelihoods of samples that take the rows with these weights, (samples, rows)."""
        parts = tuple((part.weighted(weights[:, rows]), rows) for part, rows in self.parts)
        return Objective(parts, self.whitening, float(weights[0].sum()))

    def with_whitening(self, **changes: Any) -> "Objective":
        return replace(self, whitening=self.whitening._replace(**changes))

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray | None = None, derivatives: bool = True
    ) -> Derivatives:
        """Evaluate each sample at its point, or all at one point. A failure is a value that is not finite."""
        chosen = np.zeros(points.shape[1], dtype=int) if samples is None else samples
        with np.errstate(all="ignore"):
            jets = [part.evaluate(points, chosen, self.whitening, derivatives) for part, _ in self.parts]
            return jets[0] if len(jets) == 1 else Derivatives(*map(np.add, *jets))

    def scores(self, point: np.ndarray, count: int) -> np.ndarray:
        """Return the gradient of each of the `count` rows, as (coordinates, rows)."""
        found = np.zeros((len(point), count))
        with np.errstate(all="ignore"):
            for part, rows in self.parts:
                found[:, rows] = part.scores(point, self.whitening)
        return found
