"""Files into recordings: new ones, moved ones and copies."""

from collections.abc import Container
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.ingest.probe import File
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.sources import Row
from cryloop_platform.store import Store
from cryloop_platform.store.records import Recording
from cryloop_platform.store.sources import SourceRecord


class RecordingRegister:
    """Enters one source's files in the store. `listed` holds all the paths that it names."""

    def __init__(self, store: Store, listed: Container[Path], result: Ingested) -> None:
        self.store = store
        self.listed = listed
        self.result = result
        self.moved: set[str] = set()  # the hashes of the recordings found in a new place

    def enter(self, source: SourceRecord, file: File, row: Row, infant: int) -> bool:
        """Enters a file, and returns whether its recording is new. A `UserError` skips it."""
        stored = self.store.recordings.find(file.hash)
        if not stored:
            self._add(source, file, row.path, infant)
            return True
        is_here = stored.path == row.path
        is_copy = not is_here and stored.is_in_place() and self._is_still_listed(stored, source)
        if not is_here and not is_copy:
            self.moved.add(file.hash)
            self.result.moved += 1
        if not is_copy and (row.path, file.stamp) != (stored.path, stored.stamp):
            self.store.recordings.relocate(stored.id, row.path, file.stamp)
        if stored.infant != infant:
            owner = self.store.infants.get(stored.infant).name
            raise UserError(
                f"a duplicate of {stored.path}, which is under infant {owner} and not {row.infant}"
            )
        if is_copy:
            self.result.skip(row.path, f"a duplicate of {stored.path}")
        return False

    def _add(self, source: SourceRecord, file: File, path: Path, infant: int) -> None:
        info = file.info
        self.store.recordings.add(
            Recording(
                file.hash,
                path,
                file.stamp,
                source.name,
                info.samples,
                info.codec,
                info.sample_rate,
                infant,
            )
        )
        self.result.added += 1

    def _is_still_listed(self, stored: Recording, source: SourceRecord) -> bool:
        """Returns whether this source or another still wants the recording where it is."""
        said = self.store.labels.about(stored.hash)
        return stored.path in self.listed or any(entry.source != source.id for entry in said)
