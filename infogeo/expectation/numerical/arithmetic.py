"""The two arithmetics of quadrature: balls, which know their error, and doubles, which are fast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.expectation.numerical.poles import across_pole
from infogeo.model import Model
from infogeo.model.balls import elementwise, evaluate

# A double is kept if its error is this small beside itself, or beside its size where the mass is.
_OWN_ERROR, _BULK_ERROR = 1e-8, 1e-12

Values = Mapping[sp.Symbol, Any]


@dataclass(frozen=True)
class Numbers:
    """Evaluates a model's expressions on arrays, of balls or else of doubles."""

    model: Model
    balls: bool
    pole: sp.Symbol | None = None  # a parameter in which doubles are interpolated

    def lift(self, doubles: Any) -> np.ndarray:
        array = np.asarray(doubles, dtype=float)
        return np.asarray(elementwise(arb, array), dtype=object) if self.balls else array

    def evaluate(
        self,
        expressions: Sequence[sp.Basic],
        values: Values,
        calls: dict[sp.Basic, Any] | None = None,
        bulk: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return one row for each expression, in the shape to which the values broadcast.

        Balls keep functions' values in `calls`. For doubles, `bulk` marks the nodes that hold most of the
        mass.
        """
        shape = np.broadcast_shapes(*(np.shape(value) for value in values.values()))
        if self.balls:
            results = evaluate(expressions, values, calls)
        elif (
            self.pole
            and sp.Tuple(*expressions).has(self.pole)
            and all(isinstance(e, sp.Expr) for e in expressions)
        ):
            compiled = _compiled(tuple(values), tuple(expressions))
            found, doubtful = across_pole(compiled.fast, values, self.pole)
            results = list(
                np.where(doubtful, compiled(*values.values(), where=doubtful), found)
                if doubtful.any()
                else found
            )
        elif bulk is not None and bulk.any():
            results = _beside_bulk(_compiled(tuple(values), tuple(expressions)), list(values.values()), bulk)
        else:
            results = _compiled(tuple(values), tuple(expressions))(*values.values())
        return np.array([np.broadcast_to(np.asarray(result), shape) for result in results], dtype=self.dtype)

    def log_density(self, values: Values, rough: bool = False) -> np.ndarray:
        """Return the formula's value, with no regard for the support, so between the integers as well."""
        if self.balls or not rough:
            return self.evaluate([self.model.log_density], values)[0]
        fast = _compiled(tuple(values), (self.model.log_density,)).fast
        if self.pole:  # this far off, doubles still show where the mass is
            values = {
                **values,
                self.pole: values[self.pole]
                + np.copysign(1e-4, values[self.pole] - round(values[self.pole])),
            }
        return fast(*values.values())[0]

    @property
    def dtype(self) -> type:
        return object if self.balls else float


@lru_cache(maxsize=256)
def _compiled(symbols: tuple[sp.Symbol, ...], expressions: tuple[sp.Basic, ...]) -> CheckedProgram:
    return compile_expressions(symbols, expressions)


def _beside_bulk(compiled: CheckedProgram, arrays: list[Any], bulk: np.ndarray) -> list[np.ndarray]:
    """Most nodes lie far out, where a function that cancels to nearly 0 needs no digits of its own."""
    doubtful = np.zeros(bulk.shape, dtype=bool)
    with np.errstate(all="ignore"):
        values, errors, _ = compiled.program.run_with_errors([np.asarray(a, dtype=float) for a in arrays])
        for value, error in zip(values, errors, strict=True):
            size = np.broadcast_to(np.abs(value), bulk.shape)
            if (suspect := ~(error <= _OWN_ERROR * size)).any():
                suspect &= ~(error <= _BULK_ERROR * np.median(size[bulk]))
            doubtful |= suspect | ~np.isfinite(size)
    return compiled(*arrays, where=doubtful) if doubtful.any() else list(values)


def doubles(array: Any) -> np.ndarray:
    return np.asarray(array).astype(float)


def radii(array: Any) -> np.ndarray:
    """Return the rounding error that each number admits to."""
    array = np.asarray(array)
    return (
        np.asarray(elementwise(arb.rad, array), dtype=object)
        if array.dtype == object
        else np.zeros(array.shape)
    )
