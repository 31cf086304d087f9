"""What a command is to fit: the model with its formulas, the rows above a threshold, and new covariates."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
import sympy as sp

from infogeo.cli import inputs, options, output
from infogeo.cli.declaration import read_model
from infogeo.cli.inputs import Options
from infogeo.cli.observations import observations
from infogeo.compiler.design import categories
from infogeo.errors import ArgumentError, DataError
from infogeo.model import Model
from infogeo.model.formulas import Factor, terms

Case = dict[str, Any]
_RESPONSE = "--response"  # the variable's role, where a formula's column has the variable's name
_GROUPS, _SIGNIFICANT = 4, 0.05


@dataclass(frozen=True)
class Rows:
    """The data, as keywords for `fit`, and the heading of each column read.

    With a `threshold`, the variable is the excess over it, and how often that is passed depends on the
    `uneven` columns. `years` is how long the record is.
    """

    arguments: Options
    headings: dict[str, str]
    threshold: float | None
    years: float | None
    uneven: list[str]

    def yearly_rate(self) -> float | None:
        """Return how many new observations a year brings, if the record's length is known."""
        if self.years and "truncated" in self.arguments:
            raise ArgumentError(
                "truncated rows do not show how many values a year brings. For a record of all those above "
                "one level, give --threshold in place of --truncated. With no --years or --per-year, periods "
                "are counted in values, seen or not."
            )
        if self.years and self.uneven:
            raise DataError(
                f"how often the threshold is passed depends on {self.uneven[0]}, so no one yearly rate gives "
                "return periods. Fit all the values, or each year's largest, with no --threshold."
            )
        return self.years and size(self.arguments) / self.years


@dataclass(frozen=True)
class Problem(Rows):
    """The rows with a model, which the `arguments` hold too, with its formulas."""

    model: Model
    covariates: list[str]


def size(arguments: Options) -> Any:
    """Return the number of observations in these keywords for `fit`."""
    data = arguments["data"]
    return data[arguments["counts"]].sum() if "counts" in arguments else len(data)


def formulas(texts: Sequence[str]) -> dict[str, str]:
    """Return the terms for each parameter. Those that name none are under the empty name."""
    found = {name.strip(): formula for name, _, formula in (text.rpartition("~") for text in texts)}
    if len(found) < len(texts):
        raise ArgumentError("--regress gives one parameter two formulas. Join their terms with +.")
    return found


def read_rows(given: Options, roles: Sequence[str], constants: Sequence[str], variables: int) -> Rows:
    """Read a column for each role, and those that the formulas name."""
    written = formulas(given["regress"]).items()
    factors = [f for name, text in written for term in terms(text, name or "a parameter") for f in term]
    further = [column for factor in factors for column in factor.columns]
    labels = [f.columns[0] for f in factors if f.role == "levels" and f.value.is_Symbol]
    variable = _RESPONSE if roles[0] in further and variables == 1 else roles[0]
    arguments, headings = observations(given, [variable, *roles[1:]], further, labels, constants, variables)
    data = arguments["data"]
    for name in labels:
        with suppress(ValueError):
            data[name] = data[name].astype(float)
    if variable == _RESPONSE and variable in data:
        arguments["response"] = variable
    if given["years"] and given["per_year"]:
        raise ArgumentError("give either --years or --per-year: each follows from the other.")
    years = size(arguments) / given["per_year"] if given["per_year"] else given["years"]
    uneven = []
    if (threshold := given["threshold"]) is not None:
        with inputs.reading(given):
            arguments["data"] = _excesses(arguments, variable, threshold, variables)
        weights = data[arguments["counts"]] if "counts" in arguments else np.ones(len(data))
        names = [name for name in [*further, *roles[variables:]] if name in data]
        columns, pvalues = [Factor(name, sp.Symbol(name, real=True)) for name in names], {}
        for factor in dict.fromkeys([*columns, *factors]):
            with suppress(DataError):  # a factor need have no value in the rows that are not fitted
                pvalues[factor.text] = _independence(factor, data, data[variable] > threshold, weights)
        uneven = [name for name, pvalue in pvalues.items() if pvalue < _SIGNIFICANT / len(pvalues)]
    return Rows(
        arguments,
        {roles[0]: headings.pop(variable)} | {k: v for k, v in headings.items() if k != roles[0]},
        threshold,
        years,
        uneven,
    )


