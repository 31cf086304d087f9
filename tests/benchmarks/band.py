"""The speed of a band against a loop over KDEpy's FFTKDE, and how its time and memory grow."""

import time
import tracemalloc

import numpy as np

import infogeo as ig

SIZES = (1_000, 100_000, 1_000_000)
TARGET = 20
RESAMPLES = 2000


def cpu_time(job, repeats=3):
    """Return the least CPU time of some runs, and the result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), result


def compare(n, peer_resamples=200):
    """Return the CPU seconds of our 512-point band from 2000 resamples, and those of the peer.

    The peer does the least that a band needs: one FFTKDE for each resample, with the bandwidth given
    and no debiasing or studentising. Its loop is timed on `peer_resamples`, and scaled up.
    """
    from KDEpy import FFTKDE

    rng = np.random.default_rng(0)
    data = rng.normal(size=n)
    ours, band = cpu_time(lambda: ig.density(data, simultaneous=True, resamples=RESAMPLES, rng=0))

    grid = band.at.copy()

    def curve(sample, bandwidth=band.bandwidth):
        return FFTKDE(bw=bandwidth).fit(sample).evaluate(grid)

    loop, curves = cpu_time(lambda: [curve(rng.choice(data, n)) for _ in range(peer_resamples)], 1)

    # The debiased estimate is a combination of two of the peer's curves.
    ratio = 2 ** (-1 / 5)
    debiased = (curve(data) - ratio**2 * curve(data, band.bandwidth / ratio)) / (1 - ratio**2)
    gap = np.abs(band.estimate - np.maximum(debiased, 0)) / (band.high - band.low)
    assert len(band.at) == 512
    assert gap.max() < 0.05, "the estimates differ"
    plain = ig.density(data, band.at, method="naive", bandwidth=band.bandwidth, rng=0)
    bulk = np.abs(band.at) < 2
    spread = np.mean(2 * 1.96 * np.std(curves, axis=0, ddof=1)[bulk] / (plain.high - plain.low)[bulk])
    assert abs(spread - 1) < 0.1, "the resamples' spreads differ"
    return ours, loop * RESAMPLES / peer_resamples


def scaling():
    """Return by how much ten times the rows, the resamples or the points multiplies the time."""
    data = np.random.default_rng(0).normal(size=10**7)

    def seconds(rows=10**4, resamples=RESAMPLES, points=512):
        at = np.linspace(-4, 4, points)
        return cpu_time(lambda: ig.density(data[:rows], at, resamples=resamples, simultaneous=True, rng=0))[0]

    return {
        "rows": seconds(rows=10**7) / seconds(rows=10**6),
        "resamples": seconds(resamples=10 * RESAMPLES) / seconds(),
        "points": seconds(points=5120) / seconds(),
    }


def peak_memory(n=10**7):
    """Return the most bytes that a band on n points holds at once, beyond the data."""
    data = np.random.default_rng(0).standard_t(3, size=n)
    tracemalloc.start()
    ig.density(data, simultaneous=True, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def other_jobs():
    """Return the CPU seconds of jobs that have no peer."""
    rng = np.random.default_rng(0)
    cloud, line, times = rng.normal(size=(100_000, 2)), rng.normal(size=100_000), rng.uniform(0, 365, 10**6)
    jobs = {
        "two-dimensional band, n = 2000": lambda: ig.density(cloud[:2000], simultaneous=True, rng=0),
        "two-dimensional band, n = 1e5": lambda: ig.density(cloud, simultaneous=True, rng=0),
        "intensity and its peak, 1e6 events": lambda: ig.intensity(times, 1, (0, 365), rng=0).peak(),
        "subsample of a median, n = 1000": lambda: ig.subsample(line[:1000], np.median, rng=0),
        "subsample of a median, n = 1e5": lambda: ig.subsample(line, np.median, rng=0),
    }
    return {name: cpu_time(job)[0] for name, job in jobs.items()}


def main():
    for n in SIZES:
        ours, peer = compare(n)
        print(f"band, n = {n:,}: {ours:.3f} s against {peer:.2f} s, {peer / ours:.0f}x (target {TARGET}x)")
    for name, factor in scaling().items():
        print(f"ten times the {name}: {factor:.1f} times the time")
    print(f"memory for 1e7 points: {peak_memory() / 2**20:.0f} MiB")
    for name, seconds in other_jobs().items():
        print(f"{name}: {seconds:.3f} s")
