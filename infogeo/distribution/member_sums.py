"""A mixture's tails and quantiles from a table for each member, where no one table serves them all.

A member that cannot be tabulated is left out, as long as its weight could not change the answer's third
digit.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from infogeo.errors import PrecisionError

# Members' numbers and a value for each -> one for each.
Query = Callable[[np.ndarray, np.ndarray], np.ndarray]

_PAIRS = 2**18
_NEGLIGIBLE = 1e-3


class Members(NamedTuple):
    """The tails and quantiles on one side, which are NaN where they cannot be found."""

    tails: Query
    quantiles: Query
    weights: np.ndarray
    upper: bool


def _sums(members: Members, x: np.ndarray) -> np.ndarray:
    """Return the tails of the members that have one, and the weight of the rest."""
    weights, count, parts = members.weights, len(members.weights), []
    for points in np.array_split(x, 1 + len(x) * count // _PAIRS):
        tails = members.tails(np.repeat(np.arange(count), len(points)), np.tile(points, count)).reshape(
            count, -1
        )
        parts.append([weights @ np.nan_to_num(tails), weights @ np.isnan(tails)])
    return np.minimum(np.hstack(parts), 1)


def summed_tail(members: Members, x: np.ndarray) -> np.ndarray:
    found, lost = _sums(members, x)
    if np.any(lost > _NEGLIGIBLE * found):
        raise PrecisionError(
            f"members of weight {lost.max():.1g} cannot be integrated accurately, so a tail this small "
            "cannot be found. Ask for a larger probability; if the data have a large offset, subtract it."
        )
    return found


def summed_quantile(members: Members, share: np.ndarray) -> np.ndarray:
    """Return the roots, each of which lies between the least and the greatest of the members' quantiles."""
    from scipy.optimize.elementwise import find_root

    everyone, largest = np.arange(len(members.weights)), np.finfo(float).max
    extremes = np.array(
        [members.quantiles(everyone, np.full(len(everyone), s)) for s in (share.min(), share.max())]
    )
    known = np.clip(extremes[~np.isnan(extremes)], -largest, largest)
    knots = np.quantile(known if len(known) else [0.0], np.linspace(0, 1, 17), method="nearest")
    sign = -1 if members.upper else 1
    rising = np.maximum.accumulate(sign * _sums(members, knots)[0])
    place = np.clip(np.searchsorted(rising, sign * share), 1, len(knots) - 1)
    low, high = knots[place - 1], knots[place]

    def gap(x: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.arcsinh(np.minimum(_sums(members, x.ravel())[0].reshape(x.shape) / target, 1e300) - 1)

    found = find_root(gap, (low, high), args=(share,), tolerances={"fatol": 1e-12})
    roots = np.where(found.status == 0, found.x, np.where(sign * share <= rising[place - 1], low, high))
    summed_tail(members, roots)
    return roots
