"""Whether a declaration is a probability density at all, and whether it is smooth enough for a geometry."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice

import flint
import numpy as np
import sympy as sp

from infogeo.distribution.mixture import Mixture
from infogeo.distribution.rejection import envelope
from infogeo.errors import IrregularModelError, ModelError, PrecisionError
from infogeo.expectation.numerical.adaptive import Quadrature
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.probes import NEAR_ONE, Point, probes

MAX_QUADRATURE_DIMENSIONS = 3


def spelled(point: Mapping[sp.Symbol, sp.Expr]) -> str:
    return ", ".join(f"{symbol} = {float(value):.4g}" for symbol, value in point.items())


def outside_variables(model: Model, point: Point) -> Point:
    return {symbol: value for symbol, value in point.items() if symbol.name not in model.variables}


def varied_probes(model: Model, spread: float = 0.5) -> Iterator[Point]:
    """Yield a probe, then those that first put some symbol on the other side of 0 or of ±1."""
    seen: set[tuple[sp.Symbol, bool, bool]] = set()
    for point in islice(probes(model, spread), 24):
        sides = {(s, bool(v > 0), bool(abs(v) > 1)) for s, v in outside_variables(model, point).items()}
        if not seen or not sides <= seen:
            yield point
        seen |= sides or {(sp.Dummy(), True, True)}


@lru_cache(maxsize=256)
def check_density(model: Model) -> None:
    """Refuse a density that is negative, or whose mass is not 1, at any of a spread of parameter values."""
    points = [point for spread in (0.5, 1.5) for point in islice(probes(model, spread), 24)]
    if not points:
        raise ModelError("no point lies inside all the domains and the support.")
    for point in points:
        with flint.ctx.workprec(256):
            value = evaluate([model.density], balls(point))[0]
        if value < 0:
            raise ModelError(
                f"the density is negative at {spelled(point)}. Check its formula and the domains."
            )
        if value.is_nan() and point in points[:24] and not model.discrete:
            raise ModelError(
                f"the density has no real value at {spelled(point)}. Narrow the domains, or give a support."
            )
    usual = islice(varied_probes(model), 5 if len(model.variables) == 1 else 2)
    shown = [_check_mass(model, outside_variables(model, point), 8) for point in usual]
    easier = ((point, digits) for digits in (8, 4) for point in islice(probes(model, NEAR_ONE), 2))
    if not any(shown) and not any(_check_mass(model, outside_variables(model, p), d) for p, d in easier):
        raise PrecisionError(
            "quadrature could not show that the density's mass is 1 at any parameter values. "
            "Declare it in variables in which it is smoother."
        )


def _check_mass(model: Model, point: Point, digits: int) -> bool:
    """Refuse a mass other than 1. Return whether the mass could be computed at all."""
    where = f" at {spelled(point)}" if point else ""
    advice = "it must be 1 for all parameter values. Check its normalising constant and the domains."
    dimensions = sum(not domain.integer for domain in model.variables.values())
    if dimensions >= MAX_QUADRATURE_DIMENSIONS:  # importance sampling, good to a few per cent
        member = np.array([[float(point[symbol]) for symbol in model.parameter_symbols]])
        given = {s.name: float(value) for s, value in point.items() if s.name not in model.parameters}
        try:
            envelope(Mixture(model, member, np.ones(1)), given)
            return True
        except PrecisionError:
            if dimensions > MAX_QUADRATURE_DIMENSIONS:
                raise ModelError(f"the density's mass could not be shown to be 1{where}; {advice}") from None
    first = digits if dimensions < MAX_QUADRATURE_DIMENSIONS else 4
    for more in (0, 2):  # a refusal is confirmed first
        try:
            quadrature = Quadrature(model, point, first + more)
            mass = float(quadrature.mean(lambda at: (at(sp.S.One),) * 2, "the mass", normalised=False))
        except IrregularModelError:
            raise ModelError(f"the density's mass is infinite{where}, but {advice}") from None
        except PrecisionError:
            return False
        if abs(mass - 1) < 10 ** (2 - first):
            return True
    raise ModelError(f"the density's mass is {mass:.7g}{where}, but {advice}")
