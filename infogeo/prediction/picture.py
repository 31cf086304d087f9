"""The arrays behind a predictive's picture: its density and tail, or its band along the covariates."""

from typing import TYPE_CHECKING, Any

import numpy as np

from infogeo.plots.prediction import Band, Curves, Panel, draw_bands, draw_distributions
from infogeo.prediction.points import conditions
from infogeo.prediction.summary import spread_rows

if TYPE_CHECKING:
    from infogeo.prediction.distribution import Predictive

_POINTS, _ROWS, _DRAWS = 300, 100, 40_000
_FARTHEST = 1e-4


def _compared(p: "Predictive") -> dict[str, "Predictive"]:
    return {"plug-in": p.plugin} | ({} if p.method == "plugin" else {p.method: p})


def _grid(low: float, high: float, integer: bool) -> np.ndarray:
    x = np.geomspace(low, high, _POINTS) if 0 < 100 * low < high else np.empty(0)
    x = np.r_[x, np.linspace(low, high, _POINTS)]
    return np.unique(np.round(x) if integer else x)


def _one_variable(p: "Predictive") -> Panel:
    (name,), sample, integer = p.model.variables, p.fit.sample, p.model.discrete
    comparable = all(np.all(sample.columns[key] == value) for key, value in p.covariates.items())
    data = sample.columns[name] if comparable else np.empty(0)
    low, first, middle, third, high = np.ravel(p.ppf([0.002, 0.25, 0.5, 0.75, 0.998]))
    reach = 6 * (third - first) + 3 * integer  # a heavy tail must not squeeze the body out of sight
    low, high = min([low, *data[data.argsort()[:1]]]), max([high, *data[data.argsort()[-1:]]])
    body = _grid(max(low, first - reach), min(high, third + reach), integer)
    farthest = float(np.ravel(p.plugin.isf(min(_FARTHEST, 0.1 / sample.size)))[0])
    tail = _grid(middle - integer, max(farthest, high), integer)
    curves = {label: Curves(body, q.pdf(body), tail, q.sf(tail)) for label, q in _compared(p).items()}
    return Panel(name, integer, data, sample.censored if comparable else None, curves)


def _marginals(p: "Predictive") -> list[Panel]:
    """Return each variable's own distribution, from draws."""
    names, panels = list(p.model.variables), []
    draws = {label: q.rvs(_DRAWS, rng=0).reshape(-1, len(names)) for label, q in _compared(p).items()}
    for index, name in enumerate(names):
        integer, curves = p.model.variables[name].integer, {}
        low, middle, high, far = np.quantile(draws["plug-in"][:, index], [0.002, 0.5, 0.998, 0.9995])
        edges = np.linspace(low, high, 36)
        edges = np.unique(np.r_[np.round(edges), np.round(high) + 1]) - 0.5 if integer else edges
        tail = _grid(middle - integer, far, integer)
        for label, drawn in draws.items():
            x = np.sort(drawn[:, index])
            density = np.histogram(x, edges)[0] / (len(x) * np.diff(edges))
            beyond = 1 - np.searchsorted(x, tail, side="right") / len(x)
            curves[label] = Curves((edges[1:] + edges[:-1]) / 2, density, tail, beyond)
        data = np.empty(0) if conditions(p.model) else p.fit.sample.columns[name]
        panels.append(Panel(name, integer, data, None, curves))
    return panels


def _band(p: "Predictive", rows: dict[str, np.ndarray], observed: bool, ax: Any) -> Any:
    """Draw along the one covariate that varies, or else along the plug-in's prediction."""
    (name,), columns = p.model.variables, p.fit.sample.columns
    varying = [key for key, column in rows.items() if np.ptp(column) > 0]
    chosen = spread_rows(len(next(iter(rows.values()))), 20 * _ROWS)
    rows = {key: column[chosen] for key, column in rows.items()}

    def centre(q: "Predictive") -> np.ndarray:
        return q.mean() if p.model.discrete else q.median()

    label = varying[0] if len(varying) == 1 else "plug-in prediction"
    along = rows[label] if len(varying) == 1 else centre(p.plugin.given(rows))
    order = np.argsort(along)[spread_rows(len(along), _ROWS)]
    at, x = {key: column[order] for key, column in rows.items()}, along[order]
    if len(varying) == 1 and not p.model.domains[label].integer:
        at = {key: column[0] for key, column in at.items()} | {label: (x := np.linspace(x[0], x[-1], _ROWS))}
    shown = _compared(p.given(at))
    binary = p.model.discrete and p.model.variables[name].high - p.model.variables[name].low == 1
    bands = {
        key: Band(x, centre(q), *([] if binary else [q.interval(0.95), q.isf(1e-3)]))
        for key, q in shown.items()
    }
    data = (along, columns[name][chosen]) if observed else None
    return draw_bands(bands, data, (label, name), ax)


def picture(p: "Predictive", ax: Any) -> Any:
    names, given = conditions(p.model), p.covariates
    observed = any(name not in given for name in names)
    if len(p.model.variables) > 1:
        return draw_distributions(_marginals(p), ax)
    if not observed and all(column.size == 1 for column in given.values()):
        return draw_distributions([_one_variable(p)], ax)
    observed = observed and not p._given
    rows = [given[name] if name in given else p.fit.sample.columns[name] for name in names]
    return _band(p, dict(zip(names, np.broadcast_arrays(*rows), strict=True)), observed, ax)
