"""The smoothing kernels, for theory and smoothing alike.

A kernel in several dimensions is the product of one of these along each axis.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from infogeo.errors import ArgumentError

# Where an unbounded kernel is cut off in sums: the normal law has less than 1e-6 of its mass beyond.
_CUTOFF = 5.0


@dataclass(frozen=True)
class Kernel:
    """A symmetric density on (-radius, radius). `formula(u, library)` works with NumPy and with SymPy."""

    name: str
    formula: Callable[[Any, Any], Any]
    radius: float

    @property
    def reach(self) -> float:
        """The distance past which the kernel counts as zero."""
        return min(self.radius, _CUTOFF)

    def __call__(self, u: np.ndarray) -> np.ndarray:
        inside = np.clip(u, -self.reach, self.reach)
        return self.formula(inside, np) * (inside == u)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        nodes, weights = np.polynomial.legendre.leggauss(48)
        half = min(self.radius, 2 * _CUTOFF)
        u = half * nodes
        values = self.formula(u, np)
        return half * float(weights @ (u**2 * values)), half * float(weights @ values**2)

    def equivalent_bandwidth(self, dimension: int) -> float:
        """Return the bandwidth that smooths as much as a Gaussian kernel of bandwidth 1."""
        variance, roughness = self._moments
        return ((roughness * math.sqrt(4 * math.pi)) ** dimension / variance**2) ** (1 / (dimension + 4))


def _gaussian(u: Any, library: Any) -> Any:
    return library.exp(u * u / -2) / library.sqrt(2 * library.pi)


def _epanechnikov(u: Any, library: Any) -> Any:
    return 3 * (1 - u * u) / 4


KERNELS = {
    kernel.name: kernel
    for kernel in (Kernel("gaussian", _gaussian, math.inf), Kernel("epanechnikov", _epanechnikov, 1))
}


def kernel_named(name: str) -> Kernel:
    """Look a kernel up by its name."""
    if not isinstance(name, str) or name.lower() not in KERNELS:
        raise ArgumentError(f"kernel must be one of {', '.join(KERNELS)}, not {name!r}.")
    return KERNELS[name.lower()]
