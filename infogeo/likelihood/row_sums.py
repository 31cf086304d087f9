"""Sums over the rows of a separated likelihood's nonlinear part F and its derivatives, times the statistics.

Samples either share their rows and differ in their weights, as resamples do, or have rows of their own. The
work is cut, across both samples and rows, into pieces that fit in the cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from infogeo.compiler.checked import CheckedProgram
from infogeo.compiler.operations import extend
from infogeo.likelihood.separation import Entry, SeparatedLikelihood

_PIECE = 12_000
_LONGEST_RUN = 4096
_MOST_KEPT_PRODUCTS = 4_000_000
_VAST = 1e100
_FAR_OFF = 30  # a statistic is centred if it is this many spreads from zero; nearer, its small values matter


@dataclass(frozen=True)
class RowBlock:
    """A run of rows. An array has a first axis over the samples only if it differs between them."""

    separated: SeparatedLikelihood
    rows: slice
    statistics: tuple[np.ndarray, ...]  # for each u: (its statistics, rows)
    functions: tuple[np.ndarray, ...]
    extended: bool

    @property
    def shared(self) -> bool:
        """Whether all the samples have the same statistics in F."""
        return all(table.ndim == 2 for table in self.statistics[1:])

    def products(self) -> list[np.ndarray]:
        """Return, for each of F's outputs, all that it multiplies, side by side: (rows, entries)."""
        grouped: dict[int, list[np.ndarray]] = {}
        for entry in self.separated.entries:
            left, right = (self.factor(side, None) for side in (entry.left, entry.right))
            table = (entry.factor * left[:, None] * right).reshape(-1, left.shape[-1])
            grouped.setdefault(entry.output, []).append(table)
        return [np.concatenate(tables).T for tables in grouped.values()]

    kept_products = cached_property(products)

    def factor(self, group: int | None, samples: Any) -> np.ndarray:
        if group is None:
            return np.ones((1, self.statistics[0].shape[-1]))
        table = self.statistics[group]
        return table if table.ndim == 2 else table[samples]

    def nonlinear_part(self, coefficients: np.ndarray, samples: Any, derivatives: bool) -> list[np.ndarray]:
        """Return F's outputs as (points, rows), for coefficients given as (points, coefficients)."""
        separated, arguments = self.separated, []
        for group, span in enumerate(separated.spans[1:], 1):
            a = coefficients[:, span]
            if separated.constant[group]:
                arguments.append(a)
            else:
                table = self.factor(group, samples)
                arguments.append(a @ table if table.ndim == 2 else (a[:, None] @ table)[:, 0])
        arguments += [function if function.ndim < 2 else function[samples] for function in self.functions]
        program = separated.nonlinear_derivatives if derivatives else separated.nonlinear_part
        outputs = program.run(arguments, self.extended)
        points = max(len(coefficients), *[len(value) for value in outputs if np.ndim(value) == 2], 1)
        shape = (points, self.statistics[0].shape[-1])
        return [value if np.shape(value) == shape else np.broadcast_to(value, shape) for value in outputs]

    def without_underflow(self, outputs: list[np.ndarray]) -> list[np.ndarray]:
        """Return F's outputs with 0 for the derivatives, 0·∞, of a component that has underflowed."""
        if self.extended or not self.separated.mixture:
            return outputs
        return [np.where(np.isnan(each) & np.isfinite(outputs[0]), 0.0, each) for each in outputs]


