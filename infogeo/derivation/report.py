"""A derivation's report: the model, each quantity that exists, and why any other does not."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import sympy

from infogeo.derivation.quantities import QUANTITIES, REPORTED
from infogeo.errors import IrregularModelError, LimitError
from infogeo.latex import Formula, Section, components, document, notebook
from infogeo.latex.text import greek, symbol_names
from infogeo.latex.width import width
from infogeo.model import Domain, Model

_WIDEST_LEFT = 6.0  # ems
_LEGEND = {
    sympy.EulerGamma: "γ = 0.5772… is Euler's constant",
    sympy.zeta: "ζ is the zeta function",
    sympy.polygamma: "ψ is the digamma function",
}


HEADLINE = ("metric", "bias", "risk_improvement")
THIRD_ORDER = "The gain from bagging is c/N² + c₃/N³ + O(N⁻⁴)."


class Derived(Protocol):
    """What a report reads, besides an attribute for each of the quantities."""

    @property
    def model(self) -> Model: ...
    @property
    def conditions(self) -> Mapping[str, sympy.Basic]: ...
    @property
    def third_order(self) -> dict[str, sympy.Expr]: ...


def report(derivation: Derived, standalone: bool = False, third_order: bool = False) -> str:
    """Return everything that was derived, as LaTeX."""
    parts = sections(derivation, REPORTED)
    if third_order:
        terms = derivation.third_order.items()
        formulas = [Formula(rf"c_{{3}}^{{\mathrm{{{method}}}}}", term) for method, term in terms]
        parts.append(Section("Third order", formulas, THIRD_ORDER))
    expressions = (formula.expr for part in parts for formula in part.formulas)
    parts.append(Section("", [], legend(derivation.model, expressions)))
    return document(title(derivation.model), parts, standalone)


def display(derivation: Derived) -> str:
    """Return the report as a notebook shows it."""
    return notebook(title(derivation.model), sections(derivation, REPORTED))


def title(model: Model) -> str:
    return model.name or "Information geometry of a model"


def sections(derivation: Derived, names: Iterable[str]) -> list[Section]:
    """Return the model and the named quantities, with the reason for any that are left out."""
    parts = [declaration(derivation.model)]
    values, absent = gather(derivation, names)
    for name, value in values.items():
        quantity, condition = QUANTITIES[name], derivation.conditions.get(name, sympy.true)
        formulas = [Formula(quantity.latex, value, condition)]
        if quantity.symmetry:
            parameters = derivation.model.parameter_symbols
            formulas = components(
                quantity.latex,
                value,
                parameters,
                quantity.symmetry,
                upper=quantity.upper,
                condition=condition,
            )
        parts.append(Section(quantity.heading, formulas, explanation(name, value, derivation.model)))
    return parts + [Section("Left out", [], reason) for reason in absent]


def gather(derivation: object, names: Iterable[str]) -> tuple[dict[str, Any], list[str]]:
    """Return the quantities that can be given, and why the others cannot. If none can, that is an error."""
    values, errors = {}, []
    for name in names:
        try:
            values[name] = (
                found()
                if callable(found := getattr(derivation, name)) and name == "bayes_improvement"
                else found
            )
        except (IrregularModelError, LimitError) as error:
            errors.append(error)
    if not values:
        raise errors[0]
    return values, [reason[0].upper() + reason[1:] for reason in dict.fromkeys(map(str, errors))]


def explanation(name: str, value: Any, model: Model) -> str:
    """Return what a quantity means, and for the gain from bagging, what it takes to have it."""
    if name != "risk_improvement":
        return QUANTITIES[name].text
    if value == 0:
        return "Bootstrap prediction gains nothing over the plug-in at order 1/N²."
    count = len(model.parameters)
    return (
        f"{QUANTITIES[name].text} Stopping at T plain resamples gives back m/(2NT), with m = {count} "
        f"parameter{'s' * (count > 1)}, so that bagging pays from T = mN/(2c)."
    )


def legend(model: Model, expressions: Iterable[Any]) -> str:
    """Return what the special signs in the expressions stand for."""
    exact = [expression for expression in expressions if isinstance(expression, sympy.Basic)]
    meanings = [text for sign, text in _LEGEND.items() if any(expression.has(sign) for expression in exact)]
    text = f"Here {'; '.join(meanings)}." if meanings else ""
    return text.replace("γ", "γ marked E") if "γ" in map(greek, model.symbols) else text


def declaration(model: Model) -> Section:
    """Return the density, with the domain of each of its symbols."""
    names = symbol_names(model.symbols.values())
    arguments = [model.variable_symbols, model.parameter_symbols]
    calls = (
        ";".join(",".join(map(names.__getitem__, part)) for part in arguments[:count]) for count in (2, 1)
    )
    left = next((f"p({call})" for call in calls if width(call) <= _WIDEST_LEFT), "p")
    domains = [
        f"{role.capitalize()}: "
        + ", ".join(f"{greek(name)} {_within(domain)}" for name, domain in found.items())
        for role in ("variables", "parameters", "constants", "covariates")
        if (found := getattr(model, role))
    ]
    text = " ".join([model.description or "", *(f"{line}." for line in domains)])
    return Section("", [Formula(left, model.density, model.support)], text.strip())


def _within(domain: Domain) -> str:
    text = re.sub(r"\b(oo|pi)\b", lambda word: {"oo": "∞", "pi": "π"}[word[0]], str(domain))
    return text if text.isalpha() else f"in {text.replace('-', '−')}"
