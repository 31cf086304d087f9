"""A model, its formulas and their values, as JSON and as lines of a terminal."""

import builtins
import keyword
from collections.abc import Mapping
from typing import Any

import mpmath
import numpy as np
import sympy

from infogeo.cli import output
from infogeo.cli.notation import Notation, Plain, wrapped
from infogeo.derivation.contractions import Letters
from infogeo.model import Model
from infogeo.model.named_integrals import definitions

_ROLES = ("variables", "parameters", "constants", "covariates")
_RESERVED = {*sympy.__all__, *vars(builtins), *keyword.kwlist}


class _Readable(Plain):
    """Text that `sympify` reads back. It would take a bare `beta`, `E` or `lambda` for something else."""

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = symbol.name
        return name if name.isidentifier() and name not in _RESERVED else f"Symbol({name!r})"


def declaration(model: Model) -> dict[str, Any]:
    """Return the model under the keys of a model file."""
    text = _Readable().doprint
    keys: dict[str, Any] = {
        "name": model.name,
        "description": model.description,
        "density": text(model.density),
    }
    keys[model.form] = text(model.formula)
    if integrals := definitions(sympy.Tuple(model.density, *model.atoms.values())):
        keys["definitions"] = {text(call): text(integral) for call, integral in integrals.items()}
    support = {} if model.support is sympy.true else {"support": text(model.support)}
    atoms = {"atoms": {text(place): text(mass) for place, mass in model.atoms.items()}} if model.atoms else {}
    return keys | atoms | support | {role: getattr(model, role) for role in _ROLES}


def heading(model: Model) -> list[str]:
    """Return the model's name, density and domains."""
    notation = Notation(model.symbols.values())
    variables = ", ".join(map(notation.doprint, model.variable_symbols))
    lines = output.paragraphs([": ".join(filter(None, [model.name or "Model", model.description]))])
    if model.form not in ("density", "kernel"):
        lines += wrapped(f"{model.form}({variables})", notation.doprint(model.formula), output.line_width())
    letter = Letters(model.symbols).plain["p"]
    lines += wrapped(f"{letter}({variables})", notation.doprint(model.density), output.line_width())
    if model.support is not sympy.true:
        lines.append(f"  where {notation.doprint(model.support)}")
    for place, mass in model.atoms.items():
        lines += wrapped(
            f"P({variables} = {notation.doprint(place)})", notation.doprint(mass), output.line_width()
        )
    for call, integral in definitions(sympy.Tuple(model.density, *model.atoms.values())).items():
        lines += wrapped(notation.doprint(call), notation.doprint(integral), output.line_width())
    for role in _ROLES:
        if domains := getattr(model, role):
            lines.append(f"  {role}: " + ", ".join(f"{name} {domain}" for name, domain in domains.items()))
    return lines


def place(word: str, values: Mapping[str, str]) -> list[str]:
    """Return the line that repeats a point as it was typed, if one was."""
    return [f"  {word} " + ", ".join(f"{name} = {text}" for name, text in values.items())] * bool(values)


def number(value: Any, digits: int | None) -> str:
    return f"{value:.{digits or 9}g}" if isinstance(value, float | int) else mpmath.nstr(value, digits)


def listed(values: Mapping[str, Any], digits: int | None = None) -> dict[str, Any]:
    """Return quantities as nested lists. A formula is text, and so is a number too long for a float."""
    plain = _Readable()

    def entry(item: Any) -> Any:
        if isinstance(item, sympy.Basic):
            return plain.doprint(item)
        return number(item, digits) if digits and digits > 15 else float(item)

    def nested(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: nested(key, item) for key, item in value.items()}
        array = np.array(value.tolist() if hasattr(value, "tolist") else value, dtype=object)
        column = name in ("bias", "score") and array.ndim == 2
        return (
            np.vectorize(entry, otypes=[object])(array.ravel() if column else array).tolist()
            if array.size
            else []
        )

    return nested("", values)
