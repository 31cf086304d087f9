"""The result of smoothing: a curve with its intervals."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from infogeo.errors import UnsupportedError
from infogeo.results import by_fields, figures, freeze, summary
from infogeo.smoothing.peak import Peak, PeakSearch, locate
from infogeo.subsampling.arguments import checked_level

if TYPE_CHECKING:
    import pandas as pd

_LISTED = 8


class PointMass(NamedTuple):
    """A value of the coordinate `name` with a probability of its own, or with so many events a period."""

    name: str
    at: float
    estimate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Band:
    """A density or an intensity at the points `at`, between `low` and `high`.

    `at` has one number for each point, or one row in several dimensions, where `bandwidth` has one entry
    for each axis. `shape` folds the arrays into their grid, if the points were left to the default.
    `sparse` marks the points whose limits come from counts and not from resamples. `period` is None for
    a density. `unit` is "hour" for timestamps: `at` is then in hours, and the curve in events per hour.

    The curve leaves out the point `masses`. For each axis, `edges` has the places where a jump was found,
    and `log_scale` tells if its bandwidth is on a log scale. An intensity has the (start, end) stretches
    of its `window`, and the `outages` that were found between them.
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
    masses: tuple[PointMass, ...]
    edges: tuple[tuple[float, ...], ...]
    log_scale: tuple[bool, ...]
    window: tuple[tuple[Any, Any], ...] = ()
    outages: tuple[tuple[Any, Any], ...] = ()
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
        labels = (self.names[0], height, self._coverage)
        return smoothing.curve(self.at, self.estimate, self.low, self.high, labels, self.log_scale[0], ax)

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
        lines += _stretches("window", self.window, self.period)
        lines += _stretches("left out as an outage:", self.outages, self.period)
        for mass in self.masses[:_LISTED]:
            size = "probability" if self.period is None else "events per period"
            lines.append(
                f"point mass at {mass.name} = {mass.at:.10g}, not in the curve: "
                f"{size} {mass.estimate:.4g} ({mass.low:.4g} to {mass.high:.4g})"
            )
        lines += [f"and {len(self.masses) - _LISTED:,} more point masses"] * (len(self.masses) > _LISTED)
        few = len(self.at) <= 5
        for index in range(len(self.at)) if few else [self.estimate.argmax()]:
            place = figures(self.at[index], np.where(self.log_scale, np.inf, self.bandwidth).squeeze())
            value, low, high = (f"{array[index]:.4g}" for array in (self.estimate, self.low, self.high))
            lines.append(f"{'at' if few else 'highest at'} {place}: {value} ({low} to {high})")
        notes = self.notes
        if self.period is not None and self._search is not None:
            notes += self.peak().notes
        return summary(lines, notes)


def _stretches(label: str, stretches: tuple[tuple[Any, Any], ...], period: float | None) -> list[str]:
    def written(time: Any) -> str:
        return figures(time, (period or 1) / 100) if isinstance(time, float) else f"{time:%Y-%m-%d %H:%M:%S}"

    lines = [f"{label} {written(start)} to {written(end)}" for start, end in stretches]
    if len(lines) > _LISTED:
        lines[_LISTED - 2 : -1] = [f"and {len(lines) - _LISTED + 1:,} more stretches, up to the last:"]
    return lines
