"""From DATA and the options of `intensity` to the times of events."""

from typing import Any

import numpy as np

from infogeo.arguments.times import one_clock, timestamps
from infogeo.cli import inputs
from infogeo.cli.inputs import Options
from infogeo.cli.tables import Table, choice
from infogeo.errors import DataError

# Microseconds in each unit, and the origin. Excel's allows for its 29 February 1900.
_EPOCHS = {"s": (1e6, "1970-01-01"), "ms": (1e3, "1970-01-01"), "excel": (86_400e6, "1899-12-30")}


def events(given: Options) -> tuple[Table, Any]:
    """Return the table, and its times as an array of numbers or a DatetimeIndex."""
    table = inputs.table(given, lambda columns: choice.times(given["column"], columns))
    return table, _times(table, given)


def _times(table: Any, given: Options) -> Any:
    import pandas as pd

    if given["epoch"]:
        unit, origin = _EPOCHS[given["epoch"]]
        ticks = table.numbers("time") * unit
        # Read in the wrong unit, times fall in the far future or in the first weeks after the origin.
        table.check(
            "time", (ticks < 3.2e13) | (ticks > 1e16), f"a likely date under --epoch {given['epoch']}"
        )
        times = pd.DatetimeIndex(np.datetime64(origin, "us") + ticks.round(-3).astype("m8[us]"))
        if given["epoch"] != "excel" and not given["timezone"]:
            inputs.note("The times are in UTC; --timezone names another clock.")
        return times if given["epoch"] == "excel" else times.tz_localize("UTC")
    if table.columns["time"].kind == "number":
        return table.numbers("time")
    cells = table.cells["time"]
    if "clock" in table.cells:
        # A spreadsheet keeps a date as its midnight.
        days = (day.strip().removesuffix(" 00:00:00") for day in cells)
        cells = [
            f"{day} {clock.strip() or '?'}" for day, clock in zip(days, table.cells["clock"], strict=True)
        ]
    times, zones = timestamps(cells, given["dates"], given["timezone"])
    if zones and not given["timezone"]:
        if not one_clock(zones):
            raise DataError(
                f"the times are in several time zones ({', '.join(zones)}): "
                "name the local one, as in --timezone Europe/Vienna"
            )
        inputs.note(
            f"The times stay on the clock of the file ({', '.join(zones)}); --timezone names another."
        )
    table.check("time", times.isna(), "a date and time" + " with the next column" * ("clock" in table.cells))
    return times
