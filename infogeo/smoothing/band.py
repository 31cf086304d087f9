"""The result of smoothing: a curve with its intervals."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from infogeo.errors import UnsupportedError
from infogeo.results import by_fields, figures, freeze, summary
from infogeo.smoothing.peak import Peak, PeakSearch, locate
from infogeo.subsampling.arguments import checked_level

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Band:
    """A density or an intensity at the points `at`, between `low` and `high`.

    `at` has one number for each point, or one row in several dimensions, where `bandwidth` has one entry
    for each axis. `shape` folds the arrays into their grid, if the points were left to the default.
    `sparse` marks the points whose limits come from counts and not from resamples. `period` is None for
    a density. `unit` is "hour" for timestamps: `at` is then in hours, and the curve in events per hour.
    """

    at: np.ndarray
    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    standard_error: np.ndarray
    sparse: np.ndarray
    bandwidth: Any
    level: float
    simultaneous: bool
    method: str
    kernel: str
    observations: int
    resamples: int
    names: tuple[str, ...]
    shape: tuple[int, ...]
    notes: tuple[str, ...]
    period: float | None = None
    unit: str | None = None
    _search: PeakSearch | None = None

    def __post_init__(self) -> None:
        freeze(self)

    __reduce__ = by_fields

    def peak(self, level: float | None = None) -> Peak:
        """Return where the curve is highest, with an interval. It does not depend on `at`."""
        if self._search is None:
            raise UnsupportedError("a peak needs one dimension and at least one observation.")
        level = self.level if level is None else checked_level(level, self.resamples)
        return locate(self._search, level, self.resamples, self.period, self.unit)

    @property
    def table(self) -> "pd.DataFrame":
        """The points, the estimate and its limits, one point to a row."""
        import pandas as pd

        places = ["at"] if self.at.ndim == 1 else self.names
        values = np.column_stack([self.at, self.estimate, self.low, self.high])
        return pd.DataFrame(values, columns=[*places, "estimate", "low", "high"])

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve and its intervals, or contours in several dimensions, and return the Axes."""
        from infogeo.plots import smoothing

        if self.at.ndim > 1:
            return smoothing.surface(self.at, self.estimate, self.low, self.shape, self.names, ax)
        height = "density" if self.period is None else f"events per {self.unit or 'unit of time'}"
        return smoothing.curve(
            self.at, self.estimate, self.low, self.high, (self.names[0], height, self._coverage), ax
        )

    @property
    def _coverage(self) -> str:
        return f"{100 * self.level:g}% {'simultaneous band' if self.simultaneous else 'pointwise intervals'}"

    def __repr__(self) -> str:
        units = f" {self.unit}s" if self.unit else ""
        subject = f"Density of {self.observations:,} observations"
        if self.period is not None:
            subject = f"Intensity of {self.observations:,} events, period {self.period:g}{units}"
        lines = [
            f"{subject}: {self._coverage} at {len(self.at):,} point{'s' * (len(self.at) > 1)}",
            f"method {self.method}, {self.kernel} kernel, bandwidth {figures(self.bandwidth, np.inf)}{units}",
        ]
        few = len(self.at) <= 5
        for index in range(len(self.at)) if few else [self.estimate.argmax()]:
            place = figures(self.at[index], self.bandwidth)
            value, low, high = (f"{array[index]:.4g}" for array in (self.estimate, self.low, self.high))
            lines.append(f"{'at' if few else 'highest at'} {place}: {value} ({low} to {high})")
        notes = self.notes
        if self.period is not None and self._search is not None:
            notes += self.peak().notes
        return summary(lines, notes)
