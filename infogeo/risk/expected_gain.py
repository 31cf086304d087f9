"""The theory beside a study: each method's gain as a series in 1/N, less what its finite resamples cost."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from infogeo.derivation import derive
from infogeo.errors import IrregularModelError, LimitError, PrecisionError, UnsupportedError
from infogeo.misspecification.result import derive_misspecified
from infogeo.model.sufficient_statistics import separate
from infogeo.prediction.methods import METHODS
from infogeo.risk.study import Study

_QUICK_STATISTICS = 6  # with more, deriving c₃ would hold up the study


@dataclass(frozen=True)
class Series:
    """`terms` holds the coefficients of 1/N, 1/N² and 1/N³, for each method that has a theory."""

    terms: Mapping[str, tuple[float, float, float]]
    power: int  # the gain's order in 1/N
    note: str
    second: float | None = None  # c

    def at(self, method: str, size: Any) -> Any:
        if method == "plugin":
            return 0.0 * size
        return np.polynomial.polynomial.polyval(1 / size, (0, *self.terms.get(method, (np.nan,))))


def series(study: Study) -> Series:
    """Return the theory, or else the reason why there is none."""
    try:
        return _of_right_model(study) if study.at else _of_wrong_model(study)
    except (IrregularModelError, PrecisionError) as error:
        return Series({}, 2 if study.at else 1, f"There is no theory to compare with: {error}")


def leading_term(study: Study) -> tuple[np.ndarray, np.ndarray] | None:
    """Return g⁻¹ and k₂, which give log(bootstrap/plug-in) to first order in a right, regular model."""
    try:
        return (found.inverse_metric, found.bias) if study.at and (found := _geometry(study)) else None
    except (IrregularModelError, PrecisionError):
        return None


def _geometry(study: Study) -> Any:
    return derive(study.model, design=study.truth.design).at(dict(study.at))


def _plain_share(study: Study, method: str) -> float:
    """Return 1/T for T plain resamples. Balanced ones cost nothing at this order."""
    # Draws of several variables are made by rejection, which cannot be balanced.
    plain = study.sampling == "plain" or (method == "parametric" and len(study.model.variables) > 1)
    return 1 / study.resamples if plain and METHODS[method].resampled else 0.0


def _of_right_model(study: Study) -> Series:
    c, m = float(_geometry(study).risk_improvement), len(study.model.parameters)
    third, parts = {}, separate(study.model)
    if parts is None or len(parts.statistics) <= _QUICK_STATISTICS:
        with suppress(UnsupportedError, LimitError, IrregularModelError, PrecisionError):
            third = _geometry(study).third_order
    terms = {
        method: (-m * _plain_share(study, method) / 2, c, third.get(method, 0.0))
        for method in study.methods
        if METHODS[method].theory
    }
    formula = f"c/N² with c = {c:.6g}"
    if shown := [f"{third[method]:.6g} ({method})" for method in terms if method in third]:
        formula += f", plus c₃/N³ with c₃ = {' and '.join(shown)}"
    if any(first for first, _, _ in terms.values()):
        formula += f", less m/(2NT) for T plain resamples, with m = {m}"
    return Series(terms, 2, f"The theory is {formula}.", c)


def _of_wrong_model(study: Study) -> Series:
    found = derive_misspecified(study.model, study.truth.model, design=study.truth.design).at({})
    gains = {"nonparametric": found.risk_improvement, "parametric": found.parametric_risk_improvement}
    terms = {}
    for method in study.methods:
        if kind := METHODS[method].theory:
            terms[method] = (
                gains[kind] - found.resampling_cost[kind] * _plain_share(study, method),
                0.0,
                0.0,
            )
    return Series(
        terms, 1, "The theory is the 1/N term alone, with the cost of plain resamples if they are used."
    )
