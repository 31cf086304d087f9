"""A column of cells as numbers, under one decimal mark that the table itself has to settle."""

import re
from collections.abc import Sequence

import numpy as np

from infogeo.cli.tables.cells import FLAGS, NUMBER, tidy

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def marks(cells: Sequence[str]) -> set[str]:
    """Return the decimal marks under which every number among the cells can be read."""
    for cell in map(tidy, cells):
        fitting = {mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell)}
        if len(fitting) == 1:
            return fitting
    return set(NUMBER)


def decimal_mark(cells: Sequence[str], others: Sequence[str], separator: str | None) -> str | None:
    """Return the column's decimal mark, or None where 1.234 or 1,234 may as well be a thousand and more."""
    if separator is None:
        return "." if not any("," in cell for cell in cells) else _settled(marks(cells))
    if settled := _settled(marks(cells)):
        return settled
    grouped = [cell for cell in map(tidy, cells) if _GROUPED.fullmatch(cell)]
    if not grouped:
        return "."
    mark = grouped[0][-4]
    if separator != "," and (settled := _settled(marks(others))):
        return settled if settled == mark or separator == ";" else None
    # Among whole numbers in the hundreds, 1.234 is as likely a thousand and more.
    hundreds = any(len(cell) == 3 and cell.isdigit() for cell in map(tidy, cells))
    usual = "," if separator == ";" else "."
    return mark if mark == usual and (separator == "," or not hundreds) else None


def _settled(fitting: set[str]) -> str | None:
    return min(fitting) if len(fitting) == 1 else None


def numbers(cells: Sequence[str], mark: str) -> np.ndarray:
    """Return the cells' values, with NaN for each that is not a finite number."""
    values = None
    joined = "\n".join(cells)
    if "_" not in joined and (mark == "." or "." not in joined):
        try:
            values = np.array(
                [cell.replace(",", ".") for cell in cells] if mark == "," else cells, dtype=float
            )
        except ValueError:
            values = None
    if values is None:
        pattern, plain = NUMBER[mark], _PLAIN[mark]
        values = np.array(
            [float(cell.translate(plain)) if pattern.fullmatch(cell) else np.nan for cell in map(tidy, cells)]
        )
    if np.isnan(values).all():
        values = np.array([FLAGS.get(cell.strip().lower(), np.nan) for cell in cells])
    return np.where(np.isfinite(values), values, np.nan)
