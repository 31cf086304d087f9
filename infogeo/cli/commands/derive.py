"""`infogeo models` and `infogeo derive`."""

from typing import Any

import click

from infogeo.cli import options, output
from infogeo.cli.commands.model import declaring


@click.command()
@click.argument("name", required=False)
@options.as_json
def models(name: str | None, **given: Any) -> None:
    """List the catalogue, or show one model.

    \b
    Examples:
      infogeo models
      infogeo models gev
    """
    from infogeo.cli.run import derive as run
    from infogeo.model import catalogue_names, load

    if name is not None:
        model = load(name)
        output.finish(given, run.declaration(model), [run.heading(model)])
        return
    catalogue = {key: load(key) for key in catalogue_names()}
    names = {key: f"{key}({', '.join(model.parameters)})" for key, model in catalogue.items()}
    listing = click.HelpFormatter(width=output.line_width())
    listing.write_dl([(names[key], model.description or "") for key, model in catalogue.items()], col_max=36)
    output.finish(
        given,
        [run.declaration(model) | {"name": key, "title": model.name} for key, model in catalogue.items()],
        [listing.getvalue().splitlines()],
    )


@click.command()
@declaring
@options.assignments("--at", help="Give numbers at this point, in place of formulas.")
@click.option("--digits", type=click.IntRange(min=1), metavar="N", help="Significant digits for --at.")
@options.design
@click.option(
    "--all", "everything", is_flag=True, help="Also print the connections, curvatures and expansions."
)
@click.option("--third-order", is_flag=True, help="Add the terms in 1/N^3 of both bootstraps' gain.")
@options.output("--latex", "Write the whole report to this file, for pdflatex.")
@options.as_json
def derive(**given: Any) -> None:
    """Derive a model's metric, bias and gain from bagging.

    MODEL is a name from `infogeo models`, a TOML file, or a density with its names declared.

    \b
    Examples:
      infogeo derive weibull
      infogeo derive gamma --all --latex gamma.tex
      infogeo derive gev --at mu=0,sigma=1,xi=0.1
      infogeo derive binomial --fix n=10 --json
      infogeo derive 'rate*exp(-rate*x)' --variable x=positive --parameter rate=positive
    """
    from infogeo.cli.run import derive as run

    run.derive(given)
