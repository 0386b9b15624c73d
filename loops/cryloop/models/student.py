"""The one rule that keeps or rejects a student, for networks, SVMs, forests and frame models."""

import math
from collections.abc import Callable
from typing import Protocol


class Teachable(Protocol):
    """A fitted model that can train again, and take that training back."""

    held_out_loss: float  # the calibrated loss on validation infants, or infinity with none

    def snapshot(self) -> Callable[[], None]:
        """Returns a function that undoes all training from now on."""


def may_self_train(model: Teachable, method: str) -> bool:
    """Returns whether to train a student at all. The default needs infants to judge it on."""
    if method == "default":
        return math.isfinite(model.held_out_loss)
    return method != "none"


def try_student(model: Teachable, method: str, train: Callable[[], None]) -> bool:
    """Trains a student, and returns whether it was kept. If not, `model` is the teacher again.

    The default keeps a student only if its loss on validation infants is below its teacher's.
    A method that the user named is followed as published, so its student is always kept.

    Args:
        model: The teacher.
        method: The setting `pseudo.method`.
        train: Turns `model` into the student, and updates its `held_out_loss`.
    """
    if method != "default":
        train()
        return True
    teacher_loss = model.held_out_loss
    restore_teacher = model.snapshot()
    train()
    if model.held_out_loss < teacher_loss:
        return True
    restore_teacher()
    model.held_out_loss = teacher_loss
    return False
