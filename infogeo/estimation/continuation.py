"""The ascent that suits a model: plain, or through ever sharper stand-ins for kinks and edges."""

from dataclasses import replace

import numpy as np
import sympy as sp

from infogeo.estimation.newton import Ascent, Rules, Verdict, ascend, curvatures
from infogeo.estimation.step import whitening
from infogeo.likelihood.objective import Jet, Likelihood
from infogeo.likelihood.separation import stage
from infogeo.likelihood.smoothing import soften
from infogeo.likelihood.unconstrained import coordinates
from infogeo.model import Model

_SOFTNESSES = 10.0 ** -np.arange(1, 7)
SOFTEST = float(_SOFTNESSES[0])


def is_smooth(model: Model) -> bool:
    return not (soften(model).kinks or soften(model).edges)


def has_one_summit(model: Model) -> bool:
    """Tell whether the model is an exponential family that is not curved, whose likelihood is concave."""
    staged = stage(model, soften(model))
    return not staged.entries and staged.spans[0].stop <= len(model.parameters) + 1


@np.errstate(all="ignore")
def whitened(likelihood: Likelihood, point: np.ndarray, samples: np.ndarray | None = None) -> Likelihood:
    """Return the likelihood in a frame that makes its mean curvature at the point the identity."""
    likelihood = likelihood.framed(softness=SOFTEST)
    for _ in range(3):
        curvature = -likelihood.jet(point[:, None], samples).hessian.mean(axis=-1)
        change = whitening(curvature)
        basis = likelihood.frame.basis @ change
        scaled = np.nan_to_num(basis / np.abs(basis).max(axis=1, keepdims=True))
        if np.linalg.matrix_rank(scaled) < len(basis):
            break  # the curvature is singular, and no basis can mend that
        likelihood = likelihood.framed(basis=basis)
        if np.abs(change * np.sqrt(np.abs(np.diag(curvature)))[:, None]).max() < 1e3:
            break  # well conditioned, so no digits were lost
    return likelihood


def correlation(basis: np.ndarray) -> float:
    """Return how many times longer than wide the likelihood's summit is, in no particular unit."""
    return float(np.linalg.cond(basis / np.abs(basis).max(axis=1, keepdims=True)))


@np.errstate(all="ignore")
def against_edge(model: Model, likelihood: Likelihood, points: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Tell where a move of one standard error, along one coordinate, puts a row outside the support."""
    if soften(model).inside is sp.true or not len(samples):
        return np.zeros(len(samples), dtype=bool)
    sizes = curvatures(likelihood.jet(points, samples), likelihood.frame.basis) ** -0.5
    sizes = np.fmin(sizes, 1e-3 * coordinates(model).longest_steps[:, None])
    moves = np.vstack([np.eye(len(points)), -np.eye(len(points))])[:, :, None] * np.fmax(
        sizes, np.spacing(points)
    )
    values = likelihood.jet(np.hstack(points + moves), np.tile(samples, len(moves)), derivatives=False).value
    return ~np.isfinite(values).reshape(len(moves), -1).all(axis=0)


@np.errstate(all="ignore")
def climb(
    model: Model,
    likelihood: Likelihood,
    start: np.ndarray,
    samples: np.ndarray,
    rules: Rules,
    first: Jet | None = None,
) -> Ascent:
    """Climb each likelihood from its column of `start`, or the only one, where its jet is `first`."""
    if not is_smooth(model):
        return _sharpen(likelihood, start, samples, rules)
    ascent = ascend(likelihood, start, samples, rules, first)
    # Where a threshold meets an observation there is a saddle, beyond which the likelihood has no bound.
    level = np.flatnonzero(ascent.verdicts == Verdict.LEVELS_OFF)
    ascent.verdicts[level[against_edge(model, likelihood, ascent.points[:, level], samples[level])]] = (
        Verdict.NO_MAXIMUM
    )
    return ascent


def _sharpen(likelihood: Likelihood, start: np.ndarray, samples: np.ndarray, rules: Rules) -> Ascent:
    """Follow the maximum of a softened likelihood as the softness falls, and extrapolate to none."""
    points, values, verdicts = ascend(likelihood.framed(softness=SOFTEST), start, samples, rules)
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
