"""The embeddings of clips. torch and the encoder load only if the cache lacks a vector."""

import functools
from collections.abc import Iterable, Iterator

from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.corpus import Clips, Vectoriser
from cryloop_platform.data.vector_cache import cache_name
from cryloop_platform.embedding.matrix import Embeddings, as_embeddings
from cryloop_platform.io.audio import Numbered
from cryloop_platform.system.precision import embedding_precision


def resolved(settings: EncoderSettings) -> EncoderSettings:
    """Spells out this machine's precision, so that another machine makes the same vectors."""
    return settings.model_copy(update={"precision": embedding_precision(settings.precision)})


def _embedded(settings: EncoderSettings, waves: Iterable[Numbered]) -> Iterator[Numbered]:
    from cryloop_platform.embedding.embedder import Embedder

    return Embedder(settings).vectors(waves)


def vectoriser(settings: EncoderSettings) -> Vectoriser:
    """Returns what computes the vectors, under a name that differs with every setting."""
    settings = resolved(settings)
    name = cache_name(settings.name, settings.layers, settings.pooling, settings.precision)
    return Vectoriser(name, functools.partial(_embedded, settings))


def embeddings(clips: Clips, settings: EncoderSettings) -> Embeddings:
    """Returns one row a clip, from the cache where the clips have one."""
    return as_embeddings(clips.vectors(vectoriser(settings)), settings)
