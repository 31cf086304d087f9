"""Geodesics of the α-connections between two members of a model, and the Fisher–Rao distance.

They are sought in coordinates that stretch each domain over the whole line, which suits a scale. Failing
that, they are sought in the parameters themselves, which suits an edge at a finite distance, such as a
Poisson's 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from infogeo.compiler.checked import CheckedProgram, compile_expressions
from infogeo.derivation.compiled import compiled
from infogeo.derivation.engine import METRIC, Engine, engine_of
from infogeo.derivation.quantities import QUANTITIES
from infogeo.errors import ArgumentError, PrecisionError
from infogeo.expectation.regularity import spelled
from infogeo.model import Model
from infogeo.model.bijections import Bijection, bijection
from infogeo.model.probes import Point
from infogeo.theory import geodesics
from infogeo.theory.tensors import scaled_inverse

_STENCIL = {1: 3 / 4, -1: -3 / 4, 2: -3 / 20, -2: 3 / 20, 3: 1 / 60, -3: -1 / 60}
_STEP = 4e-3  # of the differences, in the metric's own units
_LEAST_EIGENVALUE = 1e-9  # of the metric with a unit diagonal, at which a path still has its six digits


@dataclass(frozen=True, eq=False)
class _Chart:
    engine: Engine
    constants: tuple[float, ...]
    alpha: float
    stretched: bool

    def __reduce__(self) -> tuple[Any, ...]:
        return _coordinates_alone, (self.engine.model, self.alpha, self.stretched)

    @cached_property
    def maps(self) -> dict[sp.Symbol, Bijection]:
        """By coordinate. A parameter whose domain names another keeps its own value."""
        model, found = self.engine.model, {}
        for symbol in model.parameter_symbols:
            y = sp.Dummy(real=True)
            found[y] = bijection(model, symbol, y)
            if model.parameters[symbol.name].free_symbols or not (self.stretched or found[y].period):
                found[y] = Bijection("line", y, symbol)
        return found

    @cached_property
    def _forward(self) -> CheckedProgram:
        values = [each.value.diff(y, order) for order in range(3) for y, each in self.maps.items()]
        return compile_expressions(list(self.maps), values)

    def coordinates(self, point: Point) -> np.ndarray:
        return np.array([complex(each.inverse.xreplace(point)).real for each in self.maps.values()])

    def parameters(self, places: np.ndarray) -> np.ndarray:
        """Return the parameters, and their first and second derivatives in the coordinates."""
        found = np.reshape(self._forward.fast(*places), (3, *places.shape))
        for values, each, domain in zip(
            found[0], self.maps.values(), self.engine.model.parameters.values(), strict=True
        ):
            if each.period and domain.low.is_finite:
                turned = np.clip(
                    (values - float(domain.low)) % float(each.period), 1e-14, float(each.period) - 1e-14
                )
                values[:] = float(domain.low) + turned  # the cut itself is outside the domain
        return found

    def _tensors(self, names: list[str], parameters: np.ndarray) -> list[np.ndarray]:
        return compiled(self.engine)([QUANTITIES[name] for name in names], [*parameters, *self.constants])

    def _levi_civita(self, parameters: np.ndarray, metric: np.ndarray) -> np.ndarray:
        """By differences of the metric, which may exist where the third moments do not."""
        steps = _STEP / np.sqrt(np.diagonal(metric).T)
        shifts = np.einsum("ad,dn,k->adnk", np.eye(len(steps)), steps, list(_STENCIL))
        (nearby,) = self._tensors(["metric"], parameters[:, None, :, None] + shifts)
        slope = nearby @ np.array(list(_STENCIL.values())) / steps  # [a, b, c] is ∂_c g_ab
        return (np.einsum("acbn->abcn", slope) + np.einsum("bcan->abcn", slope) - slope) / 2

    def __call__(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parameters, first, second = self.parameters(places)
        if self.engine.has("e_connection") and self.engine.has("skewness"):
            metric, skewness, lowered = self._tensors(["metric", "skewness", "e_connection"], parameters)
            lowered = lowered + skewness * (1 - self.alpha) / 2
        else:
            (metric,) = self._tensors(["metric"], parameters)
            lowered = np.full((len(metric), *metric.shape), np.nan)
        if (
            self.alpha == 0
            and (lost := np.isnan(lowered).any(axis=(0, 1, 2)) & np.isfinite(metric[0, 0])).any()
        ):
            lowered[..., lost] = self._levi_civita(parameters[:, lost], metric[..., lost])
        inverse = scaled_inverse(metric, _LEAST_EIGENVALUE)
        symbols = np.einsum("cdn,abdn,an,bn,cn->cabn", inverse, lowered, first, first, 1 / first)
        symbols[(np.arange(len(places)),) * 3] += second / first
        return metric * first * first[:, None], symbols


def _coordinates_alone(model: Model, alpha: float, stretched: bool) -> _Chart:
    """Return all of a chart that a path needs once it is found."""
    return _Chart(engine_of(model), (), alpha, stretched)


@dataclass(frozen=True, eq=False)
class Geodesic:
    """A function of t in [0, 1] that gives the parameters by name. `length` is in the Fisher metric."""

    chart: _Chart
    path: geodesics.Path
    length: float

    def __call__(self, t: Any) -> dict[str, Any]:
        times = np.asarray(t, dtype=float)
        if not np.all((times >= 0) & (times <= 1)):
            raise ArgumentError("a geodesic runs from t = 0 to t = 1.")
        values = self.chart.parameters(self.path.at(times.ravel()))[0].reshape(-1, *times.shape)
        return {
            name: v if times.ndim else float(v)
            for name, v in zip(self.chart.engine.model.parameters, values, strict=True)
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw the path: in the plane of two parameters, and otherwise each parameter against t."""
        from infogeo.plots.geodesic import plot_geodesic

        return plot_geodesic(self, f"α = {self.chart.alpha:g}, length {self.length:.4g}", ax)

    def __repr__(self) -> str:
        start, end = (spelled(self(t)) for t in (0, 1))
        return f"Geodesic of α = {self.chart.alpha:g} from {start} to {end}, of length {self.length:.7g}"


