"""The command line. Until a command runs, nothing heavier than click is imported."""

import errno
import io
import sys
from contextlib import suppress
from typing import Any

import click

from infogeo.cli.commands import compare, derive, fit, predict, risk, smooth
from infogeo.errors import InfogeoError


class Commands(click.Group):
    """Commands that end a user's mistake with one message and status 2, and Ctrl-C with status 130."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="replace")
        try:
            return super().main(*args, **kwargs)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            with suppress(OSError):
                sys.stdout.close()  # or Python would try again as it exits
            click.echo(f"Error: the output cannot be written: {error.strerror}.", err=True)
            sys.exit(2)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InfogeoError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except MemoryError:
            click.echo("Error: there is not enough memory for this.", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(130)


@click.group(
    cls=Commands,
    commands=[
        derive.models,
        derive.derive,
        compare.compare,
        fit.fit,
        predict.predict,
        risk.risk,
        smooth.density,
        smooth.intensity,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="infogeo", message="infogeo %(version)s")
def main() -> None:
    """Information geometry, bootstrap prediction and subsampling intervals from a declared density.

    \b
    Examples:
      infogeo derive weibull --latex weibull.tex
      infogeo predict weibull lifetimes.csv --plot lifetimes.png
      infogeo predict gev floods.xlsx --column level --return-period 100
      infogeo intensity log.csv --period 1d
    """
