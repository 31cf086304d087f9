"""Fits of many samples at once, each climbed from one common point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from infogeo.model import Model
from infogeo.numeric.climbing import climb, has_one_summit, whitened
from infogeo.numeric.coordinates import coordinates
from infogeo.numeric.kinks import soften
from infogeo.numeric.likelihood import Frame, Likelihood, formula
from infogeo.numeric.newton import Rules, Verdict


@dataclass(frozen=True, eq=False)
class Fits:
    """The fits of a batch of samples, with one row for each."""

    estimates: np.ndarray  # NaN where there is no maximum
    interior: np.ndarray  # a verified maximum
    boundary: np.ndarray  # a limit toward an edge of the parameter space
    scores: np.ndarray  # the gradient at the common start, in the frame's coordinates


@np.errstate(all="ignore")
def fit_batch(model: Model, likelihood: Likelihood, start: np.ndarray, count: int) -> Fits:
    """Fit the samples of a likelihood whose frame is about white at `start`."""
    chart, samples = coordinates(model), np.arange(count)
    rules = Rules(chart.longest_steps, farthest=16, whitened=True)
    first = likelihood.jet(start[:, None], samples)
    points, _, verdicts = climb(model, likelihood, start[:, None], samples, rules, first)
    failed = np.flatnonzero(verdicts > Verdict.LEVELS_OFF)
    if len(failed) and not has_one_summit(model):
        # A long step can pass over a local maximum, and the start itself may be a removable singularity.
        aside = start + 0.01 * likelihood.frame.basis.sum(axis=1)
        again = climb(model, likelihood, aside[:, None], failed, replace(rules, radius=0.3, iterations=150))
        points[:, failed], verdicts[failed] = again.points, again.verdicts
    lost = np.flatnonzero((verdicts == Verdict.NO_MAXIMUM) | (verdicts == Verdict.IMPRECISE))
    lost = lost[(np.abs(points[:, lost].T - start) / chart.longest_steps).max(axis=1) > 3]
    if len(lost):
        # Without its outlier a resample can have another scale altogether, for which the frame is no use.
        unframed = likelihood.framed(basis=np.eye(len(start)))
        again = climb(model, unframed, points[:, lost], lost, replace(rules, whitened=False, iterations=30))
        found = again.verdicts == Verdict.MAXIMUM
        points[:, lost[found]], verdicts[lost[found]] = again.points[:, found], Verdict.MAXIMUM
    estimates = chart.to_parameters(points).T
    estimates[verdicts > Verdict.LEVELS_OFF] = np.nan
    return Fits(estimates, verdicts == Verdict.MAXIMUM, verdicts == Verdict.LEVELS_OFF, first.gradient.T)


def separate_likelihood(
    model: Model, columns: Mapping[str, np.ndarray], near: np.ndarray, extended: bool = False
) -> Likelihood:
    part = formula(model, soften(model), columns, near, extended)
    return Likelihood(((part, slice(None)),), Frame(np.eye(len(near))), part.weights.size)


def fit_samples(model: Model, columns: Mapping[str, np.ndarray], start: Sequence[float]) -> Fits:
    """Fit separate data sets, from parameter values near their estimates. The data are not checked.

    A column is (data sets, rows), or (rows,) if all share it.
    """
    point = coordinates(model).from_parameters(np.asarray(start, dtype=float))
    columns = {name: np.asarray(column, dtype=float) for name, column in columns.items()}
    count = max(len(column) for column in columns.values() if column.ndim == 2)
    likelihood = separate_likelihood(model, columns, point)
    if not np.isfinite(likelihood.jet(point[:, None], np.arange(1)).hessian).all():
        point = np.where(point == 0, 1e-4, point)  # a removable singularity
    return fit_batch(model, whitened(likelihood, point, np.arange(min(count, 500))), point, count)
