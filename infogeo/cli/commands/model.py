"""The argument MODEL, and the options that declare one."""

import click

from infogeo.cli import options

declaring = options.together(
    click.argument("model"),
    click.option(
        "--form",
        type=click.Choice(["density", "cdf", "survival", "hazard", "kernel"]),
        help="What a typed MODEL is. The default is a density.",
    ),
    options.assignments("--variable", metavar="NAME=DOMAIN", help="A variable, where MODEL is a formula."),
    options.assignments("--parameter", metavar="NAME=DOMAIN", help="A parameter of that formula."),
    options.assignments("--constant", metavar="NAME=DOMAIN", help="A known constant of that formula."),
    options.assignments("--covariate", metavar="NAME=DOMAIN", help="A covariate of that formula."),
    options.assignments("--atom", metavar="PLACE=MASS", help="A point mass beside that density, as oo=1-p."),
    click.option("--support", metavar="CONDITION", help="Where that density is positive."),
    options.assignments("--fix", help="Set a constant or a parameter of the model."),
)
