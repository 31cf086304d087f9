"""How often the intervals cover the truth. Run it with `python -m tests.benchmarks.coverage`.

It prints the tables of docs/subsampling.md, and exits with 1 if a default misses its target by more
than three standard errors. The tests run its parts at small sizes.
"""

import argparse
import math
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import signal, stats

import infogeo as ig


@dataclass(frozen=True)
class Mixture:
    weights: tuple
    means: tuple
    deviations: tuple

    def pdf(self, x):
        return stats.norm.pdf(np.asarray(x)[:, None], self.means, self.deviations) @ self.weights

    def rvs(self, size, random_state):
        chosen = random_state.choice(len(self.weights), size, p=self.weights)
        return random_state.normal(np.take(self.means, chosen), np.take(self.deviations, chosen))


@dataclass(frozen=True)
class Case:
    law: object
    at: tuple
    bounds: tuple | None = None


# The points are modes, slopes, troughs, edges and empty tails. The mixtures are Marron and Wand's (1992).
DENSITIES = {
    "normal": Case(stats.norm(), (0, 0.5, 1, 1.5, 2, 3, 5)),
    "Student t, 3": Case(stats.t(3), (0, 0.5, 1, 2, 4, 10, 40)),
    "gamma, 4": Case(stats.gamma(4), (0, 0.3, 0.7, 1.5, 3, 5, 8, 12, 25)),
    "exponential, with bounds": Case(stats.expon(), (0, 0.05, 0.2, 0.5, 1, 2, 4, 12), (0, None)),
    "bimodal": Case(Mixture((0.5, 0.5), (-1, 1), (2 / 3, 2 / 3)), (0, 0.5, 1, 1.6, 2.3, 3, 5)),
    "skewed bimodal": Case(
        Mixture((0.75, 0.25), (0, 1.5), (1, 1 / 3)), (-2, -1, 0, 0.8, 1.2, 1.45, 1.9, 2.3, 2.8, 5)
    ),
    "two dimensions, correlation 0.5": Case(
        stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]),
        ((0, 0), (1, 1), (1, 0), (1, -1), (2, 2), (3, -3)),
    ),
}
HARDER = {
    "lognormal, σ = 0.6": Case(stats.lognorm(0.6), (0, 0.15, 0.3, 0.7, 1.2, 3)),
    "beta (2, 5), with bounds": Case(stats.beta(2, 5), (0, 0.03, 0.1, 0.2, 0.5, 0.8, 1), (0, 1)),
    "Cauchy": Case(stats.cauchy(), (0, 1, 3, 10, 1000)),
    "clusters 50σ apart": Case(Mixture((0.7, 0.3), (0, 50), (1, 1)), (0, 1, 2, 25, 50, 52)),
    "Laplace (a kink)": Case(stats.laplace(), (0, 0.5, 1, 3)),
    "claw (narrow spikes)": Case(
        Mixture((0.5, *[0.1] * 5), (0, -1, -0.5, 0, 0.5, 1), (1, *[0.1] * 5)), (0, 0.25, 1, 2)
    ),
}
TARGETS = {200: 0.92, 2000: 0.935}
BAND_TARGET, WIDTH_TARGET, SUBSAMPLE_TARGET = 0.93, 1.25, 0.9
INTENSITY_TARGETS = (0.935, 0.98)


def _hill(phase, centre, concentration):
    return 2 * np.pi * stats.vonmises.pdf(2 * np.pi * (phase - centre), concentration)


INTENSITIES = {
    "one peak at midnight": lambda phase: 20 * (1 + 0.8 * np.cos(2 * np.pi * phase)),
    "two rush hours": lambda phase: 12 + 18 * _hill(phase, 0.35, 8) + 10 * _hill(phase, 0.72, 5),
}


def absolute_mean(sample, axis=-1):
    return np.abs(sample.mean(axis))


# Each is a law, a statistic, its true value and its rate.
STATISTICS = {
    **{f"absolute mean, at {mean}": (stats.norm(mean), absolute_mean, mean, 0.5) for mean in (0, 0.03, 0.1)},
    "maximum of a uniform": (stats.uniform(), np.max, 1, 1),
    "median of an exponential": (stats.expon(), np.median, math.log(2), 0.5),
    "10% trimmed mean of Student t, 3": (stats.t(3), partial(stats.trim_mean, proportiontocut=0.1), 0, 0.5),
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


def events(rate, end, rng):
    """Simulate a Poisson process of period 1 on (0, end), by thinning."""
    top = 1.01 * rate(np.linspace(0, 1, 1001)).max()
    times = rng.uniform(0, end, rng.poisson(top * end))
    return times[rng.uniform(0, top, len(times)) < rate(times % 1)]


def periodic(rate, end, repetitions, **options):
    """Return the coverage at eight phases, starting from the peak, and that of the peak's place."""
    grid = np.linspace(0, 1, 100_000, endpoint=False)
    top = grid[rate(grid).argmax()]
    at = (top + np.arange(8) / 8) % 1
    hits, peaks = [], []
    for repetition in range(repetitions):
        rng = np.random.default_rng([int(end), repetition])
        band = ig.intensity(events(rate, end, rng), 1, (0, end), at, rng=rng, **options)
        hits.append((band.low <= rate(at)) & (rate(at) <= band.high))
        peak = band.peak()
        peaks.append((top - peak.low) % 1 <= (peak.high - peak.low) % 1)
    return np.mean(hits, axis=0), np.mean(peaks)


def general(name, repetitions, estimate_rate=False, **options):
    """Return the coverage of subsample's symmetric and equal-tailed intervals at n = 1000."""
    law, statistic, truth, rate = STATISTICS[name]
    hits = []
    for data, rng in _samples(law, 1000, repetitions):
        result = ig.subsample(data, statistic, "estimate" if estimate_rate else rate, rng=rng, **options)
        intervals = (result.confidence_interval(kind=kind) for kind in ("symmetric", "equal-tailed"))
        hits.append([low <= truth <= high for low, high in intervals])
    return np.mean(hits, axis=0)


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
    _heading("Statistic", "Symmetric", "Equal-tailed", "Symmetric, estimated rate")
    for name in STATISTICS:
        symmetric, equal_tailed = general(name, repetitions)
        _row(name, symmetric, equal_tailed, general(name, repetitions, True, resamples=200)[0])
        if _short(symmetric, SUBSAMPLE_TARGET, repetitions):
            yield name


TABLES = {
    "density": density_table,
    "intensity": intensity_table,
    "subsample": subsample_table,
    "harder": harder_table,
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
