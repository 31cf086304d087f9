"""One block of a study: draw samples, fit them, predict by each method, and integrate the paired losses."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from infogeo.compiler.blas_threads import one_thread
from infogeo.compiler.log_density import derivatives, log_density
from infogeo.distribution.mixture import log_mixture
from infogeo.errors import FitError, IrregularModelError
from infogeo.estimation import bootstrap
from infogeo.estimation.batch import fit_samples
from infogeo.estimation.simulation import Simulator, simulators
from infogeo.misspecification.truth import Columns, draw, own_columns
from infogeo.prediction.methods import METHODS
from infogeo.prediction.result import predict_from
from infogeo.risk import sum_bootstrap
from infogeo.risk.random_quadrature import Rules, rules
from infogeo.risk.sample_fits import sample_fits
from infogeo.risk.study import Study
from infogeo.risk.tally import Tally, tally
from infogeo.theory.expansion import correction

_LONGEST_BLOCK, _LONGEST_LATTICE_BLOCK = 50, 200
_BLOCK_WORK = 20_000_000  # rows resampled

Predictor = Callable[[int, Columns], np.ndarray]  # a sample's number and nodes -> log-density


def block_length(study: Study, size: int) -> int:
    """Return how many repetitions are run, and kept, together."""
    if _on_lattice(study):
        return int(np.clip(_BLOCK_WORK // (size * min(study.resamples, 5000)), 1, _LONGEST_LATTICE_BLOCK))
    return int(np.clip(_BLOCK_WORK // (size * study.resamples), 1, _LONGEST_BLOCK))


def _on_lattice(study: Study) -> bool:
    return study.sampling == "plain" and sum_bootstrap.sum_is_sufficient(study.model)


def run_block(study: Study, seed: int, size: int, first: int) -> tuple[int, Tally]:
    """Return the size, and the tally of the block that starts at repetition number `first`."""

    def stream(number: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(size, first, number)))

    model, count = study.model, min(block_length(study, size), study.repetitions - first)
    # A matrix product's rounding depends on how many threads share it.
    with one_thread(), np.errstate(all="ignore"):
        drawn = own_columns(model, draw(study.truth, (count, size), stream(0)))
        fits = fit_samples(model, drawn, study.closest)
        if not (fitted := int(fits.interior.sum())):
            return size, tally(np.empty((0, len(study.methods))), count)
        samples, estimates = own_columns(model, drawn, fits.interior), fits.estimates[fits.interior]
        streams = {method: stream(METHODS[method].stream) for method in study.methods}
        gains = _gains(study, samples, estimates, rules(study.truth, fitted, stream(1)), streams)
    if not np.isfinite(gains).all():
        raise IrregularModelError(
            f"a fit to {size} observations gave no density to values that the truth takes, so its "
            "Kullback-Leibler risk is infinite, or too large to compute."
        )
    return size, tally(gains, count - fitted, fitted - len(gains))


def _gains(
    study: Study,
    samples: Columns,
    estimates: np.ndarray,
    integrals: Rules,
    streams: dict[str, np.random.Generator],
) -> np.ndarray:
    """Return the mean of log(predictive/plug-in), as samples × methods, for those that can be bagged."""
    model, size = study.model, next(iter(samples.values())).shape[1]
    fit = sample_fits(model, samples, estimates)

    @cache
    def sources() -> Sequence[Simulator | None]:
        if len(model.column_symbols) > 1:
            return [None] * len(estimates)
        return simulators(model, estimates, size)

    def predictor(method: str, rng: np.random.Generator) -> Predictor:
        if not METHODS[method].resampled:
            return lambda row, nodes: predict_from(
                fit(row), method, study.resamples, study.sampling, rng
            ).logpdf(nodes)

        def general(row: int, nodes: Columns) -> np.ndarray:
            arguments = fit(row), study.resamples, study.sampling, rng
            if method == "parametric":
                found = bootstrap.parametric(*arguments, scored=False, source=sources()[row])
            else:
                found = bootstrap.nonparametric(*arguments, scored=False)
            return log_mixture(model, found.estimates, nodes)

        if not _on_lattice(study):
            return general
        (counts,) = samples.values()
        if (bags := sum_bootstrap.bag(model, method, counts, estimates, study.resamples, rng)) is None:
            return general
        members, shares = bags
        return lambda row, nodes: log_mixture(
            model, members[shares[row] > 0], nodes, shares[row][shares[row] > 0]
        )

    predictors = {method: predictor(method, rng) for method, rng in streams.items() if method != "plugin"}
    plugins = log_density(model)(integrals.nodes, list(estimates.T[..., None]))
    known = _known_part(study, integrals) / size
    gains = []
    for row, weights in enumerate(integrals.weights):
        nodes = own_columns(model, integrals.nodes, (row, live := weights > 0))
        try:
            ratios = {
                method: predict(row, nodes) - plugins[row, live] for method, predict in predictors.items()
            }
        except FitError:
            continue
        gains.append(
            [ratios[each] @ weights[live] - known[row] if each in ratios else 0.0 for each in study.methods]
        )
    return np.reshape(gains, (-1, len(study.methods)))


def _known_part(study: Study, integrals: Rules) -> np.ndarray:
    """Return each rule's value for the log-ratio's 1/N term, whose true mean is zero: a control variate."""
    if study.leading is None:
        return np.zeros(len(integrals.weights))
    score, hessian = derivatives(study.model, 2)(integrals.nodes, study.closest)
    return (correction(score, hessian, *study.leading) * integrals.weights).sum(axis=1)
