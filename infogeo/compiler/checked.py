"""From sympy expressions to functions of arrays that are right, or say that there is no real value.

Doubles do the work. The elements whose digits were lost, to overflow, to cancellation or at a removable
singularity, are found from a running bound on the error and are done again in extended precision.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.log_space import stabilise
from infogeo.compiler.operations import EXTENDED, extend
from infogeo.compiler.program import Program, assemble

_TOLERANCE = 1e-8
_NUDGE = EXTENDED.ldexp(1, -66)


@dataclass(frozen=True)
class CheckedProgram:
    """Expressions as a function of arrays. Every result has the shape to which all the arrays broadcast."""

    program: Program

    def __call__(self, *arrays: Any, where: Any = True) -> list[np.ndarray]:
        """Return the values to eight digits of their typical size, at the elements `where` at least."""
        inputs, shape = _inputs(arrays)
        results, lost = self._in_doubles(inputs, shape)
        return self.repair(results, inputs, lost & where)

    def where_accurate(self, *arrays: Any) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the values in doubles and where they have their digits, for a caller with another method."""
        results, lost = self._in_doubles(*_inputs(arrays))
        return results, ~lost

    def _in_doubles(
        self, inputs: list[np.ndarray], shape: tuple[int, ...]
    ) -> tuple[list[np.ndarray], np.ndarray]:
        with np.errstate(all="ignore"):
            values, errors, overflowed = self.program.run_with_errors(inputs)
            results = [np.array(np.broadcast_to(value, shape)) for value in values]
            lost = np.zeros(shape, dtype=bool)
            for value, error in zip(results, errors, strict=True):
                lost |= _inaccurate(value, error) | (overflowed & ~(np.isfinite(value) & np.isfinite(error)))
            for array in inputs:
                lost &= np.isfinite(array)
        return results, lost

    def fast(self, *arrays: Any) -> list[np.ndarray]:
        """Return the values in plain double precision, unchecked, as read-only views."""
        inputs, shape = _inputs(arrays)
        with np.errstate(all="ignore"):
            return [np.broadcast_to(value, shape) for value in self.program.run(inputs)]

    def repair(self, results: list[np.ndarray], inputs: Sequence[np.ndarray], lost: Any) -> list[np.ndarray]:
        """Overwrite the lost elements of the results with values from extended precision."""
        if not np.any(lost):
            return results
        if np.all(lost):  # what varies along one axis is then done once
            chosen = [extend(array) for array in inputs]
        else:
            chosen = [
                extend(a.ravel() if a.size == 1 else np.broadcast_to(a, lost.shape)[lost]) for a in inputs
            ]
        with np.errstate(all="ignore"):
            values = [np.asarray(value, dtype=float) for value in self.program.run(chosen, extended=True)]
            if any(np.isnan(value).any() for value in values):  # 0/0 has the value that its neighbours have
                nudged = [np.where(a == 0, _NUDGE, a * (1 + k * _NUDGE)) for k, a in enumerate(chosen, 1)]
                limits = self.program.run(nudged, extended=True)
                values = [
                    np.where(np.isnan(value), np.asarray(limit, dtype=float), value)
                    for value, limit in zip(values, limits, strict=True)
                ]
        for result, value in zip(results, values, strict=True):
            result[... if np.all(lost) else lost] = value
        return results


def _inputs(arrays: Iterable[Any]) -> tuple[list[np.ndarray], tuple[int, ...]]:
    inputs = [np.asarray(array, dtype=float) for array in arrays]
    return inputs, np.broadcast_shapes(*[array.shape for array in inputs])


def _inaccurate(value: np.ndarray, error: Any) -> Any:
    suspect = error > _TOLERANCE * np.abs(value)
    if not np.any(suspect):
        return False
    sizes = np.abs(value[np.isfinite(value)])  # a zero among larger values has lost nothing
    return suspect & (error > _TOLERANCE * np.median(sizes))


def compile_expressions(
    arguments: Sequence[sp.Symbol], expressions: Iterable[Any], rows: Collection[sp.Symbol] = ()
) -> CheckedProgram:
    """Return f(*arrays) -> list of arrays, for expressions or conditions in the arguments.

    Naming the `rows`, the arguments that vary along another axis than the rest, saves work.
    """
    stable = [stabilise(sp.sympify(expression, strict=True)) for expression in expressions]
    return CheckedProgram(assemble(arguments, stable, rows))
