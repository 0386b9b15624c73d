"""`predict`: runs an exported model on files in bounded memory, and resumes where it stopped."""

import contextlib
import functools
import hashlib
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cryloop.results import Result
from cryloop.serving.abstention import SILENCE
from cryloop.serving.predictor import Predictor
from cryloop.workspace import label_files
from cryloop.workspace.core import note_export
from cryloop_platform.data.windowing import clips_of_file, clips_of_spans
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.detection import Window, episodes
from cryloop_platform.ingest.rows import Row, Skipped
from cryloop_platform.ingest.sources import listed_audio
from cryloop_platform.ingest.vector_file import RowVectors
from cryloop_platform.io.audio import RATE, Span, UnreadableAudio, inspect
from cryloop_platform.io.tables import Columns, normalize_key
from cryloop_platform.io.tables.frames import Table, as_table
from cryloop_platform.system.arguments import DataFrame, Manifest, Overrides, Place, checked
from cryloop_platform.system.files import file_hash, file_stamp
from cryloop_platform.system.progress import track

EVENT_COLUMNS = ["path", "start", "end", "label", "peak"]
_AT_ONCE = 128  # clips in memory
_UNITS = ("clip", "recording", "infant")  # what a row of the result can stand for


class ClipPrediction(NamedTuple):
    """What the model says of one clip."""

    start_s: float
    end_s: float
    abstained: str  # the reason, or ""
    proba: list[float]  # of each class


class FileResult(NamedTuple):
    """What came of one file."""

    clips: list[ClipPrediction]
    skipped: list[str]  # why the file, or a span of it, could not be read
    remarks: list[str]


class Journal(NamedTuple):
    """The file in which a run notes what it has finished, and the folder of its model."""

    path: Path
    model: Path


# For each file, the spans in seconds that its rows give. None is a row for the whole file.
Wanted = Mapping[Path, list[tuple[float, float] | None]]


@checked
def predict(
    model: Place,
    source: Manifest | Sequence[Manifest],
    by: str = "clip",
    events: bool = False,
    out: str | Path | None = None,
    infant_from: str | None = None,
    target: str | None = None,
    preset: str | Path | None = None,
    overrides: Overrides = (),
    columns: Columns | None = None,
    embeddings: str | Path | np.ndarray | None = None,
    project: Place | None = None,
) -> Result:
    """Classifies audio with an exported model.

    Args:
        model: The folder that `export model` wrote.
        source: A file, a folder, a manifest or a DataFrame, or several. Of a row with a span, just
            that span is classified.
        by: What a row stands for: "clip", "recording" or "infant".
        events: Whether to return the episodes of one class instead, one a row.
        out: A CSV file to write. With it, a run that was stopped resumes.
        infant_from: "folder", "file" or a regular expression, for `by="infant"` on folders.
        target: The class of `events`. Default: the one that the model was exported to detect.
        preset: A preset that changes only how audio is cut.
        overrides: The same as settings, such as {"clips.hop_s": 1}. They also name the code
            of a model that needs it, as in "model.network=net.py:Net".
        columns: A manifest's own headers, such as {"path": "Recording"}.
        embeddings: For a model that was trained on brought vectors: those of `source`, in a form
            that `ingest` takes.
        project: The folder of a project that notes `out`, so that its `forget` reaches that file.

    Returns:
        `predictions`, the rows as dictionaries, `skipped`, each unread file or span with the
        reason, and `remarks` on files that were read in part.

    Example:
        >>> predict("model", "night.wav", events=True).to_frame()
    """
    if out:
        label_files.check_destination(Path(out), "csv")
    predictor = Predictor(Path(model), preset, overrides)
    journal = Journal(Path(f"{out}.progress"), Path(model)) if out else None
    result = run_predictor(
        predictor, source, by, events, infant_from, target, columns, embeddings, journal
    )
    if out and journal:
        rows = result["predictions"]
        header = list(rows[0]) if rows else EVENT_COLUMNS
        label_files.write_csv(Path(out), header, (list(row.values()) for row in rows))
        journal.path.unlink()
        note_export(project, Path(out))
    return result


