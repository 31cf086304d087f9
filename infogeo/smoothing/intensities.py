"""The intensity of a periodic Poisson process.

Each event counts with the weight 1/(the number of times that its phase was observed), so the window need
not be a whole number of periods. Thinning the events by half keeps the noise of their total, which
scaling a density's interval by N/t would lose.
"""

import math
from typing import Any

import numpy as np

from infogeo.arguments import scalars
from infogeo.errors import ArgumentError, DataError, LimitError
from infogeo.kernels import kernel_named
from infogeo.smoothing import clock, inputs, roots
from infogeo.smoothing.band import Band
from infogeo.smoothing.bandwidth import margin, plug_in
from infogeo.smoothing.cells import FINE, Cells, Frame, gather
from infogeo.smoothing.intervals import limits
from infogeo.smoothing.peak import PeakSearch
from infogeo.smoothing.smoother import Smoother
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
    rates are events per hour. For numbers, both are in the numbers' own unit.

    Args:
        times: Numbers, timestamps or ISO 8601 text.
        period: A number or, for timestamps, a length of time such as "1d" or "1w".
        window: (start, end) of the recording. By default, from the first event to the last.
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
    record = clock.read(times, period, window, timezone)
    length, n = record.period, len(record.times)
    _check_exposure(record, window is None)
    phases = np.sort(record.times % length % length)
    weights = 1 / np.maximum(record.exposure(phases), 1)

    equivalent, notes = shape_of_kernel.equivalent_bandwidth(1), [*record.notes, *_dispersion(record)]
    if n > 1 and np.ptp(phases) <= 1e-9 * length:
        raise DataError(
            "all events fall at the same point of the period. Give times that are finer than the period."
        )
    margins = [margin(phases, phases, period=length)] if n > 1 else []
    if bandwidth is not None:
        if record.unit is not None and not isinstance(bandwidth, int | float):
            bandwidth = clock.duration("bandwidth", bandwidth)
        unit = inputs.bandwidths(bandwidth, 1) / equivalent
        if not 1e-12 * length <= unit[0] <= 10 * length:
            raise ArgumentError(
                f"a bandwidth of {bandwidth} is out of all scale with the period, {length:g}."
            )
    elif margins:
        unit = plug_in(margins)[1]
    else:
        unit = np.array([length / 8])
    frame = Frame(np.zeros(1), unit)
    notes += [note for each in margins for note in each.notes("the time", unit[0])]

    if at is None:
        count = _GRID * min(math.ceil(2 * length / unit[0] / _GRID), 16)
        points = np.linspace(0, length, count, endpoint=False)[None]
    else:
        points = inputs.points(at if record.unit is None else clock.phases(at), ("at",))
    smoother = Smoother(shape_of_kernel, _WHOLE_LINE, length / unit[0]).debiased(2 ** (-1 / 5))
    cells = Cells(phases[None], weights, weights)
    if n:
        spread = (
            margins[0].unrounded(phases, unit[0], np.isinf(shape_of_kernel.radius)) if margins else phases
        )
        cells = gather(frame.inward(spread[None]), FINE[1], weights=weights)
    nearby = np.min([record.exposure(points[0] + shift * unit[0]) for shift in (-1, 0, 1)], axis=0)
    resampling = roots.Resampling(smoother, cells, None, resamples, generator)
    found = limits(
        resampling,
        roots.half_samples,
        frame.inward(points % length),
        np.maximum(nearby, 1),
        level,
        simultaneous,
    )
    search = PeakSearch(smoother, cells, frame, bandwidth is not None, int(generator.integers(2**63)))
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
        period=length,
        unit=record.unit,
        _search=search if n else None,
    )


def _check_exposure(record: clock.Record, window_from_events: bool) -> None:
    if np.abs(record.spans).max() > MAX_PERIODS * record.period:
        raise LimitError(
            f"the times are more than {MAX_PERIODS:g} periods from zero, too far for accurate phases."
        )
    periods = np.diff(record.spans).sum() / record.period
    # The first and last of N events fall short of the recording's ends by a few mean gaps.
    slack = min(10 / len(record.times), 0.5) if window_from_events else 1e-9
    if periods < 1 - slack:
        raise DataError(
            f"the window covers {periods:.3g} of a period, so some phases were never observed. "
            "Give a window of at least one period, or a shorter period."
        )


def _dispersion(record: clock.Record) -> list[str]:
    """Compare the variance of the counts in whole periods with their mean."""
    from scipy.special import chdtrc

    start, end = record.spans[0, 0], record.spans[-1, 1]
    periods = math.floor((end - start) / record.period + 1e-9)
    numbers = np.floor((record.times - start) / record.period)
    counts = np.unique(numbers[(numbers >= 0) & (numbers < periods)], return_counts=True)[1]
    if periods < 2 or not counts.size:
        return []
    mean = counts.sum() / periods
    ratio = (((counts - mean) ** 2).sum() + (periods - len(counts)) * mean**2) / (mean * (periods - 1))
    above = chdtrc(periods - 1, ratio * (periods - 1))
    if min(above, 1 - above) > 0.001 or 2 / 3 < ratio < 3 / 2:
        return []
    return [
        f"the counts per period are far from Poisson: their variance is {ratio:.3g} times their mean "
        f"({'overdispersed' if ratio > 1 else 'underdispersed'}), so the intervals may be too "
        f"{'narrow' if ratio > 1 else 'wide'}."
    ]


def _axis_name(record: clock.Record) -> str:
    if record.unit is None:
        return "time within the period"
    return {24: "hour of the day", 168: "hours since Monday 00:00"}.get(
        round(record.period), "hours into the period"
    )
