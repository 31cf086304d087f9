"""Timestamps, time zones and lengths of time, for the command and the API. Text is read whole or not at all.

A cell is split into a date, a time of day and a zone. All the dates of a column share one order of day,
month and year. pandas and polars are imported late, since many callers need neither.
"""

import re
from collections.abc import Sequence
from datetime import date, timedelta, timezone
from typing import Any

import numpy as np

from infogeo.errors import ArgumentError, DataError

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_MONTH, _WEEKDAY = (
    "(?:" + "|".join(f"{name}|{name[:3]}" for name in names.split()) + rf"|{more})\.?"
    for names, more in ((_MONTHS, "sept"), (_WEEKDAYS, "tues|thurs?"))
)
_FIELD = r"\d{1,4}(?:st|nd|rd|th|\.)?"
_DATE = (
    rf"(?:{_WEEKDAY},? )?(?:\d{{1,4}}(?:[-/]|\. ?)\d\d?(?:[-/]|\. ?)\d{{1,4}}|\d{{8}}"
    rf"|{_FIELD}[-/ ]?{_MONTH}[-/, ]*{_FIELD}|{_MONTH}[- ]{_FIELD}[-, ]+\d{{2,4}})"
)
MERIDIEM = re.compile(r"[ap](?:\.? ?m\.?)?", re.IGNORECASE)
_TIME = (
    r"(?P<hour>\d\d?)(?:(?P<colon>:)?(?P<minute>[0-5]\d)(?::?(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?)?"
    rf"(?: ?(?P<half>{MERIDIEM.pattern}))?"
)
CLOCK = re.compile(rf"(?=\d\d?(?::| ?[ap]\.? ?m)){_TIME}", re.IGNORECASE)
_OFFSET = re.compile(r"Z|UTC|GMT|(?:UTC|GMT)? ?([+-])(\d\d?)(?::?([0-5]\d))?", re.IGNORECASE)
ZONE = re.compile(r"Z|UTC|GMT|(?:UTC|GMT)? ?[+-]\d\d?(?::?\d\d)?|(?-i:[A-Z]{1,3}T|MES?Z|MSK)", re.IGNORECASE)
_TIME_AND_ZONE = rf"{_TIME}(?: Uhr| \+0000)?? ?(?P<zone>{ZONE.pattern})?"
# polars reads this pattern too.
TIMESTAMP = re.compile(rf"(?i)^(?P<day>{_DATE})(?:(?:T|:|,? +(?:at )?){_TIME_AND_ZONE})?$")
_ISO = r"^\d{4}-\d\d-\d\d[T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d+)?$"
_LENGTH = re.compile(
    r"(\d+(\.\d+)? *[^\W\d]+[, ]*)*(\d+:[0-5]\d:[0-5]\d(\.\d+)?)?|P(\d+[WD])*(T(\d+[HMS])+)?"
)
_LAST_SHORT_YEAR = 68  # POSIX's rule: 69 is 1969, and 68 is 2068


