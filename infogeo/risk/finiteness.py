"""Risks that are infinite, which a simulation would report as numbers like any other."""

import numpy as np

from infogeo.compiler.log_density import log_density
from infogeo.errors import IrregularModelError
from infogeo.estimation.batch import fit_samples
from infogeo.misspecification.closest import require_finite_distance
from infogeo.misspecification.problem import pose
from infogeo.misspecification.truth import draw, own_columns
from infogeo.model.structure import moving_conditions
from infogeo.risk.histogram import Histogram, largest
from infogeo.risk.random_quadrature import rules
from infogeo.risk.study import Study

_PILOT_SAMPLES, _PILOT_TAIL, _PILOT_NODES = 20_000, 300, 128
_HEAVIEST_TAIL = 1.2  # a mean needs more than 1, and the estimate's standard error is 0.06
_PILOT_SIZE = 6  # rows for each parameter, up to which a pilot is run
_FEWEST_FOR_TAIL = 200  # repetitions, of which the largest 2√n are a tail
_NEGLIGIBLE_GAIN = 1.0  # with no gain above this, the tail's shape says nothing of the mean


def require_finite_risk(study: Study) -> None:
    """Refuse a moving support, and a truth that is infinitely far away."""
    model = study.model
    if edge := moving_conditions(model):
        raise IrregularModelError(
            f"the support moves with the parameters ({edge[0]}), so a fit can give no density to values that "
            "occur, and its Kullback-Leibler risk is infinite. Fix the parameters that move it, with fix()."
        )
    if not study.at:
        require_finite_distance(pose(model, study.truth.model, study.truth.design), {}, study.closest)


def sizes_with_no_mean(study: Study) -> frozenset[int]:
    """Return the sizes at which a pilot finds that the plug-in's loss has no mean. The least are refused."""
    m = len(study.model.parameters)
    found = frozenset(
        size for size in study.sizes if size <= _PILOT_SIZE * m and _tail_index(study, size) < _HEAVIEST_TAIL
    )
    if found and min(found) <= 2 * m + 1:
        raise IrregularModelError(
            f"at size {min(found)} the plug-in's loss has so heavy a tail that its mean, the risk, is "
            "infinite or cannot be simulated. Use larger sizes."
        )
    return found


def has_no_mean(gains: Histogram) -> bool:
    """Tell whether the study's own gains have a tail index that is below 1, by a standard error at least."""
    if (count := sum(gains.values())) < _FEWEST_FOR_TAIL:
        return False
    tail = min(int(2 * np.sqrt(count)), _PILOT_TAIL)
    sizes = largest(gains, tail + 1)
    return bool(sizes[-1] > _NEGLIGIBLE_GAIN and sizes[0] > 0 and _hill(sizes) * (1 + tail**-0.5) < 1)


@np.errstate(all="ignore")
def _hill(sizes: np.ndarray) -> float:
    """Return Hill's estimate of α, where P(size > t) falls as t^-α, from the largest sizes in order."""
    return float(1 / np.log(sizes[1:] / sizes[0]).mean()) if np.isfinite(sizes).all() else 0.0


@np.errstate(all="ignore")
def _tail_index(study: Study, size: int) -> float:
    """Return the tail index of the plug-in's loss, from a pilot with a fixed seed."""
    rng, evaluate = np.random.default_rng(0), log_density(study.model)
    fits = fit_samples(
        study.model, own_columns(study.model, draw(study.truth, (_PILOT_SAMPLES, size), rng)), study.closest
    )
    estimates = fits.estimates[fits.interior]
    if len(estimates) < 10 * _PILOT_TAIL:
        return np.inf
    nodes, weights = rules(study.truth, 1, rng)
    chosen, shares = np.flatnonzero(weights[0]), weights[0][weights[0] > 0]
    if len(chosen) > _PILOT_NODES:
        chosen, shares = rng.choice(chosen, _PILOT_NODES, p=shares / shares.sum()), np.ones(_PILOT_NODES)
    points = own_columns(study.model, nodes, (0, chosen))
    losses = np.abs(
        (evaluate(points, study.closest) - evaluate(points, list(estimates.T[..., None]))) @ shares
    )
    return _hill(np.sort(losses)[-_PILOT_TAIL - 1 :])
