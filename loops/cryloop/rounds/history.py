"""What rounds leave behind, and their models scored again on today's test labels."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cryloop.models.protocol import Model, probabilities
from cryloop.models.serialization import UnreadableModel, has_own_encoder, load_model, pool_guesses
from cryloop.rounds import outputs
from cryloop.workspace.core import Workspace
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.embedding.brought import MissingVectors
from cryloop_platform.evaluation.classification import by_unit, score
from cryloop_platform.store.results import PseudoAccuracy, RoundRecord, Score
from cryloop_platform.system.files import atomic_write, private_folder

_AHEAD = 100  # test clips next in line, predicted while the model is at hand
_AHEAD_OF_OWN_CODE = 2000  # more, because the user's file may be edited, or not be named, later


def predictions_folder(workspace: Workspace, record: RoundRecord) -> Path:
    """Returns where a round's probabilities for test clips are cached."""
    name = hashlib.sha256(f"{record['round']} {record['at']}".encode()).hexdigest()[:16]
    return workspace.cache / "vectors" / f"round-{name}"


def remember_predictions(
    workspace: Workspace, record: RoundRecord, model: Model, test: Labelled
) -> None:
    """Caches the model's probabilities for the labelled test clips, and for those next in line."""
    cache = VectorCache(predictions_folder(workspace, record))
    ahead = _AHEAD_OF_OWN_CODE if model.code or has_own_encoder(workspace.settings) else _AHEAD
    rows = np.concatenate([np.flatnonzero(test.y >= 0), np.flatnonzero(test.y < 0)[:ahead]])
    rows = rows[~cache.read(test.corpus.keys[rows])[1]]
    if len(rows) and not level_of(workspace.settings).marks_regions:
        cache.add(test.corpus.keys[rows], _rounded(probabilities(model, test.corpus[rows])))


def _rounded(proba: np.ndarray) -> np.ndarray:
    """Returns probabilities in the cache's float16, with no tie where one class was ahead."""
    rounded = proba.astype(np.float16)
    rows = np.flatnonzero(rounded.argmax(1) != proba.argmax(1))
    rounded[rows, proba[rows].argmax(1)] += np.spacing(rounded[rows].max(1))
    return rounded


def remembered_predictions(
    workspace: Workspace, record: RoundRecord, test: Labelled
) -> np.ndarray | None:
    """Returns a round's cached probabilities (clips, outputs), or None if a clip has none."""
    proba, is_found = VectorCache(predictions_folder(workspace, record)).read(test.corpus.keys)
    return proba if is_found.all() else None


def labels_digest(test: Labelled, classes: list[str]) -> str:
    """Returns a value that changes with anything about the test labels that a score depends on."""
    known = test[test.y >= 0]
    _, first, unit = np.unique(known.units, return_index=True, return_inverse=True)
    rows = np.stack([known.corpus.keys, known.corpus.infants, known.y, first[unit]])
    recordings = sorted({known.corpus.recording(row).hash for row in range(len(known))})
    regions = [
        (review.subject.span, review.regions)
        for recording in recordings
        for review in known.reviews.get(recording, [])
    ]
    return hashlib.sha256(rows.tobytes() + f"{classes} {regions}".encode()).hexdigest()[:16]


def rescore(workspace: Workspace, record: RoundRecord, test: Labelled) -> Score | None:
    """Returns a round's score on `test`, or None where its model is gone, damaged or tainted.

    The model is loaded only for clips that it has not predicted before.
    """
    folder = workspace.round_folder(record)
    if record.get("is_tainted") or not record["has_model"] or not folder.is_dir():
        return None
    digest = labels_digest(test, workspace.classes)
    if digest == record.get("test_digest"):
        return record["score"]
    try:
        if level_of(workspace.settings).marks_regions:
            return _frame_score(workspace, record, test, digest)
        return _clip_score(workspace, record, test)
    except (UnreadableModel, MissingVectors):
        return None


