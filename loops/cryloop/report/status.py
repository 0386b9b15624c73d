"""Where a project stands. It loads no model and no heavy library."""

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
    labelled, rounds = workspace.labelled(settled), store.rounds.all()
    corpus = labelled.corpus
    result: Status = {
        "level": workspace.settings.level,
        "recordings": len(np.unique(corpus.clips["recording"])),
        "clips": len(corpus),
        "infants": len(np.unique(corpus.infants)),
        "test_infants": len(np.unique(corpus.infants[corpus.is_test])),
        "excluded_infants": len(store.infants.with_clips()) - len(np.unique(corpus.infants)),
        "hours": float((corpus.clips["stop"] - corpus.clips["start"]).sum() / RATE / 3600),
        "labels": level_of(workspace.settings).class_counts(labelled, classes),
        "test_labels": int(labelled[corpus.is_test].counts(len(classes)).sum()),
        "pool": int(((labelled.y < 0) & ~corpus.is_test).sum()),
        "queued": len(settled.untouched("train", "test", "gold", "reserve")),
        "disputed": len(settled.disputed),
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
    result["next"] = _next_step(result)
    return result


def _next_step(status: Status) -> str:
    if not status["clips"]:
        return "Add recordings with `cryloop ingest SOURCE`."
    if status["advice"]["stop"] or (status["rounds"] and not status["pool"]):
        return "Read `cryloop report`, and take the model with `cryloop export model --out FOLDER`."
    if not status["rounds"] and sum(count > 0 for count in status["labels"].values()) > 1:
        return (
            "Train on the labels so far with `cryloop train`, or collect more with `cryloop run`."
        )
    return (
        "Label the queue while `cryloop run` is going."
        if status["queued"]
        else "Start the loop with `cryloop run`."
    )
