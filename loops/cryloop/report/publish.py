"""Exactly what W&B is given: numbers by round, class names, and the report's pictures."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cryloop.report.summary import progress_of
from cryloop.workspace.core import Workspace
from cryloop_platform.config.settings import Settings
from cryloop_platform.tracking import publish


def _score_row(prefix: str, score: Mapping[str, Any] | None) -> dict[str, float]:
    if not score or score["balanced_accuracy"] is None:
        return {}
    row = {
        "balanced_accuracy": score["balanced_accuracy"],
        "interval_low": score["interval"][0],
        "interval_high": score["interval"][1],
        "accuracy": score["accuracy"],
        "majority_baseline": score["majority_baseline"]["balanced_accuracy"],
        "calibration_error": score["calibration"]["error"],
        **{
            f"{measure}/{name}": value
            for measure in ("recall", "precision", "f1", "infants")
            for name, value in score[measure].items()
        },
    }
    return {f"{prefix}/{name}": value for name, value in row.items()}


def _round_row(record: Mapping[str, Any]) -> dict[str, Any]:
    names = (
        "round",
        "labels",
        "test_labels",
        "expert_minutes",
        "movement",
        "answers_a_day",
        "queue_depth",
        "agreement",
    )
    row = {name: record[name] for name in names} | _score_row("test", record["score"])
    row["test/balanced_accuracy_then"] = (record["score_then"] or {}).get("balanced_accuracy")
    row |= {f"labels_by_class/{name}": count for name, count in record["labels_by_class"].items()}
    if record["pseudo"]:
        row |= {
            f"pseudo/accepted/{name}": count for name, count in record["pseudo"]["accepted"].items()
        }
    if checked := record["pseudo_accuracy"]["checked"]:
        row["pseudo/accuracy"] = record["pseudo_accuracy"]["right"] / checked
    return row


def publish_rounds(workspace: Workspace) -> bool:
    """One project is one run, written from the store. Returns whether W&B took it."""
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
    row: dict[str, float] = {
        "labels": next(iter(next(iter(result["presets"].values())).values()))["scored"]
    }
    for preset, by_protocol in result["presets"].items():
        for protocol, score in by_protocol.items():
            row |= _score_row(f"{preset}/{protocol}{'_inflated' * score['inflated']}", score)
    publish(out / "wandb", settings, _run_id(row), [row], pictures)
