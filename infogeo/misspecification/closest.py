"""The member of a model that is closest to a truth outside it, as numbers.

A large sample's maximum picks among the local maxima, and Newton's method on the expected score refines it.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from infogeo.derivation.products import by_quadrature
from infogeo.errors import FitError, IrregularModelError, PrecisionError
from infogeo.expectation.numerical.arithmetic import doubles
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.misspecification.problem import Problem
from infogeo.misspecification.support import require_within
from infogeo.misspecification.truth import Truth, roughly_closest
from infogeo.model import Model
from infogeo.model.arithmetic import substitute
from infogeo.model.probes import Point
from infogeo.theory.jets import monomials
from infogeo.theory.tensors import inverse

_MOST_STEPS = 25
_ARRIVED = 1e-9  # a step, in standard deviations of one observation's estimate; the next would be its square


def require_finite_distance(problem: Problem, point: Point, near: Sequence[float]) -> None:
    log_density = substitute(problem.model.log_density, problem.renamed)
    try:
        with suppress(PrecisionError):  # a kink slows quadrature, and says nothing of the tails
            by_quadrature(problem.quadrature(point, near), [log_density], [(0,)], "the distance")
    except IrregularModelError:
        raise IrregularModelError(
            "the model's log-density has no mean under the truth, whose tails are too heavy for it: the "
            "Kullback-Leibler distance between them is infinite. Choose a model with heavier tails."
        ) from None


def fixed_at(model: Model, point: Point, parameters: bool = True) -> Model:
    """Return the model with its constants, and perhaps its parameters, set by name from the point."""
    names = {*model.constants, *(model.parameters if parameters else ())}
    return model.fix({s.name: value for s, value in point.items() if s.name in names}) if names else model


def closest_at(problem: Problem, point: Point) -> np.ndarray:
    """Return ω₀, at these values of the truth's symbols."""
    require_within(problem, point)
    model, m = fixed_at(problem.model, point, parameters=False), len(problem.unknowns)
    design = fixed_at(problem.design, point) if isinstance(problem.design, Model) else problem.design
    closest = roughly_closest(model, Truth(fixed_at(problem.truth, point), (), design))
    require_finite_distance(problem, point, list(closest))
    slopes = problem.derivatives(2)
    places = {index: place for place, index in enumerate(slopes)}
    pairs = [[places[min(a, b), max(a, b)] for a in range(m)] for b in range(m)]
    for _ in range(_MOST_STEPS):
        quadrature = problem.quadrature(point, list(closest))
        means = by_quadrature(
            quadrature, list(slopes.values()), monomials(len(slopes), [1]), "the expected score"
        )
        score, sensitivity = doubles(means[:m]), -doubles(means)[pairs]
        try:
            np.linalg.cholesky(sensitivity)
        except np.linalg.LinAlgError:
            break
        step = inverse(sensitivity) @ score
        if np.sqrt(abs(step @ score)) < _ARRIVED or np.all(np.abs(step) <= 4 * np.spacing(np.abs(closest))):
            negligible = np.abs(closest + step) < _ARRIVED**1.5 * np.sqrt(np.diag(inverse(sensitivity)))
            return np.where(negligible, 0.0, closest + step)
        while not np.isfinite(unconstrained(model).from_parameters(closest + step)).all():
            step /= 2
        closest = closest + step
    raise FitError(
        "no single member of the model is closest to the truth: the distance levels off, or falls toward "
        "an edge of the parameter space. Fix the parameter that runs to its edge, with fix()."
    )
