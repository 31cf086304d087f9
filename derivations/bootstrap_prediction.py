"""The three examples of Fushiki, Komaki and Aihara, "Nonparametric bootstrap prediction", and their figures.

    python derivations/bootstrap_prediction.py --out figures --checkpoint figures/work --jobs -1

Each example's geometry is derived from its density. Its figure is then simulated at the paper's size, with
5000 plain resamples, and drawn with the N⁻² and N⁻³ curves. `--scale 0.001` gives a glimpse in seconds.
"""

import argparse
import time
from pathlib import Path

from matplotlib.figure import Figure

import infogeo as ig

RESAMPLES = 5000
SIZES = (10, 20, 40)
EXAMPLES = (  # the model, the truth, its title, and the paper's number of repetitions
    ("normal", {"mu": 0, "sigma": 1}, "N(μ, σ²) at N(0, 1)", 10_000),
    ("curved_normal", {"w": 1}, "N(ω, ω²) at N(1, 1)", 10_000),
    ("poisson", {"lam": 1}, "Po(λ) at Po(1)", 100_000),
)
SHOWN = ("metric", "e_connection", "m_connection", "risk_improvement", "third_order")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("figures"), help="folder for the figures and tables")
    parser.add_argument("--scale", type=float, default=1, help="share of the paper's repetitions to run")
    parser.add_argument("--checkpoint", type=Path, help="folder from which an interrupted run resumes")
    parser.add_argument("--jobs", type=int, default=1, help="processes, or -1 for every core")
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    for number, (name, at, title, repetitions) in enumerate(EXAMPLES, 1):
        model = ig.load(name)
        print(f"Example {number}: {title}")
        for quantity in SHOWN:
            print(f"  {quantity}: {getattr(ig.derive(model), quantity)}")
        study = ig.simulate_risk(
            model,
            at=at,
            sizes=SIZES,
            repetitions=max(2, round(repetitions * options.scale)),
            resamples=RESAMPLES,
            sampling="plain",
            rng=number,
            n_jobs=options.jobs,
            checkpoint=options.checkpoint and options.checkpoint / name,
        )
        print(
            study,
            study.difference("nonparametric", "parametric").to_string(index=False),
            sep="\n",
            end="\n\n",
        )
        study.table.to_csv(options.out / f"risk_{name}.csv", index=False)
        figure = Figure(figsize=(6.4, 4.0), layout="constrained")
        study.plot(figure.subplots()).set_title(f"Figure {number}: {title}")
        figure.savefig(options.out / f"risk_{name}.png", dpi=100)
    print(f"CPU time of this process: {time.process_time():.0f} s")


if __name__ == "__main__":
    main()
