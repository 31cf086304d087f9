"""Statistics of a member that the data fix closely: the odds that it puts on the values above a row's."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from infogeo.estimation.shifts import typical_rows
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.observations import Observations

_ROWS = 200  # among which a regression's are chosen


class Balance(NamedTuple):
    """The log-odds less those at a centre, and their gradient, at points as columns."""

    excess: Callable[[np.ndarray], np.ndarray]
    gradient: Callable[[np.ndarray], np.ndarray]


def _balance(likelihood: Likelihood, two: Observations, centre: np.ndarray) -> Balance:
    plain = likelihood.row_evaluator(two, centre)
    with_gradient = likelihood.row_evaluator(two, centre, np.eye(len(centre)))
    odds = np.diff(plain(centre[:, None])[0]).item()
    return Balance(
        lambda points: np.diff(plain(points)[0])[:, 0] - odds,
        lambda points: np.diff(with_gradient(points)[1], axis=1)[:, 0].T,
    )


def _two_sides(seen: Observations, row: int) -> Observations:
    two = replace(seen.take([row, row]), counts=None)
    (low, high), x = two.window[:, 0], two.values[0]
    return replace(two, limits=np.array([[low, x], [x, high]]))


def at_middle(likelihood: Likelihood, centre: np.ndarray) -> Balance:
    """Return that at the middle value, or if it takes quadrature, the ratio of the quartiles' densities."""
    five = typical_rows(likelihood.distinct)
    return _balance(likelihood, _two_sides(five, 2) if likelihood.closed else five.take([1, 3]), centre)


def across_design(likelihood: Likelihood, centre: np.ndarray, coefficients: list[int]) -> list[Balance]:
    """Return those at rows whose covariates span the design of these coefficients, if there are such."""
    from scipy.linalg import qr

    seen = likelihood.distinct.take(~likelihood.distinct.censored)
    if not likelihood.closed or seen.rows < len(coefficients):
        return []
    seen = seen.thinned(_ROWS)
    (scores,) = likelihood.row_evaluator(seen, centre, np.eye(len(centre))[:, coefficients])(centre[:, None])[
        1
    ]
    if not np.isfinite(scores).all() or np.linalg.matrix_rank(scores) < len(coefficients):
        return []
    design = np.linalg.qr(scores).Q  # each row is its covariates, in some basis and times a factor
    rows = qr(np.nan_to_num(design.T / np.linalg.norm(design, axis=1)), mode="r", pivoting=True)[1]
    return [_balance(likelihood, _two_sides(seen, row), centre) for row in rows[: len(coefficients)]]
