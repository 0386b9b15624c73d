"""`infants`: see who was recorded, and mend an id."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import PurePath
from typing import Any

from cryloop.workspace.core import Workspace
from cryloop_platform.ingest import mending, repeats
from cryloop_platform.ingest.reconcile import Reconciler
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.store import Store
from cryloop_platform.store.records import Infant

_EXAMPLES = 2  # files shown beside an id


@dataclass(frozen=True)
class InfantRow:
    """One infant, as `ingest` and `infants` show it."""

    infant: str
    split: str | None
    recordings: int
    clips: int
    examples: list[str]  # the last two parts of a few paths
    former_ids: list[str]
    excluded: str | None  # the diagnosis that leaves the infant out


def infant_rows(store: Store, infants: Iterable[Infant]) -> list[dict[str, Any]]:
    """Returns an `InfantRow` for each infant, as a dictionary."""
    files, former = defaultdict(list), defaultdict(list)
    for infant, path, clips in store.identity.contents():
        files[infant].append((path, clips))
    for name, infant in store.identity.former_names():
        former[infant].append(name)
    rows = (
        InfantRow(
            infant=infant.name,
            split=infant.split,
            recordings=len(files[infant.id]),
            clips=sum(clips for _, clips in files[infant.id]),
            examples=[
                "/".join(PurePath(path).parts[-2:]) for path, _ in files[infant.id][:_EXAMPLES]
            ],
            former_ids=former[infant.id],
            excluded=infant.excluded,
        )
        for infant in infants
    )
    return list(map(vars, rows))


def list_infants(workspace: Workspace) -> dict[str, Any]:
    """Returns every infant, the sounds that two of them share, and the rounds that are marked."""
    store = workspace.store
    return {
        "infants": infant_rows(store, store.infants.all()),
        "repeats": list(map(asdict, repeats.describe(store, store.sounds.repeats()))),
        "models_marked": store.identity.tainted_rounds(),
    }


def merge(workspace: Workspace, name: str, into: str) -> dict[str, Any]:
    """Makes two infants one. Returns it, and the rounds that were scored on one of its halves."""
    store, result = workspace.store, Ingested()
    with workspace.lock("round"):
        marked = set(store.identity.tainted_rounds())
        with store.transaction():
            infant = mending.merge_infants(store, name, into)
            Reconciler(store, workspace.settings.clips, result).refresh(infant.id)
        store.ledger.save()
        newly_marked = [n for n in store.identity.tainted_rounds() if n not in marked]
    classes = store.classes.names()
    stated = {entry.statement.class_id for entry in store.labels.about(infant.id)}
    return infant_rows(store, [store.infants.get(infant.id)])[0] | {
        "diagnoses": sorted(classes[class_id] for class_id in stated if class_id is not None),
        "models_marked": newly_marked,
    }


def rename(workspace: Workspace, name: str, new_name: str) -> dict[str, Any]:
    """Gives an infant another id, and returns it."""
    with workspace.lock("round"):
        infant = mending.rename_infant(workspace.store, name, new_name)
        workspace.store.ledger.save()
    return infant_rows(workspace.store, [infant])[0]
