"""Keeps what store format 1 held pointing at the sound that its annotators heard.

That version left the gaps out of a recording. It also found the excerpts of lossless audio by the
container's own times, which need not start at 0. Each of its recordings is checked once.
"""

import contextlib
import functools
from pathlib import Path

import numpy as np

from cryloop_platform.config.settings import Settings
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.ingest.probe import read_missing_sounds
from cryloop_platform.ingest.reconcile import Reconciler
from cryloop_platform.ingest.result import Ingested
from cryloop_platform.io import audio
from cryloop_platform.io.audio import RATE, Span
from cryloop_platform.io.audio.findings import Findings
from cryloop_platform.store import Store
from cryloop_platform.store.records import Recording
from cryloop_platform.store.timelines import Move
from cryloop_platform.system.files import private_folder
from cryloop_platform.system.parallel import cores, map_in_processes
from cryloop_platform.system.progress import track, warn

_CHECKED = "timelines-checked"  # an empty file that marks a study's cache
_CHECKS_A_COMMIT = 200  # an interruption costs this many at most
_ROUNDING_S = 0.002  # an origin this near to 0 comes from times in whole milliseconds


def realign(store: Store, settings: Settings, cache: Path) -> None:
    """Checks the recordings that wait for it. One whose file is away waits on."""
    recordings = store.recordings.all()
    due = [r for n in store.timelines.unchecked() if (r := recordings[n]).is_in_place()]
    if not due:
        return
    unchanged = []
    paths = [recording.path for recording in due]
    with contextlib.closing(map_in_processes(_survey, paths, cores())) as surveys:
        shown = track(surveys, "Checking recordings from an earlier version", len(due))
        for recording, survey in zip(due, shown, strict=True):
            if survey and _has_changed(recording, *survey):
                # Vectors go first: if this is cut short, the recording still waits for its check.
                _erase_vectors(store, cache, recording)
                _move(store, settings, recording, *survey)
            else:
                unchanged.append(recording.id)
            if len(unchanged) == _CHECKS_A_COMMIT:
                store.timelines.mark_checked(unchanged)
                unchanged = []
    store.timelines.mark_checked(unchanged)
    read_missing_sounds(store)  # now, so that a file is still known once its tags are changed


def check_study_cache(store: Store, cache: Path) -> None:
    """Erases stale vectors, once, from the cache of a study, which keeps no store to migrate."""
    if not (cache / _CHECKED).exists() and (cache / "vectors").exists():
        for recording in store.recordings.all().values():
            if (survey := _survey(recording.path)) and _has_changed(recording, *survey):
                for vectors in _caches_in(cache):
                    vectors.discard(np.array(list(store.clips.of(recording.id))))
    (private_folder(cache) / _CHECKED).touch(0o600)


def _survey(path: Path) -> tuple[int, Findings] | None:
    """Returns a file's present length and findings, or None if it must decode as it did."""
    findings = Findings()
    with contextlib.suppress(audio.UnreadableAudio):
        with audio.opened(path) as container:
            is_mono = container.streams.audio[0].codec_context.channels == 1
            if is_mono and container.format.name == "wav":
                return None
        return audio.inspect(path, findings=findings).samples, findings
    return None


def _was_sought(recording: Recording) -> bool:
    return recording.codec.startswith("pcm_") or recording.codec == "flac"


def _has_changed(recording: Recording, samples: int, findings: Findings) -> bool:
    has_own_times = abs(findings.origin_s) > _ROUNDING_S or findings.restarts > 0
    return (
        samples != recording.samples
        or bool(findings.gaps or findings.opposed_s)
        or (has_own_times and _was_sought(recording))
    )


def _erase_vectors(store: Store, cache: Path, recording: Recording) -> None:
    """Keeps only other recordings' vectors: those of an earlier cut do not say whose they are."""
    others = np.setdiff1d(store.clips.keys(), list(store.clips.of(recording.id)))
    for vectors in _caches_in(cache):
        vectors.keep_only(others)


def _caches_in(cache: Path) -> list[VectorCache]:
    return [VectorCache(folder) for folder in cache.glob("vectors/*") if folder.is_dir()]


def _move(
    store: Store, settings: Settings, recording: Recording, samples: int, findings: Findings
) -> None:
    gaps = [(round(at * RATE), round((at + length) * RATE)) for at, length in findings.gaps]
    context = round(settings.studio.context_s * RATE)
    of_excerpt = functools.partial(_excerpt_move, recording, findings, gaps, context)
    with store.transaction():
        store.timelines.move(recording, samples, Move(gaps=gaps), of_excerpt)
        Reconciler(store, settings.clips, Ingested()).refresh(recording.hash)
    if findings.opposed_s:
        warn(
            f"{recording.path}: its channels cancelled each other in the earlier version, so "
            "annotators heard too little. Check its labels."
        )
    else:
        warn(
            f"{recording.path}: the earlier version misplaced its sound. Its labels have moved "
            "with the sound; times in your own files for it now count as a player shows them."
        )


def _excerpt_move(
    recording: Recording, findings: Findings, gaps: list[Span], context: int, span: Span
) -> Move:
    """Retraces how format 1's version reached the excerpt of a span."""
    start, stop = span
    if stop - start < min(context, recording.samples):
        start = max(start - context, 0)
    second = max(start // RATE - 1, 0)
    if not second or not _was_sought(recording):
        return Move(gaps=gaps)
    # It took the time of the frame that it landed on, and counted samples from there.
    landed_s, origin_s = _landing(recording.path, second, findings.origin_s)
    position = round((landed_s - origin_s) * RATE)
    return Move(-round(origin_s * RATE), [gap for gap in gaps if gap[0] > position])


def _landing(path: Path, second: int, origin_s: float) -> tuple[float, float]:
    """Returns the stored time at which a seek lands, and the origin that holds there."""
    with contextlib.suppress(audio.UnreadableAudio), audio.opened(path) as container:
        stream = container.streams.audio[0]
        assert stream.time_base is not None
        first = next(container.demux(stream))
        container.seek(int(second / stream.time_base), stream=stream)
        packet = next(container.demux(stream))
        # The first page of an Ogg FLAC has its own origin.
        if packet.pos == first.pos:
            origin_s = float((first.pts or 0) * stream.time_base)
        return float((packet.pts or 0) * stream.time_base), origin_s
    return second, origin_s
