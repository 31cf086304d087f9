"""The likelihood of right-censored rows by quadrature, where the survival function has no closed form.

The nodes are laid once, near the estimate, and serve for every resample. Every evaluation measures its own
error, and reports it as noise.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from infogeo.compiler.log_density import Columns, stable_log_density
from infogeo.compiler.log_space import stabilise
from infogeo.compiler.program import Program, assemble
from infogeo.likelihood.interval_nodes import Layout, lay_out, roughness
from infogeo.likelihood.objective import Derivatives, Whitening
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.structure import support_conditions

_PIECE = 30_000


@lru_cache(maxsize=128)
def _jet_program(model: Model) -> tuple[Program, int]:
    """Return the program for l, l_a and l_ab in φ, then the moving conditions, and their number."""
    coordinates, rows = unconstrained(model), model.column_symbols
    value = stabilise(stable_log_density(model).xreplace(coordinates.parameters))
    slopes = [value.diff(phi) for phi in coordinates.symbols]
    bends = [
        slopes[a].diff(coordinates.symbols[b]) for a, b in zip(*np.triu_indices(len(slopes)), strict=True)
    ]
    moving = [
        c.xreplace(coordinates.parameters)
        for c in support_conditions(model)
        if c.has(*coordinates.parameters)
    ]
    return assemble((*rows, *coordinates.symbols), [value, *slopes, *bends, *moving], rows), len(moving)


@dataclass(frozen=True)
class Tails:
    """Censored rows, as a part of a likelihood."""

    model: Model
    layout: Layout
    weights: np.ndarray

    def weighted(self, weights: np.ndarray) -> "Tails":
        return replace(self, weights=weights)

    def _gather(self, panels: np.ndarray) -> np.ndarray:
        if self.layout.shared:
            return np.cumsum(panels[..., ::-1], axis=-1)[..., -1 - self.layout.firsts]
        return np.add.reduceat(panels, self.layout.firsts, axis=-1)

    def _rows(self, points: np.ndarray) -> Derivatives:
        """Return each row's jet in φ, with the axes (points, rows) last."""
        program, conditions = _jet_program(self.model)
        m, shape = len(points), (points.shape[1], *self.layout.log_weights.shape)
        value, *rest = program.run([*self.layout.nodes, *points[:, :, None, None]])
        for _ in range(conditions):
            value = np.where(rest.pop(), value, -np.inf)
        masses = np.broadcast_to(np.exp(value + self.layout.log_weights), shape)
        empty = masses == 0
        if empty.any():
            rest = [np.where(empty, 0.0, term) if np.size(term) > len(masses) else term for term in rest]
        terms = [np.broadcast_to(term, shape) for term in rest]
        panels = masses.sum(axis=-1)
        survival = self._gather(panels)
        pulled = [masses * slope for slope in terms[:m]]
        gradient = self._gather(np.array([part.sum(axis=-1) for part in pulled])) / survival
        hessian = np.empty((m, *gradient.shape))
        for a, b, bend in zip(*np.triu_indices(m), terms[m:], strict=True):
            moment = self._gather(np.vecdot(masses, bend) + np.vecdot(pulled[a], terms[b]))
            hessian[a, b] = hessian[b, a] = moment / survival - gradient[a] * gradient[b]
        error = self._gather(roughness(masses)) + panels[:, self.layout.lasts]
        return Derivatives(np.log(survival), error / survival, gradient, hessian)

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray, whitening: Whitening, derivatives: bool
    ) -> Derivatives:
        stride = len(samples) if points.shape[1] == 1 else max(1, _PIECE // self.layout.log_weights.size)
        pieces = []
        for first in range(0, len(samples), stride):
            chosen = samples[first : first + stride]
            weights = self.weights[chosen if len(self.weights) > 1 else 0 * chosen]
            rows = self._rows(points[:, first : first + stride])
            pieces.append([np.where(weights > 0, array * weights, 0).sum(axis=-1) for array in rows])
        value, noise, gradient, hessian = (np.concatenate(a, axis=-1) for a in zip(*pieces, strict=True))
        basis = whitening.basis
        return Derivatives(
            value, noise, basis.T @ gradient, np.einsum("ai,ajt->ijt", basis, basis.T @ hessian)
        )

    def scores(self, point: np.ndarray, whitening: Whitening) -> np.ndarray:
        return whitening.basis.T @ self._rows(point[:, None]).gradient[:, 0]


def tails(model: Model, columns: Columns, parameters: np.ndarray, width: float) -> Tails:
    """Return the part for censored rows, with nodes that suit these parameters and the data's `width`."""
    layout = lay_out(model, columns, parameters, width)
    return Tails(model, layout, np.ones((1, len(layout.firsts))))
