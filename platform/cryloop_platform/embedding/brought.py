"""Vectors that the user brought. They lie in the cache under a name that stands for the encoder."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cryloop_platform.data.corpus import Clips, Corpus, Sounds, Vectoriser
from cryloop_platform.data.vector_cache import packed, unpacked
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import RATE, Numbered

PREFIX = "brought-"  # of `encoder.name`, before a hash of the vectors
_NAME = re.compile(f"{PREFIX}[0-9a-f]+")
_NO_ENCODER = "The vectors were brought with `ingest --embeddings`, so cryloop cannot make more."


class MissingVectors(UserError):
    """Clips have no vector, and there is no encoder to make one."""


@dataclass(frozen=True)
class SoundsWithVectors(Sounds):
    """Audio in memory, with the vector (width,) that the user brought for each wave."""

    brought: np.ndarray

    def vectors(self, vectoriser: Vectoriser) -> np.ndarray:
        return packed(self.brought)


def is_brought(encoder: str) -> bool:
    """Returns whether a value of `encoder.name` stands for brought vectors."""
    return bool(_NAME.fullmatch(encoder))


def brought_vectoriser(name: str) -> Vectoriser:
    """Returns what finds brought vectors in the cache, and refuses to compute any."""
    return Vectoriser(name, _refuse)


def _refuse(waves: Iterable[Numbered]) -> Iterator[Numbered]:
    raise MissingVectors(
        f"{_NO_ENCODER}\nGive this audio's vectors with --embeddings, to `ingest` or `predict`."
    )


def brought_width(corpus: Corpus, name: str) -> int:
    """Returns the width of a project's brought vectors."""
    vectors, _ = corpus.vector_cache(brought_vectoriser(name)).read(corpus.keys[:1])
    if not vectors.size:
        check_brought(corpus, name)
    return unpacked(vectors).shape[1]


def check_brought(clips: Clips, name: str) -> None:
    """Raises `MissingVectors`, with an example, if a corpus has clips that `name` lacks."""
    if not isinstance(clips, Corpus):
        return
    lacking = clips[~clips.vector_cache(brought_vectoriser(name)).holds(clips.keys)]
    if len(lacking):
        start, stop = lacking.subject(0).span
        raise MissingVectors(
            f"There is no vector for {len(lacking)} of {len(clips)} clips, such as "
            f"{lacking.recording(0).path} from {start / RATE:g} to {stop / RATE:g} s.\n"
            "Run `cryloop ingest SOURCE --embeddings FILE` for them, or set encoder.name."
        )
