"""Each row's place in its fitted distribution, and Anderson and Darling's statistic of those places.

An exact value has one place, and a count or a censored row has a range of them, over which it is spread
evenly. The mean of those spreads stands for the empirical distribution function, so one statistic serves
every kind of row.
"""

import numpy as np

from infogeo.compiler.design import base_parameters
from infogeo.compiler.log_density import atom_places
from infogeo.distribution.mixture import blocks
from infogeo.distribution.univariate import Univariate
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import conditions, fixed_ends
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.quadrature.integrand import member_densities, rough_log_density

_LONGEST_SUM = 200  # of counts, for which adding up every probability is quicker than a table for each row
_LEAST = 1e-15  # a place this near an end is told from it
_NARROW = 1e-9  # a shorter range of places is one place


def _by_sums(
    likelihood: Likelihood, seen: Observations, x: np.ndarray, points: np.ndarray, low: float
) -> np.ndarray:
    model, base, found = likelihood.model, likelihood.base, np.ones(x.shape)
    given, members = (
        {name: seen.columns[name] for name in conditions(base)},
        unconstrained(model).to_parameters(points).T,
    )
    for block in blocks(len(members), 2**15 // seen.rows):
        parameters = [each.T for each in base_parameters(model, seen.columns, members[block])]
        for k in np.arange(low, x[:, block][x[:, block] < np.inf].max(initial=low) + 1):
            found[:, block] -= np.exp(
                rough_log_density(base)(given | dict.fromkeys(base.variables, k), parameters)
            ) * (k <= x[:, block])
    return np.where(x == np.inf, 0, found)


@np.errstate(all="ignore")
def survival_ranges(likelihood: Likelihood, seen: Observations, points: np.ndarray) -> np.ndarray:
    """Return the share beyond each row's two limits, given its truncation, as (2, points, rows)."""
    model, name, (entry, leaving) = likelihood.model, next(iter(likelihood.model.variables)), seen.window
    (lower, upper), (low, high), places = seen.bounds, fixed_ends(model, seen.columns), atom_places(model)
    lower = np.where(
        seen.censored,
        lower,
        lower - 1
        if model.discrete
        else np.where(np.isin(lower, places), np.nextafter(lower, -np.inf), lower),
    )
    ends = np.array([lower] if np.array_equal(lower, upper) else [lower, upper])
    shape = (2, points.shape[1], seen.rows)
    if (
        model.discrete
        and seen.truncation is None
        and ends[np.isfinite(ends)].max(initial=0) - low.min() < _LONGEST_SUM
    ):
        return np.clip(
            _by_sums(
                likelihood, seen, np.broadcast_to(ends.reshape(2, -1, seen.rows), shape), points, low.min()
            ),
            0,
            1,
        )
    if not (likelihood.closed or conditions(model)) and seen.truncation is None:  # one table serves a sample
        members = Univariate(
            member_densities(model, unconstrained(model).to_parameters(points).T, {}), strict=False
        )
        values = np.broadcast_to(ends.reshape(len(ends), -1, seen.rows), (len(ends), *shape[1:]))
        rows = np.broadcast_to(np.arange(shape[1])[:, None], values.shape)
        return np.broadcast_to(members.tail(rows.ravel(), values.ravel(), True).reshape(values.shape), shape)
    found = []
    for x in ends:
        everything, nothing = x <= np.maximum(entry, low - model.discrete), x >= np.minimum(leaving, high)
        if len(places):
            everything, nothing = everything & (x < places[0]), nothing & (x >= places[-1])
            x = np.where((x <= low) & ~everything, np.where(low == 0, 1e-300, np.nextafter(low, np.inf)), x)
        limits = np.where(
            everything | nothing,
            np.reshape([-np.inf, np.inf], (2,) + (1,) * x.ndim),
            [x, leaving + 0 * everything],
        )
        beyond = Observations(
            {**seen.columns, name: np.broadcast_to(seen.values, x.shape)}, limits, seen.truncation
        )
        logs = likelihood.row_evaluator(beyond, points[:, 0])(points)[0]
        found.append(np.where(everything, 1, np.where(nothing, 0, np.exp(logs))))
    return np.clip(np.broadcast_to(found, shape), 0, 1)


@np.errstate(all="ignore")
def anderson_darling(ranges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return N ∫ (G(t) - t)²/(t(1 - t)) dt for each sample, where G is the mean of the rows' spreads."""
    (high, low), sizes = np.clip(ranges, _LEAST, 1 - _LEAST), weights.sum(axis=-1)
    shares, wide = np.broadcast_to(weights / sizes[..., None], low.shape), high - low > _NARROW
    knots, jumps, bends = low, shares * ~wide, np.where(wide, shares / (high - low), 0)
    if wide.any():
        knots, jumps, bends = (
            np.hstack([low, high]),
            np.hstack([jumps, 0 * jumps]),
            np.hstack([bends, -bends]),
        )
    order = np.argsort(knots, axis=1)
    knots, jumps, bends = (np.take_along_axis(each, order, 1) for each in (knots, jumps, bends))
    # Between two knots G(t) - t = a + b·t.
    slopes, lengths = np.cumsum(bends, axis=1)[:, :-1], np.diff(knots, axis=1)
    heights = np.cumsum(jumps, axis=1)[:, :-1] + np.cumsum(slopes * lengths, axis=1) - slopes * lengths
    a, b = heights - slopes * knots[:, :-1], slopes - 1
    between = (
        a**2 * np.log1p(lengths / knots[:, :-1])
        + (a + b) ** 2 * np.log1p(lengths / (1 - knots[:, 1:]))
        - b**2 * lengths
    )
    # Where G is steep those terms cancel, and the stretch is so short that its middle will do.
    middle = knots[:, :-1] + lengths / 2
    short = lengths < 1e-4 * np.minimum(middle, 1 - middle)
    level = (heights + slopes * lengths / 2 - middle) ** 2 + (b * lengths) ** 2 / 12
    between = np.where(short, level * lengths / (middle * (1 - middle)), between)
    first, last = knots[:, 0], knots[:, -1]
    return sizes * (between.sum(axis=1) - np.log1p(-first) - first - np.log(last) - (1 - last))
