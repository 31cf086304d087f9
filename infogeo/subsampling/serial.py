"""Dependence between neighbouring rows: whether there is any, and how long a run must be to hold it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from infogeo.arguments.columns import by_name
from infogeo.errors import DataError

_MOST_ROWS, _MOST_COLUMNS = 20_000, 50
# A correlation is reported past this standard score, if it also changes a variance by a tenth.
_SCORE, _SMALLEST = 3.8, 0.05
# The multiple of (G² n)^(1/3), the order of the best length, at which short runs lose about 3% of a variance.
_LENGTH = 3.0
# A series is refused if that length is more than this share of it.
_LONGEST = 0.4


def serial_note(samples: tuple[Any, ...]) -> tuple[str, ...]:
    """Say if neighbouring rows are correlated in a column that is not sorted."""
    for series in _series(samples):
        correlation = float(series[1:] @ series[:-1])
        if abs(correlation) > max(_SCORE / math.sqrt(len(series)), _SMALLEST):
            return (
                f"the rows are serially correlated ({correlation:.2f} between neighbours), and this interval "
                "takes them as independent. For a time series, give blocks=True.",
            )
    return ()


def block_size(samples: tuple[Any, ...], n: int) -> int:
    """Return the length of a run, from the correlations of each column and of its magnitude."""
    level = magnitude = 0.0
    for values in _series(samples):
        level = max(level, _memory(values))
        magnitude = max(magnitude, _memory(_standardised(np.abs(values))))
    if _LENGTH**3 * level**2 * n > (_LONGEST * n) ** 3:
        needed = float(f"{2 * level * (_LENGTH / _LONGEST) ** 1.5:.2g}")
        raise DataError(
            f"the series stays correlated over about {level:.0f} rows, too long for runs within its {n:,}. "
            f"If it has a trend or wanders, take differences. If not, it takes {needed:,.0f} rows or more."
        )
    best = _LENGTH * (max(level, magnitude) ** 2 * n) ** (1 / 3)
    return max(round(min(max(math.sqrt(n), best), n / 6)), 2)


def _memory(series: np.ndarray) -> float:
    """Return G = Σ|k|ρ_k / Σρ_k, summed while ρ stands out. Runs of m miss G/m of a mean's variance."""
    power = np.abs(np.fft.rfft(series, 2 * len(series))) ** 2
    correlations = np.fft.irfft(power)[1 : len(series)]
    standing = correlations[: np.append(correlations < 2 / math.sqrt(len(series)), True).argmax()]
    return 2 * float(np.arange(1, len(standing) + 1) @ standing) / (1 + 2 * float(standing.sum()))


def _series(samples: tuple[Any, ...]) -> Iterator[np.ndarray]:
    """Yield the start of each unsorted column of numbers, standardised, with its outliers pulled in."""
    for sample in samples:
        named = by_name(sample)
        columns = np.reshape(sample, (len(sample), -1)).T if isinstance(sample, np.ndarray) else [sample]
        for column in list(columns if named is None else named.values())[:_MOST_COLUMNS]:
            values = np.asarray(column)[:_MOST_ROWS]
            if values.dtype.kind not in "biuf" or values.ndim != 1:
                continue
            values = values[np.isfinite(values)].astype(float)
            if (values[1:] > values[:-1]).any() and (values[1:] < values[:-1]).any():
                yield _standardised(np.clip(values, *np.quantile(values, [0.02, 0.98])))


def _standardised(values: np.ndarray) -> np.ndarray:
    """Centre the values and scale them to length 1."""
    centred = values - values.mean()
    centred /= np.abs(centred).max() or 1
    return centred / (np.linalg.norm(centred) or 1)
