"""log Z and its derivatives, where Z(ω) is a sum of integrals and series of exp φ(t; ω).

They are the cumulants of the derivatives of φ, under the weights exp φ/Z. The first derivatives are centred,
so that a large mean costs no digits.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np
import sympy as sp

from infogeo.model.calculus import Index
from infogeo.model.integrals.nodes import Arithmetic, Block, integral_nodes, shifted, sum_nodes

T = sp.Symbol("t'", real=True)  # no declared name has this form

# (a formula, an order, T and then the arguments) -> its partials in the arguments, through the order
Evaluate = Callable[[sp.Expr, int, Sequence[Any]], list[Any]]


@dataclass(frozen=True)
class Piece:
    """φ, to be integrated over the line, or with a `count` to be summed over that many T from 0."""

    logarithm: sp.Expr
    count: sp.Expr | None = None


def _splits(index: Index) -> Iterator[tuple[Index, Index]]:
    """Yield each way to part the index in two, with its first entry on the left; the whole comes last."""
    rest = range(1, len(index))
    for size in range(len(index)):
        for chosen in combinations(rest, size):
            yield (index[0], *(index[i] for i in chosen)), tuple(index[i] for i in rest if i not in chosen)


def log_partials(
    pieces: Sequence[Piece],
    arguments: Sequence[np.ndarray],
    order: int,
    evaluate: Evaluate,
    numbers: Arithmetic,
) -> dict[Index, np.ndarray]:
    """Return log Z and its derivatives through the order, for each row of the arguments' columns."""
    size = len(arguments[0]) if arguments else 1

    def at(formula: sp.Expr, rows: np.ndarray, t: np.ndarray, through: int = 0) -> list[np.ndarray]:
        values = evaluate(formula, through, [t, *(column[rows, None] for column in arguments)])
        return [np.broadcast_to(value, (len(rows), t.shape[1])) for value in values]

    def height(piece: Piece, rows: np.ndarray, t: np.ndarray) -> np.ndarray:
        return at(piece.logarithm, rows, t)[0]

    blocks: list[tuple[Piece, Block]] = []
    for piece in pieces:
        if piece.count is None:
            found = integral_nodes(partial(height, piece), np.arange(size), numbers)
        else:
            counts = numbers.rough(at(piece.count, np.arange(size), numbers.lift([[0.0]]))[0])
            found = sum_nodes(partial(height, piece), counts[:, 0], numbers)
        blocks += [(piece, block) for block in found]
    top, failed = np.full(size, -np.inf), np.zeros(size, dtype=bool)
    for _, (rows, _, logs) in blocks:
        top[rows] = np.maximum(top[rows], numbers.levels(logs).max(axis=1))
        failed[rows] |= np.isnan(numbers.rough(logs)).all(axis=1)
    weights = [shifted(block.log_weights, top[block.rows], numbers) for _, block in blocks]

    def total(values: Sequence[Any]) -> np.ndarray:
        sums = numbers.lift(np.where(failed, np.nan, 0.0))
        for (_, block), weight, value in zip(blocks, weights, values, strict=True):
            sums[block.rows] += np.where(numbers.rough(weight) > 0, weight * value, weight).sum(axis=1)
        return sums

    mass = np.where((top > -np.inf) | failed, total([1] * len(blocks)), numbers.lift(1.0))
    result: dict[Index, np.ndarray] = {(): np.log(mass) + numbers.lift(top)}
    if not order:
        return result
    places = range(len(arguments))
    indices = [index for rank in range(1, order + 1) for index in combinations_with_replacement(places, rank)]
    slopes = [
        dict(zip(indices, at(piece.logarithm, block.rows, block.nodes, order)[1:], strict=True))
        for piece, block in blocks
    ]
    means = {index: total([own[index] for own in slopes]) / mass for index in indices[: len(arguments)]}
    ratios: list[dict[Index, Any]] = []  # the derivatives of exp φ, over exp φ
    for (_, block), own in zip(blocks, slopes, strict=True):
        own |= {index: own[index] - mean[block.rows, None] for index, mean in means.items()}
        ratio: dict[Index, Any] = {(): 1}
        ratios.append(ratio)
        for index in indices:
            ratio[index] = sum(own[left] * ratio[right] for left, right in _splits(index))
    moments = {index: total([ratio[index] for ratio in ratios]) / mass for index in indices}
    for index in indices:
        result[index] = moments[index] - sum(result[a] * moments[b] for a, b in _splits(index) if b)
    return result | means
