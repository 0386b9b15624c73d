"""`forget`: a withdrawal of consent, and the only thing that erases."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models.serialization import POOL, pool_guesses, write_arrays
from cryloop.workspace.core import Workspace
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store
from cryloop_platform.system.files import atomic_write

# Beside the store as well as in it, since restoring a backup replaces the store.
FORGOTTEN = "forgotten.txt"


def forget(workspace: Workspace, name: str) -> dict[str, Any]:
    store = workspace.store
    with workspace.lock("round"):
        if (
            infant := store.value("SELECT id FROM infants WHERE folded = ?", normalize_key(name))
        ) is None:
            raise UserError(f"The project has no infant {name!r}.")
        sources = [
            path for (path,) in store.rows("SELECT path FROM recordings WHERE infant = ?", infant)
        ]
        others = _clips_of_others(store, infant)
        clips = store.value("SELECT count(*) FROM clips") - len(others)
        with (workspace.folder / FORGOTTEN).open("a") as listed:
            listed.write(f"{store.digest(name)}\n")
        # Files go first: if this is cut short, the store still knows the infant and the command can run again.
        erase_vectors(workspace, others)
        for collected in (
            Path(path) for path in sources if Path(path).parent == workspace.folder / "collected"
        ):
            collected.unlink(missing_ok=True)
        shutil.rmtree(workspace.cache / "training", ignore_errors=True)
        tasks = [key for (key,) in store.rows("SELECT key FROM tasks WHERE infant = ?", infant)]
        for task in tasks:
            for excerpt in workspace.folder.glob(f"studio/data/media/upload/*/*{task}*"):
                excerpt.unlink()
        kept = (
            record
            for record in store.rounds()
            if not record.get("is_thinned") or workspace.round_folder(record).exists()
        )
        marked = [record["round"] for record in kept if _heard(workspace, record, others)]
        erase_listed(store, workspace.folder)
        erase_vectors(workspace)  # those that another command added meanwhile
    copies = [*store.fact("exports", []), *map(str, workspace.folder.glob("backups/replaced-*"))]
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


def _clips_of_others(store: Store, infant: int | None) -> np.ndarray:
    """Clips that were cut anew or set aside no longer say whose they were, so all but these count as the infant's."""
    query = "SELECT key FROM clips JOIN recordings r ON r.id = recording WHERE infant IS NOT ?"
    return np.array(store.rows(query, infant), np.int64).ravel()


def erase_vectors(workspace: Workspace, kept: np.ndarray | None = None) -> None:
    """All but `kept`, or but those of the project's present clips."""
    kept = _clips_of_others(workspace.store, None) if kept is None else kept
    for cache in filter(Path.is_dir, workspace.cache.glob("vectors/*")):
        VectorCache(cache).keep_only(kept)


def _heard(workspace: Workspace, record: dict[str, Any], others: np.ndarray) -> bool:
    """Takes the clips out of a round's guesses and, if its model had any of them, marks the round."""
    folder = workspace.round_folder(record)
    if (pool := pool_guesses(folder)) is None:  # then nothing shows that the model is clean
        (folder / POOL).unlink(missing_ok=True)
        workspace.store.save_round(record | {"heard_forgotten": record["has_model"]})
        return record["has_model"]
    if (kept := np.isin(pool["keys"], others)).all():
        return bool(record.get("heard_forgotten"))
    workspace.store.save_round(record | {"heard_forgotten": True})
    with atomic_write(folder / POOL) as partial:
        write_arrays(partial, {name: rows[kept] for name, rows in pool.items()})
    return True


def erase_listed(store: Store, folder: Path) -> bool:
    """Takes the infants on the folder's list out of the store, for good. Returns whether there were any."""
    digests = set((folder / FORGOTTEN).read_text().split())
    with store.transaction():
        listed = [
            infant
            for infant, name in store.rows("SELECT id, name FROM infants")
            if store.digest(name) in digests
        ]
        for infant in listed:
            digests |= {
                store.digest(content)
                for (content,) in store.rows("SELECT hash FROM recordings WHERE infant = ?", infant)
            }
            tasks = [key for (key,) in store.rows("SELECT key FROM tasks WHERE infant = ?", infant)]
            store.set_fact("tasks_to_delete", store.fact("tasks_to_delete", []) + tasks)
            store.rows("DELETE FROM infants WHERE id = ?", infant)
        store.db.executemany(
            "INSERT OR IGNORE INTO forgotten VALUES (?)", [(digest,) for digest in digests]
        )
    store.rows("PRAGMA wal_checkpoint(TRUNCATE)")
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
