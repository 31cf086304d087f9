"""When events were being recorded: how often each phase came round, and the outages to leave out.

An outage is a gap between events in which the rest of the record expects too many for chance. Gaps that
recur are closures, and part of the rate: the expected count is then taken over their own, longer cycle.
"""

import math
from dataclasses import dataclass

import numpy as np

# Among N Poisson events, a gap that expects log N + 7 of them has a chance of e^-7, or 0.1%.
_CHANCE = 7.0
# An outage expects this many times as many events as the gap five places further down in length. That spares
# the gaps of quiet days, which come in all lengths.
_ONE_OFF, _FURTHER = 2.5, 5
# More than five such gaps are closures if they fall in over this share of the periods, or if the deviation of
# their spacing is under this share of its mean, which is 1 for chance.
_OFTEN, _REGULAR = 0.25, 0.3
_LONGEST = 10_000


@dataclass(frozen=True)
class Record:
    """Sorted events, and the (start, end) stretches of the window in which they were recorded.

    `spans` are the stretches cut at each change of clocks, so an hour can be skipped or seen twice.
    `stated` tells if the user gave the window.
    """

    times: np.ndarray
    stretches: np.ndarray
    spans: np.ndarray
    period: float
    unit: str | None
    stated: bool
    notes: tuple[str, ...] = ()


def phases_of(times: np.ndarray, period: float) -> np.ndarray:
    """Return times % period, several times faster."""
    return np.maximum(times - period * np.floor(times / period), 0)


def exposure(spans: np.ndarray, period: float, phases: np.ndarray) -> np.ndarray:
    """Return how many times each phase comes round within the spans."""
    whole, part = np.divmod(np.round(np.diff(spans)[:, 0] / period, 9), 1)
    starts = spans[part > 0, 0] % period
    ends = starts + period * part[part > 0]
    total = np.full(np.shape(phases), whole.sum() + (ends > period).sum())
    if starts.size:
        # A span holds both of its ends, even after rounding.
        marks = np.append(
            starts - 1e-9 * period, np.where(ends > period, ends - period, ends) + 1e-9 * period
        )
        order = np.argsort(marks)
        changes = np.append(0, np.cumsum(np.where(order < len(starts), 1, -1)))
        total += changes[np.searchsorted(marks[order], phases_of(phases, period))]
    return total


def overlap(spans: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """Return the parts of the spans that lie in the stretches."""
    starts, ends = (
        np.maximum.outer(spans[:, 0], stretches[:, 0]),
        np.minimum.outer(spans[:, 1], stretches[:, 1]),
    )
    return np.column_stack([starts[starts < ends], ends[starts < ends]])


def between(gaps: np.ndarray, start: float, end: float) -> np.ndarray:
    """Return the stretches from start to end that sorted gaps leave. Some may have no length."""
    return np.concatenate([[start], gaps.ravel(), [end]]).reshape(-1, 2)


def outages(record: Record) -> np.ndarray:
    """Return the (start, end) of each one-off gap between events that is too long to be chance."""
    times, period, n = record.times, record.period, len(record.times)
    if n < 3:
        return np.empty((0, 2))
    lengths = np.diff(times)
    chosen = np.sort(np.argpartition(-lengths, min(_LONGEST, n - 2))[:_LONGEST])
    gaps = np.column_stack([times[chosen], times[chosen + 1]])
    # Stray dates, however many, must not thin out the rate by which the other gaps are judged.
    trim = min(max(n // 10, 1), n // 4)
    core = times[-1 - trim] - times[trim]
    strays, periods = lengths[chosen] > 2 * core + 7 * period, core / period * n / (n - 2 * trim)
    found, limit = strays, math.log(n) + _CHANCE
    for _ in range(3):
        spans = between(gaps[found], times[0], times[-1])
        expected = _expected(times, spans, period, gaps) * ~strays
        long = expected > limit
        for cycle in _cycles(gaps[long], record):
            in_cycle = _expected(times, spans, cycle, gaps)
            seen_again = exposure(spans, cycle, gaps.mean(axis=1)) + found > 1
            if (long & seen_again & (in_cycle < expected / 10)).sum() > 1:
                expected = np.where(seen_again, np.minimum(expected, in_cycle), expected)
        before, found = found, strays | _standing_out(expected, gaps[:, 0], limit, periods)
        if (before == found).all():
            break
    return gaps[found]


def _standing_out(expected: np.ndarray, starts: np.ndarray, limit: float, periods: float) -> np.ndarray:
    """Tell which gaps, in order of time, expect far more events than all but a few irregular others."""
    ranked = np.append(np.sort(expected)[::-1], np.zeros(_FURTHER))
    levels = np.maximum(_ONE_OFF * ranked[_FURTHER:], limit)
    last = np.flatnonzero(ranked[:-_FURTHER] > levels).max(initial=0)
    if (many := expected > levels[last]).sum() > _FURTHER:
        spacings = np.diff(starts[many])
        if many.sum() <= _OFTEN * periods and spacings.std() > _REGULAR * spacings.mean():
            return many
    return expected > levels[0]


def _expected(times: np.ndarray, spans: np.ndarray, cycle: float, gaps: np.ndarray) -> np.ndarray:
    """Return the events that the mean cycle has in each gap."""
    phases = np.sort(phases_of(times, cycle))
    cumulative = np.append(0, np.cumsum(1 / np.maximum(exposure(spans, cycle, phases), 1)))
    # Events that tie with the gap's own ends are not in it.
    turns, ends = np.divmod(gaps + np.diff(gaps) * [1e-6, -1e-6], cycle)
    return np.diff(turns * cumulative[-1] + cumulative[np.searchsorted(phases, ends)])[:, 0]


def _cycles(gaps: np.ndarray, record: Record) -> set[float]:
    """Return the cycles in which gaps may recur: a week, and their own commonest spacing."""
    if len(gaps) < 2:
        return set()
    lags, counts = np.unique(np.round(np.diff(gaps[:, 1]) / record.period), return_counts=True)
    cycles = {7 * 24.0 if record.unit else 7 * record.period}
    counts[lags < 2] = 0
    return cycles | ({float(lags[counts.argmax()]) * record.period} if counts.max() > 1 else set())
