"""Confidence intervals for any quantity: from the calibrated draws, the profile likelihood or Wald's rule."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Protocol

import numpy as np
from scipy.special import gammaincinv, ndtri

from infogeo.arguments.scalars import confidence_level, generator, one_of
from infogeo.compiler.blas_threads import one_thread
from infogeo.errors import FitError, IrregularModelError, PrecisionError, UnsupportedError
from infogeo.estimation.boundaries import STEADY_STEPS, divergence
from infogeo.estimation.diagnosis import overflow
from infogeo.estimation.importance import Draws, joined, quantile_places
from infogeo.estimation.posterior import Posterior
from infogeo.estimation.profile import differenced, profile_limit
from infogeo.estimation.quantity import Quantity, evaluate, onto_line, quantities
from infogeo.estimation.search import Maximum
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.quantities import MEAN, QUANTILE, VARIANCE

SIDES, INTERVAL_METHODS = ("both", "lower", "upper"), ("calibrated", "profile", "wald")
_HEAVIEST = 0.2  # a draw's weight, which shows that the others have missed most of the mass
_MOST_CUT = 0.005  # of the posterior, next to where overflow cuts it off
_DRAWS, _DRAWS_BY_QUADRATURE = 2**15, 2**12
_RATES = 15  # equally likely values of a counted rate
_UNDEFINED = 0.1  # the share of a tail's probability that may lie where the quantity has no value


class Estimate(Protocol):
    @property
    def likelihood(self) -> Likelihood: ...

    @property
    def posterior(self) -> Posterior | None: ...

    @property
    def fit(self) -> "Estimate":
        """The maximum-likelihood estimate."""

    def regular(self, what: str) -> tuple[Maximum, np.ndarray]:
        """Return the maximum and the covariance in its basis, or raise if there is no meaning to `what`."""


def level_texts(chances: np.ndarray, peaks: int | None) -> list[str]:
    """Return the quantities for the levels that are exceeded with these chances.

    A yearly rate that was counted from so many `peaks` is uncertain too, so each level is then several texts
    to pool.
    """
    rates = gammaincinv(peaks + 0.5, (np.arange(_RATES) + 0.5) / _RATES) / peaks if peaks else np.ones(1)
    return [
        f"quantile(1 - {min(each, 1 - 1e-9)!r})" for each in np.divide.outer(chances, rates).ravel().tolist()
    ]


def _weighted_quantiles(values: np.ndarray, weights: np.ndarray, shares: list[float]) -> list[float]:
    if (lost := weights @ np.isnan(values)) > _UNDEFINED * min(*shares, 1 - max(shares)):
        raise IrregularModelError(
            f"the quantity has no value for {lost:.1%} of the parameters that the data allow, so it has no "
            "interval at this level. A quantile always has one."
        )
    return values[quantile_places(values, weights, shares)].tolist()


@np.errstate(all="ignore")
def _to_limits(
    posterior: Posterior, parts: list[Draws], quantity: Quantity, values: np.ndarray
) -> np.ndarray:
    """Return the values, with the quantity's own limit at each limit of the model where it tends to that."""
    # The distribution itself converges, unless a share of it goes to infinity.
    likely = bool(quantity.expression.free_symbols or quantity.expression.has(MEAN, VARIANCE))
    found, line = (
        np.split(values, np.cumsum([len(each.weights) for each in parts[:-1]])),
        onto_line(*quantity.limits)[0],
    )
    for limit, (points, weights, _), own in zip(posterior.limits, parts[1:], found[1:], strict=True):
        if sign := divergence(limit.boundary.direction @ points, weights, line(own)):
            whole = limit.path.shape[1] == 3
            steps = (
                sign * np.diff(line(quantity.at_points(limit.path, False))) if whole else np.full(2, np.nan)
            )
            if likely if np.isnan(steps).any() else steps[1] > STEADY_STEPS * steps[0] > 0:
                own[:] = quantity.limits[sign > 0]
    return values


