"""A project's progress as a lead reads it. The report and W&B both show exactly this."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from cryloop.models.serialization import pool_guesses
from cryloop.report import charts
from cryloop.rounds.history import history
from cryloop.rounds.tasks import QUEUE, rows_of_subjects
from cryloop.workspace.core import Workspace
from cryloop_labeling.consensus import Settled, settle
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.evaluation.learning_curves import labels_to_target, target_score
from cryloop_platform.store.results import RoundRecord, Score


class Figures(TypedDict):
    """The headline figures beside the score. Each is None until it can be known."""

    target: float | None
    labels_to_target: float | None
    test_share: float | None  # of all labels
    pseudo_label_accuracy: float | None


@dataclass(frozen=True)
class Progress:
    """All rounds scored on today's test labels, with the figures and pictures made from them."""

    rounds: list[RoundRecord]
    figures: Figures
    pictures: dict[str, bytes]  # PNG, by name


def _is_given(score: Score | None) -> bool:
    return score is not None and score["balanced_accuracy"] is not None


def progress_of(workspace: Workspace) -> Progress:
    """Returns the project's progress as it stands now."""
    settled = settle(workspace.store)
    labelled = workspace.labelled(settled)
    rounds = history(workspace, labelled)
    pictures = _score_pictures(workspace, rounds)
    pictures |= _pool_pictures(workspace, rounds, settled, labelled)
    return Progress(rounds, _figures(rounds), pictures)


def _score_pictures(workspace: Workspace, rounds: list[RoundRecord]) -> dict[str, bytes]:
    scored = [record for record in rounds if _is_given(record["score"])]
    if not scored or not (latest := scored[-1]["score"]):
        return {}
    bygone = [
        record for record in rounds if not record["score"] and _is_given(record["score_then"])
    ]
    title = "What the labels bought"
    if workspace.store.facts.is_synthetic:
        title += " (synthetic audio)"
    unit = level_of(workspace.settings).cost_name
    pictures = {"learning_curve": charts.learning_curve(scored, bygone, "labels", title, unit)}
    if scored[-1]["expert_minutes"]:
        pictures["curve_by_minutes"] = charts.learning_curve(
            scored,
            bygone,
            "expert_minutes",
            "What the experts' time bought",
            "expert minutes, testing included",
        )
    pictures["recall"] = charts.recall(latest)
    pictures["confusion"] = charts.confusion(latest)
    pictures["calibration"] = charts.calibration(latest)
    return pictures


def _pool_pictures(
    workspace: Workspace, rounds: list[RoundRecord], settled: Settled, labelled: Labelled
) -> dict[str, bytes]:
    taught = [record for record in rounds if record["pseudo"]]
    if not taught or not (latest := taught[-1]["pseudo"]):
        return {}
    pictures = {
        "pseudo_labels": charts.pseudo_labels(taught),
        "confidence": charts.confidence(latest["confidence"]),
    }
    if pool := pool_guesses(workspace.round_folder(taught[-1])):
        keys = labelled.corpus.keys
        waiting = [task.subject for task in settled.untouched(*QUEUE)]
        is_labelled = np.isin(pool["keys"], keys[labelled.y >= 0])
        is_queued = np.isin(pool["keys"], keys[rows_of_subjects(labelled.corpus, waiting)])
        pictures["pool_map"] = charts.pool_map(pool["place"], is_labelled, is_queued)
    return pictures


def _figures(rounds: list[RoundRecord]) -> Figures:
    target, labels_needed = _target(rounds)
    test_labels = rounds[-1]["test_labels"] if rounds else 0
    all_labels = rounds[-1]["labels"] + test_labels if rounds else 0
    checked = sum(record["pseudo_accuracy"]["checked"] for record in rounds)
    right = sum(record["pseudo_accuracy"]["right"] for record in rounds)
    return Figures(
        target=target,
        labels_to_target=labels_needed,
        test_share=test_labels / all_labels if all_labels else None,
        pseudo_label_accuracy=right / checked if checked else None,
    )


def _target(rounds: list[RoundRecord]) -> tuple[float | None, float | None]:
    """Returns the target score and the labels that reached it, once the model beats chance.

    A live project has no score with all labels, so its latest score stands in for that.
    """
    labels = []
    scores = []
    for record in rounds:
        if record["score"] and _is_given(record["score"]):
            labels.append(record["labels"])
            scores.append(record["score"])
    if len(scores) < 2:
        return None, None
    chance = scores[-1]["majority_baseline"]["balanced_accuracy"]
    if scores[-1]["interval"][0] <= chance:
        return None, None
    curve = np.array([score["balanced_accuracy"] for score in scores])
    target = target_score(chance, curve[-1])
    return target, labels_to_target(np.array(labels), curve, target)
