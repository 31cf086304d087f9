"""Starting points, for a model of which nothing is known but its density.

Whatever a parameter means, it is likely to be near a pure number or near some summary of the data: a
quantile, a spread, or a power or a logarithm of one. Random combinations of those are improved one coordinate
at a time. The summaries move with the data's unit and offset, so the search does not depend on either.
"""

from dataclasses import replace

import numpy as np

from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.predictors import predictors
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.linked import LinkedModel

_NUMBERS = np.array([0.03, 0.1, 0.3, 0.6, 1.0, 1.7, 3.0, 10.0])
_LOGITS = np.array([-4, -2, -1, -0.4, 0.1, 0.4, 1, 2, 4])
_DRAWS_PER_START = 20
_MOST_COVARIATES = 4


def _summaries(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return likely positions and likely sizes."""
    ordered = np.sort(column)
    quantiles = ordered[(np.array([0.1, 0.27, 0.5, 0.73, 0.9]) * len(column)).astype(int)]
    reach = ordered[-1] - ordered[0]
    spread = (quantiles[3] - quantiles[1]) / 1.3 or reach / 2 or abs(ordered[0]) or 1.0
    margins = spread * np.array([0.05, 0.5, 3])
    positions = np.concatenate([quantiles + spread / 97, ordered[0] - margins, ordered[-1] + margins])
    level = np.abs(column).mean()
    sizes = np.array([spread / 3, spread, reach, level, spread**2, level**2, spread**2 / level])
    return positions, np.concatenate([sizes, 1 / sizes[[1, 3, 4]]])


def uncensored(likelihood: Likelihood, most: int) -> Likelihood:
    """Return the likelihood of about so many exact rows, with each censored one somewhere in its interval.

    Rows that share their limits are spread out, since ties would make a spike of any component.
    """
    seen, (name, domain) = likelihood.observations, next(iter(likelihood.base.variables.items()))
    if seen.limits is None:
        return Likelihood(likelihood.model, Observations(seen.columns, counts=seen.counts))
    seen = seen.take(np.isfinite(seen.limits).any(axis=0)).thinned(most)
    if seen.weights.max() > 1.5 * seen.weights.min():
        seen = replace(seen.take(seen.spread(most)), counts=None)
    (lower, upper), x = seen.bounds, seen.values
    share = (0.5 + np.arange(seen.rows) * (np.sqrt(5) - 1) / 2) % 1 * 0.98 + 0.01
    reach = -np.log(share) * (np.ptp(x) / 2 or abs(x[0]) / 2 or 1.0)
    low, high = (float(end) if end.is_number else np.nan for end in (domain.low, domain.high))
    with np.errstate(invalid="ignore"):
        lower, upper = np.fmax(lower, low - domain.integer), np.fmin(upper, high)
        spread = np.select(
            [np.isinf(upper), np.isinf(lower)],
            [lower + reach, upper - reach],
            lower + share * (upper - lower),
        )
    values = np.where(seen.censored, np.ceil(spread) if domain.integer else spread, x)
    return Likelihood(likelihood.model, Observations({**seen.columns, name: values}, counts=seen.counts))


def _pools(likelihood: Likelihood) -> list[np.ndarray]:
    """Return the values to try for each coordinate."""
    model, coordinates = likelihood.model, unconstrained(likelihood.model)
    positions, sizes, slopes = [], [_NUMBERS], [np.zeros(0)]
    for name in model.variables:
        column = likelihood.observations.columns[name]
        where, size = _summaries(column)
        positions.append(where)
        sizes.append(size)
        if column.min() >= 0 and column.max() > 0:
            logarithms = np.log(np.append(column[column > 0], column.mean()))
            centre, spread = np.median(logarithms), logarithms.std()
            positions.append(np.array([centre, -centre, logarithms[-1], centre - spread, centre + spread]))
            sizes.append(np.array([spread, 1 / spread]))
    if len(model.covariates) <= _MOST_COVARIATES:
        for name in model.covariates:
            where, size = _summaries(likelihood.observations.columns[name])
            slopes.append(np.array([where[2], size[1], 1 / size[1], 1 / size[3], sizes[1][1] / size[1]]))
    position, size, slope = (np.concatenate(parts) for parts in (positions, sizes, slopes))
    signed = np.concatenate([_NUMBERS[:5], sizes[1][[1, 7]], slope])
    pools: list[np.ndarray] = []
    for kind, domain in zip(coordinates.kinds, model.parameters.values(), strict=True):
        low, high = (float(end) if end.is_number else np.nan for end in (domain.low, domain.high))
        if kind == "line":
            pool = np.concatenate([np.zeros(6), signed, -signed, position])
        elif kind == "angle":
            start, period = coordinates.turns[len(pools)]
            pool = np.concatenate([start + period * np.arange(0.5, 8) / 8, position])
        elif kind == "between":
            values = np.concatenate([position, size])
            pool = np.concatenate([_LOGITS, np.log((values - low) / (high - values))])
        else:
            gaps = np.concatenate([size, slope, position - low if kind == "above" else high - position])
            pool = np.log(gaps) * (1 if kind == "above" else -1)
        pools.append(pool[np.isfinite(pool)])
    return pools


def _with_no_effects(
    likelihood: Likelihood, model: LinkedModel, count: int, seed: int, given: np.ndarray | None
) -> np.ndarray:
    """Return a regression's starts: the coefficients that come nearest to those of its base model."""
    seen = likelihood.observations
    pooled = replace(
        seen, columns={symbol.name: seen.columns[symbol.name] for symbol in model.base.column_symbols}
    )
    own = starts(Likelihood(model.base, pooled), max(2, count // 4), seed)[:, : count // 8 + 1 if seed else 2]
    linear, points = predictors(model, seen.columns), np.zeros((len(model.parameters), own.shape[1]))
    for (span, matrix, offset), values in zip(linear.linear, own, strict=True):
        if matrix is None:
            points[span] = values
        elif len(matrix) and np.all(matrix[0] == 1):
            points[span.start] = values - np.mean(offset)
        else:
            points[span] = np.linalg.lstsq(matrix.T, values - offset[:, None])[0]
    return points if given is None else np.where(np.isfinite(given[:, None]), given[:, None], points)


def starts(likelihood: Likelihood, count: int, seed: int = 0, given: np.ndarray | None = None) -> np.ndarray:
    """Return up to `count` points where the likelihood is positive, as columns, the best first."""
    if isinstance(likelihood.model, LinkedModel):
        return _with_no_effects(likelihood, likelihood.model, count, seed, given)
    objective, rng = likelihood.objective(), np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        pools = _pools(likelihood)
    if given is not None:
        pools = [
            np.array([value]) if np.isfinite(value) else pool
            for value, pool in zip(given, pools, strict=True)
        ]

    def height(points: np.ndarray) -> np.ndarray:
        local = objective.evaluate(points.reshape(len(pools), -1), derivatives=False)
        return np.where(
            np.isfinite(local.value + local.noise), local.value - 10 * local.noise, -np.inf
        ).reshape(points.shape[1:])

    def best(points: np.ndarray) -> np.ndarray:
        return points[:, np.arange(points.shape[1]), height(points).argmax(axis=1)]

    draws = np.array([pool[rng.integers(len(pool), size=(count, _DRAWS_PER_START))] for pool in pools])
    if given is None:
        draws[:, 0] = 0  # no covariate has any effect, and every scale is 1
    points = best(draws)
    # The rest stay as drawn, since sweeps lead many points to one place.
    swept = points[:, : max(2, count // 2)]
    widest = np.argsort([kind == "line" for kind in unconstrained(likelihood.model).kinds], kind="stable")
    for index in (*widest, *widest[::-1]):
        trials = np.repeat(swept[:, :, None], len(pools[index]) + 1, axis=2)
        trials[index, :, 1:] = pools[index]
        swept[:] = best(trials)
    heights = height(points)
    order = np.argsort(-heights, kind="stable")
    return points[:, order[np.isfinite(heights[order])]]
