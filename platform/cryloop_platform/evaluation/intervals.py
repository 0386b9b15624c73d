"""95% intervals over infants, which stay wide when the infants are few.

Each draw gives every infant a random weight (the Bayesian bootstrap). That alone would claim
certainty from a dozen infants who were all right, so each draw also holds one imagined infant: a
copy of a real one, all right in half of the draws and all wrong in the rest. For a plain
proportion this gives the mid-p binomial interval, and for a paired difference it excludes zero
where McNemar's mid-p test does.
"""

import numpy as np

_DRAWS = 2000  # the bounds are then good to a few thousandths
# In a cross-validation each infant also trains the models that judge the others, so errors go
# together and a score varies about this many times as much as with independent infants.
# benchmarks/interval_coverage.py checks it.
CROSS_VALIDATION_EFFECT = 1.5


def totals_by_infant(values: np.ndarray, y: np.ndarray, infants: np.ndarray) -> np.ndarray:
    """Returns the sums of `values` (rows,) as (infants, classes), for the classes in `y`."""
    names, infant = np.unique(infants, return_inverse=True)
    classes, column = np.unique(y, return_inverse=True)
    cells = infant * len(classes) + column
    return np.bincount(cells, values, len(names) * len(classes)).reshape(len(names), len(classes))


def resampled_share(
    hits: np.ndarray, counts: np.ndarray, worst: float = 0, design_effect: float = 1
) -> np.ndarray:
    """Returns draws of the share of hits, averaged over classes. The same input repeats them.

    Args:
        hits: (repeats, infants, classes). The draws take the repeats of a cross-validation in
            turn, so that they vary with the folds as well as with the infants.
        counts: (infants, classes), the most hits that each could have. No class is empty.
        worst: What one row scores at worst: 0, or -1 for the difference between two models.
        design_effect: How many of the infants are worth one who is independent of the rest.
    """
    rng = np.random.default_rng(0)
    weights = rng.standard_gamma(1 / design_effect, (_DRAWS, len(counts)), np.float32)
    drawn_hits = np.empty((_DRAWS, counts.shape[1]))
    for repeat, own in enumerate(hits):
        turns = slice(repeat, None, len(hits))
        drawn_hits[turns] = weights[turns] @ own.astype(np.float32)
    drawn_counts = weights @ counts.astype(np.float32)

    # The imagined infant most often copies those who sway the figure most: a rare class's.
    sway = np.square((counts / counts.sum(0)).sum(1))
    copied = rng.choice(len(counts), _DRAWS, p=sway / sway.sum())
    imagined = rng.standard_exponential((_DRAWS, 1)) * counts[copied]
    outcome = rng.permutation(np.resize([1, worst], _DRAWS))[:, None]
    return ((drawn_hits + outcome * imagined) / (drawn_counts + imagined)).mean(1).clip(worst, 1)


def interval(draws: np.ndarray) -> list[float]:
    """Returns the bounds of the middle 95% of `draws`."""
    return np.quantile(draws, [0.025, 0.975]).tolist()
