"""The densities, recordings and logs of events on which coverage is measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import signal, stats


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
class Blend:
    """A law of which `share` comes from the first of two laws."""

    share: float
    first: object
    second: object

    def pdf(self, x):
        return self.share * self.first.pdf(x) + (1 - self.share) * self.second.pdf(x)

    def rvs(self, size, random_state):
        count = random_state.binomial(size, self.share)
        parts = ((self.first, count), (self.second, size - count))
        return np.concatenate([law.rvs(size=each, random_state=random_state) for law, each in parts])


@dataclass(frozen=True)
class Rounded:
    """A law whose values are recorded to the nearest of `steps`, each with its share. 0 is exact."""

    law: object
    steps: dict

    def pdf(self, x):
        return self.law.pdf(x)

    def rvs(self, size, random_state):
        exact = self.law.rvs(size=size, random_state=random_state)
        step = random_state.choice(list(self.steps), size, p=list(self.steps.values()))
        return np.where(step > 0, np.round(np.round(exact / np.where(step > 0, step, 1)) * step, 9), exact)


@dataclass(frozen=True)
class WithZeros:
    law: object
    share: float

    def pdf(self, x):
        return (1 - self.share) * self.law.pdf(x)

    def rvs(self, size, random_state):
        return self.law.rvs(size=size, random_state=random_state) * (random_state.random(size) > self.share)


@dataclass(frozen=True)
class Series:
    """A stationary AR(1) series with mean 0."""

    correlation: float

    def rvs(self, size, random_state):
        return signal.lfilter([1], [1, -self.correlation], random_state.normal(size=size + 200))[200:]


@dataclass(frozen=True)
class Case:
    law: object
    at: tuple
    bounds: tuple | None = None


def at_quantiles(law, shares=(0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99)):
    return Case(law, tuple(law.ppf(shares)))


def _marron_wand():
    """Return the fifteen mixtures of Marron and Wand (1992), from rows of weight, mean and deviation."""
    rows = {
        "Gaussian": [(1, 0, 1)],
        "skewed unimodal": [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
        "strongly skewed": [(1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8)],
        "kurtotic unimodal": [(2 / 3, 0, 1), (1 / 3, 0, 1 / 10)],
        "outlier": [(1 / 10, 0, 1), (9 / 10, 0, 1 / 10)],
        "bimodal": [(1 / 2, -1, 2 / 3), (1 / 2, 1, 2 / 3)],
        "separated bimodal": [(1 / 2, -3 / 2, 1 / 2), (1 / 2, 3 / 2, 1 / 2)],
        "skewed bimodal": [(3 / 4, 0, 1), (1 / 4, 3 / 2, 1 / 3)],
        "trimodal": [(9 / 20, -6 / 5, 3 / 5), (9 / 20, 6 / 5, 3 / 5), (1 / 10, 0, 1 / 4)],
        "claw": [(1 / 2, 0, 1), *((1 / 10, k / 2 - 1, 1 / 10) for k in range(5))],
        "double claw": [
            (0.49, -1, 2 / 3),
            (0.49, 1, 2 / 3),
            *((1 / 350, (k - 3) / 2, 1 / 100) for k in range(7)),
        ],
        "asymmetric claw": [
            (1 / 2, 0, 1),
            *((2.0 ** (1 - k) / 31, k + 1 / 2, 2.0**-k / 10) for k in range(-2, 3)),
        ],
        "asymmetric double claw": [
            *((0.46, mean, 2 / 3) for mean in (-1, 1)),
            *((1 / 300, -k / 2, 1 / 100) for k in (1, 2, 3)),
            *((7 / 300, k / 2, 7 / 100) for k in (1, 2, 3)),
        ],
        "smooth comb": [(2 ** (5 - k) / 63, (65 - 96 / 2**k) / 21, 32 / 63 / 2**k) for k in range(6)],
        "discrete comb": [
            *((2 / 7, (12 * k - 15) / 7, 2 / 7) for k in range(3)),
            *((1 / 21, 2 * k / 7, 1 / 21) for k in (8, 9, 10)),
        ],
    }
    return {name: Mixture(*zip(*components, strict=True)) for name, components in rows.items()}


MARRON_WAND = _marron_wand()
# The points are modes, slopes, troughs, edges and empty tails.
DENSITIES = {
    "normal": Case(stats.norm(), (0, 0.5, 1, 1.5, 2, 3, 5)),
    "Student t, 3": Case(stats.t(3), (0, 0.5, 1, 2, 4, 10, 40)),
    "gamma, 4": Case(stats.gamma(4), (0, 0.3, 0.7, 1.5, 3, 5, 8, 12, 25)),
    "exponential, with bounds": Case(stats.expon(), (0, 0.05, 0.2, 0.5, 1, 2, 4, 12), (0, None)),
    "bimodal": Case(MARRON_WAND["bimodal"], (0, 0.5, 1, 1.6, 2.3, 3, 5)),
    "skewed bimodal": Case(MARRON_WAND["skewed bimodal"], (-2, -1, 0, 0.8, 1.2, 1.45, 1.9, 2.3, 2.8, 5)),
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
    "claw (narrow spikes)": Case(MARRON_WAND["claw"], (0, 0.25, 1, 2)),
}
_AGES = (22, 25, 27.5, 30, 33, 35, 40, 42, 45, 50, 58, 60, 70)
_AGE = stats.gamma(10, scale=4)
_NEAR_ZERO = (0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5)
UNTIDY = {
    "half-normal": Case(stats.halfnorm(), (-0.1, -0.01, 0, 0.02, 0.1, 0.3, 1, 2)),
    "uniform": Case(stats.uniform(), (-0.02, 0, 0.01, 0.05, 0.5, 0.9, 0.99, 1, 1.02)),
    "Pareto, 2": Case(stats.pareto(2), (0.95, 1, 1.01, 1.05, 1.2, 2, 5)),
    "normal, cut off at -1.5 and 1": Case(stats.truncnorm(-1.5, 1), (-1.6, -1.5, -1.4, -1, 0, 0.9, 1, 1.1)),
    "two uniforms with a gap": Case(
        stats.rv_histogram(([1, 0, 2], [0, 1, 1.5, 2.5]), density=False),
        (0.5, 0.95, 1.05, 1.45, 1.52, 1.6, 2),
    ),
    "lognormal, σ = 2": at_quantiles(stats.lognorm(2)),
    "lognormal, σ = 1.5, from 100": at_quantiles(stats.lognorm(1.5, loc=100)),
    "half-Cauchy": Case(stats.halfcauchy(), (0, 0.05, 0.3, 1, 3, 10, 50)),
    "gamma, 0.5 (infinite at 0)": at_quantiles(stats.gamma(0.5)),
    "arcsine (infinite at both ends)": at_quantiles(stats.arcsine()),
    "whole ages, 25% heaped on fives": Case(Rounded(_AGE, {1: 0.75, 5: 0.25}), _AGES),
    "whole ages, 25% on fives, 25% on tens": Case(Rounded(_AGE, {1: 0.5, 5: 0.25, 10: 0.25}), _AGES),
    "normal, rounded to steps of σ": Case(Rounded(stats.norm(), {1: 1}), (0, 0.5, 1, 1.5, 2)),
    "minutes, 30% on fives, 30% on quarters": Case(
        Rounded(stats.gamma(3, scale=12), {1: 0.4, 5: 0.3, 15: 0.3}), (5, 10, 15, 22, 30, 37, 45, 60, 90)
    ),
    "incomes, exact or on ones, fives or tens": Case(
        Rounded(stats.lognorm(0.7, scale=40), {0: 0.4, 1: 0.3, 5: 0.2, 10: 0.1}),
        (10, 15, 20, 25, 30, 50, 100),
    ),
    "whole lognormal, median 1, σ = 1": Case(Rounded(stats.lognorm(1), {1: 1}), _NEAR_ZERO),
    "whole lognormal, median 20, σ = 2": Case(Rounded(stats.lognorm(2, scale=20), {1: 1}), _NEAR_ZERO),
    "80% zeros, else exponential": Case(WithZeros(stats.expon(), 0.8), (0.02, 0.1, 0.5, 1, 3)),
}
_BESIDE_ONE = (0.5, 0.8, 0.9, 0.95, 0.98, 1.02, 1.05, 1.1, 1.2, 1.5)
STEPS = {
    **{
        f"level, with a step of {ratio} to 1": Case(stats.rv_histogram(([ratio, 1], [0, 1, 2])), _BESIDE_ONE)
        for ratio in (1.5, 2, 3)
    },
    "exponential, with a step of 1 to 3": Case(Blend(0.6, stats.expon(), stats.expon(1)), _BESIDE_ONE),
    "normal, with a step of 1 to 3": Case(Blend(0.6, stats.norm(), stats.halfnorm(1)), _BESIDE_ONE),
}


def _hill(phase, centre, concentration):
    return 2 * np.pi * stats.vonmises.pdf(2 * np.pi * (phase - centre), concentration)


INTENSITIES = {
    "one peak at midnight": lambda phase: 20 * (1 + 0.8 * np.cos(2 * np.pi * phase)),
    "two rush hours": lambda phase: 12 + 18 * _hill(phase, 0.35, 8) + 10 * _hill(phase, 0.72, 5),
}


def events(rate, end, rng):
    """Simulate a Poisson process of period 1 on (0, end), by thinning."""
    top = 1.01 * rate(np.linspace(0, 1, 1001)).max()
    times = rng.uniform(0, end, rng.poisson(top * end))
    return times[rng.uniform(0, top, len(times)) < rate(times % 1)]


def daily(phase):
    return 400 * (1 + 0.6 * np.cos(2 * np.pi * (phase - 0.6)))


def office_hours(phase):
    return daily(phase) * ((phase >= 9 / 24) & (phase < 17 / 24))


@dataclass(frozen=True)
class Log:
    """Events at `rate` times a factor for each day. The factors of the days watched average `mean`."""

    factors: Callable
    rate: Callable = daily
    mean: float = 1
    shift: float = 0

    def truth(self, phase):
        shifts, weights = np.polynomial.hermite_e.hermegauss(21)
        return self.mean * self.rate((phase[:, None] - self.shift * shifts) % 1) @ weights / weights.sum()

    def draw(self, rng):
        """Simulate the log. Each day's events are moved by a normal `shift`, round the clock."""
        factors = self.factors(rng)
        grid = np.linspace(0, 1, 24 * 60 + 1)
        cumulative = np.append(0, np.cumsum(self.rate((grid[1:] + grid[:-1]) / 2))) * grid[1]
        days = np.repeat(np.arange(len(factors)), rng.poisson(cumulative[-1] * factors))
        phases = np.interp(rng.uniform(0, cumulative[-1], len(days)), cumulative, grid)
        return days + (phases + rng.normal(0, self.shift, len(factors))[days]) % 1


