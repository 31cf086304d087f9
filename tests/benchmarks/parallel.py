"""How much faster two cores run a risk study than one, by the wall clock. It needs a quiet machine."""

import time

import infogeo as ig


def _run(n_jobs, repetitions):
    start = time.perf_counter()
    study = ig.simulate_risk(
        ig.load("weibull"), {"k": 2, "s": 1}, sizes=[20, 40], repetitions=repetitions, rng=0, n_jobs=n_jobs
    )
    return time.perf_counter() - start, study.table


def speedup(repetitions=1000):
    """Return one core's wall-clock time over that of two, which includes starting their processes."""
    _run(1, 2)  # the theory is derived once, on one core, whichever way the study runs
    (one, expected), (two, found) = _run(1, repetitions), _run(2, repetitions)
    if not found.equals(expected):
        raise AssertionError("two cores gave other numbers than one")
    return one / two