@np.errstate(all="ignore")
def _asymptotic(estimate: Estimate, quantity: Quantity, method: str, roots: np.ndarray) -> list[float]:
    maximum, covariance = (
        estimate.regular("Wald's limits") if method == "wald" else estimate.fit.regular("a profile's limits")
    )
    if estimate.likelihood.model.discrete and quantity.expression.has(QUANTILE):
        raise UnsupportedError("a count's quantile moves in steps, and has only method='calibrated'.")
    value = quantity.at_points(maximum.point[:, None])[0]
    if not len(quantity.directions):
        return [value] * len(roots)
    if method == "profile":
        return [
            profile_limit(estimate.likelihood, maximum, quantity, root) if root else value for root in roots
        ]
    slope = differenced(quantity, quantity.at_points, maximum.basis)(
        maximum.point[:, None], maximum.basis
    ).gradient[:, 0]
    if not np.isfinite(value + slope.sum()):
        raise FitError("the quantity is not finite around the estimate. Use method='calibrated'.")
    return np.clip(value + roots * np.sqrt(slope @ covariance @ slope), *quantity.limits).tolist()


def _pooled(estimate: Estimate, every: Sequence[Quantity], method: str, roots: np.ndarray) -> list[float]:
    """Return the middle quantity's limits, with the spread of them all added to its error in quadrature."""
    ends = _asymptotic(estimate, middle := every[len(every) // 2], method, roots)
    if len(every) == 1:
        return ends
    point = (estimate if method == "wald" else estimate.fit).regular("the limits")[0].point
    values = np.ravel(evaluate(every, unconstrained(middle.model).to_parameters(point)[None]))
    error = np.polyfit(ndtri((np.arange(len(every)) + 0.5) / len(every)), values, 1)[0]
    value = values[len(every) // 2]
    return np.clip(value + np.sign(roots) * np.hypot(ends - value, roots * error), *middle.limits).tolist()


@one_thread()
def confidence_intervals(
    estimate: Estimate,
    texts: Sequence[Any],
    level: Any,
    side: str,
    given: Any,
    method: str,
    rng: Any,
    pooled: int = 1,
) -> np.ndarray:
    """Return the limits of several quantities, as (quantities, 2, the shape of the given rows).

    A quantity that rests on an uncertain number as well comes as `pooled` texts in a row, at equally likely
    values of it.
    """
    level, rng = confidence_level(level), generator(rng)
    one_of(side, "side", SIDES)
    one_of(method, "method", INTERVAL_METHODS)
    read = [quantities(estimate.likelihood, text, given) for text in texts]
    by_row, shape = list(zip(*[every for every, _ in read], strict=True)), read[0][1]
    central = [*chain(*by_row)][pooled // 2 :: pooled]
    shares = {"both": [(1 - level) / 2, (1 + level) / 2], "lower": [1 - level], "upper": [level]}[side]
    if method == "calibrated" and by_row and (posterior := estimate.posterior):
        count = _DRAWS_BY_QUADRATURE if any(each.by_quadrature for each in by_row[0]) else _DRAWS
        parts = posterior.parts(min(count, max(posterior.most_trials // 8, _DRAWS_BY_QUADRATURE)), rng, False)
        draws, model = joined(parts), estimate.likelihood.model
        if draws.weights.max() > _HEAVIEST:
            raise PrecisionError(
                f"one draw of the posterior has {draws.weights.max():.0%} of the weight, so they give no "
                "confidence limits. Use method='profile'."
            )
        extreme = unconstrained(model).near_overflow(draws.points) @ draws.weights > _MOST_CUT
        if extreme.any() and not posterior.limits:
            raise PrecisionError(f"the confidence limits cannot be reached: {overflow(model, extreme)}")
        points = np.column_stack([posterior.standardisation.centre, draws.points])
        members = unconstrained(model).to_parameters(points, wrap=False).T
        found = [
            _weighted_quantiles(
                np.concatenate([_to_limits(posterior, parts, each, own[1:]) for own in values]),
                np.tile(draws.weights, pooled) / pooled,
                shares,
            )
            for row in by_row
            for each, values in zip(
                row[::pooled],
                np.reshape(evaluate(row, members, False), (-1, pooled, len(members))),
                strict=True,
            )
        ]
    else:  # with no posterior of finite mass, the profile is the next best
        found = [
            _pooled(
                estimate,
                row[first : first + pooled],
                "wald" if method == "wald" else "profile",
                ndtri(shares),
            )
            for row in by_row
            for first in range(0, len(row), pooled)
        ]
    if side != "both":
        for ends, each in zip(found, central, strict=True):
            ends.insert(int(side == "lower"), each.limits[side == "lower"])
    return np.moveaxis(np.reshape(found, (*shape, len(texts) // pooled, 2)), (-2, -1), (0, 1))
