"""How often the test of fit rejects a true model at the 5% level, as the table of docs/choosing.md.

python -m tests.benchmarks.rejection [SAMPLES]
"""

import sys

import numpy as np

import infogeo as ig
from infogeo.estimation.significance import goodness_of_fit

Z = np.linspace(0, 1, 30)


def withdrawn(rng):
    lives, ends = rng.weibull(2, 40), rng.uniform(0.2, 2, 40)
    return {"data": np.minimum(lives, ends), "censored": lives > ends}


def stopped(rng):
    lives = rng.weibull(2, 60)
    return {"data": np.minimum(lives, 0.6), "censored": lives > 0.6}


def inspected(rng):
    times = np.array([0, 0.3, 0.5, 0.8, 1, 1.4, np.inf])
    return {"lower": times[:-1], "upper": times[1:], "counts": np.histogram(rng.weibull(2, 80), times)[0]}


def late_entry(rng):
    entry = rng.uniform(0, 1, 40)
    return {"data": np.sqrt(entry**2 + rng.exponential(size=40)), "truncated": (entry, None)}


CASES = {
    "Weibull, N = 30": ("weibull", None, lambda rng: {"data": rng.weibull(2, 30)}),
    "gamma, N = 20": ("gamma", None, lambda rng: {"data": rng.gamma(2, size=20)}),
    "normal rounded to σ/2, N = 100": (
        "normal",
        None,
        lambda rng: {"data": np.round(2 * rng.normal(size=100)) / 2},
    ),
    "Weibull, withdrawn at random, N = 40": ("weibull", None, withdrawn),
    "Weibull, stopped at 30% failed, N = 60": ("weibull", None, stopped),
    "Weibull, five inspections, N = 80": ("weibull", None, inspected),
    "Weibull, delayed entry, N = 40": ("weibull", None, late_entry),
    "Gumbel with a trend, N = 30": (
        "gumbel",
        {"mu": "z"},
        lambda rng: {"data": {"x": rng.gumbel(Z), "z": Z}},
    ),
    "Poisson, N = 30": ("poisson", None, lambda rng: {"data": rng.poisson(2, 30)}),
    "Poisson regression, N = 30": (
        "poisson",
        {"lam": "z"},
        lambda rng: {"data": {"x": rng.poisson(np.exp(Z)), "z": Z}},
    ),
}


def rejected(name, samples):
    """Return the share. Of 199 simulated statistics, ten larger ones already put p above 5%."""
    (base, formulas, draw), rng = CASES[name], np.random.default_rng(0)
    model = ig.load(base).regress(formulas) if formulas else ig.load(base)
    return np.mean(
        [goodness_of_fit(ig.fit(model, **draw(rng)), 199, rng, 10).pvalue <= 0.05 for _ in range(samples)]
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1500
    for case in CASES:
        print(f"| {case} | {100 * rejected(case, count):.1f} |", flush=True)
