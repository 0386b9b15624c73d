"""A project's figures on its present labels, for `status`, the report, W&B and the model card."""

from typing import TypedDict

from cryloop.report.advice import project_advice
from cryloop.rounds.history import learnt_corrected_labels, rescore
from cryloop.rounds.stopping import Advice
from cryloop.workspace.core import Workspace
from cryloop_labeling.consensus import Settled
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError
from cryloop_platform.store.results import RoundRecord, Score


class Summary(TypedDict):
    """The labels as they now stand, and the latest model's score on them."""

    labels: dict[str, int]  # by class, those of test infants included; regions at that level
    training_labels: int  # clips, infants or reviewed spans, as the level has it
    test_labels: int
    model_round: int | None  # the latest round that made a model
    model_labels: int | None  # the training labels that there were then
    model_is_outdated: bool  # a label that it learnt from has been changed or withdrawn
    score: Score | None  # None where that model is gone
    advice: Advice


def summary_of(workspace: Workspace, settled: Settled, labelled: Labelled) -> Summary:
    """Returns the summary of a project, given its `settled()` and `labelled()`."""
    classes, level = workspace.classes, level_of(workspace.settings)
    rounds = workspace.store.rounds.all()
    training, test = labelled[~labelled.corpus.is_test], labelled[labelled.corpus.is_test]
    latest = next((record for record in rounds[::-1] if record["has_model"]), None)
    score = _score(workspace, latest, test) if latest else None
    return Summary(
        labels=level.class_counts(labelled, classes),
        training_labels=int(training.counts(len(classes)).sum()),
        test_labels=int(test.counts(len(classes)).sum()),
        model_round=latest["round"] if latest else None,
        model_labels=latest["labels"] if latest else None,
        model_is_outdated=bool(latest and learnt_corrected_labels(workspace, latest, training)),
        score=score,
        advice=project_advice(workspace.settings, rounds, settled, training, test, score),
    )


def _score(workspace: Workspace, record: RoundRecord, test: Labelled) -> Score | None:
    """Returns the present score. Missing audio or a read-only folder must not stop `status`."""
    try:
        return rescore(workspace, record, test)
    except (UserError, OSError) as error:
        reason = f"the test labels have changed, and scoring the model again failed ({error})"
        return Score(scored=0, balanced_accuracy=None, withheld=reason)
