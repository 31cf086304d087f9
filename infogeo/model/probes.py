"""Fixed, unremarkable points inside a model's domains, at which signs are read and formulas are checked."""

import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Protocol

import sympy as sp
from flint import fmpq

from infogeo.model.balls import balls, evaluate
from infogeo.model.domains import Domain

Point = dict[sp.Symbol, sp.Expr]
NEAR_ONE = 0.1  # a spread at which neither a shape nor its reciprocal is small
_USUAL_SPREADS, _KEPT = (0.5, 1.5), 24  # the probes that every check of a model starts with
_PATIENCE, _WIDENING = 10, 0.5  # after so many draws in a row have missed, a spread grows by so much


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


@lru_cache(maxsize=1024)
def _end(end: sp.Expr, values: tuple[tuple[sp.Symbol, sp.Expr], ...]) -> tuple[float, fmpq | None]:
    """Return an end of a domain as a float, and as a short fraction unless it is infinite."""
    value = float(evaluate([end], balls(dict(values)))[0])
    if not abs(value) < 1e300:
        return value, None
    return value, fmpq(*Fraction(value).limit_denominator(10**9).as_integer_ratio())


def _inside(
    domain: Domain, point: Point, spread: float, chance: random.Random, lift: int = 0
) -> fmpq | int | None:
    (least, low), (most, high) = (
        _end(end, () if end.is_number else tuple(point.items())) for end in (domain.low, domain.high)
    )
    if not least <= most:
        return None
    # A prime denominator keeps clear of the whole and half values where formulas have removable poles.
    size = fmpq(round(997 * 10 ** chance.uniform(-spread, spread)) * 2 + 1, 2 * 997)
    if domain.integer:
        step = int((3 * size).floor()) + (spread < 1) * 2
        if low is not None:
            return int(low.ceil()) + (step if high is None else step % (int((high - low).floor()) + 1))
        return int(high.floor()) - step if high is not None else step * chance.choice([-1, 1])
    if low is not None:
        return low + size + lift if high is None else low + (high - low) * size / (1 + size)
    return size * chance.choice([-1, 1]) if high is None else high - size


def standing_conditions(model: Declared) -> list[sp.Basic]:
    """Return the support's conditions that are free of the variables, such as a censoring limit's."""
    variables = [model.symbols[name] for name in model.variables]
    return [
        c for c in sp.ordered(sp.And.make_args(model.support)) if c.free_symbols and not c.has(*variables)
    ]


def _drawn(model: Declared, spread: float, given: Mapping[sp.Symbol, sp.Expr]) -> Iterator[Point]:
    chance = random.Random(0)
    # A small shape makes a singular edge, which in several variables is slow to integrate.
    lifted = model.parameters if len(model.variables) > 1 and NEAR_ONE < spread <= 0.5 else {}
    # A condition such as k > 1000 is met by drawing its known symbols ever more widely.
    tied = {s.name for c in standing_conditions(model) for s in c.free_symbols} - set(model.parameters)
    misses, wider = 0, 0.0
    for _ in range(400):
        misses += 1
        wider += _WIDENING * (misses % _PATIENCE == 0)
        point: Point = dict(given)
        for name, domain in model.domains.items():
            if model.symbols[name] not in point:
                own = spread + wider * (name in tied)
                if (value := _inside(domain, point, own, chance, 2 * (name in lifted))) is None:
                    break
                point[model.symbols[name]] = sp.Rational(int(value.numerator), int(value.denominator))
        else:
            if model.support is sp.true or evaluate([model.support], balls(point))[0]:
                misses = 0
                yield point


@lru_cache(maxsize=256)
def _first(model: Declared, spread: float) -> list[Point]:
    return list(islice(_drawn(model, spread, {}), _KEPT))


def probes(
    model: Declared, spread: float = 0.5, given: Mapping[sp.Symbol, sp.Expr] | None = None
) -> Iterator[Point]:
    """Yield points of all the symbols, inside the support, with sizes within 10^±spread of 1."""
    kept = _first(model, spread) if spread in _USUAL_SPREADS and not given else []
    yield from map(dict, kept)
    yield from islice(_drawn(model, spread, given or {}), len(kept), None)
