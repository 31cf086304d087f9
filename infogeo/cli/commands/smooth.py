"""`infogeo density` and `infogeo intensity`."""

from typing import Any

import click

from infogeo.cli import options

_band = options.together(
    click.option(
        "--level", type=options.PROBABILITY, default=0.95, show_default=True, help="Confidence level."
    ),
    click.option("--simultaneous", is_flag=True, help="Make the level hold at all the points at once."),
    click.option(
        "--kernel", type=click.Choice(["gaussian", "epanechnikov"]), default="gaussian", show_default=True
    ),
    click.option("--bandwidth", metavar="WIDTH", help="In place of the plug-in rule."),
    options.resamples,
    options.seed,
    options.plot,
    options.csv,
    options.as_json,
)


@click.command()
@options.table
@click.option(
    "--at",
    multiple=True,
    metavar="X,...",
    help="Points in place of a grid. In several dimensions, one point for each --at.",
)
@click.option(
    "--bounds",
    multiple=True,
    metavar="LOW,HIGH",
    help="The support, such as 0,inf. In several dimensions, once for each column.",
)
@click.option(
    "--method",
    type=click.Choice(["debiased", "subsampling", "m-out-of-n", "smoothed", "naive"]),
    default="debiased",
    show_default=True,
    help="The others cover less, and are for comparison.",
)
@_band
def density(**given: Any) -> None:
    """Estimate a density, with confidence intervals.

    DATA is a text table, a workbook or a parquet file, or - for standard input. Repeat --column for two or
    three dimensions.

    \b
    Examples:
      infogeo density lifetimes.csv --bounds 0,inf --plot density.png
      infogeo density survey.xlsx --column height --at 160,170,180
      infogeo density survey.xlsx --column height --column weight --csv grid.csv
    """
    from infogeo.cli.run import smooth as run

    run.density(given)


@click.command()
@options.table
@click.option(
    "--period", metavar="LENGTH", help="1d, 1w or 30min for timestamps; a number for numbers.  [default: 1d]"
)
@click.option(
    "--window",
    nargs=2,
    multiple=True,
    metavar="START END",
    help="When recording began and ended. Repeat it for several stretches.  "
    "[default: from the first event to the last, less any outage]",
)
@click.option("--timezone", metavar="NAME", help="The local clock, such as Europe/Vienna or +05:30.")
@click.option("--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order of day, month and year.")
@click.option(
    "--epoch",
    type=click.Choice(["s", "ms", "excel"]),
    help="Read numbers as Unix time, in seconds or milliseconds, or as a spreadsheet's serial dates.",
)
@click.option(
    "--at",
    multiple=True,
    metavar="PHASE,...",
    help="Points of the period, such as 08:30, in place of a grid.",
)
@_band
def intensity(**given: Any) -> None:
    """Estimate a periodic rate of events, and when it peaks.

    DATA is a text table, a workbook or a parquet file, or - for standard input, with one event
    in each row.

    \b
    Examples:
      infogeo intensity log.csv --period 1d --plot day.png
      infogeo intensity log.csv --period 1w --timezone Europe/Vienna
      infogeo intensity events.csv --period 24 --window 0 720
    """
    from infogeo.cli.run import smooth as run

    run.intensity(given)
