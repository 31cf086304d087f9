"""Unconstrained coordinates φ for a model's parameters ω, as functions of arrays. An angle wraps."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import sympy as sp

from infogeo.compiler.log_space import call
from infogeo.compiler.program import Program, assemble
from infogeo.errors import UnsupportedError
from infogeo.model import Model
from infogeo.model.bijections import Bijection, Kind, bijection
from infogeo.model.linked import LinkedModel, base_of

_LONGEST_LOGARITHMIC_STEP = 2.5
_NEAR_OVERFLOW = 620.0  # doubles end at about e to the power of ±709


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
    places: tuple[tuple[int, ...], ...]  # of the slopes in the Jacobian

    @property
    def logarithmic(self) -> np.ndarray:
        return np.array([kind not in ("line", "angle") for kind in self.kinds], dtype=bool)

    def near_overflow(self, points: np.ndarray) -> np.ndarray:
        """Tell which parameters of which points are about to leave the range of doubles."""
        return (np.abs(points) > _NEAR_OVERFLOW) & self.logarithmic[:, None]

    def to_parameters(self, points: np.ndarray, wrap: bool = True) -> np.ndarray:
        values = _run(self.forward, points, points.shape[1:])
        for index, (low, period) in self.turns.items() if wrap else ():
            values[index] -= period * np.floor((values[index] - low) / period)
        return values

    def from_parameters(self, values: np.ndarray) -> np.ndarray:
        """Return the coordinates, which are not finite for a value outside its domain."""
        return _run(self.backward, values, values.shape[1:])

    def jacobian(self, point: np.ndarray) -> np.ndarray:
        """Return ∂ω_a/∂φ_b at one point."""
        found = np.zeros((len(point), len(point)))
        found[self.places] = _run(self.slopes, point, ())
        return found


def _run(program: Program, arrays: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    results = np.empty((len(program.outputs), *shape))
    with np.errstate(all="ignore"):
        for index, value in enumerate(program.run(arrays)):
            results[index] = value
    return results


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
        if isinstance(model, LinkedModel) and symbol.name not in model.base.parameters:
            found = Bijection("line", phi, symbol)
        else:
            found = bijection(base_of(model), symbol, phi, partial(call, "expit"))
        step = np.inf if found.kind == "line" else _LONGEST_LOGARITHMIC_STEP
        if found.period:
            turns[index] = (float(domain.low) if domain.low.is_finite else -np.pi, float(found.period))
            step = float(found.period) / 6
        forward[symbol] = found.value.xreplace(forward)
        backward.append(found.inverse)
        kinds.append(found.kind)
        longest.append(step)
    slopes = {
        (a, b): value.diff(phi)
        for a, value in enumerate(forward.values())
        for b, phi in enumerate(symbols[: a + 1])
        if phi in value.free_symbols
    }
    return Coordinates(
        symbols,
        forward,
        tuple(kinds),
        turns,
        np.array(longest),
        assemble(symbols, forward.values()),
        assemble(model.parameter_symbols, backward),
        assemble(symbols, slopes.values()),
        tuple(zip(*slopes, strict=True)),
    )
