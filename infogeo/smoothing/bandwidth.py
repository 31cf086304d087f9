"""Plug-in bandwidths for a Gaussian kernel.

The best bandwidth depends on ψ_k = ∫|ω|^(2k) |φ(ω)|² dω/(2π)^d, where φ is the characteristic function:
ψ_2 is ∫(∇²f)². Two stages of pilot estimates start from a normal law (Wand and Jones, Kernel Smoothing,
section 3.6). φ comes from the data folded onto a circle many bandwidths long, so that an outlier cannot
stretch the grid.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from infogeo.errors import DataError

# By dimension: the bins along each axis, and how many of them make one bandwidth.
_GRID = {1: (4096, 8.0), 2: (256, 3.0), 3: (64, 1.5)}
# Below this many rounding steps, a narrower bandwidth widens the intervals and shows no more detail.
_ROUNDING_FLOOR = 0.3
# Intervals use this share of the plug-in bandwidth. Further passes are noisy, so they count only where they
# leave less than the upper of these shares of it, and count in full below the lower.
_SHARE = 0.75
_TRUSTED = (0.45, 0.6)
_CONVERGED = 0.9
# One in √n/64 sorted values keeps the count of a bin to well within its noise.
_THINNING = 64
_FINEST = 1e-15
_FEWEST_NEIGHBOURS = 4


@dataclass(frozen=True)
class Margin:
    """One coordinate of the data, as a bandwidth rule needs it.

    `quantiles` are every so many of the values in order, which is all that a rule for one axis needs.
    `step` is the length below which the values show no detail, or 0. The density jumps at `breaks`.
    """

    values: np.ndarray
    quantiles: np.ndarray
    centre: float
    scale: float
    step: float
    bounds: tuple[float, float]
    period: float | None
    breaks: tuple[float, ...]

    def pieces(self) -> list["Margin"]:
        """Return the stretches between the breaks that hold data, as margins with bounds."""
        ends = [self.bounds[0], *self.breaks, self.bounds[1]]
        parts = np.split(self.quantiles, np.searchsorted(self.quantiles, self.breaks))
        return [
            replace(self, quantiles=part, bounds=(low, high), breaks=())
            for part, low, high in zip(parts, ends, ends[1:], strict=False)
            if part.size
        ]


@dataclass(frozen=True)
class _Spectrum:
    squared_frequencies: np.ndarray
    power: np.ndarray
    bin_variance: float

    def functional(self, order: int, pilot: float) -> float:
        # Binning has already smoothed a little, which the pilot need not repeat.
        variance = max(pilot**2 - 2 * self.bin_variance, pilot**2 / 2)
        squares = self.squared_frequencies
        return float(self.power @ (squares**order * np.exp(-np.minimum(variance / 2 * squares, 200))))


def margin(
    values: np.ndarray,
    ordered: np.ndarray,
    bounds: tuple[float, float] = (-math.inf, math.inf),
    period: float | None = None,
    step: float = 0.0,
    breaks: Sequence[float] = (),
) -> Margin:
    """Describe one coordinate, given also in sorted order."""
    n = len(ordered)
    if period is not None and len(breaks):
        # A break opens the circle into a line.
        start, cut = breaks[0], np.searchsorted(ordered, breaks[0])
        ordered = np.concatenate([ordered[cut:], ordered[:cut] + period])
        return margin(ordered, ordered, (start, start + period), None, step, breaks[1:])
    centre = float(ordered[n // 2])
    # A break beyond the data is a bound to them.
    inner = tuple(place for place in breaks if ordered[0] < place <= ordered[-1])
    low = max([bounds[0], *(place for place in breaks if place <= ordered[0])])
    high = min([bounds[1], *(place for place in breaks if place > ordered[-1])])
    stride = max(math.isqrt(n) // _THINNING, 1)
    quantiles = ordered = ordered[stride // 2 :: stride]
    if period is not None:
        # Cut the circle opposite the mean direction, so that a peak at midnight stays in one piece.
        turns = np.exp(2j * np.pi / period * ordered[:: max(1, len(ordered) // 10_000)])
        cut = np.searchsorted(ordered, period * (np.angle(turns.mean()) / (2 * np.pi) + 0.5))
        ordered = np.concatenate([ordered[cut:], ordered[:cut] + period])
    scale = max(robust_scale(ordered), step / 2)
    return Margin(values, quantiles, centre, scale, step, (low, high), period, inner)


def plug_in(margins: list[Margin], derivative: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the bandwidths, one for each axis, that are best for estimates and for debiased intervals.

    The second is smaller, because a plug-in rule smooths over features that the sample barely shows.
    """
    d, n = len(margins), len(margins[0].values)
    scales = np.array([each.scale for each in margins])
    if d > 1:
        # Each margin's own rule gives the proportions, and the joint rule their common factor.
        alone = _bandwidth(_normal_functional(2, 1, 1), n, 1, 0)
        scales = np.array([plug_in([each])[0][0] for each in margins]) / alone
    floor = _ROUNDING_FLOOR * np.array([each.step for each in margins])

    # A normal start is far too wide for clusters that lie apart. So the rule is run again from the normal
    # law that is as rough as it found the data to be, until it settles.
    found = []
    for bandwidth in _passes(margins, scales, derivative):
        found.append(bandwidth)
        if (bandwidth * scales < floor).all():
            break
    if np.isfinite([each.bounds for each in margins]).any():
        # A mirror also hides a steep rise just inside a bound. Unless the data rule that out, the first
        # pass is made without it too.
        free = [
            replace(each, bounds=_clear_jumps(each, found[0] * scale))
            for each, scale in zip(margins, scales, strict=True)
        ]
        found[0] = min(found[0], next(_passes(free, scales, derivative)))

    widths = np.array([each.period or 2 * (each.bounds[1] - each.bounds[0]) for each in margins])
    first, last = found[0], found[-1]
    trust = np.interp(last / first, _TRUSTED, (1, 0))
    best = np.minimum((trust * last + (1 - trust) * first) * scales, widths / 8)
    return np.maximum(best, floor), np.maximum(_SHARE * best, floor)


