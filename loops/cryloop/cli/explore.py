"""The command that serves the page for looking and listening."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from cryloop.cli.options import Commands, Common

app = Commands()


@app.command()
def explore(
    common: Common,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On this machine alone. Default: any free one.")
    ] = 0,
    round: Annotated[
        str | None,
        typer.Option(metavar="NUMBER|NAME", help="Whose model to show. Default: the latest."),
    ] = None,
) -> None:
    """See and hear the clips: their kinds, mistakes and likes."""
    with common.project().explore(port, round) as page, suppress(KeyboardInterrupt):
        # Only a terminal is shown the token; a log is told where it lies.
        words = (
            f"Open {page.link}"
            if sys.stdout.isatty()
            else f"Open {page.url} and give the token in {page.token_file}."
        )
        result = {"url": page.url, "token_file": str(page.token_file)}
        common.show(result, f"{words}\nCtrl-C stops it.")
        page.wait()
