"""Exactly what W&B is given of settings, scores and data. Whatever is not named here stays."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from cryloop.rounds.experiments import method_name, model_name
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.embedding.brought import is_brought
from cryloop_platform.store.results import Generation, RoundRecord, Score
from cryloop_platform.system.own_code import is_code
from cryloop_platform.tracking.run import ORDER, Artifact, Row

# Numbers and fixed choices. Free text may be a path or a name.
_OF_A_PROJECT: dict[str, Any] = {
    "level": True,
    "classes": True,
    "selection": {"batch", "test_share"},
}
_OF_A_MODEL: dict[str, Any] = {
    "seed": True,
    "encoder": {"layers", "pooling", "precision"},
    "model": {"kind", "network", "features", "frozen", "input_s", "pre_emphasis", "dropout"},
    "training": True,
    "pseudo": True,
}
_OWN = "own"  # stands for the name of the user's code
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_WITH_INTERVALS = ("auc", "sensitivity", "specificity")  # what `evaluate` adds to a score


def project_config(settings: Settings) -> dict[str, Any]:
    """Returns the settings that hold for all of a project's rounds, whatever their model."""
    return settings.model_dump(mode="json", include=_OF_A_PROJECT)


def model_config(settings: Settings) -> dict[str, Any]:
    """Returns the settings of one experiment."""
    config = settings.model_dump(mode="json", include=_OF_A_PROJECT | _OF_A_MODEL)
    config["encoder"]["name"] = _weights_name(settings.encoder.name)
    if settings.model.checkpoint:
        config["model"]["checkpoint"] = _weights_name(settings.model.checkpoint)
    if settings.model.kind != "network":
        del config["model"]["network"]
    elif is_code(settings.model.network):
        config["model"]["network"] = _OWN
    return config


def hub_name(name: str) -> str | None:
    """Returns a checkpoint's name if it is one on the hub, and not a folder or the user's own."""
    is_local = Path(name).exists() or is_brought(name)
    return name if _HUB_NAME.fullmatch(name) and not is_local else None


def _weights_name(name: str) -> str:
    return hub_name(name) or "local"


def score_row(prefix: str, score: Score | None) -> Row:
    """Returns a score's figures as columns below `prefix`, and none if it is withheld."""
    if not score or score["balanced_accuracy"] is None:
        return {}
    row: Row = {
        "unit": score.get("unit"),
        "balanced_accuracy": score["balanced_accuracy"],
        "interval_low": score["interval"][0],
        "interval_high": score["interval"][1],
        "accuracy": score["accuracy"],
        "majority_baseline": score["majority_baseline"]["balanced_accuracy"],
        "calibration_error": score["calibration"]["error"],
    }
    measures: Mapping[str, Any] = score
    for measure in ("recall", "precision", "f1", "infants"):
        row |= _by_class(measure, measures[measure])
    for measure in _WITH_INTERVALS:
        if measure in measures:
            low, high = measures[f"{measure}_interval"]
            row |= {measure: measures[measure], f"{measure}_low": low, f"{measure}_high": high}
    return {f"{prefix}/{name}": value for name, value in row.items()}


def _by_class(prefix: str, values: Mapping[str, float]) -> Row:
    return {f"{prefix}/{name}": value for name, value in values.items()}


def round_row(record: RoundRecord) -> Row:
    """Returns the row of a round, given as `history` returns it."""
    row: Row = {
        # By time in milliseconds, because a restored project uses its rounds' numbers again.
        ORDER: round(datetime.fromisoformat(record["at"]).timestamp() * 1000),
        "round": record["round"],
        "name": record.get("name"),
        "labels": record["labels"],
        "test_labels": record["test_labels"],
        "expert_minutes": record["expert_minutes"],
        "movement": record["movement"],
        "answers_a_day": record["answers_a_day"],
        "queue_depth": record["queue_depth"],
        **_by_class("labels_by_class", record["labels_by_class"]),
        "agreement": record["agreement"],
        **score_row("test", record["score"]),
    }
    if record["has_model"]:
        model = model_name(record)
        row |= {"model": _OWN if is_code(model) else model, "method": method_name(record)}
    if then := record["score_then"]:
        row["test/balanced_accuracy_then"] = then["balanced_accuracy"]
    if record["pseudo"]:
        row |= _by_class("pseudo/accepted", record["pseudo"]["accepted"])
    if checked := record["pseudo_accuracy"]["checked"]:
        row["pseudo/accuracy"] = record["pseudo_accuracy"]["right"] / checked
    return row


def generation_row(number: int, generation: Generation) -> Row:
    """Returns how one generation of a training ended."""
    row = {"generation": number, **score_row("test", generation["score"])}
    row |= _by_class("taught", generation["pseudo"]["accepted"])
    if students := generation.get("students"):
        row["students/tried"] = len(students)
        row["students/kept"] = sum(student["is_kept"] for student in students)
    return row


def data_fingerprint(labelled: Labelled, classes: Sequence[str]) -> Artifact:
    """Returns counts, and one hash that changes with any clip, label or split."""
    corpus = labelled.corpus
    order = corpus.keys.argsort()
    rows = np.stack([corpus.keys[order], labelled.y[order], corpus.is_test[order]])
    regions = sorted(
        (review.subject.span, review.regions or ())
        for reviews in labelled.reviews.values()
        for review in reviews
    )
    digest = hashlib.sha256(rows.tobytes() + f"{list(classes)} {regions}".encode()).hexdigest()
    metadata = {
        "sha256": digest,
        "clips": len(corpus),
        "labelled_clips": int((labelled.y >= 0).sum()),
        "infants": len(np.unique(corpus.infants)),
        "test_infants": len(np.unique(corpus.infants[corpus.is_test])),
    }
    return Artifact(
        name="data-fingerprint", type="dataset", metadata=metadata, folder=None, stamp=None
    )
