"""A project's progress as a lead reads it. The report and W&B both show exactly this."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cryloop.models.serialization import pool_guesses
from cryloop.report import charts
from cryloop.rounds.history import history
from cryloop.rounds.tasks import QUEUE, rows_of_subjects
from cryloop.workspace.core import Workspace
from cryloop_labeling.consensus import settle
from cryloop_platform.evaluation.learning_curves import labels_to_target


@dataclass(frozen=True)
class Progress:
    rounds: list[dict[str, Any]]
    figures: dict[str, float | None]
    pictures: dict[str, bytes]


def _is_given(score: dict[str, Any] | None) -> bool:
    return bool(score and score["balanced_accuracy"] is not None)


def progress_of(workspace: Workspace) -> Progress:
    settled = settle(workspace.store)
    labelled = workspace.labelled(settled)
    rounds = history(workspace, labelled)
    scored = [record for record in rounds if _is_given(record["score"])]
    bygone = [
        record for record in rounds if not record["score"] and _is_given(record["score_then"])
    ]
    taught = [record for record in rounds if record["pseudo"]]
    pictures = {}
    if scored:
        title = "What the labels bought" + " (synthetic audio)" * workspace.store.facts.is_synthetic
        unit = "infants looked up" if workspace.settings.level == "infant" else "training labels"
        pictures["learning_curve"] = charts.learning_curve(scored, bygone, "labels", title, unit)
        if scored[-1]["expert_minutes"]:
            pictures["curve_by_minutes"] = charts.learning_curve(
                scored,
                bygone,
                "expert_minutes",
                "What the experts' time bought",
                "expert minutes, testing included",
            )
        pictures |= {
            chart.__name__: chart(scored[-1]["score"])
            for chart in (charts.recall, charts.confusion, charts.calibration)
        }
    if taught:
        pictures |= {
            "pseudo_labels": charts.pseudo_labels(taught),
            "confidence": charts.confidence(taught[-1]["pseudo"]["confidence"]),
        }
        if pool := pool_guesses(workspace.round_folder(taught[-1])):
            keys = labelled.corpus.keys
            queued = rows_of_subjects(
                labelled.corpus, (task.subject for task in settled.untouched(*QUEUE))
            )
            pictures["pool_map"] = charts.pool_map(
                pool["place"],
                np.isin(pool["keys"], keys[labelled.y >= 0]),
                np.isin(pool["keys"], keys[queued]),
            )
    return Progress(rounds, _figures(rounds, scored), pictures)


def _figures(rounds: list[dict[str, Any]], scored: list[dict[str, Any]]) -> dict[str, float | None]:
    """A live project has no score with all labels, so its target is 90% of the way to its own latest score."""
    figures: dict[str, float | None] = dict.fromkeys(
        ("target", "labels_to_target", "test_share", "pseudo_label_accuracy")
    )
    if len(scored) > 1:
        curve = np.array([r["score"]["balanced_accuracy"] for r in scored])
        chance = scored[-1]["score"]["majority_baseline"]["balanced_accuracy"]
        if scored[-1]["score"]["interval"][0] > chance:
            figures["target"] = target = float(chance + 0.9 * (curve[-1] - chance))
            figures["labels_to_target"] = labels_to_target(
                np.array([record["labels"] for record in scored]), curve, target
            )
    if rounds and (total := rounds[-1]["labels"] + rounds[-1]["test_labels"]):
        figures["test_share"] = rounds[-1]["test_labels"] / total
    if checked := sum(record["pseudo_accuracy"]["checked"] for record in rounds):
        figures["pseudo_label_accuracy"] = (
            sum(record["pseudo_accuracy"]["right"] for record in rounds) / checked
        )
    return figures