def _independence(factor: Factor, data: Any, above: Any, weights: Any) -> float:
    """Return the p-value of Pearson's test that rows are `above` as often in each level, or each quarter."""
    from scipy.stats import chi2_contingency

    levels, groups = categories(factor, data, data.index)
    if factor.role != "levels" and not any(isinstance(level, str) for level in levels):
        groups = groups * _GROUPS // len(levels)
    table = np.array([np.bincount(groups, weights * side) for side in (above, ~above)])
    return float(chi2_contingency(table[table.any(axis=1)][:, table.any(axis=0)]).pvalue)


def _excesses(arguments: Options, variable: str, threshold: float, variables: int) -> Any:
    data = arguments["data"]
    if variables > 1 or arguments.keys() & {"lower", "upper", "truncated"}:
        raise ArgumentError("--threshold is for one variable whose values are exact or right-censored.")
    above = data[variable] > threshold
    if "censored" in arguments and np.any(unknown := data[arguments["censored"]] & ~above):
        raise DataError(
            f"row {data.index[unknown][0]} is censored at or below the threshold, so it may be on either side"
        )
    if not above.any():
        raise DataError(
            f"no value is above the threshold {threshold:g}: the largest is {data[variable].max():g}"
        )
    return data[above].assign(**{variable: data[variable][above] - threshold})


def problem(given: Options) -> Problem:
    """Read the model, and a column for each of its variables, covariates and unfixed constants."""
    output.check_outputs(given)
    model, written = read_model(given), formulas(given["regress"])
    if "" in written and len(model.parameters) > 1:
        raise ArgumentError(f"--regress needs a parameter before ~: one of {', '.join(model.parameters)}.")
    written = {name or next(iter(model.parameters), ""): formula for name, formula in written.items()}
    regression = model.regress(written) if written else None
    if given["threshold"] is not None and next(iter(model.variables.values())).low != int(model.discrete):
        raise ArgumentError(
            "--threshold fits the excesses over it, and so needs a model of a positive variable."
            + " A count must start at 1. --truncated fits the counts themselves." * model.discrete
        )
    roles = [symbol.name for symbol in model.column_symbols]
    rows = read_rows(given, roles, tuple(model.constants), len(model.variables))
    arguments = {"model": regression or model, "start": given["start"] or None} | rows.arguments
    covariates = list(
        dict.fromkeys([*(regression.columns if regression else ()), *roles[len(model.variables) :]])
    )
    return Problem(arguments, rows.headings, rows.threshold, rows.years, rows.uneven, model, covariates)


def cases(texts: Sequence[str], task: Problem, required: bool = True) -> list[Case]:
    """Return the covariates of each new observation. A name that comes again starts the next."""
    names, data, found = task.covariates, task.arguments["data"], [Case()]
    needed = {name for name in names if name not in task.model.constants or data[name].nunique() > 1}
    roles = {heading.casefold(): role for role, heading in task.headings.items()} | {n: n for n in names}
    for text in texts:
        word, _, value = (part.strip(" `") for part in text.partition("="))
        try:
            pairs = [(word, value)] if word and value and "=" not in value else options.pairs([text])
        except click.BadParameter as error:
            raise ArgumentError(f"--given: {error.message}") from None
        for word, value in pairs:
            name = roles.get(word, roles.get(word.casefold(), word))
            if name in found[-1]:
                found.append({})
            is_label = name in names and data[name].dtype.kind not in "fiub"
            found[-1][name] = value if is_label else inputs.number(name, value)
    whole = all(needed <= set(case) <= set(names) and set(case) == set(found[0]) for case in found)
    if not whole and (texts or required):
        wanted = ",".join(f"{name}=VALUE" for name in names)
        raise ArgumentError(
            f"say where to predict, with --given {wanted}."
            if names
            else "this model has no covariates for --given."
        )
    return found


def where(case: Case) -> str:
    """Return the end of a title, which says at what covariates its table holds."""
    values = (
        f"{name} = {value if isinstance(value, str) else format(value, '.12g')}"
        for name, value in case.items()
    )
    return f", given {', '.join(values)}" * bool(case)
