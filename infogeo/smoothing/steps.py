"""Steps in the density between two levels above zero.

A place is a candidate if a run of values after it is denser than the stretch before. The counts round it are
then fitted by least squares on a square-root scale, in windows of several lengths: by polynomials, and by
polynomials plus a step or a ramp. The evidence is the χ² by which the best fit with a step beats the rest.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

FEWEST = 24
# The log likelihood ratio by which a candidate's two sides differ.
_CHANGE = 3.0
_BINS, _DEGREE, _BESIDE_STEP = 24, 7, 2
# What must be taken off χ² by each degree of a polynomial, by each degree beside a step, by a wide ramp, and
# by a step for each e-fold by which its window is a smaller part of the data.
_PER_DEGREE, _PER_DEGREE_BESIDE, _PER_RAMP, _PER_SEARCH = 4.0, 6.0, 2.0, 1.6
# In a window of fewer values than this, a smooth curve's steep slope often passes for a step. The charge for
# that grows as the square of the shortfall.
_FEW = 510
# A ramp that beats the step by this much χ², in any window, leaves no evidence for it.
_GRADUAL = 14.0
_X = (np.arange(_BINS) + 0.5) * 2 / _BINS - 1
# The step, then ramps by their half-width and their shift. The wide ones count as smooth curves.
_RISES = np.array(
    [_X > 0]
    + [
        np.clip((_X / half - shift) / 2 + 0.5, 0, 1)
        for half in (0.1, 0.2, 0.35, 0.55)
        for shift in (-0.4, 0, 0.4)
    ]
).T
_WIDE = slice(-6, None)


class Step(NamedTuple):
    """The log likelihood of a rise just below each of `values`, its two levels, and the evidence for it."""

    values: np.ndarray
    likelihood: np.ndarray
    lower: float
    upper: float
    evidence: float


def rises(ordered: np.ndarray, n: int, step: float, least: float) -> Iterator[Step]:
    """Yield the rises with `least` evidence or more, in a piece of n values that were rounded to `step`."""
    places, lengths = _candidates(ordered, n)
    if not places.size:
        return
    evidence, lower, upper = _weigh(ordered, places, lengths[:, None] * [1, 2, 4], step)
    done: list[float] = []
    for index in np.argsort(-evidence)[: (evidence > least - 1).sum()]:
        place, length = places[index], lengths[index]
        if any(abs(place - other) < length / 4 for other in done):
            continue
        low, high = np.searchsorted(ordered, [place - length / 2, place + length / 2])
        values = ordered[max(low, 1) - 1 : high]
        likelihood = _likelihood(values - place, np.arange(len(values)), lower[index], upper[index])
        done.append(values[likelihood.argmax()])
        # Short windows show if a rise that is abrupt in long ones is gradual after all.
        (found,), _, _ = _weigh(ordered, np.array(done[-1:]), length * 2.0 ** np.arange(-6, 3)[None], step)
        if found > least:
            yield Step(values, likelihood, lower[index], upper[index], found)


def _likelihood(offsets: np.ndarray, ranks: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return the log likelihood of a step just below each value. It falls linearly to the value before."""
    return (upper - lower) * offsets - np.log(upper / lower) * ranks


