"""Files into recordings: new ones, moved ones and copies."""

from collections.abc import Container
from pathlib import Path

from cryloop_platform.errors import UserError
from cryloop_platform.ingest.mending import Reassignment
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
        self.reassignment = Reassignment(store, result)
        self._entered: set[str] = set()  # the hashes of the recordings whose infant is settled

    def enter(self, source: SourceRecord, file: File, row: Row, infant: int) -> bool:
        """Enters a file, and returns whether its recording is new. A `UserError` skips it."""
        stored = self.store.recordings.find(file.hash)
        if not stored:
            self._add(source, file, row.path, infant)
            self._entered.add(file.hash)
            return True
        is_here = stored.path == row.path
        is_copy = not is_here and stored.is_in_place() and self._is_still_listed(stored, source)
        if is_copy:
            self.store.recordings.add_duplicate(stored.id, row.path, infant)
        elif not is_here:
            if stored.is_in_place():
                self.store.recordings.add_duplicate(stored.id, stored.path, infant)
            self.moved.add(file.hash)
            self.result.moved += 1
        if not is_copy and (row.path, file.stamp) != (stored.path, stored.stamp):
            self.store.recordings.relocate(stored.id, row.path, file.stamp)
        if stored.infant != infant:
            owner = self.store.infants.get(stored.infant).name
            if is_copy or file.hash in self._entered:
                is_silence = file.sound is not None and not file.sound.fingerprint
                if not is_silence:
                    self.result.duplicate_ids.append((owner, row.infant))
                what = "listed twice, and" if is_here else f"a duplicate of {stored.path}, which"
                raise UserError(f"{what} is under infant {owner} and not {row.infant}")
            self._remark_on_other_sources(stored, source, owner)
            self.reassignment.move(stored, infant)
        if is_copy:
            self.result.skip(row.path, f"a duplicate of {stored.path}")
        else:
            self._entered.add(file.hash)
        return False

    def _remark_on_other_sources(self, stored: Recording, source: SourceRecord, owner: str) -> None:
        others = {entry.source for entry in self.store.labels.about(stored.hash)} - {source.id}
        for other in map(self.store.sources.get, sorted(others)):
            if not other.is_from_format_1 and not other.is_gone():
                self.result.remark(
                    stored.path,
                    f"was under infant {owner}, and {other.path} lists it too; "
                    "correct that, or withdraw it",
                )

    def _add(self, source: SourceRecord, file: File, path: Path, infant: int) -> None:
        info = file.info
        recording = self.store.recordings.add(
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
        if file.sound:
            self.store.sounds.save({recording: file.sound})
        self.result.added += 1

    def _is_still_listed(self, stored: Recording, source: SourceRecord) -> bool:
        """Returns whether this source or another still wants the recording where it is."""
        said = self.store.labels.about(stored.hash)
        return stored.path in self.listed or any(entry.source != source.id for entry in said)
