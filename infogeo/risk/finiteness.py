"""Risks that are infinite, which a simulation would report as numbers like any other."""

import numpy as np

from infogeo.compiler.log_density import log_density
from infogeo.errors import IrregularModelError, UnsupportedError
from infogeo.estimation.batch import fit_samples
from infogeo.misspecification.closest import pose, require_finite_distance
from infogeo.misspecification.truth import draw, own_columns
from infogeo.model.structure import moving_conditions
from infogeo.risk.random_quadrature import rules
from infogeo.risk.study import Study

_PILOT_SAMPLES, _PILOT_TAIL, _PILOT_NODES = 20_000, 300, 64
_HEAVIEST_TAIL = 1.2  # a mean needs more than 1, and the estimate's standard error is 0.06


def require_finite_risk(study: Study) -> None:
    """Refuse a moving support, a truth infinitely far away, and sizes at which the loss has no mean."""
    model = study.model
    if model.atoms or study.truth.model.atoms:
        raise UnsupportedError(
            "a risk study is for densities with no atoms. For a count, they are no obstacle."
        )
    if edge := moving_conditions(model):
        raise IrregularModelError(
            f"the support moves with the parameters ({edge[0]}), so a fit can give no density to values that "
            "occur, and its Kullback-Leibler risk is infinite. Fix the parameters that move it, with fix()."
        )
    if not study.at:
        require_finite_distance(pose(model, study.truth.model, study.truth.design), {}, study.closest)
    for size in study.sizes:
        if size <= 2 * len(model.parameters) + 1 and _tail_index(study, size) < _HEAVIEST_TAIL:
            raise IrregularModelError(
                f"at size {size} the plug-in's loss has so heavy a tail that its mean, the risk, is "
                "infinite or cannot be simulated. Use larger sizes."
            )


@np.errstate(all="ignore")
def _tail_index(study: Study, size: int) -> float:
    """Return Hill's estimate of α, where P(loss > t) falls as t^-α, from a pilot with a fixed seed."""
    rng, evaluate = np.random.default_rng(0), log_density(study.model)
    fits = fit_samples(
        study.model, own_columns(study.model, draw(study.truth, (_PILOT_SAMPLES, size), rng)), study.closest
    )
    estimates = fits.estimates[fits.interior]
    if len(estimates) < 10 * _PILOT_TAIL:
        return np.inf
    nodes, weights = rules(study.truth, 1, rng)
    chosen = rng.choice(weights.size, _PILOT_NODES, p=weights[0] / weights.sum())
    points = own_columns(study.model, nodes, (0, chosen))
    losses = np.abs(
        (evaluate(points, study.closest) - evaluate(points, list(estimates.T[..., None]))).mean(axis=1)
    )
    largest = np.sort(losses)[-_PILOT_TAIL - 1 :]
    return float(1 / np.log(largest[1:] / largest[0]).mean()) if np.isfinite(largest).all() else 0.0
