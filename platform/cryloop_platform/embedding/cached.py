"""The embeddings of clips. torch and the encoder load only if the cache lacks a vector."""

import functools
from collections.abc import Iterable, Iterator

import numpy as np

from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.corpus import Clips, Vectoriser
from cryloop_platform.data.vector_cache import cache_name, unpacked
from cryloop_platform.embedding.brought import brought_vectoriser, check_brought, is_brought
from cryloop_platform.embedding.matrix import as_embeddings
from cryloop_platform.embedding.own import own_vectoriser
from cryloop_platform.io.audio import Numbered
from cryloop_platform.system.own_code import is_code
from cryloop_platform.system.precision import embedding_precision


def is_users_own(encoder: str) -> bool:
    """Returns whether `encoder.name` is the user's code or vectors, and no speech encoder."""
    return is_code(encoder) or is_brought(encoder)


def resolved(settings: EncoderSettings) -> EncoderSettings:
    """Spells out this machine's precision, so that another machine makes the same vectors."""
    precision = (
        "float32" if is_users_own(settings.name) else embedding_precision(settings.precision)
    )
    return settings.model_copy(update={"precision": precision})


def _embedded(settings: EncoderSettings, waves: Iterable[Numbered]) -> Iterator[Numbered]:
    from cryloop_platform.embedding.embedder import Embedder

    return Embedder(settings).vectors(waves)


def vectoriser(settings: EncoderSettings) -> Vectoriser:
    """Returns what computes the vectors, under a name that differs with every setting."""
    if is_brought(settings.name):
        return brought_vectoriser(settings.name)
    if is_code(settings.name):
        return own_vectoriser(settings)
    settings = resolved(settings)
    name = cache_name(settings.name, settings.layers, settings.pooling, settings.precision)
    return Vectoriser(name, functools.partial(_embedded, settings))


def embeddings(clips: Clips, settings: EncoderSettings) -> np.ndarray:
    """Returns one row a clip, from the cache where the clips have one.

    A speech encoder gives `Embeddings`, and the user's own code or vectors a plain matrix.
    """
    if is_brought(settings.name):
        check_brought(clips, settings.name)
    rows = clips.vectors(vectoriser(settings))
    return unpacked(rows) if is_users_own(settings.name) else as_embeddings(rows, settings)