def _verified(chart: _Chart, start: np.ndarray, end: np.ndarray) -> Geodesic | None:
    if not np.isfinite([start, end]).all():
        raise ArgumentError("both ends of a geodesic must lie inside the domains, not on an edge.")
    for place, each in enumerate(chart.maps.values()):
        if each.period:  # the shorter way round
            end[place] -= float(each.period) * round((end - start)[place] / float(each.period))
    if (start == end).all():
        return Geodesic(chart, geodesics.Path(start, np.zeros((len(start), 2))), 0.0)
    if (path := geodesics.geodesic(chart, start, end)) is None:
        return None
    if chart.alpha == 0 and not geodesics.is_shortest_nearby(chart, path):
        return None
    return Geodesic(chart, path, geodesics.measured(chart, path)[0])


def geodesic(engine: Engine, a: Point, b: Point, alpha: float) -> Geodesic:
    """Return the geodesic between two points. For α = 0, no path near it is shorter."""
    model = engine.model
    if differing := [symbol.name for symbol in model.constant_symbols if a[symbol] != b[symbol]]:
        raise ArgumentError(f"{', '.join(differing)} is a constant, so it must be the same at both ends.")
    for point in (a, b):
        engine.check_mass(point)
        for quantity in (METRIC, *[QUANTITIES["m_connection"]] * (alpha != 0)):
            engine.numbers(quantity, point, None)
    for stretched in (True, False):
        chart = _Chart(engine, tuple(float(a[symbol]) for symbol in model.constant_symbols), alpha, stretched)
        with np.errstate(all="ignore"):
            if found := _verified(chart, chart.coordinates(a), chart.coordinates(b)):
                return found
    raise PrecisionError(
        f"no {'shortest path' if alpha == 0 else 'geodesic'} from {spelled(a)} to {spelled(b)} could be "
        "verified. It may leave the domains, or pass where the metric is singular. Try closer points."
    )
