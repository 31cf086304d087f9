"""The intensity of a periodic Poisson process.

Each event counts with the weight 1/(the number of times that its phase was observed), so the window need
not be a whole number of periods. Thinning the events by half keeps the noise of their total, which
scaling a density's interval by N/t would lose.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from infogeo.arguments import scalars
from infogeo.errors import ArgumentError, DataError, LimitError
from infogeo.kernels import kernel_named
from infogeo.smoothing import clock, inputs, jumps, roots
from infogeo.smoothing.band import Band, PointMass
from infogeo.smoothing.bandwidth import margin, plug_in
from infogeo.smoothing.cells import FINE, Cells, Frame, cell_labels, merge
from infogeo.smoothing.exposure import Record, between, exposure, outages, overlap, phases_of
from infogeo.smoothing.intervals import Limits, across_jumps, limits
from infogeo.smoothing.peak import PeakSearch
from infogeo.smoothing.periods import between_periods
from infogeo.smoothing.smoother import Smoother
from infogeo.smoothing.ties import Untied, untie
from infogeo.subsampling import arguments

MAX_PERIODS = 1e12
# The default grid has a multiple of this many points, so that it holds every hour of a day or a week.
_GRID = 3 * 7 * 24
_WHOLE_LINE = np.array([[-np.inf, np.inf]])


def intensity(
    times: Any,
    period: Any = 1,
    window: Any = None,
    at: Any = None,
    level: float = 0.95,
    rng: Any = None,
    *,
    resamples: int = 2000,
    kernel: str = "gaussian",
    bandwidth: Any = None,
    simultaneous: bool = False,
    timezone: Any = None,
) -> Band:
    """Estimate the rate of events over one period, by debiased half-sampling.

    For timestamps, phases are hours on the local clock since midnight (since Monday, for a week), and
    rates are events per hour. For numbers, both are in the numbers' own unit. If the periods
    differ by more than chance, the intervals come from the variation between them.

    Args:
        times: Numbers, timestamps or ISO 8601 text.
        period: A number or, for timestamps, a length of time such as "1d" or "1w".
        window: (start, end) of the recording, or a list of such stretches. By default, from the first
            event to the last, less any one-off gap that is too long to be chance.
        at: The phases of evaluation. For timestamps, hours or times such as "08:30". By default, a grid.
        level: The confidence level.
        rng: A seed or a generator.
        resamples: The number of halves.
        kernel: "gaussian" or "epanechnikov".
        bandwidth: In the unit of the phases, or a length of time. By default, a plug-in rule.
        simultaneous: Whether the level holds for all the phases at once.
        timezone: The local clock, such as "Asia/Taipei", if it is not the timestamps' own.
    """
    resamples = arguments.checked_resamples(resamples)
    level = arguments.checked_level(level, resamples)
    simultaneous = scalars.flag(simultaneous, "simultaneous")
    generator, shape_of_kernel = scalars.generator(rng), kernel_named(kernel)
    record, left_out = _without_outages(clock.read(times, period, window, timezone))
    length, n = record.period, len(record.times)
    _check_exposure(record)
    # Rounding lets times that tie on the clock tie as phases too.
    phases = np.round(phases_of(record.times, length) / length, 10) * length
    phases[phases >= length] = 0
    ordered = np.sort(phases)
    if n > 1 and ordered[-1] - ordered[0] <= 1e-9 * length:
        raise DataError(
            "all events fall at the same point of the period. Give times that are finer than the period."
        )
    untied = untie(phases, ordered, length)
    weights = 1 / np.maximum(exposure(record.spans, length, phases), 1)
    if untied.distinct.size:
        kept = ~np.isnan(untied.values)
        record, weights = replace(record, times=record.times[kept]), weights[kept]
        phases = untied.values[kept] % length % length
        ordered = np.sort(phases)
    every_jump = _jumps(record, ordered, weights, untied)
    found_jumps = [jump for jump in every_jump if jump.sure]
    places = [jump.place for jump in found_jumps]

    equivalent = shape_of_kernel.equivalent_bandwidth(1)
    if bandwidth is not None:
        if record.unit is not None and not isinstance(bandwidth, int | float):
            bandwidth = clock.duration("bandwidth", bandwidth)
        unit = inputs.bandwidths(bandwidth, 1) / equivalent
        if not 1e-12 * length <= unit[0] <= 10 * length:
            raise ArgumentError(
                f"a bandwidth of {bandwidth} is out of all scale with the period, {length:g}."
            )
    elif len(ordered) > 1 and ordered[0] < ordered[-1]:
        unit = plug_in([margin(ordered, ordered, period=length, step=untied.resolution, breaks=places)])[1]
    else:
        unit = np.array([length / 8])
    frame = Frame(np.zeros(1), unit)
    points, scaled_jumps = _points(at, record, unit[0]), tuple(jump.moved(0, unit[0]) for jump in found_jumps)
    smoother = Smoother(shape_of_kernel, _WHOLE_LINE, length / unit[0], jumps.breaks_of([scaled_jumps]))
    smoother = smoother.debiased(2 ** (-1 / 5))
    notes = [*record.notes, *untied.notes("the time", untied.resolution > unit[0] / 2)]
    if found_jumps:
        listed = ", ".join(f"{jump.stated % length:.5g}" for jump in found_jumps)
        notes.append(
            f"the rate may jump at {listed}{' hours' * bool(record.unit)}, so each side is smoothed apart."
        )

    cells, variation = Cells(phases[None], weights, weights), None
    if phases.size:
        positions = phases[None] / unit[0]
        homes = cell_labels(positions, FINE[1], weights, smoother.breaks)
        cells = merge(positions, homes, None, weights)
        variation, on_dispersion = between_periods(record, cells, homes, smoother, unit[0])
        notes += on_dispersion
    resampling = roots.Resampling(smoother, cells, None, resamples, generator)

    def limits_at(here: np.ndarray) -> Limits:
        nearby = np.min(
            [exposure(record.spans, length, (here[0] + shift) * unit) for shift in (-1, 0, 1)], axis=0
        )
        poisson = limits(resampling, roots.half_samples, here, np.maximum(nearby, 1), level, simultaneous)
        if variation is None:
            return poisson
        error, below, above = variation.margins(smoother, here, level, simultaneous)
        return replace(
            poisson,
            error=np.maximum(poisson.error, error),
            low=np.clip(poisson.estimate - below, 0, poisson.low),
            high=np.maximum(poisson.estimate + above, poisson.high),
        )

    found = across_jumps(limits_at, frame.inward(points % length), [scaled_jumps], smoother.period)
    doubtful = [jump for jump in every_jump if not jump.sure]
    found = found.widened(jumps.leeway(doubtful, points[0], unit[0], length))
    seed, resolution = int(generator.integers(2**63)), untied.resolution / unit[0]
    search = PeakSearch(
        smoother, cells, frame, bandwidth is not None, seed, scaled_jumps, resolution, variation=variation
    )
    return Band(
        at=points[0],
        estimate=found.estimate / unit,
        low=found.low / unit,
        high=found.high / unit,
        standard_error=found.error / unit,
        sparse=found.sparse,
        bandwidth=float(unit[0] * equivalent),
        level=level,
        simultaneous=simultaneous,
        method="debiased",
        kernel=shape_of_kernel.name,
        observations=n,
        resamples=resamples,
        names=(_axis_name(record),),
        shape=(points.shape[1],),
        notes=tuple(notes),
        masses=tuple(_point_mass(record, phase, count, level) for phase, count in untied.atoms),
        edges=(tuple(jump.stated % length for jump in found_jumps),),
        log_scale=(False,),
        window=clock.stretches_as_given(record.stretches, record.unit),
        outages=clock.stretches_as_given(left_out, record.unit),
        period=length,
        unit=record.unit,
        _search=search if phases.size else None,
    )


def _without_outages(record: Record) -> tuple[Record, np.ndarray]:
    """Take the outages out of a window that the user did not give, with any lone events beyond them."""
    gaps = np.empty((0, 2)) if record.stated else outages(record)
    if not gaps.size:
        return record, gaps
    stretches = between(gaps, *record.stretches[0])
    lone = stretches[:, 0] == stretches[:, 1]
    kept, notes = ~np.isin(record.times, stretches[lone]), record.notes
    if lone.any():
        first = clock.stretches_as_given(stretches[lone], record.unit)[0][0]
        notes += (
            f"stray events, with an outage between them and all others, are left out: {(~kept).sum():,}, "
            f"the first at {first}.",
        )
    spans, gaps = overlap(record.spans, stretches), between(stretches[~lone], *record.stretches[0])
    gaps = gaps[gaps[:, 0] < gaps[:, 1]]
    return replace(
        record, times=record.times[kept], stretches=stretches[~lone], spans=spans, notes=notes
    ), gaps


def _jumps(record: Record, ordered: np.ndarray, weights: np.ndarray, untied: Untied) -> list[jumps.Jump]:
    """Find the jumps of the rate. Events are thinned to one exposure, whose own steps are no jumps."""
    step = untied.step
    if len(untied.distinct) > 1 and not step:
        # Ties too fine to matter to a kernel would still pass for gaps between the events.
        step = float(np.quantile(np.diff(untied.distinct), 0.25))
        ordered = np.sort(ordered + step * np.random.default_rng(0).uniform(-0.5, 0.5, len(ordered)))
    if weights.size and weights.max() > 1.01 * weights.min():
        seen = np.maximum(exposure(record.spans, record.period, ordered), 1)
        kept = np.floor(np.cumsum(np.minimum(np.quantile(seen, 0.01) / seen, 1)))
        ordered = ordered[np.diff(kept, prepend=0) > 0]
    found = jumps.on_a_circle(ordered, record.period, step)
    return [replace(jump, stated=jumps.roundest(*jump.places[:3])) for jump in found]


def _points(at: Any, record: Record, bandwidth: float) -> np.ndarray:
    """Return the phases of evaluation. A window of several stretches may leave some unobserved."""
    if at is None:
        count = _GRID * min(math.ceil(2 * record.period / bandwidth / _GRID), 16)
        points = np.linspace(0, record.period, count, endpoint=False)[None]
    else:
        points = inputs.points(at if record.unit is None else clock.phases(at), ("at",))
    if not record.stated or len(record.stretches) == 1:
        return points
    seen = exposure(record.spans, record.period, points[0]) > 0
    if not np.any(seen) or (at is not None and not np.all(seen)):
        raise DataError(
            f"the window never covers the phase {points[0, np.argmin(seen)]:g}, so its rate is unknown. "
            "If no events can occur then, give a window that includes it."
        )
    return points[:, seen]


def _point_mass(record: Record, phase: float, count: int, level: float) -> PointMass:
    """Return the events per period at one instant, with the exact Poisson interval."""
    from scipy.special import gammaincinv

    tail, seen = (1 - level) / 2, max(float(exposure(record.spans, record.period, np.array(phase))), 1)
    low, high = (gammaincinv([count, count + 1], [tail, 1 - tail]) / seen).tolist()
    return PointMass(_axis_name(record), float(f"{phase:.8g}"), count / seen, low, high)


def _check_exposure(record: Record) -> None:
    if np.abs(record.spans).max(initial=0) > MAX_PERIODS * record.period:
        raise LimitError(
            f"the times are more than {MAX_PERIODS:g} periods from zero, too far for accurate phases."
        )
    periods = np.diff(record.spans).sum() / record.period
    # The first and last of N events fall short of the recording's ends by a few mean gaps.
    slack = 1e-9 if record.stated else 10 / max(len(record.times), 20)
    if periods < 1 - slack:
        raise DataError(
            f"the window covers {periods:.3g} of a period, so some phases were never observed. "
            "Give a window of at least one period, or a shorter period."
        )


def _axis_name(record: Record) -> str:
    if record.unit is None:
        return "time within the period"
    return {24: "hour of the day", 168: "hours since Monday 00:00"}.get(
        round(record.period), "hours into the period"
    )
