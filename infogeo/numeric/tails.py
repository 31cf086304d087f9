"""The likelihood of right-censored rows by quadrature, for a density with no survival function in closed form.

The nodes are laid once, near the estimate, and serve for every resample. Without covariates, the panels run
from each censoring time to the next and are summed from the right. Every evaluation measures its own error from
the last Legendre coefficients on each panel, and reports it as noise.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre

from infogeo.errors import PrecisionError
from infogeo.model import Model
from infogeo.numeric.coordinates import coordinates
from infogeo.numeric.density import (
    Columns,
    column_symbols,
    compile_for,
    log_density,
    stable_log_density,
    support_conditions,
)
from infogeo.numeric.likelihood import Frame, Jet
from infogeo.numeric.program import Program, assemble
from infogeo.numeric.stable import stabilise

_NODES, _WEIGHTS = legendre.leggauss(10)
_LAST_COEFFICIENTS = legendre.legvander(_NODES, 9)[:, 8:] * [8.5, 9.5]
_KNOTS = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 9, 14, 20, 27, 34, 50, 80, 130, 210, 340])
_TOLERANCE = 1e-13
_NEGLIGIBLE = -100.0  # the logarithm of a share of the tail that no resample will need
_MOST_PANELS = 5_000_000
_PIECE = 30_000


@lru_cache(maxsize=128)
def _jet_program(model: Model) -> tuple[Program, int]:
    """Return the program for l, l_a and l_ab in φ, followed by the number of conditions that end it."""
    chart, rows = coordinates(model), column_symbols(model)
    value = stabilise(stable_log_density(model).xreplace(chart.parameters))
    slopes = [value.diff(phi) for phi in chart.symbols]
    bends = [slopes[a].diff(chart.symbols[b]) for a, b in zip(*np.triu_indices(len(slopes)), strict=True)]
    moving = [c.xreplace(chart.parameters) for c in support_conditions(model) if c.has(*chart.parameters)]
    return assemble((*rows, *chart.symbols), [value, *slopes, *bends, *moving], rows), len(moving)


def _roughness(masses: np.ndarray) -> np.ndarray:
    """Return each panel's error. The rule is exact to twice the degree of the coefficients, hence the square."""
    if masses.shape[-1] == 1:
        return np.zeros(masses.shape[:-1])
    return ((masses @ _LAST_COEFFICIENTS) ** 2).sum(axis=-1) / (masses.sum(axis=-1) + 1e-300)


