"""Fits of mixtures, against the maximum next to the truth as SciPy alone finds it."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, special

import infogeo as ig

P = "positive"


def mixture(part, domain, location):
    density = f"w*{part.format('a', 's')} + (1 - w)*{part.format('b', 't')}"
    return ig.Model(density, {"x": domain}, {"w": "(0, 1)", "a": location, "s": P, "b": location, "t": P})


MODELS = {
    "normal": mixture("exp(-(x - {0})^2/(2*{1}^2))/(sqrt(2*pi)*{1})", "real", "real"),
    "lognormal": mixture("exp(-(log(x) - {0})^2/(2*{1}^2))/(sqrt(2*pi)*{1}*x)", P, "real"),
    "weibull": mixture("({1}/{0})*(x/{0})^({1} - 1)*exp(-(x/{0})^{1})", P, P),
}
CELLS = list(product(MODELS, ("exact", "rounded", "censored"), (50, 100, 300)))


def location_and_scale(family, estimate):
    """Return w, and each component's location and scale in x or log x."""
    w, a, s, b, t = estimate
    return (w, np.log(a), 1 / s, np.log(b), 1 / t) if family == "weibull" else (w, a, s, b, t)


def sample(family, recording, size, seed):
    """Return the values, which are censored, and the truth as `location_and_scale` gives it."""
    rng = np.random.default_rng([seed, CELLS.index((family, recording, size))])
    w, s = rng.uniform(0.25, 0.75), 1.0 if family == "normal" else rng.uniform(0.25, 0.6)
    t = s * rng.uniform(0.6, 1.5)
    a = rng.uniform(2, 5)
    b = a + rng.uniform(3, 4.5) * (s + t) / 2
    z = np.log(rng.exponential(size=size)) if family == "weibull" else rng.normal(size=size)
    y = np.where(rng.uniform(size=size) < w, a + s * z, b + t * z)
    x = y if family == "normal" else np.exp(y)
    if recording == "rounded":
        step = 0.1 if family == "normal" else 10 ** np.floor(np.log10(np.exp(a) * s / 3))
        x = np.round(x / step) * step
        x = x if family == "normal" else np.maximum(x, step)
    limit = np.quantile(x, 1 - (1 - w) * rng.uniform(0.2, 0.6)) if recording == "censored" else np.inf
    return np.minimum(x, limit), x > limit, (w, a, s, b, t)


def log_terms(family, x, censored, w, a, s, b, t):
    """Return each component's log-likelihood in each row, with its weight."""
    y = x if family == "normal" else np.log(x)
    scales = np.array([[s], [t]])
    z = (y - np.array([[a], [b]])) / scales
    if family == "weibull":
        density, survival = z - np.exp(z), -np.exp(z)
    else:
        density, survival = -(z**2 + np.log(2 * np.pi)) / 2, special.log_ndtr(-z)
    exact = density - np.log(scales) - (family != "normal") * y
    return np.log([[w], [1 - w]]) + np.where(censored, survival, exact)


def is_spike(family, x, censored, w, a, s, b, t):
    """Tell whether a component is far narrower than the other, and holds only a few rows."""
    terms = log_terms(family, x, censored, w, a, s, b, t)
    shares = special.softmax(terms, axis=0)[int(t < s)]
    return min(s, t) < max(s, t) / 8 and shares.sum() < max(8, 0.06 * len(x))


@np.errstate(all="ignore")
def maximum_near(family, x, censored, truth):
    """Return the log-likelihood at the maximum to which the truth leads, or None if there is no such one."""

    def natural(v):
        return special.expit(v[0]), v[1], np.exp(v[2]), v[3], np.exp(v[4])

    def loss(v):
        return -np.logaddexp(*log_terms(family, x, censored, *natural(v))).sum()

    w, a, s, b, t = truth
    start = np.array([special.logit(w), a, np.log(s), b, np.log(t)])
    bounds = optimize.Bounds(start - 3, start + 3)
    found = optimize.minimize(loss, start, method="L-BFGS-B", bounds=bounds)
    inside = np.abs(found.x - start).max() < 2.9
    return -found.fun if inside and not is_spike(family, x, censored, *natural(found.x)) else None


