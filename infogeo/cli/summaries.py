"""Rows that summarise others, known by their label or by their arithmetic."""

import re
from collections import Counter
from collections.abc import Sequence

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
_ENDS = 8  # rows at the foot of a table in which a statistic is looked for
_ODDS = 5000  # against a match by chance, for a row that nothing else sets apart


def summary_rows(
    labels: Sequence[tuple[Sequence[str], bool]],
    values: Sequence[np.ndarray],
    rows: np.ndarray,
    known: np.ndarray,
) -> np.ndarray:
    """Return a mask of the summaries.

    `labels` are columns that may hold words, each with whether it stands left of the numbers, `values` the
    columns of numbers, `rows` the rows' numbers in the file, and `known` those to be left out anyway.
    """
    found, doubtful = known.copy(), np.zeros(len(rows), bool)
    for cells, left in labels:
        words = set("\n".join(cells).translate(_FIGURES).split("\n"))
        sure = _matching(cells, words, _PHRASE if left else _SUMMARY)
        maybe = _matching(cells, words, _DOUBTFUL)
        found[sure + (maybe if sure else [])] = True
        doubtful[maybe if len({cells[row] for row in maybe}) == len(maybe) else []] = True
    first = next((cells for cells, left in labels if left), None)

    def odds(row: int) -> float:
        """Return the odds against chance that a match in this row must reach."""
        gap = row > 0 and rows[row] > rows[row - 1] + 1
        label = first is not None and kind(first[row]) != kind(first[len(first) // 2])
        lone = (
            first is not None and first.count(first[row]) == 1 and 2 * len(set(first[:99])) < len(first[:99])
        )
        return 0 if doubtful[row] else 30 if gap or label or lone else _ODDS

    for column in values:
        data = np.isfinite(column)
        for row, evidence in _sums(column, found) + _statistics(column, data & ~found, doubtful):
            found[row] |= evidence >= odds(row)
    return found


def _matching(cells: Sequence[str], words: set[str], pattern: re.Pattern[str]) -> list[int]:
    """Return the rows with such a label, unless most have the same one: it then says what the data are."""
    if not (hits := set(filter(pattern.fullmatch, words))):
        return []
    rows = [row for row, cell in enumerate(cells) if cell.translate(_FIGURES) in hits]
    common = {cell for cell, count in Counter(cells[row] for row in rows).items() if 2 * count > len(cells)}
    return [row for row in rows if cells[row] not in common]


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
        totals, counts = np.cumsum(run) - run, np.cumsum(run != 0) - 1
        if not known.any() and not ((np.abs(totals - run) < 1e-9 * np.abs(run)) & (counts > 1)).any():
            continue
        step, group, whole = _step(values), (0.0, 0), (0.0, 0)
        for row, value in zip(rows, run.tolist(), strict=True):
            count = max(n * (abs(total - value) < 1e-9 * abs(value)) for total, n in (group, whole))
            odds = abs(value) / step / (len(values) if signed else 1) * (count > 1)
            if not signed and count >= (4 if row == len(values) - 1 else 8):  # too large to be one of them
                odds = np.inf
            found += [(row, odds)] * (count > 1)
            if known[row] or odds >= _ODDS:
                group = (0.0, 0)
            elif value:
                group, whole = ((total + value, n + 1) for total, n in (group, whole))
    return found


@np.errstate(all="ignore")
def _statistics(column: np.ndarray, data: np.ndarray, doubtful: np.ndarray) -> list[tuple[int, float]]:
    """Return the rows at either end that hold the others' mean or the like, with the odds."""
    found, size = [], len(column)
    step = _step(column[np.r_[: min(size, 500), max(size - _ENDS, 0) : size]] if data.any() else np.ones(1))
    for row in {0, *range(max(size - _ENDS, 0), size), *np.flatnonzero(doubtful)}:
        part = slice(row) if row >= max(size - _ENDS, 1) else slice(1 - bool(row), None)
        others = column[part][(data & ~doubtful)[part]]
        if len(others) < 4 or not data[row]:
            continue
        mean, spread = others.mean(), others.std(ddof=1)
        statistics = [mean, spread]
        if doubtful[row]:
            low, high, root = others.min(), others.max(), np.sqrt(len(others))
            statistics += [
                others.sum(),
                others.std(),
                spread**2,
                spread / root,
                low,
                high,
                high - low,
                root**2,
            ]
        if np.isclose(column[row], statistics, 0.01 * doubtful[row], step * 0.51).any():
            found.append((row, spread / step))
    return found