@dataclass(frozen=True)
class Tails:
    """Censored rows, as a part of a likelihood."""

    model: Model
    nodes: list[np.ndarray]  # the columns, (panels, nodes)
    log_weights: np.ndarray
    firsts: np.ndarray  # each row's first panel
    lasts: np.ndarray  # each row's last panel, whose mass bounds what is cut off
    shared: bool
    weights: np.ndarray

    def weighted(self, weights: np.ndarray) -> "Tails":
        return replace(self, weights=weights)

    def _gather(self, panels: np.ndarray) -> np.ndarray:
        if self.shared:
            return np.cumsum(panels[..., ::-1], axis=-1)[..., -1 - self.firsts]
        return np.add.reduceat(panels, self.firsts, axis=-1)

    def _rows(self, points: np.ndarray) -> Jet:
        """Return each row's jet in φ, with the axes (points, rows) last."""
        program, conditions = _jet_program(self.model)
        m, shape = len(points), (points.shape[1], *self.log_weights.shape)
        value, *rest = program.run([*self.nodes, *points[:, :, None, None]])
        for _ in range(conditions):
            value = np.where(rest.pop(), value, -np.inf)
        masses = np.broadcast_to(np.exp(value + self.log_weights), shape)
        empty = masses == 0
        if empty.any():
            rest = [np.where(empty, 0.0, term) if np.size(term) > len(masses) else term for term in rest]
        terms = [np.broadcast_to(term, shape) for term in rest]
        panels = masses.sum(axis=-1)
        survival = self._gather(panels)
        pulled = [masses * slope for slope in terms[:m]]
        gradient = self._gather(np.array([part.sum(axis=-1) for part in pulled])) / survival
        hessian = np.empty((m, *gradient.shape))
        for a, b, bend in zip(*np.triu_indices(m), terms[m:], strict=True):
            moment = self._gather(np.vecdot(masses, bend) + np.vecdot(pulled[a], terms[b]))
            hessian[a, b] = hessian[b, a] = moment / survival - gradient[a] * gradient[b]
        error = self._gather(_roughness(masses)) + panels[:, self.lasts]
        return Jet(np.log(survival), error / survival, gradient, hessian)

    def jet(self, points: np.ndarray, samples: np.ndarray, frame: Frame, derivatives: bool) -> Jet:
        stride = len(samples) if points.shape[1] == 1 else max(1, _PIECE // self.log_weights.size)
        pieces = []
        for first in range(0, len(samples), stride):
            chosen = samples[first : first + stride]
            weights = self.weights[chosen if len(self.weights) > 1 else 0 * chosen]
            rows = self._rows(points[:, first : first + stride])
            pieces.append([np.where(weights > 0, array * weights, 0).sum(axis=-1) for array in rows])
        value, noise, gradient, hessian = (np.concatenate(a, axis=-1) for a in zip(*pieces, strict=True))
        basis = frame.basis
        return Jet(value, noise, basis.T @ gradient, np.einsum("ai,ajt->ijt", basis, basis.T @ hessian))

    def scores(self, point: np.ndarray, frame: Frame) -> np.ndarray:
        return frame.basis.T @ self._rows(point[:, None]).gradient[:, 0]


def tails(model: Model, columns: Columns, parameters: np.ndarray, width: float) -> Tails:
    """Return the part for censored rows. `width` is the data's spread, and the nodes suit these parameters."""
    (name,) = model.variables
    times = columns[name]
    shared = len(columns) == 1
    origins = times.min(keepdims=True) if shared else times
    others = {key: column for key, column in columns.items() if key != name}
    end = model.variables[name].high
    arrays = [columns[symbol.name][: len(origins)] for symbol in column_symbols(model)]
    fixed = not end.free_symbols & set(model.parameter_symbols)
    highs = (
        compile_for(model, [end]).fast(*arrays, *parameters)[0] if fixed else np.full(len(origins), np.inf)
    )
    bounded = bool(np.isfinite(highs).all())

    def lay(
        owners: np.ndarray, left: np.ndarray, right: np.ndarray
    ) -> tuple[Columns, np.ndarray, np.ndarray]:
        """Return the nodes of panels in t, their log-weights and their log-masses."""
        origin, half = origins[owners, None], (right - left)[:, None] / 2
        t = left[:, None] + half * (1 + _NODES)
        if model.discrete:
            x, log_weights = origin + right[:, None], np.zeros_like(half)
        elif bounded:
            span = highs[owners, None] - origin
            x, log_weights = origin - span * np.expm1(-t), np.log(span * half * _WEIGHTS) - t
        else:
            x, log_weights = origin + width * np.expm1(t), np.log(width * half * _WEIGHTS) + t
        nodes = {name: x} | {key: column[owners, None] for key, column in others.items()}
        return nodes, log_weights, log_density(model)(nodes, list(parameters)) + log_weights

    def remaining(owners: np.ndarray, log_masses: np.ndarray) -> np.ndarray:
        """Return for each panel the log-mass of the smallest tail that it belongs to."""
        panels = np.logaddexp.reduce(log_masses, axis=1)
        if not shared:
            return np.logaddexp.reduceat(panels, np.searchsorted(owners, np.arange(len(origins))))[owners]
        totals = np.logaddexp.accumulate(panels[::-1])[::-1]
        return np.maximum(totals, totals[np.searchsorted(left, starts.max())])

    with np.errstate(all="ignore"):
        offsets = times - origins
        if model.discrete:
            starts, reach = offsets, 32.0
        else:
            starts = -np.log1p(-offsets / (highs - origins)) if bounded else np.log1p(offsets / width)
            steps = _KNOTS[34 - starts.max() >= _KNOTS] if bounded else _KNOTS
            knots = np.union1d(starts, starts.max() + steps)
        for _ in range(60):
            if model.discrete:
                _check_size(len(origins) * (starts.max() + reach))
                knots = np.arange(starts.max() + reach + 1)
            if model.discrete or _ == 0:
                owners = np.repeat(np.arange(len(origins)), len(knots) - 1)
                left, right = np.tile(knots[:-1], len(origins)), np.tile(knots[1:], len(origins))
            log_masses = lay(owners, left, right)[2]
            shares = np.nan_to_num(log_masses - remaining(owners, log_masses)[:, None], nan=-np.inf)
            if model.discrete:
                if shares[right == knots[-1]].max() < -50:
                    break
                reach *= 2
                continue
            rough = _roughness(np.exp(shares)) > _TOLERANCE
            if not rough.any():
                break
            _check_size(len(owners) + rough.sum())
            middle = (left + right)[rough] / 2
            places = np.flatnonzero(rough)
            owners = np.repeat(owners, 1 + rough)
            left, right = np.insert(left, places + 1, middle), np.insert(right, places, middle)
        needed = (shares.max(axis=1) > _NEGLIGIBLE) | (left <= starts.max())
        needed[1:] |= needed[:-1].copy()  # one more, to show that the rest is negligible
        owners, left, right = owners[needed], left[needed], right[needed]
        nodes, log_weights, _masses = lay(owners, left, right)
    firsts = np.searchsorted(left, starts) if shared else np.searchsorted(owners, np.arange(len(times)))
    lasts = np.full(len(times), len(left) - 1) if shared else np.append(firsts[1:], len(left)) - 1
    if model.discrete and bounded:
        log_weights = np.where(nodes[name] > highs[owners, None], -np.inf, log_weights)
        nodes = {**nodes, name: np.minimum(nodes[name], highs[owners, None])}
    table = [nodes[symbol.name] for symbol in column_symbols(model)]
    return Tails(model, table, log_weights, firsts, lasts, shared, np.ones((1, len(times))))


def _check_size(panels: float) -> None:
    if panels > _MOST_PANELS:
        raise PrecisionError(
            f"the censored rows' survival probabilities need more than {_MOST_PANELS:,} pieces of quadrature. "
            "Use a model whose survival function has a closed form, or fewer censored rows."
        )
