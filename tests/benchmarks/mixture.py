"""The speed of a bagged density against a broadcast scipy.stats pdf, and of its other methods."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

import infogeo as ig
from infogeo.distribution.inversion import sampler
from tests.benchmarks.band import cpu_time

MEMBERS, POINTS, TARGET = 5000, 1000, 8
# The peer's law for each model's parameters, and the parameters of the data.
PEERS = {
    "normal": (stats.norm, (10, 2)),
    "weibull": (lambda k, s: stats.weibull_min(k, scale=s), (1.75, 1.5)),
    "gamma": (lambda a, s: stats.gamma(a, scale=s), (2, 3)),
    "generalized_extreme_value": (lambda mu, sigma, xi: stats.genextreme(-xi, mu, sigma), (3.87, 0.2, -0.05)),
    "logistic": (stats.logistic, (0, 1)),
    "cauchy": (stats.cauchy, (0, 1)),
    "laplace": (stats.laplace, (0, 1)),
}


def compare(name="weibull"):
    """Return the CPU seconds of our 5000-member density on 1000 points and the peer's. They must agree."""
    law, truth = PEERS[name]
    p = ig.predictive(
        ig.load(name), law(*truth).rvs(65, random_state=0), "nonparametric", resamples=MEMBERS, rng=0
    )
    x, members = np.linspace(*p.interval(0.999), POINTS), law(*p.estimates.T)
    ours, mine = cpu_time(lambda: p.pdf(x), 5)
    theirs, peers = cpu_time(lambda: members.pdf(x[:, None]).mean(axis=1))
    np.testing.assert_allclose(mine, peers, rtol=1e-9)
    return ours, theirs


def first_call(p, method, *arguments):
    """Return the CPU seconds of a method on a predictive that has no tables as yet."""
    return cpu_time(lambda: getattr(replace(p), method)(*arguments), 2)[0]


def other_jobs():
    """Yield a name and CPU seconds for sampling, tails, quantiles and many rows of covariates."""
    rng, weibull = np.random.default_rng(0), ig.load("weibull")
    yield "1,000,000 draws from a new Weibull", cpu_time(lambda: sampler(weibull, [2, 1])(10**6, 0))[0]
    for name in ("weibull", "generalized_extreme_value"):
        law, truth = PEERS[name]
        p = ig.predictive(ig.load(name), law(*truth).rvs(65, random_state=0), "nonparametric", rng=0)
        yield f"{name}: pdf at 1,000,000 points", first_call(p, "pdf", p.rvs(10**6, rng=0))
        yield f"{name}: cdf at 1000 points", first_call(p, "cdf", p.rvs(POINTS, rng=0))
        yield f"{name}: ppf at 1000 points", first_call(p, "ppf", rng.random(POINTS))
        yield f"{name}: isf(1e-12)", first_call(p, "isf", 1e-12)
        yield f"{name}: 1,000,000 draws", first_call(p, "rvs", 10**6, 0)
    z = rng.normal(size=100)
    responses = {"linear": rng.normal(z), "logistic": rng.logistic(z) > 0, "poisson": rng.poisson(np.exp(z))}
    for kind, y in responses.items():
        bag = partial(ig.predictive, ig.load(f"{kind}_regression"), {"y": y, "z": z}, rng=0)
        yield f"{kind} regression: parametric bootstrap, N = 100", cpu_time(partial(bag, "parametric"))[0]
        p = bag("nonparametric").given({"z": rng.normal(size=10_000)})
        for call in (("pdf", 1), ("mean",), ("interval", 0.95)):
            yield f"{kind} regression: {call[0]} given 10,000 rows", first_call(p, *call)
