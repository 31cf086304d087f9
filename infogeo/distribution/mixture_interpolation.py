"""A smooth mixture's log-density or quantile at many points, from a few Chebyshev nodes among them.

Runs of neighbouring points are halved in width until their series has converged to 12 digits. A member could
hide between the nodes only by being narrow, so each must first be seen at two places. The rest is summed
directly.
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.polynomial import chebyshev

from infogeo.compiler.log_density import Columns, log_density
from infogeo.distribution.mixture import Mixture
from infogeo.model.linked import base_of
from infogeo.model.structure import is_smooth
from infogeo.quadrature.integrand import ends_and_breakpoints

_NODES = chebyshev.chebpts2(33)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1)).T
_SHORTEST_RUN, _FIRST_RUNS = 3 * len(_NODES), 4
_FEWEST_MEMBERS = 200
_CONVERGED, _CONVERGED_QUANTILE = 2e-13, 1e-10
_UNSEEN = 20.0  # a member this far below the mixture, in logarithms, leaves no trace in the series


def _bulk(source: Mixture, given: Mapping[str, float], x: np.ndarray) -> np.ndarray | None:
    """Return five places across the central member's bulk, if every member shows at two of them."""
    (name,), evaluate = source.model.variables, log_density(source.model)
    central = evaluate({**given, name: x}, list(source.members[0]))
    bulk = x[central >= central.max() - 2]
    places = np.linspace(bulk[0], bulk[-1], 5)
    logs = evaluate({**given, name: places[:, None]}, list(source.members.T))
    return places if bulk[0] < bulk[-1] and np.all((logs > logs[:, :1] - _UNSEEN).sum(axis=0) >= 2) else None


def _fill(
    evaluate: Callable[[np.ndarray], np.ndarray], u: np.ndarray, converged: float = _CONVERGED
) -> np.ndarray:
    """Return a function at the sorted points, or NaN where it would take too many nodes."""
    values, spare = np.full(len(u), np.nan), len(u) // 3
    cuts = np.linspace(0, len(u), _FIRST_RUNS + 1).astype(int)
    runs = np.column_stack([cuts[:-1], cuts[1:]])
    while len(runs) and (spare := spare - len(runs) * len(_NODES)) > 0:
        middle, half = (u[runs[:, 1] - 1] + u[runs[:, 0]]) / 2, (u[runs[:, 1] - 1] - u[runs[:, 0]]) / 2
        series = evaluate(middle[:, None] + half[:, None] * _NODES) @ _TO_SERIES
        done = np.abs(series[:, -4:]).max(axis=1) < converged * np.clip(np.abs(series[:, 0]), 1, 100)
        for (first, last), centre, width, terms in zip(
            runs[done], middle[done], half[done], series[done], strict=True
        ):
            values[first:last] = chebyshev.chebval((u[first:last] - centre) / width, terms)
        spare += np.diff(runs[done]).sum() // 2
        first, last = runs[~done].T
        cut = np.clip(np.searchsorted(u, middle[~done]), first + 1, last - 1)
        runs = np.column_stack([np.r_[first, cut], np.r_[cut, last]])
        runs = runs[runs[:, 1] - runs[:, 0] >= _SHORTEST_RUN]
    return values


@np.errstate(all="ignore")
def log_density_along(source: Mixture, given: Mapping[str, float], x: np.ndarray) -> np.ndarray:
    """Return the log-density of a mixture in one variable, at one row of covariates."""
    (name,), model, flat = source.model.variables, source.model, x.ravel()
    values = np.full(len(flat), np.nan)
    if (
        len(flat) >= _FIRST_RUNS * _SHORTEST_RUN
        and len(source.weights) >= _FEWEST_MEMBERS
        and not model.discrete
    ):
        low, high, _, has_breaks = ends_and_breakpoints(model, name, given, list(source.members.T))
        inside = np.flatnonzero((flat > low.min()) & (flat < high.max()))
        inside = inside[np.argsort(flat[inside])]
        if not has_breaks and len(inside) and (bulk := _bulk(source, given, flat[inside])) is not None:
            # Logarithmic far from the bulk, and toward an end at zero.
            centre, width = (0, 1e-3 * flat[inside[0]]) if low.min() == 0 else (bulk[2], bulk[4] - bulk[2])
            values[inside] = _fill(
                lambda u: source.log_density({**given, name: centre + width * np.sinh(u)}),
                np.arcsinh((flat[inside] - centre) / width),
            )
    left = np.isnan(values)
    values[left] = source.log_density({**given, name: flat[left]})
    return values.reshape(x.shape)


@np.errstate(all="ignore")
def quantiles_along(source: Mixture, columns: Columns, exact: Callable[[Columns], np.ndarray]) -> np.ndarray:
    """Return a quantile at distinct rows in sorted order, or NaN. They must differ in one covariate alone."""
    varying, model = [name for name, column in columns.items() if np.ptp(column) > 0], source.model
    u = columns[varying[0]]
    if len(varying) > 1 or model.discrete or model.atoms or not is_smooth(base_of(model)):
        return np.full(len(u), np.nan)

    def rows(at: np.ndarray) -> Columns:
        return {name: np.full(at.size, column[0]) for name, column in columns.items()} | {
            varying[0]: at.ravel()
        }

    middle, *others = exact(rows(u[[len(u) // 2, len(u) // 4, 3 * len(u) // 4]]))
    unit = np.abs(others - middle).min()

    def central(at: np.ndarray) -> np.ndarray:
        return log_density(model)(
            {**rows(at), **dict.fromkeys(model.variables, middle)}, list(source.members[0])
        ).reshape(at.shape)

    # Where nodes would miss a narrow feature of the dependence, they miss it in one member's density too.
    seen = np.isclose(_fill(central, u), central(u), rtol=1e-9, atol=1e-9)
    found = _fill(lambda at: (exact(rows(at)).reshape(at.shape) - middle) / unit, u, _CONVERGED_QUANTILE)
    return np.where(seen, middle + unit * found, np.nan)
