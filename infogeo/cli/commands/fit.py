"""`infogeo fit`, and the options of every command that fits a model."""

from typing import Any

import click

from infogeo.cli import options
from infogeo.cli.commands.model import declaring

_POSITIVE = click.FloatRange(1e-300, 1e300)

reading = options.together(
    options.table,
    options.recording,
    click.option(
        "--regress",
        multiple=True,
        metavar="'NAME ~ TERMS'",
        help="Let a parameter depend on columns, as in 's ~ log(voltage) + lot'. Repeat for others.",
    ),
    click.option("--threshold", type=float, metavar="U", help="Fit the excesses of the values above U."),
    click.option(
        "--years", type=_POSITIVE, metavar="Y", help="The record's length: periods are then in years."
    ),
    click.option("--per-year", type=_POSITIVE, metavar="N", help="Or the rows in a year, above U or not."),
)

fitting = options.together(
    declaring,
    reading,
    options.assignments("--start", help="Starting values, to choose among several maxima."),
    click.option(
        "--given",
        multiple=True,
        metavar="NAME=VALUE",
        help="Covariates of a new observation. Repeat for more.",
    ),
    click.option(
        "--level",
        type=options.PROBABILITY,
        default=0.95,
        show_default=True,
        metavar="P",
        help="Of the confidence bounds.",
    ),
    click.option(
        "--side", type=click.Choice(["both", "lower", "upper"]), default="both", help="The bounds to give."
    ),
    click.option(
        "--interval",
        type=click.Choice(["calibrated", "profile", "wald"]),
        default="calibrated",
        show_default=True,
        help="How the bounds are found.",
    ),
    options.seed,
)


@click.command()
@fitting
@click.option(
    "--quantity",
    "quantities",
    multiple=True,
    metavar="FORMULA",
    help="Estimate and bound this, as in 'quantile(0.1)', 'sf(1000)', 'mean()' or '1/k'. Repeat for more.",
)
@click.option(
    "--estimator",
    type=click.Choice(["ml", "firth"]),
    default="ml",
    help="Maximum likelihood, or Firth's estimate.",
)
@options.plot
@click.option(
    "--kind",
    type=click.Choice(["probability", "return-level", "residuals", "density"]),
    help="What to plot. By default, probability paper, or a regression's residuals if nothing is --given.",
)
@options.csv
@options.as_json
def fit(**given: Any) -> None:
    """Fit a model, with confidence bounds and a test of fit.

    MODEL is a name from `infogeo models`, a TOML file, or a density with its names declared.
    DATA is a table or a workbook, or - for standard input.

    \b
    Examples:
      infogeo fit weibull lifetimes.csv --plot paper.png
      infogeo fit weibull fans.csv --observed failed --quantity 'quantile(0.1)' --side lower
      infogeo fit poisson claims.csv --response claims --regress 'lam ~ age + region'
    """
    from infogeo.cli.run import fit as run

    run.fit(given)
