"""Derivatives in a function's orders, which have no formula, by central differences of the sixth order."""

from collections import Counter
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.operations import EXTENDED, Operation
from infogeo.model.special.reaches import Reaches

Orders = tuple[int, ...]  # the place of the argument, for each derivative

# Steps, as shares of the reach. In doubles they balance rounding against the stencil's error, by derivative.
_STEPS, _EXTENDED_STEP = (2.0**-7, 2.0**-7, 2.0**-6, 2.0**-5), 2.0**-24


@cache
def _stencil(order: int) -> list[tuple[int, sp.Rational]]:
    side = (order + 5) // 2
    points = list(range(-side, side + 1))
    weights = sp.finite_diff_weights(order, points, 0)[order][-1]
    return [(point, weight) for point, weight in zip(points, weights, strict=True) if weight]


def differenced(operation: Operation, orders: Orders, reaches: Reaches) -> Operation:
    counts = Counter(orders)
    terms = list(product(*map(_stencil, counts.values())))
    offsets = np.array([[point for point, _ in term] for term in terms], dtype=float)
    weights = [sp.Mul(*(weight for _, weight in term)) for term in terms]

    def along(function: Any, numbers: np.ndarray, share: float, arguments: Any) -> Any:
        moved = [np.asarray(argument)[..., None] for argument in arguments]
        rough = [np.asarray(argument, dtype=float) for argument in moved]
        scale: Any = 1.0
        for column, (place, count) in enumerate(counts.items()):
            step: Any = share * 2 ** np.round(np.log2(reaches[place](*rough)))  # a power of 2 adds exactly
            moved[place], scale = moved[place] + step * offsets[:, column], scale * step[..., 0] ** count
        return (function(*moved) * numbers).sum(axis=-1) / scale

    doubles = np.array(weights, dtype=float)
    exact = np.array([EXTENDED.mpf(weight.p) / weight.q for weight in weights], dtype=object)
    return Operation(
        lambda *arguments: along(operation.double, doubles, _STEPS[min(len(orders), 4) - 1], arguments),
        lambda *arguments: along(operation.extended, exact, _EXTENDED_STEP, arguments),
    )
