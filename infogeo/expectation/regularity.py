"""Whether a declaration is a probability density at all, and whether it is smooth enough for a geometry."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

import flint
import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.distribution.mixture import Mixture
from infogeo.distribution.rejection import envelope
from infogeo.errors import IrregularModelError, ModelError, PrecisionError
from infogeo.expectation.numerical.adaptive import Quadrature
from infogeo.expectation.numerical.poles import off_poles
from infogeo.model import Model
from infogeo.model.arithmetic import exact
from infogeo.model.atoms import piece_by_piece
from infogeo.model.balls import balls, evaluate
from infogeo.model.named_integrals import IntegralCall, definitions
from infogeo.model.probes import NEAR_ONE, Point, probes
from infogeo.quadrature.cumulative import tabulate
from infogeo.quadrature.integrand import member_densities

MAX_QUADRATURE_DIMENSIONS = 3
_MASS_TOLERANCE = 1e-6
_TAIL_FLOOR = 1e-3  # no tail is wanted in relative accuracy
_NEGATIVE = {form: f"the {form} is negative" for form in ("density", "hazard", "kernel")} | {
    "cdf": "the cdf decreases",
    "survival": "the survival function increases",
}
_ADVICE = {
    "density": "Check its normalising constant and the domains.",
    "kernel": "Narrow the domains to where the kernel's integral converges.",
    "cdf": "A cdf must rise from 0 to 1 over the domain.",
    "survival": "A survival function must fall from 1 to 0 over the domain.",
    "hazard": "If the hazard's integral is finite, declare the share that never fails as an atom at oo.",
}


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
    named = [call for call in model.density.atoms(IntegralCall) if call.index is None]
    signed = model.density.xreplace(dict.fromkeys(named, sp.S.One))
    for point in points:
        with flint.ctx.workprec(256):
            value, *masses = evaluate([signed, *model.atoms.values()], balls(point))
        for place, mass in zip(model.atoms, masses, strict=True):
            if mass < 0 or mass > 1:
                raise ModelError(
                    f"the atom at {place} has mass {float(mass):.4g} at "
                    f"{spelled(outside_variables(model, point))}. Check its formula and the domains."
                )
        if value < 0:
            raise ModelError(
                f"{_NEGATIVE[model.form]} at {spelled(point)}. Check its formula and the domains."
            )
        if value.is_nan() and point in points[:24] and not model.discrete:
            raise ModelError(
                f"the {model.form} has no real value at {spelled(point)}. "
                "Narrow the domains, or give a support."
            )
    for point in points[: 8 if len(definitions(model.density)) == 1 else 2]:
        if not all(value.is_finite() for value in evaluate(named, balls(point))):
            raise ModelError(
                f"the integral of the {model.form} is infinite at {spelled(point)}, or cannot be computed "
                "there. Check its formula, and narrow the domains to where it converges."
            )
    usual = islice(varied_probes(model), 5 if len(model.variables) == 1 else 2)
    shown = [_check_mass(model, outside_variables(model, point), 8) for point in usual]
    easier = ((point, digits) for digits in (8, 4) for point in islice(probes(model, NEAR_ONE), 2))
    if not any(shown) and not any(_check_mass(model, outside_variables(model, p), d) for p, d in easier):
        raise PrecisionError(
            "quadrature could not show that the density's mass is 1 at any parameter values. "
            "Declare it in variables in which it is smoother."
        )
    if model.form in ("cdf", "survival") and (model.discrete or len(model.variables) > 1):
        _check_edges(model, points[0])
    elif model.form in ("cdf", "survival"):
        for point in islice(probes(model, NEAR_ONE), 1):
            _check_limits(model, outside_variables(model, point))


def check_mass_at(model: Model, values: Mapping[str, Any]) -> None:
    """Refuse a mass other than 1 at one point, which gives each parameter, constant and covariate by name.

    For one variable, a table in doubles settles it quickly, and only a doubt goes to arbitrary precision.
    Where the mass cannot be computed, nothing is refused.
    """
    given = {name: values[name] for name in model.symbols if name not in model.variables}
    if len(model.variables) == 1:
        columns = {name: np.array([float(value)]) for name, value in given.items()}
        member = np.array([[float(given[name]) for name in model.parameters]])
        with np.errstate(all="ignore"):
            table = tabulate(member_densities(model, member, columns), _TAIL_FLOOR)
            atoms = _atom_masses(model).fast(*columns.values())[0] if model.atoms else 0
            if abs(np.exp(table.log_total) + atoms - 1) < _MASS_TOLERANCE:
                return
    point = {model.symbols[name]: exact(value) for name, value in given.items()}
    _check_mass(model, off_poles(model, point, 8), 8)


@lru_cache(maxsize=128)
def _atom_masses(model: Model) -> CheckedProgram:
    given = [symbol for name, symbol in model.symbols.items() if name not in model.variables]
    return compile_expressions(given, [sp.Add(*model.atoms.values())])


def _check_limits(model: Model, point: Point) -> None:
    """Refuse a distribution function that is off by a constant, which its derivative does not show.

    Less the atoms' steps, it is the G that rises from 0 to the continuous part's mass m, and ∫ G dG = m²/2.
    """
    quadrature, where = Quadrature(model, point, 7), f" at {spelled(point)}" if point else ""
    (x,), share = model.variable_symbols, 1 - sp.Add(*model.atoms.values())
    steps = sp.Add(*(sp.Piecewise((mass, place <= x), (0, True)) for place, mass in model.atoms.items()))
    excess = (1 - steps - model.survival) / share - sp.S.Half
    offsets = [piece_by_piece(x, excess, [sp.S.Zero] * len(model.atoms))]
    try:
        (offset,) = quadrature.mean(lambda at: (at(offsets), at(sp.S.One)), "the limits", floor=1)
    except PrecisionError:
        return
    if abs(offset := float(offset)) > 10 ** (2 - quadrature.digits):
        atoms = ", counting the atoms" if model.atoms else ""
        raise ModelError(
            f"the {model.form} is too {'high' if (offset > 0) == (model.form == 'cdf') else 'low'} by "
            f"{abs(offset):.4g}{where}. {_ADVICE[model.form][:-1]}{atoms}."
        )


def _check_edges(model: Model, point: Point) -> None:
    """Refuse a distribution function that has the wrong limit as one variable goes to its end."""
    for name, domain in model.variables.items():
        at_low = model.form == "cdf" or domain.integer
        end, inward = (domain.low, 1) if at_low else (domain.high, -1)
        if domain.integer and not end.is_infinite:
            continue  # a count's first mass is taken from the formula itself
        limit = int(at_low and model.form == "survival")
        gaps: list[flint.arb] = []
        for size in (sp.Integer(2) ** 40, sp.Integer(2) ** 1000):
            place = -inward * size if end.is_infinite else end.xreplace(point) + inward / size
            with flint.ctx.workprec(1200):
                gaps += map(
                    abs, evaluate([model.formula - limit], balls(point | {model.symbols[name]: place}))
                )
        if gaps[1] > _MASS_TOLERANCE and 2 * gaps[1] > gaps[0]:
            others = spelled({s: value for s, value in point.items() if s.name != name})
            raise ModelError(
                f"the {model.form} must tend to {limit} as {name} tends to {end}, "
                f"but it is off by {float(gaps[1]):.4g} there, at {others}."
            )


def _check_mass(model: Model, point: Point, digits: int) -> bool:
    """Refuse a mass other than 1. Return whether the mass could be computed at all."""
    where = f" at {spelled(point)}" if point else ""
    advice = f"it must be 1 for all parameter values. {_ADVICE[model.form]}"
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
    whose = "the mass of the density and the atoms" if model.atoms else "the density's mass"
    raise ModelError(f"{whose} is {mass:.7g}{where}, but {advice}")
