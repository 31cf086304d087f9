"""The limits that subsampling puts on its arguments: the resamples, the level they can show, the size."""

import math
from typing import Any

from infogeo.arguments.scalars import confidence_level, whole_number
from infogeo.errors import ArgumentError

MAX_RESAMPLES = 1_000_000


def checked_resamples(resamples: Any) -> int:
    """Return the number of resamples."""
    return whole_number(resamples, "resamples", 2, MAX_RESAMPLES)


def checked_level(level: Any, resamples: int, tails: int = 2) -> float:
    """Return a confidence level whose quantiles this many resamples can show."""
    level = confidence_level(level)
    needed = math.ceil(tails / (1 - level) - 1e-6) - 1
    if resamples < needed:
        raise ArgumentError(
            f"a level of {level} needs at least {needed:,} resamples, and there are {resamples:,}. "
            "Raise resamples or lower the level."
        )
    return level


def checked_size(size: Any, n: int, replace: bool) -> int:
    """Return the subsample size m, by default n^(2/3)."""
    largest = n if replace else n - 1
    if size is None:
        return min(round(n ** (2 / 3)), largest)
    m = whole_number(size, "size", 1)
    if m > largest:
        raise ArgumentError(f"size must be between 1 and {largest} for {n} observations, not {m}.")
    return m
