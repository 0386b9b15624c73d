"""The sources that a project has ingested: listing them, and withdrawing one."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from cryloop.workspace.core import Workspace
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.reconcile import Reconciler
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.io.tables.frames import IN_MEMORY


def list_sources(workspace: Workspace) -> dict[str, Any]:
    """Returns the sources that now say anything, in the order in which they count."""
    store, rows = workspace.store, []
    for source in store.sources.all():
        if said := store.labels.of_source(source.id):
            rows.append(
                {
                    "path": str(source.path),
                    "kind": source.kind,
                    "is_gone": source.is_gone(),
                    "infants": len({statement.subject.infant for statement in said}),
                    "recordings": len({statement.subject.recording for statement in said} - {None}),
                    "labels": len({statement.subject for statement in said if statement.is_label}),
                }
            )
    return {"sources": rows}


def withdraw_source(workspace: Workspace, path: Path) -> dict[str, Any]:
    """Withdraws all that a source says, and returns what changed, as `ingest` does.

    Answers and splits stay. Ingesting the source again brings the rest back.
    """
    store = workspace.store
    path = IN_MEMORY if str(path) == "DataFrame" and not path.exists() else path
    sources = [source for source in store.sources.all() if source.path in (path, path.resolve())]
    if not sources:
        raise UserError(f"{path} is no source of this project. `cryloop sources` lists them.")
    reconciler = Reconciler(store, workspace.settings.clips, Ingested())
    with store.transaction():
        for source in sources:
            for topic in store.labels.topics_of(source.id):
                reconciler.replace(source.id, topic, ())
            store.sources.set_options(source.id, {})
        watched = store.facts.source
        if watched and Path(watched["path"]).resolve() == path.resolve():
            store.facts.source = None
    return asdict(reconciler.result)
