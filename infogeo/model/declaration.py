"""A model: a distribution, and the domains of its variables, parameters, constants and covariates."""

from collections.abc import Mapping
from functools import cached_property
from numbers import Real
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

import sympy as sp

from infogeo.arguments.scalars import suggestion
from infogeo.errors import ArgumentError, InfogeoError, ModelError
from infogeo.model.arithmetic import exact, substitute
from infogeo.model.atoms import Atoms, folded
from infogeo.model.domains import Domain
from infogeo.model.forms.table import FORMS
from infogeo.model.formulas import Regression, regression
from infogeo.model.grammar import parse
from infogeo.model.logarithm import logarithm, signs
from infogeo.model.named_integrals import definitions
from infogeo.model.probes import Space
from infogeo.model.reading import ROLES, read_atoms, read_formula, read_roles
from infogeo.model.settings import at_numbers, check_within, pass_bounds_on


class Origin(NamedTuple):
    """The model that was reparametrised, and each of its parameters in the symbols of the new one."""

    base: "Model"
    mapping: Mapping[sp.Symbol, sp.Expr]


class Model:
    """A family of probability distributions.

    >>> Model("rate*exp(-rate*x)", variables={"x": "positive"}, parameters={"rate": "positive"})

    Give one of `density`, `cdf`, `survival`, `hazard` and `kernel`. It, `support` and the masses of `atoms`
    are text or sympy expressions. The order of `parameters` is the order of every tensor's indices.
    `constants` are known, and stay symbols in formulas; `covariates` are conditioned on.

    `form` names what was given, and `formula` holds it. Every model has a `density`, which leaves out the
    atoms. `survival` is P(X > x) within the support, if the declaration gives it.
    """

    density: sp.Expr
    support: sp.Basic
    variables: Mapping[str, Domain]
    parameters: Mapping[str, Domain]
    constants: Mapping[str, Domain]
    covariates: Mapping[str, Domain]
    symbols: Mapping[str, sp.Symbol]
    own_symbols: Mapping[sp.Symbol, sp.Symbol]
    name: str | None
    description: str | None
    form: str = "density"
    atoms: Atoms = MappingProxyType({})
    survival: sp.Expr | None = None
    origin: Origin | None = None

    def __init__(
        self,
        density: str | sp.Expr | None = None,
        variables: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        *,
        cdf: str | sp.Expr | None = None,
        survival: str | sp.Expr | None = None,
        hazard: str | sp.Expr | None = None,
        kernel: str | sp.Expr | None = None,
        atoms: Mapping[Any, Any] | None = None,
        constants: Mapping[str, Any] | None = None,
        covariates: Mapping[str, Any] | None = None,
        support: str | sp.Basic | None = None,
        name: str | None = None,
        description: str | None = None,
    ) -> None:
        form, given = _only(dict(zip(FORMS, (density, cdf, survival, hazard, kernel), strict=True)))
        roles, symbols = read_roles(
            dict(zip(ROLES, (constants, covariates, parameters, variables), strict=True))
        )
        formula = read_formula(given, symbols, f"the {form}")
        condition = sp.true if support is None else read_formula(support, symbols, "the support", truth=True)
        masses = read_atoms(atoms, roles["variables"], symbols)
        if formula.has(sp.oo, -sp.oo, sp.zoo, sp.nan, sp.I):
            raise ModelError(f"the {form} must be finite and real.")
        if condition is sp.false:
            raise ModelError("the support is empty: its condition never holds.")

        domains = {name: domain for role in ROLES for name, domain in roles[role].items()}
        space = Space(condition, dict(symbols), dict(roles["variables"]), roles["parameters"], domains)
        density, survival = FORMS[form](space, formula, masses)
        (x, domain), *_ = space.variables.items()
        if domain.integer and (finite := {place: masses.pop(place) for place in [*masses] if place != sp.oo}):
            density, roles["variables"][x] = folded(density, symbols[x], domain, finite)
            symbols[x] = roles["variables"][x].symbol(x)
            form, formula, survival, condition = (
                "density",
                density,
                None,
                read_formula(condition, symbols, "", True),
            )

        parts: tuple[Any, ...] = (density, condition, *masses.values(), *roles["variables"].values())
        used = set().union(*(part.free_symbols for part in parts))
        if unused := [name for name in roles["parameters"] if symbols[name] not in used]:
            raise ModelError(
                f"the density does not depend on {', '.join(unused)}, which cannot be identified."
            )
        theirs = sorted(given.free_symbols, key=str) if isinstance(given, sp.Expr) else []
        self.__dict__.update(
            {role: MappingProxyType(domains) for role, domains in roles.items()},
            form=form,
            formula=formula,
            density=density,
            survival=survival,
            atoms=MappingProxyType(masses),
            support=condition,
            symbols=MappingProxyType(symbols),
            own_symbols=MappingProxyType({symbols[s.name]: s for s in theirs if symbols[s.name] != s}),
            name=None if name is None else str(name),
            description=None if description is None else str(description),
        )

    @cached_property
    def formula(self) -> sp.Expr:
        return self.density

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
            pass_bounds_on(symbol.name, number, self.domains[symbol.name].at(numbers), roles)
        return self.redeclared(
            **{self.form: at_numbers(self.formula, numbers, f"the {self.form}")},
            atoms={at: at_numbers(mass, numbers, "an atom's mass") for at, mass in self.atoms.items()},
            support=substitute(self.support, numbers),
            **roles,
        )

    def reparametrize(self, formulas: Mapping[str, Any], parameters: Mapping[str, Any]) -> "Model":
        """Return the model in new `parameters`. `formulas` gives old ones in them, such as {"s": "m/a"}.

        An old parameter with no formula stays. It comes first, in its old domain, unless `parameters` has it.
        """
        if not (isinstance(formulas, Mapping) and isinstance(parameters, Mapping)):
            raise ArgumentError('give both by name, as in reparametrize({"s": "1/r"}, {"r": "positive"}).')
        given = {
            str(key): str(value) if isinstance(value, Real) else value for key, value in formulas.items()
        }
        if unknown := [name for name in given if name not in self.parameters]:
            raise ArgumentError(
                f"{unknown[0]!r} is not a parameter.{suggestion(unknown[0], self.parameters)} "
                f"The model has: {', '.join(self.parameters)}."
            )
        kept = {n: d for n, d in self.parameters.items() if n not in given and n not in map(str, parameters)}
        if tied := [n for n, d in kept.items() if any(s.name in given for s in d.free_symbols)]:
            raise ArgumentError(f"the domain of {tied[0]} names a parameter that is replaced: give it anew.")
        declared = {role: getattr(self, role) for role in ROLES} | {"parameters": {**kept, **parameters}}
        roles, symbols = read_roles(declared | {"variables": dict.fromkeys(self.variables, "real")})
        usable = {name: symbol for name, symbol in symbols.items() if name not in self.variables}
        mapping = {
            symbol: read_formula(given.get(name, name), usable, f"the formula for {name}")
            for name, symbol in zip(self.parameters, self.parameter_symbols, strict=True)
        }
        domains = {name: domain for role in ROLES[:-1] for name, domain in roles[role].items()}
        check_within(self, Space(sp.true, usable, {}, roles["parameters"], domains), mapping)
        changes = {
            self.form: substitute(self.formula, mapping),
            "atoms": {place: substitute(mass, mapping) for place, mass in self.atoms.items()},
            "support": substitute(self.support, mapping),
            "variables": {name: domain.at(mapping) for name, domain in self.variables.items()},
            "parameters": roles["parameters"],
            "description": None,
        }
        return _restore(self.declaration | changes, tuple(self.own_symbols.values()), (self, mapping))

    def regress(self, formulas: Mapping[str, str]) -> Regression:
        """Return the model in which parameters depend on covariates, as in {"s": "log(volts) + lot"}."""
        return regression(self, formulas)

    @property
    def declaration(self) -> dict[str, Any]:
        """The arguments that declare this model."""
        return {
            self.form: self.formula,
            **{key: dict(getattr(self, key)) for key in ("atoms", *ROLES)},
            **{key: getattr(self, key) for key in ("support", "name", "description")},
        }

    def redeclared(self, **changes: Any) -> "Model":
        """Return the model that is declared as this one is, but for some arguments."""
        other_form = {self.form: None} if changes.keys() & FORMS.keys() else {}
        return _restore(self.declaration | other_form | changes, tuple(self.own_symbols.values()))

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
        return (
            *parts,
            self.origin and (self.origin.base, *self.origin.mapping.values()),
            *self.own_symbols.values(),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        origin = self.origin and (self.origin.base, dict(self.origin.mapping))
        return _restore, (self.declaration, tuple(self.own_symbols.values()), origin)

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
        lines = [f"Model: {self.name}" if self.name else "Model", f"  {self.form:<11} {self.formula}"]
        if self.form != "density":
            lines.append(f"  density     {self.density}")
        lines += [f"  where       {call} = {meaning}" for call, meaning in definitions(self.density).items()]
        for role in ("atoms", *reversed(ROLES)):
            if domains := getattr(self, role):
                lines.append(f"  {role:<11} " + ", ".join(f"{n}: {d}" for n, d in domains.items()))
        return "\n".join(lines if self.support is sp.true else [*lines, f"  support     {self.support}"])


def require_model(model: Any) -> Model:
    if not isinstance(model, Model):
        hint = f' For a catalogue name or a file, use load("{model[:60]}").' if isinstance(model, str) else ""
        raise ArgumentError(f"expected a Model, but got {type(model).__name__}.{hint}")
    return model


def _restore(declaration: Mapping[str, Any], own_symbols: tuple[sp.Symbol, ...], origin: Any = None) -> Model:
    model = Model(**declaration)
    renamed = {model.symbols[s.name]: s for s in own_symbols if s.name in model.symbols}
    model.__dict__["own_symbols"] = MappingProxyType(renamed)
    model.__dict__["origin"] = origin and Origin(origin[0], MappingProxyType(origin[1]))
    return model


def _only(formulas: Mapping[str, Any]) -> tuple[str, Any]:
    given = [(form, formula) for form, formula in formulas.items() if formula is not None]
    if len(given) != 1:
        found = f", but this has {' and '.join(form for form, _ in given)}" if given else ""
        raise ModelError(f"a model needs exactly one of {', '.join(formulas)}{found}.")
    return given[0]
