"""What a predictive method makes: members of the model, to be averaged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from infogeo.compiler.log_density import Columns
from infogeo.distribution.mixture import Mixture, mixture
from infogeo.estimation.fit import Fit
from infogeo.model import Model
from infogeo.results import by_fields, freeze


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    model: Model
    estimates: np.ndarray  # equally weighted rows
    log_factor: Callable[[Columns], np.ndarray] | None = None  # multiplies the mixture, before normalising
    resamples: int = 0
    sampling: str | None = None
    redrawn: int = 0
    at_boundary: int = 0
    remarks: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        freeze(self)

    __reduce__ = by_fields

    @cached_property
    def mixture(self) -> Mixture:
        return replace(mixture(self.model, self.estimates), log_factor=self.log_factor)

    @property
    def members(self) -> np.ndarray:
        """The rows at which `mean_and_error` needs values."""
        return self.estimates

    def mean_and_error(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean of each column of members × K values, and its relative Monte Carlo error."""
        return values.mean(axis=0), np.zeros(values.shape[1])

    def notes(self) -> list[str]:
        return list(self.remarks)


def plugin(fit: Fit, *_: Any) -> Ensemble:
    return Ensemble(fit.model, fit.estimate[None])
