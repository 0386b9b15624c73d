"""What rounds leave behind, and their models scored again on today's test labels."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.models import Model
from cryloop.saved import UnreadableModel, load_model, pool_guesses
from cryloop.workspace import Workspace
from cryloop_platform.corpus import Corpus
from cryloop_platform.labelled import Labelled
from cryloop_platform.scores import Scored, by_unit, score
from cryloop_platform.vector_cache import VectorCache

_AHEAD = 100  # test clips next in line, predicted while the model is at hand
_CHUNK = 20_000


def probabilities(model: Model, corpus: Corpus) -> np.ndarray:
    chunks = [corpus] if len(corpus) <= _CHUNK else [corpus[at : at + _CHUNK] for at in range(0, len(corpus), _CHUNK)]
    return np.vstack([model.predict_proba(chunk) for chunk in chunks])


def scored_on(model: Model, test: Labelled, classes: int) -> Scored:
    known = test[test.y >= 0]
    proba = probabilities(model, known.corpus) if len(known) else np.zeros((0, classes))
    return by_unit(known.y, proba, known.corpus.infants, known.units)


def score_model(model: Model, test: Labelled, classes: list[str]) -> dict[str, Any]:
    if own_measure := getattr(model, "score", None):
        return own_measure(test, classes)
    return score(scored_on(model, test, len(classes)), classes)


def _predictions(workspace: Workspace, record: dict[str, Any]) -> VectorCache:
    name = hashlib.sha256(f"{record['round']} {record['at']}".encode()).hexdigest()[:16]
    return VectorCache(workspace.cache / "vectors" / f"round-{name}")


def remember_predictions(workspace: Workspace, record: dict[str, Any], model: Model, test: Labelled) -> None:
    rows = np.concatenate([np.flatnonzero(test.y >= 0), np.flatnonzero(test.y < 0)[:_AHEAD]])
    if len(rows) and workspace.settings.level != "region":
        _predictions(workspace, record).add(test.corpus.keys[rows], probabilities(model, test.corpus[rows]))


def rescore(workspace: Workspace, record: dict[str, Any], test: Labelled) -> dict[str, Any] | None:
    """None for a round with no model, or a damaged one. A model is loaded only for clips that it has not predicted."""
    try:
        return _rescored(workspace, record, test) if record["has_model"] else None
    except UnreadableModel:
        return None


def _rescored(workspace: Workspace, record: dict[str, Any], test: Labelled) -> dict[str, Any] | None:
    folder = workspace.round_folder(record)
    classes = workspace.classes
    known = test[test.y >= 0]
    if not folder.is_dir():
        return None
    if not len(known):
        return score(Scored(known.y, np.zeros((0, len(classes))), known.y), classes)
    if workspace.settings.level == "region":
        return score_model(load_model(folder), test, classes)
    cache = _predictions(workspace, record)
    if not cache.read(known.corpus.keys)[1].all():
        remember_predictions(workspace, record, load_model(folder), test)
    proba = cache.read(known.corpus.keys)[0].astype(float)
    proba = np.pad(proba, ((0, 0), (0, len(classes) - proba.shape[1])))  # classes that were added since
    return score(by_unit(known.y, proba, known.corpus.infants, known.units), classes)


def pseudo_accuracy(folder: Path, training: Labelled) -> dict[str, int]:
    """As far as later labels show it. Those were picked for being hard, so it is a low estimate."""
    if (pool := pool_guesses(folder)) is None:
        return {"checked": 0, "right": 0}
    _, then, now = np.intersect1d(pool["keys"], training.corpus.keys, return_indices=True)
    checked = (pool["pseudo"][then] >= 0) & (training.y[now] >= 0)
    return {"checked": int(checked.sum()), "right": int((pool["pseudo"][then] == training.y[now])[checked].sum())}


def history(workspace: Workspace, labelled: Labelled | None = None) -> list[dict[str, Any]]:
    """Every round's record, with `score` on the present test labels, so that a curve shows learning alone."""
    labelled = workspace.labelled() if labelled is None else labelled
    test = labelled[labelled.corpus.is_test]
    training = labelled[~labelled.corpus.is_test & (labelled.y >= 0)]
    if workspace.settings.level == "region":
        training = training[training.y < 0]  # its pseudo-labels are frames, and no clip's label checks them
    return [
        record
        | {
            "score": rescore(workspace, record, test),
            "pseudo_accuracy": pseudo_accuracy(workspace.round_folder(record), training),
        }
        for record in workspace.store.rounds()
    ]
