"""The sound of a task, as WAV files under names that say nothing."""

import io

from cryloop_platform.io import audio
from cryloop_platform.store import Store
from cryloop_platform.store.records import Task


def excerpts(store: Store, task: Task, context_s: float) -> dict[str, bytes]:
    """The clip itself and, if it is shorter than `context_s`, the same with that much on each side."""
    _, content, start, stop = task.subject
    if content is None or start is None or stop is None:
        return {}
    recording = store.recordings.get(content)
    around = round(context_s * audio.RATE)
    spans = {f"{task.key}.wav": (start, stop)}
    if stop - start < min(around, recording.samples):
        spans = {f"{task.key}-context.wav": (max(start - around, 0), stop + around), **spans}
    files = {}
    for name, wave in zip(
        spans, audio.read_spans(recording.checked_path(), list(spans.values())), strict=True
    ):
        audio.write_wav(file := io.BytesIO(), wave)
        files[name] = file.getvalue()
    return files
