"""Which rounds keep their models. Weeks of labelling make a thousand, too many to store and to score again."""

import shutil
from typing import Any

from cryloop.rounds.history import predictions_folder, pseudo_accuracy
from cryloop.workspace import Workspace
from cryloop_platform.labelled import Labelled

RECENT = 10
_LEADING_BITS = 4


def is_milestone(number: int) -> bool:
    """The first 16 rounds, then eight each time the number doubles, as the learning curve flattens."""
    return number % 2 ** max(number.bit_length() - _LEADING_BITS, 0) == 0


def thin(workspace: Workspace, training: Labelled) -> None:
    """Recent models stay, as do milestones and those that someone trained by hand."""
    for record in [record for record in workspace.store.rounds() if record["has_model"]][:-RECENT]:
        is_kept = record["queued"] is None or is_milestone(record["round"])
        if not is_kept and workspace.round_folder(record).is_dir():
            with workspace.alone("report"):
                _drop_model(workspace, record, training)


def _drop_model(workspace: Workspace, record: dict[str, Any], training: Labelled) -> None:
    checked = pseudo_accuracy(workspace, record, training)
    workspace.store.save_round(record | {"is_thinned": True, "pseudo_accuracy": checked})
    predictions = predictions_folder(workspace, record)
    shutil.rmtree(predictions, ignore_errors=True)
    predictions.with_suffix(".lock").unlink(missing_ok=True)
    shutil.rmtree(workspace.round_folder(record))
