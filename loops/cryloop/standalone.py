"""The commands that work with a project or without one, as functions."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cryloop.project import Project
from cryloop.results import Result
from cryloop_platform.config.loading import PRESETS, preset_names
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.io.tables.frames import as_table
from cryloop_platform.system.arguments import Manifest, Names, Overrides, Place, checked


@checked
def run(
    source: Manifest | None = None,
    classes: Names | None = None,
    level: str | None = None,
    *,
    infant_from: str | None = None,
    label_from: str | None = None,
    columns: Mapping[str, str] | None = None,
    tiers: Sequence[str] = (),
    share: str | None = None,
    project: Place = ".",
    preset: Place | None = None,
    overrides: Overrides = (),
    on_ready: Callable[[dict[str, Any]], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Makes a project unless there is one, and runs the live loop as `Project.run` does.

    Args:
        classes: The names of the classes, for a new project.
        level: "clip", "infant" or "region", for a new project.
        project: The project's folder.
    """
    from cryloop.workspace.ingest import Source

    if not Project.exists(project):
        if source is None:
            raise UserError(
                f"There is no project in {Path(project).absolute()}. Start one: "
                "cryloop run SOURCE --classes A,B"
            )
        Source(as_table(source), infant_from, label_from, columns=columns or {}).rows()
        Project.init(project, classes or None, level, preset, overrides)
    opened = Project(project, preset, overrides)
    other_classes = set(map(normalize_key, classes or ())) - opened.store.classes.ids().keys()
    if other_classes or level not in (None, opened.settings.level):
        raise UserError(
            f"This project is of the {opened.settings.level} level, with the classes "
            f"{', '.join(opened.classes)}. See `cryloop classes`, or name another folder with -p."
        )
    opened.run(
        source,
        infant_from=infant_from,
        label_from=label_from,
        columns=columns,
        tiers=tiers,
        share=share,
        on_ready=on_ready,
        stop=stop,
    )


@checked
def segment(
    source: Manifest | None = None,
    out: Place | None = None,
    format: str = "csv",
    model: Place | None = None,
    columns: Mapping[str, str] | None = None,
    *,
    project: Place | None = None,
    preset: Place | None = None,
    overrides: Overrides = (),
) -> Result:
    """Finds cry units, and writes them out. The result's table has a row for each.

    Args:
        source: A file, a folder, a manifest or a DataFrame. Default: the project's recordings.
        out: Default: segments.csv, or for another format the folder segments.
        format: "csv", or an annotation format such as "praat".
        model: An exported region model. Without one, a region project with labels trains its own
            first, and anything else is segmented by loudness.
        project: The folder of a project.
    """
    from cryloop.serving.segment import segment

    opened = None if project is None else Project(project, preset, overrides)
    out = Path(out or ("segments.csv" if format == "csv" else "segments"))
    return segment(as_table(source), out, format, Path(model) if model else None, opened, columns)


@checked
def sync(
    folder: Place | None = None,
    preset: Place | None = None,
    overrides: Overrides = (),
    project: Place = ".",
) -> dict[str, Any]:
    """Uploads to W&B what it lacks of a project's or a study's runs, and waits for that.

    Args:
        folder: A project, or the `out` of a study. Default: `project`.
        project: The folder of a project, which lends its settings to a study.
    """
    from cryloop.report.publish import sync_folder
    from cryloop.studies.study import study_settings

    if folder and not Project.exists(folder):
        return sync_folder(Path(folder), study_settings(project, preset, overrides).wandb)
    return Project(folder or project, preset, overrides).sync()


@checked
def presets() -> Result:
    """Returns what each preset that comes with cryloop is for, by its name."""
    about = {
        name: (PRESETS / f"{name}.yaml").read_text("utf-8").splitlines()[0].lstrip("# ")
        for name in preset_names()
    }
    return Result(about, presets=[{"preset": name, "about": text} for name, text in about.items()])
