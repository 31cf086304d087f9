"""The law of the root τ_n(θ̂ - θ), estimated by that of τ_m(θ* - θ̂) over subsamples of size m.

Without replacement, θ* shares m/n of its data with θ̂, which shrinks the root by √(1 - m/n). That factor
is divided out. An error that is one-sided or mostly bias is shrunk by more, which `bias` restores.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from infogeo.arguments import scalars
from infogeo.errors import ArgumentError, DataError, LimitError
from infogeo.results import by_fields, figures, freeze, summary
from infogeo.subsampling import arguments, bias, draws, rates, serial
from infogeo.subsampling.diagnosis import examine
from infogeo.subsampling.scheme import Scheme, Values, evaluate
from infogeo.subsampling.statistic import Statistic, bind, read_samples

MAX_VALUES = 100_000_000
# The default size is doubled while the statistic fails on more than this share of the subsamples.
_FEW_FAILURES = 0.05


class Interval(NamedTuple):
    """A confidence interval."""

    low: Any
    high: Any


@dataclass(frozen=True, eq=False, repr=False)
class Subsampling:
    """A statistic, and the subsampling distribution of its root.

    `distribution` has one root for each subsample along its last axis. `scale` turns a root into an
    error of the estimate: it is 1/τ_n, or the standard error if the roots are studentised. `rate` is the
    exponent of τ, where there is one. `failures` counts the subsamples on which the statistic failed.
    """

    estimate: Any
    distribution: np.ndarray
    scale: Any
    size: int
    observations: int
    replace: bool
    rate: Any
    notes: tuple[str, ...]
    blocks: bool
    failures: int
    _halves: np.ndarray | None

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
        scale = self.scale
        if self.blocks:
            from scipy.special import stdtrit

            # Overlapping runs show a variance with 1.5(n/m - 1) degrees of freedom.
            freedom, each = 1.5 * (self.observations / self.size - 1), tail * tails / 2
            scale = scale * stdtrit(max(freedom, 1), each) / NormalDist().inv_cdf(each)
        down, up = scale * above, -scale * below
        if self._halves is not None:
            # Steps do not shrink with the rate, so the interval also holds the halves' percentiles.
            least, most = np.quantile(self._halves, [tail * tails / 2, 1 - tail * tails / 2], axis=-1)
            down, up = np.fmax(down, -least), np.fmax(up, most)
            down, up = (np.maximum(down, up),) * 2 if tails == 1 else (down, up)
        return Interval(_plain(self.estimate - down), _plain(self.estimate + up))

    def __repr__(self) -> str:
        resamples = self.distribution.shape[-1]
        level = min(0.95, 1 - 1 / resamples)
        low, high = self.confidence_interval(level)
        estimate, start, end = (figures(value, high - low) for value in (self.estimate, low, high))
        drawn = (
            "in runs of consecutive rows"
            if self.blocks
            else f"with{'' if self.replace else 'out'} replacement"
        )
        lines = [
            f"Subsampling: {resamples:,} subsamples of {self.size:,} out of {self.observations:,}, {drawn}",
            f"estimate {estimate}, {100 * level:.3g}% symmetric interval {start} to {end}",
        ]
        if self.rate is not None:
            lines.append(f"rate n^{figures(self.rate, 1)}")
        return summary(lines, self.notes)


def subsample(
    data: Any,
    statistic: Callable[..., Any],
    rate: float | str | Callable[[int], float] | None = None,
    size: int | None = None,
    replace: bool = False,
    resamples: int = 2000,
    rng: Any = None,
    *,
    standard_error: Callable[..., Any] | None = None,
    paired: bool = False,
    blocks: bool = False,
) -> Subsampling:
    """Estimate the sampling distribution of any statistic of independent observations or of a time series.

    A statistic that rests on too few observations is refused, unless both `rate` and `size` are given.

    Args:
        data: An array or a table with one observation to a row, or a tuple of samples.
        statistic: `statistic(sample, axis=-1)` as in scipy.stats.bootstrap, or a plain function of the rows.
        rate: The rate of convergence τ_n: an exponent of n, or a function of n. By default it is estimated,
            and taken as √n where chance explains the difference. "estimate" takes the estimate as it is.
        size: The subsample size m, by default n^(2/3). With several samples, that of the smallest.
            For runs, it is by default at least √n, and grows with the serial correlation.
        replace: Whether to draw with replacement.
        resamples: The number of subsamples.
        rng: A seed or a generator.
        standard_error: A function like `statistic`, to studentise the roots. It takes the place of `rate`.
        paired: Whether the samples of a tuple are columns of the same observations.
        blocks: Whether to draw runs of consecutive rows, for a stationary time series.
    """
    samples = read_samples(data)
    scheme = Scheme(
        tuple(len(sample) for sample in samples),
        scalars.flag(paired, "paired"),
        scalars.flag(replace, "replace"),
        scalars.flag(blocks, "blocks"),
        scalars.generator(rng),
    )
    n, resamples = scheme.n, arguments.checked_resamples(resamples)
    if paired and len(set(scheme.lengths)) > 1:
        raise DataError(f"paired samples must have the same length, not {scheme.lengths}.")
    if blocks and replace:
        raise ArgumentError("a run of consecutive rows repeats none of them, so blocks rules out replace.")
    m = arguments.checked_size(serial.block_size(samples, n) if blocks and size is None else size, n, replace)
    estimated = standard_error is None and (rate is None or (isinstance(rate, str) and rate == "estimate"))
    if standard_error is None and not estimated:
        rates.known_rate(rate, m, n)
    named = {"statistic": statistic} | ({} if standard_error is None else {"standard_error": standard_error})
    functions = [bind(name, function, samples, scheme.blocks) for name, function in named.items()]
    estimate, *error = (_on_whole_data(function, resamples) for function in functions)
    if error and (error[0].shape != estimate.shape or (error[0] <= 0).any()):
        raise ArgumentError("standard_error must return a positive number for each value of the statistic.")

    found = evaluate(functions, estimate.shape, scheme, m, resamples)
    while size is None and found.failed > _FEW_FAILURES and m < n // 2:
        m = min(2 * m, n // 2)
        found = evaluate(functions, estimate.shape, scheme, m, resamples)
    found.check()
    values, *errors = found.kept
    deviations = values - estimate[..., None]
    exponent, widening, steps = None, 1.0, None
    if size is None or estimated:
        allowance = rates.noise(m, blocks) * (rate is None) if estimated else None
        exponent, widening, steps = examine(functions[0], estimate, deviations, m, scheme, allowance)

    if errors:
        if (errors[0] < 0).any():
            raise ArgumentError("standard_error returned a negative number on a subsample.")
        with np.errstate(divide="ignore"):
            roots = np.divide(deviations, errors[0], out=np.zeros_like(values), where=deviations != 0)
        scale = error[0]
        fall = np.maximum(np.median(errors[0], axis=-1) / scale, 1)
    elif exponent is not None:
        roots, scale = deviations * np.asarray(m**exponent)[..., None], widening / n**exponent
        fall = (n / m) ** exponent
    else:
        small, large = rates.known_rate(rate, m, n)
        roots, scale = deviations * small, np.array(1 / large)
        fall = np.array(large / small)
    # The widening and the stretch answer to the same drift, so the larger of them serves.
    stretch = np.maximum(bias.stretch(deviations, fall, m, scheme) / widening, 1)
    distribution = roots * stretch[..., None] / scheme.shrinkage(m)
    if exponent is not None and (biased := bias.dominates(deviations, m, scheme)).any():
        misses, slower = bias.errors(functions[0], deviations, exponent, m, scheme)
        exponent, scale = np.where(biased, slower, exponent), np.where(biased, 1 / n**slower, scale)
        distribution = np.where(biased[..., None], misses / scale[..., None], distribution)
    used = exponent if estimated else None if errors or callable(rate) else rate
    return Subsampling(
        estimate=_plain(estimate),
        distribution=distribution,
        scale=_plain(scale),
        size=m,
        observations=n,
        replace=scheme.replace,
        rate=None if used is None else _plain(used),
        notes=_notes(roots, found) + (() if blocks else serial.serial_note(samples)),
        blocks=scheme.blocks,
        failures=resamples - roots.shape[-1],
        _halves=steps,
    )


def _notes(roots: np.ndarray, found: Values) -> tuple[str, ...]:
    notes = []
    if found.failed:
        notes.append(
            f"the statistic failed on {(~found.succeeded).sum():,} of {len(found.succeeded):,} subsamples, "
            f"which are left out. The first gave {found.reason}."
        )
    lower, middle, upper = np.quantile(roots, [0.16, 0.5, 0.84], axis=-1, method="nearest")
    if ((roots == 0).mean(axis=-1) > 0.5).any():
        notes.append("most subsamples give exactly the estimate, as happens with tied data.")
    elif (np.abs(middle) / 2 + lower > upper).any():
        notes.append(
            "the subsamples' values lie far to one side of the estimate. A statistic that drifts with the "
            "sample size, such as a sum, estimates nothing, and then the interval has no meaning."
        )
    return tuple(notes)


def _on_whole_data(function: Statistic, resamples: int) -> np.ndarray:
    value = function.on_all()
    if not np.isfinite(value).all():
        raise DataError(
            f"{function.name} is not finite on the data. Remove missing or infinite values first."
        )
    if value.size * resamples > MAX_VALUES:
        raise LimitError(
            f"{value.size:,} values on each of {resamples:,} subsamples are past the limit of "
            f"{MAX_VALUES:,} in all."
        )
    return value


def _plain(value: Any) -> Any:
    return float(value) if np.ndim(value) == 0 else value
