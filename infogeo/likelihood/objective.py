"""Log-likelihoods of many samples at once, with two derivatives in the unconstrained coordinates.

Arrays have the samples along their last axis. Terms in the data alone are left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from infogeo.compiler.log_density import Columns, column_symbols
from infogeo.compiler.operations import extend
from infogeo.likelihood.row_sums import Tables, centres, kernel_sums, linear_sums, tabulate
from infogeo.likelihood.separation import Staged, stage
from infogeo.likelihood.smoothing import Softened
from infogeo.model import Model

_ROUNDING = np.finfo(float).eps


class Jet(NamedTuple):
    """Log-likelihoods, with the size of their rounding errors, and their derivatives if asked for."""

    value: np.ndarray
    noise: np.ndarray
    gradient: Any = 0.0
    hessian: Any = 0.0


class Part(Protocol):
    """The rows that enter a likelihood in one way, such as the failures or the censored times."""

    def weighted(self, weights: np.ndarray) -> "Part": ...

    def jet(self, points: np.ndarray, samples: np.ndarray, frame: "Frame", derivatives: bool) -> Jet: ...

    def scores(self, point: np.ndarray, frame: "Frame") -> np.ndarray: ...


class Frame(NamedTuple):
    """Derivatives are in ψ, where φ = basis·ψ, and of the likelihood softened this much.

    A basis that whitens the Hessian is applied before any product is formed, so correlated parameters, such
    as an intercept and the slope on a timestamp, lose no digits.
    """

    basis: np.ndarray
    softness: float = 0.0


@dataclass(frozen=True)
class Formula:
    """Rows whose log-likelihood is a staged expression."""

    staged: Staged
    runs: Sequence[Tables]
    settings: tuple[float, ...]
    weights: np.ndarray  # (samples or 1, rows)

    def weighted(self, weights: np.ndarray) -> "Formula":
        return replace(self, weights=weights)

    @cached_property
    def sufficient(self) -> np.ndarray:
        return linear_sums(self.runs, self.weights)

    def _coefficients(self, points: np.ndarray, frame: Frame, derivatives: bool) -> np.ndarray:
        extended = self.runs[0].extended
        program = self.staged.coefficient_jets if derivatives else self.staged.coefficients
        inputs = [*points, *self.settings, frame.softness]
        found = np.empty((len(program.outputs), points.shape[1]), dtype=object if extended else float)
        values = program.run(map(extend, inputs), True) if extended else program.run(inputs)
        for row, value in zip(found, values, strict=True):
            row[:] = value
        return found

    def _jacobian(self, found: np.ndarray, frame: Frame) -> np.ndarray:
        """Return ∂a/∂ψ, as (coefficients, coordinates, points)."""
        count = self.staged.spans[-1].stop
        slopes = np.zeros((count, len(frame.basis), found.shape[1]), dtype=found.dtype)
        for place, slope in zip(self.staged.slopes, found[count + 1 :], strict=False):
            slopes[place] = slope
        return frame.basis.T @ slopes

    def jet(self, points: np.ndarray, samples: np.ndarray, frame: Frame, derivatives: bool) -> Jet:
        staged, spans, total = self.staged, self.staged.spans, len(samples)
        found = self._coefficients(points, frame, derivatives)
        count = spans[-1].stop
        pulls = np.zeros((count, total), dtype=found.dtype)  # ∂l/∂a
        shared = self.sufficient.shape[1] == 1
        pulls[spans[0]] = self.sufficient if shared else self.sufficient.take(samples, axis=1)
        terms = found[spans[0]] * pulls[spans[0]]
        value = terms.sum(axis=0)
        size = np.abs(terms).sum(axis=0) + found[count] * self.weights[0].sum()
        sums = kernel_sums(self.runs, found[:count], self.weights, samples, derivatives)
        if sums:
            value, size = value + sums[staged.entries[0]][0], size + np.abs(sums[staged.entries[0]][0])
        if found.dtype == object:
            size = np.abs(value)
        if not derivatives:
            return Jet(value.astype(float), _ROUNDING * size.astype(float))
        jacobian = self._jacobian(found, frame)
        m = len(frame.basis)
        hessian = np.zeros((m, m, total), dtype=found.dtype)
        for entry, moments in sums.items():
            if entry.left is not None and entry.right is None:
                pulls[spans[entry.left]] = moments
            elif entry.left is not None and entry.right is not None:
                left, right = jacobian[spans[entry.left]], jacobian[spans[entry.right]]
                block = _contract(
                    left, _contract(moments.reshape(len(left), -1, total).swapaxes(0, 1), right)
                )
                hessian += block if entry.left == entry.right else block + block.swapaxes(0, 1)
        if staged.bends:
            bent = np.zeros_like(hessian)
            for (j, a, b), bend in zip(staged.bends, found[count + 1 + len(staged.slopes) :], strict=True):
                bent[a, b] += pulls[j] * bend
                bent[b, a] = bent[a, b]
            hessian += (frame.basis.T @ (frame.basis.T @ bent).reshape(m, -1)).reshape(m, m, total)
        gradient = _contract(jacobian, pulls[:, None])[:, 0]
        return Jet(
            *[np.asarray(array, dtype=float) for array in (value, _ROUNDING * size, gradient, hessian)]
        )

    def scores(self, point: np.ndarray, frame: Frame) -> np.ndarray:
        """Return each row's gradient, as (coordinates, rows)."""
        found = self._coefficients(point[:, None], frame, True)
        jacobian, spans = self._jacobian(found, frame)[..., 0], self.staged.spans
        parts = []
        for run in self.runs:
            part = jacobian[spans[0]].T @ run.statistics[0]
            outputs = run.kernel(found.T, None, True)
            for entry in self.staged.entries:
                if entry.left is not None and entry.right is None:
                    pull = entry.factor * outputs[entry.output] * run.statistics[entry.left]
                    part = part + jacobian[spans[entry.left]].T @ pull
            parts.append(part)
        return np.hstack(parts).astype(float)


