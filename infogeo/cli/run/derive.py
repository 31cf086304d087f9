"""A derivation in a terminal and as JSON: its formulas, or their values at a point."""

import builtins
import keyword
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import mpmath
import numpy as np
import sympy

from infogeo.cli import inputs, output
from infogeo.cli.declaration import read_model
from infogeo.cli.notation import Notation, Plain, wrapped
from infogeo.derivation.quantities import QUANTITIES, REPORTED
from infogeo.errors import ArgumentError
from infogeo.latex.formulas import independent
from infogeo.latex.naming import abbreviate, needed
from infogeo.model import Model

_LONGEST = 60  # lines of one quantity, unless all is asked for
_ROLES = ("variables", "parameters", "constants", "covariates")
_RESERVED = {*sympy.__all__, *vars(builtins), *keyword.kwlist}
Equation = tuple[str, Any]


class _Readable(Plain):
    """Text that `sympify` reads back. It would take a bare `beta`, `E` or `lambda` for something else."""

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = symbol.name
        return name if name.isidentifier() and name not in _RESERVED else f"Symbol({name!r})"


def declaration(model: Model) -> dict[str, Any]:
    """Return the model under the keys of a model file."""
    text = _Readable().doprint
    keys = {"name": model.name, "description": model.description, "density": text(model.density)}
    support = {} if model.support is sympy.true else {"support": text(model.support)}
    return keys | support | {role: getattr(model, role) for role in _ROLES}


def heading(model: Model) -> list[str]:
    """Return the model's name, density and domains."""
    notation = Notation(model.symbols.values())
    variables = ", ".join(map(notation.doprint, model.variable_symbols))
    lines = output.paragraphs([": ".join(filter(None, [model.name or "Model", model.description]))])
    lines += wrapped(f"p({variables})", notation.doprint(model.density), output.line_width())
    if model.support is not sympy.true:
        lines.append(f"  where {notation.doprint(model.support)}")
    for role in _ROLES:
        if domains := getattr(model, role):
            lines.append(f"  {role}: " + ", ".join(f"{name} {domain}" for name, domain in domains.items()))
    return lines


def derive(given: inputs.Options) -> None:
    """Do what `infogeo derive` asks."""
    from infogeo.derivation import derive, report

    output.check_outputs(given)
    if given["digits"] and not given["at"]:
        raise ArgumentError("--digits goes with --at.")
    model = read_model(given)
    derivation = derive(model, inputs.design(given, model))
    names = list(REPORTED if given["everything"] or given["as_json"] else report.HEADLINE)
    result: dict[str, Any] = {"model": declaration(model), "parameters": list(model.parameters)}
    source: Any = derivation
    if given["at"]:
        source = derivation.at(given["at"], **({"digits": given["digits"]} if given["digits"] else {}))
        names = [name for name in names if not name.endswith("expansion")]
    values, absent = report.gather(source, names)
    conditions = {} if given["at"] else {name: derivation.conditions.get(name, sympy.true) for name in values}
    conditions = {name: condition for name, condition in conditions.items() if condition != sympy.true}
    if given["third_order"]:
        values["third_order"] = source.third_order
    if given["latex"]:
        output.write(given["latex"], report.report(derivation, True, given["third_order"]).encode())
    digits = given["digits"]
    if given["at"]:
        result["at"] = {symbol.name: float(value) for symbol, value in model.point(given["at"]).items()}
    else:
        texts = {name: _Readable().doprint(condition) for name, condition in conditions.items()}
        result |= {"closed_form": derivation.closed_form, "conditions": texts}
    if given["as_json"]:
        plain = _Readable()
        result |= {name: _listed(value, name, digits, plain) for name, value in values.items()}
    result |= {"method": source.method, "notes": absent}
    place = ["  at " + ", ".join(f"{name} = {text}" for name, text in given["at"].items())] * bool(
        given["at"]
    )
    blocks = _blocks(
        model, values, conditions, digits, np.inf if given["everything"] or given["at"] else _LONGEST
    )
    output.finish(given, result, chain([heading(model) + place], blocks, [output.paragraphs(absent)]))


def _listed(value: Any, name: str, digits: int | None, plain: Plain) -> Any:
    """Return a quantity as nested lists. A formula is text, and so is a number too long for a float."""
    if isinstance(value, Mapping):
        return {key: _listed(item, name, digits, plain) for key, item in value.items()}

    def entry(item: Any) -> Any:
        if isinstance(item, sympy.Basic):
            return plain.doprint(item)
        return _number(item, digits) if digits and digits > 15 else float(item)

    array = np.array(value.tolist() if hasattr(value, "tolist") else value, dtype=object)
    return np.vectorize(entry, otypes=[object])(array.ravel() if name == "bias" else array).tolist()


def _number(value: Any, digits: int) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float | int) else mpmath.nstr(value, digits)


def _equations(name: str, value: Any, labels: list[str]) -> list[Equation]:
    if name == "third_order":
        return [(f"c₃[{method}]", term) for method, term in value.items()]
    quantity = QUANTITIES[name]
    if quantity.symmetry is None:
        return [(quantity.plain, value)]
    equations = []
    for index, component in independent(value, quantity.symmetry):
        script = ",".join(labels[place] for place in index)
        if quantity.symmetry == "pair":
            script = re.sub(r",(?=[^,]*$)", ";", script)
        equations.append((f"{quantity.plain}[{script}]", component))
    return equations or [(quantity.plain, 0)]


def _blocks(
    model: Model, values: Mapping[str, Any], conditions: Mapping[str, Any], digits: int | None, longest: float
) -> Iterator[list[str]]:
    from infogeo.derivation import report

    labels = list(map(Notation(model.symbols.values()).doprint, model.parameter_symbols))
    equations = {name: _equations(name, value, labels) for name, value in values.items()}
    exact = [right for found in equations.values() for _, right in found if isinstance(right, sympy.Basic)]
    shortened, pending = abbreviate(exact)
    short = dict(zip(exact, shortened, strict=True))
    notation = Notation(set(pending).union(model.symbols.values(), *(expr.free_symbols for expr in exact)))

    def lines(left: str, right: Any) -> list[str]:
        if not isinstance(right, sympy.Basic):
            return [f"  {left} = {_number(right, digits or 9)}"]
        text = notation.doprint(short.get(right, right))
        if right.is_number and not right.is_Integer and not right.has(sympy.Integral, sympy.Sum):
            decimal = f"{float(right):.6g}"
            text += f" {'=' if right == sympy.Rational(decimal) else '≈'} {decimal}"
        return wrapped(left, text, output.line_width())

    for name, found in equations.items():
        third = name == "third_order"
        block = ["Third order" if third else QUANTITIES[name].heading]
        block += [line for left, right in found for line in lines(left, right)]
        used = [short[right] for _, right in found if isinstance(right, sympy.Basic)]
        left_over = dict(pending)
        for place, (symbol, meaning) in enumerate(needed(used, left_over).items()):
            left = f"{'' if place else 'where':5} {notation.doprint(symbol)}"
            block += wrapped(left, notation.doprint(meaning), output.line_width())
        if len(block) > longest:
            block[1:] = [
                f"  This takes {len(block) - 1} lines: see it with --all or --latex, or its value with --at."
            ]
        else:
            pending = left_over
        if name in conditions:
            block.append(f"  if {notation.doprint(conditions[name])}")
        text = report.THIRD_ORDER if third else report.explanation(name, values[name], model)
        yield block + output.paragraphs([text], indent="  ")
    yield output.paragraphs([report.legend(model, exact)])
