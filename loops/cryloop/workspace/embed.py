"""`embed` on a project: filling its cache of vectors, here or on a cluster."""

import functools
from collections.abc import Iterator

import numpy as np

from cryloop.workspace.core import Workspace
from cryloop.workspace.traces import erase_vectors
from cryloop_platform.data.corpus import Corpus, Vectoriser, computed
from cryloop_platform.embedding.cached import vectoriser
from cryloop_platform.io.audio import RATE
from cryloop_platform.system.cluster import map_jobs
from cryloop_platform.system.progress import track

_RAY_JOB = 128  # clips in one job for a cluster


def unembedded(workspace: Workspace) -> tuple[Corpus, int]:
    """Returns the clips that the cache lacks, and how many it holds."""
    corpus = workspace.corpus()
    held = corpus.vector_cache(vectoriser(workspace.settings.encoder)).holds(corpus.keys)
    return corpus[~held], int(held.sum())


def embed(workspace: Workspace, ray: str | None = None) -> dict[str, int]:
    """Embeds every clip that the cache lacks, on the Ray cluster at `ray` if one is given.

    Returns:
        How many clips were `embedded`, and how many were `cached` already.
    """
    with workspace.lock("embed"):
        missing, cached = unembedded(workspace)
        encoder = vectoriser(workspace.settings.encoder)
        if ray:
            _fill_on_ray(missing, encoder, ray)
            erase_vectors(workspace)  # of an infant who was forgotten meanwhile
        elif len(missing):
            for _ in fill(workspace):
                pass
        return {"embedded": len(missing), "cached": cached}


def fill(
    workspace: Workspace, until_s: float = np.inf, shows_progress: bool = True
) -> Iterator[int]:
    """Embeds the missing clips that start before `until_s`, and yields how many were just saved."""
    forgotten = workspace.store.forgotten.count()
    missing, _ = unembedded(workspace)
    missing = missing[missing.clips["start"] < until_s * RATE]
    if not len(missing):
        return
    for saved in missing.fill_cache(vectoriser(workspace.settings.encoder), shows_progress):
        # This may take hours, and `forget` does not wait for it.
        if workspace.store.forgotten.count() != forgotten:
            break
        yield saved
    else:
        return
    # An infant was forgotten meanwhile: erase what was embedded of them, and start again.
    erase_vectors(workspace)
    yield from fill(workspace, until_s, shows_progress)


def _fill_on_ray(corpus: Corpus, encoder: Vectoriser, address: str) -> None:
    order = np.argsort(corpus.clips["recording"], kind="stable")
    cache = corpus.vector_cache(encoder)
    jobs = [order[at : at + _RAY_JOB] for at in range(0, len(order), _RAY_JOB)]
    done = map_jobs(functools.partial(_embedded_rows, corpus, encoder), jobs, address)
    for rows, vectors in zip(jobs, track(done, "Embedding", len(jobs)), strict=True):
        cache.add(corpus.keys[rows], vectors)


def _embedded_rows(corpus: Corpus, encoder: Vectoriser, rows: np.ndarray) -> np.ndarray:
    return computed(corpus[rows], encoder)