def _clip_score(workspace: Workspace, record: RoundRecord, test: Labelled) -> Score:
    folder = workspace.round_folder(record)
    known = test[test.y >= 0]
    proba = np.zeros((0, len(workspace.classes)))
    if len(known):
        if remembered_predictions(workspace, record, known) is None:
            remember_predictions(workspace, record, load_model(folder, workspace.settings), test)
        cached, _ = VectorCache(predictions_folder(workspace, record)).read(known.corpus.keys)
        proba = outputs.by_present_class(workspace, folder, cached)
    return score(by_unit(known.y, proba, known.corpus.infants, known.units), workspace.classes)


def _frame_score(
    workspace: Workspace, record: RoundRecord, test: Labelled, digest: str
) -> Score | None:
    """Returns a region model's score. Frames are not cached, so the score itself is."""
    folder = workspace.round_folder(record)
    if not outputs.fits_the_classes(workspace, folder):
        return None
    name = predictions_folder(workspace, record).name
    kept = private_folder(workspace.cache / "scores") / f"{name}-{digest}.json"
    if not kept.is_file():
        result = load_model(folder).score(test, workspace.classes)
        with atomic_write(kept) as partial:
            partial.write_text(json.dumps(result))
    return json.loads(kept.read_text())


def learnt_corrected_labels(workspace: Workspace, record: RoundRecord, training: Labelled) -> bool:
    """Returns whether a label that a round learnt from has been changed or withdrawn since."""
    folder = workspace.round_folder(record)
    if (pool := pool_guesses(folder)) is None:
        return False
    if level_of(workspace.settings).marks_regions:  # the first release kept no reviews
        return not np.isin(pool.get("reviews", []), training.review_keys()).all()
    try:
        classes = outputs.output_classes(workspace, folder)
    except UnreadableModel:
        return False
    then, now = pool["y"] >= 0, training.y >= 0
    learnt = zip(pool["keys"][then].tolist(), classes[pool["y"][then]].tolist(), strict=True)
    standing = zip(training.corpus.keys[now].tolist(), training.y[now].tolist(), strict=True)
    return not set(learnt) <= set(standing)


def pseudo_accuracy(
    workspace: Workspace, record: RoundRecord, training: Labelled
) -> PseudoAccuracy:
    """Checks a round's pseudo-labels against the labels that came later.

    Those clips were picked for being hard, so the estimate is low.
    """
    outcomes = _pseudo_outcomes(workspace, record, training)
    if outcomes is None:
        return record.get("pseudo_accuracy", PseudoAccuracy(checked=0, right=0))
    return PseudoAccuracy(checked=len(outcomes), right=sum(outcomes.values()))


def overall_pseudo_accuracy(
    workspace: Workspace, rounds: Sequence[RoundRecord], training: Labelled
) -> PseudoAccuracy:
    """Checks the pseudo-labels of all rounds that are kept. A clip counts once, by its last."""
    outcomes: dict[int, bool] = {}
    for record in rounds:
        outcomes |= _pseudo_outcomes(workspace, record, training) or {}
    return PseudoAccuracy(checked=len(outcomes), right=sum(outcomes.values()))


def _pseudo_outcomes(
    workspace: Workspace, record: RoundRecord, training: Labelled
) -> dict[int, bool] | None:
    """Returns, by clip key, whether a label bore out the pseudo-label. None if they are gone."""
    folder = workspace.round_folder(record)
    # At the region level, pseudo-labels are frames, and no clip's label checks them.
    if level_of(workspace.settings).marks_regions or (pool := pool_guesses(folder)) is None:
        return None
    try:
        classes = outputs.output_classes(workspace, folder)
    except UnreadableModel:
        return None
    keys, then, now = np.intersect1d(pool["keys"], training.corpus.keys, return_indices=True)
    checked = (pool["pseudo"][then] >= 0) & (training.y[now] >= 0)
    is_right = classes[pool["pseudo"][then]] == training.y[now]
    return dict(zip(keys[checked].tolist(), is_right[checked].tolist(), strict=True))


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
