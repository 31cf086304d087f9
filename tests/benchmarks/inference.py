"""Prediction, regression, tests of fit and profile limits against their peers.

Each job gives our call and the peer's, whose answers must agree to the job's tolerance.
"""

import shutil
import subprocess
import sys
import types
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import infogeo as ig
from tests.benchmarks.band import cpu_time

LEVELS = np.array([0.9, 0.99, 0.999])
PIRIE = Path(__file__).parents[2] / "examples/port_pirie.csv"
EVD = f"""
x <- read.csv("{PIRIE}")[, 2]
limits <- function() confint(profile(evd::fgev(x, prob = 0.01), which = "quantile", conf = 0.96))
invisible(capture.output(found <- limits(), time <- system.time(for (i in 1:20) limits())))
cat((time[["user.self"]] + time[["sys.self"]]) / 20, found)
"""


def small_predictive(rng):
    # Only fitdistcp's sampler needs this package, which in turn needs Python 3.12.
    sys.modules.setdefault("rusampling", types.SimpleNamespace(Ru=None))
    from fitdistcp import genextreme

    samples, model = stats.genextreme(-0.1, 100, 20).rvs((12, 30), rng), ig.load("gev")
    return (
        lambda: np.median([ig.predictive(model, x, rng=0).ppf(LEVELS) for x in samples], axis=0)[:2],
        lambda: np.median([genextreme.ppf(x, LEVELS)["cp_quantiles"] for x in samples], axis=0)[:2],
        0.1,  # its prior differs, and it expands in 1/N
        len(samples),
    )


def large_predictive(rng):
    x, model = 3 * rng.weibull(1.7, 10**6), ig.load("weibull")
    return (
        lambda: ig.predictive(model, x, rng=0).ppf(LEVELS),
        lambda: stats.weibull_min(*stats.weibull_min.fit(x, floc=0)).ppf(LEVELS),
        1e-3,
        1,
    )


def covariates(rng, rows, columns):
    table = pd.DataFrame(rng.normal(size=(rows, columns)), columns=[f"z{j}" for j in range(columns)])
    return table, " + ".join(table), np.exp(1 + table.to_numpy() @ rng.normal(0, 0.15, columns))


def poisson(rng, rows, columns):
    from statsmodels.formula.api import poisson as peer

    table, formula, means = covariates(rng, rows, columns)
    table["x"], model = rng.poisson(means), ig.load("poisson")
    return (
        lambda: list(ig.fit(model.regress({"lam": formula}), table).standard_errors.values()),
        lambda: peer(f"x ~ {formula}", table).fit(disp=0).bse,
        1e-5,
        1,
    )


def lifetimes(rng, rows, columns):
    from lifelines import WeibullAFTFitter

    table, formula, scales = covariates(rng, rows, columns)
    lives, ends, model = scales * rng.weibull(1.5, rows), rng.uniform(0, 8, rows), ig.load("weibull")
    table = table.assign(x=np.minimum(lives, ends), failed=lives <= ends, running=lives > ends)
    return (
        lambda: list(
            ig.fit(model.regress({"s": formula}), table, censored="running").standard_errors.values()
        )[1:],
        lambda: WeibullAFTFitter().fit(table, "x", "failed", formula=formula).standard_errors_["lambda_"],
        1e-3,
        1,
    )


def goodness(rng):
    x, model = rng.weibull(2, 30), ig.load("weibull")
    return (
        lambda: ig.fit(model, x).goodness_of_fit(9999, rng=0).pvalue,
        lambda: stats.goodness_of_fit(stats.weibull_min, x, known_params={"loc": 0}, rng=0).pvalue,
        0.1,
        1,
    )


JOBS = [
    ("default predictive and three levels: extreme-value, N = 30", "fitdistcp ppf", 2, small_predictive),
    ("the same: Weibull, a million rows", "weibull_min.fit(floc=0)", 2, large_predictive),
    ("Poisson regression, 200,000 rows by 20", "statsmodels", 4, poisson, 200_000, 20),
    ("censored Weibull regression, 200,000 rows by 20", "lifelines", 5, lifetimes, 200_000, 20),
    ("Poisson regression, 200 rows by 5", "statsmodels", 1, poisson, 200, 5),
    ("censored Weibull regression, 200 rows by 5", "lifelines", 10, lifetimes, 200, 5),
    ("test of fit: Weibull, N = 30, 9999 samples", "scipy.stats.goodness_of_fit", 200, goodness),
]


def best_time(call):
    """Return the least CPU time of a few calls: of one, if it is slow."""
    seconds, answer = cpu_time(call, 1)
    return (seconds, answer) if seconds > 5 else cpu_time(call, int(np.clip(1 / seconds, 2, 20)))


def compare(words=""):
    """Yield a job's name, the peer's, the goal, and the CPU seconds of each."""
    for name, peer, goal, job, *sizes in JOBS:
        if words in name:
            ours, theirs, tolerance, count = job(np.random.default_rng(0), *sizes)
            with warnings.catch_warnings(action="ignore"):
                (own, found), (peers, expected) = best_time(ours), best_time(theirs)
            np.testing.assert_allclose(found, expected, rtol=tolerance, err_msg=name)
            yield name, peer, goal, own / count, peers / count
    name = "profile limits for a return level, N = 65"
    if words in name and shutil.which("Rscript"):
        printed = subprocess.run(["Rscript", "-e", EVD], capture_output=True, text=True).stdout.split()
        x, model = pd.read_csv(PIRIE).iloc[:, 1].to_numpy(), ig.load("gev")
        own, found = best_time(
            lambda: ig.fit(model, x).confidence_interval("quantile(0.99)", method="profile")
        )
        if printed:
            np.testing.assert_allclose(found, np.array(printed[1:], dtype=float), rtol=2e-3)
            yield name, "R evd", 5, own, float(printed[0])
