"""What a predictive says of itself: its resamples, their Monte Carlo error, and whether bagging can help."""

import numpy as np

from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.log_density import derivatives
from infogeo.distribution.inversion import sampler
from infogeo.errors import InfogeoError
from infogeo.estimation.fit import Fit
from infogeo.prediction.methods import METHODS
from infogeo.prediction.points import conditions
from infogeo.prediction.predictive import PredictiveDistribution
from infogeo.theory.expansion import correction

_ROWS, _DRAWS = 200, 20_000
_SMALL_DESIGN, _FEW_PARAMETERS = 20, 6  # beyond these, c is too slow to work out for a summary


@np.errstate(all="ignore")
def _simulated_gain(fit: Fit) -> float:
    """Return c roughly, and far sooner than quadrature: half the mean square of Nδ off the scores' span."""
    rows = fit.observations.take(fit.observations.spread(_ROWS))
    given = {name: rows.columns[name] for name in conditions(fit.model)}
    drawn = sampler(fit.model, list(fit.estimate), given)(
        (_DRAWS // _ROWS, min(fit.size, _ROWS) if given else _ROWS), 0
    )
    score, hessian = derivatives(fit.model, 2)(drawn | given, list(fit.estimate))
    flat = score.reshape(len(score), -1)
    delta = correction(
        score, hessian, np.linalg.inv(flat @ flat.T / flat.shape[1]), np.zeros(len(flat))
    ).ravel()
    basis = np.linalg.qr(flat.T)[0]
    return float(np.mean((delta - basis @ (delta @ basis)) ** 2) / 2)


def gains_nothing(fit: Fit) -> bool:
    """Tell whether c, the N⁻² term of the gain over the plug-in, is known to vanish at the estimate."""
    design = [fit.observations.columns[name] for name in conditions(fit.model)]
    if not fit.observations.complete or len(fit.estimate) > _FEW_PARAMETERS:
        return False
    if design and len(distinct_rows(design)[0]) > _SMALL_DESIGN:
        return False
    try:
        return _simulated_gain(fit) < 0.02 and abs(float(fit.geometry.risk_improvement)) < 1e-9
    except (InfogeoError, np.linalg.LinAlgError):
        return False


def notes(p: PredictiveDistribution) -> list[str]:
    """Return the lines on the resampling and on what it gains."""
    lines = p.ensemble.notes()
    if p.resamples:
        error = p.monte_carlo_error
        size = "unknown from so few resamples" if np.isnan(error) else f"{100 * error:.2g}% of the density"
        lines.append(f"Monte Carlo error: {size}")
    if METHODS[p.method].theory and gains_nothing(p.fit):
        lines.append("c = 0 for this model: bagging gains nothing over the plug-in at order 1/N²")
    return lines


def summary(p: PredictiveDistribution) -> str:
    lines = [*p.fit.estimate_lines(), *p.fit.notes, *notes(p)]
    given = p.covariates
    if missing := [name for name in conditions(p.model) if name not in given]:
        lines.append(f"depends on {', '.join(missing)}: use .given()")
    elif any(column.ndim for column in given.values()):
        lines.append(f"given {np.broadcast(*given.values()).size:,} rows of {', '.join(given)}")
    elif given:
        lines.append("given " + ", ".join(f"{name} = {value:g}" for name, value in given.items()))
    return "\n  ".join([f"{METHODS[p.method].title} predictive, from the fit of {p.fit.heading}", *lines])
