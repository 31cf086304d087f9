"""Events on the clock that they repeat by: plain numbers, or timestamps as hours of local time."""

import datetime
import re
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from infogeo.arguments.columns import by_name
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
    if not hasattr(times, "ndim"):  # as an array, a polars column would lose its time zone
        times = np.array(list(times) if hasattr(times, "dtype") else times, dtype=object)
    if times.ndim != 1:
        raise DataError("times must be one column of numbers or timestamps.")
    if not len(times) and window is None:
        raise DataError("there are no events. Give window to get an upper limit for their intensity.")
    first = next(iter(times), period)
    if not isinstance(first, str | datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        if timezone is not None:
            raise ArgumentError("timezone applies to timestamps, and times holds numbers.")
        return _numbers(times, period, window)
    return _timestamps(times, duration("period", period), window, timezone)


def duration(name: str, value: Any) -> float:
    """Return a length of time in hours."""
    import pandas as pd

    problem = ArgumentError(
        f'for timestamps, {name} must be a length of time such as "1d", "1w" or "30min", not {value!r}.'
    )
    if isinstance(value, str):
        if not re.search(r"[a-zA-Z:]", value):
            raise problem
        value = re.sub(r"(?i)weeks?\b", "W", value if re.search(r"\d", value) else f"1{value}")
        value = re.sub(r"(?<![a-zA-Z])[dwH]\b", lambda unit: unit[0].swapcase(), value)
        value = re.sub(r"^(\d+:\d\d)$", r"\1:00", value)
    elif not isinstance(value, datetime.timedelta | np.timedelta64):
        raise problem
    try:
        hours = pd.Timedelta(value) / pd.Timedelta(hours=1)
    except (ValueError, OverflowError) as error:
        raise problem from error
    if not hours >= 0 or (hours == 0 and name != "at"):
        raise problem
    return hours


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
    import pandas as pd

    try:
        zone = None if timezone is None else pd.Timestamp(0, tz=timezone).tz
    except (KeyError, TypeError, ValueError, OSError) as error:
        raise ArgumentError(f'timezone must be a name such as "Europe/Vienna", not {timezone!r}.') from error
    stamps, notes = _index(times, zone)
    zone = zone or stamps.tz
    if stamps.tz is not None:
        stamps = stamps.tz_convert(zone)
    try:
        ends = [stamps.min(), stamps.max()] if window is None else [_stamp(end) for end in window]
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"for timestamps, window must be two ISO 8601 dates or times: {error}") from error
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


def _stamp(value: Any) -> Any:
    import pandas as pd

    if not isinstance(value, str | datetime.date | np.datetime64) or pd.isna(value):
        raise TypeError(f"{value!r} is not a timestamp")
    return pd.to_datetime(value, format="ISO8601") if isinstance(value, str) else pd.Timestamp(value)


def _index(times: Any, zone: Any) -> tuple[Any, tuple[str, ...]]:
    import pandas as pd

    notes: tuple[str, ...] = ()
    try:
        with warnings.catch_warnings(action="error", category=FutureWarning):  # where pandas 3 raises
            stamps = pd.DatetimeIndex(pd.to_datetime(times, format="ISO8601"))
    except (TypeError, ValueError, FutureWarning):
        # Offsets that change with daylight saving do not fit into one index.
        try:
            each = [_stamp(time) for time in times]
        except (TypeError, ValueError) as error:
            raise DataError(
                f"times must be numbers, timestamps or ISO 8601 text such as 2024-03-31 08:15: {error}"
            ) from error
        if not all(stamp.tz for stamp in each):
            raise DataError(
                "some timestamps have a time zone and some have none. Give all or none one."
            ) from None
        stamps = pd.DatetimeIndex(
            [stamp.tz_convert(zone) if zone else stamp.tz_localize(None) for stamp in each]
        )
        if zone is None:
            notes = (
                "the timestamps have several UTC offsets, and each is read on its own clock. Give timezone "
                "to allow for the hours that a change of clocks skips or repeats.",
            )
    if stamps.hasnans:
        raise DataError(f"times has missing values: {stamps.isna().sum():,}. Remove them first.")
    return stamps, notes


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
