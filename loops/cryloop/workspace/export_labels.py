"""`export labels`: a manifest, or one annotation file a recording, that `ingest` reads back."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.workspace import label_files
from cryloop.workspace.core import Workspace
from cryloop_labeling.consensus import settle
from cryloop_platform.data.labelled import Labelled, widest_first
from cryloop_platform.data.levels import level_of
from cryloop_platform.data.spans import joined, without
from cryloop_platform.data.windowing import LONGEST_CLIP
from cryloop_platform.errors import unknown
from cryloop_platform.ingest.label_map import check_cohort, normalize_label
from cryloop_platform.ingest.statements import (
    READ_AS_COLUMN,
    REVIEWED_COLUMNS,
    UNREVIEWED,
    WINDOWS,
    WINDOWS_MARK,
)
from cryloop_platform.io.annotations.marks import Mark
from cryloop_platform.io.audio import MIN_SAMPLES, RATE, Span
from cryloop_platform.store.records import Label, Recording, Region

# Why a label is not exported.
_AUDIO_GONE = "the audio has gone or changed"
_NOT_IN_STUDY = "the audio is outside the cohort, or in no source"


def export_labels(
    workspace: Workspace, out: Path, format: str, only: Sequence[str]
) -> dict[str, Any]:
    """Writes the labels, and never a pseudo-label.

    Args:
        out: a file for the format "csv", and a folder for the others.
        only: the classes to write. Default: all.

    Returns:
        The number of `labels` written, the number `left_out` for each reason, and the stale files
        that were `removed`.
    """
    label_files.check_format(out, format)
    classes, store = workspace.classes, workspace.store
    check_cohort(store, workspace.settings.cohort)
    wanted = _class_ids(only, classes)
    settled = settle(store)
    labelled = workspace.labelled(settled)
    labels = widest_first(settled.labels.values())
    by_hash = {recording.hash: recording for recording in labelled.corpus.recordings.values()}

    reviews = {by_hash[content]: own for content, own in labelled.reviews.items()}
    reviewed = {
        recording: joined(review.subject.span for review in own)
        for recording, own in reviews.items()
    }
    level = level_of(workspace.settings)
    if level.marks_regions:
        regions = {recording: drawn_regions(own) for recording, own in reviews.items()}
    else:
        regions = _labelled_spans(labelled, labels, by_clip=not level.labels_clips)
    marks = {
        recording: [_mark(r, classes[r.class_id]) for r in own if r.class_id in wanted]
        for recording, own in regions.items()
    }
    marks = {recording: own for recording, own in marks.items() if own or recording in reviewed}

    removed = []
    if format == "csv":
        _write_manifest(workspace, out, marks, reviewed, with_empty_stretches=not only)
    else:
        cut = _short_but_cut(workspace, marks)
        files = []
        for recording, own in marks.items():
            notes = _unreviewed(recording, reviewed) + [
                mark._replace(label=WINDOWS_MARK)
                for mark in own
                if (str(recording.path), mark.start_s, mark.end_s) in cut
            ]
            files.append((recording.path, recording.samples / RATE, own + notes))
        others = [recording.path for recording in by_hash.values()]
        removed = label_files.write_annotations(out, format, files, others, store.facts.id)
    workspace.note_export(out)
    return {
        "out": str(out),
        "labels": sum(map(len, marks.values())),
        "left_out": _left_out(labelled, labels, wanted),
        "removed": list(map(str, removed)),
    }


def _class_ids(only: Sequence[str], classes: Sequence[str]) -> set[int]:
    ids = {normalize_label(name): class_id for class_id, name in enumerate(classes)}
    for name in only:
        if normalize_label(name) not in ids:
            raise unknown("class", name, classes)
    return {ids[normalize_label(name)] for name in only or classes}


def _mark(span: Span | Region, label: str) -> Mark:
    return Mark(span[0] / RATE, span[1] / RATE, label)


def _labelled_spans(
    labelled: Labelled, labels: Sequence[Label], by_clip: bool
) -> dict[Recording, list[Region]]:
    """Returns each recording's labelled spans. `labels` holds the label of each unit.

    A label goes out as it came in: on its own span, whatever the windows are now. An infant's
    label goes on each of its clips or, without `by_clip`, on each of its recordings.
    """
    corpus = labelled.corpus
    covered: dict[tuple[int, int], list[Span]] = defaultdict(list)
    rows = np.flatnonzero(labelled.y >= 0)
    clips = corpus.clips[rows][["recording", "start", "stop"]].tolist()
    for unit, (number, start, stop) in zip(labelled.units[rows].tolist(), clips, strict=True):
        covered[unit, number].append((start, stop))

    from_files: dict[str, list[Region]] = defaultdict(list)
    for (unit, number), spans in covered.items():
        label = labels[unit]
        if label.subject.recording:
            spans = [label.subject.span] if label.source else []
        elif not by_clip:
            spans = [(min(start for start, _ in spans), max(stop for _, stop in spans))]
        content = corpus.recordings[number].hash
        from_files[content] += [Region(*span, label.class_id or 0) for span in spans]

    answered: dict[str, list[Region]] = defaultdict(list)
    for label in labels:
        if label.subject.recording and not label.source and label.class_id is not None:
            answered[label.subject.recording].append(Region(*label.subject.span, label.class_id))

    result = {}
    for number in np.unique(corpus.clips["recording"]).tolist():
        recording = corpus.recordings[number]
        answers = answered[recording.hash]
        result[recording] = answers + _around_answers(from_files[recording.hash], answers)
    return result


def _around_answers(spans: Iterable[Region], answers: Sequence[Region]) -> list[Region]:
    """Cuts out of each span the answers that lie in it and give another class."""
    answers = sorted(answers)
    starts = [answer.start for answer in answers]
    parts = []
    for start, stop, class_id in spans:
        near = answers[bisect.bisect_left(starts, start) : bisect.bisect_left(starts, stop)]
        holes = [(a.start, a.stop) for a in near if a.stop <= stop and a.class_id != class_id]
        left = without((start, stop), holes)
        parts += [Region(*span, class_id) for span in left if span[1] - span[0] >= MIN_SAMPLES]
    return parts


def drawn_regions(reviews: Sequence[Label]) -> list[Region]:
    """Returns a recording's regions. One that the edge between two reviews cut is one again."""
    edges = {review.subject.start for review in reviews}
    edges &= {review.subject.stop for review in reviews}
    regions: list[Region] = []
    ending_at: dict[tuple[int, int], int] = {}  # the place in `regions`, by stop and class
    for start, stop, class_id in sorted({r for review in reviews for r in review.regions or ()}):
        at = ending_at.pop((start, class_id), None) if start in edges else None
        if at is None:
            at = len(regions)
            regions.append(Region(start, stop, class_id))
        else:
            regions[at] = regions[at]._replace(stop=stop)
        ending_at[stop, class_id] = at
    return regions