def centres(separated: SeparatedLikelihood, columns: Sequence[np.ndarray]) -> list[float]:
    """Return the value from which each leaf is measured."""
    found = []
    for leaf in separated.leaves.run(
        [column.ravel()[:: max(1, column.size // 500)] for column in np.broadcast_arrays(*columns)]
    ):
        values = np.sort(leaf[np.isfinite(leaf)])
        low, middle, high = values[np.arange(1, 4) * len(values) // 4] if len(values) else (0.0, 0.0, 0.0)
        found.append(float(middle) if abs(middle) > _FAR_OFF * (high - low) else 0.0)
    return found


def tabulate(
    separated: SeparatedLikelihood, columns: Sequence[np.ndarray], middles: Sequence[float], extended: bool
) -> list[RowBlock]:
    size = max(column.shape[-1] for column in columns)
    blocks = []
    for first in range(0, size, _LONGEST_RUN):
        rows = slice(first, min(first + _LONGEST_RUN, size))
        inputs = [*[column[..., rows] for column in columns], *middles]
        values = separated.tables.run(map(extend, inputs) if extended else inputs, extended)
        if not extended and all(column.ndim == 1 for column in columns):
            for index in range(separated.spans[0].stop):
                if not np.isfinite(values[index]).all():  # such as log(1 - x - y), where x + y rounds to 1
                    values[index] = CheckedProgram(separated.tables)(
                        *inputs, where=~np.isfinite(values[index])
                    )[index]
        ones = np.ones(rows.stop - first)
        statistics = [
            np.stack(np.broadcast_arrays(ones, *values[span])[1:], axis=-2) for span in separated.spans
        ]
        # Centred statistics are small, so doubles hold their sums well enough whatever the precision.
        statistics[0] = statistics[0].astype(float, copy=False)
        if not extended:
            # With log 0 made finite, 0^h has the derivative 0 in h. A piece of a density may have no value in
            # the rows that belong to another.
            void = 0.0 if separated.piecewise else np.nan
            statistics[1:] = [np.nan_to_num(t, nan=void, posinf=_VAST, neginf=-_VAST) for t in statistics[1:]]
        blocks.append(
            RowBlock(separated, rows, tuple(statistics), tuple(values[separated.spans[-1].stop :]), extended)
        )
    return blocks


def linear_sums(blocks: Sequence[RowBlock], weights: np.ndarray) -> np.ndarray:
    """Return the sufficient statistics, (statistics, samples)."""
    total: Any = 0
    for block in blocks:
        table, w = block.statistics[0], weights[:, block.rows]
        if table.ndim == 2:
            total = total + table @ w.T
        elif len(w) == 1:  # one product is several times as fast as a stack of small ones
            total = total + (table.reshape(-1, table.shape[-1]) @ w[0]).reshape(table.shape[:2]).T
        else:
            total = total + (table @ w[:, :, None])[:, :, 0].T
    return total


def _piece_sums(
    block: RowBlock,
    products: Any,
    outputs: list[np.ndarray],
    weights: np.ndarray,
    samples: Any,
    entries: Sequence[Entry],
) -> np.ndarray:
    """Return the sums as (samples, entries), in the order of `RowBlock.products`."""
    if len(entries) == 1:
        return entries[0].factor * np.vecdot(weights, outputs[0])[:, None]
    if products is None:
        parts = []
        for entry in entries:
            left, right = block.factor(entry.left, samples), block.factor(entry.right, samples)
            sums = (left * (weights * outputs[entry.output])[:, None]) @ right.swapaxes(-1, -2)
            parts.append(entry.factor * sums.reshape(len(sums), -1))
    elif len(outputs[0]) == 1 < len(weights):
        parts = [weights @ (value.T * table) for value, table in zip(outputs, products, strict=True)]
    else:
        parts = [(weights * value) @ table for value, table in zip(outputs, products, strict=True)]
    return np.concatenate(parts, axis=1)


def nonlinear_sums(
    blocks: Sequence[RowBlock],
    coefficients: np.ndarray,
    weights: np.ndarray,
    samples: np.ndarray,
    derivatives: bool,
) -> dict[Entry, np.ndarray]:
    """Return Σ w F_qr t_qj t_rk for each entry, as (j·k, samples).

    One column of coefficients, or one row of weights, serves for all the samples.
    """
    separated = blocks[0].separated
    if not separated.entries:
        return {}
    entries = sorted(
        separated.entries if derivatives else separated.entries[:1], key=lambda entry: entry.output
    )
    lengths = {None: 1} | {group: span.stop - span.start for group, span in enumerate(separated.spans)}
    ends = [0, *accumulate(lengths[entry.left] * lengths[entry.right] for entry in entries)]
    points = np.ascontiguousarray(coefficients.T)
    totals = np.zeros((ends[-1], len(samples)), dtype=coefficients.dtype)
    for block in blocks:
        products = None
        if derivatives and block.shared and ends[-1] * weights.shape[1] < _MOST_KEPT_PRODUCTS:
            products = block.kept_products
        elif derivatives and block.shared and len(samples) > 3:
            products = block.products()
        alike = len(points) == 1 and products is not None and all(np.ndim(f) < 2 for f in block.functions)
        stride = len(samples) if alike else max(1, _PIECE // (block.rows.stop - block.rows.start))
        for first in range(0, len(samples), stride):
            piece = slice(first, first + stride)
            chosen = samples[piece]
            if len(weights) == 1:
                w = weights[:, block.rows]
            else:
                w = weights.take(chosen, axis=0) if len(blocks) == 1 else weights[chosen, block.rows]
            outputs = block.nonlinear_part(points if len(points) == 1 else points[piece], chosen, derivatives)
            sums = _piece_sums(block, products, outputs, w, chosen, entries)
            bad = ~np.isfinite(np.asarray(sums @ np.ones(ends[-1]), dtype=float))
            if bad.any() and (not w.all() or (derivatives and separated.mixture)):
                w, *outputs = (array if len(array) == 1 else array[bad] for array in (w, *outputs))
                # A row that a resample leaves out may be outside its support.
                outputs = [np.where(w > 0, value, 0.0) for value in block.without_underflow(outputs)]
                sums[bad] = _piece_sums(block, products, outputs, w, chosen[bad], entries)
            totals[:, piece] += sums.T
    return {entry: totals[ends[index] : ends[index + 1]] for index, entry in enumerate(entries)}
