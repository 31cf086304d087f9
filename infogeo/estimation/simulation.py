"""Samples from a fitted model, at the data's own covariates and under their own truncation."""

from collections.abc import Callable

import numpy as np

from infogeo.arguments.columns import distinct_rows
from infogeo.distribution.inversion import sampler, uniforms
from infogeo.distribution.univariate import Univariate
from infogeo.likelihood.observations import Observations
from infogeo.model import Model
from infogeo.quadrature.integrand import member_densities

Simulator = Callable[[int, np.random.Generator, bool], Observations]


def simulator(model: Model, parameters: np.ndarray, seen: Observations) -> Simulator:
    """Return draw(count, rng, balanced): exact rows, one for each observation, as (count, rows)."""
    if seen.counts is not None:
        seen = seen.take(np.repeat(np.arange(seen.rows), seen.counts.astype(int)))
    given = {name: column for name, column in seen.columns.items() if name not in model.variables}
    if seen.truncation is None:
        whole = sampler(model, list(parameters), given)

        def draw(count: int, rng: np.random.Generator, balanced: bool) -> Observations:
            drawn = whole((count, seen.rows), rng, balanced)
            return Observations(
                {name: np.asarray(column, dtype=float) for name, column in drawn.items()} | given
            )

        return draw
    (name,), (low, high) = model.variables, seen.truncation
    table, rows = distinct_rows(list(given.values()))
    rows = np.broadcast_to(rows, seen.rows)
    members = Univariate(
        member_densities(model, np.tile(parameters, (len(table), 1)), dict(zip(given, table.T, strict=True)))
    )
    # Probabilities are measured from the nearer end, so that a far tail keeps its digits.
    upper = members.tail(rows, low, True) < 0.5
    start, stop = (
        np.where(upper, members.tail(rows, end, True), members.tail(rows, end, False)) for end in (low, high)
    )

    def draw_truncated(count: int, rng: np.random.Generator, balanced: bool) -> Observations:
        shares, x = (
            start + (stop - start) * uniforms((count, seen.rows), rng, balanced),
            np.empty((count, seen.rows)),
        )
        for side in (False, True):
            chosen = np.broadcast_to(upper == side, x.shape)
            x[chosen] = members.quantile(np.broadcast_to(rows, x.shape)[chosen], shares[chosen], side)
        return Observations(
            {name: np.clip(x, low + model.discrete, high)} | given, truncation=seen.truncation
        )

    return draw_truncated
