"""How often the intervals cover the truth. Run it with `python -m tests.benchmarks.coverage`.

It prints the tables of docs/subsampling.md, and exits with 1 if a default misses its target by more
than three standard errors. The tests run its parts at small sizes.
"""

import argparse
import contextlib
import math
import sys
from functools import partial

import numpy as np
from scipy import signal, stats

import infogeo as ig
from tests.benchmarks.shapes import (
    DENSITIES,
    HARDER,
    INTENSITIES,
    LOGS,
    MARRON_WAND,
    STEPS,
    UNTIDY,
    Case,
    Rounded,
    Series,
    events,
)

TARGETS = {200: 0.92, 2000: 0.935}
BAND_TARGET, WIDTH_TARGET, UNTIDY_TARGET = 0.93, 1.25, 0.92
INTENSITY_TARGETS = (0.935, 0.98)


def absolute_mean(sample, axis=-1):
    return np.abs(sample.mean(axis))


def length_of_mean(sample, axis=-1):
    return np.linalg.norm(sample.mean(axis), axis=0)


def percentile(percent):
    return lambda sample, axis=-1: np.percentile(sample, percent, axis=axis)


# Each is a law, a statistic, its true value and its rate.
STATISTICS = {
    **{f"absolute mean, at {mean}": (stats.norm(mean), absolute_mean, mean, 0.5) for mean in (0, 0.03, 0.1)},
    "maximum of a uniform": (stats.uniform(), np.max, 1, 1),
    **{f"maximum of a beta (1, {b})": (stats.beta(1, b), np.max, 1, 1 / b) for b in (2, 3)},
    "minimum of a gamma, 3": (stats.gamma(3), np.min, 0, 1 / 3),
    "length of a mean in 10 dimensions, at 0": (stats.multivariate_normal([0] * 10), length_of_mean, 0, 0.5),
    "median of an exponential": (stats.expon(), np.median, math.log(2), 0.5),
    "10% trimmed mean of Student t, 3": (stats.t(3), partial(stats.trim_mean, proportiontocut=0.1), 0, 0.5),
}


# Each is a law, a statistic, its true value and n.
AWKWARD = {
    "mean of 200, exponential": (stats.expon(), np.mean, 1, 200),
    "mean of 200, lognormal": (stats.lognorm(1), np.mean, math.exp(0.5), 200),
    "median of 200, normal": (stats.norm(), np.median, 0, 200),
    "90th percentile of 200, exponential": (stats.expon(), percentile(90), math.log(10), 200),
    "99th percentile of 300, normal": (stats.norm(), percentile(99), stats.norm.ppf(0.99), 300),
    "99th percentile of 1500, normal": (stats.norm(), percentile(99), stats.norm.ppf(0.99), 1500),
    "mean of 300 events of chance 1.5%": (stats.bernoulli(0.015), np.mean, 0.015, 300),
    "mean of 300 events of chance 5%": (stats.bernoulli(0.05), np.mean, 0.05, 300),
    "median of 300 whole numbers": (Rounded(stats.norm(3.6, 2), {1: 1}), np.median, 4, 300),
    "mean of 2000, AR(1), ρ = 0.6, with blocks": (Series(0.6), np.mean, 0, 2000),
    "mean of 2000, AR(1), ρ = 0.9, with blocks": (Series(0.9), np.mean, 0, 2000),
}


def allowance(target, repetitions):
    """Return three standard errors of a simulated coverage."""
    return 3 * math.sqrt(target * (1 - target) / repetitions)


def _samples(law, n, repetitions):
    for repetition in range(repetitions):
        rng = np.random.default_rng([n, repetition])
        yield law.rvs(size=n, random_state=rng), rng


def pointwise(case, n, repetitions, **options):
    """Return the coverage and the mean width at each point."""
    truth = case.law.pdf(case.at)
    bands = [
        ig.density(data, case.at, bounds=case.bounds, rng=rng, **options)
        for data, rng in _samples(case.law, n, repetitions)
    ]
    low, high = np.array([band.low for band in bands]), np.array([band.high for band in bands])
    return ((low <= truth) & (truth <= high)).mean(axis=0), (high - low).mean(axis=0)


def simultaneous(case, n, repetitions, **options):
    """Return how often a band on the default grid covers everywhere."""
    hits = 0
    for data, rng in _samples(case.law, n, repetitions):
        band = ig.density(data, bounds=case.bounds, simultaneous=True, rng=rng, **options)
        truth = case.law.pdf(band.at)
        hits += ((band.low <= truth) & (truth <= band.high)).all()
    return hits / repetitions


