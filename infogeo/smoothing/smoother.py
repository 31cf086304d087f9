"""The weight L(x, X) that an observation X has in the estimate at x, in units of one bandwidth.

A half sample calls for the wider bandwidth h/r, with r = 2^(-1/(d+4)), and so has 1/r² times the bias.
The combination L = [K_h - r² K_(h/r)]/(1 - r²) has none to that order. Near a bound, a polynomial times
the widest kernel is added, so that L keeps its moments over the part that lies inside. On a circle, L is
summed over all turns. A break, where the curve jumps, is a bound for the points on each side of it.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from infogeo.kernels import Kernel

_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(16)
_OUT_OF_REACH = 1e6


@dataclass(frozen=True)
class Smoother:
    """A sum of (coefficient, scale) kernels that reproduces polynomials up to `degree`.

    `bounds` is d × 2, and `period` is None unless the one axis is a circle. `breaks` is empty, or has
    the sorted breaks of each axis.
    """

    kernel: Kernel
    bounds: np.ndarray
    period: float | None = None
    breaks: tuple[np.ndarray, ...] = ()
    terms: tuple[tuple[float, float], ...] = ((1.0, 1.0),)
    degree: int = 1

    @property
    def dimension(self) -> int:
        return len(self.bounds)

    @cached_property
    def _scales(self) -> list[float]:
        return [scale * self.kernel.equivalent_bandwidth(self.dimension) for _, scale in self.terms]

    @cached_property
    def _powers(self) -> np.ndarray:
        powers = itertools.product(range(self.degree + 1), repeat=self.dimension)
        return np.array([power for power in powers if sum(power) <= self.degree])

    @property
    def reach(self) -> float:
        """The distance along any axis past which an observation has no weight."""
        return self.kernel.reach * self._scales[-1]

    def debiased(self, ratio: float) -> "Smoother":
        """Remove the leading bias, of order h² and then h⁴, by comparing with the bandwidth h/ratio."""
        share = 1 / (1 - ratio ** (2 * len(self.terms)))
        coefficients = np.convolve([coefficient for coefficient, _ in self.terms], [share, 1 - share])
        terms = tuple((float(each), ratio**-power) for power, each in enumerate(coefficients))
        return replace(self, terms=terms, degree=2)

    def widened(self, factor: float) -> "Smoother":
        """Return the same smoother at `factor` times the bandwidth."""
        return replace(self, terms=tuple((coefficient, scale * factor) for coefficient, scale in self.terms))

    def box(self, points: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Return how far a box round each point reaches back and forward inside the bounds, d × points."""
        back, forward = np.stack([self._room(axis, each) for axis, each in enumerate(points)], axis=1)
        return np.minimum(back, radius), np.minimum(forward, radius)

    def offsets(self, axis: int, coordinates: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return position - coordinate along one axis. A position across a break is out of reach."""
        if not self._is_broken(axis):
            return self._shortest(coordinates, positions)
        back, forward = self._room(axis, coordinates)[..., None]
        offsets = positions - coordinates[:, None]
        if self.period is not None:
            offsets = (offsets + back) % self.period - back
        return np.where((-back <= offsets) & (offsets <= forward), offsets, _OUT_OF_REACH)

    def weights(self, points: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return L, points × positions. Both come as d × count."""
        # The points of a grid share coordinates, so each axis evaluates its kernels on the distinct ones.
        axes = [np.unique(axis, return_inverse=True) for axis in points]
        offsets = [self.offsets(axis, distinct, positions[axis]) for axis, (distinct, _) in enumerate(axes)]
        total = np.zeros((points.shape[1], positions.shape[1]))
        for (coefficient, _), scale in zip(self.terms, self._scales, strict=True):
            factors = [self._wrapped(offset, scale) for offset in offsets]
            factors[0] *= coefficient
            term = factors[0][axes[0][1]]
            for factor, (_, where) in zip(factors[1:], axes[1:], strict=True):
                term *= factor[where]
            total += term
        edge = self._near_bound(points)
        if edge.any():
            near = [
                np.clip(offset[where[edge]], -self.reach, self.reach) / self._scales[-1]
                for offset, (_, where) in zip(offsets, axes, strict=True)
            ]
            polynomial = sum(
                factor[:, None] * math.prod(u**p for u, p in zip(near, power, strict=True) if p)
                for factor, power in zip(self._correction(points[:, edge])[0].T, self._powers, strict=True)
            )
            total[edge] += polynomial * term[edge] / coefficient
        return total

    def roughness(self, points: np.ndarray) -> np.ndarray:
        """Return ∫L² at each point: an estimate from n observations has variance f ∫L²/n."""
        edge = self._near_bound(points)
        values = np.full(points.shape[1], _interior_roughness(self.kernel, self.terms, self.dimension))
        for start in range(0, edge.sum(), 1024):
            chosen = np.flatnonzero(edge)[start : start + 1024]
            values[chosen] = self._correction(points[:, chosen])[1]
        return values

    def neighbourhoods(
        self, points: np.ndarray, positions: np.ndarray, most: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices of compact blocks of points, each with those of the positions in its reach."""
        pending = [(np.arange(points.shape[1]), np.arange(positions.shape[1]))] if points.size else []
        while pending:
            block, near = pending.pop()
            low, high = points[:, block].min(axis=1), points[:, block].max(axis=1)
            for axis, start, end in zip(positions, low, high, strict=True):
                # Measuring from both ends keeps the near one exact when the other is very far away.
                values = axis[near]
                beside = np.abs(self._shortest(np.array([start, end]), values)).min(axis=0) <= self.reach
                near = near[beside | ((start <= values) & (values <= end))]
            if len(block) <= most:
                yield block, near
            else:
                ordered = block[np.argsort(points[np.argmax(high - low), block], kind="stable")]
                pending += [(ordered[: len(block) // 2], near), (ordered[len(block) // 2 :], near)]

    def _is_broken(self, axis: int) -> bool:
        return bool(self.breaks) and self.breaks[axis].size > 0

    def _room(self, axis: int, coordinates: np.ndarray) -> np.ndarray:
        """Return the distances back and forward to the nearest bound or break."""
        low, high = self.bounds[axis]
        if self._is_broken(axis):
            breaks = self.breaks[axis]
            if self.period is not None:
                low, high = breaks[-1] - self.period, breaks[0] + self.period
            piece = np.searchsorted(breaks, coordinates, side="right")
            low, high = np.append(low, breaks)[piece], np.append(breaks, high)[piece]
        return np.array([coordinates - low, high - coordinates])

    def _shortest(self, coordinates: np.ndarray, positions: np.ndarray) -> np.ndarray:
        offsets = positions - coordinates[..., None]
        return offsets if self.period is None else offsets - self.period * np.round(offsets / self.period)

    def _wrapped(self, offsets: np.ndarray, scale: float) -> np.ndarray:
        values = self.kernel(offsets / scale)
        if self.period is not None and not self._is_broken(0):
            for turn in range(1, int(self.reach / self.period + 0.5) + 1):
                values += sum(self.kernel((offsets + way * turn * self.period) / scale) for way in (-1, 1))
        return values / scale

    def _near_bound(self, points: np.ndarray) -> np.ndarray:
        return (np.minimum(*self.box(points, self.reach)) < self.reach).any(axis=0)

    def _correction(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the polynomial's coefficients and ∫L², from integrals along one axis at a time."""
        radii = self.kernel.reach * np.array(self._scales)
        limits, count = np.concatenate([-radii[::-1], [0], radii]), len(self.terms)
        moments, gram = np.ones(1), np.ones(1)
        for back, forward, powers in zip(*self.box(points, self.reach), self._powers.T, strict=True):
            ends = np.clip(limits, -back[:, None], forward[:, None])
            half = np.diff(ends)[..., None] / 2
            shape = (len(back), 1, (len(limits) - 1) * len(_NODES))
            u = (ends[:, :-1, None] + half * (1 + _NODES)).reshape(shape)
            kernels = [self.kernel(u / scale) / scale for scale in self._scales]
            monomials = (u / self._scales[-1]) ** powers[:, None]
            basis = np.concatenate([*kernels, kernels[-1] * monomials], axis=1)
            weighted = (basis * (half * _NODE_WEIGHTS).reshape(shape)).mT
            moments, gram = moments * (monomials @ weighted), gram * (basis @ weighted)
        fixed = np.array([coefficient for coefficient, _ in self.terms])
        missing = ~self._powers.any(axis=1) - moments[..., :count] @ fixed
        polynomial = np.linalg.solve(moments[..., count:], missing[..., None])[..., 0]
        whole = np.concatenate([np.broadcast_to(fixed, (len(polynomial), count)), polynomial], axis=1)
        return polynomial, np.einsum("pa,pab,pb->p", whole, gram, whole)


@lru_cache(maxsize=64)
def _interior_roughness(kernel: Kernel, terms: tuple[tuple[float, float], ...], d: int) -> float:
    free = Smoother(kernel, np.tile([-np.inf, np.inf], (d, 1)), terms=terms)
    return float(free._correction(np.zeros((d, 1)))[1][0])
