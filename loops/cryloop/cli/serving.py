"""Commands that put a trained model to work."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cryloop.cli.options import (
    HERE,
    Column,
    Commands,
    Common,
    InfantFrom,
    Target,
    columns_of,
    table,
)
from cryloop.report import messages
from cryloop.report.messages import many
from cryloop_platform.errors import UserError, needs_extra

app = Commands()
Model = Annotated[Path, typer.Argument(help="A folder from `cryloop export model`.")]


@app.command()
def predict(
    common: Common,
    model: Model,
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Audio files, folders or manifests.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write CSV. An interrupted run then resumes."),
    ] = None,
    by: Annotated[
        str, typer.Option(metavar="clip|recording|infant", help="What a row is about.")
    ] = "clip",
    events: Annotated[bool, typer.Option("--events", help="List cry episodes instead.")] = False,
    target: Target = None,
    infant_from: InfantFrom = None,
    column: Column = None,
) -> None:
    """Run an exported model on recordings."""
    from cryloop.serving.predict import predict
    from cryloop.workspace.core import note_export

    result = predict(
        model, sources, by, events, out, infant_from, target, *common.layers, columns_of(column)
    )
    if out:
        note_export(common.folder, out)
    rows = result["predictions"]
    if out:
        words = f"Wrote {many(len(rows), 'row')} to {out}."
    elif rows:
        words = table(list(rows[0]), (row.values() for row in rows))
    else:
        words = "No episodes."
    common.show(result, "\n".join([words, *messages.unread(result)]))


@app.command()
def segment(
    common: Common,
    source: Annotated[
        Path | None, typer.Argument(metavar="[SOURCE]", help="Default: the project's recordings.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Default: segments.csv, or the folder segments."),
    ] = None,
    format: Annotated[
        str, typer.Option(metavar="csv|wavesurfer|audacity|praat|elan|raven")
    ] = "csv",
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A model exported from a region project.")
    ] = None,
    column: Column = None,
) -> None:
    """Find cry units: by loudness, or as learnt from a region project's labels."""
    from cryloop.project import Project
    from cryloop.serving.segment import segment

    project = common.project() if Project.exists(common.folder) or common.folder != HERE else None
    out = out or Path("segments.csv" if format == "csv" else "segments")
    common.show(segment(source, out, format, model, project, columns_of(column)), _segmented)


def _f1(score: dict[str, Any], unit: str) -> str:
    low, high = score[f"{unit}_interval"]
    return f"{score[f'{unit}_f1']:.3f} ({low:.3f} to {high:.3f})"


def _segmented(result: dict[str, Any]) -> str:
    how = (
        "the frame classifier"
        if result["is_learned"]
        else "loudness alone, which takes any loud sound for a cry"
    )
    units, recordings = many(result["units"], "unit"), many(result["recordings"], "recording")
    lines = [f"Wrote {units} of {recordings} to {result['out']}, found by {how}."]
    if scores := (result["score"] or {}).get("segments"):
        rows = [
            (name.replace("_", " "), _f1(score, "frame"), _f1(score, "event"))
            for name, score in scores.items()
        ]
        lines.append(table(("on test infants", "frame F1 (95% interval)", "event F1"), rows))
    return "\n".join(lines + messages.unread(result))


@app.command()
def monitor(
    common: Common,
    model: Model,
    source: Annotated[
        str,
        typer.Option(
            metavar="mic[:DEVICE]|ADDRESS|FILE",
            envvar="CRYLOOP_MONITOR_SOURCE",
            help="What to listen to.",
        ),
    ] = "mic",
    host: Annotated[
        str, typer.Option(help="The address to serve on. A phone needs this machine's own.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8765,
    state: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the token and the episodes are kept.")
    ] = Path("cryloop-monitor"),
    speed: Annotated[float, typer.Option(min=0.1, help="Play a file this many times faster.")] = 1,
    target: Target = None,
    collect: Annotated[
        bool, typer.Option("--collect", help="Add uncertain windows to the pool of the project -p.")
    ] = False,
    infant: Annotated[
        str | None, typer.Option(help="With --collect: the training infant who is heard.")
    ] = None,
) -> None:
    """Listen for crying, and serve a page that raises the alarm."""
    with needs_extra("monitor"):
        from cryloop.monitor.server import read_token, serve
    import numpy as np

    from cryloop.monitor.audio_source import AudioSource
    from cryloop.monitor.collector import Collector
    from cryloop.monitor.listener import Listener
    from cryloop.serving.predictor import Predictor
    from cryloop_platform.system.files import private_folder

    if collect and not infant:
        raise UserError("--collect needs to know who is heard: add --infant NAME.")
    audio_source = AudioSource(source, speed)
    collector = Collector(common.project(), infant) if collect and infant else None
    predictor = Predictor(model, *common.layers)
    # This loads the weights now, and not during the first cry.
    predictor.predict([np.zeros(16_000, np.float32)])
    listener = Listener(
        predictor, audio_source, private_folder(state) / "events.db", target, collector
    )
    token = read_token(state / "token")

    def announce(url: str) -> None:
        # Only a terminal is shown the token; a log is told where it lies.
        words = (
            f"Open {url}?token={token}"
            if sys.stdout.isatty()
            else f"Open {url} and give the token in {state / 'token'}."
        )
        if host not in ("127.0.0.1", "localhost", "::1"):
            words += "\nThe page is served without encryption: use a network that you trust."
        common.show({"url": url, "token_file": str(state / "token")}, words)

    with contextlib.suppress(KeyboardInterrupt):
        serve(listener, token, host, port, announce)
