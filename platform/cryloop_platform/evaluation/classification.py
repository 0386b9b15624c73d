"""Scores on held-out infants. Every interval comes from resampling infants, never clips."""

from typing import NamedTuple, TypedDict

import numpy as np

from cryloop_platform.store.results import Calibration, Score

MIN_INFANTS = 5  # in each class, below which a score is withheld
_RESAMPLES = 1000  # draws of infants, for an interval
_CALIBRATION_BINS = 10


class Scored(NamedTuple):
    """One row for each thing that was labelled: a clip, a long recording or an infant."""

    y: np.ndarray
    proba: np.ndarray
    infants: np.ndarray


class Difference(TypedDict):
    """One model's balanced accuracy minus another's, with a paired 95% interval."""

    difference: float
    interval: list[float]


def by_unit(y: np.ndarray, proba: np.ndarray, infants: np.ndarray, units: np.ndarray) -> Scored:
    """Clips that share one label are scored once, on their mean probabilities."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    totals = np.zeros((len(first), proba.shape[1]))
    np.add.at(totals, unit, proba)
    return Scored(y[first], totals / np.bincount(unit)[:, None], infants[first])


def balanced_accuracy(y: np.ndarray, predicted: np.ndarray) -> float:
    """Returns the mean recall of the classes in `y`.

    A simulation calls this each round, where the checks of scikit-learn's own would show.
    """
    counts = np.bincount(y)
    return float((np.bincount(y, predicted == y)[counts > 0] / counts[counts > 0]).mean())


def infant_draws(infants: int) -> np.ndarray:
    """Returns (draws, infants): how often each bootstrap sample holds each. They never vary."""
    chances = np.full(infants, 1 / infants)
    return np.random.default_rng(0).multinomial(infants, chances, _RESAMPLES)


def resampled_scores(scored: Scored) -> np.ndarray:
    """Returns balanced accuracy over draws of infants, the same draws for any model."""
    names, infant = np.unique(scored.infants, return_inverse=True)
    counts, right = np.zeros((2, len(names), scored.proba.shape[1]))
    np.add.at(counts, (infant, scored.y), 1)
    np.add.at(right, (infant, scored.y), scored.proba.argmax(1) == scored.y)
    draws = infant_draws(len(names))
    drawn = draws @ counts
    recalls = (draws @ right) / drawn.clip(1)
    return recalls.sum(1) / (drawn > 0).sum(1)


def interval(values: np.ndarray) -> list[float]:
    """Returns the bounds of the middle 95% of `values`."""
    return np.quantile(values, [0.025, 0.975]).tolist()


def paired_difference(first: Scored, second: Scored) -> Difference:
    """Returns by how much `first` beats `second`, which must be of the same rows."""
    first_score = balanced_accuracy(first.y, first.proba.argmax(1))
    second_score = balanced_accuracy(second.y, second.proba.argmax(1))
    draws = resampled_scores(first) - resampled_scores(second)
    return Difference(difference=first_score - second_score, interval=interval(draws))


def score(scored: Scored, classes: list[str]) -> Score:
    """Returns all figures of a classifier, or withholds them if a class has too few infants."""
    from sklearn import metrics  # slow to import, and predicting does without it

    y, proba, infants = scored
    counts = {name: len(np.unique(infants[y == class_id])) for class_id, name in enumerate(classes)}
    if few := [f"{count} in {name}" for name, count in counts.items() if count < MIN_INFANTS]:
        reason = f"under {MIN_INFANTS} test infants in a class ({', '.join(few)})"
        return Score(scored=len(y), infants=counts, balanced_accuracy=None, withheld=reason)
    predicted = proba.argmax(1)
    class_ids = np.arange(len(classes))
    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        y, predicted, labels=class_ids, zero_division=0
    )
    return Score(
        scored=len(y),
        infants=counts,
        balanced_accuracy=balanced_accuracy(y, predicted),
        interval=interval(resampled_scores(scored)),
        accuracy=float(metrics.accuracy_score(y, predicted)),
        majority_baseline={
            "balanced_accuracy": 1 / len(classes),
            "accuracy": float(support.max() / len(y)),
        },
        precision=dict(zip(classes, precision.tolist(), strict=True)),
        recall=dict(zip(classes, recall.tolist(), strict=True)),
        f1=dict(zip(classes, f1.tolist(), strict=True)),
        confusion=metrics.confusion_matrix(y, predicted, labels=class_ids).tolist(),
        calibration=calibration(proba.max(1), predicted == y),
    )


def calibration(confidence: np.ndarray, is_right: np.ndarray) -> Calibration:
    """Returns the reliability diagram of guesses, given the confidence and outcome of each."""
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    counts = np.bincount(bins)
    used = counts > 0
    claimed = np.bincount(bins, confidence)[used] / counts[used]
    seen = np.bincount(bins, is_right)[used] / counts[used]
    return Calibration(
        confidence=claimed.tolist(),
        accuracy=seen.tolist(),
        count=counts[used].tolist(),
        error=float(np.average(np.abs(claimed - seen), weights=counts[used])),
    )
