"""A model: a density, and the domains of its variables, parameters, constants and covariates."""

import re
from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from types import MappingProxyType
from typing import Any, NoReturn

import sympy as sp

from infogeo.arguments.scalars import suggestion
from infogeo.errors import ArgumentError, InfogeoError, LimitError, ModelError
from infogeo.model.arithmetic import exact, substitute
from infogeo.model.atoms import MAX_ATOMS, Atoms, folded, place_of
from infogeo.model.domains import Domain, parse_domain
from infogeo.model.grammar import NAME, parse
from infogeo.model.logarithm import logarithm, signs

MAX_PARAMETERS = 100
MAX_SYMBOLS = 300
# A domain's bounds may name any symbol that comes before it in this order.
ROLES = ("constants", "covariates", "parameters", "variables")


class Model:
    """A family of probability densities.

    >>> Model("rate*exp(-rate*x)", variables={"x": "positive"}, parameters={"rate": "positive"})

    `density` and `support` are text or sympy expressions. The order of `parameters` is the order of every
    tensor's indices. `constants` are known, and stay symbols in formulas; `covariates` are conditioned on.
    `atoms` gives point masses by their places; `density` is then the rest of the distribution.
    """

    density: sp.Expr
    atoms: Atoms
    support: sp.Basic
    variables: Mapping[str, Domain]
    parameters: Mapping[str, Domain]
    constants: Mapping[str, Domain]
    covariates: Mapping[str, Domain]
    symbols: Mapping[str, sp.Symbol]
    own_symbols: Mapping[sp.Symbol, sp.Symbol]
    name: str | None
    description: str | None

    def __init__(
        self,
        density: str | sp.Expr,
        variables: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        *,
        atoms: Mapping[Any, Any] | None = None,
        constants: Mapping[str, Any] | None = None,
        covariates: Mapping[str, Any] | None = None,
        support: str | sp.Basic | None = None,
        name: str | None = None,
        description: str | None = None,
    ) -> None:
        roles, symbols = _declare(
            dict(zip(ROLES, (constants, covariates, parameters, variables), strict=True))
        )
        theirs = sorted(density.free_symbols, key=str) if isinstance(density, sp.Expr) else []
        density, masses = (
            _formula(density, symbols, "the density"),
            _atoms(atoms, roles["variables"], symbols),
        )
        (first, domain), *_ = roles["variables"].items()
        if domain.integer and (
            finite := {place: masses.pop(place) for place in [*masses] if place.is_finite}
        ):
            density, roles["variables"][first] = folded(density, symbols[first], domain, finite)
            symbols[first] = roles["variables"][first].symbol(first)
        self.__dict__.update(
            {role: MappingProxyType(domains) for role, domains in roles.items()},
            density=density,
            atoms=MappingProxyType(masses),
            support=sp.true if support is None else _formula(support, symbols, "the support", truth=True),
            symbols=MappingProxyType(symbols),
            own_symbols=MappingProxyType({symbols[s.name]: s for s in theirs if symbols[s.name] != s}),
            name=None if name is None else str(name),
            description=None if description is None else str(description),
        )
        if self.density.has(sp.oo, -sp.oo, sp.zoo, sp.nan, sp.I):
            raise ModelError("the density must be finite and real.")
        if self.support is sp.false:
            raise ModelError("the support is empty: its condition never holds.")
        parts = (self.density, self.support, *masses.values(), *self.variables.values())
        used = set().union(*(part.free_symbols for part in parts))
        if unused := [name for name in self.parameters if symbols[name] not in used]:
            raise ModelError(
                f"the density does not depend on {', '.join(unused)}, which cannot be identified."
            )

    @cached_property
    def log_density(self) -> sp.Expr:
        """The logarithm of the density as a sum, right wherever the density is positive."""
        return logarithm(self.density, signs(self))

    @cached_property
    def domains(self) -> Mapping[str, Domain]:
        """Every symbol's domain, each after those that its bounds name."""
        return MappingProxyType({name: d for role in ROLES for name, d in getattr(self, role).items()})

    @property
    def variable_symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.symbols[name] for name in self.variables)

    @property
    def parameter_symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.symbols[name] for name in self.parameters)

    @property
    def constant_symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.symbols[name] for name in self.constants)

    @property
    def covariate_symbols(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.symbols[name] for name in self.covariates)

    @cached_property
    def column_symbols(self) -> tuple[sp.Symbol, ...]:
        """The symbols whose values come from the data."""
        return (*self.variable_symbols, *self.covariate_symbols, *self.constant_symbols)

    @property
    def discrete(self) -> bool:
        return all(domain.integer for domain in self.variables.values())

    def fix(self, values: Mapping[str, Any]) -> "Model":
        """Return the model with some parameters, constants or covariates set to numbers."""
        numbers = self.numbers(values, [*self.parameters, *self.constants, *self.covariates])
        roles = {
            role: {n: d.at(numbers) for n, d in getattr(self, role).items() if self.symbols[n] not in numbers}
            for role in ROLES
        }
        for symbol, number in numbers.items():
            _pass_bounds_on(symbol.name, number, self.domains[symbol.name].at(numbers), roles)
        density = substitute(self.density, numbers)
        if density.has(sp.zoo, sp.nan, sp.oo):
            raise ModelError(
                f"the density has no value at {dict(values)}. Declare its limit there as a new model."
            )
        atoms = {place: substitute(mass, numbers) for place, mass in self.atoms.items()}
        return self.redeclared(
            density=density, atoms=atoms, support=substitute(self.support, numbers), **roles
        )

    @property
    def declaration(self) -> dict[str, Any]:
        """The arguments that declare this model."""
        return {
            "density": self.density,
            **{key: dict(getattr(self, key)) for key in ("atoms", *ROLES)},
            **{key: getattr(self, key) for key in ("support", "name", "description")},
        }

    def redeclared(self, **changes: Any) -> "Model":
        """Return the model that is declared as this one is, but for some arguments."""
        return _restore(self.declaration | changes, tuple(self.own_symbols.values()))

    def point(self, values: Mapping[str, Any]) -> dict[sp.Symbol, sp.Expr]:
        """Return exact values for all the parameters and constants, checked against their domains."""
        names = [*self.parameters, *self.constants]
        numbers = self.numbers(values, names)
        if missing := [name for name in names if self.symbols[name] not in numbers]:
            raise ArgumentError(f"a value is needed for {', '.join(missing)}.")
        return numbers

    def numbers(self, values: Mapping[str, Any], allowed: list[str]) -> dict[sp.Symbol, sp.Expr]:
        """Return exact values for any of the allowed names, checked against their domains."""
        if not hasattr(values, "items"):
            raise ArgumentError(
                f"give the values by name, as a mapping with keys among: {', '.join(allowed)}."
            )
        numbers = {}
        for key, value in values.items():
            if (name := str(key)) not in allowed:
                known = ", ".join(allowed) or "nothing"
                raise ArgumentError(
                    f"{name!r} cannot be set.{suggestion(name, allowed)} The model takes: {known}."
                )
            try:
                numbers[self.symbols[name]] = exact(parse(value, {}) if isinstance(value, str) else value)
            except InfogeoError as error:
                raise ArgumentError(f"the value of {name}: {error}") from None
        for symbol, number in numbers.items():
            domain = self.domains[symbol.name].at(numbers)
            if domain.holds(number) is sp.false or (domain.integer and not number.is_integer):
                raise ArgumentError(f"{symbol} = {float(number):g} is outside its domain, {domain}.")
        return numbers

    @cached_property
    def _state(self) -> tuple[Any, ...]:
        parts = [(k, tuple(v.items()) if isinstance(v, dict) else v) for k, v in self.declaration.items()]
        return *parts, *self.own_symbols.values()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.declaration, tuple(self.own_symbols.values()))

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Model) and self._state == other._state)

    @cached_property
    def _hash(self) -> int:
        return hash(self._state)

    def __hash__(self) -> int:
        return self._hash

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("a Model cannot be changed. Use fix(), or declare another.")

    def __repr__(self) -> str:
        lines = [f"Model: {self.name}" if self.name else "Model", f"  density     {self.density}"]
        for role in ("atoms", *reversed(ROLES)):
            if domains := getattr(self, role):
                lines.append(f"  {role:<11} " + ", ".join(f"{n}: {d}" for n, d in domains.items()))
        return "\n".join(lines if self.support is sp.true else [*lines, f"  support     {self.support}"])


