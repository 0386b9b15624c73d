"""A manifest read as `ingest` would read it, into a store that is thrown away."""

import tempfile
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cryloop.report import messages
from cryloop.workspace.core import CONFIG, Workspace, note_export
from cryloop.workspace.ingest import Source, ingest
from cryloop_platform.config.loading import load_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.label_map import normalize_label
from cryloop_platform.ingest.sources import Row
from cryloop_platform.io.tables import normalize_key, read_table
from cryloop_platform.system.files import private_folder
from cryloop_platform.system.progress import say


@dataclass(frozen=True)
class Study:
    """The clips of a manifest with their labels, and what else it says about them."""

    labelled: Labelled  # `corpus.is_test` is the manifest's own split, if it has one
    classes: list[str]
    never_test: np.ndarray  # rows that the manifest puts in the training split
    metadata: list[dict[str, str]]
    infant_names: dict[int, str]

    @property
    def has_split(self) -> bool:
        return bool(self.labelled.corpus.is_test.any())


def study_settings(
    project: str | Path | None, preset: str | Path | None, overrides: Iterable[str]
) -> Settings:
    """Returns the settings of a study. A project in the folder `project` lends its own."""
    config = Path(project) / CONFIG if project and (Path(project) / CONFIG).is_file() else None
    return load_settings(config, preset, overrides)


def load_study(
    manifest: str | Path | Source, settings: Settings, out: Path, project: str | Path | None = None
) -> Study:
    """Reads a manifest. Vectors are cached in `out`, so a second run there starts at once."""
    if level_of(settings).marks_regions:
        raise UserError(
            "This compares classifiers of clips or infants. "
            "`cryloop segment` scores a region project."
        )
    source = manifest if isinstance(manifest, Source) else Source(Path(manifest))
    rows, _ = source.rows()
    note_export(project, out)
    names = _classes(rows, source, settings)
    fixed = settings.model_copy(
        update={"classes": names, "clips": settings.clips.model_copy(update={"test_infants": 0})}
    )
    with tempfile.TemporaryDirectory(dir=private_folder(out), prefix=".study-") as scratch:
        workspace = Workspace.create(scratch, fixed)
        with closing(workspace.store):
            workspace.cache = out.absolute() / "cache"
            for line in messages.skipped(ingest(workspace, source)["skipped"]):
                say(line)
            labelled = workspace.labelled()
            infants = workspace.store.infants.names()
            metadata = labelled.corpus.metadata(workspace.store)
    if (
        len(np.unique(labelled.y[labelled.y >= 0])) < 2
        or len(np.unique(labelled.corpus.infants[labelled.y >= 0])) < 2
    ):
        raise UserError(
            f"{source.path} must give readable audio of two classes and two infants at least."
        )
    training = {normalize_key(row.infant) for row in rows if row.split == "train"}
    never_test = np.isin(
        labelled.corpus.infants,
        [infant for infant, name in infants.items() if normalize_key(name) in training],
    )
    if never_test[labelled.y >= 0].all():
        raise UserError(
            f"{source.path} puts every labelled infant in the training split, "
            "so none is left to test on."
        )
    return Study(labelled, names, never_test, metadata, infants)


def _classes(rows: list[Row], source: Source, settings: Settings) -> list[str]:
    """Those of the settings where they cover the labels; else whatever the labels are."""
    labels = [row.label for row in rows]
    if source.infants:
        labels += [
            row.cells.get("diagnosis") or row.cells.get("label", "")
            for row in read_table(source.infants, "infant")
        ]
    merge = {normalize_label(label): name for label, name in settings.cohort.merge.items()}
    dropped = {"", *map(normalize_label, [*settings.cohort.exclude, *source.only])}
    found: dict[str, str] = {}
    for label in labels:
        if normalize_label(label) not in dropped:
            found.setdefault(
                normalize_label(name := merge.get(normalize_label(label), label)), name
            )
    if "*" in settings.cohort.exclude or (
        found and found.keys() == set(map(normalize_label, settings.classes))
    ):
        return settings.classes
    if len(found) < 2:
        raise UserError(f"{source.path} needs a column 'label' with two classes at least.")
    return [found[name] for name in sorted(found)]
