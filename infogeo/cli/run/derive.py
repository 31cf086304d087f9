"""A derivation in a terminal and as JSON: its formulas, or their values at a point."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import click
import numpy as np
import sympy

from infogeo.cli import formulas, inputs, output
from infogeo.cli.declaration import read_model
from infogeo.cli.notation import Notation
from infogeo.cli.run import derive_kin
from infogeo.cli.sections import blocks, left_side
from infogeo.derivation import Derivation, report
from infogeo.derivation import derive as derive_model
from infogeo.derivation.contractions import ESTIMAND, Letters
from infogeo.derivation.declared import declaration, legend, title
from infogeo.derivation.quantities import NUMERICAL, QUANTITIES, REPORTED
from infogeo.errors import ArgumentError
from infogeo.latex import Formula, Section, components, document
from infogeo.latex.nodes import size
from infogeo.latex.text import upright
from infogeo.model import Model

_ASKING = ("quantity", "expectation", "prior", "alpha")
# Each of these options excludes the others, and takes only those beside it.
_MODES = {
    "truth": ("at", "design", "latex", "as_json"),
    "kernel_error": ("at", "latex", "as_json"),
    "code": ("design", "sections", "censored_at"),
    "to": ("at", "design", "censored_at", "alpha", "plot", "as_json"),
}
_OPTIONS = {*chain(_MODES, *_MODES.values(), _ASKING, ("digits", "everything", "third_order"))}
_PATH_POINTS = 11
_LONGEST = 150  # symbols and numbers in an estimate's bias or variance that is multiplied out


def _flag(option: str) -> str:
    return {"as_json": "--json", "everything": "--all"}.get(option, f"--{option.replace('_', '-')}")


def _check_options(given: inputs.Options) -> None:
    used = sorted(option for option in _OPTIONS if given[option])
    for mode, taken in _MODES.items():
        if mode in used and (
            other := next((option for option in used if option not in (mode, *taken)), None)
        ):
            raise ArgumentError(f"{_flag(other)} does not go with {_flag(mode)}.")
    for option, needed in (("digits", "at"), ("to", "at"), ("plot", "to")):
        if option in used and needed not in used:
            raise ArgumentError(f"{_flag(option)} goes with {_flag(needed)}.")
    if given["everything"] and given["sections"]:
        raise ArgumentError("give --all or --sections, not both.")
    output.check_outputs(given)


def derive(given: inputs.Options) -> None:
    """Do what `infogeo derive` asks."""
    _check_options(given)
    model = read_model(given)
    if given["kernel_error"]:
        derive_kin.kernel_error(given, model)
    elif given["truth"]:
        derive_kin.misspecified(given, model)
    else:
        derivation = derive_model(model, inputs.design(given, model), censored_at=given["censored_at"])
        if given["code"]:
            names = given["sections"] or ["metric", *["bias"] * derivation.has("bias")]
            click.echo(derivation.code(names, given["code"]), nl=False)
        else:
            (_geodesic if given["to"] else _quantities)(given, derivation)


def _heading(given: inputs.Options, model: Model) -> list[str]:
    censoring = [f"  censored at {given['censored_at']}"] * bool(given["censored_at"])
    return (
        formulas.heading(model)
        + censoring
        + formulas.place("at", given["at"])
        + formulas.place("to", given["to"])
    )


def _opening(given: inputs.Options, model: Model) -> dict[str, Any]:
    censoring = {"censored_at": given["censored_at"]} if given["censored_at"] else {}
    return {"model": formulas.declaration(model), "parameters": list(model.parameters), **censoring}


def _geodesic(given: inputs.Options, derivation: Derivation) -> None:
    # What --to leaves out stays as it is at the start.
    path = derivation.geodesic(given["at"], given["at"] | given["to"], given["alpha"] or 0)
    times, shortest = np.linspace(0, 1, _PATH_POINTS), path.chart.alpha == 0
    output.write_files(given | {"csv": None}, {}, path.plot)
    result = {"alpha": path.chart.alpha, "length": path.length, "t": times, "geodesic": path(times)}
    words = "Fisher–Rao distance" if shortest else f"Length of the geodesic of α = {path.chart.alpha:g}"
    output.finish(
        given,
        _opening(given, derivation.model) | result | ({"distance": path.length} if shortest else {}),
        [
            _heading(given, derivation.model),
            [f"{words}: {path.length:.7g}"],
            output.aligned({"(t)" if "t" in path(0) else "t": list(times), **path(times)}),
        ],
    )


def _asked(
    given: inputs.Options, derivation: Derivation, source: Any
) -> Iterator[tuple[str, str, Any, Section]]:
    """Yield what the options ask beyond the report: a key for JSON, the text, its value and its section."""
    at, letters = bool(given["at"]), Letters(derivation.engine.model.symbols)
    covariates = {name: text for name, text in given["at"].items() if name in derivation.model.covariates}
    for text in given["quantity"]:
        found = source.quantity(text, covariates) if at else source.quantity(text)
        values = {
            name: getattr(found, name) for name in ("value", *["bias"] * derivation.has("bias"), "variance")
        }
        holds = sympy.true if at else found.condition
        long = [name for name in ESTIMAND if not at and size(values.get(name, sympy.S.Zero)) > _LONGEST]
        forms = values | {name: (letters.math(ESTIMAND[name]),) for name in long}
        shown = [Formula(rf"\mathrm{{{name}}}", form, holds) for name, form in forms.items()]
        note = letters.text("The estimate's bias and variance are each to be divided by $N.")
        note += " Subscripts on φ are the value's derivatives. --json has the whole formulas." * bool(long)
        yield "quantities", text, values, Section(f"Estimate of {text}", shown, note)
    for text in given["expectation"]:
        value, holds = source.expectation(text), sympy.true if at else derivation.expectation_condition(text)
        yield "expectations", text, value, Section(f"Mean of {text}", [Formula(r"\mathbb{E}", value, holds)])
    for text in given["prior"]:
        value, holds = source.bayes_improvement(text), sympy.true if at else derivation.prior_condition(text)
        note = letters.text(
            "Its Bayesian predictive lowers the plug-in's Kullback–Leibler risk by this over $N²."
        )
        shown = [Formula(letters.math(r"${c}_{\pi}"), value, holds)]
        yield "priors", text, value, Section(f"Gain from the prior {text}", shown, note)
    if text := given["alpha"]:
        value, holds = source.curvature(text), sympy.true if at else derivation.conditions["skewness"]
        yield (
            "curvatures",
            text,
            value,
            Section(f"Scalar curvature at α = {text}", [Formula(letters.math("$R"), value, holds)]),
        )


def _numbers(model: Model, values: Mapping[str, Any]) -> Iterator[Section]:
    letters = Letters(model.symbols)
    for name, value in values.items():
        quantity = QUANTITIES[name]
        symbol = letters.math(quantity.latex) + "^{-1}" * (name == "inverse_metric")
        shown = [Formula(symbol, value)]
        if name == "third_order":
            shown = report.third_order_formulas(letters, value)
        elif quantity.symmetry:
            shown = components(symbol, value, model.parameter_symbols, quantity.symmetry)
        yield Section(quantity.heading, shown, letters.text(report.explanation(name, value, model)))


def _number_lines(section: Section, notation: Notation, digits: int | None) -> list[str]:
    values = (int(f.expr) if f.expr is sympy.S.Zero else f.expr for f in section.formulas)
    lines = [
        f"  {left_side(f, notation)} = {formulas.number(v, digits)}"
        for f, v in zip(section.formulas, values, strict=True)
    ]
    return [section.heading, *lines, *output.paragraphs([upright(section.text)], indent="  ")]


def _quantities(given: inputs.Options, derivation: Derivation) -> None:
    model, at, digits = derivation.model, given["at"], given["digits"]
    chosen = report.section_names(given["sections"]) if given["sections"] else []
    whole = list(NUMERICAL if at else REPORTED)
    asking, third = any(given[option] for option in _ASKING), ["third_order"] * given["third_order"]
    usual = () if asking else whole if given["as_json"] else report.HEADLINE
    names = [*(chosen or (whole if given["everything"] else usual)), *third]
    if at and (formal := [name for name in names if name not in (*NUMERICAL, "third_order")]):
        raise ArgumentError(f"the section {formal[0]} is a formula, and has no value for --at.")
    point = {name: text for name, text in at.items() if not (given["quantity"] and name in model.covariates)}
    source: Any = derivation.at(point, digits) if at else derivation
    long = [] if at or (chosen and given["as_json"]) else report.too_long(derivation, names)
    long = [name for name in long if name in ("bayes_improvement", "bartlett") or not given["as_json"]]
    wanted = [name for name in names if name not in long]
    values, absent = report.gather(source, wanted) if wanted else ({}, [])
    absent += [
        f"{name} is very long. Ask for it with --sections, or for its value with --at." for name in long
    ]
    asked = list(_asked(given, derivation, source))
    if given["latex"]:
        extra = _asked(given | {"at": {}}, derivation, derivation)
        parts = [*report.sections(derivation, [*(chosen or REPORTED), *third]), *(each[-1] for each in extra)]
        text = document(title(model), [*parts, Section("", [], legend(model, parts))], standalone=True)
        output.write(given["latex"], text.encode())
    if given["as_json"]:
        result = _opening(given, model)
        if at:
            result["at"] = {symbol.name: float(value) for symbol, value in source.point.items()}
        else:
            conditions = {name: derivation.conditions.get(name, sympy.true) for name in values}
            conditions = formulas.listed({name: c for name, c in conditions.items() if c != sympy.true})
            result |= {"closed_form": derivation.closed_form, "conditions": conditions}
        for key, text, value, _ in asked:
            values.setdefault(key, {})[text] = value
        output.show_json(
            result | formulas.listed(values, digits) | {"method": source.method, "notes": absent}
        )
        return
    parts = [each[-1] for each in asked]
    if at:
        notation, parts = (
            Notation(model.symbols.values()),
            [*_numbers(derivation.engine.model, values), *parts],
        )
        shown = [*(_number_lines(part, notation, digits) for part in parts), output.paragraphs(absent)]
    else:
        parts = [*(report.sections(derivation, names) if names else [declaration(model)]), *parts]
        indices = [report.indices(derivation.engine.model, parts), legend(model, parts)]
        shown = [*list(blocks(parts))[1:], output.paragraphs(map(upright, indices))]
    output.finish(given, None, [_heading(given, model), *shown])
