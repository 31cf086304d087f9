"""From a table to a fit, and from that to the terminal, JSON and files."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

import infogeo as ig
from infogeo import results
from infogeo.cli import inputs, output
from infogeo.cli.inputs import Options
from infogeo.cli.problem import Case, Problem, Rows, cases, problem, where
from infogeo.errors import ArgumentError, InfogeoError
from infogeo.estimation.fit import Fit, Inference
from infogeo.estimation.intervals import confidence_intervals
from infogeo.estimation.significance import quick_test

REJECTED = 0.05
_HEADINGS = {
    "parameters": "estimate",
    "standard_errors": "standard error",
    "bias_corrected": "bias-corrected",
}


def rows_read(title: str, given: Options, rows: Rows, found: Inference) -> list[str]:
    """Return the lines that say what was fitted to what."""
    read = [role if name == role else f"{role} = {name!r}" for role, name in rows.headings.items()]
    size, _, kinds = str(found.observations).partition(", ")
    lines = [
        f"{title} fitted to {size}" + f" ({kinds})" * bool(kinds),
        f"  {', '.join(read)} in {inputs.source(given)}",
    ]
    if rows.threshold is not None:
        lines.append(f"  taken as the excess over {rows.threshold:.12g}, in the rows above that")
    if rows.years:
        lines.append(f"  {found.size / rows.years:.4g} a year, over {rows.years:.4g} years")
    return lines


def describe(
    given: Options, task: Problem, found: Inference, names: Sequence[str]
) -> tuple[Options, list[str]]:
    """Return a fit for JSON, with those of the named attributes that exist for it, and its heading."""
    seen = found.observations
    result: Options = {"model": found.model.name, "columns": task.headings, "observations": found.size}
    result |= {
        "censored": round(seen.weights @ seen.censored),
        "truncated": round(seen.weights @ seen.truncated),
    }
    if task.threshold is not None or task.years:
        result |= {"threshold": task.threshold, "years": task.years}
    notes = [f"Note: this is {note}." for note in found.notes] if isinstance(found, Fit) else []
    for name in ("parameters", *names):
        try:
            result[name] = getattr(found if isinstance(found, Fit) else found.fit, name)
        except InfogeoError as error:
            result[name] = None
            notes.append(f"Note: {error}")
    result["notes"] = list(dict.fromkeys(notes))
    title = found.model.name or "The model"
    return result, rows_read(title[0].upper() + title[1:], given, task, found)


def test_of_fit(given: Options, found: Inference, result: Options) -> list[str]:
    """Put the test of fit in the result, and return its lines."""
    result["goodness_of_fit"] = None
    if len(found.model.variables) > 1:
        return []
    try:
        test = quick_test(found.fit, given["seed"])
    except InfogeoError as error:
        return output.paragraphs([f"The fit is not tested: {error}"]) if result["parameters"] else []
    result["goodness_of_fit"] = {key: asdict(test)[key] for key in ("statistic", "pvalue", "resamples")}
    warning = "The data reject this model, so what rests on it may be wrong. `infogeo compare` ranks others."
    return output.paragraphs([f"Test of fit: {test!r}", *[warning] * (test.pvalue < REJECTED)])


def bounds(
    given: Options, found: Inference, texts: Sequence[str], case: Case, pooled: int = 1
) -> dict[str, list[float]]:
    """Return the confidence bounds that the options ask for, under "lower" and "upper"."""
    settings = given["level"], given["side"], case or None, given["interval"], given["seed"]
    ends = confidence_intervals(found, texts, *settings, pooled).reshape(-1, 2).T.tolist()
    return {
        side: each
        for side, each in zip(("lower", "upper"), ends, strict=True)
        if given["side"] in (side, "both")
    }


def bound_headings(given: Options, columns: dict[str, Any]) -> dict[str, Any]:
    level = f"{100 * given['level']:.10g}%"
    return {f"{level} {key}" if key in ("lower", "upper") else key: each for key, each in columns.items()}


def bounds_note(given: Options, found: Inference) -> str:
    method = "profile" if given["interval"] == "calibrated" and not found.posterior else given["interval"]
    how = {"calibrated": "the calibrated draws", "profile": "the profile likelihood", "wald": "Wald's rule"}[
        method
    ]
    sides = "one-sided " * (given["side"] != "both")
    return f"The bounds are {sides}confidence limits for the true value, by {how}."


def parameter_table(result: Options) -> dict[str, list[Any]]:
    """Return the estimates, and what else is known of each parameter."""
    headings = _HEADINGS | {"lower": "lower", "upper": "upper"}
    table = {heading: list(result[key].values()) for key, heading in headings.items() if result.get(key)}
    return {"parameter": list(result["parameters"])} | table


def shown(given: Options, table: dict[str, list[Any]]) -> list[str]:
    """Return a table of estimates, each row with the digits that its uncertainty calls for."""
    (label, names), *columns = table.items()
    cells: dict[str, list[str]] = {heading: [] for heading, _ in columns}
    for row in output.records(dict(columns)):
        gaps = [abs(row[side] - row["estimate"]) for side in ("lower", "upper") if side in row]
        digits = results.digits_for([row["estimate"]], row.get("standard error") or min(gaps, default=np.inf))
        for heading, value in row.items():
            cells[heading].append(results.figure(value, 4 if "error" in heading else digits))
    return output.aligned({label: names} | bound_headings(given, cells))


def picture(predictive: Any, task: Problem) -> Any:
    """Return a predictive's plot, with the file's headings on its axes."""
    from infogeo.prediction import plot_data

    return plot_data.picture(predictive, None, _axis_names(task))


def _axis_names(task: Problem) -> dict[str, str]:
    less = "" if task.threshold is None else f" - {task.threshold:.12g}"
    return {name: heading + less * (name in task.model.variables) for name, heading in task.headings.items()}


def _plot(given: Options, task: Problem, fitted: Fit, case: Case) -> Any:
    from infogeo.estimation import plot_data
    from infogeo.prediction.result import predict_from

    binary = plot_data.is_binary(task.model)
    usual = "residuals" if task.covariates and (binary or not case) else "probability"
    usual = "density" if len(task.model.variables) > 1 or (binary and len(task.covariates) < 2) else usual
    if (kind := given["kind"] or usual) == "density":
        plugin = predict_from(fitted, "plugin", None, "balanced", np.random.default_rng(0))
        return picture(plugin.given(case) if case else plugin, task)
    name, scale = next(iter(task.headings.values())), {}
    if kind == "return-level":
        scale = {"rate": task.yearly_rate(), "threshold": task.threshold}
    else:
        name = next(iter(_axis_names(task).values()))
    return plot_data.picture(fitted, kind, None, case or None, given["level"], given["seed"], name, **scale)


def fit(given: Options) -> None:
    """Do what `infogeo fit` asks."""
    if given["kind"] and not given["plot"]:
        raise ArgumentError("--kind says what --plot draws: name a file with that.")
    task, texts = problem(given), list(given["quantities"])
    places = cases(given["given"], task, required=False)
    with inputs.reading(given):
        fitted = ig.fit(**task.arguments, estimator=given["estimator"])
    names = ["standard_errors", "log_likelihood", "aic"]
    names[1:1] = ["bias_corrected"] * (given["estimator"] == "ml")
    result, heading = describe(
        given, task, fitted, names + ["covariance", "robust_covariance"] * given["as_json"]
    )
    result |= {key: given[key] for key in ("estimator", "level", "side", "interval", "seed")}
    blocks, table = [], []
    for case in places * bool(texts):
        values = [float(fitted.value(text, case or None)) for text in texts]
        own = {"quantity": texts, "estimate": values} | bounds(given, fitted, texts, case)
        result.setdefault("quantities", []).extend(
            ({"given": case} if case else {}) | row for row in output.records(own)
        )
        table += [(text + where(case), row) for text, row in zip(texts, output.records(own), strict=True)]
        blocks.append([f"Quantities{where(case)}", *shown(given, own)])
    try:
        ends = bounds(given, fitted, list(fitted.parameters), {})
        result |= {side: dict(zip(fitted.parameters, each, strict=True)) for side, each in ends.items()}
    except InfogeoError as error:
        result["notes"].append(f"Note: the parameters have no confidence bounds: {error}")
    closing = [
        f"Log-likelihood {fitted.log_likelihood:.4f}, AIC {fitted.aic:.4f}",
        *test_of_fit(given, fitted, result),
    ]
    closing += [bounds_note(given, fitted)] * bool(texts or result.keys() & {"lower", "upper"})
    estimates = parameter_table(result)
    every = {
        key: [*column, *[(row | {"parameter": name}).get(key) for name, row in table]]
        for key, column in estimates.items()
    }
    output.write_files(given, every, lambda: _plot(given, task, fitted, places[0]))
    output.finish(
        given,
        result,
        [heading, shown(given, estimates), *blocks, closing, output.paragraphs(result["notes"])],
    )
