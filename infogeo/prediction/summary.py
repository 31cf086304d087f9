"""What a predictive says of itself: its resamples, their Monte Carlo error, and whether bagging can help."""

import numpy as np

from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.log_density import derivatives
from infogeo.distribution.inversion import sampler
from infogeo.errors import InfogeoError
from infogeo.estimation.fit import Fit
from infogeo.likelihood.given import conditions, missing_names
from infogeo.prediction.methods import METHODS
from infogeo.prediction.predictive import PredictiveDistribution
from infogeo.results import figures
from infogeo.theory.expansion import correction

_TAILS = (0.01, 0.001)  # of the levels whose Monte Carlo error is shown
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
    if not fit.observations.complete or fit.model.atoms or len(fit.estimate) > _FEW_PARAMETERS:
        return False
    if design and len(distinct_rows(design)[0]) > _SMALL_DESIGN:
        return False
    try:
        return _simulated_gain(fit) < 0.02 and abs(float(fit.geometry.risk_improvement)) < 1e-9
    except (InfogeoError, np.linalg.LinAlgError):
        return False


def _error_note(p: PredictiveDistribution) -> str:
    if np.isnan(error := p.monte_carlo_error):
        return "Monte Carlo error: unknown from so few resamples"
    parts, given = [f"{100 * error:.2g}% of the density"], p.covariates
    one_row = not missing_names(p.model, given) and all(values.size == 1 for values in given.values())
    if one_row and len(p.model.variables) == 1 and not p.model.discrete:
        levels = np.ravel(p.isf(_TAILS))
        for tail, level, spread in zip(_TAILS, levels, np.ravel(p.level_error(levels)), strict=True):
            parts.append(
                f"the {tail:.1%} level is {figures(level, spread)} ± {spread:.2g}".replace(".0%", "%")
            )
    return f"Monte Carlo error: {'; '.join(parts)}"


def notes(p: PredictiveDistribution) -> list[str]:
    """Return the lines on how the members were drawn and on what that gains."""
    lines = p.ensemble.notes()
    if METHODS[p.method].theory and gains_nothing(p.fit):
        lines.append("c = 0 for this model: bagging gains nothing over the plug-in at order 1/N²")
    return lines


def summary(p: PredictiveDistribution) -> str:
    found, given = p.inference, p.covariates
    lines = (
        [*found.estimate_lines(), *found.notes]
        if isinstance(found, Fit)
        else ["no maximum of the likelihood was found, so there is no plug-in"]
    )
    lines += [*notes(p), *([_error_note(p)] if p.resamples else [])]
    if missing := missing_names(p.model, given):
        lines.append(f"depends on {', '.join(missing)}: use .given()")
    elif any(column.ndim for column in given.values()):
        lines.append(f"given {max(column.size for column in given.values()):,} rows of {', '.join(given)}")
    elif given:
        lines.append(
            "given "
            + ", ".join(
                f"{name} = {value.item():{'g' * (value.dtype.kind == 'f')}}" for name, value in given.items()
            )
        )
    title = METHODS["nonparametric" if p.method == "calibrated" and not p.calibrated else p.method].title
    return "\n  ".join([f"{title} predictive, from the fit of {found.heading}", *lines])
