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
    from infogeo.cli import formulas
    from infogeo.model import catalogue_names, load

    if name is not None:
        model = load(name)
        output.finish(given, formulas.declaration(model), [formulas.heading(model)])
        return
    catalogue = {key: load(key) for key in catalogue_names()}
    names = {key: f"{key}({', '.join(model.parameters)})" for key, model in catalogue.items()}
    listing = click.HelpFormatter(width=output.line_width())
    listing.write_dl([(names[key], model.description or "") for key, model in catalogue.items()], col_max=36)
    output.finish(
        given,
        [
            formulas.declaration(model) | {"name": key, "title": model.name}
            for key, model in catalogue.items()
        ],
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
@options.listed("--sections", type=click.STRING, metavar="NAME,...", help="Only these, such as metric,bias.")
@click.option("--third-order", is_flag=True, help="Add the terms in 1/N^3 of both bootstraps' gain.")
@click.option("--censored-at", metavar="LIMIT", help="Censor every observation at this number or new name.")
@click.option("--quantity", multiple=True, metavar="FORMULA", help="The bias and variance of its estimate.")
@click.option("--expectation", multiple=True, metavar="FORMULA", help="The mean of this statistic.")
@click.option("--prior", multiple=True, metavar="FORMULA", help="The gain of this prior, or of jeffreys.")
@click.option("--alpha", metavar="NUMBER", help="The connection whose curvature, or geodesic, is wanted.")
@options.assignments("--to", help="The geodesic and the distance from --at to this point.")
@options.plot
@click.option("--truth", metavar="MODEL", help="The data come from this other model, which --at then sets.")
@click.option("--kernel-error", metavar="KERNEL", help="The error of a kernel estimate of the density.")
@click.option(
    "--code",
    type=click.Choice(["r", "python"], case_sensitive=False),
    help="Print the sections as source code; by default, the metric and the bias.",
)
@options.output("--latex", "Write the report to this file, for pdflatex.")
@options.as_json
def derive(**given: Any) -> None:
    """Derive a model's metric, bias and gain from bagging.

    MODEL is a name from `infogeo models`, a TOML file, or a density with its names declared.

    \b
    Examples:
      infogeo derive weibull
      infogeo derive gamma --all --latex gamma.tex
      infogeo derive gev --at mu=0,sigma=1,xi=0.1
      infogeo derive weibull --quantity 'quantile(0.1)' --censored-at 2 --at k=2,s=1
      infogeo derive gev --sections bias --code r
      infogeo derive normal --at mu=0,sigma=1 --to mu=3,sigma=2 --plot geodesic.png
      infogeo derive binomial --fix n=10 --json
      infogeo derive 'rate*exp(-rate*x)' --variable x=positive --parameter rate=positive
    """
    from infogeo.cli.run import derive as run

    run.derive(given)
