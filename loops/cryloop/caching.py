"""`embed` on a project: filling its cache of vectors, here or on a cluster."""

import functools

import numpy as np

from cryloop.spreading import spread
from cryloop.workspace import Workspace
from cryloop_platform.corpus import Corpus, Vectoriser, computed
from cryloop_platform.embedding import vectoriser
from cryloop_platform.progress import track

_RAY_JOB = 128  # clips


def unembedded(workspace: Workspace) -> tuple[Corpus, int]:
    """The clips that the cache lacks, and how many it holds."""
    corpus = workspace.corpus()
    held = corpus.vector_cache(vectoriser(workspace.settings.encoder)).holds(corpus.keys)
    return corpus[~held], int(held.sum())


def embed(workspace: Workspace, ray: str | None = None) -> dict[str, int]:
    with workspace.alone("embed"):
        (missing, cached), encoder = unembedded(workspace), vectoriser(workspace.settings.encoder)
        if ray:
            _fill_on_ray(missing, encoder, ray)
        elif len(missing):
            sum(missing.fill_cache(encoder))
        return {"embedded": len(missing), "cached": cached}


def _fill_on_ray(corpus: Corpus, encoder: Vectoriser, address: str) -> None:
    order, cache = np.argsort(corpus.clips["recording"], kind="stable"), corpus.vector_cache(encoder)
    jobs = [order[at : at + _RAY_JOB] for at in range(0, len(order), _RAY_JOB)]
    done = spread(functools.partial(_embedded_rows, corpus, encoder), jobs, address)
    for rows, vectors in zip(jobs, track(done, "Embedding", len(jobs)), strict=True):
        cache.add(corpus.keys[rows], vectors)


def _embedded_rows(corpus: Corpus, encoder: Vectoriser, rows: np.ndarray) -> np.ndarray:
    return computed(corpus[rows], encoder)