def _clear_jumps(each: Margin, bandwidth: float) -> tuple[float, float]:
    """Keep the bounds right up to which plenty of data lie at a nearly even height."""

    def clear(bound: float) -> bool:
        distances = np.abs(each.quantiles - bound)
        near, nearest = (distances < bandwidth / 2).sum(), (distances < bandwidth / 16).sum()
        return bool(near * len(each.values) >= 60 * len(distances) and 0.6 < 8 * nearest / near < 1.6)

    low, high = each.bounds
    return low if clear(low) else -math.inf, high if clear(high) else math.inf


def _passes(margins: list[Margin], scales: np.ndarray, derivative: int) -> Iterator[float]:
    """Yield two-stage plug-in bandwidths, in units of the scales, each started from the one before."""
    d, n = len(margins), len(margins[0].values)
    reference = _bandwidth(_normal_functional(2 + derivative, 1, d), n, d, derivative)
    spread, binned_for = 1.0, math.inf
    while spread > _FINEST:
        if spread < binned_for / (3 if d == 1 else 1.5):
            spectrum, binned_for = _piecewise_spectrum(margins, scales, reference * spread), spread
        functional = _normal_functional(4 + derivative, spread, d)
        for order in (3 + derivative, 2 + derivative):
            pilot = (2 * _normal_moment(order, d) / (n * functional)) ** (1 / (2 * order + d + 2))
            functional = max(spectrum.functional(order, pilot), _normal_functional(order, 4, d))
        bandwidth = _bandwidth(functional, n, d, derivative)
        # In a small sample, further passes can end by taking each observation for a cluster of its own.
        if spread < 1 and n * (2 * bandwidth) ** d * spectrum.functional(0, bandwidth) < _FEWEST_NEIGHBOURS:
            return
        yield bandwidth
        if bandwidth > _CONVERGED * reference * spread:
            return
        spread = bandwidth / reference
    raise DataError(
        "the data have no smooth density at any scale that floating point can resolve. "
        "Remove values that stand for missing data, or take logarithms."
    )


