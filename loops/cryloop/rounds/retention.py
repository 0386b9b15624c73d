"""Which rounds keep their models.

Weeks of labelling make a thousand, too many to store and to score again.
"""

import shutil

from cryloop.rounds.history import predictions_folder, pseudo_accuracy
from cryloop.workspace.core import Workspace
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.store.results import RoundRecord

# How many of the last rounds are kept, and how many each time that the count of rounds doubles.
KEPT_HEADS = (10, 8)
KEPT_OTHERS = (2, 1)  # they cost far more than a head


def is_milestone(number: int, per_doubling: int) -> bool:
    """Returns whether a round is one of those kept, ever further apart as the curve flattens."""
    return number % max(2 ** (number.bit_length() - 1) // per_doubling, 1) == 0


def _is_kept(record: RoundRecord, age: int) -> bool:
    """Recent models stay, as do milestones and those that someone trained by hand."""
    is_head = (
        record["settings"]["level"] != "region" and record["settings"]["model"]["kind"] == "head"
    )
    recent, per_doubling = KEPT_HEADS if is_head else KEPT_OTHERS
    return age < recent or is_milestone(record["round"], per_doubling) or record["queued"] is None


def thin(workspace: Workspace, training: Labelled) -> None:
    """Deletes the models that are no longer kept, once their pseudo-labels have been checked."""
    with_model = [record for record in workspace.store.rounds.all() if record["has_model"]]
    for age, record in enumerate(reversed(with_model)):
        if not _is_kept(record, age) and workspace.round_folder(record).is_dir():
            with workspace.lock("report"):
                _drop_model(workspace, record, training)


def _drop_model(workspace: Workspace, record: RoundRecord, training: Labelled) -> None:
    checked = pseudo_accuracy(workspace, record, training)
    workspace.store.rounds.save(record | {"is_thinned": True, "pseudo_accuracy": checked})
    predictions = predictions_folder(workspace, record)
    shutil.rmtree(predictions, ignore_errors=True)
    predictions.with_suffix(".lock").unlink(missing_ok=True)
    shutil.rmtree(workspace.round_folder(record))
