"""Maps from the whole line onto a parameter's domain: exp for a half-line, and expit for an interval.

An angle keeps its own value. They give a fit its unconstrained coordinates, and a regression its links.
"""

from collections.abc import Callable
from itertools import islice
from typing import Literal, NamedTuple

import sympy as sp

from infogeo.model.balls import balls, evaluate
from infogeo.model.declaration import Model
from infogeo.model.probes import probes

Kind = Literal["line", "above", "below", "between", "angle"]


class Bijection(NamedTuple):
    kind: Kind
    value: sp.Expr  # the parameter, from its coordinate and the earlier parameters
    inverse: sp.Expr
    period: sp.Expr | None = None


def _expit(u: sp.Expr) -> sp.Expr:
    return 1 / (1 + sp.exp(-u))


def period_of(model: Model, symbol: sp.Symbol) -> sp.Expr | None:
    """Return the span of the symbol's domain, or 2π on the whole line, if the density repeats after it."""
    domain = model.domains[symbol.name]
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


def bijection(
    model: Model, symbol: sp.Symbol, phi: sp.Expr, expit: Callable[[sp.Expr], sp.Expr] = _expit
) -> Bijection:
    domain = model.parameters[symbol.name]
    low, high = domain.low, domain.high
    if period := period_of(model, symbol):
        return Bijection("angle", phi, symbol, period)
    if low.is_infinite and high.is_infinite:
        return Bijection("line", phi, symbol)
    if high.is_infinite:
        return Bijection("above", low + sp.exp(phi), sp.log(symbol - low))
    if low.is_infinite:
        return Bijection("below", high - sp.exp(-phi), -sp.log(high - symbol))
    return Bijection("between", low + (high - low) * expit(phi), sp.log(symbol - low) - sp.log(high - symbol))
