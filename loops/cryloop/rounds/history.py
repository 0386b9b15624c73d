"""What rounds leave behind, and their models scored again on today's test labels."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models.protocol import Model
from cryloop.models.serialization import UnreadableModel, load_model, pool_guesses
from cryloop.workspace.core import Workspace
from cryloop_platform.data.corpus import Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.vector_cache import VectorCache
from cryloop_platform.evaluation.classification import Scored, by_unit, score

_AHEAD = 100  # test clips next in line, predicted while the model is at hand
_CHUNK = 20_000


def probabilities(model: Model, corpus: Corpus) -> np.ndarray:
    chunks = (
        [corpus]
        if len(corpus) <= _CHUNK
        else [corpus[at : at + _CHUNK] for at in range(0, len(corpus), _CHUNK)]
    )
    return np.vstack([model.predict_proba(chunk) for chunk in chunks])


def scored_on(model: Model, test: Labelled, classes: int) -> Scored:
    known = test[test.y >= 0]
    proba = probabilities(model, known.corpus) if len(known) else np.zeros((0, classes))
    return by_unit(known.y, proba, known.corpus.infants, known.units)


def score_model(model: Model, test: Labelled, classes: list[str]) -> dict[str, Any]:
    if own_measure := getattr(model, "score", None):
        return own_measure(test, classes)
    return score(scored_on(model, test, len(classes)), classes)


def predictions_folder(workspace: Workspace, record: dict[str, Any]) -> Path:
    name = hashlib.sha256(f"{record['round']} {record['at']}".encode()).hexdigest()[:16]
    return workspace.cache / "vectors" / f"round-{name}"


def remember_predictions(
    workspace: Workspace, record: dict[str, Any], model: Model, test: Labelled
) -> None:
    cache = VectorCache(predictions_folder(workspace, record))
    rows = np.concatenate([np.flatnonzero(test.y >= 0), np.flatnonzero(test.y < 0)[:_AHEAD]])
    rows = rows[~cache.read(test.corpus.keys[rows])[1]]
    if len(rows) and workspace.settings.level != "region":
        cache.add(test.corpus.keys[rows], probabilities(model, test.corpus[rows]))


def rescore(workspace: Workspace, record: dict[str, Any], test: Labelled) -> dict[str, Any] | None:
    """None where the model is gone or damaged. It is loaded only for clips that it has not predicted."""
    try:
        return _rescored(workspace, record, test) if record["has_model"] else None
    except UnreadableModel:
        return None


def _rescored(
    workspace: Workspace, record: dict[str, Any], test: Labelled
) -> dict[str, Any] | None:
    folder = workspace.round_folder(record)
    classes = workspace.classes
    known = test[test.y >= 0]
    if not folder.is_dir():
        return None
    if not len(known):
        return score(Scored(known.y, np.zeros((0, len(classes))), known.y), classes)
    if workspace.settings.level == "region":
        return score_model(load_model(folder), test, classes)
    cache = VectorCache(predictions_folder(workspace, record))
    if not cache.read(known.corpus.keys)[1].all():
        remember_predictions(workspace, record, load_model(folder), test)
    proba = cache.read(known.corpus.keys)[0].astype(float)
    proba = np.pad(
        proba, ((0, 0), (0, len(classes) - proba.shape[1]))
    )  # classes that were added since
    return score(by_unit(known.y, proba, known.corpus.infants, known.units), classes)


def pseudo_accuracy(
    workspace: Workspace, record: dict[str, Any], training: Labelled
) -> dict[str, int]:
    """As far as later labels show it. Those were picked for being hard, so it is a low estimate."""
    # At the region level, pseudo-labels are frames, and no clip's label checks them.
    if (
        workspace.settings.level == "region"
        or (pool := pool_guesses(workspace.round_folder(record))) is None
    ):
        return record.get("pseudo_accuracy", {"checked": 0, "right": 0})
    _, then, now = np.intersect1d(pool["keys"], training.corpus.keys, return_indices=True)
    checked = (pool["pseudo"][then] >= 0) & (training.y[now] >= 0)
    return {
        "checked": int(checked.sum()),
        "right": int((pool["pseudo"][then] == training.y[now])[checked].sum()),
    }


def history(workspace: Workspace, labelled: Labelled | None = None) -> list[dict[str, Any]]:
    """Every round's record. `score` is on the present test labels, so that a curve shows learning alone.

    `score_then` is the one that the round got, which outlasts its model.
    """
    labelled = workspace.labelled() if labelled is None else labelled
    test = labelled[labelled.corpus.is_test]
    training = labelled[~labelled.corpus.is_test & (labelled.y >= 0)]
    return [
        record
        | {
            "score": rescore(workspace, record, test),
            "score_then": record["score"],
            "pseudo_accuracy": pseudo_accuracy(workspace, record, training),
        }
        for record in workspace.store.rounds.all()
    ]
