"""Where a project stands. It loads a model only for test labels that are new to it."""

from collections import Counter
from typing import NotRequired

import numpy as np

from cryloop.report.advice import Outlook, outlook
from cryloop.report.summary import Summary, summary_of
from cryloop.rounds.history import history
from cryloop.workspace.core import Workspace
from cryloop_labeling.quality import expert_minutes
from cryloop_platform.data.levels import level_of
from cryloop_platform.errors import UserError
from cryloop_platform.io.audio import RATE
from cryloop_platform.store.results import Score


class Status(Summary):
    """What `status` returns."""

    level: str
    recordings: int
    clips: int
    infants: int
    test_infants: int
    excluded_infants: int  # outside the cohort
    hours: float
    pool: int  # unlabelled clips of training infants
    queued: int
    disputed: int
    skipped: int  # open tasks that somebody has skipped
    bad_audio: int  # clips, which are left out of the labels and the pool
    no_diagnosis: int  # infants with another diagnosis or no record, left out likewise
    unresolved: int  # disputes on which the adjudicator was unsure too
    deleted_in_label_studio: int
    invalid_answers: int
    expert_minutes: float
    repeats: int  # pairs of files that hold one sound under two ids
    rounds: int
    models_marked: list[int]  # rounds with an infant or a sound in both splits
    outlook: NotRequired[Outlook]  # given a target
    next: str  # what to do now


def status(workspace: Workspace, target: float | None = None) -> Status:
    """Returns the project's counts, its latest model's score, and what to do next.

    With a `target` balanced accuracy, it also forecasts the labels that this would take.
    """
    if target is not None and not 0 < target < 1:
        raise UserError("The target is a balanced accuracy between 0 and 1, such as 0.9.")
    store = workspace.store
    settled = workspace.settled()
    corpus = workspace.corpus()
    labelled, rounds = workspace.labelled(settled, corpus), store.rounds.all()
    is_test = labelled.corpus.is_test
    unusable = Counter(settled.unusable.values())
    is_pool = (labelled.y < 0) & ~is_test
    result: Status = {
        **summary_of(workspace, settled, labelled),
        "level": workspace.settings.level,
        "recordings": len(np.unique(corpus.clips["recording"])),
        "clips": len(corpus),
        "infants": len(np.unique(corpus.infants)),
        "test_infants": len(np.unique(corpus.infants[corpus.is_test])),
        "excluded_infants": len(store.infants.with_clips()) - len(np.unique(corpus.infants)),
        "hours": float((corpus.clips["stop"] - corpus.clips["start"]).sum() / RATE / 3600),
        "pool": int(is_pool.sum()),
        "queued": len(settled.untouched("train", "test", "gold", "reserve")),
        "disputed": len(settled.disputed),
        "skipped": len(settled.skipped()),
        "bad_audio": unusable["bad_audio"],
        "no_diagnosis": unusable["no_label"],
        "unresolved": len(settled.unresolved),
        "deleted_in_label_studio": store.answers.count_deleted(),
        "invalid_answers": sum(
            answer.verdict == "invalid"
            for said in settled.answers.values()
            for answer in said.values()
        ),
        "expert_minutes": expert_minutes(store.answers.all()),
        "repeats": len(store.sounds.repeats()),
        "rounds": len(rounds),
        "models_marked": store.identity.tainted_rounds(),
        "next": "",
    }
    result["next"] = _next_step(result, is_running=workspace.is_locked("run"))
    if target is not None:
        askable = len(np.unique(level_of(workspace.settings).units(labelled.corpus)[is_pool]))
        result["outlook"] = outlook(history(workspace, labelled), result["advice"], target, askable)
    return result


def _may_be_chance(score: Score | None) -> bool:
    """Returns whether there is an interval, and it reaches down to the majority baseline."""
    if score is None or score["balanced_accuracy"] is None:
        return False
    return score["interval"][0] <= score["majority_baseline"]["balanced_accuracy"]


def _next_step(status: Status, is_running: bool) -> str:
    state = status["advice"]["state"]
    is_done = status["advice"]["stop"] or state in ("exhausted", "unchecked")
    has_new_labels = status["training_labels"] != status["model_labels"]
    is_stale = status["model_is_outdated"] or (is_done and has_new_labels)
    if is_stale and status["score"] and not is_running:
        return "The labels have changed since the latest model. Train again with `cryloop train`."
    if is_done and _may_be_chance(status["score"]):
        return (
            "The test labels do not show that this model beats the baseline. "
            "See `cryloop rounds` before you export one."
        )
    if is_done:
        return "Take the model with `cryloop export model --out FOLDER`."
    if state == "nothing_learnt":
        return "Check the labels and the recordings before you pay for more labels."
    if is_running and status["queued"]:
        return "The loop is running. Label the queue."
    if is_running and status["disputed"]:
        return "The loop is running. Answer the tasks in Adjudication."
    if is_running:
        return "The loop is running, and will queue the next tasks."
    if state == "empty":
        return "Add recordings with `cryloop ingest SOURCE`."
    if state == "untrained" and not status["pool"]:
        return "Train on the labels with `cryloop train`."
    if state == "untrained":
        return (
            "Train on the labels so far with `cryloop train`, or collect more with `cryloop run`."
        )
    if status["queued"]:
        return "Start the loop with `cryloop run`, and label the queue."
    return "Start the loop with `cryloop run`."
