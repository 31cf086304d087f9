"""The N⁻³ terms of both bootstraps' gain in risk, where the log-likelihood is linear in k statistics.

Centre the statistics y at the true point, with cumulant function K, so that the log-likelihood ratio is
θ(ω)·y - K(θ(ω)). A sample whose statistics have the mean u has the maximum φ(u), at θ = ∇φ, and gives a new
observation the log-density λ(u) = φ + (y - u)·∇φ. A resample's mean has cumulants C₂/N, C₃/N², ..., so

    log(bootstrap/plug-in) = A₁/N + A₂/N² + A₃/N³,

with each A a polynomial in the C and in λ's derivatives. The gain is its mean over y and then over u.
The two bootstraps differ in the C, which are the fitted model's or the sample's, and in where λ is expanded.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from infogeo.theory.jets import Jet, apply, average, dot, monomial, substitution, total
from infogeo.theory.tensors import contract, inverse

Matrix = list[list[Jet]]

MOMENT_ORDER = 6  # of the statistics
EMBEDDING_ORDER = 5  # of θ(ω)


# A full exponential family, where θ(ω) fills its space, has the gain in closed form: a weighted sum of its
# scores' cumulants, contracted by the inverse metric over each repeated letter. Two letters are the metric.
INVARIANTS = {  # 48 times the weights in c, in the parametric c₃, and in the nonparametric c₃ less that
    "aa": (12, -8, -12),
    "aa,bb": (0, 0, -12),
    "aabb": (6, -24, -24),
    "abc,abc": (0, 20, 24),
    "aab,bcc": (-6, 24, 0),
    "aabbcc": (0, 11, 0),
    "aabcd,bcd": (0, -52, 0),
    "aabbc,cdd": (0, -33, 0),
    "abcd,abcd": (0, -12, -6),
    "aabc,bcdd": (0, -42, 0),
    "abcd,abc,dee": (0, 52, 0),
    "abcd,abe,cde": (0, 78, 12),
    "aabc,bcd,dee": (0, 84, 0),
    "aabc,bde,cde": (0, 90, 0),
    "aabc,bdd,cee": (0, 33, 0),
    "abc,abd,cef,def": (0, -42, -6),
    "aab,bcd,cde,eff": (0, -42, 0),
    "aab,bcd,cef,def": (0, -90, 0),
    "abc,ade,bdf,cef": (0, -24, 0),
    "aab,bcd,cee,dff": (0, -11, 0),
}


class Gain(NamedTuple):
    """The coefficients of c/N² + c₃/N³."""

    second: Any
    parametric: Any
    nonparametric: Any


def cumulant_function(generating: Jet) -> Jet:
    """Return the logarithm of the moment generating function of centred statistics."""
    excess = generating - generating.part(0)
    square = excess * excess
    return excess - square / 2 + square * excess / 3


def flat_gain(generating: Jet, parameters: int) -> Gain:
    """Return the gain of a full exponential family, given the moment generating function of its scores."""
    cgf = cumulant_function(generating)
    cumulants = {}
    for rank in range(2, MOMENT_ORDER + 1):
        cumulants[rank] = np.empty((parameters,) * rank, dtype=object)
        entry = cache(cgf.derivative)
        for index in np.ndindex(cumulants[rank].shape):
            cumulants[rank][index] = entry(tuple(sorted(index)))
    raising = inverse(cumulants[2])

    def invariant(spelling: str) -> Any:
        # A letter's second place becomes a capital, and the inverse metric joins the two.
        lowered = "".join(each.upper() if each in spelling[:i] else each for i, each in enumerate(spelling))
        joints = [each + each.upper() for each in sorted(set(spelling) - {","})]
        tensors = [cumulants[len(word)] for word in spelling.split(",")] + [raising] * len(joints)
        return contract(",".join([lowered, *joints]) + "->", *tensors)

    values = [(invariant(spelling), weights) for spelling, weights in INVARIANTS.items()]
    c, parametric, change = (sum(value * weights[i] for value, weights in values) / 48 for i in range(3))
    return Gain(c, parametric, parametric + change)


def curved_gain(generating: Jet, embedding: Sequence[Jet], parameters: int) -> Gain:
    """Return the gain of the family θ(ω), given the moment generating function of its statistics.

    The statistics are centred and uncorrelated, and θ(0) = 0.
    """
    k = len(embedding)
    axes = range(k)
    cgf = cumulant_function(generating)
    variances = [cgf.derivative((i, i)) for i in axes]
    one = variances[0] / variances[0]
    u = [monomial((i,), one) for i in axes]
    y = [monomial((k + i,), one, counted=False) for i in axes]

    maximum = _maximum(cgf, embedding, parameters, u)
    theta = _gradient(maximum, k)
    loss = total(maximum.part(n) * (n - 1) for n in range(2, 7)).through(6)  # u·∇φ - φ
    log_density = dot(theta, y).through(6) - loss
    slope, bend, turn = _gradient(loss, k), _hessian(loss, k), _hessian(maximum, k)
    weighted = [[turn[i][j] * variances[j] for j in axes] for i in axes]
    # The mean over y of λ_ij + λ_i λ_j.
    spread = _symmetric(k, lambda i, j: dot(weighted[i], turn[j]) + slope[i] * slope[j] - bend[i][j])

    # The mean of f(u) is f + once(∂)f/N + twice(∂)f/N² at the origin.
    once = cgf.part(2)
    twice = cgf.part(3) + once * once / 2
    c2 = _hessian(cgf, k)
    c3 = [_hessian(cgf.diff(i), k) for i in axes]

    def mean(jet: Jet) -> Jet:
        return average(jet, k, generating)

    def second_term(at: Any, order: int) -> Jet:
        cumulants = [_map(at, each) for each in c3]
        return _second_term(log_density.through(order + 4), _map(at, c2), cumulants, order)

    # At the true point every mixture has mass one, which gives the mean of A₃ without A₃ itself.
    ratios = _map(lambda jet: jet.part(0), _density_hessian(log_density.through(2), k))
    a1 = _trace(_map(lambda jet: jet.part(0), c2), ratios) / 2
    a2 = second_term(lambda jet: jet.through(0), 0)
    shared = -mean(a1 * (a2 + a1 * a1 / 6)).derivative(())
    level = mean(a2).derivative(())

    # Parametric: the cumulants at θ(u), about the fitted model's mean ∇K(θ(u)).
    fitted = substitution(theta, 4)
    recentred = substitution([fitted(each) for each in _gradient(cgf, k)], 4)
    first = recentred(_trace(_map(fitted, c2), spread) / 2)
    second = recentred(mean(second_term(substitution(theta, 2), 2)))
    c = apply(once, first) + level
    parametric = apply(twice, first) + apply(once, second) + shared

    # Nonparametric: k-statistics are unbiased under every exponential tilt, so E[C₂ f(u)] is exactly
    # (1 - 1/N) E[K″(∂/N) f(u)]. In A₂, to the order needed, a C is its regression on u plus a residual.
    tilted = _map(lambda jet: jet.part(0) * twice + jet.part(1) * once + jet.part(2), c2)
    leading = sum(apply(tilted[i][j], spread[i][j]) for i in axes for j in axes) / 2 - (c - level)
    scaled = substitution([u[i] / variances[i] for i in axes], 1)

    def regression(jet: Jet) -> Jet:
        return scaled(jet).part(0, 1)

    residual = _trace(_symmetric(k, lambda i, j: u[i] * u[j] - regression(c2[i][j])), ratios) / 2
    noise = apply(generating, mean(residual * residual)) / 2
    nonparametric = leading + apply(once, mean(second_term(regression, 2))) - 2 * level - noise + shared
    return Gain(c, parametric, nonparametric)


def _maximum(cgf: Jet, embedding: Sequence[Jet], m: int, u: list[Jet]) -> Jet:
    """Return φ(u) through degree 6. It is stationary in ω, so ω̂ through degree 3 is enough."""
    embedding = [each.through(6) for each in embedding]
    divergence = substitution(embedding, 6)(cgf)
    metric = np.array([[divergence.derivative((a, b)) for b in range(m)] for a in range(m)], dtype=object)
    steps = inverse(metric)
    estimate = [Jet({})] * m
    for order in (1, 2, 3):
        at = substitution(estimate, order)
        score = [dot((at(each.diff(a)) for each in embedding), u) - at(divergence.diff(a)) for a in range(m)]
        estimate = [(estimate[a] + dot(score, steps[a])).part(1, 2, 3) for a in range(m)]
    at = substitution(estimate, 6)
    return dot((at(each) for each in embedding), u) - at(divergence)


def _second_term(log_density: Jet, c2: Matrix, c3: list[Matrix], order: int) -> Jet:
    """Return A₂ through this degree in u: the N⁻² part of the cumulant series of log E exp(λ(u + v) - λ(u))."""
    k = len(c2)
    axes = range(k)

    def cut(jet: Jet) -> Jet:
        return jet.through(order)

    full = _hessian(log_density, k)
    slope, bend = [cut(each) for each in _gradient(log_density, k)], _map(cut, full)
    push = [dot(row, slope) for row in c2]
    mixed = [[dot(c2[i], bend[j]) for j in axes] for i in axes]
    skew = _symmetric(k, lambda i, j: bend[i][j] / 2 + slope[i] * slope[j] / 6)
    terms = []
    for i in axes:
        third = _map(lambda jet, i=i: jet.diff(i), full)
        terms += [
            _trace(c3[i], third) / 6,
            _trace(c3[i], skew) * slope[i],
            (_trace(c2, third) + dot(bend[i], push)) * push[i] / 2,
            dot(mixed[i], (row[i] for row in mixed)) / 4,
        ]
        for j in range(i + 1):
            if c2[i][j].terms:
                fourth = _map(lambda jet, j=j: jet.diff(j), third)
                terms.append(_trace(c2, fourth) * c2[i][j] / (8 if i == j else 4))
    return total(terms).through(order)


def _density_hessian(log_density: Jet, k: int) -> Matrix:
    slope = _gradient(log_density, k)
    return _symmetric(k, lambda i, j: slope[i].diff(j) + slope[i] * slope[j])


def _gradient(jet: Jet, k: int) -> list[Jet]:
    return [jet.diff(i) for i in range(k)]


def _hessian(jet: Jet, k: int) -> Matrix:
    slope = _gradient(jet, k)
    return _symmetric(k, lambda i, j: slope[i].diff(j))


def _symmetric(k: int, entry: Any) -> Matrix:
    lower = [[entry(i, j) for j in range(i + 1)] for i in range(k)]
    return [[lower[max(i, j)][min(i, j)] for j in range(k)] for i in range(k)]


def _map(function: Any, matrix: Matrix) -> Matrix:
    return _symmetric(len(matrix), lambda i, j: function(matrix[i][j]))


def _trace(left: Matrix, right: Matrix) -> Jet:
    """Return the trace of the product of two symmetric matrices."""
    k = len(left)
    below = total(left[i][j] * right[i][j] for i in range(k) for j in range(i))
    return below * 2 + total(left[i][i] * right[i][i] for i in range(k))
