"""Deriving a new model: the unit Weibull, a law for proportions, from its density to a checked bias.

Run it with `python derivations/new_model.py [--repetitions N] [--latex FILE]`.
"""

import argparse
from pathlib import Path

import numpy as np

import infogeo as ig

UNIT_WEIBULL = ig.Model(
    "alpha*beta/x*(-log(x))^(beta - 1)*exp(-alpha*(-log(x))^beta)",
    variables={"x": "(0, 1)"},
    parameters={"alpha": "positive", "beta": "positive"},
    name="Unit Weibull",
)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=100_000)
    parser.add_argument("--latex", type=Path)
    options = parser.parse_args(arguments)

    # The engine finds u = (-log x)^β, under which the density is a gamma kernel.
    derivation = ig.derive(UNIT_WEIBULL)
    print(f"By {derivation.method}:")
    for name, bias in zip(UNIT_WEIBULL.parameters, derivation.bias, strict=True):
        print(f"  N × bias of {name} = {bias}")
    if options.latex:
        options.latex.write_text(derivation.latex(standalone=True), encoding="utf-8")

    # The parametric bootstrap fits many samples from the fitted law, so its mean error is the bias there.
    size = 200
    data = np.exp(-np.sqrt(np.random.default_rng(0).exponential(size=size)))
    bagged = ig.predictive(UNIT_WEIBULL, data, "parametric", options.repetitions, "plain", rng=0)
    truth = bagged.fit.parameters
    errors = size * (bagged.estimates - list(truth.values()))
    formula, simulated = derivation.at(truth).bias, errors.mean(axis=0)
    uncertainty = errors.std(axis=0) / np.sqrt(len(errors))
    for row in zip(truth, formula, simulated, uncertainty, strict=True):
        print("{}: formula {:.2f}, simulation {:.2f} ± {:.2f}".format(*row))
    return (simulated - formula) / uncertainty


if __name__ == "__main__":
    main()
