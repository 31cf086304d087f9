"""The opening of a report: the model as it was declared, and what the special signs stand for."""

import re
from collections.abc import Iterable

import sympy

from infogeo.derivation.contractions import Letters
from infogeo.latex import Formula, Section
from infogeo.latex.nodes import nodes
from infogeo.latex.printer import Printer
from infogeo.latex.text import greek, italic, symbol_names
from infogeo.latex.width import width
from infogeo.model import Domain, Model

_WIDEST_LEFT = 6.0  # ems
_FORMS = {form: rf"\operatorname{{{form}}}" for form in ("cdf", "survival", "hazard")}
_LEGEND = {
    "EulerGamma": "γ = 0.5772… is Euler's constant",
    "zeta": "ζ is the zeta function",
    "polygamma": "ψ is the digamma function",
    "besselk": "K is the modified Bessel function of the second kind",
    "besseli": "I is the modified Bessel function of the first kind",
    "polylog": "Li is the polylogarithm",
    "lerchphi": "Φ is Lerch's function",
    "expint": "E of an order and an argument is the exponential integral",
    "uppergamma": "Γ of two arguments is the upper incomplete gamma function",
    "lowergamma": "γ of two arguments is the lower incomplete gamma function",
    "regularized_beta": "I of three arguments is the regularised incomplete beta function",
    "Derivative": "∂₁ is the derivative of a function in its first argument, or order",
}


def title(model: Model) -> str:
    return model.name or "Information geometry of a model"


def legend(model: Model, sections: Iterable[Section]) -> str:
    """Return what the special signs in the formulas stand for."""
    exact = [f.expr for section in sections for f in section.formulas if isinstance(f.expr, sympy.Basic)]
    used = {type(node).__name__ for node in nodes(exact, lambda _: False)}
    meanings = [text for name, text in _LEGEND.items() if name in used]
    text = f"Here {'; '.join(meanings)}." if meanings else ""
    return text.replace("γ", "γ marked E") if "γ" in map(greek, model.symbols) else text


def declaration(model: Model, letter: str | None = None, limit: sympy.Expr | None = None) -> Section:
    """Return the density and any atoms, with the domain of each symbol and any censoring limit."""
    names, letter = symbol_names(model.symbols.values()), letter or Letters(model.symbols).latex["p"]
    arguments = [model.variable_symbols, model.parameter_symbols]
    calls = (
        ";".join(",".join(map(names.__getitem__, part)) for part in arguments[:count]) for count in (2, 1)
    )
    left = next((f"{letter}({call})" for call in calls if width(call) <= _WIDEST_LEFT), letter)
    formulas = [Formula(left, model.density, model.support, verbatim=True)]
    if sign := _FORMS.get(model.form):
        formulas.insert(
            0,
            Formula(
                f"{sign}({','.join(map(names.__getitem__, arguments[0]))})", model.formula, verbatim=True
            ),
        )
    variable, printer = names[model.variable_symbols[0]], Printer(model.symbols.values())
    for place, mass in model.atoms.items():
        formulas.append(Formula(rf"\Pr({variable} = {printer.doprint(place)})", mass, verbatim=True))
    domains = [
        f"{role.capitalize()}: "
        + ", ".join(f"{italic(name)} {_within(domain)}" for name, domain in found.items())
        for role in ("variables", "parameters", "constants", "covariates")
        if (found := getattr(model, role))
    ]
    text = " ".join([model.description or "", *(f"{line}." for line in domains)])
    if limit is not None:
        where = italic(str(limit))
        text += f" Observations are censored at {where}: the likelihood of one above it is Pr(X > {where})."
    return Section("", formulas, text.strip())


def _within(domain: Domain) -> str:
    text = re.sub(r"\b(oo|pi)\b", lambda word: {"oo": "∞", "pi": "π"}[word[0]], str(domain))
    return text if text.isalpha() else f"in {text.replace('-', '−')}"
