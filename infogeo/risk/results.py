"""What a risk study returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from infogeo.errors import ArgumentError
from infogeo.risk.expected_gain import Series
from infogeo.risk.finiteness import has_no_mean
from infogeo.risk.histogram import median
from infogeo.risk.tally import Tally

if TYPE_CHECKING:
    import pandas as pd

_DOMINANT = 0.25  # the share of a variance past which one repetition is said to dominate it
_FEWEST_TO_JUDGE = 100


@dataclass(frozen=True, eq=False, repr=False)
class RiskStudy:
    """The plug-in's risk less each method's. `rng=seed` repeats the study."""

    name: str | None
    methods: tuple[str, ...]
    seed: int
    _tallies: tuple[tuple[int, Tally], ...]
    _series: Series
    _heavy: frozenset[int]  # the sizes at which the plug-in's loss has no mean

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each size and method. `repetitions` counts the samples behind each mean."""
        import pandas as pd

        rows = [
            {"size": size, "method": method}
            | self._contrast(size, found, method, "plugin", "improvement")
            | {"repetitions": found.count, "no_maximum": found.no_maximum, "not_bagged": found.not_bagged}
            | {"median_improvement": median(gains)}
            for size, found in self._tallies
            for method, gains in zip(self.methods, found.histograms, strict=True)
        ]
        return pd.DataFrame(rows)

    def difference(self, first: str, second: str) -> "pd.DataFrame":
        """Return one method's improvement less another's, paired by sample, with its standard error."""
        import pandas as pd

        for method in (first, second):
            if method not in (*self.methods, "plugin"):
                raise ArgumentError(
                    f"{method!r} is not among this study's methods: {', '.join(self.methods)}."
                )
        return pd.DataFrame(
            {"size": size} | self._contrast(size, found, first, second, "difference")
            for size, found in self._tallies
        )

    def _with_no_mean(self, size: int, found: Tally) -> list[str]:
        pairs = zip(self.methods, found.histograms, strict=True)
        return [
            name for name, gains in pairs if name != "plugin" and (size in self._heavy or has_no_mean(gains))
        ]

    def _contrast(self, size: int, found: Tally, first: str, second: str, name: str) -> dict[str, Any]:
        weights = np.array([(method == first) - (method == second) for method in self.methods], dtype=float)
        exists = not {first, second} & set(self._with_no_mean(size, found))
        return {
            name: float(weights @ found.mean) if exists else np.nan,
            "standard_error": found.standard_error(weights) if exists else np.nan,
            "theory": float(self._series.at(first, size) - self._series.at(second, size)),
        }

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the table must know."""
        notes = [self._series.note]
        for size, found in self._tallies:
            causes = {
                "had no maximum that could be found": found.no_maximum,
                "could not be bagged": found.not_bagged,
            }
            if lost := " and ".join(f"{count:,} {cause}" for cause, count in causes.items() if count):
                notes.append(
                    f"Of {found.drawn:,} samples of size {size}, {lost}; the risks are those of the rest."
                )
            if methods := self._with_no_mean(size, found):
                notes.append(
                    f"At size {size}, the losses have so heavy a tail that the gain has no mean, or none "
                    f"that can be simulated ({', '.join(methods)}). The median improvement is given instead."
                )
            elif found.count >= _FEWEST_TO_JUDGE and (share := found.largest_share().max()) > _DOMINANT:
                notes.append(
                    f"At size {size}, one sample makes up {share:.0%} of the variance: rare samples dominate "
                    "the risk, and the standard error may be too small. More repetitions would tell."
                )
        return tuple(notes)

    def plot(self, ax: Any = None) -> Any:
        """Draw the improvements, scaled by their order in N, with the theory over them. Return the Axes."""
        from infogeo.plots.risk import plot_gains

        table, series = self.table, self._series
        points = {
            method: tuple(rows[name].to_numpy() for name in ("size", "improvement", "standard_error"))
            for method, rows in table.groupby("method", sort=False)
        }
        grid = np.geomspace(table["size"].min() / 1.05, table["size"].max() * 1.05, 100)
        curves = {
            method: (grid, series.at(method, grid)) for method in self.methods if method in series.terms
        }
        leading = None if series.second is None else (grid, series.second / grid**2)
        return plot_gains(points, curves, leading, series.power, ax)

    def __repr__(self) -> str:
        columns = ["size", "method", "improvement", "standard_error", "theory"]
        table = self.table
        columns += ["median_improvement"] * bool(table["improvement"].isna().any())
        body = table[columns].to_string(index=False, float_format="{:.4g}".format, max_rows=40)
        heading = f"Plug-in risk less each method's, for {self.name or 'the model'}"
        return "\n".join(
            [f"{heading}, from {self._tallies[0][1].drawn:,} samples of each size", body, *self.notes]
        )
