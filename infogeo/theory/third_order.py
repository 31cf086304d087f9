"""The N⁻³ terms of both bootstraps' gain in risk, where the log-likelihood is linear in k statistics.

Centre the statistics y at the true point, with cumulant function K, so that the log-likelihood ratio is
θ(ω)·y - K(θ(ω)). A sample whose statistics have the mean u has the maximum φ(u), at θ = ∇φ, and gives a new
observation the log-density λ(u) = φ + (y - u)·∇φ. A resample's mean has cumulants C₂/N, C₃/N², ..., so

    log(bootstrap/plug-in) = A₁/N + A₂/N² + A₃/N³,

with each A a polynomial in the C and in λ's derivatives. The gain is its mean over y and then over u.
The two bootstraps differ in the C, which are the fitted model's or the sample's, and in where λ is expanded.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from infogeo.theory.jets import Indices, Jet, apply, average, dot, monomial, substitution, total
from infogeo.theory.tensors import inverse

Matrix = list[list[Jet]]
Cumulants = Callable[[Indices], Jet]  # of one observation's statistics, as series in u
Refit = Callable[[Sequence[Jet]], Cumulants]  # those that the parametric bootstrap has, given ω̂(u)

MOMENT_ORDER = 6  # of the statistics
EMBEDDING_ORDER = 5  # of θ(ω)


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


def curved_gain(
    generating: Jet, embedding: Sequence[Jet], parameters: int, refit: Refit | None = None
) -> Gain:
    """Return the gain of the family θ(ω), given the moment generating function of its statistics.

    The statistics are centred and uncorrelated, and θ(0) = 0. Without `refit`, the parametric bootstrap draws
    all of an observation from the fitted model.
    """
    k = len(embedding)
    axes = range(k)
    cgf = cumulant_function(generating)
    variances = [cgf.derivative((i, i)) for i in axes]
    one = variances[0] / variances[0]
    u = [monomial((i,), one) for i in axes]
    y = [monomial((k + i,), one, counted=False) for i in axes]

    estimate, maximum = _maximum(cgf, embedding, parameters, u)
    theta = _gradient(maximum, k)
    loss = total(maximum.part(n) * (n - 1) for n in range(2, 7)).through(6)  # u·∇φ - φ
    log_density = dot(theta, y).through(6) - loss
    slope, bend, turn = _gradient(loss, k), _hessian(loss, k), _hessian(maximum, k)
    weighted = [[turn[i][j] * variances[j] for j in axes] for i in axes]
    # The mean over y of λ_ij + λ_i λ_j, which A₁ contracts with C₂/2.
    spread = _symmetric(k, lambda i, j: dot(weighted[i], turn[j]) + slope[i] * slope[j] - bend[i][j])

    # The mean of f(u) is f + once(∂)f/N + twice(∂)f/N² at the origin.
    once = cgf.part(2)
    twice = cgf.part(3) + once * once / 2

    def tilted(indices: Indices) -> Jet:
        return reduce(Jet.diff, indices, cgf)

    def mean(jet: Jet) -> Jet:
        return average(jet, k, generating)

    # At the true point every mixture has mass one, which gives the means of A₂ and A₃.
    ratios = _map(lambda jet: jet.part(0), _density_hessian(log_density.through(2), k))
    a1 = _trace(_symmetric(k, lambda *ij: tilted(ij).part(0)), ratios) / 2
    level = -mean(a1 * a1).derivative(()) / 2  # the mean of A₂

    def last(a2: Jet) -> Any:
        return -mean(a1 * (a2.part(0) + a1 * a1 / 6)).derivative(())

    # Parametric: the fitted model's cumulants, and λ expanded about its mean in place of u.
    at_estimate = substitution(theta, 4)
    fitted = cache(refit(estimate) if refit else lambda indices: at_estimate(tilted(indices)))
    recentred = substitution([fitted((i,)) for i in axes], 4)
    first = recentred(_trace(_symmetric(k, lambda *ij: fitted(ij)), spread) / 2)
    a2 = _second_term(log_density, fitted, k)
    c = apply(once, first) + level
    parametric = apply(twice, first) + apply(once, recentred(mean(a2))) + last(a2)

    # Nonparametric: k-statistics are unbiased under every exponential tilt, so E[C₂ f(u)] is exactly
    # (1 - 1/N) E[K″(∂/N) f(u)]. In A₂, to the order needed, a C is its regression on u plus a residual.
    operators = _map(lambda jet: jet.part(0) * twice + jet.part(1) * once + jet.part(2), _hessian(cgf, k))
    leading = sum(apply(operators[i][j], spread[i][j]) for i in axes for j in axes) / 2 - (c - level)
    scaled = substitution([u[i] / variances[i] for i in axes], 1)

    def regression(indices: Indices) -> Jet:
        return scaled(tilted(indices)).part(0, 1)

    a2 = _second_term(log_density, regression, k)
    explained = apply(once, mean(a2)) - 2 * level
    residual = _trace(_symmetric(k, lambda i, j: u[i] * u[j] - regression((i, j))), ratios) / 2
    noise = apply(generating, mean(residual * residual)) / 2
    return Gain(c, parametric, leading + explained - noise + last(a2))


def _maximum(cgf: Jet, embedding: Sequence[Jet], m: int, u: list[Jet]) -> tuple[list[Jet], Jet]:
    """Return ω̂(u) through degree 4, and φ(u) through degree 6: being stationary in ω, it needs no more."""
    embedding = [each.through(6) for each in embedding]
    divergence = substitution(embedding, 6)(cgf)
    metric = np.array([[divergence.derivative((a, b)) for b in range(m)] for a in range(m)], dtype=object)
    steps = inverse(metric)
    estimate = [Jet({})] * m
    for order in (1, 2, 3, 4):
        at = substitution(estimate, order)
        score = [dot((at(each.diff(a)) for each in embedding), u) - at(divergence.diff(a)) for a in range(m)]
        estimate = [(estimate[a] + dot(score, steps[a])).part(1, 2, 3, 4) for a in range(m)]
    at = substitution([each.part(1, 2, 3) for each in estimate], 6)
    return estimate, dot((at(each) for each in embedding), u) - at(divergence)


def _second_term(log_density: Jet, cumulants: Cumulants, k: int) -> Jet:
    """Return A₂ through degree 2 in u: the N⁻² part of log E exp(λ(u + v) - λ(u))."""
    axes, order = range(k), 2
    cumulant = cache(lambda indices: cumulants(indices).through(order))
    c2 = _symmetric(k, lambda i, j: cumulant((i, j)))
    full = _hessian(log_density, k)
    slope = [each.through(order) for each in _gradient(log_density, k)]
    bend = _map(lambda jet: jet.through(order), full)
    push = [dot(row, slope) for row in c2]
    mixed = [[dot(c2[i], bend[j]) for j in axes] for i in axes]
    skew = _symmetric(k, lambda i, j: bend[i][j] / 2 + slope[i] * slope[j] / 6)
    terms = []
    for i in axes:
        c3 = _symmetric(k, lambda *rest, i=i: cumulant(tuple(sorted((i, *rest)))))
        third = _map(lambda jet, i=i: jet.diff(i), full)
        terms += [
            _trace(c3, third) / 6,
            _trace(c3, skew) * slope[i],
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
    lower = [[entry(j, i) for j in range(i + 1)] for i in range(k)]
    return [[lower[max(i, j)][min(i, j)] for j in range(k)] for i in range(k)]


def _map(function: Any, matrix: Matrix) -> Matrix:
    return _symmetric(len(matrix), lambda i, j: function(matrix[i][j]))


def _trace(left: Matrix, right: Matrix) -> Jet:
    """Return the trace of the product of two symmetric matrices."""
    k = len(left)
    below = total(left[i][j] * right[i][j] for i in range(k) for j in range(i))
    return below * 2 + total(left[i][i] * right[i][i] for i in range(k))
