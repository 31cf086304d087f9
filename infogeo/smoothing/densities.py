"""A probability density in one to three dimensions, with pointwise intervals or a simultaneous band."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from infogeo.arguments import scalars
from infogeo.errors import ArgumentError, DataError, LimitError
from infogeo.kernels import kernel_named
from infogeo.smoothing import axes, inputs, roots
from infogeo.smoothing.band import Band, PointMass
from infogeo.smoothing.bandwidth import Margin, plug_in
from infogeo.smoothing.cells import FINE, Frame, gather
from infogeo.smoothing.intervals import Limits, across_jumps, limits
from infogeo.smoothing.jumps import breaks_of
from infogeo.smoothing.peak import PeakSearch
from infogeo.smoothing.smoother import Smoother
from infogeo.smoothing.ties import Untied, untie
from infogeo.subsampling import arguments

METHODS = ("debiased", "subsampling", "m-out-of-n", "smoothed", "naive")


def density(
    data: Any,
    at: Any = None,
    level: float = 0.95,
    resamples: int = 2000,
    rng: Any = None,
    *,
    method: str = "debiased",
    kernel: str = "gaussian",
    bandwidth: Any = None,
    bounds: Any = None,
    simultaneous: bool = False,
    size: int | None = None,
) -> Band:
    """Estimate a density, with intervals for the density itself and not for its smoothed version.

    Rounding and heaping are undone, and point masses are reported apart from the curve. The default method
    also finds where the density jumps, and smooths data that span orders of magnitude on a log scale.

    Args:
        data: n numbers, or an n × d array or table, with d up to 3.
        at: The points of evaluation. By default, a grid over the data.
        level: The confidence level.
        resamples: The number of resamples.
        rng: A seed or a generator.
        method: "debiased" for debiased half-sampling. The others cover less, and are for comparison:
            Futschik's "subsampling" (without replacement) and "m-out-of-n" (with replacement), and
            the "smoothed" and "naive" bootstraps.
        kernel: "gaussian" or "epanechnikov".
        bandwidth: The Gaussian kernel's standard deviation or the Epanechnikov's half-width: one number,
            or one for each axis. It is in the data's unit, and rules out a log scale.
            By default, a plug-in rule.
        bounds: The support, as (low, high) with None for no bound, or one such pair for each axis.
        simultaneous: Whether the level holds for all the points at once.
        size: The subsample size of Futschik's methods, by default n^(2/3).
    """
    values, names = inputs.observations(data)
    d, n = values.shape
    resamples = arguments.checked_resamples(resamples)
    level = arguments.checked_level(level, resamples)
    simultaneous = scalars.flag(simultaneous, "simultaneous")
    generator, shape_of_kernel = scalars.generator(rng), kernel_named(kernel)
    resampler, support = _resampler(method, size, n), inputs.bounds(bounds, values)
    points = None if at is None else inputs.points(at, names)

    untied, support, prepared = _prepared(values, names, support, method == "debiased", bandwidth is None)
    margins = [axis.margin for axis in prepared]
    equivalent = shape_of_kernel.equivalent_bandwidth(d)
    if bandwidth is not None:
        widths = inputs.bandwidths(bandwidth, d)
    else:
        _check_spread(margins, names)
        widths = equivalent * plug_in(margins)[method == "debiased"]
    frame = Frame(np.array([each.centre for each in margins]), widths / equivalent)
    scaled_support = np.array([axis.bounds for axis in prepared])
    volume = _cell_volume(frame, scaled_support)

    shape: tuple[int, ...] = () if points is None else (points.shape[1],)
    if points is None:
        grids = [
            np.clip(axis.grid(unit, d), *ends)
            for axis, unit, ends in zip(prepared, frame.unit, support, strict=True)
        ]
        points, shape = np.reshape(np.meshgrid(*grids, indexing="ij"), (d, -1)), tuple(map(len, grids))

    jumps = [
        tuple(jump.moved(origin, unit) for jump in axis.jumps)
        for axis, origin, unit in zip(prepared, frame.origin, frame.unit, strict=True)
    ]
    smoother = Smoother(shape_of_kernel, frame.inward(scaled_support), breaks=breaks_of(jumps))
    if method == "debiased":
        smoother = smoother.debiased(2 ** (-1 / (d + 4)))
    cells = gather(frame.inward(np.array([each.values for each in margins])), FINE[d], breaks=smoother.breaks)
    resampling = roots.Resampling(smoother, cells, n, resamples, generator)

    def resampled(here: np.ndarray) -> Limits:
        return limits(resampling, resampler, here, np.full(here.shape[1], n), level, simultaneous)

    def limits_at(places: np.ndarray) -> Limits:
        found = across_jumps(resampled, frame.inward(places), jumps)
        factors = [axis.leeway(*each) for axis, *each in zip(prepared, places, frame.unit, strict=True)]
        return found.widened(np.prod(factors, axis=0))

    curves, sparse = _on_the_data_scale(limits_at, points, prepared, support)
    curves /= volume
    seed, resolution = int(generator.integers(2**63)), margins[0].step / frame.unit[0]
    likely = tuple(jump.moved(frame.origin[0], frame.unit[0]) for jump in prepared[0].likely_edges)
    search = PeakSearch(
        smoother,
        cells,
        frame,
        bandwidth is not None,
        seed,
        jumps[0],
        resolution,
        prepared[0].scale,
        None,
        likely,
    )
    notes = [
        note
        for name, ties, axis, unit in zip(names, untied, prepared, frame.unit, strict=True)
        for note in ties.notes(name, axis.margin.step > unit / 2) + axis.notes(name)
    ]
    return Band(
        at=points[0] if d == 1 else points.T.copy(),
        estimate=curves[0].copy(),
        low=curves[1].copy(),
        high=curves[2].copy(),
        standard_error=curves[3].copy(),
        sparse=sparse,
        bandwidth=float(widths[0]) if d == 1 else widths,
        level=level,
        simultaneous=simultaneous,
        method=method,
        kernel=shape_of_kernel.name,
        observations=n,
        resamples=resamples,
        names=names,
        shape=shape,
        notes=tuple(notes),
        masses=tuple(
            _point_mass(name, value, count, n, level)
            for name, ties in zip(names, untied, strict=True)
            for value, count in ties.atoms
        ),
        edges=tuple(axis.edges for axis in prepared),
        log_scale=tuple(axis.scale.is_log for axis in prepared),
        _search=search if d == 1 else None,
    )


def _prepared(
    values: np.ndarray, names: tuple[str, ...], support: np.ndarray, adapt: bool, own_bandwidth: bool
) -> tuple[list[Untied], np.ndarray, list[axes.Axis]]:
    """Undo each coordinate's ties, and prepare the rows that lie on no point mass."""
    alone = len(values) == 1
    untied = [
        untie(ordered if alone else given, ordered, ends, seed)
        for seed, (given, ordered, ends) in enumerate(zip(values, np.sort(values), support, strict=True))
    ]
    rows = np.logical_and.reduce([~np.isnan(each.values) for each in untied])
    if rows.sum() < 2:
        name, ties = next(pair for pair in zip(names, untied, strict=True) if pair[1].atoms)
        listed = ", ".join(f"{value:.6g} ({count:,} times)" for value, count in ties.atoms[:5])
        raise DataError(
            f"{name} has little but point masses, at {listed}, so there is no density to estimate."
        )
    options = {"log": adapt and own_bandwidth, "edges": adapt, "inner": adapt and alone}
    if adapt:
        support = np.array([each.support(ends) for each, ends in zip(untied, support, strict=True)])
    return (
        untied,
        support,
        [axes.prepare(each, rows, ends, **options) for each, ends in zip(untied, support, strict=True)],
    )