def run_predictor(
    predictor: Predictor,
    source: Manifest | Sequence[Manifest],
    by: str,
    events: bool,
    infant_from: str | None,
    target: str | None,
    columns: Columns | None,
    embeddings: str | Path | np.ndarray | None,
    journal: Journal | None = None,
) -> Result:
    """Returns what `predict` does, for a model that is loaded."""
    if by not in _UNITS:
        raise unknown("unit", by, _UNITS)
    infants: dict[Path, str] = {}
    files: dict[Path, list[tuple[float, float] | None]] = defaultdict(list)
    skipped: list[Skipped] = []
    remarks: list[Skipped] = []
    detects = predictor.detects(target) if events else None
    places = [
        as_table(one)
        for one in ([source] if isinstance(source, str | Path | DataFrame) else source)
    ]
    all_listed = []
    for place in places:
        listed, passed_over = listed_audio(place, infant_from, by == "infant", columns, remarks)
        all_listed += listed
        skipped += passed_over
        for row in listed:
            infants[row.path] = row.infant
            files[row.path].append(row.span_s)
    if not files:
        raise UserError("The source names no audio.")
    brought = _brought(predictor, embeddings, all_listed, places)
    remarks += brought.remarks if brought else []
    rows: list[dict[str, Any]] = []
    by_infant = defaultdict(list)
    results = _resumed(predictor, files, journal, brought)
    is_any_read = False
    for path, (clips, reasons, notes) in track(results, "Predicting", len(files)):
        skipped += [Skipped(str(path), reason) for reason in reasons]
        remarks += [Skipped(str(path), note) for note in notes]
        if not clips:
            continue
        is_any_read = True
        if detects:
            rows += _events(predictor, path, clips, *detects)
        elif by == "infant":
            by_infant[normalize_key(infants[path])].append((infants[path], clips))
        elif by == "recording":
            rows.append(_span_row(predictor, path, clips))
        else:
            rows += [_span_row(predictor, path, [clip]) for clip in clips]
    for recordings in by_infant.values():
        first_spelling, _ = recordings[0]
        own_clips = [clip for _, clips in recordings for clip in clips]
        rows.append({"infant": first_spelling, **_verdict(predictor, own_clips)})
    if not is_any_read:
        raise UserError(f"No audio could be read. {skipped[-1].path}: {skipped[-1].reason}.")
    result = {
        "predictions": rows,
        "skipped": list(map(vars, skipped)),
        "remarks": list(map(vars, remarks)),
    }
    return Result(result, EVENT_COLUMNS, predictions=rows)


def _brought(
    predictor: Predictor, embeddings: Any, rows: list[Row], places: list[Table]
) -> RowVectors | None:
    """Returns the rows' vectors for a model that has no encoder, and None for any other."""
    width = predictor.description.get("vector_width")
    if not width:
        if embeddings is not None:
            raise UserError("This model makes its own vectors. Leave out --embeddings.")
        return None
    if embeddings is None:
        raise UserError(
            "This model was trained on brought vectors, and has no encoder. "
            "Give this audio's vectors with --embeddings FILE."
        )
    brought = RowVectors(embeddings, rows, places)
    if (given := brought.matrix.shape[1]) != width:
        raise UserError(f"This model takes vectors of {width} numbers, and those have {given}.")
    return brought


def _span_row(predictor: Predictor, path: Path, clips: list[ClipPrediction]) -> dict[str, Any]:
    span = {"path": str(path), "start": clips[0].start_s, "end": max(c.end_s for c in clips)}
    return span | _verdict(predictor, clips)


def _verdict(predictor: Predictor, clips: list[ClipPrediction]) -> dict[str, Any]:
    """Returns the label and the mean probabilities of the clips that the model answers for.

    If it abstains on all of them, the label is empty and the commonest reason is given.
    """
    answered = [clip for clip in clips if not clip.abstained]
    proba = np.mean([clip.proba for clip in answered or clips], axis=0)
    verdict: dict[str, Any] = {"label": "", "abstained": ""}
    if answered:
        verdict["label"] = predictor.label(proba)
    else:
        verdict["abstained"], _ = Counter(clip.abstained for clip in clips).most_common(1)[0]
    for name, probability in zip(predictor.classes, proba, strict=True):
        verdict[f"p_{name}"] = round(float(probability), 6)
    return verdict


