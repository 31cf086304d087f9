"""Quadrature nodes for the mass beyond each censoring time.

Panels lie along t, in which x moves off from the time exponentially, or closes exponentially on a finite end.
Without covariates all rows share one line of panels, from each time to the next, to be summed from the right.
For a count, a panel is one value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from infogeo.compiler.log_density import Columns, compile_for, log_density
from infogeo.errors import PrecisionError
from infogeo.model import Model

_NODES, _WEIGHTS = legendre.leggauss(10)
_LAST_COEFFICIENTS = legendre.legvander(_NODES, 9)[:, 8:] * [8.5, 9.5]
_KNOTS = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 9, 14, 20, 27, 34, 50, 80, 130, 210, 340])
_LAST_BOUNDED_KNOT = 34  # beyond, x is its upper end to the last digit
_TOLERANCE = 1e-13
_NEGLIGIBLE = -100.0  # the logarithm of a share of a tail that no resample will need
_MOST_PANELS = 5_000_000


@dataclass(frozen=True)
class Layout:
    nodes: list[np.ndarray]  # the columns, (panels, nodes)
    log_weights: np.ndarray
    firsts: np.ndarray  # each row's first panel
    lasts: np.ndarray  # each row's last panel, whose mass bounds what is cut off
    shared: bool


class _Panels(NamedTuple):
    lines: np.ndarray
    left: np.ndarray
    right: np.ndarray


Shares = Callable[[_Panels], np.ndarray]


def roughness(masses: np.ndarray) -> np.ndarray:
    """Return each panel's error: its last Legendre coefficients, squared as Gauss doubles the degree."""
    if masses.shape[-1] == 1:
        return np.zeros(masses.shape[:-1])
    return ((masses @ _LAST_COEFFICIENTS) ** 2).sum(axis=-1) / (masses.sum(axis=-1) + 1e-300)


def _check_size(panels: float) -> None:
    if panels > _MOST_PANELS:
        raise PrecisionError(
            f"the censored rows need more than {_MOST_PANELS:,} pieces of quadrature. "
            "Use a model whose survival function has a closed form, or fewer censored rows."
        )


def _between(knots: np.ndarray, lines: int) -> _Panels:
    _check_size(lines * len(knots))
    owners = np.repeat(np.arange(lines), len(knots) - 1)
    return _Panels(owners, np.tile(knots[:-1], lines), np.tile(knots[1:], lines))


def _extend(shares: Shares, last: float, lines: int) -> _Panels:
    """Return a panel for each count, far enough past the `last` censoring time."""
    reach = 32
    while True:
        _check_size(last + reach)
        panels = _between(np.arange(last + reach + 1), lines)
        if shares(panels)[panels.right == last + reach].max() < _NEGLIGIBLE / 2:
            return panels
        reach *= 2


def _bisect(shares: Shares, panels: _Panels) -> _Panels:
    for _ in range(60):
        rough = np.flatnonzero(roughness(np.exp(shares(panels))) > _TOLERANCE)
        if not len(rough):
            break
        lines, left, right = panels
        _check_size(len(lines) + len(rough))
        middle = (left + right)[rough] / 2
        left, right = np.insert(left, rough + 1, middle), np.insert(right, rough, middle)
        panels = _Panels(np.insert(lines, rough, lines[rough]), left, right)
    return panels


@np.errstate(all="ignore")
def lay_out(model: Model, columns: Columns, parameters: np.ndarray, width: float) -> Layout:
    ((name, domain),) = model.variables.items()
    times, shared = columns[name], len(columns) == 1
    origins = times.min(keepdims=True) if shared else times
    arrays = [columns[symbol.name][: len(origins)] for symbol in model.column_symbols]
    (highs,) = compile_for(model, [domain.high]).fast(*arrays, *np.full(len(parameters), np.nan))
    bounded = bool(np.isfinite(highs).all())

    def place(panels: _Panels) -> tuple[Columns, np.ndarray]:
        """Return the nodes and their log-weights."""
        origin, high = origins[panels.lines, None], highs[panels.lines, None]
        half = (panels.right - panels.left)[:, None] / 2
        t = panels.left[:, None] + half * (1 + _NODES)
        if model.discrete:
            x = origin + panels.right[:, None]
            x, log_weights = np.fmin(x, high), np.where(x > high, -np.inf, 0.0)
        elif bounded:
            span = high - origin
            x, log_weights = origin - span * np.expm1(-t), np.log(span * half * _WEIGHTS) - t
        else:
            x, log_weights = origin + width * np.expm1(t), np.log(width * half * _WEIGHTS) + t
        return {key: column[panels.lines, None] for key, column in columns.items()} | {name: x}, log_weights

    def shares(panels: _Panels) -> np.ndarray:
        """Return each node's log-mass as a share of the smallest tail that it belongs to."""
        nodes, log_weights = place(panels)
        log_masses = log_density(model)(nodes, list(parameters)) + log_weights
        masses = np.logaddexp.reduce(log_masses, axis=1)
        if shared:
            totals = np.logaddexp.accumulate(masses[::-1])[::-1]
            totals = np.maximum(totals, totals[np.searchsorted(panels.left, starts.max())])
        else:
            totals = np.logaddexp.reduceat(masses, np.flatnonzero(panels.left == 0))[panels.lines]
        return np.nan_to_num(log_masses - totals[:, None], nan=-np.inf)

    starts = times - origins
    if model.discrete:
        panels = _extend(shares, starts.max(), len(origins))
    else:
        starts = -np.log1p(-starts / (highs - origins)) if bounded else np.log1p(starts / width)
        steps = np.minimum(_KNOTS, max(1.0, _LAST_BOUNDED_KNOT - starts.max()) if bounded else np.inf)
        panels = _bisect(shares, _between(np.union1d(starts, starts.max() + steps), len(origins)))
    needed = (shares(panels).max(axis=1) > _NEGLIGIBLE) | (panels.left <= starts.max())
    needed[1:] |= needed[:-1].copy()  # one more, to show that the rest is negligible
    panels = _Panels(*[array[needed] for array in panels])
    nodes, log_weights = place(panels)
    firsts = np.searchsorted(panels.left, starts) if shared else np.flatnonzero(panels.left == 0)
    ends = np.full(len(times), len(log_weights)) if shared else np.append(firsts[1:], len(log_weights))
    table = [nodes[symbol.name] for symbol in model.column_symbols]
    return Layout(table, log_weights, firsts, ends - 1, shared)
