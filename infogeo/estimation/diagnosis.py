"""Why the search found no maximum of the likelihood, in terms of its parameters."""

import numpy as np
import sympy as sp

from infogeo.errors import FitError
from infogeo.estimation.continuation import WIDEST_SMOOTHING, against_edge
from infogeo.estimation.newton import Iterates, Status
from infogeo.estimation.step import spectrum, whitening_basis
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model
from infogeo.model.structure import is_smooth

_NULL = 1e-12
_FAR = 4.0  # in a logarithmic coordinate


def unidentified_parameters(
    likelihood: Likelihood, starts: np.ndarray, end: np.ndarray, at_limit: bool
) -> list[str]:
    """Return the parameters that can change together without changing the likelihood of any row."""
    objective, rows = (
        likelihood.objective(starts[:, 0]).with_whitening(smoothing_width=WIDEST_SMOOTHING),
        likelihood.distinct.rows,
    )
    if rows <= len(end):  # so few rows always leave a direction free at first order
        curvatures, _ = spectrum(objective.evaluate(end[:, None]).hessian[..., 0])
        if not at_limit or np.abs(curvatures).min() > 1e-5:
            return []
    involved = np.ones(len(end), dtype=bool)
    for start in starts.T[:: -(-starts.shape[1] // 6)]:
        scores = np.nan_to_num(objective.scores(start, rows))
        scores /= np.maximum(np.abs(scores).max(axis=1, keepdims=True), 1e-300)
        vectors, values, _ = np.linalg.svd(np.pad(scores, [(0, 0), (0, len(end))]), full_matrices=False)
        involved &= np.abs(vectors[:, values <= _NULL * values[0]]).sum(axis=1) > 1e-6
    return [name for name, free in zip(likelihood.model.parameters, involved, strict=True) if free]


def _divergent(likelihood: Likelihood, start: np.ndarray, end: np.ndarray, at_limit: bool) -> list[str]:
    """Return where each parameter that diverges is going."""
    coordinates = unconstrained(likelihood.model)
    on_line = np.array([kind == "line" for kind in coordinates.kinds])
    change = end - start
    diverging = (coordinates.logarithmic & (np.abs(change) > _FAR)) | (
        on_line & (np.abs(end) > 1e3 * np.abs(start)) & (start != 0)
    )
    if at_limit and (is_smooth(likelihood.base) or not diverging.any()):
        local = (
            likelihood.objective(start)
            .with_whitening(smoothing_width=WIDEST_SMOOTHING)
            .evaluate(end[:, None])
        )
        basis = whitening_basis(-local.hessian[..., 0])
        step = basis @ basis.T @ local.gradient[:, 0]
        speed = np.nan_to_num(np.abs(step) / np.where(on_line, np.abs(end), 1.0))
        moving = (speed > 0.2 * speed.max()) & (speed > 1e-3)
        change = np.where(diverging, change, np.where(on_line, end, step))
        diverging = moving if moving.any() else diverging
    return [
        f"{name} → {_limit(domain.high if sign > 0 else domain.low)}"
        for (name, domain), sign, diverges in zip(
            likelihood.model.parameters.items(), change, diverging, strict=True
        )
        if diverges
    ]


def overflow(model: Model, extreme: np.ndarray) -> str:
    """Return the advice for these parameters, which doubles cannot hold."""
    return (
        f"{list(model.parameters)[extreme.argmax()]} leaves the range of floating-point numbers. Give the "
        "data in a unit near their size, or write the model with a scale or that parameter's logarithm."
    )


def _limit(end: sp.Expr) -> str:
    return {sp.oo: "∞", -sp.oo: "-∞"}.get(end, str(end))


def explain(likelihood: Likelihood, starts: np.ndarray, iterates: Iterates) -> FitError:
    """Return the error for the iterates from these starts, none of which ended at a maximum."""
    model = likelihood.model
    best = int(np.argmax(iterates.values + 0.1 * (iterates.statuses == Status.LEVELS_OFF)))
    start, end = starts[:, 0], iterates.points[:, best]
    at_limit = iterates.statuses[best] in (Status.LEVELS_OFF, Status.MAXIMUM)
    values = unconstrained(model).to_parameters(end)
    last = ", ".join(f"{name} = {value:.6g}" for name, value in zip(model.parameters, values, strict=True))
    divergent = " and ".join(_divergent(likelihood, start, end, at_limit))
    if names := unidentified_parameters(likelihood, starts, end, at_limit):
        return FitError(
            f"these data do not identify {', '.join(names)}: many values give the same likelihood. "
            "Remove a redundant parameter or covariate, set one with Model.fix, or use more varied data."
        )
    if not at_limit and (extreme := unconstrained(model).near_overflow(end[:, None])[:, 0]).any():
        return FitError(f"no maximum of the likelihood was found: {overflow(model, extreme)}")
    if at_limit:
        where = f"as {divergent}" if divergent else f"near {last}"
        lower = np.any(
            (iterates.statuses == Status.MAXIMUM) & (iterates.values < iterates.values[best] - 1e-3)
        )
        return FitError(
            f"no maximum of the likelihood was found: it levels off {where}. "
            "Fit the model that is reached in that limit, set a parameter with Model.fix, or use more data."
            + " There is a lower local maximum, which start= can select."
            * int(lower)
        )
    if against_edge(model, likelihood.objective(start), end[:, None], np.zeros(1, dtype=int))[0]:
        cause = f"it keeps growing as an end of the support closes on the data (last at {last})"
    else:
        cause = f"it keeps growing as {divergent}" if divergent else f"it was still growing at {last}"
        cause += ", as far as rounding error lets it be followed" * int(
            iterates.statuses[best] == Status.IMPRECISE
        )
    return FitError(
        f"no maximum of the likelihood was found: {cause}. The data may be too few or too alike for this "
        "model: set a parameter with Model.fix, choose another model, or use more data."
    )
