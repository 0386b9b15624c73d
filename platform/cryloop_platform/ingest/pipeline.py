"""One pass over a source, after which the project agrees with it as it now stands.

`Ingest.begin` does all that can be refused, in one transaction. `Ingest.run` reads the files and
commits new recordings as it goes, so that the loop can use them and a second pass resumes. Its
last step settles what was known before, and withdraws what the source no longer says.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cryloop_platform.config.settings import Settings
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.annotation_files import AnnotationFiles
from cryloop_platform.ingest.enrolment import enrol
from cryloop_platform.ingest.label_map import MEANINGS, LabelMap, Meanings
from cryloop_platform.ingest.precedence import IS_EXPORT, with_deciding_ids
from cryloop_platform.ingest.probe import File, as_stored, read_files, read_missing_sounds
from cryloop_platform.ingest.reconcile import Reconciler
from cryloop_platform.ingest.recordings import RecordingRegister
from cryloop_platform.ingest.repeats import search_repeats
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.sources import Row, Skipped
from cryloop_platform.ingest.splits import deal_splits
from cryloop_platform.ingest.statements import StatementReader, reviewed_span
from cryloop_platform.ingest.succession import ADDS_ONLY, Said, take_over
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.io.tables.frames import IN_MEMORY
from cryloop_platform.store import Store
from cryloop_platform.store.labels import Statement, Topic
from cryloop_platform.store.records import Recording
from cryloop_platform.store.sources import SourceKind, SourceRecord

_COMMIT_EVERY_S = 2  # an interruption costs this much reading at most
_TOPICS_A_COMMIT = 1000  # few enough that other writers never wait long


class Ingest:
    """Ingests a manifest or a folder.

    Args:
        path: the source, resolved.
        options: how it is read, which is stored with it.
        result: gets the counts, and all that was skipped.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        path: Path,
        options: dict[str, Any],
        label_map: LabelMap,
        annotation_files: AnnotationFiles,
        result: Ingested,
    ) -> None:
        self.store = store
        self.settings = settings
        self.path = path
        self.options = options
        self.label_map = label_map
        self.result = result
        self.reader = StatementReader(settings.level, label_map, annotation_files, result)
        self.reconciler = Reconciler(store, settings.clips, result)
        self.is_new = store.sources.find("recordings", path) is None
        self.said: dict[Topic, list[Statement]] = defaultdict(list)
        self.saved: set[Topic] = set()  # the topics of `said` that the store has as they are

    def begin(self, rows: Sequence[Row]) -> None:
        """Checks the rows and enrols their infants, or raises a `UserError`."""
        if self.settings.level != "region":
            rows = [row for row in rows if self._is_a_clip(row)]
        self._check_labels(rows)
        is_export = self.options.get(IS_EXPORT, False)
        rows = with_deciding_ids(self.store, self.path, is_export, rows, self.result)
        self.files = _across_infants(rows)
        listed = {own[0].path for own in self.files}
        names = [own[0].infant for own in self.files]
        certain = {own[0].infant for own in self.files if own[0].is_id_a_path}
        self.infants = enrol(self.store, self.settings, names, listed, certain)
        rows_of: dict[int, list[Row]] = defaultdict(list)
        for own in self.files:
            if infant := self.infants.get(normalize_key(own[0].infant)):
                rows_of[infant] += own
        self.newly_drawn = deal_splits(
            self.store, self.settings, rows_of, self.label_map, self.result
        )
        self.register = RecordingRegister(self.store, listed, self.result)

    def run(self) -> Iterator[int]:
        """Reads the files. Yields the number that are done, each time that more are safely in."""
        marked = set(self.store.identity.tainted_rounds())
        read_missing_sounds(self.store)
        read = read_files(self.store, [own[0].path for own in self.files])
        waiting, committed_at = [], time.monotonic()
        for done, pair in enumerate(zip(self.files, read, strict=True), 1):
            waiting.append(pair)
            if done < len(self.files) and time.monotonic() - committed_at > _COMMIT_EVERY_S:
                self._commit(waiting)
                yield done
                waiting, committed_at = [], time.monotonic()
        self._commit(waiting)
        self._finish()
        self.register.reassignment.finish()
        if not self.options.get(ADDS_ONLY):  # for a trickle of files, the next round searches
            self.result.repeats = search_repeats(
                self.store, self.newly_drawn, self.result.duplicate_ids
            )
        self.result.models_marked = sorted(set(self.store.identity.tainted_rounds()) - marked)
        yield len(self.files)

    def _is_a_clip(self, row: Row) -> bool:
        if not row.label and reviewed_span(row):  # a region project found nothing there
            return False
        return not row.span_s or self.label_map.keeps(row.label)

    def _check_labels(self, rows: Sequence[Row]) -> None:
        """Refuses unknown labels, and two labels for one clip or infant."""
        first: dict[object, tuple[int, Row]] = {}
        by_infant = self.settings.level == "infant"
        for row in rows:
            reviewed_span(row)  # refuses what is no number
            if row.span_s and not self.label_map.keeps(row.label):
                continue
            if (class_id := self.label_map.class_of(row.label, row.where)) is None:
                continue
            about = normalize_key(row.infant) if by_infant else (row.path, row.span_s)
            earlier_class, earlier = first.setdefault(about, (class_id, row))
            if earlier_class != class_id:
                what = f"infant {row.infant}" if by_infant else row.path.name
                raise UserError(
                    f"{row.where} labels {what} {row.label!r}, "
                    f"but {earlier.where} labels it {earlier.label!r}."
                )

    def _noted_source(self) -> SourceRecord:
        """Returns the source, after storing its options."""
        source = self.store.sources.find_or_add("recordings", self.path)
        # What was ingested before stands until the last step, and so do its meanings.
        meanings = self.label_map.meanings | source.options.get(MEANINGS, {})
        self.store.sources.set_options(source.id, self.options | {MEANINGS: meanings})
        return source

    def _commit(self, files: list[tuple[list[Row], File | Skipped]]) -> None:
        with self.store.transaction():
            source = self._noted_source()
            for rows, file in files:
                if isinstance(file, Skipped):
                    self.result.skipped.append(file)
                    continue
                try:
                    self._add(source, file, rows)
                except UserError as error:
                    self.result.skip(rows[0].path, str(error))
            self.store.sources.remove_if_unused(source.id)

    def _add(self, source: SourceRecord, file: File, rows: list[Row]) -> None:
        infant = self.infants.get(normalize_key(rows[0].infant))
        file = as_stored(self.store, file)
        if infant is None and (stored := self.store.recordings.find(file.hash)):
            raise UserError(
                "its infant was forgotten, but the project has it under "
                f"{self.store.infants.get(stored.infant).name}. To erase it, ingest it under "
                "a new id, and forget that"
            )
        if infant is None or any(map(self.store.forgotten.holds, file.identifiers)):
            raise UserError("its infant was forgotten")
        statements = self.reader.read(file, rows, infant)
        is_new = self.register.enter(source, file, rows[0], infant)
        for statement in statements:
            self.said[statement.subject.recording or infant].append(statement)
        if is_new:
            self.reconciler.replace(source.id, file.hash, self.said[file.hash])
            self.saved.add(file.hash)
        else:
            self.saved.discard(file.hash)

    def _finish(self) -> None:
        store = self.store
        with store.transaction():
            source = self._noted_source()
            take_over(self.reconciler, source, self.said, self.is_new, self.register.moved)
            unsaid = [t for t in store.labels.topics_of(source.id) if t not in self.said]
            kept = _earlier_rows(store, source, self.said)
        for topic in kept.keys() & self.said.keys():
            self.said[topic] += kept[topic]
        if self.options.get(ADDS_ONLY) or kept:
            unsaid = []
        due = self.said.keys() - self.saved
        # Infants come first, so that no round trains on the clips of one who is to be left out.
        self._replace(sorted(topic for topic in due if isinstance(topic, int)))
        self._replace(sorted(topic for topic in due if isinstance(topic, str)))

        dropped = [topic for topic in unsaid if isinstance(topic, str)]
        with store.transaction():
            recordings = filter(None, map(store.recordings.find, dropped))
            waiting = {r.hash: r.infant for r in recordings if self._waits(r)}
        self._replace([content for content in dropped if content not in waiting])
        # A diagnosis waits with the audio, where that was all of the infant's.
        unheard = set(waiting.values()) - store.infants.with_clips() if waiting else set()
        self._replace([t for t in unsaid if isinstance(t, int) and t not in unheard])
        if not kept:  # earlier rows stand with the meanings that they had
            store.sources.set_options(source.id, self.options | {MEANINGS: self.label_map.meanings})
        store.sources.remove_if_unused(source.id)

    def _replace(self, topics: Sequence[Topic]) -> None:
        """Stores what the source now says on these topics, which may be nothing."""
        for at in range(0, len(topics), _TOPICS_A_COMMIT):
            with self.store.transaction():
                source = self.store.sources.find_or_add("recordings", self.path)
                for topic in topics[at : at + _TOPICS_A_COMMIT]:
                    self.reconciler.replace(source.id, topic, self.said.get(topic, ()))

    def _waits(self, recording: Recording) -> bool:
        """Sets a recording aside if its file has gone or changed, and returns whether it did.

        What the source said about it stays, for when it turns up in another place.
        """
        if recording.is_in_place():
            return False
        if not self.path.is_dir() and recording.path not in self.register.listed:
            return False
        if self.store.clips.any_of(recording.id):
            self.reconciler.refresh(recording.hash)
            self.result.skip(
                recording.path,
                "what was ingested here has gone or changed; "
                "its labels wait until it is ingested again",
            )
        return True


