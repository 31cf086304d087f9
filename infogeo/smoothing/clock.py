"""Events on the clock that they repeat by: plain numbers, or timestamps as hours of local time."""

import datetime
from numbers import Real
from typing import Any

import numpy as np

from infogeo.arguments.columns import by_name, refuse_rows, row_labels
from infogeo.arguments.times import duration, instant, time_zone, timestamps
from infogeo.errors import ArgumentError, DataError
from infogeo.smoothing import inputs
from infogeo.smoothing.exposure import Record

# A Monday at midnight, so that days start at 00:00 and weeks on Monday.
_EPOCH = np.datetime64("1970-01-05")
_HOUR = np.timedelta64(1, "h")


def read(times: Any, period: Any, window: Any, timezone: Any) -> Record:
    """Read events with their period and window, which must all be numbers or all be times."""
    window = None if window is None else _pairs(window)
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


def stretches_as_given(stretches: np.ndarray, unit: str | None) -> tuple[tuple[Any, Any], ...]:
    """Return (start, end) pairs of numbers, or of timestamps on the local clock."""
    if unit is None:
        return tuple((start, end) for start, end in stretches.tolist())
    import pandas as pd

    stamps = _EPOCH + np.round(stretches * 3.6e9).astype("m8[us]")
    return tuple((pd.Timestamp(start), pd.Timestamp(end)) for start, end in stamps)


def _pairs(window: Any) -> list[list[Any]]:
    def is_sequence(value: Any) -> bool:
        return np.iterable(value) and not isinstance(value, str)

    parts = list(window.to_numpy() if hasattr(window, "columns") else window) if is_sequence(window) else []
    pairs = [list(part) for part in parts] if all(map(is_sequence, parts)) else [parts]
    if not pairs or any(len(pair) != 2 or any(map(is_sequence, pair)) for pair in pairs):
        raise ArgumentError(f"window must be (start, end), or a list of such pairs, not {window!r}.")
    return pairs


def _numbers(times: Any, period: Any, window: Any) -> Record:
    if (
        not isinstance(period, Real)
        or isinstance(period, bool | np.timedelta64)
        or not 0 < float(period) < np.inf
    ):
        raise ArgumentError(f"for times given as numbers, period must be a positive number, not {period!r}.")
    values = inputs.in_range(times, "times", DataError)
    if window is None:
        stretches = np.array([[values.min(), values.max()]])
    else:
        stretches = np.array(_checked_window(values, inputs.in_range(window, "window").tolist()))
    return Record(np.sort(values), stretches, stretches, float(period), None, window is not None)


def _timestamps(times: Any, period: float, window: Any, timezone: Any) -> Record:
    zone = time_zone(timezone)
    stamps, notes = _index(times, zone)
    zone = zone or stamps.tz
    if stamps.tz is not None:
        stamps = stamps.tz_convert(zone)

    def on_clock(given: Any, early: bool) -> Any:
        end = given if window is None else instant(given)
        if end is None:
            raise ArgumentError(f"for timestamps, window must hold ISO 8601 dates or times, not {given!r}.")
        if zone is None:
            return end.tz_localize(None)
        if end.tz:
            return end.tz_convert(zone)
        return end.tz_localize(zone, ambiguous=early, nonexistent="shift_forward")

    pairs = [
        [on_clock(start, True), on_clock(end, False)]
        for start, end in window or [(stamps.min(), stamps.max())]
    ]
    if window is not None:
        pairs = _checked_window(stamps, pairs)
    stretches = np.array([[_hours(end) for end in pair] for pair in pairs])
    spans = np.concatenate([_spans(*pair) for pair in pairs])
    return Record(np.sort(_hours(stamps)), stretches, spans, period, "hour", window is not None, notes)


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


def _checked_window(times: Any, pairs: list[list[Any]]) -> list[list[Any]]:
    """Return the stretches in order, with those that touch or overlap joined."""
    joined: list[list[Any]] = []
    for start, end in sorted(pairs):
        if not start < end:
            raise ArgumentError(f"window must start before it ends, not run from {start} to {end}.")
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    inside = np.zeros(len(times), bool)
    for pair in joined:
        naive = getattr(times, "tz", True) is None
        start, end = (each.tz_localize(None) if naive else each for each in pair)
        inside |= (start <= times) & (times <= end)
    if outside := int((~inside).sum()):
        parts = f", in {len(joined):,} stretches," * (len(joined) > 1)
        raise DataError(
            f"the window from {joined[0][0]} to {joined[-1][1]}{parts} leaves out {outside:,} events. "
            "Widen it, or remove them."
        )
    return joined
