"""`compare` and `rounds`: a project's models side by side, on its present test labels."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, cast

import numpy as np

from cryloop.models.protocol import probabilities
from cryloop.models.serialization import UnreadableModel, load_model
from cryloop.rounds import experiments
from cryloop.rounds.history import history, remembered_predictions
from cryloop.rounds.outputs import by_present_class
from cryloop.workspace.core import Workspace
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation.classification import Scored, by_unit, paired_difference, score
from cryloop_platform.store.results import RoundRecord, Score

if TYPE_CHECKING:
    from cryloop.models.frames.model import FrameModel

_WITH_GENERATION = re.compile(r"(.+):([0-9]{1,3})")


class Listed(TypedDict):
    """One model of a project."""

    round: int
    name: str | None
    generation: int  # 0 learnt from labels alone
    model: str
    method: str  # of self-training
    labels: int  # the training labels that there were then
    score: Score | None  # on the present test labels; None where the model is gone


class Comparison(TypedDict):
    """The first model's balanced accuracy minus the second's, with a paired 95% interval."""

    first: Listed
    second: Listed
    unit: str
    difference: float | None  # None where the scores are withheld, as is the interval
    interval: list[float] | None


def list_rounds(workspace: Workspace) -> list[Listed]:
    """Returns the last model of every round that made one."""
    return [
        _listed(record, None, record["score"])
        for record in history(workspace)
        if record["has_model"]
    ]


def compare(workspace: Workspace, first: str | int, second: str | int) -> Comparison:
    """Scores two models on the same test labels, and pairs them by infant.

    Args:
        workspace: The project.
        first: A round's number or name. With ":0" or ":1" after it, one of its generations.
        second: The same, for the model that `first` is measured against.
    """
    chosen = [_find(workspace, str(reference)) for reference in (first, second)]
    folders = [experiments.model_folder(workspace, *model) for model in chosen]
    labelled = workspace.labelled()
    test = labelled[labelled.corpus.is_test & (labelled.y >= 0)]
    (ours, our_score), (theirs, their_score) = (
        _tested(workspace, record, folder, test)
        for (record, _), folder in zip(chosen, folders, strict=True)
    )
    result = Comparison(
        first=_listed(*chosen[0], our_score),
        second=_listed(*chosen[1], their_score),
        unit=our_score["unit"],
        difference=None,
        interval=None,
    )
    is_given = all(one["balanced_accuracy"] is not None for one in (our_score, their_score))
    if ours and theirs and is_given:
        if not np.array_equal(ours.y, theirs.y):
            raise UserError("The two models mark different classes. Train the older one again.")
        if np.array_equal(ours.proba, theirs.proba):  # one model, which no new infant could part
            result["difference"], result["interval"] = 0.0, [0.0, 0.0]
        else:
            paired = paired_difference(ours, theirs)
            result["difference"], result["interval"] = paired["difference"], paired["interval"]
    return result


def _find(workspace: Workspace, reference: str) -> tuple[RoundRecord, int | None]:
    if parts := _WITH_GENERATION.fullmatch(reference):
        return experiments.find_round(workspace, parts[1]), int(parts[2])
    return experiments.find_round(workspace, reference), None


def _tested(
    workspace: Workspace, record: RoundRecord, folder: Path, test: Labelled
) -> tuple[Scored | None, Score]:
    """Returns a saved model's probabilities beside the test labels, and its score."""
    classes = workspace.classes
    if level_of(workspace.settings).marks_regions:
        model = load_model(folder)
        result = model.score(test, classes)
        return cast("FrameModel", model).scored(test), result
    proba = np.zeros((0, len(classes)))
    if len(test):
        proba = by_present_class(workspace, folder, _predicted(workspace, record, folder, test))
    scored = by_unit(test.y, proba, test.corpus.infants, test.units)
    return scored, score(scored, classes)


def _predicted(
    workspace: Workspace, record: RoundRecord, folder: Path, test: Labelled
) -> np.ndarray:
    """Returns a model's probabilities, or those that it left if its code is no longer at hand."""
    try:
        return probabilities(load_model(folder, workspace.settings), test.corpus)
    except UnreadableModel:
        is_last = folder == workspace.round_folder(record)
        if not is_last or (proba := remembered_predictions(workspace, record, test)) is None:
            raise
        return proba


def _listed(record: RoundRecord, generation: int | None, result: Score | None) -> Listed:
    if generation is None:
        generation = max(len(record["generations"]) - 1, 0)
    return Listed(
        round=record["round"],
        name=record.get("name"),
        generation=generation,
        model=experiments.model_name(record),
        method=experiments.method_name(record) if generation else "none",
        labels=record["labels"],
        score=result,
    )
