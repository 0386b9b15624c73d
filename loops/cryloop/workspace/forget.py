"""`forget`: a withdrawal of consent, and the only thing that erases."""

from typing import Any

from cryloop.workspace import traces
from cryloop.workspace.copies import Cleaner, find_copies
from cryloop.workspace.core import Workspace
from cryloop_platform.errors import UserError
from cryloop_platform.io.tables import normalize_key


def forget(workspace: Workspace, name: str) -> dict[str, Any]:
    """Erases an infant from the whole project, and returns what went and what may be left.

    Forgetting an infant again finishes whatever was left the first time.
    """
    store = workspace.store
    with workspace.lock("round"), workspace.lock("backup"):
        infant = store.infants.named(name)
        if not infant and not store.forgotten.holds(name):
            raise UserError(f"The project has no infant {name!r}.")
        identifiers = store.forgotten.identifiers(infant.id) if infant else [name]
        recordings = store.recordings.of_infant(infant.id) if infant else []
        tasks = store.tasks.keys_of(infant.id) if infant else store.facts.tasks_to_delete
        sources = {recording.path for recording in recordings}
        others = store.clips.keys(without_infant=infant.id if infant else None)
        clips = store.clips.count() - len(others)
        has_trained = infant is not None and infant.split == "train"

        store.ledger.save(forgotten=store.forgotten.digests_by_text(identifiers).values())
        digests = store.ledger.entries().forgotten
        # Files go first. If this is cut short, the store still says which they are.
        traces.erase_caches(workspace, others)
        traces.erase_collected(workspace, recordings)
        traces.erase_excerpts(workspace, tasks)
        models = traces.erase_models(workspace, others if has_trained else None)
        names = set(map(normalize_key, identifiers))
        cleaner = Cleaner(workspace, digests, names, sources, others, has_trained)
        copies = find_copies(workspace)
        cleaned = [copy for copy in copies if cleaner.clean(copy)]
        store.forgotten.erase(digests)
        traces.erase_vectors(workspace)  # those that another command added meanwhile
    is_on_own_server = bool(workspace.settings.studio.url)
    is_cleared = not (tasks or store.facts.excerpts_to_delete) or _cleared_studio(workspace)
    return {
        "clips": clips,
        "tasks": len(tasks) if infant else 0,
        "tasks_left_in_label_studio": 0 if is_cleared else len(tasks),
        "excerpts_still_served": store.facts.excerpts_to_delete,
        # Label Studio stops serving a deleted upload, but leaves its file on the disk.
        "files_on_your_server": [f"media/upload/*/*{task}*" for task in tasks if is_on_own_server],
        "models_marked": models,
        "source_files": [str(path) for path in sorted(sources) if path.exists()],
        "backups_and_exports": [str(copy) for copy in copies if copy.exists()],
        "cleaned": [str(copy) for copy in cleaned if copy.exists()],
        "deleted": [str(copy) for copy in cleaned if not copy.exists()],
    }


def _cleared_studio(workspace: Workspace) -> bool:
    """Deletes the forgotten tasks in Label Studio. If it cannot be reached, the next push does."""
    from cryloop_labeling.studio.connect import open_studio

    if not workspace.settings.studio.url and not (workspace.folder / "studio" / "data").exists():
        return True
    try:
        with (
            open_studio(workspace.folder, workspace.store, workspace.settings) as (studio, _),
            workspace.lock("round"),
        ):
            studio.erase_forgotten()
    except UserError:
        return False
    return True
