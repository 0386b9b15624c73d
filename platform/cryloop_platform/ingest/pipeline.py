"""Rows into the store: recordings by content, their clips, and the labels that came with them."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from cryloop_platform.config.settings import Settings
from cryloop_platform.data.windowing import TOO_SHORT, clip_key, cut
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.infants import enrol_and_split
from cryloop_platform.ingest.label_map import LabelMap
from cryloop_platform.ingest.probe import File, read_files
from cryloop_platform.ingest.sources import Row, Skipped
from cryloop_platform.io import annotations
from cryloop_platform.io.annotations.marks import END_SLACK_S
from cryloop_platform.io.audio import MIN_SAMPLES, RATE, Span
from cryloop_platform.io.tables import normalize_key
from cryloop_platform.store import Store
from cryloop_platform.store.records import Label, Recording, Region, Subject

_LONGEST_CLIP = 30 * RATE
_COMMIT_EVERY_S = 2


@dataclass
class Ingested:
    added: int = 0  # recordings
    clips: int = 0
    labels: int = 0
    moved: int = 0
    skipped: list[Skipped] = field(default_factory=list)


class Ingest:
    """One pass over rows. It commits as it goes, so the loop can use what is in and a second pass resumes."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        source: str,
        label_map: LabelMap,
        marks: annotations.Finder,
    ) -> None:
        self.store, self.settings, self.source, self.label_map, self.marks = (
            store,
            settings,
            source,
            label_map,
            marks,
        )
        self.result = Ingested()
        self.imported = store.labels.current()
        self.claimed: dict[Subject, tuple[Label, str] | None] = {}  # None once two rows disagree

    def run(self, rows: Sequence[Row]) -> Iterator[int]:
        """Yields the number of files done, after each commit."""
        rows = [row for row in rows if not row.span_s or self.label_map.keeps(row.label)]
        self._check_labels(rows)
        self.infants = enrol_and_split(self.store, self.settings, rows, self.label_map)
        files, lost = _across_infants(rows), self._retire_lost()
        read = read_files(self.store, [own[0].path for own in files])
        waiting, committed = [], time.monotonic()
        for done, pair in enumerate(zip(files, read, strict=True), 1):
            waiting.append(pair)
            if done == len(files) or time.monotonic() - committed > _COMMIT_EVERY_S:
                self._commit(waiting)
                yield done
                waiting, committed = [], time.monotonic()
        self._save_labels()
        for recording, file in lost.items():
            if not self.store.clips.any_of(recording):
                reason = "what was ingested here has gone or changed; its labels wait until it is ingested again"
                self.result.skipped.append(Skipped(str(file.path), reason))

    def _retire_lost(self) -> dict[int, Recording]:
        """A file that was deleted, or read while half copied, must not stall the loop. Only its clips go."""
        lost = {
            file.id: file
            for file in self.store.recordings.in_use(self.source)
            if not file.is_in_place()
        }
        self.store.clips.remove_of(lost)
        return lost

    def _check_labels(self, rows: Sequence[Row]) -> None:
        """Before anything is written, so that mending the file and running again is all it takes."""
        first: dict[object, tuple[int, Row]] = {}
        by_infant = self.settings.level == "infant"
        for row in rows:
            if (class_id := self.label_map.class_of(row.label, row.where)) is not None:
                earlier_class, earlier = first.setdefault(
                    normalize_key(row.infant) if by_infant else (row.path, row.span_s),
                    (class_id, row),
                )
                if earlier_class != class_id:
                    what = f"infant {row.infant}" if by_infant else row.path.name
                    raise UserError(
                        f"{row.where} labels {what} {row.label!r}, but {earlier.where} labels it {earlier.label!r}."
                    )

    def _commit(self, files: list[tuple[list[Row], File | Skipped]]) -> None:
        with self.store.transaction():
            for rows, file in files:
                if isinstance(file, Skipped):
                    self.result.skipped.append(file)
                    continue
                try:
                    self._add(file, rows)
                except UserError as error:
                    self._skip(rows[0], str(error))

    def _skip(self, row: Row, reason: str) -> None:
        self.result.skipped.append(Skipped(str(row.path), reason))

    def _add(self, file: File, rows: list[Row]) -> None:
        row = rows[0]
        infant = self.infants.get(normalize_key(row.infant))
        if infant is None or self.store.forgotten.holds(file.hash):
            raise UserError("its infant was forgotten")
        rows, regions = self._annotated(file, rows)
        recording = self._recording(file, row, infant)
        if regions is not None:
            self._claim(
                Label(Subject(infant, file.hash, 0, file.info.samples), None, regions, self.source),
                row,
            )
        for row in rows:
            if span := self._span(row, file.info.samples):
                self._add_clips(recording, file.hash, span, row)
                if (class_id := self.label_map.class_of(row.label, row.where)) is not None:
                    subject = (
                        Subject(infant)
                        if self.settings.level == "infant"
                        else Subject(infant, file.hash, *span)
                    )
                    self._claim(Label(subject, class_id, None, self.source), row)

    def _annotated(
        self, file: File, rows: list[Row]
    ) -> tuple[list[Row], tuple[Region, ...] | None]:
        """The rows that become clips and, at the region level, the regions that cover the whole recording."""
        row, level = rows[0], self.settings.level
        marked = [row for row in rows if row.span_s]
        found = (
            None
            if marked or (level == "infant" and not self.label_map.only)
            else self.marks.find(row.path)
        )
        if found:
            marks = annotations.read(found, file.info.samples / RATE, file.info.sample_rate)
            kept = [mark for mark in marks if self.label_map.keeps(mark.label)]
            marked = [
                replace(row, where=found.name, span_s=(mark.start_s, mark.end_s), label=mark.label)
                for mark in kept
            ]
        elif not marked:
            if self.label_map.only and level != "region":
                raise UserError("--only needs an annotation file, and it has none")
            return rows, None
        classes = [self.label_map.class_of(mark.label, mark.where) for mark in marked]
        if level != "region":
            # A recording's own label, such as a diagnosis, goes to the spans whose label only chose them.
            relabelled = [
                replace(m, label=row.label) if found and c is None else m
                for m, c in zip(marked, classes, strict=True)
            ]
            return relabelled if found else rows, None
        times = [_samples(mark, file.info.samples) for mark in marked]
        regions = [
            Region(*span, class_id)
            for span, class_id in zip(times, classes, strict=True)
            if class_id is not None
        ]
        return [replace(row, span_s=None, label="")], tuple(sorted(regions))

    def _recording(self, file: File, row: Row, infant: int) -> int:
        store = self.store
        if not (stored := store.recordings.find(file.hash)):
            self.result.added += 1
            info = file.info
            return store.recordings.add(
                Recording(
                    file.hash,
                    row.path,
                    file.stamp,
                    self.source,
                    info.samples,
                    info.codec,
                    info.sample_rate,
                    infant,
                )
            )
        recording, path = stored.id, stored.path
        is_here = path == row.path
        is_copy = not is_here and stored.is_in_place()
        if not is_copy:
            self.result.moved += not is_here
            store.recordings.relocate(recording, row.path, file.stamp)
        if stored.infant != infant:
            owner = store.infants.get(stored.infant).name
            raise UserError(
                f"a duplicate of {path}, which is under infant {owner} and not {row.infant}"
            )
        if is_copy:
            self._skip(row, f"a duplicate of {path}")
        return recording

    def _span(self, row: Row, samples: int) -> Span | None:
        start, stop = _samples(row, samples)
        if row.span_s and row.span_s[1] > samples / RATE + END_SLACK_S:
            self._skip(
                row,
                f"{row.where}: the span ends at {row.span_s[1]:g} s, and the audio at {samples / RATE:g} s",
            )
        elif stop - start < MIN_SAMPLES:
            self._skip(row, f"{row.where}: the span at {start / RATE:g} s is {TOO_SHORT}")
        else:
            return start, stop
        return None

    def _add_clips(self, recording: int, content: str, span: Span, row: Row) -> None:
        is_cut = not row.span_s
        spans = (
            cut(*span, self.settings.clips)
            if is_cut or span[1] - span[0] > _LONGEST_CLIP
            else [span]
        )
        clips = {clip_key(content, span): span for span in spans}
        if is_cut:
            self.store.clips.remove(self.store.clips.cut_keys(recording) - clips.keys())
        self.result.clips += self.store.clips.add(recording, clips, is_cut)
        if row.metadata:
            self.store.clips.update_metadata(clips, row.metadata)

    def _claim(self, label: Label, row: Row) -> None:
        earlier = self.claimed.setdefault(label.subject, (label, row.where))
        if earlier and earlier[0] != label:
            self._skip(
                row,
                f"{row.where} and {earlier[1]} give the same audio two labels, so it gets neither",
            )
            self.claimed[label.subject] = None

    def _save_labels(self) -> None:
        """A file may correct what it said before. It may not overrule another file."""
        new = []
        for label, where in filter(None, self.claimed.values()):
            stored = self.imported.get(label.subject)
            if stored and replace(stored, source=self.source) == label:
                continue
            if stored and stored.source != self.source:
                self.result.skipped.append(
                    Skipped(
                        where,
                        f"its label differs from the one in {stored.source}, which stays; correct that file",
                    )
                )
            else:
                new.append(label)
        self.store.labels.add(new)
        self.result.labels += len(new)


def _samples(row: Row, samples: int) -> Span:
    return (
        (round(row.span_s[0] * RATE), min(round(row.span_s[1] * RATE), samples))
        if row.span_s
        else (0, samples)
    )


def _across_infants(rows: Sequence[Row]) -> list[list[Row]]:
    """Rows by file, every infant's first file first, so that an early sample is a broad one."""
    files = defaultdict(list)
    for row in rows:
        files[normalize_key(row.infant), row.path].append(row)
    seen: Counter[str] = Counter()
    turns = {}
    for infant, path in files:
        turns[infant, path] = seen[infant]
        seen[infant] += 1
    return [files[key] for key in sorted(files, key=turns.__getitem__)]
