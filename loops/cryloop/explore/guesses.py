"""What the model makes of the clips: its guesses, its pseudo-labels, and held-out guesses."""

from typing import NamedTuple

import numpy as np

from cryloop.explore.snapshot import Snapshot
from cryloop.models.serialization import POOL, load_model, read_arrays
from cryloop.rounds import experiments, history
from cryloop.rounds.core import ActiveLearner
from cryloop.workspace.core import Workspace
from cryloop.workspace.traces import erase_vectors
from cryloop_platform.config.loading import load_settings
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.errors import UserError

_CHUNK = 2048  # clips predicted at once


class Guesses(NamedTuple):
    """One row a clip of the snapshot."""

    classes: np.ndarray  # among the snapshot's `outcomes`, or -1 for a clip that has no guess
    confidence: np.ndarray  # NaN for such a clip
    pseudo: np.ndarray  # the pseudo-label that taught the model, or -1


def guesses_of(workspace: Workspace, snapshot: Snapshot) -> Guesses:
    """Returns the guesses of the snapshot's round, or raises a `UserError` that says why not.

    The head guesses every clip. Other models need each clip's audio, so they guess only those
    that their round worked on.
    """
    if not (record := snapshot.record):
        raise UserError("There is no model yet. `cryloop train` makes one from labels so far.")
    folder = experiments.model_folder(workspace, record)
    pool = read_arrays(folder / POOL)
    in_round = snapshot.rows_of(pool["keys"])
    pseudo = np.full(len(snapshot), -1)
    pseudo[in_round[in_round >= 0]] = pool["pseudo"][in_round >= 0]
    is_head = experiments.model_name(record) == "head"
    rows = np.arange(len(snapshot)) if is_head else in_round[in_round >= 0]

    # These are kept with the round's other predictions, and go when those do.
    cache = VectorCache(history.predictions_folder(workspace, record))
    missing = rows[~cache.read(snapshot.corpus.keys[rows])[1]]
    if len(missing):
        forgotten = workspace.store.forgotten.count()
        model = load_model(folder, snapshot.settings)
        for first in range(0, len(missing), _CHUNK):
            clips = snapshot.corpus[missing[first : first + _CHUNK]]
            cache.add(clips.keys, model.predict_proba(clips))
        if workspace.store.forgotten.count() != forgotten:  # `forget` does not wait for this
            erase_vectors(workspace)
    guesses = Guesses(np.full(len(snapshot), -1), np.full(len(snapshot), np.nan), pseudo)
    if len(rows):
        proba, _ = cache.read(snapshot.corpus.keys[rows])
        guesses.classes[rows], guesses.confidence[rows] = proba.argmax(1), proba.max(1)
    return guesses


def held_out_proba(snapshot: Snapshot) -> np.ndarray:
    """Returns (clips, classes) from heads that never heard each clip's infant, or NaN.

    They are fitted on the labels as they stand. Five fits of any other model would take too long,
    so the head stands in for it.
    """
    settings, record = snapshot.settings, snapshot.record
    if record and experiments.model_name(record) == "head":
        settings = experiments.settings_like(settings, record)
    elif settings.model.kind != "head":
        defaults = load_settings()
        settings = settings.model_copy(update={"model": defaults.model, "pseudo": defaults.pseudo})
    learner = ActiveLearner(settings, len(snapshot.classes))
    fitted = learner.learn(snapshot.for_folds, np.random.default_rng(settings.seed))
    proba = np.full((len(snapshot), len(snapshot.classes)), np.nan)
    if fitted.model:
        proba[snapshot.rows_of(fitted.training.corpus.keys)] = fitted.model.held_out_proba()
    return proba
