"""Whether the stated probabilities are true, as the table of docs/prediction.md.

    python -m tests.benchmarks.calibration [--samples N] [NAME ...]

For each simulated sample, the chance that the next value exceeds a predicted level is taken from the true
distribution, so only the samples add noise. Risks are integrals over the truth's normal scores. A sample
for which another method has no answer is left out of that method's figure, and counted on standard error.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

import infogeo as ig
from infogeo.estimation.batch import fit_batch
from infogeo.estimation.fit import Fit
from infogeo.estimation.fitting import infer, read
from infogeo.estimation.verification import Maximum
from infogeo.likelihood.unconstrained import unconstrained
from infogeo.prediction.result import predict_from

TAILS = np.array([0.01, 0.001])
SCORES, WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
RISK_SHARE = 4  # one sample in so many is bagged too, which is the slow part


@dataclass(frozen=True)
class Case:
    model: object
    truth: object  # of the next value
    size: int
    draw: Callable | None = None  # rng -> the arguments of fit, where the data are no plain sample
    given: dict = field(default_factory=dict)
    upper: bool = True  # which tail the levels are in
    cost: int = 1  # divides the number of samples


def stopped(rng):
    lives, end = rng.weibull(2, 40), stats.weibull_min(2).ppf(0.25)
    return {"data": np.minimum(lives, end), "censored": lives > end}


def withdrawn(rng):
    lives, ends = rng.lognormal(0, 1, 30), rng.lognormal(0.5, 1, 30)
    return {"data": np.minimum(lives, ends), "censored": lives > ends}


def accelerated(rng):
    z = np.repeat([0.0, 1, 2], 10)
    lives = np.exp(-z) * rng.weibull(2, 30)
    return {"data": {"x": np.minimum(lives, 1), "z": z}, "censored": lives > 1}


def trend(rng):
    z = np.linspace(0, 1, 30)
    return {"data": {"x": rng.gumbel(z), "z": z}}


def counted(rng):
    z = np.linspace(-1, 1, 30)
    return {"data": {"x": rng.poisson(np.exp(1 + z / 2)), "z": z}}


def cases():
    load = ig.load
    burr = ig.Model(
        survival="(1 + (x/s)^c)^(-k)",
        variables={"x": "positive"},
        parameters=dict.fromkeys("cks", "positive"),
    )
    return {
        "normal": Case(load("normal"), stats.norm(), 15),
        "Weibull": Case(load("weibull"), stats.weibull_min(2), 15),
        "log-logistic": Case(load("log_logistic"), stats.fisk(3), 15),
        "Laplace": Case(load("laplace"), stats.laplace(), 15, cost=3),
        "gamma, shape 2": Case(load("gamma"), stats.gamma(2), 15, cost=2),
        "inverse Gaussian": Case(load("inverse_gaussian"), stats.invgauss(0.5), 15, cost=2),
        "beta (2, 5)": Case(load("beta"), stats.beta(2, 5), 15, cost=2),
        "exponentiated exponential": Case(load("exponentiated_exponential"), stats.exponweib(2, 1), 15),
        "generalised Pareto, ξ = 0.1": Case(load("generalized_pareto"), stats.genpareto(0.1), 15),
        "Lomax, shape 3": Case(load("lomax"), stats.lomax(3), 15),
        "Gompertz": Case(load("gompertz"), stats.gompertz(0.5), 15),
        "extreme-value, ξ = 0.1": Case(load("gev"), stats.genextreme(-0.1), 30),
        "extreme-value, ξ = −0.2": Case(load("gev"), stats.genextreme(0.2), 30),
        "Student t, ν = 4": Case(load("student_t"), stats.t(4), 30, cost=2),
        "Weibull with a threshold": Case(load("three_parameter_weibull"), stats.weibull_min(2.5), 30, cost=2),
        "generalised gamma": Case(load("generalized_gamma"), stats.gengamma(2, 1.5), 30, cost=2),
        "Burr XII with a scale": Case(burr, stats.burr12(2, 2), 30, upper=False),
        "skew normal, slant 3": Case(load("skew_normal"), stats.skewnorm(3), 30, cost=2),
        "negative binomial": Case(load("negative_binomial"), stats.nbinom(4, 0.5), 15),
        "Weibull, stopped at 25% failed": Case(
            load("weibull"), stats.weibull_min(2), 40, stopped, upper=False
        ),
        "lognormal, 36% withdrawn": Case(load("lognormal"), stats.lognorm(1), 30, withdrawn),
        "Weibull regression, censored": Case(
            load("weibull").regress({"s": "z"}),
            stats.weibull_min(2, scale=np.e),
            30,
            accelerated,
            {"z": -1},
            False,
        ),
        "Gumbel with a trend": Case(
            load("gumbel").regress({"mu": "z"}), stats.gumbel_r(1.2), 30, trend, {"z": 1.2}
        ),
        "Poisson regression": Case(
            load("poisson").regress({"lam": "z"}), stats.poisson(np.exp(1.5)), 30, counted, {"z": 1}
        ),
    }


def fit_or_limit(inference):
    """Return the fit, or one at the model's limit if the likelihood is highest there.

    To leave such samples out would judge the bootstraps only where the data happen to look heavy-tailed.
    """
    if isinstance(inference, Fit) or not inference.posterior.limits:
        return inference.fit
    likelihood, start = inference.likelihood, inference.posterior.standardisation
    objective = likelihood.objective(start.centre).with_whitening(basis=start.basis)
    (limit,) = fit_batch(inference.model, objective, start.centre, 1).estimates
    point = unconstrained(inference.model).from_parameters(limit)
    return Fit(likelihood, Maximum(point, start.basis, interior_point=start.centre))


def outcomes(case, rng, risks):
    """Return one sample's figures by name, or None if no predictive could be had."""
    arguments = case.draw(rng) if case.draw else {"data": case.truth.rvs(case.size, random_state=rng)}
    inference, found = infer(*read(case.model, **arguments), None), {}

    def predict(method):
        p = predict_from(
            inference if method == "calibrated" else fit_or_limit(inference), method, None, "balanced", rng
        )
        return p.given(case.given) if case.given else p

    def exceeded(p):
        if not case.upper:
            return case.truth.cdf(p.ppf(TAILS)) / TAILS
        # A count's level is whole, so the chance that is stated for it is below the one that was asked for.
        return case.truth.sf(levels := p.isf(TAILS)) / (p.sf(levels) if p.model.discrete else TAILS)

    try:
        p = predict("calibrated")
    except ig.FitError:
        return None
    counts, share = p.model.discrete, 0.99 if case.upper else 0.01
    low, high = p.confidence_interval("mean()" if counts else f"quantile({share})", rng=rng)
    true = case.truth.mean() if counts else case.truth.ppf(share)
    found |= {"levels": exceeded(p), "misses": [100 * (true < low), 100 * (true > high)]}
    nodes = np.where(
        SCORES < 0, case.truth.ppf(stats.norm.cdf(SCORES)), case.truth.isf(stats.norm.sf(SCORES))
    )
    own = p.logpdf(nodes)
    for method in ("plugin", *["nonparametric", "parametric"] * risks):
        try:
            other = predict(method)
            with np.errstate(invalid="ignore"):
                gain = WEIGHTS @ (own - other.logpdf(nodes)) / WEIGHTS.sum()
            found[method] = exceeded(other) if method == "plugin" else [gain * case.size**2]
        except (ig.FitError, ig.PrecisionError):  # the second, for a fit far out at a limit
            found.setdefault("unanswered", []).append(method)
        except ig.UnsupportedError:
            continue
    return found


