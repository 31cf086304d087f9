"""Adaptive importance sampling in whitened coordinates, and the test that a density has a finite mass.

All but the final draws use fixed seeds, so that whether there is an answer never depends on a user's seed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from infogeo.distribution.rejection import tempered
from infogeo.estimation.proposal import Proposal, standard_proposal
from infogeo.estimation.surrogate import Function
from infogeo.results import progress

# From points and their log-weights to the logarithm of how much each is needed.
Emphasis = Callable[[np.ndarray, np.ndarray], np.ndarray]

REPLICATES = 8
_MOST_ROUNDS = 40
_GOOD, _WORST = 0.55, 0.004  # effective shares of the draws: enough to stop adapting, and too few to trust
_REMOTE_SHARE = 0.02  # of the mass: with more so far away, the draws are drifting
_COMPONENTS = (1, 1, 3, 6, 6, 10, 10, 10, 10)  # in the successive rounds that need no tempering
_MOST_SPLIT_COORDINATES = 12
_HEAVY = 0.05  # a draw's weight
_EXPLORING, _EXPLORATIONS = 4096, 3  # draws, and rounds of them
_UNDERSAMPLED, _MOST_MISSED = 30, 0.003  # a density over the proposal's, and the mass that may have so much
_DEPTHS = (22, 16, 11)  # below the mode, in log-density: see `cut`


def effective_share(log_weights: np.ndarray) -> float:
    weights = softmax(log_weights)
    return float(1 / (weights @ weights * len(weights)))


def quantile_places(values: np.ndarray, weights: np.ndarray, shares: Any) -> np.ndarray:
    """Return the places of the weighted quantiles, among the values that are not NaN."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    totals = np.cumsum(weights[order])
    return order[np.minimum(np.searchsorted(totals, np.multiply(shares, totals[-1])), len(order) - 1)]


def _escapes(log_density: Function, floor: float, m: int, remote: Function) -> bool:
    """Tell whether the region above the floor reaches remote points, by differential evolution outward."""
    rng, farthest, stalled = np.random.default_rng(0), 0.0, 0
    points, trials = np.zeros((m, 1)), standard_proposal(m).draw(128, rng) * np.geomspace(0.5, 4, 128)
    for _ in range(3 * _MOST_ROUNDS):
        points = np.hstack([points, trials[:, log_density(trials) > floor]])
        if remote(points).any():
            return True
        lengths = np.linalg.norm(points, axis=0)
        stalled = (stalled + 1) * (lengths.max() < 1.1 * farthest)
        farthest = farthest if stalled else lengths.max()
        if stalled == 3:
            return False
        outer = np.r_[np.argsort(points, axis=1)[:, [0, -1]].ravel(), np.argsort(lengths)[-16:]]
        points = points[:, np.unique(np.r_[outer, np.arange(len(lengths))[-48:]])]
        lengths = np.linalg.norm(points, axis=0)
        elite = points[:, np.r_[np.argsort(points, axis=1)[:, [0, -1]].ravel(), np.argsort(lengths)[-8:]]]
        leaders = elite[:, rng.integers(elite.shape[1], size=128)]
        others = points[:, rng.integers(len(lengths), size=(3, 128))]
        steps = (leaders - others[:, 0]) * rng.exponential(size=128) + (
            others[:, 1] - others[:, 2]
        ) * rng.normal(0, 0.2, 128)
        trials = leaders + steps
    return False


def cut(log_density: Function, m: int, remote: Function, finite: bool) -> float:
    """Return the log-density below which to leave everything out: all of it, if the mass seems infinite.

    A far plateau is left out if a valley parts it from the mode. The cut is a little above the deepest level
    whose region is bounded. A mass that is known to be `finite` may reach as far as it likes.
    """
    top = log_density(standard_proposal(m).draw(128, np.random.default_rng(0)) / 2).max()
    for depth in _DEPTHS if np.isfinite(top) else ():
        if finite or not _escapes(log_density, top - depth - m / 2, m, remote):
            return top - depth - m / 2 + 2 - 20 * finite
    return np.inf


class Draws(NamedTuple):
    points: np.ndarray
    weights: np.ndarray
    replicates: np.ndarray  # the number of each draw's independent replicate


def joined(parts: list[Draws]) -> Draws:
    return Draws(*[np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)])


