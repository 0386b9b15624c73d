"""Taking back tasks that Label Studio has and the store lacks, as after restoring a backup."""

from collections.abc import Mapping

from cryloop_labeling.studio.remote import RemoteTask
from cryloop_platform.data.windowing import subject_key
from cryloop_platform.store import Store
from cryloop_platform.store.records import Purpose, Subject, Task


def task_signature(store: Store, task: str, subject: Subject) -> dict[str, str]:
    """Metadata that leads back to a task's clip and split, and says nothing to an annotator."""
    split = store.infants.get(subject.infant).split
    signature = {"seal": store.forgotten.digest(f"{task} {split}")}
    if subject.recording:  # an infant's task shows its study id anyway
        signature["clip"] = str(subject_key(subject))
    return signature


def adopt_orphans(store: Store, queues: Mapping[str, list[RemoteTask]]) -> None:
    """Stores the unknown tasks of each queue, unless their recording is not in the project."""
    known = store.tasks.keys()
    adopted = []
    for queue, copies in queues.items():
        for copy in copies:
            key = copy["data"].get("task")
            if isinstance(key, str) and key not in known and (task := _task(store, queue, copy)):
                adopted.append(task)
                known.add(key)
    if adopted:
        store.tasks.save(adopted)


def _task(store: Store, queue: str, copy: RemoteTask) -> Task | None:
    if not (subject := _subject(store, copy)):
        return None
    key = copy["data"]["task"]
    is_test = store.infants.get(subject.infant).split == "test"
    # An infant who is ingested again may draw another split, and a pick must never be a test label.
    if is_test and copy.get("meta") != task_signature(store, key, subject):
        return None
    purpose: Purpose = "test" if is_test else "train"
    if queue == "adjudication":
        purpose = "adjudication"
    return Task(subject, purpose, 0, copy["overlap"], key=key)


def _subject(store: Store, copy: RemoteTask) -> Subject | None:
    if study_id := copy["data"].get("study_id"):
        infant = store.infants.named(str(study_id))
        return Subject(infant.id) if infant else None
    return store.clips.subject(str((copy.get("meta") or {}).get("clip")))
