"""How a recording becomes clips, the same way for training, `predict` and `monitor`."""

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cryloop_platform.config.settings import ClipSettings
from cryloop_platform.io import audio
from cryloop_platform.io.audio import RATE, Numbered, Span, UnreadableAudio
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


def clips_of_file(path: Path, settings: ClipSettings) -> Iterator[tuple[Span, np.ndarray]]:
    """Yields a file's clips. A short file is decoded once, and a long one is never held whole."""
    head, samples = [], 0
    for block in audio.blocks(path):
        head.append(block)
        samples += len(block)
        if samples > settings.whole_up_to_s * RATE:
            spans = cut(0, audio.inspect(path).samples, settings)
            yield from zip(spans, audio.read_spans(path, spans), strict=True)
            return
    if samples < audio.MIN_SAMPLES:
        raise UnreadableAudio(path, TOO_SHORT)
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
