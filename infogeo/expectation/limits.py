"""The value of a closed form at a point, to any number of digits, also at and near its removable poles."""

import flint
import numpy as np
import sympy as sp
from flint import arb

from infogeo.errors import IrregularModelError, PrecisionError
from infogeo.expectation.numerical.adaptive import MAX_BITS
from infogeo.expectation.numerical.poles import nudged
from infogeo.expectation.regularity import spelled
from infogeo.model.balls import balls, evaluate
from infogeo.model.probes import Point


def _sharp(expressions: list[sp.Expr], point: Point, digits: int, most_bits: int) -> list[arb] | None:
    """Raise the precision until every value has its digits. What is still lost in rounding by then is 0."""
    bits = 4 * digits + 64
    while True:
        with flint.ctx.workprec(bits):
            values = evaluate(expressions, balls(point))
        last = bits > most_bits
        if all(
            v.rel_accuracy_bits() > 3.33 * digits + 8 or (last and abs(v) < arb(2) ** (-bits // 4))
            for v in values
        ):
            return [arb(0) if value.contains(0) else value for value in values]
        if last:
            return None
        bits *= 3


def value_at(array: np.ndarray, point: Point, digits: int, what: str) -> np.ndarray:
    """Return the expressions' values as balls. At a pole, that is the limit, if there is one."""
    expressions = list(array.flat)
    most_bits = max(MAX_BITS // 4, 100 * digits)
    values = _sharp(expressions, point, digits, most_bits)
    if values is None:
        distances = [sp.Integer(10) ** -(digits + extra) for extra in (10, 20)]
        far, near = (_sharp(expressions, nudged(point, d), digits, most_bits) for d in distances)
        if far is None or near is None:
            raise PrecisionError(f"{what} could not be evaluated at {spelled(point)}.")
        if any(abs(close) > 2 * abs(before) for before, close in zip(far, near, strict=True)):
            raise IrregularModelError(f"{what} is infinite at {spelled(point)}, where the model is singular.")
        values = [
            arb(0) if 2 * abs(close) < abs(before) else close for before, close in zip(far, near, strict=True)
        ]
    return np.array(values, dtype=object).reshape(array.shape)
