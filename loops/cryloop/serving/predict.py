"""`predict`: an exported model on files, in bounded memory, and resumable when it writes to a file."""

import contextlib
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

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

_AT_ONCE = 128
_UNITS = ("clip", "recording", "infant")
ClipPrediction = list[Any]  # start, end, the reason to abstain, then each class's probability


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
    """`source` is a file, a folder, a manifest, or several. Returns `predictions`, the rows of `out`, and `skipped`."""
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
    for path, clips in track(
        _resumed(predictor, Path(model), list(files), journal), "Predicting", len(files)
    ):
        if isinstance(clips, str):
            skipped.append({"path": str(path), "reason": clips})
        elif detects:
            rows += _events(predictor, path, clips, *detects)
        elif by == "infant":
            by_infant[normalize_key(files[path])].append((files[path], clips))
        else:
            rows += [
                _row(predictor, {"path": str(path), "start": part[0][0], "end": part[-1][1]}, part)
                for part in ([clips] if by == "recording" else [[clip] for clip in clips])
            ]
    rows += [
        _row(predictor, {"infant": own[0][0]}, [clip for _, clips in own for clip in clips])
        for own in by_infant.values()
    ]
    if {row["path"] for row in skipped} >= set(map(str, files)):
        raise UserError(f"No audio could be read. {skipped[-1]['path']}: {skipped[-1]['reason']}.")
    if out and journal:
        header = list(rows[0]) if rows else ["path", "start", "end", "label", "peak"]
        write_table(Path(out), header, (list(row.values()) for row in rows))
        journal.unlink()
    return {"predictions": rows, "skipped": skipped}


def _row(
    predictor: Predictor, about: dict[str, Any], clips: list[ClipPrediction]
) -> dict[str, Any]:
    """The mean over the clips that it does not abstain on. If there are none, the label is empty."""
    believed = [clip[3:] for clip in clips if not clip[2]]
    proba = np.mean(believed or [clip[3:] for clip in clips], axis=0)
    verdict = (
        {"label": predictor.label(proba), "abstained": ""}
        if believed
        else {"label": "", "abstained": Counter(clip[2] for clip in clips).most_common(1)[0][0]}
    )
    return (
        about
        | verdict
        | {
            f"p_{name}": round(float(p), 6)
            for name, p in zip(predictor.classes, proba, strict=True)
        }
    )


def _events(
    predictor: Predictor, path: Path, clips: list[ClipPrediction], target: int, threshold: float
) -> list[dict[str, Any]]:
    """Unfamiliar sound still counts, as it did when the threshold was set: a missed cry is the worse mistake."""
    windows = (
        Window(start, end, 0 if reason == SILENCE else proba[target])
        for start, end, reason, *proba in clips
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
    """Each file with its clips, or with why it is unreadable. A line of the journal is one finished file."""
    if not journal:
        yield from _judged(predictor, paths)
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
        fresh = _judged(predictor, [path for path in paths if keys[path] not in done])
        for path in paths:
            if keys[path] in done:
                lines.seek(done[keys[path]])
                yield path, json.loads(lines.readline())[1]
            else:
                _, clips = next(fresh)
                lines.write(b"\n" + json.dumps([keys[path], clips]).encode())
                lines.flush()
                yield path, clips


def _judged(
    predictor: Predictor, paths: Iterable[Path]
) -> Iterator[tuple[Path, list[ClipPrediction] | str]]:
    """Clips of many short files share a batch, and a long file fills many."""
    failures: dict[Path, str] = {}

    def clips() -> Iterator[tuple[Path, Any, Any]]:
        for path in paths:
            try:
                yield from (
                    (path, span, wave) for span, wave in clips_of_file(path, predictor.clips)
                )
            except UnreadableAudio as error:
                failures[path] = error.reason
                yield (
                    path,
                    (0, 0),
                    np.zeros(RATE, np.float32),
                )  # keeps the file's place in the order

    def judged() -> Iterator[tuple[Path, ClipPrediction]]:
        waiting = clips()
        while batch := list(itertools.islice(waiting, _AT_ONCE)):
            for (path, (start, stop), _), proba, reason in zip(
                batch, *predictor.predict([wave for *_, wave in batch]), strict=True
            ):
                yield path, [start / RATE, stop / RATE, reason, *proba.tolist()]

    for path, group in itertools.groupby(judged(), key=lambda item: item[0]):
        own = [clip for _, clip in group]
        yield path, failures.get(path, own)
