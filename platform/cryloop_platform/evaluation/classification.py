"""Scores on held-out infants. Every interval comes from resampling infants, never clips."""

from typing import Any, NamedTuple

import numpy as np

MIN_INFANTS = 5
_RESAMPLES = 1000
_CALIBRATION_BINS = 10


class Scored(NamedTuple):
    """One row for each thing that was labelled: a clip, a long recording or an infant."""

    y: np.ndarray
    proba: np.ndarray
    infants: np.ndarray


def by_unit(y: np.ndarray, proba: np.ndarray, infants: np.ndarray, units: np.ndarray) -> Scored:
    """Clips that share one label are scored once, on their mean probabilities."""
    _, first, unit = np.unique(units, return_index=True, return_inverse=True)
    totals = np.zeros((len(first), proba.shape[1]))
    np.add.at(totals, unit, proba)
    return Scored(y[first], totals / np.bincount(unit)[:, None], infants[first])


def balanced_accuracy(y: np.ndarray, predicted: np.ndarray) -> float:
    counts = np.bincount(y)
    return float((np.bincount(y, predicted == y)[counts > 0] / counts[counts > 0]).mean())


def resampled_scores(scored: Scored) -> np.ndarray:
    """Balanced accuracy over draws of infants. The draws are the same for any model on the same rows."""
    names, infant = np.unique(scored.infants, return_inverse=True)
    counts, right = np.zeros((2, len(names), scored.proba.shape[1]))
    np.add.at(counts, (infant, scored.y), 1)
    np.add.at(right, (infant, scored.y), scored.proba.argmax(1) == scored.y)
    draws = np.random.default_rng(0).multinomial(
        len(names), np.full(len(names), 1 / len(names)), _RESAMPLES
    )
    drawn = draws @ counts
    return ((draws @ right) / drawn.clip(1)).sum(1) / (drawn > 0).sum(1)


def interval(values: np.ndarray) -> list[float]:
    return np.quantile(values, [0.025, 0.975]).tolist()


def paired_difference(first: Scored, second: Scored) -> dict[str, Any]:
    difference = balanced_accuracy(first.y, first.proba.argmax(1)) - balanced_accuracy(
        second.y, second.proba.argmax(1)
    )
    return {
        "difference": difference,
        "interval": interval(resampled_scores(first) - resampled_scores(second)),
    }


def score(scored: Scored, classes: list[str]) -> dict[str, Any]:
    """With under five infants in any class, `balanced_accuracy` is None and `withheld` says why."""
    y, proba, infants = scored
    counts = {name: len(np.unique(infants[y == class_id])) for class_id, name in enumerate(classes)}
    result: dict[str, Any] = {"scored": len(y), "infants": counts, "balanced_accuracy": None}
    if few := [f"{count} in {name}" for name, count in counts.items() if count < MIN_INFANTS]:
        return result | {
            "withheld": f"under {MIN_INFANTS} test infants in a class ({', '.join(few)})"
        }
    predicted = proba.argmax(1)
    confusion = np.bincount(y * len(classes) + predicted, minlength=len(classes) ** 2).reshape(
        len(classes), -1
    )
    right = confusion.diagonal()
    actual = confusion.sum(1)
    claimed = confusion.sum(0)
    per_class = {
        "precision": right / claimed.clip(1),
        "recall": right / actual,
        "f1": 2 * right / (actual + claimed),
    }
    return result | {
        "balanced_accuracy": balanced_accuracy(y, predicted),
        "interval": interval(resampled_scores(scored)),
        "accuracy": float((predicted == y).mean()),
        "majority_baseline": {
            "balanced_accuracy": 1 / len(classes),
            "accuracy": float(actual.max() / len(y)),
        },
        **{
            name: dict(zip(classes, values.tolist(), strict=True))
            for name, values in per_class.items()
        },
        "confusion": confusion.tolist(),
        "calibration": calibration(proba.max(1), predicted == y),
    }


def calibration(confidence: np.ndarray, is_right: np.ndarray) -> dict[str, Any]:
    bins = np.minimum((confidence * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    counts = np.bincount(bins)
    claimed, seen = (
        np.bincount(bins, values)[counts > 0] / counts[counts > 0]
        for values in (confidence, is_right)
    )
    error = float(np.average(np.abs(claimed - seen), weights=counts[counts > 0]))
    return {
        "confidence": claimed.tolist(),
        "accuracy": seen.tolist(),
        "count": counts[counts > 0].tolist(),
        "error": error,
    }
