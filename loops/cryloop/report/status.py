"""Where a project stands. It loads no model and no heavy library."""

from collections import Counter
from typing import TypedDict

import numpy as np

from cryloop.rounds.stopping import Advice, advice
from cryloop.workspace.core import Workspace
from cryloop_labeling.quality import expert_minutes
from cryloop_platform.data.levels import level_of
from cryloop_platform.io.audio import RATE
from cryloop_platform.store.results import Score


class Status(TypedDict):
    """What `status` returns."""

    level: str
    recordings: int
    clips: int
    infants: int
    test_infants: int
    excluded_infants: int  # outside the cohort
    hours: float
    labels: dict[str, int]  # by class, those of test infants included
    test_labels: int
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
    rounds: int
    score: Score | None  # as the last round got it
    advice: Advice
    next: str  # what to do now


def status(workspace: Workspace) -> Status:
    """Returns the project's counts, its latest score, and what to do next."""
    store, classes = workspace.store, workspace.classes
    settled = workspace.settled()
    corpus = workspace.corpus()
    labelled, rounds = workspace.labelled(settled, corpus), store.rounds.all()
    is_test = labelled.corpus.is_test
    unusable = Counter(settled.unusable.values())
    result: Status = {
        "level": workspace.settings.level,
        "recordings": len(np.unique(corpus.clips["recording"])),
        "clips": len(corpus),
        "infants": len(np.unique(corpus.infants)),
        "test_infants": len(np.unique(corpus.infants[corpus.is_test])),
        "excluded_infants": len(store.infants.with_clips()) - len(np.unique(corpus.infants)),
        "hours": float((corpus.clips["stop"] - corpus.clips["start"]).sum() / RATE / 3600),
        "labels": level_of(workspace.settings).class_counts(labelled, classes),
        "test_labels": int(labelled[is_test].counts(len(classes)).sum()),
        "pool": int(((labelled.y < 0) & ~is_test).sum()),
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
        "score": rounds[-1]["score"] if rounds else None,
        "advice": advice(rounds),
        "next": "",
    }
    result["next"] = _next_step(result, is_running=workspace.is_locked("run"))
    return result


def _next_step(status: Status, is_running: bool) -> str:
    is_exhausted = status["rounds"] and not status["pool"] and not status["queued"]
    if status["clips"] and (status["advice"]["stop"] or is_exhausted):
        return "Read `cryloop report`, and take the model with `cryloop export model --out FOLDER`."
    if is_running and status["queued"]:
        return "The loop is running. Label the queue."
    if is_running:
        return "The loop is running, and will queue the next tasks."
    if not status["clips"]:
        return "Add recordings with `cryloop ingest SOURCE`."
    if not status["rounds"] and sum(count > 0 for count in status["labels"].values()) > 1:
        return (
            "Train on the labels so far with `cryloop train`, or collect more with `cryloop run`."
        )
    if status["queued"]:
        return "Start the loop with `cryloop run`, and label the queue."
    return "Start the loop with `cryloop run`."
