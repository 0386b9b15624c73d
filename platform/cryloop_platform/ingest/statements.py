"""What a source says about one file: its rows and its annotation file, as statements."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from cryloop_platform.data.spans import joined, regions_within, without
from cryloop_platform.data.windowing import TOO_SHORT, span_in_samples
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.annotation_files import AnnotationFiles
from cryloop_platform.ingest.label_map import LabelMap, normalize_label
from cryloop_platform.ingest.probe import File
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.ingest.sources import Row
from cryloop_platform.io import annotations
from cryloop_platform.io.audio import MIN_SAMPLES, RATE, Span
from cryloop_platform.io.tables import number
from cryloop_platform.store.labels import Statement
from cryloop_platform.store.records import Region, Subject
from cryloop_platform.system.files import file_stamp

# A file with regions has reviewed all of its recording, unless it uses one of these.
REVIEWED_COLUMNS = ("reviewed_start", "reviewed_end")  # the reviewed stretch around a row's span
UNREVIEWED = "(unreviewed)"  # the label of a stretch about which nothing is known

# A row with `WINDOWS` in this column stands for its whole recording, although it has times.
READ_AS_COLUMN = "read_as"
WINDOWS = "windows"
WINDOWS_MARK = f"({WINDOWS})"  # says the same in an annotation file, as a span of its own

_ROUNDING = RATE // 1000  # ELAN keeps whole milliseconds, so a stretch this short is no review


def dump_metadata(columns: Mapping[str, str]) -> str:
    """Returns a row's other columns as a statement holds them."""
    return json.dumps(columns, sort_keys=True) if columns else "{}"


def reviewed_span(row: Row) -> Span | None:
    """Returns the stretch that a row's `REVIEWED_COLUMNS` give, if it has them."""
    if not any(column in row.metadata for column in REVIEWED_COLUMNS):
        return None
    start, end = (number(row.metadata.get(column, ""), row.where) for column in REVIEWED_COLUMNS)
    return round(start * RATE), round(end * RATE)


def outdated(versions: Iterable[str | None], present: Iterable[str | None]) -> set[str]:
    """Returns those `Statement.annotation` values whose file was deleted, or was read anew since.

    `present` holds the values of what has just been read. A file whose folder is gone may only be
    on a disk that is not mounted, and does not count as deleted.
    """
    latest = {version.partition("|")[2]: version for version in set(present) if version}
    result = set()
    for version in filter(None, set(versions)):
        path = Path(version.partition("|")[2])
        is_deleted = path.parent.is_dir() and not path.exists()
        if is_deleted or latest.get(str(path), version) != version:
            result.add(version)
    return result


