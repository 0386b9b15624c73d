"""A manifest read as `ingest` would read it, into a store that is thrown away."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.report import infant_messages, messages
from cryloop.studies.identities import sound_groups, tested_in, with_linked_infants_as_one
from cryloop.workspace.core import CONFIG, Workspace, note_export, project_in
from cryloop.workspace.ingest import Source, ingest
from cryloop.workspace.vectors import lend_vectors
from cryloop_platform.config.loading import load_settings
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.embedding.brought import is_brought
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.label_map import normalize_label
from cryloop_platform.ingest.realign import check_study_cache
from cryloop_platform.ingest.sources import Row
from cryloop_platform.io.tables import Columns
from cryloop_platform.io.tables.frames import as_table
from cryloop_platform.system.arguments import Manifest
from cryloop_platform.system.files import private_folder
from cryloop_platform.system.progress import say


@dataclass(frozen=True)
class Study:
    """The clips of a manifest with their labels, and what else it says about them."""

    labelled: Labelled  # `corpus.is_test` is the manifest's own split, if it has one
    classes: list[str]
    never_test: np.ndarray  # rows that the manifest puts in the training split
    metadata: list[dict[str, str]]
    infant_names: list[str]  # each row's id; `corpus.infants` has one infant for linked ids
    is_project_test: np.ndarray  # rows of the test infants of the project that lends its settings
    sounds: np.ndarray  # the same number for rows whose recordings hold one sound under two ids

    @property
    def has_split(self) -> bool:
        return bool(self.labelled.corpus.is_test.any())


def study_settings(
    project: str | Path | None, preset: str | Path | None, overrides: Iterable[str]
) -> Settings:
    """Returns the settings of a study. A project in the folder `project` lends its own."""
    config = Path(project) / CONFIG if project and (Path(project) / CONFIG).is_file() else None
    return load_settings(config, preset, overrides)


def study_source(
    manifest: Manifest | Source | None,
    infant_from: str | None,
    label_from: str | None,
    infants: Manifest | None,
    columns: Columns | None,
    tiers: Sequence[str],
) -> Source:
    """Returns a study's manifest with the options that say how to read it."""
    if isinstance(manifest, Source):
        return manifest
    return Source(
        as_table(manifest),
        infant_from,
        label_from,
        infants=as_table(infants),
        columns=columns or {},
        tiers=tuple(tiers),
    )


def load_study(
    manifest: Manifest | Source, settings: Settings, out: Path, project: str | Path | None = None
) -> Study:
    """Reads a manifest. Vectors are cached in `out`, so a second run there starts at once."""
    note_export(project, out)
    study, _ = read_study(manifest, settings, out, project)
    if study.never_test[study.labelled.y >= 0].all():
        raise UserError(
            f"{manifest.path if isinstance(manifest, Source) else manifest} puts every labelled "
            "infant in the training split, so none is left to test on."
        )
    return study


def read_study(
    manifest: Manifest | Source, settings: Settings, out: Path, project: str | Path | None = None
) -> tuple[Study, dict[str, Any]]:
    """Returns a study that need have no infant to test on, and what its ingest reported."""
    if level_of(settings).marks_regions:
        raise UserError(
            "This compares classifiers of clips or infants. "
            "`cryloop segment` scores a region project."
        )
    source = manifest if isinstance(manifest, Source) else Source(as_table(manifest))
    rows, _ = source.rows()
    names = _classes(rows, source, settings)
    fixed = settings.model_copy(
        update={"classes": names, "clips": settings.clips.model_copy(update={"test_infants": 0})}
    )
    with tempfile.TemporaryDirectory(dir=private_folder(out), prefix=".study-") as scratch:
        workspace = Workspace.create(scratch, fixed)
        with closing(workspace.store):
            workspace.cache = out.absolute() / "cache"
            result = ingest(workspace, source)
            check_study_cache(workspace.store, workspace.cache)
            for line in messages.unread(result) + infant_messages.repeats(result["repeats"]):
                say(line)
            study = _study(workspace, names, rows, result["duplicate_ids"], project_in(project))
    labelled = study.labelled
    if is_brought(settings.encoder.name) and (lender := project_in(project)):
        lend_vectors(lender, settings.encoder.name, labelled.corpus)
    if (
        len(np.unique(labelled.y[labelled.y >= 0])) < 2
        or len(np.unique(labelled.corpus.infants[labelled.y >= 0])) < 2
    ):
        raise UserError(
            f"{source.path} must give readable audio of two classes and two infants at least."
        )
    return study, result


def _study(
    workspace: Workspace,
    classes: list[str],
    rows: list[Row],
    duplicate_ids: list[tuple[str, str]],
    project: Workspace | None,
) -> Study:
    """Returns what a scratch project holds, once the manifest is in."""
    store, labelled = workspace.store, workspace.labelled()
    lender = project.store if project else None
    as_named = labelled.corpus.infants
    corpus = with_linked_infants_as_one(labelled.corpus, store, duplicate_ids, lender)

    def rows_of(infants: list[int]) -> np.ndarray:
        """Returns which rows are these infants', or those of ids that are linked to them."""
        return np.isin(corpus.infants, corpus.infants[np.isin(as_named, infants)])

    training = map(store.infants.named, {row.infant for row in rows if row.split == "train"})
    names = store.infants.names()
    return Study(
        labelled=replace(labelled, corpus=corpus),
        classes=classes,
        never_test=rows_of([infant.id for infant in training if infant]),
        metadata=labelled.corpus.metadata(store),
        infant_names=[names[infant] for infant in as_named.tolist()],
        is_project_test=rows_of(tested_in(lender, store) if lender else []),
        sounds=sound_groups(corpus, store),
    )


def _classes(rows: list[Row], source: Source, settings: Settings) -> list[str]:
    """Those of the settings where they cover the labels; else whatever the labels are."""
    labels = [row.label for row in rows] + [row.diagnosis for row in source.infant_rows()]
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