def _unreviewed(recording: Recording, reviewed: Mapping[Recording, list[Span]]) -> list[Mark]:
    """Returns marks for what nobody reviewed, which would else read back as background."""
    if recording not in reviewed:
        return []
    gaps = without((0, recording.samples), reviewed[recording])
    return [_mark(gap, UNREVIEWED) for gap in gaps]


def _write_manifest(
    workspace: Workspace,
    out: Path,
    marks: Mapping[Recording, list[Mark]],
    reviewed: Mapping[Recording, list[Span]],
    with_empty_stretches: bool,
) -> None:
    """Writes a row for each mark, with its reviewed stretch if the marks alone would mislead.

    With `with_empty_stretches`, a reviewed stretch that holds no mark gets a row with no label.
    """
    is_plain = all(marks[r] and own == [(0, r.samples)] for r, own in reviewed.items())
    if is_plain:
        header: tuple[str, ...] = label_files.MANIFEST_COLUMNS
        rows = label_files.manifest_rows(workspace, marks)
        cut = _short_but_cut(workspace, marks)
        if any(row[:3] in cut for row in rows):
            header += (READ_AS_COLUMN,)
            rows = [(*row, WINDOWS if row[:3] in cut else "") for row in rows]
        is_noted = label_files.is_export(workspace, out)  # the first release kept no hash of it
        label_files.write_csv(out, header, rows, may_extend=is_noted)
        return
    with_empty, stretches_of_rows = {}, []
    for recording in sorted(reviewed, key=lambda recording: str(recording.path)):
        stretches = [_mark(span, "") for span in reviewed[recording]]
        used = {_stretch_of(mark, stretches) for mark in marks[recording]}
        empty = [s for s in stretches if s not in used] if with_empty_stretches else []
        with_empty[recording] = sorted(marks[recording] + empty)
        stretches_of_rows += [_stretch_of(mark, stretches) for mark in with_empty[recording]]
    rows = label_files.manifest_rows(workspace, with_empty)
    label_files.write_csv(
        out,
        (*label_files.MANIFEST_COLUMNS, *REVIEWED_COLUMNS),
        [(*row, s.start_s, s.end_s) for row, s in zip(rows, stretches_of_rows, strict=True)],
    )


def _short_but_cut(
    workspace: Workspace, recordings: Iterable[Recording]
) -> set[tuple[str, float, float]]:
    """Returns the path, start and end of recordings in windows that would be one clip as a span."""
    if level_of(workspace.settings).marks_regions:
        return set()
    store = workspace.store
    return {
        (str(recording.path), 0, recording.samples / RATE)
        for recording in recordings
        if workspace.settings.clips.whole_up_to_s * RATE < recording.samples <= LONGEST_CLIP
        and any(clip.is_cut for clip in store.clips.of(recording.id).values())
    }


def _stretch_of(mark: Mark, stretches: Sequence[Mark]) -> Mark:
    return stretches[bisect.bisect_right(stretches, mark.start_s, key=lambda s: s.start_s) - 1]


def _left_out(labelled: Labelled, labels: Sequence[Label], wanted: set[int]) -> dict[str, int]:
    """Counts, by the reason, the labels and regions whose recording or infant has no clip."""
    corpus = labelled.corpus
    numbers = set(np.unique(corpus.clips["recording"]).tolist())
    infants = set(np.unique(corpus.infants).tolist())
    reasons = {
        recording.hash: _NOT_IN_STUDY if recording.is_in_place() else _AUDIO_GONE
        for number, recording in corpus.recordings.items()
        if number not in numbers
    }
    lost_by = {r.infant for r in corpus.recordings.values() if reasons.get(r.hash) == _AUDIO_GONE}
    counts: Counter[str] = Counter()
    for label in labels:
        subject = label.subject
        class_ids = [label.class_id, *(region.class_id for region in label.regions or ())]
        count = sum(class_id in wanted for class_id in class_ids)
        if subject.recording in reasons:
            counts[reasons[subject.recording]] += count
        elif subject.recording is None and subject.infant in lost_by:
            counts[_AUDIO_GONE] += count
        elif subject.recording is None and subject.infant not in infants:
            counts[_NOT_IN_STUDY] += count
    return dict(+counts)
