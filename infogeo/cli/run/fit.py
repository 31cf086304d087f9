"""From a table to a fit, and from that to the terminal, JSON and files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import infogeo as ig
from infogeo import results
from infogeo.cli import inputs, output
from infogeo.cli.declaration import title
from infogeo.cli.inputs import Options
from infogeo.cli.observations import Problem, problem
from infogeo.errors import InfogeoError


def describe(given: Options, task: Problem, fitted: Any, names: Sequence[str]) -> tuple[Options, list[str]]:
    """Return a fit for JSON and for the terminal, with those of the named attributes that exist for it."""
    seen = fitted.observations
    result = {"model": task.model.name, "columns": task.headings, "observations": fitted.size}
    result |= {
        "censored": round(seen.weights @ seen.censored),
        "truncated": round(seen.weights @ seen.truncated),
    }
    result |= {"parameters": fitted.parameters}
    reasons = []
    for name in names:
        try:
            result[name] = getattr(fitted, name)
        except InfogeoError as error:
            result[name] = None
            reasons.append(f"Note: {error}")
    result["notes"] = list(dict.fromkeys([*[f"Note: this is {note}." for note in fitted.notes], *reasons]))

    read = ", ".join(role if name == role else f"{role} = {name!r}" for role, name in task.headings.items())
    size, _, kinds = str(seen).partition(", ")
    rows = size + f" ({kinds})" * bool(kinds)
    heading = [f"{title(task.model)} fitted to {rows}", f"  {read} in {inputs.source(given)}"]
    table = parameter_table(result)
    errors = result["standard_errors"] or {}
    for place, (name, value) in enumerate(fitted.parameters.items()):
        digits = results.digits_for([value], errors.get(name, np.inf))
        for column in list(table)[1:]:
            table[column][place] = results.figure(table[column][place], 4 if "error" in column else digits)
    return result, [*heading, "", *output.aligned(table)]


def parameter_table(result: Options) -> dict[str, list[Any]]:
    """Return the estimates, and what else is known of each parameter."""
    headings = {
        "parameters": "estimate",
        "standard_errors": "standard error",
        "bias_corrected": "bias-corrected",
    }
    table = {heading: list(result[key].values()) for key, heading in headings.items() if result.get(key)}
    return {"parameter": list(result["parameters"])} | table


def picture(predictive: Any, task: Problem) -> Any:
    """Return a predictive's plot, with the file's headings on its axes."""
    figure = predictive.plot().figure
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if heading := task.headings.get(axis.get_label_text()):
            axis.set_label_text(heading, parse_math=False)
    return figure


def fit(given: Options) -> None:
    """Do what `infogeo fit` asks."""
    task = problem(given)
    with inputs.reading(given):
        fitted = ig.fit(**task.arguments)
    names = ["standard_errors", "bias_corrected", "log_likelihood", "aic"]
    names += ["covariance", "robust_covariance"] * given["as_json"]
    result, lines = describe(given, task, fitted, names)
    output.write_files(
        given,
        parameter_table(result),
        lambda: picture(ig.predictive(**task.arguments, method="plugin"), task),
    )
    closing = [f"Log-likelihood {fitted.log_likelihood:.4f}, AIC {fitted.aic:.4f}"]
    output.finish(given, result, [lines, closing, output.paragraphs(result["notes"])])