@dataclass(frozen=True)
class Sampler:
    log_density: Function
    emphasis: Emphasis
    proposal: Proposal
    efficiency: float
    pilot: tuple[np.ndarray, np.ndarray]  # the points and weights by which the proposal was judged
    needed: float = 0.0  # so many draws make the far levels steady

    def draws(
        self, count: int, rng: np.random.Generator, most_trials: int, emphasised: bool = True, refits: int = 3
    ) -> Draws:
        """Return about `count` weighted draws. A poor proposal makes more, which are thinned by weight."""
        each = -(-count // REPLICATES)
        wanted = max(_GOOD * 0.8 / self.efficiency, emphasised * self.needed / count, 1)
        factor = 2 ** int(min(np.ceil(np.log2(wanted)), np.log2(max(most_trials / count, 1))))
        z = (guarded := self.proposal.guarded()).draw(each * factor, rng, REPLICATES)
        ratios = self.log_density(z) - guarded.log_density(z)
        emphasis = self.emphasis(z, ratios) if emphasised else np.zeros(len(ratios))
        # Under a good proposal, a draw above √n times the mean is a rare accident that would decide a far
        # level alone, and is cut down (Ionides). Under a poor one, such draws hold real mass.
        if self.efficiency > _GOOD / 2:
            ratios = np.minimum(ratios, logsumexp(ratios + emphasis) - np.log(len(ratios)) / 2 - emphasis)
        shares, weights = softmax(ratios + emphasis), softmax(ratios)
        # One heavy draw among so many shows a part of the mass, such as a second mode, that was missed.
        if refits and weights.max() > max(_HEAVY, 100 / len(weights)) and len(z) <= _MOST_SPLIT_COORDINATES:
            size = len(self.proposal.shares) + 2
            seeded = self.proposal.split(z, weights, size, rng)
            if again := adapt(self.log_density, self.emphasis, seeded, lambda z: np.zeros(z.shape[1]), size):
                return replace(again, needed=self.needed).draws(
                    count, rng, most_trials, emphasised, refits - 1
                )
        chances = np.minimum(shares * (count if factor > 1 else 300 * count), 1)
        # Systematic sampling in order of emphasis, so that every part of a tail keeps its share.
        order = np.lexsort((emphasis, np.arange(len(ratios)) // (each * factor)))
        kept = order[np.diff(np.floor(np.r_[0, np.cumsum(chances[order])] + rng.random())) > 0]
        weights = weights[kept] / chances[kept]
        return Draws(z[:, kept], weights / weights.sum(), kept // (each * factor))


@np.errstate(all="ignore")
def adapt(
    log_density: Function, emphasis: Emphasis, proposal: Proposal, remote: Function, least: int = 1
) -> Sampler | None:
    """Return a sampler of at `least` so many components, or None if the draws drift away or never match."""
    rng, m, best, settled = np.random.default_rng(0), proposal.means.shape[1], None, 0
    for step in progress(None, "rounds of draws", range(_MOST_ROUNDS)):
        count = 2 ** (max(512, 64 * m, 400 * len(proposal.shares)) - 1).bit_length()
        z = (guarded := proposal.guarded()).draw(count, rng)
        ratios = log_density(z) - guarded.log_density(z)
        if not (possible := np.isfinite(ratios).sum()):
            return None
        weights, plain = tempered(ratios, min(count / 12, possible / 3) - 1e-9)
        if weights @ remote(z) > _REMOTE_SHARE:
            return None
        pilot = z, weights
        if plain or settled:
            ratios = ratios + emphasis(z, ratios)
            weights = tempered(ratios, min(count / 25, possible / 3) - 1e-9)[0]
        share = effective_share(ratios)
        if best is None or share > 0.7 * best.efficiency or len(proposal.shares) > len(best.proposal.shares):
            best = Sampler(log_density, emphasis, proposal, share, pilot)
        settled += plain or bool(settled) or step >= 12
        splits = m <= _MOST_SPLIT_COORDINATES
        spent = settled > len(_COMPONENTS) if splits else settled > 4 and plain
        if spent or (share > (_GOOD if step else 0.8) and (len(proposal.shares) >= least or not splits)):
            break
        wanted = (
            _COMPONENTS[min(settled, len(_COMPONENTS)) - 1] if settled and m <= _MOST_SPLIT_COORDINATES else 1
        )
        if wanted > len(proposal.shares):
            proposal = proposal.split(z, weights, wanted, rng)
        for _ in range(1 if len(proposal.shares) == 1 and m > _MOST_SPLIT_COORDINATES else 2):
            proposal = proposal.refitted(z, weights, not settled)
    return best if best and best.efficiency > _WORST else None


@np.errstate(all="ignore")
def explored(sampler: Sampler, remote: Function) -> Sampler:
    """Return the sampler, adapted anew if wider draws find mass that it misses.

    A prior vanishes where the information is singular, as at a skew normal's zero slant. The adaptation does
    not cross such a place, though the likelihood may be as high beyond it.
    """
    rng, proposal, missed = np.random.default_rng(0), sampler.proposal, False
    for _ in range(_EXPLORATIONS):
        z = (wide := proposal.widened(0.6).widened(0.6)).draw(_EXPLORING, rng)
        ratios = (logs := sampler.log_density(z)) - wide.log_density(z)
        excess = logs - proposal.guarded().log_density(z) - logsumexp(ratios) + np.log(_EXPLORING)
        far = (excess > np.log(_UNDERSAMPLED)) & ~remote(z)
        if not softmax(ratios) @ far > _MOST_MISSED:
            break
        missed, seeds = True, softmax(np.where(far, ratios / 4, -np.inf))
        proposal = proposal.split(z, seeds, len(proposal.shares) + min(far.sum(), 2), rng)
    again = missed and adapt(sampler.log_density, sampler.emphasis, proposal, remote, len(proposal.shares))
    return again or sampler
