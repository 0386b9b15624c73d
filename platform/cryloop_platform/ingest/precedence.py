"""Whose id counts where sources give one file different ids.

The source that came to the project later decides, so ingesting an earlier one again undoes no
correction. The project's own exports only repeat what it knew once, and yield to all others.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.rows import Row
from cryloop_platform.store import Store
from cryloop_platform.store.sources import SourceRecord

IS_EXPORT = "is_export"  # the option of a source that this project wrote


def with_deciding_ids(
    store: Store, path: Path, is_export: bool, rows: Sequence[Row], result: Ingested
) -> Sequence[Row]:
    """Returns the rows of the source at `path`, with a stronger source's id where one differs."""
    if not (stronger := _stronger_sources(store, path, is_export)):
        return rows
    recordings = {recording.path: recording for recording in store.recordings.all().values()}
    named = {name: store.infants.named(name) for name in {row.infant for row in rows}}
    owners: dict[tuple[Path, str], str] = {}
    for file, name in dict.fromkeys((row.path, row.infant) for row in rows):
        recording, infant = recordings.get(file), named[name]
        if not recording or (infant and infant.id == recording.infant):
            continue
        listing = stronger.keys() & {entry.source for entry in store.labels.about(recording.hash)}
        if listing and recording.is_in_place():
            owners[file, name] = owner = store.infants.get(recording.infant).name
            result.remark(
                file,
                f"stays under infant {owner} and not {name}, as {stronger[max(listing)].path} "
                "lists it too; correct that or withdraw it, and then ingest this again",
            )
    # A row's split is about the infant that the row names.
    return [
        replace(row, infant=owners[row.path, row.infant], split="")
        if (row.path, row.infant) in owners
        else row
        for row in rows
    ]


def _stronger_sources(store: Store, path: Path, is_export: bool) -> dict[int, SourceRecord]:
    sources = [source for source in store.sources.all() if source.kind == "recordings"]
    own_place = next((at for at, s in enumerate(sources) if s.path == path), len(sources))
    return {
        source.id: source
        for place, source in enumerate(sources)
        if place != own_place
        and (not source.options.get(IS_EXPORT), place) > (not is_export, own_place)
        and not source.is_from_format_1
        and not source.is_gone()
    }