def replace_source(
    reconciler: Reconciler,
    kind: SourceKind,
    path: Path,
    said: Said,
    meanings: Meanings | None = None,
) -> None:
    """Makes `said` all that the source at a resolved path says, in one transaction.

    `meanings` are those of its labels, as `LabelMap` noted them.
    """
    store = reconciler.store
    with store.transaction():
        is_new = store.sources.find(kind, path) is None
        source = store.sources.find_or_add(kind, path)
        take_over(reconciler, source, said, is_new)
        kept = _earlier_rows(store, source, said)
        earlier = source.options.get(MEANINGS, {}) if kept else {}
        store.sources.set_options(source.id, {MEANINGS: dict(meanings or {}) | earlier})
        for topic in dict.fromkeys([*said, *store.labels.topics_of(source.id)]):
            reconciler.replace(source.id, topic, [*said.get(topic, ()), *kept.get(topic, ())])
        store.sources.remove_if_unused(source.id)


def _earlier_rows(store: Store, source: SourceRecord, said: Said) -> Said:
    """Returns what earlier DataFrames said about other clips than `said` names. A file keeps none.

    A DataFrame has no path to tell a new version from a next batch. So each corrects the clips
    that it names, and leaves all others as they are.
    """
    kept = defaultdict(list)
    for old in store.labels.of_source(source.id) if source.path == IN_MEMORY else ():
        kept[old.subject.recording or old.subject.infant].append(old)
    for topic in kept.keys() & said.keys():
        spans = {new.subject.span for new in said[topic]}
        kept[topic] = [old for old in kept[topic] if old.subject.span not in spans]
    return {topic: rows for topic, rows in kept.items() if rows}


def _across_infants(rows: Sequence[Row]) -> list[list[Row]]:
    """Returns rows by file, each infant's first file first, so that an early sample is broad."""
    files = defaultdict(list)
    for row in rows:
        files[normalize_key(row.infant), row.path].append(row)
    seen: Counter[str] = Counter()
    turns = {}
    for infant, path in files:
        turns[infant, path] = seen[infant]
        seen[infant] += 1
    return [files[key] for key in sorted(files, key=turns.__getitem__)]
