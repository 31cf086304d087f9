"""Which column plays which role: by the user's word, by its name, or because no other could."""

import re
import shlex
import unicodedata
from collections.abc import Callable, Sequence

from infogeo.cli.tables.cells import FLAGS, HEAD, kind, rises_by
from infogeo.cli.tables.layout import Column
from infogeo.errors import DataError

_IDENTIFIER = re.compile(r"(.*[\W_])?(id|nr|no\.|serial)\W*|.+[ _]no|#", re.IGNORECASE)
_REMARKS = re.compile(r"notes?$|comment|remar[kq]|bemerkung")
_COUNTS = re.compile(r"counts?|freq(uency|uencies)?|occurrences|anzahl|häufigkeit|effectifs?|frecuencia")
_MAYBE_COUNTS = re.compile(
    r"n|num(ber)?(of.*)?|noof.*|qty|quantity|units|cases|weights?|.*(?<!ac)(?<!dis)count"
)
_CENSORED = re.compile(r"(is|was|right|still)?(cens(?!us)|susp|running|alive|surviv).*")
_OBSERVED = re.compile(r"(is|has)?(status|state$|event|fail|dead|death|died|delta$|observed).*")
_FAILURES = {"f", "fail", "failed", "failure", "dead", "died", "death", "event", "observed", "exact"}


def bare(label: str) -> str:
    """Return a name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", label).casefold()) or label


# From the strictest reading of a name to the loosest, which drops a unit in brackets.
_SPELLINGS: list[Callable[[str], str]] = [
    str.strip,
    bare,
    lambda label: bare(re.sub(r"[(\[（].*", "", label)),
]


def listing(columns: Sequence[Column]) -> str:
    names = [repr(column.name) if column.labels else str(column.place + 1) for column in columns]
    return ", ".join(names[:20]) + (", …" if names[20:] else "")


def named(name: str, columns: Sequence[Column]) -> Column | None:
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
    if column := named(name, columns):
        return column
    if name.isdecimal() and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    raise DataError(f"there is no column {name!r}: the table has {listing(columns)}")


def _mostly(column: Column, test: Callable[[str], object]) -> bool:
    cells = [cell for cell in column.sample if kind(cell) != "missing"]
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def is_factor(column: Column) -> bool:
    """Return whether a column holds labels, rather than numbers that may be faulty."""
    return _mostly(column, lambda cell: kind(cell) in ("text", "flag"))


def only(columns: Sequence[Column], option: str = "--column NAME") -> Column:
    """Return the one column that could hold the numbers. One that is meant to, but fails to, is a rival."""
    if any(column.labels for column in columns):  # a nameless first column then numbers the rows
        columns = [column for column in columns if column.labels or column.place]
    candidates = [column for column in columns if _meant_for_numbers(column)]
    if len(candidates) == 1:
        first = candidates[0]
        if _IDENTIFIER.fullmatch(first.name):
            raise DataError(
                f"{first.name!r} seems only to number the rows: choose among {listing(columns)} with {option}"
            )
        # After a counter or a year, anything with digits may be the measurement.
        if rises_by(first.sample) and _mostly(first, str.isdecimal):
            later = (c for c in columns if c.place > first.place and c.kind in ("text", "clock"))
            candidates += [column for column in later if _mostly(column, re.compile(r"\d").search)]
    candidates = candidates or [column for column in columns if column.kind == "flag"]
    if not candidates:
        among = f" among {listing(columns)}, which begin {columns[0].sample[0][:40]!r}" if columns else ""
        raise DataError(f"no column of numbers is left{among}")
    if len(candidates) > 1:
        hints = [f"--counts {c.argument}" for c in candidates if _COUNTS.fullmatch(bare(c.name))]
        hints += [hint for hint in (censoring_option(candidates) or ())[1:] if hint.startswith("--")]
        raise DataError(
            f"the numbers could be those of column {listing(candidates)}: choose with {option}"
            + f". For a fit, you may mean {' '.join(hints)}" * bool(hints)
        )
    return candidates[0]


def _meant_for_numbers(column: Column) -> bool:
    if column.kind == "text":  # "12 Mill Road, Ely" and "12 Mill Road" are addresses
        spoilt = _mostly(column, lambda c: kind(c) == "spoilt" and not re.search(r", |( [A-Z][a-z]+){2}", c))
        return spoilt or _mostly(column, re.compile(r"\d[.,]\d").search)
    unfilled = column.kind == "missing" and column.labels and not _REMARKS.match(bare(column.name))
    return column.kind == "number" or bool(unfilled)


def assign(
    roles: Sequence[str],
    given: dict[str, str],
    columns: Sequence[Column],
    constants: Sequence[str] = (),
    ignored: Sequence[Column] = (),
) -> dict[str, Column]:
    """Return a column for each of a model's names, and for each further role in `given`."""
    chosen = {role: find(name, columns) for role, name in given.items()}
    columns = [column for column in columns if column not in ignored]
    for role in roles:
        free = [column for column in columns if column not in chosen.values()]
        column = None if role in chosen else named(role, free)
        if column and not (column.name == "X" != role and rises_by(column.sample) == {1}):  # R's row numbers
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
            f"no column is called {' or '.join(map(repr, left))}: the table has {listing(columns)}. "
            f"Add {option}"
        )
    return chosen | {role: only(free, option) for role in left}


def counts_column(unused: Sequence[Column], read: Sequence[Column]) -> Column | None:
    """Return a column that plainly says how often each of the rows read occurred."""
    # A frequency table lists each value once, in order.
    steps = rises_by(read[0].sample) if len(read) == 1 else set()
    from_zero = len(unused) == 1 and steps == {1} and read[0].sample[0] in ("0", "1")
    for column in unused:
        whole = all(re.fullmatch(r"\d+(\.0+)?|\d+([, ]\d{3})+|", cell) for cell in column.sample)
        name = bare(column.name)
        guessed = (from_zero or (steps and _MAYBE_COUNTS.fullmatch(name))) and rises_by(column.sample) != {1}
        likely = guessed or _COUNTS.fullmatch(name)
        if whole and set(column.sample) - {"1", ""} and likely:
            return column
    return None


def censoring_option(unused: Sequence[Column]) -> tuple[Column, str] | None:
    """Return a column that plainly says which rows are censored, and the option that would read it."""
    for column in unused:
        heading = bare(column.name)
        codes = {bare(cell.removesuffix(".0")): cell for cell in column.sample if kind(cell) != "missing"}
        stopped = next((code for code in codes if code in ("s", "c") or _CENSORED.fullmatch(code)), "")
        named_so = _CENSORED.fullmatch(heading) or _OBSERVED.fullmatch(heading)
        flags = codes.keys() <= {"0", "1", *FLAGS}
        name = column.argument
        if codes.keys() & {"<", ">"} and codes.keys() <= {"<", ">", "=", "<=", ">="}:
            return column, "its signs to the values' own cells, as in <1,"
        paired = len(codes) == 2 and codes.keys() & _FAILURES
        if stopped and len(codes) < 6 and (named_so or paired or stopped in ("censored", "suspended")):
            return column, f"--censored {name}={shlex.quote(codes[stopped])}"
        varied = len(set(column.sample)) > 1 or len(column.sample) >= HEAD // 2  # later rows may differ
        if named_so and codes and flags and varied:
            return column, f"--{'censored' if _CENSORED.fullmatch(heading) else 'observed'} {name}"
        coded = paired or (len(codes) == 2 and all(map(str.isdecimal, codes)))
        if (named_so and coded) or (heading.startswith("censor") and 0 < len(codes) < 5 and not flags):
            return column, f"--censored {name}=CODE"
    return None
