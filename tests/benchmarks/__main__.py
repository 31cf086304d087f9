"""Ours and the peers, side by side in one run, as the tables of docs/benchmarks.md.

    python -m tests.benchmarks [derive] [peers] [inferences] [released] [scaling] [jobs] [cores]

Each comparison first checks that the two answers agree. It needs the `benchmark` extra and a quiet machine.
"""

import sys

from threadpoolctl import threadpool_limits

from tests.benchmarks import (
    bagging,
    band,
    commands,
    derivation,
    inference,
    mixture,
    parallel,
    r_peers,
    release,
)

HEADER = "| Job | Peer | Ours | Peer's | Ratio | Goal |\n|---|---|--:|--:|--:|--:|"


def shown(seconds):
    scale, unit = next((s, u) for s, u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= s or u == "µs")
    return f"{seconds / scale:.3g} {unit}"


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def ratio(job, peer, goal, ours, theirs):
    row(
        job,
        f"`{peer}`",
        shown(ours),
        shown(theirs),
        f"{theirs / ours:.{int(theirs < 10 * ours)}f}x",
        f"{goal}x",
    )


def derive():
    *times, remark = derivation.compare()
    print(HEADER)
    ratio("metric, connections, k₂ and c", "sympy.integrate", derivation.TARGET, *times)
    print(f"\n{remark}")


def peers():
    print(HEADER)
    for job in bagging.jobs():
        ratio(job.name, job.peer_name, job.target, *bagging.compare(job))
    for job, peer, *times in r_peers.compare() if r_peers.installed() else ():
        ratio(job, peer, 10, *times)
    for name in mixture.PEERS:
        job = f"a 5000-member predictive on 1000 points ({name})"
        ratio(job, "scipy.stats pdf", mixture.TARGET, *mixture.compare(name))
    for size in band.SIZES:
        ratio(f"a 512-point band, n = {size:,}", "KDEpy.FFTKDE", band.TARGET, *band.compare(size))


def inferences():
    print(HEADER)
    for result in inference.compare():
        ratio(*result)


def released():
    print(HEADER)
    for result in release.compare():
        ratio(*result)


def scaling():
    print("| Job | Time | Peak memory |\n|---|--:|--:|")
    for name, seconds, memory in bagging.scaling():
        row(name, shown(seconds), f"{memory:.0f} MiB")
    row("a band, n = 10,000,000", "", f"{band.peak_memory() / 2**20:.0f} MiB")
    for name, factor in band.scaling().items():
        row(f"a band, with ten times the {name}", f"× {factor:.1f}", "")


def jobs():
    print("| Job | Time |\n|---|--:|")
    for module in (derivation, mixture, band, commands):
        for name, seconds in dict(module.other_jobs()).items():
            row(name, shown(seconds))


def cores():
    print(f"Two cores run a risk study {parallel.speedup():.2f} times as fast as one.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (derive, peers, inferences, released, scaling, jobs, cores)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
            print()
