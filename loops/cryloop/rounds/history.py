"""What rounds leave behind, and their models scored again on today's test labels."""

import hashlib
from pathlib import Path

import numpy as np

from cryloop.models.protocol import Model, probabilities
from cryloop.models.serialization import UnreadableModel, load_model, pool_guesses
from cryloop.rounds import outputs
from cryloop.workspace.core import Workspace
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.evaluation.classification import Scored, by_unit, score
from cryloop_platform.store.results import PseudoAccuracy, RoundRecord, Score

_AHEAD = 100  # test clips next in line, predicted while the model is at hand


def predictions_folder(workspace: Workspace, record: RoundRecord) -> Path:
    """Returns where a round's probabilities for test clips are cached."""
    name = hashlib.sha256(f"{record['round']} {record['at']}".encode()).hexdigest()[:16]
    return workspace.cache / "vectors" / f"round-{name}"


def remember_predictions(
    workspace: Workspace, record: RoundRecord, model: Model, test: Labelled
) -> None:
    """Caches the model's probabilities for the labelled test clips, and for those next in line."""
    cache = VectorCache(predictions_folder(workspace, record))
    rows = np.concatenate([np.flatnonzero(test.y >= 0), np.flatnonzero(test.y < 0)[:_AHEAD]])
    rows = rows[~cache.read(test.corpus.keys[rows])[1]]
    if len(rows) and not level_of(workspace.settings).marks_regions:
        cache.add(test.corpus.keys[rows], probabilities(model, test.corpus[rows]))


def rescore(workspace: Workspace, record: RoundRecord, test: Labelled) -> Score | None:
    """Returns a round's score on `test`, or None where its model is gone, damaged or tainted.

    The model is loaded only for clips that it has not predicted before.
    """
    if record.get("is_tainted"):
        return None
    try:
        return _rescored(workspace, record, test) if record["has_model"] else None
    except UnreadableModel:
        return None


def _rescored(workspace: Workspace, record: RoundRecord, test: Labelled) -> Score | None:
    folder = workspace.round_folder(record)
    classes = workspace.classes
    known = test[test.y >= 0]
    if not folder.is_dir():
        return None
    if not len(known):
        return score(Scored(known.y, np.zeros((0, len(classes))), known.y), classes)
    if level_of(workspace.settings).marks_regions:
        fits = outputs.fits_the_classes(workspace, folder)
        return load_model(folder).score(test, classes) if fits else None
    cache = VectorCache(predictions_folder(workspace, record))
    if not cache.read(known.corpus.keys)[1].all():
        remember_predictions(workspace, record, load_model(folder), test)
    proba = outputs.by_present_class(workspace, folder, cache.read(known.corpus.keys)[0])
    return score(by_unit(known.y, proba, known.corpus.infants, known.units), classes)


def pseudo_accuracy(
    workspace: Workspace, record: RoundRecord, training: Labelled
) -> PseudoAccuracy:
    """Checks a round's pseudo-labels against the labels that came later.

    Those clips were picked for being hard, so the estimate is low.
    """
    folder = workspace.round_folder(record)
    stored = record.get("pseudo_accuracy", PseudoAccuracy(checked=0, right=0))
    # At the region level, pseudo-labels are frames, and no clip's label checks them.
    if level_of(workspace.settings).marks_regions or (pool := pool_guesses(folder)) is None:
        return stored
    try:
        classes = outputs.output_classes(workspace, folder)
    except UnreadableModel:
        return stored
    _, then, now = np.intersect1d(pool["keys"], training.corpus.keys, return_indices=True)
    checked = (pool["pseudo"][then] >= 0) & (training.y[now] >= 0)
    return {
        "checked": int(checked.sum()),
        "right": int((classes[pool["pseudo"][then]] == training.y[now])[checked].sum()),
    }


def history(workspace: Workspace, labelled: Labelled | None = None) -> list[RoundRecord]:
    """Returns every round's record, with `score` on the present test labels.

    A curve of those shows learning alone. `score_then` is the score that the round got at the
    time, which outlasts its model.
    """
    labelled = workspace.labelled() if labelled is None else labelled
    test = labelled[labelled.corpus.is_test]
    training = labelled[~labelled.corpus.is_test & (labelled.y >= 0)]
    records = workspace.store.rounds.all()
    for record in records:
        record["score_then"] = record["score"]
        record["score"] = rescore(workspace, record, test)
        record["pseudo_accuracy"] = pseudo_accuracy(workspace, record, training)
    return records
