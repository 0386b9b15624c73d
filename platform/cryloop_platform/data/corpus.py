"""Clips as models see them: rows whose audio and vectors load only when asked for."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from cryloop_platform.data.decoding import decode_files
from cryloop_platform.data.spans import SpanIndex
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.data.windowing import subject_key
from cryloop_platform.io.audio import Numbered, Span, read_spans
from cryloop_platform.store import Store
from cryloop_platform.store.records import Recording, Subject

_SAVE_EVERY = 256  # vectors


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
    """Returns vectors that are computed past any cache, but rounded as they would be there."""
    vectors = dict(vectoriser.compute(clips.waves()))
    return np.array([vectors[row] for row in range(len(clips))], np.float16)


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
    """Clips of a store, in the order of their keys, whenever and however they were ingested."""

    clips: np.ndarray  # one `CLIP` row each
    recordings: dict[int, Recording]  # all of the store's, by id
    cache: Path
    # For a span that is a clip only because it was answered: the clip whose columns it has.
    metadata_from: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def from_store(cls, store: Store, cache: Path) -> "Corpus":
        """Returns the clips of all infants who are not excluded.

        An answered span that no clip stands for any more, because the windows or a manifest
        changed, is a clip of its own.
        """
        corpus = cls(store.clips.included(), store.recordings.all(), cache)
        return corpus._with_spans(store.clips.answered())

    def _with_spans(self, subjects: Sequence[Subject]) -> "Corpus":
        """Adds a clip for each span of one of the recordings that holds no clip."""
        keys = np.array([subject_key(subject) for subject in subjects], np.int64)
        missing = np.flatnonzero(~np.isin(keys, self.keys))
        if not len(missing):
            return self
        index = SpanIndex(self.clips)
        numbers, firsts = np.unique(self.clips["recording"], return_index=True)
        siblings = {self.recordings[n].hash: row for n, row in zip(numbers, firsts, strict=True)}
        added, metadata_from = [], {}
        for at in missing.tolist():
            subject = subjects[at]
            if (row := siblings.get(subject.recording or "")) is None:
                continue
            clip = self.clips[row : row + 1].copy()
            if not len(index.rows(self.recording(row).id, subject.span)):
                metadata_from[int(keys[at])] = int(self.keys[row])
                clip[["key", "start", "stop"]] = (keys[at], *subject.span)
                added.append(clip)
        clips = np.concatenate([self.clips, *added])
        return replace(self, clips=clips[np.argsort(clips["key"])], metadata_from=metadata_from)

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
        """Returns the recording that a clip is cut from."""
        return self.recordings[int(self.clips["recording"][row])]

    def subject(self, row: int) -> Subject:
        """Returns a clip as tasks and labels name it."""
        clip = self.clips[row]
        return Subject(
            int(clip["infant"]), self.recording(row).hash, int(clip["start"]), int(clip["stop"])
        )

    def metadata(self, store: Store) -> list[dict[str, str]]:
        """Returns each clip's columns: its file's, then its infant's, then its own row's."""
        own = store.clips.metadata()
        infants = {infant.id: infant.metadata for infant in store.infants.all()}
        return [
            {"source": file.source, "codec": file.codec, "sample_rate": str(file.sample_rate)}
            | infants[infant]
            | own.get(self.metadata_from.get(key, key), {})
            for key, infant, file in zip(
                self.keys.tolist(),
                self.infants.tolist(),
                map(self.recording, range(len(self))),
                strict=True,
            )
        ]

    def waves(self) -> Iterator[Numbered]:
        """Yields each row's number with its audio, file by file."""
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
        """Returns the cache that holds a vectoriser's vectors."""
        return VectorCache(self.cache / "vectors" / vectoriser.name)

    def fill_cache(self, vectoriser: Vectoriser, shows_progress: bool = True) -> Iterator[int]:
        """Computes every row, saving every few seconds, and yields how many were just saved."""
        from cryloop_platform.system.progress import track

        cache = self.vector_cache(vectoriser)
        vectors = iter(vectoriser.compute(self.waves()))
        vectors = track(vectors, "Embedding", len(self)) if shows_progress else vectors
        while done := list(itertools.islice(vectors, _SAVE_EVERY)):
            cache.add(self.keys[[row for row, _ in done]], np.stack([vector for _, vector in done]))
            yield len(done)

    def vectors(self, vectoriser: Vectoriser) -> np.ndarray:
        """Returns one float16 row a clip, and first computes those that are not cached."""
        cache = self.vector_cache(vectoriser)
        vectors, found = cache.read(self.keys)
        if not found.all():
            sum(self[~found].fill_cache(vectoriser))
            vectors, _ = cache.read(self.keys)
        return vectors
