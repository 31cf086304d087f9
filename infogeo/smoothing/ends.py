"""How the data end: by fading out, at an edge where the density jumps, or at a pole.

The spacing after the i-th value from an end is exponential, with the density there as its rate. Each shape
of an end is a rate (i + M)^β e^(bi/k) over the first k spacings. With M = 0, β is 1 for an exponential tail,
1/2 for a linear foot and -1 for a pole x^(-1/2) (Parzen's tail exponent). An edge has β = 0, or is a tail
from which M values were cut off. The spacings give each shape its posterior probability.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

# Rows of β, M and the prior probability.
_SHAPES = np.array(
    [
        *((power, 0, 0.11) for power in (0.5, 0.65, 0.8, 1, 1.4)),
        *((power, 0, 0.015) for power in (0.18, 0.35, 2, 3)),
        (0, 0, 0.12),
        *((0.7, cut, 0.03) for cut in (4, 10, 25, 60, 150, 400)),
        *((power, 0, 0.01) for power in (-0.2, -0.35, -0.5, -0.75, -1, -1.5, -2.5, -5)),
    ]
)
_EXPONENTS = np.where(_SHAPES[:, 1] > 0, 0, _SHAPES[:, 0])
# The usual fall, -b, over a look at the whole sample. It is larger where the power of the rank rises.
_BENDS = (0.4 + np.where(_SHAPES[:, 0] == 0, 0.2, _EXPONENTS.clip(0, 1)))[:, None]
_SLOPES = np.linspace(-3, 1.5, 19)
_LOOKS = (15, 30, 60, 120, 240, 480)
# A shape may hold only up to one of the looks. Each further block of spacings then has its own slope, which
# is standard normal, and its own level, whose logarithm has a prior density of 0.15.
_FREE_SLOPES = math.log(0.15 * (_SLOPES[1] - _SLOPES[0]) / math.sqrt(2 * math.pi)) - _SLOPES**2 / 2
_FEWEST, MOST = 8, _LOOKS[-1] + 1


@dataclass(frozen=True)
class End:
    """The probability of each shape of an end."""

    chances: np.ndarray

    @property
    def abrupt(self) -> float:
        """The probability that the density ends more sharply than in a linear foot."""
        return float(self.chances[_EXPONENTS < 0.5].sum())

    @property
    def pole(self) -> float:
        """The probability that the density is infinite."""
        return float(self.chances[_EXPONENTS < 0].sum())

    def exponents(self, tail: float) -> tuple[float, float]:
        """Return the quantiles of β that leave this probability on each side. An edge has β = 0."""
        order = np.argsort(_EXPONENTS)
        low, high = _EXPONENTS[order[np.searchsorted(np.cumsum(self.chances[order]), [tail, 1 - tail])]]
        return float(low), float(high)


def lower_end(nearest: np.ndarray, n: int, shortest: float = 0) -> End:
    """Weigh the shapes of the lower end of n values, from the lowest MOST of them in order.

    A shape must hold over at least the `shortest` spacings.
    """
    most = min(2 * n // 3, len(nearest) - 1, _LOOKS[-1])
    if most < _FEWEST or nearest[_FEWEST] <= nearest[0]:
        return End(1.0 * (_EXPONENTS == 1))
    spacings = np.maximum(np.diff(nearest[: most + 1]) / (nearest[most] - nearest[0]), 1e-300)
    looks = [k for k in _LOOKS if shortest <= k < most / 1.3] + [most]
    fits = np.zeros((len(looks), len(_SHAPES), len(_SLOPES)))
    for row, (start, k) in enumerate(zip([0, *looks], looks, strict=False)):
        # The density bends over the whole sample, so a look at a small share of it has little slope.
        scores = (_SLOPES + k / n * _BENDS) / (0.1 + k / n / 2)
        weights = np.exp(-(scores**2) / 2)
        prior = _SHAPES[:, 2:] * weights / weights.sum(axis=1, keepdims=True)
        fits[row] = np.log(prior + 1e-300) + _likelihoods(spacings[:k])
        if start:
            block = _likelihoods(spacings[start:k])[_SHAPES[:, 0] == 0][0] + _FREE_SLOPES
            fits[:row] += np.logaddexp.reduce(block)
    chances = np.exp(fits - fits.max()).sum(axis=(0, 2))
    return End(chances / chances.sum())


def _likelihoods(spacings: np.ndarray) -> np.ndarray:
    """Return the log likelihood of each shape and slope, with the level integrated out."""
    k = len(spacings)
    powers, slopes = _rates(k)
    return math.lgamma(k) - k * np.log((powers * spacings) @ slopes.T)


@lru_cache(maxsize=32)
def _rates(k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the two factors of the rates, each with a geometric mean of 1."""
    ranks = np.arange(1, k + 1)
    powers, slopes = _SHAPES[:, :1] * np.log(ranks + _SHAPES[:, 1:2]), _SLOPES[:, None] * ranks / k
    return np.exp(powers - powers.mean(axis=1)[:, None]), np.exp(slopes - slopes.mean(axis=1)[:, None])
