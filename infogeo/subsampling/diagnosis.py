"""Whether subsamples of size m see a statistic well, and a look at other sizes."""

import math
from typing import Any

import numpy as np

from infogeo.subsampling import halves, rates
from infogeo.subsampling.scheme import MOST_FAILURES, Scheme, evaluate
from infogeo.subsampling.statistic import Statistic

# Subsamples see a statistic well if their commonest value has less than this share, their skewness and
# their drift in standard deviations are less than these, and their rate is in this range.
_COMMONEST, _SKEWNESS, _DRIFT, _RATES = 0.03, 0.6, 0.25, (0.43, 0.72)
# A statistic moves in steps if its commonest value has more than this share.
_TIED = 0.15
# A sample that lacks a skewed law's rare large values has both a low mean and a low spread. Widening by
# this multiple of the estimate's skewness restores the coverage of a lognormal's mean at n = 200.
_PER_SKEWNESS = 0.6
# Subsamples that drift from the estimate, as at a kink, show too short a tail on one side. The interval is
# widened by this multiple of the drift, up to the second figure, which restores the coverage of |mean| at 0.
_PER_DRIFT, _MOST_FOR_DRIFT = 0.22, 0.125


def examine(
    function: Statistic,
    estimate: np.ndarray,
    deviations: np.ndarray,
    m: int,
    scheme: Scheme,
    allowance: float | None,
) -> tuple[np.ndarray | None, Any, np.ndarray | None]:
    """Look at other sizes. Return the rate, a widening, and the halves' deviations if tied.

    A slope within `allowance` of 1/2 counts as that. If it is None, the rate is known.
    """
    n, count, estimated = scheme.n, deviations.shape[-1], allowance is not None
    spreads = {m: rates.spread(deviations) / scheme.shrinkage(m)}
    varies = bool(np.ptp(deviations, axis=-1).any())
    if (estimated or not varies) and m >= 8:
        smaller = evaluate([function], estimate.shape, scheme, max(m // 4, 4), max(count // 2, 400))
        if smaller.failed <= MOST_FAILURES:
            spreads[smaller.size] = rates.spread(smaller.kept[0]) / scheme.shrinkage(smaller.size)
            varies |= bool(np.ptp(smaller.kept, axis=-1).any())
    if not varies and not deviations.any():
        raise halves.no_variation(n)

    commonest, skewness, drift = _shape(deviations)
    # An extreme of the data is never passed by that of a subsample, and equalled only if that holds it.
    one_sided = (deviations <= 0).all(axis=-1) | (deviations >= 0).all(axis=-1)
    extreme = one_sided & (commonest < 1.5 * m / n + 0.03)
    tied = (commonest > _TIED) & ~extreme
    doubtful = (commonest > _COMMONEST) | (skewness > _SKEWNESS) | (drift > _DRIFT)
    if estimated and not scheme.blocks:
        slope = rates.slopes(spreads)[-1] if len(spreads) > 1 else np.nan
        doubtful = doubtful | ~np.logical_and(_RATES[0] < slope, slope < _RATES[1])
    steps = None
    if (doubtful & ~extreme).any() and not function.serial:
        halved = halves.on_halves(function, estimate, scheme)
        if halved.failed <= MOST_FAILURES:
            if tied.any():
                steps = np.where(tied[..., None], halved.kept[0] - estimate[..., None], np.nan)
            if halved.size > 1.5 * m and not scheme.blocks:
                spreads[halved.size] = rates.spread(halved.kept[0]) / math.sqrt(1 - halved.size / n)
    if allowance is None:
        return None, 1, steps
    rate = rates.estimated_rate(spreads, tied, n, scheme.blocks, allowance)
    # The skewness is that of the estimate only for a statistic like a mean, whose subsamples do not drift.
    skewed = np.minimum(skewness * math.sqrt(m / n), 1) * np.interp(drift, (0.05, 0.15), (1, 0))
    widening = np.maximum(_PER_SKEWNESS * skewed, np.minimum(_PER_DRIFT * drift, _MOST_FOR_DRIFT))
    # A rate below 1/2 has done some of the widening.
    return rate, np.maximum((1 + widening * ~extreme) * (m / n) ** np.maximum(0.5 - rate, 0), 1), steps


def _shape(deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the share of the commonest value, |skewness|, and |mean| over the standard deviation."""
    ordered, ranks = np.sort(deviations), np.arange(deviations.shape[-1])
    unit = np.maximum(np.abs(ordered).max(axis=-1, keepdims=True), 1e-300)
    starts = np.where(np.diff(ordered / unit, prepend=-np.inf) > 1e-12, ranks, 0)
    commonest = ((ranks - np.maximum.accumulate(starts, axis=-1)).max(axis=-1) + 1) / len(ranks)
    mean = (ordered / unit).mean(axis=-1)
    centred = ordered / unit - mean[..., None]
    spread = np.maximum(centred.std(axis=-1), 1e-12)
    return commonest, np.abs((centred**3).mean(axis=-1)) / spread**3, np.abs(mean) / spread
