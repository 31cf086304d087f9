"""`infogeo fit` and `infogeo predict`."""

from typing import Any

import click

from infogeo.cli import options

_fitting = options.together(
    options.model,
    options.table,
    click.option(
        "--censored", metavar="COLUMN", help="A column that is 1 or true where a lifetime is right-censored."
    ),
    click.option("--observed", metavar="COLUMN", help="The reverse: 1 or true where the failure was seen."),
    options.assignments("--start", help="Starting values, to choose among several maxima."),
)


@click.command()
@_fitting
@options.plot
@options.csv
@options.as_json
def fit(**given: Any) -> None:
    """Fit a model by maximum likelihood.

    MODEL is a name from `infogeo models`, a TOML file, or a density with its names declared.
    DATA is a CSV, TSV or xlsx file, or - for standard input.

    \b
    Examples:
      infogeo fit weibull lifetimes.csv
      infogeo fit weibull fans.csv --column hours --observed failed
      infogeo fit logistic_regression launches.csv --column y=distress --column z=temperature
    """
    from infogeo.cli import estimates

    estimates.fit(given)


@click.command()
@_fitting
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
    type=click.FloatRange(1, 1e300, min_open=True),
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
    "--given", multiple=True, metavar="NAME=VALUE", help="Covariates of the new observation. Repeat for more."
)
@click.option(
    "--method",
    type=options.METHODS,
    default="nonparametric",
    show_default=True,
    metavar="METHOD",
    help=f"One of: {', '.join(options.METHODS.choices)}.",
)
@options.resamples
@options.sampling
@options.seed
@options.plot
@options.csv
@options.as_json
def predict(**given: Any) -> None:
    """Predict the next observation: plug-in and bagged.

    MODEL is a name from `infogeo models`, a TOML file, or a density with its names declared.
    DATA is a CSV, TSV or xlsx file, or - for standard input.

    \b
    Examples:
      infogeo predict weibull lifetimes.csv --plot lifetimes.png
      infogeo predict gev floods.xlsx --column level --return-period 10,100
      infogeo predict logistic_regression launches.csv --column y=distress --given z=31
    """
    from infogeo.cli import forecasts

    forecasts.predict(given)