def busy_days(days, variation=0.35):
    return lambda rng: rng.gamma(variation**-2, variation**2, days)


def busy_spells(days, correlation, noise=0):
    """Draw factors whose logarithm is AR(1), with a deviation of 0.35, times those of independent days."""
    root = np.linalg.cholesky(0.35**2 * correlation ** np.abs(np.subtract.outer(range(days), range(days))))
    independent = busy_days(days, noise) if noise else lambda rng: 1
    return lambda rng: np.exp(root @ rng.normal(size=days) - 0.35**2 / 2) * independent(rng)


_DAYS = np.arange(50)
LOGS = {
    "busy and quiet days (35%), 50 days": Log(busy_days(50)),
    "the same, 7 days": Log(busy_days(7)),
    "busy and quiet days (100%), 50 days": Log(busy_days(50, 1)),
    "busy and quiet spells (ρ = 0.6), 100 days": Log(busy_spells(100, 0.6)),
    "longer spells (ρ = 0.8), 100 days": Log(busy_spells(100, 0.8)),
    "spells (ρ = 0.9) under daily noise (35%), 100 days": Log(busy_spells(100, 0.9, 0.35)),
    "a peak that moves from day to day": Log(lambda rng: np.ones(30), shift=0.06),
    "an outage of 9 days in 50": Log(lambda rng: 1.0 * ((_DAYS < 20) | (_DAYS >= 29))),
    "closed at weekends, 7 weeks": Log(lambda rng: 1.0 * ((_DAYS[:49] + 2) % 7 < 5), mean=5 / 7),
    "open from 9 to 17, 50 days": Log(lambda rng: np.ones(50), office_hours),
}
