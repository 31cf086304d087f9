"""The law of the root τ_n(θ̂ - θ), estimated by that of τ_m(θ* - θ̂) over subsamples of size m.

Without replacement, θ* shares m/n of its data with θ̂, which shrinks the root by √(1 - m/n). That factor
is divided out.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from infogeo.arguments import scalars
from infogeo.errors import ArgumentError, DataError, LimitError
from infogeo.results import by_fields, figures, freeze, summary
from infogeo.subsampling import arguments, draws
from infogeo.subsampling.statistic import Statistic, bind, in_blocks, read_samples

MAX_VALUES = 100_000_000
_BLOCK = 1 << 18


class Interval(NamedTuple):
    """A confidence interval."""

    low: Any
    high: Any


@dataclass(frozen=True, eq=False, repr=False)
class Subsampling:
    """A statistic, and the subsampling distribution of its root.

    `distribution` has one root for each subsample along its last axis. `scale` turns a root into an
    error of the estimate: it is 1/τ_n, or the standard error if the roots are studentised. `rate` is the
    exponent of τ, where there is one.
    """

    estimate: Any
    distribution: np.ndarray
    scale: Any
    size: int
    observations: int
    replace: bool
    rate: Any
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        freeze(self)

    __reduce__ = by_fields

    def confidence_interval(self, level: float = 0.95, kind: str = "symmetric") -> Interval:
        """Return (low, high). `kind` is "symmetric" or "equal-tailed"."""
        if kind not in ("symmetric", "equal-tailed"):
            raise ArgumentError(f'kind must be "symmetric" or "equal-tailed", not {kind!r}.')
        tails = 1 if kind == "symmetric" else 2
        tail = (1 - arguments.checked_level(level, self.distribution.shape[-1], tails)) / tails
        ordered = np.sort(np.abs(self.distribution) if tails == 1 else self.distribution)
        with np.errstate(invalid="ignore"):
            above = draws.quantile(ordered, 1 - tail)
            below = -above if tails == 1 else draws.quantile(ordered, tail)
        above, below = (
            np.where(np.isfinite(above), above, np.inf),
            np.where(np.isfinite(below), below, -np.inf),
        )
        return Interval(
            _plain(self.estimate - self.scale * above), _plain(self.estimate - self.scale * below)
        )

    def __repr__(self) -> str:
        resamples = self.distribution.shape[-1]
        level = min(0.95, 1 - 1 / resamples)
        low, high = self.confidence_interval(level)
        estimate, start, end = (figures(value, high - low) for value in (self.estimate, low, high))
        lines = [
            f"Subsampling: {resamples:,} subsamples of {self.size:,} out of {self.observations:,}, "
            f"{'with' if self.replace else 'without'} replacement",
            f"estimate {estimate}, {100 * level:.3g}% symmetric interval {start} to {end}",
        ]
        if self.rate is not None:
            lines.append(f"rate n^{figures(self.rate, 1)}")
        return summary(lines, self.notes)


@dataclass(frozen=True)
class _Scheme:
    lengths: tuple[int, ...]
    paired: bool
    replace: bool
    resamples: int
    rng: np.random.Generator

    @property
    def n(self) -> int:
        return min(self.lengths)

    def rows(self, size: int, count: int) -> list[np.ndarray]:
        def draw(length: int) -> np.ndarray:
            return draws.indices(length, round(size * length / self.n), count, self.replace, self.rng)

        return [draw(self.n)] * len(self.lengths) if self.paired else [draw(n) for n in self.lengths]

    def shrinkage(self, size: int) -> float:
        return 1 if self.replace else math.sqrt(1 - size / self.n)


def subsample(
    data: Any,
    statistic: Callable[..., Any],
    rate: float | str | Callable[[int], float] = 0.5,
    size: int | None = None,
    replace: bool = False,
    resamples: int = 2000,
    rng: Any = None,
    *,
    standard_error: Callable[..., Any] | None = None,
    paired: bool = False,
) -> Subsampling:
    """Estimate the sampling distribution of any statistic of independent observations.

    Args:
        data: An array or a table with one observation to a row, or a tuple of samples.
        statistic: `statistic(sample, axis=-1)` as in scipy.stats.bootstrap, or a plain function of the rows.
        rate: The rate of convergence τ_n: an exponent of n, a function of n, or "estimate".
        size: The subsample size m, by default n^(2/3). With several samples, that of the smallest.
        replace: Whether to draw with replacement.
        resamples: The number of subsamples.
        rng: A seed or a generator.
        standard_error: A function like `statistic`, to studentise the roots. It takes the place of `rate`.
        paired: Whether the samples of a tuple are columns of the same observations.
    """
    samples = read_samples(data)
    scheme = _Scheme(
        tuple(len(sample) for sample in samples),
        scalars.flag(paired, "paired"),
        scalars.flag(replace, "replace"),
        arguments.checked_resamples(resamples),
        scalars.generator(rng),
    )
    if paired and len(set(scheme.lengths)) > 1:
        raise DataError(f"paired samples must have the same length, not {scheme.lengths}.")
    n, m = scheme.n, arguments.checked_size(size, scheme.n, replace)
    functions = [bind("statistic", statistic, samples)]
    if standard_error is not None:
        functions.append(bind("standard_error", standard_error, samples))
    estimate, *error = (_on_whole_data(function, scheme) for function in functions)

    exponent: Any = None
    if error:
        if error[0].shape != estimate.shape or (error[0] <= 0).any():
            raise ArgumentError(
                "standard_error must return a positive number for each value of the statistic."
            )
        values, errors = _on_subsamples(functions, m, scheme)
        if (errors < 0).any():
            raise ArgumentError("standard_error returned a negative number on a subsample.")
        deviations, scale = values - estimate[..., None], error[0]
        with np.errstate(divide="ignore"):
            roots = np.divide(deviations, errors, out=np.zeros_like(values), where=deviations != 0)
    else:
        if isinstance(rate, str) and rate == "estimate":
            exponent = _estimated_rate(functions[0], estimate, m, scheme)
            small, large = m**exponent, n**exponent
        else:
            exponent = None if callable(rate) else rate
            small, large = _known_rate(rate, m, n)
        (values,) = _on_subsamples(functions, m, scheme)
        roots, scale = (values - estimate[..., None]) * np.asarray(small)[..., None], 1 / large

    rate_found = None if exponent is None else _plain(exponent)
    distribution = roots / scheme.shrinkage(m)
    return Subsampling(
        _plain(estimate), distribution, _plain(scale), m, n, scheme.replace, rate_found, _notes(roots)
    )


def _notes(roots: np.ndarray) -> tuple[str, ...]:
    if ((roots == 0).mean(axis=-1) > 0.5).any():
        return (
            "most subsamples give exactly the estimate, as happens with tied data. "
            "The root may have no continuous limit, and the interval may be too short.",
        )
    lower, middle, upper = np.quantile(roots, [0.16, 0.5, 0.84], axis=-1, method="nearest")
    if (np.abs(middle) / 2 + lower > upper).any():
        return (
            "the subsamples' values lie far to one side of the estimate. A statistic that drifts with the "
            "sample size, such as a sum, estimates nothing, and then the interval has no meaning.",
        )
    return ()


def _on_whole_data(function: Statistic, scheme: _Scheme) -> np.ndarray:
    value = function.on_all()
    if not np.isfinite(value).all():
        raise DataError(
            f"{function.name} is not finite on the data. Remove missing or infinite values first."
        )
    if value.size * scheme.resamples > MAX_VALUES:
        raise LimitError(
            f"{value.size:,} values on each of {scheme.resamples:,} subsamples are past the limit of "
            f"{MAX_VALUES:,} in all."
        )
    return value


def _on_subsamples(functions: Sequence[Statistic], size: int, scheme: _Scheme) -> list[np.ndarray]:
    cells = sum(math.prod(sample.shape) for sample in functions[0].samples) * size // scheme.n
    step = max(1, _BLOCK // max(cells, 1))
    trial = scheme.rows(size, 3)
    functions = [in_blocks(function, trial) for function in functions]
    blocks = []
    for done in range(0, scheme.resamples, step):
        rows = scheme.rows(size, min(step, scheme.resamples - done))
        try:
            blocks.append([function.on_block(rows) for function in functions])
        except Exception as error:
            raise DataError(
                f"the statistic failed on a subsample of {size}: {error!r}. Raise size."
            ) from error
    results = [np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True)]
    for function, values in zip(functions, results, strict=True):
        if values.shape[:-1] != function.on_all().shape:
            raise ArgumentError(
                f"{function.name} must return as many numbers for a subsample as for the data."
            )
        if not np.isfinite(values).all():
            raise DataError(f"{function.name} is not finite on some subsamples of {size}. Raise size.")
    return results


def _known_rate(rate: Any, m: int, n: int) -> tuple[float, float]:
    if not callable(rate) and (not isinstance(rate, Real) or not 0 < float(rate) <= 20):
        raise ArgumentError(
            f'rate must be an exponent in (0, 20], a function of n or "estimate", not {rate!r}.'
        )
    try:
        small, large = (float(rate(size) if callable(rate) else size ** float(rate)) for size in (m, n))
    except Exception as error:
        raise ArgumentError(f"rate must turn a sample size into a number: {error!r}") from error
    if not (0 < small < large < math.inf or (m == n and 0 < large < math.inf)):
        raise ArgumentError(
            f"rate must be positive and grow with n, but it is {small} at {m} and {large} at {n}."
        )
    return small, large


def _estimated_rate(function: Statistic, estimate: np.ndarray, m: int, scheme: _Scheme) -> np.ndarray:
    """Regress the log spread of θ* on log m (Bertail, Politis and Romano, 1999)."""
    largest = min(max(m, scheme.n ** (2 / 3)), scheme.n / 2)
    sizes = np.unique(np.geomspace(max(largest / 10, min(5, largest / 2), 2), max(largest, 2), 5).astype(int))
    if len(sizes) < 3:
        raise DataError(f"{scheme.n} observations are too few to estimate a rate. Give rate as an exponent.")
    spreads = []
    for size in sizes:
        ordered = np.sort(_on_subsamples([function], int(size), scheme)[0])
        ranges = [
            draws.quantile(ordered, 1 - tail) - draws.quantile(ordered, tail) for tail in (0.02, 0.05, 0.1)
        ]
        spreads.append(np.ravel(sum(ranges)) / scheme.shrinkage(size))
    if np.min(spreads) > 0:
        exponent = -np.polyfit(np.log(sizes), np.log(spreads), 1)[0]
        if exponent.min() > 0:
            return exponent.reshape(estimate.shape)
    raise DataError(
        "the statistic's spread does not shrink steadily as subsamples grow, so its rate cannot be "
        "estimated. Give rate as an exponent, if the statistic converges."
    )


def _plain(value: Any) -> Any:
    return float(value) if np.ndim(value) == 0 else value
