"""What learning curves come to: area, labels to target, and savings with their intervals."""

import numpy as np

_TARGET_SHARE = 0.9  # of the way from chance to the best score
_DRAWS = 500  # of seeds, for an interval


def target_score(chance: float, best: float) -> float:
    """Returns the score at which a learning curve counts as having arrived."""
    return float(chance + _TARGET_SHARE * (best - chance))


def area(labels: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """The mean height of curves over the labels spent; the last axis runs over `labels`."""
    return (
        np.trapezoid(curves, labels) / (labels[-1] - labels[0])
        if len(labels) > 1
        else curves[..., 0]
    )


def labels_to_target(labels: np.ndarray, curve: np.ndarray, target: float) -> float | None:
    """Where the curve first reaches the target, interpolated; None if it never does."""
    if not (curve >= target).any():
        return None
    at = int(np.argmax(curve >= target))
    return float(
        np.interp(target, curve[at - 1 : at + 1], labels[at - 1 : at + 1]) if at else labels[0]
    )


def resampled_labels(
    labels: np.ndarray, curves: np.ndarray, target: float, draws: int = _DRAWS
) -> np.ndarray:
    """Returns the labels to target (draws,) of the mean curve, over draws of seeds.

    The draws are the same for every arm, and a miss counts as the whole budget.
    """
    seeds = np.random.default_rng(0).integers(len(curves), size=(draws, len(curves)))
    return np.array(
        [labels_to_target(labels, curve, target) or labels[-1] for curve in curves[seeds].mean(1)]
    )


def seed_interval(curves: np.ndarray) -> np.ndarray:
    """(2, steps): a 95% interval of the mean curve, from resampling seeds."""
    seeds = np.random.default_rng(0).integers(len(curves), size=(_DRAWS, len(curves)))
    return np.quantile(curves[seeds].mean(1), [0.025, 0.975], axis=0)
