"""A column of cells as timestamps, on the clock that they were written by or on that of a time zone."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
from dateutil import parser

from infogeo.cli.tables.cells import TIMESTAMP, tidy
from infogeo.errors import DataError

_NUMERIC = re.compile(r"(\d+)[-/.](\d+)[-/.](\d+)")
_CLOCK = re.compile(r"(\d\d?):?(\d\d)?:?(\d\d(?:[.,]\d+)?)? ?([ap])?", re.IGNORECASE)
_OFFSET = re.compile(r"Z|UTC|GMT|(?:UTC|GMT)?([+-])(\d\d):?(\d\d)?", re.IGNORECASE)
_ZEROS = str.maketrans("123456789", "0" * 9)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?")


def timestamps(
    cells: Sequence[str], order: str | None, zone: str | None
) -> tuple[pd.DatetimeIndex, list[str]]:
    """Return the cells' times, with NaT for each that is not one, and the zones that they name.

    Times without an offset from UTC are taken to be on the local clock already. Times with one are
    made UTC where a `zone` will convert them, and otherwise stay on the clock that they were written by.
    """
    cells = list(map(tidy, cells))
    # A log has few shapes, such as 00/00/0000 00:00, so that each is matched once.
    shapes = "\n".join(cell.replace("\n", "?") for cell in cells).translate(_ZEROS).split("\n")
    matches = {shape: TIMESTAMP.fullmatch(shape) for shape in set(shapes)}
    if all(map(_ISO.fullmatch, matches)):
        return pd.to_datetime(cells, format="ISO8601", errors="coerce"), []

    def part(group: int) -> list[str]:
        spans = {shape: slice(*match.span(group)) if match else slice(0) for shape, match in matches.items()}
        return [cell[spans[shape]] for cell, shape in zip(cells, shapes, strict=True)]

    days, clocks, zones = map(part, (1, 2, 3))
    calendar = _calendar(set(days) - {""}, order)
    local = pd.DatetimeIndex(_each(days, calendar.get, "M8[us]") + _each(clocks, _clock, "m8[us]"))
    written = {name for name, day in zip(zones, days, strict=True) if day}
    if written <= {""}:
        return local, []
    offsets = {name: _offset(name) for name in written}
    known = [offset for offset in offsets.values() if offset is not None]
    if "" in written:
        raise DataError("some of the times have a time zone and some have none: write them all alike")
    if zone is None:
        if (known and max(known) - min(known) > timedelta(hours=1)) or len(written) - len(known) > 2:
            raise DataError(
                f"the times are in several time zones ({', '.join(sorted(written))}): "
                "name the local one, as in --timezone Europe/Vienna"
            )
        return local, sorted(written)
    if len(known) < len(written):
        raise DataError("--timezone needs offsets such as +01:00, since zones share their abbreviations")
    return (local - _each(zones, offsets.get, "m8[us]")).tz_localize("UTC"), sorted(written)


def _each(texts: Sequence[str], convert: Callable[[str], object], dtype: str) -> np.ndarray:
    codes, distinct = pd.factorize(np.array(texts, dtype=object))
    return np.array([convert(text) for text in distinct], dtype=dtype)[codes]


def _clock(text: str) -> timedelta | None:
    match = _CLOCK.match(text)
    if match is None:
        return timedelta(0)
    hour, minute, second = (float((part or "0").replace(",", ".")) for part in match.groups()[:3])
    if match[4]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * (match[4].lower() == "p")
    time = timedelta(hours=hour, minutes=minute, seconds=second)
    return time if minute < 60 and second < 61 and time <= timedelta(days=1) else None


def _offset(text: str) -> timedelta | None:
    match = _OFFSET.fullmatch(text)
    if match is None:
        return None
    return (-1 if match[1] == "-" else 1) * timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))


def _day(text: str, order: str) -> date | None:
    match = _NUMERIC.fullmatch(text)
    try:
        if match is None:
            return parser.parse(text, yearfirst=order == "ymd" or text[:4].isdigit()).date()
        parts = dict(zip("ymd" if len(match[1]) == 4 else order, match.groups(), strict=True))
        year = "%Y" if len(parts["y"]) == 4 else "%y"
        return datetime.strptime("{y} {m} {d}".format(**parts), f"{year} %m %d").date()
    except ValueError:
        return None


def _calendar(texts: set[str], order: str | None) -> dict[str, date | None]:
    """Read every date in one order of day, month and year: the user's, or the only one that fits."""
    orders = [order] if order else ["dmy", "mdy"]
    fields = [match.groups() for match in map(_NUMERIC.fullmatch, texts) if match]
    # In a log of two-digit years, the year is the field that changes less.
    if not order and len({first for first, _, _ in fields}) < len({last for _, _, last in fields}):
        orders.append("ymd")
    readings = {name: {text: _day(text, name) for text in sorted(texts)} for name in orders}
    failures = {name: sum(day is None for day in days.values()) for name, days in readings.items()}
    best, *rivals = (name for name in orders if failures[name] == min(failures.values()))
    for rival in rivals:
        for text, day in readings[best].items():
            if day != (other := readings[rival][text]):
                raise DataError(
                    f"{text!r} is {day or 'no date'} with --dates {best} and {other or 'no date'} with "
                    f"--dates {rival}: add the one that is meant"
                )
    return readings[best]
