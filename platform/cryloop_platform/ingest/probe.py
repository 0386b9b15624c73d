"""What ingest must know of each file: its content, and that it decodes to its end."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cryloop_platform.data.windowing import TOO_SHORT
from cryloop_platform.ingest.sources import Skipped
from cryloop_platform.io import audio
from cryloop_platform.io.audio import MIN_SAMPLES, AudioInfo, UnreadableAudio
from cryloop_platform.store import Store
from cryloop_platform.system.files import file_hash, file_stamp
from cryloop_platform.system.parallel import cores, map_in_processes


class File(NamedTuple):
    hash: str
    stamp: str
    info: AudioInfo


def read_files(store: Store, paths: list[Path]) -> Iterator[File | Skipped]:
    """In order. A stored file that is untouched is not read again, and one that has moved is not decoded again."""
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
        stamp, content = (
            file_stamp(path),
            file_hash(path),
        )  # in this order, a file that grows counts as changed
        info = guess.info if guess and guess.hash == content else audio.inspect(path)
    except UnreadableAudio as error:
        return Skipped(str(path), error.reason)
    except OSError as error:
        return Skipped(str(path), f"unreadable ({error.strerror})")
    return (
        File(content, stamp, info) if info.samples >= MIN_SAMPLES else Skipped(str(path), TOO_SHORT)
    )
