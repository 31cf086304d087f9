"""What becomes of a declaration's domains and formulas when some of its parameters are set or replaced."""

from collections.abc import Mapping
from itertools import islice

import sympy as sp

from infogeo.errors import ArgumentError, InfogeoError, ModelError
from infogeo.model.arithmetic import substitute
from infogeo.model.balls import balls, evaluate
from infogeo.model.domains import Domain
from infogeo.model.probes import Declared, probes

_UNDEFINED = (sp.zoo, sp.nan, sp.oo, -sp.oo, sp.Limit, sp.AccumBounds)


def pass_bounds_on(name: str, number: sp.Expr, domain: Domain, roles: dict[str, dict[str, Domain]]) -> None:
    """Fixing q in (0, 1 - p) leaves p < 1 - q: narrow the domain of the symbol that a bound names."""
    for gap in (number - domain.low, domain.high - number):
        if not gap.free_symbols:
            continue
        other = min(gap.free_symbols, key=str)
        slope = gap.diff(other)
        if len(gap.free_symbols) > 1 or not slope.is_number:
            raise ArgumentError(f"the domain of {name}, {domain}, depends on {other}: fix them together.")
        home = next(domains for domains in roles.values() if other.name in domains)
        old, edge = home[other.name], other - gap / slope
        low, high = (sp.Max(old.low, edge), old.high) if slope > 0 else (old.low, sp.Min(old.high, edge))
        home[other.name] = Domain(low, high, old.integer)


def at_numbers(formula: sp.Expr, numbers: Mapping[sp.Symbol, sp.Expr], what: str) -> sp.Expr:
    """Return the formula with symbols set, or its limit where that leaves 0/0 or 1^∞."""
    for symbol, number in numbers.items():
        poles = (power.base for power in formula.atoms(sp.Pow) if power.exp.is_negative)
        if any(substitute(base, {symbol: number}) == 0 for base in poles):
            formula = _limit(formula, symbol, number)
        else:
            formula = substitute(formula, {symbol: number})
        if formula.has(*_UNDEFINED):
            raise ModelError(f"{what} has no value at {symbol} = {number}, and no limit was found there.")
    return formula


def _limit(formula: sp.Expr, symbol: sp.Symbol, number: sp.Expr) -> sp.Expr:
    if isinstance(formula, sp.Piecewise):
        chosen = sp.Piecewise(*((value, where.xreplace({symbol: number})) for value, where in formula.args))
        pieces = chosen.args if isinstance(chosen, sp.Piecewise) else [(chosen, True)]
        return sp.Piecewise(*((_limit(value, symbol, number), where) for value, where in pieces))
    try:
        found = substitute(sp.limit(formula, symbol, number), {})
    except (InfogeoError, NotImplementedError, ValueError, TypeError, sp.PoleError):
        return sp.nan
    return sp.nan if found == 0 else found


def check_within(base: Declared, model: Declared, mapping: Mapping[sp.Symbol, sp.Expr]) -> None:
    """Refuse a map that takes the model's parameters outside the domains of the base's."""
    for point in (point for spread in (0.5, 1.5) for point in islice(probes(model, spread), 16)):
        known = balls(point)
        image = dict(zip(mapping, evaluate(mapping.values(), known), strict=True))
        for symbol, value in image.items():
            domain = base.parameters[symbol.name]
            low, high = evaluate([domain.low, domain.high], known | image)
            if value < low or value > high or value.is_nan():
                where = ", ".join(f"{s} = {float(point[s]):.4g}" for s in point if mapping[symbol].has(s))
                raise ModelError(
                    f"{symbol} = {mapping[symbol]} is outside its domain, {domain}, "
                    f"at {where or 'all values'}. Narrow the domains of the new parameters."
                )
