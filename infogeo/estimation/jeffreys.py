"""Jeffreys' prior: for counts, angles and several variables, for atoms' masses, and for censored rows."""

import numpy as np
import sympy as sp

from infogeo.compiler.log_density import atom_places
from infogeo.distribution.mixture import Mixture
from infogeo.distribution.rejection import envelope, proposals_at
from infogeo.estimation.members import densities_at
from infogeo.estimation.prior import ROWS, ROWS_IF_UNEVEN, Prior, fiducial, representative, volume
from infogeo.estimation.proposal import sobol
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import conditions, fixed_ends
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.predictors import predictors
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.quadrature.mode import locate

_NODES = 512  # in several variables
_USUAL, _FARTHEST = 4.5, 12  # the reach of the counts that are summed over, in asinh of the fitted widths
_DEPTH, _LEAST_DEPTH = 1e5, 150  # in the fitted log-probability, of those that lie beyond the usual reach
_EDGES = 6  # of the cells into which censored rows' observable ranges are cut


def _sets_masses_alone(likelihood: Likelihood) -> np.ndarray:
    """Tell which parameters change the atoms' masses, and the density only by a factor."""
    base = likelihood.base
    shape = sp.factor_terms(base.density).as_independent(*base.variable_symbols, as_Add=False)[1]
    elsewhere = sp.Tuple(shape, base.support).free_symbols.union(
        *[d.free_symbols for d in base.variables.values()]
    )
    own = {symbol.name for symbol in sp.Tuple(*base.atoms.values()).free_symbols - elsewhere}
    return np.array([name.partition(":")[0] in own for name in likelihood.model.parameters])


def _atoms_jeffreys(likelihood: Likelihood, near: np.ndarray, basis: np.ndarray) -> Prior:
    """Return Jeffreys' prior for which atom a row is at, if any."""
    seen, places = representative(likelihood, ROWS_IF_UNEVEN), atom_places(likelihood.base)
    columns = dict(seen.take(np.repeat(np.arange(seen.rows), len(places))).columns)
    columns |= {name: np.tile(places, seen.rows) for name in likelihood.base.variables}
    evaluate = likelihood.row_evaluator(Observations(columns), near, basis)

    def rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs, scores = (each.reshape(len(each), seen.rows, len(places), -1) for each in evaluate(points))
        rest = np.maximum(1 - np.exp(logs).sum(axis=2, keepdims=True), 1e-16)
        scores = np.concatenate([scores, -(np.exp(logs) * scores).sum(axis=2, keepdims=True) / rest], axis=2)
        logs = np.concatenate([logs, np.log(rest)], axis=2) + np.log(seen.weights)[:, None, None]
        return logs.reshape(len(logs), -1), scores.reshape(len(logs), -1, basis.shape[1])

    return volume(rows, seen.rows * (len(places) + 1))


def continuous(likelihood: Likelihood, near: np.ndarray, basis: np.ndarray, fitted: bool = True) -> Prior:
    """Return the fiducial prior, but Jeffreys' for what sets only the masses of atoms, as for any count."""
    if not likelihood.base.atoms or not (masses := _sets_masses_alone(likelihood)).any():
        return fiducial(likelihood, near, basis, fitted)

    def within(chosen: np.ndarray) -> np.ndarray:
        return np.eye(len(near))[:, chosen] @ np.linalg.qr(basis[chosen].T).R.T

    masses, others = np.array([masses, ~masses]) & basis.any(axis=1)
    parts = [_atoms_jeffreys(likelihood, near, within(masses))] if masses.any() else []
    parts += [fiducial(likelihood, near, within(others), fitted)] if others.any() else []
    return lambda points: np.sum([part(points) for part in parts], axis=0)


def _covariates(likelihood: Likelihood, rows: Observations) -> np.ndarray:
    return np.array([rows.columns[name] for name in conditions(likelihood.model)]).reshape(-1, rows.rows)


