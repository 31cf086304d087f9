"""Samples from a fitted model, at the data's own covariates and under their own truncation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.design import base_parameters
from infogeo.compiler.log_density import Columns
from infogeo.distribution.inversion import Sampler, sampler, uniforms
from infogeo.distribution.univariate import Univariate
from infogeo.likelihood.given import conditions
from infogeo.likelihood.observations import Observations
from infogeo.model import Model
from infogeo.model.linked import base_of
from infogeo.quadrature.integrand import member_densities

Simulator = Callable[[int, np.random.Generator, bool], Observations]


def _draw(
    source: Sampler, rows: int, given: Columns, count: int, rng: np.random.Generator, balanced: bool
) -> Observations:
    drawn = source((count, rows), rng, balanced)
    return Observations(
        {**{name: np.asarray(column, dtype=float) for name, column in drawn.items()}, **given}
    )


def simulators(model: Model, estimates: np.ndarray, rows: int) -> list[Simulator]:
    """Return the simulator of each row of estimates, for a model with no columns but its variables.

    Their tables are made together, at a fraction of the cost.
    """
    every = sampler(model, list(estimates.T))
    return [
        partial(_draw, replace(every, rows=row), rows, {})
        for row in np.broadcast_to(every.rows, len(estimates))
    ]


def simulator(model: Model, parameters: np.ndarray, seen: Observations) -> Simulator:
    """Return draw(count, rng, balanced): exact rows, one for each observation, as (count, rows)."""
    seen, base = seen.written_out(), base_of(model)
    given = {name: column for name, column in seen.columns.items() if name not in model.variables}
    own = [
        each[:, 0] if len(each) > 1 else each[0, 0]
        for each in base_parameters(model, given, parameters[None])
    ]
    covariates = {name: given[name] for name in conditions(base)}
    if seen.truncation is None:
        return partial(_draw, sampler(base, own, covariates), seen.rows, given)
    (name,), (low, high) = model.variables, seen.truncation
    table, rows = distinct_rows([*own, *covariates.values()])
    rows, columns = np.broadcast_to(rows, seen.rows), dict(zip(covariates, table.T[len(own) :], strict=True))
    members = Univariate(member_densities(base, table[:, : len(own)], columns))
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
