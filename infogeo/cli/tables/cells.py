"""What a cell may hold: a number with either decimal mark, a date, a time, a flag, or a mark for none."""

import re

_SIGNS = str.maketrans({"−": "-", "－": "-", "．": ".", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})


def _number(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} ']\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
FLAGS = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}
MISSING = re.compile(
    r"|n[/.]?a\.?|nan|nat|null|none|missing|unknown|[-–—.?]+|#(?:n/a|[a-z/0]+[!?])", re.IGNORECASE
)

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"\d{4}|\d\d"
_DATE = (
    rf"\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|\d{{8}}(?=T)"
    rf"|{_DAY}[-/ ]?{_MONTH}[-/, ]*(?:{_YEAR})|{_MONTH}[- ]{_DAY}[-, ]+(?:{_YEAR})"
    rf"|\d{{4}}[-/ ]{_MONTH}[-/ ]{_DAY}"
)
_CLOCK = (
    r"(?:\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?|(?<=T)\d{4}(?:\d\d)?|\d{1,2}(?= ?[ap]\.?m))(?: ?[ap]\.?m\.?)?"
)
_ZONE = r"(?:Z|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|[A-Z]{1,3}T|UTC)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
CLOCK = re.compile(_CLOCK, re.IGNORECASE)
TIMESTAMP = re.compile(rf"{_WEEKDAY}({_DATE})(?:(?:T|:|,? +(?:at )?)({_CLOCK}) ?({_ZONE})?)?", re.IGNORECASE)


def tidy(cell: str) -> str:
    """Return the cell without padding, and with typographic signs and spaces made plain."""
    return cell.strip() if cell.isascii() else cell.translate(_SIGNS).strip()


def kind(cell: str) -> str:
    """Return "missing", "number", "date", "clock", "flag" or "text"."""
    cell = tidy(cell)
    if MISSING.fullmatch(cell):
        return "missing"
    if any(pattern.fullmatch(cell) for pattern in NUMBER.values()):
        return "number"
    if TIMESTAMP.fullmatch(cell):
        return "date"
    if CLOCK.fullmatch(cell):
        return "clock"
    # One letter is as likely to be a column's name.
    return "flag" if len(cell) > 1 and cell.lower() in FLAGS else "text"


def is_value(cell: str) -> bool:
    """Return whether the cell holds data rather than a label."""
    return kind(cell) not in ("missing", "text")