def study(case, samples, seed=0):
    """Return the means and standard errors of each figure, and how many samples were refused."""
    rng = np.random.default_rng(seed)
    runs = [outcomes(case, rng, index % RISK_SHARE == 0) for index in range(samples)]
    figures = {}
    for key in ("plugin", "levels", "misses", "nonparametric", "parametric"):
        # A method that serves only a few samples, such as those with no censored row, has no fair figure.
        values = np.array([run[key] for run in runs if run and key in run], dtype=float)
        if len(values) > samples / RISK_SHARE / 2:
            with np.errstate(invalid="ignore"):
                figures[key] = (
                    np.nanmean(values, axis=0),
                    np.nanstd(values, axis=0, ddof=1) / np.sqrt(len(values)),
                )
    figures["unanswered"] = Counter(
        method for run in filter(None, runs) for method in run.get("unanswered", ())
    )
    return figures, runs.count(None)


def cell(figures, key, digits):
    if key not in figures:
        return "–"
    pairs = zip(*figures[key], strict=True)
    return ", ".join(
        f"{mean:.{digits}f} ± {error:.{digits}f}" if np.isfinite(mean) else str(mean).replace("inf", "∞")
        for mean, error in pairs
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    for name, case in cases().items():
        if not options.names or any(part in name for part in options.names):
            figures, refused = study(case, samples := options.samples // case.cost, options.seed)
            plugin = ", ".join(f"{mean:.1f}" for mean in figures["plugin"][0])
            rest = [
                cell(figures, *each)
                for each in (("levels", 2), ("misses", 1), ("nonparametric", 1), ("parametric", 1))
            ]
            print(
                f"| {name} | {case.size} | {samples - refused} | {plugin} | {' | '.join(rest)} |", flush=True
            )
            for method, count in figures["unanswered"].items():
                print(f"{name}: {method} had no answer for {count} samples", file=sys.stderr, flush=True)
