"""How subsamples are drawn, and the statistic's values on them."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from infogeo.errors import ArgumentError, DataError
from infogeo.subsampling import draws
from infogeo.subsampling.statistic import Statistic, in_blocks

# Past this share of failures, the subsamples that are left may not stand for all of them.
MOST_FAILURES = 0.1
_BLOCK = 1 << 18


@dataclass(frozen=True)
class Scheme:
    """Samples of these lengths, of which the shortest sets n. `blocks` draws runs of consecutive rows."""

    lengths: tuple[int, ...]
    paired: bool
    replace: bool
    blocks: bool
    rng: np.random.Generator

    @property
    def n(self) -> int:
        return min(self.lengths)

    def shrinkage(self, size: int) -> float:
        """Return the factor by which sharing m/n of the data with θ̂ shrinks θ* - θ̂."""
        return 1 if self.replace else math.sqrt(1 - size / self.n)

    def rows(self, size: int, count: int) -> list[np.ndarray]:
        """Return, for each sample, its rows in `count` subsamples."""

        def draw(length: int) -> np.ndarray:
            rows = round(size * length / self.n)
            if self.blocks:
                return self.rng.integers(length - rows + 1, size=(count, 1)) + np.arange(rows)
            return draws.indices(length, rows, count, self.replace, self.rng)

        return [draw(self.n)] * len(self.lengths) if self.paired else [draw(n) for n in self.lengths]

    def batches(self, statistic: Statistic, size: int, count: int) -> Iterator[list[np.ndarray]]:
        """Yield the rows of `count` subsamples, as many at a time as fit in the cache."""
        cells = sum(math.prod(sample.shape) for sample in statistic.samples) * size // self.n
        step = max(1, _BLOCK // max(cells, 1))
        return (self.rows(size, min(step, count - done)) for done in range(0, count, step))


@dataclass(frozen=True)
class Values:
    """What the functions gave on subsamples of `size`: functions × the statistic's shape × subsamples.

    `every` has NaN where a function failed, and `cause` says how one first did.
    """

    size: int
    every: np.ndarray
    cause: Exception | None

    @property
    def succeeded(self) -> np.ndarray:
        return np.isfinite(self.every).reshape(-1, self.every.shape[-1]).all(axis=0)

    @property
    def failed(self) -> float:
        """The share of the subsamples on which a function raised an error or was not finite."""
        return 1 - float(self.succeeded.mean())

    @property
    def kept(self) -> np.ndarray:
        return self.every[..., self.succeeded]

    @property
    def reason(self) -> str:
        return "a value that is not finite" if self.cause is None else repr(self.cause)

    def check(self) -> None:
        """Refuse values of which too many failed."""
        if self.failed <= MOST_FAILURES:
            return
        if isinstance(self.cause, ArgumentError):
            raise self.cause
        raise DataError(
            f"the statistic failed on {self.failed:.0%} of the subsamples of {self.size:,}, and at most "
            f"{MOST_FAILURES:.0%} may. The first gave {self.reason}. It takes a larger size, or more data."
        ) from self.cause


def evaluate(
    functions: Sequence[Statistic], shape: tuple[int, ...], scheme: Scheme, size: int, count: int
) -> Values:
    """Evaluate functions that each give an array of this shape, on `count` subsamples."""
    causes: list[Exception] = []

    def on_one(function: Statistic, rows: Sequence[np.ndarray]) -> np.ndarray:
        try:
            if (value := function.on(rows)).shape == shape:
                return value
            raise ArgumentError(
                f"{function.name} must return as many numbers for a subsample as for the data."
            )
        except Exception as error:
            causes[:] = causes or [error]
            return np.full(shape, np.nan)

    def on_batch(function: Statistic, rows: Sequence[np.ndarray]) -> np.ndarray:
        # One subsample that fails takes its batch with it, which is then done one by one.
        with contextlib.suppress(Exception):
            if function.batched and (values := function.on(rows)).shape[:-1] == shape:
                return values
        return np.stack([on_one(function, chosen) for chosen in zip(*rows, strict=True)], axis=-1)

    trial = replace(scheme, rng=np.random.default_rng(0)).rows(size, 3)
    functions = [in_blocks(function, trial) for function in functions]
    batches = [
        [on_batch(each, rows) for each in functions] for rows in scheme.batches(functions[0], size, count)
    ]
    return Values(size, np.concatenate(batches, axis=-1), causes[0] if causes else None)
