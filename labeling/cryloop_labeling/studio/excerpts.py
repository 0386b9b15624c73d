"""The sound of a task, as WAV files under names that say nothing."""

import io
from dataclasses import dataclass

import numpy as np

from cryloop_platform.io import audio
from cryloop_platform.store import Store
from cryloop_platform.store.records import Task


@dataclass(frozen=True)
class Excerpt:
    """A task's clip, and for a short one its context: the same with the sound around it."""

    files: dict[str, bytes]  # WAV files by name
    clip_file: str
    context_file: str  # the clip's own file, where there is no context
    clip_span_s: tuple[float, float]  # where the clip lies in its context


def read_excerpt(store: Store, task: Task, context_s: float) -> Excerpt | None:
    """The sound of a task, or None for one about an infant.

    A clip shorter than `context_s` gets that much context on each side, where the recording has it.
    """
    _, content, start, stop = task.subject
    if content is None or start is None or stop is None:
        return None
    recording = store.recordings.get(content)
    around = round(context_s * audio.RATE)
    clip_file = context_file = f"{task.key}.wav"
    spans = {clip_file: (start, stop)}
    if stop - start < min(around, recording.samples):
        context_file = f"{task.key}-context.wav"
        spans = {context_file: (max(start - around, 0), stop + around), **spans}
    waves = audio.read_spans(recording.checked_path(), list(spans.values()))
    files = {name: wav_bytes(wave) for name, wave in zip(spans, waves, strict=True)}
    offset = spans[context_file][0]
    clip_span_s = ((start - offset) / audio.RATE, (stop - offset) / audio.RATE)
    return Excerpt(files, clip_file, context_file, clip_span_s)


def wav_bytes(samples: np.ndarray) -> bytes:
    """A WAV file that holds these samples and nothing else."""
    file = io.BytesIO()
    audio.write_wav(file, samples)
    return file.getvalue()
