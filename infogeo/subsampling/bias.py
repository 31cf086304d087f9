"""Roots of a statistic whose error is one-sided or mostly bias, such as an extreme or a distance from 0.

Such a θ* does not vary about θ̂. It strays from θ as θ̂ does, only 1/s times as far, where s = τ_m/τ_n. So
θ* - θ̂ shows 1 - s of its error, and the error of θ̂ is (θ* - θ̂) s/(1 - s). For the extreme of a law that
ends like a power, the quantiles of this give exact limits.

At a slow rate, s/(1 - s) changes fast with the rate. So an estimated rate is taken from the bias itself, and
each root gets its own draw from the law of that estimate, much as Student's law mixes over a variance.
"""

import math
from statistics import NormalDist

import numpy as np

from infogeo.subsampling.scheme import MOST_FAILURES, Scheme, evaluate
from infogeo.subsampling.statistic import Statistic

# Deviations are one-sided if at most this share of them lie on the other side.
_STRAYS = 0.01
# An extreme that more observations than this share is a step of tied data, and has no bias to speak of.
_MOST_TIES = 4
# Two-sided deviations count as bias by degrees, as their mean goes through this many standard deviations.
# |mean| at 0 is at the lower end, and the length of a mean in five dimensions at the upper.
_DRIFTS = (0.9, 1.6)
# The powers of n between which the bias is followed: the first pair at which the statistic settles. Only an
# extreme starts at the first, where others, such as R² or an entropy, are still near their ceilings.
_SPANS = ((1 / 3, 2 / 3), (1 / 2, 0.85), (2 / 3, 0.9))
_RESAMPLES = 1000
# With k the middle size and r the ratio of the sizes, the rate's standard error is this times √(k/n)/log r.
# Extremes of beta laws give 0.45 to 0.6, at n from 200 to 10,000.
_ERROR = 0.55
# A density x^(a-1) (1 + cx) seems to end at a faster rate than 1/a, by a multiple of k^(-1/a). This one
# matches the minimum of a gamma law with shape 3 at n = 1000.
_CURVATURE = 1.0
# A rate past the second of these counts as at least 1, as where a density ends in a step, and one below the
# first as itself. They keep a uniform's maximum narrow, and about 90% coverage at a rate of 0.8.
_LINEAR = (0.76, 0.92)
# The mean deviation of an extreme is up to about this many standard deviations. A bias that stands out more
# is known better in proportion.
_DRIFT_OF_EXTREMES = 1.8
# No draw is slower than these rates at these n, which keeps the limits finite. A small sample says so little
# of its rate that the slowest draws alone would set them.
_SLOWEST, _SLOWEST_AT = (1 / 3, 0.1), (100, 1000)


def dominates(deviations: np.ndarray, m: int, scheme: Scheme) -> np.ndarray:
    """Return whether the bias stands out enough to show a rate of its own."""
    plain = _extreme(deviations, m, scheme) | (_drift(deviations) > _DRIFTS[1])
    return _one_sided(deviations, m, scheme) & plain & (m < scheme.n)


def stretch(deviations: np.ndarray, fall: np.ndarray, m: int, scheme: Scheme) -> np.ndarray:
    """Return the factor by which bias shrinks the roots beyond `Scheme.shrinkage`. `fall` is τ_n/τ_m."""
    if m == scheme.n:
        return np.ones(deviations.shape[:-1])
    weight = np.where(_one_sided(deviations, m, scheme), 1, np.interp(_drift(deviations), _DRIFTS, (0, 1)))
    rate = np.maximum(np.log(fall) / math.log(scheme.n / m), 1e-3)
    full = _gain(rate, m, scheme) * fall * scheme.shrinkage(m)
    return np.maximum(full, 1) ** weight


def errors(
    function: Statistic, deviations: np.ndarray, spread_rate: np.ndarray, m: int, scheme: Scheme
) -> tuple[np.ndarray, np.ndarray]:
    """Return the errors of θ̂ that one-sided deviations stand for, and the slower of the two rates.

    The bias falls at its own rate. The rest falls at `spread_rate`, but never faster than the bias.
    """
    extreme = _extreme(deviations, m, scheme)
    rate, error, excess = _rate_of_bias(function, extreme, spread_rate, scheme)
    doubt = _DRIFT_OF_EXTREMES / np.maximum(_drift(deviations), _DRIFT_OF_EXTREMES)
    error, excess = error * doubt, excess * doubt
    count = deviations.shape[-1]
    # The subsamples are in random order, so the scores need not be.
    scores = np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)])
    slowest = np.interp(math.log(scheme.n), np.log(_SLOWEST_AT), _SLOWEST)
    drawn = np.maximum((rate - excess)[..., None] + error[..., None] * scores, slowest)
    linear = np.asarray(np.interp(rate, _LINEAR, (0, 1)))
    rate = rate + linear * np.maximum(1 - rate, 0)
    drawn += linear[..., None] * np.maximum(1 - drawn, 0)
    slower = np.minimum(drawn, spread_rate[..., None])
    # An extreme bounds the truth, so its roots must keep their sign.
    bias = np.where(extreme, 0, deviations.mean(axis=-1))[..., None]
    found = bias * _gain(drawn, m, scheme) + (deviations - bias) * _gain(slower, m, scheme)
    return found, np.clip(rate, slowest, spread_rate)


