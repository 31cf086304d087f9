"""A mixture of Student laws to draw from, which is refitted to weighted draws by the EM algorithm."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import special

_BITS = 30
_LOGITS = np.linspace(-22, 22, 1025)  # of the probabilities at which a radius is tabulated
_FEWEST_FREEDOMS = 5
_MANY_COORDINATES = 6  # beyond, a covariance has too many entries to be learnt one by one
_WIDE_SHARE, _WIDE_SCALE = 0.04, 2.5  # of a component that guards against tails which the rest have missed


@lru_cache(maxsize=32)
def _sobol_digits(count: int, dimension: int) -> np.ndarray:
    from scipy.stats.qmc import Sobol

    points = Sobol(dimension, bits=_BITS, rng=0).random_base2((count - 1).bit_length())[:count]
    return np.ldexp(points.T, _BITS).astype(np.int32, order="C")


def sobol(count: int, dimension: int, rng: np.random.Generator, replicates: int = 1) -> np.ndarray:
    """Return scrambled Sobol points as columns: `count` for each replicate, under its own digital shift."""
    shifts = rng.integers(2**_BITS, size=(dimension, replicates, 1), dtype=np.int32)
    return np.ldexp((_sobol_digits(count, dimension)[:, None] ^ shifts).reshape(dimension, -1) + 0.5, -_BITS)


@lru_cache(maxsize=64)
def _log_radii(freedom: int) -> np.ndarray:
    return np.log(freedom / (2 * special.gammaincinv(freedom / 2, special.expit(_LOGITS)))) / 2


def _denoised(scatter: np.ndarray, size: float) -> np.ndarray:
    """Return a scatter matrix with those eigenvalues made equal that sampling alone could have spread."""
    values, vectors = np.linalg.eigh(scatter)
    if len(values) > _MANY_COORDINATES:
        reach = np.sqrt(min(len(values) / size, 0.8))  # of Marchenko and Pastur's law
        bulk = (values > np.median(values) * (1 - reach) ** 2) & (
            values < np.median(values) * (1 + reach) ** 2
        )
        values[bulk] = values[bulk].mean() if bulk.any() else 0
    return vectors * np.maximum(values, 1e-4) @ vectors.T


@dataclass(frozen=True)
class Proposal:
    shares: np.ndarray
    means: np.ndarray  # (components, m, 1)
    roots: np.ndarray  # (components, m, m)
    freedom: int

    def draw(self, count: int, rng: np.random.Generator, replicates: int = 1) -> np.ndarray:
        m, several = self.means.shape[1], len(self.shares) > 1
        u = sobol(count, m + 1 + several, rng, replicates)
        t = special.ndtri(u[-m:]) * np.exp(
            np.interp(special.logit(u[-m - 1]), _LOGITS, _log_radii(self.freedom))
        )
        if not several:
            return self.means[0] + self.roots[0] @ t
        which = np.searchsorted(np.cumsum(self.shares[:-1]), u[0])
        for component, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            chosen = np.flatnonzero(which == component)
            t[:, chosen] = mean + root @ t[:, chosen]
        return t

    def _terms(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each component's standardised points, their squared lengths, and its log-density."""
        t = np.linalg.inv(self.roots) @ (z - self.means)
        squares, heights = (
            np.einsum("kan,kan->kn", t, t),
            np.log(self.shares) - np.linalg.slogdet(self.roots)[1],
        )
        return t, squares, heights[:, None] - (self.freedom + len(z)) / 2 * np.log1p(squares / self.freedom)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """Return it up to a constant."""
        logs = self._terms(z)[2]
        return (top := logs.max(axis=0)) + np.log(np.exp(logs - top).sum(axis=0))

    def refitted(self, z: np.ndarray, weights: np.ndarray, moving: bool = False) -> "Proposal":
        """Return it after one step of EM. While the target is `moving` away, it stretches that way too."""
        (t, squares, logs), m, freedom = self._terms(z), len(z), self.freedom
        owned = weights * special.softmax(logs, axis=0) + 1e-300
        shares = owned.sum(axis=1)
        owned /= shares[:, None]
        sizes, pull = 1 / np.vecdot(owned, owned), owned * (freedom + m) / (freedom + squares)
        shifts = t @ (pull / pull.sum(axis=1, keepdims=True))[..., None]
        t = t - shifts
        roots = []
        for root, own, weight, shift, size in zip(self.roots, t, pull, shifts, sizes, strict=True):
            scatter = _denoised(own * weight @ own.T / weight.sum(), size) + moving * shift * shift.T
            trust = size / (size + m + 2)
            roots.append(root @ np.linalg.cholesky(trust * scatter + (1 - trust) * np.eye(m)))
        if m > _MANY_COORDINATES and len(shares) == 1:  # tails as heavy as the fourth moment asks, or heavier
            excess = owned[0] @ squares[0] ** 2 / (owned[0] @ squares[0]) ** 2 * m / (m + 2) - 1
            freedom = int(np.clip(1.5 / max(excess, 1e-9), _FEWEST_FREEDOMS, 4 * m))
        return Proposal(
            0.9 * shares + 0.1 / len(shares), self.means + self.roots @ shifts, np.array(roots), freedom
        )

    def split(self, z: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator) -> "Proposal":
        """Return it with so many components. The new ones start at draws that it gave too little density."""
        chances = weights**2 + 1e-300
        new = z[
            :, rng.choice(len(weights), count - len(self.shares), replace=False, p=chances / chances.sum())
        ]
        nearest = self._terms(new)[2].argmax(axis=0)
        shares = np.r_[self.shares, np.full(len(nearest), 1 / count)]
        means, roots = (
            np.vstack([self.means, new.T[..., None]]),
            np.vstack([self.roots, 0.7 * self.roots[nearest]]),
        )
        return Proposal(shares / shares.sum(), means, roots, self.freedom)

    def guarded(self) -> "Proposal":
        """Return it with a little of a wider copy of each component, if it has several."""
        return self if len(self.shares) == 1 else self.widened(_WIDE_SHARE)

    def widened(self, share: float) -> "Proposal":
        """Return it with this share given to a wider copy of each component."""
        shares = np.outer([1 - share, share], self.shares)
        roots = np.vstack([self.roots, _WIDE_SCALE * self.roots])
        return replace(self, shares=shares.ravel(), means=np.vstack([self.means] * 2), roots=roots)


def standard_proposal(m: int) -> Proposal:
    return Proposal(np.ones(1), np.zeros((1, m, 1)), np.eye(m)[None], max(_FEWEST_FREEDOMS, m))
