"""From a table to a density or an intensity, and from that to the terminal, JSON and files."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from infogeo import results, smoothing
from infogeo.arguments.times import instant
from infogeo.cli import inputs, output
from infogeo.cli.events import events
from infogeo.cli.inputs import Options
from infogeo.errors import ArgumentError

_ROWS_SHOWN = 12
_OPEN = ("", "inf", "-inf", "+inf", "oo", "-oo", "none")


def density(given: Options) -> None:
    """Do what `infogeo density` asks."""
    output.check_outputs(given)
    with inputs.reading(given):
        table = inputs.axes(given)
        data = {name: table.numbers(name) for name in table.columns}
    at = [_floats("--at", [text]) for text in given["at"]] if len(data) > 1 else _floats("--at", given["at"])
    bounds = [[_end(end) for end in text.strip("()[] ").split(",")] for text in given["bounds"]]
    widths = _floats("--bandwidth", [given["bandwidth"]]) if given["bandwidth"] else None
    band = smoothing.density(
        data,
        at or None,
        method=given["method"],
        bounds=bounds[0] if len(bounds) == len(data) == 1 else bounds or None,
        bandwidth=widths[0] if widths and len(widths) == 1 else widths,
        **_settings(given),
    )
    _finish(given, band, table, {}, [])


def intensity(given: Options) -> None:
    """Do what `infogeo intensity` asks."""
    output.check_outputs(given)
    with inputs.reading(given):
        table, times = events(given)
    stamped = not isinstance(times, np.ndarray)

    def value(option: str, text: str) -> Any:
        return text if stamped and not re.fullmatch(r"[\d.]+", text) else inputs.number(option, text)

    def moment(text: str) -> Any:
        return instant(text, given["dates"]) or text if stamped else inputs.number("--window", text)

    if not stamped and re.search(r"\d ?[a-df-zA-Z]", given["period"] or "1d"):
        raise ArgumentError(
            f"{table.columns['time'].name!r} holds numbers, not timestamps. Give --period as a number in "
            "their unit, or read them as dates with --epoch s, ms or excel."
        )
    band = smoothing.intensity(
        times,
        value("--period", given["period"] or "1d"),
        [[moment(end) for end in stretch] for stretch in given["window"]] or None,
        [value("--at", part.strip()) for text in given["at"] for part in text.split(",")] or None,
        bandwidth=given["bandwidth"] and value("--bandwidth", given["bandwidth"]),
        timezone=given["timezone"],
        **_settings(given),
    )
    peak = band.peak()
    more: Options = {"period": band.period, "unit": band.unit, "notes": [*band.notes, *peak.notes]}
    more |= {"window": band.window, "outages": band.outages}
    more["peak"] = {name: getattr(peak, name) for name in ("estimate", "low", "high")}
    _finish(given, band, table, more, repr(peak).splitlines()[:1])


def _floats(option: str, texts: Iterable[str]) -> list[float]:
    return [inputs.number(option, part) for text in texts for part in text.split(",")]


def _end(text: str) -> float | None:
    return None if text.strip().lower() in _OPEN else inputs.number("--bounds", text)


def _settings(given: Options) -> Options:
    settings = {name: given[name] for name in ("level", "simultaneous", "kernel", "resamples")}
    return {name: value for name, value in settings.items() if value is not None} | {"rng": given["seed"]}


def _finish(given: Options, band: Any, table: Any, more: Options, closing: list[str]) -> None:
    curve = {name: getattr(band, name) for name in ("estimate", "low", "high")}
    axes = band.at.reshape(len(band.at), -1).T
    names = [f"{name} (axis)" if name in curve else name for name in band.names]
    columns = dict(zip(names, axes, strict=True)) | curve
    output.write_files(given, columns, band.plot)

    facts = ("observations", "method", "kernel", "bandwidth", "level", "simultaneous", "resamples", "notes")
    result = {"columns": [column.name for column in table.columns.values()], "seed": given["seed"]}
    result |= {name: getattr(band, name) for name in facts} | more
    result |= {"masses": [mass._asdict() for mass in band.masses], "edges": band.edges}
    result |= {"log_scale": band.log_scale, "at": band.at} | curve
    first, *summary = repr(band).splitlines()
    origin = f"  from {' and '.join(map(repr, result['columns']))} in {inputs.source(given)}"
    rows: Any = slice(None)
    if not given["at"]:
        rows = np.linspace(0, len(band.at), _ROWS_SHOWN, endpoint=False).round().astype(int)
        rows += 0 if band.period else rows[1] // 2
    shown = {name: values[rows].tolist() for name, values in columns.items()}
    digits = results.digits_for(axes.ravel(), float(np.where(band.log_scale, np.inf, band.bandwidth).min()))
    listing = output.aligned(shown, 4, dict.fromkeys(names, digits)) if given["at"] or len(axes) == 1 else []
    output.finish(given, result, [[first, origin, *summary], listing, closing])
