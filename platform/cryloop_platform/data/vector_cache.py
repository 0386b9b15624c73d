"""The cache of embeddings on disk.

Vectors are memory-mapped float16, keyed by a clip's content and by how it was embedded.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock

from cryloop_platform.system.files import private_folder

_ENTRY = np.dtype([("key", "<i8"), ("checksum", "<u4"), ("width", "<u4")])
# The system maps many pages around each row, and they count as memory until the map is closed.
_ROWS_PER_MAP = 512
_METHOD = 1  # raise it when the same settings come to give other vectors


def cache_name(checkpoint: str, *settings: object) -> str:
    """Returns the name of the cache's folder for one way of embedding.

    It differs with the checkpoint, with the files of a local one, and with any of `settings`.
    """
    files = sorted(Path(checkpoint).glob("*.safetensors")) + sorted(Path(checkpoint).glob("*.bin"))
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    description = json.dumps([_METHOD, checkpoint, stamps, settings])
    return hashlib.sha256(description.encode()).hexdigest()[:16]


def packed(vectors: np.ndarray) -> np.ndarray:
    """Returns float32 vectors as twice as many float16 columns, which the cache keeps bit for bit.

    The user's own vectors have no known scale, so rounding could turn them to zero or infinity.
    """
    return np.ascontiguousarray(vectors, np.float32).view(np.float16)


def unpacked(vectors: np.ndarray) -> np.ndarray:
    """Returns the float32 vectors that `packed` was given."""
    return np.ascontiguousarray(vectors).view(np.float32)


class VectorCache:
    """Vectors by 64-bit key, in two files that only grow: the vectors and their index.

    An entry is written after its vector, and a later entry for a key wins.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = private_folder(folder)
        self._index = folder / "index"
        self._vectors = folder / "vectors"
        self._lock = FileLock(folder.with_suffix(".lock"))

    def _entries(self) -> np.ndarray:
        """Returns the index's entries whose vector is on disk in full."""
        if not (self._index.exists() and self._vectors.exists()):
            return np.zeros(0, _ENTRY)
        entries = np.fromfile(self._index, _ENTRY, self._index.stat().st_size // _ENTRY.itemsize)
        if not len(entries) or not (width := int(entries["width"][0])):
            return entries[:0]
        return entries[: self._vectors.stat().st_size // (2 * width)]

    def holds(self, keys: np.ndarray) -> np.ndarray:
        """Returns whether each of `keys` has an entry, (keys,), without checking for damage."""
        return np.isin(keys, self._entries()["key"])

    def read(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the vectors, (keys, width), and which of them were found undamaged, (keys,)."""
        with self._lock:
            entries = self._entries()
            if not len(entries):
                return np.zeros((len(keys), 0), np.float16), np.zeros(len(keys), bool)
            order = np.argsort(entries["key"], kind="stable")
            rows = order[np.searchsorted(entries["key"][order], keys, side="right") - 1]
            width = int(entries["width"][0])
            vectors: np.ndarray = np.empty((len(rows), width), np.float16)
            for at in range(0, len(rows), _ROWS_PER_MAP):
                stored = np.memmap(self._vectors, np.float16, "r", shape=(len(entries), width))
                vectors[at : at + _ROWS_PER_MAP] = stored[rows[at : at + _ROWS_PER_MAP]]
        checksums = np.fromiter(map(zlib.crc32, vectors), np.uint32, len(keys))
        return vectors, (entries["key"][rows] == keys) & (entries["checksum"][rows] == checksums)

    def add(self, keys: Sequence[int] | np.ndarray, vectors: np.ndarray) -> None:
        """Appends `vectors`, (keys, width). A change of width starts the cache anew."""
        vectors = np.ascontiguousarray(vectors, np.float16)
        width = vectors.shape[1]
        new = np.array(
            [(key, zlib.crc32(row), width) for key, row in zip(keys, vectors, strict=True)], _ENTRY
        )
        with self._lock:
            entries = self._entries()
            kept = len(entries) if len(entries) and entries["width"][0] == width else 0
            for path, rows in ((self._vectors, vectors), (self._index, new)):
                with path.open("ab") as file:
                    file.truncate(kept * rows[:1].nbytes)  # drops what a crash left half written
                    file.write(rows.tobytes())
                    file.flush()
                    os.fsync(file.fileno())

    def discard(self, keys: np.ndarray) -> None:
        """Overwrites these clips' vectors and entries in place."""
        with self._lock:
            self.keep_only(np.setdiff1d(self._entries()["key"], keys))

    def keep_only(self, keys: np.ndarray) -> None:
        """Overwrites the vectors and entries of all clips but `keys` with zeros, in place."""
        with self._lock:
            entries = self._entries()
            if not len(entries):
                self._vectors.unlink(missing_ok=True)  # whatever a damaged index left behind
                return
            rows = np.flatnonzero(~np.isin(entries["key"], keys))
            stored = np.memmap(
                self._vectors, np.float16, "r+", shape=(len(entries), int(entries["width"][0]))
            )
            index = np.memmap(self._index, _ENTRY, "r+", shape=len(entries))
            stored[rows] = 0
            index["key"][rows] = 0
            index["checksum"][rows] = 0
            stored.flush()
            index.flush()