def timestamps(cells: Any, order: str | None = None, zone: Any = None) -> tuple[Any, list[str]]:
    """Return the cells as a DatetimeIndex, with NaT for each that is no time, and the zones that they name.

    Times with offsets from UTC keep them if there is only one, or a `zone` will convert them. Otherwise
    each stays on the clock that it was written by.
    """
    import pandas as pd
    import polars as pl

    text = pl.Series(cells, dtype=pl.String)
    if text.str.contains(_ISO).all():
        times = text.str.replace("T", " ").str.to_datetime("%F %T%.f", time_unit="us", strict=False)
        return pd.DatetimeIndex(times.to_numpy()), []
    if not text.str.contains(TIMESTAMP.pattern).all():
        text = text.str.normalize("NFKC").str.replace_many(["\n", "−"], [" ", "-"]).str.strip_chars()
    parts = text.str.extract_groups(TIMESTAMP.pattern).struct.unnest()
    calendar = _calendar(dict(parts["day"].drop_nulls().value_counts().sort("day").rows()), order)
    days = parts["day"].replace_strict(calendar, default=None, return_dtype=pl.Date)
    local = pd.DatetimeIndex(days.to_numpy() + _times_of_day(parts))
    zones = parts["zone"].fill_null("")
    offsets = {name: _offset(name) for name in zones.filter(parts["day"].is_not_null()).unique()}
    if offsets.keys() <= {""}:
        return local, []
    if "" in offsets:
        bare = text.filter(parts["day"].is_not_null() & (zones == ""))[0]
        raise DataError(
            f"some times have a time zone and some, such as {bare!r}, have none. Write them alike."
        )
    names, shifts = sorted(offsets), set(offsets.values())
    if None in shifts and (zone is not None or not one_clock(names)):
        raise DataError(
            f"times in {', '.join(names)} cannot be put on one clock, since zones share their abbreviations. "
            "Write offsets such as +01:00."
        )
    if zone is not None:
        return (local - zones.replace_strict(offsets, default=None).to_numpy()).tz_localize("UTC"), names
    shift = shifts.pop()
    return local if shifts or shift is None else local.tz_localize(timezone(shift)), names


def one_clock(zones: Sequence[str]) -> bool:
    """Return whether these could be the standard and the summer time of one place."""
    known = [offset for offset in map(_offset, zones) if offset is not None]
    if len(known) == len(zones):
        return not known or max(known) - min(known) <= timedelta(hours=1)
    places = {re.sub(r"[SD](?=[TZ]$)", "", name) for name in zones}
    return len(places) == 1 or set(zones) in ({"GMT", "BST"}, {"GMT", "IST"})


def instant(value: Any, order: str | None = None) -> Any:
    """Return one timestamp, or None. A year or a month stands for its start."""
    import pandas as pd

    if isinstance(value, str):
        start = re.fullmatch(r"\d{4}(-\d\d)?", value)
        value = timestamps([f"{value}-01-01"[:10] if start else value], order)[0][0]
    return pd.Timestamp(value) if isinstance(value, date | np.datetime64) and not pd.isna(value) else None


def time_zone(name: Any) -> Any:
    """Return the zone with this name or offset. UTC-4 is four hours behind UTC."""
    import pandas as pd

    try:
        if isinstance(name, str) and (offset := _offset(name.strip())) is not None:
            return timezone(offset)
        # pandas would read what it can of a malformed offset.
        if not isinstance(name, str) or not re.match(r"\s*(UTC)?[-+\d]|$", name):
            return None if name is None else pd.Timestamp(0, tz=name).tz
    except (KeyError, TypeError, ValueError, OSError):
        pass
    raise ArgumentError(f'timezone must be a name such as "Europe/Vienna", or "+05:30", not {name!r}.')


def duration(name: str, value: Any) -> float:
    """Return a length of time in hours."""
    import pandas as pd

    problem = ArgumentError(
        f'for timestamps, {name} must be a length of time such as "1d", "0.5h" or "30min", not {value!r}.'
    )
    if isinstance(value, str):
        value = re.sub(r"(?i)weeks?\b", "W", value.strip() if re.search(r"\d", value) else f"1{value}")
        value = re.sub(r"^(\d+:\d\d)$", r"\1:00", value)
        if not _LENGTH.fullmatch(value):  # pandas skips what it does not expect, as in 0,5h
            raise problem
        if not value.startswith("P"):
            value = re.sub(r"(?<![a-zA-Z])[dwH]\b", lambda unit: unit[0].swapcase(), value)
    elif not isinstance(value, timedelta | np.timedelta64):
        raise problem
    try:
        hours = pd.Timedelta(value) / pd.Timedelta(hours=1)
    except (ValueError, OverflowError) as error:
        raise problem from error
    if not hours >= 0 or (hours == 0 and name != "at"):
        raise problem
    return hours


def _offset(text: str) -> timedelta | None:
    match = _OFFSET.fullmatch(text.replace("−", "-"))
    if match is None or int(match[2] or 0) > 23:
        return None
    return (-1 if match[1] == "-" else 1) * timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))