def require_model(model: Any) -> Model:
    if not isinstance(model, Model):
        hint = f' For a catalogue name or a file, use load("{model[:60]}").' if isinstance(model, str) else ""
        raise ArgumentError(f"expected a Model, but got {type(model).__name__}.{hint}")
    return model


def _restore(declaration: Mapping[str, Any], own_symbols: tuple[sp.Symbol, ...]) -> Model:
    model = Model(**declaration)
    renamed = {model.symbols[s.name]: s for s in own_symbols if s.name in model.symbols}
    model.__dict__["own_symbols"] = MappingProxyType(renamed)
    return model


def _pass_bounds_on(name: str, number: sp.Expr, domain: Domain, roles: dict[str, dict[str, Domain]]) -> None:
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


def _declare(declared: Mapping[str, Any]) -> tuple[dict[str, dict[str, Domain]], dict[str, sp.Symbol]]:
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


def _atoms(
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
        if (place := place_of(key)) in masses:
            raise ModelError(f"the atom at {place} is declared twice.")
        what = f"the mass of the atom at {key}"
        masses[place] = mass = _formula(str(given) if isinstance(given, Real) else given, symbols, what)
        if mass.has(*(symbols[name] for name in variables)):
            raise ModelError(f"{what} cannot depend on {', '.join(variables)}.")
        if mass.is_extended_negative or (mass - 1).is_extended_nonnegative or mass.has(sp.nan, sp.zoo):
            raise ModelError(f"{what} is {mass}, but it must be at least 0 and less than 1.")
    return {place: masses[place] for place in sorted(masses) if masses[place] != 0}


def _formula(formula: Any, symbols: Mapping[str, sp.Symbol], what: str, truth: bool = False) -> Any:
    if isinstance(formula, str):
        return parse(formula, symbols, what, truth)
    if not isinstance(formula, sp.Basic) or isinstance(formula, sp.Expr) == truth:
        raise ModelError(f"{what} must be text or a sympy {'condition' if truth else 'expression'}.")
    for name in sorted(symbol.name for symbol in formula.free_symbols):
        if name not in symbols:
            raise ModelError(f"in {what}, {name!r} is not declared.{suggestion(name, symbols)}")
    return substitute(formula, {symbol: symbols[symbol.name] for symbol in formula.free_symbols})
