"""The limit of N³ times the difference between the two bootstraps' gains, for N(ω, ω²) at ω = 1.

    python derivations/curved_normal_limit.py

In one sample the difference is of order N⁻², and its mean only of order N⁻³, so a plain study cannot resolve
it at large N. Two things remove nearly all the noise, and neither uses the series that is to be checked.

1. No resamples are drawn. The estimate depends only on the means of x and x², whose law under either
   bootstrap comes from inverting its characteristic function on a grid.
2. The control variates are the products of up to four of the sample's first six Hermite moments, whose
   means are known exactly.
"""

import argparse
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import hermite_e

import infogeo as ig

GRID = np.fft.fftfreq(40) * 40 * 0.42  # in standard errors
FREQUENCIES = 2 * np.pi * np.fft.fftfreq(40, 0.42)
NODES = np.arange(-8, 9) * 0.75  # of a trapezoid rule for the truth, in its standard deviations
BLOCK = 50
LARGEST_DEGREE = 10  # in x, of a control variate; higher ones have tails too heavy to fit


def estimate(mean, mean_square):
    return (np.sqrt(np.maximum(mean**2 + 4 * mean_square, 0)) - mean) / 2


def log_predictive(x, weights, size):
    """Return the ideal bootstrap's log-density at the nodes, for resamples of each row of x."""
    statistics = np.stack([x, x**2], axis=1)
    centre = statistics @ weights
    deviations = statistics - centre[..., None]
    root = np.linalg.cholesky(deviations * weights @ deviations.mT / size)
    first, second = np.linalg.solve(root, deviations).swapaxes(0, 1)[:, :, None] * FREQUENCIES[:, None] / size
    masses = (
        np.fft.fft2((np.exp(1j * first) * weights @ np.exp(1j * second).mT) ** size).real / len(GRID) ** 2
    )
    means = centre[..., None] + root @ np.reshape(np.meshgrid(GRID, GRID, indexing="ij"), (2, -1))
    members = np.maximum(estimate(means[:, 0], means[:, 1]), 0.2)[..., None]
    densities = np.exp(-(((1 + NODES) / members - 1) ** 2) / 2) / members
    return np.log(np.maximum(masses.reshape(len(x), 1, -1) @ densities, 1e-15))[:, 0]


def control_variates(z, size):
    """Return products of the standardised Hermite moments of each row of z, less their means."""
    nodes, weights = hermite_e.hermegauss(14)
    scales = np.sqrt([1, 2, 6, 24, 120, 720])
    moments = (
        np.array([hermite_e.hermevander(row, 6)[:, 1:].sum(axis=0) for row in z]) / scales / np.sqrt(size)
    )
    at_nodes, found = hermite_e.hermevander(nodes, 6)[:, 1:] / scales, []
    for degree in range(1, 5):
        for index in combinations_with_replacement(range(6), degree):
            if sum(index) + degree > LARGEST_DEGREE:
                continue
            mean = at_nodes[:, index].prod(axis=1) @ weights / weights.sum() * size ** (1 - degree / 2)
            if degree == 4:
                a, b, c, d = index
                mean += (1 - 1 / size) * ((a == b and c == d) + 2 * (a == d))
            found.append(moments[:, index].prod(axis=1) - mean)
    return np.transpose(found)


def difference(size, repetitions, rng):
    """Return N³ times the nonparametric gain less the parametric, and its standard error."""
    z = rng.normal(size=(repetitions, size))
    truth = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()
    nonparametric = np.concatenate(
        [log_predictive(1 + z[i : i + BLOCK], np.full(size, 1 / size), size) for i in range(0, len(z), BLOCK)]
    )
    fitted, (nodes, weights) = (
        estimate(1 + z.mean(axis=1), ((1 + z) ** 2).mean(axis=1)),
        hermite_e.hermegauss(120),
    )
    parametric = np.polynomial.Chebyshev.interpolate(
        lambda w: log_predictive(np.outer(w, 1 + nodes), weights / weights.sum(), size) @ truth,
        20,
        (fitted.min(), fitted.max()),
    )
    values = size**3 * (nonparametric @ truth - parametric(fitted))
    design = np.column_stack([np.ones(repetitions), control_variates(z, size)])
    # Each half's coefficients serve the other, so that fitting them adds no bias.
    halves = slice(0, None, 2), slice(1, None, 2)
    slopes = [np.linalg.lstsq(design[half], values[half])[0][1:] for half in halves[::-1]]
    adjusted = np.concatenate(
        [values[half] - design[half, 1:] @ b for half, b in zip(halves, slopes, strict=True)]
    )
    return adjusted.mean(), adjusted.std() / np.sqrt(repetitions)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repetitions", type=int, default=30_000)
    parser.add_argument("--sizes", type=int, nargs="+", default=[80, 160, 320, 640])
    given, rng = parser.parse_args(arguments), np.random.default_rng(0)
    third = ig.derive(ig.load("curved_normal")).third_order
    print(f"The series gives {float(third['nonparametric'] - third['parametric']):.3f}.")
    print("    N  difference   ± error")
    for size in given.sizes:
        print("{:>5}{:>12.3f}{:>10.3f}".format(size, *difference(size, given.repetitions, rng)), flush=True)


if __name__ == "__main__":
    main()
