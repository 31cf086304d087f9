"""`fit`: from a user's model and data to a verified maximum of the likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from infogeo.arguments.columns import refuse_rows
from infogeo.arguments.scalars import one_of
from infogeo.compiler.design import base_parameters
from infogeo.compiler.log_density import atom_places, log_density
from infogeo.errors import ArgumentError, DataError, FitError
from infogeo.estimation.diagnosis import overflow
from infogeo.estimation.firth import firth
from infogeo.estimation.fit import Fit, Inference, NoMaximum
from infogeo.estimation.result import FirthFit, FitResult
from infogeo.estimation.search import Maximum, NoStartError, maximise
from infogeo.expectation import check_density
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.data import observe
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model, require_model
from infogeo.model.formulas import Regression
from infogeo.model.linked import base_of
from infogeo.model.structure import moving_conditions

ESTIMATORS = ("ml", "firth")


def _start(model: Model, start: Any) -> np.ndarray | None:
    if start is None:
        return None
    names = list(model.parameters)
    if isinstance(start, Sequence | np.ndarray) and not isinstance(start, str) and np.ndim(start) == 1:
        if len(start) != len(names):
            raise ArgumentError(f"start needs a value for each of {', '.join(names)}, but has {len(start)}.")
        start = dict(zip(names, start, strict=True))
    given = model.numbers(start, names)
    values = np.array([float(given.get(symbol, np.nan)) for symbol in model.parameter_symbols])
    return unconstrained(model).from_parameters(values)


def read(model: Model | Regression, data: Any, **recording: Any) -> tuple[Likelihood, Any]:
    """Return the likelihood of a user's data under a checked model, and the labels of the rows."""
    if not require_model(model.base if isinstance(model, Regression) else model).parameters:
        raise ArgumentError("the model has no parameters left to fit.")
    likelihood, labels = observe(model, data, **recording)
    check_density(likelihood.base)
    return likelihood, labels


def _within_one_turn(model: Model, maximum: Maximum) -> Maximum:
    """Return the maximum with each angle as it is reported, so that its limits lie around that."""
    coordinates, point = unconstrained(model), np.array(maximum.point)
    if not (angles := list(coordinates.turns)):
        return maximum
    point[angles] = coordinates.from_parameters(coordinates.to_parameters(point))[angles]
    return replace(maximum, point=point)


def _has_finite_rows(found: Fit) -> bool:
    """Tell whether the terms in the data alone, which the search leaves out, are finite."""
    seen, base = found.likelihood.distinct, found.likelihood.base
    if base is not found.model:  # one row's parameters show that, without a pass over the covariates
        own = base_parameters(found.model, seen.take([0]).columns, found.estimate[None])
        counts = base.discrete and len(base.column_symbols) == 1  # which have few distinct values
        columns = dict.fromkeys(base.variables, np.unique(seen.values)) if counts else seen.columns
        if np.isfinite(log_density(base)(columns, own)).all():
            return True
    return bool(np.isfinite(found.log_likelihood))


def infer(likelihood: Likelihood, labels: Any, start: Any) -> Inference:
    """Return the fit, or the reason why there is none."""
    model, limits = likelihood.model, likelihood.observations.limits
    point = _start(model, start)
    if limits is not None and np.isinf(limits).all(axis=1).any():
        side = "only a lower" if np.isinf(limits[1]).all() else "only an upper"
        error = DataError(
            f"every row is censored, with {side} limit, so the likelihood has no maximum. "
            "censored is true where the event was not seen."
        )
        return NoMaximum(likelihood, error)
    try:
        found = FitResult(likelihood, _within_one_turn(model, maximise(likelihood, point)))
    except NoStartError:
        if not moving_conditions(base_of(model)):
            _check_rows(likelihood, np.random.default_rng(0).normal(size=(len(model.parameters), 4)), labels)
        raise
    except FitError as refusal:
        if "levels off" in str(refusal) and model.discrete and likelihood.observations.complete:
            refusal = FitError(
                f"{refusal} Where classes are separated or counts are all 0, estimator='firth' is finite "
                "for a regression, even one on '1' alone."
            )
        return NoMaximum(likelihood, refusal)
    if not _has_finite_rows(found):
        if (extreme := unconstrained(model).near_overflow(found.maximum.point[:, None])).any():
            raise FitError(f"at the maximum of the likelihood, {overflow(model, extreme)}")
        _check_rows(likelihood, found.maximum.point[:, None], labels)
    return found


def fit(
    model: Model | Regression,
    data: Any = None,
    start: Mapping[str, float] | None = None,
    censored: Any = None,
    *,
    response: Any = None,
    lower: Any = None,
    upper: Any = None,
    truncated: tuple[Any, Any] | None = None,
    counts: Any = None,
    estimator: str = "ml",
) -> FitResult:
    """Return the maximum-likelihood fit of a model to data, or with `estimator="firth"` Firth's.

    `data` is a table or a mapping by name, an array for a single variable, or a scipy.stats.CensoredData.
    No `start` is needed; one that is given, for some parameters or all, selects the local maximum to which it
    leads. Each of the rest is a column's name or an array:

    response      the model's one variable, where its column has another name
    censored      true where only X > x is known
    lower, upper  in place of the variable, lower < X ≤ upper; equal ends are exact, a missing end is open
    truncated     (low, high): the row could be seen only if low < X ≤ high; each may be None or a number
    counts        how many times each row occurred
    """
    recording = {
        "censored": censored,
        "lower": lower,
        "upper": upper,
        "truncated": truncated,
        "counts": counts,
    }
    one_of(estimator, "estimator", ESTIMATORS)
    inference = infer(*read(model, data, response=response, **recording), start)
    if estimator == "ml":
        return cast(FitResult, inference.fit)
    maximum = inference.maximum if isinstance(inference, Fit) else None
    return FirthFit(inference.likelihood, firth(inference.likelihood, maximum), inference)


def _check_rows(likelihood: Likelihood, points: np.ndarray, labels: Any) -> None:
    """Refuse the exact rows that have no finite log-density at any of the points."""
    seen, parameters = likelihood.observations, unconstrained(likelihood.model).to_parameters(points)
    possible = np.isfinite(log_density(likelihood.model)(seen.columns, list(parameters[..., None]))).any(
        axis=0
    )
    fault = "the model's density is zero, infinite or undefined"
    refuse_rows(
        ~possible & ~seen.censored & ~np.isin(seen.values, atom_places(likelihood.model)),
        labels,
        fault,
        "Check its support against them.",
    )
