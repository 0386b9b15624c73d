"""`export labels`: a manifest that `ingest` reads back, or one annotation file a recording."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.workspace.core import Workspace
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.ingest.label_map import normalize_label
from cryloop_platform.io import annotations
from cryloop_platform.io.annotations.marks import Mark
from cryloop_platform.io.audio import RATE
from cryloop_platform.io.tables import write_table
from cryloop_platform.store.records import Label, Recording
from cryloop_platform.system.files import atomic_write, check_output, file_hash


def check_destination(out: Path, format: str) -> None:
    if format == "csv":
        check_output(out, rb"path,start,end,label(,infant,split)?\r\n")
    elif format not in annotations.FORMATS:
        raise unknown("format", format, ["csv", *annotations.FORMATS])


def export_labels(
    workspace: Workspace, out: Path, format: str, only: Sequence[str]
) -> dict[str, Any]:
    """Labels only: a pseudo-label is never exported."""
    check_destination(out, format)
    classes = workspace.classes
    if strange := [
        name for name in only if normalize_label(name) not in map(normalize_label, classes)
    ]:
        raise unknown("class", strange[0], classes)
    marks: dict[Recording, list[Mark]] = defaultdict(list)
    for recording, start, stop, class_id in _labelled_spans(workspace):
        if not only or normalize_label(classes[class_id]) in map(normalize_label, only):
            marks[recording].append(Mark(start / RATE, stop / RATE, classes[class_id]))
    if format == "csv":
        write_spans(workspace, out, marks)
    else:
        write_annotations(
            out,
            format,
            [(recording.path, recording.samples / RATE, own) for recording, own in marks.items()],
        )
    workspace.note_export(out)
    return {"out": str(out), "labels": sum(map(len, marks.values()))}


def write_spans(workspace: Workspace, out: Path, marks: Mapping[Recording, list[Mark]]) -> None:
    """With each infant and its split, so that a test infant stays one in the next project."""
    owners = {infant.id: (infant.name, infant.split) for infant in workspace.store.infants.all()}
    rows = sorted(
        (str(recording.path), *mark, *owners[recording.infant])
        for recording, own in marks.items()
        for mark in own
    )
    write_table(out, ("path", "start", "end", "label", "infant", "split"), rows)


def write_annotations(
    out: Path, format: str, files: Sequence[tuple[Path, float, list[Mark]]]
) -> None:
    """Replaces a file only if it is as cryloop wrote it: any other may hold hours of an expert's work."""
    suffix = annotations.FORMATS[format]
    names = _names([path for path, *_ in files])
    ledger = out / ".cryloop-written"
    planned = [
        (out / f"{names[path]}{suffix}", duration_s, marks)
        for path, duration_s, marks in files
        if marks
    ]
    written = set(ledger.read_text().split()) if ledger.exists() else set()
    if theirs := [
        target for target, *_ in planned if target.exists() and file_hash(target) not in written
    ]:
        raise UserError(
            f"{theirs[0]} was made or changed by someone else, so it stays. Name another folder with --out."
        )
    out.mkdir(parents=True, exist_ok=True)
    with ledger.open("a", buffering=1) as lines:
        for target, duration_s, marks in planned:
            with atomic_write(target) as partial:
                annotations.write(partial, marks, duration_s)
                lines.write(f"{file_hash(partial)}\n")


def _names(recordings: Sequence[Path]) -> dict[Path, Path]:
    """As the audio is named. Recordings of the same name go into folders named as theirs are."""
    namesakes, names = defaultdict(list), {}
    for path in recordings:
        namesakes[path.stem.casefold()].append(path)
    for paths in namesakes.values():
        folders, depth = Counter(path.parent for path in paths), 0
        while len({folder.parts[::-1][:depth] for folder in folders}) < len(folders):
            depth += 1
        for path in paths:
            nearest = [part for part in path.parent.parts[::-1][:depth] if part != path.anchor]
            names[path] = Path(*nearest[::-1], path.name if folders[path.parent] > 1 else path.stem)
    return names


def _labelled_spans(workspace: Workspace) -> Iterator[tuple[Recording, int, int, int]]:
    labelled = workspace.labelled()
    corpus = labelled.corpus
    by_hash = {recording.hash: recording for recording in corpus.recordings.values()}
    for content, reviews in labelled.reviews.items():
        yield from ((by_hash[content], *region) for region in _joined(reviews))
    if workspace.settings.level == "region":
        return
    if workspace.settings.level == "infant":
        for row in np.flatnonzero(labelled.y >= 0):
            start, stop = corpus.clips[row][["start", "stop"]].item()
            yield corpus.recording(row), start, stop, int(labelled.y[row])
        return
    # A label on a long recording goes out as it came in: as one span, not as a claim about each window.
    spans: dict[tuple[int, Recording], list[int]] = {}
    for row in np.flatnonzero(labelled.y >= 0):
        start, stop = corpus.clips[row][["start", "stop"]].item()
        span = spans.setdefault(
            (labelled.units[row], corpus.recording(row)), [start, stop, int(labelled.y[row])]
        )
        span[:2] = min(span[0], start), max(span[1], stop)
    for (_, recording), (start, stop, class_id) in spans.items():
        yield recording, start, stop, class_id


def _joined(reviews: list[Label]) -> list[tuple[int, int, int]]:
    """A region that the edge between two excerpts cut in two becomes one again."""
    edges = {label.subject.start for label in reviews} & {label.subject.stop for label in reviews}
    joined: list[tuple[int, int, int]] = []
    for start, stop, class_id in sorted(
        {region for label in reviews for region in label.regions or ()}
    ):
        if joined and start in edges and joined[-1][1:] == (start, class_id):
            start = joined.pop()[0]
        joined.append((start, stop, class_id))
    return joined