def _candidates(ordered: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the likeliest places of a rise, and the lengths of the runs of k values that showed them."""
    # A step that only a shorter or a longer run shows is lost in the noise of a kernel estimate.
    k, found = max(FEWEST, round(math.sqrt(n) / 2)), [np.empty((2, 0))]
    while k <= min(0.6 * len(ordered), 4 * n**0.7):
        starts = np.arange(2, len(ordered) - k, k // 4)
        here, length = ordered[starts], np.maximum(ordered[starts + k] - ordered[starts], 1e-300)
        seen = np.minimum((here - ordered[0]) / length, 1)
        before = np.maximum(starts - np.searchsorted(ordered, here - length), 0.5)
        lower = before / np.maximum(seen, 0.25)
        level = (k + before) / (1 + np.maximum(seen, 0.25))
        change = (k * np.log(k / level) + before * np.log(lower / level)) * (lower < k)
        padded = np.concatenate([[0], change, [0]])
        least = _CHANGE + _PER_SEARCH / 2 * max(math.log(len(ordered) / (8 * k)), 0)
        best = np.flatnonzero(change >= np.maximum(np.maximum(padded[:-2], padded[2:]), least))[:, None]
        ranks = np.maximum(starts[best] + np.arange(-k // 2, k // 2, math.ceil(k / 128)), 1)
        offsets = (ordered[ranks] - here[best]) / length[best]
        likeliest = _likelihood(offsets, ranks, lower[best], np.array(k)).argmax(axis=1)
        found.append(np.array([ordered[ranks[np.arange(len(best)), likeliest]], length[best[:, 0]]]))
        k *= 2
    places, lengths = np.hstack(found)
    return places, lengths


def _weigh(
    ordered: np.ndarray, places: np.ndarray, reaches: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the evidence for a rise at each place, from a row of windows, and the levels on its sides."""
    borders = places[:, None, None] + reaches[..., None] * np.linspace(-1, 1, _BINS + 1)
    counts = np.diff(np.searchsorted(ordered, borders))
    totals = np.maximum(counts.sum(axis=-1), 1)
    inside = (borders[..., :-1] >= ordered[0]) & (borders[..., 1:] <= ordered[-1])
    below, above = inside.reshape(*reaches.shape, 2, -1).sum(axis=-1).transpose(2, 0, 1)
    usable = (np.minimum(below, above) >= 3) & (below + above >= 12) & (totals >= FEWEST)
    usable &= reaches > 4 * step
    sides = zip(np.where(usable, below, 12).flat, np.where(usable, above, 12).flat, strict=True)
    bases = np.array([_basis(*each) for each in sides]).reshape(*reaches.shape, _BINS, -1)
    # Freeman and Tukey's root of a Poisson count has a variance near 1.
    roots = (np.sqrt(counts) + np.sqrt(counts + 1)) * inside
    parts = (roots[..., None, :] @ bases)[..., 0, :]
    smooth = (roots**2).sum(axis=-1, keepdims=True) - np.cumsum(parts[..., : _DEGREE + 1] ** 2, axis=-1)
    smooth += _PER_DEGREE * np.arange(_DEGREE + 1)
    gains = np.maximum(parts[..., _DEGREE + 1 :], 0).reshape(*reaches.shape, _BESIDE_STEP + 1, -1) ** 2
    rising = smooth[..., : _BESIDE_STEP + 1, None] - gains
    stepped, ramped = rising[..., 0].min(axis=-1), rising[..., 1:].min(axis=(-2, -1))
    # A window says nothing if it holds other features too, so that its model does not fit.
    worst = np.where(usable, below + above + 3 * np.sqrt(2 * (below + above)), -np.inf)
    degrees = rising[..., 0].argmin(axis=-1)
    rival = np.minimum(smooth.min(axis=-1), rising[..., _WIDE].min(axis=(-2, -1)) + _PER_RAMP)
    charge = _PER_SEARCH * np.log(len(ordered) / totals) + (_FEW / totals) ** 2 * (1 + degrees)
    charge += (_PER_DEGREE_BESIDE - _PER_DEGREE) * degrees
    evidence = np.where(stepped < worst, rival - stepped - charge, 0)
    # Rounding turns a step into a ramp a cell or two long.
    gradual = np.where((ramped < worst) & (reaches > 2 * _BINS * step), stepped - ramped, 0).max(axis=-1)

    best = np.arange(len(places)), evidence.argmax(axis=-1)
    column = bases[best][best[0], :, _DEGREE + 1 + degrees[best] * _RISES.shape[1]]
    size = (column * roots[best]).sum(axis=-1) / (column @ _RISES[:, 0])
    middle = roots[best][:, _BINS // 2 - 3 : _BINS // 2 + 3].mean(axis=-1)
    lower, upper = np.maximum(np.maximum([middle - size / 2, middle + size / 2], 0) ** 2 - 1, [[0.1], [0.2]])
    unit = _BINS / 8 / reaches[best]
    return np.minimum(evidence[best], 2 * (_GRADUAL - gradual)), lower * unit, upper * unit


@lru_cache(maxsize=128)
def _basis(below: int, above: int) -> np.ndarray:
    """Return, on so many bins each side, orthonormal polynomials, then the rises less each lower degree."""
    inside = (np.abs(np.arange(_BINS) + 0.5 - _BINS / 2) < np.where(_X < 0, below, above))[:, None]
    polynomials = np.linalg.qr(np.polynomial.legendre.legvander(_X, _DEGREE) * inside)[0]
    columns, rest = [polynomials], _RISES * inside
    for polynomial in polynomials.T[: _BESIDE_STEP + 1]:
        rest = rest - np.outer(polynomial, polynomial @ rest)
        columns.append(rest / np.linalg.norm(rest, axis=0))
    return np.hstack(columns)
