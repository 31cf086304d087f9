"""`infogeo fit`, and the options of every command that fits a model."""

from typing import Any

import click

from infogeo.cli import options
from infogeo.cli.commands.model import declaring

fitting = options.together(
    declaring,
    options.table,
    options.recording,
    options.assignments("--start", help="Starting values, to choose among several maxima."),
)


@click.command()
@fitting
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
    from infogeo.cli.run import fit as run

    run.fit(given)
