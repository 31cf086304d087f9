"""Parameters that place a kink or a jump among the rows: the peaks of their profiles, and their prior.

There can be a maximum between any two rows, which shows only when the other parameters are fitted there too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import sympy as sp

from infogeo.compiler.checked import compile_expressions
from infogeo.estimation.newton import Iterates, Options, Status, newton
from infogeo.estimation.prior import Prior, Rule, with_known
from infogeo.estimation.starts import starts
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.objective import Derivatives, Objective
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.structure import jumps, kinks
from infogeo.model.substitutions import zeros

_WORK, _MOST_GAPS = 40_000, 100  # rows times places, and the gaps between rows that are tried
_INSIDE = np.array([0.02, 0.98])  # of a gap
_MOST_PEAKS, _SHARP, _NUDGE = 6, 1e-9, 1e-6


@dataclass(frozen=True)
class _Held(Objective):
    """An objective in which Newton's method does not move one coordinate."""

    coordinate: int = 0

    def evaluate(
        self, points: np.ndarray, samples: np.ndarray | None = None, derivatives: bool = True
    ) -> Derivatives:
        found, own = super().evaluate(points, samples, derivatives), self.coordinate
        if not derivatives:
            return found
        gradient, hessian = np.array(found.gradient), np.array(found.hessian)
        gradient[own] = hessian[own] = hessian[:, own] = 0
        hessian[own, own] = -1
        return found._replace(gradient=gradient, hessian=hessian)


class ChangePoint(NamedTuple):
    coordinate: int
    rows: np.ndarray  # the parameter's values at which it meets a row
    stepwise: bool  # whether it is a jump in a covariate, so that the likelihood is level between rows


def change_points(likelihood: Likelihood) -> Iterator[ChangePoint]:
    """Yield each parameter that alone places a jump, or a kink in a covariate."""
    base, names = likelihood.base, list(likelihood.model.parameters)
    for kink in kinks(base):
        own, columns = sp.utilities.iterables.sift(kink.free_symbols, lambda s: s.name in names, binary=True)
        if len(own) != 1 or len(columns) != 1 or columns[0] not in base.column_symbols:
            continue
        in_covariate, jump = columns[0].name not in base.variables, kink in jumps(base)
        if (in_covariate or jump) and len(roots := zeros(kink, own[0])) == 1:
            (values,) = compile_expressions(columns, roots)(likelihood.distinct.columns[columns[0].name])
            if len(values := np.unique(values[np.isfinite(values)])) > 1:
                yield ChangePoint(names.index(own[0].name), values, in_covariate and jump)


def profile_peaks(likelihood: Likelihood, change: ChangePoint, point: np.ndarray) -> Iterates:
    """Return the highest peaks of a change point's profile. `point` is the best one so far."""
    index, rows, stepwise = change
    coordinates = unconstrained(likelihood.model)
    most = max(min(_WORK // likelihood.distinct.rows, _MOST_GAPS), 8)
    gaps = np.unique(np.linspace(0, len(rows) - 2, most).round().astype(int))
    places = (rows[gaps, None] + np.diff(rows)[gaps, None] * (0.5 if stepwise else _INSIDE)).ravel()
    own = np.arange(len(point)) == index

    def moved(start: np.ndarray, places: np.ndarray) -> np.ndarray:
        return coordinates.from_parameters(
            np.where(own[:, None], places, coordinates.to_parameters(start)[:, None])
        )

    middle = moved(point, places[[len(places) // 2]])[:, 0]
    origins = [point, *starts(likelihood.thinned(200), 4, given=np.where(own, middle, np.nan)).T[:1]]
    plain = likelihood.objective(origins[-1]).with_whitening(smoothing_width=_SHARP)
    held = _Held(plain.parts, plain.whitening, plain.size, coordinate=index)
    trials = np.hstack([moved(each, places) for each in origins])
    options = Options(coordinates.longest_steps, iterations=30)
    points, heights, statuses = newton(held, trials, np.zeros(trials.shape[1], dtype=int), options)
    heights = np.where(statuses <= Status.LEVELS_OFF, heights, -np.inf).reshape(len(origins), -1)
    best, sides = heights.max(axis=0), np.pad(heights.max(axis=0), 1, constant_values=-np.inf)
    peaks = np.flatnonzero((best >= np.maximum(sides[:-2], sides[2:])) & np.isfinite(best))
    peaks = peaks[np.argsort(-best[peaks], kind="stable")[:_MOST_PEAKS]]
    chosen = heights.argmax(axis=0)[peaks] * len(places) + peaks
    return Iterates(points[:, chosen], best[peaks], statuses[chosen])


def over_gaps(likelihood: Likelihood, rule: Rule) -> Rule:
    """Return the rule with each gap between rows equally likely for a stepwise change point.

    No row moves with such a parameter, so the rule itself would give it no mass.
    """
    steps = {each.coordinate: each.rows for each in change_points(likelihood) if each.stepwise}
    coordinates = unconstrained(likelihood.model)

    def log_prior(others: Prior, points: np.ndarray) -> np.ndarray:
        found, values = others(points), coordinates.to_parameters(points)
        for index, rows in steps.items():
            nudged = coordinates.to_parameters(points + _NUDGE * np.eye(len(points))[:, [index]])
            slopes = np.abs(nudged - values)[index] if coordinates.logarithmic[index] else 1
            found = found + np.log(
                slopes / np.diff(np.r_[-np.inf, rows, np.inf])[np.searchsorted(rows, values[index])]
            )
        return found

    return (lambda basis: partial(log_prior, with_known(rule, basis, list(steps)))) if steps else rule
