"""Which column plays which role: by the user's word, by its name, or because no other could."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from infogeo.cli.tables.layout import Column
from infogeo.errors import DataError


def _bare(label: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", label).casefold()) or label


# From the strictest reading of a name to the loosest, which drops a unit in brackets.
_SPELLINGS: list[Callable[[str], str]] = [
    str.strip,
    _bare,
    lambda label: _bare(re.sub(r"[(\[（].*", "", label)),
]


def _listing(columns: Sequence[Column]) -> str:
    names = [repr(column.name) if column.labels else str(column.place + 1) for column in columns]
    return ", ".join(names[:20]) + (", …" if names[20:] else "")


def _named(name: str, columns: Sequence[Column]) -> Column | None:
    for spelling in _SPELLINGS:
        wanted = spelling(name)
        matches = [column for column in columns if wanted and wanted in map(spelling, column.labels)]
        if len(matches) > 1:
            places = " and ".join(str(column.place + 1) for column in matches)
            raise DataError(f"columns {places} are each called {name!r}: give --column the number of one")
        if matches:
            return matches[0]
    return None


def find(name: str, columns: Sequence[Column]) -> Column:
    """Return the column with this name, whatever its case and spacing, or with this number from 1."""
    if column := _named(name, columns):
        return column
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    raise DataError(f"there is no column {name!r}: the table has {_listing(columns)}")


def only(columns: Sequence[Column], option: str = "--column NAME") -> Column:
    """Return the one column that could hold the numbers."""
    named = any(column.labels for column in columns)
    # A nameless first column beside named ones numbers the rows. A named, empty one may be the one meant.
    candidates = [
        column
        for column in columns
        if (column.kind == "number" and (column.labels or column.place or not named or len(columns) == 1))
        or (column.kind == "missing" and column.labels)
    ]
    candidates = candidates or [column for column in columns if column.kind == "flag"]
    if not candidates:
        raise DataError("no column of numbers is left" + (f" among {_listing(columns)}" if columns else ""))
    if len(candidates) > 1:
        raise DataError(f"the numbers could be those of column {_listing(candidates)}: choose with {option}")
    return candidates[0]


def assign(
    roles: Sequence[str], given: dict[str, str], columns: Sequence[Column], constants: Sequence[str] = ()
) -> dict[str, Column]:
    """Return a column for each of a model's names, and for each further role in `given`."""
    chosen = {role: find(name, columns) for role, name in given.items()}
    for role in roles:
        free = [column for column in columns if column not in chosen.values()]
        if role not in chosen and (column := _named(role, free)):
            chosen[role] = column
    left = [role for role in roles if role not in chosen]
    for name in (role for role in left if role in constants):
        raise DataError(
            f"the constant {name} needs a value, --fix {name}=VALUE, or a column, --column {name}=NAME"
        )
    free = [column for column in columns if column not in chosen.values()]
    option = " ".join(f"--column {role}=NAME" for role in left) if len(roles) > 1 else "--column NAME"
    if len(left) > 1 or (left and not free):
        raise DataError(
            f"no column is called {' or '.join(map(repr, left))}: the table has {_listing(columns)}. "
            f"Add {option}"
        )
    return chosen | {role: only(free, option) for role in left}


def times(names: Sequence[str], columns: Sequence[Column]) -> dict[str, Column]:
    """Return the column of event times, and that of the time of day where the table keeps it apart."""
    dates, clocks = ([column for column in columns if column.kind == kind] for kind in ("date", "clock"))
    if len(names) > 2:
        raise DataError("give --column once, or twice for a date and a time of day")
    if names:
        chosen = [find(name, columns) for name in names]
    elif len(dates) > 1 or len(clocks) > 1:
        raise DataError(
            f"the times could be those of column {_listing(dates + clocks)}: choose with --column NAME"
        )
    else:
        chosen = dates + clocks or [only(columns)]
    chosen.sort(key=lambda column: column.kind == "clock")
    if chosen[0].kind == "clock" and len(dates) == 1:
        chosen.insert(0, dates[0])
    if chosen[0].kind == "clock":
        raise DataError(f"{chosen[0].name!r} has times of day but no dates, so the days cannot be counted")
    if chosen[1:] and [column.kind for column in chosen] != ["date", "clock"]:
        raise DataError("two columns have to be a date and a time of day")
    return dict(zip(("time", "clock"), chosen, strict=False))
