"""From the arguments MODEL and DATA, with their options, to a model and a table."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import click

from infogeo.cli.tables import Reading, Table, read_table
from infogeo.cli.tables.choice import assign, find, only
from infogeo.cli.tables.layout import Column
from infogeo.errors import ArgumentError, DataError

if TYPE_CHECKING:
    from infogeo.model import Model

Options = dict[str, Any]


def design(options: Options, model: "Model") -> Any:
    """Return the covariates' law: a model, or their columns from a table."""
    from infogeo.model import load

    path = options["design"]
    if path is None and model.covariates:
        raise ArgumentError(
            f"the result depends on how {', '.join(model.covariates)} is distributed: give --design, "
            "with a table of values or a model file."
        )
    if path is None or path.lower().endswith(".toml") or not os.path.isfile(path):
        return path and load(path)
    if not model.covariates:
        raise ArgumentError("--design gives the law of covariates, and this model has none.")
    settings = {**asdict(Reading()), "data": path, "column": ()}
    with reading(settings):
        found = by_role(list(model.covariates), settings, {})
        return {name: found.numbers(name) for name in model.covariates}


def source(options: Options) -> str:
    return "standard input" if options["data"] == "-" else click.format_filename(options["data"])


@contextmanager
def reading(options: Options) -> Iterator[None]:
    """Put the file's name before any complaint about its content."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{source(options)}: {str(error).removesuffix('.')}.") from None


def table(
    options: Options, choose: Callable[[list[Column]], dict[str, Column]], optional: Sequence[str] = ()
) -> Table:
    """Read DATA, and say on standard error what was passed over."""
    try:
        with click.open_file(options["data"], "rb") as file:
            content = file.read()
    except OSError as error:
        raise DataError(f"it cannot be read: {error.strerror}") from None
    found = read_table(
        content, choose, Reading(**{field.name: options[field.name] for field in fields(Reading)}), optional
    )
    for text in found.notes:
        note(text)
    return found


def note(text: str) -> None:
    click.echo(f"Note: {text}", err=True)


def by_role(
    roles: Sequence[str],
    options: Options,
    more: dict[str, str],
    constants: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> Table:
    """Read a column for each of a model's names. A bare --column goes to the first name that has none."""
    parts = [text.partition("=") for text in options["column"]]
    given = {name.strip(): column for name, sign, column in parts if sign and name.strip() in roles}
    bare = ["".join(part) for part in parts if not (part[1] and part[0].strip() in roles)]
    free = [role for role in roles if role not in given]
    if len(bare) > len(free) or len(bare) + len(given) < len(parts):
        raise ArgumentError(f"there are too many --column options: the model reads {', '.join(roles)}.")
    given |= {name: name for name in bare if name in free}
    bare = [name for name in bare if name not in free]
    given |= dict(zip((role for role in free if role not in given), bare, strict=False))
    return table(options, lambda columns: assign(roles, given | more, columns, constants), optional)


def axes(options: Options) -> Table:
    """Read the columns that --column names, or the only one of numbers, each under its heading."""

    def choose(columns: list[Column]) -> dict[str, Column]:
        chosen = [find(name, columns) for name in options["column"]] or [only(columns)]
        if len({column.name for column in chosen}) < len(chosen):
            raise DataError("two of the chosen columns have the same name")
        return {column.name: column for column in chosen}

    return table(options, choose)


def number(name: str, text: str) -> float:
    """Return the value in NAME=VALUE, which may be a fraction or a formula such as pi/2."""
    from infogeo.model.grammar import parse

    value = parse(text, {}, f"the value of {name}")
    if not value.is_real:
        raise ArgumentError(f"the value of {name}, {text}, is not a finite number.")
    return float(value)
