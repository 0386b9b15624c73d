"""Exactly what W&B is given: numbers by round, class names, and the report's pictures."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cryloop.report.progress import progress_of
from cryloop.workspace.core import Workspace
from cryloop_platform.config.settings import Settings
from cryloop_platform.store.results import RoundRecord, Score
from cryloop_platform.tracking import publish


def _score_row(prefix: str, score: Score | None) -> dict[str, float]:
    if not score or score["balanced_accuracy"] is None:
        return {}
    row = {
        "balanced_accuracy": score["balanced_accuracy"],
        "interval_low": score["interval"][0],
        "interval_high": score["interval"][1],
        "accuracy": score["accuracy"],
        "majority_baseline": score["majority_baseline"]["balanced_accuracy"],
        "calibration_error": score["calibration"]["error"],
    }
    by_class: dict[str, Mapping[str, float]] = {
        "recall": score["recall"],
        "precision": score["precision"],
        "f1": score["f1"],
        "infants": score["infants"],
    }
    for measure, values in by_class.items():
        row |= {f"{measure}/{name}": value for name, value in values.items()}
    return {f"{prefix}/{name}": value for name, value in row.items()}


def _round_row(record: RoundRecord) -> dict[str, Any]:
    row: dict[str, Any] = {
        "round": record["round"],
        "labels": record["labels"],
        "test_labels": record["test_labels"],
        "expert_minutes": record["expert_minutes"],
        "movement": record["movement"],
        "answers_a_day": record["answers_a_day"],
        "queue_depth": record["queue_depth"],
        "agreement": record["agreement"],
        **_score_row("test", record["score"]),
    }
    if then := record["score_then"]:
        row["test/balanced_accuracy_then"] = then["balanced_accuracy"]
    row |= {f"labels_by_class/{name}": count for name, count in record["labels_by_class"].items()}
    if record["pseudo"]:
        row |= {
            f"pseudo/accepted/{name}": count for name, count in record["pseudo"]["accepted"].items()
        }
    if checked := record["pseudo_accuracy"]["checked"]:
        row["pseudo/accuracy"] = record["pseudo_accuracy"]["right"] / checked
    return row


def publish_rounds(workspace: Workspace) -> bool:
    """Writes all rounds to the project's one run. Returns whether W&B took them."""
    if workspace.settings.wandb.mode == "disabled":
        return True
    with workspace.lock("report"):
        progress = progress_of(workspace)
        rows = [_round_row(record) for record in progress.rounds]
        if rows:
            rows[-1] |= progress.figures
        rows = [{name: value for name, value in row.items() if value is not None} for row in rows]
        return publish(
            workspace.folder / "wandb",
            workspace.settings,
            workspace.store.facts.id,
            rows,
            progress.pictures,
        )


def _run_id(rows: object) -> str:
    return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:12]


def publish_simulation(
    out: Path, settings: Settings, summary: Mapping[str, Any], pictures: Mapping[str, bytes]
) -> None:
    """Writes each arm's mean curve as a run of its own, kept under `out`."""
    # A plug-in's name may be a path.
    names = [f"{arm['strategy'].rpartition(':')[2]}/{arm['pseudo']}" for arm in summary["arms"]]
    rows = [
        {
            "labels": labels,
            **{name: arm["mean"][step] for name, arm in zip(names, summary["arms"], strict=True)},
        }
        for step, labels in enumerate(summary["labels"])
    ]
    publish(out / "wandb", settings, _run_id(rows), rows, pictures)


def publish_evaluation(
    out: Path, settings: Settings, result: Mapping[str, Any], pictures: Mapping[str, bytes]
) -> None:
    """Writes every preset's scores as a run of one row, kept under `out`."""
    row: dict[str, float] = {}
    for preset, by_protocol in result["presets"].items():
        for protocol, score in by_protocol.items():
            row.setdefault("labels", score["scored"])
            suffix = "_inflated" if score["inflated"] else ""
            row |= _score_row(f"{preset}/{protocol}{suffix}", score)
    publish(out / "wandb", settings, _run_id(row), [row], pictures)
