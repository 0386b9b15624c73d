"""Advice on stopping, from how far the pool's predictions still move, never from a test score."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from cryloop_platform.store.results import Step

SETTLED_BELOW = 0.02  # of the pool's predictions, changed by ten more labels
_OVER_LABELS = 30  # the latest labels, over which movement is averaged
_LEAST_PER_CLASS = 3  # labels, below which a still pool may just be missing a class


class Guesses(NamedTuple):
    """A round's likeliest class for each clip that it was given."""

    keys: np.ndarray
    classes: np.ndarray


class Advice(TypedDict):
    """Whether more labels are worth their cost."""

    stop: bool
    movement: float | None  # the share of predictions that ten more labels change, if known
    text: str


def movement(before: np.ndarray, after: np.ndarray) -> float:
    """Returns the share of guesses that changed, averaged over classes so a rare one counts."""
    classes = max(before.max(), after.max()) + 1
    involved = np.bincount(before, minlength=classes) + np.bincount(after, minlength=classes)
    kept = 2 * np.bincount(after[before == after], minlength=classes)
    return float(1 - (kept[involved > 0] / involved[involved > 0]).mean())


def movement_between(before: Guesses | None, after: Guesses | None) -> float | None:
    """Returns the `movement` on the clips that two rounds both guessed, or None with none."""
    if before is None or after is None:
        return None
    _, then, now = np.intersect1d(before.keys, after.keys, return_indices=True)
    return movement(before.classes[then], after.classes[now]) if len(now) else None


def advice(rounds: Sequence[Step]) -> Advice:
    """Returns whether to stop labelling, given all rounds so far, oldest first."""
    moved = 0.0
    bought = 0
    for later, earlier in zip(rounds[::-1], rounds[-2::-1], strict=False):
        if bought >= _OVER_LABELS or later["movement"] is None:
            break
        if (step := later["labels"] - earlier["labels"]) > 0:
            # Guesses wander like a random walk: by the root of the number of labels.
            moved += later["movement"] * np.sqrt(10 * step)
            bought += step
    if bought < _OVER_LABELS or min(rounds[-1]["labels_by_class"].values()) < _LEAST_PER_CLASS:
        text = "Keep labelling: it is too early to tell what more labels would change."
        return Advice(stop=False, movement=None, text=text)
    rate = float(moved / bought)
    change = f"ten more labels change {rate:.1%} of the pool's predictions"
    if rate < SETTLED_BELOW:
        text = (
            f"You could stop: {change}. Check that the score's interval is narrow enough for you."
        )
        return Advice(stop=True, movement=rate, text=text)
    return Advice(stop=False, movement=rate, text=f"Keep labelling: {change}.")
