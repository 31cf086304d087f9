"""A probability density in one to three dimensions, with pointwise intervals or a simultaneous band."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from infogeo.arguments import scalars
from infogeo.errors import ArgumentError, DataError, LimitError
from infogeo.kernels import kernel_named
from infogeo.smoothing import inputs, roots
from infogeo.smoothing.band import Band
from infogeo.smoothing.bandwidth import Margin, margin, plug_in
from infogeo.smoothing.cells import FINE, Frame, gather
from infogeo.smoothing.grid import axis_grid
from infogeo.smoothing.intervals import limits
from infogeo.smoothing.peak import PeakSearch
from infogeo.smoothing.smoother import Smoother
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
            or one for each axis. By default, a plug-in rule.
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

    ordered = np.sort(values)
    if d == 1:
        values = ordered.copy()
    margins = [margin(values[axis], ordered[axis], tuple(support[axis])) for axis in range(d)]
    equivalent = shape_of_kernel.equivalent_bandwidth(d)
    if bandwidth is not None:
        widths = inputs.bandwidths(bandwidth, d)
    else:
        _check_spread(values, margins, names)
        widths = equivalent * plug_in(margins)[method == "debiased"]
    frame = Frame(np.array([each.centre for each in margins]), widths / equivalent)
    volume = _cell_volume(frame, support)

    if points is None:
        axes = [axis_grid(*axis, d) for axis in zip(ordered, frame.unit, support, strict=True)]
        points, shape = np.reshape(np.meshgrid(*axes, indexing="ij"), (d, -1)), tuple(map(len, axes))
    else:
        shape = (points.shape[1],)
    inside = ((support[:, :1] <= points) & (points <= support[:, 1:])).all(axis=0)

    for axis, each in enumerate(margins):
        values[axis] = each.unrounded(values[axis], frame.unit[axis], np.isinf(shape_of_kernel.radius))
    smoother = Smoother(shape_of_kernel, frame.inward(support))
    if method == "debiased":
        smoother = smoother.debiased(2 ** (-1 / (d + 4)))
    resampling = roots.Resampling(smoother, gather(frame.inward(values), FINE[d]), n, resamples, generator)
    found = limits(
        resampling, resampler, frame.inward(points[:, inside]), np.full(inside.sum(), n), level, simultaneous
    )
    curves, sparse = np.zeros((4, points.shape[1])), np.zeros(points.shape[1], dtype=np.bool_)
    curves[:, inside] = np.array([found.estimate, found.low, found.high, found.error]) / volume
    sparse[inside] = found.sparse

    search = PeakSearch(
        smoother, resampling.cells, frame, bandwidth is not None, int(generator.integers(2**63))
    )
    notes = [note for axis in zip(names, margins, ordered, frame.unit, strict=True) for note in _notes(*axis)]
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
        _search=search if d == 1 else None,
    )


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


def _check_spread(values: np.ndarray, margins: list[Margin], names: tuple[str, ...]) -> None:
    for name, each in zip(names, margins, strict=True):
        if each.scale == 0:
            raise DataError(f"all values of {name} are equal, so there is no density to estimate.")
    if len(values) > 1:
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


def _notes(name: str, axis: Margin, ordered: np.ndarray, bandwidth: float) -> list[str]:
    if notes := axis.notes(name, bandwidth):
        return notes
    # A smooth density fades out. If the data instead stop at full strength, the density jumps there.
    for end, bound, inward in zip(ordered[[0, -1]], axis.bounds, (1, -1), strict=True):
        first, second = np.abs(np.diff(np.searchsorted(ordered, end + inward * bandwidth * np.arange(3))))
        if abs(end - bound) > bandwidth and first >= 15 and first / 3 < second < 1.5 * first:
            notes.append(
                f"{name} stops abruptly at {end:.6g}. If its density jumps there, give bounds: "
                "otherwise the intervals within three bandwidths of it miss."
            )
    return notes
