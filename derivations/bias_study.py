"""Check a bias correction by simulation, for any model: the table that such a paper prints.

python derivations/bias_study.py weibull --at k=2,s=1 --sizes 10,20,50
python derivations/bias_study.py model.toml --at a=1.5,b=2 --repetitions 20000 --latex table.tex

The corrected estimate is ω̂ - k₂(ω̂)/N. Each fit starts from the truth. A sample with no maximum, or at whose
estimate k₂ does not exist, is left out of both columns, and counted.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import infogeo as ig
from infogeo.cli.options import pairs
from infogeo.estimation.batch import fit_samples
from infogeo.latex.text import word
from infogeo.misspecification.truth import Truth, draw

BATCH = 200_000  # observations fitted at once


def study(model, truth, sizes=(10, 20, 50), repetitions=5000, rng=0, design=None):
    """Return the bias and the mean squared error of each parameter by N, before and after correction."""
    constants = {name: truth[name] for name in model.constants if name in truth}
    model = model.fix(constants) if constants else model
    point = model.point({name: value for name, value in truth.items() if name not in constants})
    values = np.array([float(point[symbol]) for symbol in model.parameter_symbols])
    derivation, rng = ig.derive(model, design), np.random.default_rng(rng)
    population = Truth(model, tuple(values), derivation.design)
    theory, correction = derivation.at(point).bias, derivation.lambdify("bias")
    rows = []
    for size in sizes:
        counts = np.diff(np.r_[0 : repetitions : max(BATCH // size, 1), repetitions])
        fits = [fit_samples(model, draw(population, (count, size), rng), values) for count in counts]
        estimates = np.vstack([np.where(each.interior[:, None], each.estimates, np.nan) for each in fits])
        corrected = estimates - correction(*estimates.T) / size
        kept = np.isfinite(corrected).all(axis=1)
        before, after = estimates[kept] - values, corrected[kept] - values
        columns = {
            "N": size,
            "parameter": list(model.parameters),
            "formula": theory / size,
            "bias": before.mean(axis=0),
            "bias after": after.mean(axis=0),
            "error": before.std(axis=0) / np.sqrt(kept.sum()),
            "MSE": np.mean(before**2, axis=0),
            "MSE after": np.mean(after**2, axis=0),
            "left out": repetitions - kept.sum(),
        }
        rows.append(pd.DataFrame(columns))
    return pd.concat(rows, ignore_index=True)


def latex(table):
    """Return the table as a tabular."""
    cells = [
        [str(size), f"${word(name)}$", *(f"${value:.4f}$" for value in numbers), str(left)]
        for size, name, *numbers, left in table.itertuples(index=False)
    ]
    heading, *body = (" & ".join(row) + r" \\" for row in (["$N$", *table.columns[1:]], *cells))
    return "\n".join(
        [
            r"{\footnotesize\tabcolsep=4pt\begin{tabular}{rlrrrrrrr}",
            heading,
            r"\hline",
            *body,
            r"\end{tabular}}",
            "",
        ]
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a catalogue name or a TOML file")
    parser.add_argument("--at", required=True, help="the true parameters and any constants, as k=2,s=1")
    parser.add_argument("--sizes", default="10,20,50")
    parser.add_argument("--repetitions", type=int, default=5000)
    parser.add_argument("--design", type=pd.read_csv, help="a CSV table, from which covariates are drawn")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--latex", type=Path)
    options = parser.parse_args(arguments)
    sizes = [int(size) for size in options.sizes.split(",")]
    try:
        table = study(
            ig.load(options.model),
            dict(pairs([options.at])),
            sizes,
            options.repetitions,
            options.seed,
            options.design,
        )
    except ig.InfogeoError as error:
        parser.error(str(error))
    print(table.to_string(index=False, float_format="{:.4g}".format))
    print("The formula is k₂/N at the truth, and the error is the standard error of a bias.")
    if options.latex:
        options.latex.write_text(latex(table), encoding="utf-8")
    return table


if __name__ == "__main__":
    main()
