"""The plug-in, bagged and calibrated predictives side by side, with confidence bounds."""

from typing import Any

import numpy as np

import infogeo as ig
from infogeo import results
from infogeo.cli import inputs, output
from infogeo.cli.inputs import Options
from infogeo.cli.problem import Case, Problem, cases, problem, where
from infogeo.cli.questions import Question, questions
from infogeo.cli.run import fit
from infogeo.errors import InfogeoError
from infogeo.prediction.result import Predictive, predict_from
from infogeo.prediction.summary import notes

_FACTS = ("method", "sampling", "resamples", "redrawn", "at_boundary", "monte_carlo_error")
_SLOW_TO_BAG = 100_000  # rows times parameters, at which bagging is slow and no longer moves the plug-in


def _sides(given: Options, chosen: Predictive, remarks: list[str]) -> dict[str, Predictive | None]:
    """Return each column's predictive, or None where it cannot be had."""
    if chosen.method != "calibrated":
        return {"plugin": chosen.plugin, **({} if chosen.method == "plugin" else {"bagged": chosen})}
    if not chosen.calibrated:
        return {"plugin": chosen.plugin, "bagged": chosen, "calibrated": None}
    sides: dict[str, Predictive | None] = {"plugin": None, "bagged": None, "calibrated": chosen}
    try:
        sides["plugin"], found = chosen.plugin, chosen.fit
        if (
            given["as_json"]
            or given["csv"]
            or found.likelihood.distinct.rows * len(found.estimate) < _SLOW_TO_BAG
        ):
            rng = np.random.default_rng(given["seed"])
            sides["bagged"] = predict_from(found, "nonparametric", given["resamples"], given["sampling"], rng)
        else:
            remarks.append("With so many rows, bagging is slow. --method nonparametric asks for it.")
    except InfogeoError as error:
        remarks += [f"There is no bagged predictive: {error}"] * bool(sides["plugin"])
    return sides


def _answers(question: Question, sides: dict[str, Predictive | None], case: Case) -> dict[str, list[Any]]:
    """Return each side's column, and then those of the levels' Monte Carlo errors."""
    values, errors = {}, {}
    for name, side in sides.items():
        side = side.given(case) if side and case else side
        values[name] = np.ravel(question.answer(side)).tolist() if side else [None] * len(question.points)
        if side and side.resamples and question.levels and not side.model.discrete:
            errors[f"{name}_error"] = np.ravel(side.level_error(values[name])).tolist()
    return values | errors


def _table(
    given: Options, task: Problem, question: Question, case: Case, answers: dict[str, list[Any]]
) -> list[str]:
    points = [point if isinstance(point, str) else f"{point:.15g}" for point in question.points]
    answers = {name: values for name, values in answers.items() if None not in values}
    every = [value for name in ("plugin", "bagged", "calibrated") for value in answers.get(name, ())]
    digits = results.digits_for(every, max(every) - min(every) if len(points) > 1 else np.inf)

    def cell(value: float) -> str:
        if question.levels and task.model.discrete:
            return f"{value:.0f}"
        if question.levels or question.key == "means":
            return results.figure(value, digits)
        return results.figure(value, results.digits_for([1.0], 1 - value) - 1)  # never rounded up to 1

    columns = {question.argument: points}
    for name, values in answers.items():
        if not name.endswith("_error"):
            columns[name.replace("plugin", "plug-in")] = list(map(cell, values))
        if errors := answers.get(f"{name}_error"):
            columns[" " * len(columns) + "±"] = [
                results.figure(error, 2).removesuffix(".") for error in errors
            ]
    return [question.title + where(case), *output.aligned(fit.bound_headings(given, columns))]


def _how_drawn(given: Options, sides: dict[str, Predictive | None], result: Options) -> list[str]:
    lines = []
    for name in ("bagged", "calibrated"):
        if side := sides.get(name):
            method = "nonparametric" if side.method == "calibrated" else side.method.replace("-", " ")
            how = (
                f"Bagged by the {method}" + " bootstrap" * bool(side.resamples)
                if name == "bagged"
                else "Calibrated"
            )
            result["notes"] += (own := notes(side))
            lines += [
                how + f", with seed {given['seed']}" * bool(side.resamples),
                *output.paragraphs(own, "  "),
            ]
    return lines


def predict(given: Options) -> None:
    """Do what `infogeo predict` asks."""
    task = problem(given)
    places, asked = cases(given["given"], task), list(questions(given, task))
    remarks: list[str] = []
    with inputs.reading(given):
        settings = {name: given[name] for name in ("method", "resamples", "sampling")}
        chosen = ig.predictive(**task.arguments, **settings, rng=given["seed"])
        sides, found = _sides(given, chosen, remarks), chosen.inference
    result, heading = fit.describe(given, task, found, ["standard_errors"])
    estimates = fit.shown(given, fit.parameter_table(result)) if result["parameters"] else []
    blocks, rows = [heading, estimates + output.paragraphs(result["notes"], "  ")], []
    for case in places:
        for question in asked:
            answers = _answers(question, sides, case)
            if chosen.method == "calibrated" and (texts := question.quantities):
                try:
                    answers |= fit.bounds(given, found, texts, case, len(texts) // len(question.points))
                    remarks.append(fit.bounds_note(given, found))
                except InfogeoError as error:
                    remarks.append(f"Confidence bounds are left out: {error}")
            for name, values in answers.items():
                if name.endswith("_error"):
                    remarks.insert(0, "± is a level's Monte Carlo standard error.")
                elif question.levels and task.threshold and None not in values:
                    answers[name] = [value + task.threshold for value in values]
            records = output.records({question.argument: question.points} | answers)
            result.setdefault(question.key, []).extend(
                ({"given": case} if case else {}) | row for row in records
            )
            blocks.append(_table(given, task, question, case, answers))
            start = {f"given {name}": value for name, value in case.items()} | {"quantity": question.key}
            rows += [start | {"at": row.pop(question.argument)} | row for row in records]
    described = sides.get("bagged") or chosen
    result |= {key: given[key] for key in ("seed", "level", "side")} | {
        name: getattr(described, name) for name in _FACTS
    }
    blocks += [
        _how_drawn(given, sides, result) + output.paragraphs(dict.fromkeys(remarks)),
        fit.test_of_fit(given, found, result),
    ]
    result["notes"] += dict.fromkeys(remarks)
    table = {
        name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)
    }
    output.write_files(
        given, table, lambda: fit.picture(chosen.given(places[0]) if places[0] else chosen, task)
    )
    output.finish(given, result, blocks)
