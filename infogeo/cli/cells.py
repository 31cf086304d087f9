"""What a cell holds, and a column of cells as numbers with one decimal mark and one unit."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from infogeo.arguments.times import CLOCK, TIMESTAMP

NUMBERS = ("number", "measure")
VALUES = (*NUMBERS, "date", "clock", "flag")
FLAGS = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}
MISSING = re.compile(r"|n[/.]?a\.?|nan|nat|null|none|missing|unknown|[-–—.?]+|#(?:n/a|[-a-z/0]+[!?])", re.I)

_SIGNS = str.maketrans("−－．，\xa0\u202f\u2009’", "--.,   '") | {ord("≤"): "<=", ord("≥"): ">="}
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪₫₱฿]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|NOK|SEK|DKK|(?:Rs|kr)\.?)"
_UNIT = rf"(?:{_CURRENCY}|(?:[^\W\d_]|[%‰°])(?:[^\W\d_]|[/·.]|\^?-?[123](?!\d))*)"
_FORMS = {
    mark: re.compile(
        rf"(?:([<>]=?) ?)?([-+](?!\D*[-+]))?(?:(?P<before>{_CURRENCY}) ?)?"  # relation, sign and currency
        rf"([-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+)(?:[{mark}](?:\d+|$|(?=[eE][-+]?\d)))?"
        rf"|[{mark}]\d+)(?:[eE][-+]?\d+)?)(?: ?(?P<after>{_UNIT}))?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
# Meant for a value, but not one: "(3)", "about 12", "12-15", "inf", "<LOD", "ND".
_SPOILT = re.compile(
    r"(?:[-+~≈$€£(*]+ ?|(?:about|approx|circa|ca|c|est)\.? ?)\d.*|\d+[.,]\d.*|\d+ ?[-+*?±–][ \d]*"
    r"|\d+ ?[ (\[].*|[-+]?inf(?:inity)?|[<>][^<>]*|n\.?d\.?|b[dq]l",
    re.IGNORECASE,
)


class Typed(str):
    """A number that the file stores as a number, so that no decimal mark applies to it."""


class Numbers(NamedTuple):
    """A column's values, NaN where there is none, and by position each sign such as < and each unit."""

    values: np.ndarray
    relations: dict[int, str]
    units: dict[int, str]


def tidy(cell: str) -> str:
    """Return the cell without padding, and with typographic signs and spaces made plain."""
    return cell.strip() if cell.isascii() else cell.translate(_SIGNS).strip()


@lru_cache(maxsize=2**16)
def kind(cell: str) -> str:
    """Return "missing", "spoilt", "text" or one of VALUES. A measure is a number with a unit."""
    cell = tidy(cell)
    number = _FORMS["."].fullmatch(cell) or _FORMS[","].fullmatch(cell)
    if number and not (number["before"] or number["after"]):
        return "number"
    tests = {"missing": MISSING.fullmatch(cell), "date": TIMESTAMP.fullmatch(cell)}
    tests |= {"clock": CLOCK.fullmatch(cell), "measure": number, "spoilt": _SPOILT.fullmatch(cell)}
    # One letter is as likely to be a column's name.
    other = "flag" if len(cell) > 1 and cell.lower() in FLAGS else "text"
    return next((name for name, found in tests.items() if found), other)


def _only_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first cell that can have only one."""
    for cell in cells:
        if not cell.isdigit() and not isinstance(cell, Typed):
            fitting = [mark for mark, form in _FORMS.items() if form.fullmatch(tidy(cell))]
            if len(fitting) == 1:
                return fitting[0]
    return None


def decimal_mark(cells: Sequence[str], others: Iterable[str], separator: str | None) -> str | None:
    """Return the column's decimal mark, or None where 1.234 or 1,234 may as well be a thousand and more."""
    if mark := _only_mark(cells):
        return mark
    marked = (cell for cell in cells if not cell.isdigit() and not isinstance(cell, Typed))
    grouped = (re.search(r"\d([.,])\d{3}", tidy(cell)) for cell in marked if kind(cell) in NUMBERS)
    if not (mark := next((match[1] for match in grouped if match), None)):
        return "."
    if separator != "," and (settled := _only_mark(others)):
        return settled if settled == mark or separator == ";" else None
    # Among whole numbers in the hundreds, 1.234 is as likely a thousand and more.
    hundreds = any(re.fullmatch(r"\D*\d{3}\D*", cell) for cell in cells)
    return mark if mark == ("," if separator == ";" else ".") and (separator == "," or not hundreds) else None


def numbers(cells: Sequence[str], mark: str) -> Numbers:
    """Read each cell whole, as a finite number or else as a flag."""
    joined = "".join(cells)
    with suppress(ValueError):
        if "_" not in joined and (mark == "." or "." not in joined):
            plain = cells if mark == "." else (cell.replace(",", ".") for cell in cells)
            values = np.fromiter(map(float, plain), float, len(cells))
            return Numbers(np.where(np.isfinite(values), values, np.nan), {}, {})
    found = Numbers(np.full(len(cells), np.nan), {}, {})
    for row, cell in enumerate(cells):
        own = "." if isinstance(cell, Typed) else mark
        if match := _FORMS[own].fullmatch(tidy(cell)):
            relation, sign, before, number, after = match.groups("")
            found.values[row] = float(sign + number.translate(_PLAIN[own]))
            if relation:
                found.relations[row] = relation
            if before or after:
                found.units[row] = f"{before} {after}".strip()
    if np.isnan(found.values).all():
        found.values[:] = [FLAGS.get(cell.strip().lower(), np.nan) for cell in cells]
    found.values[np.isinf(found.values)] = np.nan
    return found
