"""From DATA and the options of `intensity` to the times of events."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from infogeo.arguments.times import MERIDIEM, TIMESTAMP, ZONE, one_clock, timestamps
from infogeo.cli import inputs
from infogeo.cli.inputs import Options
from infogeo.cli.tables.layout import Column
from infogeo.cli.tables.roles import bare, find, listing, only
from infogeo.cli.tables.table import Table
from infogeo.errors import DataError

_MICROSECONDS = {"s": 1e6, "ms": 1e3, "excel": 86_400e6}
_HALVES = re.compile(
    r"(vor|nach)m.*|[上下]午|午[前後]|오[전후]|[fe]m|[πμ]\.?μ\.?|morning|afternoon", re.IGNORECASE
)
_HOUR_AND_MINUTE = re.compile(r"[012]?\d[:.h][0-5]\d.*")
_TIME_OF_DAY = re.compile(r"(time|hour|hhmm|(uhr)?zeit|heure|hora)(utc|local)?")


def events(given: Options) -> tuple[Table, Any]:
    """Return the table, and its times as an array of numbers or a DatetimeIndex."""
    table = inputs.table(given, lambda columns: _choose(given["column"], given["ignore"], columns))
    inputs.require_used(table, given, counts=True, flags=False)
    if table.columns["time"].kind != "number":
        return table, _written(table, given)
    return table, _serial(table, given) if given["epoch"] else table.numbers("time")


def _choose(names: Sequence[str], ignore: Sequence[str], columns: list[Column]) -> dict[str, Column]:
    """Return the column of event times, and those of any parts that the table keeps apart."""
    chosen, ignored = ([find(name, columns) for name in each] for each in (names, ignore))
    columns = [column for column in columns if column not in ignored]
    dates, clocks = ([column for column in columns if column.kind == kind] for kind in ("date", "clock"))
    if any(map(_is_timed, dates)) and not names:  # the others are then durations
        clocks = []
    # Times that fail to be read are no reason to take a column of numbers for them.
    unread = [
        c for c in columns if c.kind == "text" and re.search(r"\d:\d\d|\d[-/.年]\d+[-/.月]\d", c.sample[0])
    ]
    if not names and (len(dates) > 1 or len(clocks) > 1):
        raise DataError(
            f"the times could be those of column {listing(dates + clocks)}: choose with --column NAME"
        )
    chosen = chosen or dates + clocks or unread[:1] or [only(columns)]
    chosen = sorted((c for c in chosen if not _all(c, MERIDIEM)), key=lambda column: column.kind == "clock")
    if chosen and chosen[0].kind == "clock":
        if len(dates) != 1:
            raise DataError(
                f"{chosen[0].name!r} has times of day but no dates, so the days cannot be counted"
            )
        chosen.insert(0, dates[0])
    if not chosen or chosen[2:] or (chosen[1:] and (chosen[0].kind != "date" or chosen[1].kind == "date")):
        raise DataError("give --column once, or twice for a date and a time of day")
    roles = dict(zip(("time", "clock"), chosen, strict=False))
    if chosen[0].kind != "date":
        return roles
    for column in columns if len(chosen) == 1 and not _is_timed(chosen[0]) else ():
        timelike = column.kind == "clock" or _TIME_OF_DAY.fullmatch(bare(column.name))
        spelt = not (column.labels and column.kind == "number") and _all(column, _HOUR_AND_MINUTE)
        if column not in dates and (timelike or spelt):
            raise DataError(
                f"{column.name!r} seems to hold the times of day. Give --column {chosen[0].argument} "
                f"--column {column.argument} to use it, or --ignore {column.argument} if it does not"
            )
    hours = {int(hour) for cell in chosen[-1].sample for hour in re.findall(r"(?<!\d)(\d\d?):\d", cell)[:1]}
    twelve = (
        hours and hours <= set(range(1, 13)) and not re.search(r"(?i)\d\s?[ap]\.?\s?m", chosen[-1].sample[0])
    )
    # Of several such columns, the nearest after the time belongs to it.
    for column in sorted(columns, key=lambda c: (c.place - chosen[-1].place) % (columns[-1].place + 1)):
        beside = column.place == chosen[-1].place + 1 and column.kind == "text"
        halves = _all(column, _HALVES) or (beside and len(set(column.sample)) == 2 and {1, 12} <= hours)
        if twelve and column not in chosen and (_all(column, MERIDIEM) or (halves and "half" not in roles)):
            roles.setdefault("half", column)
        elif _all(column, ZONE) and (
            re.search("zone|tz|offset", bare(column.name)) or (not column.labels and beside)
        ):
            roles.setdefault("zone", column)
    return {role: roles[role] for role in ("time", "clock", "half", "zone") if role in roles}


def _is_timed(column: Column) -> bool:
    """Return whether dates have times of day, beyond a midnight that may move with summer time."""
    return len({time.group("hour", "minute") for time in map(TIMESTAMP.match, column.sample) if time}) > 2


def _all(column: Column, pattern: re.Pattern[str]) -> bool:
    """Return whether a column is of this form, but for a few slips."""
    return 5 * sum(bool(pattern.fullmatch(" ".join(cell.split()))) for cell in column.sample) >= 4 * len(
        column.sample
    )


def _serial(table: Table, given: Options) -> Any:
    import pandas as pd

    excel = given["epoch"] == "excel"
    if excel and table.origin is None:
        raise DataError(
            "this workbook may count its days from 1900 or 1904. Format the cells as dates instead"
        )
    ticks = table.numbers("time") * _MICROSECONDS[given["epoch"]]
    # Read in the wrong unit, times fall in the far future or in the first weeks after the origin.
    table.check("time", (ticks < 3.2e13) | (ticks > 1e16), f"a likely date under --epoch {given['epoch']}")
    origin = np.datetime64(table.origin if excel else "1970-01-01", "us")
    times = pd.DatetimeIndex(origin + ticks.round(-3).astype("m8[us]"))
    if not excel and not given["timezone"]:
        inputs.note("The times are in UTC; --timezone names another clock.")
    return times if excel else times.tz_localize("UTC")


def _written(table: Table, given: Options) -> Any:
    text, *parts = (cells["text"] for cells in table.cells.values())
    if "clock" in table.cells:  # a spreadsheet may keep a date as its midnight
        text = text.str.strip_suffix(" 00:00:00")
    for part in parts:
        text = text + " " + part.replace("", "?")
    times, zones = timestamps(text, given["dates"], given["timezone"])
    expected = "a date and time in the form of the others"
    if "half" in table.cells:
        expected += f" (if {table.columns['half'].name!r} is not AM or PM, --ignore it)"
    replace(table, cells={"time": text.to_frame()}).check("time", times.isna(), expected)
    if zones and not given["timezone"]:
        if not one_clock(zones):
            raise DataError(
                f"the times are in several time zones ({', '.join(zones)}): "
                "name the local one, as in --timezone Europe/Vienna"
            )
        inputs.note(
            f"The times stay on the clock of the file ({', '.join(zones)}); --timezone names another."
        )
    return times
