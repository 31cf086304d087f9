"""What `infogeo predict` is asked for: quantiles, return levels and probabilities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from infogeo.cli import inputs, options
from infogeo.cli.inputs import Options
from infogeo.cli.problem import Problem, size
from infogeo.errors import ArgumentError
from infogeo.estimation.intervals import level_texts
from infogeo.model import Model

_QUANTILES = [0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999]
_FEW_VALUES = 12  # a variable with no more is shown by the probability of each


@dataclass(frozen=True)
class Question:
    """One table of the answer: its key in JSON, its title, what heads its rows, and how to fill a column."""

    key: str
    title: str
    argument: str
    points: Sequence[Any]
    answer: Callable[[Any], Any]
    quantities: Sequence[str] = ()  # what each row's confidence bounds are for: one text, or several alike

    @property
    def levels(self) -> bool:
        return self.key in ("quantiles", "return_levels")


def _return_levels(periods: list[float], task: Problem, label: str) -> Question:
    count, spacing = size(task.arguments), 1 / (task.yearly_rate() or 1)
    if task.threshold is not None and not task.years:
        raise ArgumentError(
            "return periods over a threshold need the record's length: give --years or --per-year."
        )
    if min(periods) <= spacing:
        raise ArgumentError(f"a return period must be above {spacing:.3g}, which is the time between rows.")
    chances = spacing / np.array(periods)
    texts = level_texts(chances, None if task.threshold is None else count)
    title = f"Return levels of {label}" + ", for periods in years" * bool(task.years)
    title += ", at the whole record's rate of peaks" * bool(task.covariates and task.threshold is not None)
    return Question("return_levels", title, "period", periods, lambda p: p.isf(chances), texts)


def questions(given: Options, task: Problem) -> Iterator[Question]:
    model = task.model
    if len(model.variables) > 1:
        yield from _joint_questions(given, model)
        return
    ((name, domain),) = model.variables.items()
    label, quantiles, periods = task.headings[name], given["quantiles"], given["periods"]
    above = "" if task.threshold is None else f", among those above {task.threshold:.12g}"
    values = [
        inputs.number("--at", part)
        for text in given["at"]
        for part in text.removeprefix(f"{name}=").split(",")
    ]

    def probabilities(key: str, title: str, points: Sequence[float], function: str) -> Question:
        x = [point - (task.threshold or 0) for point in points]
        texts = [f"{function}({each!r})" for each in x]
        return Question(key, title + above, "value", points, lambda p: getattr(p, function)(x), texts)

    if not (quantiles or periods or values):
        span = domain.high - domain.low
        if domain.integer and span.is_Integer and span < _FEW_VALUES:
            yield probabilities(
                "probabilities",
                f"Probability of each value of {label}",
                range(domain.low, domain.high + 1),
                "pdf",
            )
            return
        quantiles = _QUANTILES
    if quantiles:
        texts = [f"quantile({share!r})" for share in quantiles]
        yield Question(
            "quantiles",
            f"Quantiles of the next {label}{above}",
            "probability",
            quantiles,
            lambda p: p.ppf(quantiles),
            texts,
        )
    if periods:
        yield _return_levels(periods, task, label)
    if values:
        if model.discrete:
            yield probabilities("probabilities", f"Probability that {label} equals", values, "pdf")
        yield probabilities("at_most", f"Probability that {label} is at most", values, "cdf")
        yield probabilities("above", f"Probability that {label} is above", values, "sf")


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
