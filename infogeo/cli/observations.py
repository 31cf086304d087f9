"""From MODEL, DATA and the options that say how the data were recorded, to the arguments of `fit`."""

from dataclasses import dataclass

import numpy as np

from infogeo.cli import inputs, output
from infogeo.cli.declaration import read_model
from infogeo.cli.inputs import Options
from infogeo.errors import ArgumentError
from infogeo.model import Model

# Roles that no symbol can be called.
_FLAG, _COUNTS = "--censored", "--counts"
_LIMITS, _TRUNCATION = ("--lower", "--upper"), ("truncated below", "truncated above")


@dataclass(frozen=True)
class Problem:
    """A model and its data, as keywords for `fit` and `predictive`, and the heading of each column read."""

    model: Model
    arguments: Options
    headings: dict[str, str]


def _truncation(text: str | None) -> list[float | str | None]:
    """Return each end as a number, a column's name or None."""
    parts = [part.strip() for part in (text or "").split(",")]
    if len(parts) > 2:
        raise ArgumentError("--truncated takes LOW, LOW,HIGH or ,HIGH: each a column or a number.")

    def read(part: str) -> float | str | None:
        try:
            return float(part)
        except ValueError:
            return None if part.lower() in ("", "none") else part

    return [read(part) for part in [*parts, ""][:2]]


def problem(given: Options) -> Problem:
    """Read the model, and a column for each of its variables, covariates and unfixed constants."""
    import pandas as pd

    if given["censored"] and given["observed"]:
        raise ArgumentError("give either --censored or --observed: each is the reverse of the other.")
    output.check_outputs(given)
    model, truncation = read_model(given), _truncation(given["truncated"])
    variable = next(iter(model.variables))
    named = {
        _FLAG: given["censored"] or given["observed"],
        _COUNTS: given["counts"],
        variable: given["response"],
    }
    named |= dict(zip((*_LIMITS, *_TRUNCATION), (given["lower"], given["upper"], *truncation), strict=True))
    named = {role: name for role, name in named.items() if isinstance(name, str)}
    bounded = bool(named.keys() & _LIMITS) and variable not in named
    roles = [symbol.name for symbol in model.column_symbols][bounded:]
    with inputs.reading(given):
        table = inputs.by_role(roles, given, named, tuple(model.constants), (*_LIMITS, *_TRUNCATION))
        # The library names faulty rows by this index, and so by their numbers in the file.
        data = pd.DataFrame({role: table.numbers(role) for role in table.columns}, index=table.rows)
        if _FLAG in named:
            table.check(_FLAG, ~np.isin(data[_FLAG], (0, 1)), "0 or 1")
            data[_FLAG] = data[_FLAG] == (1 if given["censored"] else 0)
    arguments = {"model": model, "data": data, "start": given["start"] or None}
    arguments |= {role.removeprefix("--"): role for role in (_FLAG, _COUNTS, *_LIMITS) if role in named}
    if given["truncated"]:
        ends = zip(_TRUNCATION, truncation, strict=True)
        arguments["truncated"] = tuple(role if role in named else end for role, end in ends)
    headings = {role: table.columns[role].name for role in roles}
    if bounded:
        headings = {variable: " to ".join(table.columns[r].name for r in _LIMITS if r in named)} | headings
    return Problem(model, arguments, headings)
