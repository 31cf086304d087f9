"""A density at and near a removable pole in a parameter, as Frank's copula is at θ = 0.

In balls, a point on the pole is moved by less than the digits can show. In doubles that would cancel at every
node, so the values there are interpolated from parameters on both sides.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.named_integrals import IntegralCall
from infogeo.model.probes import Point, probes

_SPACING = 1 / 32  # the nearest values then lose about five digits to a third-order pole
_OFFSETS = _SPACING * np.array([1, -1, 2, -2, 3, -3, 4, -4, 5, -5])
_TOLERANCE = 1e-9  # of the change that the outermost pair makes


def nudged(point: Point, distance: sp.Expr) -> Point:
    """Return the point moved by a relative distance, in a direction that no formula singles out."""
    return {
        symbol: value + distance * sp.Rational(place + 11, 3 * place + 13) * (abs(value) or 1)
        for place, (symbol, value) in enumerate(point.items())
    }


def _on_pole(model: Model, point: Point) -> bool:
    """Tell whether the density divides by zero at the point, whatever the variables are."""
    inside = next(probes(model, given=point), point)
    powers = (power for power in model.density.atoms(sp.Pow) if power.exp.is_negative)
    bases = [
        power.base
        for power in powers
        if power.base.free_symbols <= set(inside) and not power.has(IntegralCall)
    ]
    with flint.ctx.workprec(256):
        return any(value.contains(0) for value in evaluate(bases, balls(inside)))


def off_poles(model: Model, point: Point, digits: int | None) -> Point:
    """Return the point, moved by less than the digits can show if the density is 0/0 on it."""
    if not _on_pole(model, point):
        return point
    moving = {symbol: value for symbol, value in point.items() if not model.domains[symbol.name].integer}
    return point | nudged(moving, sp.Integer(10) ** -((digits or 17) + 3))


def pole_beside(model: Model, point: Point) -> sp.Symbol | None:
    """Return a parameter that is close to a whole number at which the density has a pole."""
    for symbol in model.parameter_symbols:
        centre = sp.Integer(round(float(point[symbol]))) if symbol in point else sp.nan
        if (
            symbol in point
            and abs(point[symbol] - centre) < _SPACING
            and _on_pole(model, point | {symbol: centre})
        ):
            return symbol
    return None


def _weights(offsets: np.ndarray, at: float) -> np.ndarray:
    return np.array(
        [np.prod([(at - other) / (one - other) for other in offsets if other != one]) for one in offsets]
    )


def across_pole(
    function: Callable[..., Sequence[Any]], values: Mapping[sp.Symbol, Any], symbol: sp.Symbol
) -> tuple[np.ndarray, np.ndarray]:
    """Return a function's outputs by Lagrange's interpolation in the symbol, and where they are in doubt."""
    centre = round(values[symbol])
    weights, fewer = (_weights(offsets, values[symbol] - centre) for offsets in (_OFFSETS, _OFFSETS[:-2]))
    found: Any = 0
    change: Any = 0
    for offset, weight, other in zip(_OFFSETS, weights, [*fewer, 0, 0], strict=True):
        outputs = np.array(function(*{**values, symbol: centre + offset}.values()), dtype=float)
        found, change = found + weight * outputs, change + (weight - other) * outputs
    return found, ~np.all(np.abs(change) <= _TOLERANCE * (1 + np.abs(found)), axis=0)
