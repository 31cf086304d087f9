"""What a cell may hold. The patterns of text suit both `re` and polars."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from infogeo.arguments.times import CLOCK, TIMESTAMP

HEAD = 500  # rows from which a table is judged
UNSAVED = "#NOT-CALCULATED!"
VALUES = ("number", "measure", "date", "clock", "flag")
FLAGS = dict.fromkeys(("true", "yes", "t", "y"), 1.0) | dict.fromkeys(("false", "no", "f", "n"), 0.0)
SIGNS = dict(zip("−－．，\xa0\u202f\u2009’０１２３４５６７８９", "--.,   '0123456789", strict=True))
MISSING = r"(?i)^(|n[/.]?a\.?|nan|nat|null|none|missing|unknown|[-–—.?]+|#n/a|#[-a-z/0]+[!?])$"
CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪₫₱฿]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|NOK|SEK|DKK|(?:Rs|kr)\.?"
_UNIT = r"(?:[^\W\d_]|[%‰°])(?:[^\W\d_]|[/·.²³]|\^?-?[123]\b)*"
# By decimal mark.
NUMBER = {
    mark: rf"^(?:(?P<relation>[<>]=?|[≤≥]) ?)?(?P<sign>[-+]?)(?:(?P<before>{CURRENCY}) ?)?(?P<digits>[-+]?"
    rf"(?:(?:[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?)"
    rf"(?: ?(?P<after>{CURRENCY}|{_UNIT}))?$"
    for mark, other in (".,", ",.")
}
# Meant for a value, but not one: "(3)", "about 12", "1O.5", "12-15", "inf", "<LOD", "ND".
_SPOILT = (
    r"(?i)^(?!\d{4}-\d\d$|\d+ (hour|day|week|month|year) [a-z])"  # "2024-03" and "7 day mean" are labels
    r"(([-+~≈$€£(*]+|about|approx|circa|ca|c|est)\.? ?\d.*|\d\w*[.,]\d.*|['\"][\d.,]+"
    r"|\d+ ?[-+*?±–][ \d]*|\d+ ?[ (\[].*|[-+]?inf(inity)?|[<>][^<>]*|n\.?d\.?|b[dq]l"
    r"|not (detect|measur|record)ed|no data)$"
)


@lru_cache(maxsize=2**16)
def kind(cell: str) -> str:
    """Return "missing", "spoilt", "text" or one of VALUES. A measure is a number with a unit."""
    cell = (cell if cell.isascii() else cell.translate(str.maketrans(SIGNS))).strip()
    number = re.match(NUMBER["."], cell) or re.match(NUMBER[","], cell)
    if number and not (number["before"] or number["after"]):
        return "number"
    if TIMESTAMP.fullmatch(cell) and not re.fullmatch(r"\S+ [\d.,]+", cell):  # not a date and a number
        return "date"
    tests = {
        "missing": re.match(MISSING, cell),
        "clock": CLOCK.fullmatch(cell),
        "measure": number,
        "spoilt": re.match(_SPOILT, cell),
        "flag": len(cell) > 1 and cell.lower() in FLAGS,  # one letter is as likely to be a heading
    }
    return next((name for name, passed in tests.items() if passed), "text")


def rises_by(cells: Sequence[str]) -> set[float]:
    """Return the steps by which numbers rise, or none if they do not. The last cell may be a footer."""
    if not all(re.fullmatch(r"-?\d+(\.\d+)?", cell) for cell in cells[:-1]):
        return set()
    steps = {after - before for before, after in pairwise(map(float, cells[:-1]))}
    return steps if min(steps, default=0) > 0 else set()