def two_stage_plug_in(data):
    """Wand and Jones's rule by sums over binned pairs, written apart from the package's."""
    n = len(data)
    scale = min(data.std(ddof=1), stats.iqr(data) / 1.349)
    counts = np.bincount(np.round(50 * (data - data.min()) / scale).astype(int))
    pairs = signal.correlate(counts.astype(float), counts)
    gaps = signal.correlation_lags(len(counts), len(counts)) * scale / 50

    def functional(order, pilot):
        u = gaps / pilot
        terms = pairs * np.polynomial.hermite_e.hermeval(u, [0] * order + [1]) * np.exp(-u * u / 2)
        return terms.sum() / (math.sqrt(2 * math.pi) * pilot ** (order + 1) * n**2)

    eighth = 105 / (32 * math.sqrt(math.pi) * scale**9)
    sixth = functional(6, (30 / (math.sqrt(2 * math.pi) * eighth * n)) ** (1 / 9))
    fourth = functional(4, (-6 / (math.sqrt(2 * math.pi) * sixth * n)) ** (1 / 7))
    return (2 * math.sqrt(math.pi) * fourth * n) ** (-1 / 5)


def width_ratio(case, n, repetitions, widths):
    """Return the largest ratio of these widths to robust bias correction's at the plug-in bandwidth.

    It is over the bulk: points with a third of the greatest height or more, and clear of any bound.
    """
    at, reference, bandwidths = np.array(case.at, float), [], []
    for data, _ in _samples(case.law, n, repetitions):
        bandwidths.append(h := two_stage_plug_in(data))
        u = (at[:, None] - data) / h
        corrected = (3 - u * u) / 2 * np.exp(-u * u / 2) / (math.sqrt(2 * math.pi) * h)
        reference.append(2 * 1.96 * corrected.std(axis=1, ddof=1) / math.sqrt(n))
    truth = case.law.pdf(at)
    bulk = truth >= truth.max() / 3
    for bound in case.bounds or ():
        bulk &= bound is None or np.abs(at - bound) > 2 * np.mean(bandwidths)
    return (widths[bulk] / np.mean(reference, axis=0)[bulk]).max()


def periodic(rate, end, repetitions, with_peak=True, **options):
    """Return the coverage at eight phases, starting from the peak, and that of the peak's place."""
    grid = np.linspace(0, 1, 100_000, endpoint=False)
    top = grid[rate(grid).argmax()]
    at = (top + np.arange(8) / 8) % 1
    hits, peaks = [], []
    for repetition in range(repetitions):
        rng = np.random.default_rng([int(end), repetition])
        band = ig.intensity(events(rate, end, rng), 1, (0, end), at, rng=rng, **options)
        hits.append((band.low <= rate(at)) & (rate(at) <= band.high))
        if with_peak:
            peak = band.peak()
            peaks.append((top - peak.low) % 1 <= (peak.high - peak.low) % 1)
    return np.mean(hits, axis=0), np.mean(peaks) if with_peak else None


def untidy_log(log, repetitions, **options):
    """Return the coverage at each phase, of the band and of the peak, and the relative width at the peak."""
    at = np.append(np.arange(0, 24, 3), [8.9, 9.1, 14.4, 16.9, 17.1]) / 24
    truth, hits, widths = log.truth(at), [], []
    for repetition in range(repetitions):
        rng = np.random.default_rng(repetition)
        times = log.draw(rng)
        points = ig.intensity(times, at=at, rng=rng, **options)
        band, peak = ig.intensity(times, simultaneous=True, rng=rng, **options), points.peak()
        everywhere = (band.low <= log.truth(band.at)) & (log.truth(band.at) <= band.high)
        found = (0.6 - peak.low) % 1 <= (peak.high - peak.low) % 1
        hits.append([*(points.low <= truth) & (truth <= points.high), everywhere.all(), found])
        widths.append((points.high - points.low)[truth.argmax()] / truth.max())
    *phases, band, peak = np.mean(hits, axis=0)
    return np.array(phases), band, peak, np.mean(widths)


def general(name, repetitions, give_rate=False, **options):
    """Return the coverage of subsample's symmetric and equal-tailed intervals at n = 1000."""
    law, statistic, truth, rate = STATISTICS[name]
    hits = []
    for data, rng in _samples(law, 1000, repetitions):
        result = ig.subsample(data, statistic, rate if give_rate else None, rng=rng, **options)
        intervals = (result.confidence_interval(kind=kind) for kind in ("symmetric", "equal-tailed"))
        hits.append([low <= truth <= high for low, high in intervals])
    return np.mean(hits, axis=0)


def awkward(name, repetitions, **options):
    """Return the share of the samples that are refused, and the coverage among the others."""
    law, statistic, truth, n = AWKWARD[name]
    hits = []
    for data, rng in _samples(law, n, repetitions):
        with contextlib.suppress(ig.DataError):
            result = ig.subsample(data, statistic, rng=rng, blocks=isinstance(law, Series), **options)
            low, high = result.confidence_interval()
            hits.append(low <= truth <= high)
    return 1 - len(hits) / repetitions, np.mean(hits) if hits else None


