"""How values were rounded, judged from the values themselves."""

from collections.abc import Callable

import numpy as np

Rounding = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # values -> as recorded, and the steps there

_FINEST = 40  # a step that goes more often than this into the least gap between values changes no test
_MOST_FIGURES = 3
_FEWEST_TIED, _TIED_SHARE = 4, 0.8  # distinct values, and of all: fewer ties are point masses, or harmless
_STRAY = 10  # times rarer than both neighbours


def _to_step_or_figures(distinct: np.ndarray) -> Rounding | None:
    some, gaps = distinct[:: 1 + len(distinct) // 200], np.diff(distinct)
    step, figures = 0.0, 0
    for trial in gaps.min(initial=np.inf) / np.arange(1, _FINEST * bool(len(gaps)) + 1):
        multiples = (some - distinct[0]) / trial
        if np.abs(multiples - np.round(multiples)).max() < 1e-5 and multiples.max() < 1e7:
            step = trial
            break

    def unit(values: np.ndarray, digits: int) -> np.ndarray:
        return 10.0 ** (np.floor(np.log10(np.abs(values) + 1e-300) + 1e-12) + 1 - digits)

    for digits in range(_MOST_FIGURES, 0, -1):
        # Only where it says more than the fixed step does, and for enough values that this is no chance.
        units = unit(distinct, digits)
        if (
            np.allclose(np.round(distinct / units), distinct / units, 0, 1e-7)
            and np.sum(units > 2 * step) >= 4
        ):
            figures = digits

    def rounded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coarse = unit(values, figures) if figures else np.zeros(values.shape)
        steps, origin = np.maximum(coarse, step), np.where(coarse > step, 0, distinct[0])
        return origin + np.round((values - origin) / steps) * steps, steps

    return rounded if step or figures else None


def _to_nearest(tied: np.ndarray) -> Rounding:
    """Return the rounding to these values, and to others at the local spacing between and beyond them."""
    from scipy.ndimage import median_filter

    gaps = np.diff(tied)
    parts = np.maximum(np.floor(gaps / median_filter(gaps, 5, mode="mirror") + 0.4), 1)
    steps = gaps / parts

    def rounded(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gap = np.searchsorted(tied[1:-1], values)
        number = np.round((values - tied[gap]) / steps[gap])
        return np.where(number == parts[gap], tied[gap + 1], tied[gap] + number * steps[gap]), steps[gap]

    return rounded


def rounding(x: np.ndarray) -> Rounding | None:
    """Return the rounding to a step or to figures; or to the tied values, if those lie further apart.

    They do after a change of unit or scale, in single precision, and where a few values are finer.
    """
    distinct, counts = np.unique(x, return_counts=True)
    if len(distinct) < 3 and len(distinct) == len(x):
        return None
    regular = _to_step_or_figures(distinct)
    tied = (counts > 1) & (_STRAY * counts > np.minimum(np.r_[0, counts[:-1]], np.r_[counts[1:], 0]))
    if tied.sum() < _FEWEST_TIED or counts @ tied < _TIED_SHARE * len(x):
        return regular
    if regular and np.median(np.diff(distinct[tied]) / regular(distinct[tied][1:])[1]) < 1.5:
        return regular
    return _to_nearest(distinct[tied])


def within(
    rounded: Rounding, seen: np.ndarray, support: tuple[np.ndarray, np.ndarray], window: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return the rounding of samples to values that each row could have. `seen` is NaN where not exact.

    Data with no value at their lower end were either rounded up, or moved off it. How many lie in the first
    step tells which.
    """
    (low, high), (entry, leaving), exact = support, window, ~np.isnan(seen)
    end, at_end = np.maximum(low, entry), bool(np.any(seen <= entry))

    def nearest(x: np.ndarray) -> np.ndarray:
        value, step = rounded(x)
        below = value <= (np.maximum(low, entry - step / 4) if at_end else end + step * 1e-3)
        return value + step * (1.0 * below - ((value >= high) | (value > leaving + step / 4)))

    def first(x: np.ndarray) -> float:
        return float(np.mean(np.sum(exact & (x < end + 1.25 * rounded(x)[1]), axis=-1)))

    def record(x: np.ndarray) -> np.ndarray:
        plain = nearest(x)
        if at_end or not (count := first(seen)):
            return plain
        return min(plain, nearest(x + rounded(x)[1] / 2), key=lambda each: abs(first(each) - count))

    return record
