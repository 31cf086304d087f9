"""A term of a likelihood from its separated form: the fast path, for rows that have a formula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from infogeo.compiler.operations import extend
from infogeo.likelihood.objective import Derivatives, Whitening
from infogeo.likelihood.row_sums import RowBlock, centres, linear_sums, nonlinear_sums, tabulate
from infogeo.likelihood.separation import SeparatedLikelihood

_ROUNDING = np.finfo(float).eps


@dataclass(frozen=True)
class SeparatedTerm:
    """Rows whose log-likelihood is a separated expression."""

    separated: SeparatedLikelihood
    blocks: Sequence[RowBlock]
    settings: tuple[float, ...]
    weights: np.ndarray  # (samples or 1, rows)

    def weighted(self, weights: np.ndarray) -> "SeparatedTerm":
        return replace(self, weights=weights)

    @cached_property
    def sufficient(self) -> np.ndarray:
        return linear_sums(self.blocks, self.weights)

    @cached_property
    def total(self) -> float:
        return float(self.weights[0].sum())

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
        jacobian = np.zeros((count, len(whitening.basis), found.shape[1]), dtype=found.dtype)
        for place, slope in zip(self.separated.jacobian, found[count + 1 :], strict=False):
            jacobian[place] = slope
        return whitening.basis.T @ jacobian

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray, whitening: Whitening, derivatives: bool
    ) -> Derivatives:
        separated, spans, total = self.separated, self.separated.spans, len(samples)
        found = self._coefficients(points, whitening, derivatives)
        count = spans[-1].stop
        dl_da = np.zeros((count, total), dtype=found.dtype)
        shared = self.sufficient.shape[1] == 1
        dl_da[spans[0]] = self.sufficient if shared else self.sufficient.take(samples, axis=1)
        terms = found[spans[0]] * dl_da[spans[0]]
        value = terms.sum(axis=0)
        size = np.abs(terms).sum(axis=0) + found[count] * self.total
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
                cross = _contract(
                    left, _contract(moments.reshape(len(left), -1, total).swapaxes(0, 1), right)
                )
                hessian += cross if entry.left == entry.right else cross + cross.swapaxes(0, 1)
        if separated.second_derivatives:
            curved = np.zeros_like(hessian)
            for (j, a, b), second in zip(
                separated.second_derivatives, found[count + 1 + len(separated.jacobian) :], strict=True
            ):
                curved[a, b] += dl_da[j] * second
                curved[b, a] = curved[a, b]
            hessian += (whitening.basis.T @ (whitening.basis.T @ curved).reshape(m, -1)).reshape(m, m, total)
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
            outputs = block.without_underflow(block.nonlinear_part(found.T, None, True))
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


@np.errstate(all="ignore")
def separated_term(
    separated: SeparatedLikelihood, arrays: Sequence[np.ndarray], widths: Sequence[float], extended: bool
) -> SeparatedTerm:
    """Return the term for columns of the shape (rows,) or (samples, rows)."""
    middles = centres(separated, arrays)
    blocks = tabulate(separated, arrays, middles, extended)
    return SeparatedTerm(separated, blocks, (*middles, *widths), np.ones((1, blocks[-1].rows.stop)))
