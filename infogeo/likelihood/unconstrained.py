"""Unconstrained coordinates φ for a model's parameters ω.

A half-line is reached through exp and an interval through expit. An angle keeps its own value, and wraps.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Literal

import numpy as np
import sympy as sp

from infogeo.compiler.log_space import call
from infogeo.compiler.program import Program, assemble
from infogeo.errors import UnsupportedError
from infogeo.model import Model
from infogeo.model.balls import balls, evaluate
from infogeo.model.probes import probes

Kind = Literal["line", "above", "below", "between", "angle"]

_LONGEST_LOGARITHMIC_STEP = 2.5


@dataclass(frozen=True)
class Coordinates:
    """The map from φ to ω. Points are arrays with one row for each parameter."""

    symbols: tuple[sp.Symbol, ...]
    parameters: dict[sp.Symbol, sp.Expr]
    kinds: tuple[Kind, ...]
    turns: dict[int, tuple[float, float]]  # each angle's lowest value and its period
    longest_steps: np.ndarray
    forward: Program
    backward: Program
    slopes: Program

    def to_parameters(self, points: np.ndarray) -> np.ndarray:
        values = _run(self.forward, points, points.shape[1:])
        for index, (low, period) in self.turns.items():
            values[index] -= period * np.floor((values[index] - low) / period)
        return values

    def from_parameters(self, values: np.ndarray) -> np.ndarray:
        """Return the coordinates, which are not finite for a value outside its domain."""
        return _run(self.backward, values, values.shape[1:])

    def jacobian(self, point: np.ndarray) -> np.ndarray:
        """Return ∂ω_a/∂φ_b at one point."""
        return _run(self.slopes, point, ()).reshape(len(point), len(point))


def _run(program: Program, arrays: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    results = np.empty((len(program.outputs), *shape))
    with np.errstate(all="ignore"):
        for index, value in enumerate(program.run(arrays)):
            results[index] = value
    return results


def _period(model: Model, symbol: sp.Symbol) -> sp.Expr | None:
    """Return the span of the parameter's domain, or 2π on the whole line, if the density repeats after it."""
    domain = model.parameters[symbol.name]
    if domain.free_symbols or domain.low.is_finite != domain.high.is_finite:
        return None
    if not any(wave.has(symbol) for wave in model.density.atoms(sp.sin, sp.cos, sp.tan)):
        return None
    period = domain.high - domain.low if domain.low.is_finite else 2 * sp.pi
    for point in islice(probes(model), 3):
        moved = {**point, symbol: point[symbol] + period}
        here, there = (float(evaluate([model.density], balls(p))[0]) for p in (point, moved))
        if not abs(here - there) <= 1e-9 * here:
            return None
    return period


@lru_cache(maxsize=128)
def unconstrained(model: Model) -> Coordinates:
    symbols = tuple(sp.Dummy(f"phi{index}", real=True) for index in range(len(model.parameters)))
    forward: dict[sp.Symbol, sp.Expr] = {}
    backward, kinds, longest, turns = [], [], [], {}
    for index, (symbol, phi) in enumerate(zip(model.parameter_symbols, symbols, strict=True)):
        domain = model.parameters[symbol.name]
        if others := domain.free_symbols - set(forward):
            raise UnsupportedError(
                f"the domain of {symbol}, {domain}, depends on {min(others, key=str)}, which must then have "
                "one value for all the data. Set it with Model.fix."
            )
        low, high = domain.low, domain.high
        kind: Kind
        step = _LONGEST_LOGARITHMIC_STEP
        if period := _period(model, symbol):
            kind, value, inverse, step = "angle", phi, symbol, float(period) / 6
            turns[index] = (float(low) if low.is_finite else -np.pi, float(period))
        elif low.is_infinite and high.is_infinite:
            kind, value, inverse, step = "line", phi, symbol, np.inf
        elif high.is_infinite:
            kind, value, inverse = "above", low + sp.exp(phi), sp.log(symbol - low)
        elif low.is_infinite:
            kind, value, inverse = "below", high - sp.exp(-phi), -sp.log(high - symbol)
        else:
            kind, value = "between", low + (high - low) * call("expit", phi)
            inverse = sp.log(symbol - low) - sp.log(high - symbol)
        forward[symbol] = value.xreplace(forward)
        backward.append(inverse)
        kinds.append(kind)
        longest.append(step)
    slopes = [
        value.diff(phi) if value.has(phi) else sp.S.Zero for value in forward.values() for phi in symbols
    ]
    return Coordinates(
        symbols,
        forward,
        tuple(kinds),
        turns,
        np.array(longest),
        assemble(symbols, forward.values()),
        assemble(model.parameter_symbols, backward),
        assemble(symbols, slopes),
    )
