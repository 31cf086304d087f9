"""The log-likelihoods of rows that have a formula, log f or log P, one row at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from infogeo.compiler.log_space import stabilise
from infogeo.compiler.program import Program, assemble
from infogeo.likelihood.objective import Derivatives
from infogeo.likelihood.smoothing import NO_SMOOTHING, SMOOTHING_WIDTH, UPPER, Smoothed
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.derivatives import partials

_NEAR_ZERO = 1e-150
_ROUNDING = 4 * np.finfo(float).eps


@lru_cache(maxsize=256)
def _program(model: Model, formula: Smoothed, order: int, whole: bool) -> Program:
    """Return the program for the formula and its derivatives in φ, and last for its condition."""
    coordinates, rows = unconstrained(model), (*model.column_symbols, UPPER)
    value = stabilise(formula.expression.xreplace(coordinates.parameters))
    if not whole:
        value = value.as_independent(*coordinates.symbols, as_Add=True)[1]
    outputs = [
        *partials(value, coordinates.symbols, order).values(),
        formula.inside.xreplace(coordinates.parameters),
    ]
    return assemble(
        (*rows, *coordinates.symbols, *[w for _, w in formula.kinks], SMOOTHING_WIDTH), outputs, rows
    )


@dataclass(frozen=True, eq=False)
class FormulaRows:
    model: Model
    formula: Smoothed
    arrays: Sequence[np.ndarray]  # the columns, (rows,) or (samples, rows)
    widths: Sequence[float]  # of the kinks
    whole: bool = True  # whether the terms in the data alone are kept

    @property
    def cost(self) -> int:
        return self.arrays[0].shape[-1]

    @cached_property
    def _zeros(self) -> list[int]:
        """The places of the covariates that are zero in some row."""
        covariates = range(len(self.model.variables), len(self.model.column_symbols))
        return [own for own in covariates if not self.arrays[own].all()]

    def __call__(
        self, phi: Sequence[np.ndarray], order: int, smoothing_width: float = 0.0, samples: Any = None
    ) -> Derivatives:
        arrays, m = [array if array.ndim == 1 else array[samples] for array in self.arrays], len(phi)
        settings = [*[width or 1.0 for width in self.widths], smoothing_width or NO_SMOOTHING]
        value, *rest, inside = _program(self.model, self.formula, order, self.whole).run(
            [*arrays, *phi, *settings]
        )
        if order and self._zeros and not all(np.isfinite(np.sum(each)) for each in rest):
            # At a dose of zero, a power's derivative is 0·log 0, and has the value that its neighbours have.
            nudged = [
                np.where(each == 0, _NEAR_ZERO, each) if own in self._zeros else each
                for own, each in enumerate(arrays)
            ]
            limits = _program(self.model, self.formula, order, self.whole).run([*nudged, *phi, *settings])[
                1:-1
            ]
            rest = [np.where(np.isnan(each), limit, each) for each, limit in zip(rest, limits, strict=True)]
        shape = np.broadcast_shapes(*[each.shape for each in (*arrays, *phi)])
        value = np.broadcast_to(value if np.all(inside) else np.where(inside, value, -np.inf), shape)
        gradient, hessian = np.empty((m * (order > 0), *shape)), np.empty((m * (order > 1), m, *shape))
        for row, each in zip(gradient, rest, strict=False):
            row[...] = each
        for (a, b), each in zip(combinations_with_replacement(range(m), 2), rest[m:], strict=False):
            hessian[a, b] = hessian[b, a] = each
        return Derivatives(value, _ROUNDING * (np.abs(value) + 1), gradient, hessian)