def robust_scale(ordered: np.ndarray) -> float:
    """Return the smaller of the standard deviation and the normal scale of the quartiles."""
    n = len(ordered)
    quartiles = float(ordered[(3 * n) // 4] - ordered[(n - 1) // 4]) / 1.349
    unit = quartiles or float(ordered[-1] - ordered[0])
    if unit == 0:
        return 0.0
    with np.errstate(over="ignore"):
        deviation = float(np.clip((ordered - ordered[n // 2]) / unit, -1e100, 1e100).std(ddof=1))
    return unit * min(deviation, 1)


def _normal_moment(order: int, d: int) -> float:
    return math.prod(range(d, d + 2 * order, 2)) / (2 * math.pi) ** (d / 2)


def _normal_functional(order: int, scale: float, d: int) -> float:
    return _normal_moment(order, d) / (math.sqrt(2) * scale) ** (2 * order + d)


def _bandwidth(functional: float, n: int, d: int, derivative: int) -> float:
    power = d + 2 * derivative
    return (power * _normal_functional(derivative, 1, d) / (n * functional)) ** (1 / (power + 4))


def _piecewise_spectrum(margins: list[Margin], scales: np.ndarray, bandwidth: float) -> _Spectrum:
    """Add up the roughness of the stretches between the breaks, which only one dimension has."""
    if not margins[0].breaks:
        return _spectrum(margins, scales, bandwidth)
    pieces = margins[0].pieces()
    shares = [len(piece.quantiles) / len(margins[0].quantiles) for piece in pieces]
    spectra = [_spectrum([piece], scales, bandwidth) for piece in pieces]
    return _Spectrum(
        np.concatenate([each.squared_frequencies for each in spectra]),
        np.concatenate([share**2 * each.power for share, each in zip(shares, spectra, strict=True)]),
        float(np.dot(shares, [each.bin_variance for each in spectra])),
    )


def _spectrum(margins: list[Margin], scales: np.ndarray, bandwidth: float) -> _Spectrum:
    bins, resolution = _GRID[len(margins)]
    columns = [each.values if len(margins) > 1 else each.quantiles for each in margins]
    index = np.zeros(len(columns[0]), np.intp)
    lengths, mirrored = [], []
    for axis, (each, values, scale) in enumerate(zip(margins, columns, scales, strict=True)):
        # Mirroring the data in a bound that they reach hides the jump there, which smoothing corrects.
        reach = 3 * bandwidth * scale
        mirrors = [end for end in each.bounds if np.isfinite(end) and np.abs(values - end).min() < reach]
        length = bins * bandwidth / resolution * scale
        circle = each.period or (2 * (mirrors[1] - mirrors[0]) if len(mirrors) == 2 else None)
        if circle is not None:
            length = circle / max(1, math.floor(circle / length))
        with np.errstate(over="ignore"):
            place = (values - (mirrors[0] if mirrors else each.centre)) / (length / bins)
        index *= bins
        index += np.floor(np.clip(place, -(2.0**62), 2.0**62, out=place), out=place).astype(np.intp) & (
            bins - 1
        )
        lengths.append(length / scale)
        mirrored += [axis] if mirrors else []
    shares = np.bincount(index, minlength=bins ** len(margins)).reshape([bins] * len(margins)) / len(index)
    for axis in mirrored:
        shares = shares + np.flip(shares, axis)
    power = np.abs(np.fft.rfftn(shares)) ** 2 / (math.prod(lengths) * 2 ** len(mirrored))
    power[..., 1:-1] *= 2
    frequencies = [np.fft.fftfreq(bins, length / bins) for length in lengths]
    frequencies[-1] = frequencies[-1][: bins // 2 + 1]
    with np.errstate(over="ignore"):
        squares = np.ravel(sum((2 * np.pi * each) ** 2 for each in np.ix_(*frequencies)))
    kept = squares < (24 / bandwidth) ** 2 if len(margins) == 1 else squares < (8 / bandwidth) ** 2
    return _Spectrum(squares[kept], power.ravel()[kept], float(np.mean(np.square(lengths))) / bins**2 / 12)
