"""The arguments that every kind of subsampling takes: a level, a number of resamples, a size."""

import math
from numbers import Real
from typing import Any

import numpy as np

from infogeo.arguments.scalars import whole_number
from infogeo.errors import ArgumentError

MAX_RESAMPLES = 1_000_000


def checked_resamples(resamples: Any) -> int:
    """Return the number of resamples."""
    return whole_number(resamples, "resamples", 2, MAX_RESAMPLES)


def checked_level(level: Any, resamples: int, tails: int = 2) -> float:
    """Return a confidence level whose quantiles this many resamples can show."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ArgumentError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}.")
    needed = math.ceil(tails / (1 - float(level)) - 1e-6) - 1
    if resamples < needed:
        raise ArgumentError(
            f"a level of {level} needs at least {needed:,} resamples, and there are {resamples:,}. "
            "Raise resamples or lower the level."
        )
    return float(level)


def checked_size(size: Any, n: int, replace: bool) -> int:
    """Return the subsample size m, by default n^(2/3)."""
    largest = n if replace else n - 1
    if size is None:
        return min(round(n ** (2 / 3)), largest)
    m = whole_number(size, "size", 1)
    if m > largest:
        raise ArgumentError(f"size must be between 1 and {largest} for {n} observations, not {m}.")
    return m


def checked_flag(name: str, value: Any) -> bool:
    """Return a switch, refusing values such as "no" that Python takes for true."""
    if not isinstance(value, bool | np.bool_):
        raise ArgumentError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
