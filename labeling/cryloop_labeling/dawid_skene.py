"""How far to trust each annotator, and each label: Dawid and Skene's method with one accuracy an annotator."""

import numpy as np

# Before any evidence, an annotator counts as having been right in this many of five answers.
_PRIOR_RIGHT, _PRIOR_ANSWERS = 4.5, 5


def weigh_votes(
    votes: np.ndarray, known: np.ndarray, classes: int, annotators: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each item's class probabilities, and each annotator's accuracy: NaN if nothing checks their answers.

    `votes` has rows of (item, annotator, class), and `known` an item's true class or -1.
    """
    item, annotator, said = votes.T
    is_known = known >= 0
    # A lone vote agrees with itself, which says nothing about whoever cast it.
    telling = is_known[item] | (np.bincount(item, minlength=len(known))[item] > 1)
    answers = np.bincount(annotator, telling, annotators)
    accuracy = np.full(annotators, _PRIOR_RIGHT / _PRIOR_ANSWERS)
    for _ in range(20):
        # Never below chance: a careless annotator is ignored, not taken to mean the opposite.
        trust = np.log(accuracy * max(classes - 1, 1) / (1 - accuracy)).clip(0.05)
        evidence = np.zeros((len(known), classes))
        np.add.at(evidence, (item, said), trust[annotator])
        proba = np.exp(evidence - evidence.max(1, keepdims=True))
        proba /= proba.sum(1, keepdims=True)
        proba[is_known] = np.eye(classes)[known[is_known]]
        accuracy = (
            np.bincount(annotator, proba[item, said] * telling, annotators) + _PRIOR_RIGHT
        ) / (answers + _PRIOR_ANSWERS)
    return proba, np.where(answers > 0, accuracy, np.nan)
