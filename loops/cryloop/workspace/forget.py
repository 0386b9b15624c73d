"""`forget`: a withdrawal of consent, and the only thing that erases."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models.serialization import POOL, pool_guesses, write_arrays
from cryloop.workspace.core import Workspace
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.errors import UserError
from cryloop_platform.store import Store
from cryloop_platform.system.files import atomic_write

# Beside the store as well as in it, since restoring a backup replaces the store.
FORGOTTEN = "forgotten.txt"


def forget(workspace: Workspace, name: str) -> dict[str, Any]:
    store = workspace.store
    with workspace.lock("round"):
        if (found := store.infants.named(name)) is None:
            raise UserError(f"The project has no infant {name!r}.")
        infant = found.id
        sources = [str(recording.path) for recording in store.recordings.of_infant(infant)]
        others = store.clips.keys(without_infant=infant)
        clips = store.clips.count() - len(others)
        with (workspace.folder / FORGOTTEN).open("a") as listed:
            listed.write(f"{store.forgotten.digest(name)}\n")
        # Files go first: if this is cut short, the store still knows the infant and the command can run again.
        erase_vectors(workspace, others)
        for collected in (
            Path(path) for path in sources if Path(path).parent == workspace.folder / "collected"
        ):
            collected.unlink(missing_ok=True)
        shutil.rmtree(workspace.cache / "training", ignore_errors=True)
        tasks = store.tasks.keys_of(infant)
        for task in tasks:
            for excerpt in workspace.folder.glob(f"studio/data/media/upload/*/*{task}*"):
                excerpt.unlink()
        kept = (
            record
            for record in store.rounds.all()
            if not record.get("is_thinned") or workspace.round_folder(record).exists()
        )
        marked = [record["round"] for record in kept if _heard(workspace, record, others)]
        erase_listed(store, workspace.folder)
        erase_vectors(workspace)  # those that another command added meanwhile
    copies = [*store.facts.exports, *map(str, workspace.folder.glob("backups/replaced-*"))]
    return {
        "clips": clips,
        "tasks": len(tasks),
        "tasks_left_in_label_studio": 0 if not tasks or _cleared_studio(workspace) else len(tasks),
        # Label Studio stops serving a deleted upload, but leaves its file on the disk.
        "files_on_your_server": [
            f"media/upload/*/*{task}*" for task in tasks if workspace.settings.studio.url
        ],
        "models_marked": marked,
        "source_files": [path for path in sources if Path(path).exists()],
        "backups_and_exports": [path for path in copies if Path(path).exists()],
    }


def erase_vectors(workspace: Workspace, kept: np.ndarray | None = None) -> None:
    """All but `kept`, or but those of the project's present clips."""
    kept = workspace.store.clips.keys() if kept is None else kept
    for cache in filter(Path.is_dir, workspace.cache.glob("vectors/*")):
        VectorCache(cache).keep_only(kept)


def _heard(workspace: Workspace, record: dict[str, Any], others: np.ndarray) -> bool:
    """Takes the clips out of a round's guesses and, if its model had any of them, marks the round."""
    folder = workspace.round_folder(record)
    if (pool := pool_guesses(folder)) is None:  # then nothing shows that the model is clean
        (folder / POOL).unlink(missing_ok=True)
        workspace.store.rounds.save(record | {"heard_forgotten": record["has_model"]})
        return record["has_model"]
    if (kept := np.isin(pool["keys"], others)).all():
        return bool(record.get("heard_forgotten"))
    workspace.store.rounds.save(record | {"heard_forgotten": True})
    with atomic_write(folder / POOL) as partial:
        write_arrays(partial, {name: rows[kept] for name, rows in pool.items()})
    return True


def erase_listed(store: Store, folder: Path) -> bool:
    """Takes the infants on the folder's list out of the store, for good. Returns whether there were any."""
    digests = set((folder / FORGOTTEN).read_text().split())
    with store.transaction():
        listed = [
            infant
            for infant, name in store.infants.names().items()
            if store.forgotten.digest(name) in digests
        ]
        for infant in listed:
            digests |= {
                store.forgotten.digest(recording.hash)
                for recording in store.recordings.of_infant(infant)
            }
            tasks = store.tasks.keys_of(infant)
            store.facts.tasks_to_delete = store.facts.tasks_to_delete + tasks

        store.forgotten.erase(listed, digests)
    store.forgotten.purge()
    return bool(listed)


def _cleared_studio(workspace: Workspace) -> bool:
    """If Label Studio cannot be reached now, the next push does it."""
    from cryloop_labeling.studio.connect import open_studio

    if not workspace.settings.studio.url and not (workspace.folder / "studio" / "data").exists():
        return True
    try:
        with (
            open_studio(workspace.folder, workspace.store, workspace.settings) as (studio, _),
            workspace.lock("round"),
        ):
            studio.push({})
    except UserError:
        return False
    return True
