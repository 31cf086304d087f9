"""From MODEL, DATA and the options that say how the data were recorded, to the arguments of `fit`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

from infogeo.cli import inputs
from infogeo.cli.inputs import FLAG, Options
from infogeo.cli.tables.cells import kind
from infogeo.cli.tables.roles import bare, is_factor
from infogeo.cli.tables.table import Table
from infogeo.errors import ArgumentError, DataError

_MARKUP = re.compile(r"\x1b\[[\d;]*m|<[^<>]*>|&nbsp;|[\s\x00-\x1f*_`]")
# Roles that, like FLAG, no symbol can be called.
_COUNTS = "--counts"
_LIMITS, _TRUNCATION = ("--lower", "--upper"), ("truncated below", "truncated above")


def _truncation(text: str | None) -> list[float | str | None]:
    """Return each end as a number, a column's name or None."""
    parts = [part.strip() for part in (text or "").split(",")]
    if len(parts) > 2:
        raise ArgumentError("--truncated takes LOW, LOW,HIGH or ,HIGH: each a column or a number.")

    def read(part: str) -> float | str | None:
        try:
            return float(part)
        except ValueError:
            return None if part.lower() in ("", "none") else part

    return [read(part) for part in [*parts, ""][:2]]


def observations(
    given: Options,
    roles: Sequence[str] = ("x",),
    further: Sequence[str] = (),
    factors: Sequence[str] = (),
    constants: Sequence[str] = (),
    variables: int = 1,
) -> tuple[Options, dict[str, str]]:
    """Return `data` with the keywords that describe its rows, and the heading of each column read.

    The first of the `roles` is the variable. The `further` columns are found by heading, and keep the name
    that they are asked for by. Each is text if it holds labels or is among the `factors`, and else numbers.
    """
    import pandas as pd

    if given["censored"] and given["observed"]:
        raise ArgumentError("give either --censored or --observed: each is the reverse of the other.")
    variable, truncation = roles[0], _truncation(given["truncated"])
    flag = given["censored"] or given["observed"]
    further = [name for name in dict.fromkeys((*further, *factors)) if name not in roles]
    named = {FLAG: flag, _COUNTS: given["counts"], variable: given["response"]} | {n: n for n in further}
    named |= dict(zip((*_LIMITS, *_TRUNCATION), (given["lower"], given["upper"], *truncation), strict=True))
    named = {role: name for role, name in named.items() if isinstance(name, str)}
    limited = bool(named.keys() & _LIMITS)
    bounded = limited and variable not in named
    with inputs.reading(given):
        ends = (*_LIMITS, *_TRUNCATION)
        table = inputs.by_role(roles[bounded:], given, named, constants, ends)
        inputs.require_used(
            table, given, _COUNTS not in named, variables == 1 and not (flag or limited), True
        )
        columns = {FLAG: _flags(table, flag) == bool(given["censored"])} if flag else {}
        for role, column in table.columns.items():
            if role in further and (role in factors or is_factor(column)):
                columns[role] = _levels(table, role)
            elif role != FLAG:
                limits = role == variable and variables == 1 and not limited
                columns[role] = table.numbers(role, limits, open_ends=role in ends)
                if unit := table.cells[role]["unit"].max():
                    inputs.note(f"The numbers of {column.name!r} are in {unit!s}.")
        if not bounded and table.cells[variable]["relation"].count():
            columns |= _limits(table, variable)
    # The library names faulty rows by this index, and so by their numbers in the file.
    arguments: Options = {"data": pd.DataFrame(columns, index=table.rows)}
    arguments |= {role.removeprefix("--"): role for role in (FLAG, _COUNTS, *_LIMITS) if role in columns}
    if given["truncated"]:
        pairs = zip(_TRUNCATION, truncation, strict=True)
        arguments["truncated"] = tuple(role if role in named else end for role, end in pairs)
    headings = {role: table.columns[role].name for role in (*roles[bounded:], *further)}
    if bounded:
        headings = {variable: " to ".join(table.columns[r].name for r in _LIMITS if r in named)} | headings
    return arguments, headings


def _levels(table: Table, role: str) -> np.ndarray:
    """Return a column of labels. One that differs from a commoner one only in case or markup is a slip."""
    cells = table.cells[role]["text"].to_list()
    spelt = {cell: unicodedata.normalize("NFKC", cell) for cell in set(cells)}
    levels = np.array([spelt[cell] for cell in cells], dtype=object)
    counts = Counter(levels)
    # "None" and "unknown" are as likely to be levels.
    missing = [
        level for level in counts if kind(level) == "missing" and bare(level) not in ("none", "unknown")
    ]
    table.check(role, np.isin(levels, missing), "a label")
    plain = {level: _MARKUP.sub("", level).casefold().rstrip(".") for level in counts}
    usual = {plain[level]: level for level, count in counts.items() if count > 2}
    for level, count in counts.items():
        if count == 1 and (meant := usual.get(plain[level])):
            table.check(role, levels == level, f"spelt {meant!r} like the others")
    return levels


def _flags(table: Table, option: str) -> np.ndarray:
    """Return where the flag is set, or holds one of the codes in COLUMN=CODE,CODE."""
    name, code = table.columns[FLAG].name, option.rpartition("=")[2]
    if code == option or option in table.columns[FLAG].labels:
        flags = table.cells[FLAG]["value"].to_numpy()
        table.check(FLAG, ~np.isin(flags, (0, 1)), f"0 or 1 (for other codes, write {name}=CODE)")
        return flags == 1

    def key(text: str) -> str:
        return unicodedata.normalize("NFKC", text.strip()).casefold().removesuffix(".0").rstrip(".")

    cells = table.cells[FLAG]["text"].to_list()
    wanted, keys = set(map(key, code.split(","))), {cell: key(cell) for cell in set(cells)}
    codes = np.array([keys[cell] for cell in cells], dtype=object)
    others = sorted(set(keys.values()) - wanted)
    # Where the code is a mark such as +, the other rows have none.
    unclear = [each for each in others if kind(each) == "missing" and others != [""]]
    unclear += [
        each for each in others[others[1:] == [] :] if each.isalpha() and each[:1] in {w[:1] for w in wanted}
    ]
    table.check(FLAG, np.isin(codes, unclear), f"clearly {code!r} or another code")
    if absent := wanted - set(keys.values()):
        raise DataError(f"{name!r} never holds {min(absent)!r}. Its codes are {', '.join(sorted(keys)[:10])}")
    if len(others) > 1:
        inputs.note(f"The other codes of {name!r} all count alike: {', '.join(others[:10])}.")
    return np.isin(codes, list(wanted))


def _limits(table: Table, variable: str) -> dict[str, np.ndarray]:
    """Return cells such as <1 and >500 as limits, with lower < X ≤ upper."""
    values = table.cells[variable]["value"].to_numpy()
    relations = table.cells[variable]["relation"].replace({"≤": "<=", "≥": ">="}).to_numpy()
    # For a count, <1 leaves 1 out and >=1 takes it in.
    ends = np.where(np.isin(relations, ("<", ">=")), np.nextafter(values, -np.inf), values)
    limits = np.where([np.isin(relations, (sign, f"{sign}=")) for sign in "><"], ends, np.nan)
    for side, sign, count in zip(("right", "left"), "><", np.isfinite(limits).sum(axis=1), strict=True):
        if count:
            inputs.note(f"Read as {side}-censored: {count:,} cell{'s' * int(count > 1)} with {sign}.")
    exact = np.where(np.isnan(limits).all(axis=0), values, np.nan)
    return {variable: exact} | dict(zip(_LIMITS, limits, strict=True))
