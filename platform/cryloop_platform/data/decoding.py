"""Decoding many files at once, for a GPU or for more cores than one decoder can feed."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import RATE, Numbered
from cryloop_platform.system.parallel import cores, map_in_processes

T = TypeVar("T")
_MOST_HELD = 300 * RATE  # samples that a worker hands over at once: about 19 MB


def _held(read: Callable[[T], Iterable[Numbered]], file: T) -> list[Numbered] | None:
    """A file's waves, or None if it is too long or unreadable. The caller then streams it."""
    waves, samples = [], 0
    try:
        for numbered in read(file):
            waves.append(numbered)
            if (samples := samples + len(numbered[1])) > _MOST_HELD:
                return None
    except UserError:
        return None
    return waves


def decode_files(read: Callable[[T], Iterable[Numbered]], files: list[T]) -> Iterator[Numbered]:
    """The waves that `read` gives for each file, in order."""
    decoders = cores() // 2
    ahead = (
        map_in_processes(functools.partial(_held, read), files, decoders)
        if decoders > 1
        else [None] * len(files)
    )
    for file, waves in zip(files, ahead, strict=True):
        yield from read(file) if waves is None else waves
