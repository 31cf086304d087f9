"""Fixed, unremarkable points inside a model's domains, at which signs are read and formulas are checked."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import sympy as sp

from infogeo.model.balls import balls, evaluate
from infogeo.model.domains import Domain

Point = dict[sp.Symbol, sp.Expr]
NEAR_ONE = 0.1  # a spread at which neither a shape nor its reciprocal is small


class Declared(Protocol):
    """The symbols of a model and where they may lie, which is all that a probe depends on."""

    @property
    def support(self) -> sp.Basic: ...
    @property
    def symbols(self) -> Mapping[str, sp.Symbol]: ...
    @property
    def variables(self) -> Mapping[str, Domain]: ...
    @property
    def parameters(self) -> Mapping[str, Domain]: ...
    @property
    def domains(self) -> Mapping[str, Domain]: ...
    def __hash__(self) -> int: ...


@dataclass(frozen=True, eq=False)
class Space:
    """What is declared, before there is a density."""

    support: sp.Basic
    symbols: Mapping[str, sp.Symbol]
    variables: Mapping[str, Domain]
    parameters: Mapping[str, Domain]
    domains: Mapping[str, Domain]


def _inside(
    domain: Domain, point: Point, spread: float, chance: random.Random, lift: int = 0
) -> sp.Expr | None:
    ends = [float(end) for end in evaluate([domain.low, domain.high], balls(point))]
    low, high = (sp.Rational(end).limit_denominator(10**9) if abs(end) < 1e300 else None for end in ends)
    if not ends[0] <= ends[1]:
        return None
    # A prime denominator keeps clear of the whole and half values where formulas have removable poles.
    size = sp.Rational(round(997 * 10 ** chance.uniform(-spread, spread)) * 2 + 1, 2 * 997)
    if domain.integer:
        step = int(3 * size) + (spread < 1) * 2
        if low is not None:
            return sp.ceiling(low) + (step if high is None else step % (int(high - low) + 1))
        return sp.floor(high) - step if high is not None else sp.Integer(step * chance.choice([-1, 1]))
    if low is not None and high is not None:
        return low + (high - low) * size / (1 + size)
    if low is None and high is None:
        return size * chance.choice([-1, 1])
    return low + size + lift if low is not None else high - size


def probes(
    model: Declared, spread: float = 0.5, given: Mapping[sp.Symbol, sp.Expr] | None = None
) -> Iterator[Point]:
    """Yield points of all the symbols, inside the support, with sizes within 10^±spread of 1."""
    chance = random.Random(0)
    # A small shape makes a singular edge, which in several variables is slow to integrate.
    lifted = model.parameters if len(model.variables) > 1 and NEAR_ONE < spread <= 0.5 else {}
    for _ in range(400):
        point: Point = dict(given or {})
        for name, domain in model.domains.items():
            if model.symbols[name] not in point:
                if (value := _inside(domain, point, spread, chance, 2 * (name in lifted))) is None:
                    break
                point[model.symbols[name]] = value
        else:
            if evaluate([model.support], balls(point))[0]:
                yield point
