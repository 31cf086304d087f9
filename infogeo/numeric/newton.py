"""Newton's method on many log-likelihoods at once, with a verdict on each.

A step that does not climb is shortened, a Hessian that is not negative definite has its eigenvalues' signs set
right, and a sample leaves the batch as soon as its verdict is known. At a true maximum the gain that is left
vanishes while the curvature settles. Where the likelihood levels off, both shrink together, by a factor of
about e at each step: that tells the two apart without reference to any unit.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from infogeo.numeric.likelihood import Jet, Likelihood

NOISE_PER_ROW = 1e-5  # with more rounding error than this, no maximum is believed
_SETTLED = 0.25  # the largest change in log det at a maximum
_SMALLEST_CURVATURE = 1e-13
_FULL_RANK = 1e-9
_MOST_REJECTIONS = 24
_SOFTNESSES = 10.0 ** -np.arange(1, 7)


class Verdict(IntEnum):
    MAXIMUM = 0
    LEVELS_OFF = 1  # toward an edge of the parameter space
    NO_MAXIMUM = 2  # it grows without bound, or was still growing
    UNIDENTIFIED = 3
    IMPRECISE = 4  # rounding error hides the way on


@dataclass(frozen=True)
class Rules:
    """Gains are Newton decrements: the squared distance to the maximum, in standard errors."""

    longest_steps: np.ndarray
    tolerance: float = 2e-6  # one more step is taken, which leaves about this distance
    level: float = 1e-5
    iterations: int = 80
    radius: float = np.inf  # the longest step, in standard errors
    farthest: float = np.inf  # the longest way from the start, in longest steps
    whitened: bool = False  # whether the frame makes the curvature about 1, so that rank can be read off


class Ascent(NamedTuple):
    points: np.ndarray
    values: np.ndarray
    verdicts: np.ndarray


class _Direction(NamedTuple):
    step: np.ndarray
    gain: np.ndarray
    log_determinant: np.ndarray  # NaN unless the Hessian is negative definite
    weakest: np.ndarray  # the smallest curvature as a share of the largest


def _eliminate(curvature: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve symmetric systems without exchanges, and return the pivots too."""
    m = len(gradient)
    rows = np.concatenate([curvature, gradient[:, None]], axis=1)
    for i in range(m - 1):
        rows[i + 1 :, i + 1 :] -= rows[i, i + 1 : m, None] / rows[i, i] * rows[i, i + 1 :]
    step = rows[:, m]
    for i in reversed(range(m)):
        step[i] /= rows[i, i]
        step[:i] -= rows[:i, i] * step[i]
    return step, np.einsum("iit->it", rows[:, :m])


