"""The parts of a declaration, each read from text or from sympy, and checked."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import sympy as sp

from infogeo.arguments.scalars import suggestion
from infogeo.errors import InfogeoError, LimitError, ModelError
from infogeo.model.arithmetic import exact, substitute
from infogeo.model.domains import Domain, parse_domain
from infogeo.model.grammar import NAME, parse

MAX_ATOMS = 50
MAX_PARAMETERS = 100
MAX_SYMBOLS = 300
# A domain's bounds may name any symbol that comes before it in this order.
ROLES = ("constants", "covariates", "parameters", "variables")

Roles = dict[str, dict[str, Domain]]


def read_roles(declared: Mapping[str, Any]) -> tuple[Roles, dict[str, sp.Symbol]]:
    declared = {role: {} if domains is None else domains for role, domains in declared.items()}
    for role, domains in declared.items():
        if not isinstance(domains, Mapping):
            raise ModelError(f'{role} must map each name to its domain, such as {{"x": "positive"}}.')
    if not declared["variables"]:
        raise ModelError('a model needs a variable and its domain, such as variables={"x": "positive"}.')
    if len(declared["parameters"]) > MAX_PARAMETERS or sum(map(len, declared.values())) > MAX_SYMBOLS:
        raise LimitError(
            f"a model may have at most {MAX_PARAMETERS} parameters, and {MAX_SYMBOLS} names in all."
        )
    roles: dict[str, dict[str, Domain]] = {role: {} for role in ROLES}
    symbols: dict[str, sp.Symbol] = {}
    for role in ROLES:
        for key, text in declared[role].items():
            name = str(key)
            if not re.fullmatch(NAME, name) or name in ("and", "or"):
                raise ModelError(
                    f"{name!r} cannot be a name: use letters, digits and _, with a letter first."
                )
            if name in symbols:
                raise ModelError(f"{name!r} is declared twice.")
            roles[role][name] = domain = parse_domain(text, symbols, name)
            if role == "parameters" and domain.integer:
                raise ModelError(
                    f"the parameter {name} ranges over integers, so the model has no derivative in it. "
                    "Declare it under constants, or write its domain as (lo, hi)."
                )
            symbols[name] = domain.symbol(name)
    return roles, symbols


def _place(key: Any) -> sp.Expr:
    try:
        place = parse(key, {}) if isinstance(key, str) else key
        return sp.oo if place == sp.oo else exact(place)
    except InfogeoError:
        raise ModelError(f"an atom's place must be a number or oo, not {key!r}.") from None


def read_atoms(
    declared: Any, variables: Mapping[str, Domain], symbols: Mapping[str, sp.Symbol]
) -> dict[Any, Any]:
    """Return the masses that are not 0, in the order of their places."""
    if not isinstance(declared, Mapping | None):
        raise ModelError('atoms must map each place to its mass, such as {"0": "p"}.')
    if not declared:
        return {}
    if len(variables) > 1:
        raise ModelError("atoms are for a model of one variable.")
    if len(declared) > MAX_ATOMS:
        raise LimitError(f"a model may have at most {MAX_ATOMS} atoms.")
    masses = {}
    for key, given in declared.items():
        if (place := _place(key)) in masses:
            raise ModelError(f"the atom at {place} is declared twice.")
        what = f"the mass of the atom at {key}"
        masses[place] = mass = read_formula(str(given) if isinstance(given, Real) else given, symbols, what)
        if mass.has(*(symbols[name] for name in variables)):
            raise ModelError(f"{what} cannot depend on {', '.join(variables)}.")
        if mass.is_extended_negative or (mass - 1).is_extended_nonnegative or mass.has(sp.nan, sp.zoo):
            raise ModelError(f"{what} is {mass}, but it must be at least 0 and less than 1.")
    return {place: masses[place] for place in sorted(masses) if masses[place] != 0}


def read_formula(formula: Any, symbols: Mapping[str, sp.Symbol], what: str, truth: bool = False) -> Any:
    if isinstance(formula, str):
        return parse(formula, symbols, what, truth)
    if not isinstance(formula, sp.Basic) or isinstance(formula, sp.Expr) == truth:
        raise ModelError(f"{what} must be text or a sympy {'condition' if truth else 'expression'}.")
    for name in sorted(symbol.name for symbol in formula.free_symbols):
        if name not in symbols:
            raise ModelError(f"in {what}, {name!r} is not declared.{suggestion(name, symbols)}")
    return substitute(formula, {symbol: symbols[symbol.name] for symbol in formula.free_symbols})
