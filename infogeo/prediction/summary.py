"""What a predictive says of itself: its resamples, their Monte Carlo error, and whether bagging can help."""

from typing import TYPE_CHECKING

import numpy as np

from infogeo.arguments.columns import distinct_rows
from infogeo.compiler.blas_threads import one_thread
from infogeo.compiler.log_density import derivatives, log_density
from infogeo.distribution.inversion import sampler
from infogeo.errors import InfogeoError
from infogeo.estimation.bootstrap import Resamples
from infogeo.estimation.fit import Fit
from infogeo.prediction.points import conditions
from infogeo.theory.expansion import correction

if TYPE_CHECKING:
    from infogeo.prediction.predictive import Predictive

_ROWS, _MEMBERS, _DRAWS = 200, 4000, 20_000
_SMALL_DESIGN, _FEW_PARAMETERS = 20, 6  # beyond these, c is too slow to work out for a summary
_TITLES = {
    "plugin": "Plug-in",
    "nonparametric": "Nonparametric bootstrap",
    "parametric": "Parametric bootstrap",
    "nonparametric-expansion": "Nonparametric expansion",
    "parametric-expansion": "Parametric expansion",
}


def spread_rows(count: int, most: int) -> np.ndarray:
    """Return the numbers of at most so many rows, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


@np.errstate(all="ignore")
@one_thread()
def monte_carlo_error(fit: Fit, bootstrap: Resamples, balanced: bool) -> float:
    """Return the relative standard error of the bagged density, as a root mean square over the data.

    Balancing removes the part of each member's density that is linear in its resample's score, but for
    the share of the resamples that were drawn again.
    """
    estimates, scores = bootstrap.estimates[:_MEMBERS], bootstrap.scores[:_MEMBERS]
    count, total = len(estimates), len(bootstrap.estimates)
    if count < scores.shape[1] + 3:
        return np.nan
    rows = spread_rows(fit.size, _ROWS)
    columns = {name: column[rows] for name, column in fit.likelihood.columns.items()}
    logs = log_density(fit.model)(columns, list(estimates.T[..., None]))
    logs = logs[:, np.isfinite(logs.max(axis=0))]
    ratios = np.exp(logs - logs.max(axis=0))
    deviations = ratios / ratios.mean(axis=0) - 1
    variance = deviations.var(axis=0, ddof=1).mean()
    if balanced:
        basis = np.linalg.qr(scores - scores.mean(axis=0))[0]
        residual = (
            np.mean((deviations - basis @ (basis.T @ deviations)) ** 2) * count / (count - len(basis.T) - 1)
        )
        variance = residual + min(2 * bootstrap.redrawn / total, 1) * max(variance - residual, 0)
    return float(np.sqrt(variance / total))


@np.errstate(all="ignore")
def _simulated_gain(fit: Fit) -> float:
    """Return c roughly, and far sooner than quadrature: half the mean square of Nδ off the scores' span."""
    given = {
        name: fit.likelihood.columns[name][spread_rows(fit.size, _ROWS)] for name in conditions(fit.model)
    }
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
    design = [fit.likelihood.columns[name] for name in conditions(fit.model)]
    if fit.likelihood.censored is not None or len(fit.estimate) > _FEW_PARAMETERS:
        return False
    if design and len(distinct_rows(design)[0]) > _SMALL_DESIGN:
        return False
    try:
        return _simulated_gain(fit) < 0.02 and abs(float(fit.geometry.risk_improvement)) < 1e-9
    except (InfogeoError, np.linalg.LinAlgError):
        return False


def notes(p: "Predictive") -> list[str]:
    """Return the lines on the resampling and on what it gains."""
    lines = []
    if p.bootstrap:
        lines.append(
            f"{p.resamples:,} {p.sampling} resamples: "
            f"{p.at_boundary:,} at the boundary, {p.redrawn:,} redrawn"
        )
        error = p.monte_carlo_error
        size = "unknown from so few resamples" if np.isnan(error) else f"{100 * error:.2g}% of the density"
        lines.append(f"Monte Carlo error: {size}")
    if p.method != "plugin" and gains_nothing(p.fit):
        lines.append("c = 0 for this model: bagging gains nothing over the plug-in at order 1/N²")
    return lines


def summary(p: "Predictive") -> str:
    fitted = repr(p.fit).splitlines()
    lines = [*fitted[1:-1], *[f"  {note}" for note in notes(p)]]
    given = p.covariates
    if missing := [name for name in conditions(p.model) if name not in given]:
        lines.append(f"  depends on {', '.join(missing)}: use .given()")
    elif any(column.ndim for column in given.values()):
        lines.append(f"  given {np.broadcast(*given.values()).size:,} rows of {', '.join(given)}")
    elif given:
        lines.append("  given " + ", ".join(f"{name} = {value:g}" for name, value in given.items()))
    return "\n".join([f"{_TITLES[p.method]} predictive, from the f{fitted[0][1:]}", *lines])
