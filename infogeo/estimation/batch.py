"""Fits of many samples at once, each climbed from one common point.

Nearly all reach their maximum at once. The rest get further ascents, each meant for one way of missing it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from infogeo.estimation.continuation import climb, correlation, has_one_summit, is_smooth, whitened
from infogeo.estimation.newton import Ascent, Rules, Verdict
from infogeo.likelihood.objective import Frame, Likelihood, formula
from infogeo.likelihood.smoothing import soften
from infogeo.likelihood.unconstrained import coordinates
from infogeo.model import Model

_CLOSE_BY = 30  # standard errors
_NARROW = 30  # times as long as wide


@dataclass(frozen=True, eq=False)
class Fits:
    """The fits of a batch of samples, with one row for each."""

    estimates: np.ndarray  # NaN where there is no maximum
    interior: np.ndarray  # a verified maximum
    boundary: np.ndarray  # a limit toward an edge of the parameter space
    scores: np.ndarray  # the gradient at the common start, in the frame's coordinates


class _Retry(NamedTuple):
    likelihood: Likelihood
    starts: np.ndarray
    samples: np.ndarray
    rules: Rules
    worst: Verdict = Verdict.LEVELS_OFF  # of the verdicts that are taken


def _retries(
    model: Model, likelihood: Likelihood, origin: np.ndarray, rules: Rules, best: Ascent
) -> Iterator[_Retry]:
    """Yield further ascents, for the samples that still need them as `best` is brought up to date."""
    points, verdicts, basis = best.points, best.verdicts, likelihood.frame.basis

    def steps_away(samples: np.ndarray) -> np.ndarray:
        return (np.abs(points[:, samples] - origin) / rules.longest_steps[:, None]).max(axis=0)

    def errors_away(samples: np.ndarray) -> np.ndarray:
        return np.linalg.norm(np.linalg.solve(basis, points[:, samples] - origin), axis=0)

    # Straight steps only crawl along a narrow ridge that is curved, as that of a Weibull's rate and shape is.
    if is_smooth(model) and correlation(basis) > _NARROW:
        longest = np.maximum(rules.longest_steps, np.linalg.norm(basis, axis=1))
        along = replace(rules, longest_steps=longest, corrections=4, iterations=60, whitened=False)
        yield _Retry(likelihood, origin, np.flatnonzero(verdicts), along, Verdict.MAXIMUM)

    if not has_one_summit(model):
        # A long step can pass over a local maximum, and the start itself may be a removable singularity.
        cautious = replace(rules, radius=0.3, iterations=150)
        failed = np.flatnonzero(verdicts > Verdict.LEVELS_OFF)
        yield _Retry(likelihood, origin + 0.01 * basis.sum(axis=1)[:, None], failed, cautious)

        # A valley may part the start from the maximum: go back the other way, as far as the support allows.
        failed = np.flatnonzero(verdicts == Verdict.NO_MAXIMUM)
        if len(failed):
            back = (origin - points[:, failed]) / errors_away(failed)
            starts = origin + 0 * back
            for distance in (0.7, 1.5, 3):
                trial = origin + distance * back
                starts = np.where(np.isfinite(likelihood.jet(trial, failed, False).value), trial, starts)
            yield _Retry(likelihood, starts, failed, replace(rules, radius=1, iterations=30))

        # What levels off close by may be a very flat maximum, or an inflection with the maximum beyond it.
        near = np.flatnonzero(verdicts == Verdict.LEVELS_OFF)
        near = near[(steps_away(near) < 1) & (errors_away(near) < _CLOSE_BY)]
        ends, on_line = points[:, near], np.isinf(rules.longest_steps)[:, None]
        brief = replace(rules, level=1e-9, iterations=40)
        for beyond, others in ((0, ends), (0.2, ends), (1, origin)):
            starts = np.where(on_line, ends + beyond * (ends - origin), others)
            yield _Retry(likelihood, starts, near, brief, Verdict.MAXIMUM)

    # Without its outlier a resample can have another scale altogether, for which the frame is no use.
    far = np.flatnonzero((verdicts == Verdict.NO_MAXIMUM) | (verdicts == Verdict.IMPRECISE))
    far = far[steps_away(far) > 3]
    unframed = likelihood.framed(basis=np.eye(len(origin)))
    yield _Retry(
        unframed, points[:, far], far, replace(rules, whitened=False, iterations=30), Verdict.MAXIMUM
    )


@np.errstate(all="ignore")
def fit_batch(model: Model, likelihood: Likelihood, start: np.ndarray, count: int) -> Fits:
    """Fit the samples of a likelihood whose frame is about white at `start`."""
    chart, samples, origin = coordinates(model), np.arange(count), start[:, None]
    rules = Rules(chart.longest_steps, farthest=16, whitened=True)
    first = likelihood.jet(origin, samples)
    best = climb(model, likelihood, origin, samples, rules, first)
    for retry in _retries(model, likelihood, origin, rules, best) if best.verdicts.any() else ():
        if len(chosen := retry.samples):
            new = climb(model, retry.likelihood, retry.starts, chosen, retry.rules)
            higher = (best.verdicts[chosen] > Verdict.LEVELS_OFF) | (new.values > best.values[chosen])
            better = higher & (new.verdicts <= retry.worst)
            for old, found in zip(best, new, strict=True):
                old[..., chosen[better]] = found[..., better]
    estimates = chart.to_parameters(best.points).T
    estimates[best.verdicts > Verdict.LEVELS_OFF] = np.nan
    return Fits(
        estimates, best.verdicts == Verdict.MAXIMUM, best.verdicts == Verdict.LEVELS_OFF, first.gradient.T
    )


def separate_likelihood(
    model: Model, columns: Mapping[str, np.ndarray], near: np.ndarray, extended: bool = False
) -> Likelihood:
    """Return the likelihoods of data sets with rows of their own. A column is (sets, rows) or (rows,)."""
    part = formula(model, soften(model), columns, near, extended)
    return Likelihood(((part, slice(None)),), Frame(np.eye(len(near))), part.weights.size)


def fit_samples(model: Model, columns: Mapping[str, np.ndarray], start: Sequence[float]) -> Fits:
    """Fit separate data sets, from parameter values near their estimates. The data are not checked."""
    point = coordinates(model).from_parameters(np.asarray(start, dtype=float))
    columns = {name: np.asarray(column, dtype=float) for name, column in columns.items()}
    count = max(len(column) for column in columns.values() if column.ndim == 2)
    likelihood = separate_likelihood(model, columns, point)
    if not np.isfinite(likelihood.jet(point[:, None], np.arange(1)).hessian).all():
        point = np.where(point == 0, 1e-4, point)  # a removable singularity
    return fit_batch(model, whitened(likelihood, point, np.arange(min(count, 500))), point, count)
