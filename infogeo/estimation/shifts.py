"""The coordinates that only shift or stretch the variable, as a location, a scale or a rate in a power do."""

from typing import NamedTuple

import numpy as np

from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.observations import Observations

# What a shift and a stretch leave of a score, by central differences: surely nothing, and perhaps nothing
# if no coordinate does much better. Near a limit of the model, a shape's is small too.
_NOTHING, _LITTLE, _MUCH = 1e-6, 1e-4, 30


class Shifts(NamedTuple):
    """For each coordinate, its score as a combination of those of a shift and a stretch."""

    rest: np.ndarray  # the share that this leaves, or NaN
    stretch: np.ndarray  # relative to the shift

    @property
    def exact(self) -> np.ndarray:
        return self.rest < np.clip(_MUCH * np.fmin.reduce(self.rest), _NOTHING, _LITTLE)

    @property
    def nearest(self) -> list[int]:
        """The exact coordinates, from the purest shift on, or else the one that is nearest to exact."""
        order = np.argsort(self.stretch, kind="stable")
        return order[(self.exact | (self.rest == np.fmin.reduce(self.rest)))[order]].tolist()


def typical_rows(seen: Observations) -> Observations:
    """Return five exact values across the data's range, each with the covariates of the middle row."""
    seen = seen.take(~seen.censored) if np.sum(~seen.censored) > 2 else seen
    some = seen.take(seen.spread(101, np.argsort(seen.values)))
    rows, x = some.take([some.rows // 2] * 5), np.quantile(some.values, [0.1, 0.25, 0.5, 0.75, 0.9])
    return Observations({**rows.columns, next(iter(rows.columns)): x}, truncation=rows.truncation)


def shifts(likelihood: Likelihood, centre: np.ndarray) -> Shifts:
    unknown = Shifts(*np.full((2, len(centre)), np.nan))
    if len(likelihood.model.variables) > 1 or likelihood.model.discrete:
        return unknown
    five = typical_rows(likelihood.distinct)
    name, x, step = next(iter(five.columns)), five.values, 1e-4 * np.ptp(five.values)
    rows = Observations({**five.take([2] * 15).columns, name: np.r_[x, x + step, x - step]})
    (heights,), (scores,) = likelihood.row_evaluator(rows, centre, np.eye(len(centre)))(centre[:, None])
    shift, scores = (heights[5:10] - heights[10:]) / (2 * step), scores[:5]
    both = np.column_stack([shift * np.ptp(x), (x - x[2]) * shift + 1])
    if not np.isfinite(both.sum() + scores.sum()):
        return unknown
    parts = np.linalg.lstsq(both, scores)[0]
    rest = np.linalg.norm(scores - both @ parts, axis=0) / np.linalg.norm(scores, axis=0)
    return Shifts(rest, np.abs(parts[1] / parts[0]))
