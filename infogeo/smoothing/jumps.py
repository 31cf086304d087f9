"""Places where a density or an intensity jumps. Each side of one is then smoothed apart from the other.

The data's ends are edges unless the data fade out there. Elsewhere a jump needs evidence: the counts on
its two sides differ, and a step fits them better than any gradual rise.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

# Standard scores of how fast the data thin out toward an end. It is an edge below the first in the nearest
# look, or below the second in a wider one. It surely fades out above the third.
_ABRUPT_NEARBY, _ABRUPT_WIDER, _FADING = 1.0, 2.0, 3.2
_NEAREST = (30, 120, 480)
_FEWEST = 24
# Log likelihood ratios by which a step must beat a level curve, and ramps of these half-widths, in units of
# the run's length. Set so that the smooth curves of the coverage study seldom show a jump.
_CHANGE = 11.0
_HALF_WIDTHS, _ABRUPT = np.array([1 / 8, 1 / 4, 1 / 2, 1]), np.array([-0.5, 3, 7, 7])
# The places whose log likelihood is within this of the best hold the jump with a chance of about 99.8%.
_UNCERTAIN = 6.0
_BINS = 64
_CENTRES = np.linspace(-0.5, 0.5, 17)


@dataclass(frozen=True)
class Jump:
    """A jump that lies between `low` and `high`. Smoothing breaks at `place`; the user sees `stated`."""

    low: float
    place: float
    high: float
    rising: bool
    stated: float = math.nan

    @property
    def places(self) -> np.ndarray:
        return np.array([self.low, self.place, self.high, self.stated])

    def mirrored(self) -> "Jump":
        return Jump(-self.high, -self.place, -self.low, not self.rising, -self.stated)

    def moved(self, origin: float, unit: float = 1) -> "Jump":
        low, place, high, stated = ((self.places - origin) / unit).tolist()
        return Jump(low, place, high, self.rising, stated)

    def stated_at(self, place: float) -> "Jump":
        return replace(self, stated=place)


def breaks_of(jumps: Sequence[Sequence[Jump]]) -> tuple[np.ndarray, ...]:
    """Return the places at which smoothing breaks, from the jumps of each axis."""
    return tuple(np.array([jump.place for jump in axis]) for axis in jumps)


def roundest(low: float, otherwise: float, high: float) -> float:
    """Return a number between low and high that is too round to be there by chance, if there is one."""
    if not 0 < high - low < math.inf:
        return otherwise
    digits = -math.ceil(math.log10(8 * (high - low)))
    found = round(float(low + high) / 2, digits)
    return found + 0.0 if low <= found <= high else otherwise


def edges(ordered: np.ndarray, bounds: np.ndarray, steps: np.ndarray) -> list[Jump]:
    """Return the ends of sorted values at which they stop at full strength, short of a known bound."""
    lower = _edge(ordered, bounds[0], steps[0])
    upper = _edge(-ordered[: -2 * _NEAREST[-1] - 1 : -1], -bounds[1], steps[1])
    return [jump for jump in (lower, upper and upper.mirrored()) if jump]


def doubts(ordered: np.ndarray) -> np.ndarray:
    """Return, for each end, a weight from 0 if the data surely fade out there to 1 if they may stop."""
    k = min(_NEAREST[0], len(ordered) // 2)
    scores = [_thinning(ordered[: k + 1]), _thinning(-ordered[: -k - 2 : -1])]
    return np.interp(scores, (_ABRUPT_WIDER, _FADING), (1, 0))


def _thinning(ordered: np.ndarray) -> float:
    """Return the standard score of the values' mean against that of a uniform law over their range."""
    if len(ordered) < 9 or ordered[-1] <= ordered[0]:
        return math.inf
    places = (ordered[1:-1] - ordered[0]) / (ordered[-1] - ordered[0])
    return float((places.mean() - 0.5) * math.sqrt(12 * len(places)))


