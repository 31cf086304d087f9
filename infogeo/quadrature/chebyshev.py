"""Cover densities with polynomials, halving each panel until its error is small beside the tail beyond it.

That makes both tails accurate in relative terms, down to a chosen floor. For integers, a short run is summed
term by term, and a long one gets the polynomial whose means over the cells are the probabilities.
"""

from dataclasses import dataclass, fields

import numpy as np
from numpy.polynomial import chebyshev, legendre

from infogeo.quadrature.integrand import DensityBatch
from infogeo.quadrature.sinh_map import SinhMap

DEGREE = 20
TOLERANCE = 1e-9
# The end nodes are just inside, so that a jump at the end of a panel belongs to neither side.
_NODES = chebyshev.chebpts2(DEGREE + 1) * (1 - 1e-11)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, DEGREE)).T
_AREAS = chebyshev.chebval(1, chebyshev.chebint(np.eye(DEGREE + 1), lbnd=-1))
_GAUSS = legendre.leggauss(DEGREE // 2 + 1)
_SHORT_RUN = 96  # longer runs have distinct whole nodes
_COARSEST = 1e-2  # a panel with this share of its mass between two doubles is not worth halving
_LARGEST_NOISE = 1e-5  # the most rounding noise in a density that is accepted


@dataclass(frozen=True)
class Panels:
    """Chebyshev series for the density in u over [start, stop], with their masses and errors."""

    row: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    series: np.ndarray
    mass: np.ndarray
    error: np.ndarray
    noise: np.ndarray  # relative rounding error of the density itself
    grain: np.ndarray  # the mass that lies between neighbouring doubles

    def take(self, chosen: np.ndarray) -> "Panels":
        return Panels(*[getattr(self, field.name)[chosen] for field in fields(self)])


def _merge(*parts: Panels) -> Panels:
    joined = Panels(*[np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Panels)])
    return joined.take(np.lexsort((joined.start, joined.row)))


