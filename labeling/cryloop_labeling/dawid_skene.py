"""How far to trust each annotator and each label.

This is Dawid and Skene's method (1979), with one accuracy for each annotator.
"""

import numpy as np

_PRIOR_ACCURACY = 0.9  # of an annotator about whom nothing is known
_PRIOR_ANSWERS = 5  # how many answers that guess weighs
_ITERATIONS = 20
_LEAST_WEIGHT = 0.05  # a careless annotator is ignored, not taken to mean the opposite
_ENOUGH_CHECKS = 15  # answers against gold, a ruling or two colleagues, for an accuracy to be known
_STANDARD_ERRORS = 1.28  # a one-sided 90% bound


def vote_weight(accuracy: np.ndarray, classes: int) -> np.ndarray:
    """The log odds that one vote adds to its class, for annotators of the given accuracies."""
    return np.log(accuracy * max(classes - 1, 1) / (1 - accuracy)).clip(_LEAST_WEIGHT)


def weigh_votes(
    votes: np.ndarray, known: np.ndarray, classes: int, annotators: int
) -> tuple[np.ndarray, np.ndarray]:
    """Estimates each item's class and each annotator's accuracy together.

    Args:
        votes: (n, 3) rows of item, annotator and class.
        known: (items,) each item's true class, or -1.
        classes: the number of classes.
        annotators: the number of annotators.

    Returns:
        (items, classes) probabilities, and (annotators,) accuracies, which are NaN for those whose
        answers nothing checks.
    """
    item, annotator, said = votes.T
    is_known = known >= 0
    # A lone vote agrees with itself, which says nothing about whoever cast it.
    is_telling = _is_checked(item, known, by_colleagues=1)
    answers = np.bincount(annotator, is_telling, annotators)
    accuracy = np.full(annotators, _PRIOR_ACCURACY)
    for _ in range(_ITERATIONS):
        evidence = np.zeros((len(known), classes))
        np.add.at(evidence, (item, said), vote_weight(accuracy, classes)[annotator])
        proba = np.exp(evidence - evidence.max(1, keepdims=True))
        proba /= proba.sum(1, keepdims=True)
        proba[is_known] = np.eye(classes)[known[is_known]]
        right = np.bincount(annotator, proba[item, said] * is_telling, annotators)
        accuracy = (right + _PRIOR_ACCURACY * _PRIOR_ANSWERS) / (answers + _PRIOR_ANSWERS)
    return proba, np.where(answers > 0, accuracy, np.nan)


def accuracy_bounds(
    votes: np.ndarray, known: np.ndarray, proba: np.ndarray, annotators: int
) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper bounds (Wilson's) on each accuracy, or NaN where too little checks it.

    Where only two people answered, a disagreement does not say which of them erred, so such items
    are left out. `votes` and `known` are as for `weigh_votes`, and `proba` is what it returned.
    """
    item, annotator, said = votes.T
    is_checked = _is_checked(item, known, by_colleagues=2)
    checks = np.bincount(annotator, is_checked, annotators)
    checks = np.where(checks >= _ENOUGH_CHECKS, checks, np.nan)
    right = np.bincount(annotator, proba[item, said] * is_checked, annotators)
    squared = _STANDARD_ERRORS**2
    centre = (right + squared / 2) / (checks + squared)
    spread = np.sqrt(right * (checks - right) / checks + squared / 4)
    margin = _STANDARD_ERRORS * spread / (checks + squared)
    return (centre - margin).clip(0.01, 0.99), (centre + margin).clip(0.01, 0.99)


def _is_checked(item: np.ndarray, known: np.ndarray, by_colleagues: int) -> np.ndarray:
    """For each vote, whether its item's class is known or that many others voted on it."""
    return (known[item] >= 0) | (np.bincount(item, minlength=len(known))[item] > by_colleagues)
