"""How a recording becomes clips, the same way for training, `predict` and `monitor`."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from cryloop_platform.config.settings import ClipSettings
from cryloop_platform.errors import UserError
from cryloop_platform.io import audio
from cryloop_platform.io.audio import END_SLACK_S, RATE, Numbered, Span, UnreadableAudio
from cryloop_platform.io.audio.findings import Findings
from cryloop_platform.store.records import Subject

TOO_SHORT = "shorter than 40 ms"
LONGEST_CLIP = 30 * RATE  # a longer span is cut into windows


def clip_key(recording: str, span: Span) -> int:
    """Returns 63 bits that name a clip by its content. They also give a fixed random order."""
    digest = hashlib.sha256(f"{recording} {span[0]} {span[1]}".encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def subject_key(subject: Subject) -> int:
    """Returns the key of the clip that a task or a label is about."""
    return clip_key(subject.recording or "", subject.span)


def cut(start: int, stop: int, settings: ClipSettings) -> list[Span]:
    """Returns one clip for a short span, else windows. A rest under half a hop joins the last."""
    if stop - start <= settings.whole_up_to_s * RATE:
        return [(start, stop)]
    window = round(settings.window_s * RATE)
    hop = round(settings.hop_s * RATE)
    spans = [(at, at + window) for at in range(start, stop - window + 1, hop)] or [(start, stop)]
    last_start, last_stop = spans[-1]
    rest = stop - last_stop
    if hop > window or not rest:
        return spans
    if rest < max(hop // 2, audio.MIN_SAMPLES) and stop - last_start <= LONGEST_CLIP:
        return [*spans[:-1], (last_start, stop)]
    return [*spans, (min(last_start + hop, stop - audio.MIN_SAMPLES), stop)]


def cut_given(span: Span, settings: ClipSettings) -> list[Span]:
    """Returns the clips of a span that a user gave: itself, unless it is too long for one."""
    return [span] if span[1] - span[0] <= LONGEST_CLIP else cut(*span, settings)


def span_in_samples(span_s: tuple[float, float], samples: int) -> Span:
    """Returns a span of a recording of this length. One past its end is a `UserError`."""
    start_s, end_s = span_s
    if end_s > samples / RATE + END_SLACK_S:
        raise UserError(f"the span ends at {end_s:g} s, and the audio at {samples / RATE:g} s")
    return min(round(start_s * RATE), samples), min(round(end_s * RATE), samples)


def clips_of_spans(
    path: Path,
    spans_s: Iterable[tuple[float, float] | None],
    settings: ClipSettings,
    remarks: list[str],
    skipped: list[str],
) -> Iterator[tuple[Span, np.ndarray]]:
    """Yields the clips of a file's spans, in order of time. None stands for the whole file.

    `remarks` gets what is wrong with the file, and `skipped` why a span gives no clip.
    """
    info = audio.inspect(path)
    samples = info.samples
    remarks += info.remarks
    clips: set[Span] = set()
    for span_s in spans_s:
        try:
            start, stop = span_in_samples(span_s, samples) if span_s else (0, samples)
        except UserError as error:
            skipped.append(str(error))
            continue
        if stop - start < audio.MIN_SAMPLES:
            skipped.append(f"the span at {start / RATE:g} s is {TOO_SHORT}")
        else:
            clips.update(cut_given((start, stop), settings) if span_s else cut(0, stop, settings))
    if ordered := sorted(clips):
        yield from zip(ordered, audio.read_spans(path, ordered), strict=True)


def clips_of_file(
    path: Path, settings: ClipSettings, remarks: list[str] | None = None
) -> Iterator[tuple[Span, np.ndarray]]:
    """Yields a file's clips. A short file is decoded once, and a long one is never held whole.

    `remarks` gets what is wrong with the file.
    """
    remarks = [] if remarks is None else remarks
    head, samples, findings = [], 0, Findings()
    for block in audio.blocks(path, findings=findings):
        head.append(block)
        samples += len(block)
        if samples > settings.whole_up_to_s * RATE:
            yield from clips_of_spans(path, [None], settings, remarks, [])
            return
    if samples < audio.MIN_SAMPLES:
        raise UnreadableAudio(path, TOO_SHORT)
    remarks += findings.remarks()
    yield (0, samples), np.concatenate(head)


def numbered_clips(file: tuple[int, Path]) -> Iterator[Numbered]:
    """Yields a file's clips under the default settings, each with the file's number."""
    return ((file[0], wave) for _, wave in clips_of_file(file[1], ClipSettings()))


def windows_of(wave: np.ndarray, samples: int) -> np.ndarray:
    """Returns as few windows of a fixed length as cover a clip, which is padded if short."""
    wave = np.pad(wave, (0, max(samples - len(wave), 0)))
    count = math.ceil(len(wave) / samples)
    starts = np.linspace(0, len(wave) - samples, count).round().astype(int)
    return np.stack([wave[start : start + samples] for start in starts])