def _contract(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return Σ_j left[j, a] right[j, b] for each sample."""
    if left[..., 0].size * right.shape[1] < 400:
        return np.einsum("jat,jbt->abt", left, right)
    stacks = np.ascontiguousarray(left.T), np.ascontiguousarray(right.transpose(2, 0, 1))
    return np.matmul(*stacks).transpose(1, 2, 0)


def formula(
    model: Model, softened: Softened, columns: Columns, near: np.ndarray | None, extended: bool = False
) -> Formula:
    """Return the part for columns (rows,) or (samples, rows). Kinks take their widths `near` a point."""
    staged = stage(model, softened, whole=True) if extended else stage(model, softened)
    arrays = [columns[symbol.name] for symbol in column_symbols(model)]
    with np.errstate(all="ignore"):
        middles = centres(staged, arrays)
        runs = tabulate(staged, arrays, middles, extended)
        gaps = [0.0] * len(staged.gaps.outputs) if near is None else staged.gaps.run([*arrays, *near])
    widths = [
        float(np.median(gap[gap > 0])) if np.any(gap > 0) else float(near is not None)
        for gap in map(np.abs, gaps)
    ]
    return Formula(staged, runs, (*middles, *widths), np.ones((1, runs[-1].rows.stop)))


@dataclass(frozen=True)
class Likelihood:
    """A sum of parts, each with the rows of the data that it covers."""

    parts: tuple[tuple[Part, Any], ...]
    frame: Frame
    size: float  # the number of observations in a sample

    def weighted(self, weights: np.ndarray) -> "Likelihood":
        """Return the likelihoods of samples that take the rows with these weights, (samples, rows)."""
        parts = tuple((part.weighted(weights[:, rows]), rows) for part, rows in self.parts)
        return Likelihood(parts, self.frame, float(weights[0].sum()))

    def framed(self, **changes: Any) -> "Likelihood":
        return replace(self, frame=self.frame._replace(**changes))

    def jet(self, points: np.ndarray, samples: np.ndarray | None = None, derivatives: bool = True) -> Jet:
        """Evaluate each sample at its point, or all at one point. A failure is a value that is not finite."""
        chosen = np.zeros(points.shape[1], dtype=int) if samples is None else samples
        with np.errstate(all="ignore"):
            jets = [part.jet(points, chosen, self.frame, derivatives) for part, _ in self.parts]
            return jets[0] if len(jets) == 1 else Jet(*map(np.add, *jets))

    def scores(self, point: np.ndarray, count: int) -> np.ndarray:
        """Return the gradient of each of the `count` rows, as (coordinates, rows)."""
        found = np.zeros((len(point), count))
        with np.errstate(all="ignore"):
            for part, rows in self.parts:
                found[:, rows] = part.scores(point, self.frame)
        return found
