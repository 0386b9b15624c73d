"""A project's summary with its rounds and pictures. The report and W&B both show exactly this."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from cryloop.models.serialization import pool_guesses
from cryloop.report import charts
from cryloop.report.summary import Summary, summary_of
from cryloop.rounds.history import history, overall_pseudo_accuracy
from cryloop.rounds.tasks import QUEUE
from cryloop.workspace.core import Workspace
from cryloop_labeling.consensus import Settled
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of, rows_of_subjects
from cryloop_platform.evaluation.learning_curves import labels_to_target, target_score
from cryloop_platform.store.results import PseudoAccuracy, RoundRecord, Score


class Figures(TypedDict):
    """The headline figures beside the score. Each is None until it can be known."""

    training_labels: int
    test_labels: int
    target: float | None
    labels_to_target: float | None
    test_share: float | None  # of all labels
    pseudo_labels_checked: int  # clips that had a pseudo-label, and got a label later
    pseudo_label_accuracy: float | None


@dataclass(frozen=True)
class Progress:
    """All rounds scored on today's test labels, with the figures and pictures made from them."""

    summary: Summary
    rounds: list[RoundRecord]
    figures: Figures
    pictures: dict[str, bytes]  # PNG, by name


def _is_given(score: Score | None) -> bool:
    return score is not None and score["balanced_accuracy"] is not None


def progress_of(workspace: Workspace) -> Progress:
    """Returns the project's progress as it stands now."""
    settled = workspace.settled()
    labelled = workspace.labelled(settled)
    summary = summary_of(workspace, settled, labelled)
    rounds = history(workspace, labelled)
    pseudo = overall_pseudo_accuracy(workspace, rounds, labelled[~labelled.corpus.is_test])
    pictures = _curves(workspace, rounds) | _score_pictures(summary["score"])
    pictures |= _pool_pictures(workspace, rounds, settled, labelled)
    return Progress(summary, rounds, _figures(summary, rounds, pseudo), pictures)


def _curves(workspace: Workspace, rounds: list[RoundRecord]) -> dict[str, bytes]:
    scored = [record for record in rounds if _is_given(record["score"])]
    if not scored:
        return {}
    bygone = [
        record for record in rounds if not record["score"] and _is_given(record["score_then"])
    ]
    title = "What the labels bought"
    if workspace.store.facts.is_synthetic:
        title += " (synthetic audio)"
    unit = level_of(workspace.settings).cost_name
    pictures = {"learning_curve": charts.learning_curve(scored, bygone, "labels", title, unit)}
    if len({record["expert_minutes"] for record in scored + bygone}) > 1:
        pictures["curve_by_minutes"] = charts.learning_curve(
            scored,
            bygone,
            "expert_minutes",
            "What the experts' time bought",
            "expert minutes, testing included",
        )
    return pictures


def _score_pictures(score: Score | None) -> dict[str, bytes]:
    if not score or not _is_given(score):
        return {}
    return {
        "recall": charts.recall(score),
        "confusion": charts.confusion(score),
        "calibration": charts.calibration(score),
    }


def _pool_pictures(
    workspace: Workspace, rounds: list[RoundRecord], settled: Settled, labelled: Labelled
) -> dict[str, bytes]:
    taught = [record for record in rounds if record["pseudo"]]
    if not taught or not (latest := taught[-1]["pseudo"]):
        return {}
    pictures = {}
    if any(record["pseudo"] and any(record["pseudo"]["accepted"].values()) for record in taught):
        unit = "frames" if level_of(workspace.settings).marks_regions else "clips"
        pictures["pseudo_labels"] = charts.pseudo_labels(taught, unit)
    if not any(latest["confidence"]):  # there was no pool
        return pictures
    pictures["confidence"] = charts.confidence(latest["confidence"])
    if pool := pool_guesses(workspace.round_folder(taught[-1])):
        keys = labelled.corpus.keys
        waiting = [task.subject for task in settled.untouched(*QUEUE)]
        is_labelled = np.isin(pool["keys"], keys[labelled.y >= 0])
        is_queued = np.isin(pool["keys"], keys[rows_of_subjects(labelled.corpus, waiting)])
        pictures["pool_map"] = charts.pool_map(pool["place"], is_labelled, is_queued)
    return pictures


def _figures(summary: Summary, rounds: list[RoundRecord], pseudo: PseudoAccuracy) -> Figures:
    target, labels_needed = _target(rounds) if _is_given(summary["score"]) else (None, None)
    all_labels = summary["training_labels"] + summary["test_labels"]
    return Figures(
        training_labels=summary["training_labels"],
        test_labels=summary["test_labels"],
        target=target,
        labels_to_target=labels_needed,
        test_share=summary["test_labels"] / all_labels if all_labels else None,
        pseudo_labels_checked=pseudo["checked"],
        pseudo_label_accuracy=pseudo["right"] / pseudo["checked"] if pseudo["checked"] else None,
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
