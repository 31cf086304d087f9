"""The quantities of a derivation, as formulas over moments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from infogeo.theory import geometry


@dataclass(frozen=True)
class Quantity:
    """`indices` holds +1 for each lower index and -1 for each upper one. `needs` names the moments that must
    converge, and "mean" stands for the quantity's own fourth moment."""

    title: str
    formula: Callable[[Any], Any]
    indices: tuple[int, ...]
    needs: tuple[str, ...] = ()

    def natural_size(self, metric: np.ndarray) -> np.ndarray:
        """Return the size of each entry in the parameters' own units."""
        size = np.ones(())
        for index in self.indices:
            size = np.multiply.outer(size, np.diagonal(metric) ** (index / 2))
        return size


_BOTH = ("skewness", "e_connection")
QUANTITIES = {
    "metric": Quantity("the Fisher information", lambda m: m.metric, (1, 1)),
    "inverse_metric": Quantity("the inverse metric", lambda m: m.inverse_metric, (-1, -1)),
    "determinant": Quantity("the Jeffreys prior", lambda m: m.determinant, ()),
    "skewness": Quantity("the skewness tensor", lambda m: m.skewness, (1, 1, 1), ("skewness",)),
    "e_connection": Quantity("the e-connection", lambda m: m.e_connection, (1, 1, 1), ("e_connection",)),
    "m_connection": Quantity("the m-connection", geometry.m_connection, (1, 1, 1), _BOTH),
    "bias": Quantity("the bias", geometry.bias, (-1,), _BOTH),
    "risk_improvement": Quantity("the risk improvement", geometry.risk_improvement, (), (*_BOTH, "mean")),
    "scalar_curvature": Quantity("the scalar curvature", geometry.scalar_curvature, (), (*_BOTH, "mean")),
    "efron_curvature": Quantity("Efron's curvature", geometry.efron_curvature, (), ("e_connection", "mean")),
}
