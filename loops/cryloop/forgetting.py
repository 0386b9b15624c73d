"""`forget`: a withdrawal of consent, and the only thing that erases."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.saved import read_arrays, write_arrays
from cryloop.workspace import Workspace
from cryloop_platform.errors import UserError
from cryloop_platform.files import replacing
from cryloop_platform.store import Store
from cryloop_platform.tables import folded
from cryloop_platform.vector_cache import VectorCache

# Beside the store as well as in it, since restoring a backup replaces the store.
FORGOTTEN = "forgotten.txt"


def forget(workspace: Workspace, name: str) -> dict[str, Any]:
    store = workspace.store
    with workspace.alone("round"):
        if (infant := store.value("SELECT id FROM infants WHERE folded = ?", folded(name))) is None:
            raise UserError(f"The project has no infant {name!r}.")
        sources = [path for (path,) in store.rows("SELECT path FROM recordings WHERE infant = ?", infant)]
        query = "SELECT key FROM clips JOIN recordings r ON r.id = recording WHERE infant = ?"
        keys = np.array([key for (key,) in store.rows(query, infant)], np.int64)
        with (workspace.folder / FORGOTTEN).open("a") as listed:
            listed.write(f"{store.digest(name)}\n")
        # Files go first: if this is cut short, the store still knows the infant and the command can run again.
        for cache in filter(Path.is_dir, workspace.cache.glob("vectors/*")):
            VectorCache(cache).erase(keys)
        shutil.rmtree(workspace.cache / "training", ignore_errors=True)
        tasks = [key for (key,) in store.rows("SELECT key FROM tasks WHERE infant = ?", infant)]
        for task in tasks:
            for excerpt in workspace.folder.glob(f"studio/data/media/upload/*/*{task}*"):
                excerpt.unlink()
        marked = [record["round"] for record in store.rounds() if _heard(workspace, record, keys)]
        erase_listed(store, workspace.folder)
    copies = [*store.fact("exports", []), *map(str, workspace.folder.glob("backups/replaced-*"))]
    return {
        "clips": len(keys),
        "tasks": len(tasks),
        "tasks_left_in_label_studio": 0 if not tasks or _cleared_studio(workspace) else len(tasks),
        # Label Studio stops serving a deleted upload, but leaves its file on the disk.
        "files_on_your_server": [f"media/upload/*/*{task}*" for task in tasks if workspace.settings.studio.url],
        "models_marked": marked,
        "source_files": sources,
        "backups_and_exports": [path for path in copies if Path(path).exists()],
    }


def _heard(workspace: Workspace, record: dict[str, Any], keys: np.ndarray) -> bool:
    """Takes the clips out of a round's guesses and, if its model had any of them, marks the round."""
    path = workspace.round_folder(record) / "pool.safetensors"
    if not path.exists() or (kept := ~np.isin((pool := read_arrays(path))["keys"], keys)).all():
        return bool(record.get("heard_forgotten"))
    workspace.store.save_round(record | {"heard_forgotten": True})
    with replacing(path) as partial:
        write_arrays(partial, {name: rows[kept] for name, rows in pool.items()})
    return True


def erase_listed(store: Store, folder: Path) -> bool:
    """Takes the infants on the folder's list out of the store, for good. Returns whether there were any."""
    digests = set((folder / FORGOTTEN).read_text().split())
    with store.transaction():
        listed = [
            infant for infant, name in store.rows("SELECT id, name FROM infants") if store.digest(name) in digests
        ]
        for infant in listed:
            digests |= {
                store.digest(content)
                for (content,) in store.rows("SELECT hash FROM recordings WHERE infant = ?", infant)
            }
            tasks = [key for (key,) in store.rows("SELECT key FROM tasks WHERE infant = ?", infant)]
            store.set_fact("tasks_to_delete", store.fact("tasks_to_delete", []) + tasks)
            store.rows("DELETE FROM infants WHERE id = ?", infant)
        store.db.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", [(digest,) for digest in digests])
    store.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    return bool(listed)


def _cleared_studio(workspace: Workspace) -> bool:
    """If Label Studio cannot be reached now, the next push does it."""
    from cryloop.live import open_studio

    if not workspace.settings.studio.url and not (workspace.folder / "studio" / "data").exists():
        return True
    try:
        with open_studio(workspace) as (studio, _), workspace.alone("round"):
            studio.push({})
    except UserError:
        return False
    return True
