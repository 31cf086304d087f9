"""Events on the clock that they repeat by: plain numbers, or timestamps as hours of local time."""

import datetime
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from infogeo.arguments.columns import by_name, refuse_rows, row_labels
from infogeo.arguments.times import duration, instant, time_zone, timestamps
from infogeo.errors import ArgumentError, DataError
from infogeo.smoothing import inputs

# A Monday at midnight, so that days start at 00:00 and weeks on Monday.
_EPOCH = np.datetime64("1970-01-05")
_HOUR = np.timedelta64(1, "h")


@dataclass(frozen=True)
class Record:
    """Events, and the (start, end) spans during which they were recorded.

    A change of clocks ends one span and starts another, so an hour can be skipped or seen twice.
    """

    times: np.ndarray
    spans: np.ndarray
    period: float
    unit: str | None
    notes: tuple[str, ...] = ()

    def exposure(self, phases: np.ndarray) -> np.ndarray:
        """Return how many times each phase came round while events were recorded."""
        total = np.zeros(np.shape(phases))
        for start, end in self.spans:
            whole, part = divmod(round((end - start) / self.period, 9), 1)
            total += whole + ((phases - start) % self.period < part * self.period)
        return total


def read(times: Any, period: Any, window: Any, timezone: Any) -> Record:
    """Read events with their period and window, which must all be numbers or all be times."""
    if window is not None and (
        isinstance(window, str) or not np.iterable(window) or len(window := list(window)) != 2
    ):
        raise ArgumentError(f"window must be (start, end), not {window!r}.")
    if len(named := by_name(times) or {}) == 1:
        (times,) = named.values()
    # As an array, a polars column would lose its time zone.
    if row_labels(times) is None and hasattr(times, "to_list") and not hasattr(times, "tolist"):
        times = times.to_list()
    if not hasattr(times, "ndim"):
        times = np.array(times, dtype=object)
    if times.ndim != 1:
        raise DataError("times must be one column of numbers or timestamps.")
    if not len(times) and window is None:
        raise DataError("there are no events. Give window to get an upper limit for their intensity.")
    first = next((time for time in times if time is not None and time is not np.ma.masked), period)
    if not isinstance(first, str | datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        if timezone is not None:
            raise ArgumentError("timezone applies to timestamps, and times holds numbers.")
        return _numbers(times, period, window)
    return _timestamps(times, duration("period", period), window, timezone)


def phases(at: Any) -> Any:
    """Turn times of day and lengths of time, among the points for timestamps, into hours."""
    if np.asarray(at).dtype.kind in "iuf":
        return at
    given = list(at) if np.ndim(at) else [at]
    texts = (each.isoformat() if isinstance(each, datetime.time) else each for each in given)
    return [each if isinstance(each, int | float) else duration("at", each) for each in texts]


def _numbers(times: Any, period: Any, window: Any) -> Record:
    if (
        not isinstance(period, Real)
        or isinstance(period, bool | np.timedelta64)
        or not 0 < float(period) < np.inf
    ):
        raise ArgumentError(f"for times given as numbers, period must be a positive number, not {period!r}.")
    values = inputs.in_range(times, "times", DataError)
    ends = np.array([values.min(), values.max()]) if window is None else inputs.in_range(window, "window")
    if window is not None:
        _check_window(values, *ends)
    return Record(values, ends[None], float(period), None)


def _timestamps(times: Any, period: float, window: Any, timezone: Any) -> Record:
    zone = time_zone(timezone)
    stamps, notes = _index(times, zone)
    zone = zone or stamps.tz
    if stamps.tz is not None:
        stamps = stamps.tz_convert(zone)
    ends = [stamps.min(), stamps.max()] if window is None else [instant(end) for end in window]
    if None in ends:
        raise ArgumentError(f"for timestamps, window must be two ISO 8601 dates or times, not {window!r}.")
    if zone is None:
        ends = [end.tz_localize(None) for end in ends]
    else:
        ends = [
            end.tz_convert(zone)
            if end.tz
            else end.tz_localize(zone, ambiguous=early, nonexistent="shift_forward")
            for end, early in zip(ends, (True, False), strict=True)
        ]
    if window is not None:
        _check_window(stamps, *(end if stamps.tz else end.tz_localize(None) for end in ends))
    return Record(_hours(stamps), _spans(*ends), period, "hour", notes)


def _index(times: Any, zone: Any) -> tuple[Any, tuple[str, ...]]:
    import pandas as pd

    labels = row_labels(times)
    refuse_rows(np.asarray(pd.isna(times)), labels, "times is missing", "Remove such rows.")
    if times.dtype.kind == "M":
        return pd.DatetimeIndex(times), ()
    times = list(times)
    typed = all(isinstance(time, datetime.date | np.datetime64) for time in times)
    if typed and len({str(getattr(time, "tzinfo", None)) for time in times}) == 1:
        return pd.DatetimeIndex(times), ()
    # Offsets that change with daylight saving do not fit into one index.
    stamps, zones = timestamps(list(map(str, times)), zone=zone)
    if stamps.hasnans:
        first = times[stamps.isna().argmax()]
        remedy = f"The first is {first!r}. Give numbers, timestamps or text in one form, such as ISO 8601."
        refuse_rows(stamps.isna(), labels, "times cannot be read", remedy)
    note = (
        "the timestamps have several UTC offsets, and each is read on its own clock. Give timezone "
        "to allow for the hours that a change of clocks skips or repeats."
    )
    return stamps, (note,) * (len(zones) > 1 and stamps.tz is None)


def _hours(stamps: Any) -> np.ndarray:
    return (stamps.tz_localize(None).to_numpy() - _EPOCH) / _HOUR


def _spans(start: Any, end: Any) -> np.ndarray:
    """Cut the window wherever the clocks change."""
    import pandas as pd

    if start.tz is None:
        return np.array([[_hours(start), _hours(end)]])

    def changes(first: Any, last: Any, step: str) -> list[tuple[Any, Any]]:
        instants = pd.date_range(first.floor("min"), last + pd.Timedelta(step), freq=step)
        offsets = instants.tz_convert(start.tz).tz_localize(None) - instants.tz_localize(None)
        return [
            (instants[index], instants[index + 1]) for index in np.flatnonzero(offsets[1:] != offsets[:-1])
        ]

    first, last = start.tz_convert("UTC"), end.tz_convert("UTC")
    jumps = [after for day in changes(first, last, "24h") for _, after in changes(*day, "1min")[:1]]
    cuts = [first, *(jump for jump in jumps if first < jump < last), last]
    starts = np.array([_hours(cut.tz_convert(start.tz)) for cut in cuts[:-1]])
    return np.column_stack([starts, starts + np.diff([_hours(cut) for cut in cuts])])


def _check_window(times: Any, start: Any, end: Any) -> None:
    if not start < end:
        raise ArgumentError(f"window must start before it ends, not run from {start} to {end}.")
    if outside := int(((times < start) | (times > end)).sum()):
        raise DataError(
            f"the window from {start} to {end} leaves out {outside:,} events. Widen it, or remove them."
        )
