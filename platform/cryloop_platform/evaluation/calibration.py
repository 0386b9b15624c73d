"""Temperature scaling, and the class weights under which cryloop trains and calibrates."""

import numpy as np
from scipy.special import log_softmax

_STEPS = np.linspace(-3, 3, 61)  # logarithms of the factors tried, around the expected one
# A factor near 0 must stay within reach, or a model that has learnt nothing would still sound sure.
_LOG_PRIOR = -(np.where(_STEPS < 0, np.expm1(_STEPS) / 0.7, _STEPS / 0.5) ** 2) / 2


def balanced_weights(y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Weights with the same total, under which every class present weighs the same."""
    weights = np.ones(len(y)) if weights is None else weights
    totals = np.bincount(y, weights)
    return weights * weights.sum() / np.count_nonzero(totals) / totals[y]


def fit_inverse_temperature(
    logits: np.ndarray, y: np.ndarray, expected: float = 1.0, weights: np.ndarray | None = None
) -> float:
    """Returns the factor on held-out logits (rows, classes) that makes `y` most likely.

    With few rows it stays near `expected`.
    """
    if not len(y):
        return expected
    factors = expected * np.exp(_STEPS)
    weights = balanced_weights(y, weights)
    weights *= weights.sum() / (weights @ weights)  # unequal weights are worth fewer rows
    likelihood = (
        log_softmax(factors[:, None, None] * logits, axis=2)[:, np.arange(len(y)), y] @ weights
    )
    return float(factors[np.argmax(likelihood + _LOG_PRIOR)])
