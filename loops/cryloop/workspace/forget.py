"""`forget`: a withdrawal of consent, and the only thing that erases."""

from contextlib import suppress
from typing import Any

from cryloop.workspace import traces
from cryloop.workspace.copies import Cleaner, find_copies
from cryloop.workspace.core import Workspace
from cryloop.workspace.footprint import footprint_of
from cryloop_platform.errors import UserError


def forget(workspace: Workspace, name: str) -> dict[str, Any]:
    """Erases an infant from the whole project, and returns what went and what may be left.

    Forgetting an infant again finishes whatever was left the first time.
    """
    store = workspace.store
    with workspace.lock("adapt"), workspace.lock("round"), workspace.lock("backup"):
        infant = footprint_of(store, name)
        clips = store.clips.count() - len(infant.others)
        store.ledger.save(forgotten=store.forgotten.digests_by_text(infant.identifiers).values())
        digests = store.ledger.entries().forgotten
        # Files go first. If this is cut short, the store still says which they are.
        traces.erase_caches(workspace, infant.others)
        traces.erase_collected(workspace, infant.recordings)
        traces.erase_excerpts(workspace, [*infant.tasks, *store.facts.tasks_to_delete])
        models = traces.erase_models(workspace, infant)
        encoders = traces.erase_encoders(workspace, infant)
        copies = find_copies(workspace)
        cleaned = list(filter(Cleaner(workspace, infant, digests).clean, copies))
        store.forgotten.erase(digests)
        traces.erase_vectors(workspace)  # those that another command added meanwhile
    return {
        "clips": clips,
        "tasks": len(infant.tasks),
        **_clear_studio(workspace),
        "models_marked": models,
        "encoders_deleted": encoders,
        "source_files": [str(path) for path in sorted(infant.paths) if path.exists()],
        "same_sound_under": infant.same_sound_under,
        "in_paths_of": infant.in_paths_of,
        "backups_and_exports": [str(copy) for copy in copies if copy.exists()],
        "cleaned": [str(copy) for copy in cleaned if copy.exists()],
        "deleted": [str(copy) for copy in cleaned if not copy.exists()],
    }


def _clear_studio(workspace: Workspace) -> dict[str, Any]:
    """Deletes the forgotten tasks in Label Studio, and returns what is left there."""
    from cryloop_labeling.studio.connect import open_studio

    folder, facts, settings = workspace.folder, workspace.store.facts, workspace.settings
    tasks = facts.tasks_to_delete
    has_server = bool(settings.studio.url) or (folder / "studio" / "data").exists()
    if has_server and (tasks or facts.excerpts_to_delete):
        with (
            suppress(UserError),  # if it cannot be reached now, the next push does this
            open_studio(folder, workspace.store, settings) as (studio, _),
            workspace.lock("round"),
        ):
            studio.erase_forgotten()
    # Label Studio stops serving a deleted upload, but leaves its file on the disk.
    files = [f"media/upload/*/*{task}*" for task in tasks]
    return {
        "tasks_left_in_label_studio": len(facts.tasks_to_delete) if has_server else 0,
        "excerpts_still_served": facts.excerpts_to_delete,
        "files_on_your_server": files if settings.studio.url else [],
    }
