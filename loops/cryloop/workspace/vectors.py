"""`ingest --embeddings`: the user's own vectors, in place of an encoder's.

A set of vectors only ever gains clips. A correction makes a new set, so earlier rounds keep theirs.
"""

import hashlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.workspace.core import CONFIG, Workspace
from cryloop.workspace.ingest import Source, ingest
from cryloop_platform.config.loading import load_settings, write_settings
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.levels import level_of
from cryloop_platform.data.vector_cache import VectorCache, packed
from cryloop_platform.data.windowing import clip_key
from cryloop_platform.embedding.brought import PREFIX, brought_vectoriser, is_brought
from cryloop_platform.errors import UserError
from cryloop_platform.ingest.vector_file import RowVectors
from cryloop_platform.store.records import Recording
from cryloop_platform.system.files import file_hash


def ingest_with_vectors(workspace: Workspace, source: Source, embeddings: Any) -> dict[str, Any]:
    """Ingests a source with a vector for each row, and makes the project use those.

    Returns:
        What `ingest` does, and under `embeddings`: the set's name as `encoder`, its `width`, and
        how many `clips` got a vector, had it `changed`, share one as `windows`, or are `lacking`.
    """
    if not source.path:
        raise UserError("--embeddings needs the manifest or the folder that it describes.")
    if level_of(workspace.settings).marks_regions:
        raise UserError("A region project classifies frames, so it cannot use a vector a clip.")
    given = RowVectors(embeddings, source.rows()[0], [source.path])
    result = ingest(workspace, source)
    result["remarks"] += map(vars, given.remarks)
    # `forget` takes this lock too, so no vector is written for an infant who has just gone.
    with workspace.lock("round"):
        corpus = Corpus.from_store(workspace.store, workspace.cache)
        rows = _rows_by_key(workspace, corpus, given)
        if not rows:
            raise UserError(f"No row of {source.path} gave a clip, so no vector was taken.")
        keys = np.array(sorted(rows), np.int64)
        vectors = packed(given.matrix[[rows[key] for key in keys.tolist()]])
        settings = load_settings(workspace.folder / CONFIG)
        name, changed = _save(workspace, corpus, settings.encoder.name, keys, vectors)
        if name != settings.encoder.name:
            settings.encoder.name = name
            write_settings(workspace.folder / CONFIG, settings)
    workspace.reload()
    if given.file:
        workspace.note_export(given.file)  # so that `forget` lists it
    result["embeddings"] = {
        "encoder": name,
        "width": given.matrix.shape[1],
        "clips": len(keys),
        "changed": changed,
        "windows": sum(count for count in Counter(rows.values()).values() if count > 1),
        "lacking": int((~_cache(corpus, name).holds(workspace.corpus().keys)).sum()),
    }
    return result


def lend_vectors(project: Workspace, name: str, corpus: Corpus) -> None:
    """Copies a project's brought vectors into a study's cache, for the clips that both have."""
    theirs = _cache(replace(corpus, cache=project.cache), name)
    keys = corpus.keys[~_cache(corpus, name).holds(corpus.keys)]
    vectors, is_found = theirs.read(keys)
    if is_found.any():
        _cache(corpus, name).add(keys[is_found], vectors[is_found])


def _cache(corpus: Corpus, name: str) -> VectorCache:
    return corpus.vector_cache(brought_vectoriser(name))


def _rows_by_key(workspace: Workspace, corpus: Corpus, given: RowVectors) -> dict[int, int]:
    """Returns the row of the matrix for each of the project's clips that has one."""
    known = {*workspace.store.clips.keys().tolist(), *corpus.keys.tolist()}
    by_path = {recording.path: recording for recording in corpus.recordings.values()}
    by_hash = {recording.hash: recording for recording in corpus.recordings.values()}

    def recording_at(path: Path) -> Recording | None:
        stored = by_path.get(path)
        if stored and stored.is_in_place():
            return stored
        return by_hash.get(file_hash(path)) if path.is_file() else None

    rows: dict[int, int] = {}
    for path in given.by_file:
        if recording := recording_at(path):
            spans = given.of_clips(path, recording.samples, workspace.settings.clips)
            rows |= {clip_key(recording.hash, span): at for span, at in spans.items()}
    return {key: at for key, at in rows.items() if key in known}


def _save(
    workspace: Workspace, corpus: Corpus, present: str, keys: np.ndarray, vectors: np.ndarray
) -> tuple[str, int]:
    """Adds `packed` vectors to the set in use, or starts another set.

    Returns:
        The set's name, and how many clips had another vector before.
    """
    changed = 0
    if is_brought(present):
        cache = _cache(corpus, present)
        others = np.setdiff1d(np.union1d(workspace.store.clips.keys(), corpus.keys), keys)
        held, is_held = cache.read(keys)
        same = 0
        if fits := held.shape == vectors.shape:
            same = int((is_held & (held.view(np.uint16) == vectors.view(np.uint16)).all(1)).sum())
        changed = int(is_held.sum()) - same
        if fits and not changed:
            if not is_held.all():
                cache.add(keys[~is_held], vectors[~is_held])
            return present, 0
        # If no vector stayed, they may be another encoder's, and must not mix with the rest.
        if same:
            kept, is_kept = cache.read(others)
            keys = np.concatenate([keys, others[is_kept]])
            vectors = np.concatenate([vectors, kept[is_kept]])
    order = keys.argsort()
    keys, vectors = keys[order], vectors[order]
    digest = hashlib.sha256(keys.tobytes())
    digest.update(vectors.view(np.uint8).data)
    name = PREFIX + digest.hexdigest()[:12]
    cache = _cache(corpus, name)
    if (is_new := ~cache.read(keys)[1]).any():
        cache.add(keys[is_new], vectors[is_new])
    return name, changed
