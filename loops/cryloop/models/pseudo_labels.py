"""Which of a model's guesses become pseudo-labels. Each rule returns a class for each row, or -1."""

import numpy as np

from cryloop_platform.embedding.neighbours import nearest

RULES = ("threshold", "adaptive", "propagation")
METHODS = ("default", "none", *RULES, "fixmatch", "freematch")
_NEIGHBOURS, _SPREAD_STEPS, _KEPT = 8, 10, 0.3


def above(proba: np.ndarray, y: np.ndarray, thresholds: float | np.ndarray) -> np.ndarray:
    """Listening Beyond The Labels: guesses on unlabelled rows that reach a threshold, one in all or one a class."""
    guess = proba.argmax(1)
    return np.where(
        (y < 0) & (proba.max(1) >= np.broadcast_to(thresholds, proba.shape[1])[guess]), guess, -1
    )


def most_confident(proba: np.ndarray, y: np.ndarray, share: float = 0.5) -> np.ndarray:
    """Class-balanced: each class has its own threshold, which lets in the same share of its guesses."""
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
    if rule == "threshold":
        return above(proba, y, threshold)
    return most_confident(propagated(proba, y, vectors) if rule == "propagation" else proba, y)
