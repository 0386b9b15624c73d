"""Held-out infants, for every choice that is made from training labels."""

import warnings

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold


def infant_folds(y: np.ndarray, infants: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A fold number for each row, the same for all rows of an infant, with classes spread as evenly as they allow."""
    count = min(count, len(np.unique(infants)), np.bincount(y).max())
    folds = np.zeros(len(y), int)
    if count > 1:
        with warnings.catch_warnings(
            action="ignore", category=UserWarning
        ):  # about classes rarer than the folds
            for fold, (_, rows) in enumerate(
                StratifiedGroupKFold(count, shuffle=True, random_state=seed).split(y, y, infants)
            ):
                folds[rows] = fold
    return folds


def validation_infants(y: np.ndarray, infants: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Ids of about `share` of the labelled infants; none unless both sides then hold what they need."""
    y, infants = y[y >= 0], infants[y >= 0]
    if share:
        folds = infant_folds(y, infants, max(round(1 / share), 2), seed)
        for fold in np.unique(folds):
            held = folds == fold
            if set(y[~held]) == set(y) and len(set(y[held])) > 1 and held.sum() >= 4:
                return np.unique(infants[held])
    return infants[:0]