@dataclass(frozen=True)
class Integrand:
    """Densities in the coordinate u, each divided by exp(shift) to keep it in range."""

    densities: DensityBatch
    sinh_map: SinhMap
    shift: np.ndarray

    def logarithm(self, rows: np.ndarray, u: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the log-density in u, with x and log dx/du."""
        x, stretch = self.sinh_map.position(rows[:, None], u)
        value = self.densities.log_density(rows, x) + stretch - self.shift[rows, None]
        return np.where(value < np.inf, value, -np.inf), x, stretch


def _noise(integrand: Integrand, row: np.ndarray, start: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Return the roughness of the density on a tiny scale. Two places tell rounding from a kink."""
    offsets = width[:, None] * np.add.outer([0.3, 0.7], np.arange(8) / 2000).ravel()
    if integrand.densities.integer:
        steps = np.ceil(width / 2000)[:, None] * np.tile(np.arange(8), 2)
        offsets = np.round(np.outer(width, np.repeat([0.3, 0.7], 8))) + steps
    logs = integrand.logarithm(row, start[:, None] + offsets)[0].reshape(-1, 2, 8)
    return np.fmin(np.abs(np.diff(logs, 5)).max(axis=2).min(axis=1) / 10, _LARGEST_NOISE)


def _cell_series(width: np.ndarray, values: np.ndarray) -> np.ndarray:
    widths, which = np.unique(width, return_inverse=True)
    cells = _whole_nodes(widths)[..., None] + (_GAUSS[0] + 1) / 2
    basis = chebyshev.chebvander(2 * cells / widths[:, None, None] - 1, DEGREE)
    return np.einsum("pjk,pk->pj", np.linalg.inv(_GAUSS[1] / 2 @ basis)[which], values)


def _whole_nodes(width: np.ndarray) -> np.ndarray:
    return np.round(np.outer(width - 1, (_NODES + 1) / 2))


def _smooth(integrand: Integrand, row: np.ndarray, start: np.ndarray, stop: np.ndarray) -> Panels:
    integer, width = integrand.densities.integer, stop - start
    offsets = _whole_nodes(width) if integer else np.outer(width, (_NODES + 1) / 2)
    logs, x, stretch = integrand.logarithm(row, start[:, None] + offsets)
    values = np.exp(logs)
    series = _cell_series(width, values) if integer else values @ _TO_SERIES
    mass, last = np.maximum(series @ _AREAS * width / 2, 0), np.abs(series[:, -3:]).max(axis=1)
    noise = np.zeros(len(row))
    level = (last > np.abs(series[:, -9:-3]).max(axis=1) / 30) & (last * width > TOLERANCE * mass / 1e3)
    if np.any(level := level & (last * width < 10 * _LARGEST_NOISE * mass)):
        noise[level] = _noise(integrand, row[level], start[level], width[level])
    grain = np.ptp(np.exp(logs - stretch) * np.spacing(np.abs(x).min(axis=1))[:, None], axis=1)
    grain += np.spacing(np.maximum(-start, stop)) * np.ptp(values, axis=1)
    return Panels(row, start, stop, series, mass, last * width / 4, noise, 2 * grain)


def _cells(integrand: Integrand, row: np.ndarray, start: np.ndarray, stop: np.ndarray) -> Panels:
    counts = (stop - start).astype(int)
    row, start = np.repeat(row, counts), np.repeat(start - (np.cumsum(counts) - counts), counts)
    start = start + np.arange(len(start))
    mass = np.exp(integrand.logarithm(row, start[:, None])[0][:, 0])
    return Panels(
        row, start, start + 1, mass[:, None] * np.eye(1, DEGREE + 1), mass, *np.zeros((3, len(row)))
    )


def _fit(integrand: Integrand, row: np.ndarray, start: np.ndarray, stop: np.ndarray) -> list[Panels]:
    short = integrand.densities.integer & (stop - start <= _SHORT_RUN)
    kinds = ((_cells, short), (_smooth, ~short))
    return [fit(integrand, row[where], start[where], stop[where]) for fit, where in kinds if where.any()]


def masses_beside(panels: Panels, tails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mass below and the mass above each panel, each summed from its own end."""
    place = np.arange(len(panels.row)) - np.searchsorted(panels.row, panels.row) + 1
    padded = np.zeros((tails.shape[1], place.max() + 2))
    padded[:, 0], padded[:, -1] = tails
    padded[panels.row, place] = panels.mass
    above = np.cumsum(padded[:, ::-1], axis=1)[:, ::-1]
    return np.cumsum(padded, axis=1)[panels.row, place - 1], above[panels.row, place + 1]


def refine(
    integrand: Integrand, breaks: np.ndarray, tails: np.ndarray, floor: np.ndarray, budget: np.ndarray
) -> tuple[Panels, np.ndarray]:
    """Return panels between the rows × K sorted breaks, and which rows were finished within the budget."""
    row, place = np.nonzero(np.diff(breaks, axis=1) > 0)
    panels = _merge(*_fit(integrand, row, breaks[row, place], breaks[row, place + 1]))
    while True:
        below, above = masses_beside(panels, tails)
        beyond = np.maximum(np.minimum(below, above), floor[panels.row] * (below + panels.mass + above))
        grain = np.where(panels.mass > 0, panels.grain / panels.mass, 0)
        coarse = panels.error > np.maximum(TOLERANCE, 10 * (panels.noise + grain)) * beyond
        coarse &= (grain < _COARSEST) | (panels.error > panels.grain)
        spent = np.bincount(panels.row, (panels.error > 0) * (1.0 + coarse), len(breaks)) > budget
        split = coarse & ~spent[panels.row]
        if not split.any():
            return panels, np.bincount(panels.row, coarse, len(breaks)) == 0
        row, start, stop = panels.row[split], panels.start[split], panels.stop[split]
        middle = np.floor((start + stop) / 2) if integrand.densities.integer else (start + stop) / 2
        halves = _fit(integrand, np.r_[row, row], np.r_[start, middle], np.r_[middle, stop])
        panels = _merge(panels.take(~split), *halves)
