"""Options that several commands share, and the forms that their values take."""

import codecs
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from infogeo.prediction import methods

Decorator = Callable[[Any], Any]

METHODS = click.Choice(list(methods.METHODS))
PROBABILITY = click.FloatRange(0, 1, min_open=True, max_open=True)
_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def pairs(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Read `k=2,s=1`. A comma separates only before a name and =, so that `p=(0,1)` stays whole."""
    found = []
    for text in texts:
        for part in re.split(r"[,;\s]+(?=[^\W\d]\w*\s*=)", text.strip()):
            name, sign, value = (piece.strip() for piece in part.partition("="))
            if not (name and sign and value):
                raise click.BadParameter(f"{part!r} is not of the form NAME=VALUE.")
            found.append((name, value))
    return found


def assignments(*names: str, help: str, metavar: str = "NAME=VALUE") -> Decorator:
    """An option that may be repeated, and gives a dict."""

    def convert(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
        found = pairs(texts)
        if len(dict(found)) < len(found):
            raise click.BadParameter("a name is given twice.")
        return dict(found)

    return click.option(*names, multiple=True, callback=convert, metavar=metavar, help=help)


def listed(
    *names: str, type: click.ParamType, help: str, metavar: str, default: str | None = None
) -> Decorator:
    """An option that may be repeated or hold commas, and gives a list."""

    def convert(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[Any]:
        values = [type.convert(part.strip(), option, context) for text in texts for part in text.split(",")]
        if any(value != value for value in values):
            raise click.BadParameter("nan is not a number.")
        return values

    defaults = [] if default is None else [default]
    return click.option(
        *names,
        multiple=True,
        callback=convert,
        default=defaults,
        show_default=True,
        metavar=metavar,
        help=help,
    )


def output(name: str, help: str) -> Decorator:
    """An option that names a file to write. A folder that is not there is refused before the work starts."""

    def check(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        if path is not None and not path.parent.is_dir():
            raise click.BadParameter(f"there is no folder {str(path.parent)!r}.")
        return path

    kind = click.Path(dir_okay=False, writable=True, readable=False, allow_dash=True, path_type=Path)
    return click.option(name, type=kind, callback=check, help=help)


def _separator(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    mark = _SEPARATORS.get(text or "", text)
    if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
        raise click.BadParameter("give one character, or tab or space.")
    return mark


def _encoding(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        if name is not None:
            "".encode(codecs.lookup(name).name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is not an encoding. Try cp1251 or shift_jis.") from None
    return name


as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N", help="Random seed."
)
plot = output("--plot", "Draw the result in this file: png, pdf or svg.")
csv = output("--csv", "Write the table of results to this file.")
resamples = click.option("--resamples", type=click.IntRange(min=1), metavar="T", help="Number of resamples.")
sampling = click.option(
    "--sampling",
    type=click.Choice(methods.SAMPLINGS),
    default="balanced",
    show_default=True,
    help="Balanced resampling has far less noise.",
)
design = click.option(
    "--design",
    metavar="MODEL|TABLE",
    help="The law of the covariates: a model file without free parameters, or a table of them.",
)


table = together(
    click.argument("data", type=click.Path(exists=True, dir_okay=False, allow_dash=True)),
    click.option(
        "--column",
        multiple=True,
        metavar="[NAME=]COLUMN",
        help="The column to read, by its heading or its number from 1.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option(
        "--header", type=click.IntRange(min=0), metavar="ROW", help="The row of headings; 0 for none."
    ),
    click.option("--last-row", type=click.IntRange(1, 10**12), metavar="ROW", help="The last row of data."),
    listed("--skip-rows", type=click.IntRange(1, 10**12), metavar="ROW,...", help="Rows that are not data."),
    click.option("--keep-totals", is_flag=True, help="Rows that look like totals or means are data."),
    click.option(
        "--ignore", multiple=True, metavar="COLUMN", help="A column that only looks like counts or censoring."
    ),
    click.option(
        "--separator", callback=_separator, metavar="CHAR", help="Between cells: , ; | tab or space."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--encoding", callback=_encoding, metavar="NAME", help="Other than UTF-8, UTF-16 or cp1252."
    ),
    click.option("--drop-missing", is_flag=True, help="Leave out rows with a missing value."),
)

recording = together(
    click.option("--response", metavar="COLUMN", help="The column of the model's one variable."),
    click.option(
        "--censored",
        metavar="COLUMN[=CODE]",
        help="A column that is 1, true or CODE where a lifetime is right-censored.",
    ),
    click.option(
        "--observed", metavar="COLUMN[=CODE]", help="The reverse: 1, true or CODE where the failure was seen."
    ),
    click.option(
        "--lower", metavar="COLUMN", help="In place of the variable: it is above this. Empty is open."
    ),
    click.option("--upper", metavar="COLUMN", help="It is at most this. Equal limits are an exact value."),
    click.option(
        "--truncated",
        metavar="LOW[,HIGH]",
        help="A row could be seen only between these: each a column, a number or nothing.",
    ),
    click.option("--counts", metavar="COLUMN", help="How many times each row occurred."),
)
