"""Erasing what an infant leaves in a project's folder, outside the store."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cryloop.models.serialization import pool_guesses
from cryloop.workspace import encoders
from cryloop.workspace.core import Workspace
from cryloop.workspace.footprint import Footprint
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.store.records import Recording
from cryloop_platform.system.files import remove
from cryloop_platform.tracking import run as tracking


def erase_vectors(workspace: Workspace) -> None:
    """Erases all vectors but those of the project's present clips."""
    keep_vectors(workspace.cache, workspace.store.clips.keys())


def keep_vectors(cache: Path, keys: np.ndarray) -> None:
    """Overwrites all vectors in a cache folder but those of these clips."""
    for folder in filter(Path.is_dir, cache.glob("vectors/*")):
        VectorCache(folder).keep_only(keys)


def erase_caches(workspace: Workspace, others: np.ndarray) -> None:
    """Erases all that can be rebuilt and may tell of the infant, but the vectors of `others`."""
    keep_vectors(workspace.cache, others)
    for path in workspace.cache.glob("*"):
        if path.name != "vectors":
            remove(path)
    with workspace.lock("report"):
        (workspace.folder / "report.html").unlink(missing_ok=True)
    for place in (".", "rounds", "backups", "collected"):
        for left_by_a_crash in (workspace.folder / place).glob(".partial-*"):
            remove(left_by_a_crash)


def has_heard(model: Path, others: np.ndarray) -> bool:
    """Returns whether a round's model may have heard any clip but `others`.

    Clips that were cut anew or set aside no longer say whose they were, so they count too.
    """
    pool = pool_guesses(model)
    return pool is None or not np.isin(pool["keys"], others).all()


def erase_models(workspace: Workspace, infant: Footprint) -> list[int]:
    """Deletes the models that heard this or an earlier forgotten infant. Returns their rounds."""
    forgotten = workspace.store.forgotten
    models = {int(path.name): path for path in workspace.folder.glob("rounds/[0-9]*")}
    heard = forgotten.marked_rounds() & models.keys()
    if infant.is_training:
        heard |= {number for number, model in models.items() if has_heard(model, infant.others)}
    adapted = {
        path.name for path in encoders.those_that_heard(workspace.folder, infant.identifiers)
    }
    heard |= models.keys() & {
        record["round"]
        for record in workspace.store.rounds.all()
        if Path(record["settings"]["encoder"]["name"]).name in adapted
    }
    forgotten.mark_rounds(heard)
    if heard:  # an exported model may still be waiting for its upload
        tracking.discard(workspace.folder / tracking.FOLDER, "export")
    with workspace.lock("report"):
        for number in heard:
            shutil.rmtree(models[number])
    return sorted(heard)


def erase_encoders(workspace: Workspace, infant: Footprint) -> list[str]:
    """Deletes the adapted encoders that heard the infant, and returns their folders."""
    heard = encoders.those_that_heard(workspace.folder, infant.identifiers)
    for encoder in heard:
        remove(encoder)
    workspace.choose_encoder()
    return [str(encoder) for encoder in heard]


def erase_collected(workspace: Workspace, recordings: Sequence[Recording]) -> None:
    """Deletes the windows that a monitor collected, wherever the project was at the time."""
    for recording in recordings:
        here = recording._replace(path=workspace.folder / "collected" / recording.path.name)
        if here.is_in_place():
            here.path.unlink()


def erase_excerpts(workspace: Workspace, tasks: Iterable[str]) -> None:
    """Deletes the tasks' audio from the Label Studio that cryloop runs."""
    for task in tasks:
        for excerpt in workspace.folder.glob(f"studio/data/media/upload/*/*{task}*"):
            excerpt.unlink()