def _edge(ordered: np.ndarray, bound: float, step: float, nearby: float = _ABRUPT_NEARBY) -> Jump | None:
    first = float(ordered[0])
    for count in _NEAREST:
        k = min(count, len(ordered) // 2)
        score = _thinning(ordered[: k + 1])
        if k > _NEAREST[0]:
            # A look that passes over a whole cluster seems level too, but its first third does not.
            abrupt = max(score, _thinning(ordered[: k // 3]) - 0.5) < _ABRUPT_WIDER
        else:
            # A known bound close by is the likelier edge, so there it takes a wider look to find another.
            abrupt = score < nearby and (first - bound > ordered[k] - first or len(ordered) < 4 * k)
        if abrupt:
            gap = float(ordered[k] - first) / k
            low = first - max(_UNCERTAIN * gap, step / 2 + gap)
            return Jump(low, first - gap, first + step / 2, True) if low > bound else None
    return None


def inner_jumps(ordered: np.ndarray, distinct: np.ndarray, period: float | None = None) -> list[Jump]:
    """Return the jumps among sorted values on a line or a circle, which were recorded as `distinct`."""
    n = len(ordered)
    if period is not None:
        ordered, distinct = (
            np.concatenate([each - period, each, each + period]) for each in (ordered, distinct)
        )
    first = 0 if period is None else n
    found = list(_rises(ordered, distinct, first, n))
    found += [jump.mirrored() for jump in _rises(-ordered[::-1], -distinct[::-1], first, n)]
    kept: list[Jump] = []
    # The same jump is found at several scales.
    for jump in sorted(found, key=lambda jump: jump.high - jump.low):
        turns = 0 if period is None else period * (jump.place // period)
        jump = jump.moved(turns)
        shifts = [0] if period is None else [-period, 0, period]
        if not any(_same(jump.moved(shift), other, ordered) for other in kept for shift in shifts):
            kept.append(jump)
    return sorted(kept, key=lambda jump: jump.place)


def clear_places(ordered: np.ndarray, jumps: Sequence[Jump], period: float | None = None) -> list[float]:
    """Return the places of the jumps beside which plenty of data lie at an even height.

    Only these may be hidden from a bandwidth rule. Any other may be just a steep rise.
    """
    places, k = [], _NEAREST[1]
    for jump in jumps:
        start = int(np.searchsorted(ordered, jump.place))
        rows = start + np.arange(k) if jump.rising else start - 1 - np.arange(k)
        turns, rows = np.divmod(rows, len(ordered))
        if period is not None or not turns.any():
            distances = np.abs(ordered[rows] + turns * (period or 0) - jump.place)
            places += [jump.place] * (len(ordered) >= 2 * k and abs(_thinning(distances)) < _FADING)
    return places


def _same(one: Jump, other: Jump, ordered: np.ndarray) -> bool:
    between = abs(np.diff(np.searchsorted(ordered, [one.place, other.place]))[0])
    overlap = one.low <= other.high and other.low <= one.high
    return overlap or (one.rising == other.rising and between < _FEWEST)


def _rises(ordered: np.ndarray, distinct: np.ndarray, first: int, n: int) -> Iterator[Jump]:
    """Compare each run of k values with the stretch of the same length before it, for k doubling."""
    # A jump that only a shorter or a longer run shows is lost in the noise of a kernel estimate.
    k = max(_FEWEST, round(math.sqrt(n) / 2))
    while k <= min(n / 2, 4 * n**0.7):
        starts = np.arange(first, min(first + n, len(ordered) - k), k // 8)
        here, after = ordered[starts], ordered[starts + k]
        before = np.clip(starts - np.searchsorted(ordered, 2 * here - after), 1e-9, k)
        change = k * np.log(2 * k / (k + before)) + before * np.log(2 * before / (k + before))
        # A run that starts with a stray value is mostly empty.
        change[ordered[starts + k // 4] - here > 0.75 * (after - here)] = 0
        # The start of the data is an edge's to judge.
        change[here - ordered[0] < (after - here) * np.where(before < k / 12, 0.25, 1)] = 0
        if distinct.size:
            change[np.searchsorted(distinct, after) - np.searchsorted(distinct, here) < 4] = 0
        # A ramp fits most of a small step, which must be that much clearer to be told from one.
        change[(before > k / 2) & (change < 4 * _CHANGE)] = 0
        while change.max() > _CHANGE:
            best = int(change.argmax())
            if jump := _step(ordered, int(starts[best]), k, before[best]):
                yield jump
            change[max(best - 8, 0) : best + 9] = 0
        k *= 2


def _step(ordered: np.ndarray, start: int, k: int, before: float) -> Jump | None:
    """Place a step near `ordered[start]` by maximum likelihood, unless the rise there is gradual."""
    length = ordered[start + k] - ordered[start]
    low, high = np.searchsorted(ordered, ordered[start] + length * np.array([-1, 0.5]))
    if high <= low:
        return None
    near, before = (ordered[low:high] - ordered[start]) / length, max(before, 0.5)
    slope, gain = k - before, math.log(k / before)
    # The log likelihood of a step just below each value. It falls linearly down to the value before.
    likelihood = slope * near - gain * np.arange(len(near))
    best = int(likelihood.argmax())
    if low + best == 0:
        return None
    place = ordered[low + best]
    counts = np.diff(np.searchsorted(ordered, place + length * np.linspace(-1, 1, _BINS + 1)))
    if not counts[: _BINS // 2].any() and k <= _NEAREST[0]:
        # After an empty stretch, the data start afresh.
        return _edge(ordered[low + best :][: 2 * _NEAREST[0]], -math.inf, 0, _ABRUPT_WIDER)
    if _thinning(ordered[low + best :][: k // 2]) > _FADING:
        return None
    if (_ramps_against_step(counts) > -_ABRUPT).any():
        return None
    spare = likelihood - likelihood[best] + _UNCERTAIN
    first, last = np.flatnonzero(spare > 0)[[0, -1]]
    gap = min(length / k, (place - ordered[low + best - 1]) / 2)
    earliest = ordered[low + first] - length * spare[first] / slope
    return Jump(float(min(earliest, place - gap)), float(place - gap), float(ordered[low + last]), True)


def _ramps_against_step(counts: np.ndarray) -> np.ndarray:
    """Return, for each half-width, the log likelihood of the best ramp less that of a step in the middle."""
    x = (np.arange(_BINS) + 0.5) * 2 / _BINS - 1
    ramps = np.clip((x - _CENTRES[:, None]) / (2 * _HALF_WIDTHS[:, None, None]) + 0.5, 0, 1)
    upper = np.vstack([ramps.reshape(-1, _BINS), x > 0])
    upper, lower = (each / each.sum(axis=1, keepdims=True) for each in (upper, 1 - upper))
    # The two levels are the weights of a mixture, which EM finds.
    weights = counts / counts.sum()
    share = np.full((len(upper), 1), np.clip(weights[_BINS // 2 :].sum(), 0.01, 0.99))
    for _ in range(8):
        mixture = np.maximum(lower + share * (upper - lower), 1e-300)
        share = share * ((upper / mixture) @ weights)[:, None]
    fits = np.log(mixture) @ counts
    return fits[:-1].reshape(len(_HALF_WIDTHS), -1).max(axis=1) - fits[-1]