def _row_by_row(likelihood: Likelihood, outcomes: Observations, near: np.ndarray) -> Prior:
    """Return the geometric mean over rows of the base model's prior, which is flat in a mean's coefficients.

    A regression's own would divide by a scale once more for each coefficient, and so count none of them
    against the degrees of freedom.
    """
    which = np.unique(_covariates(likelihood, outcomes), axis=1, return_inverse=True)[1].ravel()

    def prior_at(row: Observations) -> Prior:
        evaluate, log_weights = likelihood.row_evaluator(row, near, "base"), np.log(row.weights)
        return volume(lambda points: ((found := evaluate(points))[0] + log_weights, found[1]), row.rows)

    priors = [prior_at(outcomes.take(which == row)) for row in range(which.max() + 1)]
    return lambda points: np.mean([each(points) for each in priors], axis=0)


def _information(
    likelihood: Likelihood, outcomes: Observations, near: np.ndarray, basis: np.ndarray
) -> Prior:
    """Return Jeffreys' prior from outcomes whose counts are the weights of a rule for summing over them."""
    evaluate, log_weights = likelihood.row_evaluator(outcomes, near, basis), np.log(outcomes.weights)

    def rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs, scores = evaluate(points)
        return logs + log_weights, scores

    table = _covariates(likelihood, outcomes)
    firsts, k = np.flatnonzero(np.r_[True, np.diff(table).any(axis=0)]), len(likelihood.base.parameters)
    if outcomes.rows * len(near) < 8 * len(firsts) * k**2 or likelihood.base is likelihood.model:
        return volume(rows, outcomes.rows)
    linear, plain = (
        predictors(likelihood.model, outcomes.columns, firsts),
        likelihood.row_evaluator(outcomes, near, "base"),
    )

    def summed_rows(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A root of each row's information in the base model stands for all its outcomes."""
        logs, scores = plain(points)
        scores = np.nan_to_num(scores * np.exp((logs + log_weights) / 2)[..., None], posinf=0, neginf=0)
        values, vectors = np.linalg.eigh(
            np.nan_to_num(np.add.reduceat(scores[..., None] * scores[..., None, :], firsts, 1))
        )
        roots = np.moveaxis(vectors * np.sqrt(np.maximum(values, 0))[..., None, :], (3, 2), (0, 1))
        return np.zeros(1), np.hstack([linear.by_row(root, basis) for root in roots])

    return volume(summed_rows, max(len(firsts) * k, outcomes.rows * k**2 // len(near)))


def likely_counts(
    likelihood: Likelihood, seen: Observations, parameters: np.ndarray, fine: bool = False
) -> Observations:
    """Return for each row the counts that stand for runs of them, weighted by the lengths of those."""
    name = next(iter(likelihood.base.variables))
    densities = densities_at(likelihood.model, seen.columns, parameters, seen.rows)
    located, (low, high) = locate(densities), seen.window
    low, high = np.maximum(low + 1, densities.low)[:, None], np.minimum(high, densities.high)[:, None]
    steps = np.arange(-_USUAL, _USUAL + 0.1, 0.03) if fine else np.arange(-_USUAL, _FARTHEST, 0.3)
    edges = np.floor(
        np.clip(located.centre[:, None], low, high) + np.maximum(located.scale, 2)[:, None] * np.sinh(steps)
    )
    edges = np.clip(edges, low - 1, high)
    lengths = np.diff(edges, axis=1)
    rows = seen.take(lengths.nonzero()[0])
    values = np.ceil(edges[:, :-1] + lengths / 2)[lengths > 0]
    found = Observations(
        {**rows.columns, name: values}, None, rows.truncation, rows.weights * lengths[lengths > 0]
    )
    if not (far := steps[lengths.nonzero()[1]] > _USUAL).any():
        return found
    # The fewer the rows, the longer the tails of the members that they allow.
    point = unconstrained(likelihood.model).from_parameters(parameters)
    (logs,), _ = likelihood.row_evaluator(found.take(far), point)(point[:, None])
    far[far] = ~(logs > -max(_DEPTH / likelihood.size, _LEAST_DEPTH))
    return found.take(~far)


def _likely_points(likelihood: Likelihood, seen: Observations, parameters: np.ndarray) -> Observations:
    """Return quasi-random points of several variables, from an envelope with heavy tails."""
    model, found = likelihood.model, []
    member = Mixture(model, parameters[None], np.ones(1))
    u = sobol(_NODES if seen.rows == 1 else _NODES // 4, len(model.variables) + 2, np.random.default_rng(0))
    for row in range(seen.rows):
        given = {name: float(seen.columns[name][row]) for name in conditions(model)}
        x, ratios = envelope(member, given).weigh(proposals_at(u))
        columns = dict(zip(model.variables, x, strict=True)) | {
            key: np.full(len(ratios), value) for key, value in given.items()
        }
        weights = seen.weights[row] * np.exp(ratios - member.log_density(columns))
        found.append(Observations(columns, counts=weights).take(np.isfinite(weights) & (weights > 0)))
    return found[0].joined(*found[1:]).distinct


@np.errstate(all="ignore")
def jeffreys(likelihood: Likelihood, near: np.ndarray, basis: np.ndarray) -> Prior:
    """Return Jeffreys' prior for counts, angles or several variables, at the data's covariates."""
    model, several = likelihood.model, len(likelihood.model.variables) > 1 or not likelihood.model.discrete
    seen = representative(likelihood, 0 if several else ROWS_IF_UNEVEN)
    blank = {name: np.zeros(seen.rows) for name in model.variables}
    designs = Observations({**seen.columns, **blank}, None, seen.truncation, seen.weights).distinct
    outcomes = (_likely_points if several else likely_counts)(
        likelihood, designs, unconstrained(model).to_parameters(near)
    )
    # One row cannot tell apart the coefficients of a covariate that the density itself declares.
    by_row = model is not likelihood.base and not likelihood.base.covariates
    if by_row and not any(domain.integer for domain in model.variables.values()):
        return _row_by_row(likelihood, outcomes, near)
    return _information(likelihood, outcomes, near, basis)


@np.errstate(all="ignore")
def observable_jeffreys(likelihood: Likelihood, near: np.ndarray, basis: np.ndarray) -> Prior:
    """Return Jeffreys' prior for what could be observed: each row's cell, with none past its own limit."""
    seen, name = representative(likelihood, ROWS), next(iter(likelihood.base.variables))
    lower, upper = seen.bounds
    low, high = seen.window
    inner = np.unique(np.r_[lower, upper][np.tile(np.isfinite(upper - lower), 2)])
    inner = inner[np.unique(np.linspace(0, len(inner) - 1, min(len(inner), _EDGES)).astype(int))]
    last = np.where(
        upper == np.inf, lower, np.r_[lower, upper][np.isfinite(np.r_[lower, upper])].max(initial=-np.inf)
    )
    first = np.where(lower == -np.inf, upper, -np.inf)
    edges = np.column_stack(
        [
            np.clip(inner, first[:, None], np.maximum(first, last)[:, None]),
            first,
            np.where(lower == -np.inf, upper, last),
        ]
    )
    edges = np.sort(np.column_stack([low, np.clip(edges, low[:, None], high[:, None]), high]), axis=1)
    start, stop = fixed_ends(likelihood.model, seen.columns)
    edges = np.where(
        edges >= stop[:, None],
        np.inf,
        np.where(edges <= start[:, None] - likelihood.base.discrete, -np.inf, edges),
    )
    used = edges[:, 1:] > edges[:, :-1]
    rows, limits = seen.take(used.nonzero()[0]), np.array([edges[:, :-1][used], edges[:, 1:][used]])
    typical = np.where(np.isfinite(limits).all(axis=0), limits.mean(axis=0), 0)
    cells = Observations({**rows.columns, name: typical}, limits, rows.truncation, rows.weights)
    return _information(likelihood, cells.distinct, near, basis)
