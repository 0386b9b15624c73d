"""Temperature scaling, and the class weights under which cryloop trains and calibrates."""

import numpy as np
from scipy.special import log_softmax

_STEPS = np.linspace(-3, 3, 61)
_PRIOR_DEVIATION = 0.5


def balanced_weights(y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Weights with the same total, under which every class present weighs the same."""
    weights = np.ones(len(y)) if weights is None else weights
    totals = np.bincount(y, weights)
    return weights * weights.sum() / np.count_nonzero(totals) / totals[y]


def sharpness(logits: np.ndarray, y: np.ndarray, expected: float = 1.0) -> float:
    """The factor on held-out logits that makes them most likely. With few rows it stays near `expected`."""
    if not len(y):
        return expected
    factors = expected * np.exp(_STEPS)
    likelihood = log_softmax(factors[:, None, None] * logits, axis=2)[:, np.arange(len(y)), y] @ balanced_weights(y)
    return float(factors[np.argmax(likelihood - (_STEPS / _PRIOR_DEVIATION) ** 2 / 2)])
