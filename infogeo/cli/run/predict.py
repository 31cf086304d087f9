"""The plug-in and a bagged predictive side by side: quantiles, return levels and probabilities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import click
import numpy as np

import infogeo as ig
from infogeo import results
from infogeo.cli import inputs, options, output
from infogeo.cli.inputs import Options
from infogeo.cli.observations import Problem, problem
from infogeo.cli.run import fit
from infogeo.errors import ArgumentError
from infogeo.model import Model
from infogeo.prediction.summary import notes

_QUANTILES = [0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999]
_FACTS = ("method", "sampling", "resamples", "redrawn", "at_boundary", "monte_carlo_error")
_FEW_VALUES = 12  # a variable with no more is shown by the probability of each


@dataclass(frozen=True)
class Question:
    """One table of the answer: its key in JSON, its title, what heads its rows, and how to fill a column."""

    key: str
    title: str
    argument: str
    points: Sequence[Any]
    answer: Callable[[Any], Any]


def predict(given: Options) -> None:
    """Do what `infogeo predict` asks."""
    task = problem(given)
    cases, questions = _cases(given["given"], task), list(_questions(given, task))
    with inputs.reading(given):
        settings = {name: given[name] for name in ("method", "resamples", "sampling")}
        bagged = ig.predictive(**task.arguments, **settings, rng=given["seed"])
    sides = {"plugin": bagged.plugin} | ({} if bagged.method == "plugin" else {"bagged": bagged})
    result, heading = fit.describe(given, task, bagged.fit, ["standard_errors"])
    blocks, rows = [heading + output.paragraphs(result["notes"], "  ")], []
    for case in cases:
        local = {name: side.given(case) if case else side for name, side in sides.items()}
        for question in questions:
            answers = {name: np.ravel(question.answer(side)).tolist() for name, side in local.items()}
            found = output.records({question.argument: question.points} | answers)
            result.setdefault(question.key, []).extend(
                ({"given": case} if case else {}) | row for row in found
            )
            blocks.append(_table(question, case, answers, task.model.discrete))
            for row in found:
                start = {f"given {name}": value for name, value in case.items()}
                rows.append(start | {"quantity": question.key, "at": row.pop(question.argument)} | row)
    result |= {"seed": given["seed"]} | {name: getattr(bagged, name) for name in _FACTS}
    closing = notes(bagged)
    result["notes"] += closing
    if "bagged" in sides:
        how = f"Bagged by the {bagged.method.replace('-', ' ')}" + " bootstrap" * bool(bagged.resamples)
        blocks.append(
            [how + f", with seed {given['seed']}" * bool(bagged.resamples), *output.paragraphs(closing, "  ")]
        )
    drawn = bagged.given(cases[0]) if cases[0] else bagged
    output.write_files(
        given, {name: [row[name] for row in rows] for name in rows[0]}, lambda: fit.picture(drawn, task)
    )
    output.finish(given, result, blocks)


def _cases(texts: Sequence[str], task: Problem) -> list[dict[str, float]]:
    """Return the covariates of each new observation. A name that comes again starts the next."""
    names = [*task.model.covariates, *task.model.constants]
    needed = {*task.model.covariates, *(name for name in names if task.arguments["data"][name].nunique() > 1)}
    cases: list[dict[str, float]] = [{}]
    try:
        pairs = options.pairs(texts)
    except click.BadParameter as error:
        raise ArgumentError(f"--given: {error.message}") from None
    roles = {heading.casefold(): role for role, heading in task.headings.items()}
    for word, text in pairs:
        name = word if word in names else roles.get(word.casefold(), word)
        if name in cases[-1]:
            cases.append({})
        cases[-1][name] = inputs.number(name, text)
    if any(not needed <= set(case) <= set(names) or set(case) != set(cases[0]) for case in cases):
        wanted = ",".join(f"{name}=VALUE" for name in names)
        raise ArgumentError(
            f"say where to predict, with --given {wanted}."
            if names
            else "this model has no covariates for --given."
        )
    return cases


def _questions(given: Options, task: Problem) -> Iterator[Question]:
    model = task.model
    if len(model.variables) > 1:
        yield from _joint_questions(given, model)
        return
    ((name, domain),) = model.variables.items()
    label = task.headings[name]
    quantiles, periods = given["quantiles"], given["periods"]
    values = [
        inputs.number("--at", part)
        for text in given["at"]
        for part in text.removeprefix(f"{name}=").split(",")
    ]
    if not (quantiles or periods or values):
        span = domain.high - domain.low
        if domain.integer and span.is_Integer and span < _FEW_VALUES:
            every = list(range(domain.low, domain.high + 1))
            yield Question(
                "probabilities",
                f"Probability of each value of {label}",
                "value",
                every,
                lambda p: p.pmf(every),
            )
            return
        quantiles = _QUANTILES
    if quantiles:
        yield Question(
            "quantiles",
            f"Quantiles of the next {label}",
            "probability",
            quantiles,
            lambda p: p.ppf(quantiles),
        )
    if periods:
        chances = 1 / np.array(periods)
        yield Question(
            "return_levels", f"Return levels of {label}", "period", periods, lambda p: p.isf(chances)
        )
    if values:
        if model.discrete:
            yield Question(
                "probabilities", f"Probability that {label} equals", "value", values, lambda p: p.pmf(values)
            )
        yield Question(
            "at_most", f"Probability that {label} is at most", "value", values, lambda p: p.cdf(values)
        )
        yield Question("above", f"Probability that {label} is above", "value", values, lambda p: p.sf(values))


def _joint_questions(given: Options, model: Model) -> Iterator[Question]:
    names = list(model.variables)
    points = [dict(options.pairs([text])) for text in given["at"]]
    if given["quantiles"] or given["periods"] or any(set(point) != set(names) for point in points):
        wanted = ",".join(f"{name}=VALUE" for name in names)
        raise ArgumentError(
            f"a model of several variables has no quantiles: ask for its density with --at {wanted}."
        )
    if not points:
        yield Question("means", "Means of the next observation", "variable", names, lambda p: p.mean())
        return
    columns = {name: [inputs.number(name, point[name]) for point in points] for name in names}
    key, title = ("probabilities", "Probability") if model.discrete else ("densities", "Density")
    yield Question(key, title, "value", given["at"], lambda p: (p.pmf if model.discrete else p.pdf)(columns))


def _table(
    question: Question, case: dict[str, float], answers: dict[str, list[float]], discrete: bool
) -> list[str]:
    where = ", ".join(f"{name} = {value:.12g}" for name, value in case.items())
    points = [point if isinstance(point, str) else f"{point:.15g}" for point in question.points]
    columns: dict[str, Any] = {name.replace("plugin", "plug-in"): values for name, values in answers.items()}
    every = [value for values in answers.values() for value in values]
    # A probability short of 1 is never rounded up to it.
    digits = max(4, results.digits_for([1.0], 1 - max((p for p in every if p < 1), default=0)) - 1)
    if question.key in ("quantiles", "return_levels", "means"):
        digits = results.digits_for(every, max(every) - min(every) if len(points) > 1 else np.inf)
    if discrete and question.key in ("quantiles", "return_levels"):
        columns = {name: [f"{value:.0f}" for value in values] for name, values in columns.items()}
    return [
        question.title + f", given {where}" * bool(case),
        *output.aligned({question.argument: points} | columns, digits),
    ]
