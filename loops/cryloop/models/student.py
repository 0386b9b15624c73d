"""The one rule that keeps or rejects a student, for networks and frame models."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from cryloop_platform.data.labelled import Labelled
from cryloop_platform.store.results import Evidence, Teacher, Verdict


class Teachable(Protocol):
    """A fitted model that can train again, and take that training back."""

    held_out_loss: float  # the calibrated loss on validation infants, or infinity with none

    def snapshot(self) -> Callable[[], None]:
        """Returns a function that undoes all training from now on."""


def evidence_of_labels(training: Labelled, is_held: np.ndarray) -> Evidence:
    """Counts the labels among the rows `is_held` (rows,), and the infants who have them."""
    rows = is_held & (training.y >= 0)
    return Evidence(
        source="labels",
        count=len(np.unique(training.units[rows])),
        infants=len(np.unique(training.corpus.infants[rows])),
    )


def unjudged(teacher: Teacher) -> Verdict:
    """Returns the verdict on a student that is kept whatever it has learnt."""
    return Verdict(teacher=teacher, is_kept=True, evidence=None, losses=None)


def may_self_train(model: Teachable, method: str) -> bool:
    """Returns whether a model may teach itself. The default needs infants to judge that on."""
    if method == "default":
        return math.isfinite(model.held_out_loss)
    return method != "none"


def try_student(
    model: Teachable,
    method: str,
    train: Callable[[], None],
    evidence: Evidence,
    teacher: Teacher = "itself",
) -> Verdict:
    """Trains a student, and says whether it was kept. If not, `model` is as it was before.

    The default keeps a student only if it lowers the loss on validation infants, where there are
    any. A method that the user named is followed as published, so its student is always kept.

    Args:
        model: The model so far.
        method: The setting `pseudo.method`.
        train: Turns `model` into the student, and updates its `held_out_loss`.
        evidence: What `held_out_loss` is measured against.
        teacher: Whose guesses `train` uses.
    """
    loss_before = model.held_out_loss
    if method != "default" or math.isinf(loss_before):
        train()
        return unjudged(teacher)
    restore = model.snapshot()
    train()
    losses = [loss_before, model.held_out_loss]
    is_kept = model.held_out_loss < loss_before
    if not is_kept:
        restore()
        model.held_out_loss = loss_before
    return Verdict(teacher=teacher, is_kept=is_kept, evidence=evidence, losses=losses)
