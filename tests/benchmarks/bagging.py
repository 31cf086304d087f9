"""The speed of bagging against a loop over each peer's fit, and how its time and memory grow.

Ours is the whole public call: the check of the data, the first fit, the draws and every resample's fit.
The peer's loop has its draws made beforehand.
"""

import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

import infogeo as ig
from infogeo.compiler.log_density import log_density
from infogeo.estimation.batch import fit_batch
from tests.benchmarks.band import cpu_time

RESAMPLES = 20_000


@dataclass(frozen=True)
class Job:
    name: str
    peer_name: str
    target: int
    model: ig.Model
    data: dict
    peer: Callable  # the rows of a resample -> the parameters, in the model's order


def logistic_regression(slopes):
    linear = " + ".join(["b0", *[f"b{j}*z{j}" for j in range(1, slopes + 1)]])
    return ig.Model(
        f"exp(y*({linear}))/(1 + exp({linear}))",
        {"y": "0..1"},
        {f"b{j}": "real" for j in range(slopes + 1)},
        covariates={f"z{j}": "real" for j in range(1, slopes + 1)},
    )


def logistic_data(rng, size, slopes):
    z = rng.normal(size=(slopes, size))
    y = rng.uniform(size=size) < 1 / (1 + np.exp(-0.3 - z[0] + z[1] / 2))
    return {"y": y.astype(float)} | {f"z{j}": column for j, column in enumerate(z, 1)}


def jobs():
    from statsmodels.api import Logit

    rng = np.random.default_rng(0)
    table = logistic_data(rng, 100, 2)
    design = np.column_stack([np.ones(100), table["z1"], table["z2"]])
    lives, waits, returns = 1.5 * rng.weibull(1.75, 30), rng.gamma(2, 3, 30), rng.standard_t(5, 300)
    levels = stats.genextreme.rvs(0.05, 3.87, 0.2, size=65, random_state=rng)

    def extreme(rows):
        shape, location, scale = stats.genextreme.fit(levels[rows], 0.05, loc=3.87, scale=0.2)
        return location, scale, -shape

    return [
        Job(
            "bagging a Weibull, N = 30",
            "weibull_min.fit(floc=0)",
            1000,
            ig.load("weibull"),
            {"x": lives},
            lambda rows: stats.weibull_min.fit(lives[rows], floc=0)[::2],
        ),
        Job(
            "bagging a generalised extreme-value law, N = 65",
            "genextreme.fit, given a good start",
            1000,
            ig.load("generalized_extreme_value"),
            {"x": levels},
            extreme,
        ),
        Job(
            "bagging a Student t, 5 degrees of freedom, N = 300",
            "t.fit(fdf=5)",
            300,
            ig.load("student_t").fix({"nu": 5}),
            {"x": returns},
            lambda rows: stats.t.fit(returns[rows], fdf=5)[1:],
        ),
        Job(
            "bagging a logistic regression, N = 100, 3 coefficients",
            "statsmodels Logit",
            50,
            logistic_regression(2),
            table,
            lambda rows: Logit(table["y"][rows], design[rows]).fit(disp=0).params,
        ),
        Job(
            "bagging a gamma, N = 30",
            "gamma.fit(floc=0)",
            20,
            ig.load("gamma"),
            {"x": waits},
            lambda rows: stats.gamma.fit(waits[rows], floc=0)[::2],
        ),
    ]


def compare(job, peer_resamples=60, timed_loop=None):
    """Return our CPU seconds for each resample and the peer's, having checked both on the same resamples.

    `timed_loop` takes the place of the job's own peer. From the draws, it gives its seconds and estimates.
    """
    ours, _ = cpu_time(
        lambda: ig.predictive(job.model, job.data, "nonparametric", resamples=RESAMPLES, rng=0), 5
    )
    fit = ig.fit(job.model, job.data)
    draws = np.random.default_rng(1).integers(fit.size, size=(peer_resamples, fit.size))
    loop, theirs = timed_loop(draws) if timed_loop else cpu_time(lambda: list(map(job.peer, draws)), 2)

    counts = np.array([np.bincount(rows, minlength=fit.size) for rows in draws], dtype=float)
    batch = fit_batch(job.model, fit.objective.weighted(counts), fit.maximum.point, peer_resamples)
    gaps = np.abs(batch.estimates - theirs) / list(fit.standard_errors.values())
    columns = {name: column[draws] for name, column in fit.observations.columns.items()}
    mine, peers = (
        log_density(job.model)(columns, list(np.transpose(estimates)[..., None])).sum(axis=1)
        for estimates in (batch.estimates, theirs)
    )
    # A peer's simplex search sometimes stops short, which shows as a lower likelihood.
    assert np.quantile(gaps, 0.9) < 0.01, f"{job.name}: the estimates differ"
    assert np.all(mine > peers - 1e-8), f"{job.name}: the peer found a higher likelihood"
    return ours / RESAMPLES, loop / peer_resamples


def cost(job, repeats=2):
    """Return a job's CPU seconds, and the most memory that it takes, in MiB."""
    seconds, _ = cpu_time(job, repeats)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20


def scaling():
    """Yield a name, CPU seconds and MiB for growing inputs, and for the other jobs of fitting."""
    rng, weibull, gamma = np.random.default_rng(0), ig.load("weibull"), ig.load("gamma")
    lives, ends = rng.weibull(2, 10**6), rng.uniform(0, 2, 10**6)

    def bag(model, data, resamples=None, **options):
        return cost(lambda: ig.predictive(model, data, "nonparametric", resamples, rng=0, **options))

    fresh = ig.Model("a*b*x^(b - 1)*exp(-a*x^b)", {"x": "positive"}, {"a": "positive", "b": "positive"})
    yield "the first fit of a new model, N = 30", *cost(lambda: ig.fit(fresh, lives[:30]), 1)
    yield "its second fit", *cost(lambda: ig.fit(fresh, lives[:30]))
    for resamples in (10**4, 10**5, 10**6):
        yield f"bagging a Weibull, N = 30, T = {resamples:,}", *bag(weibull, lives[:30], resamples)
    for size in (10**4, 10**5, 10**6):
        yield f"bagging a Weibull, N = {size:,}, T = 100", *bag(weibull, lives[:size], 100)
    yield "fitting a Weibull, N = 1,000,000", *cost(lambda: ig.fit(weibull, lives))
    times, censored = np.minimum(lives, ends)[:100], (lives > ends)[:100]
    yield "bagging a censored Weibull, N = 100", *bag(weibull, times, censored=censored)
    yield "bagging a censored gamma (quadrature), N = 100", *bag(gamma, times, censored=censored)
    wide = logistic_regression(19), logistic_data(rng, 1000, 19)
    yield "bagging a logistic regression, N = 1000, 20 coefficients", *bag(*wide)
