"""Commands that put a trained model to work."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from cryloop.cli.options import (
    HERE,
    Column,
    Commands,
    Common,
    Embeddings,
    InfantFrom,
    Target,
    columns_of,
    table,
)
from cryloop.report import messages
from cryloop.report.messages import many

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
    embeddings: Embeddings = None,
) -> None:
    """Run an exported model on recordings."""
    from cryloop.serving.predict import predict

    result = predict(
        model,
        sources,
        by,
        events,
        out,
        infant_from,
        target,
        *common.layers,
        columns_of(column),
        embeddings,
        common.folder,
    )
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
    from cryloop.standalone import segment

    is_in_project = Project.exists(common.folder) or common.folder != HERE
    result = segment(
        source,
        out,
        format,
        model,
        columns_of(column),
        project=common.folder if is_in_project else None,
        preset=common.preset,
        overrides=common.overrides or (),
    )
    common.show(result, _segmented)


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
        str, typer.Option(help="The address to serve on. For a phone, 0.0.0.0, which serves HTTPS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Each monitor needs its own.")] = 8765,
    name: Annotated[
        str | None, typer.Option(help="What the page calls this monitor, such as the room's name.")
    ] = None,
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="source|cam[:DEVICE]|ADDRESS|FILE",
            envvar="CRYLOOP_MONITOR_CAMERA",
            help="Let the page look through this; source is the stream's own picture.",
        ),
    ] = None,
    speaker: Annotated[
        str | None,
        typer.Option(metavar="default|DEVICE", help="Let the page talk back through this."),
    ] = None,
    certificate: Annotated[
        Path | None, typer.Option(metavar="PEM", help="For HTTPS. Default: one that cryloop makes.")
    ] = None,
    private_key: Annotated[
        Path | None, typer.Option(metavar="PEM", help="The key of --certificate.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where the token and the history are kept. Default: your user's state folder.",
        ),
    ] = None,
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
    from cryloop.monitor.run import listen

    def announce(ready: dict[str, Any]) -> None:
        from cryloop.monitor.invitation import invitation

        common.show(ready, invitation(ready, shows_token=sys.stdout.isatty()))

    preset, overrides = common.layers
    listen(
        model,
        source,
        host=host,
        port=port,
        name=name,
        camera=camera,
        speaker=speaker,
        certificate=certificate,
        private_key=private_key,
        state=state,
        speed=speed,
        target=target,
        collect=collect,
        infant=infant,
        project=common.folder,
        preset=preset,
        overrides=overrides,
        on_ready=announce,
    )
