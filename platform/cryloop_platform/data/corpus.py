"""Clips as models see them: rows whose audio and vectors load only when asked for."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from cryloop_platform.data.decoding import decode_files
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import Numbered, Span, read_spans
from cryloop_platform.store import Store
from cryloop_platform.store.records import Subject

_CLIP = np.dtype(
    [
        ("key", "<i8"),
        ("recording", "<i8"),
        ("start", "<i8"),
        ("stop", "<i8"),
        ("infant", "<i8"),
        ("is_test", "?"),
    ]
)
_SAVE_EVERY = 256


class Vectoriser(NamedTuple):
    """Turns numbered waves into numbered vectors. `name` differs whenever the vectors would."""

    name: str
    compute: Callable[[Iterable[Numbered]], Iterable[Numbered]]


class Clips(Protocol):
    """All that a fitted model needs in order to predict."""

    def __len__(self) -> int: ...

    def waves(self) -> Iterator[Numbered]:
        """Each row's number with its audio, in whatever order reads fastest."""

    def vectors(self, vectoriser: Vectoriser) -> np.ndarray:
        """One float16 row a clip."""


def computed(clips: Clips, vectoriser: Vectoriser) -> np.ndarray:
    """Past any cache, but rounded as it would be there."""
    vectors = dict(vectoriser.compute(clips.waves()))
    return np.array([vectors[row] for row in range(len(clips))], np.float16)


class Recording(NamedTuple):
    hash: str
    path: Path
    stamp: str
    source: str
    samples: int
    codec: str
    sample_rate: int

    def is_in_place(self) -> bool:
        return self.path.is_file() and (
            file_stamp(self.path) == self.stamp or file_hash(self.path) == self.hash
        )

    def checked_path(self) -> Path:
        if not self.is_in_place():
            raise UserError(
                f"{self.path} has gone or changed. "
                "Run `cryloop ingest` on its source again, or on its new place if it moved: no label is lost."
            )
        return self.path


def _recordings(store: Store, condition: str = "", *values: object) -> dict[int, Recording]:
    rows = store.rows(
        f"SELECT id, hash, path, stamp, source, samples, codec, sample_rate FROM recordings {condition}",
        *values,
    )
    return {row[0]: Recording(row[1], Path(row[2]), *row[3:]) for row in rows}


def recordings_in_use(store: Store, source: str) -> dict[int, Recording]:
    return _recordings(store, "WHERE source = ? AND id IN (SELECT recording FROM clips)", source)


def stored_recording(store: Store, content: str) -> Recording:
    return _recordings(store, "WHERE hash = ?", content).popitem()[1]


def file_stamp(path: Path) -> str:
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns}"


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _read(file: tuple[Recording, list[int], list[Span]]) -> Iterator[Numbered]:
    recording, rows, spans = file
    return zip(rows, read_spans(recording.checked_path(), spans), strict=True)


@dataclass(frozen=True)
class Sounds:
    """Audio that is in memory and in no project."""

    samples: Sequence[np.ndarray]

    def __len__(self) -> int:
        return len(self.samples)

    def waves(self) -> Iterator[Numbered]:
        return enumerate(self.samples)

    def vectors(self, vectoriser: Vectoriser) -> np.ndarray:
        return computed(self, vectoriser)


@dataclass(frozen=True)
class Corpus:
    """Clips of a store, in the order of their keys, which does not depend on how or when they were ingested."""

    clips: np.ndarray
    recordings: dict[int, Recording]
    cache: Path

    @classmethod
    def from_store(cls, store: Store, cache: Path) -> "Corpus":
        """Every clip, but those of infants whose diagnosis excludes them."""
        query = """SELECT key, recording, start, stop, infant, split = 'test' FROM clips
            JOIN recordings r ON r.id = recording JOIN infants i ON i.id = infant
            WHERE excluded IS NULL ORDER BY key"""
        clips = np.fromiter(store.db.execute(query), _CLIP)
        return cls(clips, _recordings(store), cache)

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, rows: np.ndarray | slice) -> "Corpus":
        return replace(self, clips=self.clips[rows])

    @property
    def keys(self) -> np.ndarray:
        return self.clips["key"]

    @property
    def infants(self) -> np.ndarray:
        return self.clips["infant"]

    @property
    def is_test(self) -> np.ndarray:
        return self.clips["is_test"]

    def recording(self, row: int | np.integer) -> Recording:
        return self.recordings[int(self.clips["recording"][row])]

    def subject(self, row: int) -> Subject:
        clip = self.clips[row]
        return Subject(
            int(clip["infant"]), self.recording(row).hash, int(clip["start"]), int(clip["stop"])
        )

    def metadata(self, store: Store) -> list[dict[str, str]]:
        """For each clip: facts of its file, then its infant's columns, then those of its own row."""
        own = dict(store.rows("SELECT key, metadata FROM clips WHERE metadata != '{}'"))
        infants = {
            infant: json.loads(text)
            for infant, text in store.rows("SELECT id, metadata FROM infants")
        }
        return [
            {"source": file.source, "codec": file.codec, "sample_rate": str(file.sample_rate)}
            | infants[infant]
            | json.loads(own.get(key, "{}"))
            for key, infant, file in zip(
                self.keys.tolist(),
                self.infants.tolist(),
                map(self.recording, range(len(self))),
                strict=True,
            )
        ]

    def waves(self) -> Iterator[Numbered]:
        order = np.lexsort((self.clips["start"], self.clips["recording"])).tolist()
        by_file = [
            list(rows)
            for _, rows in itertools.groupby(order, key=self.clips["recording"].__getitem__)
        ]
        spans = self.clips[["start", "stop"]]
        return decode_files(
            _read, [(self.recording(rows[0]), rows, spans[rows].tolist()) for rows in by_file]
        )

    def vector_cache(self, vectoriser: Vectoriser) -> VectorCache:
        return VectorCache(self.cache / "vectors" / vectoriser.name)

    def fill_cache(self, vectoriser: Vectoriser, shows_progress: bool = True) -> Iterator[int]:
        """Computes every row and yields how many were just saved, so that an interruption costs seconds."""
        from cryloop_platform.system.progress import track

        cache = self.vector_cache(vectoriser)
        vectors = iter(vectoriser.compute(self.waves()))
        vectors = track(vectors, "Embedding", len(self)) if shows_progress else vectors
        while done := list(itertools.islice(vectors, _SAVE_EVERY)):
            cache.add(self.keys[[row for row, _ in done]], np.stack([vector for _, vector in done]))
            yield len(done)

    def vectors(self, vectoriser: Vectoriser) -> np.ndarray:
        cache = self.vector_cache(vectoriser)
        vectors, found = cache.read(self.keys)
        if not found.all():
            sum(self[~found].fill_cache(vectoriser))
            vectors, _ = cache.read(self.keys)
        return vectors
