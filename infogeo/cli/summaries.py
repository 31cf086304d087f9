"""Rows that summarise others, known by their label or by their arithmetic."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from infogeo.cli.cells import kind

_WORDS = (
    r"(?:sub|grand)?.?total(?:s|e|es)?|(?:zwischen|gesamt)?summe|sum|suma|somme|somma|totaal|(?:ins)?gesamt|итого"
    r"|всего|[合总總小][计計]|mean|average|avg|median|moyenne|mittelwert|durchschnitt|promedio|平均|count|anzahl"
    r"|st(?:an)?d(?:ard)?[ ._]*(?:dev(?:iation)?|err(?:or)?)|stdev|variance|overall|σ|∑"
)
_SUMMARY = re.compile(rf"\W*(?:{_WORDS})\W*", re.IGNORECASE)
_PHRASE = re.compile(rf"\W*(?:{_WORDS})\b.*|.*\b(?:{_WORDS})\W*", re.IGNORECASE)
# These are also names and codes, such as South Dakota's.
_DOUBTFUL = re.compile(r"\W*(?:s\.?[de]|std|sem|var|cv|n|all|m(?:in|ax)(?:imum)?|range)\W*", re.IGNORECASE)
_FIGURES = dict.fromkeys(map(ord, "0123456789-+:,"))
_MOST_ROWS = 100_000  # past this, one more value near the mean changes no result
_ROUNDING = 1e-3  # the share by which a total may differ from the sum of its rows as they were saved
_ENDS = 8  # rows at the foot of a table in which a statistic is looked for
# Against a match by chance: for any row, and for one that an empty row or its label sets apart.
_ODDS, _ODDS_APART = 20_000, 100
BREAK = "\x1f"  # between the cells of a column, which as one text takes little memory


def summary_rows(
    labels: Sequence[tuple[str, bool]],
    values: Sequence[np.ndarray],
    rows: np.ndarray,
    known: np.ndarray,
) -> np.ndarray:
    """Return a mask of the summaries.

    `labels` are columns that may hold words, each joined by BREAK and with whether it stands left of the
    numbers. `values` are the columns of numbers, `rows` the rows' numbers in the file, and `known` the rows
    to be left out anyway.
    """
    found, doubtful = known.copy(), np.zeros(len(rows), bool)
    for text, left in labels:
        words = set(text.translate(_FIGURES).split(BREAK))
        sure, maybe = _matching(text, words, _PHRASE if left else _SUMMARY), _matching(text, words, _DOUBTFUL)
        found[[*sure, *(maybe if sure else [])]] = True
        doubtful[list(maybe) if len(set(maybe.values())) == len(maybe) else []] = True

    @cache
    def names() -> list[list[str]]:
        return [text.split(BREAK) for text, left in labels if left]

    def odds(row: int) -> float:
        """Return the odds against chance that a match in this row must reach."""
        apart = (row > 0 and rows[row] > rows[row - 1] + 1) or any(_unusual(cells, row) for cells in names())
        return 0 if doubtful[row] else _ODDS_APART if apart else _ODDS

    for column in values:
        data = np.isfinite(column)
        for row, evidence in _sums(column, found) + _statistics(column, data & ~found, doubtful):
            found[row] |= evidence >= odds(row)
    return found


def _matching(text: str, words: set[str], pattern: re.Pattern[str]) -> dict[int, str]:
    """Return such labels by row, unless most rows have the same one: it then says what the data are."""
    if not (hits := set(filter(pattern.fullmatch, words))):
        return {}
    cells = text.split(BREAK)
    labels = {row: cell for row, cell in enumerate(cells) if cell.translate(_FIGURES) in hits}
    counts = Counter(labels.values())
    return {row: cell for row, cell in labels.items() if 2 * counts[cell] <= len(cells)}


def _unusual(cells: list[str], row: int) -> bool:
    """Return whether a label is of a rare kind, or alone among labels that recur."""
    first = cells[:100]
    lone = 2 * len(set(first)) < len(first) and cells.count(cells[row]) == 1
    return lone or 4 * [*map(kind, first)].count(kind(cells[row])) <= len(first)


def _step(values: np.ndarray) -> float:
    """Return the precision to which the values were recorded."""
    finest = 10 ** np.floor(np.log10(max(np.nanmax(np.abs(values)), 1e-290)) - 11)
    return max(np.gcd.reduce(np.round(np.nan_to_num(values) / finest).astype(np.int64)), 1) * finest


@np.errstate(all="ignore")
def _sums(column: np.ndarray, known: np.ndarray) -> list[tuple[int, float]]:
    """Return the rows that add up those before or after them, back to another summary, with the odds."""
    found, values = [], np.nan_to_num(np.where(known, 0, column))
    signed = values.min() < 0
    for order in (slice(None), slice(None, None, -1)):
        run, rows = values[order], range(len(values))[order]
        if not known.any() and not (np.abs(np.cumsum(run) / run - 2) < _ROUNDING)[2:].any():
            continue
        step, group, whole = _step(values), (0.0, 0), (0.0, 0)
        for row, value in zip(rows, run.tolist(), strict=True):
            gap, count = min((abs(total - value), n) for total, n in (group, whole))
            odds = 0.0
            if count > 1 and gap < _ROUNDING * abs(value):
                odds = abs(value) / max(step, 2 * gap) / (len(values) if signed else 1)
                close = gap < step / 2 or 10 * odds > _ODDS
                if not signed and close and count >= (4 if row == len(values) - 1 else 8):
                    odds = np.inf  # too large to be one of them
                found.append((row, odds))
            if known[row] or odds >= _ODDS:
                group = (0.0, 0)
            elif value:
                group, whole = ((total + value, n + 1) for total, n in (group, whole))
    return found


@np.errstate(all="ignore")
def _statistics(column: np.ndarray, data: np.ndarray, doubtful: np.ndarray) -> list[tuple[int, float]]:
    """Return the rows at either end that hold the others' mean or the like, with the odds."""
    found, size = [], len(column)
    if size > _MOST_ROWS:
        return []
    step = _step(column if data.any() else np.ones(1))
    usable = data & ~doubtful
    for row in {0, *range(max(size - _ENDS, 0), size), *np.flatnonzero(doubtful)}:
        part = slice(row) if row >= max(size - _ENDS, 1) else slice(1 - bool(row), None)
        others = column[part][usable[part]]
        if len(others) < 4 or not data[row]:
            continue
        mean, spread = others.mean(), others.std(ddof=1)
        statistics = [mean, spread] + [len(others)] * bool(column[row] == len(others))
        if doubtful[row]:
            low, high, error = others.min(), others.max(), spread / np.sqrt(len(others))
            statistics += [others.sum(), others.std(), spread**2, error, low, high, high - low]
        gap = np.abs(np.subtract(statistics, column[row])).min()
        odds = np.ptp(np.quantile(others, [0.25, 0.75])) / max(step, 2 * gap)
        if gap < step and odds >= _ODDS_APART and _step(others) > step:  # it alone has the last digit
            odds *= 2.0 ** min(len(others), 30)
        if odds >= _ODDS_APART or (doubtful[row] and gap <= max(step / 2, 0.01 * abs(column[row]))):
            found.append((row, odds))
    return found
