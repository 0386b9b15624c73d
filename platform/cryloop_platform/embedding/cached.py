"""The embeddings of clips. torch and the encoder load only if the cache lacks a vector."""

import functools
from collections.abc import Iterable, Iterator

from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.corpus import Clips, Vectoriser
from cryloop_platform.data.vector_cache import cache_name
from cryloop_platform.embedding.matrix import Embeddings
from cryloop_platform.io.audio import Numbered
from cryloop_platform.system.precision import embedding_precision


def resolved(settings: EncoderSettings) -> EncoderSettings:
    """With this machine's precision spelt out, so that another machine makes the same vectors."""
    return settings.model_copy(update={"precision": embedding_precision(settings.precision)})


def _embedded(settings: EncoderSettings, waves: Iterable[Numbered]) -> Iterator[Numbered]:
    from cryloop_platform.embedding.embedder import Embedder

    return Embedder(settings).vectors(waves)


def vectoriser(settings: EncoderSettings) -> Vectoriser:
    """Vectors of another precision get another name, so they are never mixed in."""
    settings = resolved(settings)
    name = cache_name(settings.name, settings.layers, settings.pooling, settings.precision)
    return Vectoriser(name, functools.partial(_embedded, settings))


def view_names(settings: EncoderSettings) -> list[str]:
    return [f"layer{layer}" for layer in settings.layers]


def embeddings(clips: Clips, settings: EncoderSettings) -> Embeddings:
    return Embeddings(clips.vectors(vectoriser(settings)), view_names(settings))
