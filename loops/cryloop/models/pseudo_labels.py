"""Which of a model's guesses become pseudo-labels.

A rule takes `proba` (rows, classes) and `y` (rows,), which is -1 where there is no label.
It returns a class for each row, or -1.
"""

import numpy as np

from cryloop_platform.embedding.neighbours import nearest

RULES = ("threshold", "adaptive", "propagation")
METHODS = ("default", "none", *RULES, "fixmatch", "freematch")
_NEIGHBOURS = 8  # of each row, in the graph that probabilities spread over
_SPREAD_STEPS = 10
_KEPT = 0.3  # the share of its own first guess that a row keeps at each step


def above(proba: np.ndarray, y: np.ndarray, thresholds: float | np.ndarray) -> np.ndarray:
    """Accepts guesses that reach a threshold, one in all or one for each class.

    This is the rule of Listening Beyond The Labels.
    """
    guess = proba.argmax(1)
    needed = np.broadcast_to(thresholds, proba.shape[1])[guess]
    return np.where((y < 0) & (proba.max(1) >= needed), guess, -1)


def most_confident(proba: np.ndarray, y: np.ndarray, share: float = 0.5) -> np.ndarray:
    """Accepts the same `share` of each class's guesses, the most confident first."""
    guess = proba[y < 0].argmax(1)
    confidence = proba[y < 0].max(1)
    thresholds = [
        np.quantile(confidence[guess == c], 1 - share) if (guess == c).any() else 1
        for c in range(proba.shape[1])
    ]
    return above(proba, y, np.array(thresholds))


def propagated(proba: np.ndarray, y: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Probabilities spread over the nearest-neighbour graph, with known labels held fixed."""
    neighbours = nearest(vectors, vectors, _NEIGHBOURS)[1]
    spread = start = np.where(y[:, None] >= 0, np.eye(proba.shape[1])[y], proba)
    for _ in range(_SPREAD_STEPS):
        spread = np.where(
            y[:, None] >= 0, start, _KEPT * start + (1 - _KEPT) * spread[neighbours].mean(1)
        )
    return spread


def pseudo_labels(
    rule: str, proba: np.ndarray, y: np.ndarray, vectors: np.ndarray, threshold: float
) -> np.ndarray:
    """Applies the named rule. `vectors` (rows, dimensions) serve only for propagation."""
    if rule == "threshold":
        return above(proba, y, threshold)
    return most_confident(propagated(proba, y, vectors) if rule == "propagation" else proba, y)