def outcome(family, recording, size, seed):
    """Return "good", "refused", "spike" or "low"; or None where the truth leads to no maximum."""
    x, censored, truth = sample(family, recording, size, seed)
    if (height := maximum_near(family, x, censored, truth)) is None:
        return None
    try:
        fit = ig.fit(MODELS[family], x, censored=censored)
    except ig.FitError:
        return "refused"
    with np.errstate(all="ignore"):
        if is_spike(family, x, censored, *location_and_scale(family, fit.estimate)):
            return "spike"
    return "low" if fit.log_likelihood < height - 2 else "good"


@pytest.mark.parametrize(
    "case",
    [
        ("normal", "rounded", 100, 1),
        ("normal", "censored", 50, 3),
        ("lognormal", "exact", 100, 1),
        ("weibull", "exact", 50, 2),
        ("weibull", "censored", 50, 4),
    ],
    ids=str,
)
def test_a_spike_neither_wins_nor_passes_for_a_limit(case):
    assert outcome(*case) == "good"


@pytest.mark.slow
def test_at_most_three_in_a_hundred_fits_miss_the_maximum_next_to_the_truth():
    outcomes = [found for cell in CELLS for seed in range(8) if (found := outcome(*cell, seed))]
    assert outcomes.count("good") >= 0.97 * len(outcomes) > 200


def test_the_summary_says_when_a_higher_maximum_was_passed_over():
    x, censored, _ = sample("weibull", "censored", 50, 4)
    fit = ig.fit(MODELS["weibull"], x, censored=censored)
    spike = ig.fit(MODELS["weibull"], x, [0.056, 5.364, 173, 28.7, 1.16], censored)
    assert f"a narrower one is {spike.log_likelihood - fit.log_likelihood:.2g} higher" in repr(fit)


def test_the_choice_does_not_depend_on_the_scale_of_the_variable():
    x, _, _ = sample("lognormal", "exact", 50, 3)
    on_logs = ig.fit(MODELS["normal"], np.log(x))
    assert ig.fit(MODELS["lognormal"], x).estimate == pytest.approx(on_logs.estimate, rel=1e-6)


def test_a_bounded_likelihood_has_its_highest_maximum_however_narrow():
    model = mixture("exp(-(x - {0})^2/(2*{1}^2))/(sqrt(2*pi)*{1})", "real", "real").fix({"s": 0.02, "t": 1})
    x = np.random.default_rng(1).normal(size=40)
    fit = ig.fit(model, x)
    rivals = [ig.fit(model, x, start=[0.05, value, 0]).log_likelihood for value in x[:20]]
    assert fit.log_likelihood >= max(rivals) - 1e-6
    assert not fit.notes


def test_a_true_narrow_component_of_a_large_sample_is_kept():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=1986), rng.normal(1, 1e-3, 14))
    near_truth = ig.fit(MODELS["normal"], x, start=[0.995, 0, 1, 1, 1e-3])
    assert ig.fit(MODELS["normal"], x).log_likelihood == pytest.approx(near_truth.log_likelihood)


def test_components_so_far_apart_that_one_underflows_are_fitted():
    rng = np.random.default_rng(0)
    early, late = rng.weibull(200, 30), 100 * rng.weibull(3, 70)
    apart = sum(ig.fit(ig.load("weibull"), x).log_likelihood for x in (early, late))
    fit = ig.fit(MODELS["weibull"], np.append(early, late))
    assert fit.log_likelihood == pytest.approx(apart + 30 * np.log(0.3) + 70 * np.log(0.7), abs=1e-2)


def test_a_mixture_with_no_closed_tails_starts_apart_from_its_censored_rows():
    model, rng = mixture("x^({0} - 1)*exp(-x/{1})/(gamma({0})*{1}^{0})", P, P), np.random.default_rng(1)
    x = np.where(rng.uniform(size=120) < 0.35, rng.gamma(3, 10, 120), rng.gamma(12, 15, 120))
    fit, near_truth = (
        ig.fit(model, np.minimum(x, 190), start, x > 190) for start in (None, [0.35, 3, 10, 12, 15])
    )
    assert fit.log_likelihood == pytest.approx(near_truth.log_likelihood)
