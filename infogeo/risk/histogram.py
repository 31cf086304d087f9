"""Counts of values in bins that are each 4% wide, which give a median and a tail in bounded memory."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

Histogram = Mapping[int, int]  # bin -> count

_BINS_PER_UNIT = 24  # of the logarithm
_SMALLEST = 1e-15  # below this size, the bins have equal widths


def histogram(values: np.ndarray) -> Histogram:
    return Counter(np.rint(_BINS_PER_UNIT * np.arcsinh(values / _SMALLEST)).astype(int).tolist())


def pooled(first: Histogram, second: Histogram) -> Histogram:
    return Counter(first) + Counter(second)


def _centres(bins: np.ndarray) -> np.ndarray:
    return _SMALLEST * np.sinh(bins / _BINS_PER_UNIT)


def median(found: Histogram) -> float:
    if not found:
        return np.nan
    bins, counts = np.array(sorted(found.items())).T
    return float(np.interp(counts.sum() / 2, np.cumsum(counts) - counts / 2, _centres(bins)))


def largest(found: Histogram, count: int) -> np.ndarray:
    """Return so many of the greatest absolute values, ascending."""
    sizes: list[int] = []
    for place in sorted(found, key=abs, reverse=True):
        sizes += [abs(place)] * min(found[place], count - len(sizes))
    return _centres(np.array(sizes[::-1]))
