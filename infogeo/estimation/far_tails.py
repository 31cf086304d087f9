"""Which members make a mixture's far tails, judged by their densities at levels far out on both sides."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from infogeo.compiler.design import base_parameters
from infogeo.compiler.log_density import Columns
from infogeo.distribution.univariate import Univariate
from infogeo.estimation.prior import representative
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import conditions, fixed_ends
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.model.structure import hard_boundaries
from infogeo.quadrature.integrand import member_densities, rough_log_density
from infogeo.quadrature.sinh_map import SinhMap

_STEPS = np.geomspace(1, 40, 14)  # in the coordinate u of the fitted density's sinh map
_BODY = np.array([0.18, 0.5, 0.82])
_STEADY_TAIL, _STEADY_ERROR = 1e-3, 0.03  # a level, and its error as a share of its distance from the middle
_MOST_ROWS, _LEVERAGE = 5, 0.09  # rows beside the typical one, and the least leverage of each
_MOST_FOR_LEVERAGE = 20_000
_FAR = 1e-4  # smaller tails than this get less emphasis


@dataclass(frozen=True)
class _AtRow:
    """Levels of one variable, at one row of covariates: the lower side's, then the upper side's."""

    model: Model
    row: Columns
    levels: np.ndarray
    stretch: np.ndarray  # log dx/du
    unbounded: tuple[bool, bool]

    def densities(self, members: np.ndarray) -> np.ndarray:
        """Return each member's density in u, which is about its tail, as (levels, members)."""
        base = base_of(self.model)
        columns = {key: self.row[key] for key in conditions(base)} | dict.fromkeys(
            base.variables, self.levels[:, None]
        )
        return np.exp(
            rough_log_density(base)(columns, base_parameters(self.model, self.row, members))
            + self.stretch[:, None]
        )

    def squares(self, members: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Return the mean square of a member's density over the mixture's, at the far levels."""
        densities = np.where(log_weights > -np.inf, self.densities(members), 0)
        tails = densities @ softmax(log_weights)
        far = (tails > _FAR**2) & (tails < 0.1)
        scaled = densities[far] / np.maximum(tails[far], np.sqrt(tails[far] * _FAR))[:, None]
        return np.vecdot(scaled.T, scaled.T) / max(far.sum(), 1)

    def level_error(self, members: np.ndarray, weights: np.ndarray) -> float:
        worst, tail = 0.0, _STEADY_TAIL
        for densities, unbounded in zip(np.split(self.densities(members), 2), self.unbounded, strict=True):
            means = densities @ weights
            if (
                unbounded
                and len(above := np.flatnonzero(means[:-1] > tail))
                and means[(k := above[-1]) + 1] > 0
            ):
                errors = np.linalg.norm((densities[k : k + 2] / means[k : k + 2, None] - 1) * weights, axis=1)
                fall = np.log(means[k] / means[k + 1])
                error = np.exp(np.interp(np.log(means[k] / tail) / fall, [0, 1], np.log(errors)))
                worst = max(worst, error * (_STEPS[k + 1] - _STEPS[k]) / fall)
        return worst


@dataclass(frozen=True)
class FarTails:
    rows: list[_AtRow]

    def emphasis(self, members: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
        """Return the logarithm of the root mean square of a member's density over the mixture's.

        Drawing in proportion to that gives the mixture's densities the least relative variance.
        """
        return np.log1p(np.mean([each.squares(members, log_weights) for each in self.rows], axis=0)) / 2

    def level_error(self, members: np.ndarray, weights: np.ndarray | None = None) -> float:
        """Return roughly the Monte Carlo error of the 0.1% level, as a multiple of what is allowed."""
        weights = np.full(len(members), 1 / len(members)) if weights is None else weights
        return max(each.level_error(members, weights) for each in self.rows) / _STEADY_ERROR


def _least_known(likelihood: Likelihood) -> list[Columns]:
    """Return rows of covariates that few others are like, such as a small group's."""
    from scipy.linalg import qr

    some = representative(likelihood, _MOST_FOR_LEVERAGE)
    table = np.array([some.columns[name] - some.columns[name][0] for name in conditions(likelihood.model)])
    table = np.vstack([table / np.maximum(np.ptp(table, axis=1, keepdims=True), 1e-300), np.ones(some.rows)])
    roots = np.sqrt(some.weights * likelihood.size / some.weights.sum())
    white = np.linalg.pinv(np.linalg.qr((table * roots).T).R.T, rtol=1e-8) @ table
    pivots = qr(white, mode="r", pivoting=True)[1][: min(len(table), _MOST_ROWS)]
    return [some.take([row]).columns for row in pivots if white[:, row] @ white[:, row] > _LEVERAGE]


def far_tails(likelihood: Likelihood, parameters: np.ndarray, widely: bool = False) -> FarTails | None:
    """Return one variable's levels around a member, at a typical row and `widely` at others."""
    model, seen = likelihood.model, likelihood.distinct
    if len(model.variables) > 1:
        return None
    others = _least_known(likelihood) if widely and conditions(model) else []
    return FarTails(
        [_at_row(likelihood, parameters, row) for row in (seen.take([seen.rows // 2]).columns, *others)]
    )


def _at_row(likelihood: Likelihood, parameters: np.ndarray, row: Columns) -> _AtRow:
    model, base, seen = likelihood.model, likelihood.base, likelihood.distinct
    given, own = (
        {key: row[key] for key in conditions(base)},
        np.hstack(base_parameters(model, row, parameters[None])),
    )
    start, stop = fixed_ends(model, row)
    low, centre, high = np.quantile(seen.values[seen.spread(1000)], _BODY)[:, None]
    if conditions(model) or not seen.complete or base.atoms or not low < centre < high:
        fitted = Univariate(replace(member_densities(base, own, given), atoms=None), strict=False)
        low, centre, high = fitted.quantile(np.zeros(3, dtype=int), _BODY, False)[:, None]
    centre = np.clip(centre, start + base.discrete / 2, stop - base.discrete / 4)
    width = np.minimum((high - low) * 0.7 + base.discrete, np.minimum(centre - start, stop - centre))
    sinh_map = SinhMap(centre, width, start, stop, False)
    levels, stretch = sinh_map.position(np.zeros(1, dtype=int), np.r_[-_STEPS, _STEPS])
    moving = bool(hard_boundaries(base))
    unbounded = moving or bool(np.isinf(start[0])), moving or bool(np.isinf(stop[0]))
    return _AtRow(model, row, np.round(levels) if base.discrete else levels, stretch, unbounded)
