"""The WAV file that the page plays for a task, and where the clip lies in it."""

import wave
from http import HTTPStatus
from typing import IO

from django.core.files.storage import default_storage
from tasks.models import Task

from .refusal import Refusal


def open_sound(task: Task) -> IO[bytes]:
    """The task's clip, with the sound around it if it has any."""
    return _open_upload(task.data.get("context") or task.data.get("audio", ""))


def clip_span_s(task: Task) -> list[float] | None:
    """The clip's start and end within `open_sound`, or None if it is the whole file."""
    if task.data.get("context") in (None, task.data.get("audio")):
        return None
    if "clip_span_s" in task.data:
        return task.data["clip_span_s"]
    # Older tasks do not say, but their context holds the very samples of their clip.
    with open_sound(task) as whole, _open_upload(task.data["audio"]) as part:
        context, clip = wave.open(whole), wave.open(part)  # noqa: SIM115
        samples = clip.readframes(clip.getnframes())
        offset = context.readframes(context.getnframes()).find(samples)
    if offset < 0:
        offset = (context.getnframes() - clip.getnframes()) * clip.getsampwidth() // 2
    bytes_per_s = clip.getframerate() * clip.getsampwidth()
    return [offset / bytes_per_s, (offset + len(samples)) / bytes_per_s]


def _open_upload(address: str) -> IO[bytes]:
    path = address.removeprefix("/data/")
    if not path.startswith("upload/") or not default_storage.exists(path):
        raise Refusal("This task's sound is missing. Skip it, and tell your lead.", HTTPStatus.GONE)
    return default_storage.open(path)
