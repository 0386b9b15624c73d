"""Held-out infants, for every choice that is made from training labels."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

_LEAST_HELD = 4  # labelled rows, below which validation says nothing


def infant_folds(y: np.ndarray, infants: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Returns each row's fold: one for all rows of an infant, with classes spread evenly."""
    count = min(count, len(np.unique(infants)), np.bincount(y).max())
    folds = np.zeros(len(y), int)
    if count > 1:
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        # It warns of classes that are rarer than the folds.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for fold, (_, rows) in enumerate(splitter.split(y, y, infants)):
                folds[rows] = fold
    return folds


def validation_infants(y: np.ndarray, infants: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Returns the ids of about `share` of the labelled infants.

    It returns none unless every class is then left to train on, and two to validate on.
    """
    y, infants = y[y >= 0], infants[y >= 0]
    if share:
        folds = infant_folds(y, infants, max(round(1 / share), 2), seed)
        for fold in np.unique(folds):
            held = folds == fold
            if set(y[~held]) == set(y) and len(set(y[held])) > 1 and held.sum() >= _LEAST_HELD:
                return np.unique(infants[held])
    return infants[:0]
