"""Places where a density or an intensity jumps: at the ends of the data, beside gaps in them, and at steps.

Each side of a sure jump is smoothed apart from the other. A doubtful one leaves the estimate alone, and
widens the intervals beside it by the bias that it would cause.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from infogeo.smoothing import ends, steps

# The evidence at which a jump starts to widen the intervals, at which it does so in full, and at which it is
# sure: the probability of an edge, and the χ² of a step. Set on the smooth curves of the coverage study.
_EDGE, _STEP = (0.1, 0.65, 0.85), (2.5, 6.5, 17.0)
# Fewer values than this look level too often by chance, so their edge must be that much more probable.
_SMALL = 100
# A larger sample's intervals have less room for bias, so an edge's probability counts to a power that falls
# between the first two sizes. That covers at the low edge of a cut tail, and spares the feet of small
# samples. By the third, such an edge shows more plainly.
_SIZES, _POWERS = (50, 800, 2000), (1.4, 0.55, 0.63)
# The places whose log likelihood is within this of the best hold the jump with a chance of about 99.8%.
_UNCERTAIN = 6.0
# Those of a doubtful step are within this. Noise made it stand out, so its ratio is shrunk by this power.
_UNCERTAIN_IF_DOUBTFUL, _SHRINKAGE = 4.0, 0.8
# A gap has a chance of e^-6 by the spacings on one side, and is as long as 7 of those on the other, if any.
_GAP, _OTHER_SIDE = 6.0, 7.0


@dataclass(frozen=True)
class Jump:
    """A jump that lies between `low` and `high`. Smoothing breaks at `place`; the user sees `stated`.

    `ratio` is that of its lower level to its upper. Unless it is `sure`, it counts with `weight`.
    """

    low: float
    place: float
    high: float
    rising: bool
    ratio: float
    weight: float
    sure: bool
    stated: float = math.nan

    @property
    def places(self) -> np.ndarray:
        return np.array([self.low, self.place, self.high, self.stated])

    def mirrored(self) -> "Jump":
        high, place, low, stated = (-self.places).tolist()
        return replace(self, low=low, place=place, high=high, stated=stated, rising=not self.rising)

    def moved(self, origin: float, unit: float = 1) -> "Jump":
        low, place, high, stated = ((self.places - origin) / unit).tolist()
        return replace(self, low=low, place=place, high=high, stated=stated)


def breaks_of(jumps: Sequence[Sequence[Jump]]) -> tuple[np.ndarray, ...]:
    """Return the places at which smoothing breaks, from the sure jumps of each axis."""
    return tuple(np.array([jump.place for jump in axis]) for axis in jumps)


def roundest(low: float, otherwise: float, high: float) -> float:
    """Return a number between low and high that is too round to be there by chance, if there is one."""
    if not 0 < high - low < math.inf:
        return otherwise
    digits = -math.ceil(math.log10(8 * (high - low)))
    found = round(float(low + high) / 2, digits)
    return found + 0.0 if low <= found <= high else otherwise


def leeway(
    doubtful: Sequence[Jump], points: np.ndarray, bandwidth: float, period: float | None = None
) -> np.ndarray:
    """Return the factors for the lower and the upper limits that allow for doubtful jumps.

    At u bandwidths from a jump, the share of the kernel on its upper side is near 1/(1 + e^(-2.4u)).
    """
    factors = np.ones((2, len(points)))
    for jump in doubtful:
        x = points if period is None else points - period * np.round((points - jump.place) / period)
        x, jump = (x, jump) if jump.rising else (-x, jump.mirrored())
        with np.errstate(over="ignore"):
            share = (1 + np.tanh(1.2 * np.clip((x - jump.place) / bandwidth, -9, 9))) / 2
        smoothed = jump.ratio + (1 - jump.ratio) * share
        # The far side of a gap is out of the kernel's reach.
        down = (1 - jump.ratio / smoothed) * np.minimum(30 * share, 1) * (x < jump.high)
        up = (1 / smoothed.clip(0.5) - 1) * (x > jump.low)
        factors[0] = np.minimum(factors[0], 1 - jump.weight * down)
        factors[1] = np.maximum(factors[1], 1 + jump.weight * up)
    return factors


def on_a_line(
    ordered: np.ndarray, bounds: np.ndarray, step: np.ndarray, inner: bool
) -> tuple[list[Jump], list[ends.End]]:
    """Return the jumps of sorted values, short of known bounds, and the shapes of their two ends.

    `step` is the rounding at the lower end, the middle and the upper end. `inner` looks between the ends.
    """
    pieces = _pieces(ordered, len(ordered))
    found = list(_inner(pieces, len(ordered), step[1])) if inner else []
    shapes = []
    for sign, piece, bound, width in zip((1, -1), (pieces[0], pieces[-1]), bounds, step[::2], strict=True):
        shape, jump = _edge(piece, sign, width, bound)
        shapes.append(shape)
        found += [jump] if jump.weight else []
    return _distinct(found, ordered, [0]), shapes


def on_a_circle(ordered: np.ndarray, period: float, step: float) -> list[Jump]:
    """Return the jumps of sorted phases."""
    n = len(ordered)
    if n < steps.FEWEST:
        return []
    overlap = min(n, round(8 * n**0.7))
    around = np.concatenate([ordered[-overlap:] - period, ordered, ordered[:overlap] + period])
    found = [jump for jump in _inner(_pieces(around, n), n, step) if 0 <= jump.place < period]
    return _distinct(found, around, [-period, 0, period])


def _pieces(ordered: np.ndarray, n: int) -> list[np.ndarray]:
    """Cut sorted values at their gaps."""
    k, spacings = steps.FEWEST, np.diff(ordered)
    if len(ordered) < k + 2:
        return [ordered]
    # A spacing passes t times the mean of k others with the chance (1 + t/k)^-k.
    limit = k * math.expm1((math.log(n) + _GAP) / k)
    spans = ordered[k:] - ordered[:-k]
    spans *= limit / k
    wide = np.zeros(len(spacings), bool)
    wide[k:] = spacings[k:] > spans[:-1]
    wide[:-k] |= spacings[:-k] > spans[1:]
    cuts = np.flatnonzero(wide)
    sides = np.array([cuts - k, cuts + 1])
    means = np.where((sides >= 0) & (sides < len(spans)), spans.take(sides, mode="clip"), np.nan) / limit
    # The last few values of any tail lie far apart.
    gaps = spacings[cuts] / (1 + 4 / np.minimum(cuts + 1, len(spacings) - cuts))
    real = (gaps > limit * np.fmin(*means)) & (gaps > _OTHER_SIDE * np.fmax(*means))
    return np.split(ordered, cuts[real] + 1)


def _inner(pieces: list[np.ndarray], n: int, step: float) -> Iterator[Jump]:
    """Yield the edges beside the gaps between the pieces, and the steps within each."""
    for index, piece in enumerate(pieces):
        if len(piece) < steps.FEWEST or piece[-1] - piece[0] < 3 * step:
            continue
        for sign in [1] * (index > 0) + [-1] * (index < len(pieces) - 1):
            if (jump := _edge(piece, sign, step, -sign * math.inf)[1]).weight:
                yield jump
        yield from (_placed(each, step) for each in steps.rises(piece, n, step, _STEP[0]))
        yield from (_placed(each, step).mirrored() for each in steps.rises(-piece[::-1], n, step, _STEP[0]))


def _edge(piece: np.ndarray, sign: int, step: float, bound: float) -> tuple[ends.End, Jump]:
    """Return the shape of the lower end, or of the upper if the sign is -1, and its jump if it has one."""
    inward, k = piece[::sign], min(30, len(piece) // 2)
    first, gap = float(sign * inward[0]), float(abs(inward[k] - inward[0])) / max(k, 1)
    # The course of spread ties is only interpolated, so a shape must hold over two steps of the rounding.
    tied = abs(int(np.searchsorted(piece, inward[0] + 2 * sign * step)) - len(piece) * (sign < 0))
    stride = max(2 * tied // ends.MOST, 1)
    shape = ends.lower_end(sign * inward[::stride][: ends.MOST], len(piece) // stride, tied / stride)
    low = first - max(_UNCERTAIN * gap, step / 2 + gap)
    # A known bound close by is the likelier edge, and data that reach it have no other.
    chance = shape.abrupt ** (1 if first - sign * bound > k * gap else 8) if low > sign * bound else 0
    weight, _ = _standing(chance ** np.interp(math.log(len(piece)), np.log(_SIZES), _POWERS), _EDGE)
    sure = chance ** max(_SMALL / len(piece), 1) > _EDGE[2]
    jump = Jump(low, first - gap, first + step / 2, True, 0, weight, sure)
    return shape, jump if sign > 0 else jump.mirrored()


def _placed(step: steps.Step, rounding: float) -> Jump:
    weight, sure = _standing(step.evidence, _STEP)
    values, best = step.values, max(int(step.likelihood.argmax()), 1)
    spare = step.likelihood - step.likelihood[best] + (_UNCERTAIN if sure else _UNCERTAIN_IF_DOUBTFUL)
    first, last = np.flatnonzero(spare > 0)[[0, -1]]
    place = float(values[best] - min(1 / step.upper, (values[best] - values[best - 1]) / 2))
    low = min(float(values[first] - spare[first] / (step.upper - step.lower)), place)
    ratio = max(step.lower / step.upper, 0.25) ** _SHRINKAGE
    return Jump(low - rounding / 2, place, float(values[last]) + rounding / 2, True, ratio, weight, sure)


def _standing(evidence: float, thresholds: tuple[float, float, float]) -> tuple[float, bool]:
    return float(np.interp(evidence, thresholds[:2], (0, 1))), bool(evidence > thresholds[2])


def _distinct(found: list[Jump], ordered: np.ndarray, shifts: list[float]) -> list[Jump]:
    """Return the jumps in order, each once: runs of several lengths may find the same one."""

    def same(one: Jump, other: Jump) -> bool:
        between = abs(np.diff(np.searchsorted(ordered, [one.place, other.place]))[0])
        overlap = one.low <= other.high and other.low <= one.high
        return one.rising == other.rising and (overlap or between < steps.FEWEST)

    kept: list[Jump] = []
    for jump in sorted(found, key=lambda jump: (not jump.sure, -jump.weight, jump.high - jump.low)):
        if not any(same(jump.moved(shift), other) for other, shift in itertools.product(kept, shifts)):
            kept.append(jump)
    return sorted(kept, key=lambda jump: jump.place)
