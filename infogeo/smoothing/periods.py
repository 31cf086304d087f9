"""The variation of an intensity from one period to the next, where it is more than Poisson.

The estimate is a sum over periods, so their residual curves give its variance, and Student's law its
interval. The longer that busy spells may last, the fewer of the residuals' cosine frequencies are used,
which are nearly independent (the equal-weighted cosine estimate of a long-run variance).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from infogeo.smoothing import sums
from infogeo.smoothing.cells import COARSE, Cells, cell_labels, merge
from infogeo.smoothing.exposure import Record, exposure, overlap
from infogeo.smoothing.smoother import Smoother

# Consecutive periods are pooled into about this many groups at most.
_GROUPS = 400
_MOST_RESIDUALS = 20_000_000
_BLOCKS = 12
# The size of the test of Poisson counts is the degrees of freedom times this, up to 10%. A false alarm
# widens the intervals much with few periods, and hardly at all with many.
_SIZE = 0.015
# Correlation is measured in a series of at least this length.
_FEWEST = 12
# The prior of spells: the odds against any, how many the record holds at least, the periods that they last at
# most, and their shares of the variance. Longer ones would make a year's seasons leave its rate unknown.
_ODDS_OF_NO_SPELLS, _FEWEST_SPELLS, _LONGEST_SPELL = 2.5, 5, 20
_SHARES = np.array([[0.1], [0.25], [0.45], [0.7], [0.9], [1]])


@dataclass(frozen=True)
class Variation:
    """Residual counts, periods × cells, and the contrasts of periods whose squares add up to a variance."""

    cells: Cells
    residuals: np.ndarray
    contrasts: np.ndarray
    freedom: float

    def curves(self, smoother: Smoother, points: np.ndarray) -> np.ndarray:
        """Return the residual curves, points × contrasts."""
        return sums.weighted(smoother, self.cells, points, self.residuals.T @ self.contrasts)

    def widened(self, factor: float) -> "Variation":
        """Return the same on the coordinates of a bandwidth `factor` times as wide."""
        return replace(self, cells=replace(self.cells, positions=self.cells.positions / factor))

    def margins(
        self, smoother: Smoother, points: np.ndarray, level: float, simultaneous: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the standard errors, and how far the limits lie below and above the estimate."""
        from scipy.special import ndtri, stdtr, stdtrit

        order, tail = np.argsort(points[0]), (1 - level) / 2
        error, skewness = np.zeros((2, len(order)))
        length, last = 0.0, np.empty((0, self.contrasts.shape[1]))
        for part in np.array_split(order, math.ceil(len(order) / 4096)):
            each = sums.weighted(smoother, self.cells, points[:, part], self.residuals.T)
            skewness[part] = (_directions(each) ** 3).sum(axis=1)
            curves = each @ self.contrasts
            error[part] = np.linalg.norm(curves, axis=1)
            path = _directions(curves)
            length += np.linalg.norm(np.diff(np.vstack([last, path]), axis=0), axis=1).sum()
            last = path[-1:]
        critical = -stdtrit(self.freedom, tail)
        if simultaneous:
            # Rice's formula for the upcrossings of a t process along a path of this length on the sphere.
            trials = np.geomspace(critical, -stdtrit(self.freedom, tail / len(order)), 400)
            crossings = length / (2 * np.pi) * (1 + trials**2 / self.freedom) ** ((1 - self.freedom) / 2)
            critical = np.interp(-tail, -stdtr(self.freedom, -trials) - crossings, trials)
        # A few very busy periods skew the studentised mean, and lengthen one side (Cornish and Fisher).
        shift = skewness * (2 * ndtri(stdtr(self.freedom, -critical)) ** 2 + 1) / 6
        return error, error * (critical + np.maximum(-shift, 0)), error * (critical + np.maximum(shift, 0))


def _directions(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)


