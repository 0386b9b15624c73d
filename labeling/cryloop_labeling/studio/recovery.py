"""Tasks that Label Studio has and the store lacks, as after restoring a backup from before they were queued."""

from collections.abc import Mapping
from typing import Any

from cryloop_platform.data.windowing import subject_key
from cryloop_platform.store import Store
from cryloop_platform.store.records import Purpose, Subject, Task


def _split(store: Store, subject: Subject) -> str | None:
    return store.infants.get(subject.infant).split


def task_signature(store: Store, task: str, subject: Subject) -> dict[str, str]:
    """Says nothing to an annotator, and leads back to the clip. An infant's task shows its study id anyway."""
    seal = {"seal": store.forgotten.digest(f"{task} {_split(store, subject)}")}
    return seal | {"clip": str(subject_key(subject))} if subject.recording else seal


def _subject(store: Store, found: Mapping[str, Any]) -> Subject | None:
    if study_id := found["data"].get("study_id"):
        infant = store.infants.named(str(study_id))
        return Subject(infant.id) if infant else None
    return store.clips.subject(str((found.get("meta") or {}).get("clip")))


def adopt_orphans(store: Store, queues: Mapping[str, list[dict[str, Any]]]) -> None:
    """One whose recording is not in the project, yet or any more, is left alone."""
    known, adopted = store.tasks.keys(), []
    for queue, tasks in queues.items():
        for found in tasks:
            key = found["data"].get("task")
            if isinstance(key, str) and key not in known and (subject := _subject(store, found)):
                split = _split(store, subject)
                # An infant who is ingested again may draw another split, and a model's pick must never be a test label.
                if split == "test" and found.get("meta") != task_signature(store, key, subject):
                    continue
                purpose: Purpose = (
                    "adjudication"
                    if queue == "adjudication"
                    else "test"
                    if split == "test"
                    else "train"
                )
                adopted.append(Task(subject, purpose, 0, found["overlap"], key=key))
    if adopted:
        store.tasks.save(adopted)
