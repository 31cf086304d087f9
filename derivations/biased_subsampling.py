"""The arguments of Futschik, "Subsampling of biased statistics", shown by simulation.

    python derivations/biased_subsampling.py --out figures

Each part sets the true law of a root, from fresh samples, beside what resampling makes of it.
`--scale 0.05` gives a glimpse in seconds.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import infogeo as ig

ARRIVALS = Path(__file__).parent / "data" / "atlanta_arrivals.csv"


def kernel_bias(repetitions, rng, n=10_000, c=1.5):
    """Return the centre of the studentised kernel estimate at a normal's mode, by each method.

    The truth centres on γ_f and the bootstrap on 0. Subsampling tends to γ_f, but slowly: it finds at
    most the share 1 - (m/n)^(2/5), because it compares subsamples with an estimate that is biased too.
    """
    error = ig.derive_kernel_error(ig.load("normal")).at({"x": 0, "mu": 0, "sigma": 1}, c=c)
    h = c * n ** (-1 / 5)
    # τ_n, from the derived V_x
    tau = np.sqrt(n * h / error.variance)
    methods = {
        "naive bootstrap": {"method": "naive"},
        "subsampling, m = n^(2/3)": {"method": "subsampling"},
        "the same, with replacement": {"method": "m-out-of-n"},
        "smoothed bootstrap": {"method": "smoothed"},
    }
    centres = {name: [] for name in ("true root", *methods)}
    for _ in range(repetitions):
        data = rng.normal(size=n)
        for name, options in methods.items():
            band = ig.density(data, 0, level=0.5, resamples=200, rng=rng, bandwidth=h, **options)
            # An interval is the estimate less the root's quantiles, so its middle shows the root's.
            centres[name].append(tau * (band.estimate - (band.low + band.high) / 2)[0])
        centres["true root"].append(tau * (band.estimate[0] - stats.norm.pdf(0)))
    table = pd.DataFrame(centres).agg(["mean", "sem"]).T
    table.loc["derived γ_f"] = error.standardized_bias, 0
    return table


def kernel_bias_by_size(repetitions, rng):
    """Return the centre of the studentised kernel estimate at a normal's mode, as n grows."""
    shares = {10**3: 1, 10**4: 1, 10**6: 8}
    tables = {f"n = {n:,}": kernel_bias(max(2, repetitions // share), rng, n) for n, share in shares.items()}
    return pd.concat(tables, axis=1)


def absolute_mean(repetitions, rng, n=10_000):
    """Return quantiles of √n(|mean| - |θ|) at θ = 0. Its limit is |Z|, and the bootstrap's is random."""

    def statistic(sample, axis=-1):
        return np.abs(sample.mean(axis))

    levels = [0.05, 0.5, 0.95]
    rows = {"limit |Z|": stats.halfnorm.ppf(levels)}
    methods = {"bootstrap": {"size": n, "replace": True}, "subsampling, m = 30": {"size": 30}}
    samples = rng.normal(size=(max(repetitions // 10, 5), n))
    for name, options in methods.items():
        roots = [
            ig.subsample(x, statistic, 0.5, resamples=200, rng=rng, **options).distribution for x in samples
        ]
        rows[name] = np.quantile(roots, levels, axis=1).mean(axis=1)
    return pd.DataFrame(rows, index=levels).T


def means(repetitions, rng, n=1000):
    """Return the coverage of 95% intervals for a studentised mean and a trimmed mean."""
    trimmed = partial(stats.trim_mean, proportiontocut=0.1)
    examples = {
        "studentised mean, exponential": (stats.expon(), 1, np.mean, {"standard_error": stats.sem}),
        "10% trimmed mean, Cauchy": (stats.cauchy(), 0, trimmed, {}),
    }
    hits = {}
    for name, (law, truth, statistic, options) in examples.items():
        samples = law.rvs(size=(repetitions, n), random_state=rng)
        results = (ig.subsample(x, statistic, resamples=400, rng=rng, **options) for x in samples)
        hits[name] = [low <= truth <= high for low, high in (r.confidence_interval() for r in results)]
    return pd.DataFrame(hits, dtype=float).agg(["mean", "sem"]).T


def arrivals(path):
    """Draw a daily intensity like the paper's Figure 1, with flights in the place of its ships."""
    times = pd.read_csv(ARRIVALS)["arrival"]
    band = ig.intensity(times, "1d", ("2013-01-01", "2013-02-01"), simultaneous=True, rng=0)
    peak = band.peak()
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    ax = band.plot(figure.subplots())
    ax.axvline(peak.estimate, ymax=0.87, color="0.3", linestyle="dotted")
    ax.set(title="Flights from New York arriving at Atlanta, January 2013", xticks=range(0, 24, 3))
    figure.savefig(path, dpi=100)
    return f"{band}\n{peak}"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("figures"), help="folder for the figure")
    parser.add_argument("--scale", type=float, default=1, help="share of the 400 repetitions to run")
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    repetitions, rng = max(2, round(400 * options.scale)), np.random.default_rng(0)
    for part in (kernel_bias_by_size, absolute_mean, means):
        heading = part.__doc__.splitlines()[0].removeprefix("Return ")
        print(
            heading[0].upper() + heading[1:],
            part(repetitions, rng).round(3).to_string(),
            sep="\n",
            end="\n\n",
        )
    print(arrivals(options.out / "arrivals.png"))


if __name__ == "__main__":
    main()