def between_periods(
    record: Record, fine: Cells, homes: np.ndarray, smoother: Smoother, unit: float
) -> tuple[Variation | None, list[str]]:
    """Return the variation between periods, or None if Poisson noise explains it, and notes on it.

    `homes` has the cell of each event among the `fine` ones.
    """
    labels = cell_labels(fine.positions, COARSE[1], fine.weights, smoother.breaks)
    cells = merge(fine.positions, labels, fine.counts, fine.weights)
    starts = _group_starts(record, min(_GROUPS, max(_MOST_RESIDUALS // len(cells), 8)))
    stretches = np.column_stack([starts, np.append(starts[1:], np.inf)])
    phases = cells.positions[0] * unit
    shares = np.array(
        [exposure(overlap(record.spans, each[None]), record.period, phases) for each in stretches]
    )
    shares /= np.maximum(shares.sum(axis=0), 1)
    groups = np.split(labels[homes], np.searchsorted(record.times, starts[1:]))
    counts = np.array([np.bincount(group, minlength=len(cells)) for group in groups])
    expected = shares * cells.counts
    sizes = expected.sum(axis=1)
    freedom = sizes.sum() ** 2 / max(sizes @ sizes, 1e-300) - 1
    if freedom < 0.5:
        return None, []
    counts, expected, shares, sizes = (each[sizes > 0] for each in (counts, expected, shares, sizes))
    ratio, chance, local_chance = _dispersion(counts, expected, np.argsort(phases))
    notes = _notes(ratio, chance) if sizes.mean() >= 1 else []
    if min(chance, local_chance) > min(_SIZE * freedom, 0.1):
        return None, notes
    # A group's own events pull the mean toward it, which shrinks its residual by √(1 - share).
    residuals = (counts - expected) / np.sqrt(np.maximum(1 - shares, 0.01))
    contrasts = _contrasts(residuals.sum(axis=1))
    return Variation(cells, residuals, contrasts, max(min(freedom, contrasts.shape[1]), 1)), notes


def _contrasts(totals: np.ndarray) -> np.ndarray:
    """Return cosines, periods × frequencies, each scaled by how far the totals' spectrum has fallen there.

    The spectrum is flat, or that of AR(1) spells under independent noise. Each one counts with its posterior
    probability by Whittle's likelihood, and the doubt about its height at 0 sets the number of frequencies.
    """
    rows = len(totals)
    if rows < _FEWEST:
        return np.eye(rows)
    frequencies = np.arange(rows) * np.pi / rows
    cosines = np.cos(np.outer(np.arange(rows) + 0.5, frequencies[1:]))
    lengths = np.geomspace(1.3, min(rows / _FEWEST_SPELLS, _LONGEST_SPELL), 10)
    correlations = 1 - 1 / lengths[:, None, None]
    spells = (1 - correlations**2) / (1 + correlations**2 - 2 * correlations * np.cos(frequencies))
    spectra = np.vstack([np.ones(rows), *(1 + _SHARES * (spells - 1))])
    falls = spectra[:, :1] / spectra[:, 1:]
    heights = np.log(falls @ (totals @ cosines) ** 2 + 1e-300)
    fits = (np.log(falls).sum(axis=1) - (rows - 1) * heights) / 2
    chances = np.exp(fits - fits.max())
    chances[0] *= _ODDS_OF_NO_SPELLS * (len(chances) - 1)
    chances /= chances.sum()
    # The logarithm of a variance with k degrees of freedom has a variance near 2/k.
    count = max(round(1 / (chances @ (heights - chances @ heights) ** 2 / 2 + 1 / (rows - 1))), 4)
    return cosines[:, :count] * np.sqrt(2 * (1 - 1 / rows) * (chances @ falls[:, :count]) / count)


def _group_starts(record: Record, most: int) -> np.ndarray:
    """Return the starts of groups of whole periods that were watched for about equally long."""
    lengths = np.diff(record.spans)[:, 0]
    watched = np.append(0, np.cumsum(lengths))
    places = (np.arange(8 * most) + 0.5) / (8 * most) * watched[-1]
    span = np.searchsorted(watched, places) - 1
    numbers = np.unique((record.spans[span, 0] + places - watched[span]) // record.period)
    numbers[0] = record.spans[0, 0] // record.period
    return record.period * numbers[:: math.ceil(len(numbers) / most)]


def _dispersion(counts: np.ndarray, expected: np.ndarray, order: np.ndarray) -> tuple[float, float, float]:
    """Return the totals' ratio of variance to mean, its p-value, and that of the parts of the period."""
    from scipy.special import chdtrc

    def pearson(starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen, mean = (np.add.reduceat(each[:, order], starts, axis=1) for each in (counts, expected))
        squares = np.divide(
            (seen - mean) ** 2, np.maximum(mean, 0.5), where=mean > 0, out=np.zeros_like(mean)
        )
        return squares.sum(axis=0), np.maximum((mean > 0).sum(axis=0) - 1, 1)

    (total,), (freedom,) = pearson(np.zeros(1, np.intp))
    cumulative = np.cumsum(counts.sum(axis=0)[order])
    blocks = int(np.clip(cumulative[-1] / len(counts) / 2, 1, _BLOCKS))
    parts, freedoms = pearson(
        np.unique(np.searchsorted(cumulative, np.arange(blocks) / blocks * cumulative[-1]))
    )
    local = 2 * min(chdtrc(freedoms.sum(), parts.sum()), blocks * chdtrc(freedoms, parts).min())
    return float(total / freedom), float(chdtrc(freedom, total)), float(local)


def _notes(ratio: float, chance: float) -> list[str]:
    if chance > 0.999 and ratio < 2 / 3:
        return [
            f"the counts are underdispersed: their variance is {ratio:.3g} times their mean. "
            "The intervals are those of a Poisson process, and may be wider than they need to be."
        ]
    if chance > 0.001 or ratio < 1.5:
        return []
    return [
        f"the counts are overdispersed: their variance is {ratio:.3g} times their mean. "
        "The intervals allow for this variation between periods."
    ]
