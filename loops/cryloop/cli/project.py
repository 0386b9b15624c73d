"""Commands that make a project and run its loop."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from cryloop.cli.options import (
    HERE,
    Column,
    Commands,
    Common,
    Embeddings,
    InfantFrom,
    Infants,
    LabelFrom,
    Only,
    Ray,
    Tier,
    columns_of,
    listed,
)
from cryloop.report import messages, vector_messages
from cryloop.report.messages import many

app = Commands()
Classes = Annotated[
    str | None, typer.Option(metavar="A,B", help="The answers that annotators choose from.")
]
Level = Annotated[
    str | None,
    typer.Option(metavar="clip|infant|region", help="What one answer labels. Default: clip."),
]
SourcePath = Annotated[
    Path | None, typer.Argument(metavar="[SOURCE]", help="A manifest, or a folder of audio.")
]


@app.command()
def demo(
    common: Common,
    place: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Default: cryloop-demo.")
    ] = None,
) -> None:
    """Run the whole loop on synthetic cries, with a simulated annotator."""
    from cryloop.demo.run import SYNTHETIC, run_demo

    result = run_demo(
        place or (Path("cryloop-demo") if common.folder == HERE else common.folder), *common.layers
    )
    own = "cryloop run YOUR_RECORDINGS --classes cry,not_cry --infant-from folder -p my-project"
    common.show(
        result,
        f"\n{SYNTHETIC}\nLearning curve: {result['picture']}\nReport: {result['report']}\n"
        f"\nOn your own recordings:\n  {own}",
    )


@app.command()
def run(
    common: Common,
    source: SourcePath = None,
    classes: Classes = None,
    level: Level = None,
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    column: Column = None,
    tier: Tier = None,
    share: Annotated[
        str | None,
        typer.Option(
            metavar="HOST[:PORT]", help="Also serve the team under this name, over HTTPS."
        ),
    ] = None,
) -> None:
    """The main job: ingest, start Label Studio, and run rounds as answers arrive."""
    from cryloop.standalone import run

    with contextlib.suppress(KeyboardInterrupt):
        run(
            source,
            listed(classes),
            level,
            infant_from=infant_from,
            label_from=label_from,
            columns=columns_of(column),
            tiers=tier or (),
            share=share,
            project=common.folder,
            preset=common.preset,
            overrides=common.overrides or (),
            on_ready=lambda ready: common.show(ready, messages.ready),
        )
    typer.echo("Stopped. `cryloop run` resumes.", err=True)


@app.command()
def init(common: Common, classes: Classes = None, level: Level = None) -> None:
    """Make a project, with a commented cryloop.yaml."""
    from cryloop.project import Project

    project = Project.init(common.folder, listed(classes) or None, level, *common.layers)
    result = {
        "project": str(project.folder),
        "classes": project.classes,
        "level": project.settings.level,
    }
    common.show(
        result,
        f"Made a project in {project.folder}. Its settings are in cryloop.yaml. Next: "
        "cryloop ingest SOURCE",
    )


@app.command()
def ingest(
    common: Common,
    source: SourcePath = None,
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    column: Column = None,
    tier: Tier = None,
    split: Annotated[
        str | None, typer.Option(metavar="train|test", help="Put all these infants in one split.")
    ] = None,
    infants: Infants = None,
    annotations: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Annotation files, if not beside the audio.")
    ] = None,
    only: Only = None,
    embeddings: Embeddings = None,
) -> None:
    """Add recordings and labels. Running it again adds only what is new."""
    project = common.project()
    result = project.ingest(
        source,
        infant_from=infant_from,
        label_from=label_from,
        columns=columns_of(column),
        tiers=tier or (),
        split=split,
        infants=infants,
        annotations=annotations,
        only=listed(only),
        embeddings=embeddings,
    )
    lines = vector_messages.brought(result["embeddings"]) if embeddings else []
    common.show(result, "\n".join([messages.ingested(result), *lines]))


@app.command()
def embed(common: Common, ray: Ray = None) -> None:
    """Embed the clips that are not yet in the cache."""
    result = common.project().embed(ray)
    common.show(
        result, f"Embedded {many(result['embedded'], 'clip')}; {result['cached']:,} were cached."
    )


@app.command("round")
def one_round(common: Common) -> None:
    """Run one round: pull answers, train, select and queue."""
    record = common.project().round()
    common.show(record or {"round": None}, messages.round_done(record))


@app.command()
def train(
    common: Common,
    self_train: Annotated[
        int | None,
        typer.Option(min=0, max=100, help="Times that a model teaches the next. Default: 1."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="A name for `compare`, `export model --round` and W&B.")
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(metavar="NUMBER|NAME", help="Use the settings that this round saved."),
    ] = None,
) -> None:
    """Train on the labels so far, with no annotator or server."""
    common.show(common.project().train(self_train, name, like), messages.trained)


@app.command()
def status(
    common: Common,
    target: Annotated[
        float | None,
        typer.Option(metavar="SCORE", help="Forecast the labels for this balanced accuracy."),
    ] = None,
) -> None:
    """Show where the project stands, and what to do next."""
    common.show(common.project().status(target), messages.status)


@app.command()
def presets(common: Common) -> None:
    """List the presets that come with cryloop."""
    from cryloop.standalone import presets

    about = presets()
    common.show(about, "\n".join(f"{name:28}{line}" for name, line in about.items()))