def _row(*cells):
    print(
        "|", " | ".join(f"{100 * c:.1f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True
    )


def _heading(*cells):
    print()
    _row(*cells)
    print("|---" * len(cells) + "|")


def _short(found, target, repetitions):
    return found < target - allowance(target, repetitions)


def density_table(repetitions):
    _heading("Density", "n", "Default", "Band", "Width", "Futschik's", "Naive")
    for name, case in DENSITIES.items():
        flat = np.ndim(case.at) == 1
        for n, target in TARGETS.items():
            coverage, widths = pointwise(case, n, repetitions)
            band = simultaneous(case, n, repetitions, resamples=500)
            ratio = width_ratio(case, n, repetitions, widths) if flat else 0
            others = [
                pointwise(case, n, repetitions, method=method, resamples=200)[0].min()
                for method in ("subsampling", "naive")
            ]
            _row(name, n, coverage.min(), band, f"{ratio:.2f}" if flat else "", *others)
            missed = _short(coverage.min(), target, repetitions) or _short(band, BAND_TARGET, repetitions)
            if missed or ratio > WIDTH_TARGET:
                yield f"{name}, n = {n}"


def harder_table(repetitions):
    _heading("Density", *(f"n = {n}" for n in TARGETS))
    for name, case in HARDER.items():
        _row(name, *(pointwise(case, n, repetitions)[0].min() for n in TARGETS))
    return ()


def intensity_table(repetitions):
    _heading("Intensity", "Periods", "Worst phase", "Best phase", "Peak")
    least, most = INTENSITY_TARGETS
    for name, rate in INTENSITIES.items():
        for end in (30, 300):
            coverage, peak = periodic(rate, end, repetitions)
            _row(name, end, coverage.min(), coverage.max(), peak)
            every = np.append(coverage, peak)
            if _short(every.min(), least, repetitions) or _short(1 - every.max(), 1 - most, repetitions):
                yield f"{name}, {end} periods"


def subsample_table(repetitions):
    _heading("Statistic", "Symmetric", "Equal-tailed", "Symmetric, given the rate")
    for name in STATISTICS:
        symmetric, equal_tailed = general(name, repetitions, resamples=500)
        _row(name, symmetric, equal_tailed, general(name, repetitions, True, size=100, resamples=500)[0])
        if _short(symmetric, UNTIDY_TARGET, repetitions):
            yield name


def awkward_table(repetitions):
    _heading("Statistic", "Refused", "Covered, of the rest")
    for name in AWKWARD:
        refused, covered = awkward(name, repetitions, resamples=500)
        _row(name, refused, "" if covered is None else covered)
        if covered is not None and _short(covered, UNTIDY_TARGET, repetitions * (1 - refused)):
            yield name


def untidy_table(repetitions):
    _heading("Density", *(f"n = {n}" for n in TARGETS), "Width")
    for name, case in UNTIDY.items():
        (few, _), (many, widths) = (pointwise(case, n, repetitions, resamples=500) for n in TARGETS)
        truth = case.law.pdf(case.at)
        _row(name, few.min(), many.min(), f"{np.median(widths[truth > 0] / truth[truth > 0]):.2f}")
        if _short(many.min(), UNTIDY_TARGET, repetitions):
            yield name


def steps_table(repetitions):
    sizes = (200, 1000, 5000)
    _heading("Density", *(f"n = {n}" for n in sizes))
    for name, case in STEPS.items():
        found = [pointwise(case, n, repetitions, resamples=500)[0].min() for n in sizes]
        _row(name, *found)
        if _short(found[-1], UNTIDY_TARGET, repetitions):
            yield name


def marron_wand_table(repetitions):
    _heading("Density", *(f"{part}, n = {n}" for n in TARGETS for part in ("Mean", "Worst")))
    for name, law in MARRON_WAND.items():
        quantiles = np.quantile(law.rvs(10**5, np.random.default_rng(0)), np.linspace(0.02, 0.98, 25))
        case = Case(law, (*quantiles, *law.means))
        found = [pointwise(case, n, repetitions, resamples=500)[0] for n in TARGETS]
        _row(name, *(figure for each in found for figure in (each[: len(quantiles)].mean(), each.min())))
    return ()


def logs_table(repetitions):
    _heading("Log", "Worst phase", "Band", "Peak", "Width")
    for name, log in LOGS.items():
        phases, band, peak, width = untidy_log(log, repetitions, resamples=200)
        _row(name, phases.min(), band, peak, f"{width:.2f}")
        if _short(min(phases.min(), band, peak), UNTIDY_TARGET, repetitions):
            yield name


TABLES = {
    "density": density_table,
    "harder": harder_table,
    "untidy": untidy_table,
    "steps": steps_table,
    "marron-wand": marron_wand_table,
    "intensity": intensity_table,
    "logs": logs_table,
    "subsample": subsample_table,
    "awkward": awkward_table,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=1000)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    missed = [row for name in options.tables for row in TABLES[name](options.repetitions)]
    print("\nMissed: " + "; ".join(missed) if missed else "\nEvery target is met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
