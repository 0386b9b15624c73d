"""The command line. Commands are plain functions that import what they need when they run."""

import atexit
import gc
import io
import signal
import sqlite3
import sys
from typing import Annotated

import typer

from cryloop.cli import (
    adapt,
    audit,
    experiments,
    explore,
    infants,
    measure,
    project,
    results,
    serving,
    sources,
    studies,
    team,
)
from cryloop.cli.options import Commands
from cryloop_platform.errors import UserError

app = Commands(
    "The best infant-cry classifier from the fewest expert answers. "
    "Try `cryloop demo`, then `cryloop run`."
)
for commands in (project, adapt, experiments, explore, studies, results, audit, measure, serving):
    app.add_typer(commands.app)
app.add_typer(results.export, name="export")
app.add_typer(sources.sources, name="sources")
app.add_typer(infants.infants, name="infants")
app.add_typer(team.team, name="team")
app.add_typer(team.classes, name="classes")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from cryloop import __version__

        print(f"cryloop {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Runs the command in `sys.argv`. A failure that the user can mend exits with one message."""
    # A service manager's stop is a Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Importing torch and transformers makes a million objects. Full searches for cycles among them,
    # and one more at exit, took half of a short command's time. Young objects are searched as ever:
    # decoders leave large cycles.
    gc.set_threshold(700, 10, 1000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="cryloop")
    except UserError as error:
        sys.exit(str(error))
    except ModuleNotFoundError as error:
        sys.exit(
            f"This needs {error.name}, which is not installed. The small install has only "
            "`monitor` and `predict`, for a model that was exported with --onnx. "
            "For all of cryloop, run `pip install .` in its folder."
        )
    except OSError as error:
        sys.exit(
            f"{error.filename or 'cryloop'}: {error.strerror or error}. "
            "Mend that and run the same command again."
        )
    except sqlite3.DatabaseError as error:
        sys.exit(str(error))  # the store puts the cause and the fix into its own errors