def _times_of_day(parts: Any) -> np.ndarray:
    """Return the time since midnight from the groups of TIMESTAMP, with NaT where there is no such time."""
    hour, minute, second = (
        parts[name].str.replace(",", ".").cast(float, strict=False).to_numpy()
        for name in ("hour", "minute", "second")
    )
    am, pm = (parts["half"].str.contains(f"(?i)^{half}").fill_null(False).to_numpy() for half in "ap")
    wrong = (am & (hour > 12)) | (pm & ((hour == 0) | (hour > 23)))
    short = (parts["hour"].str.len_chars() == 1) & parts["colon"].is_null()  # 201 may be 2:01 or 20:1
    wrong |= short.fill_null(False).to_numpy() & ~(am | pm)
    if (am | pm).any():  # a time without AM or PM could then be either
        wrong |= ~(am | pm) & (hour >= 1) & (hour <= 12)
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    seconds = np.nansum([3600 * hour, 60 * minute, second], axis=0)
    return np.where(wrong | (seconds > 86_400), np.nan, np.round(1e6 * seconds)).astype("m8[us]")


def _fields(text: str) -> tuple[list[str], str]:
    """Return a date's three fields, and its weekday if it has one."""
    fields = re.findall(r"\d+|[a-z]{3,}", re.sub(r"(\d{4})(\d\d)(\d\d)", r"\1-\2-\3", text.lower()))
    return fields[-3:], "".join(fields[:-3])[:3]


def _orders(text: str) -> tuple[str, ...]:
    """Return the orders that a date's form allows."""
    first, middle, last = _fields(text)[0]
    if first.isalpha() or len(first) == 4:
        return ("mdy",) if first.isalpha() else ("ymd",)
    return ("dmy", *["mdy"] * middle.isdigit(), *["ymd"] * (len(last) < 3))


def _day(text: str, order: str) -> date | None:
    fields, weekday = _fields(text)
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    century = 0 if len(year) == 4 else 2000 if int(year) <= _LAST_SHORT_YEAR else 1900
    number = int(month) if month.isdigit() else [name[:3] for name in _MONTHS.split()].index(month[:3]) + 1
    try:
        found = date(century + int(year), number, int(day))
    except ValueError:
        return None
    return found if len(year) in (2, 4) and _WEEKDAYS.split()[found.weekday()].startswith(weekday) else None


def _calendar(counts: dict[str, int], order: str | None) -> dict[str, date]:
    """Read the dates of the commonest form in one order: the user's, or the only one that fits."""
    forms: dict[tuple[str, ...], list[str]] = {}
    for text in counts:
        forms.setdefault(_orders(text), []).append(text)
    orders = max(forms, key=lambda form: sum(map(counts.__getitem__, forms[form])), default=("ymd",))
    texts = forms.get(orders, [])
    if any(len(_fields(text)[0][0]) == 1 for text in texts):  # no year has one digit
        orders = tuple(name for name in orders if name != "ymd")
    readings = {
        name: {text: day for text in texts if (day := _day(text, name))}
        for name in ([order] if order in orders else orders)
    }
    spans = {name: np.ptp([*map(date.toordinal, days.values())]) for name, days in readings.items() if days}
    # Of two short fields, the year is the first only if that brings the dates closer together.
    if len(spans) > 1 and "ymd" in spans and spans.pop("ymd") >= min(spans.values()):
        del readings["ymd"]
    best = max(readings, key=lambda name: len(readings[name]))
    # One mistyped date does not rule out the order that brings the others closest together.
    for rival, days in readings.items():
        if len(days) >= len(readings[best]) - (rival == "ymd" and bool(days)):
            for text in (text for text in texts if days.get(text) != readings[best].get(text)):
                raise DataError(
                    f"{text!r} may be {readings[best].get(text, 'no date')} or {days.get(text, 'no date')}. "
                    f"Write the dates in ISO 8601, or give the command --dates {best} or --dates {rival}."
                )
    return readings[best]
