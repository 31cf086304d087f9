"""The range of one coordinate, given the others, in which the support holds all the data.

Where an end of the support nears a row, a posterior can have a ridge that narrows exponentially, which no
mixture of Student laws can follow. In the logarithm of the distance from that end, the ridge is wide.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy.special import expit

from infogeo.compiler.program import Program, assemble
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import conditions
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.structure import gap, hard_boundaries, moving_conditions
from infogeo.model.substitutions import zeros

Ends = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # of the range, at points as columns

_CLEARANCE = 1e-3  # of the way from an extreme value to the median
_NEAR, _NEAR_A_JUMP, _GROWTH = 2, 20, 1.5  # in widths of the squeeze
_STEP = 1e-3  # standard errors


class Threshold(NamedTuple):
    """A coordinate that has one fixed end, and its signed distance from there at a centre."""

    coordinate: int
    end: float
    distance: float

    def logarithmic(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coordinate with its distance made exponential, and the logarithm of that map's slope."""
        log_slope = (points[self.coordinate] - self.end) / self.distance - 1
        return self.end + self.distance * np.exp(log_slope), log_slope


class SupportLimits(NamedTuple):
    coordinate: int
    ends: Ends
    cleared: Ends  # of the range that leaves a little room beyond the data
    untied: bool  # whether both extreme values count
    jumps: bool  # whether the density jumps at an end

    def threshold(self, centre: np.ndarray) -> Threshold | None:
        """Return the coordinate's end, if it has just one and the other coordinates do not move that."""
        ends = np.array(self.ends(np.column_stack([centre, centre[:, None] + np.eye(len(centre))])))
        ends = ends[np.isfinite(ends[:, 0])]
        if len(ends) != 1 or np.ptp(ends):
            return None
        return Threshold(self.coordinate, ends[0, 0], centre[self.coordinate] - ends[0, 0])

    def clear_of_ends(self, points: np.ndarray) -> np.ndarray:
        """Return the nearest points at which no row lies right against an end of the support."""
        (low, high), moved = self.cleared(points), points.copy()
        moved[self.coordinate] = np.where(
            low < high, moved[self.coordinate].clip(low, high), moved[self.coordinate]
        )
        return moved

    def near_end(self, centre: np.ndarray, basis: np.ndarray, width: float) -> "NearEnd | None":
        """Return the end that the centre lies against, if there is just one."""
        steps = _STEP * np.hstack([basis, -basis])
        ends = np.array(self.ends(np.column_stack([centre, centre[:, None] + steps])))
        near = np.abs(ends[:, 0] - centre[self.coordinate]) < width * (_NEAR_A_JUMP if self.jumps else _NEAR)
        side = int(near.argmax())
        if near.sum() != 1 or not np.isfinite(ends[side]).all():
            return None
        slopes = np.linalg.solve(basis.T, np.subtract(*np.split(ends[side, 1:], 2)) / (2 * _STEP))
        return NearEnd(self, side, slopes, ends[side, 0] - slopes @ centre, width * _GROWTH * (1 - 2 * side))

    def squeezed(self, points: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the moves that bring the coordinate within its range, and the logarithm of that map's slope.

        A few widths inside the range nothing moves, and beyond an end the distance from it falls
        exponentially.
        """
        (low, high), own = self.ends(points), points[self.coordinate]
        below, above = (low - own) / width, (own - high) / width
        moves = width * (np.logaddexp(0, below) - np.logaddexp(0, above))
        slopes = expit(-np.maximum(below, above)) - expit(np.minimum(below, above))
        return moves, np.log(np.maximum(slopes, 0))


class NearEnd(NamedTuple):
    """An end against which a posterior is centred, and the plane that touches it there."""

    limits: SupportLimits
    side: int
    slopes: np.ndarray
    intercept: float
    width: float  # signed inward

    def stretched(self, points: np.ndarray, from_plane: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the moves that make the distance from the end grow exponentially, and that map's log-slope.

        A predictive's tail beyond a jump is made by the few members whose end is very far away. A distance
        `from_plane` is carried over to the end itself, which may be curved.
        """
        end = self.limits.ends(points)[self.side]
        origin = self.intercept + self.slopes @ points if from_plane else end
        inward = np.maximum((points[self.limits.coordinate] - origin) / self.width, 0)
        moves = end - origin + self.width * (np.expm1(inward) - inward)
        return np.where(np.isfinite(end), moves, 0), np.where(np.isfinite(end), inward, 0)


@lru_cache(maxsize=128)
def _roots(model: Model) -> tuple[int, Program] | None:
    """Return the coordinate that solves the conditions most simply, and a program for roots and slopes."""
    coordinates = unconstrained(model)
    gaps = [gap(each).xreplace(coordinates.parameters) for each in moving_conditions(model)]
    solved = []
    for index, phi in enumerate(coordinates.symbols):
        roots = [(zeros(each, phi), each.diff(phi)) for each in gaps if each.has(phi)]
        if roots and all(len(found) == 1 for found, _ in roots):
            outputs = [part for (root,), slope in roots for part in (root, slope.xreplace({phi: root}))]
            solved.append((coordinates.kinds[index] != "line", sp.count_ops(outputs[::2]), index, outputs))
            if not solved[-1][0]:
                break
    if not solved:
        return None
    *_, index, outputs = min(solved)
    return index, assemble((*model.variable_symbols, *coordinates.symbols), outputs)


def support_limits(likelihood: Likelihood) -> SupportLimits | None:
    """Return the range that the least and the greatest exact value leave, if the support moves."""
    model, seen = likelihood.model, likelihood.observations
    plain = model is likelihood.base and len(model.variables) == 1 and not conditions(model)
    if (
        not plain
        or model.discrete
        or model.atoms
        or not all(c.is_Relational for c in moving_conditions(model))
    ):
        return None
    x, weights = seen.values[~seen.censored], seen.weights[~seen.censored]
    if not (found := _roots(model)) or not len(x):
        return None
    # On tied values, a density that has no bound at its end would lead to a spike of infinite mass.
    bounded = len(hard_boundaries(model)) == len(moving_conditions(model))
    extremes = np.array([end for end in (x.min(), x.max()) if bounded or weights[x == end].sum() == 1])

    def ends(extremes: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape = (len(extremes), points.shape[1])
        values = np.array(
            [np.broadcast_to(each, shape) for each in found[1].run([extremes[:, None], *points])]
        )
        roots, slopes = values[::2], values[1::2]
        return (
            np.fmax.reduce(np.where(slopes > 0, roots, np.nan), axis=(0, 1), initial=-np.inf),
            np.fmin.reduce(np.where(slopes < 0, roots, np.nan), axis=(0, 1), initial=np.inf),
        )

    return SupportLimits(
        found[0],
        partial(ends, extremes),
        partial(ends, extremes + _CLEARANCE * (extremes - np.median(x))),
        len(extremes) == 2 < len(np.unique(x[:100])),
        bool(hard_boundaries(model)),
    )
