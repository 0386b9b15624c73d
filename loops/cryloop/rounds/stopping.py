"""When to stop buying training labels, which no test score decides, and when test labels."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from cryloop_platform.config.settings import SelectionSettings
from cryloop_platform.store.results import Score, Step

SETTLED_BELOW = 0.02  # of the pool's predictions, changed by ten more labels
_OVER_LABELS = 30  # the latest labels, over which movement is averaged
_LEAST_PER_CLASS = 3  # labels, below which a still pool may just be missing a class
LEARNT_FROM = 3.5  # standard errors above chance; high, because it is looked at every round
UNLEARNT_BELOW = 1.5  # standard errors above chance
_UPHEAVAL = 0.25  # movement in one round, after which earlier signs of learning say nothing
_LABELS_TO_JUDGE = 40  # with fewer, a task that can be learnt often shows no sign of it

State = Literal[
    "too_early",
    "nothing_learnt",
    "learning",  # the predictions still move, or the signs of learning are weak
    "settled",
    "unchecked",  # settled, with a kind of model that makes no held-out guesses
    # Only a project's advice has the rest, since they need more than its rounds.
    "empty",
    "untrained",
    "measuring",
    "exhausted",
]


class Guesses(NamedTuple):
    """A round's likeliest class for each clip that it was given."""

    keys: np.ndarray
    classes: np.ndarray


class Advice(TypedDict):
    """Whether more labels are worth their cost."""

    state: State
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


def movement_rate(rounds: Sequence[Step]) -> float | None:
    """Returns the share of guesses that ten more labels change, or None if it is too early."""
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
        return None
    return float(moved / bought)


def has_settled(rounds: Sequence[Step]) -> bool:
    """Returns whether the pool's guesses have all but stopped moving, be they right or wrong."""
    rate = movement_rate(rounds)
    return rate is not None and rate < SETTLED_BELOW


def _has_learnt_nothing(rounds: Sequence[Step]) -> bool:
    step = rounds[-1]
    z = step.get("above_chance")
    counts = sorted(step["labels_by_class"].values())
    can_judge = step["labels"] >= _LABELS_TO_JUDGE and sum(counts[:-1]) >= _LEAST_PER_CLASS
    return z is not None and can_judge and z < UNLEARNT_BELOW and not _had_learnt(rounds)


def _had_learnt(rounds: Sequence[Step]) -> bool:
    """Returns whether much the same model once showed learning, which hard picks can dilute."""
    for step in reversed(rounds):
        if (step.get("above_chance") or 0) >= LEARNT_FROM:
            return True
        if step["movement"] is None or step["movement"] > _UPHEAVAL:
            break
    return False


def advice(rounds: Sequence[Step]) -> Advice:
    """Returns whether to stop labelling training infants, given all rounds, oldest first."""
    rate = movement_rate(rounds)

    def advise(state: State, text: str) -> Advice:
        return Advice(state=state, stop=state == "settled", movement=rate, text=text)

    if rounds and _has_learnt_nothing(rounds):
        return advise(
            "nothing_learnt",
            f"Nothing has been learnt so far: with {rounds[-1]['labels']:,} labels, the model "
            "cannot be told from chance on held-out training infants. The audio may not predict "
            "this label, or so faintly that it takes more labels to show.",
        )
    if rate is None:
        text = "Keep labelling: it is too early to tell what more labels would change."
        return advise("too_early", text)
    change = f"ten more labels change {rate:.1%} of the pool's predictions"
    z = rounds[-1].get("above_chance")
    if z is not None and z < LEARNT_FROM:
        text = f"Keep labelling: it is not yet sure that anything has been learnt; {change}."
        return advise("learning", text)
    if not has_settled(rounds):
        return advise("learning", f"Keep labelling: {change}.")
    if z is None:
        return advise(
            "unchecked",
            f"The predictions have settled: {change}. This model was not checked on held-out "
            "training infants, so see that the score's interval lies above the baseline.",
        )
    return advise("settled", f"You could stop: {change}.")


def interval_width(score: Score | None) -> float | None:
    """Returns the width of a score's 95% interval, or None where there is no score."""
    if score is None or score["balanced_accuracy"] is None:
        return None
    low, high = score["interval"]
    return high - low


def is_measuring(rounds: Sequence[Step], score: Score | None, settings: SelectionSettings) -> bool:
    """Returns whether the model has settled, but its `score` needs more test labels.

    Only the interval's width is read. It decides how many test tasks are drawn, and never which.
    """
    if not settings.test_share or advice(rounds)["state"] not in ("settled", "unchecked"):
        return False
    width = interval_width(score)
    return (1 if width is None else width) > settings.interval_width