def _events(
    predictor: Predictor, path: Path, clips: list[ClipPrediction], target: int, threshold: float
) -> list[dict[str, Any]]:
    """Returns a row for each episode of the class `target`.

    Unfamiliar sound still counts, as it did when the threshold was set: a missed cry is the worse
    mistake.
    """
    windows = (
        Window(start, end, 0 if reason == SILENCE else proba[target])
        for start, end, reason, proba in clips
    )
    label = predictor.classes[target]
    return [
        {
            "path": str(path),
            "start": e.start_s,
            "end": e.end_s,
            "label": label,
            "peak": round(e.peak, 6),
        }
        for e in episodes(windows, threshold)
    ]


def _resumed(
    predictor: Predictor,
    files: Wanted,
    journal: Journal | None,
    brought: RowVectors | None,
) -> Iterator[tuple[Path, FileResult]]:
    """Yields each file's result, reusing what the journal holds.

    A line of the journal is one finished file.
    """
    if not journal:
        yield from _predict_files(predictor, files, brought)
        return
    identity = (
        file_hash(journal.model / "model.json")
        + file_hash(journal.model / "weights.safetensors")
        + str(predictor.clips)
        + (hashlib.sha256(brought.matrix.tobytes()).hexdigest() if brought else "")
    )
    done = {}
    keys = {
        path: f"{identity} {file_stamp(path) if path.is_file() else ''} {path} {spans}"
        for path, spans in files.items()
    }
    journal.path.parent.mkdir(parents=True, exist_ok=True)
    with journal.path.open("a+b") as lines:
        lines.seek(0)
        while line := lines.readline():
            with contextlib.suppress(ValueError):  # a line that a crash cut short
                done[json.loads(line)[0]] = lines.tell() - len(line)
        due = {path: spans for path, spans in files.items() if keys[path] not in done}
        fresh = _predict_files(predictor, due, brought)
        for path in files:
            if keys[path] in done:
                lines.seek(done[keys[path]])
                _, clips, skipped, remarks = json.loads(lines.readline())
                yield path, FileResult([ClipPrediction(*clip) for clip in clips], skipped, remarks)
            else:
                _, result = next(fresh)
                lines.write(b"\n" + json.dumps([keys[path], *result]).encode())
                lines.flush()
                yield path, result


def _predict_files(
    predictor: Predictor, files: Wanted, brought: RowVectors | None
) -> Iterator[tuple[Path, FileResult]]:
    """Yields each file's result. Clips of many short files share a batch."""
    results: dict[Path, FileResult] = {}
    failed: set[Path] = set()

    def clips() -> Iterator[tuple[Path, tuple[int, int], np.ndarray]]:
        for path, spans_s in files.items():
            result = results[path] = FileResult([], [], [])
            if any(spans_s):
                own = clips_of_spans(path, spans_s, predictor.clips, result.remarks, result.skipped)
            else:
                own = clips_of_file(path, predictor.clips, result.remarks)
            is_read = False
            try:
                for span, wave in own:
                    yield path, span, wave
                    is_read = True
            except UnreadableAudio as error:
                result.skipped.append(error.reason)
                is_read = False
            if not is_read:
                failed.add(path)
                # A stand-in keeps the file's place in the order.
                yield path, (0, 0), np.zeros(RATE, np.float32)

    @functools.lru_cache(_AT_ONCE)
    def rows_of(vectors: RowVectors, path: Path) -> dict[Span, int]:
        return vectors.of_clips(path, inspect(path).samples, predictor.clips)

    def vectors_of(batch: list[tuple[Path, Span, np.ndarray]]) -> np.ndarray | None:
        if not brought:
            return None
        rows = [0 if path in failed else rows_of(brought, path)[span] for path, span, _ in batch]
        return brought.matrix[rows]

    def predictions() -> Iterator[tuple[Path, ClipPrediction]]:
        waiting = clips()
        while batch := list(itertools.islice(waiting, _AT_ONCE)):
            proba, reasons = predictor.predict([wave for *_, wave in batch], vectors_of(batch))
            for (path, (start, stop), _), row, reason in zip(batch, proba, reasons, strict=True):
                yield path, ClipPrediction(start / RATE, stop / RATE, reason, row.tolist())

    for path, group in itertools.groupby(predictions(), key=lambda item: item[0]):
        own = [clip for _, clip in group]
        yield path, results.pop(path)._replace(clips=[] if path in failed else own)
