"""Simulated p-values, and the test of a model's fit to the data.

A simulated p-value refits samples from the fitted null model that were recorded as the data were. Like the
data, a sample counts only if it has a fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from infogeo.arguments.scalars import generator, whole_number
from infogeo.compiler.blas_threads import one_thread
from infogeo.errors import FitError, LimitError, UnsupportedError
from infogeo.estimation.batch import fit_batch
from infogeo.estimation.change_points import change_points
from infogeo.estimation.continuation import WIDEST_SMOOTHING
from infogeo.estimation.fit import Fit
from infogeo.estimation.frequencies import frequency_table
from infogeo.estimation.recording import Recorder, recorder
from infogeo.estimation.residuals import anderson_darling, survival_ranges
from infogeo.estimation.search import maximise
from infogeo.estimation.simulation import Simulator, simulator
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.given import conditions
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.results import progress

MAX_SIMULATED_VALUES = 10**9
_RESAMPLES, _FEWEST, _WORK = 999, 199, 2e7  # by default; fewer, where they would take more values than this
_BLOCK_VALUES = 200_000
_QUICK_WORK = 10_000  # values in each sample of a quick test
_CLOSED_ROWS = 25, 200  # with no open end, in the part of a table that it tests: at least, and if affordable
_ENOUGH = 25  # simulated statistics above the data's, after which a p-value is known to a fifth of itself
_TABLE_COST = 300  # a table for one row of one sample takes as long as so many values


@dataclass(frozen=True, repr=False)
class Significance:
    """A test's result. A small `pvalue` speaks against the fitted model, or against the smaller of two."""

    name: str
    statistic: float
    pvalue: float
    method: str  # how the p-value was found
    resamples: int = 0
    degrees_of_freedom: int | None = None

    def __repr__(self) -> str:
        return f"{self.name} {self.statistic:.4g}, p = {self.pvalue:.2g} ({self.method})"


class Simulation(NamedTuple):
    """draw(count, rng) gives statistics, NaN for a sample with no fit. The rest is for each sample."""

    draw: Callable[[int, np.random.Generator], np.ndarray]
    values: int
    work: float


def cost(fit: Fit) -> float:
    """Return the work of one simulated sample, in values."""
    likelihood = fit.likelihood
    tabulated = not likelihood.closed and (likelihood.needs_quadrature or not fit.model.discrete)
    each_row = conditions(fit.model) or fit.observations.truncation is not None
    return fit.size * (1 + len(fit.estimate) ** 2 / 50) + tabulated * _TABLE_COST * (
        fit.size if each_row else 1 + fit.size / 30
    )


def by_rows(null: Fit, statistics: Callable[[Observations], np.ndarray]) -> Simulation:
    """Return the simulation that draws each observation from the null fit, and records it as the data's."""

    @cache
    def stages() -> tuple[Simulator, Recorder]:  # not before the size of the work has been checked
        seen = null.observations.written_out()
        return simulator(null.model, null.estimate, seen), recorder(null.model, seen)

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        simulate, record = stages()
        return statistics(record(simulate(count, rng, False), rng))

    return Simulation(draw, null.size, cost(null))


