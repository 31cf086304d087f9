"""The likelihood-ratio test of nested fits: by Bartlett's correction, or on a boundary by simulation."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr

from infogeo.compiler.blas_threads import one_thread
from infogeo.distribution.univariate import Univariate
from infogeo.errors import ArgumentError, FitError, InfogeoError, PrecisionError
from infogeo.estimation.continuation import local_maxima, whitened
from infogeo.estimation.fit import Fit
from infogeo.estimation.jeffreys import likely_counts
from infogeo.estimation.members import densities_at
from infogeo.estimation.newton import Options, Status
from infogeo.estimation.search import maximise, starting_points
from infogeo.estimation.significance import Significance, by_rows, refits, simulated_test, where_fitted
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import conditions
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model.structure import is_mixture, is_smooth
from infogeo.results import progress

_SEARCHED_SAMPLES = 99  # by default, where each needs a search of its own
_SCORES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_MOST_DESIGN_ROWS = 2000
_NEAR_BOUNDARY = 3.0  # a standard error of a logarithm beyond which no chi-squared law holds
_SMALL_MODEL, _SMALL_DESIGN = 6, 60  # beyond these, Bartlett's correction is too slow to work out


def _with_columns(samples: Observations, fit: Fit, other: Observations) -> Observations:
    """Return the samples with the covariates that another fit to the same rows has."""
    values = dict(zip(fit.model.variables, samples.columns.values(), strict=False))
    return Observations({**other.columns, **values}, samples.limits, samples.truncation, samples.counts)


def _expected_rows(larger: Fit, smaller: Fit) -> tuple[Observations, Observations]:
    """Return a quadrature rule for the smaller fit's distribution, with each model's covariates."""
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
            smaller.estimate,
            True,
        )
        own = Observations({key: nodes.columns[key] for key in (name, *given)})
        columns, weights = (
            nodes.columns,
            nodes.weights * np.exp(smaller.likelihood.by_row(own, smaller.maximum.point)),
        )
        x = nodes.values
    else:
        each = Univariate(densities_at(smaller.model, given, smaller.estimate, rows.rows))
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


def _embedded(larger: Fit, smaller: Fit) -> np.ndarray | None:
    """Return the smaller fit as a point of the larger model, or None unless it is regular and inner."""
    if len(larger.model.variables) > 1:
        return None
    own, theirs = _expected_rows(larger, smaller)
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
    shortfall = Likelihood(smaller.model, theirs).log_likelihood(
        smaller.maximum.point
    ) - likelihood.log_likelihood(point)
    if status <= Status.LEVELS_OFF and shortfall > max(0.02, 3e-4 * larger.size):
        raise ArgumentError(
            "the smaller model is not nested in this one. Compare them by AIC, with infogeo.compare."
        )
    if status != Status.MAXIMUM or abs(shortfall) > 0.02 or not is_smooth(larger.likelihood.base):
        return None
    basis = whitened(objective, point).whitening.basis
    errors = np.linalg.norm(basis, axis=1)[np.isfinite(coordinates.longest_steps)]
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


def _ratios(larger: Fit, smaller: Fit) -> Callable[[Observations], np.ndarray]:
    seen = larger.observations.written_out()

    def totals(likelihood: Likelihood, points: np.ndarray, near: np.ndarray) -> np.ndarray:
        evaluate = likelihood.row_evaluator(likelihood.observations, near)
        return where_fitted(lambda at: evaluate(at)[0].sum(axis=1), points, near)

    def searched(sample: Observations) -> float:
        try:
            return Fit(own := Likelihood(larger.model, sample), maximise(own)).log_likelihood
        except (FitError, PrecisionError):
            return np.nan

    def maxima(samples: Observations) -> np.ndarray:
        if not is_mixture(larger.likelihood.base):
            return totals(*refits(larger, samples), larger.maximum.point)
        # Among many maxima, each sample's must be chosen as the data's was.
        count = len(samples.values)
        return np.array(
            [searched(samples.sample(index)) for index in progress(count, "samples", range(count))]
        )

    def statistics(samples: Observations) -> np.ndarray:
        null = totals(*refits(smaller, samples), smaller.maximum.point)
        return 2 * np.maximum(maxima(_with_columns(samples, larger, seen)) - null, 0)

    return statistics


@one_thread()
@np.errstate(all="ignore")
def likelihood_ratio(larger: Fit, smaller: Any, resamples: Any, rng: Any) -> Significance:
    if not isinstance(smaller, Fit):
        raise ArgumentError(
            f"test takes the fit of a smaller model to the same data, not {type(smaller).__name__}."
        )
    mine, theirs, name = larger.observations, smaller.observations, "Likelihood-ratio statistic"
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
        if resamples is None and is_mixture(larger.likelihood.base):
            resamples = _SEARCHED_SAMPLES
        found = simulated_test(
            name, statistic, by_rows(smaller, _ratios(larger, smaller)), resamples, rng, np.inf
        )
        return replace(found, degrees_of_freedom=freedom)
    factor = 1 + (_bartlett(larger, smaller, point) or 0) / (freedom * larger.size)
    factor = factor if 0.5 < factor < 2 else 1
    method = f"chi-squared on {freedom} degree{'s' * (freedom > 1)} of freedom"
    method += f", after dividing by Bartlett's factor {factor:.4g}" * (factor != 1)
    return Significance(name, statistic, float(chdtrc(freedom, statistic / factor)), method, 0, freedom)
