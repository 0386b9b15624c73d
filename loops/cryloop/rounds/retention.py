"""Which rounds keep their models. Weeks of labelling make a thousand, too many to store and to score again."""

import shutil
from typing import Any

from cryloop.rounds.history import predictions_folder, pseudo_accuracy
from cryloop.workspace.core import Workspace
from cryloop_platform.data.labelled import Labelled

# How many of the last rounds, and how many each time the count doubles. Other models cost far more than a head.
KEPT_HEADS, KEPT_OTHERS = (10, 8), (2, 1)


def is_milestone(number: int, per_doubling: int) -> bool:
    """Ever further apart, as the learning curve flattens."""
    return number % max(2 ** (number.bit_length() - 1) // per_doubling, 1) == 0


def _is_kept(record: dict[str, Any], age: int) -> bool:
    """Recent models stay, as do milestones and those that someone trained by hand."""
    is_head = (
        record["settings"]["level"] != "region" and record["settings"]["model"]["kind"] == "head"
    )
    recent, per_doubling = KEPT_HEADS if is_head else KEPT_OTHERS
    return age < recent or is_milestone(record["round"], per_doubling) or record["queued"] is None


def thin(workspace: Workspace, training: Labelled) -> None:
    for age, record in enumerate(
        record for record in workspace.store.rounds.all()[::-1] if record["has_model"]
    ):
        if not _is_kept(record, age) and workspace.round_folder(record).is_dir():
            with workspace.lock("report"):
                _drop_model(workspace, record, training)


def _drop_model(workspace: Workspace, record: dict[str, Any], training: Labelled) -> None:
    checked = pseudo_accuracy(workspace, record, training)
    workspace.store.rounds.save(record | {"is_thinned": True, "pseudo_accuracy": checked})
    predictions = predictions_folder(workspace, record)
    shutil.rmtree(predictions, ignore_errors=True)
    predictions.with_suffix(".lock").unlink(missing_ok=True)
    shutil.rmtree(workspace.round_folder(record))
