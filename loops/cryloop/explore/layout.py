"""Where each clip lies on the map, and which kind of sound it is. No label has a say."""

import hashlib
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import TSNE

from cryloop.models.serialization import UnreadableModel, read_arrays, write_arrays
from cryloop.rounds.similar import likeness_space
from cryloop.workspace.core import Workspace
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.embedding.cached import vectoriser
from cryloop_platform.embedding.neighbours import nearest
from cryloop_platform.system.files import atomic_write
from cryloop_platform.system.progress import say, track
from cryloop_platform.system.threads import one_thread

_CACHE = "map.safetensors"  # in the project's cache, which `forget` clears
_METHOD = 1  # raise it when the same clips come to give another map
_CHUNK = 2048  # clips projected at once
_LANDMARKS = 2500  # clips that t-SNE places; the others are placed among them
_LEAST_FOR_TSNE = 10  # clips; fewer stay on their two main axes
_NEIGHBOURS = 6  # landmarks that share in placing another clip
_REACH = 0.06  # of the map's width; a neighbour further from the nearest lies on another island
_MOST_KINDS = 16  # as many as there are colours
_KINDS_SAMPLE = 10_000  # clips that the kinds are fitted on


class Layout(NamedTuple):
    """One row a clip."""

    vectors: np.ndarray  # (clips, dimensions), of unit length, close where clips sound alike
    places: np.ndarray  # (clips, 2), from 0 to 1
    kinds: np.ndarray  # (clips,), numbered from 0, the commonest first


def layout_of(workspace: Workspace, corpus: Corpus) -> Layout:
    """Returns the layout of `corpus`, from the cache while the clips and the encoder stay."""
    encoder = workspace.settings.encoder
    described = f"{_METHOD} {vectoriser(encoder).name}".encode()
    digest = np.frombuffer(hashlib.sha256(described + corpus.keys.tobytes()).digest(), np.uint8)
    path = workspace.cache / _CACHE
    with suppress(UnreadableModel, KeyError):
        kept = read_arrays(path)
        if np.array_equal(kept["digest"], digest):
            return Layout(*(kept[name] for name in Layout._fields))
    say(f"Laying out the map of {len(corpus):,} clips.")
    forgotten = workspace.store.forgotten.count()
    project = likeness_space(corpus, encoder)
    firsts = range(0, len(corpus), _CHUNK)
    vectors = np.vstack(
        [project(corpus[first : first + _CHUNK]) for first in track(firsts, "Mapping", len(firsts))]
    ).astype(np.float32)
    layout = Layout(vectors, places_of(vectors), kinds_of(vectors))
    with suppress(OSError), atomic_write(path) as partial:  # a full disk costs only time
        write_arrays(partial, {"digest": digest, **layout._asdict()})
    if workspace.store.forgotten.count() != forgotten:  # `forget` does not wait for this
        path.unlink(missing_ok=True)
    return layout


@one_thread
def places_of(vectors: np.ndarray) -> np.ndarray:
    """Returns each vector's place (rows, 2). The first rows must be a random sample of all."""
    landmarks, others = vectors[:_LANDMARKS], vectors[_LANDMARKS:]
    places = _on_main_axes(landmarks)
    if len(landmarks) >= _LEAST_FOR_TSNE:
        start = 1e-4 * places / places.std()  # the scale that t-SNE expects
        perplexity = min(30, len(landmarks) / 4)
        places = TSNE(perplexity=perplexity, init=start, max_iter=500).fit_transform(landmarks)
    places = (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-12)
    if len(others):
        places = np.vstack([places, _among(places, *nearest(others, landmarks, _NEIGHBOURS))])
    return places.astype(np.float32)


def _on_main_axes(vectors: np.ndarray) -> np.ndarray:
    """Returns places on the two principal axes, shaken a little so that equal clips part."""
    centred = vectors - vectors.mean(0)
    axes = np.linalg.svd(centred, full_matrices=False).Vh[:2]
    places = np.random.default_rng(0).normal(0, 1e-3, (len(vectors), 2))
    places[:, : len(axes)] += centred @ axes.T
    return places


def _among(places: np.ndarray, similarity: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Places clips at a weighted mean of their `neighbours` (clips, k), which are best first."""
    near = places[neighbours]
    behind = similarity[:, :1] - similarity
    weights = np.exp(-2 * behind / behind[:, -1:].clip(1e-6))
    weights *= np.exp(-np.square((near - near[:, :1]) / _REACH).sum(2))
    return (near * weights[..., None]).sum(1) / weights.sum(1, keepdims=True)


@one_thread
def kinds_of(vectors: np.ndarray) -> np.ndarray:
    """Returns each vector's cluster by k-means. A larger corpus gets more of them."""
    count = int(np.clip(np.sqrt(len(vectors) / 10), 1, _MOST_KINDS))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal clips
        found = KMeans(count, n_init=3, random_state=0).fit(vectors[:_KINDS_SAMPLE])
    kinds = found.predict(vectors)
    return np.argsort(np.argsort(-np.bincount(kinds), kind="stable"))[kinds]