class StatementReader:
    """Reads files' rows and annotations at a project's level. It writes nothing to the store."""

    def __init__(
        self, level: str, label_map: LabelMap, files: AnnotationFiles, result: Ingested
    ) -> None:
        self.level = level
        self.label_map = label_map
        self.files = files
        self.result = result

    def read(self, file: File, rows: list[Row], infant: int) -> list[Statement]:
        """Returns what the rows that name one file say. A `UserError` skips that file."""
        whole = Subject(infant, file.hash, 0, file.info.samples)
        for reason in file.info.remarks:
            self.result.remark(rows[0].path, reason)
        has_spans = any(row.span_s for row in rows)
        if has_spans or not (path := self._annotation_file(rows[0])):
            return self._statements(file, whole, rows, None)
        version = f"{file_stamp(path)}|{path.resolve()}"
        said = self._statements(file, whole, rows, self._marks(file, rows[0], path))
        return [s._replace(annotation=version) if s.subject.recording else s for s in said]

    def _statements(
        self, file: File, whole: Subject, rows: list[Row], marks: list[Row] | None
    ) -> list[Statement]:
        has_spans = any(row.span_s for row in rows)
        if self.level == "region" and (has_spans or marks is not None):
            return self._reviews(file, whole, rows + (marks or []))
        if self.level != "region" and not has_spans:
            rows = self._clip_rows(rows, marks)
        return [statement for row in rows for statement in self._of_row(file, whole, row)]

    def _annotation_file(self, row: Row) -> Path | None:
        if self.level == "infant" and not self.label_map.only:
            return None
        if not (path := self.files.find(row.path)):
            for notes in self.files.notes_on(row.path):
                self.result.remark(notes, "holds no spans, so it was taken for notes and not read")
        return path

    def _marks(self, file: File, row: Row, path: Path) -> list[Row]:
        """Returns a row for each span in a recording's annotation file."""
        unread: list[str] = []
        marks = annotations.read(
            path,
            file.info.samples / RATE,
            file.info.sample_rate,
            audio_name=row.path.name,
            tiers=self.files.tiers,
            matters=self.label_map.keeps,
            remarks=unread,
        )
        for reason in unread:
            self.result.remark(path, reason)
        spans = [mark for mark in marks if normalize_label(mark.label) != WINDOWS_MARK]
        if len(spans) < len(marks):
            row = replace(row, metadata={**row.metadata, READ_AS_COLUMN: WINDOWS})
        return [
            replace(row, where=path.name, span_s=(mark.start_s, mark.end_s), label=mark.label)
            for mark in spans
        ]

    def _clip_rows(self, rows: list[Row], marks: list[Row] | None) -> list[Row]:
        """Returns the rows that become clips: the marked spans if any, else the whole file."""
        kept = [m for m in marks or () if self.label_map.keeps(m.label) and not _is_unreviewed(m)]
        if self.label_map.only and marks is None:
            raise UserError("--only needs an annotation file, and it has none")
        if self.label_map.only and not kept:
            raise UserError("its annotation file has no span that --only keeps")
        if not kept:
            if marks is not None:
                self.result.remark(rows[0].path, "its annotation file marks nothing")
            return rows
        if self.label_map.excludes(rows[0].label):
            return rows
        # A recording's own label, such as a diagnosis, goes to spans whose label only chose them.
        return [
            replace(mark, label=rows[0].label) if self._only_chooses(mark) else mark
            for mark in kept
        ]

    def _only_chooses(self, mark: Row) -> bool:
        class_id = self.label_map.class_of(mark.label, mark.where)
        return class_id is None and not self.label_map.excludes(mark.label)

    def _of_row(self, file: File, whole: Subject, row: Row) -> list[Statement]:
        if not (span := self._span(file, row)):
            return []
        if span[1] - span[0] < MIN_SAMPLES:
            reason = f"{row.where}: the span at {span[0] / RATE:g} s is {TOO_SHORT}"
            self.result.skip(row.path, reason)
            return []
        is_whole = not row.span_s or (
            row.metadata.get(READ_AS_COLUMN) == WINDOWS
            and whole.span[1] - (span[1] - span[0]) <= _ROUNDING
        )
        subject = whole if is_whole else Subject(whole.infant, file.hash, *span)
        clips: Literal["span", "windows"] = "windows" if is_whole else "span"
        class_id = self.label_map.class_of(row.label, row.where)
        excluded = row.label if self.label_map.excludes(row.label) else None
        metadata = _metadata(row)
        if self.level != "infant":
            return [Statement(subject, clips, class_id, None, excluded, metadata)]
        said = [Statement(subject, clips, metadata=metadata)]
        if class_id is not None or excluded:
            said.append(Statement(Subject(whole.infant), None, class_id, None, excluded))
        return said

    def _reviews(self, file: File, whole: Subject, rows: list[Row]) -> list[Statement]:
        """Returns the recording's windows, and each reviewed stretch with its regions."""
        regions, unreviewed, excluded = [], [], None
        for row in rows:
            if not row.span_s:
                excluded = row.label if self.label_map.excludes(row.label) else excluded
            elif span := self._span(file, row):
                if _is_unreviewed(row):
                    unreviewed.append(span)
                elif self.label_map.keeps(row.label):
                    class_id = self.label_map.class_of(row.label, row.where)
                    if class_id is not None:
                        regions.append(Region(*span, class_id))
        everything = (0, file.info.samples)
        if stated := [span for row in rows if (span := reviewed_span(row))]:
            unreviewed += without(everything, stated)
        # A region that someone has since drawn in an unreviewed stretch is known all the same.
        drawn = [(region.start, region.stop) for region in regions]
        said = [Statement(whole, "windows", excluded=excluded, metadata=_metadata(rows[0]))]
        for start, stop in joined(without(everything, unreviewed) + drawn):
            if stop - start > _ROUNDING:
                subject = whole._replace(start=start, stop=stop)
                said.append(Statement(subject, regions=regions_within((start, stop), regions)))
        return said

    def _span(self, file: File, row: Row) -> Span | None:
        """Returns a row's span in samples, or skips one that runs past the audio's end."""
        samples = file.info.samples
        if not row.span_s:
            return 0, samples
        try:
            return span_in_samples(row.span_s, samples)
        except UserError as error:
            self.result.skip(row.path, f"{row.where}: {error}")
            return None


def _is_unreviewed(row: Row) -> bool:
    return normalize_label(row.label) == UNREVIEWED


def _metadata(row: Row) -> str:
    own = (*REVIEWED_COLUMNS, READ_AS_COLUMN)
    return dump_metadata({name: cell for name, cell in row.metadata.items() if name not in own})
