"""Results on standard output, as text or JSON, and files that are written whole or not at all."""

import csv
import io
import json
import math
import os
import shutil
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from infogeo.errors import ArgumentError
from infogeo.results import figure

_PICTURES = ("png", "pdf", "svg", "eps", "jpg", "jpeg", "tif", "tiff", "webp")


def line_width() -> int:
    return max(60, min(shutil.get_terminal_size((100, 24)).columns, 110))


def show(blocks: Iterable[Sequence[str]]) -> None:
    """Print blocks of lines with an empty line between them. Control characters in a user's text go."""
    text = "\n\n".join("\n".join(block) for block in blocks if block)
    click.echo(text.translate({code: None for code in [*range(32), *range(127, 160)] if code != 10}))


def paragraphs(texts: Iterable[str], indent: str = "") -> list[str]:
    width = line_width() - len(indent)
    return [indent + line for text in texts for line in textwrap.wrap(text, width, break_on_hyphens=False)]


def aligned(
    columns: Mapping[str, Sequence[Any]], digits: int = 5, finer: Mapping[str, int] | None = None
) -> list[str]:
    """Return a table's lines. `finer` gives other digits for some of the columns."""
    padded = []
    for heading, values in columns.items():
        cells = [heading.strip(), *(figure(value, (finer or {}).get(heading, digits)) for value in values)]
        words = all(isinstance(value, str) and value[:1].isalpha() for value in values)
        padded.append([(cell.ljust if words else cell.rjust)(max(map(len, cells))) for cell in cells])
    return ["  " + "   ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def show_json(result: Any) -> None:
    """Print strict JSON, in which a number that is not finite is null and a formula is text."""
    click.echo(json.dumps(_plain(result), indent=2, allow_nan=False))


def records(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def write(path: Path, content: bytes) -> None:
    """Write beside the file and then move, so that a failure leaves what was there."""
    if str(path) == "-":
        click.echo(content, nl=False)
        return
    target = path.resolve()
    draft = target.with_name(f".infogeo-{os.getpid()}.part")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device, which a move would replace
            path.write_bytes(content)
        else:
            try:
                draft.write_bytes(content)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise ArgumentError(f"{path} cannot be written: {error.strerror}.") from None


def _outputs(given: Mapping[str, Any]) -> list[Path]:
    return [given[name] for name in ("latex", "csv", "plot") if given.get(name)]


def check_outputs(given: Mapping[str, Any]) -> None:
    """Refuse, before any work, a plot in no picture format, or an output that would replace an input."""
    if given.get("plot") and given["plot"].suffix[1:].lower() not in _PICTURES:
        raise ArgumentError(f"the name of the plot has to end in one of: .{', .'.join(_PICTURES)}.")
    sources = (given.get(name) or "" for name in ("model", "data", "design", "truth"))
    taken = [Path(source).resolve() for source in sources if os.path.isfile(source)]
    for path in _outputs(given):
        if str(path) == "-" and given["as_json"]:
            raise ArgumentError("standard output can hold the JSON or the file, not both.")
        if path.resolve() in taken:
            raise ArgumentError(f"{path} is already an input or output of this command: choose another name.")
        taken.append(path.resolve())


def write_files(
    given: Mapping[str, Any], table: Mapping[str, Sequence[Any]], draw: Callable[[], Any]
) -> None:
    """Write what --plot and --csv ask for."""
    if given["plot"]:
        _write_plot(given["plot"], draw)
    if given["csv"]:
        write_csv(given["csv"], table)


def write_csv(path: Path, columns: Mapping[str, Sequence[Any]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(inert, row) for row in (columns, *zip(*map(_plain, columns.values()), strict=True)))
    write(path, text.getvalue().encode())


def _write_plot(path: Path, draw: Callable[[], Any]) -> None:
    """Save what `draw` returns, which is a figure or axes."""
    os.environ["MPLBACKEND"] = "agg"  # checked on import, and a notebook's may not be installed
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    picture = io.BytesIO()
    with matplotlib.rc_context({"text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawn = draw().figure
        drawn.savefig(picture, format=path.suffix[1:].lower(), dpi=130, bbox_inches="tight")
    pyplot.close(drawn)
    write(path, picture.getvalue())


def finish(given: Mapping[str, Any], result: Any, blocks: Iterable[Sequence[str]]) -> None:
    """Print the result in the form asked for, unless a file has taken standard output."""
    if given["as_json"]:
        show_json(result)
    elif "-" not in map(str, _outputs(given)):
        show([*blocks, [f"Wrote {path}" for path in _outputs(given)]])
