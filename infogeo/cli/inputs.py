"""From the arguments MODEL and DATA, with their options, to a model and a table."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import click

from infogeo.cli.tables import Reading
from infogeo.cli.tables.layout import Column
from infogeo.cli.tables.roles import assign, censoring_option, counts_column, find, only
from infogeo.errors import ArgumentError, DataError

if TYPE_CHECKING:
    from infogeo.cli.tables.table import Choice, Table
    from infogeo.model import Model

Options = dict[str, Any]
FLAG = "--censored"  # a role that no symbol can be called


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
    settings = {**asdict(Reading()), "data": path, "column": (), "ignore": ()}
    with reading(settings):
        found = by_role(list(model.covariates), settings, {})
        if column := counts_column(found.unused, list(found.columns.values())):
            note(f"Each row of the design counts once, whatever {column.name!r} holds.")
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
    options: Options, choose: "Choice", more: Iterable[str] = (), optional: Sequence[str] = ()
) -> "Table":
    """Read DATA, and say on standard error what was passed over. Other options name `more` columns."""
    from xopen import xopen

    from infogeo.cli.tables.table import read_table

    try:
        with click.open_file(options["data"], "rb") as file:
            content = xopen(io.BytesIO(file.read()), "rb", threads=0).read()
    except Exception as error:  # each kind of compression has errors of its own
        raise DataError(f"it cannot be read: {getattr(error, 'strerror', None) or error}") from None
    how = Reading(**{field.name: options[field.name] for field in fields(Reading)})
    names = {name for text in (*options["column"], *more) for name in (text, text.partition("=")[2]) if name}
    found = read_table(content, how, choose, names, optional)
    for text in found.notes:
        note(text)
    return found


def require_used(found: "Table", options: Options, counts: bool, flags: bool, offer: bool = False) -> None:
    """Stop at a column of `counts` or of censoring `flags` that is left unread. With `offer`, it could be."""
    every = sorted([*found.unused, *found.columns.values()], key=lambda column: column.place)
    ignored = [find(name, every) for name in options["ignore"]]
    unused = [column for column in found.unused if column not in ignored]
    problems = []
    if counts and (column := counts_column(unused, list(found.columns.values()))):
        problems.append((column, "how often each row occurred", f"--counts {column.argument}"))
    if flags and (flag := censoring_option(unused)):
        problems.append((flag[0], "which rows are censored", flag[1]))
    for column, meaning, option in problems:
        way = f". Add {option} to use it, or" if offer else ", which this command cannot allow for. Add"
        raise DataError(
            f"{column.name!r} seems to say {meaning}{way} --ignore {column.argument} if it does not"
        )


def note(text: str) -> None:
    click.echo(f"Note: {text}", err=True)


def by_role(
    roles: Sequence[str],
    options: Options,
    more: dict[str, str],
    constants: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> "Table":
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

    def choose(columns: list[Column]) -> dict[str, Column]:
        ignored = [find(name, columns) for name in options["ignore"]]
        names = given | more
        if "=" in more.get(FLAG, "") and not any(more[FLAG] in column.labels for column in columns):
            names[FLAG] = more[FLAG].rpartition("=")[0]  # of COLUMN=CODE
        return assign(roles, names, columns, constants, ignored)

    return table(options, choose, more.values(), optional)


def axes(options: Options) -> "Table":
    """Read the columns that --column names, or the only one of numbers, each under its heading."""

    def choose(columns: list[Column]) -> dict[str, Column]:
        ignored = [find(name, columns) for name in options["ignore"]]
        chosen = [find(name, columns) for name in options["column"]]
        chosen = chosen or [only([column for column in columns if column not in ignored])]
        if len({column.name for column in chosen}) < len(chosen):
            raise DataError("two of the chosen columns have the same name")
        return {column.name: column for column in chosen}

    found = table(options, choose)
    require_used(found, options, counts=True, flags=True)
    return found


def number(name: str, text: str) -> float:
    """Return the value in NAME=VALUE, which may be a fraction or a formula such as pi/2."""
    from infogeo.model.grammar import parse

    value = parse(text, {}, f"the value of {name}")
    if not value.is_real:
        raise ArgumentError(f"the value of {name}, {text}, is not a finite number.")
    return float(value)
