"""The law that data come from, which need not be in the model that is fitted to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from infogeo.derivation.derivation import derive
from infogeo.distribution.inversion import sampler, uniforms
from infogeo.errors import ArgumentError, FitError, IrregularModelError
from infogeo.estimation.search import maximise
from infogeo.expectation import check_density
from infogeo.likelihood.build import Likelihood
from infogeo.likelihood.observations import Observations
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.model import Model, require_model

Columns = dict[str, np.ndarray]

_LARGE_SAMPLE = 4000


@dataclass(frozen=True, eq=False)
class Truth:
    """A model at its parameters' values, with its covariates' law: a model with no parameters, or a table."""

    model: Model
    values: tuple[float, ...]
    design: Model | Mapping[str, np.ndarray] | None


def checked_design(model: Model, design: Any) -> Model | dict[str, np.ndarray] | None:
    found = derive(model, design)
    found.engine  # noqa: B018 (a law of the wrong covariates is refused here)
    return dict(found.design) if isinstance(found.design, Mapping) else found.design


def checked_truth(model: Model, truth: Any) -> Model:
    """Return the truth with all the model's covariates, if its values lie in the model's domains."""
    if set(require_model(truth).variables) != set(model.variables):
        raise ArgumentError(
            f"the truth must be a law of the model's variables, {', '.join(model.variables)}, "
            f"but is one of {', '.join(truth.variables)}."
        )
    if extra := [name for name in truth.covariates if name not in model.covariates]:
        raise ArgumentError(
            f"the truth has covariates that the model lacks: {', '.join(extra)}. Set them with fix()."
        )
    if truth.covariates != model.covariates:
        truth = truth.redeclared(covariates=model.covariates)
    check_density(truth)
    for name, domain in model.variables.items():
        theirs = truth.variables[name]
        wider = (theirs.low - domain.low).is_extended_negative or (
            theirs.high - domain.high
        ).is_extended_positive
        touching = theirs.integer and any(
            end.is_finite and domain.holds(end) is sp.false for end in (theirs.low, theirs.high)
        )
        if wider or touching or (domain.integer and not theirs.integer):
            raise IrregularModelError(
                f"under the truth {name} is {theirs}, but the model allows only {domain}: every member "
                "of the model is infinitely far from the truth. Choose a model with a wider support."
            )
    return truth


def draw(truth: Truth, shape: tuple[int, ...], rng: np.random.Generator) -> Columns:
    """Return independent observations, with their covariates."""
    given = draw_covariates(truth, shape, rng)
    drawn = sampler(truth.model, truth.values, given or None)(shape, rng)
    return {name: np.asarray(column, dtype=float) for name, column in drawn.items()} | given


def draw_covariates(
    truth: Truth, shape: tuple[int, ...], rng: np.random.Generator, balanced: bool = False
) -> Columns:
    """Return draws from the design. Balanced ones cover it evenly along the first axis."""
    if truth.design is None:
        return {}
    if isinstance(truth.design, Model):
        drawn = sampler(truth.design, [])(shape, rng, balanced)
        names = truth.model.covariates if len(drawn) == 1 else drawn
        return {
            name: np.asarray(column, dtype=float) for name, column in zip(names, drawn.values(), strict=True)
        }
    length = len(next(iter(truth.design.values())))
    rows = (uniforms(shape, rng, balanced) * length).astype(int)
    return {name: column[rows] for name, column in truth.design.items()}


def own_columns(model: Model, columns: Columns, place: Any = ...) -> Columns:
    """Return some elements of the columns, in the model's order."""
    return {name: columns[name][place] for name in (*model.variables, *model.covariates)}


def roughly_closest(model: Model, truth: Truth) -> np.ndarray:
    """Return the estimate from one large sample of the truth, the same every time."""
    sample = Likelihood(
        model, Observations(own_columns(model, draw(truth, (_LARGE_SAMPLE,), np.random.default_rng(0))))
    )
    try:
        return unconstrained(model).to_parameters(maximise(sample).point)
    except FitError as error:
        raise FitError(
            f"no member of the model is closest to the truth. On a large sample from it, {error}"
        ) from None
