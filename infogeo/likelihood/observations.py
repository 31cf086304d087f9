"""Rows of data as they were recorded: exactly or between limits, perhaps truncated, perhaps counted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from infogeo.arguments.scalars import read_only

_SLOW_TO_SORT = 20_000  # rows, past which ties may change places
_MOSTLY_DISTINCT = 0.75  # with a larger share of distinct rows, merging the rest saves too little


@dataclass(frozen=True, eq=False, repr=False)
class Observations:
    """Columns of floats by name: the variables, and then any covariates and constants.

    `limits` and `truncation` are 2 × rows, for lower < X ≤ upper, and an end that says nothing is infinite.
    Equal limits are an exact value. Where they differ, the variable's column holds a typical value between
    them.
    """

    columns: Mapping[str, np.ndarray]
    limits: np.ndarray | None = None  # None if every row is exact
    truncation: np.ndarray | None = None
    counts: np.ndarray | None = None  # None if every row occurred once

    def __post_init__(self) -> None:
        limits = self.limits if self.limits is not None and np.any(self.limits[0] < self.limits[1]) else None
        cut = self.truncation if self.truncation is not None and np.isfinite(self.truncation).any() else None
        arrays = {"limits": limits, "truncation": cut, "counts": self.counts}
        self.__dict__.update(
            {name: None if array is None else read_only(array) for name, array in arrays.items()},
            columns=MappingProxyType({name: read_only(column) for name, column in self.columns.items()}),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Observations, (dict(self.columns), self.limits, self.truncation, self.counts)

    def __repr__(self) -> str:
        """Return such as "167 observations in 9 rows, 162 censored"."""
        words = [f"{self.size:,} observations in " * (self.size != self.rows) + f"{self.rows:,} rows"]
        for word, mask in (("censored", self.censored), ("truncated", self.truncated)):
            words += [f"{self.weights @ mask:,.0f} {word}"] * bool(mask.any())
        return ", ".join(words)

    @property
    def values(self) -> np.ndarray:
        """The first variable's column."""
        return next(iter(self.columns.values()))

    @property
    def rows(self) -> int:
        return self.values.shape[-1]

    @cached_property
    def size(self) -> int:
        """The number of observations."""
        return self.rows if self.counts is None else round(self.counts.sum())

    @property
    def weights(self) -> np.ndarray:
        return np.ones(self.rows) if self.counts is None else self.counts

    @property
    def complete(self) -> bool:
        """Whether every row is an exact value, and could have been any."""
        return self.limits is None and self.truncation is None

    @cached_property
    def censored(self) -> np.ndarray:
        return np.zeros(self.rows, dtype=bool) if self.limits is None else self.limits[0] < self.limits[1]

    @cached_property
    @np.errstate(invalid="ignore")
    def lengths(self) -> np.ndarray:
        return np.zeros(self.rows) if self.limits is None else self.limits[1] - self.limits[0]

    @cached_property
    def truncated(self) -> np.ndarray:
        return (
            np.zeros(self.rows, dtype=bool)
            if self.truncation is None
            else np.isfinite(self.truncation).any(axis=0)
        )

    @property
    def window(self) -> np.ndarray:
        """The truncation of every row, infinite where there is none."""
        return np.outer([-np.inf, np.inf], np.ones(self.rows)) if self.truncation is None else self.truncation

    @property
    def bounds(self) -> np.ndarray:
        """The limits of every row, equal where it is exact."""
        return np.array([self.values] * 2) if self.limits is None else self.limits

    def written_out(self) -> "Observations":
        """Return a row for each observation."""
        if self.counts is None:
            return self
        return replace(self.take(np.repeat(np.arange(self.rows), self.counts.astype(int))), counts=None)

    def joined(self, *others: "Observations") -> "Observations":
        every = (self, *others)
        columns = {name: np.concatenate([each.columns[name] for each in every]) for name in self.columns}
        rest = [
            np.hstack([getattr(each, name) for each in every]) for name in ("bounds", "window", "weights")
        ]
        return Observations(columns, *rest)

    def take(self, rows: Any) -> "Observations":
        rest = [
            None if array is None else array[..., rows]
            for array in (self.limits, self.truncation, self.counts)
        ]
        return Observations({name: column[..., rows] for name, column in self.columns.items()}, *rest)

    def sample(self, index: int) -> "Observations":
        """Return one of several samples that have rows of their own."""
        limits = None if self.limits is None else self.limits[:, index]
        columns = {
            name: column[index] if column.ndim > 1 else column for name, column in self.columns.items()
        }
        return Observations(columns, limits, self.truncation, self.counts)

    def spread(self, most: int, order: np.ndarray | None = None) -> np.ndarray:
        """Return the rows of at most so many observations, evenly spaced through the rows in this order."""
        order = np.arange(self.rows) if order is None else order
        if self.counts is None:
            return order[np.linspace(0, len(order) - 1, min(len(order), most)).astype(int)]
        totals = np.cumsum(self.counts[order])
        return order[
            np.searchsorted(
                totals, np.linspace(0, totals[-1] - 1, min(round(totals[-1]), most)).astype(int), "right"
            )
        ]

    @cached_property
    def _by_value(self) -> np.ndarray:
        return np.argsort(self.values, kind="stable" if self.rows < _SLOW_TO_SORT else None)

    def thinned(self, size: int) -> "Observations":
        """Return about so many rows, weighted to stand for all. A rare kind, such as failures, keeps some."""
        if self.rows <= size:
            return self
        order = self._by_value
        if self.limits is None:
            return replace(self.take(self.spread(size, order)), counts=None)
        kinds, rows, counts = (self.censored + np.isinf(self.limits).T @ [1, 2])[order], [], []
        for kind in np.unique(kinds):
            share = self.weights[order] @ (kinds == kind) / self.size
            rows.append(self.spread(round(size * max(share, 0.25)), order[kinds == kind]))
            counts.append(np.full(len(rows[-1]), size * share / len(rows[-1])))
        return replace(self.take(np.concatenate(rows)), counts=np.concatenate(counts))

    def random_subset(self, size: int, rng: np.random.Generator) -> "Observations":
        """Return so many of the observations, drawn without replacement, with a row for each."""
        chosen = np.searchsorted(np.cumsum(self.weights), rng.choice(self.size, size, replace=False), "right")
        return replace(self.take(chosen), counts=None)

    def _untied(self) -> Iterator[np.ndarray]:
        """Yield the columns that have no ties among their first rows."""
        return (column for column in self.columns.values() if len(np.unique(column[:100])) == 100)

    @property
    def distinct(self) -> "Observations":
        """The distinct rows with their counts; or, where few rows repeat, these."""
        return self._merged or self  # to cache itself would keep it alive until a garbage collection

    @cached_property
    def _merged(self) -> "Observations | None":
        if self.values.ndim > 1:
            return None
        codes, most = self.censored.astype(int), _MOSTLY_DISTINCT * self.rows
        if self.rows > _SLOW_TO_SORT and any(len(np.unique(column)) > most for column in self._untied()):
            return None
        rest = [end for ends in (self.limits, self.truncation) if ends is not None for end in ends]
        for place, column in enumerate([*self.columns.values(), *rest]):
            values = np.unique(column)
            if place < len(self.columns) and max(len(values), codes.max() + 1) > most:
                return None
            _, firsts, codes = np.unique(
                codes * len(values) + np.searchsorted(values, column), return_index=True, return_inverse=True
            )
        return replace(self.take(firsts), counts=np.bincount(codes, self.weights))
