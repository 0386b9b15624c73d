"""Advice on stopping, from how far the pool's predictions still move. It never looks at a test score."""

from collections.abc import Sequence
from typing import Any

import numpy as np

SETTLED_BELOW = 0.02  # of the pool's predictions, changed by ten more labels
_OVER_LABELS = 30
_LEAST_PER_CLASS = 3


def movement(before: np.ndarray, after: np.ndarray) -> float:
    """The share of guesses that changed, averaged over classes so that a rare one counts in full."""
    classes = max(before.max(), after.max()) + 1
    involved = np.bincount(before, minlength=classes) + np.bincount(after, minlength=classes)
    kept = 2 * np.bincount(after[before == after], minlength=classes)
    return float(1 - (kept[involved > 0] / involved[involved > 0]).mean())


def advice(rounds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """`rounds` hold `labels`, `labels_by_class`, and `movement` since the round before."""
    moved = bought = 0.0
    for later, earlier in zip(rounds[::-1], rounds[-2::-1], strict=False):
        if bought >= _OVER_LABELS or later.get("movement") is None:
            break
        if (step := later["labels"] - earlier["labels"]) > 0:
            # Guesses wander like a random walk: by the root of the number of labels.
            moved = moved + later["movement"] * np.sqrt(10 * step)
            bought = bought + step
    if bought < _OVER_LABELS or min(rounds[-1]["labels_by_class"].values()) < _LEAST_PER_CLASS:
        return {
            "stop": False,
            "movement": None,
            "text": "Keep labelling: it is too early to tell what more labels would change.",
        }
    rate = float(moved / bought)
    text = f"ten more labels change {rate:.1%} of the pool's predictions"
    if rate < SETTLED_BELOW:
        return {
            "stop": True,
            "movement": rate,
            "text": f"You could stop: {text}. Check that the score's interval is narrow enough for you.",
        }
    return {"stop": False, "movement": rate, "text": f"Keep labelling: {text}."}
