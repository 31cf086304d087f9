"""The likelihood-ratio test of nested fits: by Bartlett's correction, or on a boundary by simulation."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr

from infogeo.compiler.blas_threads import one_thread
from infogeo.distribution.univariate import Univariate
from infogeo.errors import ArgumentError, FitError, InfogeoError, PrecisionError
from infogeo.estimation.change_points import change_points
from infogeo.estimation.continuation import local_maxima, whitened
from infogeo.estimation.fit import Fit
from infogeo.estimation.jeffreys import likely_counts
from infogeo.estimation.members import densities_at
from infogeo.estimation.newton import Options, Status
from infogeo.estimation.search import maximise, starting_points
from infogeo.estimation.significance import (
    MAX_SIMULATED_VALUES,
    Significance,
    by_rows,
    refits,
    simulated_test,
    where_fitted,
)
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import conditions
from infogeo.likelihood.objective import Objective
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.structure import is_mixture, is_smooth
from infogeo.results import progress

_NAME = "Likelihood-ratio statistic"
_SEARCHED_SAMPLES = 99  # by default, where each needs a search of its own
_TRIED_SAMPLES, _MOST_MISSED, _MISS = 12, 1, 0.05  # those searched both ways, and a miss in log-likelihood
_SCORES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_MOST_DESIGN_ROWS = 2000
_NEARBY = 0.5  # of one observation's standard errors
_NEAR_BOUNDARY = 3.0  # a standard error of a logarithm beyond which no chi-squared law holds
_SMALL_MODEL, _SMALL_DESIGN = 6, 60  # beyond these, Bartlett's correction is too slow to work out


def _with_columns(samples: Observations, fit: Fit, other: Observations) -> Observations:
    """Return the samples with the covariates that another fit to the same rows has."""
    values = dict(zip(fit.model.variables, samples.columns.values(), strict=False))
    return Observations({**other.columns, **values}, samples.limits, samples.truncation, samples.counts)


def _expected_rows(larger: Fit, smaller: Fit, member: np.ndarray) -> tuple[Observations, Observations]:
    """Return a quadrature rule for a member of the smaller model, with each model's covariates."""
    parameters = unconstrained(smaller.model).to_parameters(member)
    both = {
        f"{side} {name}": fit.observations.columns[name]
        for side, fit in enumerate((larger, smaller))
        for name in conditions(fit.model)
    }
    rows = Observations(
        {"x": np.zeros(larger.observations.rows), **both}, counts=larger.observations.weights
    ).distinct.thinned(_MOST_DESIGN_ROWS)
    base, (name,) = smaller.likelihood.base, smaller.model.variables
    given = {key: rows.columns[f"1 {key}"] for key in conditions(smaller.model)}
    if base.discrete:
        nodes = likely_counts(
            smaller.likelihood,
            Observations(
                {name: rows.values, **given, **{k: rows.columns[k] for k in both}}, counts=rows.weights
            ),
            parameters,
            True,
        )
        own = Observations({key: nodes.columns[key] for key in (name, *given)})
        columns, weights = (
            nodes.columns,
            nodes.weights * np.exp(smaller.likelihood.by_row(own, member)),
        )
        x = nodes.values
    else:
        each = Univariate(densities_at(smaller.model, given, parameters, rows.rows))
        places = np.repeat(np.arange(rows.rows), len(_SCORES))
        x = each.quantile(places, np.tile(ndtr(_SCORES), rows.rows), False)
        columns, weights = rows.take(places).columns, np.outer(rows.weights, _WEIGHTS).ravel()
    weights = weights * larger.size / weights.sum()
    first, second = (
        Observations(
            {
                next(iter(fit.model.variables)): x,
                **{key: columns[f"{side} {key}"] for key in conditions(fit.model)},
            },
            counts=weights,
        ).take(weights > 0)
        for side, fit in enumerate((larger, smaller))
    )
    return first, second


class _Closest(NamedTuple):
    """The larger model's closest member to one of the smaller's."""

    objective: Objective
    point: np.ndarray
    status: Status
    shortfall: float  # in the expected log-likelihood
    apart: bool  # whether that shows it to be another distribution


def _closest(larger: Fit, smaller: Fit, member: np.ndarray) -> _Closest:
    own, theirs = _expected_rows(larger, smaller, member)
    likelihood, coordinates, first = (
        Likelihood(larger.model, own),
        unconstrained(larger.model),
        np.zeros(1, dtype=int),
    )
    starts = np.column_stack([larger.maximum.origin, starting_points(likelihood, 8, 0)[:, :4]])
    objective = likelihood.objective(starts[:, 0]).with_whitening(basis=larger.maximum.basis)
    options = Options(coordinates.longest_steps, tolerance=1e-10, level=1e-8, iterations=150)
    found = local_maxima(larger.model, objective, starts, first.repeat(starts.shape[1]), options)
    point, status = found.points[:, found.values.argmax()], found.statuses[found.values.argmax()]
    shortfall = Likelihood(smaller.model, theirs).log_likelihood(member) - likelihood.log_likelihood(point)
    apart = status <= Status.LEVELS_OFF and shortfall > max(0.02, 3e-4 * larger.size)
    return _Closest(objective, point, status, shortfall, apart)


def _parts_nearby(larger: Fit, smaller: Fit) -> bool:
    """Tell whether the models only cross: the larger lacks the members on both sides of the smaller fit."""
    point, basis = smaller.maximum.point, smaller.maximum.basis
    move = basis @ np.cos(np.arange(len(point))) * _NEARBY * np.sqrt(smaller.size)
    move /= max(np.abs(move[np.isfinite(unconstrained(smaller.model).longest_steps)]).max(initial=0), 1)
    try:
        return all(_closest(larger, smaller, point + side * move).apart for side in (1, -1))
    except PrecisionError:
        return False


