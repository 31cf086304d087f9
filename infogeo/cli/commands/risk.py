"""`infogeo risk`."""

from typing import Any

import click

from infogeo.cli import options
from infogeo.cli.commands.model import declaring


@click.command()
@declaring
@options.assignments("--at", help="The true parameters.")
@click.option("--truth", metavar="MODEL", help="Draw from this other model, whose parameters --at then sets.")
@options.design
@options.listed(
    "--sizes", type=click.IntRange(min=1), default="10,20,40", metavar="N,...", help="Sample sizes."
)
@options.listed(
    "--method",
    "--methods",
    "methods",
    type=options.METHODS,
    default="nonparametric,parametric",
    metavar="METHOD,...",
    help="The predictive methods to compare with the plug-in.",
)
@click.option(
    "--repetitions", type=click.IntRange(min=1), default=1000, show_default=True, help="Samples of each size."
)
@options.resamples
@options.sampling
@options.seed
@click.option("--jobs", type=int, metavar="N", help="Processes to use; -1 for one on each core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option(
    "--checkpoint",
    type=click.Path(file_okay=False),
    help="Keep finished work in this folder, and resume from it.",
)
@options.plot
@options.csv
@options.as_json
def risk(**given: Any) -> None:
    """Simulate how far bagging lowers the Kullback-Leibler risk.

    \b
    Examples:
      infogeo risk normal --at mu=0,sigma=1 --sizes 10,20,40 --plot risk.png
      infogeo risk exponential --truth gamma --at a=2,s=1
      infogeo risk weibull --at k=2,s=1 --repetitions 100000 --jobs -1 --checkpoint study
    """
    from infogeo.cli.run import risk as run

    run.risk(given)
