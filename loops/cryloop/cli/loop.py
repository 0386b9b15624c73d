"""Commands that make a project and run its loop."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from cryloop.cli.shared import (
    HERE,
    AsJson,
    Folder,
    InfantFrom,
    Infants,
    LabelFrom,
    Only,
    Overrides,
    Preset,
    Ray,
    group,
    listed,
    opened,
    show,
)
from cryloop_platform.errors import UserError

app = group("")
Classes = Annotated[str | None, typer.Option(metavar="A,B", help="The answers that annotators choose from.")]
Level = Annotated[str | None, typer.Option(metavar="clip|infant|region", help="What one answer labels. Default: clip.")]
SourcePath = Annotated[Path | None, typer.Argument(metavar="[SOURCE]", help="A manifest, or a folder of audio.")]


@app.command()
def demo(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: cryloop-demo.")] = None,
    project: Folder = Path("cryloop-demo"),
    preset: Preset = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Run the whole loop on synthetic cries, with a simulated annotator."""
    from cryloop.demo import SYNTHETIC, demo

    result = demo(folder or project, preset, overrides or ())
    own = "cryloop run YOUR_RECORDINGS --classes cry,not_cry --infant-from folder -p my-project"
    show(
        result,
        as_json,
        f"\n{SYNTHETIC}\nLearning curve: {result['picture']}\nReport: {result['report']}\n"
        f"\nOn your own recordings:\n  {own}",
    )


@app.command()
def run(
    source: SourcePath = None,
    classes: Classes = None,
    level: Level = None,
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    share: Annotated[
        str | None, typer.Option(metavar="HOST[:PORT]", help="Also serve the team under this name, over HTTPS.")
    ] = None,
    folder: Folder = HERE,
    preset: Preset = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """The main job: ingest, start Label Studio, and run rounds as answers arrive."""
    from cryloop import wording
    from cryloop.intake import Source
    from cryloop.project import Project
    from cryloop_platform.tables import folded

    if not Project.exists(folder):
        if not source:
            raise UserError(
                f"There is no project in {folder.absolute()}. Start one: cryloop run SOURCE --classes cry,not_cry"
            )
        Source(source, infant_from, label_from).rows()
        Project.init(folder, listed(classes) or None, level, preset, overrides or ())
    project = opened(folder, preset, overrides)
    if {folded(name) for name in listed(classes)} - project.store.class_ids().keys() or level not in (
        None,
        project.settings.level,
    ):
        raise UserError(
            f"This project is of the {project.settings.level} level, with the classes "
            f"{', '.join(project.classes)}. See `cryloop classes`, or name another folder with -p."
        )
    with contextlib.suppress(KeyboardInterrupt):
        project.run(
            source,
            infant_from=infant_from,
            label_from=label_from,
            share=share,
            on_ready=lambda ready: show(ready, as_json, wording.ready),
        )
    typer.echo("Stopped. `cryloop run` resumes.", err=True)


@app.command()
def init(
    classes: Classes = None,
    level: Level = None,
    folder: Folder = HERE,
    preset: Preset = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Make a project, with a commented cryloop.yaml."""
    from cryloop.project import Project

    project = Project.init(folder, listed(classes) or None, level, preset, overrides or ())
    result = {"project": str(project.folder), "classes": project.classes, "level": project.settings.level}
    show(
        result,
        as_json,
        f"Made a project in {project.folder}. Its settings are in cryloop.yaml. Next: cryloop ingest SOURCE",
    )


@app.command()
def ingest(
    source: SourcePath = None,
    infant_from: InfantFrom = None,
    label_from: LabelFrom = None,
    split: Annotated[str | None, typer.Option(metavar="train|test", help="Put all these infants in one split.")] = None,
    infants: Infants = None,
    annotations: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Annotation files, if not beside the audio.")
    ] = None,
    only: Only = None,
    folder: Folder = HERE,
    preset: Preset = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Add recordings and labels. Running it again adds only what is new."""
    from cryloop import wording

    project = opened(folder, preset, overrides)
    result = project.ingest(
        source,
        infant_from=infant_from,
        label_from=label_from,
        split=split,
        infants=infants,
        annotations=annotations,
        only=listed(only),
    )
    show(result, as_json, wording.ingested)


@app.command()
def embed(
    ray: Ray = None, folder: Folder = HERE, preset: Preset = None, overrides: Overrides = None, as_json: AsJson = False
) -> None:
    """Embed the clips that are not yet in the cache."""
    result = opened(folder, preset, overrides).embed(ray)
    show(result, as_json, f"Embedded {result['embedded']:,} clips; {result['cached']:,} were cached.")


@app.command("round")
def one_round(
    folder: Folder = HERE, preset: Preset = None, overrides: Overrides = None, as_json: AsJson = False
) -> None:
    """Run one round: pull answers, train, select and queue."""
    from cryloop import wording

    record = opened(folder, preset, overrides).round()
    show(record or {"round": None}, as_json, wording.round_done(record))


@app.command()
def train(
    self_train: Annotated[int, typer.Option(min=0, max=100, help="Rounds in which each model teaches the next.")] = 1,
    folder: Folder = HERE,
    preset: Preset = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Train on the labels so far, with no annotator or server."""
    from cryloop import wording

    show(opened(folder, preset, overrides).train(self_train), as_json, wording.trained)


@app.command()
def status(folder: Folder = HERE, preset: Preset = None, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """Show where the project stands, and what to do next."""
    from cryloop import wording

    show(opened(folder, preset, overrides).status(), as_json, wording.status)


@app.command()
def presets(as_json: AsJson = False) -> None:
    """List the presets that come with cryloop."""
    from cryloop_platform.config import PRESETS, preset_names

    about = {
        name: (PRESETS / f"{name}.yaml").read_text("utf-8").splitlines()[0].lstrip("# ") for name in preset_names()
    }
    show(about, as_json, "\n".join(f"{name:28}{line}" for name, line in about.items()))
