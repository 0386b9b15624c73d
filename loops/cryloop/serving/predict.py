"""`predict`: runs an exported model on files in bounded memory, and resumes where it stopped."""

import contextlib
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cryloop.serving.abstention import SILENCE
from cryloop.serving.predictor import Predictor
from cryloop_platform.data.windowing import clips_of_file
from cryloop_platform.errors import UserError, unknown
from cryloop_platform.evaluation.detection import Window, episodes
from cryloop_platform.ingest.sources import listed_audio
from cryloop_platform.io.audio import RATE, UnreadableAudio
from cryloop_platform.io.tables import normalize_key, write_table
from cryloop_platform.system.files import check_output, file_hash, file_stamp
from cryloop_platform.system.progress import track

_AT_ONCE = 128  # clips in memory
_UNITS = ("clip", "recording", "infant")  # what a row of the result can stand for


class ClipPrediction(NamedTuple):
    """What the model says of one clip."""

    start_s: float
    end_s: float
    abstained: str  # the reason, or ""
    proba: list[float]  # of each class


def predict(
    model: str | Path,
    source: str | Path | Sequence[str | Path],
    by: str = "clip",
    events: bool = False,
    out: str | Path | None = None,
    infant_from: str | None = None,
    target: str | None = None,
    preset: str | Path | None = None,
    overrides: Iterable[str] = (),
) -> dict[str, Any]:
    """Classifies audio with an exported model.

    Args:
        model: The folder that `export model` wrote.
        source: A file, a folder or a manifest, or several of them.
        by: What a row stands for: "clip", "recording" or "infant".
        events: Whether to return the episodes of one class instead, one a row.
        out: A CSV file to write. With it, a run that was stopped resumes.
        infant_from: "folder", "file" or a regular expression, for `by="infant"` on folders.
        target: The class of `events`. Default: the one that the model was exported to detect.
        preset: A preset that changes only how audio is cut.
        overrides: The same as assignments, such as "clips.hop_s=1".

    Returns:
        `predictions`, the rows as dictionaries, and `skipped`, each unread file with the reason.

    Example:
        >>> predict("model", "night.wav", events=True)["predictions"]
    """
    if by not in _UNITS:
        raise unknown("unit", by, _UNITS)
    if out:
        check_output(Path(out), rb"(path,start,end|infant),label,(abstained|peak)")
    predictor = Predictor(Path(model), preset, overrides)
    files: dict[Path, str] = {}
    skipped: list[dict[str, str]] = []
    detects = predictor.detects(target) if events else None
    for place in [source] if isinstance(source, str | Path) else source:
        listed, passed_over = listed_audio(Path(place), infant_from, needs_infants=by == "infant")
        files |= dict(listed)
        skipped += map(vars, passed_over)
    if not files:
        raise UserError("The source names no audio.")
    journal = Path(f"{out}.progress") if out else None
    rows: list[dict[str, Any]] = []
    by_infant = defaultdict(list)
    results = _resumed(predictor, Path(model), list(files), journal)
    for path, clips in track(results, "Predicting", len(files)):
        if isinstance(clips, str):
            skipped.append({"path": str(path), "reason": clips})
        elif detects:
            rows += _events(predictor, path, clips, *detects)
        elif by == "infant":
            by_infant[normalize_key(files[path])].append((files[path], clips))
        elif by == "recording":
            rows.append(_span_row(predictor, path, clips))
        else:
            rows += [_span_row(predictor, path, [clip]) for clip in clips]
    for recordings in by_infant.values():
        first_spelling, _ = recordings[0]
        own_clips = [clip for _, clips in recordings for clip in clips]
        rows.append({"infant": first_spelling, **_verdict(predictor, own_clips)})
    if {row["path"] for row in skipped} >= set(map(str, files)):
        raise UserError(f"No audio could be read. {skipped[-1]['path']}: {skipped[-1]['reason']}.")
    if out and journal:
        header = list(rows[0]) if rows else ["path", "start", "end", "label", "peak"]
        write_table(Path(out), header, (list(row.values()) for row in rows))
        journal.unlink()
    return {"predictions": rows, "skipped": skipped}


def _span_row(predictor: Predictor, path: Path, clips: list[ClipPrediction]) -> dict[str, Any]:
    span = {"path": str(path), "start": clips[0].start_s, "end": clips[-1].end_s}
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
    predictor: Predictor, model: Path, paths: list[Path], journal: Path | None
) -> Iterator[tuple[Path, list[ClipPrediction] | str]]:
    """Yields each file's clips, or why it is unreadable, reusing what the journal holds.

    A line of the journal is one finished file.
    """
    if not journal:
        yield from _predict_files(predictor, paths)
        return
    identity = (
        file_hash(model / "model.json")
        + file_hash(model / "weights.safetensors")
        + str(predictor.clips)
    )
    done = {}
    keys = {
        path: f"{identity} {file_stamp(path) if path.is_file() else ''} {path}" for path in paths
    }
    journal.parent.mkdir(parents=True, exist_ok=True)
    with journal.open("a+b") as lines:
        lines.seek(0)
        while line := lines.readline():
            with contextlib.suppress(ValueError):  # a line that a crash cut short
                done[json.loads(line)[0]] = lines.tell() - len(line)
        fresh = _predict_files(predictor, [path for path in paths if keys[path] not in done])
        for path in paths:
            if keys[path] in done:
                lines.seek(done[keys[path]])
                _, stored = json.loads(lines.readline())
                yield path, _from_journal(stored)
            else:
                _, clips = next(fresh)
                lines.write(b"\n" + json.dumps([keys[path], _to_journal(clips)]).encode())
                lines.flush()
                yield path, clips


def _to_journal(clips: list[ClipPrediction] | str) -> list[list[Any]] | str:
    if isinstance(clips, str):
        return clips
    return [[start, end, reason, *proba] for start, end, reason, proba in clips]


def _from_journal(stored: list[list[Any]] | str) -> list[ClipPrediction] | str:
    if isinstance(stored, str):
        return stored
    return [ClipPrediction(start, end, reason, proba) for start, end, reason, *proba in stored]


def _predict_files(
    predictor: Predictor, paths: Iterable[Path]
) -> Iterator[tuple[Path, list[ClipPrediction] | str]]:
    """Yields each file's clips, or why it is unreadable.

    Clips of many short files share a batch, and a long file fills many.
    """
    failures: dict[Path, str] = {}

    def clips() -> Iterator[tuple[Path, tuple[int, int], np.ndarray]]:
        for path in paths:
            try:
                for span, wave in clips_of_file(path, predictor.clips):
                    yield path, span, wave
            except UnreadableAudio as error:
                failures[path] = error.reason
                # A stand-in keeps the file's place in the order.
                yield path, (0, 0), np.zeros(RATE, np.float32)

    def predictions() -> Iterator[tuple[Path, ClipPrediction]]:
        waiting = clips()
        while batch := list(itertools.islice(waiting, _AT_ONCE)):
            proba, reasons = predictor.predict([wave for *_, wave in batch])
            for (path, (start, stop), _), row, reason in zip(batch, proba, reasons, strict=True):
                yield path, ClipPrediction(start / RATE, stop / RATE, reason, row.tolist())

    for path, group in itertools.groupby(predictions(), key=lambda item: item[0]):
        own = [clip for _, clip in group]
        yield path, failures.get(path, own)
