"""What a lead can change about the team and the classes."""

import re
from collections import defaultdict
from pathlib import Path

from cryloop.workspace.core import CONFIG, Workspace
from cryloop_labeling.consensus import standing
from cryloop_platform.config.loading import commented_yaml, load_settings
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.pipeline import replace_source
from cryloop_platform.ingest.reconcile import Reconciler
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.sources import read_source
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.tables import Columns, normalize_key
from cryloop_platform.store.labels import Statement, Topic
from cryloop_platform.store.records import Subject
from cryloop_platform.system.files import atomic_write, file_hash


def name_gold(workspace: Workspace, manifest: Path, columns: Columns | None = None) -> int:
    """The manifest's labelled rows become gold: certain labels, on which every annotator is checked unawares."""
    if workspace.settings.level != "clip":
        raise UserError("Gold tasks are for projects of the clip level.")
    store = workspace.store
    label_map = LabelMap(workspace.store, workspace.settings.cohort)
    gold: dict[Topic, list[Statement]] = defaultdict(list)
    for row in read_source(manifest, infant_from="file", columns=columns)[0]:
        if not row.path.is_file() or not (found := store.recordings.find(file_hash(row.path))):
            raise UserError(f"{row.where}: {row.path} is not in the project. Ingest it first.")
        infant, content, samples = found.infant, found.hash, found.samples
        start, stop = (
            (round(seconds * RATE) for seconds in row.span_s) if row.span_s else (0, samples)
        )
        if store.infants.get(infant).split == "test":
            raise UserError(
                f"{row.where}: this is a test infant, whose clips are drawn by lot and never chosen."
            )
        if (class_id := label_map.class_of(row.label, row.where)) is None or not 0 < min(
            stop, samples
        ) - start <= 30 * RATE:
            raise UserError(f"{row.where}: a gold task needs a label, and a span of 30 s at most.")
        subject = Subject(infant, content, start, min(stop, samples))
        gold[content].append(Statement(subject, class_id=class_id))
    reconciler = Reconciler(store, workspace.settings.clips, Ingested())
    replace_source(reconciler, "gold", manifest.resolve(), gold)
    return sum(map(len, gold.values()))


def name_adjudicator(workspace: Workspace, email: str) -> None:
    if not re.fullmatch(r"\S+@\S+", email):
        raise UserError(
            f"Name the adjudicator by the address of their Label Studio account, not as {email!r}."
        )
    workspace.store.facts.adjudicator = email.lower()


def set_aside(workspace: Workspace, annotator: str, aside: bool = True) -> None:
    """Their answers stay in the store, count for nothing, and their tasks go to others."""
    known = {
        normalize_key(person): person
        for said in standing(workspace.store.answers.all()).values()
        for person in said
    }
    if normalize_key(annotator) not in known:
        raise unknown("annotator", annotator, known.values())
    with workspace.store.transaction():
        others = set(workspace.store.facts.set_aside) - {known[normalize_key(annotator)]}
        workspace.store.facts.set_aside = sorted(
            others | {known[normalize_key(annotator)]} if aside else others
        )


def add_class(workspace: Workspace, name: str) -> None:
    _rewrite_classes(workspace, [*workspace.classes, name], {})


def rename_class(workspace: Workspace, old: str, new: str) -> None:
    load_settings(classes=[new])  # refuses a name that cannot be a class
    workspace.store.classes.rename(old, new.strip())
    _rewrite_classes(workspace, workspace.classes, {normalize_key(old): new.strip()})


def _rewrite_classes(workspace: Workspace, classes: list[str], renamed: dict[str, str]) -> None:
    settings = load_settings(workspace.folder / CONFIG, classes=classes)
    settings.descriptions = {
        renamed.get(normalize_key(name), name): text for name, text in settings.descriptions.items()
    }
    with atomic_write(workspace.folder / CONFIG) as partial:
        partial.write_text(commented_yaml(settings), "utf-8")
    workspace.reload()
