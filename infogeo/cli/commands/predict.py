"""`infogeo predict`."""

from typing import Any

import click

from infogeo.cli import options
from infogeo.cli.commands.fit import fitting


@click.command()
@fitting
@options.listed(
    "-q",
    "--quantile",
    "--quantiles",
    "quantiles",
    type=options.PROBABILITY,
    metavar="P,...",
    help="The quantiles to give.",
)
@options.listed(
    "--return-period",
    "periods",
    type=click.FloatRange(1e-300, 1e300),
    metavar="T,...",
    help="Give the level that one observation in T exceeds: for annual maxima, the T-year level.",
)
@click.option(
    "--at",
    multiple=True,
    metavar="X,...",
    help="Give the probabilities of these values. For several variables, as x=1,y=2.",
)
@click.option(
    "--method",
    type=options.METHODS,
    default="calibrated",
    show_default=True,
    metavar="METHOD",
    help=f"One of: {', '.join(options.METHODS.choices)}.",
)
@options.resamples
@options.sampling
@options.plot
@options.csv
@options.as_json
def predict(**given: Any) -> None:
    """Predict the next observation: plug-in, bagged and calibrated.

    MODEL is a name from `infogeo models`, a TOML file, or a density with its names declared.
    DATA is a table or a workbook, or - for standard input.

    \b
    Examples:
      infogeo predict weibull lifetimes.csv --plot lifetimes.png
      infogeo predict gev floods.xlsx --column level --return-period 10,100
      infogeo predict generalized_pareto peaks.csv --threshold 30 --years 48 --return-period 100
      infogeo predict logistic_regression launches.csv --column y=distress --given z=31
    """
    from infogeo.cli.run import predict as run

    run.predict(given)