def spectrum(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return λ and V with Vᵀ·curvature·V = diag λ, for stacked matrices, free of the coordinates' units."""
    sizes = np.sqrt(np.abs(np.einsum("...ii->...i", curvature)))
    sizes = np.where(sizes > 0, sizes, 1.0)[..., None]
    values, vectors = np.linalg.eigh(
        np.nan_to_num(curvature / sizes / sizes.swapaxes(-1, -2)).clip(-1e100, 1e100)
    )
    return values, vectors / sizes


def whitening(curvature: np.ndarray) -> np.ndarray:
    """Return a basis in which a curvature is the identity, but for signs and the null space."""
    values, vectors = spectrum(curvature)
    return vectors / np.sqrt(np.maximum(np.abs(values), _SMALLEST_CURVATURE))


def _direction(jet: Jet, wanted: np.ndarray) -> _Direction:
    curvature = -jet.hessian
    diagonal = np.einsum("iit->it", curvature)
    step, pivots = _eliminate(curvature, jet.gradient)
    definite = (pivots > _SMALLEST_CURVATURE * np.abs(diagonal)).all(axis=0)
    log_determinant = np.log(pivots).sum(axis=0)
    weakest = pivots.min(axis=0) / diagonal.max(axis=0)
    if np.any(odd := wanted & ~definite):
        values, vectors = spectrum(curvature[..., odd].T)
        along = np.einsum("tab,at->tb", vectors, jet.gradient[:, odd])
        lengths = along / np.maximum(np.abs(values), _SMALLEST_CURVATURE)
        # At a saddle the gradient shows no way out, but the curvature does.
        saddle = (values < -1e-3) & (np.abs(lengths) < 0.03)
        step[:, odd] = np.einsum("tab,tb->at", vectors, np.where(saddle, np.copysign(0.03, along), lengths))
        log_determinant[odd] = np.nan
        sizes = np.abs(np.linalg.eigvalsh(curvature[..., odd].T))
        weakest[odd] = sizes.min(axis=1) / sizes.max(axis=1)
    return _Direction(step, (step * jet.gradient).sum(axis=0), log_determinant, weakest)


def _usable(jet: Jet) -> np.ndarray:
    return np.isfinite(jet.value + jet.gradient.sum(axis=0) + jet.hessian.sum(axis=(0, 1)))


def graininess(jet: Jet, points: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return the change in log-likelihood from one double to the next, which counts at a large offset."""
    inverse = np.linalg.inv(basis)
    curvatures = np.einsum("ia,iat->at", inverse, inverse.T @ jet.hessian)
    return (np.abs(curvatures) * np.spacing(points) ** 2).sum(axis=0)


def ascend(
    likelihood: Likelihood, start: np.ndarray, samples: np.ndarray, rules: Rules, first: Jet | None = None
) -> Ascent:
    """Climb each sample's likelihood from its column of `start`, or the only one, where its jet is `first`."""
    total, basis, longest = len(samples), likelihood.frame.basis, rules.longest_steps[:, None]
    origin = np.broadcast_to(start, (len(start), total))
    found = Ascent(origin.copy(), np.full(total, -np.inf), np.full(total, Verdict.NO_MAXIMUM.value))
    loudest = NOISE_PER_ROW * likelihood.size
    with np.errstate(all="ignore"):
        jet = first or likelihood.jet(start, samples)
        usable = _usable(jet)
        way = _direction(jet, usable)
        places = np.flatnonzero(usable)
        here, value, noise, step, gain, log_determinant, weakest = (
            array[..., places] for array in (origin, jet.value, jet.noise, basis @ way.step, *way[1:])
        )
        length, recent = np.ones(len(places)), np.ones(len(places))
        calm, rejections = np.zeros((2, len(places)), dtype=int)
        for iteration in range(1, rules.iterations + 1):
            if not len(places):
                break
            excess = np.maximum((np.abs(step) / longest).max(axis=0), np.sqrt(gain) / rules.radius)
            length = np.minimum(length, 1 / excess)
            trial = here + length * step
            jet = likelihood.jet(trial, samples[places])
            if iteration > 5:
                jet = jet._replace(noise=jet.noise + graininess(jet, trial, basis))
            climb = jet.value - value
            taken = _usable(jet) & (climb > 1e-3 * length * gain - 4 * np.minimum(noise, jet.noise) - 1e-14)
            taken &= jet.noise < climb + 10 * noise + loudest
            way = _direction(jet, taken)
            settled = np.abs(way.log_determinant - log_determinant) < _SETTLED
            reached = taken & settled & (length == 1) & (way.gain < rules.tolerance + jet.noise)
            flat = ~settled & (way.gain < rules.level) & (way.gain <= gain)
            news = (trial, jet.value, jet.noise, basis @ way.step, way.gain, way.log_determinant)
            news += (np.fmax(weakest, way.weakest), (calm + 1) * flat, 0.8 * recent + 0.2 * climb)
            if not taken.all():
                olds = (here, value, noise, step, gain, log_determinant, weakest, calm, recent)
                news = tuple(np.where(taken, new, old) for new, old in zip(news, olds, strict=True))
            here, value, noise, step, gain, log_determinant, weakest, calm, recent = news
            rejections = (rejections + 1) * ~taken
            length = np.minimum(length * np.where(taken, 3, 0.3 ** (1 + rejections // 4)), 1)

            hidden = (noise > loudest) & (gain < 1e3 * noise)
            stuck = (rejections >= _MOST_REJECTIONS) | (iteration == rules.iterations)
            if iteration > 8:
                stuck |= (np.abs(here - origin[:, places]) / longest).max(axis=0) > rules.farthest
            done = reached | (calm >= 2) | hidden | stuck
            if not done.any():
                continue
            levelled = (calm >= 2) | ((gain < 1e-2) & ((recent < 1e-3) | (gain < 1e2 * noise)))
            verdicts = np.where(levelled, Verdict.LEVELS_OFF, Verdict.NO_MAXIMUM)
            verdicts[reached] = Verdict.MAXIMUM
            verdicts[noise > loudest] = Verdict.IMPRECISE
            if rules.whitened:
                verdicts[~(weakest > _FULL_RANK)] = Verdict.UNIDENTIFIED
            leaving, staying = np.flatnonzero(done), np.flatnonzero(~done)
            ends = places[leaving]
            found.points[:, ends] = np.where(reached, here + step, here).take(leaving, axis=1)
            found.values[ends], found.verdicts[ends] = value[leaving], verdicts[leaving]
            state = (
                here,
                value,
                noise,
                step,
                gain,
                log_determinant,
                weakest,
                calm,
                recent,
                rejections,
                length,
            )
            here, value, noise, step, gain, log_determinant, weakest, calm, recent, rejections, length = (
                array.take(staying, axis=-1) for array in state
            )
            places = places[staying]
    return found


def ascend_sharpening(likelihood: Likelihood, start: np.ndarray, samples: np.ndarray, rules: Rules) -> Ascent:
    """Follow the maximum of a softened likelihood as the softness falls, and extrapolate to none."""
    points, values, verdicts = ascend(likelihood.framed(softness=_SOFTNESSES[0]), start, samples, rules)
    drift, rise = np.zeros_like(points), np.zeros_like(values)
    for softness in _SOFTNESSES[1:]:
        live = np.flatnonzero(verdicts <= Verdict.LEVELS_OFF)
        if not len(live):
            break
        fine = replace(
            rules, tolerance=rules.tolerance * softness, level=rules.level * softness, whitened=False
        )
        ascent = ascend(
            likelihood.framed(softness=softness), (points + drift / 10)[:, live], samples[live], fine
        )
        lost = ascent.values == -np.inf  # the forecast crossed an edge
        if lost.any():
            again = ascend(
                likelihood.framed(softness=softness), points[:, live[lost]], samples[live[lost]], fine
            )
            ascent.points[:, lost], ascent.values[lost], ascent.verdicts[lost] = again
        drift[:, live] = (ascent.points - points[:, live]) * (ascent.verdicts == Verdict.MAXIMUM)
        rise[live] = ascent.values - values[live]
        points[:, live], values[live] = ascent.points, ascent.values
        if softness >= 1e-3:  # beyond, the top of a flat stretch is lost in rounding, which does no harm
            verdicts[live] = ascent.verdicts
    verdicts[~(np.abs(rise) < 1e-3 * likelihood.size)] = Verdict.NO_MAXIMUM
    closer = points + drift * (0.999 / 9)
    sharp = likelihood.framed(softness=_SOFTNESSES[-1] / 1e3)
    old, new = (sharp.jet(p, samples, derivatives=False).value for p in (points, closer))
    return Ascent(np.where(new >= old, closer, points), values, verdicts)
