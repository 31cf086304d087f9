"""`infogeo compare`."""

from typing import Any

import click

from infogeo.cli import options
from infogeo.cli.commands.fit import reading


@click.command()
@reading
@options.listed(
    "--model",
    "--models",
    "models",
    type=click.STRING,
    metavar="MODEL,...",
    help="Catalogue names or TOML files. By default, every catalogue model that suits the data.",
)
@options.seed
@options.csv
@options.as_json
def compare(**given: Any) -> None:
    """Rank models by AIC, each with its test of fit.

    DATA is a table or a workbook, or - for standard input. A formula with no parameter before ~ goes,
    in each model, to the parameter that fits it best.

    \b
    Examples:
      infogeo compare lifetimes.csv
      infogeo compare fans.csv --observed failed --models weibull,lognormal,gamma
      infogeo compare life_test.xlsx --response hours --regress '~ log(voltage)'
    """
    from infogeo.cli.run import compare as run

    run.compare(given)
