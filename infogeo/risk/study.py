"""A risk study's arguments, checked, in a form that can be sent to a worker and told from another's."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from infogeo.arguments.scalars import one_of, whole_number
from infogeo.errors import ArgumentError, LimitError, UnsupportedError
from infogeo.estimation.bootstrap import MAX_RESAMPLES
from infogeo.expectation import check_density
from infogeo.misspecification.problem import pose
from infogeo.misspecification.support import require_within
from infogeo.misspecification.truth import Truth, checked_design, checked_truth, roughly_closest
from infogeo.model import Model, require_model
from infogeo.model.declaration import ROLES
from infogeo.prediction.bagging import DEFAULT_RESAMPLES
from infogeo.prediction.methods import METHODS, SAMPLINGS

MAX_SIZE, MAX_SIZES, MAX_REPETITIONS = 10**6, 1000, 10**9


@dataclass(frozen=True, eq=False)
class Study:
    model: Model
    truth: Truth
    at: tuple[tuple[str, sp.Expr], ...]  # empty unless the truth is the model
    closest: tuple[float, ...]  # where every sample's ascent starts
    sizes: tuple[int, ...]
    methods: tuple[str, ...]
    repetitions: int
    resamples: int
    sampling: str
    leading: tuple[np.ndarray, np.ndarray] | None = None  # g⁻¹ and k₂, for a control variate


def declare(
    model: Any,
    at: Any,
    truth: Any,
    design: Any,
    sizes: Any,
    methods: Any,
    repetitions: Any,
    resamples: Any,
    sampling: Any,
) -> Study:
    require_model(model)
    if (at is None) == (truth is None):
        raise ArgumentError(
            "give either at=, the true values of the model's parameters, or truth=, another Model."
        )
    if model.atoms or (truth is not None and require_model(truth).atoms):
        raise UnsupportedError(
            "a risk study is for densities with no atoms. For a count, they are no obstacle."
        )
    listed = _several(sizes, "sizes", MAX_SIZES)
    settings = (
        tuple(dict.fromkeys(whole_number(size, "a size", 1, MAX_SIZE) for size in listed)),
        tuple(
            dict.fromkeys(
                one_of(method, "a method", tuple(METHODS)) for method in _several(methods, "methods", 100)
            )
        ),
        whole_number(repetitions, "repetitions", 2, MAX_REPETITIONS),
        DEFAULT_RESAMPLES if resamples is None else whole_number(resamples, "resamples", 1, MAX_RESAMPLES),
        one_of(sampling, "sampling", SAMPLINGS),
    )
    point = {} if at is None else {symbol.name: value for symbol, value in model.point(at).items()}
    if point and model.constants:
        model = model.fix({name: point[name] for name in model.constants})
    design = checked_design(model, design)
    check_density(model)
    if isinstance(design, Model):
        _require_set("the design", {**design.parameters, **design.constants})
    if point:
        values = tuple(float(point[name]) for name in model.parameters)
        exact = tuple((name, point[name]) for name in model.parameters)
        return Study(model, Truth(model, values, design), exact, values, *settings)
    law = Truth(checked_truth(model, truth), (), design)
    _require_set("the model", model.constants)
    _require_set("the truth", {**truth.parameters, **truth.constants})
    require_within(pose(model, law.model, design), {})
    return Study(model, law, (), tuple(roughly_closest(model, law)), *settings)


def describe(study: Study) -> dict[str, Any]:
    """Return all that decides a study's numbers, but for its seed, as JSON's own types."""
    design: Any = study.truth.design
    if isinstance(design, Mapping):
        design = {
            name: hashlib.sha256(column.astype("<f8").tobytes()).hexdigest()
            for name, column in design.items()
        }
    return {
        "model": _declaration(study.model),
        "parameter values": list(study.truth.values),
        "truth": None if study.at else _declaration(study.truth.model),
        "design": _declaration(design) if isinstance(design, Model) else design,
        "sizes": list(study.sizes),
        "methods": list(study.methods),
        "repetitions": study.repetitions,
        "resamples": study.resamples,
        "sampling": study.sampling,
    }


def _declaration(model: Model) -> dict[str, Any]:
    domains = {role: [f"{name}: {domain}" for name, domain in getattr(model, role).items()] for role in ROLES}
    atoms = {"atoms": [f"{place}: {mass}" for place, mass in model.atoms.items()]} if model.atoms else {}
    return {model.form: str(model.formula), "support": str(model.support), **domains, **atoms}


def _require_set(what: str, symbols: Mapping[str, Any]) -> None:
    if symbols:
        raise ArgumentError(
            f"a simulation needs a value for {', '.join(symbols)} in {what}. Set it with fix()."
        )


def _several(given: Any, name: str, most: int) -> list[Any]:
    single = isinstance(given, str) or not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0
    listed = [given] if single else list(islice(given, most + 1))
    if not listed:
        raise ArgumentError(f"{name} is empty. Give at least one.")
    if len(listed) > most:
        raise LimitError(f"a study may have at most {most:,} {name}.")
    return listed