def _rate_of_bias(
    function: Statistic, extreme: np.ndarray, fallback: np.ndarray, scheme: Scheme
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rate at which the statistic's centre settles, its standard error, and its likely excess.

    Centres θ + b k^-γ at three sizes give γ without θ, as in Pickands's estimate of a tail's index.
    """
    rate, error, middle = np.full((3, *fallback.shape), np.nan)
    for span in _SPANS:
        sizes = np.round(scheme.n ** np.linspace(*span, 3)).astype(int)
        unknown = np.isnan(rate) & (extreme | (span != _SPANS[0]))
        if unknown.any() and (np.diff(sizes) > 0).all():
            centres = [_centre(function, fallback.shape, scheme, int(size)) for size in sizes]
            rate = np.where(unknown, _settling(centres, sizes), rate)
        ratio = scheme.n ** ((span[1] - span[0]) / 2)
        error = np.where(unknown, _ERROR * math.sqrt(sizes[1] / scheme.n) / math.log(ratio), error)
        middle = np.where(unknown, sizes[1], middle)
    rate = np.where(np.isnan(rate), fallback, rate)
    # Below 1/2 the excess is held level, since noise in the rate would swell it. At 1 it is negligible.
    return rate, error, _CURVATURE * (middle ** -np.clip(rate, 0.5, 1) - 1 / middle)


def _centre(function: Statistic, shape: tuple[int, ...], scheme: Scheme, size: int) -> np.ndarray:
    """Return a trimmed mean of the statistic on subsamples of this size, or NaN if it fails on them."""
    found = evaluate([function], shape, scheme, size, _RESAMPLES)
    if found.failed > MOST_FAILURES:
        return np.full(shape, np.nan)
    ordered = np.sort(found.kept[0])
    cut = ordered.shape[-1] // 20
    return ordered[..., cut:-cut].mean(axis=-1)


def _settling(centres: list[np.ndarray], sizes: np.ndarray) -> np.ndarray:
    """Return the γ at which θ + b k^-γ passes through the centres, or NaN if they do not move one way."""
    rates = np.linspace(-1.005, 4.005, 502)
    # The extreme of k observations lies at a tail probability between 1/k and 1/(k + 1).
    powers = (sizes[:, None] + 0.5) ** -rates
    with np.errstate(divide="ignore", invalid="ignore"):
        found, expected = ((first - second) / (second - third) for first, second, third in (centres, powers))
    return np.where(np.isfinite(found) & (found > 0), np.interp(found, expected, rates), np.nan)


def _one_sided(deviations: np.ndarray, m: int, scheme: Scheme) -> np.ndarray:
    """Return whether the deviations keep to one side of 0, for another reason than ties."""
    above, below = _sides(deviations)
    tied = 1 - above - below > 1.03 - (1 - _overlap(m, scheme)) ** _MOST_TIES
    return (np.minimum(above, below) <= _STRAYS) & (above + below > 0) & ~tied


def _extreme(deviations: np.ndarray, m: int, scheme: Scheme) -> np.ndarray:
    """Return whether the estimate recurs as often as if one or two observations decided it."""
    return 1 - np.add(*_sides(deviations)) > _overlap(m, scheme) ** 2 / 4


def _drift(deviations: np.ndarray) -> np.ndarray:
    """Return |mean| over the standard deviation."""
    scaled = deviations / np.maximum(np.abs(deviations).max(axis=-1, keepdims=True), 1e-300)
    return np.abs(scaled.mean(axis=-1)) / np.maximum(scaled.std(axis=-1), 1e-12)


def _sides(deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shares of the deviations above and below 0, by more than rounding."""
    rounding = 1e-9 * np.abs(deviations).max(axis=-1, keepdims=True)
    return (deviations > rounding).mean(axis=-1), (deviations < -rounding).mean(axis=-1)


def _overlap(m: int, scheme: Scheme) -> float:
    """Return the chance that a subsample holds a given observation."""
    return -math.expm1(-m / scheme.n) if scheme.replace else m / scheme.n


def _gain(rate: np.ndarray, m: int, scheme: Scheme) -> np.ndarray:
    """Return s/(1 - s)."""
    share = _overlap(m, scheme) ** rate
    return share / (1 - share)