def _on_the_data_scale(
    limits_at: Callable[[np.ndarray], Limits],
    points: np.ndarray,
    prepared: list[axes.Axis],
    support: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the estimate, its limits and its error as rows, and the marks of the sparse points."""
    inside = ((support[:, :1] <= points) & (points <= support[:, 1:])).all(axis=0)
    places, beyond, pole = points.copy(), np.zeros_like(inside), np.zeros_like(inside)
    for x, axis in zip(places, prepared, strict=True):
        for ends in axis.scale.infinite_at():
            pole |= inside & (min(ends) <= x) & (x <= max(ends))
        inside &= (axis.scale.low <= x) & (x <= axis.scale.high)
        held = axis.held(x)
        beyond |= held != x
        x[:] = held
    scaled = np.array([axis.scale.forward(x) for x, axis in zip(places, prepared, strict=True)])
    inside &= np.isfinite(scaled).all(axis=0)
    found = limits_at(scaled[:, inside])
    slopes = np.prod([axis.scale.slope(x[inside]) for x, axis in zip(places, prepared, strict=True)], axis=0)
    curves, sparse = np.zeros((4, len(inside))), pole.copy()
    curves[:, inside] = np.array([found.estimate, found.low, found.high, found.error]) * slopes
    sparse[inside] = found.sparse
    curves[:2, beyond], curves[2, pole] = 0, np.inf
    return curves, sparse


def _point_mass(name: str, value: float, count: int, n: int, level: float) -> PointMass:
    """Return the share with Clopper and Pearson's interval."""
    from scipy.special import betaincinv

    tail = (1 - level) / 2
    low, high = betaincinv([count, count + 1], [n - count + 1, n - count], [tail, 1 - tail]).tolist()
    return PointMass(name, value, count / n, low, high)


def _resampler(method: Any, size: Any, n: int) -> Callable[[roots.Resampling, np.ndarray], roots.Roots]:
    if not isinstance(method, str) or method not in METHODS:
        raise ArgumentError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    if method in ("subsampling", "m-out-of-n"):
        replace = method == "m-out-of-n"
        return partial(
            roots.subsamples, size=arguments.checked_size(size, n, replace), with_replacement=replace
        )
    if size is not None:
        raise ArgumentError(f"size applies to the methods subsampling and m-out-of-n, not to {method}.")
    if method == "naive":
        return partial(roots.subsamples, size=n, with_replacement=True)
    return roots.half_samples if method == "debiased" else roots.smoothed_resamples


def _check_spread(margins: list[Margin], names: tuple[str, ...]) -> None:
    for name, each in zip(names, margins, strict=True):
        if each.scale == 0:
            raise DataError(f"all values of {name} are equal, so there is no density to estimate.")
    if len(margins) > 1:
        values = np.array([each.values for each in margins])
        # Directions from one central observation: an outlier then weighs no more than any other.
        centre = values[:, np.abs(values[0] - margins[0].centre).argmin()]
        steps = Frame(centre, np.array([each.scale for each in margins])).inward(values)
        steps /= np.maximum(np.abs(steps).max(axis=0), 1)
        if np.linalg.matrix_rank(steps @ steps.T, rtol=1e-12) < len(values):
            raise DataError(
                "the data lie on a line or a plane, so they have no density. "
                "Drop a column that the others determine."
            )


def _cell_volume(frame: Frame, support: np.ndarray) -> float:
    if abs(np.log10(frame.unit).sum()) > 290:
        raise LimitError("the density is too large or too small for floating point. Change the data's unit.")
    if (frame.unit > 10 * np.diff(support)[:, 0]).any():
        raise ArgumentError("the bandwidth is more than ten times the distance between the bounds. Lower it.")
    return float(np.exp(np.log(frame.unit).sum()))