def _embedded(larger: Fit, smaller: Fit) -> np.ndarray | None:
    """Return the smaller fit as a point of the larger model, or None unless it is regular and inner."""
    if len(larger.model.variables) > 1:
        return None
    objective, point, status, shortfall, apart = _closest(larger, smaller, smaller.maximum.point)
    if apart or _parts_nearby(larger, smaller):
        raise ArgumentError(
            "the smaller model is not nested in this one. Compare them by AIC, with infogeo.compare."
        )
    if status != Status.MAXIMUM or abs(shortfall) > 0.02 or not is_smooth(larger.likelihood.base):
        return None
    basis = whitened(objective, point).whitening.basis
    errors = np.linalg.norm(basis, axis=1)[np.isfinite(unconstrained(larger.model).longest_steps)]
    singular = np.linalg.cond(np.linalg.solve(larger.maximum.basis, basis)) > 100
    return None if singular or np.any(errors > _NEAR_BOUNDARY) else point


def _bartlett(larger: Fit, smaller: Fit, point: np.ndarray) -> float | None:
    """Return ε, where the statistic's mean is its degrees of freedom plus ε/N, if that is known."""
    design = Observations(
        {
            "x": np.zeros(larger.observations.rows),
            **{key: larger.observations.columns[key] for key in conditions(larger.model)},
        }
    )
    if not larger.observations.complete or len(point) > _SMALL_MODEL or design.distinct.rows > _SMALL_DESIGN:
        return None
    try:
        values = dict(
            zip(
                larger.model.parameters,
                unconstrained(larger.model).to_parameters(point).tolist(),
                strict=True,
            )
        )
        return float(larger.geometry.derivation.at(values).bartlett) - float(smaller.geometry.bartlett)
    except InfogeoError:
        return None


def _refitted(fit: Fit, samples: Observations) -> np.ndarray:
    """Return each sample's log-likelihood at the maximum that the data's leads to."""
    (likelihood, points), near = refits(fit, samples), fit.maximum.point
    evaluate = likelihood.row_evaluator(likelihood.observations, near)
    return where_fitted(lambda at: evaluate(at)[0].sum(axis=1), points, near)


def _searched(fit: Fit, samples: Observations) -> np.ndarray:
    """Return each sample's log-likelihood at a maximum that is chosen as the data's was."""
    found = np.full(len(samples.values), np.nan)
    for index in progress(len(found), "samples", range(len(found))):
        with suppress(FitError, PrecisionError):
            own = Likelihood(fit.model, samples.sample(index))
            found[index] = Fit(own, maximise(own)).log_likelihood
    return found


def _simulated(larger: Fit, smaller: Fit, statistic: float, resamples: Any, rng: Any) -> Significance:
    seen = larger.observations.written_out()

    def misses(samples: Observations) -> np.ndarray:
        best = _searched(larger, own := _with_columns(samples, larger, seen))
        return np.isfinite(best) & ~(_refitted(larger, own) > best - _MISS)

    # A parameter that the smaller model leaves undetermined, such as a peak's place, makes many maxima.
    many = is_mixture(larger.likelihood.base) or bool(change_points(larger.likelihood))
    if not many and larger.size * _SEARCHED_SAMPLES <= MAX_SIMULATED_VALUES:
        many = by_rows(smaller, misses).draw(_TRIED_SAMPLES, np.random.default_rng(0)).sum() > _MOST_MISSED

    def ratios(samples: Observations) -> np.ndarray:
        maxima = (_searched if many else _refitted)(larger, _with_columns(samples, larger, seen))
        return 2 * np.maximum(maxima - _refitted(smaller, samples), 0)

    resamples = _SEARCHED_SAMPLES if many and resamples is None else resamples
    return simulated_test(_NAME, statistic, by_rows(smaller, ratios), resamples, rng, np.inf)


@one_thread()
@np.errstate(all="ignore")
def likelihood_ratio(larger: Fit, smaller: Any, resamples: Any, rng: Any) -> Significance:
    if not isinstance(smaller, Fit):
        raise ArgumentError(
            f"test takes the fit of a smaller model to the same data, not {type(smaller).__name__}."
        )
    mine, theirs = larger.observations, smaller.observations
    alike = [
        np.array_equal(getattr(mine, each), getattr(theirs, each)) for each in ("bounds", "window", "weights")
    ]
    if not all(alike) or larger.model.discrete != smaller.model.discrete:
        raise ArgumentError("the two fits must be to the same rows, and both of densities or both of counts.")
    if (freedom := len(larger.estimate) - len(smaller.estimate)) < 1:
        raise ArgumentError("the fit that is tested must have fewer parameters: call larger.test(smaller).")
    point, statistic = _embedded(larger, smaller), 2 * (larger.log_likelihood - smaller.log_likelihood)
    if statistic < -1e-4:
        raise ArgumentError(
            "the smaller model has the higher likelihood, so either it is not nested in this one, "
            "or this fit is a lower local maximum. Choose another with start=."
        )
    statistic = max(statistic, 0.0)
    if point is None or resamples is not None:
        return replace(_simulated(larger, smaller, statistic, resamples, rng), degrees_of_freedom=freedom)
    factor = 1 + (_bartlett(larger, smaller, point) or 0) / (freedom * larger.size)
    factor = factor if 0.5 < factor < 2 else 1
    method = f"chi-squared on {freedom} degree{'s' * (freedom > 1)} of freedom"
    method += f", after dividing by Bartlett's factor {factor:.4g}" * (factor != 1)
    return Significance(_NAME, statistic, float(chdtrc(freedom, statistic / factor)), method, 0, freedom)
