"""Rows that summarise others, known by their label or by their arithmetic."""

import numpy as np
import polars as pl

_WORDS = (
    r"(sub|grand)?.?total(s|e|es)?|(zwischen|gesamt)?summe|sum|suma|somme|somma|totaal|(ins)?gesamt|итого|всего"
    r"|[合总總小][计計]|mean|average|avg|median|moyenne|mittelwert|durchschnitt|promedio|平均|count|anzahl"
    r"|st(an)?d(ard)?[ ._]*(dev(iation)?|err(or)?)|stdev|variance|percentile|quartile|overall|σ|∑"
)
# A footnote or a comment. #N/A is neither.
_NOTE = r"^(#([ \d]|.(?-i:[a-z]))|©|\W*(source|note|quelle|fuente)s? ?:|(rows|records)\b)"
# These are also names and codes, such as South Dakota's.
_DOUBTFUL = r"^\W*(s\.?[de]|std|sem|var|cv|n|all|m(in|ax)(imum)?|range)\W*$"
_LONG = 100_000  # rows, past which one more value near the mean changes no result
_ROUNDING = 5e-4  # the largest share by which a total may differ from the sum of its rounded terms
# The odds against chance that a match must reach: at an end of the table, and in a lone row that
# stands apart. They rise with the number of rows in which chance has a try.
_ODDS, _ODDS_APART = 5000, 100


def labelled(cells: pl.Series, leading: bool) -> np.ndarray:
    """Return the rows that a column calls summaries. Only a `leading` column may add other words."""
    patterns = rf"^\W*({_WORDS})\W*$", rf"^\W*({_WORDS})\W|\W({_WORDS})\W*$|{_NOTE}", _DOUBTFUL
    words = cells.unique() if cells.head(1000).n_unique() < 100 else cells
    words = words.filter(words.str.contains("[^ $-@]")).unique()
    sure, phrases, doubtful = (words.filter(words.str.contains(f"(?i){each}")).to_list() for each in patterns)
    # The label of most rows says what the data are, as do phrases such as "Total hip" and "Total knee".
    sure += phrases * (leading and 2 * cells.is_in(phrases).sum() <= len(cells))
    if not sure and not any(
        cell in doubtful and (cells == cell).sum() == 1 for cell in (cells[0], cells[-1])
    ):
        return np.zeros(len(cells), bool)
    most = [word for word in cells.mode().head(1) if 2 * (cells == word).sum() > len(cells)]
    return cells.is_in(list({*sure, *doubtful} - {*most})).to_numpy()


def unusual(cells: pl.Series) -> np.ndarray:
    """Return the rows whose label is empty, doubtful, or one of a few that are unlike any other."""
    if len(cells) > _LONG:
        return np.zeros(len(cells), bool)
    alone = cells.str.replace_all(r"\d+", "0").is_unique()
    few = 4 * alone.sum() <= len(cells)
    return (alone & few | cells.str.contains(rf"(?i)^\s*$|{_DOUBTFUL}")).to_numpy()


def computed(values: np.ndarray, rows: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Return where a value is a statistic of those above it or below it. `rows` are their numbers."""
    gaps = np.diff(rows) > 1
    downward = _from_above(values, np.r_[False, gaps], apart)
    found = downward | _from_above(values[::-1], np.r_[False, gaps[::-1]], apart[::-1])[::-1]
    if found.any():  # in an even series, such as h, 2h, 3h, 4h, a sum or a mean is no coincidence
        found[1:-1] &= ~(np.abs(np.diff(values, 2)) < _ROUNDING * np.abs(np.diff(values)[1:]))
    return found


@np.errstate(all="ignore")
def _from_above(values: np.ndarray, after_gap: np.ndarray, apart: np.ndarray) -> np.ndarray:
    """Compare each value with the statistics of all those above it, and of those since the last gap."""
    size, found = len(values), np.zeros(len(values), bool)
    rows = np.arange(size) if size <= _LONG else np.r_[:1000, size - 10 : size]
    value = values[rows]
    # The place of each value's last digit. A statistic may be given more finely than the data.
    own = 10.0 ** (9 - np.sum([np.round(value, digits) != value for digits in range(-9, 12)], axis=0))
    finer = own < np.sort(own)[min(3, size // 2)]
    step = np.where(finer, own, np.median(own[value != 0]) if value.any() else 1)
    apart = apart[rows] | after_gap[rows] | finer
    needed_apart = np.where(apart, _ODDS_APART * apart.sum() ** 2, np.inf)
    low, centre, high = np.quantile(value, [0.25, 0.5, 0.75])
    sums = [np.cumsum((values - centre) ** power)[rows] - (value - centre) ** power for power in (1, 2)]
    sums.append(np.cumsum(values != 0)[rows] - (value != 0))

    def odds(statistic: np.ndarray, scale: np.ndarray, slack: np.ndarray | float = 0) -> np.ndarray:
        """Return the odds against a match by chance for values that vary by `scale`, or 0 for no match."""
        gap = np.abs(statistic - value)
        matches = gap <= np.minimum(own, 1) / 2 + slack + 1e-11 * np.abs(value)
        return np.where(matches, scale / np.maximum(2 * gap, step), 0)

    group = np.r_[0, np.maximum.accumulate(np.arange(len(rows)) * after_gap[rows])[:-1]]
    for first in (0, group):
        count, linear, square, terms = (each - each[first] for each in (rows, *sums))
        mean, deviation = centre + linear / count, np.sqrt((square - linear**2 / count) / (count - 1))
        spread = (high - low) * (count >= 4)
        # Each positive term halves the chance that a value reaches their sum, or more if they vary little.
        decay = np.clip(centre / (high - low + step), 2, 4)
        reach = value * decay ** np.minimum(terms, 50) * (terms >= 2) if value.min() >= 0 else spread
        total = odds(mean * count, reach, np.minimum(step * np.sqrt(count), _ROUNDING * np.abs(value)))
        # A mean with the deviation under it is two matches.
        pair = odds(mean, spread) * np.roll(odds(np.roll(deviation, 1), spread), -1)
        others = [odds(mean, spread), odds(deviation, spread), odds(count, spread) * apart]
        needed = np.minimum(_ODDS * np.minimum(size - rows, count + 1), needed_apart)
        found[rows] |= np.max([total, pair, *others], axis=0) >= needed
        found[-1] |= terms[-1] >= 4 and total[-1] >= _ODDS_APART
    return found
