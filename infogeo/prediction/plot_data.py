"""The arrays behind a predictive's picture: its density and tail, or its band along the covariates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from infogeo.estimation.fit import Fit
from infogeo.estimation.plot_data import is_binary
from infogeo.estimation.turnbull import turnbull
from infogeo.likelihood.given import conditions, given_columns
from infogeo.likelihood.observations import Observations
from infogeo.plots.prediction import Band, Curves, Panel, Recorded, draw_bands, draw_distributions
from infogeo.prediction.predictive import PredictiveDistribution

_POINTS, _ROWS, _DRAWS = 300, 100, 40_000
_FARTHEST = 1e-4


def _compared(p: PredictiveDistribution) -> dict[str, PredictiveDistribution]:
    own = {} if p.method == "plugin" else {p.method: p}
    return {"plug-in": p.plugin} | own if isinstance(p.inference, Fit) else own


def _reference(p: PredictiveDistribution) -> PredictiveDistribution:
    """Return the distribution that sets the axes: the plug-in, if there is one."""
    return next(iter(_compared(p).values()))


def _comparable(p: PredictiveDistribution) -> bool:
    """Tell whether the data were all seen under the conditions of the prediction."""
    columns = p.observations.columns
    return all(
        value.size == 1 and np.all(columns[key] == value)
        for key, value in given_columns(p.model, p.covariates).items()
    )


def _grid(low: float, high: float, integer: bool) -> np.ndarray:
    x = low + (high - low) * np.r_[np.linspace(0, 1, _POINTS), np.geomspace(1e-8, 1, _POINTS // 2)]
    return np.unique(np.round(x) if integer else x)


def spread_rows(count: int, most: int) -> np.ndarray:
    """Return the numbers of at most so many rows, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def _recorded(seen: Observations, integer: bool) -> Recorded:
    steps = turnbull(seen)
    beyond = steps.survival + steps.mass / 2 * ((steps.lower == steps.upper) & (not integer))
    return Recorded(seen.values, seen.weights, None if seen.complete else seen.censored, steps.upper, beyond)


def _one_variable(p: PredictiveDistribution) -> Panel:
    (name,), sample, integer = p.model.variables, p.observations, p.model.discrete
    comparable = _comparable(p)
    data = sample.values if comparable else np.empty(0)
    low, first, middle, third, high = np.ravel(p.ppf([0.002, 0.25, 0.5, 0.75, 0.998]))
    reach = 6 * (third - first) + 3 * integer  # a heavy tail must not squeeze the body out of sight
    low, high = min([low, *data[data.argsort()[:1]]]), max([high, *data[data.argsort()[-1:]]])
    farthest = float(np.ravel(_reference(p).isf(min(_FARTHEST, 0.1 / sample.size)))[0])
    if sample.limits is not None and len(data) and np.ptp(data) > 0:  # the bulk may lie far past the data
        high, farthest = (min(end, data.max() + 0.7 * np.ptp(data)) for end in (high, farthest))
    body = _grid(max(low, min(first, high) - reach), min(high, third + reach), integer)
    start = low if sample.limits is not None else middle - integer  # few failures may come before the median
    tail = _grid(start, max(farthest, high), integer)
    spread = third - first if farthest - middle > 40 * (third - first + integer) > abs(middle) / 10 else None
    curves = {label: Curves(body, q.pdf(body), tail, q.sf(tail)) for label, q in _compared(p).items()}
    return Panel(name, integer, _recorded(sample, integer) if comparable else None, curves, spread)


def _marginals(p: PredictiveDistribution) -> list[Panel]:
    """Return each variable's own distribution, from draws."""
    names, panels = list(p.model.variables), []
    draws = {label: q.rvs(_DRAWS, rng=0).reshape(-1, len(names)) for label, q in _compared(p).items()}
    for index, name in enumerate(names):
        integer, curves = p.model.variables[name].integer, {}
        low, middle, high, far = np.quantile(
            next(iter(draws.values()))[:, index], [0.002, 0.5, 0.998, 0.9995]
        )
        edges = np.linspace(low, high, 36)
        edges = np.unique(np.r_[np.round(edges), np.round(high) + 1]) - 0.5 if integer else edges
        tail = _grid(middle - integer, far, integer)
        for label, drawn in draws.items():
            x = np.sort(drawn[:, index])
            density = np.histogram(x, edges)[0] / (len(x) * np.diff(edges))
            beyond = 1 - np.searchsorted(x, tail, side="right") / len(x)
            curves[label] = Curves((edges[1:] + edges[:-1]) / 2, density, tail, beyond)
        own = Observations({name: p.observations.columns[name]}, counts=p.observations.counts)
        panels.append(Panel(name, integer, _recorded(own, integer) if _comparable(p) else None, curves))
    return panels


def _band(p: PredictiveDistribution, ax: Any, headings: Mapping[str, str]) -> Any:
    """Draw the data's rows and those given, along the one covariate that varies or else the prediction."""
    (name,), sample, given = p.model.variables, p.observations, given_columns(p.model, p.covariates)
    seen = spread_rows(sample.rows, 20 * _ROWS)
    rows = {key: sample.columns[key][seen] for key in conditions(p.model)}
    if given.keys() == rows.keys():
        wanted = np.broadcast_arrays(*[given[key].ravel() for key in rows])
        some = spread_rows(len(wanted[0]), 20 * _ROWS)
        rows = {key: np.r_[rows[key], column[some]] for key, column in zip(rows, wanted, strict=True)}
    varying = [key for key, column in rows.items() if np.ptp(column) > 0]

    def centre(q: PredictiveDistribution) -> np.ndarray:
        return q.mean() if p.model.discrete else q.median()

    label = varying[0] if len(varying) == 1 else "plug-in prediction"
    along = rows[label] if len(varying) == 1 else centre(replace(_reference(p), _given=rows))
    order = np.argsort(along)[spread_rows(len(along), _ROWS)]
    at, x = {key: column[order] for key, column in rows.items()}, along[order]
    if len(varying) == 1 and not p.model.domains[label].integer:
        at = {key: column[0] for key, column in at.items()} | {label: (x := np.linspace(x[0], x[-1], _ROWS))}
    bands = {
        key: Band(x, centre(q)) if is_binary(p.model) else Band(x, centre(q), q.interval(0.95), q.isf(1e-3))
        for key, q in _compared(replace(p, _given=at)).items()
    }
    label = label.removeprefix("[").removesuffix("]") if label[0] == "[" else label
    return draw_bands(
        bands,
        (along[: len(seen)], sample.columns[name][seen]),
        (headings.get(label, label), headings.get(name, name)),
        ax,
    )


def picture(p: PredictiveDistribution, ax: Any, headings: Mapping[str, str]) -> Any:
    """Draw the predictive. A variable or a covariate that has one of the `headings` is labelled by it."""
    names, given = conditions(p.model), given_columns(p.model, p.covariates)
    one_row = all(name in given and given[name].size == 1 for name in names)
    if len(p.model.variables) > 1:
        panels = _marginals(p)
    elif one_row and not (names and is_binary(p.model)):  # one probability says less than its curve
        panels = [_one_variable(p)]
    else:
        return _band(p, ax, headings)
    return draw_distributions([replace(each, name=headings.get(each.name, each.name)) for each in panels], ax)
