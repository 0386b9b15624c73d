"""What ingest must know of each file: its content, its sound, and that it decodes to its end."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cryloop_platform.data.windowing import TOO_SHORT
from cryloop_platform.ingest.fingerprint import Fingerprinter
from cryloop_platform.ingest.sources import Skipped
from cryloop_platform.io import audio
from cryloop_platform.io.audio import MIN_SAMPLES, AudioInfo, UnreadableAudio
from cryloop_platform.store import Store
from cryloop_platform.store.sounds import Sound
from cryloop_platform.system.files import file_hash, file_stamp
from cryloop_platform.system.parallel import cores, map_in_processes
from cryloop_platform.system.progress import track

_HASH_DIGITS = 32  # as many as a file's hash has
_SOUNDS_A_COMMIT = 200


class File(NamedTuple):
    """A readable audio file."""

    hash: str  # of the file's bytes when its recording was first ingested
    stamp: str
    info: AudioInfo
    sound: Sound | None = None  # None for a stored file, which is not decoded again

    @property
    def identifiers(self) -> list[str]:
        """The hashes by which the file is known."""
        return [self.hash, self.sound.audio_hash] if self.sound else [self.hash]


def read_files(store: Store, paths: list[Path]) -> Iterator[File | Skipped]:
    """Yields each file in order, or why it cannot be taken.

    A stored file that is untouched is not read again, and one that has moved is not decoded again.
    """
    stored = {
        (str(file.path), file.stamp): File(
            file.hash, file.stamp, AudioInfo(file.samples, file.codec, file.sample_rate)
        )
        for file in store.recordings.all().values()
    }
    # Moving a file keeps its stamp, and its hash then confirms the guess.
    by_stamp = {file.stamp: file for file in stored.values()}
    stamps = list(map(_stamp, paths))
    known = [stored.get((str(path), stamp)) for path, stamp in zip(paths, stamps, strict=True)]
    jobs = [
        (path, by_stamp.get(stamp))
        for path, stamp, file in zip(paths, stamps, known, strict=True)
        if not file
    ]
    with contextlib.closing(map_in_processes(_read, jobs, cores())) as read:
        yield from (file or next(read) for file in known)


def as_stored(store: Store, file: File) -> File:
    """Returns the file under the hash of the recording that has its very samples, if one has.

    So new tags, or another lossless container, do not make another recording.
    """
    stored = file.sound and store.sounds.recording_hash(file.sound.audio_hash)
    if not stored or store.recordings.find(file.hash):
        return file
    return file._replace(hash=stored)


def read_missing_sounds(store: Store) -> None:
    """Decodes the recordings that were stored without their sound, where they are in place."""
    if not (missing := set(store.sounds.missing())):
        return
    recordings = [
        recording
        for recording in store.recordings.all().values()
        if recording.id in missing and recording.is_in_place()
    ]
    jobs: list[tuple[Path, File | None]] = [(recording.path, None) for recording in recordings]
    waiting = {}
    with contextlib.closing(map_in_processes(_read, jobs, cores())) as read:
        files = track(read, "Reading earlier files once", len(jobs))
        for recording, file in zip(recordings, files, strict=True):
            if isinstance(file, File) and file.sound:
                waiting[recording.id] = file.sound
            if len(waiting) == _SOUNDS_A_COMMIT:
                store.sounds.save(waiting)
                waiting = {}
    store.sounds.save(waiting)


def _stamp(path: Path) -> str:
    try:
        return file_stamp(path)
    except OSError:  # `_read` says why
        return ""


def _read(job: tuple[Path, File | None]) -> File | Skipped:
    path, guess = job
    try:
        if not path.is_file():
            return Skipped(str(path), "there is no such file")
        if not 0 < path.stat().st_size <= audio.MAX_BYTES:
            return Skipped(
                str(path), f"empty, or larger than the limit of {audio.MAX_BYTES >> 30} GiB"
            )
        stamp = file_stamp(path)  # before the hash, so that a file that grows counts as changed
        content = file_hash(path)
        info, sound = (guess.info, None) if guess and guess.hash == content else _decode(path)
    except UnreadableAudio as error:
        return Skipped(str(path), error.reason)
    except OSError as error:
        return Skipped(str(path), f"unreadable ({error.strerror})")
    if info.samples < MIN_SAMPLES:
        return Skipped(str(path), TOO_SHORT)
    return File(content, stamp, info, sound)


def _decode(path: Path) -> tuple[AudioInfo, Sound]:
    digest, fingerprinter = hashlib.sha256(), Fingerprinter()

    def take(block: np.ndarray) -> None:
        digest.update(np.ascontiguousarray(block).data)
        fingerprinter.update(block)

    info = audio.inspect(path, on_block=take)
    return info, Sound(digest.hexdigest()[:_HASH_DIGITS], fingerprinter.finish())
