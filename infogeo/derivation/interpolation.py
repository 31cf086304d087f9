"""A costly smooth function at many points that differ in few coordinates, from its values at a few.

In a regression, thousands of rows lie on a line or a plane of parameter values. Chebyshev's series is taken
over the box that holds them, and the box is halved until the series' last terms are negligible.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

Function = Callable[[np.ndarray], np.ndarray]  # points × coordinates -> points × values

_NODES = chebyshev.chebpts1(20)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TOLERANCE = 3e-9  # above the noise of quadrature, relative to a value's size, or to 1 if that is less
_MOST_DIMENSIONS = 2


def interpolated(function: Function, points: np.ndarray) -> np.ndarray:
    """Return the function's values, which should be of order 1. It may be NaN at some points."""
    varying = np.flatnonzero(np.ptp(points, axis=0) > 0)
    if not 0 < len(varying) <= _MOST_DIMENSIONS or len(points) < 3 * len(_NODES) ** len(varying):
        return function(points)
    positive = points[:, varying].min(axis=0) > 0
    places = points[:, varying]
    places[:, positive] = np.log(places[:, positive])
    middle, half = (places.max(axis=0) + places.min(axis=0)) / 2, np.ptp(places, axis=0) / 2
    if not half.all():
        return function(points)
    mesh = np.stack(np.meshgrid(*[_NODES] * len(varying), indexing="ij"), axis=-1)
    nodes = (middle + half * mesh).reshape(-1, len(varying))
    nodes[:, positive] = np.exp(nodes[:, positive])
    grid = np.repeat(points[:1], len(nodes), axis=0)
    grid[:, varying] = nodes
    values = function(grid)
    series = values.reshape(*mesh.shape[:-1], -1)
    for axis in range(len(varying)):
        series = np.moveaxis(np.tensordot(_TO_SERIES, series, (1, axis)), 0, axis)
    relative = np.abs(series) / np.maximum(np.abs(values).min(axis=0), 1)
    errors = [np.moveaxis(relative, axis, 0)[-3:].max() for axis in range(len(varying))]
    if np.max(errors) < _TOLERANCE:
        bases = chebyshev.chebvander((places - middle) / half, len(_NODES) - 1)
        products = bases[:, 0] if len(varying) == 1 else bases[:, 0, :, None] * bases[:, 1, None]
        return products.reshape(len(points), -1) @ series.reshape(len(nodes), -1)
    axis = int(np.argmax(errors))
    found, lower = np.empty((len(points), values.shape[1])), places[:, axis] < middle[axis]
    for side in (lower, ~lower):
        found[side] = (
            interpolated(function, points[side]) if side.any() and not side.all() else function(points[side])
        )
    return found