def simulated_test(
    name: str, observed: float, simulation: Simulation, resamples: Any, rng: Any, enough: float
) -> Significance:
    """Return the test from simulated statistics. It stops after `enough` larger ones."""
    (draw, values, work), rng = simulation, generator(rng)
    total = (
        int(np.clip(_WORK // work, _FEWEST, _RESAMPLES))
        if resamples is None
        else whole_number(resamples, "resamples", 1)
    )
    if total * values > MAX_SIMULATED_VALUES:
        raise LimitError(
            f"a test may simulate {MAX_SIMULATED_VALUES:,} values, and this needs {total * values:,}."
        )
    kept = larger = drawn = unfitted = 0
    with progress(total, "samples") as bar:
        while kept < total and larger < enough:
            count = int(
                min(
                    total - kept + 8 * bool(drawn),
                    max(_BLOCK_VALUES // work, 1),
                    max(4 * enough, drawn),
                )
            )
            found = draw(count, rng)
            unfitted += int(np.sum(~np.isfinite(found)))
            found = found[np.isfinite(found)][: total - kept]
            kept, larger, drawn = (
                kept + len(found),
                larger + int(np.sum(found >= observed * (1 - 1e-7) - 1e-7)),
                drawn + count,
            )
            bar.update(len(found))
            if drawn > 50 and kept < drawn / 4:
                raise FitError(
                    f"{1 - kept / drawn:.0%} of the simulated samples have no fit: too few data to test."
                )
    method = f"from {kept:,} simulated samples" + f", besides {unfitted:,} with no fit" * bool(unfitted)
    return Significance(name, observed, (larger + 1) / (kept + 1), method, kept)


def refits(
    fit: Fit, samples: Observations, counts: np.ndarray | None = None
) -> tuple[Likelihood, np.ndarray]:
    """Return the samples' likelihood, and their maxima as columns: NaN where there is none.

    The samples have rows of their own, or else `counts` of the same rows.
    """
    likelihood, count = Likelihood(fit.model, samples), len(samples.values if counts is None else counts)
    objective = likelihood.objective(fit.maximum.point).with_whitening(
        basis=fit.maximum.basis, smoothing_width=WIDEST_SMOOTHING
    )
    objective = objective if counts is None else objective.weighted(counts)
    changes = change_points(fit.likelihood)
    estimates = fit_batch(fit.model, objective, fit.maximum.origin, count, changes=changes).estimates
    return likelihood, np.nan_to_num(
        unconstrained(fit.model).from_parameters(estimates.T), nan=np.nan, posinf=40, neginf=-40
    )


def where_fitted(
    function: Callable[[np.ndarray], np.ndarray], points: np.ndarray, otherwise: np.ndarray
) -> np.ndarray:
    fitted = np.isfinite(points).all(axis=0)
    return np.where(fitted, function(np.where(fitted, points, otherwise[:, None])), np.nan)


@one_thread()
@np.errstate(all="ignore")
def goodness_of_fit(fit: Fit, resamples: Any, rng: Any, enough: float = np.inf) -> Significance:
    if len(fit.model.variables) > 1:
        raise UnsupportedError("the test of fit is for a model of one variable.")
    rows = fit.likelihood.distinct
    observed = float(
        anderson_darling(survival_ranges(fit.likelihood, rows, fit.maximum.point[:, None]), rows.weights)[0]
    )

    def statistics(samples: Observations, counts: np.ndarray | None = None) -> np.ndarray:
        likelihood, points = refits(fit, samples, counts)
        weights = samples.weights if counts is None else counts
        return where_fitted(
            lambda at: anderson_darling(survival_ranges(likelihood, samples, at), weights),
            points,
            fit.maximum.point,
        )

    simulation = by_rows(fit, statistics)
    if cells := frequency_table(fit):
        simulation = Simulation(
            lambda count, rng: statistics(
                cells, rng.multinomial(fit.size, cells.weights, count).astype(float)
            ),
            cells.rows,
            cells.rows + _TABLE_COST,
        )
    return simulated_test("Anderson-Darling statistic", observed, simulation, resamples, rng, enough)


def quick_test(fit: Fit, rng: Any) -> Significance:
    """Return a test of fit in about a second: it stops once p is plainly large, and samples many rows."""
    rng, most = generator(rng), max(int(fit.size * _QUICK_WORK / cost(fit)), 30 * len(fit.estimate), 200)
    # Most of what heavily censored data show of a shape is in the few rows with no open end.
    closed = fit.observations.weights @ np.isfinite(fit.observations.lengths)
    fewest, wanted = np.minimum(np.divide(_CLOSED_ROWS, closed), 1) * fit.size if closed else (0, 0)
    slow = fewest > 10 * most or cost(fit) * min(most / fit.size, 1) > 200 * _QUICK_WORK
    if slow and not frequency_table(fit):
        raise LimitError(
            "with so many parameters or censored rows it would be slow. A fit's goodness_of_fit() runs it."
        )
    most = int(np.clip(wanted, most, 10 * most))
    if fit.size <= 2 * most or frequency_table(fit):
        return goodness_of_fit(fit, None, rng, _ENOUGH)
    likelihood = Likelihood(fit.model, fit.observations.random_subset(most, rng))
    found = goodness_of_fit(Fit(likelihood, maximise(likelihood, fit.maximum.point)), None, rng, _ENOUGH)
    return replace(found, method=f"{found.method}, for {most:,} of the rows")
